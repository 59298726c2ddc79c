"""The small fit of one trial, and where its truth lies in it."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from askance.compilation import compiled
from askance.errors import InputError
from askance.inference.convergence import judge
from askance.inference.coverage_tally import Outcome, Placing
from askance.inference.moves import BRISK, THOROUGH
from askance.inference.priors import Priors
from askance.inference.problem import Problem
from askance.inference.sampling import herd_size, parameters_at
from askance.inference.smc import refuse_undefined, run_smc, weigh
from askance.inference.target import Target
from askance.precision import in_float64

RUNS, ROUNDS = 2, 2
# Each size of herd is another compilation, so the steps in size are few and large.
ATTEMPTS = ((1, BRISK), (1, THOROUGH), (3, THOROUGH), (9, THOROUGH))
LEAST_ESS, LARGEST_R_HAT = 200, 1.05
# A run that has missed a mode may show it in its evidence alone.
LARGEST_EVIDENCE_GAP = 1.5
# Keeps the sampler's random numbers apart from those that made the data.
_STREAM = 0x5A3C


class _Sampled(NamedTuple):
    values: dict[str, np.ndarray]
    ess: float
    fault: str


@in_float64
def fit_trial(problem: Problem, truth: Mapping[str, float], seed: Sequence[int]) -> Outcome:
    names = [name for name in problem.priors.sampled if name in truth]
    if not names or not np.isfinite([truth[name] for name in names]).all():
        raise InputError("the sampled parameters have no true values to look for.")
    problem = problem.prepared()
    while True:
        values, ess, fault = _sample(problem.target, seed)
        if (refined := problem.refined(values)) is None:
            break
        problem = refined
    placings = {}
    for name in names:
        draws, true = values[name], float(truth[name])
        rank = float(np.mean(draws < true) + np.mean(draws == true) / 2)
        lower, median, upper = np.quantile(draws, [0.05, 0.5, 0.95]).tolist()
        placings[name] = Placing(true, rank, lower, median, upper, _widths(problem.priors)[name])
    return Outcome("unconverged" if fault else "converged", fault, placings, ess)


@in_float64
def probe(problem: Problem) -> list[float]:
    """A few values of the likelihood, which show changes that no file's checksum does."""
    positions = np.random.default_rng(0).standard_normal((4, problem.target.dimension)) / 2
    values = weigh(problem.target, positions).log_likelihood
    return np.nan_to_num(values, posinf=0, neginf=0).tolist()


def _sample(target: Target, seed: Sequence[int]) -> _Sampled:
    names = list(target.priors.sampled)
    least = min(herd_size(target), max(128, 64 * -(-target.dimension // 4)))
    for attempt, (growth, warming) in enumerate(ATTEMPTS):
        seeds = np.random.SeedSequence(seed, spawn_key=(_STREAM, attempt)).spawn(RUNS)
        # In coordinates that were fitted to it, a posterior's last round would be most of the cost.
        rounds = 1 if target.is_nearly_normal and warming is BRISK else ROUNDS
        runs = [run_smc(target, each, growth * least, rounds, warming=warming) for each in seeds]
        positions = np.concatenate([run.positions for run in runs])
        values = parameters_at(target, positions)
        table = np.column_stack([values[name] for name in names]).reshape(RUNS, -1, len(names))
        found = judge(runs, names, table)
        gap = np.ptp([run.log_evidence for run in runs])
        if found.is_hopeless:
            fault = found.faults[0]
        elif not found.r_hat.max() <= LARGEST_R_HAT:
            fault = f"the runs disagree on {names[found.r_hat.argmax()]}"
        elif not found.ess.min() >= LEAST_ESS:
            fault = f"{names[found.ess.argmin()]} has under {LEAST_ESS} effective samples"
        else:
            fault = "" if gap <= LARGEST_EVIDENCE_GAP else "the runs disagree on ln Z"
        if not fault or found.is_hopeless:
            break
    # The sampler steps round NaN, and a fit refuses any that its posterior borders on.
    nearby = positions[:256] + (positions[-256:] - positions.mean(axis=0)) / 2
    refuse_undefined(target, weigh(target, nearby))
    return _Sampled(values, float(found.ess.min()), fault)


@functools.lru_cache(maxsize=64)
def _widths(priors: Priors) -> dict[str, float]:
    lower, upper = (_quantile(priors, np.full(len(priors.sampled), x)) for x in (0.05, 0.95))
    return dict(zip(priors.sampled, np.subtract(upper, lower).tolist(), strict=True))


_quantile = compiled(Priors.quantile, hastily=True)
