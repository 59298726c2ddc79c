"""Choosing the frequencies at which a fast likelihood computes the waveform."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.likelihood.examples import Examples, candidates, modes_at
from askance.gw.likelihood.nodes import Nodes

DEGREE, _FIRST_NODES = 5, 14
# Each number of nodes is compiled anew. Fits that come in numbers take the coarser classes.
_NODES, _ROUND_NODES = range(16, 769, 16), (64, 96, 128, 192, 256, 384, 512, 768)
# Steps of phase between nodes, in radians, that a spline follows to a few parts in a million.
_HARMLESS_STEP = 0.25


class Grid(NamedTuple):
    nodes: Nodes
    phase: np.ndarray  # (J, F), the reference's at every frequency
    sizes: np.ndarray  # (J, N), the largest of the examples' values
    tolerance: float
    is_rounded: bool
    slack: float


def rounded_up(count: int, sizes: Sequence[int] = _ROUND_NODES) -> int:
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
        spare = rounded_up(len(rows) + is_short, _ROUND_NODES if is_rounded else _NODES) - len(rows)
        if is_short and not is_rounded:
            spare = len(rows)
        if not (split := split[np.argsort(-variance[split])][:spare]).size:
            break
        rows = np.union1d(rows, (rows[:-1] + rows[1:])[split] // 2)
    return rows
