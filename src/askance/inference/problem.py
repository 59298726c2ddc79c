"""A fit waiting to be run: priors, and likelihood terms that share parameters by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import erfc

from askance.errors import InputError
from askance.inference.findings import Finding
from askance.inference.parameters import Ranges, check_domain, checked_values, evaluate, is_within
from askance.inference.priors import Priors
from askance.precision import in_float64, is_traced

Point = Mapping[str, Any]
Derivation = Callable[[Point], dict[str, Array]]


class Term(Protocol):
    """One data set with its model."""

    @property
    def log_likelihood(self) -> Callable[[Point], Array]:
        """A pytree that takes scalar parameters."""

    def variants(self, best_fit: Point) -> Mapping[str, "Term"]:
        """This term with its errors treated otherwise, by label, for the error budget."""

    def observed(self) -> Mapping[str, np.ndarray]:
        """The data, as columns for the result's file."""

    def findings(self, samples: Point) -> list[Finding]:
        """What the data say about a posterior: an array of draws for every parameter."""


class LogLikelihood(eqx.Module):
    """The sum of the terms, at scalar values of the sampled and fixed parameters."""

    terms: tuple[Callable[[Point], Array], ...]
    derivations: tuple[Derivation, ...]
    domain: tuple[tuple[str, tuple[float, float]], ...] = eqx.field(static=True)

    def complete(self, point: Point) -> dict[str, Array]:
        values = dict(point)
        for derive in self.derivations:
            values |= derive(values)
        return values

    def __call__(self, point: Point) -> Array:
        values = self.complete(point)
        total = sum((term(values) for term in self.terms), jnp.zeros(()))
        for name, ends in self.domain:
            total = jnp.where(is_within(values[name], values[name], ends), total, -jnp.inf)
        return total


class Target(eqx.Module):
    """What the sampler sees: coordinates in which the unconstrained prior is standard normal."""

    priors: Priors = eqx.field(static=True)
    likelihood: LogLikelihood

    @property
    def dimension(self) -> int:
        return len(self.priors.sampled)

    def sampled_values(self, position: Array) -> Array:
        return self._at_quantiles(normal_cdf(position))

    def __call__(self, position: Array) -> tuple[Array, Array]:
        """The log-likelihood, and whether the constraints hold."""
        return self.in_unit_cube(normal_cdf(position))

    def in_unit_cube(self, quantiles: Array) -> tuple[Array, Array]:
        values = jnp.unstack(self._at_quantiles(quantiles))
        point = dict(zip(self.priors.sampled, values, strict=True))
        point |= {name: jnp.asarray(value, float) for name, value in self.priors.fixed.items()}
        return self.likelihood(point), self.priors.allows(self.likelihood.complete(point))

    def _at_quantiles(self, quantiles: Array) -> Array:
        return self.priors.quantile(jnp.clip(quantiles, 1e-300, 1 - 2**-53))


def normal_cdf(position: Array) -> Array:
    # JAX's ndtr computes two branches for each number.
    return 0.5 * erfc(position * -(0.5**0.5))


@dataclass(frozen=True, eq=False)
class Problem:
    """`domain` limits the values at which the terms may be evaluated.

    `notes` are known before any sampling. `record` is the run as resolved, in plain data, and
    `inputs` has the checksums of the files that it came from.
    """

    priors: Priors
    terms: Sequence[Term]
    derivations: Sequence[Derivation] = ()
    domain: Ranges = field(default_factory=dict)
    notes: Sequence[Finding] = ()
    record: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def target(self) -> Target:
        terms = tuple(term.log_likelihood for term in self.terms)
        likelihood = LogLikelihood(terms, tuple(self.derivations), tuple(self.domain.items()))
        return Target(self.priors, likelihood)

    @cached_property
    @in_float64
    def derived(self) -> list[str]:
        """The names of the derived parameters."""
        given = dict.fromkeys([*self.priors.sampled, *self.priors.fixed], np.float64(1))
        complete = eqx.filter_eval_shape(self.target.likelihood.complete, given)
        return [name for name in complete if name not in given]

    def log_likelihood(self, parameters: Point) -> Any:
        """At scalars, or at arrays of one length. Fixed parameters may be left out.

        Priors and constraints play no part. Outside a model's domain, concrete values are refused
        and traced ones give -inf.
        """
        return self._evaluate(self.target.likelihood, parameters)

    def complete(self, parameters: Point) -> dict[str, Any]:
        """`parameters` with the fixed and derived ones added."""
        return self._evaluate(self.target.likelihood.complete, parameters)

    def variants(self, best_fit: Point) -> dict[str, "Problem"]:
        by_term = [term.variants(best_fit) for term in self.terms]
        pairs = list(zip(by_term, self.terms, strict=True))
        return {
            label: replace(self, terms=[variants.get(label, term) for variants, term in pairs])
            for label in dict.fromkeys(label for variants in by_term for label in variants)
        }

    @in_float64
    def _evaluate(self, function: Callable[[dict], Any], parameters: Point) -> Any:
        sampled, fixed = list(self.priors.sampled), self.priors.fixed
        values = checked_values({**fixed, **parameters}, sampled, [*fixed, *self.derived])
        stated = {name: values.pop(name) for name in self.derived if name in values}
        check_domain(values, self.domain)
        if stated and not is_traced((values, stated)):
            complete = evaluate(self.target.likelihood.complete, values)
            if wrong := [x for x in stated if not np.allclose(stated[x], complete[x], atol=0)]:
                raise InputError(f"{wrong[0]} follows from the other parameters. Leave it out.")
        return evaluate(function, values)
