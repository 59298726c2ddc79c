"""A fit waiting to be run: priors, and likelihood terms that share parameters by name."""

import abc
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import erfc

from askance.errors import InputError, located
from askance.inference.findings import Finding
from askance.inference.parameters import (
    BATCH,
    Ranges,
    check_domain,
    checked_values,
    evaluate,
    is_within,
)
from askance.inference.priors import Priors
from askance.precision import in_float64, is_traced

Point = Mapping[str, Any]
Derivation = Callable[[Point], dict[str, Array]]


class Approximation(NamedTuple):
    """Two pytrees: `attempt` gives a fast value and whether it holds; `exact` is for elsewhere."""

    attempt: Callable[[Point], tuple[Array, Array]]
    exact: Callable[[Point], Array]


class Term(abc.ABC):
    """One data set with its model. `log_likelihood` is a pytree that takes scalar parameters."""

    log_likelihood: Callable[[Point], Array]
    batch: ClassVar[int] = BATCH  # as many points as fit in the processor's cache

    @property
    def approximation(self) -> Approximation | None:
        """None if `log_likelihood` is right everywhere."""
        return None

    def refined(self, samples: Point) -> "Term | None":
        """A more accurate term, if this one is not accurate enough over a posterior's `samples`."""
        return None

    @abc.abstractmethod
    def variants(self, best_fit: Point) -> Mapping[str, "Term"]:
        """This term with its errors treated otherwise, by label, for the error budget."""

    @abc.abstractmethod
    def observed(self) -> Mapping[str, np.ndarray]:
        """The data, as columns for the result's file."""

    @abc.abstractmethod
    def findings(self, samples: Point) -> list[Finding]:
        """What the data say about a posterior: an array of draws for every parameter."""


class LogLikelihood(eqx.Module):
    """The sum of the terms, at scalar values of the sampled and fixed parameters."""

    terms: tuple[Callable[[Point], Array], ...]
    derivations: tuple[Derivation, ...]
    domain: tuple[tuple[str, tuple[float, float]], ...] = eqx.field(static=True)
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
        for name, ends in self.domain:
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
        value, holds = self.attempt(point)
        return jax.lax.cond(holds, lambda: value, lambda: self.exact(point))

    def at(self, values: Mapping[str, Any]) -> Any:
        if is_traced((values, jax.device_put(0.0))):
            return evaluate(self, values, batch=None)
        result, holds = evaluate(self.attempt, values, self.exact.batch)
        if np.all(holds):
            return result
        if not np.ndim(holds):
            return evaluate(self.exact, values)
        rest = {name: x[~holds] if x.ndim else x for name, x in values.items()}
        result[~holds] = evaluate(self.exact, rest, batch=None)
        return result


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


class Target(eqx.Module):
    """What the sampler sees: standard normal positions, and a weight whose mean is the evidence.

    By default positions stand for the priors' quantiles, and the weight is the likelihood.
    """

    priors: Priors = eqx.field(static=True)
    likelihood: LogLikelihood
    coordinates: Coordinates | None = None

    @property
    def dimension(self) -> int:
        return len(self.priors.sampled)

    def __call__(self, position: Array) -> Weighed:
        return self.in_unit_cube(normal_cdf(position))

    def in_unit_cube(self, quantiles: Array) -> Weighed:
        place = self.coordinates or self._by_priors
        point, log_weight, likelihood = place(_inside(quantiles), self.likelihood)
        value, is_allowed = likelihood(point), self.priors.allows(likelihood.complete(point))
        sampled = jnp.stack([point[name] for name in self.priors.sampled])
        return Weighed(value + log_weight, is_allowed, value, sampled)

    def _by_priors(self, quantiles: Array, likelihood: LogLikelihood) -> Placed:
        values = jnp.unstack(self.priors.quantile(quantiles))
        point = dict(zip(self.priors.sampled, values, strict=True))
        point |= {name: jnp.asarray(value, float) for name, value in self.priors.fixed.items()}
        return Placed(point, 0.0, likelihood)


def _inside(quantiles: Array) -> Array:
    return jnp.clip(quantiles, 1e-300, 1 - 2**-53)


def normal_cdf(position: Array) -> Array:
    # JAX's ndtr computes two branches for each number.
    return 0.5 * erfc(position * -(0.5**0.5))


