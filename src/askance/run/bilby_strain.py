"""A likelihood that is built like bilby's GravitationalWaveTransient, from bilby's objects."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from askance.arrays import in_numpy
from askance.errors import InputError, located, suggest
from askance.gw.data.detectors import DETECTORS, known_detectors
from askance.gw.data.segment import Segment
from askance.gw.problem import strain_problem
from askance.gw.term import StrainTerm
from askance.inference.distributions import Uniform
from askance.precision import in_float64
from askance.run.bilby_likelihood import Likelihood, bilby

_LIGHT = 299_792_458.0
# The PSD of frequencies that bilby leaves out: they weigh 1e-20 of the others.
_UNWEIGHTED = 1e-26
# bilby's options, with the values at which they do nothing.
_IDLE: dict[str, tuple] = {
    **{f"{x}_marginalization": (False,) for x in ("time", "distance", "phase", "calibration")},
    "distance_marginalization_lookup_table": (None,),
    "calibration_lookup_table": (None,),
    "number_of_response_curves": (1000,),
    "starting_index": (0,),
    "jitter_time": (True, False),
    "reference_frame": ("sky",),
    "time_reference": ("geocenter", "geocent"),
}
_OF_THE_APPROXIMANT = ("waveform_approximant", "reference_frequency", "catch_waveform_errors")
_NEEDED = ("chirp_mass", "mass_ratio", "luminosity_distance", "ra", "dec", "psi", "geocent_time")


class _Ratios(NamedTuple):
    snrs_as_sample: dict[str, Any]
    complex_matched_filter_snr: complex
    optimal_snr_squared: float


class GravitationalWaveTransient(Likelihood):
    """`model` takes the place of the generator's approximant; `priors` say where it is needed.

    The other keywords are `strain_problem`'s. bilby's own are refused unless they do nothing.
    """

    # bilby's conversion skips this if it cannot be called. A shared error has no such split.
    compute_per_detector_log_likelihood = None

    def __init__(
        self,
        interferometers: Sequence[Any],
        waveform_generator: Any,
        *,
        priors: Mapping[str, Any] | None = None,
        model: Any = "aligned_bbh",
        model_error: Any = "correlated",
        systematics: Any = None,
        calibration: Any = None,
        exact: bool = False,
        **options: Any,
    ) -> None:
        _check_options(options)
        if not priors:
            raise InputError("priors: give those of the run. They say where the signal is sought.")
        ranges, replaced = _ranges(priors, is_aligned=not (callable(model) or ".py:" in str(model)))
        time = ranges["geocent_time"]
        trigger = (time.minimum + time.maximum) / 2 if isinstance(time, Uniform) else time
        segment = _segment(list(interferometers), trigger)
        with located("waveform_generator"):
            _check_generator(waveform_generator, segment)
        errors = {"model_error": model_error, "systematics": systematics}
        problem = strain_problem(segment, model, ranges, calibration=calibration, **errors)
        if missing := [name for name in problem.priors.sampled if name not in ranges]:
            raise InputError(f"priors: there is none for {', '.join(missing)}.")
        super().__init__(problem, exact=exact)
        self._known.update([*priors, *replaced])
        self.interferometers, self.waveform_generator = interferometers, waveform_generator
        self.priors = priors
        bilby.core.utils.logger.warning(
            f"askance: the waveform is {problem.record['model']['name']}, and not the generator's "
            "approximant. Its `phase` and `geocent_time` may be defined otherwise."
        )

    @in_float64
    def calculate_snrs(
        self,
        waveform_polarizations: Any,
        interferometer: Any,
        return_array: bool = True,
        parameters: Mapping[str, Any] | None = None,
    ) -> _Ratios:
        """For bilby's conversion functions, with our own waveform and not the one given."""
        (term,) = self._problem.terms
        assert isinstance(term, StrainTerm)
        point = {**self._problem.priors.fixed, **self._point(parameters)}
        segment, dense = term.segment, term.path.dense
        row = segment.detectors.index(interferometer.name)
        values = {name: np.asarray(x) for name, x in point.items()}
        strain = in_numpy(dense.signal.strain, values, dense.frequency)[row]
        power = float(segment.weights[row] @ np.abs(strain) ** 2)
        ratio = complex(segment.weights[row] @ (strain.conj() * segment.data[row])) / power**0.5
        return _Ratios({"matched_filter_snr": ratio, "optimal_snr": power**0.5}, ratio, power)


def _check_options(options: Mapping[str, Any]) -> None:
    for key, value in options.items():
        if key not in _IDLE:
            raise InputError(f"there is no option {key!r}. {suggest(key, _IDLE)}")
        if not isinstance(value, bool | int | str | None) or value not in _IDLE[key]:
            raise InputError(
                f"{key}: askance cannot honour this. Leave it out: it marginalises only the "
                "errors, and takes ra, dec and geocent_time as they are."
            )


