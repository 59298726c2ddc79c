"""The coordinates of a waveform surrogate. Stored files depend on them, so they never change."""

import math
from typing import Any

import numpy as np

MODES = ((2, 2), (2, 1), (3, 3), (3, 2), (4, 4), (4, 3), (5, 5))
ORDERS = np.array([m for _, m in MODES])
NAMES = ("mass_ratio", "chi_1", "chi_2")
DYNAMICS = ("tau", "x", "E", "J", "k")
# A solar mass and a megaparsec in seconds, as LAL has them.
SOLAR_MASS = 4.925490947641267e-06
MEGAPARSEC = 3.085677581491367e22 / 299_792_458

# In M from the peak. 20 Hz at 10 solar masses is up to 1.01 million M before it.
TIMES = -1.1e6, 200.0
TIME_CELLS = 156
# In radians of the orbit from the peak. The simulated orbit ends a few M before that.
PHASES = -5500.0, -1.5
PHASE_CELLS = 64
# A mode's frequency over m, as a share of that of the (2,2) ringdown over 2.
SHARES = 0.0036, 4.5
SHARE_CELLS = 140
# The orbital frequency, in radians per M, that every binary reaches back to.
LOWEST_ORBITAL_FREQUENCY = 0.0015


def time_position(time: Any, library: Any) -> Any:
    first, last = (math.asinh((t + 2) / 12) for t in TIMES)
    return (library.arcsinh((time + 2) / 12) - first) * (TIME_CELLS / (last - first))


def phase_position(phase: Any, library: Any) -> Any:
    first, last = (math.asinh(x / 4) for x in PHASES)
    return (library.arcsinh(phase / 4) - first) * (PHASE_CELLS / (last - first))


def _stretch(share: Any, log_share: Any, library: Any) -> Any:
    offset = (share - 0.97) / 0.3
    return log_share + 8 * share / (2 + share) + 1.5 * offset / library.sqrt(1 + offset**2)


_FIRST, _LAST = (_stretch(share, math.log(share), math) for share in SHARES)


def share_position(share: Any, log_share: Any, library: Any) -> Any:
    """Even in the logarithm through the inspiral, and closer about the ringdown."""
    return (_stretch(share, log_share, library) - _FIRST) * (SHARE_CELLS / (_LAST - _FIRST))


def share_position_rate(share: Any, library: Any) -> Any:
    """The derivative of `share_position` by the logarithm of the share."""
    square = 1 + ((share - 0.97) / 0.3) ** 2
    crowding = 16 / (2 + share) ** 2 + 5 / (square * library.sqrt(square))
    return (1 + share * crowding) * (SHARE_CELLS / (_LAST - _FIRST))


def symmetric_mass_ratio(mass_ratio: Any) -> Any:
    return mass_ratio / (1 + mass_ratio) ** 2


def newtonian_clock(orbital_frequency: Any, mass_ratio: Any) -> Any:
    """The size, to leading order, of the orbit's phase in the frequency domain."""
    return 3 / 256 / symmetric_mass_ratio(mass_ratio) * orbital_frequency ** (-5 / 3)


def box_point(binary: Any, domain: Any, library: Any) -> list[Any]:
    """Coordinates from -1 to 1 over `domain` (3, 2), with the mass ratio's logarithmic."""
    values = library.log(binary[0]), binary[1], binary[2]
    ends = np.log(domain[0]), domain[1], domain[2]
    return [
        (2 * x - low - high) / (high - low) for x, (low, high) in zip(values, ends, strict=True)
    ]


def rising(x: Any, library: Any) -> Any:
    """A smooth step from 0 to 1, as `x` goes from 0 to 1."""
    x = library.clip(x, 0, 1)
    return x * x * x * (10 + x * (6 * x - 15))


def total_mass(point: Any) -> Any:
    return point["chirp_mass"] * symmetric_mass_ratio(point["mass_ratio"]) ** -0.6
