"""Smooth errors of amplitude and phase: what a waveform or a detector's calibration gets wrong."""

from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import numpy as np
from jax import Array
from scipy.interpolate import CubicSpline

from askance.arrays import pytree


@pytree
class Distortion:
    """Some components of the signal, in some detectors, are multiplied by 1 + a(f) + i p(f).

    a and p are splines in log frequency through C `nodes` in Hz, and level beyond them. Their 2 C
    values, a's first, are normal with this `correlation` (2 C, 2 C). `sizes` is a pytree that
    gives their standard deviations (2, C) from the parameters.
    """

    name: str = eqx.field(static=True)
    components: tuple[int, ...] = eqx.field(static=True)
    detectors: tuple[int, ...] = eqx.field(static=True)
    nodes: np.ndarray
    correlation: np.ndarray
    sizes: Callable[[Mapping[str, Any]], Array]

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "nodes": np.round(self.nodes, 2).tolist()}

    def basis(self, frequency: np.ndarray) -> np.ndarray:
        """(C, F): the spline that is 1 at each node and 0 at the others."""
        if len(self.nodes) == 1:
            return np.ones((1, len(frequency)))
        x = np.log(self.nodes)
        spline = CubicSpline(x, np.eye(len(x)), bc_type="clamped")
        return spline(np.log(frequency).clip(x[0], x[-1])).T


@pytree
class FixedSizes:
    values: np.ndarray

    def __call__(self, point: Mapping[str, Any]) -> Any:
        return self.values


@pytree
class Scaled:
    """Sizes times a factor, which is an array so that changing it compiles nothing again."""

    sizes: Callable[[Mapping[str, Any]], Array]
    factor: np.ndarray

    @classmethod
    def of(cls, sizes: Callable[[Mapping[str, Any]], Array], factor: float = 1.0) -> "Scaled":
        if isinstance(sizes, Scaled):
            return cls(sizes.sizes, np.asarray(sizes.factor * factor))
        return cls(sizes, np.asarray(float(factor)))

    def __call__(self, point: Mapping[str, Any]) -> Array:
        return self.sizes(point) * self.factor
