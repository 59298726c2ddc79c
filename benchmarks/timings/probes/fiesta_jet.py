"""A training set for fiestaEM's surrogate of a Gaussian jet, and a test of that surrogate.

afterglowpy would take hours over the set, which is therefore drawn from `gaussian_jet`: half across
the prior, and half around the posterior, so that few runs are enough.
"""

import numpy as np
from scipy.interpolate import RectBivariateSpline

import askance
from timings.probes.measuring import report
from timings.probes.problems import posterior_draws, prior_draws

RUNS, TESTS = 2000, 200
# The grid of fiesta's authors.
DAYS, HERTZ = np.geomspace(0.1, 2000, 200), np.geomspace(1e9, 2.5e18, 256)
AT_10_PC = {"luminosity_distance": 1e-5, "redshift": 0.0}
MILLIJANSKY_MAGNITUDE = 16.4


def training_points(problem, posterior: dict) -> dict[str, np.ndarray]:
    random, points = np.random.default_rng(1), prior_draws(problem, RUNS // 2)
    order = random.permutation(RUNS)
    for name, prior in problem.priors.sampled.items():
        near = random.normal(posterior[name][TESTS:], 0.3 * posterior[name].std())
        points[name] = np.concatenate([points[name], near.clip(prior.minimum, prior.maximum)])
    return {name: values[order] for name, values in points.items() if name != "sys_err"}


def log_fluxes(model, points: dict) -> np.ndarray:
    """log10 mJy at 10 pc (runs, frequencies, times), by splines through a coarser grid."""
    days, hertz = np.geomspace(*DAYS[[0, -1]], 50), np.geomspace(*HERTZ[[0, -1]], 64)
    bands = np.repeat([f"radio-{x / 1e9:.6f}GHz" for x in hertz], len(days))
    time, fluxes = np.tile(days, len(hertz)), []
    for start in range(0, len(points["p"]), 100):
        some = {name: values[start : start + 100] for name, values in points.items()}
        magnitudes = np.asarray(model.predict(some | AT_10_PC, time, bands).mean)
        for run in magnitudes.reshape(-1, len(hertz), len(days)):
            log_flux = 0.4 * (MILLIJANSKY_MAGNITUDE - run)
            spline = RectBivariateSpline(np.log(hertz), np.log(days), log_flux)
            fluxes.append(spline(np.log(HERTZ), np.log(DAYS)).astype(np.float32))
    return np.array(fluxes)


def write_runs(run: str, fit: str, runs: str, query: str) -> None:
    """The inputs of fiesta_peer's train_jet.py and predict.py."""
    problem, model = askance.load_run(run), askance.load_model("gaussian_jet")
    posterior = posterior_draws(problem, fit, TESTS + RUNS // 2)
    points = training_points(problem, posterior)
    grid = {"days": DAYS, "hertz": HERTZ, "log_flux": log_fluxes(model, points)}
    np.savez(runs, names=list(points), parameters=np.column_stack([*points.values()]), **grid)

    tests = {name: posterior[name][:TESTS] for name in points}
    days, bands = np.geomspace(9, 750, 12), np.unique(problem.terms[0].rows.band)
    rows = np.tile(days, len(bands)), np.repeat(bands, len(days))
    truth = model.predict(tests | AT_10_PC, *rows).mean
    parameters = np.column_stack([*tests.values()])
    np.savez(query, parameters=parameters, time=days, bands=bands, truth=truth)


def error(query: str, answer: str) -> None:
    difference = np.load(answer)["magnitudes"].reshape(TESTS, -1) - np.load(query)["truth"]
    report(median_error=np.median(np.abs(difference)))
