"""An emulator of few parameters, served from a table over a lattice of them."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.surrogate.alignment import combine
from askance.surrogate.emulator import Emulator, Looked, Project, middle
from askance.surrogate.lookup import along_blend, cell_corners


@dataclass(frozen=True, eq=False)
class LatticeEmulator(Emulator):
    """The lattice is every combination of `nodes`, and the variances' places are its points."""

    mean_weights: np.ndarray  # (lattice, simulations)
    # (lattice, parameters, directions): a root of its covariance, in shares of their ranges.
    parameter_error: np.ndarray

    def table_bytes(self, channels: int, knots: int) -> int:
        # The shifts are kept once, for all projections.
        return 8 * len(self.mean_weights) * channels * self.aligned_knots(knots)

    def nearest_nodes(self, points: np.ndarray) -> np.ndarray:
        """Indices into the lattice."""
        steps = [
            np.abs(x[:, None] - y).argmin(axis=1) for x, y in zip(points.T, self.nodes, strict=True)
        ]
        return np.ravel_multi_index(steps, list(map(len, self.nodes)))

    def tabulate(self, curves: np.ndarray, doubt: np.ndarray) -> np.ndarray:
        """The mean and the error variance, as (lattice, channels, aligned knots, 2)."""
        curves, doubt, _, squares = self.align(curves, doubt)
        values = np.empty((len(self.mean_weights), *curves.shape[1:], 2), dtype=np.float32)
        values[..., 0] = combine(self.mean_weights, curves.astype(np.float32))
        values[..., 1] = combine(self.variance_weights, squares)
        values[..., 1] += combine(self.mean_weights, doubt.astype(np.float32)) ** 2
        return values

    def slopes(self, aligned: np.ndarray) -> np.ndarray:
        """At a fixed time, over each range: (lattice, channels, aligned knots, parameters)."""
        mean = combine(self.mean_weights, aligned.astype(np.float32))
        mean = mean.reshape(*map(len, self.nodes), *mean.shape[1:])
        by_knot = np.gradient(mean, axis=-1)
        slopes = np.empty((*mean.shape, len(self.nodes)), np.float32)
        for axis, (nodes, delays) in enumerate(zip(self.nodes, self.node_delays, strict=True)):
            unit = (nodes - nodes[0]) / np.ptp(nodes)
            sliding = np.gradient(delays, unit).reshape(-1, *[1] * (mean.ndim - axis - 1))
            slopes[..., axis] = np.gradient(mean, unit.astype(np.float32), axis=axis)
            slopes[..., axis] += sliding.astype(np.float32) * by_knot
        return slopes.reshape(-1, *slopes.shape[-3:])

    def shifts(self, curves: np.ndarray) -> np.ndarray:
        """What the parameters' error does, as (lattice, channels, aligned knots, directions)."""
        slopes = self.slopes(self.slid(curves))
        shifts = slopes.reshape(len(slopes), -1, len(self.nodes)) @ self.parameter_error
        return shifts.reshape(*slopes.shape[:-1], self.parameter_error.shape[-1])

    def bind(self, outer: Mapping[str, Sequence[float]], project: Project) -> "_Lookup":
        projections, table = list(itertools.product(*outer.values())), np.empty(0)
        for index, values in enumerate(projections):
            curves, doubt = project(*values)
            part = self.tabulate(curves, doubt).swapaxes(1, 2)
            if not index:
                table = np.empty((len(projections), *part.shape), part.dtype)
            table[index] = part
            if values == middle(outer.values()):
                shifts = self.shifts(curves).swapaxes(1, 2)
        varied = {name: values for name, values in outer.items() if len(values) > 1}
        tables = [table.reshape(-1, *table.shape[2:]), shifts]
        if not varied or not shifts.size:
            # One table is read in half the time of two.
            tables = [np.concatenate(tables, axis=-1) if shifts.size else tables[0]]
        return _Lookup(
            names=(*varied, *self.names),
            nodes=tuple(map(jnp.asarray, (*varied.values(), *self.nodes))),
            node_delays=tuple(map(jnp.asarray, self.node_delays)),
            span=curves.shape[-1],
            tables=tuple(map(jnp.asarray, tables)),
            smooth_share=jnp.asarray(np.resize(self.smooth_share, len(shifts))),
        )


class _Lookup(eqx.Module):
    """The tables' columns are the mean, the variance and the shifts.

    A second table is the same for all values of the outer parameters.
    """

    names: tuple[str, ...] = eqx.field(static=True)
    nodes: tuple[Array, ...]
    node_delays: tuple[Array, ...]  # of the last names, which are the emulator's
    span: int = eqx.field(static=True)
    tables: tuple[Array, ...]
    smooth_share: Array

    def __call__(self, parameters: Mapping[str, Array], channel: Array, knot: Array) -> Looked:
        point, own = [parameters[name] for name in self.names], len(self.node_delays)
        parts = []
        for table, first in zip(self.tables, (0, -own), strict=False):
            cells, weights, delay = cell_corners(
                self.nodes[first:], point[first:], self.node_delays
            )
            parts.append(along_blend(table, (cells, weights), channel, knot, delay, self.span))
        values = jnp.hstack(parts)
        # The outer parameters' axes come first, and the share is the same along them.
        smooth_share = weights @ self.smooth_share[cells % len(self.smooth_share)]
        return Looked(values[:, 0], values[:, 1], smooth_share, values[:, 2:])
