"""Putting strain, a waveform, priors and errors together into a Problem."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np

from askance.errors import InputError, located
from askance.gw.node_choice import choose_nodes
from askance.gw.catalogue import load_binary_model
from askance.gw.coordinates import binary_coordinates
from askance.gw.dense import DenseLikelihood
from askance.gw.detectors import Network
from askance.gw.fast_path import FIRST_TOLERANCE, FastPath, examples_from
from askance.gw.model import BinaryModel
from askance.gw.parameters import NATURAL_EDGES, Derived, fade_in, resolve_parameters
from askance.gw.search import search
from askance.gw.segment import Segment
from askance.gw.signal import Signal
from askance.gw.term import StrainTerm
from askance.inference.cosmology import RedshiftFromDistance
from askance.inference.findings import Finding
from askance.inference.model_error import CHANNELS, ModelError
from askance.inference.problem import Problem
from askance.inference.sampling import best_fit
from askance.precision import in_float64

# Frequencies times detectors: 128 s up to 2,048 Hz in four detectors.
MOST_BINS = 2**20
_TEST = ()


@in_float64
def strain_problem(
    segment: Segment,
    model: BinaryModel | str | Path,
    priors: Mapping[str, Any],
    *,
    model_error: ModelError | str | Mapping[str, Any] = "correlated",
    systematics: float | Mapping[str, Any] | None = None,
) -> Problem:
    """The arguments mean what the run file's keys of the same names do."""
    with located("model_error"):
        error = ModelError.of(model_error)
    with located("model"):
        model = load_binary_model(model)
    if systematics not in (None, 0):
        raise InputError("systematics: strain takes none but 0 in this version.")
    if segment.data.size > MOST_BINS:
        raise InputError(
            f"strain: a fit takes up to {MOST_BINS} frequencies over all detectors, not "
            f"{segment.data.size}. Shorten `duration`, or lower the top of `frequency_range`."
        )
    parameters = resolve_parameters(priors, model, segment)
    derived = Derived(RedshiftFromDistance.planck18(), model.final_state)
    outline = Problem(parameters.priors, [], [derived], parameters.domain)
    with located("priors"):
        parameters.priors.check_constraints([*outline.derived, "network_optimal_snr"])
    frozen = outline.frozen_point(error.frozen) if isinstance(error.frozen, Mapping) else None

    whole = dense_likelihood(segment, model, error).with_distortions(_TEST)
    pilot = search(whole, parameters.priors)
    examples = examples_from(pilot, whole)
    names = (*parameters.priors.sampled, *parameters.priors.fixed)
    grid = choose_nodes(whole, examples, FIRST_TOLERANCE)
    plain = FastPath.of(names, replace(whole, form="none"), examples, grid)
    problem = replace(
        outline,
        terms=[StrainTerm(segment, model, plain)],
        derivations=[replace(derived, likelihood=plain.binned)],
        coordinates=binary_coordinates(parameters.priors, pilot, plain.binned),
        natural_edges=NATURAL_EDGES,
    )

    centre = frozen
    if not frozen and (error.frozen or error.form == "diagonal"):
        centre = best_fit(problem, power=3.0)
    if centre:
        centre = {name: np.asarray(centre[name], float) for name in names}
    described = error.describe()
    if centre and error.frozen is not False:
        whole = replace(whole, frozen=centre)
        described["frozen"] = {name: float(value) for name, value in centre.items()}
    path = FastPath.of(names, whole, examples, grid, centre)
    text = (
        f"The error of {model.name} is measured against SEOBNRv5HM. How far that is from nature is "
        "not in the intervals; nor are precession, eccentricity or the detectors' calibration."
    )
    notes = [*segment.notes, *parameters.notes, *error.notes(), *error.warning()]
    record = {
        "strain": segment.describe(),
        "model": model.describe(),
        "priors": parameters.priors.describe(),
        "model_error": described,
        "cosmology": "Planck18",
    }
    return replace(
        problem,
        terms=[StrainTerm(segment, model, path)],
        notes=[*notes, Finding("note", text)],
        record=record,
    )


def dense_likelihood(segment: Segment, model: BinaryModel, error: ModelError) -> DenseLikelihood:
    table = model.in_frequency.with_channels(error.channels or CHANNELS, error.inflate)
    network = Network.of(segment.detectors, segment.trigger_time)
    signal = Signal(table, network, *map(np.asarray, (segment.trigger_time, *fade_in(segment))))
    arrays = segment.frequency, segment.data, segment.weights
    return DenseLikelihood(signal, error.form, *map(jnp.asarray, arrays))
