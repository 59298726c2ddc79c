"""Finding the simulations that their neighbours contradict."""

import numpy as np
from scipy.spatial import KDTree

from askance.surrogate.curve_regression import Candidates

_NEIGHBOURS = 8
# In units of the usual held-out error: what is worth a second look, and what is broken.
_SUSPECT, _BROKEN = 2.0, 12.0
_ROUNDS = 6


def contradicted(
    points: np.ndarray, outputs: np.ndarray, degrees: np.ndarray, harmless: float
) -> dict[int, float]:
    """Their rows, and how many times their neighbours' error each is out by.

    An error whose norm over `outputs` (simulations, columns) is under `harmless` never counts.
    """
    broken: dict[int, float] = {}
    for _ in range(_ROUNDS):
        rows = np.setdiff1d(np.arange(len(points)), list(broken))
        if not (found := _worst(points[rows], outputs[rows], degrees, harmless)):
            break
        broken |= {int(rows[row]): excess for row, excess in found.items()}
    return broken


def _worst(
    points: np.ndarray, outputs: np.ndarray, degrees: np.ndarray, harmless: float
) -> dict[int, float]:
    """A broken simulation spoils its neighbours' errors, so they are measured without it."""
    sizes = _sizes(*Candidates(points, degrees).likeliest(outputs).left_out(outputs))
    near = KDTree(points).query(points, _NEIGHBOURS + 1)[1]
    is_suspect = (sizes >= sizes[near].max(axis=1)) & (sizes > _SUSPECT * np.median(sizes))
    # Two that are side by side would hide each other.
    is_suspect[np.argsort(-sizes)[:2]] = True
    suspects, others = points[is_suspect], outputs[~is_suspect]
    fit = Candidates(points[~is_suspect], degrees).likeliest(others)
    usual = _sizes(*fit.left_out(others))
    around = usual[KDTree(fit.points).query(suspects, _NEIGHBOURS)[1]]
    missed = outputs[is_suspect] - fit.predict(others, suspects)
    expected = np.maximum(np.sqrt(np.mean(around**2, axis=1)), np.median(usual)) + 1e-300
    excess = _sizes(missed, fit.variance(suspects)) / expected
    is_broken = (excess > _BROKEN) & (np.linalg.norm(missed, axis=1) > harmless)
    return dict(zip(np.flatnonzero(is_suspect)[is_broken], excess[is_broken].tolist(), strict=True))


def _sizes(missed: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return np.linalg.norm(missed, axis=1) / np.sqrt(variance)
