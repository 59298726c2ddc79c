"""The likelihood of strain on every sample: plain, slow, and the judge of the fast ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.arrays import in_numpy, jax_only, library_of, pytree
from askance.gaussian import Covariance, Diagonal, LowRankUpdate
from askance.gw.data.samples import TimeSamples
from askance.gw.distortions.distortion import Distortion, Scaled
from askance.gw.waveform.signal import Point, Signal
from askance.inference.evaluation import evaluate

# Calls times frequencies times rows of work: five times the check of 4 s in two detectors.
_WORTH_COMPILING = 4e7
one_by_one = partial(evaluate, batch=None)


class Expected(NamedTuple):
    """The distribution of the data as real numbers, with every error in its covariance."""

    mean: Array
    covariance: LowRankUpdate


@pytree
class DenseLikelihood:
    """The ratio to noise alone. `frozen` is a point at which the model's error is always taken.

    With `samples` the likelihood is theirs, and `data` and `weights` serve only to find the signal.
    `bases` are the distortions' splines at `frequency`.
    """

    signal: Signal
    form: str = eqx.field(static=True)
    frequency: Array
    data: Array
    weights: Array
    frozen: Point | None = None
    distortions: tuple[Distortion, ...] = ()
    bases: tuple[Array, ...] = ()
    samples: TimeSamples | None = None

    def __call__(self, point: Point) -> Array:
        return _log_ratio(self.expect(point), self.noise, self.observed)

    @property
    def observed(self) -> Array:
        return self.samples.values if self.samples else self.as_vectors(self.data)

    @property
    def noise(self) -> Covariance:
        if self.samples:
            return self.samples.noise
        return Diagonal(library_of(self.weights).ones(2 * self.weights.size))

    def expect(self, point: Point) -> Expected:
        signal, frequency, noise = self.signal, self.frequency, self.noise
        modes = signal.modes(point, frequency)
        xp = library_of(modes.phase)
        values, columns = modes.values[None], [xp.zeros((0, *self.weights.shape), complex)]
        if self.form == "diagonal":
            noise = Diagonal(1 + xp.tile(self.excess_noise(self.frozen or point).ravel(), 2))
        elif self.form == "correlated" and self.frozen:
            columns.append(signal.error(self.frozen, frequency))
        elif self.form == "correlated":
            columns.append(signal.error_of(modes, point, frequency))
        for distortion, basis in zip(self.distortions, self.bases, strict=True):
            sizes = distortion.sizes(point).reshape(-1, 1)
            root = sizes * xp.linalg.cholesky(distortion.correlation)
            shapes = root[: len(basis)].T @ basis + 1j * (root[len(basis) :].T @ basis)
            is_distorted = np.isin(np.arange(len(self.weights)), distortion.detectors)
            part = signal.projected(point, frequency, values, distortion.components)
            columns.append(shapes[:, None] * (part * is_distorted[None, :, None]))
        mean = self.as_vectors(signal.projected(point, frequency, values)[0])
        return Expected(mean, LowRankUpdate(noise, self.as_vectors(xp.concatenate(columns)).T))

    def excess_noise(self, point: Point) -> Array:
        """S_w / S_n, (D, F). A bin holds two real numbers, which share the error's power."""
        return self.weights * self.signal.error_power(point, self.frequency) / 2

    def as_vectors(self, strain: Array | np.ndarray) -> Array:
        """From transforms (..., D, F) to real numbers like `observed`."""
        if self.samples:
            return self.samples.of(strain)
        xp = library_of(strain, self.weights)
        scaled = strain * xp.broadcast_to(xp.sqrt(self.weights), strain.shape)
        flat = scaled.reshape(*strain.shape[:-2], self.weights.size)
        return xp.concatenate([flat.real, flat.imag], axis=-1)

    @property
    def errors(self) -> np.ndarray:
        """The surrogate's table of errors, with the directions along its last axis."""
        return np.asarray(_errors(self))

    def with_errors(self, errors: np.ndarray) -> "DenseLikelihood":
        return eqx.tree_at(_errors, self, jnp.asarray(errors))

    def with_distortions(self, distortions: tuple[Distortion, ...]) -> "DenseLikelihood":
        distortions = tuple(replace(x, sizes=Scaled.of(x.sizes)) for x in distortions)
        bases = tuple(jnp.asarray(x.basis(np.asarray(self.frequency))) for x in distortions)
        return replace(self, distortions=distortions, bases=bases)


@jax_only
def _log_ratio(expected: Expected, noise: Covariance, data: Array) -> Array:
    return expected.covariance.log_density(data - expected.mean) - noise.log_density(data)


@jax_only
def solved_rows(covariance: Covariance, rows: Array) -> Any:
    return covariance.solve(rows.T).T


def evaluator(dense: DenseLikelihood, calls: int) -> Callable[..., Any]:
    """`in_numpy`, or its like in compiled code if so many calls on these data repay that."""
    directions = dense.errors.shape[-1] if dense.form == "correlated" else 0
    is_little = calls * (8 + directions) * dense.weights.size < _WORTH_COMPILING
    return in_numpy if is_little else one_by_one


def _errors(dense: Any) -> Array:
    return dense.signal.waveform.curves.errors
