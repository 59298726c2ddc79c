"""Which directions of a waveform's error matter to some data."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.likelihood.node_choice import Examples, candidates, rounded_up
from askance.gw.waveform.signal import Point, Signal
from askance.inference.parameters import evaluate

_LEAST, _ROUND = 2, (4, 12, 32)


class _ErrorGram(NamedTuple):
    """<U|U> over all R directions, summed over the modes. `weights` are (J, C)."""

    signal: Signal
    frequency: np.ndarray
    weights: np.ndarray

    def __call__(self, point: Point) -> Array:
        modes = self.signal.modes(point, jnp.asarray(self.frequency))
        error = self.signal.waveform.error(modes) * (modes.weight * jnp.sqrt(self.weights))[None]
        rows = error.map(lambda x: x.reshape(len(x), -1))
        return rows.real @ rows.real.T + rows.imag @ rows.imag.T


class Directions(NamedTuple):
    """`vectors` (R, R) are columns, by falling noise-weighted variance over some examples.

    `remaining` (R,) is the most variance that any example has from each of them on.
    """

    whole: DenseLikelihood
    vectors: np.ndarray
    remaining: np.ndarray

    @classmethod
    def of(cls, whole: DenseLikelihood, examples: Examples) -> "Directions":
        bins, weights = candidates(whole, 160)
        frequency, grams = np.asarray(whole.frequency)[bins], []
        for i, gains in enumerate(examples.gains):
            point = {name: values[i] for name, values in examples.points.items()}
            point |= {name: np.asarray(whole.frozen[name]) for name in point if whole.frozen}
            gram = _ErrorGram(whole.signal, frequency, gains.T**2 @ weights)
            grams.append(evaluate(gram, point, hastily=True))
        vectors = np.linalg.eigh(np.mean(grams, axis=0))[1][:, ::-1]
        variances = np.sum(np.array(grams) @ vectors * vectors, axis=1)
        return cls(whole, vectors, np.cumsum(variances[:, ::-1], axis=1)[:, ::-1].max(axis=0))

    def needed(self, tolerance: float, is_rounded: bool) -> int:
        """The fewest that leave only `tolerance` as variance."""
        count = max(_LEAST, int(np.sum(self.remaining > tolerance)))
        return rounded_up(count, (*_ROUND, len(self.vectors))) if is_rounded else count

    def leading(self, count: int) -> DenseLikelihood:
        return self.whole.with_errors(self.whole.errors @ self.vectors[:, :count])


def at_most(count: int | None, whole: DenseLikelihood, examples: Examples) -> DenseLikelihood:
    return Directions.of(whole, examples).leading(count) if count else whole
