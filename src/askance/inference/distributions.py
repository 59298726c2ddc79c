"""One-dimensional priors, with the names and arguments that bilby gives them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import ndtri, xlogy
from jax.typing import ArrayLike

from askance.errors import InputError
from askance.inference.expressions import as_number

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


@dataclass(frozen=True)
class _Range:
    """What priors and constraints share: two bounds, checked arguments and a text form."""

    name: str | None = field(default=None, kw_only=True, compare=False, repr=False)
    latex_label: str | None = field(default=None, kw_only=True, compare=False, repr=False)
    unit: str | None = field(default=None, kw_only=True, compare=False, repr=False)
    boundary: str | None = field(default=None, kw_only=True, compare=False, repr=False)

    def __post_init__(self) -> None:
        for name in self.argument_names():
            object.__setattr__(self, name, self._convert(name, getattr(self, name)))
        self._check()

    @classmethod
    def argument_names(cls) -> list[str]:
        """The arguments that shape the distribution, in their positional order."""
        return [each.name for each in fields(cls) if each.init and not each.kw_only]

    def _convert(self, name: str, value: object) -> object:
        number = as_number(value, name)
        self._require(name in ("minimum", "maximum") or math.isfinite(number), f"a finite {name}")
        return number

    def _check(self) -> None:
        raise NotImplementedError

    def _require(self, condition: bool | np.bool_, need: str) -> None:
        if not condition:
            raise InputError(f"{type(self).__name__} needs {need}.")

    def _require_order(self, minimum: float, maximum: float, finite: bool = True) -> None:
        self._require(minimum < maximum, f"minimum < maximum, but has {minimum} and {maximum}")
        self._require(not finite or math.isfinite(maximum - minimum), "finite bounds")

    def __str__(self) -> str:
        arguments = (f"{name}={getattr(self, name)!r}" for name in self.argument_names())
        return f"{type(self).__name__}({', '.join(arguments)})"


@dataclass(frozen=True)
class Constraint(_Range):
    """Rules out all but `minimum < value < maximum`. It is not sampled."""

    minimum: float
    maximum: float

    def _check(self) -> None:
        self._require_order(self.minimum, self.maximum, finite=False)


class Prior(_Range):
    """A distribution on [minimum, maximum].

    Its formulas are static functions of a few coefficients, so that one array operation serves
    all the priors of a family.
    """

    minimum: float
    maximum: float
    _quantile: ClassVar[Callable[..., Array]]
    _log_density: ClassVar[Callable[..., Array]]

    def quantile(self, u: ArrayLike) -> Array:
        """The value below which the share `u` of the probability lies, elementwise."""
        family, coefficients = self.family()
        return family.quantile_from(jnp.asarray(u, float), *coefficients)

    def log_density(self, x: ArrayLike) -> Array:
        """The normalised log density, elementwise; -inf outside the support."""
        family, coefficients = self.family()
        return family.log_density_from(jnp.asarray(x, float), *coefficients)

    def family(self) -> tuple[type["Prior"], tuple[Any, ...]]:
        """The class whose formulas serve this prior, and the coefficients that they take."""
        return type(self), (self.minimum, self.maximum, *self._coefficients())

    @classmethod
    def quantile_from(cls, u: Array, minimum: Any, maximum: Any, *coefficients: Any) -> Array:
        largest = jnp.finfo(u.dtype).max
        # Rounding must not step over a bound, beyond which a model may be undefined.
        x = jnp.clip(cls._quantile(u, *coefficients), minimum, maximum)
        return jnp.clip(x, -largest, largest)

    @classmethod
    def log_density_from(cls, x: Array, minimum: Any, maximum: Any, *coefficients: Any) -> Array:
        inside = (x >= minimum) & (x <= maximum) & jnp.isfinite(x)
        # The inner `where` keeps the NaN of points outside from leaking into gradients.
        log_density = cls._log_density(jnp.where(inside, x, 1.0), *coefficients)
        return jnp.where(inside, log_density, -jnp.inf)

    def _coefficients(self) -> tuple[Any, ...]:
        raise NotImplementedError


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
        piece = jnp.searchsorted(below[1:-1], u, method="compare_all")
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


Normal = Gaussian
TruncatedNormal = TruncatedGaussian
HalfNormal = HalfGaussian
