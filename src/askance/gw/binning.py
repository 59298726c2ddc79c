"""Choosing the nodes of a `BinnedLikelihood`, and summing the data into weights on them."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.interpolate import BSpline, make_interp_spline
from scipy.sparse.linalg import splu

from askance.gw.axes import ORDERS
from askance.gw.binned import BinnedLikelihood, Frozen, Stationary, Trust
from askance.gw.dense import DenseLikelihood
from askance.gw.pairs import Pair
from askance.gw.signal import Point, Signal
from askance.inference.parameters import evaluate

_DEGREE, _FIRST_NODES = 5, 14
# Nodes are chosen from about this many of the frequencies, and are at most a third of them.
_CANDIDATES = 1500
# Steps of phase between nodes, in radians, that a spline follows to a few parts in a million.
_HARMLESS_STEP = 0.25


class Examples(NamedTuple):
    """Signals that the nodes must serve. The first is the reference."""

    points: dict[str, np.ndarray]  # (T,) of masses, spins and geocent_time
    arrivals: np.ndarray  # (T, D), seconds from the trigger
    gains: np.ndarray  # (T, D, 7), the size of gain times orientation


class Nodes(NamedTuple):
    frequency: np.ndarray
    trust: Trust


class ModesAt(NamedTuple):
    """Each mode's amplitude and phase, as a pytree for `evaluate`."""

    signal: Signal
    frequency: Array

    def __call__(self, point: Point) -> tuple[Array, Array]:
        modes = self.signal.modes(point, self.frequency)
        return modes.weight * modes.content.value, modes.phase


class Bound(NamedTuple):
    """A method of the dense likelihood's signal on its frequencies, as a pytree for `evaluate`."""

    method: object
    frequency: Array

    def __call__(self, point: Point) -> Array:
        return self.method(point, self.frequency)  # type: ignore[operator]


