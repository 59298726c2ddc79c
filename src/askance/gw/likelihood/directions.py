"""Which directions of a waveform's error matter to some data."""

from typing import Any, NamedTuple

import numpy as np

from askance.arrays import in_numpy
from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.likelihood.examples import Examples, candidates
from askance.gw.likelihood.node_choice import rounded_up
from askance.gw.waveform.signal import Point, Signal

# The numbers of directions that are compiled, and the fewer for fits that come in numbers.
_COUNTS, _ROUND_COUNTS = (2, 4, 6, 8, 12, 16, *range(24, 96, 8)), (4, 12, 32)


def _error_gram(point: Point, signal: Signal, frequency: Any, weights: np.ndarray) -> Any:
    """<U|U> over all R directions, summed over the modes. `weights` are (J, C)."""
    modes = signal.modes(point, frequency)
    error = signal.waveform.error(modes) * (modes.weight * np.sqrt(weights))[None]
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
            grams.append(
                in_numpy(_error_gram, point, whole.signal, frequency, gains.T**2 @ weights)
            )
        vectors = np.linalg.eigh(np.mean(grams, axis=0))[1][:, ::-1]
        variances = np.sum(np.array(grams) @ vectors * vectors, axis=1)
        return cls(whole, vectors, np.cumsum(variances[:, ::-1], axis=1)[:, ::-1].max(axis=0))

    def needed(self, tolerance: float, is_rounded: bool) -> int:
        """Enough to leave only `tolerance` as variance."""
        count, most = int(np.sum(self.remaining > tolerance)), len(self.vectors)
        return min(rounded_up(count, (*(_ROUND_COUNTS if is_rounded else _COUNTS), most)), most)

    def leading(self, count: int) -> DenseLikelihood:
        return self.whole.with_errors(self.whole.errors @ self.vectors[:, :count])


def at_most(count: int | None, whole: DenseLikelihood, examples: Examples) -> DenseLikelihood:
    return Directions.of(whole, examples).leading(count) if count else whole
