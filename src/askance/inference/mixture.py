"""A mixture of normal distributions fitted to particles, and moves that leave it unchanged."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn import logsumexp, softmax
from jax.scipy.linalg import solve_triangular

COMPONENTS = 8
# One more component, wide and light, keeps particles in the tails moving.
_WIDE_WEIGHT = 0.05
_ITERATIONS = 12
# Each component comes in three sizes, for the same reason.
_TAIL_WEIGHTS = np.array([0.8, 0.16, 0.04])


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
        """With the heavy tails, up to a constant."""
        return logsumexp(self._with_tails(self.whiten(position)[0]))

    def move(self, noise: Array, dice: Array, position: Array, step: Array) -> Array:
        """A step that is reversible under `log_density`, from normal `noise` and uniform `dice`.

        A step of 1 draws afresh from the whole mixture, which is how particles change mode.
        A smaller one is a Crank-Nicolson step within a component that `position` may belong to.
        """
        white, _ = self.whiten(position)
        afresh = (self.log_weights[:, None] + np.log(_TAIL_WEIGHTS)[None]).ravel()
        chances = softmax(jnp.where(step < 1, self._with_tails(white), afresh))
        chosen, tail = jnp.divmod(jnp.sum(jnp.cumsum(chances)[:-1] < dice), len(_TAIL_WEIGHTS))
        scale = jnp.asarray(_tail_scales(len(position)))[tail]
        moved = jnp.sqrt(1 - step**2) * white[chosen] + step * scale * noise
        return (self.means + self.roots @ moved)[chosen]

    def _with_tails(self, white: Array) -> Array:
        """The log density of each component at each of its scales."""
        dimension = white.shape[1]
        scales = _tail_scales(dimension)[None]
        heights = self.log_heights[:, None] + np.log(_TAIL_WEIGHTS / scales**dimension)
        return (heights - 0.5 * jnp.sum(white**2, axis=1, keepdims=True) / scales**2).ravel()


def _tail_scales(dimension: int) -> np.ndarray:
    # A normal distribution's radius varies less in more dimensions, so the scales lie closer.
    return np.exp(np.arange(len(_TAIL_WEIGHTS)) * 1.2 / np.sqrt(dimension + 1))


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
        jnp.vstack([covariances, (overall + ridge)[None]]),
    )
