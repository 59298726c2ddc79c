"""Reading a run's `truth`: which values are given, and where true light curves come from."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError, located
from askance.inference.expressions import as_number
from askance.inference.problem import Problem
from askance.lightcurve import observer
from askance.lightcurve.catalogue import load_model
from askance.lightcurve.term import PhotometryTerm
from askance.run.loading import SIMULATION_KEYS, existing_file
from askance.run.schema import validated
from askance.run.train.light_curves.spec import LightCurveSpec
from askance.run.train.spec import AfterglowSpec
from askance.run.trials.photometry.draws import within_priors
from askance.run.trials.photometry.held_out import StoredTruths
from askance.run.trials.photometry.simulators import SimulatorTruths
from askance.run.trials.photometry.truths import ModelTruths, Truths
from askance.run.truth import Truth
from askance.run.yaml_file import read_yaml


class Source(NamedTuple):
    truths: Truths
    given: Mapping[str, float]
    has_systematics: bool
    distortion: float


def source_of(
    truth: Mapping[str, Any], folder: Path, problem: Problem, depth: np.ndarray
) -> Source:
    """`problem` is the run's, on every row of the cadence."""
    (term,) = problem.terms
    assert isinstance(term, PhotometryTerm)
    if "file" in truth:
        raise InputError("truth.file: this is for forecasts. To simulate, give a `truth.model`.")
    if "model" in truth and "training" in truth:
        raise InputError("truth: give a second `model` or a `training` spec, but not both.")
    if "simulations" in truth and "training" not in truth:
        raise InputError("truth.simulations: give the model's `training` too, to read them with.")
    is_own = "model" not in truth and "training" not in truth
    if not isinstance(has_systematics := truth.get("systematics", is_own), bool):
        raise InputError("truth.systematics: give true to draw the run's systematics, or false.")
    with located("truth.distortion"):
        if not 0 <= (distortion := as_number(truth.get("distortion", 0), "its size")) < np.inf:
            raise InputError("give its RMS, as 0 or more magnitudes.")

    given = Truth({k: x for k, x in truth.items() if k not in ("model", *SIMULATION_KEYS)}).point
    priors = problem.priors
    ranges = {name: priors.support(name) for name in (*priors.sampled, *priors.fixed)}
    ranges |= term.ranges
    truths: Truths
    if is_own:
        truths = ModelTruths(term.model, term.rows, ranges, is_own)
    elif "model" in truth:
        ranges |= {name: (x, x) for name, x in given.items()}
        with located("truth.model"):
            truths = ModelTruths(load_model(truth["model"], folder), term.rows, ranges, is_own)
            _require(truths.missing)
            truths.check()
    else:
        truths = _from_training(truth, folder, problem, term, depth, given)

    if is_own or isinstance(truths, StoredTruths):
        Truth(given).check(problem)
    else:
        second = Truth(given, model=truths)
        second.check(problem)
        second.check_is_read(problem, list(truths.reads))
        if derived := [name for name in given if name in problem.derived]:
            raise InputError(f"truth.{derived[0]}: it follows from the others. Leave it out.")
    if "training" in truth:
        needed = truths.reads if isinstance(truths, SimulatorTruths) else observer.DOMAIN
        with located("truth.training"):
            _require([x for x in needed if x not in (*ranges, *given, *observer.DEFAULTS)])
    return Source(truths, given, has_systematics, distortion)


def _require(missing: list[str]) -> None:
    if missing:
        raise InputError(
            f"it needs {', '.join(missing)}, which the run's model does not take. Give values "
            "under `truth`."
        )


def _from_training(
    truth: Mapping[str, Any],
    folder: Path,
    problem: Problem,
    term: PhotometryTerm,
    depth: np.ndarray,
    given: Mapping[str, float],
) -> Truths:
    name, separate = str(truth["training"]), truth.get("simulations")
    with located("truth.training"):
        path = existing_file(folder, name)
        settings = {"name": path.stem} | read_yaml(path)
        spec: AfterglowSpec | LightCurveSpec
        if settings.get("kind") == "afterglow":
            spec = validated(AfterglowSpec, settings, path)
        else:
            spec = validated(LightCurveSpec, settings, path)
        if isinstance(spec, AfterglowSpec) or spec.simulator:
            if separate is not None:
                raise InputError("`truth.simulations` needs a spec of files, not of a simulator.")
            return SimulatorTruths(spec, name, path.parent, term.rows)
        if not isinstance(spec.simulations, list):
            raise InputError("give either `simulations`, as files, or a `simulator` to run.")
    elsewhere = None if separate is None else (str(separate), folder)
    allowed = partial(within_priors, problem, given)
    return StoredTruths(spec, name, path.parent, elsewhere, term.rows, depth, allowed)
