"""A one-sided noise spectrum, and the frequencies at which it can be believed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from askance.errors import InputError, located
from askance.gw.data.strain import runs
from askance.text_table import TextFile

# Ground-based detectors have 1e-50 to 1e-40 /Hz in their band, and so 1e-25 to 1e-20 in amplitude.
_LARGEST_PSD = 1e-32
_LARGEST_ASD = 1e-15
_PLACEHOLDER = 1e-25  # a PSD this large stands for "no data"
_ROUNDING = 1e-5  # tables often give frequencies to six digits


def resembles(values: np.ndarray) -> Literal["psd", "asd"] | None:
    """What these values of a strain spectrum are, going by their size."""
    plausible = values[(values > 0) & (values < _LARGEST_ASD)]
    if not plausible.size:
        return None
    return "psd" if np.quantile(plausible, 0.25) < _LARGEST_PSD else "asd"


def check_kind(values: np.ndarray, kind: str) -> None:
    found = resembles(values)
    if found is None:
        raise InputError(
            "no value has the size of a strain spectrum (about 1e-46 for a PSD, 1e-23 for an "
            "ASD). Give frequency in Hz first and the spectrum second, with no scale factor."
        )
    if found != kind:
        names = {"psd": "a PSD (1/Hz)", "asd": "an ASD (1/sqrt(Hz))"}
        raise InputError(
            f"the values, down to {values[values > 0].min():.1e}, are those of {names[found]}, "
            f"but are given as {names[kind]}. Give them under `{found}`; a PSD is an ASD squared."
        )


@dataclass(frozen=True, eq=False)
class Spectrum:
    frequency: np.ndarray  # Hz
    psd: np.ndarray  # one-sided, 1/Hz
    source: str = ""

    def __post_init__(self) -> None:
        try:
            frequency, psd = np.array([self.frequency, self.psd], dtype=np.float64)
        except (TypeError, ValueError):
            frequency = psd = np.empty(0)
        if frequency.ndim != 1 or frequency.size < 2:
            raise InputError("a spectrum needs frequencies and as many values, two or more.")
        check_kind(psd, "psd")
        if not np.all(np.isfinite(frequency) & (frequency >= 0)):
            raise InputError("frequencies must be finite and not negative: the PSD is one-sided.")
        table = np.column_stack([frequency, psd])[np.argsort(frequency, kind="stable")]
        repeated = np.diff(table[:, 0]) == 0
        differs = repeated & ~np.isclose(table[1:, 1], table[:-1, 1], atol=0, equal_nan=True)
        if differs.any():
            raise InputError(
                f"{table[1:, 0][differs][0]:g} Hz has two different values. Give one spectrum, "
                "with enough digits to tell its frequencies apart."
            )
        table = table[np.append(True, ~repeated)]
        table.flags.writeable = False
        object.__setattr__(self, "frequency", table[:, 0])
        object.__setattr__(self, "psd", table[:, 1])

    def __repr__(self) -> str:
        span = f"{self.frequency[0]:g} to {self.frequency[-1]:g} Hz"
        return f"<Spectrum: {len(self.frequency)} frequencies, {span}>"

    def bands(self) -> np.ndarray:
        """The ends (B, 2) in Hz of each band that it covers: no placeholders, no missing rows."""
        real, step = self._real, np.diff(self.frequency)
        beside = np.maximum(np.append(step[1:], 0), np.append(0, step[:-1]))
        hole = (step > 10 * beside) & (step > 0.1 * self.frequency[:-1]) & (beside > 0)
        return self.frequency[runs(real[:-1] & real[1:] & ~hole)]

    def covers(self, frequency: np.ndarray) -> np.ndarray:
        bands = self.bands()
        begun = np.searchsorted(bands[:, 0] * (1 - _ROUNDING), frequency, side="right")
        return begun > np.searchsorted(bands[:, 1] * (1 + _ROUNDING), frequency)

    def at(self, frequency: np.ndarray) -> np.ndarray:
        """The PSD, interpolated linearly as in bilby. It is never extrapolated."""
        frequency = np.asarray(frequency, dtype=np.float64)
        missing = frequency[~self.covers(frequency)]
        if missing.size:
            bands = [f"{low:g} to {high:g} Hz" for low, high in self.bands()]
            covered = ", ".join(bands[:4]) + ", ..." * (len(bands) > 4) or "nothing"
            where = f"{missing.min():g}" + f" to {missing.max():g}" * (missing.size > 1)
            raise InputError(
                f"the spectrum does not cover {where} Hz: it has no values there, or placeholders "
                f"such as 0.25, 0, inf or NaN. It covers {covered}. Narrow "
                "`strain.frequency_range`, or give a wider spectrum."
            )
        return np.interp(frequency, self.frequency[self._real], self.psd[self._real])

    @property
    def _real(self) -> np.ndarray:
        return (self.psd > 1e-60) & (self.psd < _PLACEHOLDER)


def read_spectrum(path: str | Path, kind: Literal["psd", "asd"]) -> Spectrum:
    """A text file of two columns: frequency in Hz, and the one-sided PSD or ASD."""
    path = Path(path)
    if kind not in ("psd", "asd"):
        raise InputError(f"kind is {kind!r}. Say whether the file holds a 'psd' or an 'asd'.")
    with located(path):
        table = TextFile.read(path).two_columns("frequency", kind)
        frequency, values = table.numbers("frequency", may_be_large=True), table.numbers(kind)
        check_kind(values, kind)
        table.refuse(~np.isfinite(frequency) | (frequency < 0), "is not in Hz.", "frequency")
        if np.any(np.diff(frequency) < 0) and np.any(np.diff(frequency) > 0):
            table.refuse(
                table.matches("frequency", r"[1-9]\d?\.\d{3}"),
                "may have a thousands separator, as the rows are out of order. Remove it, or sort "
                "the rows.",
                "frequency",
            )
        table.refuse(values < 0, "is negative, which a spectrum cannot be.", kind)
        psd = values if kind == "psd" else np.minimum(values, 1) ** 2
        return Spectrum(frequency, psd, f"{path.name}, read as {kind.upper()}")
