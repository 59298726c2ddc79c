"""Metropolis moves of a herd of particles, with proposals learnt from another herd."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from blackjax.mcmc.random_walk import RWState, build_rmh
from jax import Array

from askance.inference.charts import Chart, normal_quantile
from askance.inference.mixture import CLUSTERS, Mixture, fit_mixture
from askance.inference.target import Target

# Shares of the moves: fresh draws, and plain random walks. The rest are Crank-Nicolson steps.
FRESH_SHARE, WALK_SHARE = 0.35, 0.25
WANTED_ACCEPTANCE = 0.3


class Patience(NamedTuple):
    """Particles move until no coordinate is correlated with its start by more than `memory`.

    The few particles in a rare mode need time too, and no average shows it: hence `least_sweeps`.
    """

    memory: float | Array
    least_sweeps: float | Array


THOROUGH = Patience(0.3, 10)
# For runs that owe few samples and no evidence.
BRISK = Patience(0.65, 4)

Proposal = tuple[Chart, Mixture]


class Herd(NamedTuple):
    positions: Array  # (N, D)
    log_likelihoods: Array  # (N,)
    step: Array


def learn_proposal(key: Array, positions: Array, guide: Array, weights: Array) -> Proposal:
    """Fit the weighted `guide` in each chart, and keep what describes `positions` better."""
    dice = jax.random.uniform(key, (CLUSTERS,))

    def attempt(chart: Chart) -> tuple[Proposal, Array]:
        points = chart.of(positions)
        mixture = fit_mixture(chart.of(guide), weights, dice).reweighted(points)
        score = jax.vmap(lambda x: mixture.log_density(x) - chart.log_prior(x))(points).mean()
        return (chart, mixture), jnp.nan_to_num(score, nan=-jnp.inf)

    attempts, scores = jax.lax.map(attempt, Chart.candidates(guide, weights))
    return jax.tree.map(lambda x: x[scores.argmax()], attempts)


def mix(
    key: Array,
    target: Target,
    power: Array,
    herd: Herd,
    chart: Chart,
    mixture: Mixture,
    patience: Patience,
) -> tuple[Herd, Array]:
    """Move until the particles have forgotten where they started. Also gives the sweeps made."""
    count, dimension = herd.positions.shape
    metropolis = build_rmh()
    # A batch is sized for a processor's cache. An accelerator wants more work at once.
    batch = target.likelihood.batch * (1 if jax.default_backend() == "cpu" else 8)

    def log_density(point: Array) -> Array:
        value, is_allowed, *_ = target.in_unit_cube(chart.quantiles(point))
        value = jnp.where(is_allowed & (value < jnp.inf), value, -jnp.inf)
        return power * value + chart.log_prior(point)

    def one_step(
        inputs: tuple[Array, RWState, Array, Array, Array, Array],
    ) -> tuple[RWState, Array]:
        key, state, noise, dice, size, is_walk = inputs

        def propose(_: Array, point: Array) -> Array:
            return mixture.move(noise, dice, point, size, is_walk)

        # A move that is reversible under the mixture has the odds of a draw from it.
        def log_proposal(_: RWState, end: RWState) -> Array:
            return jnp.where(is_walk, 0.0, mixture.log_density(end.position))

        state, info = metropolis(key, state, log_density, propose, log_proposal)
        return state, info.acceptance_rate

    def sweep(carry: tuple) -> tuple:
        key, state, step, sweeps, _ = carry
        key, accept_key, dice_key = jax.random.split(key, 3)
        uniform = jax.random.uniform(dice_key, (count, dimension + 3))
        noise, (dice, kind, spread) = normal_quantile(uniform[:, 3:]), uniform[:, :3].T
        is_walk, is_step = kind < WALK_SHARE, kind > WALK_SHARE + FRESH_SHARE
        sizes = jnp.where(is_step, jnp.minimum(step * 3 ** (2 * spread - 1), 0.999), 1.0)
        sizes = jnp.where(is_walk, 2.4 / math.sqrt(dimension) * 5**-spread, sizes)
        inputs = jax.random.split(accept_key, count), state, noise, dice, sizes, is_walk
        state, acceptance = jax.lax.map(one_step, inputs, batch_size=batch)
        miss = jnp.mean(acceptance, where=is_step) - WANTED_ACCEPTANCE
        memory = jnp.max(jnp.mean(start * _traits(state), axis=0))
        return key, state, jnp.minimum(step * jnp.exp(miss), 0.6), sweeps + 1, memory

    def remembers(carry: tuple) -> Array:
        *_, sweeps, memory = carry
        is_mixing = (memory > patience.memory) & (sweeps < 100 + 10 * dimension)
        return (sweeps < patience.least_sweeps) | is_mixing

    points, log_priors = chart.of(herd.positions), jax.vmap(chart.log_prior)
    state = RWState(points, power * herd.log_likelihoods + log_priors(points))
    start = _traits(state)
    first = key, state, herd.step, jnp.asarray(0), jnp.asarray(1.0)
    _, state, step, sweeps, _ = jax.lax.while_loop(remembers, sweep, first)
    log_likelihoods = (state.logdensity - log_priors(state.position)) / power
    return Herd(chart.position(state.position), log_likelihoods, step), sweeps


def _traits(state: RWState) -> Array:
    """Standardised coordinates and log density: a cloud forgets its directions before its radii."""
    columns = _standardise(jnp.column_stack([state.position, state.logdensity]))
    # Clipped, so that one stray particle does not keep all the others waiting.
    return _standardise(jnp.clip(columns, -3, 3))


def _standardise(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0, keepdims=True)
    return centred / jnp.sqrt(jnp.mean(centred**2, axis=0, keepdims=True) + 1e-300)
