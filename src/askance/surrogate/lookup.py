"""Multilinear interpolation in tables, on the hot path."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.compilation import stored

_ONE_CORNER: Any = np.zeros(1, dtype=np.int32), np.ones(1)
# Summing this many knots of a curve takes as long as reading one row by itself.
_KNOTS_FOR_A_ROW = 16


def cell_corners(
    nodes: Sequence[Array], point: Sequence[Array], node_delays: Sequence[Array]
) -> tuple[Array, Array, Array]:
    """Flat lattice indices and weights, each (2^D,), of the corners of the cell round `point`.

    Also the point's delay, from `node_delays`, which belong to the last axes.
    """
    sizes = [len(axis) for axis in nodes]
    strides = np.array([math.prod(sizes[i + 1 :]) for i in range(len(sizes))], dtype=np.int32)
    is_upper = np.array(list(itertools.product([0, 1], repeat=len(nodes))), dtype=np.int32)
    index, weight, delay = jnp.asarray(is_upper @ strides), jnp.ones(len(is_upper)), jnp.zeros(())
    for i, (axis, x) in enumerate(zip(nodes, point, strict=True), start=-len(nodes)):
        below = jnp.sum(axis[1:-1] <= x, dtype=jnp.int32)
        share = (x - axis[below]) / (axis[below + 1] - axis[below])
        index += below * strides[i]
        weight *= jnp.where(is_upper[:, i], share, 1 - share)
        if i >= -len(node_delays):
            delay += (1 - share) * node_delays[i][below] + share * node_delays[i][below + 1]
    return index, weight, delay


def along_knots(
    table: Array,
    start: Array,
    position: Array,
    knots: int,
    corners: tuple[Array, Array] = _ONE_CORNER,
    stride: int = 1,
) -> Array:
    """Rows of `table` (rows, columns) interpolated at `start + stride * position`, each (N,).

    `position` lies from 0 to `knots` - 1. The result is summed over `corners`: offsets into the
    table, with their weights.
    """
    below = jnp.clip(jnp.floor(position), 0, knots - 2)
    rows, share = stored((start + stride * below.astype(jnp.int32), (position - below)[:, None]))

    def row(offset: Array) -> Array:
        return table.at[rows + offset].get(mode="promise_in_bounds", wrap_negative_indices=False)

    def add(total: Array, corner: tuple[Array, Array]) -> tuple[Array, None]:
        offset, weight = corner
        return total + weight * ((1 - share) * row(offset) + share * row(offset + stride)), None

    # XLA makes one tight loop of each step. As a reduction this was twenty times slower.
    return jax.lax.scan(add, jnp.zeros((len(rows), table.shape[1])), corners, unroll=4)[0]


@eqx.filter_custom_jvp
def along_blend(
    table: Array, corners: tuple[Array, Array], channel: Array, knot: Array, delay: Array, span: int
) -> Array:
    """A weighted sum of `table` (cells, knots, channels, columns), read at `knot + delay`.

    `knot` lies from 0 to `span` - 1. For many rows whole curves are summed first: that is more
    arithmetic than reading each corner at each row, but it vectorises and streams from memory.
    """
    cells, knots, channels, columns = table.shape
    if len(knot) * _KNOTS_FOR_A_ROW < span * channels:
        return _corner_by_corner(table, corners, channel, knot, delay, span)
    width, flat = min(span + 1, knots), table.reshape(cells, -1)
    first = jnp.clip(jnp.floor(delay), 0, knots - width).astype(jnp.int32)

    def curves(cell: Array) -> Array:
        start, shape = (cell, first * channels * columns), (1, width * channels * columns)
        return jax.lax.dynamic_slice(flat, start, shape, allow_negative_indices=False)

    terms = [weight * curves(cell) for cell, weight in zip(*corners, strict=True)]
    blend = stored(sum(terms[1:], terms[0])).reshape(-1, columns)
    return stored(along_knots(blend, channel, knot + (delay - first), width, stride=channels))


def _corner_by_corner(
    table: Array, corners: tuple[Array, Array], channel: Array, knot: Array, delay: Array, _: int
) -> Array:
    _, knots, channels, columns = table.shape
    offsets = corners[0] * knots * channels, corners[1]
    return along_knots(table.reshape(-1, columns), channel, knot + delay, knots, offsets, channels)


@along_blend.def_jvp
def _slope(arguments: tuple, tangents: tuple) -> tuple[Array, Array]:
    # The blend's own gradient would scatter into it, which XLA does very slowly.
    return eqx.filter_jvp(_corner_by_corner, arguments, tangents)
