"""Forecasting a Problem, and writing its two files."""

from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError, located
from askance.gw.term import StrainTerm
from askance.gw.waveform.catalogue import load_binary_model
from askance.inference.findings import Finding
from askance.inference.forecast import Forecast, make_forecast
from askance.inference.forecast_slopes import Expectation
from askance.inference.problem import Problem
from askance.inference.sampling import best_fit, herd_size
from askance.lightcurve.catalogue import load_model
from askance.lightcurve.term import PhotometryTerm
from askance.precision import in_float64
from askance.run.forecast_photometry import photometry_expectation
from askance.run.forecast_strain import PERIODS, strain_best_fit, strain_expectation
from askance.run.injection import ORIGINS
from askance.run.studies import reserved, write_study
from askance.run.truth import KnownProblem, Truth

_LOCAL = (
    "A forecast sees one peak of the likelihood. It cannot show others, such as a mirrored sky "
    "position or another combination of components."
)


class _Messenger(NamedTuple):
    """What a forecast needs of one kind of term. The last two are as for `make_forecast`."""

    load_model: Callable[[Any], Any]
    expectation: Callable[..., tuple[Expectation, list[Finding]]]
    best_fit: Callable[[Problem], Mapping[str, float]]
    periods: Mapping[str, float] = {}
    is_loudness_free: bool = False


_MESSENGERS = {
    PhotometryTerm: _Messenger(load_model, photometry_expectation, best_fit),
    StrainTerm: _Messenger(load_binary_model, strain_expectation, strain_best_fit, PERIODS, True),
}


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
    messenger = _MESSENGERS.get(type(problem.terms[0])) if len(problem.terms) == 1 else None
    if messenger is None:
        raise InputError("a forecast takes a problem with one data set, photometry or strain.")
    known = problem.truth if isinstance(problem, KnownProblem) else Truth()
    if truth is None:
        truth = known.point or problem.record.get("truth", {})
    if true_model is None and true_signal is None:
        true_model, true_signal = known.model, known.signal
    if true_model is not None:
        with located("truth.model"):
            true_model = messenger.load_model(true_model)
    stated = Truth(truth, true_model, true_signal)
    stated.check(problem)
    folder = None if out is None else Path(out)
    with reserved(folder, "forecast"):
        result = _forecast(problem, stated, messenger)
        if folder:
            from askance.report.forecast import forecast_page

            write_study(folder, result.summary(), lambda: forecast_page(result))
    return result


def _forecast(problem: Problem, truth: Truth, messenger: _Messenger) -> Forecast:
    point, notes = _point(problem, truth, messenger)
    expectation, own = messenger.expectation(problem.terms[0], problem, point, truth)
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
    return make_forecast(
        problem,
        [expectation],
        point,
        periods=messenger.periods,
        # That one is computed on frequencies chosen for the data, which may hold no signal.
        derived=[name for name in problem.derived if name != "network_optimal_snr"],
        is_loudness_free=messenger.is_loudness_free,
        notes=notes,
        record={
            "true_signal": source,
            "run": problem.record,
            "input_checksums": dict(problem.inputs),
            "versions": {name: version(name) for name in ("askance", "jax", "numpy", "scipy")},
        },
    )


def _point(
    problem: Problem, truth: Truth, messenger: _Messenger
) -> tuple[dict[str, float], list[Finding]]:
    """With the fixed and derived parameters."""
    priors, notes = problem.priors, []
    point = {name: x for name, x in truth.point.items() if name in priors.sampled}
    if point and (missing := [name for name in priors.sampled if name not in point]):
        raise InputError(
            f"truth: no value was given for {', '.join(missing)}. A forecast needs one for every "
            "sampled parameter, or for none, to use the best fit."
        )
    if not point:
        best = messenger.best_fit(problem)
        point = {name: best[name] for name in priors.sampled}
        text = "No true parameters were given, so the forecast is made at the best fit to the data."
        notes.append(Finding("note", text))
    point = {name: float(np.clip(x, *priors.support(name))) for name, x in point.items()}
    values = {name: float(x) for name, x in problem.complete(point).items()}
    if not priors.allows(values):
        raise InputError(f"truth: it breaks a constraint, on {' or '.join(priors.constraints)}.")
    return values, notes
