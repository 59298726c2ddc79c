"""The prior of a spin's component along the orbital angular momentum."""

import functools
import math
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.inference.distributions.base import Prior
from askance.inference.distributions.elementary import Uniform
from askance.inference.distributions.piecewise import Interped
from askance.inference.distributions.tables import SAMPLES, look_up, tabulate

_ANY_MAGNITUDE = Uniform(0, 1)
_ISOTROPIC = Uniform(-1, 1)
# No quantile but the median lies nearer to 1/2 than 2**-54, which is a depth of 40.4.
_DEEPEST = 42.0
_LARGEST_ROOT = math.sqrt(_DEEPEST - math.log1p(_DEEPEST))


@dataclass(frozen=True)
class AlignedSpin(Prior):
    """The product of a magnitude from `a_prior` and the cosine of a tilt from `z_prior`.

    For isotropic spins with magnitudes uniform from 0 to A the density is -ln(|x|/A) / 2A, and
    the formulas here serve. Any other pair is integrated onto a table.
    """

    a_prior: Prior = _ANY_MAGNITUDE
    z_prior: Prior = _ISOTROPIC
    minimum: float = field(default=-math.inf, kw_only=True)
    maximum: float = field(default=math.inf, kw_only=True)
    num_interp: float | None = field(default=None, kw_only=True, compare=False, repr=False)

    def _convert(self, name: str, value: object) -> object:
        if name not in ("a_prior", "z_prior"):
            return super()._convert(name, value)
        self._require(isinstance(value, Prior), f"a distribution such as Uniform(0, 1) as {name}")
        return value

    def _check(self) -> None:
        a, z = self.a_prior, self.z_prior
        self._require(a.minimum >= 0 and a.maximum <= 1, "magnitudes from 0 to 1 in a_prior")
        self._require(z.minimum >= -1 and z.maximum <= 1, "cosines from -1 to 1 in z_prior")
        corners = _corners(a, z)
        object.__setattr__(self, "minimum", max(self.minimum, corners[0]))
        object.__setattr__(self, "maximum", min(self.maximum, corners[-1]))
        self._require_order(self.minimum, self.maximum)
        if not self._has_closed_form():
            _, _, total = _product_density(a, z)
            need = "a smoother a_prior or z_prior: their product cannot be integrated to 1e-4"
            self._require(abs(total - 1) < 1e-4, need)
        else:
            self._require(self._coefficients()[-1] > 1e-9, "bounds that are further apart")

    def _has_closed_form(self) -> bool:
        return self.z_prior == _ISOTROPIC and self.a_prior == Uniform(0, self.a_prior.maximum)

    def family(self) -> tuple[type[Prior], tuple[Any, ...]]:
        if self._has_closed_form():
            return super().family()
        x, density, _ = _product_density(self.a_prior, self.z_prior)
        return Interped(xx=x, yy=density, minimum=self.minimum, maximum=self.maximum).family()

    def _coefficients(self) -> tuple[float, ...]:
        largest = self.a_prior.maximum
        below, above = _share_below(self.minimum / largest), _share_below(-self.maximum / largest)
        return largest, below, above, 1 - below - above

    @staticmethod
    def _quantile(u: Array, largest: Array, below: Array, above: Array, mass: Array) -> Array:
        # Both tails are kept, because 1 - p has no digits left near the upper bound.
        lower, upper = below + u * mass, above + (1 - u) * mass
        tail = jnp.where(lower < upper, lower, upper)
        tail = jnp.clip(tail, jnp.finfo(u.dtype).tiny, 0.5 - jnp.finfo(u.dtype).eps / 4)
        # With |x| = largest * exp(-depth), 1 - 2 tail = (1 + depth) exp(-depth).
        root = jnp.sqrt(-jnp.log1p(-2 * tail))
        depth = root * look_up(_depth_table(), root / _LARGEST_ROOT)
        return jnp.sign(lower - upper) * largest * jnp.exp(-depth)

    @staticmethod
    def _log_density(x: Array, largest: Array, below: Array, above: Array, mass: Array) -> Array:
        # The density is infinite at 0 alone; a finite value there changes no integral.
        size = jnp.maximum(jnp.abs(x), jnp.finfo(x.dtype).tiny)
        return jnp.log(jnp.log1p((largest - size) / size) / (2 * largest * mass))


def _share_below(x: float) -> float:
    """The distribution function of the closed form, for magnitudes up to 1."""
    return (1 + x * (1 - math.log(abs(x)))) / 2 if x else 0.5


@functools.cache
def _depth_table() -> np.ndarray:
    """depth / root against root = sqrt(depth - ln(1 + depth)), which is smooth at both ends."""
    depth = np.expm1(np.linspace(0, math.log1p(_DEEPEST), SAMPLES))[1:]
    root = np.sqrt(depth - np.log1p(depth))
    return tabulate(np.append(0, root), np.append(math.sqrt(2), depth / root))


def _corners(a: Prior, z: Prior) -> list[float]:
    return sorted(x * y + 0.0 for x in (a.minimum, a.maximum) for y in (z.minimum, z.maximum))


@functools.lru_cache(maxsize=32)
def _product_density(a: Prior, z: Prior) -> tuple[tuple[float, ...], tuple[float, ...], float]:
    """Points (x, density) of the product, and the area under them, which should be 1."""
    corners = _corners(a, z)
    low, high = corners[0], corners[-1]
    # The density has kinks at the corners, and may have a logarithmic peak at 0.
    near_zero = (high - low) * np.geomspace(1e-4, 0.5, 500) ** 3
    x = np.concatenate([np.linspace(low, high, 2000), corners, near_zero, -near_zero])
    x = np.unique(np.clip(x, low, high))
    spin = np.where(x == 0, 1e-13 * (high if high > 0 else low), x)
    # The magnitudes that can give this spin with an allowed tilt.
    most_aligned = np.where(spin > 0, z.maximum, -z.minimum)
    least_aligned = np.maximum(np.where(spin > 0, z.minimum, -z.maximum), 1e-200)
    start = np.log(np.maximum(abs(spin) / most_aligned, a.minimum))
    width = np.maximum(np.log(np.minimum(abs(spin) / least_aligned, a.maximum)) - start, 0)
    nodes, weights = np.polynomial.legendre.leggauss(300)
    magnitude = np.exp(start[:, None] + width[:, None] * (nodes + 1) / 2)
    with jax.enable_x64(), jax.ensure_compile_time_eval():
        log_joint = a.log_density(magnitude) + z.log_density(spin[:, None] / magnitude)
    density = np.exp(np.asarray(log_joint)) @ weights * width / 2
    return tuple(x.tolist()), tuple(density.tolist()), float(np.trapezoid(density, x))
