"""A mixture of normal distributions fitted to particles, and moves that leave it unchanged."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn import logsumexp, softmax
from jax.scipy.linalg import solve_triangular

CLUSTERS = 8
_ITERATIONS = 6
# No component is dropped, since a mode that is rare now may dominate later.
_LEAST_WEIGHT = 0.04
# Each component comes in three sizes, which keeps particles in the tails moving.
_TAIL_WEIGHTS = np.array([0.8, 0.16, 0.04])


class Mixture(NamedTuple):
    """Shapes (C,), (C, D), and (C, D, D) for the covariances' Cholesky roots and their inverses."""

    log_weights: Array
    means: Array
    roots: Array
    whiteners: Array

    @classmethod
    def of(cls, weights: Array, means: Array, covariances: Array) -> "Mixture":
        def factorise(covariance: Array) -> tuple[Array, Array]:
            root = jnp.linalg.cholesky(covariance, symmetrize_input=False)
            return root, solve_triangular(root, jnp.eye(len(root)), lower=True)

        return cls(jnp.log(weights), means, *jax.lax.map(factorise, covariances))

    def whiten(self, position: Array) -> Array:
        """`position` in each component's own units, (C, D)."""
        return self.whiteners @ position - jnp.sum(self.whiteners * self.means[:, None], axis=2)

    def log_parts(self, white: Array) -> Array:
        """Each component's term in the density at each of its sizes, (C, 3), up to a constant."""
        dimension = white.shape[1]
        scales = _tail_scales(dimension)[None]
        log_volumes = jnp.log(jnp.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1)
        heights = (self.log_weights - log_volumes)[:, None] + np.log(
            _TAIL_WEIGHTS / scales**dimension
        )
        return heights - 0.5 * jnp.sum(white**2, axis=1, keepdims=True) / scales**2

    def log_density(self, position: Array) -> Array:
        return logsumexp(self.log_parts(self.whiten(position)))

    def memberships(self, positions: Array) -> Array:
        """The chance, (N, C), that each position came from each component."""
        parts = jax.vmap(lambda position: self.log_parts(self.whiten(position)))(positions)
        return softmax(parts, axis=(1, 2)).sum(axis=2)

    def move(
        self, noise: Array, dice: Array, position: Array, step: Array, is_walk: Array
    ) -> Array:
        """A step that is reversible under `log_density`, from normal `noise` and uniform `dice`.

        A step of 1 draws afresh from the whole mixture, which is how particles change mode.
        A smaller one is a Crank-Nicolson step within a component that `position` may belong to.
        With `is_walk` it is instead a symmetric random walk, in the shape of any component.
        """
        own = self.log_parts(self.whiten(position))
        afresh = self.log_weights[:, None] + np.log(_TAIL_WEIGHTS)[None]
        chances = softmax(jnp.where((step < 1) & ~is_walk, own, afresh).ravel())
        chosen, tail = jnp.divmod(jnp.sum(jnp.cumsum(chances)[:-1] < dice), len(_TAIL_WEIGHTS))
        scale = jnp.asarray(_tail_scales(len(position)))[tail]
        kept = jnp.sqrt(1 - jnp.where(is_walk, 0, step) ** 2)
        centre, kick = self.means[chosen], (self.roots @ noise)[chosen]
        return centre + kept * (position - centre) + step * scale * kick

    def reweighted(self, positions: Array) -> "Mixture":
        """With the weights that suit `positions`, which it was not fitted to.

        So the clusters give way to the one overall component where they only learnt noise.
        """
        members, before = self.memberships(positions), jnp.exp(self.log_weights)

        def improve(_: int, weights: Array) -> Array:
            gain = weights / before
            return gain * ((1 / (members @ gain)) @ members) / len(positions)

        weights = jax.lax.fori_loop(0, 3 * _ITERATIONS, improve, before) + _LEAST_WEIGHT
        return self._replace(log_weights=jnp.log(weights / weights.sum()))


def fit_mixture(positions: Array, weights: Array, dice: Array) -> Mixture:
    """Clusters by expectation-maximisation on weighted `positions` (N, D), and one overall.

    `dice` are CLUSTERS uniform numbers.
    """
    dimension = positions.shape[1]
    weights = weights * jnp.sum(weights) / jnp.sum(weights**2)  # they now count effective points
    centre = weights @ positions / weights.sum()
    offsets = positions - centre[None]
    overall = (weights * offsets.T) @ offsets / weights.sum()
    ridge = jnp.diag(1e-9 * jnp.diag(overall) + 1e-24)
    whole = Mixture.of(jnp.ones(1), centre[None], (overall + ridge)[None])
    # Each covariance leans on the average of all, the more so the more numbers it has to learn.
    leaning = 2 + dimension**2 / 4

    def improve(_: int, state: tuple[Array, Mixture]) -> tuple[Array, Mixture]:
        members = (state[0] * weights[:, None]).T
        counts = members.sum(axis=1) + 1e-9
        means = members @ offsets / counts[:, None]
        apart = offsets[None] - means[:, None]
        scatter = jnp.einsum("cni,cnj->cij", members[..., None] * apart, apart)
        pooled = scatter.sum(axis=0) / counts.sum()
        covariances = (scatter + leaning * pooled[None]) / (counts + leaning)[:, None, None]
        clusters = Mixture.of(
            counts / counts.sum(), means + centre[None], covariances + ridge[None]
        )
        return clusters.memberships(positions), clusters

    start = _spread_clusters(offsets @ whole.whiteners[0].T, weights, dice)
    blank = jax.tree.map(lambda x: jnp.repeat(x, CLUSTERS, axis=0), whole)
    _, clusters = jax.lax.fori_loop(0, _ITERATIONS, improve, (start, blank))
    return jax.tree.map(lambda *parts: jnp.concatenate(parts), clusters, whole)


def _spread_clusters(white: Array, weights: Array, dice: Array) -> Array:
    """First memberships (N, CLUSTERS), round seeds that favour points far from earlier seeds."""

    def add_seed(nearest: Array, die: Array) -> tuple[Array, Array]:
        chances = jnp.cumsum(weights * (nearest / nearest.max()) ** (1 + white.shape[1] / 2))
        seed = white[jnp.sum(chances[:-1] < die * chances[-1])]
        squares = jnp.sum((white - seed[None]) ** 2, axis=1)
        return jnp.minimum(nearest, squares + 1e-12), squares

    _, squares = jax.lax.scan(add_seed, jnp.full(len(white), 1e12), dice)
    return jax.nn.one_hot(squares.argmin(axis=0), CLUSTERS)


def _tail_scales(dimension: int) -> np.ndarray:
    # A normal distribution's radius varies less in more dimensions, so the scales lie closer.
    return np.exp(np.arange(len(_TAIL_WEIGHTS)) * 1.2 / np.sqrt(dimension + 1))
