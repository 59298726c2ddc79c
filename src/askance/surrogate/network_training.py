"""Learning features of the parameters from many simulations."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.surrogate.compression import principal
from askance.surrogate.descent import descend
from askance.surrogate.design import Design
from askance.surrogate.features import NetworkFeatures, least_squares
from askance.surrogate.network import Weights, layer, new_layer, new_stack, on_raw_inputs, stack

_WIDTHS, _COMPONENTS = (128, 128, 128), 64
_BATCH, _RATE, _STEPS = 256, 6e-3, (3_000, 30_000)
_SAMPLE, BLOCK = 3000, 1000
# A simulation counts by the size of its error above this, so a broken one does little harm.
_SMALL_ERROR = 0.02


class Learned(NamedTuple):
    """Curves, flattened, are `features(point) @ coefficients`."""

    features: NetworkFeatures
    coefficients: np.ndarray

    def errors(self, points: np.ndarray, curves: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The curves at `rows`, less their prediction."""
        predicted = self.features.at(points[rows]) @ self.coefficients
        return curves[rows] - predicted.reshape(len(rows), *curves.shape[1:])


def learn_features(
    design: Design, curves: np.ndarray, weight: np.ndarray, rows: np.ndarray
) -> NetworkFeatures:
    """From `rows` of curves (rows, channels, knots), in which each cell counts by `weight`."""
    sample = curves[rows[:: -(-len(rows) // _SAMPLE)]]
    mean, scale = sample.mean(axis=0), weight / np.sqrt(np.sum(weight**2))
    basis = principal(((sample - mean) * scale).reshape(len(sample), -1), _COMPONENTS)[2]
    targets = np.concatenate(
        [((curves[x] - mean) * scale).reshape(len(x), -1) @ basis.T for x in blocks(rows)]
    )
    rng, points = np.random.default_rng(0), design.points[rows]
    start = new_stack("hidden", (points.shape[1], *_WIDTHS), rng)
    start |= new_layer("output", (_WIDTHS[-1], len(basis)), 0.02, rng)
    centre, spread = points.mean(axis=0), points.std(axis=0)
    data, steps = ((points - centre) / spread, targets), int(np.clip(len(rows) / 2, *_STEPS))
    weights = on_raw_inputs(
        descend(_loss, start, data, steps, _BATCH, _RATE), "hidden", centre, spread
    )
    return NetworkFeatures({name: x for name, x in weights.items() if name.startswith("hidden")})


def regress(
    features: NetworkFeatures, design: Design, curves: np.ndarray, rows: np.ndarray
) -> Learned:
    values = features.at(design.points[rows])
    places = blocks(np.arange(len(rows)))
    moments = sum(values[x].T @ curves[rows[x]].reshape(len(x), -1) for x in places)
    return Learned(features, least_squares(values.T @ values, np.asarray(moments)))


def blocks(rows: np.ndarray, size: int = BLOCK) -> list[np.ndarray]:
    return np.split(rows, range(size, len(rows), size))


def _loss(weights: Weights, points: Array, targets: Array) -> Array:
    error = layer(weights, "output", stack(weights, "hidden", points)) - targets
    return jnp.mean(jnp.sqrt(jnp.sum(error**2, axis=1) + _SMALL_ERROR**2))
