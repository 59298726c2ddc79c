"""A continuous map of the unit cube onto itself, which gives a tabulated density."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.arrays import stored
from askance.surrogate.curves import Cell

# The shares of each axis's draws, and of its cells, that ignore the table.
_BLIND_DRAWS, _BLIND_CELLS = 0.04, 0.25
# This share of the table is at a quarter of the power, which gives it heavy tails.
_WIDE = 0.1

LogDensity = Callable[[list[np.ndarray], float], np.ndarray]


class CubeWarp(NamedTuple):
    """Each axis is drawn given those before it.

    `edges[a]` (n_a + 1,) bound the cells. `passed[a]` (n_0, ..., n_a + 1) has the chance to lie
    below each edge, at the middle of each cell of the earlier axes.
    """

    edges: tuple[Array, ...]
    passed: tuple[Array, ...]

    @classmethod
    def of(
        cls, log_density: LogDensity, sizes: Sequence[int], powers: Sequence[float]
    ) -> "CubeWarp":
        """`log_density(each axis's values, power)` is on their grid, and narrows as `powers` rise.

        Each power's table moves the cells to where the next one needs them.
        """
        edges = [np.linspace(0, 1, size + 1) for size in sizes]
        for power in powers[:-1]:
            masses = _masses(log_density, edges, power)
            edges = [_crowded(x, masses, axis) for axis, x in enumerate(edges)]
        masses, passed = _masses(log_density, edges, powers[-1]) + 1e-200, []
        for own in reversed(edges):
            below = _cumulative(masses)
            masses = below[..., -1]
            passed.append((1 - _BLIND_DRAWS) * below / masses[..., None] + _BLIND_DRAWS * own)
        return cls(tuple(map(jnp.asarray, edges)), tuple(map(jnp.asarray, reversed(passed))))

    def __call__(self, unit: Sequence[Array]) -> tuple[list[Array], Array]:
        """The image of a point, and the log density there of the images of even draws."""
        values, density = [], jnp.ones(())
        earlier: list[Cell] = []
        for drawn, edges, table in zip(unit, self.edges, self.passed, strict=True):
            passed = stored(_between(table, earlier))
            cell = jnp.searchsorted(passed[1:-1], drawn, method="compare_all")
            mass, width = passed[cell + 1] - passed[cell], edges[cell + 1] - edges[cell]
            share = stored((drawn - passed[cell]) / mass)
            values.append(jnp.clip(edges[cell] + share * width, 1e-15, 1 - 1e-15))
            density *= mass / width
            earlier.append(Cell.of(cell + share - 0.5, len(edges) - 2))
        return values, jnp.log(density)


def _between(table: Array, cells: Sequence[Cell]) -> Array:
    """A row of `table`, interpolated linearly along its leading axes."""
    total = jnp.zeros(table.shape[-1])
    for corner in itertools.product((0, 1), repeat=len(cells)):
        pairs = list(zip(cells, corner, strict=True))
        weight = math.prod(x.share if is_above else 1 - x.share for x, is_above in pairs)
        total += weight * table[tuple(x.below + is_above for x, is_above in pairs)]
    return total


def _masses(log_density: LogDensity, edges: Sequence[np.ndarray], power: float) -> np.ndarray:
    values = log_density([(x[1:] + x[:-1]) / 2 for x in edges], power)
    volumes = math.prod(np.ix_(*map(np.diff, edges)))
    wide = np.exp((values - values.max()) / 4)
    narrow, wide = np.square(np.square(wide)) * volumes, wide * volumes
    return (1 - _WIDE) * narrow / narrow.sum() + _WIDE * wide / wide.sum()


def _crowded(edges: np.ndarray, masses: np.ndarray, axis: int) -> np.ndarray:
    """As many edges, closer together where the mass is."""
    own = np.moveaxis(masses, axis, 0).reshape(len(edges) - 1, -1).sum(axis=1)
    # A peak in one cell may reach into the next.
    own = np.convolve(np.pad(own, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    passed = (1 - _BLIND_CELLS) * _cumulative(own) + _BLIND_CELLS * edges
    return np.interp(np.linspace(0, passed[-1], len(edges)), passed, edges)


def _cumulative(masses: np.ndarray) -> np.ndarray:
    return np.concatenate([np.zeros_like(masses[..., :1]), masses.cumsum(axis=-1)], axis=-1)
