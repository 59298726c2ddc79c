"""A detector's calibration error, from a LIGO-Virgo envelope."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from askance.errors import InputError, located
from askance.gw.distortions.distortion import Distortion, FixedSizes
from askance.text_table import SEPARATORS, TextFile, TextTable, is_comment, is_number, split

NODES = 10
COLUMNS = (
    "frequency",
    *("magnitude", "phase"),
    *("lower_magnitude", "lower_phase"),
    *("upper_magnitude", "upper_phase"),
)
_ORDER = (
    "frequency in Hz, median magnitude, median phase, -1 sigma magnitude, -1 sigma phase, "
    "+1 sigma magnitude, +1 sigma phase"
)
_ROUNDING = 1e-5  # tables often give frequencies to six digits
# Real envelopes are a few hundredths of a radian wide over most of their rows, and in degrees
# they would be about 1 or more.
_TYPICAL_PHASE = 0.2
_LARGEST_SIGMA = 0.3  # as for a waveform's phase: the error is taken to first order

AppliesTo = Literal["data", "template"]


@dataclass(frozen=True, eq=False)
class Calibration:
    """The median and the 1 sigma bounds of a factor, magnitude * exp(i phase), by frequency in Hz.

    The factor `applies_to` the "data" (true strain = factor * data) or to the "template"
    (data = factor * true strain). Where that is not stated, `for_detector` settles it.
    """

    frequency: np.ndarray
    magnitude: np.ndarray
    phase: np.ndarray
    lower_magnitude: np.ndarray
    lower_phase: np.ndarray
    upper_magnitude: np.ndarray
    upper_phase: np.ndarray
    applies_to: AppliesTo | None = None
    source: str = ""

    def __post_init__(self) -> None:
        if self.applies_to not in (None, "data", "template"):
            raise InputError(f"applies_to is {self.applies_to!r}. Give 'data' or 'template'.")
        try:
            table = np.array([getattr(self, name) for name in COLUMNS], dtype=np.float64)
        except (TypeError, ValueError):
            table = np.empty(0)
        if table.ndim != 2 or table.shape[1] < 2:
            raise InputError(f"an envelope needs two or more rows, each with {_ORDER}.")
        if not np.isfinite(table).all() or (table[0] < 0).any():
            raise InputError(
                f"values must be finite, with no negative frequency. The columns are {_ORDER}."
            )
        # Sorted, without repeated rows, and without 0 Hz, which has no logarithm.
        table = np.unique(table[:, table[0] > 0], axis=1)
        _check_columns(table)
        table.flags.writeable = False
        for name, column in zip(COLUMNS, table, strict=True):
            object.__setattr__(self, name, column)

    def __repr__(self) -> str:
        span = f"{self.frequency[0]:g} to {self.frequency[-1]:g} Hz"
        return f"<Calibration: {len(self.frequency)} frequencies, {span}>"

    def for_detector(self, name: str) -> "Calibration":
        """With the convention of that detector's envelopes, as in bilby_pipe, if none is stated."""
        return replace(self, applies_to=self.applies_to or _convention(name))

    def correction(self, frequency: np.ndarray) -> np.ndarray:
        """The median factor (F,) by which a template is multiplied. It is never extrapolated."""
        magnitude, phase, _, _ = self._for_template(frequency)
        return magnitude * np.exp(1j * phase)

    def distortion(
        self, detector: int, name: str, components: int, frequency_range: Sequence[float]
    ) -> Distortion:
        """The error of a template that has its `correction`: independent at each node."""
        if self.applies_to is None and _convention(name) != "data":
            raise InputError(
                f"envelopes of {name} apply to the template, and others to the data. Say which "
                f"this is: give `applies_to`, or use `for_detector({name!r})`."
            )
        low, high = frequency_range
        if not 0 < low < high:
            raise InputError(f"give a band above 0 Hz, not {low:g} to {high:g} Hz.")
        nodes = np.geomspace(low, high, NODES)
        magnitude, _, magnitude_sigma, phase_sigma = self._for_template(nodes)
        sizes = np.array([magnitude_sigma / magnitude, phase_sigma])
        if sizes.max() > _LARGEST_SIGMA:
            part, node = np.unravel_index(sizes.argmax(), sizes.shape)
            raise InputError(
                f"the envelope's {('magnitude', 'phase')[part]} is uncertain by {sizes.max():.2g} "
                f"at {nodes[node]:.4g} Hz, but the error is integrated out to first order, which "
                f"holds up to {_LARGEST_SIGMA:g}. Narrow `strain.frequency_range`."
            )
        return Distortion(
            f"calibration of {name}",
            tuple(range(components)),
            (detector,),
            nodes,
            np.eye(2 * NODES),
            FixedSizes(sizes),
        )

    def describe(self) -> dict[str, Any]:
        return {
            "source": self.source or "arrays",
            "applies_to": self.applies_to or "data",
            "frequency_range": [float(self.frequency[0]), float(self.frequency[-1])],
            "nodes": NODES,
        }

    def _for_template(self, frequency: np.ndarray) -> list[np.ndarray]:
        """The magnitude, the phase and their standard deviations, linear in log frequency."""
        frequency, (low, high) = np.asarray(frequency, np.float64), self.frequency[[0, -1]]
        if not np.all((frequency >= low * (1 - _ROUNDING)) & (frequency <= high * (1 + _ROUNDING))):
            raise InputError(
                f"the calibration envelope covers {low:g} to {high:g} Hz, and not all of "
                f"{frequency.min():g} to {frequency.max():g} Hz. Narrow "
                "`strain.frequency_range`, or give a wider envelope, with frequencies in Hz."
            )
        sign = 1 if self.applies_to == "template" else -1
        columns = (
            self.magnitude**sign,
            self.phase * sign,
            np.abs(self.upper_magnitude**sign - self.lower_magnitude**sign) / 2,
            (self.upper_phase - self.lower_phase) / 2,
        )
        return [np.interp(np.log(frequency), np.log(self.frequency), x) for x in columns]


