"""Which simulations to hold out together. Points have coordinates from -1 to 1."""

from itertools import pairwise

import numpy as np

# Simulations aimed at one value of a grid land within this of each other.
_SAME = 0.01
_FOLDS, _MOST_FOLDS, _FEW, _MOST_HELD = 10, 9, 400, 400


def levels(column: np.ndarray) -> np.ndarray:
    """Each value's rank among the distinct ones."""
    order = np.argsort(column)
    ranks, first = np.zeros(len(column), int), column[order[0]]
    for before, row in pairwise(order):
        is_new = column[row] > first + _SAME
        ranks[row], first = ranks[before] + is_new, column[row] if is_new else first
    return ranks


def grid_slices(points: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """The axis and the rows of each value of a grid that is at least half full; else nothing."""
    ranks = np.array([levels(column) for column in points.T])
    counts = ranks.max(axis=1) + 1
    if counts.prod() > 2 * len(points) or counts.min() < 2:
        return []
    return [
        (axis, np.flatnonzero(ranks[axis] == rank))
        for axis, count in enumerate(counts)
        for rank in range(count)
    ]


def folds(points: np.ndarray) -> tuple[list[np.ndarray], str]:
    """The rows of each fold, and a sentence that says so."""
    count, slices = len(points), grid_slices(points)
    triples = zip(slices, slices[1:], slices[2:], strict=False)
    if inner := [rows for (before, _), (_, rows), (after, _) in triples if before == after]:
        most = min(len(inner), _MOST_FOLDS if count <= _FEW else points.shape[1])
        chosen = [inner[int((i + 0.5) * len(inner) / most)] for i in range(most)]
        return chosen, (
            f"The simulations form a grid, so {most} of its inner values were each left out whole, "
            "and the model and its error fitted again."
        )
    order = np.random.default_rng(0).permutation(count)
    if count > _FEW:
        held = order[: min(count // 5, _MOST_HELD)]
        return [held], f"The model and its error were fitted again without {len(held)} simulations."
    parts = _FOLDS if count < 100 else _FOLDS // 2
    return np.array_split(order, parts), (
        f"Each simulation was left out once, in {parts} folds, and the model and its error fitted "
        "again."
    )
