"""Coordinates in which a cloud of particles looks more nearly normal."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import erfinv
from scipy.special import ndtr

from askance.inference.target import normal_cdf

_KNOTS = np.linspace(-2.25, 2.25, 7)
_SPACING = _KNOTS[1] - _KNOTS[0]
# Each piece of the warp, the outer two without end.
_STARTS = np.concatenate([[-np.inf], np.zeros(len(_KNOTS) - 2)])
_ENDS = np.concatenate([np.ones(len(_KNOTS) - 2), [np.inf]])


class Chart(NamedTuple):
    """Positions, or their prior quantiles, warped piecewise linearly along each axis.

    `images` (knots, D) are where fixed knots of the chart's own coordinates lie before the warp.
    """

    is_uniform: Array
    images: Array

    @classmethod
    def candidates(cls, positions: Array, weights: Array) -> "Chart":
        """Three charts, stacked, for a weighted cloud.

        Plain positions suit most. Prior quantiles keep a degeneracy straight that runs right across
        a uniform prior. Making each axis normal suits many skewed, nearly independent parameters.
        """
        order = jnp.argsort(positions, axis=0)
        below = jnp.cumsum(weights[order], axis=0)[None] < ndtr(_KNOTS)[:, None, None]
        rows = jnp.take_along_axis(order, below[:, :-1].sum(axis=1), axis=0)
        # Repeated particles can make two quantiles equal, and the warp must keep rising.
        fitted = jnp.take_along_axis(positions, rows, axis=0) + 1e-12 * _KNOTS[:, None]
        plain = jnp.broadcast_to(_KNOTS[:, None], fitted.shape)
        return cls(jnp.array([False, True, False]), jnp.stack([plain, plain, fitted]))

    def of(self, positions: Array) -> Array:
        unwarped = jnp.where(self.is_uniform, normal_cdf(positions), positions)
        images = self.images
        pieces = zip(images[:-1], jnp.diff(images, axis=0), _STARTS, _ENDS, strict=True)
        covered = sum(jnp.clip((unwarped - start) / width, *ends) for start, width, *ends in pieces)
        return _KNOTS[0] + _SPACING * covered

    def position(self, point: Array) -> Array:
        unwarped, _ = self._unwarp(point)
        return jnp.where(self.is_uniform, normal_quantile(unwarped), unwarped)

    def quantiles(self, point: Array) -> Array:
        unwarped, _ = self._unwarp(point)
        return jnp.where(self.is_uniform, unwarped, normal_cdf(unwarped))

    def log_prior(self, point: Array) -> Array:
        unwarped, log_slopes = self._unwarp(point)
        uniform = jnp.where((unwarped >= 0) & (unwarped <= 1), 0.0, -jnp.inf)
        normal = -0.5 * (unwarped**2 + math.log(2 * math.pi))
        return jnp.sum(jnp.where(self.is_uniform, uniform, normal) + log_slopes)

    def _unwarp(self, point: Array) -> tuple[Array, Array]:
        slopes = jnp.diff(self.images, axis=0) / _SPACING
        unwarped, log_slopes = self.images[0] + slopes[0] * (point - _KNOTS[0]), jnp.log(slopes[0])
        for knot, image, slope in zip(_KNOTS[1:-1], self.images[1:-1], slopes[1:], strict=True):
            unwarped = jnp.where(point > knot, image + slope * (point - knot), unwarped)
            log_slopes = jnp.where(point > knot, jnp.log(slope), log_slopes)
        return unwarped, log_slopes


def normal_quantile(u: Array) -> Array:
    # Faster than ndtri, and good to eight standard deviations.
    return math.sqrt(2) * erfinv(jnp.clip(2 * u - 1, -1 + 2**-52, 1 - 2**-52))
