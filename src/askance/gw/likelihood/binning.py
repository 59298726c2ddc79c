"""Summing the data, once, into what a fast likelihood needs at its nodes."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
from scipy.interpolate import BSpline, make_interp_spline
from scipy.linalg import block_diag
from scipy.sparse.linalg import splu

from askance.arrays import in_numpy, on_host
from askance.gw.data.samples import TimeSamples
from askance.gw.likelihood.binned import BinnedLikelihood, Frozen, Stationary
from askance.gw.likelihood.compressed import CompressedLikelihood
from askance.gw.likelihood.dense import DenseLikelihood, solved_rows
from askance.gw.likelihood.node_choice import DEGREE, Grid
from askance.gw.likelihood.nodes import NodeLikelihood
from askance.gw.waveform.pairs import Pair
from askance.gw.waveform.signal import Point

# Empty directions are added up to a multiple of this, so that fewer sizes are compiled.
_ROUND_DIRECTIONS = 16


def bin_likelihood(dense: DenseLikelihood, grid: Grid, best_fit: Point | None) -> NodeLikelihood:
    """A varying diagonal error is expanded about `best_fit`."""
    is_correlated = dense.form == "correlated"
    common: dict[str, Any] = {
        "signal": dense.signal,
        "nodes": grid.nodes,
        "distortions": dense.distortions,
        "bases": tuple(x.basis(grid.nodes.frequency) for x in dense.distortions),
        "varies": np.asarray(not dense.frozen) if is_correlated else None,
    }
    directions = dense.errors.shape[-1] if is_correlated else 0
    error = np.zeros((0, *dense.weights.shape), complex)
    if is_correlated and dense.frozen:
        error = in_numpy(dense.signal.error, dense.frozen, dense.frequency)
    if dense.samples:
        own = _in_time(dense, grid, error, directions)
        return jax.device_put(CompressedLikelihood(**common, **own))
    own = _in_frequency(dense, grid, error, directions, best_fit)
    return jax.device_put(BinnedLikelihood(**common, **own))


def _reference(dense: DenseLikelihood, grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The delays (D, F), the distinct carriers (M, F), and which of them each component has."""
    delays = np.exp(-2j * np.pi * np.outer(grid.nodes.arrivals, dense.frequency))
    _, first, which = np.unique(
        dense.signal.waveform.orders, return_index=True, return_inverse=True
    )
    return delays, np.exp(1j * grid.phase[first]), which


def _in_frequency(
    dense: DenseLikelihood, grid: Grid, error: np.ndarray, directions: int, best_fit: Point | None
) -> dict[str, Any]:
    signal, data, weights = dense.signal, np.asarray(dense.data), np.asarray(dense.weights)
    onto_nodes = _Summation(np.asarray(dense.frequency), grid.nodes.frequency)
    delays, carriers, which = _reference(dense, grid)

    def against(series: np.ndarray) -> np.ndarray:
        """Weights (D, J, N) that give the inner product of `series` with a component."""
        return onto_nodes((weights * np.conj(series) * delays)[:, None] * carriers)[:, which]

    # The distortions' prior enters through its inverse, which spares two products a point.
    correlation = block_diag(np.zeros((0, 0)), *(x.correlation for x in dense.distortions))
    constant, stationary = -np.linalg.slogdet(correlation)[1] / 2, None
    if dense.form == "diagonal":
        centre = dense.frozen or best_fit
        assert centre is not None
        excess = weights * in_numpy(signal.error_power, centre, dense.frequency) / 2
        constant += np.sum(weights * np.abs(data) ** 2 * excess / (1 + excess)) / 2
        constant -= np.log1p(excess).sum()
        weights = weights / (1 + excess)
        if dense.frozen is None:
            residual = data - in_numpy(signal.strain, centre, dense.frequency)
            squares = weights * np.abs(residual) ** 2
            power = in_numpy(signal.error_power, centre, grid.nodes.frequency)
            slope = onto_nodes(weights / 2 * (squares / 2 - 1)).real
            stationary = Stationary(power, slope)
    data_weights = against(data)
    gram, with_data = np.zeros((directions, directions)), np.zeros(directions)
    by_column = np.zeros((directions, *data_weights.shape), complex)
    if len(error):
        weighted = np.conj(error * weights).reshape(len(error), -1)
        gram, with_data = weighted @ error.reshape(len(error), -1).T, weighted @ data.ravel()
        by_column = np.stack([against(column) for column in error])
    pairs = np.stack([onto_nodes(weights[:, None] * (np.conj(x) * carriers)) for x in carriers], 1)
    return {
        "data_weights": Pair.of(data_weights),
        "pair_weights": Pair.of(pairs[:, which][:, :, which]),
        "constant": np.asarray(constant),
        "excess_precision": np.linalg.inv(correlation) - np.eye(len(correlation)),
        "frozen": Frozen(gram.real, with_data.real, Pair.of(by_column)),
        "stationary": stationary,
    }


