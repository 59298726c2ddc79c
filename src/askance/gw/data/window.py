"""Conditioning strain for a likelihood in the time domain."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.fft import next_fast_len

from askance.errors import InputError, located
from askance.gaussian import Toeplitz
from askance.gw.data.cut import Cut
from askance.gw.data.detectors import EARTH_RADIUS
from askance.gw.data.noise import estimate_spectrum, reach
from askance.gw.data.passband import Passband
from askance.gw.data.segment import Segment, assemble, detectors_of, frequencies
from askance.gw.data.spectrum import Spectrum
from askance.gw.data.strain import Strain, finite_number
from askance.gw.data.stretch import LARGEST_OFFSET, Stretch
from askance.inference.findings import Finding

FEWEST_SAMPLES, MOST_SAMPLES = 16, 16_384  # for each detector
_BEFORE, _AFTER = 0.5, 0.45  # seconds about the trigger that any segment holds clear of its tapers
_EARLIEST_END, _LATEST_START = -16.0, 0.4  # of a window, in seconds from the trigger
_ROLL_OFF = 0.2  # seconds, which is also the shortest fade of a signal
_STEPS = 16  # durations are multiples of a second over this
_LONGEST_MARGIN = 16.0  # seconds by which a segment outlasts its window, at most
_QUIET_TOP = 1000.0  # Hz, above the ringdown of all but the lightest black holes
_UNWEIGHTED = 1e4  # the segment's PSD below the band, over its largest inside


def span_needed(trigger_time: float, window: Sequence[float]) -> tuple[float, float]:
    """The GPS times beyond which `condition_window` looks at no data."""
    first, last = _window(window)
    first, last = min(first, 0) - _LONGEST_MARGIN, max(last, 0) + _LONGEST_MARGIN
    side = reach(last - first - _LONGEST_MARGIN)
    return trigger_time + first - side, trigger_time + last + side


def condition_window(
    strain: Mapping[str, Strain],
    *,
    trigger_time: float,
    window: Sequence[float],
    frequency_range: Sequence[float],
    spectra: Mapping[str, Spectrum] | None = None,
    sky: Sequence[float] | None = None,
) -> Stretch:
    """`window` is in seconds from the trigger. A detector with no spectrum has one estimated."""
    spectra, series = spectra or {}, {}
    for name in detectors_of(strain, spectra):
        with located(f"strain.files.{name}"):
            series[name] = Strain.of(strain[name])
    with located("strain.trigger_time"):
        trigger_time = finite_number("it", trigger_time)
    span, position = _window(window), _sky(sky)
    frequencies(1.0, frequency_range)  # for its checks
    band = Passband(float(frequency_range[0]), float(math.floor(float(frequency_range[1]))))
    samples = _samples(span, 2 * band.high)
    cut = _cut(trigger_time, span, band, (x.sample_rate for x in series.values()))
    for name, one in series.items():
        cut.check_holds(name, one)
        _check_room(name, one, cut)

    shares = {name: cut.analyse(name, one, spectra.get(name)) for name, one in series.items()}
    segment = _widened(assemble(cut, shares), band)
    segment.notes.extend(_leakage(span, band))
    rows = []
    for name, share in shares.items():
        below = band.noise_below(share.spectrum, series[name], trigger_time)
        with located(f"strain.psd.{name}"):
            rows.append(band.autocovariance(share.spectrum, below, samples))
        segment.notes.extend(_loud_edge(name, below / share.psd.max(), band))
        segment.notes.extend(_resolution(name, share.spectrum, band, span, name not in spectra))
    with located("strain.psd"):
        noise = Toeplitz.of(rows)
    transform = np.array([cut.plain(name, one, segment.frequency) for name, one in series.items()])
    gain = band.gain(segment.frequency)
    return Stretch(
        segment, span, (band.low, band.high), 2 * band.high, position, transform, gain, noise
    )


def _pair(values: Any, wanted: str) -> tuple[float, float]:
    if np.shape(np.asarray(values, dtype=object)) != (2,):
        raise InputError(f"give {wanted}.")
    return finite_number("each value", values[0]), finite_number("each value", values[1])


def _window(window: Sequence[float]) -> tuple[float, float]:
    with located("strain.window"):
        first, last = _pair(window, "its start and end in seconds from the trigger: [-0.8, 0.2]")
        if first >= last:
            raise InputError(f"[{first:g}, {last:g}] does not end after it starts.")
        if first > _LATEST_START or last < _EARLIEST_END:
            raise InputError(
                f"[{first:g}, {last:g}] is far from the trigger. Give seconds from `trigger_time`, "
                f"starting by {_LATEST_START:g} and ending after {_EARLIEST_END:g}."
            )
    return first, last


def _sky(sky: Sequence[float] | None) -> tuple[float, float] | None:
    if sky is None:
        return None
    with located("strain.sky"):
        ra, dec = _pair(sky, "right ascension and declination in radians: [1.95, -1.27]")
        if not (0 <= ra <= 2 * math.pi and abs(dec) <= math.pi / 2):
            raise InputError(
                f"[{ra:g}, {dec:g}] is not a right ascension from 0 to 2 pi and a declination "
                "from -pi / 2 to pi / 2. Give radians."
            )
    return ra, dec


def _samples(window: tuple[float, float], rate: float) -> int:
    length = window[1] - window[0]
    samples = round(min(length * rate, 1e15))
    if not FEWEST_SAMPLES <= samples <= MOST_SAMPLES:
        raise InputError(
            f"strain.window: {length:g} s hold {samples:,} samples at {rate:g} Hz, twice the top "
            f"of `frequency_range`, and {FEWEST_SAMPLES} to {MOST_SAMPLES:,} are allowed. Choose "
            f"{FEWEST_SAMPLES / rate:.3g} to {MOST_SAMPLES / rate:.3g} s, or another top frequency."
        )
    return samples


def _cut(
    trigger_time: float, window: tuple[float, float], band: Passband, rates: Iterable[float]
) -> Cut:
    """The shortest periodic stretch in which neither a fade nor the wrap reaches the window."""
    margin = LARGEST_OFFSET + band.ringing
    start = min(window[0] - margin, -_BEFORE) - _ROLL_OFF - 2 * EARTH_RADIUS
    end = max(window[1] + margin, _AFTER + _ROLL_OFF)
    duration = _duration(end - start, [band.high, *rates])
    # Lines are resolved only by pieces much longer than the window.
    piece = 2.0 ** math.ceil(math.log2(4 * max(window[1] - window[0], 1) - 1e-9))
    start = end - duration
    estimator = partial(
        estimate_spectrum,
        start=trigger_time + start,
        duration=duration,
        frequency_range=band,
        piece=piece,
    )
    remedy = f"Choose a `window` that stays {margin + _ROLL_OFF + 0.3:.1f} s clear of it"
    return Cut(
        trigger_time, start, duration, _ROLL_OFF, frequencies(duration, band), estimator, remedy
    )


def _duration(least: float, rates: list[float]) -> float:
    """One that is quick to transform, and a whole number of samples at each rate."""
    steps = math.ceil(least * _STEPS)
    while (steps := next_fast_len(steps, real=True)) <= (1.25 * least + 2) * _STEPS:
        if all(abs(math.remainder(rate * steps / _STEPS, 1)) < 1e-6 for rate in rates):
            return steps / _STEPS
        steps += 1
    raise InputError(
        "strain.files: the time domain needs sample rates that are whole numbers of Hz. Resample."
    )


def _check_room(name: str, strain: Strain, cut: Cut) -> None:
    before, after = cut.trigger_time - strain.start, strain.end - cut.trigger_time
    if -cut.start > before or cut.start + cut.duration > after:
        raise InputError(
            f"strain.window: with room for the filter and the merger, it needs the data from "
            f"{cut.start:+.2f} to {cut.start + cut.duration:+.2f} s about the trigger, but "
            f"{name}'s run from {-before:+.2f} to {after:+.2f} s. Shorten it, give longer files, "
            "or raise a lowest frequency under 20 Hz."
        )


def _widened(segment: Segment, band: Passband) -> Segment:
    """With the filter's lower edge, where signals are needed but the segment gives no weight."""
    duration = segment.duration
    bins = np.arange(math.ceil((band.low - band.edge) * duration), round(band.high * duration) + 1)
    extra = len(bins) - len(segment.frequency)
    level = _UNWEIGHTED * segment.psd.max(axis=1, keepdims=True)
    psd = np.hstack([np.repeat(level.clip(max=1e-26), extra, axis=1), segment.psd])
    data = np.pad(segment.data, [(0, 0), (extra, 0)])
    return replace(segment, frequency=bins / duration, data=data, psd=psd)


