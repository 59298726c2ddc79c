"""A waveform as a network of detectors records it, in seconds and strain."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np
from jax import Array

from askance.arrays import library_of, pytree, stored
from askance.gw.data.detectors import Network
from askance.gw.waveform import axes
from askance.gw.waveform.modes import Modes
from askance.gw.waveform.pairs import Pair, total, turn

Point = Mapping[str, Any]


class Waveform(Protocol):
    """A pytree. The signal is a sum of J components, and a phase turns each by its order."""

    @property
    def orders(self) -> np.ndarray: ...

    @property
    def parameters(self) -> tuple[str, ...]:
        """Those that `emitted` reads."""

    def emitted(self, point: Point, frequency: Array) -> Modes:
        """At frequencies in Hz: strain per Hz at 1 Mpc, with times in seconds from the peak."""

    def dominant(self) -> "Waveform":
        """One that emits the first component, and may skip the others."""

    def polarization(self, point: Point) -> tuple[Array, Array]:
        """What multiplies each component in h+ and in hx."""

    def error(self, modes: Modes) -> Pair: ...

    def variance(self, modes: Modes) -> Array: ...


def orientation(orders: np.ndarray, point: Point) -> Pair:
    """What the phase and the distance do to each component, (J,)."""
    return stored(turn(orders * point.get("phase", 0.0)) * (1 / point["luminosity_distance"]))


@pytree
class Signal:
    """Detector k has the sum over components j of gains[k, j] orientation[j] modes[j], delayed.

    A mode fades in over `ramp` seconds from `opening`, in seconds from the trigger.
    """

    waveform: Waveform
    network: Network
    trigger_time: np.ndarray
    opening: np.ndarray
    ramp: np.ndarray

    def modes(self, point: Point, frequency: Array) -> Modes:
        return self.faded(self.waveform.emitted(point, frequency), point)

    def faded(self, modes: Modes, point: Point) -> Modes:
        time = modes.time + (point["geocent_time"] - self.trigger_time)
        fade = axes.rising((time - self.opening) * stored(1 / self.ramp), library_of(time))
        return modes._replace(weight=stored(modes.weight * fade))

    def gains(self, point: Point) -> Pair:
        """(D, J)."""
        time = point["geocent_time"] - self.trigger_time
        plus, cross = self.network.response(point["ra"], point["dec"], point["psi"], time)
        into_plus, into_cross = self.waveform.polarization(point)
        return stored(Pair.of(plus[:, None] * into_plus[None] + cross[:, None] * into_cross[None]))

    def orientation(self, point: Point) -> Pair:
        return orientation(self.waveform.orders, point)

    def arrivals(self, point: Point) -> Array:
        """When the peak reaches each detector, in seconds from the trigger."""
        time = point["geocent_time"] - self.trigger_time
        return stored(time + self.network.delays(point["ra"], point["dec"], time))

    def strain(self, point: Point, frequency: Array) -> Array:
        """(D, F)."""
        return self.projected(point, frequency, self.modes(point, frequency).values[None])[0]

    def error(self, point: Point, frequency: Array) -> Array:
        """(K, D, F): the strain's error is these times K real standard normal numbers."""
        return self.error_of(self.modes(point, frequency), point, frequency)

    def error_of(self, modes: Modes, point: Point, frequency: Array) -> Array:
        return self.projected(point, frequency, self.waveform.error(modes) * modes.carrier[None])

    def error_power(self, point: Point, frequency: Array) -> Array:
        """(D, F): the mean squared error of each mode in each detector, summed over the modes."""
        return self.power_of(self.modes(point, frequency), point)

    def power_of(self, modes: Modes, point: Point) -> Array:
        gains = self.gains(point) * self.orientation(point)[None]
        return gains.dot(gains) @ (self.waveform.variance(modes) * modes.weight**2)

    def projected(
        self, point: Point, frequency: Array, series: Pair, components: Iterable[int] | None = None
    ) -> Array:
        """From (C, J, F) to (C, D, F), summed over some components or all."""
        delay = stored(turn(-2 * np.pi * (self.arrivals(point)[:, None] * frequency[None])))
        gains, series = stored((self.gains(point) * self.orientation(point)[None], series))
        rows = components or range(len(self.waveform.orders))
        summed = total(gains[None, :, j, None] * series[:, None, j] for j in rows)
        return (stored(summed) * delay[None]).value
