"""A mixture of normal distributions fitted to particles, and moves that leave it unchanged."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.nn import logsumexp, softmax
from jax.scipy.linalg import solve_triangular

COMPONENTS = 8
# One more component, wide and light, keeps particles in the tails moving.
_WIDE_WEIGHT, _WIDE_SCALE = 0.05, 1.5
_ITERATIONS = 12


class Mixture(NamedTuple):
    """Shapes (C,), (C, D), (C, D, D) twice. `log_heights` is ln(weight / det root)."""

    log_weights: Array
    log_heights: Array
    means: Array
    roots: Array
    whiteners: Array

    @classmethod
    def of(cls, weights: Array, means: Array, covariances: Array) -> "Mixture":
        roots = jnp.linalg.cholesky(covariances)
        identity = jnp.broadcast_to(jnp.eye(means.shape[1]), roots.shape)
        log_determinants = jnp.log(jnp.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        whiteners = solve_triangular(roots, identity, lower=True)
        return cls(jnp.log(weights), jnp.log(weights) - log_determinants, means, roots, whiteners)

    def whiten(self, position: Array) -> tuple[Array, Array]:
        """`position` in each component's units (C, D), and each one's log density there (C,)."""
        offsets = jnp.sum(self.whiteners * self.means[:, None], axis=2)
        white = self.whiteners @ position - offsets
        return white, self.log_heights - 0.5 * jnp.sum(white**2, axis=1)

    def log_density(self, position: Array) -> Array:
        """Up to a constant."""
        return logsumexp(self.whiten(position)[1])

    def move(self, noise: Array, dice: Array, position: Array, step: Array) -> Array:
        """A step that is reversible under the mixture, from normal `noise` and one uniform number.

        A step of 1 draws afresh from the whole mixture, which is how particles change mode.
        A smaller one is a Crank-Nicolson step within a component that `position` may belong to.
        """
        white, log_densities = self.whiten(position)
        chances = softmax(jnp.where(step < 1, log_densities, self.log_weights))
        chosen = jnp.sum(jnp.cumsum(chances)[:-1] < dice)
        moved = jnp.sqrt(1 - step**2) * white[chosen] + step * noise
        return (self.means + self.roots @ moved)[chosen]


def fit_mixture(positions: Array, weights: Array, seeds: Array) -> Mixture:
    """Expectation-maximisation on weighted `positions` (N, D), from COMPONENTS `seeds`."""
    dimension = positions.shape[1]
    weights = weights * jnp.sum(weights) / jnp.sum(weights**2)  # they now count effective points
    centre = weights @ positions / weights.sum()
    offsets = positions - centre[None]
    overall = (weights * offsets.T) @ offsets / weights.sum()
    ridge = jnp.diag(1e-9 * jnp.diag(overall) + 1e-24)
    # Each covariance leans on the average of all, the more so the more numbers it has to learn.
    leaning = 2 + dimension**2 / 4

    def improve(_: int, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        log_densities = jax.vmap(Mixture.of(*state).whiten)(positions)[1]
        members = (softmax(log_densities, axis=1) * weights[:, None]).T
        counts = members.sum(axis=1) + 1e-9
        means = members @ offsets / counts[:, None]
        apart = offsets[None] - means[:, None]
        scatter = jnp.einsum("cni,cnj->cij", members[..., None] * apart, apart)
        pooled = scatter.sum(axis=0) / counts.sum()
        covariances = (scatter + leaning * pooled[None]) / (counts + leaning)[:, None, None]
        return counts / counts.sum(), means + centre[None], covariances + ridge[None]

    start = jnp.full(COMPONENTS, 1 / COMPONENTS), seeds, jnp.stack([overall + ridge] * COMPONENTS)
    shares, means, covariances = jax.lax.fori_loop(0, _ITERATIONS, improve, start)
    return Mixture.of(
        jnp.append(shares * (1 - _WIDE_WEIGHT), _WIDE_WEIGHT),
        jnp.vstack([means, centre]),
        jnp.vstack([covariances, _WIDE_SCALE**2 * (overall + ridge)[None]]),
    )
