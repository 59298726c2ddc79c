"""What is timed alike for every Problem."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

import askance
from timings.probes.flops import matmul_rate, operations
from timings.probes.measuring import (
    Points,
    count,
    first,
    once,
    part,
    peak_gigabytes,
    repeated,
    report,
    singly_and_in_batches,
)

_COUNTED = 32


def built(build: Callable[[], askance.Problem]) -> askance.Problem:
    """Ready to be sampled."""
    with jax.enable_x64():
        problem, seconds = once(lambda: build().prepared())
    report(build=seconds, gigabytes=peak_gigabytes())
    return problem


def prior_draws(problem: askance.Problem, number: int) -> Points:
    priors = problem.priors.sampled
    random = np.random.default_rng(0)
    with jax.enable_x64():
        return {k: np.asarray(x.quantile(random.uniform(size=number))) for k, x in priors.items()}


def posterior_draws(problem: askance.Problem, fit: str, number: int) -> Points:
    samples, names = askance.load_result(fit).samples, list(problem.priors.sampled)
    rows = np.random.default_rng(0).choice(len(samples[names[0]]), number)
    return {name: samples[name][rows] for name in names}


def time_likelihood(problem: askance.Problem, points: Points) -> None:
    times = singly_and_in_batches(problem.log_likelihood, points)
    if not np.isfinite(problem.log_likelihood(points)).all():
        raise ValueError("the likelihood is not finite at every point")
    report(**times, gigabytes=peak_gigabytes())


def count_operations(problem: askance.Problem, points: Points) -> None:
    """In the sampler's likelihood, without the dense twin that guards `log_likelihood`."""
    with part("operations"), jax.enable_x64():
        likelihood, fixed = problem.target.likelihood, dict(problem.priors.fixed)
        found = operations(jax.vmap(lambda x: likelihood(fixed | x)), first(points, _COUNTED))
        each = {name: found[name] / _COUNTED for name in ("flops", "transcendentals")}
        report(**each, open_loops=found["open_loops"], matmul=matmul_rate())


def time_gradient(problem: askance.Problem, points: Points) -> None:
    """In one batch, unless there is only one point."""
    with part("gradient"), jax.enable_x64():
        gradient = jax.grad(problem.log_likelihood)
        number = count(points)
        call = askance.jit(jax.vmap(gradient) if number > 1 else gradient)
        given = points if number > 1 else {name: x[0] for name, x in points.items()}
        slopes, compiling = once(lambda: call(given))
        if not all(np.isfinite(x).all() for x in slopes.values()):
            raise ValueError("the gradient is not finite at every point")
        seconds = repeated(lambda: call(given))
        report(compile_gradient=max(compiling - seconds, 0), gradient=seconds / number)
        report(gradient_gigabytes=peak_gigabytes())


def time_report(problem: askance.Problem, fit: str) -> None:
    with part("report"), tempfile.TemporaryDirectory() as folder:
        result, seconds = once(lambda: askance.load_result(fit))
        page = Path(folder, "report.html")
        report(load_result=seconds)
        report(first_report=once(lambda: askance.write_report(problem, result, page))[1])
        report(figures=once(lambda: askance.figures(problem, result))[1])


def time_fit(build: Callable[[], askance.Problem]) -> None:
    problem = built(build)
    result, seconds = once(lambda: askance.fit(problem, budget=False))
    converged = "yes" if result.converged else "no"
    report(fit=seconds, ess=min(result.ess.values()), converged=converged)
    report(gigabytes=peak_gigabytes())
