"""Fitting a lattice emulator to a regular grid of simulations, and measuring its error."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from askance.surrogate.alignment import combine, resample
from askance.surrogate.compression import shortened
from askance.surrogate.design import Design
from askance.surrogate.emulator import leading_directions, normalised, typical_cells
from askance.surrogate.geometry import Geometry, HeldOut, schemes
from askance.surrogate.lattice import LatticeEmulator
from askance.surrogate.parameter_error import growths, parameter_error

# Width, in grid steps, of the neighbourhood whose residuals set the error at a point.
NEIGHBOURHOOD = 0.7
# Through its determinant, a variance that changes quickly pulls a fit to where it is small. So that
# between grid values comes from a wider neighbourhood, and is level within each gap.
_WIDER = 3
# No more of the measured variance than this follows the correlations.
SMOOTH_SHARE = 0.65
# Of the variance between grid values, this much remains beside the parameters' error.
KEPT_SHARE = 0.6
_MOST_AXES, _MOST_ROWS, _MOST_NODES = 3, 1000, 8000


def suits_lattice(design: Design) -> bool:
    """A small grid, at least half filled, with two values to leave out on each axis."""
    counts = [len(values) for values in design.values]
    if not len(design.stepped) == len(counts) <= _MOST_AXES or min(counts) < 4:
        return False
    spans_domain = np.allclose([design.points.min(axis=0), design.points.max(axis=0)], design.ends)
    is_small = len(design) <= _MOST_ROWS and math.prod(map(len, _nodes(design))) <= _MOST_NODES
    return spans_domain and is_small and math.prod(counts) <= 2 * len(design)


def build_lattice(
    design: Design, geometry: Geometry, curves: np.ndarray, trusted: np.ndarray, rank: int
) -> LatticeEmulator:
    """`curves` stand for whatever it will be asked for, with `rank` directions of error."""
    from scipy.linalg import block_diag

    nodes, axes = _nodes(design), len(design.names)
    lattice = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(-1, axes)
    process = geometry.process(design.points)
    held_out = [HeldOut.of(process, folds, process.solver) for folds in schemes(design)]
    lattice_steps, row_steps = (_grid_steps(x, design.values) for x in (lattice, design.points))
    nearest = design.snapped(lattice, design.stepped)

    # Next to nothing where the grid has a simulation, and large in a hole.
    at_nearest = process.predict(geometry.inputs(nearest))[1]
    variance_weights, typical_weights, shares, nearby = [], [], [], []
    for index, scheme in enumerate(held_out):
        steps = row_steps[scheme.rows]
        near = _neighbours(lattice_steps, steps)
        if index < axes:
            # The regression says how the error shrinks from a left-out value's double gap to a
            # point in a single one; the residuals nearby say how large it is.
            along = np.where(np.arange(axes) == index, lattice, nearest)
            wanted = np.maximum(process.predict(geometry.inputs(along))[1] - at_nearest, 0)
            claimed, usual = scheme.variance, wanted.mean()
            wanted = KEPT_SHARE * _levelled(wanted, nodes, design.values[index], index)
            nearby.append(near * (lattice != nearest)[:, [index]])
            near = _neighbours(lattice_steps / _WIDER, steps / _WIDER)
        else:
            # Single simulations are left out to measure how far each strays by itself.
            wanted = np.maximum(at_nearest / (near @ scheme.variance), 1)
            claimed, usual = np.ones(len(design)), np.median(scheme.variance)
        variance_weights.append(wanted[:, None] * near / claimed)
        typical_weights.append(claimed[:, None] * _neighbours(steps, steps) / claimed)
        shares.append(np.full(len(steps), usual / len(steps)))

    emulator = LatticeEmulator(
        names=design.names,
        nodes=nodes,
        node_delays=geometry.node_delays(nodes),
        parameters=design.points,
        mean_weights=process.predict(geometry.inputs(lattice))[0].astype(np.float32),
        residual_weights=np.concatenate([x.misses for x in held_out], dtype=np.float32),
        residual_simulation=np.concatenate([x.rows for x in held_out]),
        # Three figures are all that a variance needs, and pack into half the space.
        variance_weights=shortened(np.hstack(variance_weights), 8).astype(np.float32),
        typical_weights=block_diag(*typical_weights).astype(np.float32),
        residual_share=np.concatenate(shares),
        smooth_share=np.array(SMOOTH_SHARE),
        parameter_error=np.empty(0),
    )
    growth = growths(design, geometry, curves, trusted)
    return replace(
        emulator,
        smooth_share=_smooth_share(emulator, curves, trusted, max(rank - axes, 1)),
        parameter_error=parameter_error(emulator, curves, trusted, nearby, growth),
    )


def _smooth_share(
    emulator: LatticeEmulator, curves: np.ndarray, trusted: np.ndarray, rank: int
) -> np.ndarray:
    """Near a simulation the error is mostly its own noise, which is rougher than between them."""
    cells, is_single = (
        typical_cells(trusted),
        np.arange(-len(emulator.residual_share), 0) >= -len(curves),
    )
    aligned = emulator.align(curves, curves)
    scores = emulator.scores(aligned, curves.shape[-1])
    basis = np.linalg.qr(leading_directions(scores, cells, rank).reshape(-1, rank)[cells])[0]

    def captured(rows: np.ndarray) -> float:
        part = normalised(scores[rows], np.ones(rows.sum())).reshape(rows.sum(), -1)[:, cells]
        return np.sum((part @ basis) ** 2) / (np.sum(part**2) + 1e-30)

    delay = emulator.delay(emulator.parameters[emulator.residual_simulation])
    squares = resample(aligned.squares, delay, curves.shape[-1])
    squares = squares.reshape(len(squares), -1)[:, cells].clip(1e-20)
    weights = emulator.variance_weights
    own = np.median(weights @ (squares * is_single[:, None]) / (weights @ squares), axis=1)
    roughness = max(1 - captured(is_single) / (captured(np.ones_like(is_single)) + 1e-30), 0)
    return SMOOTH_SHARE * (1 - roughness * own)


def coarseness(
    emulator: LatticeEmulator, design: Design, geometry: Geometry, curves: np.ndarray
) -> float:
    """The typical error of reading between the lattice's points, over the error that it states."""
    from scipy.interpolate import RegularGridInterpolator

    points, no_doubt = design.spread_points(100), np.zeros_like(curves)
    table = emulator.tabulate(curves, no_doubt)
    table = table.reshape(*map(len, emulator.nodes), *table.shape[1:])
    served = RegularGridInterpolator(emulator.nodes, table, bounds_error=False, fill_value=None)
    weights = geometry.process(design.points).predict(geometry.inputs(points))[0]
    mean, variance = np.moveaxis(served(points), -1, 0)
    error = mean - combine(weights, emulator.align(curves, no_doubt).curves)
    return float(np.median(np.abs(error) / np.sqrt(variance / KEPT_SHARE + 0.002**2)))


