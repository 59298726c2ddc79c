"""One run of tempered sequential Monte Carlo, on blackjax's steps.

A run has two herds of particles. Each moves with a proposal fitted to the other, because one
fitted to the very particles that it moves biases the evidence in many dimensions.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.smc import ess, resampling, solver
from jax import Array

from askance.compilation import compiled
from askance.errors import InputError
from askance.inference.evaluation import BATCH
from askance.inference.moves import THOROUGH, Herd, Patience, Proposal, learn_proposal, mix
from askance.inference.target import Target, Weighed

# Each rise in temperature keeps this share of the particles effective.
KEPT_SHARE = 0.5
MOST_STAGES = 400
MOST_PRIOR_DRAWS = 2_000_000


class Run(NamedTuple):
    """Equally weighted draws, ordered so that those which share an ancestor lie together."""

    positions: np.ndarray
    log_likelihoods: np.ndarray
    log_evidence: float
    least_variance: float  # of log_evidence, had the particles mixed perfectly
    evaluations: int
    finished: bool


def run_smc(
    target: Target,
    seed: np.random.SeedSequence,
    herd_size: int,
    rounds: int,
    report: Callable[[float], None] = lambda fraction: None,
    final_power: float = 1.0,
    most_evaluations: float = math.inf,
    warming: Patience = THOROUGH,
) -> Run:
    """Draw 2 x `herd_size` x `rounds` samples from prior x likelihood^`final_power`.

    `warming` holds for the moves below that power. The particles and the target stay on the
    device: between stages only the schedule's few numbers cross.
    """
    target = jax.tree.map(lambda x: jax.device_put(x) if eqx.is_array(x) else x, target)
    random = np.random.default_rng(seed)
    positions, log_likelihoods, log_evidence, least_variance, evaluations = draw_prior(
        target, random, 2 * herd_size
    )
    halves = zip(np.split(positions, 2), np.split(log_likelihoods, 2), strict=True)
    herds = [Herd(*jax.device_put((*half, np.array(0.5)))) for half in halves]
    power, first_power, kept = 0.0, None, []
    for _ in range(MOST_STAGES):
        rise = 0.0
        if power < final_power:
            rising = _next_rise(herds, np.array(final_power - power))
            rise, gain, variance = jax.device_get(rising).tolist()
            log_evidence, least_variance = log_evidence + gain, least_variance + variance
            power = final_power if rise >= final_power - power else power + rise
            first_power = first_power or power
        patience = warming if power < final_power else THOROUGH
        for this, guide_rise in ((0, rise), (1, 0.0)):
            key = random.integers(2**32, size=2, dtype=np.uint32)
            rises = np.array([rise, guide_rise])
            start = _resample(key, herds[this], herds[1 - this], rises)
            herds[this], sweeps = _move(target, *start, np.array([power, *patience]))
            evaluations += int(sweeps) * herd_size
        if power == final_power:
            kept.append(tuple(herds))
        assert first_power is not None
        heat = math.log(2 * power / first_power) / math.log(2 * final_power / first_power)
        report(0.7 * heat + 0.3 * len(kept) / rounds)
        if len(kept) == rounds or evaluations > most_evaluations:
            break
    finished = len(kept) == rounds
    pooled = map(_pooled, kept if finished else [tuple(herds)] * rounds)
    positions, log_likelihoods = (np.stack(part, axis=1) for part in zip(*pooled, strict=True))
    positions = positions.reshape(-1, target.dimension)
    return Run(
        positions, log_likelihoods.ravel(), log_evidence, least_variance, evaluations, finished
    )


def _pooled(herds: tuple[Herd, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The positions and log-likelihoods of both herds."""
    return jax.tree.map(lambda *parts: np.concatenate(parts), *(herd[:2] for herd in herds))


