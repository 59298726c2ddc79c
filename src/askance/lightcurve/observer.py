"""From the source's frame to the observer's: redshift, distance, time shift and dust.

Every physical light-curve model goes through these functions, and nothing else applies them.
"""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.errors import InputError
from askance.inference.parameters import Ranges
from askance.lightcurve.bands import Band
from askance.surrogate.lookup import cell_corners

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
X_RAY_EDGE, RADIO_EDGE = 124.0, 1e7
# Angstrom: the ends of the dust law.
_LYMAN_EDGE, _DUST_END = 912.1, 3.19e5


def source_days(parameters: Mapping[str, Any], time: Array | np.ndarray) -> Array:
    """Days since the explosion in the source's frame, for observer days since the trigger."""
    return (time - parameters["timeshift"]) / (1 + parameters["redshift"])


def possible_days(time: np.ndarray, ranges: Ranges) -> np.ndarray:
    """Rows of `source_days`, from the least to the greatest that `ranges` allow."""
    shifts = np.unique(np.linspace(*ranges["timeshift"], 5))
    pairs = itertools.product(shifts, np.unique(ranges["redshift"]))
    return np.array([source_days({"timeshift": x, "redshift": z}, time) for x, z in pairs])


def distance_modulus(parameters: Mapping[str, Array]) -> Array:
    # A prior may start at 0 Mpc, and its very edge must not give NaN.
    return 5 * jnp.log10(jnp.maximum(parameters["luminosity_distance"], 1e-30)) + 25


def is_radio_or_x_ray(band: Band) -> bool:
    return bool(band.wavelength[0] >= RADIO_EDGE * 0.999 or band.wavelength[-1] <= X_RAY_EDGE)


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
            f"{edges[0]:.6g}-{edges[-1]:.6g} Angstrom that {model} covers in the source's frame. "
            "Leave the band out with `photometry.bands`, or narrow the redshift's prior."
        )


def emitted_weights(
    band: Band, covered: np.ndarray, redshift: float, host_ebv: float, galactic_ebv: float
) -> tuple[np.ndarray, np.ndarray]:
    """Wavelengths in the source's frame, and the weights that give the band's flux from F_nu there.

    F_nu(observed) = (1 + z) L_nu(emitted) / (4 pi d_L^2); the distance is applied separately.
    Weight outside the two ends `covered` is shared among the rest.
    """
    emitted = band.wavelength / (1 + redshift)
    kept = (emitted >= covered[0]) & (emitted <= covered[-1])
    dimming = extinction(emitted[kept], host_ebv) + extinction(band.wavelength[kept], galactic_ebv)
    weight = band.weight[kept] / band.weight[kept].sum() * (1 + redshift) * 10 ** (-0.4 * dimming)
    return emitted[kept], weight


def extinction(angstrom: np.ndarray, ebv: float) -> np.ndarray:
    """In magnitudes. Dust leaves radio and X-rays alone; absorption by gas is not modelled."""
    magnitudes = np.zeros(angstrom.shape)
    if ebv == 0:
        return magnitudes
    if ((angstrom > X_RAY_EDGE) & (angstrom < _LYMAN_EDGE)).any():
        raise InputError(
            "a band reaches below 912 Angstrom where the light meets the dust, and the dust law "
            "ends there. Leave the band out with `photometry.bands`, or set the dust to 0."
        )
    from astropy import units
    from dust_extinction.parameter_averages import G23

    if (dimmed := (angstrom >= _LYMAN_EDGE) & (angstrom <= _DUST_END)).any():
        magnitudes[dimmed] = _R_V * ebv * G23(Rv=_R_V)(angstrom[dimmed] * units.AA)
    return magnitudes


class Dust(eqx.Module):
    """The extinction of single wavelengths, for each unit of E(B-V)."""

    galactic: Array
    redshifts: Array
    host: Array  # (redshifts, wavelengths)

    @classmethod
    def at(cls, angstrom: np.ndarray, ranges: Ranges) -> "Dust":
        has_host, has_galactic = (float(ranges[name][1] > 0) for name in ("Ebv", "Ebv_mw"))
        redshifts = colouring_nodes("redshift", *ranges["redshift"]) if has_host else np.zeros(1)
        host = extinction(angstrom / (1 + redshifts[:, None]), has_host)
        return cls(*map(jnp.asarray, (extinction(angstrom, has_galactic), redshifts, host)))

    def __call__(self, parameters: Mapping[str, Array]) -> Array:
        host = self.host[0]
        if len(self.redshifts) > 1:
            cells, weights, _ = cell_corners([self.redshifts], [parameters["redshift"]], ())
            host = weights[0] * self.host[cells[0]] + weights[1] * self.host[cells[1]]
        return parameters["Ebv"] * host + parameters["Ebv_mw"] * self.galactic
