"""Choosing the frequencies at which a fast likelihood computes the waveform."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jax import Array
from scipy.interpolate import make_interp_spline

from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.likelihood.nodes import Nodes
from askance.gw.waveform.signal import Point, Signal
from askance.inference.parameters import evaluate

DEGREE, EXAMPLES, _FIRST_NODES = 5, 32, 14
# Nodes are chosen from about this many of the frequencies, and are at most half of them.
_CANDIDATES = 1500
_ROUND_NODES = (64, 96, 128, 192, 256, 384, 512, 768)
# Steps of phase between nodes, in radians, that a spline follows to a few parts in a million.
_HARMLESS_STEP = 0.25


class Examples(NamedTuple):
    """Signals that the nodes must serve. The first is the reference."""

    points: dict[str, np.ndarray]  # (T,) of the waveform's parameters and geocent_time
    arrivals: np.ndarray  # (T, D), seconds from the trigger
    gains: np.ndarray  # (T, D, J), the size of gain times orientation


class Grid(NamedTuple):
    nodes: Nodes
    phase: np.ndarray  # (J, F), the reference's at every frequency
    sizes: np.ndarray  # (J, N), the largest of the examples' values
    tolerance: float
    is_rounded: bool
    slack: float


class ModesAt(NamedTuple):
    """Each mode's amplitude and phase, as a pytree for `evaluate`.

    With `is_perturbed`, the first direction of the model's error is added.
    """

    signal: Signal
    frequency: Any
    is_perturbed: bool = False

    @classmethod
    def of(cls, dense: DenseLikelihood) -> "ModesAt":
        """With a large draw of the error, whose wiggles the nodes must follow too."""
        if dense.form != "correlated":
            return cls(dense.signal, dense.frequency)
        errors = dense.errors
        draw = 2 * np.random.default_rng(0).standard_normal((errors.shape[-1], 1))
        return cls(dense.with_errors(errors @ draw).signal, dense.frequency, True)

    def __call__(self, point: Point) -> tuple[Array, Array]:
        modes = self.signal.modes(point, self.frequency)
        content = modes.content
        if self.is_perturbed:
            content += self.signal.waveform.error(modes)[0]
        return modes.weight * content.value, modes.phase


class Bound(NamedTuple):
    """A method of a signal on some frequencies, as a pytree for `evaluate`."""

    method: Any
    frequency: Any

    def __call__(self, point: Point) -> Array:
        return self.method(point, self.frequency)


def candidates(dense: DenseLikelihood, count: int = _CANDIDATES) -> tuple[np.ndarray, np.ndarray]:
    """Rows (C,) of frequencies that thin out upwards, and the weights (D, C) they stand for."""
    frequency, weights = np.asarray(dense.frequency), np.asarray(dense.weights)
    if dense.samples:
        # A window's noise is finite wherever the filter passes anything.
        passed = np.abs(np.asarray(dense.samples.transfer)) ** 2
        passed /= passed.max()
        least = np.where(passed > 0.99, weights, np.inf)[:, frequency > 1.6 * frequency[0]].min(
            axis=1
        )
        weights = np.maximum(weights, np.where(np.isfinite(least), least, 0)[:, None] * passed)
    wanted = np.geomspace(frequency[0], frequency[-1], count)
    rows = np.unique(np.searchsorted(frequency, wanted).clip(max=len(frequency) - 1))
    return rows, np.add.reduceat(weights, rows, axis=1)


def modes_at(dense: DenseLikelihood, points: Point, rows: Any) -> tuple[np.ndarray, np.ndarray]:
    """Amplitudes and phases (T, J, rows). On all frequencies first, which compiles only once."""
    function, count = ModesAt.of(dense), len(points["geocent_time"])
    each = (
        evaluate(function, {k: x[i] for k, x in points.items()}, hastily=True) for i in range(count)
    )
    amplitude, phase = zip(*((a[:, rows], p[:, rows]) for a, p in each), strict=True)
    return np.array(amplitude), np.array(phase)


def rounded_up(count: int, sizes: Sequence[int] = _ROUND_NODES) -> int:
    """Each size is compiled anew, so there are few."""
    return next((size for size in sizes if size >= count), count)


def choose_nodes(
    dense: DenseLikelihood,
    examples: Examples,
    tolerance: float,
    is_rounded: bool = False,
    slack: float = 1.0,
) -> Grid:
    """Split the worst intervals until the examples' ln L is good to about `slack * tolerance`.

    Examples that are spread far wider than the posterior can be given some `slack`.
    """
    bins, weights = candidates(dense)
    frequency = np.asarray(dense.frequency)[bins]
    first = {name: values[:1] for name, values in examples.points.items()}
    whole_amplitude, reference = (x[0] for x in modes_at(dense, first, slice(None)))
    if not (has_phases := dense.signal.waveform.orders.any()):
        reference = np.tile(np.angle(whole_amplitude[0]), (len(reference), 1))
    amplitude, phase = modes_at(dense, examples.points, bins)
    lags = -2 * np.pi * (examples.arrivals - examples.arrivals[0])[..., None] * frequency
    drift = phase - reference[:, bins]
    sizes = examples.gains[..., None] * (amplitude * np.exp(1j * drift))[:, None]
    ratios = np.moveaxis(sizes * np.exp(1j * lags)[:, :, None], -1, 0)  # (C, T, D, J)
    rows = _refine(np.log(frequency), ratios, weights, slack * tolerance, is_rounded)

    powers = np.abs(ratios) ** 2
    steps = np.abs(np.diff((drift[:, None, 0] + lags)[..., rows])).max(axis=0)
    shares = np.add.reduceat(np.sum(weights.T * powers[:, 0, :, 0], axis=1), rows)
    centred = frequency[rows] - np.average(frequency[rows], weights=shares)
    nodes = Nodes(
        frequency=frequency[rows],
        phase=reference[:, bins[rows]],
        arrivals=examples.arrivals[0],
        delay_weights=shares * centred / (2 * np.pi * np.sum(shares * centred**2)),
        # A waveform that does not tell its phases cannot be known to be near the reference.
        steps=np.maximum(steps, _HARMLESS_STEP) if has_phases else np.full_like(steps, np.nan),
        loudness=2 * np.einsum("dc,ctdj->t", weights, powers).max(),
    )
    largest = np.sqrt(powers[rows].max(axis=(1, 2))).T
    return Grid(nodes, reference, largest, tolerance, is_rounded, slack)


def _refine(
    x: np.ndarray, ratios: np.ndarray, weights: np.ndarray, tolerance: float, is_rounded: bool
) -> np.ndarray:
    unit = weights.max()
    parts = np.ascontiguousarray(ratios * np.sqrt(unit), dtype=np.complex64).view(np.float32)
    weights, powers = (weights.T / unit)[:, None], np.einsum("ctdj,ctdj->ctd", parts, parts)
    rows = np.unique(np.linspace(0, len(x) - 1, _FIRST_NODES).round().astype(int))
    while len(rows) < len(x) // 2:
        spline = make_interp_spline(x[rows], np.eye(len(rows)), DEGREE)(x).astype(np.float32)
        missed = np.tensordot(spline, parts[rows], 1) - parts
        # The noise picks up what is missed, and the signal the part that is in step with it.
        noise = np.einsum("ctdj,ctdj->ctd", missed, missed)
        in_step = np.einsum("ctdj,ctdj->ctd", missed, parts)
        in_step -= (np.tensordot(spline, powers[rows], 1) - powers) / 2
        noise, in_step = (
            np.add.reduceat(np.sum(weights * part, axis=2), rows[:-1]) for part in (noise, in_step)
        )
        variance = np.mean(noise + in_step**2, axis=1) * (np.diff(rows) > 1)
        split = np.flatnonzero(variance > variance.max() / 8)
        is_short = bool(variance.sum() > tolerance**2)
        spare = rounded_up(len(rows) + is_short) - len(rows) if is_rounded else is_short * len(rows)
        if not (split := split[np.argsort(-variance[split])][:spare]).size:
            break
        rows = np.union1d(rows, (rows[:-1] + rows[1:])[split] // 2)
    return rows