def candidates(dense: DenseLikelihood, count: int = _CANDIDATES) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies (C,) that thin out upwards, and the weights (D, C) that each stands for."""
    frequency, weights = np.asarray(dense.frequency), np.asarray(dense.weights)
    wanted = np.geomspace(frequency[0], frequency[-1], count)
    rows = np.unique(np.searchsorted(frequency, wanted).clip(max=len(frequency) - 1))
    return frequency[rows], np.add.reduceat(weights, rows, axis=1)


def choose_nodes(dense: DenseLikelihood, examples: Examples, tolerance: float) -> Nodes:
    """Split the worst intervals until the examples' ln L is good to about `tolerance`."""
    frequency, weights = candidates(dense)
    amplitude, phase = evaluate(
        ModesAt(dense.signal, jnp.asarray(frequency)), examples.points, None
    )
    lags = -2 * np.pi * (examples.arrivals - examples.arrivals[0])[..., None] * frequency
    drift = phase - phase[0]
    sizes = examples.gains[..., None] * (amplitude * np.exp(1j * drift))[:, None]
    ratios = np.moveaxis(sizes * np.exp(1j * lags)[:, :, None], -1, 0)  # (C, T, D, 7)
    scale = np.sqrt(weights.max())
    ratios = np.ascontiguousarray(ratios * scale, dtype=np.complex64)
    weights, powers = (weights.T / scale**2)[:, None], np.sum(np.abs(ratios) ** 2, axis=-1)

    x = np.log(frequency)
    rows = np.unique(np.linspace(0, len(x) - 1, _FIRST_NODES).round().astype(int))
    while len(rows) < len(x) // 3:
        spline = make_interp_spline(x[rows], np.eye(len(rows)), _DEGREE)(x).astype(np.float32)
        flat = ratios[rows].view(np.float32).reshape(len(rows), -1)
        missed = (spline @ flat).reshape(*powers.shape, -1) - ratios.view(np.float32)
        # The noise picks up what is missed, and the signal the part that is in step with it.
        noise = np.einsum("ctdj,ctdj->ctd", missed, missed)
        in_step = np.einsum("ctdj,ctdj->ctd", missed, ratios.view(np.float32))
        in_step -= (np.tensordot(spline, powers[rows], 1) - powers) / 2
        noise, in_step = (
            np.add.reduceat(np.sum(weights * part, axis=2), rows[:-1]) for part in (noise, in_step)
        )
        variance = np.mean(noise + in_step**2, axis=1) * (np.diff(rows) > 1)
        if variance.sum() <= tolerance**2:
            break
        worst = variance > variance.max() / 8
        rows = np.union1d(rows, (rows[:-1] + rows[1:])[worst] // 2)
    steps = np.abs(np.diff((drift[:, None, 0] + lags)[..., rows])).max(axis=0)
    loudness = np.sum(weights * powers, axis=(0, 2)).max()
    trust = Trust(jnp.asarray(np.maximum(steps, _HARMLESS_STEP)), jnp.asarray(2.0 * loudness))
    return Nodes(frequency[rows], trust)


def bin_likelihood(
    dense: DenseLikelihood, examples: Examples, nodes: Nodes, best_fit: Point | None
) -> BinnedLikelihood:
    """A varying diagonal error is expanded about `best_fit`."""
    signal, frequency = dense.signal, np.asarray(dense.frequency)
    data, weights = np.asarray(dense.data), np.asarray(dense.weights)
    reference = {name: values[0] for name, values in examples.points.items()}
    _, phase = evaluate(ModesAt(signal, dense.frequency), reference)
    delays = np.exp(-2j * np.pi * np.outer(examples.arrivals[0], frequency))
    carriers = np.exp(1j * phase)
    onto_nodes = _Summation(frequency, nodes.frequency)

    def against(series: np.ndarray) -> np.ndarray:
        """Weights (D, 7, N) that give the inner product of `series` with a mode."""
        return onto_nodes((weights * np.conj(series) * delays)[:, None] * carriers)

    def at(method: object, point: Point, where: Array = dense.frequency) -> np.ndarray:
        return evaluate(Bound(method, where), {k: np.asarray(x) for k, x in point.items()})

    constant, frozen, stationary = 0.0, None, None
    if dense.form == "diagonal":
        centre = dense.frozen or best_fit
        assert centre is not None
        excess = weights * at(signal.error_power, centre) / 2
        constant = np.sum(weights * np.abs(data) ** 2 * excess / (1 + excess)) / 2
        constant -= np.log1p(excess).sum()
        weights = weights / (1 + excess)
        if dense.frozen is None:
            squares = weights * np.abs(data - at(signal.strain, centre)) ** 2
            power = at(signal.error_power, centre, jnp.asarray(nodes.frequency))
            slope = onto_nodes(weights / 2 * (squares / 2 - 1)).real
            stationary = Stationary(jnp.asarray(power), jnp.asarray(slope))
    elif dense.form == "correlated" and dense.frozen:
        error = at(signal.error, dense.frozen)
        weighted = np.conj(error * weights)
        gram, with_data = (
            np.tensordot(weighted, x, 2).real for x in (error.transpose(1, 2, 0), data)
        )
        by_column = Pair.of(np.stack([against(column) for column in error]))
        frozen = Frozen(jnp.asarray(gram), jnp.asarray(with_data), by_column)

    # Modes of one m share their phase.
    _, first, inverse = np.unique(ORDERS, return_index=True, return_inverse=True)
    distinct = carriers[first]
    pairs = np.stack([onto_nodes(weights[:, None] * (np.conj(x) * distinct)) for x in distinct], 1)
    return BinnedLikelihood(
        signal=signal,
        frequency=jnp.asarray(nodes.frequency),
        phase=jnp.asarray(phase[:, np.searchsorted(frequency, nodes.frequency)]),
        arrivals=jnp.asarray(examples.arrivals[0]),
        data_weights=Pair.of(against(data)),
        pair_weights=Pair.of(pairs[:, inverse][:, :, inverse]),
        constant=jnp.asarray(np.float64(constant)),
        trust=nodes.trust,
        varies=dense.form == "correlated" and dense.frozen is None,
        frozen=frozen,
        stationary=stationary,
    )


class _Summation:
    """Turns weights on every frequency into weights on the nodes of a spline."""

    def __init__(self, frequency: np.ndarray, nodes: np.ndarray) -> None:
        knots = make_interp_spline(np.log(nodes), nodes, _DEGREE).t
        self._basis = BSpline.design_matrix(np.log(frequency), knots, _DEGREE).T.tocsr()
        at_nodes = BSpline.design_matrix(np.log(nodes), knots, _DEGREE)
        self._solver = splu(at_nodes.T.tocsc().astype(complex))

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        columns = weights.reshape(-1, weights.shape[-1]).T
        summed = self._solver.solve((self._basis @ columns).astype(complex))
        return summed.T.reshape(*weights.shape[:-1], -1)
