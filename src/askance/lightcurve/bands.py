"""Bands: the weights that turn a spectrum into a flux, and the names they go by."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from askance.errors import InputError, located
from askance.lightcurve import band_curves

_ANGSTROM_GHZ = 2.99792458e9  # c
_ANGSTROM_KEV = 12.398419843320026  # h c
_NEGLIGIBLE_TAIL = 1e-6  # of the total weight, at each end
_NODE_SPACING = 0.002  # in ln(wavelength)
_MAX_NODES = 256

_NUMBER = r"(\d+\.?\d*|\.\d+)"
_RADIO = re.compile(rf"radio-{_NUMBER}([MG])Hz", re.IGNORECASE)
_X_RAY = re.compile(rf"X-ray-{_NUMBER}(?:-{_NUMBER})?keV", re.IGNORECASE)
_OPTICAL = re.compile(rf"optical-{_NUMBER}THz", re.IGNORECASE)
_BARE_LETTER = re.compile(r"[A-Za-z](_?[sScCp]|['*])?|(?i:uv[wm][12])")
# sncosmo ignores case, but a user's own `Swope_R` and `Swope_r` are two bands.
_SNCOSMO_NAME = re.compile(
    r"\w+::\w+|(uv|nic)?f\d{3,4}[a-z]{0,2}|kepler|tess|ultrasat|bessellux|2massks|euclidvis"
    r"|(bessell|sdss|lsst|ztf|atlas|2mass|goto|skymapper|euclid|csp)[a-z]|des[ugrizy]"
    r"|csp([hjy][sd]|v\d{4})|ztf_[gri]",
    re.IGNORECASE,
)
_ALIASES = {
    **{f"ztf_{letter}": f"ztf{letter}" for letter in "gri"},
    **{f"sdss::{letter}": f"sdss{letter}" for letter in "ugriz"},
    **{f"acswf::{name}": name for name in ("f606w", "f775w", "f850lp")},
    **{f"nicmos2::{name}": f"nic{name}" for name in ("f110w", "f160w")},
    **{f"swope2::{letter}": f"csp{letter}" for letter in "ubgri"},
    **{f"swope2::{letter}": f"csp{letter}s" for letter in "yjh"},
    "swope2::v": "cspv3014",
    "swope2::v1": "cspv3009",
    "swope2::v2": "cspv9844",
}


@dataclass(frozen=True, eq=False)
class Band:
    """A quadrature rule: the band's AB flux is `sum(weight * F_nu(wavelength))`.

    `wavelength` is increasing, in Angstrom in the observer's frame; `weight` sums to one.
    `source` says where the curve came from.
    """

    name: str
    wavelength: np.ndarray
    weight: np.ndarray
    source: str

    @property
    def effective_wavelength(self) -> float:
        return float(np.exp(self.weight @ np.log(self.wavelength)))

    @property
    def vega_magnitude(self) -> float:
        """Vega's AB magnitude, which is what a Vega magnitude lacks."""
        wavelength, flux = band_curves.vega_spectrum()
        if len(self.wavelength) < 2 or not 1000 < self.wavelength[0] < self.wavelength[-1] < 3e5:
            raise InputError(f"band {self.name!r} has no Vega magnitudes: it is not a filter.")
        # Vega's lines are narrower than the steps between nodes, so each node takes a mean.
        steps = np.gradient(np.log(self.wavelength)).clip(max=4 * _NODE_SPACING)
        fine = self.wavelength[:, None] * np.exp(steps[:, None] * np.linspace(-0.48, 0.48, 25))
        f_nu = (np.interp(fine, wavelength, flux) * fine**2).mean(axis=1) / (_ANGSTROM_GHZ * 1e9)
        return float(-2.5 * np.log10(self.weight @ f_nu) - 48.6)

    @classmethod
    def from_curve(
        cls, name: str, wavelength: ArrayLike, transmission: ArrayLike, source: str = "arrays"
    ) -> "Band":
        """From a response per photon, linear between wavelengths in Angstrom and zero outside."""
        with located(f"band {name!r}"):
            return _frozen(name, *_quadrature(*_checked_curve(wavelength, transmission)), source)


