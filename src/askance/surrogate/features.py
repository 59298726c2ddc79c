"""Functions of the parameters, in which an emulator of many parameters is linear."""

import math
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.compilation import compiled
from askance.precision import in_float64
from askance.surrogate.network import stack
from askance.surrogate.regression import GaussianProcess, correlation


class KernelFeatures(eqx.Module):
    """Those of a Gaussian process on `inputs` (parameters, anchors), as `Geometry` makes them."""

    lengths: Array
    knees: Array
    inputs: Array
    nugget: float = eqx.field(static=True)
    smoothness: float = eqx.field(static=True)

    def __call__(self, point: Array) -> Array:
        x = jnp.logaddexp(point * math.log(10), self.knees * math.log(10)) / math.log(10)
        x /= self.lengths
        kernel = correlation(list(x[:, None] - self.inputs), self.smoothness, jnp)
        return jnp.concatenate([kernel, jnp.ones(1), x])

    def solver(self, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features (anchors, F), and the map (F, anchors) from values there to coefficients."""
        process = GaussianProcess(np.asarray(self.inputs).T, self.nugget, self.smoothness)
        return process.features(process.inputs), process.solver


class NetworkFeatures(eqx.Module):
    """A network's last hidden layer, and a constant."""

    weights: dict[str, Array]

    def __call__(self, point: Array) -> Array:
        return jnp.append(stack(self.weights, "hidden", point), 1)

    def solver(self, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = self.at(anchors)
        return values, least_squares(values.T @ values, values.T)

    @in_float64
    def at(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(_at_each(jax.tree.map(np.float64, self), points))


Features = KernelFeatures | NetworkFeatures
_at_each = compiled(lambda features, points: jax.vmap(features)(points), hastily=True)


def least_squares(gram: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solves the normal equations, with a ridge that only tames features which barely vary."""
    return np.linalg.solve(gram + 1e-9 * np.trace(gram) / len(gram) * np.eye(len(gram)), right)


def to_arrays(features: Features) -> dict[str, Any]:
    return features.weights if isinstance(features, NetworkFeatures) else vars(features)


def from_arrays(arrays: Mapping[str, Any]) -> Features:
    if "inputs" not in arrays:
        return NetworkFeatures(dict(arrays))
    fields: dict[str, Any] = {name: x if x.ndim else float(x) for name, x in arrays.items()}
    return KernelFeatures(**fields)
