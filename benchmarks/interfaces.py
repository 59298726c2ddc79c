"""Each way of calling the light-curve likelihood, on small and large invented data sets.

    python benchmarks/interfaces.py

The peer is the same normal density by dense Cholesky factorisation, with the prediction given.
"""

import time

import jax
import numpy as np
from scipy.linalg import cho_factor, cho_solve
from timing import cpu_seconds, prior_draws

import askance

BANDS = [f"{system}{x}" for system in ("ps1::", "lsst") for x in "grizy"] + ["2massj", "2massks"]
TRUTH = {"log10_mej": -1.5, "log10_vej": -0.8, "log10_Xlan": -3.5}
SEEN = {"luminosity_distance": 80.0, "redshift": 0.018}
MOVING = {
    "redshift": "Uniform(0.01, 0.05)",
    "timeshift": "Uniform(-0.5, 0.2)",
    "Ebv": "Uniform(0, 0.3)",
}
NODES = {"individual": {"time_nodes": 6, "prior": "Uniform(0.05, 1)"}}
CASES = [
    ("10 points, 1 band", 10, 1, {}, {}),
    ("100 points, 8 bands", 100, 8, {}, {}),
    ("The same; redshift, time shift and dust sampled", 100, 8, MOVING, {}),
    ("The same; a detection limit", 100, 8, {}, {"detection_limit": 40}),
    ("1,000 points, 12 bands, 72 nodes", 1000, 12, {}, {"systematics": NODES}),
    ("10,000 points, 12 bands", 10_000, 12, {}, {}),
]


def measure(points, bands, priors, settings):
    random = np.random.default_rng(points)
    days, band = random.uniform(0.5, 12, points), random.choice(BANDS[:bands], points)
    prediction = askance.load_model("kasen2017").predict(TRUTH | SEEN, days, band)
    residual = random.normal(0, 0.1, points)
    errors = np.where(np.arange(points) % 10 == 9, np.inf, 0.1)
    data = askance.Photometry.from_arrays(
        6e4 + days, band, mag=prediction.mean + residual, mag_error=errors
    )
    start = time.process_time()
    problem = askance.photometry_problem(
        data, "kasen2017", SEEN | priors, trigger_time=6e4, **settings
    )
    many = prior_draws(problem, 1024 if points < 5000 else 128)
    problem.log_likelihood(many)
    setup = time.process_time() - start
    one, count = {name: x[0] for name, x in many.items()}, len(many["log10_mej"])
    with jax.enable_x64():
        gradient = jax.jit(jax.vmap(jax.grad(problem.log_likelihood)))
        few = {name: x[:32] for name, x in many.items()}
        seconds = [
            cpu_seconds(lambda: problem.log_likelihood(one)),
            cpu_seconds(lambda: problem.log_likelihood(many)) / count,
            cpu_seconds(lambda: gradient(few)) / 32,
        ]
    matrix = prediction.covariance() + 0.1 * np.eye(points) if points <= 1000 else None
    dense = (
        np.nan if matrix is None else cpu_seconds(lambda: cho_solve(cho_factor(matrix), residual))
    )
    return [f"{setup:.1f}", *(f"{1e6 * x:.1f}" for x in seconds), f"{dense / seconds[1]:.1f}"]


if __name__ == "__main__":
    print(
        "| Data | Bind and compile, s | One point, µs | Batch, µs | Gradient, µs | Dense / batch |"
    )
    for label, *case in CASES:
        print("|", " | ".join([label, *measure(*case)]), "|", flush=True)