@cache
def load_band(name: str) -> Band:
    """The band of this name. Nothing is ever downloaded."""
    canonical = canonical_band_name(name)
    if radio := _RADIO.fullmatch(canonical):
        return _monochromatic(name, _ANGSTROM_GHZ, float(radio[1]))
    if x_ray := _X_RAY.fullmatch(canonical):
        if x_ray[2] is None:
            return _monochromatic(name, _ANGSTROM_KEV, float(x_ray[1]))
        return _energy_range(name, float(x_ray[1]), float(x_ray[2]))
    if optical := _OPTICAL.fullmatch(canonical):
        return _monochromatic(name, _ANGSTROM_GHZ / 1000, float(optical[1]))
    if canonical in band_curves.SHIPPED:
        return Band.from_curve(name, *band_curves.shipped_curve(canonical))
    if _BARE_LETTER.fullmatch(canonical):
        raise InputError(
            f"band {name!r} is ambiguous: several instruments have a filter of that name. Say "
            "which in the run file, as in "
            f"`photometry.band_names: {{{name}: {likely_band(name)}}}`, "
            f"or give its curve with `photometry.band_curves: {{{name}: FILE}}`."
        )
    if re.search(r"^radio|^x-?ray|(hz|kev)$", canonical, re.IGNORECASE):
        raise InputError(
            f"unknown band {name!r}. Write radio and X-ray bands as in radio-3GHz, "
            "radio-650MHz, X-ray-1keV or X-ray-0.3-10keV."
        )
    return Band.from_curve(name, *band_curves.sncosmo_curve(canonical))


def as_band(band: str | Band) -> Band:
    return band if isinstance(band, Band) else load_band(band)


def read_band_curve(name: str, path: Path) -> Band:
    """From two columns: wavelength (Angstrom unless the header says) and response per photon."""
    with located(path):
        return Band.from_curve(name, *band_curves.user_curve(Path(path)))


def canonical_band_name(name: str) -> str:
    """One spelling for all the names of a band. A name that is not ours or sncosmo's is kept."""
    name = name.strip()
    if radio := _RADIO.fullmatch(name):
        return f"radio-{_decimal(float(radio[1]) / (1000 if radio[2] in 'Mm' else 1))}GHz"
    if x_ray := _X_RAY.fullmatch(name):
        return f"X-ray-{'-'.join(_decimal(float(kev)) for kev in x_ray.groups() if kev)}keV"
    if optical := _OPTICAL.fullmatch(name):
        return f"optical-{_decimal(float(optical[1]))}THz"
    if _SNCOSMO_NAME.fullmatch(name):
        return _ALIASES.get(name.lower(), name.lower())
    return name


def band_at(hertz: float) -> str:
    """The name of one frequency, to six figures."""
    if hertz < 1e12:
        return f"radio-{_decimal(hertz / 1e9, 6)}GHz"
    kev = hertz / 1e9 * _ANGSTROM_KEV / _ANGSTROM_GHZ
    return (
        f"optical-{_decimal(hertz / 1e12, 6)}THz" if kev < 0.1 else f"X-ray-{_decimal(kev, 6)}keV"
    )


def x_ray_width(name: str) -> float | None:
    """The width in Hz of a range such as X-ray-0.3-10keV."""
    if (x_ray := _X_RAY.fullmatch(name)) and x_ray[2] and float(x_ray[2]) > float(x_ray[1]):
        return (float(x_ray[2]) - float(x_ray[1])) * 1e9 * _ANGSTROM_GHZ / _ANGSTROM_KEV
    return None


def is_bare(name: str) -> bool:
    """Whether it names a filter, such as g or Ks, but no instrument."""
    return _BARE_LETTER.fullmatch(name) is not None


def is_full_name(name: str) -> bool:
    """Whether it is spelled like a band of ours or sncosmo's, which may yet lack a curve."""
    return any(x.fullmatch(name) for x in (_SNCOSMO_NAME, _RADIO, _X_RAY, _OPTICAL))


def _decimal(value: float, figures: int = 12) -> str:
    return np.format_float_positional(value, precision=figures, fractional=False, trim="-")


