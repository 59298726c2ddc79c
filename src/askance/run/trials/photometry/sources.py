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
from askance.run.loading import existing_file
from askance.run.train.light_curves.spec import LightCurveSpec
from askance.run.train.spec import AfterglowSpec
from askance.run.training import read_spec
from askance.run.trials.photometry.draws import within_priors
from askance.run.trials.photometry.held_out import StoredTruths
from askance.run.trials.photometry.simulators import SimulatorTruths
from askance.run.trials.photometry.truths import ModelTruths, Truths
from askance.run.trials.truth_keys import TruthKeys
from askance.run.truth import Truth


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
    given, is_own, has_systematics = TruthKeys.of(truth, "photometry")
    if "simulations" in truth and "training" not in truth:
        raise InputError("truth.simulations: give the model's `training` too, to read them with.")
    with located("truth.distortion"):
        if not 0 <= (distortion := as_number(truth.get("distortion", 0), "its size")) < np.inf:
            raise InputError("give its RMS, as 0 or more magnitudes.")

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
        spec = read_spec(path, path.stem)[1]
        if not isinstance(spec, AfterglowSpec | LightCurveSpec):
            raise InputError(f"{path} is for waveforms, and photometry needs light curves.")
        if isinstance(spec, AfterglowSpec) or spec.simulator:
            if separate is not None:
                raise InputError("`truth.simulations` needs a spec of files, not of a simulator.")
            return SimulatorTruths(spec, name, path.parent, term.rows)
        if not isinstance(spec.simulations, list):
            raise InputError("give either `simulations`, as files, or a `simulator` to run.")
    elsewhere = None if separate is None else (str(separate), folder)
    allowed = partial(within_priors, problem, given)
    return StoredTruths(spec, name, path.parent, elsewhere, term.rows, depth, allowed)
