"""Summing the data, once, into what a fast likelihood needs at its nodes."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.interpolate import BSpline, make_interp_spline
from scipy.linalg import block_diag
from scipy.sparse.linalg import splu

from askance.gw.likelihood.binned import BinnedLikelihood, Frozen, Stationary
from askance.gw.likelihood.compressed import CompressedLikelihood, compress
from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.likelihood.node_choice import DEGREE, Bound, Grid
from askance.gw.likelihood.nodes import NodeLikelihood
from askance.gw.waveform.pairs import Pair
from askance.gw.waveform.signal import Point
from askance.inference.parameters import evaluate


def bin_likelihood(dense: DenseLikelihood, grid: Grid, best_fit: Point | None) -> NodeLikelihood:
    """A varying diagonal error is expanded about `best_fit`."""
    common = {
        "signal": dense.signal,
        "nodes": jax.tree.map(jnp.asarray, grid.nodes),
        "distortions": dense.distortions,
        "bases": tuple(jnp.asarray(x.basis(grid.nodes.frequency)) for x in dense.distortions),
        "varies": dense.form == "correlated" and dense.frozen is None,
    }
    error = np.zeros((0, *dense.weights.shape), complex)
    if dense.form == "correlated" and dense.frozen:
        error = _at(dense.signal.error, dense.frequency, dense.frozen)
    if dense.samples:
        return CompressedLikelihood(**common, **_in_time(dense, grid, error))
    return BinnedLikelihood(**common, **_in_frequency(dense, grid, error, best_fit))


def _at(method: Any, frequency: Any, point: Point) -> np.ndarray:
    return evaluate(
        Bound(method, frequency), {k: np.asarray(x) for k, x in point.items()}, hastily=True
    )


def _reference(dense: DenseLikelihood, grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The delays (D, F), the distinct carriers (M, F), and which of them each component has."""
    delays = np.exp(-2j * np.pi * np.outer(grid.nodes.arrivals, dense.frequency))
    _, first, which = np.unique(
        dense.signal.waveform.orders, return_index=True, return_inverse=True
    )
    return delays, np.exp(1j * grid.phase[first]), which


def _in_frequency(
    dense: DenseLikelihood, grid: Grid, error: np.ndarray, best_fit: Point | None
) -> dict[str, Any]:
    signal, data, weights = dense.signal, np.asarray(dense.data), np.asarray(dense.weights)
    onto_nodes = _Summation(np.asarray(dense.frequency), grid.nodes.frequency)
    delays, carriers, which = _reference(dense, grid)

    def against(series: np.ndarray) -> np.ndarray:
        """Weights (D, J, N) that give the inner product of `series` with a component."""
        return onto_nodes((weights * np.conj(series) * delays)[:, None] * carriers)[:, which]

    # The distortions' prior enters through its inverse, which spares two products a point.
    correlation = block_diag(np.zeros((0, 0)), *(x.correlation for x in dense.distortions))
    constant, frozen, stationary = -np.linalg.slogdet(correlation)[1] / 2, None, None
    if dense.form == "diagonal":
        centre = dense.frozen or best_fit
        assert centre is not None
        excess = weights * _at(signal.error_power, dense.frequency, centre) / 2
        constant += np.sum(weights * np.abs(data) ** 2 * excess / (1 + excess)) / 2
        constant -= np.log1p(excess).sum()
        weights = weights / (1 + excess)
        if dense.frozen is None:
            squares = weights * np.abs(data - _at(signal.strain, dense.frequency, centre)) ** 2
            power = _at(signal.error_power, grid.nodes.frequency, centre)
            slope = onto_nodes(weights / 2 * (squares / 2 - 1)).real
            stationary = Stationary(jnp.asarray(power), jnp.asarray(slope))
    if len(error):
        weighted = np.conj(error * weights).reshape(len(error), -1)
        gram, with_data = weighted @ error.reshape(len(error), -1).T, weighted @ data.ravel()
        by_column = Pair.of(np.stack([against(column) for column in error]))
        frozen = Frozen(jnp.asarray(gram.real), jnp.asarray(with_data.real), by_column)
    pairs = np.stack([onto_nodes(weights[:, None] * (np.conj(x) * carriers)) for x in carriers], 1)
    return {
        "data_weights": Pair.of(against(data)),
        "pair_weights": Pair.of(pairs[:, which][:, :, which]),
        "constant": jnp.asarray(np.float64(constant)),
        "excess_precision": jnp.asarray(np.linalg.inv(correlation) - np.eye(len(correlation))),
        "frozen": frozen,
        "stationary": stationary,
    }


def _in_time(dense: DenseLikelihood, grid: Grid, error: np.ndarray) -> dict[str, Any]:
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
    coordinates, data = compress(dense.samples, shapes, error, (grid.tolerance / 10) ** 2)
    rows = 2 * count * len(carriers)
    by_carrier = [
        x[:rows].reshape(len(carriers), 2 * count, -1) / np.tile(sizes, 2)[..., None]
        for x in coordinates
    ]
    return {
        "projections": tuple(tuple(jnp.asarray(x[m]) for m in which) for x in by_carrier),
        "data": jnp.asarray(data),
        "frozen": jnp.asarray(np.hstack([x[rows:] for x in coordinates])),
        "roots": tuple(jnp.asarray(np.linalg.cholesky(x.correlation)) for x in dense.distortions),
    }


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