def likely_band(bare_name: str) -> str:
    """An example for a message, and never a reading."""
    if bare_name.lower().startswith("uv"):
        return f"uvot::{bare_name.lower()}"
    examples = {"u": "sdssu", "U": "bessellux", "K": "2massks", "c": "atlasc", "o": "atlaso"}
    examples |= {letter: f"bessell{letter.lower()}" for letter in "BVRI"}
    examples |= {letter: f"2mass{letter.lower()}" for letter in "JH"}
    examples |= {letter: f"ps1::{letter.lower()}" for letter in "grizyYw"}
    return examples.get(bare_name.strip()[0], "ps1::g")


def _frozen(name: str, wavelength: np.ndarray, weight: np.ndarray, source: str) -> Band:
    # Bands are cached, so an edit in place would reach every later fit.
    wavelength.flags.writeable = weight.flags.writeable = False
    return Band(name, wavelength, weight, source)


def _monochromatic(name: str, angstrom_times_unit: float, value: float) -> Band:
    if value == 0:
        raise InputError(f"band {name!r}: its frequency or energy must be above zero.")
    return _frozen(name, np.array([angstrom_times_unit / value]), np.ones(1), "a single frequency")


def _energy_range(name: str, low_kev: float, high_kev: float) -> Band:
    if not 0 < low_kev < high_kev:
        raise InputError(
            f"band {name!r}: give two different energies above zero, the lower first, "
            "as in X-ray-0.3-10keV."
        )
    wavelength = _ANGSTROM_KEV / np.geomspace(high_kev, low_kev, 4000)
    # A response per photon that grows with its energy weights all frequencies equally.
    return Band.from_curve(name, wavelength, 1 / wavelength, "the mean over a range of frequency")


def _checked_curve(wavelength: ArrayLike, transmission: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    if hasattr(wavelength, "to_value"):
        wavelength = wavelength.to_value("Angstrom")
    angstrom, response = np.asarray(wavelength, float), np.asarray(transmission, float)
    if angstrom.ndim != 1 or angstrom.shape != response.shape or len(angstrom) < 2:
        raise InputError("a curve needs two or more wavelengths, and one transmission for each.")
    if not (np.isfinite(angstrom).all() and np.isfinite(response).all()):
        raise InputError("the curve has a missing or infinite value. Remove that point.")
    if angstrom[0] > angstrom[-1]:
        angstrom, response = angstrom[::-1], response[::-1]
    if angstrom[0] <= 0 or angstrom[0] == angstrom[-1] or (np.diff(angstrom) < 0).any():
        raise InputError(
            "wavelengths must be positive and in order. Give the wavelength first and the "
            "transmission second, for one filter only."
        )
    # Measured curves dip a little below zero in their wings.
    if response.max() <= 0 or response.min() < -0.01 * response.max():
        raise InputError("the transmission must be above zero somewhere and negative nowhere.")
    return angstrom, np.maximum(response, 0)


def _quadrature(angstrom: np.ndarray, response: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for the measure `response * d ln(wavelength)`.

    The curve is integrated finely, then gathered into bins, each with a node at its centroid:
    no feature of the curve can fall between nodes.
    """
    positive = np.flatnonzero(response)
    support = angstrom[max(positive[0] - 1, 0) : positive[-1] + 2]
    edges = np.union1d(support, np.geomspace(support[0], support[-1], 32 * _MAX_NODES))
    middle = np.sqrt(edges[1:] * edges[:-1])
    weight = np.interp(middle, angstrom, response) * np.diff(np.log(edges))
    if not weight.any():
        raise InputError("the curve has no width. Give the transmission at more wavelengths.")
    weight /= weight.sum()
    below = np.cumsum(weight)
    kept = (below > _NEGLIGIBLE_TAIL) & (below - weight < 1 - _NEGLIGIBLE_TAIL) & (weight > 0)
    position, weight = np.log(middle[kept]), weight[kept]
    count = int(np.clip(np.ptp(position) / _NODE_SPACING, 16, _MAX_NODES))
    nodes, total = gathered(position, weight, count, position)
    return np.exp(nodes), total / total.sum()


def gathered(
    position: np.ndarray, weight: np.ndarray, count: int, values: np.ndarray
) -> np.ndarray:
    """Rows of the mean of `values` and of the total weight, in `count` even bins of `position`.

    Empty bins are left out.
    """
    total, moment = (np.histogram(position, count, weights=x)[0] for x in (weight, weight * values))
    return np.array([moment[total > 0] / total[total > 0], total[total > 0]])