def _nodes(design: Design) -> tuple[np.ndarray, ...]:
    """The grid's values, with every gap cut up: the error between them needs a place."""
    nodes = []
    for values in design.values:
        gaps = np.diff(values)
        pieces = (
            np.ceil(gaps / max(np.median(gaps) / 2, gaps.sum() / 10) - 1e-3).clip(2).astype(int)
        )
        cuts = zip(values[:-1], values[1:], pieces, strict=True)
        nodes.append(np.hstack([*(np.linspace(a, b, n + 1)[:-1] for a, b, n in cuts), values[-1]]))
    return tuple(nodes)


def _levelled(
    variance: np.ndarray, nodes: tuple[np.ndarray, ...], values: np.ndarray, axis: int
) -> np.ndarray:
    """On the lattice: the greatest in each gap between `values`, at all of that gap's nodes."""
    levelled = variance.reshape(*map(len, nodes)).copy()
    along = np.moveaxis(levelled, axis, 0)
    for low, high in pairwise(values):
        inside = (nodes[axis] > low) & (nodes[axis] < high)
        along[inside] = along[inside].max(axis=0)
    return levelled.ravel()


def _grid_steps(points: np.ndarray, values: list[np.ndarray]) -> np.ndarray:
    return np.column_stack(
        [np.interp(x, grid, np.arange(len(grid))) for x, grid in zip(points.T, values, strict=True)]
    )


def _neighbours(steps: np.ndarray, other_steps: np.ndarray) -> np.ndarray:
    """Rows that average over the other points nearby."""
    from scipy.spatial.distance import cdist

    squares = cdist(steps, other_steps, "sqeuclidean")
    weights = np.exp(-0.5 * (squares - squares.min(axis=1, keepdims=True)) / NEIGHBOURHOOD**2)
    weights[weights < 0.01] = 0
    return weights / weights.sum(axis=1, keepdims=True)
