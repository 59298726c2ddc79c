"""The Fisher matrix of normal data with covariance noise + diag(variance) + factor factor^T.

Nothing here makes an N x N matrix.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from askance.gaussian import Covariance, Diagonal, Prediction


class Slopes(NamedTuple):
    """A Prediction's derivatives by P parameters: (P, N), (P, N) and (P, N, K)."""

    mean: np.ndarray
    variance: np.ndarray
    factor: np.ndarray


class Normal:
    """Data about a Prediction. Its `variance` must be zero unless the noise is diagonal.

    With B the noise plus that variance, C^-1 = B^-1 - V V^T, where V has shape (N, K).
    """

    def __init__(self, noise: Covariance, prediction: Prediction) -> None:
        self.noise, self.mean = noise, np.asarray(prediction.mean)
        self.variance, self.factor = np.asarray(prediction.variance), np.asarray(prediction.factor)
        self._diagonal = None
        if isinstance(noise, Diagonal):
            self._diagonal = np.asarray(noise.variance) + self.variance
        elif self.variance.any():
            raise ValueError("only diagonal noise can take an error on its diagonal.")
        solved = self._solve_base(self.factor)
        root = np.linalg.cholesky(np.eye(self.factor.shape[1]) + self.factor.T @ solved)
        self._v = solve_triangular(root, solved.T, lower=True).T if root.size else solved
        # Up to a constant that depends on the noise alone.
        self._log_determinant = 2 * np.log(np.diagonal(root)).sum()
        if self._diagonal is not None:
            self._log_determinant += np.log(self._diagonal).sum()

    def _solve_base(self, columns: np.ndarray) -> np.ndarray:
        if self._diagonal is not None:
            return columns / self._diagonal[:, None]
        return np.asarray(self.noise.solve(columns)) if columns.size else columns  # type: ignore[arg-type]

    def solve(self, columns: np.ndarray) -> np.ndarray:
        """C^-1 columns, for columns of shape (N, M)."""
        return self._solve_base(columns) - self._v @ (self._v.T @ columns)

    def information(self, slopes: Slopes) -> np.ndarray:
        """F_ij = D_i^T C^-1 D_j + tr(C^-1 dC_i C^-1 dC_j) / 2."""
        total = slopes.mean @ self.solve(slopes.mean.T)
        solved = self.solve(self.factor)
        gram, mixed = self.factor.T @ solved, solved.T @ slopes.factor
        total += np.einsum("iab,jba->ij", mixed, mixed)
        for j, slope in enumerate(slopes.factor):
            moved = self.solve(slope)
            total[:, j] += np.einsum("ink,nk->i", slopes.factor, moved @ gram)
            across = slopes.variance @ np.sum(solved * moved, axis=1)
            total[:, j] += across
            total[j] += across
        if self._diagonal is not None and slopes.variance.any():
            inverse, v = 1 / self._diagonal, self._v
            weights = inverse * (inverse - 2 * np.sum(v**2, axis=1))
            inner = np.array([(v.T * slope) @ v for slope in slopes.variance])
            total += 0.5 * (slopes.variance * weights) @ slopes.variance.T
            total += 0.5 * np.einsum("iab,jab->ij", inner, inner)
        return (total + total.T) / 2

    def expected_drop(self, other: "Normal") -> float:
        """How much lower ln L is under `other`, on average over data from this distribution."""
        residual = (self.mean - other.mean)[:, None]
        total = other._log_determinant - self._log_determinant
        for sign, columns in ((1, residual), (1, self.factor), (-1, other.factor)):
            total += sign * np.sum(columns * other.solve(columns))
        if other._diagonal is not None:
            diagonal = 1 / other._diagonal - np.sum(other._v**2, axis=1)
            total += diagonal @ (self.variance - other.variance)
        return float(total / 2)

    def scatter(self, slopes: np.ndarray, error: Prediction) -> np.ndarray:
        """The covariance (P, P) of D^T C^-1 e, for an error e that this distribution ignores."""
        solved = self.solve(slopes.T)
        projected = solved.T @ np.asarray(error.factor)
        return (solved.T * np.asarray(error.variance)) @ solved + projected @ projected.T


def scaled_spectrum(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The roots of the diagonal, and the eigenvalues and vectors with those divided out."""
    diagonal = np.diagonal(matrix)
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    return scale, *np.linalg.eigh(matrix / np.outer(scale, scale))


def condition_number(matrix: np.ndarray) -> float:
    """Whatever the parameters' units. It stops at 1e16, where no digit is left."""
    values = scaled_spectrum(matrix)[1]
    return float(values[-1] / max(values[0], 1e-16 * values[-1])) if values[-1] > 0 else 1e16


def inverse(matrix: np.ndarray, least: float = 1e-15) -> np.ndarray:
    """Of a symmetric matrix, with its scaled eigenvalues raised to `least`."""
    scale, values, vectors = scaled_spectrum(matrix)
    return (vectors / np.maximum(values, least)) @ vectors.T / np.outer(scale, scale)
