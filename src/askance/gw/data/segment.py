"""The stretch of data that a likelihood sees: each detector's strain and noise, by frequency."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from askance.errors import InputError, located
from askance.files import checksum_of
from askance.gw.data.cut import Cut, Share
from askance.gw.data.detectors import known_detectors
from askance.gw.data.noise import reach
from askance.gw.data.spectrum import Spectrum, check_kind, resembles
from askance.gw.data.strain import Strain, finite_number
from askance.gw.data.transform import roll_off_for
from askance.inference.findings import Finding

SHORTEST, LONGEST = 1.0, 1024.0  # seconds
_LOWEST, _HIGHEST = 2.0, 16384.0  # Hz
_CLEARANCE = 0.1  # seconds between the trigger and a taper: light's travel time, and a ringdown


@dataclass(frozen=True, eq=False)
class Segment:
    """A signal h(t - trigger_time) appears in `data` as its plain Fourier transform."""

    detectors: tuple[str, ...]
    frequency: np.ndarray  # (F,), consecutive multiples of 1 / duration
    data: np.ndarray  # (D, F)
    psd: np.ndarray  # (D, F), one-sided
    duration: float
    trigger_time: float  # GPS
    start: float  # seconds from the trigger, negative
    roll_off: float = 0.0  # seconds of taper at each end
    notes: list[Finding] = field(default_factory=list)
    sources: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by detector

    def __post_init__(self) -> None:
        object.__setattr__(self, "detectors", known_detectors(self.detectors))
        for name in ("duration", "trigger_time", "start", "roll_off"):
            object.__setattr__(self, name, finite_number(name, getattr(self, name)))
        if not 0 <= self.roll_off < -self.start < self.duration - self.roll_off:
            raise InputError(
                f"a segment of {self.duration:g} s with start={self.start:g} does not hold the "
                "trigger clear of its tapers. `start` is in seconds from the trigger, so negative."
            )
        for name, dtype in (("frequency", float), ("data", complex), ("psd", float)):
            shape = (len(self.detectors),) * (name != "frequency") + (np.size(self.frequency),)
            try:
                array = np.asarray(getattr(self, name)).astype(dtype, casting="same_kind")
            except (TypeError, ValueError):
                raise InputError(f"{name} must be an array of {dtype.__name__} numbers.") from None
            if array.shape != shape or not np.isfinite(array).all():
                raise InputError(
                    f"{name} must be finite and of shape {shape}; it has {array.shape}."
                )
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        bins = self.frequency * self.duration
        if (
            bins.size < 2
            or bins[0] < 0.5
            or np.any(abs(bins - round(bins[0]) - np.arange(bins.size)) > 1e-6)
        ):
            raise InputError("frequency must be consecutive positive multiples of 1 / duration.")
        if np.any(self.psd <= 0):
            raise InputError("psd must be positive at every frequency.")
        for row in self.psd:
            if resembles(row):
                with located("psd"):
                    check_kind(row, "psd")
                    Spectrum(self.frequency, row).at(self.frequency)

    def __repr__(self) -> str:
        time = f"{self.duration:g} s about GPS {self.trigger_time:.3f}"
        band = f"{self.frequency[0]:g} to {self.frequency[-1]:g} Hz"
        return f"<Segment of {', '.join(self.detectors)}: {time}, {band}>"

    @property
    def weights(self) -> np.ndarray:
        """(D, F), such that <a, b> = Re sum(weights conj(a) b)."""
        return 4 / (self.duration * self.psd)

    def describe(self) -> dict[str, Any]:
        arrays = self.frequency, self.data, self.psd
        return {
            "detectors": list(self.detectors),
            "trigger_time": self.trigger_time,
            "duration": self.duration,
            "post_trigger": self.start + self.duration,
            "frequency_range": self.frequency[[0, -1]].tolist(),
            "roll_off": self.roll_off,
            "sources": {name: dict(source) for name, source in self.sources.items()},
            "checksum": checksum_of(b"".join(x.tobytes() for x in arrays)),
        }


def frequencies(duration: float, frequency_range: Sequence[float]) -> np.ndarray:
    """The multiples of 1 / duration within the range, both ends included."""
    with located("strain.duration"):
        if not SHORTEST <= finite_number("it", duration) <= LONGEST:
            raise InputError(f"{duration:g} s is not between {SHORTEST:g} and {LONGEST:g} s.")
    with located("strain.frequency_range"):
        if np.shape(frequency_range) != (2,):
            raise InputError("give the lowest and the highest frequency in Hz, as in [20, 1024].")
        low, high = (finite_number("each end", end) for end in frequency_range)
        if not (low >= _LOWEST and low + 8 / duration <= high <= _HIGHEST):
            raise InputError(
                f"[{low:g}, {high:g}] is not a rising range within {_LOWEST:g} to {_HIGHEST:g} Hz "
                f"and at least {8 / duration:g} Hz wide. Give one such as [20, 1024]."
            )
    first, last = math.ceil(low * duration - 1e-9), math.floor(high * duration + 1e-9)
    return np.arange(first, last + 1) / duration


def span_needed(
    trigger_time: float, duration: float, post_trigger: float = 1.0
) -> tuple[float, float]:
    """The GPS times beyond which `condition` looks at no data: `around`, for reading files."""
    end, side = trigger_time + post_trigger, reach(duration) + 1
    return end - duration - side, end + side


def condition(
    strain: Mapping[str, Strain],
    *,
    trigger_time: float,
    duration: float,
    frequency_range: Sequence[float],
    post_trigger: float = 1.0,
    spectra: Mapping[str, Spectrum] | None = None,
) -> Segment:
    """High-pass, cut, taper and transform. A detector with no spectrum has one estimated."""
    spectra = spectra or {}
    names = detectors_of(strain, spectra)
    frequency = frequencies(duration, frequency_range)
    with located("strain.trigger_time"):
        trigger_time = finite_number("it", trigger_time)
    roll_off = roll_off_for(duration)
    with located("strain.post_trigger"):
        room = roll_off + _CLEARANCE
        if not room <= finite_number("it", post_trigger) <= duration - room:
            raise InputError(
                f"{post_trigger:g} s puts the trigger in or next to the taper of {roll_off:g} s at "
                f"an end of the segment. Choose {room:g} to {duration - room:g} s, or a longer "
                "`duration`."
            )
    cut = Cut(trigger_time, post_trigger - duration, duration, roll_off, frequency)
    shares = {name: cut.analyse(name, strain[name], spectra.get(name)) for name in names}
    return assemble(cut, shares)


def detectors_of(strain: Mapping[str, Strain], spectra: Mapping[str, Spectrum]) -> tuple[str, ...]:
    with located("strain.files"):
        names = known_detectors(strain)
    for name, spectrum in spectra.items():
        if name not in names or not isinstance(spectrum, Spectrum):
            raise InputError(
                f"strain.psd.{name}: give a Spectrum only for the detectors that have strain, "
                f"{', '.join(names)}."
            )
    return names


def assemble(cut: Cut, shares: Mapping[str, Share]) -> Segment:
    if len({share.data.tobytes() for share in shares.values()}) < len(shares):
        raise InputError(
            "strain.files: two detectors have the very same data. Give each its own file, or its "
            "own seed for simulated noise."
        )
    return Segment(
        tuple(shares),
        cut.frequency,
        np.array([share.data for share in shares.values()]),
        np.array([share.psd for share in shares.values()]),
        cut.duration,
        cut.trigger_time,
        cut.start,
        cut.roll_off,
        [note for share in shares.values() for note in share.notes],
        {name: share.source for name, share in shares.items()},
    )
