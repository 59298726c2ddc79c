"""Systematics that are smooth in time and wavelength, as a few directions of error."""

import itertools
import math
from collections.abc import Mapping

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.errors import InputError, located
from askance.inference.parameters import Ranges
from askance.lightcurve.bands import as_band
from askance.lightcurve.model import Rows
from askance.lightcurve.systematics import CorrelatedGroup
from askance.surrogate.lookup import cell_corners
from askance.surrogate.regression import matern

# Directions are kept until they hold this share of the variance; the rest counts as independent.
KEPT_VARIANCE = 0.99
LARGEST_RANK = 40
LENGTH_RANGE = (0.01, 100.0)  # dex
MOST_ROWS = 3000
_LOG_LENGTH_STEP = 0.3


class Correlation(eqx.Module):
    """A factor (N, K) of the correlation matrix. What its rows lack of unit length is independent.

    `table` has a factor for each pair of lengths in `nodes`, which holds the sampled ones.
    """

    lengths: tuple[str, ...] = eqx.field(static=True)
    white: str = eqx.field(static=True)
    nodes: tuple[Array, ...]
    table: Array

    def __call__(self, parameters: Mapping[str, Array]) -> Array:
        factor = self.table[0]
        if self.lengths:
            point = [jnp.log(parameters[name]) for name in self.lengths]
            cells, weights, _ = cell_corners(self.nodes, point, ())
            terms = [weight * self.table[cell] for cell, weight in zip(cells, weights, strict=True)]
            factor = sum(terms[1:], terms[0])
        return jnp.sqrt(1 - parameters[self.white]) * factor


def bind_correlation(group: CorrelatedGroup, rows: Rows, ranges: Ranges) -> Correlation:
    *lengths, white = group.parameters
    with located(f"{group.name}: correlation"):
        _check(lengths, white, ranges)
        # Time has no logarithm before the trigger, so those rows stay independent.
        block_of = {band: index for index, bands in enumerate(group.blocks) for band in bands}
        blocks = np.array([block_of.get(name, -1) for name in rows.names])
        members = np.flatnonzero((blocks >= 0) & (rows.time > 0))
        if len(members) > MOST_ROWS:
            raise InputError(f"it takes up to {MOST_ROWS} points, not {len(members)}. Bin them.")
        wavelengths = np.array([as_band(rows.band[i]).effective_wavelength for i in members])
    axes = np.log10([rows.time[members], wavelengths])
    distances = np.abs(axes[:, :, None] - axes[:, None])
    is_same_block = blocks[members, None] == blocks[members]

    nodes = [_nodes(*ranges[name]) for name in lengths]
    kernels = (
        matern(distances[0] / math.exp(time))
        * matern(distances[1] / math.exp(colour))
        * is_same_block
        for time, colour in itertools.product(*nodes)
    )
    # The shortest lengths come first. They need the most directions, which then serve the others.
    shortest = next(kernels)
    power, vectors = np.linalg.eigh(shortest)
    rank = min(int(np.sum(np.cumsum(power[::-1]) < KEPT_VARIANCE * len(members))) + 1, LARGEST_RANK)
    basis = vectors[:, ::-1][:, :rank]
    table = np.zeros((math.prod(map(len, nodes)), len(rows.time), basis.shape[1]))
    for index, kernel in enumerate(itertools.chain([shortest], kernels)):
        table[index, members] = _nystrom_factor(kernel, basis)
    sampled = {name: x for name, x in zip(lengths, nodes, strict=True) if len(x) > 1}
    return Correlation(
        tuple(sampled), white, tuple(map(jnp.asarray, sampled.values())), jnp.asarray(table)
    )


def _nystrom_factor(kernel: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """K Q (Q^T K Q)^(-1/2). It never overstates a variance, and it changes smoothly with K."""
    projected = kernel @ basis
    power, vectors = np.linalg.eigh(basis.T @ projected)
    return projected @ (vectors / np.sqrt(power + 1e-9)) @ vectors.T


def _nodes(low: float, high: float) -> np.ndarray:
    steps = math.ceil(math.log(high / low) / _LOG_LENGTH_STEP)
    return np.linspace(math.log(low), math.log(high), steps + 1)


def _check(lengths: list[str], white: str, ranges: Ranges) -> None:
    for name, (least, most) in {**dict.fromkeys(lengths, LENGTH_RANGE), white: (0, 1)}.items():
        if not least <= ranges[name][0] <= ranges[name][1] <= most:
            raise InputError(f"{name} must lie from {least:g} to {most:g}, and so must its prior.")
