"""A fit waiting to be run: priors, and likelihood terms that share parameters by name."""

import abc
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np
from jax import Array

from askance.errors import InputError, located
from askance.inference.evaluation import BATCH, evaluate
from askance.inference.findings import Finding
from askance.inference.parameters import Ranges, check_domain, checked_values
from askance.inference.priors import Entries, Priors
from askance.inference.target import (
    Caller,
    Coordinates,
    Derivation,
    Guarded,
    LogLikelihood,
    Point,
    Target,
)
from askance.precision import in_float64, is_traced


class Approximation(NamedTuple):
    """Two pytrees: `attempt` gives a fast value and whether it holds; `exact` is for elsewhere."""

    attempt: Callable[[Point], tuple[Array, Array]]
    exact: Callable[[Point], Array]


class Term(abc.ABC):
    """One data set with its model. `log_likelihood` is a pytree that takes scalar parameters."""

    log_likelihood: Callable[[Point], Array]

    @property
    def batch(self) -> int:
        """As many points as fit in the processor's cache."""
        return BATCH

    @property
    def approximation(self) -> Approximation | None:
        """None if `log_likelihood` is right everywhere."""
        return None

    def refined(self, samples: Point) -> "Term | None":
        """A more accurate term, if this one is not accurate enough over a posterior's `samples`."""
        return None

    def variants(self, best_fit: Point) -> Mapping[str, "Term"]:
        """This term with its errors treated otherwise, by label, for the error budget."""
        return {}

    def findings(self, samples: Point) -> list[Finding]:
        """What the data say about a posterior: an array of draws for every parameter."""
        return []

    @abc.abstractmethod
    def observed(self) -> Mapping[str, np.ndarray]:
        """The data, as columns. A result keeps them, and a Bayes factor needs them to be equal."""


@dataclass(frozen=True, eq=False)
class Problem:
    """`domain` limits the values at which the terms may be evaluated.

    `notes` are known before any sampling. `record` is the run as resolved, in plain data, and
    `inputs` has the checksums of the files that it came from. `natural_edges` are ends of priors
    that cannot be moved, such as those of an angle. `preparation` is work that only sampling needs:
    it gives the same posterior in a form that is cheaper to sample.
    """

    priors: Priors
    terms: Sequence[Term]
    derivations: Sequence[Derivation] = ()
    domain: Ranges = field(default_factory=dict)
    notes: Sequence[Finding] = ()
    record: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, str] = field(default_factory=dict)
    coordinates: Coordinates | None = None
    is_nearly_normal: bool = False
    natural_edges: Mapping[str, Sequence[float]] = field(default_factory=dict)
    preparation: "Callable[[Problem], Problem] | None" = None

    def __repr__(self) -> str:
        terms = " + ".join(type(term).__name__ for term in self.terms)
        return f"<Problem: {terms}, sampling {', '.join(self.priors.sampled) or 'nothing'}>"

    @in_float64
    def with_term(self, term: Term, priors: Entries | None = None) -> "Problem":
        """With another term, and `priors` for any parameters that only it reads."""
        added = Priors(priors or {})
        known = {*self.priors.sampled, *self.priors.fixed, *self.derived}
        if taken := [name for name in (*added.sampled, *added.fixed) if name in known]:
            raise InputError(f"priors.{taken[0]}: the problem has this already. Leave it out.")
        if taken := [key for key in added.constraints if key in self.priors.constraints]:
            raise InputError(f"priors.{taken[0]}: the problem has this constraint already.")
        joint = self.priors.with_defaults(priors or {})
        joint.check_constraints(self.derived)
        point = dict.fromkeys([*known, *added.sampled, *added.fixed], np.ones(()))
        try:
            eqx.filter_eval_shape(term.log_likelihood, point)
        except KeyError as name:
            raise InputError(f"the term reads {name}, which has no prior.") from None
        return replace(
            self,
            priors=joint,
            terms=[*self.terms, term],
            record={**self.record, "priors": {**self.record.get("priors", {}), **joint.describe()}},
            # These were fitted to the problem as it was.
            coordinates=None,
            is_nearly_normal=False,
            preparation=None,
        )

    @in_float64
    def prepared(self) -> "Problem":
        return self.preparation(replace(self, preparation=None)) if self.preparation else self

    @cached_property
    def target(self) -> Target:
        likelihood = self._sum(term.log_likelihood for term in self.terms)
        return Target(self.priors.arrays, likelihood, self.coordinates, self.is_nearly_normal)

    def _sum(self, terms: Iterable[Callable[[Point], Array]]) -> LogLikelihood:
        limited, limits = tuple(self.domain), np.array([*self.domain.values()], float)
        batch = min([BATCH, *(x.batch for x in self.terms)])
        return LogLikelihood(tuple(terms), tuple(self.derivations), limited, limits, batch)

    @cached_property
    def _caller(self) -> Caller:
        pairs = [(term.log_likelihood, term.approximation) for term in self.terms]
        attempts = tuple(twin.attempt if twin else None for _, twin in pairs)
        exact = self._sum(twin.exact if twin else own for own, twin in pairs)
        return Caller(exact, Guarded(attempts, exact) if any(attempts) else None)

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
        return self._caller(self._checked(parameters), exact)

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

    def observed(self) -> dict[str, np.ndarray]:
        """Every term's columns. A name that is taken ends in the number of its term."""
        columns: dict[str, np.ndarray] = {}
        for number, term in enumerate(self.terms, 1):
            for name, values in term.observed().items():
                columns[f"{name}_{number}" if name in columns else name] = np.ravel(values)
        return columns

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
            # A fit may have derived them with a refined likelihood.
            if wrong := [x for x in stated if not np.allclose(stated[x], complete[x], 1e-3, 0)]:
                raise InputError(f"{wrong[0]} follows from the other parameters. Leave it out.")
        return values
