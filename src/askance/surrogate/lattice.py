"""An emulator of few parameters, served from a table over a lattice of them."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.surrogate.alignment import combine
from askance.surrogate.emulator import Emulator, Project
from askance.surrogate.lookup import along_knots, cell_corners


@dataclass(frozen=True, eq=False)
class LatticeEmulator(Emulator):
    """The lattice is every combination of `nodes`, and the variances' places are its points."""

    mean_weights: np.ndarray  # (lattice, simulations)

    def table_bytes(self, channels: int, knots: int) -> int:
        return 8 * len(self.mean_weights) * channels * self.aligned_knots(knots)

    def tabulate(self, curves: np.ndarray, doubt: np.ndarray) -> np.ndarray:
        """The mean and the error variance, as (lattice, channels, aligned knots, 2)."""
        curves, doubt, _, squares = self.align(curves, doubt)
        values = np.empty((len(self.mean_weights), *curves.shape[1:], 2), dtype=np.float32)
        values[..., 0] = combine(self.mean_weights, curves.astype(np.float32))
        values[..., 1] = combine(self.variance_weights, squares)
        values[..., 1] += combine(self.mean_weights, doubt.astype(np.float32)) ** 2
        return values

    def bind(self, outer: Mapping[str, Sequence[float]], project: Project) -> "_Lookup":
        table = np.empty(0, dtype=np.float32)
        for index, values in enumerate(itertools.product(*outer.values())):
            part = self.tabulate(*project(*values))
            if not index:
                table = np.empty((math.prod(map(len, outer.values())), *part.shape), part.dtype)
            table[index] = part
        varied = {name: values for name, values in outer.items() if len(values) > 1}
        return _Lookup(
            names=(*varied, *self.names),
            nodes=tuple(map(jnp.asarray, (*varied.values(), *self.nodes))),
            node_delays=tuple(map(jnp.asarray, self.node_delays)),
            table=jnp.asarray(table.reshape(-1, *table.shape[2:])),
            smooth_share=jnp.asarray(np.resize(self.smooth_share, table.shape[:2]).ravel()),
        )


class _Lookup(eqx.Module):
    names: tuple[str, ...] = eqx.field(static=True)
    nodes: tuple[Array, ...]
    node_delays: tuple[Array, ...]  # of the last names, which are the emulator's
    table: Array
    smooth_share: Array

    def __call__(
        self, parameters: Mapping[str, Array], channel: Array, knot: Array
    ) -> tuple[Array, Array, Array]:
        point = [parameters[name] for name in self.names]
        cells, weights, delay = cell_corners(self.nodes, point, self.node_delays)
        _, channels, knots, _ = self.table.shape
        corners = cells * channels * knots, weights
        values = along_knots(
            self.table.reshape(-1, 2), channel * knots, knot + delay, knots, corners
        )
        return values[:, 0], values[:, 1], weights @ self.smooth_share[cells]
