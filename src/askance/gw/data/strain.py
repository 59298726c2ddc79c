"""A detector's strain: evenly spaced samples from a GPS time on."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError, suggest

MAX_SAMPLES = 100_000_000
OVER_THE_LIMIT = (
    f"is over the limit of {MAX_SAMPLES:,} samples ({MAX_SAMPLES // 16384:,} s at 16 kHz). "
    "Cut it to the minutes around the event."
)


class Flag(NamedTuple):
    """GPS times of which the data's publisher says that they `text`."""

    start: float
    end: float
    text: str


def finite_number(name: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    return number


def detector_named(name: object) -> str | None:
    """The detector at the start of a channel's name, such as H1:STRAIN."""
    match = re.match(r"([A-Z]\d):", str(name))
    return match[1] if match else None


def runs(mask: np.ndarray) -> np.ndarray:
    """The first index and the one past the last (R, 2) of each run of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Strain:
    values: np.ndarray  # NaN where data are missing
    start: float  # the GPS time of the first sample
    sample_rate: float  # Hz
    source: str = ""
    detector: str | None = None  # where the data themselves say
    flags: tuple[Flag, ...] = ()

    def __post_init__(self) -> None:
        values = np.asanyarray(self.values)
        if values.ndim != 1 or values.size < 2 or values.dtype.kind not in "fiu":
            raise InputError(
                "strain must be a one-dimensional array of real numbers, not one of shape "
                f"{values.shape} and type {values.dtype}."
            )
        if values.size > MAX_SAMPLES:
            raise InputError(f"the strain {OVER_THE_LIMIT}")
        plain = np.array(values, dtype=np.float64)
        if np.ma.is_masked(values):
            plain[np.ma.getmaskarray(values)] = np.nan
        plain.flags.writeable = False
        rate = finite_number("sample_rate", self.sample_rate)
        if rate < 1:
            raise InputError(f"sample_rate is {rate:g}. Give samples a second, such as 4096.")
        # A rate that was found as 1 / spacing is a rounding error away from its whole number.
        rate = float(round(rate)) if math.isclose(rate, round(rate), rel_tol=1e-12) else rate
        object.__setattr__(self, "values", plain)
        object.__setattr__(self, "start", finite_number("start", self.start))
        object.__setattr__(self, "sample_rate", rate)

    def __repr__(self) -> str:
        span = f"{self.duration:g} s from GPS {self.start:.3f}, at {self.sample_rate:g} Hz"
        return f"<Strain{f' of {self.detector}' if self.detector else ''}: {span}>"

    @classmethod
    def of(cls, series: Any) -> "Strain":
        """A Strain as it is, or a gwpy TimeSeries as a Strain."""
        if isinstance(series, Strain):
            return series
        if not all(hasattr(type(series), name) for name in ("t0", "dt", "value")):
            raise InputError(
                f"a {type(series).__name__} is not strain. Give a gwpy TimeSeries, "
                "Strain(values, start, sample_rate) or read_strain(path)."
            )
        try:
            start, spacing = series.t0.to_value("s"), series.dt.to_value("s")
        except ValueError:
            raise InputError("the series is not evenly spaced in time. Resample it.") from None
        name = str(series.name or series.channel or "")
        return cls(series.value, start, 1 / spacing, name, detector_named(name))

    @classmethod
    def join(cls, pieces: Sequence["Strain"]) -> "Strain":
        """Pieces of one series, in any order. What lies between them is missing."""
        first, *others = pieces = sorted(pieces, key=lambda piece: piece.start)
        if not others:
            return first
        rate = first.sample_rate
        size = round((max(piece.end for piece in pieces) - first.start) * rate)
        if size > MAX_SAMPLES:
            raise InputError(f"the time from the first file to the last {OVER_THE_LIMIT}")
        detectors = {piece.detector for piece in pieces} - {None}
        if len(detectors) > 1:
            raise InputError("the files belong to different detectors. List one detector's.")
        values = np.full(size, np.nan)
        for piece in pieces:
            offset = (piece.start - first.start) * rate
            if piece.sample_rate != rate or abs(offset - round(offset)) > 0.02:
                raise InputError(
                    f"{first.source} and {piece.source} are not sampled at the same rate and in "
                    "step. Give files of one release."
                )
            place, present = values[round(offset) :][: len(piece.values)], np.isfinite(piece.values)
            if np.any(present & np.isfinite(place) & (place != piece.values)):
                raise InputError(
                    f"{piece.source} overlaps another file and disagrees with it. "
                    "Give files of one release."
                )
            place[present] = piece.values[present]
        source = ", ".join(piece.source for piece in pieces)
        flags = tuple(flag for piece in pieces for flag in piece.flags)
        return cls(values, first.start, rate, source, next(iter(detectors), None), flags)

    @property
    def duration(self) -> float:
        return len(self.values) / self.sample_rate

    @property
    def end(self) -> float:
        return self.start + self.duration

    def between(self, start: float, end: float) -> "Strain | None":
        """The part within these GPS times, or a little more; None if there is none."""
        # Cutting at whole seconds from the start keeps the start exact in a float.
        first = round(math.floor(max(start - self.start, 0)) * self.sample_rate)
        last = math.ceil(min(end - self.start, self.duration) * self.sample_rate)
        if last - first < 2:
            return None
        return replace(
            self, values=self.values[first:last], start=self.start + first / self.sample_rate
        )

    def check_detector(self, detector: str | None) -> None:
        if detector and self.detector and detector != self.detector:
            raise InputError(
                f"the data say that they are from {self.detector}, but are given for {detector}. "
                "Check which file goes with which detector."
            )


def choose_channel(names: list[str], detector: str | None, channel: str | None) -> str:
    """The channel asked for, or else the only one that can be this detector's strain."""
    if not names:
        raise InputError("holds no time series. Give strain as GWOSC or gwpy writes it.")
    if channel is not None:
        if channel not in names:
            raise InputError(f"has no channel {channel!r}. {suggest(channel, names)}")
        return channel
    likely = [name for name in names if "STRAIN" in name.upper()] or names
    likely = [name for name in likely if detector_named(name) == detector] or likely
    if len(likely) > 1:
        raise InputError(
            f"holds several channels. Name one under `strain.channels`. {suggest('', likely)}"
        )
    return likely[0]
