"""Detectors that record simulated strain: their noise, and the conditioning that a fit applies."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from askance.errors import InputError, located
from askance.gw.data.design import simulate_noise
from askance.gw.data.detectors import known_detectors
from askance.gw.data.passband import Passband
from askance.gw.data.segment import Segment, condition, frequencies
from askance.gw.data.spectrum import Spectrum
from askance.gw.data.strain import Strain
from askance.gw.data.stretch import Stretch
from askance.gw.data.transform import roll_off_for, taper
from askance.gw.data.window import condition_window
from askance.inference.priors import Priors
from askance.run.loading import Finder
from askance.run.schema import StrainSection
from askance.run.strain import load_segment, load_spectra, span_of

_USUAL_TRIGGER = 1_400_000_000.0
# A range that ends above this share of the sample rate draws a warning.
_TOP = 0.4
_FINER = 4


@dataclass(frozen=True, eq=False)
class Observatory:
    """Noise is drawn from `spectra`, and fits are given `assumed`.

    Each series lasts `seconds` from GPS `start`: what is analysed, and room for the filters.
    """

    section: StrainSection
    spectra: Mapping[str, Spectrum]
    assumed: Mapping[str, Spectrum]
    trigger_time: float
    start: int
    seconds: int
    rate: int

    @classmethod
    def of(cls, section: StrainSection, find: Finder, trigger_time: float) -> "Observatory":
        span_of(section)  # for its checks
        frequencies(1.0, section.frequency_range)
        spectra = given = load_spectra(section, find)
        if section.files or section.event:
            spectra, trigger_time = _of_real_data(section, find, spectra)
        elif not spectra:
            raise InputError("strain: give noise curves, as in `psd: {H1: aLIGO}`, or `files`.")
        elif stray := [key for key in ("channels", "detectors") if getattr(section, key)]:
            raise InputError(
                f"strain.{stray[0]}: this needs `files` or an `event`. Without them the detectors "
                "are those under `psd` and `asd`."
            )
        with located("strain.psd"):
            known_detectors(spectra)
        band = Passband(*section.frequency_range)
        margin = 3 + 2 * band.ringing
        if section.window:
            first, last = min(section.window[0], 0), max(section.window[1], 0)
            # A window's segment is lengthened until it is quick to transform.
            first -= 0.3 * (last - first) + 2
        else:
            first, last = section.post_trigger - (section.duration or 0), section.post_trigger
        start = math.floor(trigger_time + first - margin)
        seconds = math.ceil(trigger_time + last + margin) - start
        rate = 2 ** math.ceil(math.log2(band.high / _TOP))
        assumed = {
            name: x if name in given or section.window else _tapered(x, section, rate)
            for name, x in spectra.items()
        }
        return cls(section, spectra, assumed, trigger_time, start, seconds, rate)

    def record(self, signal: np.ndarray | float, seed: Sequence[int]) -> dict[str, Strain]:
        """`signal` (D, samples) in Gaussian noise."""
        rows = np.broadcast_to(signal, (len(self.spectra), self.seconds * self.rate))
        series = {}
        for row, (name, spectrum) in zip(rows, self.spectra.items(), strict=True):
            # By name, so that a detector keeps its noise when others are added.
            own = (*seed, *name.encode())
            with located(f"strain.psd.{name}"):
                noise = simulate_noise(spectrum, self.start, self.seconds, self.rate, own)
            series[name] = Strain(noise.values + row, self.start, self.rate, "simulated", name)
        return series

    def conditioned(self, series: Mapping[str, Strain]) -> Segment | Stretch:
        """As a fit would have them from files."""
        section = self.section
        if section.window:
            return condition_window(
                series,
                trigger_time=self.trigger_time,
                window=section.window,
                frequency_range=section.frequency_range,
                spectra=self.assumed,
                sky=section.sky,
            )
        return condition(
            series,
            trigger_time=self.trigger_time,
            duration=section.duration or 0.0,
            frequency_range=section.frequency_range,
            post_trigger=section.post_trigger,
            spectra=self.assumed,
        )


def trigger_for(section: StrainSection, stated: Priors, given: Mapping[str, float]) -> float:
    if section.trigger_time is not None:
        return section.trigger_time
    if "geocent_time" in given:
        return given["geocent_time"]
    if "geocent_time" in (*stated.sampled, *stated.fixed):
        middle = sum(stated.support("geocent_time")) / 2
        return middle if math.isfinite(middle) else _USUAL_TRIGGER
    return _USUAL_TRIGGER


def _of_real_data(
    section: StrainSection, find: Finder, given: Mapping[str, Spectrum]
) -> tuple[dict[str, Spectrum], float]:
    """The spectra that a fit of the real data would use, and its trigger."""
    data = load_segment(section, find)
    segment = data.segment if isinstance(data, Stretch) else data
    low, high = section.frequency_range
    inside = segment.frequency >= low
    # Level for a little way on each side, since the taper mixes neighbouring frequencies.
    frequency = np.concatenate([[0.8 * low], segment.frequency[inside], [1.1 * high]])
    spectra = {
        name: given.get(name)
        or Spectrum(frequency, np.pad(psd[inside], 1, "edge"), "the estimate from its data")
        for name, psd in zip(segment.detectors, segment.psd, strict=True)
    }
    return spectra, segment.trigger_time


def _tapered(spectrum: Spectrum, section: StrainSection, rate: int) -> Spectrum:
    """What an estimate from the simulated noise would tend to: lines leak through the taper."""
    duration = section.duration or 0.0
    size = round(duration * rate)
    fine = np.fft.rfftfreq(_FINER * size, 1 / rate)
    psd = np.interp(fine, spectrum.frequency, spectrum.psd, left=0, right=0)
    window = taper(np.arange(size) / rate, duration, roll_off_for(duration))
    overlap = np.fft.irfft(np.abs(np.fft.rfft(window, _FINER * size)) ** 2)
    leaked = np.fft.rfft(np.fft.irfft(psd) * overlap / overlap[0]).real
    frequency = frequencies(duration, section.frequency_range)
    return Spectrum(frequency, np.interp(frequency, fine, leaked), spectrum.source)
