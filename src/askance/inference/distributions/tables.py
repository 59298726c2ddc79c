"""Smooth functions as cubic pieces of equal width, so that a look-up needs no search."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

_PIECES = 1024
SAMPLES = 4 * _PIECES + 1


def tabulate(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The table (pieces, 4) of y against the share of the way from x[0] to x[-1]."""
    from scipy.interpolate import CubicSpline

    even = CubicSpline((x - x[0]) / (x[-1] - x[0]), y)(np.linspace(0, 1, _PIECES + 1))
    return CubicSpline(np.arange(_PIECES + 1), even).c.T


def look_up(table: ArrayLike, share: Array) -> Array:
    """The tabulated function at `share`, from 0 to 1, elementwise."""
    position = share * _PIECES
    piece = jnp.clip(position.astype(jnp.int32), 0, _PIECES - 1)
    cubic, square, linear, constant = jnp.unstack(jnp.asarray(table)[piece], axis=-1)
    step = position - piece
    return constant + step * (linear + step * (square + step * cubic))
