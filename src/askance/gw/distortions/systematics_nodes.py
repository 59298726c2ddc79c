"""One set of frequency nodes of a waveform's systematics, and the distortion that it makes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import numpy as np
from jax import Array

from askance.arrays import library_of, pytree
from askance.errors import InputError
from askance.gw.distortions.distortion import Distortion, FixedSizes
from askance.gw.distortions.systematics_groups import node_correlation


@pytree
class NamedSizes:
    """`fixed` (2, C), plus `weights` (names, 2 C) on the named parameters."""

    names: tuple[str, ...] = eqx.field(static=True)
    weights: np.ndarray
    fixed: np.ndarray

    def __call__(self, point: Mapping[str, Any]) -> Array:
        values = [point[name] for name in self.names]
        stacked = library_of(*values).array(values, float)
        return self.fixed + (stacked @ self.weights).reshape(self.fixed.shape)


@dataclass(frozen=True, eq=False)
class ModeGroup:
    """Components that share one error. A node's size is a number or a parameter's name.

    `order` is the highest m among them, and `stated` the nodes in Hz where the run gives them.
    """

    name: str
    modes: tuple[str, ...]
    components: tuple[int, ...]
    order: int
    amplitude: tuple[str | float, ...]
    phase: tuple[str | float, ...]
    correlation: Mapping[str, Any]
    stated: np.ndarray | None = None

    def nodes(self, frequency_range: tuple[float, float], top: float) -> np.ndarray:
        if self.stated is not None:
            return self.stated
        low, high = frequency_range
        if not top > 0:
            raise InputError(f"the signal must fade at a frequency above 0 Hz, not at {top:g}.")
        # A mode that fades below the band still needs distinct nodes.
        return np.geomspace(low, min(high, max(top * self.order / 2, 2 * low)), len(self.phase))

    def distortion(self, nodes: np.ndarray, detectors: int) -> Distortion:
        entries = (*self.amplitude, *self.phase)
        names = tuple(dict.fromkeys(x for x in entries if isinstance(x, str)))
        fixed = np.array([0.0 if isinstance(x, str) else x for x in entries]).reshape(2, -1)
        weights = np.array([[x == name for x in entries] for name in names], float)
        return Distortion(
            self.name,
            self.components,
            tuple(range(detectors)),
            nodes,
            node_correlation(nodes, **self.correlation),
            NamedSizes(names, weights, fixed) if names else FixedSizes(fixed),
        )

    def describe(self) -> dict[str, Any]:
        return {
            "modes": list(self.modes) or "all",
            "frequency_nodes": len(self.phase) if self.stated is None else self.stated.tolist(),
            "amplitude": list(self.amplitude),
            "phase": list(self.phase),
            "correlation": dict(self.correlation),
        }
