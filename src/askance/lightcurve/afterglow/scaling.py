"""The units in which an afterglow does not depend on energy, density or microphysics.

They hold for an adiabatic blast wave in a uniform medium, with optically thin synchrotron emission
(van Eerten & MacFadyen 2012, ApJ 747, L30). Everything is a natural logarithm, from cgs units.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

SCALED = ("log10_E0", "log10_n0", "log10_epsilon_e", "log10_epsilon_B")

LIGHT = 2.99792458e10
_ELECTRON, _PROTON, _CHARGE, _THOMSON = 9.1093837e-28, 1.6726219e-24, 4.8032047e-10, 6.6524587e-25
_TEN_PARSEC, _MILLIJANSKY, _DAY = 3.0856776e19, 1e-26, 86400.0


class Units(NamedTuple):
    time: Any  # days: when the blast wave has swept up its own energy in rest mass
    injection: Any  # Hz: the synchrotron frequency of the slowest electrons
    cooling: Any  # Hz: that of the electrons that cool within `time`
    flux: Any  # mJy at 10 pc


def units(parameters: Mapping[str, Any], xp: Any) -> Units:
    energy, density, electrons, magnetic = (parameters[name] * math.log(10) for name in SCALED)
    p = parameters["p"]
    time = (energy - density - math.log(_PROTON * LIGHT**5)) / 3
    field = (magnetic + density + math.log(32 * math.pi * _PROTON * LIGHT**2)) / 2
    gyration = field + math.log(3 * _CHARGE / (4 * math.pi * _ELECTRON * LIGHT))
    # At p = 2 exactly the electrons' energy would diverge, so there would be no light.
    slowest = electrons + xp.log(xp.maximum(p - 2, 1e-12) / (p - 1) * _PROTON / _ELECTRON)
    cooled = math.log(6 * math.pi * _ELECTRON * LIGHT / _THOMSON) - 2 * field - time
    power = math.sqrt(3) * _CHARGE**3 * LIGHT / _ELECTRON / (4 * math.pi * _TEN_PARSEC**2)
    flux = xp.log((p - 1) / 2 * power / _MILLIJANSKY) + density + field + 3 * time
    return Units(time - math.log(_DAY), gyration + 2 * slowest, gyration + 2 * cooled, flux)
