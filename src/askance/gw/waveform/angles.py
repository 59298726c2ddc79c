"""How each mode appears from a direction."""

import math

import numpy as np
from jax import Array
from numpy.polynomial import Polynomial

from askance.arrays import library_of
from askance.gw.waveform.axes import MODES, ORDERS


def _harmonic(ell: int, m: int) -> np.ndarray:
    """The spin -2 harmonic as a polynomial in cos(inclination), less one sine if m is odd."""
    f, total = math.factorial, Polynomial([0.0])
    cos_squared, sin_squared = Polynomial([0.5, 0.5]), Polynomial([0.5, -0.5])
    for k in range(max(0, m - 2), ell - 1):
        term = cos_squared ** ((2 * ell + m - 2 - 2 * k) // 2) * sin_squared ** (k + (2 - m) // 2)
        total += (-1) ** k * term / (f(ell + m - k) * f(ell - 2 - k) * f(k) * f(k + 2 - m))
    norm = (2 * ell + 1) / (4 * math.pi) * f(ell + m) * f(ell - m) * f(ell + 2) * f(ell - 2)
    return np.pad((total * math.sqrt(norm) / (1 + m % 2)).coef, (0, 6 - len(total.coef)))


_HARMONICS = np.array([_harmonic(*mode) for mode in MODES])


def polarization_factors(inclination: Array) -> tuple[Array, Array]:
    """What multiplies each conjugate mode's transform in h+ and in hx, (7,), at a phase of 0.

    As in LAL, the observer is at an azimuth of pi / 2 - phase, so a phase adds exp(i m phase).
    """
    xp = library_of(inclination)
    cosine = xp.cos(inclination)
    even, odd = (
        sum(_HARMONICS[:, power] * cosine**power for power in range(first, 6, 2))
        for first in (0, 1)
    )
    common = xp.where(ORDERS % 2, xp.sin(inclination), 1.0) * (-1j) ** ORDERS
    return common * even, -1j * common * odd
