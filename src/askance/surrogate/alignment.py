"""Sliding curves along their axis, so that like features are interpolated with like."""

import numpy as np

# Beyond its ends a curve follows the slope of this many knots, for at most twice as many.
END_KNOTS = 4


def resample(curves: np.ndarray, start: np.ndarray, count: int) -> np.ndarray:
    """Curves (rows, channels, knots) at knots start + 0, ..., start + count - 1 of each row."""
    knots = curves.shape[-1]
    position = np.clip(start[:, None] + np.arange(count), -2 * END_KNOTS, knots - 1 + 2 * END_KNOTS)
    below = np.clip(np.floor(position).astype(int), 0, knots - 2)
    below[position > knots - 1] = knots - 1 - END_KNOTS
    above = below + np.where((position < 0) | (position > knots - 1), END_KNOTS, 1)
    share = ((position - below) / (above - below)).astype(curves.dtype)[:, None]
    lower = np.take_along_axis(curves, below[:, None], axis=-1)
    upper = np.take_along_axis(curves, above[:, None], axis=-1)
    return lower + share * (upper - lower)


def combine(weights: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Weights (M, rows) applied to curves (rows, channels, knots)."""
    return np.tensordot(weights, curves, axes=1)
