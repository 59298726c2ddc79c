"""Drawing a binary's true parameters from the priors, with some given, or at a given loudness."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.errors import InputError
from askance.gw.derived import Derived
from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.likelihood.examples import candidates
from askance.gw.waveform.signal import Point, Signal
from askance.inference.evaluation import BATCH, evaluate
from askance.inference.priors import Priors

DISTANCE = "luminosity_distance"
_DRAWS, _MOST_ROUNDS, _FREQUENCIES = 4 * BATCH, 60, 64


class _Drawn(NamedTuple):
    priors: Priors

    def __call__(self, unit: Point) -> Array:
        return self.priors.quantile(jnp.stack([unit[name] for name in self.priors.sampled]))


class _Allowed(NamedTuple):
    priors: Priors
    derived: Derived

    def __call__(self, point: Point) -> Array:
        return self.priors.allows({**point, **self.derived(point)})


class _Reach(NamedTuple):
    """The distance at which the optimal signal-to-noise ratio is 1, from a few frequencies."""

    signal: Signal
    frequency: np.ndarray
    weights: np.ndarray

    def __call__(self, point: Point) -> Array:
        strain = self.signal.strain({**point, DISTANCE: 1.0}, jnp.asarray(self.frequency))
        return jnp.sqrt(jnp.sum(self.weights * jnp.abs(strain) ** 2))


@dataclass(frozen=True, eq=False)
class Population:
    """`dense` has the fitted model and the noise, which say roughly how loud a binary is."""

    priors: Priors
    given: Mapping[str, float]
    snr: float | None
    derived: Derived
    dense: DenseLikelihood

    def points(self, random: np.random.Generator) -> Iterator[dict[str, float]]:
        """Independent draws. With `snr`, their distances are rough. It raises rather than end."""
        for _ in range(_MOST_ROUNDS):
            points = self._from_priors(random)
            weights = np.ones(_DRAWS)
            if self.snr:
                points[DISTANCE], weights = self._at_loudness(points, self.snr)
            weights = np.where(self.allows(points), weights, 0)
            if weights.any():
                row = random.choice(_DRAWS, p=weights / weights.sum())
                yield {name: float(values[row]) for name, values in points.items()}
        limits = "the constraints"
        if self.snr:
            low, high = self.priors.support(DISTANCE)
            limits += f" and has a signal-to-noise ratio of {self.snr:g} at {low:g} to {high:g} Mpc"
        raise InputError(
            f"truth: none of {_MOST_ROUNDS * _DRAWS:,} draws from the priors, with the values "
            f"given here, meets {limits}. Widen the priors, or change `truth`."
        )

    def allows(self, points: Point) -> np.ndarray:
        values = {name: np.asarray(x, float) for name, x in points.items()}
        is_allowed = np.ones(values[DISTANCE].shape, bool)
        if self.snr:
            low, high = self.priors.support(DISTANCE)
            is_allowed &= (values[DISTANCE] >= low) & (values[DISTANCE] <= high)
        if self.priors.constraints:
            is_allowed &= evaluate(_Allowed(self.priors, self.derived), values, hastily=True)
        return is_allowed

    def _from_priors(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        names = list(self.priors.sampled)
        unit = dict(zip(names, random.random((len(names), _DRAWS)), strict=True))
        drawn = evaluate(_Drawn(self.priors), unit, hastily=True).T if names else ()
        known = {
            name: np.full(_DRAWS, x) for name, x in {**self.priors.fixed, **self.given}.items()
        }
        return dict(zip(names, drawn, strict=True)) | known

    def _at_loudness(self, points: Point, snr: float) -> tuple[np.ndarray, np.ndarray]:
        """Distances, and weights that make the draws the priors' own, given this ratio.

        Unweighted, quiet orientations would be far commoner than the fit's priors expect.
        """
        rows, weights = candidates(self.dense, _FREQUENCIES)
        reach = _Reach(self.dense.signal, np.asarray(self.dense.frequency)[rows], weights)
        distance = np.nan_to_num(evaluate(reach, points, hastily=True)) / snr
        prior = self.priors.sampled[DISTANCE]
        inside = distance.clip(prior.minimum, prior.maximum)
        return distance, distance * np.exp(np.asarray(prior.log_density(inside)))
