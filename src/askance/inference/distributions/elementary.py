"""Priors whose densities are powers, exponentials and sines."""

import math
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import xlogy

from askance.inference.distributions.base import Prior


@dataclass(frozen=True)
class Uniform(Prior):
    minimum: float
    maximum: float

    def _check(self) -> None:
        self._require_order(self.minimum, self.maximum)

    def _coefficients(self) -> tuple[float, ...]:
        return self.minimum, self.maximum - self.minimum

    @staticmethod
    def _quantile(u: Array, start: Array, width: Array) -> Array:
        return start + u * width

    @staticmethod
    def _log_density(x: Array, start: Array, width: Array) -> Array:
        return -jnp.log(width)


@dataclass(frozen=True)
class LogUniform(Prior):
    minimum: float
    maximum: float

    def _check(self) -> None:
        self._require_order(self.minimum, self.maximum)
        self._require(self.minimum > 0, "minimum > 0: its bounds are values, not their logarithms")
        self._require(self._coefficients()[1] > 0, "bounds that are further apart")

    def _coefficients(self) -> tuple[float, ...]:
        return math.log(self.minimum), math.log(self.maximum) - math.log(self.minimum)

    @staticmethod
    def _quantile(u: Array, log_start: Array, log_width: Array) -> Array:
        return jnp.exp(log_start + u * log_width)

    @staticmethod
    def _log_density(x: Array, log_start: Array, log_width: Array) -> Array:
        return -jnp.log(x) - jnp.log(log_width)


@dataclass(frozen=True)
class PowerLaw(Prior):
    """Density proportional to x**alpha."""

    alpha: float
    minimum: float
    maximum: float

    def _check(self) -> None:
        self._require_order(self.minimum, self.maximum, finite=self.alpha + 1 > -1e-8)
        self._require(self.minimum >= 0, "minimum >= 0")
        self._require(self.minimum > 0 or self.alpha + 1 >= 1e-8, "minimum > 0 when alpha <= -1")
        self._require(math.isfinite(self.family()[1][-1]), "a less extreme alpha or range")

    def family(self) -> tuple[type[Prior], tuple[Any, ...]]:
        # This near to alpha = -1 the general formula loses more digits than the limit does.
        if abs(self.alpha + 1) < 1e-8:
            return LogUniform(self.minimum, self.maximum).family()
        return super().family()

    def _coefficients(self) -> tuple[float, ...]:
        power = self.alpha + 1
        with np.errstate(all="ignore"):
            low, high = power * np.log([self.minimum, self.maximum])
            log_norm = max(low, high) + np.log(-np.expm1(-abs(high - low)) / abs(power))
        return power, float(low), float(high), float(log_norm)

    @staticmethod
    def _quantile(u: Array, power: Array, low: Array, high: Array, log_norm: Array) -> Array:
        return jnp.exp(jnp.logaddexp(low + jnp.log1p(-u), high + jnp.log(u)) / power)

    @staticmethod
    def _log_density(x: Array, power: Array, low: Array, high: Array, log_norm: Array) -> Array:
        return xlogy(power - 1, x) - log_norm


@dataclass(frozen=True)
class Exponential(Prior):
    """`mu` is the mean, not the rate."""

    mu: float
    minimum = 0.0
    maximum = math.inf

    def _check(self) -> None:
        self._require(self.mu > 0, f"mu > 0, but has {self.mu}")

    def _coefficients(self) -> tuple[float, ...]:
        return (self.mu,)

    @staticmethod
    def _quantile(u: Array, mu: Array) -> Array:
        return -mu * jnp.log1p(-u)

    @staticmethod
    def _log_density(x: Array, mu: Array) -> Array:
        return -x / mu - jnp.log(mu)


@dataclass(frozen=True)
class Sine(Prior):
    """Density proportional to sin(x): an isotropic polar angle."""

    minimum: float = 0.0
    maximum: float = math.pi

    def _check(self) -> None:
        self._require_order(self.minimum, self.maximum)
        self._require(self.minimum >= 0 and self.maximum <= math.pi, "radians from 0 to np.pi")

    def family(self) -> tuple[type[Prior], tuple[Any, ...]]:
        return Sine, (self.minimum, self.maximum, 0.0, self.minimum, self.maximum)

    @staticmethod
    def _quantile(u: Array, pole: Array, low: Array, high: Array) -> Array:
        # Half angles keep their digits at both poles, where arccos would lose half of them.
        sin_squared = (1 - u) * jnp.sin(low / 2) ** 2 + u * jnp.sin(high / 2) ** 2
        cos_squared = (1 - u) * jnp.cos(low / 2) ** 2 + u * jnp.cos(high / 2) ** 2
        return pole + 2 * jnp.arctan2(jnp.sqrt(sin_squared), jnp.sqrt(cos_squared))

    @staticmethod
    def _log_density(x: Array, pole: Array, low: Array, high: Array) -> Array:
        norm = 2 * jnp.sin((high + low) / 2) * jnp.sin((high - low) / 2)
        return jnp.log(jnp.sin(x - pole) / norm)


@dataclass(frozen=True)
class Cosine(Prior):
    """Density proportional to cos(x): an isotropic latitude."""

    minimum: float = -math.pi / 2
    maximum: float = math.pi / 2

    def _check(self) -> None:
        self._require_order(self.minimum, self.maximum)
        inside = max(-self.minimum, self.maximum) <= math.pi / 2
        self._require(inside, "radians from -np.pi/2 to np.pi/2")

    def family(self) -> tuple[type[Prior], tuple[Any, ...]]:
        pole = -math.pi / 2
        return Sine, (self.minimum, self.maximum, pole, self.minimum - pole, self.maximum - pole)
