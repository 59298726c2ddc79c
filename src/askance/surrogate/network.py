"""Small dense networks, as flat dicts of arrays so that a file can hold them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

Weights = Mapping[str, Any]


def ramp(x: Array, width: Array | float = 1.0) -> Array:
    """max(x, 0), with its corner rounded within `width` of 0. It needs no exponential."""
    return jnp.clip(x + width, 0, 2 * width) ** 2 / (4 * width) + jnp.maximum(x - width, 0)


def new_layer(name: str, shape: tuple[int, int], gain: float, rng: np.random.Generator) -> dict:
    matrix = rng.normal(0, gain / np.sqrt(shape[0]), shape)
    return {f"{name}.matrix": matrix, f"{name}.bias": np.zeros(shape[1])}


def layer(weights: Weights, name: str, x: Array) -> Array:
    return x @ weights[f"{name}.matrix"] + weights[f"{name}.bias"]


def new_stack(name: str, sizes: Sequence[int], rng: np.random.Generator) -> dict:
    layers = [new_layer(f"{name}{i}", shape, 1.3, rng) for i, shape in enumerate(pairwise(sizes))]
    return {key: x for each in layers for key, x in each.items()}


def stack(weights: Weights, name: str, x: Array) -> Array:
    """Through the layers of `new_stack`, with a ramp after each."""
    depth = 0
    while f"{name}{depth}.matrix" in weights:
        x, depth = ramp(layer(weights, f"{name}{depth}", x)), depth + 1
    return x


def on_raw_inputs(weights: Weights, name: str, centre: np.ndarray, spread: np.ndarray) -> dict:
    """A stack that was fitted to (x - centre) / spread, as one that takes x. It is in float64."""
    matrix = weights[f"{name}0.matrix"] / spread[:, None]
    bias = weights[f"{name}0.bias"] - centre @ matrix
    return {**weights, f"{name}0.matrix": matrix, f"{name}0.bias": bias}
