"""A Problem's likelihood and priors as bilby's objects."""

import copy
import math
import os
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from askance import __version__
from askance.errors import InputError
from askance.gw.term import StrainTerm
from askance.inference.distributions import Prior, UniformComovingVolume
from askance.inference.findings import Finding
from askance.inference.forecast_priors import is_whole_turn
from askance.inference.parameters import is_within
from askance.inference.problem import Problem
from askance.precision import in_float64
from askance.run.forecast_strain import PERIODS

try:
    import bilby
except ImportError as error:
    raise ImportError("this part of askance needs bilby: pip install bilby") from error

_ONE_PROCESS = (
    "an askance likelihood cannot go to another process: JAX hangs after a fork, and a copy would "
    "lose its float64. Run bilby with npool=1, or use askance.fit, which uses every core."
)


class Likelihood(bilby.Likelihood):
    """With `exact`, strain is compared at every frequency instead of by the fast path."""

    def __init__(self, problem: Problem, *, exact: bool = False) -> None:
        if not isinstance(problem, Problem):
            raise InputError("give a Problem, such as askance.load_run returns.")
        super().__init__()
        self._problem, self._exact, self._process = problem, exact, os.getpid()
        self._read = [*problem.priors.sampled, *problem.priors.fixed]
        self._known = {*self._read, *problem.derived, *_constraint_keys(problem)}
        self._noise = _noise_log_likelihood(problem)
        self._is_ratio = not math.isnan(self._noise)
        self.meta_data = {"askance_version": __version__, "run": repr(dict(problem.record))}
        # A run under bilby has no report to carry these.
        _log(problem.notes)

    def __repr__(self) -> str:
        return f"askance.{type(self).__name__}({', '.join(self._problem.priors.sampled)})"

    def log_likelihood(self, parameters: Mapping[str, Any] | None = None) -> float:
        value = self._value(parameters)
        return value + self._noise if self._is_ratio else value

    def log_likelihood_ratio(self, parameters: Mapping[str, Any] | None = None) -> float:
        """NaN for photometry, which has no hypothesis of noise alone. bilby then does without."""
        return self._value(parameters) if self._is_ratio else math.nan

    def noise_log_likelihood(self) -> float:
        return self._noise

    @in_float64
    def findings(self, posterior: Mapping[str, Any]) -> list[Finding]:
        """The checks of a fit's verdict that need only samples, such as bilby's `posterior`."""
        given = {x: np.asarray(posterior[x], float) for x in self._read if x in posterior}
        values = self._problem.complete(given)
        return [finding for term in self._problem.terms for finding in term.findings(values)]

    def _point(self, parameters: Mapping[str, Any] | None) -> dict[str, float]:
        if os.getpid() != self._process:
            raise InputError(_ONE_PROCESS)
        given = self.parameters if parameters is None else parameters
        return {name: float(given[name]) for name in self._read if name in given}

    def _value(self, parameters: Mapping[str, Any] | None) -> float:
        parameters = self.parameters if parameters is None else parameters
        point, domain = self._point(parameters), self._problem.domain
        if unread := sorted(set(parameters.keys()) - self._known):
            self._known.update(unread)
            bilby.core.utils.logger.warning(f"askance does not read {', '.join(unread)}.")
        for name, x in point.items():
            if not (math.isfinite(x) and is_within(x, x, domain.get(name, (-math.inf, math.inf)))):
                return -math.inf
        value = float(self._problem.log_likelihood(point, exact=self._exact))
        if math.isnan(value):
            raise InputError(f"the likelihood is not a number at {point}.")
        return value

    def __reduce__(self) -> NoReturn:
        raise InputError(_ONE_PROCESS)

    def __copy__(self) -> "Likelihood":
        twin = object.__new__(type(self))
        twin.__dict__.update({key: _own(x) for key, x in vars(self).items()})
        return twin

    def __deepcopy__(self, memo: dict) -> "Likelihood":
        # bilby's JointLikelihood copies its parts. A Problem never changes, so it is shared.
        return copy.copy(self)


def _own(value: Any) -> Any:
    return copy.copy(value) if type(value) in (dict, list, set) else value


def _log(findings: Any) -> None:
    logger = bilby.core.utils.logger
    for level, text in findings:
        (logger.info if level == "note" else logger.warning)(f"askance: {text}")


@in_float64
def _noise_log_likelihood(problem: Problem) -> float:
    """-<d, d> / 2, without the normalisation, as bilby has it."""
    total = 0.0
    for term in problem.terms:
        if not isinstance(term, StrainTerm):
            return math.nan
        dense = term.path.dense
        total -= float(dense.observed @ dense.noise.solve(dense.observed[:, None])[:, 0]) / 2
    return total


def bilby_likelihood(problem: Problem, *, exact: bool = False) -> Likelihood:
    """A `bilby.Likelihood`, which is -inf outside the model's domain."""
    return Likelihood(problem, exact=exact)


def _constraint_keys(problem: Problem) -> list[str]:
    """bilby has one entry for a name, and here a parameter may have a prior and a constraint."""
    taken = *problem.priors.sampled, *problem.priors.fixed
    return [f"({key})" if key in taken else key for key in problem.priors.constraints]


def bilby_priors(problem: Problem) -> "bilby.core.prior.PriorDict":
    """The priors in force, defaults and constraints included."""
    priors, keys = problem.priors, _constraint_keys(problem)
    entries = {name: _converted(prior, name) for name, prior in priors.sampled.items()}
    for name, prior in priors.sampled.items() if "strain" in problem.record else ():
        if is_whole_turn(prior, PERIODS.get(name)):
            entries[name].boundary = "periodic"
    entries |= {name: bilby.prior.DeltaFunction(x, name) for name, x in priors.fixed.items()}
    for key, constraint in zip(keys, priors.constraints.values(), strict=True):
        entries[key] = bilby.prior.Constraint(constraint.minimum, constraint.maximum, key)

    def with_constrained(sample: Mapping[str, Any]) -> dict[str, Any]:
        values = problem.complete({name: sample[name] for name in priors.sampled})
        return {**sample, **dict(zip(keys, priors.constrained_values(values, np), strict=True))}

    converter = with_constrained if keys else None
    return bilby.core.prior.PriorDict(entries, conversion_function=converter)


def _converted(prior: Prior, name: str | None = None) -> Any:
    """The distributions have bilby's names and arguments."""
    kind, arguments = type(prior).__name__, {}
    for key in prior.argument_names():
        value = getattr(prior, key)
        value = np.array(value) if isinstance(value, tuple) else value
        arguments[key] = _converted(value) if isinstance(value, Prior) else value
    if isinstance(prior, UniformComovingVolume):
        name = "luminosity_distance"
    home = bilby.core.prior if hasattr(bilby.core.prior, kind) else bilby.gw.prior
    return getattr(home, kind)(**arguments, name=name)
