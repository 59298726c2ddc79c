"""Gaussian-process regression, expressed as weights on the simulations."""

import math
from typing import Any

import numpy as np

# How many times the functions of each kernel can be differentiated.
SMOOTHNESSES = (1, 2, math.inf)


def matern(distance: np.ndarray) -> np.ndarray:
    """The Matern-3/2 correlation, for distances in units of its length."""
    return correlation([distance], 1, np)


def correlation(distances: Any, smoothness: float, xp: Any) -> Any:
    """A product of Matern kernels of unit length, over a sequence of distances by axis."""
    if smoothness == math.inf:
        return xp.exp(-0.5 * sum(x**2 for x in distances))
    scaled = [math.sqrt(2 * smoothness + 1) * xp.abs(x) for x in distances]
    factors = (1 + x if smoothness == 1 else 1 + x + x**2 / 3 for x in scaled)
    return math.prod(factors) * xp.exp(-sum(scaled))


class GaussianProcess:
    """Kriging with a linear trend.

    A prediction is `weights @ outputs`, and the weights do not depend on the outputs. So one
    regression serves every projection of the simulations, and so do its held-out errors.
    """

    def __init__(self, inputs: np.ndarray, nugget: float, smoothness: float = 1) -> None:
        self.inputs, self.nugget, self.smoothness = inputs, nugget, smoothness
        count, trend_terms = len(inputs), inputs.shape[1] + 1
        system = np.zeros((count + trend_terms, count + trend_terms))
        system[:count] = self.features(inputs)
        system[count:, :count] = system[:count, count:].T
        system[range(count), range(count)] += nugget
        # Keeps the trend defined where the rows lie in a plane.
        system[range(count + 1, len(system)), range(count + 1, len(system))] -= 1e-8
        self._inverse = np.linalg.inv(system)

    @property
    def solver(self) -> np.ndarray:
        """A prediction is also `features(inputs) @ solver @ outputs`."""
        return self._inverse[:, : len(self.inputs)]

    def features(self, inputs: np.ndarray) -> np.ndarray:
        lags = [new[:, None] - old for new, old in zip(inputs.T, self.inputs.T, strict=True)]
        kernel = correlation(lags, self.smoothness, np)
        return np.column_stack([kernel, np.ones(len(inputs)), inputs])

    def predict(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weights (M, simulations) and relative error variances (M,) at M new inputs."""
        features = self.features(inputs)
        solved = features @ self._inverse
        variance = 1 - np.sum(solved * features, axis=1)
        return solved[:, : len(self.inputs)], np.maximum(variance, 0)

    def leave_out(self, rows: np.ndarray, solved: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Outputs less their prediction at `rows`, had all of those been left out.

        Also the relative variances that the regression would have claimed there. `rows` may be a
        stack of folds of one size. `solved` is `solver @ outputs`, so `solver` itself gives the
        weights that do this for any outputs.
        """
        covariance = np.linalg.inv(self._inverse[rows[..., None], rows[..., None, :]])
        return covariance @ solved[rows], np.diagonal(covariance, axis1=-2, axis2=-1)
