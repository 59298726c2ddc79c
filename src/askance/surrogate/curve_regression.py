"""Regression on Chebyshev polynomials, under a prior that falls with their degrees.

It is a Gaussian process while the simulations are fewer than the terms, and tends to least squares
once they are many. Variances are in units of the noise, whose size the caller measures.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts1

from askance.surrogate.curve_folds import grid_slices
from askance.surrogate.curves import chebyshev_terms

# By how much the logarithm of a coefficient's size falls with each degree.
_RATES = (0.5, 0.8, 1.2, 1.7, 2.4)
_NOISES = np.logspace(-14, 3, 35)
_CONSTANT = 1e3
# With more simulations than this the prior matters less, and trying each one costs more.
_FEW = 400


class Regression(NamedTuple):
    """The terms @ `prior` are `left * sizes @ right`. Outputs are (simulations, columns)."""

    points: np.ndarray
    degrees: np.ndarray
    prior: np.ndarray
    left: np.ndarray
    sizes: np.ndarray
    right: np.ndarray
    noise: float = 0.0

    def weights(self, outputs: np.ndarray) -> np.ndarray:
        gain = self.sizes / (self.sizes**2 + self.noise)
        return self.prior @ (self.right.T @ (gain[:, None] * (self.left.T @ outputs)))

    def predict(self, outputs: np.ndarray, points: np.ndarray) -> np.ndarray:
        return chebyshev_terms(points, self.degrees, np) @ self.weights(outputs)

    def explained(self, outputs: np.ndarray) -> np.ndarray:
        """The fitted outputs, in an orthonormal basis."""
        return (1 - self._left_over)[:, None] * (self.left.T @ outputs)

    def variance(self, points: np.ndarray) -> np.ndarray:
        """Of a new simulation about the prediction."""
        terms = chebyshev_terms(points, self.degrees, np) @ self.prior
        seen = terms @ self.right.T
        unseen = np.sum((terms - seen @ self.right) ** 2, axis=1)
        return 1 + (unseen + seen**2 @ self._left_over) / self.noise

    def left_out(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each simulation less its prediction from all the others, and the variance of that."""
        precision = self._spare + self.left**2 @ (self._left_over - self._spare)
        return self._pull(outputs) / precision[:, None], 1 / precision

    def held_out(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `left_out`. On a grid that flatters, so there all that share a value go together."""
        missed, variance = self.left_out(outputs)
        pull, dimension = self._pull(outputs), self.points.shape[1]
        turns = np.random.default_rng(0).permutation(len(outputs)) % dimension
        for axis, rows in grid_slices(self.points):
            left = self.left[rows]
            precision = left * (self._left_over - self._spare) @ left.T
            covariance = np.linalg.inv(precision + self._spare * np.eye(len(rows)))
            own = turns[rows] == axis
            missed[rows[own]] = covariance[own] @ pull[rows]
            variance[rows[own]] = np.diag(covariance)[own]
        return missed, variance

    @property
    def _left_over(self) -> np.ndarray:
        return self.noise / (self.sizes**2 + self.noise)

    @property
    def _spare(self) -> bool:
        """Whether the simulations have directions that no term reaches."""
        return len(self.points) > len(self.sizes)

    def _pull(self, outputs: np.ndarray) -> np.ndarray:
        shares = (self._left_over - self._spare)[:, None]
        return self._spare * outputs + self.left @ (shares * (self.left.T @ outputs))


def polynomials_in(
    coordinates: Callable[[np.ndarray], np.ndarray], degrees: np.ndarray
) -> np.ndarray:
    """Columns of weights on the box's terms, each closest to one term in other `coordinates`."""
    grid = np.array(list(itertools.product(*(chebpts1(top + 3) for top in degrees.max(axis=0)))))
    others = coordinates(grid)
    others = 2 * (others - others.min(axis=0)) / np.ptp(others, axis=0) - 1
    # The terms are orthogonal on this grid.
    terms = chebyshev_terms(grid, degrees, np)
    return (terms / np.sum(terms**2, axis=0)).T @ chebyshev_terms(others, degrees, np)


class Candidates:
    """The regressions that one set of points allows. Later axes should matter less, if any do.

    `bases` come from `polynomials_in`: the outputs may be smoother in those coordinates.
    """

    def __init__(
        self, points: np.ndarray, degrees: np.ndarray, bases: Sequence[np.ndarray] = ()
    ) -> None:
        terms, tilt = chebyshev_terms(points, degrees, np), np.linspace(0.75, 1.35, points.shape[1])
        rates = _RATES if len(points) <= _FEW else _RATES[: 2 if len(points) < 5 * _FEW else 1]
        powers = (0, 1, 2) if len(points) <= _FEW else (1,)
        self._candidates = []
        for basis, power, rate in itertools.product((np.eye(len(degrees)), *bases), powers, rates):
            sizes = np.where(degrees.any(axis=1), np.exp(-rate * degrees @ tilt**power), _CONSTANT)
            prior = basis * sizes
            parts = np.linalg.svd(terms @ prior, full_matrices=False)
            self._candidates.append(Regression(points, degrees, prior, *parts))

    def likeliest(self, outputs: np.ndarray) -> Regression:
        """By the evidence, with a size of its own for each column."""
        columns = outputs[:, np.ptp(outputs, axis=0) > 0][:, ::3]
        columns = columns - columns.mean(axis=0)
        if not columns.size:
            return self._candidates[0]._replace(noise=1.0)
        costs = []
        for each in self._candidates:
            along = each.left.T @ columns
            beyond = np.sum((columns - each.left @ along) ** 2, axis=0)
            left_over = _NOISES[:, None] / (each.sizes**2 + _NOISES[:, None])
            # The first direction is the constant, which is as good as free.
            volume = -np.log(left_over[:, 1:]).sum(axis=1) / (len(columns) - 1)
            costs.append(np.log(left_over @ along**2 + beyond + 1e-300).mean(axis=1) + volume)
        candidate, noise = np.unravel_index(np.argmin(costs), np.shape(costs))
        return self._candidates[candidate]._replace(noise=_NOISES[noise])
