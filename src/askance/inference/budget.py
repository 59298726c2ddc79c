"""The error budget: the posterior again, with one kind of error treated otherwise."""

from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import numpy as np

from askance.inference.findings import Finding
from askance.inference.moves import BRISK
from askance.inference.problem import Problem
from askance.inference.result import interval
from askance.inference.sampling import Job, herd_size, parameters_at, parameters_of, run_jobs
from askance.inference.smc import Run, weigh
from askance.inference.target import Weighed

# Reweighting is trusted while it leaves this many effective draws; otherwise a short run is made.
LEAST_REWEIGHTED = 1000
# A short run may cost twice what the fit did, but past this many likelihoods only a third of it.
_CHEAP = 3e6

Budget = Mapping[str, Mapping[str, Any]]


def error_budget(
    problem: Problem,
    samples: Mapping[str, np.ndarray],
    positions: np.ndarray,
    weighed: Weighed,
    evaluations: int,
    seed: int,
    finished: MutableMapping[str, Run],
    report: Callable[[float], None],
) -> Budget:
    """By variant: its `method`, and the interval of each parameter in `parameters`.

    A variant that costs too much beside the fit's `evaluations` is given up, and has no parameters.
    """
    target, names = problem.target, (*problem.priors.sampled, *problem.derived)
    best = weighed.log_likelihood.argmax()
    variants = problem.variants({name: x[best] for name, x in samples.items()})

    def entry(method: str, draws: Mapping[str, np.ndarray], weights: np.ndarray | None) -> dict:
        intervals = {name: interval(draws[name], weights) for name in names}
        return {"method": method, "parameters": intervals}

    budget, jobs = {}, []
    allowance = np.clip(_CHEAP, evaluations / 3, 2 * evaluations)
    for index, (label, variant) in enumerate(variants.items()):
        other = weigh(variant.target, positions)
        log_weights = np.where(other.is_allowed, other.log_weight, -np.inf) - weighed.log_weight
        weights = np.exp(log_weights - log_weights.max())
        if weights.sum() ** 2 >= LEAST_REWEIGHTED * np.sum(weights**2):
            budget[label] = entry("reweighted", parameters_of(variant.target, other), weights)
        else:
            seeds, size = (seed, 100, index), herd_size(target)
            jobs.append(Job(label, variant.target, seeds, size, 1, allowance, BRISK))
    for job, run in zip(jobs, run_jobs(jobs, finished, report), strict=True):
        draws = parameters_at(job.target, np.resize(run.positions, positions.shape))
        given_up = {"method": "given up", "parameters": {}}
        budget[job.name] = entry("one short run", draws, None) if run.finished else given_up
    return {label: budget[label] for label in variants}


def frozen_shift(budget: Budget, samples: Mapping[str, np.ndarray]) -> list[Finding]:
    """A warning where the way that the error varies, rather than the data, moves a parameter."""
    other = budget.get("frozen model error") or budget.get("varying model error")
    moved = []
    for name, theirs in other["parameters"].items() if other else ():
        ours = interval(samples[name])
        if abs(theirs["median"] - ours["median"]) > 0.25 * (ours["upper"] - ours["lower"]):
            moved.append(f"{name} by {abs(theirs['median'] - ours['median']):.2g}")
    if not moved:
        return []
    text = (
        f"Freezing the model's error or letting it vary moves {', '.join(moved)}. That part of the "
        "result reflects where the model is sure of itself, and not the data."
    )
    return [Finding("warning", text)]