def _leakage(window: tuple[float, float], band: Passband) -> list[Finding]:
    if band.high >= _QUIET_TOP or (window[0] <= -LARGEST_OFFSET and window[1] >= LARGEST_OFFSET):
        return []
    text = (
        f"the window cuts the signal, and the filter rings at {band.high:g} Hz. If the merger "
        "reaches that frequency, some of it crosses the window's ends, in data and model alike. To "
        "keep the parts of a signal apart, end `frequency_range` well above its ringdown."
    )
    return [Finding("note", text)]


def _loud_edge(name: str, ratio: float, band: Passband) -> list[Finding]:
    text = (
        f"{name}: the filter passes loud noise just below {band.low:g} Hz, so the likelihood takes "
        f"the PSD there as {ratio:.0f} times the largest within the range."
    )
    return [Finding("note", text)] if ratio > 2 else []


def _resolution(
    name: str, spectrum: Spectrum, band: Passband, window: tuple[float, float], estimated: bool
) -> list[Finding]:
    table, length = spectrum.frequency, window[1] - window[0]
    step = np.diff(table)[(table[1:] > band.low) & (table[:-1] < band.high)].min()
    if step * length <= 0.5 + 1e-6:
        return []
    text = (
        f"{name}: the spectrum has steps of {step:.3g} Hz, too coarse to resolve lines over a "
        f"window of {length:g} s. They are taken as broader than they are, which loses signal. "
        f"Give {'longer files' if estimated else 'a finer spectrum, if the noise has lines'}."
    )
    return [Finding("note", text)]
