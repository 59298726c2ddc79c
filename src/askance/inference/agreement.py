"""Whether two posteriors agree on the same quantities."""

from typing import NamedTuple

import numpy as np

_DRAWS, _BINS = 200_000, 192


class Agreement(NamedTuple):
    """Zero lies on the contour that holds `credible_level` of the `differences`, (S, 2)."""

    differences: np.ndarray
    credible_level: float


def agreement(first: np.ndarray, second: np.ndarray) -> Agreement:
    """Of 2 (a - b) / (a + b), for independent draws a and b from two sets of samples (S, 2)."""
    random = np.random.default_rng(0)
    a, b = (x[random.integers(len(x), size=_DRAWS)] for x in (first, second))
    differences = 2 * (a - b) / (a + b)
    return Agreement(differences, _level_at_zero(differences))


def _level_at_zero(draws: np.ndarray) -> float:
    """The share of the draws at which their smoothed density is higher than at zero."""
    from scipy.ndimage import gaussian_filter, map_coordinates

    # Whitened by the bulk, since a ratio can have long tails.
    centre = np.median(draws, axis=0)
    scale = np.ptp(np.quantile(draws, [0.16, 0.84], axis=0), axis=0) / 2
    scaled = (np.vstack([np.zeros(2), draws]) - centre) / scale
    bulk = scaled[np.abs(scaled).max(axis=1) < 4]
    root = np.linalg.cholesky(np.cov(bulk.T) + 1e-12 * np.eye(2))
    cells = (np.linalg.solve(root, scaled.T) / 16 + 0.5) * _BINS
    counts = np.histogram2d(cells[0, 1:], cells[1, 1:], _BINS, [(0, _BINS)] * 2)[0]
    density = map_coordinates(gaussian_filter(counts, 0.15 * _BINS / 16), cells - 0.5, order=1)
    return float(np.mean(density[1:] >= density[0]))
