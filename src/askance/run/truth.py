"""A run's `truth`: a parameter point and, if the model is not true, what is."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from askance.errors import InputError, located, suggest
from askance.inference.expressions import as_number
from askance.inference.parameters import is_within
from askance.inference.priors import Priors
from askance.inference.problem import Problem


@dataclass(frozen=True, eq=False)
class Truth:
    """The true signal is `signal`, or else `model` at `point`, or else the run's own model there.

    With a `model`, `point` may also hold parameters that only it reads, and its own fixed values.
    """

    point: Mapping[str, float] = field(default_factory=dict)
    model: Any = None
    signal: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.point, Mapping):
            raise InputError("truth: give parameters with their values.")
        if self.model is not None and self.signal is not None:
            raise InputError("truth: give a second model or a true signal, but not both.")
        point = {}
        for name, value in self.point.items():
            with located(f"truth.{name}"):
                point[str(name)] = number = as_number(value, "a true value")
                if not np.isfinite(number):
                    raise InputError("a true value must be finite.")
        object.__setattr__(self, "point", point)

    def check_priors(self, priors: Priors) -> None:
        for name, value in self.point.items():
            if name in priors.sampled and not is_within(value, value, priors.support(name)):
                raise InputError(
                    "truth.{}: {:.12g} lies outside its prior, {:.12g} to {:.12g}.".format(
                        name, value, *priors.support(name)
                    )
                )
            if self.model is None and priors.fixed.get(name, value) != value:
                raise InputError(
                    f"truth.{name}: the priors fix this at {priors.fixed[name]:.12g}. For the bias "
                    "from fixing it wrongly, name the model again under `truth.model`."
                )

    def check(self, problem: Problem) -> None:
        """The point may be incomplete."""
        self.check_priors(problem.priors)
        for name in () if self.model is not None else self.extra_names(problem):
            remedy = suggest(name, [*problem.priors.sampled, *problem.priors.fixed])
            if name in problem.derived:
                remedy = "It follows from the others. Leave it out."
            raise InputError(f"truth.{name}: the run takes no such parameter. {remedy}")

    def extra_names(self, problem: Problem) -> list[str]:
        known = *problem.priors.sampled, *problem.priors.fixed
        return [name for name in self.point if name not in known]

    def check_is_read(self, problem: Problem, read: list[str]) -> None:
        """`read` are the parameters of the second model."""
        for name, value in self.point.items():
            is_own = name in problem.priors.sampled or problem.priors.fixed.get(name) == value
            if not is_own and name not in read:
                raise InputError(
                    f"truth.{name}: the true model does not read this. {suggest(name, read)}"
                )


@dataclass(frozen=True, eq=False, repr=False)
class KnownProblem(Problem):
    """A problem whose run file has a `truth`."""

    truth: Truth = field(default_factory=Truth)

    @classmethod
    def of(cls, problem: Problem, truth: Truth) -> "KnownProblem":
        truth.check(problem)
        parts = {each.name: getattr(problem, each.name) for each in fields(Problem)}
        marks = {name: x for name, x in truth.point.items() if name in problem.priors.sampled}
        parts["record"] = {**problem.record, "truth": marks}
        if truth.model is not None:
            parts["record"]["true_model"] = truth.model.describe() | {"at": dict(truth.point)}
        return cls(**parts, truth=truth)
