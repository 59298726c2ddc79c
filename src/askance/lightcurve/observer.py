"""From the source's frame to the observer's: redshift, distance, time shift and dust.

Every physical light-curve model goes through these functions, and nothing else applies them.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.errors import InputError
from askance.lightcurve.bands import Band

DOMAIN = {
    "luminosity_distance": (0.0, math.inf),
    "redshift": (0.0, 10.0),
    "timeshift": (-math.inf, math.inf),
    "Ebv": (0.0, 5.0),
    "Ebv_mw": (0.0, 5.0),
}
DEFAULTS = {"timeshift": 0.0, "Ebv": 0.0, "Ebv_mw": 0.0}
# These change the spectrum that a band sees. When sampled, they interpolate between projections.
COLOURING = ("redshift", "Ebv", "Ebv_mw")

_REDSHIFT_STEP = 0.01  # in ln(1 + z)
_REDDENING_STEP = 0.35
_R_V = 3.1
# This much of a band's weight may lie beyond a model's wavelengths, and is left out.
_NEGLIGIBLE_WEIGHT = 1e-3
# Angstrom: 0.1 keV and 300 GHz.
_X_RAY_EDGE, _RADIO_EDGE = 124.0, 1e7


def source_days(parameters: Mapping[str, Any], time: Array | np.ndarray) -> Array:
    """Days since the explosion in the source's frame, for observer days since the trigger."""
    return (time - parameters["timeshift"]) / (1 + parameters["redshift"])


def distance_modulus(parameters: Mapping[str, Array]) -> Array:
    # A prior may start at 0 Mpc, and its very edge must not give NaN.
    return 5 * jnp.log10(jnp.maximum(parameters["luminosity_distance"], 1e-30)) + 25


def is_radio_or_x_ray(band: Band) -> bool:
    return bool(band.wavelength[0] >= _RADIO_EDGE * 0.999 or band.wavelength[-1] <= _X_RAY_EDGE)


def colouring_nodes(name: str, low: float, high: float) -> np.ndarray:
    """Values close enough together that magnitudes are linear between them."""
    if name == "redshift":
        steps = math.ceil((math.log1p(high) - math.log1p(low)) / _REDSHIFT_STEP)
        nodes = np.geomspace(1 + low, 1 + high, steps + 1) - 1
        nodes[[0, -1]] = low, high
        return nodes
    return np.linspace(low, high, math.ceil((high - low) / _REDDENING_STEP) + 1)


def check_coverage(band: Band, edges: np.ndarray, redshift: float, model: str) -> None:
    emitted = band.wavelength / (1 + redshift)
    missing = band.weight[(emitted < edges[0]) | (emitted > edges[-1])].sum()
    if missing > _NEGLIGIBLE_WEIGHT:
        raise InputError(
            f"at redshift {redshift:g}, {missing:.1%} of band {band.name} lies outside the "
            f"{edges[0]:.0f}-{edges[-1]:.0f} Angstrom that {model} covers in the source's frame. "
            "Leave the band out with `photometry.bands`, or narrow the redshift's prior."
        )


def response(
    bands: Sequence[Band], edges: np.ndarray, redshift: float, host_ebv: float, galactic_ebv: float
) -> np.ndarray:
    """The matrix (bands, bins) from a source-frame spectrum F_nu to observed band fluxes.

    F_nu(observed) = (1 + z) L_nu(emitted) / (4 pi d_L^2); the distance is applied separately.
    """
    rows = []
    for band in bands:
        emitted = band.wavelength / (1 + redshift)
        covered = (emitted >= edges[0]) & (emitted <= edges[-1])
        weight = band.weight[covered] / band.weight[covered].sum() * (1 + redshift)
        weight *= _transmission(emitted[covered], host_ebv)
        weight *= _transmission(band.wavelength[covered], galactic_ebv)
        rows.append(np.histogram(emitted[covered], edges, weights=weight)[0])
    return np.array(rows)


def _transmission(angstrom: np.ndarray, ebv: float) -> np.ndarray | float:
    if ebv == 0:
        return 1.0
    from astropy import units
    from dust_extinction.parameter_averages import G23

    return G23(Rv=_R_V).extinguish(angstrom * units.AA, Ebv=ebv)
