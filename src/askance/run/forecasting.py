"""Forecasting a Problem, and writing its two files."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from askance.errors import InputError, located
from askance.gw.term import StrainTerm
from askance.gw.waveform.catalogue import load_binary_model
from askance.inference.findings import Finding
from askance.inference.forecast import Forecast, make_forecast
from askance.inference.problem import Problem
from askance.inference.sampling import best_fit, herd_size
from askance.lightcurve.catalogue import load_model
from askance.lightcurve.term import PhotometryTerm
from askance.precision import in_float64
from askance.run.forecast_photometry import photometry_expectation
from askance.run.forecast_strain import PERIODS, strain_expectation
from askance.run.injection import ORIGINS
from askance.run.studies import reserved, write_study
from askance.run.truth import KnownProblem, Truth

_LOCAL = (
    "A forecast sees one peak of the likelihood. It cannot show others, such as a mirrored sky "
    "position or another combination of components."
)


@in_float64
def forecast(
    problem: Problem,
    truth: Mapping[str, float] | None = None,
    *,
    true_model: Any = None,
    true_signal: Any = None,
    out: str | Path | None = None,
) -> Forecast:
    """Fisher widths at `truth`, and the bias if `true_model` or `true_signal` is what is true.

    Each defaults to the run file's `truth`, and the point then to the best fit. With `out`,
    write summary.json and report.html there.
    """
    herd_size(problem.target)
    if len(problem.terms) != 1 or not isinstance(problem.terms[0], PhotometryTerm | StrainTerm):
        raise InputError("a forecast takes a problem with one data set, photometry or strain.")
    known = problem.truth if isinstance(problem, KnownProblem) else Truth()
    if truth is None:
        truth = known.point or problem.record.get("truth", {})
    if true_model is None and true_signal is None:
        true_model, true_signal = known.model, known.signal
    if true_model is not None:
        load = load_binary_model if isinstance(problem.terms[0], StrainTerm) else load_model
        with located("truth.model"):
            true_model = load(true_model)
    stated = Truth(truth, true_model, true_signal)
    stated.check(problem)
    folder = None if out is None else Path(out)
    with reserved(folder, "forecast"):
        result = _forecast(problem, stated)
        if folder:
            from askance.report.forecast import forecast_page

            write_study(folder, result.summary(), lambda: forecast_page(result))
    return result


def _forecast(problem: Problem, truth: Truth) -> Forecast:
    term, (point, notes) = problem.terms[0], _point(problem, truth)
    if isinstance(term, StrainTerm):
        expectation, own = strain_expectation(term, problem, point, truth)
    else:
        assert isinstance(term, PhotometryTerm)
        expectation, own = photometry_expectation(term, problem, point, truth)
    source: Any = "the model itself" if truth.signal is None else "given as data"
    text = "No other true signal was given, so the bias is zero: see the typical bias instead."
    if truth.model is not None:
        source = truth.model.describe() | {"at": dict(truth.point)}
        text = f"The bias is that of fitting the mean of {truth.model.name}."
    elif truth.signal is not None:
        text = "The bias is that of fitting the true signal that was given."
    notes += [Finding("note", text), *own, Finding("note", _LOCAL)]
    # A forecast reads the noise and the errors, and never the strain itself.
    notes += [note for note in problem.notes if note not in ORIGINS]
    is_strain = isinstance(term, StrainTerm)
    return make_forecast(
        problem,
        [expectation],
        point,
        periods=PERIODS if is_strain else {},
        # That one is computed on frequencies chosen for the data, which may hold no signal.
        derived=[name for name in problem.derived if name != "network_optimal_snr"],
        is_loudness_free=is_strain,
        notes=notes,
        record={
            "true_signal": source,
            "run": problem.record,
            "input_checksums": dict(problem.inputs),
            "versions": {name: version(name) for name in ("askance", "jax", "numpy", "scipy")},
        },
    )


def _point(problem: Problem, truth: Truth) -> tuple[dict[str, float], list[Finding]]:
    """With the fixed and derived parameters."""
    priors, term, notes = problem.priors, problem.terms[0], []
    point = {name: x for name, x in truth.point.items() if name in priors.sampled}
    if point and (missing := [name for name in priors.sampled if name not in point]):
        raise InputError(
            f"truth: no value was given for {', '.join(missing)}. A forecast needs one for every "
            "sampled parameter, or for none, to use the best fit."
        )
    if not point:
        if isinstance(term, StrainTerm) and not term.segment.data.any():
            raise InputError("truth: the strain is zero, so there is no best fit. Give a point.")
        best = best_fit(problem, 3.0) if isinstance(term, StrainTerm) else best_fit(problem)
        point = {name: best[name] for name in priors.sampled}
        text = "No true parameters were given, so the forecast is made at the best fit to the data."
        notes.append(Finding("note", text))
    point = {name: float(np.clip(x, *priors.support(name))) for name, x in point.items()}
    values = {name: float(x) for name, x in problem.complete(point).items()}
    if not priors.allows(values):
        raise InputError(f"truth: it breaks a constraint, on {' or '.join(priors.constraints)}.")
    return values, notes
