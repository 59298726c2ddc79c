"""Fitting `Curves` to simulations, and their error to what each leaves when held out."""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.sparse.linalg import svds
from scipy.spatial import KDTree

from askance.surrogate.compression import shortened
from askance.surrogate.curve_regression import Candidates, Regression
from askance.surrogate.curves import SAMPLES_PER_CELL

Arrays = dict[str, np.ndarray]

# The variance near a point is a mean over its nearest simulations, at several distances.
_NEIGHBOURS = (3, 12, 48, 192)
_LATTICE_POINTS_PER_SIMULATION, _LEAST_SIDE = 1.5, 11
_TERMS_PER_SIMULATION = 6
# A shape of error with less than this over N of one of N simulations' variance is hardly known.
_BLUR = 25


class Layout(NamedTuple):
    """The sizes of `Curves`. `importance` (G,) says whose error to keep most faithfully."""

    degrees: np.ndarray
    components: int
    rank: int
    anchors: int
    importance: np.ndarray
    side: int = _LEAST_SIDE
    bases: tuple[np.ndarray, ...] = ()  # as `Candidates` takes them


def sample_positions(cells: int) -> np.ndarray:
    return np.linspace(0, cells, cells * SAMPLES_PER_CELL + 1)


@cache
def splines(cells: int) -> np.ndarray:
    """From a curve's coefficients to its samples, (samples, cells + 3)."""
    return BSpline.design_matrix(sample_positions(cells), np.arange(-3.0, cells + 4), 3).toarray()


@cache
def _spline_fit(cells: int) -> np.ndarray:
    return np.linalg.pinv(splines(cells))


def degrees_for(simulations: int, costs: tuple[float, ...], most_terms: int) -> np.ndarray:
    """The lowest terms, with a degree along each axis counted at its cost."""
    degrees = np.array(list(itertools.product(range(25), repeat=len(costs))))
    order = np.argsort(np.linalg.norm(degrees * costs, 1.2, axis=1), kind="stable")
    return degrees[order[: min(most_terms, _TERMS_PER_SIMULATION * simulations)]]


def side_for(simulations: int, dimension: int) -> int:
    return max(
        _LEAST_SIDE, round((_LATTICE_POINTS_PER_SIMULATION * simulations) ** (1 / dimension))
    )


def lattice(side: int, dimension: int) -> np.ndarray:
    return np.array(list(itertools.product(np.linspace(-1, 1, side), repeat=dimension)))


def hats(samples: int, anchors: int) -> np.ndarray:
    """(anchors, samples): each anchor's share in the scale at each sample."""
    at_anchors = np.linspace(0, samples - 1, anchors)
    return np.array([np.interp(np.arange(samples), at_anchors, row) for row in np.eye(anchors)])


