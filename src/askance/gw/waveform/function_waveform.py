"""A user's own function as a waveform."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NoReturn

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.arrays import in_numpy, library_of, pytree
from askance.errors import InputError
from askance.gw.waveform.compiled_once import WIDTH, CompiledOnce
from askance.gw.waveform.modes import Modes
from askance.gw.waveform.pairs import Pair
from askance.gw.waveform.signal import Point
from askance.inference.priors import Priors
from askance.inference.user_function import UserFunction

_SIGNATURE = "function(parameters, frequency)"
_DISTANCE = "luminosity_distance"
# The detectors' response is applied afterwards, so these would count twice.
_NOT_ITS_OWN = ("ra", "dec", "psi", "geocent_time")


@pytree
class FunctionWaveform:
    """`function(parameters, frequency)` gives h+ and hx, and claims no error."""

    source: UserFunction = eqx.field(static=True)
    parameters: tuple[str, ...] = eqx.field(static=True)
    offered: tuple[str, ...] = eqx.field(static=True)
    function: CompiledOnce = eqx.field(static=True)
    orders: ClassVar[np.ndarray] = np.zeros(2, int)

    @classmethod
    def of(cls, source: UserFunction, offered: Sequence[str]) -> "FunctionWaveform":
        def call(point: Point, frequency: Array) -> Array:
            return _both(source.function(point, frequency))

        frequency = np.zeros(WIDTH)
        read, result, function = source.traced(call, offered, _SIGNATURE, frequency)
        if result.shape != (2, len(frequency)) or result.dtype != np.complex128:
            raise InputError(
                f"{source.name} returned {result.dtype} of shape {result.shape} for "
                f"{len(frequency)} frequencies. It must return h+ and hx, each as complex128 with "
                "one value for each frequency."
            )
        if missing := [x for x in ("chirp_mass", "mass_ratio", _DISTANCE) if x not in read]:
            raise InputError(f"{source.name} must read {' and '.join(missing)}.")
        if taken := [name for name in _NOT_ITS_OWN if name in read]:
            raise InputError(
                f"{source.name} reads {taken[0]}, which askance applies itself. Take from the "
                "parameters, by name, only those of the source, and put its peak near time 0."
            )
        own = tuple(name for name in read if name != _DISTANCE)
        return cls(source, own, tuple(offered), CompiledOnce(function, len(offered)))

    def at_distance(self, point: Point, frequency: Array, distance: Any) -> Array:
        own = {name: point[name] for name in self.parameters} | {_DISTANCE: distance}
        xp = library_of(frequency, *own.values())
        values = xp.array([own.get(name, 0.0) for name in self.offered], float)
        return self.function(values, xp.asarray(frequency))

    def emitted(self, point: Point, frequency: Array) -> Modes:
        content = self.at_distance(point, frequency, 1000.0)
        zeros = library_of(content).zeros(content.shape)
        return Modes(Pair.of(content), zeros, zeros, zeros, zeros, zeros, zeros + 1000.0)

    def dominant(self) -> "FunctionWaveform":
        return self

    @staticmethod
    def polarization(point: Point) -> tuple[Any, Any]:
        return np.array([1 + 0j, 0]), np.array([0j, 1])

    def error(self, modes: Modes) -> NoReturn:
        raise TypeError("a user's waveform states no error")

    variance = error

    def check(self, priors: Priors, frequency: np.ndarray) -> None:
        """Refuse a function that breaks what the likelihood assumes of it.

        This also compiles it, which must not happen within another program.
        """
        middle = priors.from_unit(np.linspace(0.35, 0.65, len(priors.sampled)))
        point = {name: np.asarray(value) for name, value in middle.items()}
        some = np.unique(np.geomspace(3, len(frequency), 20).astype(int) - 1)
        whole, nearer = (in_numpy(self.at_distance, point, frequency, x) for x in (1e3, 250.0))
        name, size = self.source.name, np.abs(whole).max()
        if not 1e-30 < size < 1e-18:
            raise InputError(
                f"{name} gives up to {size:.2g} at 1000 Mpc, in the middle of the priors. It must "
                "give finite strain per Hz, near 1e-24, at every frequency."
            )
        if not np.abs(nearer - 4 * whole).max() <= 1e-9 * size:
            raise InputError(f"{name} must fall as 1 / {_DISTANCE}: masses are the detector's.")
        sparse = in_numpy(self.at_distance, point, frequency[some], 1e3)
        if not np.abs(sparse - whole[:, some]).max() <= 1e-4 * size:
            raise InputError(
                f"{name} gives another value at a frequency when the others change. It is called "
                "on uneven grids, so give it a fixed reference frequency."
            )


def _both(result: Any) -> Array:
    return jnp.stack([result["plus"], result["cross"]] if isinstance(result, Mapping) else result)
