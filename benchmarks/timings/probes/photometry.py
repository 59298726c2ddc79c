"""Likelihoods of light curves, real and invented."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve

import askance
from timings.probes import problems
from timings.probes.measuring import (
    NotRun,
    Points,
    batch_size,
    first,
    part,
    repeated,
    report,
    singly,
)

BANDS = [
    *(f"ps1::{x}" for x in "grizy"),
    *(f"2mass{x}" for x in ("j", "h", "ks")),
    *(f"lsst{x}" for x in "ugrizy"),
    *(f"sdss{x}" for x in "ugriz"),
    *(f"bessell{x}" for x in "bvri"),
    *(f"vista::{x}" for x in ("z", "y", "j", "h", "ks")),
    *("f606w", "f160w"),
]
JET_BANDS = ["radio-1.4GHz", "radio-6GHz", "radio-500000GHz", "X-ray-1keV"]
PLACE = {"luminosity_distance": 80.0, "redshift": 0.018}
JET_BOX = {
    "inclination_EM": (0, 0.8),
    "thetaCore": (0.02, 0.3),
    "thetaWing": (0.3, 0.8),
    "log10_E0": (48, 56),
    "log10_n0": (-6, 1),
    "p": (2.01, 2.9),
    "log10_epsilon_e": (-4, 0),
    "log10_epsilon_B": (-6, 0),
}
_KILONOVA = {"log10_mej": -1.5, "log10_vej": -0.8, "log10_Xlan": -3.5}
_MOVING = {
    "redshift": "Uniform(0.01, 0.05)",
    "timeshift": "Uniform(-0.5, 0.2)",
    "Ebv": "Uniform(0, 0.3)",
}
_TRIGGER, _NOISE, _MOST_GROUPS, _MOST_FOR_PEERS = 6e4, 0.1, 8, 1000
_ANGSTROM_HZ = 2.99792458e18


def event(run: str, fit: str) -> tuple[askance.Problem, Points]:
    problem, points = _time_calls(lambda: askance.load_run(run), 4096)
    problems.time_report(problem, fit)
    return problem, points


def afterglow_event(run: str, fit: str) -> None:
    problem, points = event(run, fit)
    with part("afterglowpy"):
        rows, fixed = problem.terms[0].rows, dict(problem.priors.fixed)
        report(afterglowpy=afterglowpy_time("gaussian_jet", points, fixed, rows.time, rows.band, 4))


def invented(points: int, **case: int) -> None:
    _time_calls(kilonova(points, **case), 1024 if points <= 1000 else 128)
    with part("SciPy"):
        _refuse_many(points)
        random = np.random.default_rng(0)
        factor, residual = random.normal(size=(points, 8)), random.normal(size=points)
        matrix = factor @ factor.T + np.eye(points)
        solve = partial(cho_solve, check_finite=False)
        report(scipy=repeated(lambda: solve(cho_factor(matrix, check_finite=False), residual)))


def invented_jet(points: int) -> None:
    days = np.exp(np.random.default_rng(points).uniform(*np.log([1, 1000]), points))
    bands = np.resize(JET_BANDS, points)
    truth = {name: np.mean(ends) for name, ends in JET_BOX.items()}
    priors = PLACE | {name: f"Uniform{ends}" for name, ends in JET_BOX.items()}
    build = _observed("gaussian_jet", truth, days, bands, priors)
    _, draws = _time_calls(build, 1024 if points < 1000 else 128)
    with part("afterglowpy"):
        _refuse_many(points)
        report(afterglowpy=afterglowpy_time("gaussian_jet", draws, PLACE, days, bands, 3))


def fitted(**case: int) -> None:
    problems.time_fit(kilonova(**case))


def afterglowpy_time(
    jet: str, points: Points, fixed: dict, days: np.ndarray, bands: Sequence[str], least: float
) -> float:
    """At its defaults, with one frequency for each row. It varies tenfold with the parameters."""
    from jet_accuracy import simulate

    from askance.lightcurve.bands import load_band

    hertz = np.array([_ANGSTROM_HZ / load_band(band).effective_wavelength for band in bands])
    return singly(lambda x: simulate(jet, fixed | x, np.asarray(days), hertz), points, least)


def _time_calls(build: Callable[[], askance.Problem], batch: int) -> tuple[askance.Problem, Points]:
    problem = problems.built(build)
    points = problems.prior_draws(problem, batch_size(batch))
    problems.time_likelihood(problem, points)
    problems.time_gradient(problem, first(points, batch_size(32)))
    problems.count_operations(problem, points)
    return problem, points


def kilonova(
    points: int,
    bands: int,
    nodes: int = 0,
    moving: bool = False,
    truncated: bool = False,
    correlated: bool = False,
) -> Callable[[], askance.Problem]:
    """`nodes` is the number of systematics parameters, over all groups of bands."""
    groups = min(nodes, _MOST_GROUPS)
    systematics = {
        f"group{index}": {
            "filters": BANDS[index:bands:groups],
            "time_nodes": nodes // groups,
            "prior": "Uniform(0.05, 1)",
        }
        | ({"correlation": True} if correlated else {})
        for index in range(groups)
    }
    settings = {"systematics": systematics or 0.3} | ({"detection_limit": 40} if truncated else {})
    days = np.random.default_rng(points).uniform(0.5, 12, points)
    rows, priors = (days, np.resize(BANDS[:bands], points)), PLACE | (_MOVING if moving else {})
    return _observed("kasen2017", _KILONOVA, *rows, priors, **settings)


def _observed(
    model: str, truth: dict, days: np.ndarray, bands: np.ndarray, priors: dict, **settings: object
) -> Callable[[], askance.Problem]:
    random = np.random.default_rng(0)
    mean = askance.load_model(model).predict(truth | PLACE, days, bands).mean
    is_limit = random.permutation(len(days)) % 10 == 9
    data = askance.Photometry.from_arrays(
        _TRIGGER + days,
        bands,
        mag=np.where(is_limit, mean - 0.5, random.normal(mean, _NOISE)),
        mag_error=np.where(is_limit, np.inf, _NOISE),
    )
    return lambda: askance.photometry_problem(
        data, model, priors, trigger_time=_TRIGGER, **settings
    )


def _refuse_many(points: int) -> None:
    if points > _MOST_FOR_PEERS:
        raise NotRun("one call would take many seconds")
