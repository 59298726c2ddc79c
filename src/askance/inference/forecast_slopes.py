"""What data are expected near a point, and how that changes with the parameters.

Derivatives are differences over a small part of each parameter's own width. They need one
compilation, survive the kinks of an interpolated model, and can be checked by changing the step.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from askance.errors import InputError
from askance.gaussian import Covariance, Prediction
from askance.inference.evaluation import evaluate
from askance.inference.fisher import Normal, Slopes
from askance.inference.problem import Problem
from askance.inference.target import Point

ERRORS = ("model_error", "systematics")
# A step moves the expected data by this many standard deviations.
_STEP = 0.01
# Directions of an error with less variance than this, in units of the noise, get no derivatives.
_NEGLIGIBLE = 1e-6
_MOST_BYTES = 3e9


class Expectation(NamedTuple):
    """One data set. `predict` is a pytree that gives the mean with each of ERRORS in turn.

    `true_signal` is in the units of that mean.
    """

    predict: Callable[[Point], tuple[Prediction, Prediction]]
    noise: Covariance
    true_signal: np.ndarray | None = None


def combined(parts: Sequence[Prediction], errors: Collection[str]) -> Prediction:
    """The mean with some of its errors."""
    mean = np.asarray(parts[0].mean)
    kept = [part for name, part in zip(ERRORS, parts, strict=True) if name in errors]
    variance = sum((part.variance for part in kept), np.zeros_like(mean))
    factor = np.hstack([np.zeros((len(mean), 0)), *(part.factor for part in kept)])
    return Prediction(mean, variance, factor)  # type: ignore[arg-type]


class Linear(NamedTuple):
    """One data set to first order. The factor has the columns of each of ERRORS in turn."""

    noise: Covariance
    parts: Sequence[Prediction]
    mean: np.ndarray  # (P, N)
    variances: np.ndarray  # (2, P, N)
    factor: np.ndarray  # (P, N, K)

    def normal(self, errors: Collection[str]) -> Normal:
        return Normal(self.noise, combined(self.parts, errors))

    def slopes(self, errors: Collection[str]) -> Slopes:
        split, is_kept = self.parts[0].factor.shape[1], [name in errors for name in ERRORS]
        columns = slice(0 if is_kept[0] else split, None if is_kept[1] else split)
        return Slopes(self.mean, self.variances[is_kept].sum(axis=0), self.factor[..., columns])


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """Offsets from `centre` are arrays in the order of the sampled parameters.

    They may lie from `low` to `high`. `spread` is the priors' standard deviations.
    """

    problem: Problem
    expectations: Sequence[Expectation]
    centre: np.ndarray
    low: np.ndarray
    high: np.ndarray
    spread: np.ndarray

    @property
    def names(self) -> list[str]:
        return list(self.problem.priors.sampled)

    def values(self, offset: np.ndarray | float) -> dict[str, np.ndarray]:
        """Of the sampled, fixed and derived parameters."""
        point = dict(zip(self.names, self.centre + offset, strict=True))
        return {name: np.asarray(x) for name, x in self.problem.complete(point).items()}

    def predictions(self, offset: np.ndarray | float) -> list[Sequence[Prediction]]:
        values = self.values(offset)
        found = [evaluate(x.predict, values) for x in self.expectations]
        for part in (part for parts in found for part in parts):
            if not np.isfinite(part.mean.sum() + part.variance.sum() + part.factor.sum()):
                at = ", ".join(f"{name} = {values[name]:.10g}" for name in self.names)
                raise InputError(f"the model is not a number at {at}, close to the truth.")
        return found

    def normals(self, offset: np.ndarray | float) -> list[Normal]:
        pairs = zip(self.expectations, self.predictions(offset), strict=True)
        return [Normal(x.noise, combined(parts, ERRORS)) for x, parts in pairs]

    @cached_property
    def at_centre(self) -> list[Normal]:
        return self.normals(0.0)

    @cached_property
    def steps(self) -> np.ndarray:
        """Never more than a thousandth of a prior, for a parameter that the data hardly feel."""
        steps = []
        for i, axis in enumerate(np.eye(len(self.centre))):
            step = longest = 1e-3 * self.spread[i]
            side = 1 if self.high[i] > -self.low[i] else -1
            for _ in range(4):
                pairs = zip(self.at_centre, self.normals(side * step * axis), strict=True)
                moved = [(here.mean - there.mean, here) for here, there in pairs]
                distance = np.sqrt(sum(x @ here.solve(x[:, None])[:, 0] for x, here in moved))
                step = min(longest, step * _STEP / max(distance, 1e-300))
                if distance < 1:
                    break
            # A whole number of the last digit, which for a GPS time is a quarter of a microsecond.
            digit = 2 * np.spacing(abs(self.centre[i]) + longest)
            steps.append(digit * max(1, round(step / digit)))
        return np.array(steps)

    def stencil(self, i: int, scale: int) -> list[tuple[np.ndarray, float]]:
        """Offsets and weights for a derivative, to second order; one-sided at a prior's edge."""
        step, axis = scale * self.steps[i], np.eye(len(self.centre))[i]
        rule = [(1, 0.5), (-1, -0.5)]
        if step > min(self.high[i], -self.low[i]):
            rule = [(0, -1.5), (1, 2.0), (2, -0.5)]
            step *= 1 if self.high[i] > -self.low[i] else -1
        return [(count * step * axis, weight / step) for count, weight in rule]

    def derived_slopes(self, names: Sequence[str]) -> Mapping[str, np.ndarray]:
        slopes = {name: np.zeros(len(self.centre)) for name in names}
        centre = self.values(0.0)
        for i in range(len(self.centre)):
            for offset, weight in self.stencil(i, 1):
                values = self.values(offset)
                for name in names:
                    slopes[name][i] += weight * (values[name] - centre[name])
        return slopes

    def linearised(self, scale: int = 1) -> list[Linear]:
        """With steps `scale` times as long as usual."""
        found, rotations = [], []
        for expectation, parts in zip(self.expectations, self.predictions(0.0), strict=True):
            plain = Normal(expectation.noise, combined(parts, ()))
            rotations.append([_leading(plain, np.asarray(part.factor)) for part in parts])
            pairs = zip(parts, rotations[-1], strict=True)
            parts = [Prediction(x.mean, x.variance, x.factor @ turn) for x, turn in pairs]
            shape = len(self.centre), len(plain.mean), sum(x.factor.shape[1] for x in parts)
            if (size := 8 * np.prod(shape, dtype=float)) > _MOST_BYTES:
                raise InputError(
                    f"this forecast would need {size / 1e9:.0f} GB for {shape[1]:,} numbers of "
                    "data. Shorten `duration`, or lower the top of `frequency_range`."
                )
            empty = np.zeros(shape[:2]), np.zeros((2, *shape[:2])), np.zeros(shape)
            found.append(Linear(expectation.noise, parts, *empty))
        for i in range(len(self.centre)):
            for offset, weight in self.stencil(i, scale):
                rows = zip(found, rotations, self.predictions(offset), strict=True)
                for linear, turns, moved in rows:
                    # Differences first, so that what does not change has no slope at all.
                    linear.mean[i] += weight * (moved[0].mean - linear.parts[0].mean)
                    changes = []
                    for k, (new, old) in enumerate(zip(moved, linear.parts, strict=True)):
                        linear.variances[k, i] += weight * (new.variance - old.variance)
                        changes.append(new.factor @ turns[k] - old.factor)
                    linear.factor[i] += weight * np.hstack(changes)
        return found


def _leading(noise: Normal, factor: np.ndarray) -> np.ndarray:
    variances, directions = np.linalg.eigh(factor.T @ noise.solve(factor))
    return directions[:, variances > _NEGLIGIBLE]