def weigh(target: Target, positions: np.ndarray) -> Weighed:
    """The target at any number of positions, through one compiled function."""
    padded = np.resize(positions, (-(-len(positions) // BATCH), BATCH, target.dimension))
    pieces = [_evaluate(target, piece) for piece in padded]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(positions)], *pieces)


def draw_prior(
    target: Target, random: np.random.Generator, count: int
) -> tuple[np.ndarray, np.ndarray, float, float, int]:
    """Prior draws that have a likelihood above zero.

    Also the logarithm of their share of the constrained prior, its variance, and the work done.
    """
    kept, possible, allowed, drawn = [], 0, 0, 0
    while possible < count:
        # Give up as soon as it is clear that the cap on draws would be reached.
        if drawn >= 20 * count and (possible + 3) * MOST_PRIOR_DRAWS < count * drawn:
            cause = "has a likelihood above zero" if allowed >= count else "meets the constraints"
            raise InputError(
                f"only {possible} in {drawn} draws from the prior {cause}. Narrow the priors to "
                "where that can be."
            )
        positions = random.standard_normal((count, target.dimension))
        values, is_allowed, *_ = weighed = weigh(target, positions)
        refuse_undefined(target, weighed)
        is_possible = is_allowed & (values > -np.inf)
        kept.append((positions[is_possible], values[is_possible]))
        possible, allowed = possible + is_possible.sum(), allowed + is_allowed.sum()
        drawn += count
    positions, values = (np.concatenate(part)[:count] for part in zip(*kept, strict=True))
    if target.coordinates is None or not target.priors.constraints:
        return positions, values, math.log(possible / allowed), 1 / possible - 1 / allowed, drawn
    # These draws did not come from the prior, so they cannot say how much of it is allowed.
    log_allowed, variance = _allowed_share(replace(target, coordinates=None), random)
    variance += 1 / possible - 1 / drawn
    return positions, values, math.log(possible / drawn) - log_allowed, variance, drawn


def _allowed_share(target: Target, random: np.random.Generator) -> tuple[float, float]:
    """The logarithm of the prior's share that meets the constraints, and its variance."""
    allowed, drawn, size = 0, 0, 16_384
    while allowed < 10_000 and drawn < MOST_PRIOR_DRAWS:
        allowed += int(_count_allowed(target, random.standard_normal((size, target.dimension))))
        drawn += size
    if allowed < 100:
        raise InputError(
            f"only {allowed} in {drawn} draws from the prior meets the constraints. Narrow the "
            "priors to where that can be."
        )
    return math.log(allowed / drawn), 1 / allowed - 1 / drawn


@compiled
def _count_allowed(target: Target, positions: Array) -> Array:
    return jax.lax.map(lambda x: target(x).is_allowed, positions, batch_size=BATCH).sum()


def refuse_undefined(target: Target, weighed: Weighed) -> None:
    values = weighed.log_weight
    if (undefined := weighed.is_allowed & ~(values < np.inf)).any():
        point = zip(target.priors.sampled, weighed.sampled[undefined][0], strict=True)
        where = ", ".join(f"{name} = {value:.6g}" for name, value in point)
        raise InputError(
            f"the likelihood is {values[undefined][0]} at {where}. The model must give a number "
            "everywhere in the prior: mend it, narrow the priors or add a Constraint."
        )


@compiled
def _evaluate(target: Target, positions: Array) -> Weighed:
    return jax.lax.map(target, positions, batch_size=target.likelihood.batch)


@compiled
def _next_rise(herds: list[Herd], most: Array) -> Array:
    """The rise in power, what it adds to the log evidence, and the least variance of that."""
    both = jnp.concatenate([herd.log_likelihoods for herd in herds])
    centred = both - both.max()
    # The solver bisects a hundred times at most, so start it near the answer.
    most = jnp.minimum(most, 1e3 / -jnp.median(centred).clip(max=-1e-300))
    rise = ess.ess_solver(lambda x: x, centred, KEPT_SHARE, most, solver.dichotomy)
    weights = jnp.exp(rise * centred)
    gain = rise * both.max() + jnp.log(weights.mean())
    return jnp.stack([rise, gain, weights.var() / weights.mean() ** 2 / len(weights)])


# This knows no target, so all problems of one size share its compilation.
@compiled
def _resample(key: Array, herd: Herd, guide: Herd, rises: Array) -> tuple[Array, Herd, Proposal]:
    """A key for the moves, `herd` after its rise in power, and a proposal fitted to `guide`."""
    learn_key, step_key = jax.random.split(jax.random.wrap_key_data(key))
    move_key, resample_key = jax.random.split(step_key)
    weights = jax.nn.softmax(rises[0] * herd.log_likelihoods)
    chosen = resampling.systematic(resample_key, weights, len(weights))
    herd = Herd(herd.positions[chosen], herd.log_likelihoods[chosen], herd.step)
    guide_weights = jax.nn.softmax(rises[1] * guide.log_likelihoods)
    proposal = learn_proposal(learn_key, herd.positions, guide.positions, guide_weights)
    return jax.random.split(move_key)[0], herd, proposal


@compiled
def _move(
    target: Target, key: Array, herd: Herd, proposal: Proposal, stage: Array
) -> tuple[Herd, Array]:
    power, *patience = stage
    return mix(key, target, power, herd, *proposal, Patience(*patience))
