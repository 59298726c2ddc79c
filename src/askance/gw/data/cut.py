"""One detector's share of a segment: finding its samples, checking and transforming them."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError, located
from askance.gw.data.noise import estimate_spectrum
from askance.gw.data.spectrum import Spectrum
from askance.gw.data.strain import Strain, runs
from askance.gw.data.transform import flat, fourier, high_passed
from askance.gw.data.whiteness import Tiles, judge
from askance.inference.findings import Finding

_LARGEST_STRAIN = 1e-10


class Share(NamedTuple):
    data: np.ndarray  # (F,)
    psd: np.ndarray  # (F,)
    spectrum: Spectrum
    notes: list[Finding]
    source: dict[str, Any]


class Cut(NamedTuple):
    trigger_time: float
    start: float  # seconds from the trigger
    duration: float
    roll_off: float
    frequency: np.ndarray
    estimator: Callable[[Strain], Spectrum] | None = None  # by default, pieces like the segment
    gap_remedy: str = "Choose a `duration` and `post_trigger` that avoid it"

    def analyse(self, name: str, strain: Strain, spectrum: Spectrum | None) -> Share:
        files, estimated = f"strain.files.{name}", spectrum is None
        with located(files):
            strain = Strain.of(strain)
            strain.check_detector(name)
        rate, (low, high) = strain.sample_rate, self.frequency[[0, -1]]
        first, last, offset = self._samples(name, strain)
        values = strain.values[first:last]
        with located(files):
            self._check_values(values, rate)
        transform = fourier(
            high_passed(strain.values, first, last, rate, low), rate, offset, self.roll_off
        )
        data = transform[np.rint(self.frequency * self.duration).astype(int)]
        data *= np.exp(-2j * np.pi * self.frequency * offset)

        begin = self.trigger_time + self.start
        key = files if estimated else f"strain.psd.{name}"
        with located(key):
            estimator = self.estimator or partial(
                estimate_spectrum, start=begin, duration=self.duration, frequency_range=(low, high)
            )
            spectrum = spectrum or estimator(strain)
            psd = spectrum.at(self.frequency)
        white = data * np.sqrt(2 / (self.duration * psd))
        tiles = Tiles.of(white, self.frequency, self.duration, self.roll_off)
        # A noise-free injection may be zero for a while; noise may not.
        still = flat(values)
        live = ~still[np.minimum(tiles.time * rate, len(still) - 1).astype(int)]
        if still.any() and (estimated or tiles.level(np.s_[:, live], quantile=0.25) > 0.05):
            with located(files):
                raise self._gap(still, rate, "are zero or constant")
        with located(key):
            notes = judge(name, tiles, estimated)
        if estimated:
            text = f"With it, the segment's whitened noise has variance {tiles.level():.2f}."
            notes.append(Finding("note", f"{name}: the spectrum is {spectrum.source}. {text}"))
        notes += [
            Finding("warning", f"{name}: the data from GPS {start:.0f} to {end:.0f} {text}.")
            for start, end, text in strain.flags
            if start < begin + self.duration and end > begin
        ]
        if high > 0.4 * rate:
            text = (
                f"the range ends at {high:g} Hz, near half the sample rate of {rate:g} Hz, where "
                "data that were downsampled have lost signal. Unless these were not, end it at "
                f"{0.4 * rate:.0f} Hz."
            )
            notes.append(Finding("warning", f"{name}: {text}"))
        source = {
            "strain": strain.source,
            "sample_rate": rate,
            "spectrum": spectrum.source,
            "whitened_variance": round(tiles.level(), 3),
        }
        data *= np.exp(-2j * np.pi * self.frequency * self.start)
        return Share(data, psd, spectrum, notes, source)

    def plain(self, name: str, strain: Strain, frequency: np.ndarray) -> np.ndarray:
        """The transform at multiples of 1 / duration, with no filter and no taper."""
        first, last, offset = self._samples(name, strain)
        transform = np.fft.rfft(strain.values[first:last]) / strain.sample_rate
        turn = np.exp(-2j * np.pi * frequency * (self.start + offset))
        return transform[np.rint(frequency * self.duration).astype(int)] * turn

    def check_holds(self, name: str, strain: Strain) -> None:
        """That the data hold the trigger and the highest frequency."""
        rate, held = strain.sample_rate, _held(name, strain)
        if not 0 <= self.trigger_time - strain.start <= strain.duration:
            raise InputError(
                f"strain.trigger_time: {self.trigger_time:.3f} is outside {held}. Give the "
                "event's GPS time, and files that hold it."
            )
        if self.frequency[-1] > rate / 2:
            raise InputError(
                f"strain.frequency_range: {self.frequency[-1]:g} Hz is above the Nyquist frequency "
                f"of {name}'s data, {rate / 2:g} Hz. Lower it, or give data at a higher rate."
            )

    def _samples(self, name: str, strain: Strain) -> tuple[int, int, float]:
        """The segment's indices, and the seconds by which its first sample follows its start."""
        self.check_holds(name, strain)
        rate, held = strain.sample_rate, _held(name, strain)
        # GPS times are subtracted first, which is exact.
        trigger = self.trigger_time - strain.start
        size = round(self.duration * rate)
        if abs(size - self.duration * rate) > 1e-6:
            raise InputError(
                f"strain.duration: {self.duration:g} s is not a whole number of {name}'s samples "
                f"at {rate:.10g} Hz. Choose one that is, such as a whole number of seconds."
            )
        position = (trigger + self.start) * rate
        first = math.ceil(position - 0.01)  # a GPS time in a float is only good to 0.1 microsecond
        if first < 0 or first + size > len(strain.values):
            raise InputError(
                f"strain.{'duration' if first < 0 else 'post_trigger'}: the segment, from "
                f"{-self.start:g} s before the trigger to {self.start + self.duration:g} s after, "
                f"reaches outside {held} ({trigger:.2f} s before to "
                f"{strain.duration - trigger:.2f} s after). Shorten it, or give longer files."
            )
        return first, first + size, (first - position) / rate

    def _check_values(self, values: np.ndarray, rate: float) -> None:
        if not np.isfinite(values).all():
            raise self._gap(~np.isfinite(values), rate, "are missing (NaN, or marked as absent)")
        if np.ptp(values) == 0:
            raise InputError(
                f"every sample in the segment is {values[0]:g}. Check the channel, and that the "
                "file has enough digits, or leave this detector out."
            )
        if np.abs(values).max() > _LARGEST_STRAIN:
            raise InputError(
                f"values reach {np.abs(values).max():.1e}, where strain is near 1e-19 or below. "
                "Give calibrated strain that is neither whitened nor scaled."
            )

    def _gap(self, missing: np.ndarray, rate: float, what: str) -> InputError:
        start, end = self.start + runs(missing)[0] / rate
        return InputError(
            f"the segment has a gap: the data from {start:+.4f} to {end:+.4f} s about the trigger "
            f"{what}. {self.gap_remedy}, or leave this detector out."
        )


def _held(name: str, strain: Strain) -> str:
    return f"{name}'s data, which run from GPS {strain.start:.3f} to {strain.end:.3f}"
