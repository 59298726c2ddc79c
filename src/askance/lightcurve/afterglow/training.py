"""From runs of an afterglow simulator to a surrogate with a measured error."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.compilation import compiled
from askance.lightcurve.afterglow.emitters import new_weights, shape_features, spectrum, state_at
from askance.lightcurve.afterglow.error_kernel import fit_kernel
from askance.lightcurve.afterglow.model import MAGNITUDES_PER_E
from askance.lightcurve.afterglow.scaling import units
from askance.lightcurve.afterglow.surrogate import AfterglowSurrogate
from askance.lightcurve.surrogate_model import RANK
from askance.precision import in_float64
from askance.surrogate.descent import descend
from askance.surrogate.network import Weights, on_raw_inputs

_BATCH, _RATE = 48, 5e-3
_STEPS_A_RUN, _STEPS = 5, (2_000, 150_000)
# Errors count by their size above this, in e-folds, so a run that went wrong does little harm.
_SMALL_ERROR = 0.03
# The weight of learning the error's size, against that of learning the flux.
_ERROR_WEIGHT = 0.003
# A run is broken if most of its points are off by this many standard deviations, and e-folds.
_BROKEN_SCORE, _BROKEN_ERROR = 10.0, 0.5


class Observed(NamedTuple):
    """Runs, each seen at its own points. All but `points` are (runs, points)."""

    points: np.ndarray  # (runs, parameters)
    time: np.ndarray  # days
    frequency: np.ndarray  # Hz
    flux: np.ndarray  # mJy at 10 pc

    @property
    def places(self) -> np.ndarray:
        """(runs, points, 2), as an ErrorKernel takes them."""
        return np.log10(np.stack([self.time, self.frequency], axis=-1))

    def select(self, rows: np.ndarray | slice) -> "Observed":
        return Observed(*(x[rows] for x in self))


def train_afterglow(
    fitted: Observed, calibrating: Observed, about: Mapping[str, Any]
) -> AfterglowSurrogate:
    """`calibrating` only sets the error's size and correlation."""
    names = tuple(about["domain"])
    features, *scaled = _scaled(fitted, names)
    centre, spread = features.mean(axis=0), features.std(axis=0)
    start = new_weights(len(centre), np.random.default_rng(0))
    steps = int(np.clip(_STEPS_A_RUN * len(features), *_STEPS))
    weights = descend(_loss, start, [(features - centre) / spread, *scaled], steps, _BATCH, _RATE)
    weights = on_raw_inputs(weights, "shape", centre, spread)

    error, std = errors(weights, names, calibrating)
    sound = ~is_broken(error, std)
    kernel = fit_kernel((error / std)[sound], calibrating.places[sound], RANK)
    return AfterglowSurrogate(weights, {**about, "error_kernel": kernel._asdict()})


@in_float64
def errors(weights: Weights, names: tuple[str, ...], runs: Observed) -> np.ndarray:
    """Predicted minus simulated magnitudes, and the size that the network claims for that."""
    *inputs, log_flux = _scaled(runs, names)
    predicted, log_error = map(np.asarray, _predict_all(dict(weights), *inputs))
    return MAGNITUDES_PER_E * np.array([log_flux - predicted, np.exp(log_error)])


def is_broken(error: np.ndarray, std: np.ndarray) -> np.ndarray:
    is_far = np.median(np.abs(error), axis=1) > MAGNITUDES_PER_E * _BROKEN_ERROR
    return is_far & (np.median(np.abs(error / std), axis=1) > _BROKEN_SCORE)


def _scaled(runs: Observed, names: tuple[str, ...]) -> list[np.ndarray]:
    """The arguments of `_predict`, then what it should give."""
    parameters = dict(zip(names, runs.points.T, strict=True))
    unit = units({name: x[:, None] for name, x in parameters.items()}, np)
    return [
        shape_features(parameters, names, np),
        np.log(runs.time) - unit.time,
        np.log(runs.frequency) - unit.injection,
        np.log(runs.frequency) - unit.cooling,
        parameters["p"],
        np.log(runs.flux) - unit.flux,
    ]


def _predict(
    weights: Weights, features: Array, time: Array, injection: Array, cooling: Array, p: Array
) -> tuple[Array, Array]:
    return spectrum(state_at(weights, features, time), injection, cooling, p)


@compiled
def _predict_all(weights: Weights, *inputs: Array) -> tuple[Array, Array]:
    return jax.lax.map(lambda run: _predict(weights, *run), inputs, batch_size=128)


def _loss(weights: Weights, *data: Array) -> Array:
    predicted, log_error = jax.vmap(lambda *run: _predict(weights, *run))(*data[:-1])
    error = predicted - data[-1]
    score = jax.lax.stop_gradient(error) * jnp.exp(-log_error)
    # A Gaussian's log density, until a score is so large that it would upset the descent.
    surprise = log_error + 25 * jnp.sqrt(1 + score**2 / 25)
    return jnp.mean(jnp.hypot(error, _SMALL_ERROR) + _ERROR_WEIGHT * surprise)
