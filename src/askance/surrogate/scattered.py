"""An emulator of any number of parameters, served from features of them."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.compilation import stored
from askance.surrogate.alignment import combine
from askance.surrogate.compression import principal
from askance.surrogate.emulator import Emulator, Looked, Project, middle
from askance.surrogate.features import Features
from askance.surrogate.lookup import along_knots, cell_corners
from askance.surrogate.network import Weights, layer, stack

_MOST_COMPONENTS, _DOUBT_COMPONENTS = 64, 6
# Components are dropped while they add less than this share to the error's variance.
_NEGLIGIBLE_SHARE = 0.01
_LEAST_ERROR, _DOUBT_RANGE = 1e-3, (1e-4, 3.0)
_PASSED_ON = ("features", "regions", "spread", "nodes", "node_delays", "smooth_share")


def nearness(regions: Mapping[str, Any], points: Any, xp: Any) -> Any:
    """How much points (..., parameters) belong to each region. It sums to one."""
    exponent = -xp.sum((points[..., None, :] * regions["scale"] - regions["centres"]) ** 2, axis=-1)
    weights = xp.exp(exponent - exponent.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def log_spread(weights: Weights, points: Array) -> Array:
    return layer(weights, "output", stack(weights, "hidden", points))[..., 0]


class _Compressed(NamedTuple):
    """A quantity is [features @ coefficients, 1] @ (mixing @ its values at the anchors)."""

    coefficients: np.ndarray  # (features, components)
    mixing: np.ndarray  # (components + 1, anchors)


@dataclass(frozen=True, eq=False)
class ScatteredEmulator(Emulator):
    """The mean goes through the first `anchors` simulations; any others only measure the error.

    The variances' places are `regions`. Their mixture is multiplied by the network `spread`.
    """

    anchors: int
    features: Features
    regions: dict[str, np.ndarray]
    spread: dict[str, np.ndarray]

    def table_bytes(self, channels: int, knots: int) -> int:
        columns = _MOST_COMPONENTS + _DOUBT_COMPONENTS + len(self.variance_weights) + 3
        return 4 * columns * channels * self.aligned_knots(knots)

    def bind(self, outer: Mapping[str, Sequence[float]], project: Project) -> "_Lookup":
        projections = list(itertools.product(*outer.values()))
        chosen = {projections[0], middle(outer.values()), projections[-1]}
        means, doubts, variances = (
            np.concatenate(x, axis=1)
            for x in zip(*(self._parts(*project(*each)) for each in sorted(chosen)), strict=True)
        )
        weight = 1 / np.sqrt(self._typical(variances) + _LEAST_ERROR**2)
        mean = self._compress(means, weight, _MOST_COMPONENTS, _NEGLIGIBLE_SHARE)
        doubt = self._compress(doubts, np.ones_like(weight), _DOUBT_COMPONENTS, 0.01)

        tables = []
        at_anchors = np.column_stack([self._solver[0] @ mean.coefficients, np.ones(self.anchors)])
        for each in projections:
            means, doubts, variances = self._parts(*project(*each))
            table = combine(mean.mixing, means)
            dropped = np.mean((self._smoothed(means) - combine(at_anchors, table)) ** 2, axis=0)
            parts = table, combine(doubt.mixing, doubts), variances, dropped[None]
            tables.append(np.moveaxis(np.concatenate(parts, dtype=np.float32), 0, -1))
        varied = {name: values for name, values in outer.items() if len(values) > 1}
        arrays = {name: getattr(self, name) for name in _PASSED_ON}
        return _Lookup(
            names=self.names,
            **jax.tree.map(lambda x: jnp.asarray(x, float), arrays),
            outer_names=tuple(varied),
            outer_nodes=tuple(map(jnp.asarray, varied.values())),
            coefficients=jnp.asarray(np.hstack([mean.coefficients, doubt.coefficients])),
            mean_components=mean.coefficients.shape[1],
            table=jnp.asarray(np.stack(tables)),
        )

    @cached_property
    def _solver(self) -> tuple[np.ndarray, np.ndarray]:
        return self.features.solver(self.parameters[: self.anchors])

    def _smoothed(self, values: np.ndarray) -> np.ndarray:
        """What the regression makes of values at the anchors."""
        return combine(self._solver[0], combine(self._solver[1], values))

    def _typical(self, variances: np.ndarray) -> np.ndarray:
        return np.exp(np.log(variances + 1e-20).mean(axis=0))

    def _parts(self, curves: np.ndarray, doubt: np.ndarray) -> tuple[np.ndarray, ...]:
        curves, doubt, _, squares = self.align(curves, doubt)
        log_doubt = np.log(np.clip(doubt[: self.anchors], *_DOUBT_RANGE))
        return curves[: self.anchors], log_doubt, combine(self.variance_weights, squares)

    def _compress(
        self, values: np.ndarray, weight: np.ndarray, most: int, negligible: float
    ) -> _Compressed:
        features, solver = self._solver
        averaging = features.mean(axis=0) @ solver
        centred = ((values - combine(averaging, values)) * weight).reshape(self.anchors, -1)
        solved = solver @ centred
        left, sizes, right = principal(features @ solved, most)
        rank = int(np.sum(np.cumsum(sizes[::-1] ** 2) > negligible * centred.size))
        mixing = (left[:, :rank] / sizes[:rank]).T @ features @ solver
        mixing -= mixing.sum(axis=1, keepdims=True) * averaging
        return _Compressed(solved @ right[:rank].T, np.vstack([mixing, averaging]))


class _Lookup(eqx.Module):
    """The table's columns: the mean's components and its constant, the same for the logarithm of
    the doubt, a variance for each region, and the variance of the components that were dropped.
    """

    names: tuple[str, ...] = eqx.field(static=True)
    features: Features
    regions: dict[str, Array]
    spread: dict[str, Array]
    nodes: tuple[Array, ...]
    node_delays: tuple[Array, ...]
    outer_names: tuple[str, ...] = eqx.field(static=True)
    outer_nodes: tuple[Array, ...]
    coefficients: Array
    mean_components: int = eqx.field(static=True)
    table: Array  # (projections, channels, aligned knots, columns)
    smooth_share: Array

    def __call__(self, parameters: Mapping[str, Array], channel: Array, knot: Array) -> Looked:
        point = jnp.stack([parameters[name] for name in self.names])
        components = stored(self.features(point)) @ self.coefficients
        sizes = jnp.exp(log_spread(self.spread, point)) * nearness(self.regions, point, jnp)
        parts = *jnp.split(components, [self.mean_components]), sizes
        vectors = stored([jnp.append(x, 1) for x in parts])

        delay = sum(map(jnp.interp, point, self.nodes, self.node_delays))
        _, channels, knots, columns = self.table.shape
        outer = [parameters[name] for name in self.outer_names]
        cells, weights, _ = cell_corners(self.outer_nodes, outer, ())
        corners = cells * channels * knots, weights
        table = self.table.reshape(-1, columns)
        rows = along_knots(table, channel * knots, knot + delay, knots, corners)
        pieces = jnp.split(rows, np.cumsum([len(x) for x in vectors[:-1]]), axis=1)
        mean, log_doubt, variance = map(jnp.matmul, pieces, vectors)
        doubt = jnp.minimum(jnp.exp(log_doubt), _DOUBT_RANGE[1])
        return Looked(mean, variance + doubt**2, self.smooth_share, jnp.zeros((len(mean), 0)))
