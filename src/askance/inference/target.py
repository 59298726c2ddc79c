"""A Problem's likelihood as a pytree, and as the sampler sees it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import erfc

from askance.inference.evaluation import Kept, evaluate, is_being_traced
from askance.inference.parameters import is_within
from askance.inference.prior_arrays import PriorArrays

Point = Mapping[str, Any]
Derivation = Callable[[Point], dict[str, Array]]


class LogLikelihood(eqx.Module):
    """The sum of the terms, at scalar values of the sampled and fixed parameters."""

    terms: tuple[Callable[[Point], Array], ...]
    derivations: tuple[Derivation, ...]
    limited: tuple[str, ...] = eqx.field(static=True)
    limits: np.ndarray  # (len(limited), 2): the domain of each
    batch: int = eqx.field(static=True)

    def complete(self, point: Point) -> dict[str, Array]:
        values = dict(point)
        for derive in self.derivations:
            values |= derive(values)
        return values

    def __call__(self, point: Point) -> Array:
        values = self.complete(point)
        return self.total([term(values) for term in self.terms], values)

    def total(self, by_term: Sequence[Array], values: Point) -> Array:
        total = sum(by_term, jnp.zeros(()))
        for name, ends in zip(self.limited, self.limits, strict=True):
            total = jnp.where(is_within(values[name], values[name], ends), total, -jnp.inf)
        return total


class Guarded(eqx.Module):
    """A fast likelihood where it holds, and its exact twin elsewhere."""

    attempts: tuple[Callable[[Point], tuple[Array, Array]] | None, ...]
    exact: LogLikelihood

    def attempt(self, point: Point) -> tuple[Array, Array]:
        """The fast value, and whether it holds."""
        values = self.exact.complete(point)
        pairs = zip(self.attempts, self.exact.terms, strict=True)
        tried = [fast(values) if fast else (exact(values), True) for fast, exact in pairs]
        by_term, holds = zip(*tried, strict=True)
        return self.exact.total(by_term, values), jnp.all(jnp.array(holds))

    def __call__(self, point: Point) -> Array:
        return _guarded(point, self)


class Caller:
    """Gives a likelihood at a caller's values, by its fast `guarded` twin wherever that holds."""

    def __init__(self, exact: LogLikelihood, guarded: Guarded | None) -> None:
        self._exact, self._guarded, self._batch = Kept(exact), guarded, exact.batch
        self._attempt = Kept(guarded.attempt) if guarded else None

    def __call__(self, values: Mapping[str, Any], is_exact: bool) -> Any:
        if self._guarded is None or is_exact:
            return evaluate(self._exact, values, None if self._guarded else self._batch)
        if is_being_traced(values):
            return evaluate(self._guarded, values, batch=None)
        result, holds = evaluate(self._attempt, values, self._batch)
        if holds.all():
            return result
        if not holds.ndim:
            return evaluate(self._exact, values)
        rest = {name: x[~holds] if x.ndim else x for name, x in values.items()}
        result[~holds] = evaluate(self._exact, rest, batch=None)
        return result


def _either(point: Point, guarded: Guarded) -> Array:
    value, holds = guarded.attempt(point)
    return jax.lax.cond(holds, lambda: value, lambda: guarded.exact(point))


_guarded = eqx.filter_custom_jvp(_either)


@_guarded.def_jvp
def _guarded_slope(primals: tuple[Point, Guarded], tangents: tuple[Point, Any]) -> tuple:
    """Each branch takes its own gradient. Otherwise JAX copies the exact one's tables out of it."""
    if jax.tree.leaves(tangents[1]):
        return eqx.filter_jvp(_either, primals, tangents)
    point, guarded = primals
    moving = {name: x for name, x in tangents[0].items() if x is not None}
    start = {name: point[name] for name in moving}
    (value, holds), gradient = jax.value_and_grad(
        lambda x: guarded.attempt({**point, **x}), has_aux=True
    )(start)
    exact = jax.value_and_grad(lambda x: guarded.exact({**point, **x}))
    value, gradient = jax.lax.cond(holds, lambda: (value, gradient), lambda: exact(start))
    return value, sum((gradient[name] * x for name, x in moving.items()), jnp.zeros(()))


class Placed(NamedTuple):
    """The sampled and fixed parameters that a point of the unit cube stands for.

    `log_weight` is of their prior density over the density with which the cube gives them.
    `likelihood` serves this point, and may reuse what was computed to place it.
    """

    point: dict[str, Array]
    log_weight: Array | float
    likelihood: LogLikelihood


Coordinates = Callable[[Array, LogLikelihood], Placed]


class Weighed(NamedTuple):
    log_weight: Any
    is_allowed: Any  # by the constraints
    log_likelihood: Any
    sampled: Any  # the sampled parameters, in the order of their priors
    derived: dict[str, Any]


class Target(eqx.Module):
    """What the sampler sees: standard normal positions, and a weight whose mean is the evidence.

    By default positions stand for the priors' quantiles, and the weight is the likelihood.
    `is_nearly_normal` says that the coordinates were fitted to the posterior.
    """

    priors: PriorArrays
    likelihood: LogLikelihood
    coordinates: Coordinates | None = None
    is_nearly_normal: bool = eqx.field(static=True, default=False)

    @property
    def dimension(self) -> int:
        return len(self.priors.sampled)

    def __call__(self, position: Array) -> Weighed:
        return self.in_unit_cube(normal_cdf(position))

    def in_unit_cube(self, quantiles: Array) -> Weighed:
        place = self.coordinates or self._by_priors
        point, log_weight, likelihood = place(_inside(quantiles), self.likelihood)
        value, values = likelihood(point), likelihood.complete(point)
        derived = {name: x for name, x in values.items() if name not in point}
        sampled = jnp.stack([point[name] for name in self.priors.sampled])
        return Weighed(value + log_weight, self.priors.allows(values), value, sampled, derived)

    def _by_priors(self, quantiles: Array, likelihood: LogLikelihood) -> Placed:
        return Placed(self.priors.from_unit(quantiles), 0.0, likelihood)


def _inside(quantiles: Array) -> Array:
    return jnp.clip(quantiles, 1e-300, 1 - 2**-53)


def normal_cdf(position: Array) -> Array:
    # JAX's ndtr computes two branches for each number.
    return 0.5 * erfc(position * -(0.5**0.5))