def _ranges(priors: Mapping[str, Any], is_aligned: bool) -> tuple[dict[str, Any], list[str]]:
    """bilby does the sampling, so only each prior's range counts here; constraints are its too."""
    ranges: dict[str, Any] = {}
    for name, prior in priors.items():
        with located(f"priors.{name}"):
            if isinstance(prior, bilby.prior.Constraint):
                continue
            if isinstance(prior, bilby.prior.DeltaFunction):
                ranges[name] = float(prior.peak)
            elif isinstance(prior, int | float | np.number):
                ranges[name] = float(prior)
            elif not isinstance(prior, bilby.prior.Prior):
                raise InputError("give one of bilby's priors, or a number.")
            elif math.isfinite(prior.maximum - prior.minimum):
                ranges[name] = Uniform(float(prior.minimum), float(prior.maximum))
            else:
                raise InputError("it has no bounds, and nothing is extrapolated. Truncate it.")
    replaced = _aligned(ranges) if is_aligned else []
    if missing := [name for name in _NEEDED if name not in ranges]:
        raise InputError(
            f"priors: there is none for {', '.join(missing)}, which askance takes by these names."
        )
    return ranges, replaced


def _aligned(ranges: dict[str, Any]) -> list[str]:
    """Fixed spins along the orbit's axis become chi_1 and chi_2. The model refuses any others."""
    replaced = []
    for i in (1, 2):
        size, tilt = ranges.get(f"a_{i}"), ranges.get(f"tilt_{i}", 0.0)
        if f"chi_{i}" in ranges or not (isinstance(size, float) and isinstance(tilt, float)):
            continue
        if abs(size * math.sin(tilt)) < 1e-12:
            ranges[f"chi_{i}"] = size * math.cos(tilt)
            replaced += [f"a_{i}", f"tilt_{i}"]
    replaced += [x for x in ("phi_12", "phi_jl") if isinstance(ranges.get(x), float)]
    for name in replaced:
        ranges.pop(name, None)
    return replaced


def _segment(interferometers: list[Any], trigger: float) -> Segment:
    with located("interferometers"):
        names = known_detectors([x.name for x in interferometers])
        if len({(x.start_time, x.duration, x.sampling_frequency) for x in interferometers}) > 1:
            raise InputError("they must share one start_time, duration and sampling_frequency.")
    data, psd, used = [], [], []
    for one in interferometers:
        with located(f"interferometers: {one.name}"):
            _check_detector(one)
            data.append(np.asarray(one.frequency_domain_strain))
            psd.append(np.asarray(one.power_spectral_density_array))
            used.append(one.frequency_mask & np.isfinite(psd[-1]) & (one.frequency_array > 0))
            if used[-1].sum() < 2:
                raise InputError("its frequency range holds no data with a finite PSD.")
    first, rows = interferometers[0], np.flatnonzero(np.any(used, axis=0))
    band = slice(rows[0], rows[-1] + 1)
    frequency, start = first.frequency_array[band], float(first.start_time) - trigger
    # bilby counts time from the start of the data, and askance from the trigger.
    strain = np.where(used, data, 0)[:, band] * np.exp(-2j * np.pi * frequency * start)
    tapered = [x.strain_data for x in interferometers if x.strain_data.window_factor != 1]
    roll_off = max((x.roll_off for x in tapered), default=0.0)
    noise = np.where(used, psd, _UNWEIGHTED)[:, band]
    with located("interferometers"):
        return Segment(names, frequency, strain, noise, first.duration, trigger, start, roll_off)


def _check_detector(one: Any) -> None:
    tensor, vertex = DETECTORS[one.name].geometry()
    if np.abs(one.detector_tensor - tensor).max() > 1e-4 or (
        np.abs(one.vertex / _LIGHT - vertex).max() > 1e-7
    ):
        raise InputError("its site or arms are not those of the detector of this name.")
    if type(one.calibration_model) is not bilby.gw.calibration.Recalibrate:
        raise InputError(
            "its calibration_model cannot be honoured. Give `calibration` instead, from "
            "askance.read_calibration, which integrates the error out."
        )
    if getattr(one, "reference_time", None) is not None:
        raise InputError("its reference_time cannot be honoured: the response follows the signal.")


def _check_generator(generator: Any, segment: Segment) -> None:
    """It may describe a binary black hole in this band, and ask for nothing more."""
    if generator is None:
        return
    if (
        generator.frequency_domain_source_model is not bilby.gw.source.lal_binary_black_hole
        or generator.parameter_conversion
        is not bilby.gw.conversion.convert_to_lal_binary_black_hole_parameters
    ):
        raise InputError(
            "only lal_binary_black_hole with its usual parameter_conversion can be replaced. For "
            "your own waveform, give a JAX function as `model`, and None here."
        )
    arguments = dict(generator.waveform_arguments)
    low, high = segment.frequency[[0, -1]]
    # bilby's waveform starts at 20 Hz unless told otherwise, whatever the data's range.
    ends = arguments.pop("minimum_frequency", 20.0), arguments.pop("maximum_frequency", high)
    if ends[0] > low or ends[1] < high:
        raise InputError(
            f"it cuts the waveform to {ends[0]:g} to {ends[1]:g} Hz, and the data span {low:g} to "
            f"{high:g} Hz. Set the range on the interferometers."
        )
    if strays := [key for key in arguments if key not in _OF_THE_APPROXIMANT]:
        raise InputError(f"waveform_arguments: askance cannot honour {strays[0]}. Leave it out.")
