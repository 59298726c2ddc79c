"""Drawing true parameters from a problem's priors, with some of them given."""

from collections.abc import Mapping

import numpy as np

from askance.errors import InputError
from askance.inference.parameters import is_within
from askance.inference.problem import Problem

_DRAWS, _MOST_BATCHES = 128, 2000


def draw_point(
    problem: Problem, given: Mapping[str, float], random: np.random.Generator
) -> dict[str, float]:
    """Every parameter, fixed and derived ones too, such that the constraints hold."""
    for _ in range(_MOST_BATCHES):
        values, allowed = _batch(problem, given, random)
        if allowed.any():
            return {name: float(x[allowed.argmax()]) for name, x in values.items()}
        if set(given) >= set(problem.priors.sampled):
            break
    raise InputError("truth: the constraints allow no draw from the priors with these values.")


def within_priors(
    problem: Problem, given: Mapping[str, float], names: tuple[str, ...], table: np.ndarray
) -> np.ndarray:
    """Which rows of parameters the priors allow, and agree with the values `given`."""
    priors, allowed = problem.priors, np.ones(len(table), dtype=bool)
    for name, column in zip(names, table.T, strict=True):
        if name not in (*priors.sampled, *priors.fixed):
            raise InputError(
                f"truth.training: the simulations have the parameter {name}, and the run's model "
                "does not. Fit them with one model, trained as this spec says."
            )
        if name in given or name in priors.fixed:
            allowed &= np.isclose(column, {**priors.fixed, **given}[name], rtol=1e-3, atol=1e-9)
        else:
            allowed &= is_within(column, column, priors.support(name))
    for row in np.flatnonzero(allowed) if priors.constraints else ():
        values = {**given, **dict(zip(names, table[row], strict=True))}
        allowed[row] = _batch(problem, values, np.random.default_rng(0))[1].any()
    return allowed


def _batch(
    problem: Problem, given: Mapping[str, float], random: np.random.Generator
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    priors, values = problem.priors, {}
    for name, prior in priors.sampled.items():
        drawn = np.asarray(prior.quantile(random.random(_DRAWS)))
        values[name] = np.full(_DRAWS, given[name]) if name in given else drawn
    values |= {name: np.full(_DRAWS, x) for name, x in priors.fixed.items()}
    if problem.derivations:
        values = problem.complete(values)
    return values, np.broadcast_to(priors.allows(values), _DRAWS)
