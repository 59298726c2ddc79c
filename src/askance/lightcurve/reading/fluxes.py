"""What turns a table's fluxes into microjanskys."""

import re

import numpy as np
from numpy.typing import ArrayLike

from askance.errors import InputError
from askance.lightcurve.bands import x_ray_width
from askance.lightcurve.photometry import to_flux
from askance.lightcurve.photometry_checks import PLACEHOLDER_MAG
from askance.lightcurve.reading.band_column import RowBands
from askance.lightcurve.reading.sheet import Sheet
from askance.lightcurve.reading.units import flux_unit, stated_unit

_ANGSTROM_HERTZ = 2.99792458e18
_ERROR_ROLES = ("flux_error", "flux_error_up", "flux_error_down")
_LOGARITHM = re.compile(r"(?i)(?<![a-z])(log|lg)(arithm|flux|f?(?![a-z]))")
_POWER_OF_TEN = re.compile(r"(?i)(?<![\d.])(1e[-+]?\d+|10(\^|\*\*)\S+)(?!\d| ?.?Hz)")


def flux_scales(sheet: Sheet, bands: RowBands, measured: np.ndarray) -> tuple[ArrayLike, ArrayLike]:
    """For the flux and for its error. A zero point that a unit makes needless loses its role."""
    if "flux" not in sheet.roles:
        return 1.0, 1.0
    column = sheet.roles["flux"]
    unit = stated_unit(
        sheet, "flux", None if "zero_point" in sheet.roles else "flux_unit", flux_unit
    )
    _check_linear(sheet, column, unit or "")
    scale: ArrayLike = 1.0
    if unit and flux_unit(unit):
        sheet.roles.pop("zero_point", None)
        scale = _scale(sheet, unit, bands)
        sheet.explain("flux", f"fluxes, in {unit}")
    elif "zero_point" in sheet.roles:
        scale = _from_zero_points(sheet, measured)
    elif unit:
        raise InputError(
            f"column {column!r} is in {unit!r}, which is no unit of flux. Give a flux density "
            "(mJy, erg/s/cm2/Hz, erg/s/cm2/A), a band's flux (erg/s/cm2), or a column `zp`."
        )
    else:
        sheet.needs.append(
            f"column {column!r} is a flux with no unit or zero point. Give "
            "`photometry.flux_unit`, such as mJy, uJy or erg/s/cm2."
        )
    units = {
        stated_unit(sheet, x, None, flux_unit) or unit for x in _ERROR_ROLES if x in sheet.roles
    }
    if units <= {unit}:
        return scale, scale
    if len(units) > 1 or not flux_unit(own := str(units.pop())):
        raise InputError(
            f"the errors of {column!r} are not in a unit of flux. Give them in its own."
        )
    return scale, _scale(sheet, own, bands)


def _check_linear(sheet: Sheet, column: str, unit: str) -> None:
    said = f"{column} {sheet.descriptions.get(column, '')}"
    if _LOGARITHM.search(said):
        raise InputError(f"column {column!r} is said to be a logarithm. Give the fluxes.")
    if unit and (power := _POWER_OF_TEN.search(said)) and not _POWER_OF_TEN.search(unit):
        raise InputError(
            f"column {column!r} has the factor {power[0][:20]!r} outside its unit. Put both in "
            "one bracket, as in `flux (1e-3 Jy)`."
        )


def _from_zero_points(sheet: Sheet, measured: np.ndarray) -> np.ndarray:
    column, zero_point = sheet.roles["zero_point"], sheet.numbers("zero_point")
    is_usable = np.abs(zero_point) < PLACEHOLDER_MAG
    sheet.table.refuse(
        measured & ~is_usable, "is not a zero point. Give the magnitude of unit flux.", column
    )
    sheet.table.notes.append(f"Fluxes were put in microjanskys with the zero points in {column!r}.")
    sheet.explain("flux", "fluxes, on the scale of the zero points")
    sheet.explain("zero_point", "zero points")
    return to_flux(np.where(is_usable, zero_point, 0))


def _scale(sheet: Sheet, unit: str, bands: RowBands) -> ArrayLike:
    kind, size = flux_unit(unit) or ("", 1.0)
    if kind == "density" or bands.names == ["?"]:
        return size
    if kind == "wavelength":
        curves = {name: bands.meanings.band(name) for name in bands.names}
        squared_pivot = bands.each(lambda x: curves[x].weight @ curves[x].wavelength ** 2)
        return size * squared_pivot / _ANGSTROM_HERTZ
    width = bands.each(lambda name: x_ray_width(bands.meanings.name(name)) or np.nan)
    sheet.table.refuse(
        np.isnan(width),
        f"a flux in {unit} needs a range of energy as its band, as in X-ray-0.3-10keV. Name it "
        "under `photometry.band_names` or `photometry.single_band`.",
    )
    sheet.table.notes.append(f"Fluxes in {unit} were divided by their band's width in Hz.")
    return size / width
