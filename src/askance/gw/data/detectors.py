"""Where the detectors are, and how each responds to a wave from a given direction."""

import bisect
import math
from collections.abc import Iterable
from typing import NamedTuple

import equinox as eqx
import jax
import numpy as np
from jax.typing import ArrayLike

from askance.arrays import library_of, pytree
from askance.errors import InputError, suggest

_SPEED_OF_LIGHT = 299_792_458.0
_EQUATORIAL_RADIUS, _POLAR_RADIUS = 6_378_137.0, 6_356_752.314  # WGS-84, in metres
_CENTURY = 36525 * 86400.0
_SIDEREAL_GAIN = 8640184.812866  # sidereal seconds gained on the clock in a century
EARTH_ROTATION = (1 + _SIDEREAL_GAIN / _CENTURY) * math.pi / 43200  # radians a second
# No detector is further than this from the Earth's centre, in seconds.
EARTH_RADIUS = 0.0215

# The GPS times of the leap seconds to 2017. Astropy's table may go to the network to renew itself.
_LEAP_SECONDS = (
    *(46828800, 78364801, 109900802, 173059203, 252028804, 315187205, 346723206, 393984007),
    *(425520008, 457056009, 504489610, 551750411, 599184012, 820108813, 914803214, 1025136015),
    *(1119744016, 1167264017),
)


class Detector(NamedTuple):
    """A surveyed site, as LAL and bilby list it."""

    latitude: float  # geodetic, degrees
    longitude: float  # degrees east
    elevation: float  # metres
    azimuths: tuple[float, float]  # of the two arms, degrees north of east
    tilts: tuple[float, float]  # radians above the horizontal

    def geometry(self) -> tuple[np.ndarray, np.ndarray]:
        """The response tensor (3, 3) and the vertex (3,) in light-seconds, fixed to the Earth."""
        lat, lon = math.radians(self.latitude), math.radians(self.longitude)
        up = np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
        east = np.array([-np.sin(lon), np.cos(lon), 0.0])
        north = np.cross(up, east)
        x, y = (
            np.cos(tilt) * (np.cos(azimuth) * east + np.sin(azimuth) * north) + np.sin(tilt) * up
            for azimuth, tilt in zip(np.radians(self.azimuths), self.tilts, strict=True)
        )
        squares = np.array([_EQUATORIAL_RADIUS, _EQUATORIAL_RADIUS, _POLAR_RADIUS]) ** 2
        vertex = (squares / np.sqrt(squares @ up**2) + self.elevation) * up
        return (np.outer(x, x) - np.outer(y, y)) / 2, vertex / _SPEED_OF_LIGHT


def _degrees(degrees: int, minutes: int, seconds: float) -> float:
    return degrees + minutes / 60 + seconds / 3600


DETECTORS = {
    "H1": Detector(
        _degrees(46, 27, 18.528),
        -_degrees(119, 24, 27.5657),
        142.554,
        (125.9994, 215.9994),
        (-6.195e-4, 1.25e-5),
    ),
    "L1": Detector(
        _degrees(30, 33, 46.4196),
        -_degrees(90, 46, 27.2654),
        -6.574,
        (197.7165, 287.7165),
        (-3.121e-4, -6.107e-4),
    ),
    "V1": Detector(
        _degrees(43, 37, 53.0921), _degrees(10, 30, 16.1878), 51.884, (70.5674, 160.5674), (0, 0)
    ),
    "K1": Detector(
        _degrees(36, 24, 42.69722),
        _degrees(137, 18, 21.44171),
        414.181,
        (29.60376510842273, 119.60357629670688),
        (3.1414e-3, -3.627e-3),
    ),
}


def known_detectors(names: Iterable[str]) -> tuple[str, ...]:
    """`names`, once they are found to be known, distinct and at least one."""
    names = (names,) if isinstance(names, str) else tuple(names)
    for name in names:
        if name not in DETECTORS:
            raise InputError(f"unknown detector {name!r}. {suggest(str(name), DETECTORS)}")
    if not names or len(set(names)) < len(names):
        raise InputError(f"name one or more of {', '.join(DETECTORS)}, each once.")
    return names


