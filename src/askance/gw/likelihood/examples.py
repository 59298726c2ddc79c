"""The signals that a fast likelihood must serve, on a thinned set of frequencies."""

from typing import Any, NamedTuple

import numpy as np

from askance.arrays import in_numpy
from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.waveform.signal import Point, Signal

EXAMPLES = 32
# Nodes are chosen from about this many of the frequencies, and are at most half of them.
_CANDIDATES = 1500


class Examples(NamedTuple):
    """The first is the reference."""

    points: dict[str, np.ndarray]  # (T,) of the waveform's parameters and geocent_time
    arrivals: np.ndarray  # (T, D), seconds from the trigger
    gains: np.ndarray  # (T, D, J), the size of gain times orientation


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
    """Amplitudes and phases (T, J, rows).

    A correlated error is added as one large draw, whose wiggles the nodes must follow too.
    """
    if is_perturbed := dense.form == "correlated":
        draw = 2 * np.random.default_rng(0).standard_normal((dense.errors.shape[-1], 1))
        dense = dense.with_errors(dense.errors @ draw)
    return in_numpy(_modes, points, dense.signal, np.asarray(dense.frequency)[rows], is_perturbed)


def _modes(point: Point, signal: Signal, frequency: Any, is_perturbed: bool) -> tuple[Any, Any]:
    modes = signal.modes(point, frequency)
    content = modes.content + signal.waveform.error(modes)[0] if is_perturbed else modes.content
    return modes.weight * content.value, modes.phase
