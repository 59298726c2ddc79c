"""The part of an emulator's error that looks like a change of its parameters.

A fit absorbs that part into its parameters, so no residual shows it and more data do not average
it away. It is what decides whether intervals hold the truth. On a grid much of it belongs to a
whole grid value, as if that were mislabelled, so it shrinks little as the gaps narrow.
"""

from itertools import pairwise

import numpy as np

from askance.surrogate.alignment import END_KNOTS, combine, resample
from askance.surrogate.design import Design
from askance.surrogate.geometry import Geometry, held_out_errors
from askance.surrogate.lattice import LatticeEmulator

# Errors that grow less than this from a gap to one half as wide again are taken to grow by this.
_LEAST_GROWTH = 1.5
# In magnitudes: a cell that is known better than this does not count for more.
_NOISE = 0.002
# A parameter that does nothing may be wrong by this share of its range, and no more.
_WIDEST = 0.17
_FENCE, _STRIDE = END_KNOTS + 1, 2


def growths(
    design: Design, geometry: Geometry, curves: np.ndarray, trusted: np.ndarray
) -> np.ndarray:
    """For each axis, the error's variance in a gap of three steps over that in one of two."""
    logarithms = []
    for axis in design.stepped:
        folds = design.value_folds(axis)
        ways = [folds, list(map(np.concatenate, pairwise(folds)))]
        (two, held), (three, held_pairs) = held_out_errors(geometry, design, ways, curves, trusted)
        by_row = np.zeros(len(design))
        by_row[held.rows] = two
        logarithms.append(2 * np.mean(np.log((three + 1e-9) / (by_row[held_pairs.rows] + 1e-9))))
    return np.exp(logarithms)


def parameter_error(
    emulator: LatticeEmulator,
    curves: np.ndarray,
    trusted: np.ndarray,
    nearby: list[np.ndarray],
    growth: np.ndarray,
) -> np.ndarray:
    """Roots (lattice, parameters, parameters) of the covariance of the parameters' error.

    `nearby` average the first residuals, those of each axis, round each lattice point. An axis's
    are zero at its grid values, where it adds no error.
    """
    aligned, axes = emulator.align(curves, curves), len(emulator.nodes)
    fenced = np.pad(trusted.astype(np.float32), ((0, 0), (0, 0), (_FENCE, _FENCE)))
    start = _FENCE - emulator.delay(emulator.parameters)
    known = resample(fenced, start, aligned.curves.shape[-1])[..., ::_STRIDE]
    is_known = combine(emulator.mean_weights, known) > 0.5
    slopes = emulator.slopes(aligned.curves)[:, :, ::_STRIDE]
    count = sum(near.shape[1] for near in nearby)
    squares, residuals = (x[:count, :, ::_STRIDE] for x in (aligned.squares, aligned.residuals))
    precision = 1 / (combine(np.hstack(nearby, dtype=np.float32), squares) + _NOISE**2)
    widest = np.eye(axes) / _WIDEST**2

    # Few grid values show few of the ways to be wrong, so the variance that is expected in one gap
    # is shared equally between all directions. Data seldom cover a whole curve, so this is the
    # mean for its halves in time and in colour.
    share = _in_one_gap(np.exp(np.log(growth).mean()))
    grams = (_weighted(slopes, precision, half)[1] for half in _halves(is_known))
    least = np.mean([np.linalg.inv(axes / share * gram + widest) for gram in grams], axis=0)

    # The residuals may show more in some direction: each is fitted with a change of parameters.
    rows = emulator.residual_simulation[:count]
    own = 1 / (combine(emulator.typical_weights[:count, :count], squares) + _NOISE**2)
    at_rows = slopes[emulator.nearest_nodes(emulator.parameters[rows])]
    weighted, gram = _weighted(at_rows, own, known[rows] > 0.5)
    pulls = weighted.swapaxes(1, 2) @ residuals.reshape(count, -1, 1)
    changes = np.linalg.solve(gram + widest, pulls)
    # One axis's growth rests on few pairs of values, and may be large by chance.
    pairs = np.array([len(np.unique(column)) - 3 for column in emulator.parameters.T])
    tempered = _LEAST_GROWTH * (growth / _LEAST_GROWTH) ** (pairs / (pairs + 2))
    weights = np.hstack([x * near for x, near in zip(_in_one_gap(tempered), nearby, strict=True)])
    seen = combine(weights, changes * changes.swapaxes(1, 2))
    return np.linalg.cholesky(_larger(least, seen)).astype(np.float32)


def _in_one_gap(growth: np.ndarray) -> np.ndarray:
    """The variance in a gap of one step over that in two, if it is a power of the gap."""
    return np.maximum(growth, _LEAST_GROWTH) ** (-np.log(2) / np.log(1.5))


def _halves(cells: np.ndarray) -> list[np.ndarray]:
    halves = []
    for place in np.indices(cells.shape[1:]):
        middle = np.sum(place * cells, axis=(1, 2)) / np.maximum(cells.sum(axis=(1, 2)), 1)
        beyond = place - middle[:, None, None]
        halves += [cells & (beyond <= 0), cells & (beyond >= 0)]
    return halves


def _weighted(
    slopes: np.ndarray, precision: np.ndarray, cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For least squares, as a mean over `cells`: the weighted slopes, and their Gram matrices."""
    weight = cells * precision / np.maximum(cells.sum(axis=(1, 2), keepdims=True), 1)
    flat = slopes.reshape(len(slopes), -1, slopes.shape[-1])
    weighted = flat * weight.reshape(len(flat), -1, 1).astype(flat.dtype)
    return weighted, (weighted.swapaxes(1, 2) @ flat).astype(float)


def _larger(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Covariances that are, along each of the two's common axes, the larger of them."""
    root = np.linalg.cholesky(first)
    inverse = np.linalg.inv(root)
    ratios, vectors = np.linalg.eigh(inverse @ second @ inverse.swapaxes(1, 2))
    wider = root @ vectors * np.sqrt(np.maximum(ratios, 1))[:, None]
    return wider @ wider.swapaxes(1, 2)