def sidereal_time(gps: float) -> float:
    """Greenwich mean sidereal time in [0, 2 pi): the IAU 1982 formula with UTC for UT1, as LAL."""
    whole = math.floor(gps)
    day, second = divmod(whole - bisect.bisect_right(_LEAP_SECONDS, whole), 86400)
    # LAL holds the whole seconds as a Julian day, good to 20 microseconds. So do we, to match it.
    coarse = (2444245 + day + second / 86400 - 0.5 - 2451545.0) / 36525
    fine = (gps - whole) / _CENTURY
    t = coarse + fine
    seconds = 67310.54841 + (0.093104 - 6.2e-6 * t) * t**2 + (_SIDEREAL_GAIN + _CENTURY) * fine
    seconds = seconds + _SIDEREAL_GAIN * coarse + _CENTURY * coarse
    return seconds * math.pi / 43200 % math.tau


@pytree
class Network:
    """Detectors on the turning Earth. Angles are scalars; `time` is seconds from the trigger."""

    names: tuple[str, ...] = eqx.field(static=True)
    tensors: np.ndarray  # (D, 3, 3)
    vertices: np.ndarray  # (D, 3), light-seconds
    sidereal_time: np.ndarray  # (), at the trigger

    @classmethod
    def of(cls, names: Iterable[str], trigger_time: float) -> "Network":
        names = known_detectors(names)
        tensors, vertices = zip(*(DETECTORS[name].geometry() for name in names), strict=True)
        return cls(
            names, np.array(tensors), np.array(vertices), np.array(sidereal_time(trigger_time))
        )

    def response(
        self, ra: ArrayLike, dec: ArrayLike, psi: ArrayLike, time: ArrayLike
    ) -> tuple[jax.Array, jax.Array]:
        """The antenna patterns, plus (D,) and cross (D,)."""
        cos, sin = self._longitude(ra, time)
        cos_dec, sin_dec = _cos_and_sin(dec)
        xx, yy, zz = (self.tensors[:, i, i] for i in range(3))
        xy, xz, yz = self.tensors[:, 0, 1], self.tensors[:, 0, 2], self.tensors[:, 1, 2]
        # The tensor's components along west, outward (in the equator's plane) and north.
        west_west = xx * sin**2 + yy * cos**2 - 2 * xy * sin * cos
        out_out = xx + yy - west_west
        west_out = (xx - yy) * sin * cos + xy * (sin**2 - cos**2)
        west_north = cos_dec * (xz * sin - yz * cos) - sin_dec * west_out
        north_north = (
            sin_dec**2 * out_out + cos_dec**2 * zz - 2 * sin_dec * cos_dec * (xz * cos + yz * sin)
        )
        plus, cross = west_west - north_north, 2 * west_north
        cos_psi, sin_psi = _cos_and_sin(2 * psi)
        return plus * cos_psi + cross * sin_psi, cross * cos_psi - plus * sin_psi

    def delays(self, ra: ArrayLike, dec: ArrayLike, time: ArrayLike) -> jax.Array:
        """Seconds (D,) by which the wave reaches each detector after the Earth's centre."""
        cos, sin = self._longitude(ra, time)
        x, y, z = self.vertices.T
        cos_dec, sin_dec = _cos_and_sin(dec)
        return -(cos_dec * (x * cos + y * sin) + sin_dec * z)

    def _longitude(self, ra: ArrayLike, time: ArrayLike) -> tuple[jax.Array, jax.Array]:
        """The cosine and sine of the longitude under the source."""
        return _cos_and_sin(ra - self.sidereal_time - EARTH_ROTATION * time)


def _cos_and_sin(angle: ArrayLike) -> tuple[jax.Array, jax.Array]:
    xp = library_of(angle)
    return xp.cos(angle), xp.sin(angle)
