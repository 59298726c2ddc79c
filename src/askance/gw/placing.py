"""From a uniform number to a parameter near its best value, with the log density of that."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.arrays import stored
from askance.gw.likelihood.nodes import Overlaps
from askance.gw.waveform.pairs import turn


def near(unit: Array, centre: Array, width: Array, ends: Any) -> tuple[Array, Array]:
    """A value within `ends` and its log density, from Student's t with two degrees of freedom."""
    reach = (ends - centre) / width
    # Not as a quotient of the root, which XLA takes long to compile.
    low, high = jnp.sign(reach) * jnp.sqrt(reach**2 / (2 + reach**2))
    side = jnp.clip(low + unit * (high - low), -1 + 1e-15, 1 - 1e-15)
    t = side * jnp.sqrt(2 / (1 - side**2))
    log_density = -jnp.log((2 + t**2) * jnp.sqrt(2 + t**2) * width * (high - low) / 2)
    return jnp.clip(centre + width * t, *ends), log_density


def place_phase(
    unit: Array, overlaps: Overlaps, orders: np.ndarray, blur: Array
) -> tuple[Array, Array]:
    """Near one of the two best phases, half a turn apart, by the odds that the odd modes give."""
    main = jnp.sum(jnp.where(abs(orders) == 2, overlaps.with_data.value, 0))
    first = -jnp.angle(main) / orders[0]

    def height(phase: Array) -> Array:
        with_data, loudness = overlaps.turned(stored(turn(orders * phase)))
        return with_data * jnp.abs(with_data) / (2 * jnp.maximum(loudness, 1e-30))

    # A parabola through three points takes the other modes into account.
    step = 0.1
    trials = first + jnp.array([[0.0], [math.pi]]) + step * jnp.array([[-1.0, 0.0, 1.0]])
    before, middle, after = jax.vmap(jax.vmap(height))(trials).T
    curvature = jnp.maximum((2 * middle - before - after) / step**2, 1.0)
    slope = (after - before) / (2 * step)
    shift = jnp.clip(slope / curvature, -0.5, 0.5)
    peaks = middle + shift * (slope - shift * curvature / 2)
    odds = jnp.clip(jax.nn.sigmoid(peaks[0] - peaks[1]), 0.02, 0.98)

    is_first = unit < odds
    chance = jnp.where(is_first, odds, 1 - odds)
    shift, curvature = (jnp.where(is_first, x[0], x[1]) for x in (shift, curvature))
    within = jnp.where(is_first, unit, unit - odds) / chance
    width = 0.85 * blur / jnp.sqrt(curvature)
    offset, log_density = near(within, shift, width, np.array([-np.pi, np.pi]) / 2)
    return first + jnp.where(is_first, 0, math.pi) + offset, log_density + jnp.log(chance)


def place_distance(
    unit: Array, products: tuple[Array, Array], ends: Any, blur: Array
) -> tuple[dict[str, Array], Array]:
    """The likelihood is normal in the inverse of the distance. The products are at 1 Mpc."""
    with_data, loudness = products[0], jnp.maximum(products[1], 1e-30)
    inverse_ends = 1 / jnp.maximum(ends[::-1], 1e-9 * ends[1])
    # A prior that is even in volume pulls it lower, and to its far end if the signal is weak.
    centre = (with_data + jnp.sqrt(jnp.maximum(with_data**2 - 16 * loudness, 0))) / (2 * loudness)
    centre = jnp.clip(jnp.where(with_data**2 > 16 * loudness, centre, 0), *inverse_ends)
    width = jnp.minimum(0.85 * blur / jnp.sqrt(loudness), centre / 2)
    inverse, log_density = near(unit, centre, width, inverse_ends)
    distance = jnp.clip(1 / inverse, *ends)
    return {"luminosity_distance": distance}, log_density + 2 * jnp.log(inverse)
