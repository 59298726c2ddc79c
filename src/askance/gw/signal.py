"""The waveform as a network of detectors records it, in seconds and strain."""

from collections.abc import Mapping

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.compilation import stored
from askance.gw import axes
from askance.gw.angles import polarization_factors
from askance.gw.axes import ORDERS
from askance.gw.detectors import Network
from askance.gw.modes import FrequencyTable, Modes
from askance.gw.pairs import Pair, total, turn

Point = Mapping[str, Array]

# A solar mass and a megaparsec in seconds, as LAL has them.
SOLAR_MASS = 4.925490947641267e-06
MEGAPARSEC = 3.085677581491367e22 / 299_792_458
# No detector is further than this from the Earth's centre, in seconds.
EARTH_RADIUS = 0.0215


def total_mass(point: Point) -> Array:
    return point["chirp_mass"] * axes.symmetric_mass_ratio(point["mass_ratio"]) ** -0.6


def modes_in_seconds(table: FrequencyTable, point: Point, frequency: Array) -> Modes:
    """At frequencies in Hz, as strain per Hz at 1 Mpc, with times in seconds from the peak."""
    mass = stored(SOLAR_MASS * total_mass(point))
    modes = table(point, frequency, mass)
    return modes._replace(weight=modes.weight * (mass**2 / MEGAPARSEC), time=modes.time * mass)


def orientation(point: Point) -> Pair:
    """What the phase and the distance do to each mode, (7,)."""
    return stored(turn(ORDERS * point["phase"]) * (1 / point["luminosity_distance"]))


class Signal(eqx.Module):
    """Detector k has the sum over modes j of gains[k, j] orientation[j] modes[j], delayed.

    A mode fades in over `ramp` seconds from `opening`, in seconds from the trigger.
    """

    table: FrequencyTable
    network: Network
    trigger_time: np.ndarray
    opening: np.ndarray
    ramp: np.ndarray

    def modes(self, point: Point, frequency: Array) -> Modes:
        modes = modes_in_seconds(self.table, point, frequency)
        time = modes.time + (point["geocent_time"] - self.trigger_time)
        fade = axes.rising((time - self.opening) * stored(1 / self.ramp), jnp)
        return modes._replace(weight=stored(modes.weight * fade))

    def gains(self, point: Point) -> Pair:
        """(D, 7)."""
        time = point["geocent_time"] - self.trigger_time
        plus, cross = self.network.response(point["ra"], point["dec"], point["psi"], time)
        into_plus, into_cross = polarization_factors(point["theta_jn"])
        return stored(Pair.of(plus[:, None] * into_plus[None] + cross[:, None] * into_cross[None]))

    def arrivals(self, point: Point) -> Array:
        """When the peak reaches each detector, in seconds from the trigger."""
        time = point["geocent_time"] - self.trigger_time
        return stored(time + self.network.delays(point["ra"], point["dec"], time))

    def strain(self, point: Point, frequency: Array) -> Array:
        """(D, F)."""
        return self._project(point, frequency, self.modes(point, frequency).values[None])[0]

    def error(self, point: Point, frequency: Array) -> Array:
        """(K, D, F): the strain's error is these times K real standard normal numbers."""
        modes = self.modes(point, frequency)
        return self._project(point, frequency, self.table.error(modes) * modes.carrier[None])

    def error_power(self, point: Point, frequency: Array) -> Array:
        """(D, F): the mean squared error of each mode in each detector, summed over the modes."""
        modes = self.modes(point, frequency)
        gains = self.gains(point) * orientation(point)[None]
        return gains.dot(gains) @ (self.table.variance(modes) * modes.weight**2)

    def _project(self, point: Point, frequency: Array, by_mode: Pair) -> Array:
        delay = stored(turn(-2 * np.pi * jnp.outer(self.arrivals(point), frequency)))
        gains, by_mode = stored((self.gains(point) * orientation(point)[None], by_mode))
        summed = total(gains[None, :, j, None] * by_mode[:, None, j] for j in range(len(ORDERS)))
        return (stored(summed) * delay[None]).value
