"""Sliding curves along their axis, so that like features are interpolated with like."""

import numpy as np

# Beyond its ends a curve follows the slope of this many knots, for at most twice as many.
END_KNOTS = 4


def resample(curves: np.ndarray, start: np.ndarray, count: int) -> np.ndarray:
    """Curves (rows, channels, knots) at knots start + 0, ..., start + count - 1 of each row.

    It is cubic: a linear reading would blur the curves by an error that no residual shows.
    """
    below = np.floor(start).astype(int)
    before, after = max(1 - below.min(), 0), max(below.max() + count + 2 - curves.shape[-1], 0)
    padded = np.dstack(
        [_continued(curves[..., ::-1], before)[..., ::-1], curves, _continued(curves, after)]
    )
    windows = np.lib.stride_tricks.sliding_window_view(padded, count + 3, axis=2)
    near = windows[np.arange(len(curves)), :, below - 1 + before]
    x = (start - below).astype(curves.dtype)[:, None, None]
    taps = -x * (1 - x) ** 2, 2 - 5 * x**2 + 3 * x**3, x + 4 * x**2 - 3 * x**3, -(x**2) * (1 - x)
    terms = [tap / 2 * near[..., i : i + count] for i, tap in enumerate(taps)]
    return sum(terms[1:], terms[0])


def _continued(curves: np.ndarray, count: int) -> np.ndarray:
    steps = np.minimum(np.arange(1, count + 1), 2 * END_KNOTS).astype(curves.dtype)
    return curves[..., -1:] + steps * (curves[..., -1:] - curves[..., [-1 - END_KNOTS]]) / END_KNOTS


def combine(weights: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Weights (M, rows) applied to curves (rows, channels, knots)."""
    return np.tensordot(weights, curves, axes=1)