def _in_time(
    dense: DenseLikelihood, grid: Grid, error: np.ndarray, directions: int
) -> dict[str, Any]:
    assert dense.samples
    delays, carriers, which = _reference(dense, grid)
    count, log_nodes = len(grid.nodes.frequency), np.log(grid.nodes.frequency)
    splines = make_interp_spline(log_nodes, np.eye(count), DEGREE)(np.log(dense.frequency)).T
    # In units of how large each value gets, a weak direction is one that no signal excites.
    sizes = np.stack([grid.sizes[which == m].sum(axis=0) for m in range(len(carriers))])
    sizes = np.maximum(sizes, 1e-4 * sizes.max(axis=1, keepdims=True) + 1e-9 * sizes.max())
    shapes = (
        (size[:, None] * splines * carrier)[:, None] * delays
        for size, carrier in zip(sizes, carriers, strict=True)
    )
    coordinates, data = _compress(dense.samples, shapes, error, (grid.tolerance / 10) ** 2)
    rows = 2 * count * len(carriers)
    by_carrier = [
        x[:rows].reshape(len(carriers), 2 * count, -1) / np.tile(sizes, 2)[..., None]
        for x in coordinates
    ]
    orders = np.unique(dense.signal.waveform.orders).tolist()
    frozen = np.hstack([x[rows:] for x in coordinates])
    return {
        "projections": tuple(dict(zip(orders, x, strict=True)) for x in by_carrier),
        "data": data,
        "frozen": frozen if len(error) else np.zeros((directions, len(data))),
        "roots": tuple(np.linalg.cholesky(x.correlation) for x in dense.distortions),
    }


def _compress(
    samples: TimeSamples, shapes: Iterable[np.ndarray], extra: np.ndarray, least: float
) -> tuple[list[np.ndarray], np.ndarray]:
    """For each detector, the coordinates (rows, P) of some series, and those of the data (D P,).

    The rows are each (N, D, F) of `shapes`, then i times it, and last `extra` (K, D, F).
    Directions in which their squared norm is under `least` are dropped.
    """
    samples = on_host(samples)
    series = [samples.of(unit * x) for x in shapes for unit in (1, 1j)]
    if len(extra):
        series.append(samples.of(extra))
    solved = np.concatenate([solved_rows(samples.noise, x) for x in series])
    arrays = np.concatenate(series), solved, samples.values
    coordinates, data = [], []
    for rows, weighted, values in zip(
        *(np.split(x, len(samples.transfer), -1) for x in arrays), strict=True
    ):
        powers, directions = np.linalg.eigh(rows @ weighted.T)
        kept = powers > max(least, 1e-14 * powers[-1])
        directions, sizes = directions[:, kept], np.sqrt(powers[kept])
        padding = 0, -len(sizes) % _ROUND_DIRECTIONS
        coordinates.append(np.pad(directions * sizes, [(0, 0), padding]))
        data.append(np.pad(weighted @ values @ directions / sizes, padding))
    return coordinates, np.concatenate(data)


class _Summation:
    """Turns weights on every frequency into weights on the nodes of a spline."""

    def __init__(self, frequency: np.ndarray, nodes: np.ndarray) -> None:
        knots = make_interp_spline(np.log(nodes), nodes, DEGREE).t
        self._basis = BSpline.design_matrix(np.log(frequency), knots, DEGREE).T.tocsr()
        at_nodes = BSpline.design_matrix(np.log(nodes), knots, DEGREE)
        self._solver = splu(at_nodes.T.tocsc().astype(complex))

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        columns = weights.reshape(-1, weights.shape[-1]).T
        summed = self._solver.solve((self._basis @ columns).astype(complex))
        return summed.T.reshape(*weights.shape[:-1], -1)
