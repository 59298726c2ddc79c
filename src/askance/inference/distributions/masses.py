"""Priors on chirp mass and mass ratio that together are uniform in the two masses."""

import functools
from dataclasses import dataclass, field
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.inference.distributions.base import Prior
from askance.inference.distributions.elementary import PowerLaw
from askance.inference.distributions.tables import SAMPLES, look_up, tabulate


@dataclass(frozen=True)
class UniformInComponentsChirpMass(Prior):
    """Density proportional to the chirp mass."""

    minimum: float
    maximum: float

    def _check(self) -> None:
        self._require_order(self.minimum, self.maximum)
        self._require(self.minimum >= 0, "minimum >= 0")

    def family(self) -> tuple[type[Prior], tuple[Any, ...]]:
        return PowerLaw(1, self.minimum, self.maximum).family()


@dataclass(frozen=True)
class UniformInComponentsMassRatio(Prior):
    """Density proportional to (1 + q)**(2/5) / q**(6/5).

    bilby's `equal_mass` folds its sampler's coordinate and leaves the distribution as it is.
    """

    minimum: float
    maximum: float
    equal_mass: bool = field(default=False, kw_only=True, compare=False, repr=False)

    def _check(self) -> None:
        self._require_order(self.minimum, self.maximum)
        self._require(self.maximum <= 1, "maximum <= 1: the ratio is the lighter over the heavier")
        self._require(self.minimum >= 1e-6, "minimum >= 1e-6: its integral diverges at 0")
        self._require(self.maximum > (1 + 1e-6) * self.minimum, "bounds that are further apart")

    def _coefficients(self) -> tuple[Any, ...]:
        return _mass_ratio_table(self.minimum, self.maximum)

    @staticmethod
    def _quantile(u: Array, table: Array, log_norm: Array) -> Array:
        return look_up(table, u) ** -5

    @staticmethod
    def _log_density(x: Array, table: Array, log_norm: Array) -> Array:
        return 0.4 * jnp.log1p(x) - 1.2 * jnp.log(x) - log_norm


@functools.lru_cache(maxsize=32)
def _mass_ratio_table(minimum: float, maximum: float) -> tuple[np.ndarray, float]:
    from scipy.integrate import cumulative_simpson

    # The density of q**(-1/5) is nearly flat, so its quantile is nearly a straight line.
    root = np.linspace(minimum**-0.2, maximum**-0.2, SAMPLES)
    below = cumulative_simpson(5 * (1 + root**-5) ** 0.4, x=-root, initial=0)
    return tabulate(below, root), float(np.log(below[-1]))
