"""Priors on luminosity distance for sources spread evenly through an expanding universe."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import Chebyshev

from askance.inference.distributions.base import Prior
from askance.inference.distributions.tables import SAMPLES, look_up, tabulate
from askance.inference.expressions import quoted

# All are flat.
COSMOLOGIES = (
    *("Planck13", "Planck15", "Planck15_LAL", "Planck18"),
    *("WMAP1", "WMAP3", "WMAP5", "WMAP7", "WMAP9"),
)
_FURTHEST = 500_000  # Mpc, near redshift 40
_BEND = 4000.0  # Mpc: the density is tabulated against ln(1 + distance / _BEND)


@dataclass(frozen=True)
class UniformComovingVolume(Prior):
    """Luminosity distance in Mpc, for a density in redshift proportional to dV/dz."""

    minimum: float
    maximum: float
    cosmology: str = "Planck15"
    _time_dilation: ClassVar[int] = 0

    def _convert(self, name: str, value: object) -> object:
        if name != "cosmology":
            return super()._convert(name, value)
        need = f"a cosmology's name ({', '.join(COSMOLOGIES)}), not {quoted(value)}"
        self._require(value is None or value in COSMOLOGIES, need)
        return value or "Planck15"

    def _check(self) -> None:
        # To bilby these two labels say what the bounds are.
        need = f"name='luminosity_distance', and cannot be a prior on {quoted(self.name)}"
        self._require(self.name in (None, "luminosity_distance"), need)
        self._require(self.unit in (None, "Mpc"), f"its bounds in Mpc, not {quoted(self.unit)}")
        self._require_order(self.minimum, self.maximum)
        inside = self.minimum >= 0 and 1e-6 <= self.maximum <= _FURTHEST
        self._require(inside, f"distances from 0 to {_FURTHEST} Mpc")
        need = "name='luminosity_distance' if bounds this small are Mpc: it takes no redshifts"
        self._require(self.name is not None or self.maximum > 20, need)
        self._require(self.maximum > (1 + 1e-6) * self.minimum, "bounds that are further apart")

    def __str__(self) -> str:
        return f"{super().__str__()[:-1]}, name='luminosity_distance')"

    def _coefficients(self) -> tuple[Any, ...]:
        return _tables(self.minimum, self.maximum, self.cosmology, self._time_dilation)

    @staticmethod
    def _quantile(u: Array, inner: Array, distance: Array, *rest: Array) -> Array:
        # Distance is nearly proportional to the cube root of the volume within it.
        radius = jnp.cbrt(jnp.maximum(inner**3 + u * (1 - inner**3), jnp.finfo(u.dtype).tiny))
        return radius * look_up(distance, (radius - inner) / (1 - inner))

    @staticmethod
    def _log_density(x: Array, inner: Array, distance: Array, span: Array, excess: Array) -> Array:
        return 2 * jnp.log(x) + look_up(excess, jnp.log1p(x / _BEND) / span)


@dataclass(frozen=True)
class UniformSourceFrame(UniformComovingVolume):
    """The same for a constant rate by the sources' own clocks: dV/dz / (1 + z)."""

    _time_dilation: ClassVar[int] = 1


def _cosmology(name: str) -> Any:
    from astropy import cosmology

    if name == "Planck15_LAL":
        return cosmology.FlatLambdaCDM(H0=67.9, Om0=0.3065)
    return getattr(cosmology, name)


def _mean_from_zero(function: Callable[[np.ndarray], np.ndarray], power: int) -> Chebyshev:
    """The integral of t**power function(t) from 0, over t**(power + 1), for t up to 4.

    Dividing by the leading power keeps the relative accuracy at the smallest redshifts.
    """
    nodes, weights = np.polynomial.legendre.leggauss(40)
    share = (nodes + 1) / 2
    weights = weights / 2 * share**power
    return Chebyshev.interpolate(lambda t: function(t[:, None] * share) @ weights, 50, (0, 4))


@functools.lru_cache(maxsize=32)
def _tables(minimum: float, maximum: float, name: str, time_dilation: int) -> tuple[Any, ...]:
    from scipy.optimize import brentq

    cosmology = _cosmology(name)
    hubble_distance = cosmology.hubble_distance.to_value("Mpc")

    # Everything is a function of t = ln(1 + z), with its leading power of t divided out.
    def comoving_slope(t: np.ndarray) -> np.ndarray:
        return hubble_distance * np.exp(t) * cosmology.inv_efunc(np.expm1(t))

    comoving = _mean_from_zero(comoving_slope, 0)

    def luminosity(t: np.ndarray) -> np.ndarray:
        return np.exp(t) * comoving(t)

    def volume_slope(t: np.ndarray) -> np.ndarray:
        return comoving(t) ** 2 * comoving_slope(t) * np.exp(-time_dilation * t)

    volume = _mean_from_zero(volume_slope, 2)
    first, last = (
        brentq(lambda t, bound: t * luminosity(t) - bound, 0, 4, (bound,), xtol=1e-30)
        for bound in (minimum, maximum)
    )
    t = np.linspace(first, last, SAMPLES)
    outer = last * np.cbrt(volume(last))
    radius = np.cbrt(volume(t)) / outer
    inner = float(first * radius[0])
    distance = tabulate(t * radius, luminosity(t) / radius)

    t = np.linspace(0, last, SAMPLES)
    luminosity_slope = t * luminosity(t) + np.exp(t) * comoving_slope(t)
    density = volume_slope(t) / luminosity_slope / (outer**3 * (1 - inner**3))
    bent = np.log1p(t * luminosity(t) / _BEND)
    return inner, distance, bent[-1], tabulate(bent, np.log(density / luminosity(t) ** 2))
