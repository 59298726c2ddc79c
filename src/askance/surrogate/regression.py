"""Gaussian-process regression, expressed as weights on the simulations."""

import numpy as np


def matern(distance: np.ndarray) -> np.ndarray:
    """The Matern-3/2 correlation, for distances in units of its length."""
    scaled = np.sqrt(3) * distance
    return (1 + scaled) * np.exp(-scaled)


class GaussianProcess:
    """Kriging with a linear trend and a product of Matern-3/2 kernels of unit length.

    A prediction is `weights @ outputs`, and the weights do not depend on the outputs. So one
    regression serves every projection of the simulations, and so do its held-out errors.
    """

    def __init__(self, inputs: np.ndarray, nugget: float) -> None:
        self.inputs = inputs
        count, trend_terms = len(inputs), inputs.shape[1] + 1
        system = np.zeros((count + trend_terms, count + trend_terms))
        system[:count] = self._features(inputs)
        system[count:, :count] = system[:count, count:].T
        system[range(count), range(count)] += nugget
        self._inverse = np.linalg.inv(system)

    def predict(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weights (M, simulations) and relative error variances (M,) at M new inputs."""
        features = self._features(inputs)
        solved = features @ self._inverse
        variance = 1 - np.sum(solved * features, axis=1)
        return solved[:, : len(self.inputs)], np.maximum(variance, 0)

    def leave_out(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weights that give truth minus prediction at `rows`, had all of them been left out.

        Also the relative variances that the regression would have claimed there.
        """
        covariance = np.linalg.inv(self._inverse[np.ix_(rows, rows)])
        return covariance @ self._inverse[rows, : len(self.inputs)], np.diag(covariance)

    def _features(self, inputs: np.ndarray) -> np.ndarray:
        kernel = np.prod(matern(np.abs(inputs[:, None] - self.inputs[None])), axis=-1)
        return np.column_stack([kernel, np.ones(len(inputs)), inputs])
