"""The normal distribution and its relatives."""

import math
from dataclasses import dataclass, field
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import ndtri

from askance.inference.distributions.base import Prior

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


@dataclass(frozen=True)
class TruncatedGaussian(Prior):
    mu: float
    sigma: float
    minimum: float
    maximum: float

    def _check(self) -> None:
        self._require(self.sigma > 0, f"sigma > 0, but has {self.sigma}")
        self._require_order(self.minimum, self.maximum, finite=False)
        _, _, _, below_high, above_low, _, mass = self._coefficients()
        tail = min(below_high, above_low)
        self._require(tail > 1e-200, "a range that comes within 30 sigma of mu")
        self._require(mass > 1e-9 * tail, "a smaller sigma: over this range it is Uniform")

    def family(self) -> tuple[type[Prior], tuple[Any, ...]]:
        return TruncatedGaussian, super().family()[1]

    def _coefficients(self) -> tuple[float, ...]:
        low, high = ((x - self.mu) / self.sigma for x in (self.minimum, self.maximum))
        # Both tails are kept, because 1 - p has no digits left a few sigma above the mean.
        below_low, below_high, above_low, above_high = (
            math.erfc(z / math.sqrt(2)) / 2 for z in (-low, -high, low, high)
        )
        mass = above_low - above_high if low > 0 else below_high - below_low
        return self.mu, self.sigma, below_low, below_high, above_low, above_high, mass

    @staticmethod
    def _quantile(u: Array, mu: Array, sigma: Array, *tails: Array) -> Array:
        below_low, below_high, above_low, above_high, _ = tails
        below = (1 - u) * below_low + u * below_high
        above = (1 - u) * above_low + u * above_high
        tail = jnp.maximum(jnp.where(below < above, below, above), jnp.finfo(u.dtype).tiny)
        return mu + jnp.where(below < above, sigma, -sigma) * ndtri(tail)

    @staticmethod
    def _log_density(x: Array, mu: Array, sigma: Array, *tails: Array) -> Array:
        log_norm = jnp.log(sigma) + jnp.log(tails[-1]) + _LOG_ROOT_TWO_PI
        return -0.5 * ((x - mu) / sigma) ** 2 - log_norm


@dataclass(frozen=True)
class Gaussian(TruncatedGaussian):
    minimum: float = field(default=-math.inf, init=False, repr=False)
    maximum: float = field(default=math.inf, init=False, repr=False)


@dataclass(frozen=True)
class HalfGaussian(TruncatedGaussian):
    mu: float = field(default=0.0, init=False, repr=False)
    minimum: float = field(default=0.0, init=False, repr=False)
    maximum: float = field(default=math.inf, init=False, repr=False)


@dataclass(frozen=True)
class LogNormal(Prior):
    """The natural logarithm of x is Gaussian(mu, sigma)."""

    mu: float
    sigma: float
    minimum = 0.0
    maximum = math.inf

    def _check(self) -> None:
        self._require(self.sigma > 0, f"sigma > 0, but has {self.sigma}")
        self._require(abs(self.mu) < 700, "mu as the natural logarithm of the median")

    def _coefficients(self) -> tuple[float, ...]:
        return self.mu, self.sigma

    @staticmethod
    def _quantile(u: Array, mu: Array, sigma: Array) -> Array:
        return jnp.exp(mu + sigma * ndtri(u))

    @staticmethod
    def _log_density(x: Array, mu: Array, sigma: Array) -> Array:
        log_x = jnp.log(jnp.where(x > 0, x, 1.0))
        log_density = -0.5 * ((log_x - mu) / sigma) ** 2 - log_x - jnp.log(sigma)
        return jnp.where(x > 0, log_density - _LOG_ROOT_TWO_PI, -jnp.inf)
