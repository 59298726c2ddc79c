"""What one likelihood term adds to the report."""

from collections.abc import Collection, Mapping
from typing import ClassVar, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from askance.inference.problem import Problem, Term
from askance.inference.result import Result


class Scale(NamedTuple):
    """How a figure shows a parameter: under `label`, as (value - origin) times `factor`."""

    label: str
    origin: float = 0.0
    factor: float = 1.0

    def __call__(self, values: np.ndarray | float) -> np.ndarray:
        return (np.asarray(values) - self.origin) * self.factor


class Chapter:
    """A term's figures, and its words for the page. This one, for an unknown term, has none.

    `template` may define the macros `heading`, `parameters`, `data`, `posterior`, `errors` and
    `budget`. Each is given the chapter, and writes at that place in the page.
    """

    template: ClassVar[str | None] = None

    def __init__(self, term: Term, problem: Problem, result: Result) -> None:
        self.term, self.priors, self.result = term, problem.priors, result
        self.truth: Mapping[str, float] = result.record["run"].get("truth", {})
        size = len(result.log_likelihoods)
        fixed = {name: np.full(size, value) for name, value in problem.priors.fixed.items()}
        self.samples = {**result.samples, **fixed}

    def figures(self) -> dict[str, Figure]:
        return {}

    def unit(self, name: str) -> str:
        return ""

    @property
    def origins(self) -> Mapping[str, float]:
        """What the table takes off a parameter's values. Its unit must say so."""
        return {}

    @property
    def nuisance(self) -> Collection[str]:
        """Parameters that the error budget leaves out."""
        return ()

    @property
    def scales(self) -> Mapping[str, Scale]:
        """For parameters that cannot be read on an axis as they are."""
        return {}

    def in_corner(self, names: list[str]) -> list[str]:
        """What the corner plot should show in place of `names`."""
        return names
