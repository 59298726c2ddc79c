"""The likelihood of GRB 170817A with `gaussian_jet`, beside calling afterglowpy at its defaults.

    python benchmarks/afterglow_speed.py SHARED_FOLDER [--side ours | peer]

afterglowpy gets one call a point, with one frequency for each row, and is charged for no
likelihood. Its cost depends on the parameters, so both sides are timed at draws of the prior and of
the posterior. The posterior's draws come from one fit, and are kept in the work folder.
"""

import argparse
import itertools
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import jax
import numpy as np
from jet_accuracy import HERTZ, simulate
from sides import measured, parser_with_sides
from timing import cpu_seconds

import askance
from askance.lightcurve.bands import load_band

ANGSTROM_HZ = 2.99792458e18
BATCH, PEER_DRAWS = 1024, 128
# Rows, and the draws that afterglowpy is timed at.
SIZES = {10: 8, 100: 8, 1000: 4, 10_000: 1}
CALLS = {
    "single": "Likelihood, singly",
    "batch": "Likelihood, in batches",
    "single_gradient": "With its gradient, singly",
    "batch_gradient": "With its gradient, in batches",
    "single_predict": "`model.predict`, singly",
    "batch_predict": "`model.predict`, in batches",
}

Points = dict[str, np.ndarray]


def prior_draws(problem, count: int) -> Points:
    random, priors = np.random.default_rng(0), problem.priors.sampled
    with jax.enable_x64():
        return {k: np.asarray(x.quantile(random.uniform(size=count))) for k, x in priors.items()}


def posterior_draws(problem, count: int, work: Path) -> Points:
    if not (path := work / "grb170817a-posterior.npz").exists():
        samples = askance.fit(problem, progress=False, budget=False).samples
        work.mkdir(parents=True, exist_ok=True)
        np.savez(path, **{name: samples[name] for name in problem.priors.sampled})
    with np.load(path) as samples:
        rows = np.random.default_rng(0).permutation(len(samples["p"]))[:count]
        return {name: samples[name][rows] for name in problem.priors.sampled}


def first(points: Points, count: int) -> Points:
    return {name: values[:count] for name, values in points.items()}


def one_by_one(points: Points) -> list[dict[str, float]]:
    return [dict(zip(points, x, strict=True)) for x in zip(*points.values(), strict=True)]


def for_model(problem, points: Points) -> dict:
    """With the distance and redshift, and without the systematic error."""
    place = {name: problem.priors.fixed[name] for name in ("luminosity_distance", "redshift")}
    return {name: values for name, values in points.items() if name != "sys_err"} | place


def resized(problem, rows: int, point: dict):
    """The same problem on invented data, from 9 to 750 days and from radio to X-rays."""
    random = np.random.default_rng(rows)
    days, bands = np.exp(random.uniform(*np.log([9, 750]), rows)), np.resize(list(HERTZ), rows)
    truth = askance.load_model("gaussian_jet").predict(for_model(problem, point), days, bands).mean
    data = askance.Photometry.from_arrays(
        6e4 + days, bands, mag=truth + random.normal(0, 0.1, rows), mag_error=np.full(rows, 0.1)
    )
    priors = for_model(problem, {}) | dict(problem.priors.sampled)
    return askance.photometry_problem(data, "gaussian_jet", priors, trigger_time=6e4)


def singly(function: Callable, points: Points) -> float:
    each = itertools.cycle(one_by_one(points))
    return cpu_seconds(lambda: function(next(each)), 1)


def in_batches(function: Callable, points: Points) -> float:
    return cpu_seconds(lambda: function(points), 1) / len(points["p"])


def ours(problem, points: Points, calls: Iterable[str]) -> dict[str, float]:
    """Seconds a point, without compilation."""
    model, rows = askance.load_model("gaussian_jet"), problem.terms[0].rows

    def predict(points: Points):
        return model.predict(for_model(problem, points), rows.time, rows.band)

    if not np.isfinite(problem.log_likelihood(points)).all():
        raise SystemExit("The likelihood is not finite inside the prior.")
    gradient = jax.value_and_grad(problem.log_likelihood)
    ways = {
        "single": lambda: singly(problem.log_likelihood, points),
        "batch": lambda: in_batches(problem.log_likelihood, points),
        "single_gradient": lambda: singly(jax.jit(gradient), points),
        "batch_gradient": lambda: in_batches(jax.jit(jax.vmap(gradient)), first(points, 32)),
        "single_predict": lambda: singly(predict, points),
        "batch_predict": lambda: in_batches(predict, points),
    }
    with jax.enable_x64():
        return {call: ways[call]() for call in calls}


def peer(problem, points: Points) -> dict[str, float]:
    """Seconds a point."""
    rows, seconds = problem.terms[0].rows, []
    hertz = np.array([ANGSTROM_HZ / load_band(band).effective_wavelength for band in rows.band])
    for point in one_by_one(points):
        start = time.process_time()
        simulate("gaussian_jet", for_model(problem, point), np.asarray(rows.time), hertz)
        seconds.append(time.process_time() - start)
    return {"mean": np.mean(seconds), "median": np.median(seconds), "least": min(seconds)}


def cell(seconds: float, peer_seconds: float | None) -> str:
    ratio = f" ({peer_seconds / seconds:,.0f}x)" if peer_seconds else ""
    return f"{1e6 * seconds:,.1f}{ratio}"


def table(options: argparse.Namespace, name: str, cases: dict, calls: Iterable[str]) -> None:
    """A column for each case: a problem, our points and afterglowpy's."""
    theirs = measured(
        options, "peer", name, lambda: {k: peer(x, points) for k, (x, _, points) in cases.items()}
    )
    own = measured(
        options, "ours", name, lambda: {k: ours(*case[:2], calls) for k, case in cases.items()}
    )
    print("| µs a point (afterglowpy's mean over it) |", " | ".join(cases), "|")
    print("|---" * (len(cases) + 1) + "|")
    for kind in ("mean", "median", "least") if theirs else ():
        cells = (f"{1e6 * theirs[case][kind]:,.0f}" for case in cases)
        print(f"| afterglowpy, {kind} |", " | ".join(cells), "|")
    for call in calls if own else ():
        cells = (cell(own[case][call], theirs and theirs[case]["mean"]) for case in cases)
        print(f"| {CALLS[call]} |", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = parser_with_sides(__doc__)
    parser.add_argument("shared", type=Path, help="folder that holds data/ and runs/")
    parser.add_argument("--table", choices=["event", "sizes"], help="only this one")
    options = parser.parse_args()
    problem = askance.load_run(options.shared / "runs/grb170817a.yaml")
    posterior = posterior_draws(problem, BATCH, options.work)
    if options.table != "sizes":
        draws = {"Prior draws": prior_draws(problem, BATCH), "Posterior draws": posterior}
        cases = {label: (problem, x, first(x, PEER_DRAWS)) for label, x in draws.items()}
        table(options, "afterglow-event", cases, CALLS)
    if options.table != "event":
        print("\nAt the posterior's draws, on invented data:")
        cases = {
            f"{rows:,} rows": (
                resized(problem, rows, one_by_one(posterior)[0]),
                first(posterior, BATCH if rows <= 100 else 128),
                first(posterior, count),
            )
            for rows, count in SIZES.items()
        }
        table(options, "afterglow-sizes", cases, ["single", "batch", "batch_gradient"])


if __name__ == "__main__":
    main()
