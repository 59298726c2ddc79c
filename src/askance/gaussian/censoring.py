"""The probability that correlated normal numbers all lie on one side of their limits."""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import log_ndtr


def log_probability_positive(mean: Array, variance: Array, factor: Array) -> Array:
    """ln P(y > 0 in every row), for y ~ Normal(mean, diag(variance) + factor factor^T).

    Shapes: (M,), (M,), (M, K). Rows are taken one at a time, and after each the K shared numbers
    are replaced by the normal distribution with the same mean and covariance (assumed-density
    filtering). The least likely row goes first: in other orders, early rows narrow those numbers
    where they turn out not to lie. This is exact for one row and for independent rows.
    """
    if factor.size == 0:
        return jnp.sum(log_ndtr(mean / jnp.sqrt(variance)))

    def observe(
        shared: tuple[Array, Array], row: tuple[Array, Array, Array]
    ) -> tuple[tuple[Array, Array], Array]:
        centre, covariance = shared
        row_mean, row_variance, loading = row
        response = jnp.sum(covariance * loading[None, :], axis=1)
        std = jnp.sqrt(row_variance + jnp.sum(loading * response))
        score = (row_mean + jnp.sum(loading * centre)) / std
        log_probability = log_ndtr(score)
        pull, shrinkage = _truncation_moments(score, log_probability)
        direction = response / std
        updated = (
            centre + pull * direction,
            covariance - shrinkage * jnp.outer(direction, direction),
        )
        return updated, log_probability

    order = jnp.argsort(mean / jnp.sqrt(variance + jnp.sum(factor**2, axis=1)))
    prior = jnp.eye(factor.shape[1])
    if len(factor) < len(prior):
        # The rows' own errors are then the fewer numbers.
        prior, factor = factor @ factor.T, jnp.eye(len(factor))
    rows = jax.tree.map(lambda x: jnp.asarray(x)[order], (mean, variance, factor))
    _, terms = jax.lax.scan(observe, (jnp.zeros(len(prior)), prior), rows)
    return jnp.sum(terms)


def _truncation_moments(score: Array, log_probability: Array) -> tuple[Array, Array]:
    """Mean, and one minus the variance, of a standard normal number above -score."""
    # Far in the tail the difference of logarithms cancels, and the asymptotic series takes over.
    far = score < -30
    near_score, far_score = jnp.where(far, 0.0, score), jnp.where(far, score, -30.0)
    log_ratio = -0.5 * near_score**2 - jnp.where(far, 0.0, log_probability)
    pull = jnp.exp(log_ratio) / math.sqrt(2 * math.pi)
    return (
        jnp.where(far, -far_score - 1 / far_score, pull),
        jnp.where(far, 1 - 1 / far_score**2, pull * (pull + near_score)),
    )
