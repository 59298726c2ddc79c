"""Priors whose densities are made of straight lines."""

import math
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.inference.distributions.base import Prior


@dataclass(frozen=True)
class Interped(Prior):
    """Density proportional to straight lines through the points (xx, yy), cut to the bounds."""

    xx: tuple[float, ...]
    yy: tuple[float, ...]
    minimum: float = -math.inf
    maximum: float = math.inf

    def _convert(self, name: str, value: Any) -> object:
        if name not in ("xx", "yy"):
            return super()._convert(name, value)
        is_list = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
        self._require(is_list, f"a list of numbers as {name}")
        return tuple(self._convert(f"value in {name}", each) for each in value)

    def _check(self) -> None:
        self._require(len(self.xx) == len(self.yy) > 1, "xx and yy of one length, 2 or more")
        self._require(all(a < b for a, b in zip(self.xx, self.xx[1:], strict=False)), "rising xx")
        self._require(min(self.yy) >= 0, "yy >= 0")
        object.__setattr__(self, "minimum", max(self.minimum, self.xx[0]))
        object.__setattr__(self, "maximum", min(self.maximum, self.xx[-1]))
        self._require_order(self.minimum, self.maximum)
        self._require(np.isfinite(self._coefficients()).all(), "some yy > 0 within its bounds")

    def _coefficients(self) -> tuple[np.ndarray, ...]:
        knots = np.unique(np.clip(self.xx, self.minimum, self.maximum))
        height = np.interp(knots, self.xx, self.yy)
        with np.errstate(all="ignore"):
            area = np.cumsum([0, *(np.diff(knots) * (height[1:] + height[:-1]) / 2)])
            return knots, height / area[-1], area / area[-1]

    @staticmethod
    def _quantile(u: Array, *table: Array) -> Array:
        knots, density, below = map(jnp.asarray, table)
        method = "compare_all" if len(knots) < 100 else "scan_unrolled"
        piece = jnp.searchsorted(below[1:-1], u, method=method)
        width, mass = jnp.diff(knots)[piece], jnp.diff(below)[piece]
        # The root of the quadratic for the area, in the form that survives a flat piece.
        share = (u - below[piece]) / jnp.where(mass > 0, mass, 1.0)
        left, right = density[piece] * width, density[piece + 1] * width
        divisor = left + jnp.sqrt((1 - share) * left**2 + share * right**2)
        return knots[piece] + width * share * (left + right) / jnp.where(divisor > 0, divisor, 1.0)

    @staticmethod
    def _log_density(x: Array, knots: Array, density: Array, below: Array) -> Array:
        # jnp.interp takes knots closer than 5e-32 to be equal, whatever the unit.
        span = knots[-1] - knots[0]
        return jnp.log(jnp.interp((x - knots[0]) / span, (knots - knots[0]) / span, density))


@dataclass(frozen=True)
class Triangular(Prior):
    mode: float
    minimum: float
    maximum: float

    def _check(self) -> None:
        self._require_order(self.minimum, self.maximum)
        self._require(self.minimum <= self.mode <= self.maximum, "minimum <= mode <= maximum")
        self.family()

    def family(self) -> tuple[type[Prior], tuple[Any, ...]]:
        corners = tuple(sorted({self.minimum, self.mode, self.maximum}))
        return Interped(corners, tuple(float(x == self.mode) for x in corners)).family()
