"""Making a fast likelihood for a set of examples, and holding it against the dense one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from askance.arrays import in_numpy
from askance.gw.distortions.distortion import Scaled
from askance.gw.likelihood.binning import bin_likelihood
from askance.gw.likelihood.dense import DenseLikelihood, evaluator, one_by_one
from askance.gw.likelihood.directions import Directions, at_most
from askance.gw.likelihood.examples import EXAMPLES, Examples
from askance.gw.likelihood.node_choice import Grid, choose_nodes
from askance.gw.likelihood.nodes import NodeLikelihood
from askance.gw.waveform.signal import Point, Signal

# The most that ln L may differ from the dense one with every direction of the error.
ACCURACY = 0.05
# What is aimed at, for the nodes and for the variance of the directions that are left out.
FIRST_TOLERANCE = 0.008
CHECKED = 96


@dataclass(frozen=True, eq=False)
class FastPath:
    """`whole` has every direction of the error, and `dense` those that matter to these data.

    `names` are the parameters that they read. If the run allows only `most_directions`, and more
    matter, `dropped` is the variance of the rest, and those that are kept stand for the error.
    """

    names: tuple[str, ...]
    whole: DenseLikelihood
    dense: DenseLikelihood
    examples: Examples
    grid: Grid
    best_fit: Point | None
    binned: NodeLikelihood
    most_directions: int | None = None
    dropped: float = 0.0

    @classmethod
    def of(
        cls,
        names: tuple[str, ...],
        whole: DenseLikelihood,
        examples: Examples,
        grid: Grid,
        best_fit: Point | None = None,
        most_directions: int | None = None,
    ) -> "FastPath":
        dense, dropped = whole, 0.0
        if whole.form == "correlated":
            directions = Directions.of(whole, examples)
            count = directions.needed(grid.tolerance, grid.is_rounded)
            count = min(count, most_directions or count)
            dense, rest = directions.leading(count), directions.remaining[count:].max(initial=0)
            dropped = float(rest) if rest > grid.tolerance else 0.0
        binned = bin_likelihood(dense, grid, best_fit)
        return cls(names, whole, dense, examples, grid, best_fit, binned, most_directions, dropped)

    def changed(
        self, best_fit: Point, frozen: Point | None, error: float = 1.0, systematics: float = 1.0
    ) -> "FastPath":
        """On the same nodes, with the error frozen otherwise, or with errors multiplied."""

        def change(dense: DenseLikelihood) -> DenseLikelihood:
            if error != 1:
                dense = dense.with_errors(error * dense.errors)
            distortions = [
                replace(x, sizes=Scaled.of(x.sizes, systematics)) for x in dense.distortions
            ]
            return replace(dense, frozen=frozen, distortions=tuple(distortions))

        dense = change(self.dense)
        binned = bin_likelihood(dense, self.grid, best_fit)
        return replace(self, whole=change(self.whole), dense=dense, binned=binned)

    def refined(self, samples: Point, tolerance: float) -> "FastPath":
        """With nodes and directions chosen for a posterior as well as for the first examples."""
        added = self.examples_at(self.spread(samples, EXAMPLES))
        examples = jax.tree.map(lambda *parts: np.concatenate(parts), self.examples, added)
        most = self.most_directions
        served = at_most(most, self.whole, examples)
        grid = choose_nodes(served, examples, tolerance, self.grid.is_rounded, self.grid.slack)
        return FastPath.of(self.names, self.whole, examples, grid, self.best_fit, most)

    def examples_at(self, samples: Point) -> Examples:
        points = {name: samples[name] for name in self.names}
        seen = in_numpy(_in_detectors, points, self.whole.signal)
        return Examples({name: points[name] for name in self.examples.points}, *seen)

    def largest_error(self, samples: Point, is_binned: bool = True) -> float:
        """In ln L, at some of a posterior's samples.

        It comes from the nodes, if the likelihood `is_binned`, and from the directions of the
        model's error that were left out.
        """
        points, others = self.spread(samples, CHECKED), []
        on_nodes: Callable[..., Any] = in_numpy
        on_all = evaluator(self.dense, CHECKED)
        if self.grid.is_rounded:
            # Fits of rounded sizes come in numbers, and share what is compiled.
            on_nodes = on_all = one_by_one
        fast = on_nodes(self.binned, points)
        if is_binned:
            others.append(on_all(self.dense, points))
        if self.whole.form == "correlated" and not self.dropped:
            # Not an array, so that the frozen error's fewer directions are never traced.
            complete = replace(self.binned, signal=self.whole.signal, varies=True)
            if self.whole.frozen:
                complete = bin_likelihood(self.whole, self.grid, None)
            others.append(on_nodes(complete, points))
        return float(sum(np.abs(values - fast).max() for values in others))

    def spread(self, samples: Point, count: int) -> dict[str, np.ndarray]:
        """Points from all over a posterior, and first those at its extremes."""
        columns = [samples[name] for name in (*self.examples.points, "luminosity_distance", "dec")]
        extremes = [pick(column) for column in columns for pick in (np.argmin, np.argmax)]
        even = np.linspace(0, len(columns[0]) - 1, max(count - len(extremes), count // 2))
        rows = np.concatenate([extremes, even.astype(int)])[:count]
        return {name: np.asarray(samples[name])[rows] for name in self.names}


def _in_detectors(point: Point, signal: Signal) -> tuple[Any, Any]:
    gains = signal.gains(point) * signal.orientation(point)[None]
    return signal.arrivals(point), np.abs(gains.value)
