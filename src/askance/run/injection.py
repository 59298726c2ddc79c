"""Segments with no real data: a noise curve alone, or with a signal and no noise."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from askance.arrays import in_numpy
from askance.errors import InputError, located
from askance.gw.data.design import design_spectrum
from askance.gw.data.detectors import known_detectors
from askance.gw.data.segment import Segment, frequencies
from askance.gw.data.spectrum import Spectrum
from askance.gw.data.strain import Strain, finite_number
from askance.gw.data.transform import fourier
from askance.gw.problem import dense_likelihood
from askance.gw.waveform.catalogue import load_binary_model
from askance.gw.waveform.function_waveform import FunctionWaveform
from askance.gw.waveform.model import BinaryModel
from askance.inference.findings import Finding
from askance.inference.model_error import ModelError
from askance.inference.parameters import check_domain
from askance.precision import in_float64

_LEAST_TAPER = 0.05  # seconds
# What the detectors' response reads, whatever the waveform.
PLACE = ("luminosity_distance", "ra", "dec", "psi", "geocent_time")
ORIGINS = _NO_DATA, _NO_NOISE, _ADDED = (
    Finding("warning", "There are no data: the strain is zero, with neither signal nor noise."),
    Finding("warning", "These are not real data: the strain is a simulated signal, with no noise."),
    Finding("warning", "A simulated signal was added to the data."),
)


def design_segment(
    spectra: Mapping[str, Spectrum | str],
    *,
    trigger_time: float,
    duration: float,
    frequency_range: Sequence[float],
    post_trigger: float = 1.0,
) -> Segment:
    """Zero strain, with each detector's noise given as a Spectrum or a design curve's name."""
    frequency, psd, sources = frequencies(duration, frequency_range), [], {}
    with located("strain.psd"):
        detectors = known_detectors(spectra)
    for name, given in spectra.items():
        with located(f"strain.psd.{name}"):
            spectrum = given if isinstance(given, Spectrum) else design_spectrum(str(given))
            psd.append(spectrum.at(frequency))
        sources[name] = {"strain": "none", "psd": spectrum.source}
    with located("strain.post_trigger"):
        if not 0.1 <= finite_number("it", post_trigger) <= duration - 0.3:
            raise InputError(f"choose 0.1 to {duration - 0.3:g} s, or a longer `duration`.")
    data, start = np.zeros(np.shape(psd), complex), post_trigger - duration
    arrays = frequency, data, np.array(psd)
    return Segment(detectors, *arrays, duration, trigger_time, start, 0.0, [_NO_DATA], sources)


def inject(segment: Segment, model: Any, parameters: Mapping[str, float]) -> Segment:
    """The segment with the model's mean signal added."""
    strain, read = model_strain(segment, model, parameters)
    if unread := [name for name in parameters if name not in read]:
        raise InputError(f"the model does not read {unread[0]}. It takes {', '.join(read)}.")
    return with_signal(segment, strain)


def with_signal(segment: Segment, strain: np.ndarray) -> Segment:
    origin = _ADDED if segment.data.any() else _NO_NOISE
    notes = [origin, *(note for note in segment.notes if note not in (_NO_DATA, origin))]
    return replace(segment, data=segment.data + strain, notes=notes)


@in_float64
def model_strain(
    segment: Segment, model: Any, offered: Mapping[str, float]
) -> tuple[np.ndarray, list[str]]:
    """(D, F) like `segment.data`, and the parameters that were read."""
    with located("truth.model"):
        model = load_binary_model(model)
        if isinstance(model, BinaryModel):
            own, domain = ("chirp_mass", *model.domain, "theta_jn", "phase"), dict(model.domain)
        else:
            model = FunctionWaveform.of(model, list(offered))
            own, domain = model.parameters, {}
    read = list(dict.fromkeys([*own, *PLACE]))
    if missing := [name for name in read if name not in offered]:
        raise InputError(f"truth: no value was given for {', '.join(missing)}.")
    end = segment.trigger_time + segment.start + segment.duration
    domain |= dict.fromkeys(("chirp_mass", "luminosity_distance"), (1e-3, np.inf))
    domain["geocent_time"] = end - segment.duration, end
    with located("truth"):
        point = {name: np.asarray(finite_number(name, offered[name])) for name in read}
        check_domain(point, domain)
    dense = dense_likelihood(segment, model, ModelError("none"))
    strain = in_numpy(dense.signal.strain, point, dense.frequency)
    if not (np.isfinite(strain).all() and strain.any()):
        raise InputError("truth: the model gives no finite signal in this band at this point.")
    return strain, read


def sampled_strain(segment: Segment, signal: Any) -> np.ndarray:
    """(D, F), from such an array or from each detector's series, which is zero beyond its ends."""
    if not isinstance(signal, Mapping):
        array = np.asarray(signal)
        if array.shape != segment.data.shape or array.dtype.kind != "c":
            raise InputError(
                f"give each detector's Strain, or a complex array of shape {segment.data.shape}."
            )
    elif set(signal) != set(segment.detectors):
        raise InputError(f"give one for each of {', '.join(segment.detectors)}, and no other.")
    else:
        array = np.array([_transformed(segment, x, signal[x]) for x in segment.detectors])
    if not (np.isfinite(array).all() and array.any()):
        raise InputError("the true signal must be finite, with no gaps, and not zero throughout.")
    return array


def _transformed(segment: Segment, name: str, series: Any) -> np.ndarray:
    with located(name):
        strain = Strain.of(series)
        rate, size = strain.sample_rate, round(strain.sample_rate * segment.duration)
        if not strain.start < segment.trigger_time < strain.end:
            raise InputError(
                f"it runs from GPS {strain.start:.2f} to {strain.end:.2f}, which leaves out "
                "`strain.trigger_time`."
            )
        if rate < 2 * segment.frequency[-1] or abs(size - rate * segment.duration) > 1e-6:
            raise InputError(
                f"{rate:g} Hz must be at least twice the top of `frequency_range`, and give a "
                "whole number of samples in `duration`."
            )
    late = (strain.start - segment.trigger_time) - segment.start
    rows = int(np.ceil(-late * rate)) + np.arange(size)
    is_held = (rows >= 0) & (rows < len(strain.values))
    values = np.where(is_held, strain.values[rows.clip(0, len(strain.values) - 1)], 0)
    offset = late + rows[0] / rate
    # Higher modes can begin before the segment, and a sudden start would ring across the band.
    transform = fourier(values, rate, offset, segment.roll_off or _LEAST_TAPER)
    bins = np.round(segment.frequency * segment.duration).astype(int)
    return transform[bins] * np.exp(-2j * np.pi * segment.frequency * (segment.start + offset))
