"""Independent runs of the sampler, with more particles until they agree."""

import math
import threading
from collections.abc import Callable, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from askance.errors import InputError
from askance.inference.convergence import Convergence, judge
from askance.inference.moves import THOROUGH, Patience
from askance.inference.problem import Problem
from askance.inference.smc import Run, refuse_undefined, run_smc, weigh
from askance.inference.target import Target, Weighed
from askance.precision import in_float64
from askance.worker_process import usable_cores

RUNS = 4
ROUNDS = 2
# Each further attempt has twice the particles of the last.
ATTEMPTS = 3
MOST_PARAMETERS = 200
# Where the coordinates were fitted to the posterior, a first attempt waits less for rare modes.
_GUIDED = THOROUGH._replace(least_sweeps=4)

Progress = Callable[[str, float], None]


class Job(NamedTuple):
    name: str
    target: Target
    seed: tuple[int, ...]
    herd_size: int
    rounds: int
    most_evaluations: float = math.inf
    warming: Patience = THOROUGH


class Sampled(NamedTuple):
    runs: list[Run]
    positions: np.ndarray  # run after run
    weighed: Weighed
    values: dict[str, np.ndarray]  # of every parameter
    convergence: Convergence
    evaluations: int


def herd_size(target: Target) -> int:
    """Enough particles to fit a proposal to: 768 up to 24 parameters, then in proportion."""
    dimension = target.dimension
    if not 0 < dimension <= MOST_PARAMETERS:
        raise InputError(
            f"priors: a fit samples 1 to {MOST_PARAMETERS} parameters, and this has {dimension}."
        )
    return 384 if target.is_nearly_normal and dimension <= 12 else 256 * max(3, -(-dimension // 8))


@in_float64
def sample(
    problem: Problem, seed: int, finished: MutableMapping[str, Run], progress: Progress, tag: str
) -> Sampled:
    """`finished` keeps the runs, by names that start with `tag`, and supplies those that it has."""
    target, evaluations, names = problem.target, 0, list(problem.priors.sampled)
    for attempt in range(ATTEMPTS):
        size = herd_size(target) * 2**attempt
        warming = _GUIDED if target.is_nearly_normal and not attempt else THOROUGH
        jobs = [
            Job(f"{tag}{attempt}-{i}", target, (seed, attempt, i), size, ROUNDS, warming=warming)
            for i in range(RUNS)
        ]
        label = "Sampling again with more particles" if attempt else "Sampling"
        runs = run_jobs(jobs, finished, partial(progress, label))
        evaluations += sum(run.evaluations for run in runs)
        positions = np.concatenate([run.positions for run in runs])
        values = parameters_of(target, weighed := weigh(target, positions))
        table = np.column_stack([values[name] for name in names]).reshape(RUNS, -1, len(names))
        convergence = judge(runs, names, table)
        if not convergence.faults or convergence.is_hopeless:
            break
    _refuse_holes(target, runs[0].positions, seed)
    return Sampled(runs, positions, weighed, values, convergence, evaluations)


def run_jobs(
    jobs: list[Job], finished: MutableMapping[str, Run], report: Callable[[float], None]
) -> list[Run]:
    """Each job has its own seed, so the results do not depend on the number of threads."""
    fractions = {job.name: float(job.name in finished) for job in jobs}
    cancelled = threading.Event()
    report(sum(fractions.values()) / len(jobs) if jobs else 1.0)

    @in_float64
    def work(job: Job) -> Run:
        def note(fraction: float) -> None:
            if cancelled.is_set():
                raise InterruptedError
            fractions[job.name] = fraction
            report(sum(fractions.values()) / len(jobs))

        if (run := finished.get(job.name)) is None:
            seed = np.random.SeedSequence(job.seed)
            finished[job.name] = run = run_smc(
                job.target,
                seed,
                job.herd_size,
                job.rounds,
                note,
                1.0,
                job.most_evaluations,
                job.warming,
            )
        note(1.0)
        return run

    with ThreadPoolExecutor(usable_cores()) as pool:
        try:
            return list(pool.map(work, jobs))
        finally:
            cancelled.set()


@in_float64
def best_fit(problem: Problem, power: float = 30.0) -> dict[str, float]:
    """The highest likelihood in the prior, by cooling one run below the posterior. Repeatable."""
    target = problem.target
    size = herd_size(target)
    run = run_smc(target, np.random.SeedSequence(0), size, rounds=1, final_power=power)
    weighed = weigh(target, run.positions)
    best = weighed.log_likelihood.argmax()
    return {name: float(column[best]) for name, column in parameters_of(target, weighed).items()}


def parameters_at(target: Target, positions: np.ndarray) -> dict[str, np.ndarray]:
    """Sampled, fixed and derived values."""
    return parameters_of(target, weigh(target, positions))


def parameters_of(target: Target, weighed: Weighed) -> dict[str, np.ndarray]:
    values = dict(zip(target.priors.sampled, weighed.sampled.T, strict=True))
    fixed = {name: np.full(len(weighed.sampled), x) for name, x in target.priors.fixed.items()}
    return values | fixed | weighed.derived


def _refuse_holes(target: Target, positions: np.ndarray, seed: int) -> None:
    """The sampler steps round NaN, so look for any that the posterior borders on."""
    random = np.random.default_rng(seed)
    nearby = positions[:1024] + 0.5 * (
        random.permutation(positions)[:1024] - positions.mean(axis=0)
    )
    refuse_undefined(target, weigh(target, nearby))