def train_curves(
    points: np.ndarray, values: np.ndarray, layout: Layout, known: np.ndarray | None = None
) -> Arrays:
    """The arrays of `Curves`, from `values` (simulations, G, W, samples) at `sample_positions`.

    `known` (simulations, G) says who has each group. One that none has is zero, with no error.
    """
    count, groups, width, samples = values.shape
    known = np.ones((count, groups), bool) if known is None else known
    nodes = lattice(layout.side, points.shape[1])
    weights = np.zeros((len(layout.degrees), groups, layout.components))
    components = np.zeros((groups, layout.components, width, samples // SAMPLES_PER_CELL + 3))
    log_scales, standardised = np.zeros((len(nodes), groups, layout.anchors)), np.zeros_like(values)
    for rows in np.unique(known[:, known.any(axis=0)], axis=1).T:
        candidates = Candidates(points[rows], layout.degrees, layout.bases)
        for group in np.flatnonzero((rows == known.T).all(axis=1)):
            fit, weights[:, group], components[group], residuals = _fit_group(
                candidates, values[rows, group], layout.components
            )
            variance, residuals = _local_variance(points[rows], residuals, nodes, layout.anchors)
            log_scales[:, group] = 0.5 * np.log(variance * fit.variance(nodes)[:, None])
            standardised[rows, group] = residuals / np.sqrt(len(residuals))
    # The regression's variances are in an arbitrary unit, which half precision may not hold.
    typical = log_scales.mean(axis=(0, 2))
    standardised *= np.exp(typical)[:, None, None]
    log_scales -= typical[:, None]
    return {
        "degrees": layout.degrees,
        "weights": shortened(weights, 32),
        "components": shortened(components, 32),
        "errors": error_factor(standardised, layout, _unseen(standardised, layout)),
        "log_scales": log_scales.reshape(*[layout.side] * points.shape[1], groups, -1).astype("f2"),
    }


def _fit_group(
    candidates: Candidates, values: np.ndarray, count: int
) -> tuple[Regression, np.ndarray, np.ndarray, np.ndarray]:
    """Weights, components, and each held-out error as served, over the size expected of it."""
    simulations, width, samples = values.shape
    cells = samples // SAMPLES_PER_CELL
    coefficients = (values @ _spline_fit(cells).T).reshape(simulations, -1)
    fit = candidates.likeliest(coefficients)
    missed, variance = fit.held_out(coefficients)

    # Measured in units of the regression's own error, what the components drop hardly counts.
    unit = np.sqrt(np.mean(missed.reshape(simulations, width, -1) ** 2, axis=(0, 1)))
    unit = np.tile(np.maximum(unit, 1e-9 * unit.max() + 1e-100), width)
    *_, directions = np.linalg.svd(fit.explained(coefficients) / unit, full_matrices=False)
    kept = np.zeros((count, len(unit)))
    kept[: len(directions)] = directions[:count]
    into, out_of = kept.T / unit[:, None], kept * unit
    served = ((coefficients - missed) @ into @ out_of).reshape(simulations, width, -1)
    residuals = (values - served @ splines(cells).T) / np.sqrt(variance)[:, None, None]
    return fit, fit.weights(coefficients @ into), out_of.reshape(count, width, -1), residuals


def _local_variance(
    points: np.ndarray, residuals: np.ndarray, nodes: np.ndarray, anchors: int
) -> tuple[np.ndarray, np.ndarray]:
    """Relative variances (nodes, anchors), and the residuals over the scale from the others."""
    simulations, shape = len(points), hats(residuals.shape[-1], anchors)
    squares = np.sum(residuals**2, axis=1)
    power = squares / np.maximum(squares.mean(axis=0), 1e-300) @ (shape.T / shape.sum(axis=1))
    power += 1e-12
    counts = sorted({min(count, simulations - 1) for count in _NEIGHBOURS})
    tree = KDTree(points)

    def local_means(nearest: np.ndarray) -> np.ndarray:
        return np.array([power[nearest[:, :count]].mean(axis=1) for count in counts])

    from_others = local_means(tree.query(points, counts[-1] + 1)[1][:, 1:])
    shares = _best_shares(from_others, power)
    variance = np.einsum("ka,kna->na", shares, from_others)
    at_nodes = np.einsum("ka,kna->na", shares, local_means(tree.query(nodes, counts[-1])[1]))
    return at_nodes, residuals / (np.sqrt(variance) @ shape)[:, None]


def _best_shares(candidates: np.ndarray, power: np.ndarray) -> np.ndarray:
    """The blend (K, anchors) of variances (K, N, anchors) under which `power` is likeliest."""
    shares = np.full(candidates.shape[::2], 1 / len(candidates))
    for _ in range(100):
        variance = np.einsum("ka,kna->na", shares, candidates)
        pull = np.sum(candidates * power / variance**2, axis=1)
        shares *= np.sqrt(pull / np.sum(candidates / variance, axis=1))
    return shares


def _sizes(errors: np.ndarray) -> np.ndarray:
    return np.maximum(np.sqrt(np.einsum("ngws,ngws->gs", errors, errors)), 1e-150)[:, None]


def _unseen(errors: np.ndarray, layout: Layout) -> np.ndarray:
    """Stand-ins for the shapes of error that a few simulations are too few to show.

    A new simulation's error has a part that no sum of these can make, as each of these has against
    the others. Those parts, times slow waves, have the right size and smoothness in new shapes.
    """
    count, groups, _, samples = errors.shape
    if count > 4 * layout.rank:
        return errors[:0]
    rows = (errors * (layout.importance[:, None, None] / _sizes(errors))).reshape(count, -1)
    gram = rows @ rows.T
    inverse = np.linalg.inv(gram + (_BLUR * np.trace(gram) / count**2 + 1e-100) * np.eye(count))
    own = np.tensordot(inverse / np.diag(inverse)[:, None], errors, 1)
    start, turns = np.random.default_rng(0).random((2, 2, count, groups, 1, 1))
    waves = np.cos(2 * np.pi * (start + 2 * turns * np.linspace(0, 1, samples)))
    return np.concatenate(waves * own)


def error_factor(errors: np.ndarray, layout: Layout, more: np.ndarray) -> np.ndarray:
    """(G, samples, W, R), with the whole variance at every sample and the leading correlations.

    The covariance is the sum of the outer products of `errors` and `more`, (N, G, W, samples).
    """
    rows = np.concatenate([errors, more])
    size = _sizes(rows)
    rows *= layout.importance[:, None, None] / size
    rows = rows.reshape(len(rows), -1)
    if len(rows) > 12 * layout.rank:
        # A fixed start makes the result repeatable.
        _, sizes, directions = svds(rows, layout.rank, v0=np.ones(min(rows.shape)))
        leading = (directions.T * sizes)[:, np.argsort(-sizes)]
    else:
        leading = rows.T @ np.linalg.eigh(rows @ rows.T)[1][:, : -layout.rank - 1 : -1]
    factor = np.pad(leading, [(0, 0), (0, layout.rank - leading.shape[1])])
    factor = factor.reshape(*errors.shape[1:], -1)
    kept = np.maximum(np.sqrt(np.sum(factor**2, axis=(1, 3))), 1e-100)[:, None]
    return shortened((factor * (size / kept)[..., None]).swapaxes(1, 2).astype(np.float32), 12)
