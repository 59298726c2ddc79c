"""A trained regression and its measured error, as linear maps on the simulations."""

import abc
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jax import Array

from askance.surrogate.alignment import combine, resample

# Squared residuals are averaged over neighbouring knots: one that crosses zero is not certainty.
SMOOTHING_KNOTS = 3.0


class Looked(NamedTuple):
    """For each pair of a channel and a knot, the mean and the error.

    `smooth_share` of `variance` follows the correlations, and the rest is independent. The
    columns of `shifts` are further directions of error, each as a change of parameters would be.
    """

    mean: Array
    variance: Array
    smooth_share: Array
    shifts: Array


Lookup = Callable[[Mapping[str, Array], Array, Array], Looked]
# Gives curves (simulations, channels, knots) for values of some outer parameters; and their doubt:
# the standard deviation of what the simulations themselves leave open, which leaving them out
# cannot show.
Project = Callable[..., tuple[np.ndarray, np.ndarray]]


class Aligned(NamedTuple):
    """Curves, their doubt, their held-out residuals and the smoothed squares of those."""

    curves: np.ndarray
    doubt: np.ndarray
    residuals: np.ndarray
    squares: np.ndarray


@dataclass(frozen=True, eq=False)
class Emulator(abc.ABC):
    """Interpolates any curves derived from the simulations.

    A curve's feature at knot k lies at aligned knot k + delay, where the delay is a sum of one
    piecewise linear function of each parameter.
    """

    names: tuple[str, ...]
    nodes: tuple[np.ndarray, ...]  # by parameter, from one end of the domain to the other
    node_delays: tuple[np.ndarray, ...]  # in knots, by parameter; not negative
    parameters: np.ndarray  # (simulations, parameters)
    residual_weights: np.ndarray  # (residuals, simulations): gives held-out residuals
    residual_simulation: np.ndarray  # (residuals,): the simulation that each belongs to
    variance_weights: np.ndarray  # (places, residuals): squared residuals to variances
    typical_weights: np.ndarray  # (residuals, residuals): the same, where each was held out
    residual_share: np.ndarray  # (residuals,): each one's say in the correlations
    smooth_share: np.ndarray  # (places,), or one for all: as in `Looked`

    @abc.abstractmethod
    def table_bytes(self, channels: int, knots: int) -> int:
        """The most memory that `bind` needs for each projection."""

    @abc.abstractmethod
    def bind(self, outer: Mapping[str, Sequence[float]], project: Project) -> Lookup:
        """A pytree that also interpolates between the `outer` parameters' values."""

    @property
    def domain(self) -> dict[str, tuple[float, float]]:
        return {
            name: (float(nodes[0]), float(nodes[-1]))
            for name, nodes in zip(self.names, self.nodes, strict=True)
        }

    def aligned_knots(self, knots: int) -> int:
        return knots + int(np.ceil(sum(delays.max() for delays in self.node_delays)))

    def delay(self, points: np.ndarray) -> np.ndarray:
        return np.sum([*map(np.interp, points.T, self.nodes, self.node_delays)], axis=0)

    def slid(self, curves: np.ndarray) -> np.ndarray:
        """The simulations' curves at the aligned knots."""
        return resample(curves, -self.delay(self.parameters), self.aligned_knots(curves.shape[-1]))

    def align(self, curves: np.ndarray, doubt: np.ndarray) -> Aligned:
        aligned = self.slid(curves)
        residuals = combine(self.residual_weights, aligned)
        doubt = np.maximum(self.slid(doubt), 0)
        return Aligned(aligned, doubt, residuals, _smooth(residuals**2).astype(np.float32))

    def scores(self, aligned: Aligned, knots: int) -> np.ndarray:
        """A square root (residuals, channels, knots) of the error's correlation matrix."""
        _, _, residuals, squares = aligned
        scores = residuals / np.sqrt(combine(self.typical_weights, squares) + 1e-12)
        delay = self.delay(self.parameters[self.residual_simulation])
        return normalised(resample(scores, delay, knots), self.residual_share)


def middle(values: Iterable[Sequence[float]]) -> tuple[float, ...]:
    """The projection that stands for all of them."""
    return tuple(each[len(each) // 2] for each in values)


def normalised(scores: np.ndarray, share: np.ndarray) -> np.ndarray:
    scores = scores * np.sqrt(share)[:, None, None]
    return scores / np.sqrt(np.sum(scores**2, axis=0) + 1e-12)


def leading_directions(scores: np.ndarray, visited: np.ndarray, rank: int) -> np.ndarray:
    """The directions (channels, knots, rank) that hold most of the error at `visited` cells."""
    cells, visits = np.unique(visited, return_counts=True)
    seen = scores.reshape(len(scores), -1)[:, cells] * np.sqrt(visits)
    power, vectors = np.linalg.eigh(seen.T @ seen)
    leading = np.flatnonzero(power > 1e-9)[::-1][:rank]
    rotation = np.zeros((len(scores), rank))
    rotation[:, : len(leading)] = seen @ vectors[:, leading] / np.sqrt(power[leading])
    return np.tensordot(scores, rotation, axes=(0, 0))


def typical_cells(trusted: np.ndarray) -> np.ndarray:
    """About a hundred flat indices of (channel, knot), as a well observed transient would visit."""
    _, channels, knots = trusted.shape
    usual = np.flatnonzero(trusted.any(axis=(0, 1)))
    knot_sample = np.unique(usual[np.linspace(0, len(usual) - 1, 12).astype(int)])
    cells = (np.arange(0, channels, -(-channels // 12))[:, None] * knots + knot_sample).ravel()
    share = trusted.reshape(len(trusted), -1)[:, cells].mean(axis=0)
    return cells[share >= 0.2 * share.max()]


def _smooth(curves: np.ndarray) -> np.ndarray:
    knots = np.arange(curves.shape[-1])
    window = np.exp(-0.5 * ((knots[:, None] - knots) / SMOOTHING_KNOTS) ** 2)
    return np.tensordot(curves, window / window.sum(axis=0), axes=1)
