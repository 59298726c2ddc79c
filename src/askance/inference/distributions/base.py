"""What every prior owes, and constraints."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from askance.errors import InputError
from askance.inference.expressions import as_number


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
        return [each.name for each in fields(cls) if each.init and each.compare]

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
        values = {name: getattr(self, name) for name in self.argument_names()}
        arguments = (f"{k}={v if isinstance(v, _Range) else repr(v)}" for k, v in values.items())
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