def _convention(detector: str) -> AppliesTo:
    return "template" if detector.upper().startswith("V") else "data"


def _check_columns(table: np.ndarray) -> None:
    frequency, magnitudes, phases = table[0], table[[3, 1, 5]], table[[4, 2, 6]]
    if len(frequency) < 2:
        raise InputError("an envelope needs two or more different frequencies above 0 Hz.")
    typical = np.median(magnitudes, axis=1)
    if (np.abs(typical - 1) > 0.5).any():
        raise InputError(
            f"the magnitudes (columns 2, 4 and 6) are about {typical[1]:.3g}, {typical[0]:.3g} and "
            f"{typical[2]:.3g}, but each must be a ratio near 1: write +3% as 1.03, not as 3, 103 "
            f"or 0.03. The columns are {_ORDER}."
        )
    if (repeated := np.diff(frequency) == 0).any():
        raise InputError(
            f"{frequency[1:][repeated][0]:g} Hz has two different rows. Give one detector's "
            "envelope, with enough digits to tell its frequencies apart."
        )
    if (bad := magnitudes.min(axis=0) <= 0).any():
        raise InputError(f"a magnitude at {frequency[bad][0]:g} Hz is not above 0. Remove the row.")
    for name, bounds in (("magnitude", magnitudes), ("phase", phases)):
        if (bad := (np.diff(bounds, axis=0) < 0).any(axis=0)).any():
            lower, median, upper = bounds[:, bad][:, 0]
            raise InputError(
                f"at {frequency[bad][0]:g} Hz the {name}'s -1 sigma, median and +1 sigma are "
                f"{lower:g}, {median:g} and {upper:g}, which is out of order. The columns are "
                f"{_ORDER}; the last four are bounds, not widths."
            )
    if (reach := np.median(np.abs(phases).max(axis=0))) > _TYPICAL_PHASE:
        raise InputError(
            f"the phases typically reach {reach:.2g}, where a detector's are a few hundredths of "
            "a radian. If they are in degrees, multiply them by pi / 180."
        )


def read_calibration(path: str | Path, applies_to: AppliesTo | None = None) -> Calibration:
    """A text file of seven columns, in the order of `Calibration`, under any header."""
    path = Path(path)
    with located(path):
        table = _seven_columns(TextFile.read(path))
        columns = {x: table.numbers(x, may_be_large=x == "frequency") for x in COLUMNS}
        for name, values in columns.items():
            table.refuse(~np.isfinite(values), "is not a finite number. Remove the row.", name)
        steps = np.diff(columns["frequency"])
        if np.any(steps < 0) and np.any(steps > 0):
            table.refuse(
                table.matches("frequency", r"[1-9]\d?\.\d{3}"),
                "may have a thousands separator, as the rows are out of order. Remove it, or sort "
                "the rows.",
                "frequency",
            )
        return Calibration(**columns, applies_to=applies_to, source=path.name)


def _seven_columns(file: TextFile) -> TextTable:
    for number, line in file.opening():
        for separator in () if is_comment(line) else SEPARATORS:
            cells = split(line.replace("\N{MINUS SIGN}", "-"), separator)
            if separator == " " and cells and cells[0].endswith(","):
                continue
            # A damaged first row must not pass for a header, nor "-1 Sigma" for data.
            if sum(map(is_number, cells)) > max(1, sum(map(bool, cells)) / 2):
                return file.table(number, separator, COLUMNS)
    raise InputError(f"found no envelope. Give seven columns of numbers: {_ORDER}.")