@dataclass(frozen=True, eq=False)
class Problem:
    """`domain` limits the values at which the terms may be evaluated.

    `notes` are known before any sampling. `record` is the run as resolved, in plain data, and
    `inputs` has the checksums of the files that it came from. `natural_edges` are ends of priors
    that cannot be moved, such as those of an angle.
    """

    priors: Priors
    terms: Sequence[Term]
    derivations: Sequence[Derivation] = ()
    domain: Ranges = field(default_factory=dict)
    notes: Sequence[Finding] = ()
    record: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, str] = field(default_factory=dict)
    coordinates: Coordinates | None = None
    natural_edges: Mapping[str, Sequence[float]] = field(default_factory=dict)

    @cached_property
    def target(self) -> Target:
        likelihood = self._sum(term.log_likelihood for term in self.terms)
        return Target(self.priors, likelihood, self.coordinates)

    def _sum(self, terms: Iterable[Callable[[Point], Array]]) -> LogLikelihood:
        domain, batch = tuple(self.domain.items()), min([BATCH, *(x.batch for x in self.terms)])
        return LogLikelihood(tuple(terms), tuple(self.derivations), domain, batch)

    @cached_property
    def _guarded(self) -> Guarded | None:
        pairs = [(term.log_likelihood, term.approximation) for term in self.terms]
        attempts = tuple(twin.attempt if twin else None for _, twin in pairs)
        exact = self._sum(twin.exact if twin else own for own, twin in pairs)
        return Guarded(attempts, exact) if any(twin for _, twin in pairs) else None

    @cached_property
    @in_float64
    def derived(self) -> list[str]:
        """The names of the derived parameters."""
        given = dict.fromkeys([*self.priors.sampled, *self.priors.fixed], np.float64(1))
        complete = eqx.filter_eval_shape(self.target.likelihood.complete, given)
        return [name for name in complete if name not in given]

    @in_float64
    def log_likelihood(self, parameters: Point, *, exact: bool = False) -> Any:
        """At scalars, or at arrays of one length. Fixed parameters may be left out.

        Priors and constraints play no part. Outside a model's domain, concrete values are refused
        and traced ones give -inf. A fast approximation is used where it holds, unless `exact`.
        """
        values = self._checked(parameters)
        if self._guarded is None:
            return evaluate(self.target.likelihood, values)
        if exact:
            return evaluate(self._guarded.exact, values, batch=None)
        return self._guarded.at(values)

    @in_float64
    def complete(self, parameters: Point) -> dict[str, Any]:
        """`parameters` with the fixed and derived ones added."""
        return evaluate(self.target.likelihood.complete, self._checked(parameters))

    def frozen_point(self, stated: Point) -> dict[str, Any]:
        """The point at which a run asks for the model's error to be frozen, completed."""
        with located("model_error.frozen"):
            point = self.complete(stated)
            if any(np.ndim(value) for value in point.values()):
                raise InputError("give one number for each parameter.")
        return point

    def variants(self, best_fit: Point) -> dict[str, "Problem"]:
        by_term = [term.variants(best_fit) for term in self.terms]
        pairs = list(zip(by_term, self.terms, strict=True))
        return {
            label: replace(self, terms=[variants.get(label, term) for variants, term in pairs])
            for label in dict.fromkeys(label for variants in by_term for label in variants)
        }

    def refined(self, samples: Point) -> "Problem | None":
        """A more accurate problem, if this one is not accurate enough over `samples`."""
        better = [term.refined(samples) for term in self.terms]
        terms = [new or old for new, old in zip(better, self.terms, strict=True)]
        return replace(self, terms=terms) if any(better) else None

    def _checked(self, parameters: Point) -> dict[str, Any]:
        sampled, fixed = list(self.priors.sampled), self.priors.fixed
        values = checked_values({**fixed, **parameters}, sampled, [*fixed, *self.derived])
        stated = {name: values.pop(name) for name in self.derived if name in values}
        check_domain(values, self.domain)
        if stated and not is_traced((values, stated)):
            complete = evaluate(self.target.likelihood.complete, values)
            if wrong := [x for x in stated if not np.allclose(stated[x], complete[x], atol=0)]:
                raise InputError(f"{wrong[0]} follows from the other parameters. Leave it out.")
        return values
