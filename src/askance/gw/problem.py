"""Putting strain, a waveform, priors and errors together into a Problem."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from askance.errors import InputError, located
from askance.gw.coordinates import binary_coordinates
from askance.gw.data.detectors import Network
from askance.gw.data.segment import Segment
from askance.gw.data.stretch import Stretch
from askance.gw.derived import Derived
from askance.gw.distortions.budget import measured_distortions
from askance.gw.distortions.calibration import Calibration
from askance.gw.distortions.calibrations import Calibrations
from askance.gw.distortions.distortion import Distortion
from askance.gw.distortions.systematics import WaveformSystematics, read_systematics
from askance.gw.focus import LOUD, focused
from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.likelihood.directions import at_most
from askance.gw.likelihood.examples import Examples
from askance.gw.likelihood.fast_path import FIRST_TOLERANCE, FastPath
from askance.gw.likelihood.node_choice import choose_nodes
from askance.gw.parameters import NATURAL_EDGES, resolve_parameters, stated_priors
from askance.gw.reach import fade_in
from askance.gw.search import Pilot, examples_from, search
from askance.gw.term import StrainTerm
from askance.gw.waveform import axes
from askance.gw.waveform.catalogue import load_binary_model
from askance.gw.waveform.model import BinaryModel
from askance.gw.waveform.signal import Signal, Waveform
from askance.gw.windowing import window_offsets, within_window
from askance.inference.cosmology import RedshiftFromDistance
from askance.inference.findings import Finding, from_training
from askance.inference.model_error import CHANNELS, ModelError
from askance.inference.priors import Priors
from askance.inference.problem import Problem
from askance.inference.sampling import best_fit
from askance.precision import in_float64

# Frequencies times detectors: 128 s up to 2,048 Hz in four detectors.
MOST_BINS = 2**20
# A band of frequencies only roughly stands for a window, so its search is kept wide.
_PARTIAL_HEIGHT = 40.0


@in_float64
def strain_problem(
    data: Segment | Stretch,
    model: Any,
    priors: Mapping[str, Any] | Priors,
    *,
    model_error: ModelError | str | Mapping[str, Any] = "correlated",
    systematics: float | Mapping[str, Any] | None = None,
    calibration: Mapping[str, Calibration] | None = None,
    round_sizes: bool = False,
) -> Problem:
    """`data` comes from `condition`, or from `condition_window` for the time domain.

    `round_sizes` gives the fast likelihood one of a few sizes, so that many fits
    share their compiled code. The other arguments mean what the run file's keys do.
    """
    segment = _checked_segment(data)
    described = segment.describe()
    band = data.frequency_range if isinstance(data, Stretch) else described["frequency_range"]
    with located("model"):
        model = load_binary_model(model)
    surrogate = model if isinstance(model, BinaryModel) else None
    with located("model_error"):
        error = _checked_error(ModelError.of(model_error), data, surrogate)
    stated, detectors = stated_priors(priors), len(segment.detectors)
    modes, components = (axes.MODES, len(axes.MODES)) if surrogate else (None, 2)
    with located("systematics"):
        budget = read_systematics(systematics, stated, modes, components, detectors, band)
    calibrations = Calibrations.of(calibration or {}, segment, components, band)
    priors, domain, function, notes = resolve_parameters(stated, model, data, budget)
    derived = Derived(RedshiftFromDistance.planck18(), surrogate.final_state if surrogate else None)
    outline = Problem(priors, [], [derived], domain, natural_edges=NATURAL_EDGES)
    with located("priors"):
        priors.check_constraints(outline.derived)
    centre = None
    if isinstance(error.frozen, Mapping):
        spare = {name: priors.support(name)[0] for name in budget.parameters}
        centre = outline.frozen_point(spare | dict(error.frozen))

    segment = calibrations.applied(segment)
    whole = dense_likelihood(segment, function or model, error)
    found = _find_signal(whole, priors, data, calibrations)
    whole, pilot, examples = found.dense, found.pilot, found.examples
    names = (*priors.sampled, *priors.fixed)
    served, slack = at_most(error.directions, whole, examples), pilot.slack if found.is_whole else 1
    grid = choose_nodes(served, examples, FIRST_TOLERANCE, round_sizes, slack)
    distortions = systematics_for(budget, whole, pilot.points) + calibrations.distortions
    whole = whole.with_distortions(distortions)

    def problem_for(dense: DenseLikelihood, point: Any) -> Problem:
        point = point and {name: np.asarray(point[name], float) for name in names}
        dense = replace(dense, frozen=None if error.frozen is False else point)
        path = FastPath.of(names, dense, examples, grid, point, error.directions)
        return replace(
            outline,
            terms=[
                StrainTerm(
                    segment, model, path, budget, pilot if found.is_whole else None, found.times
                )
            ],
            derivations=[replace(derived, likelihood=path.binned)],
            coordinates=binary_coordinates(priors, pilot, path.dense, path.binned, found.is_whole),
            is_nearly_normal=True,
        )

    if not centre and (error.frozen is True or error.form == "diagonal"):
        centre = best_fit(problem_for(replace(whole, form="none"), None), power=3.0)
    frozen = (
        {"frozen": {name: float(centre[name]) for name in names}} if centre and error.frozen else {}
    )
    record = {
        "strain": (found.record or described) | calibrations.describe(),
        "model": model.describe(),
        "priors": priors.describe(),
        "model_error": error.describe() | frozen,
        "systematics": budget.describe() | {"terms": [x.describe() for x in distortions]},
        "cosmology": "Planck18",
    }
    notes += [*found.notes, *error.notes(), *_limits(model.name, surrogate, error, budget)]
    notes += calibrations.notes
    is_loud = surrogate and isinstance(data, Segment) and pilot.loudness > LOUD
    return replace(
        problem_for(whole, centre),
        notes=[*segment.notes, *notes],
        record=record,
        preparation=focused if is_loud else None,
    )


def dense_likelihood(segment: Segment, model: Any, error: ModelError) -> DenseLikelihood:
    """`model` is a BinaryModel or a Waveform."""
    waveform: Waveform = model
    if isinstance(model, BinaryModel):
        waveform = model.in_frequency.with_channels(error.channels or CHANNELS, error.inflate)
    network = Network.of(segment.detectors, segment.trigger_time)
    times = (np.asarray(x) for x in (segment.trigger_time, *fade_in(segment)))
    frequency, data, weights = map(jnp.asarray, (segment.frequency, segment.data, segment.weights))
    return DenseLikelihood(Signal(waveform, network, *times), error.form, frequency, data, weights)


def _checked_segment(data: Segment | Stretch) -> Segment:
    if not isinstance(data, Segment | Stretch):
        raise InputError("give the data as `condition` or `condition_window` returns them.")
    segment = data.segment if isinstance(data, Stretch) else data
    if segment.data.size > MOST_BINS:
        raise InputError(
            f"strain: a fit takes up to {MOST_BINS} frequencies over all detectors, not "
            f"{segment.data.size}. Shorten `duration`, or lower the top of `frequency_range`."
        )
    return segment


def _checked_error(error: ModelError, data: Any, surrogate: BinaryModel | None) -> ModelError:
    if not surrogate:
        if replace(error, form="correlated") != ModelError():
            raise InputError("a user's waveform states no error to freeze, inflate or choose from.")
        return ModelError("none")
    if isinstance(data, Stretch) and error.form == "diagonal":
        raise InputError(
            "`diagonal` is a stationary spectrum, for the frequency domain. In the time domain "
            "use `correlated`, which is exact, or `none`."
        )
    return error


class _Found(NamedTuple):
    dense: DenseLikelihood
    pilot: Pilot
    examples: Examples
    is_whole: bool = True
    times: np.ndarray | None = None
    record: dict[str, Any] | None = None
    notes: tuple[Finding, ...] = ()


def _find_signal(
    dense: DenseLikelihood, priors: Priors, data: Segment | Stretch, calibrations: Calibrations
) -> _Found:
    pilot = search(dense, priors)
    if isinstance(data, Segment):
        return _Found(dense, pilot, examples_from(pilot, dense))
    offsets = window_offsets(data, priors, dense, pilot)
    part, note = within_window(data, offsets, dense, pilot)
    pilot = search(part, priors, _PARTIAL_HEIGHT) if part else pilot
    samples = data.cut(offsets)
    samples = replace(samples, transfer=samples.transfer * calibrations.corrections)
    return _Found(
        replace(dense, samples=samples),
        pilot,
        examples_from(pilot, part or dense),
        part is None,
        data.times(offsets),
        data.describe(offsets),
        (note,),
    )


def systematics_for(
    budget: WaveformSystematics, dense: DenseLikelihood, binaries: Mapping[str, np.ndarray]
) -> tuple[Distortion, ...]:
    """With nodes, and default sizes, that suit these draws of masses and spins."""
    if budget.is_default:
        waveform = dense.signal.waveform
        return measured_distortions(waveform, budget.frequency_range, budget.detectors, binaries)
    # (2,2) has faded by about 0.12 / M. Rounded, so that the nodes rarely depend on the search.
    top = 0.12 / (axes.SOLAR_MASS * np.median(axes.total_mass(binaries)))
    return budget.distortions(2 ** (round(4 * np.log2(top)) / 4))


def _limits(
    name: str, surrogate: BinaryModel | None, error: ModelError, budget: WaveformSystematics
) -> list[Finding]:
    """What the intervals allow for, and what they do not."""
    notes = [Finding("note", budget.description), *budget.notes]
    if not (budget.is_default or budget.groups):
        text = f"There are no systematics: how far {name} is from nature is not in the intervals."
        notes[0] = Finding("warning", text)
    elif budget.is_default and surrogate:
        text = "The waveform's systematics are the default, measured against numerical relativity"
        if name == "aligned_bbh":
            notes[0] = Finding("note", f"{text}.")
        else:
            notes[0] = Finding("warning", f"{text} for aligned_bbh, and not for {name}.")
    elif budget.is_default:
        text = (
            f"{name} states no error of its own. The default systematics were measured for another "
            "waveform and enlarged by a rule: set `systematics` to what is known of this one."
        )
        notes[0] = Finding("warning", text)
    if surrogate:
        text = f"{name} has no precession and no eccentricity, and the intervals allow for neither."
        notes += [Finding("note", text), *error.warning(), *from_training(surrogate.about)]
    return notes
