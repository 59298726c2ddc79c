"""A trained regression and its measured error, as linear maps on the simulations."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from askance.surrogate.alignment import combine, resample

# Squared residuals are averaged over neighbouring knots: one that crosses zero is not certainty.
SMOOTHING_KNOTS = 3.0


class Tabulated(NamedTuple):
    """`values` (lattice, channels, aligned knots, 2) holds the mean and the error variance.

    `scores` (residuals, channels, knots) is a square root of the error's correlation matrix.
    """

    values: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True, eq=False)
class Emulator:
    """Turns any curves derived from the simulations into a table over a parameter lattice.

    A curve's feature at knot k lies at aligned knot k + delay, where the delay is a sum of one
    piecewise linear function of each parameter.
    """

    names: tuple[str, ...]
    nodes: tuple[np.ndarray, ...]  # the lattice, by parameter
    node_delays: tuple[np.ndarray, ...]  # in knots, by parameter; not negative
    parameters: np.ndarray  # (simulations, parameters)
    mean_weights: np.ndarray  # (lattice, simulations)
    residual_weights: np.ndarray  # (residuals, simulations): gives held-out residuals
    residual_simulation: np.ndarray  # (residuals,): the simulation that each belongs to
    variance_weights: np.ndarray  # (lattice, residuals): squared residuals to variances
    typical_weights: np.ndarray  # (residuals, residuals): the same, where each was held out
    residual_share: np.ndarray  # (residuals,): each one's say in the correlations

    @property
    def domain(self) -> dict[str, tuple[float, float]]:
        return {
            name: (float(nodes[0]), float(nodes[-1]))
            for name, nodes in zip(self.names, self.nodes, strict=True)
        }

    def aligned_knots(self, knots: int) -> int:
        return knots + int(np.ceil(sum(delays.max() for delays in self.node_delays)))

    def tabulate(self, curves: np.ndarray, doubt: np.ndarray) -> Tabulated:
        """Tabulate `curves` (simulations, channels, knots).

        `doubt`, of the same shape, is the standard deviation of what the simulations themselves
        leave open. Holding them out cannot show it, so it is added.
        """
        knots = curves.shape[-1]
        aligned_knots = self.aligned_knots(knots)
        delay = np.sum([*map(np.interp, self.parameters.T, self.nodes, self.node_delays)], axis=0)
        aligned = resample(curves, -delay, aligned_knots)
        residuals = combine(self.residual_weights, aligned)
        squares = _smooth(residuals**2)
        doubt = np.maximum(resample(doubt, -delay, aligned_knots), 0)

        values = np.empty((len(self.mean_weights), *aligned.shape[1:], 2), dtype=np.float32)
        values[..., 0] = combine(self.mean_weights, aligned)
        values[..., 1] = combine(self.variance_weights, squares)
        values[..., 1] += combine(self.mean_weights, doubt) ** 2

        scores = residuals / np.sqrt(combine(self.typical_weights, squares) + 1e-12)
        scores = resample(scores, delay[self.residual_simulation], knots)
        scores *= np.sqrt(self.residual_share)[:, None, None]
        scores /= np.sqrt(np.sum(scores**2, axis=0) + 1e-12)
        return Tabulated(values, scores)


def _smooth(curves: np.ndarray) -> np.ndarray:
    knots = np.arange(curves.shape[-1])
    window = np.exp(-0.5 * ((knots[:, None] - knots) / SMOOTHING_KNOTS) ** 2)
    return np.tensordot(curves, window / window.sum(axis=0), axes=1)
