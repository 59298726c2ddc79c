"""An afterglow in scaled units, as a few synchrotron emitters that a network moves.

Each patch of a blast wave has a broken power law for its spectrum. A few rounded ones stand for
them all, so the slopes are exact at every frequency. The network gives their strengths and breaks
from the jet's shape, which it reads once, and the time.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.compilation import stored
from askance.lightcurve.afterglow.scaling import SCALED
from askance.lightcurve.simulations.library import VIEWING_ANGLE
from askance.surrogate.network import Weights, layer, new_layer, new_stack, ramp, stack

EMITTERS = 3
_SHAPE_WIDTHS, _KNOTS, _WIDTH = (96, 96, 96), 32, 32
_ERROR_TERMS = 6
_OUTPUTS = 5 * EMITTERS + _ERROR_TERMS


class State(NamedTuple):
    """The emitters at each time. The first five are (emitters, times), and are logarithms."""

    strength: Array
    injection: Array
    cooling: Array
    injection_width: Array
    cooling_width: Array
    error_terms: Array


def shape_features(parameters: Mapping[str, Any], names: tuple[str, ...], xp: Any) -> Any:
    """The parameters that no scaling removes, then the jet's edges as the observer sees them."""
    features = [parameters[name] for name in names if name not in SCALED]
    edges = [parameters[name] for name in ("thetaCore", "thetaWing") if name in names]
    if VIEWING_ANGLE in names:
        view = parameters[VIEWING_ANGLE]
        features.append(xp.log(view + 0.02))
        for edge in edges:
            # An early, fast jet looks quite different from just inside and just outside an edge.
            features += [xp.log(edge), xp.arcsinh((view - edge) / 0.003)]
            features += [xp.log(view**2 + edge**2), 1 / (1 + (view / edge) ** 2)]
        if len(edges) == 2:
            ratios = edges[1] / edges[0], edges[1] / edges[0] / 5, view / edges[0] / 5
            features += [1 / (1 + ratio**2) for ratio in ratios]
    return xp.stack(features, axis=-1)


def new_weights(features: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    last = _SHAPE_WIDTHS[-1]
    weights = new_stack("shape", (features, *_SHAPE_WIDTHS), rng)
    weights |= new_layer("steering", (last, 2 * _KNOTS + _WIDTH + 2 * _OUTPUTS), 0.15, rng)
    weights["mixing"] = rng.normal(0, 0.17 / np.sqrt(_KNOTS), (_KNOTS, _WIDTH + _OUTPUTS))
    weights["mixing"][:, _WIDTH:] /= 10
    weights["output"] = rng.normal(0, 0.05 / np.sqrt(_WIDTH), (_WIDTH, _OUTPUTS))
    slopes, knots, _, offsets, _ = _steering(weights, weights["steering.bias"], np)
    slopes[:], knots[:] = 1.5 * (-1) ** np.arange(_KNOTS), np.linspace(-2, 1.2, _KNOTS)
    spread = np.linspace(-0.3, 0.3, EMITTERS)
    offsets[EMITTERS : 3 * EMITTERS] = np.concatenate([spread, -spread])
    return weights


def _steering(weights: Weights, values: Any, xp: Any) -> list[Any]:
    knots, (width, outputs) = len(weights["mixing"]), weights["output"].shape
    return xp.split(values, np.cumsum([knots, knots, width, outputs]))


def state_at(weights: Weights, features: Array, time: Array) -> State:
    """At the logarithms (times,) of the scaled time. Far outside its knots it is a power law."""
    steering = stored(layer(weights, "steering", stack(weights, "shape", features)))
    slopes, knots, bias, offsets, trends = _steering(weights, steering, jnp)
    clock, width = time[:, None] / 5 + 1, len(bias)
    mixed = ramp(3 * slopes * (clock - knots)) @ weights["mixing"]
    values = ramp(mixed[:, :width] + bias) @ weights["output"]
    values = stored((values + mixed[:, width:] + offsets + trends * clock).T)
    strength, injection, cooling, *widths = jnp.split(values[:-_ERROR_TERMS], 5)
    # The network learns the departure from a relativistic blast wave seen on its axis.
    return State(
        5 * strength - 8,
        3 * injection - 1.5 * time - 8,
        3 * cooling - 0.5 * time,
        *(0.35 + 2 * ramp(x, 0.5) for x in widths),  # type: ignore[call-arg]
        values[-_ERROR_TERMS:],
    )


def spectrum(state: State, injection: Array, cooling: Array, p: Array) -> tuple[Array, Array]:
    """The logarithms of the scaled flux and of its relative error.

    `injection` and `cooling` are the logarithm of the frequency in each of those units.
    """
    above_injection, above_cooling = injection - state.injection, cooling - state.cooling
    both_widths = state.injection_width + state.cooling_width
    above_lower = above_cooling + ramp(above_injection - above_cooling, both_widths)
    each = stored(
        state.strength
        - ramp(-above_lower, state.injection_width) / 3
        - (p - 1) / 2 * ramp(above_injection, state.injection_width)
        - ramp(above_cooling, state.cooling_width) / 2
    )
    brightest = each.max(axis=0)
    flux = stored(jnp.exp(each - brightest))
    total = sum(flux)

    # The error depends on where in the spectrum a frequency lies.
    past_injection = jnp.clip(above_injection / (state.injection_width + 1), -1, 1)
    past_cooling = jnp.clip(above_cooling / (state.cooling_width + 1), -1, 1)
    places = past_injection, past_cooling, past_injection**2, past_cooling**2, flux / total
    level, *slopes = state.error_terms
    place = sum(sum(flux * x) * slope for x, slope in zip(places, slopes, strict=True)) / total
    return brightest + jnp.log(total), level + place - 3
