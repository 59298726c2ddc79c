"""Each row as one measurement: an AB magnitude, a flux in microjanskys, or an upper limit."""

import re

import numpy as np

from askance.errors import InputError
from askance.lightcurve.photometry import to_magnitude
from askance.lightcurve.photometry_checks import PLACEHOLDER_MAG, PLACEHOLDER_MAG_ERROR
from askance.lightcurve.reading import limits
from askance.lightcurve.reading.band_column import RowBands
from askance.lightcurve.reading.fluxes import flux_scales
from askance.lightcurve.reading.headings import plain, read_heading, stated_significance
from askance.lightcurve.reading.sheet import Sheet
from askance.lightcurve.reading.systems import vega_offsets
from askance.text_table import TextTable

_MAGNITUDE_UNITS = {"", "mag", "ab", "vega", "magab", "abmag", "magvega", "vegamag"}
_PLACEHOLDER_FLUXES = (-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -99999)
_NOT_ONE_SIGMA = re.compile(r"(?i)(?:\(|in )(?:%|per ?cent)|(?<![\d.])9\d(?:\.\d+)? ?% conf")


def read_values(sheet: Sheet, bands: RowBands) -> dict[str, np.ndarray]:
    """The columns of `Photometry` that hold values."""
    _check_magnitude_units(sheet)
    _check_one_sigma(sheet)
    limit, detection = limits.flags(sheet)
    table = sheet.table
    mag, error, is_marked = _with_errors(sheet, "mag")
    flux, noise, is_marked_flux = _with_errors(sheet, "flux")
    depth, sigma = sheet.numbers("limiting_mag"), sheet.numbers("limit_sigma")
    sheet.explain("limiting_mag", "the depths of non-detections")
    sheet.explain("limit_sigma", "the significance of limits")
    if "flux" in sheet.roles:
        _check_placeholders(sheet, flux, noise)
    has_flux, has_noise = ~np.isnan(flux), np.isfinite(noise)
    # A flux with its error is a measurement, whatever marks the magnitude beside it.
    limit |= ((is_marked | np.isposinf(error)) & ~(has_flux & has_noise)) | np.isposinf(noise)
    limit |= is_marked_flux
    scale, error_scale = flux_scales(sheet, bands, has_flux | has_noise)
    flux, noise = flux * scale, noise * error_scale

    no_mag = ~(np.abs(mag) < PLACEHOLDER_MAG)
    has_error = (error > 0) & (error < PLACEHOLDER_MAG_ERROR)
    table.refuse(
        ~np.isfinite(mag) & has_error & ~has_flux & ~limit & ~np.isnan(depth),
        "there is an error but no magnitude. Give it, or for a non-detection remove the error.",
    )
    unseen = ~has_flux & (no_mag | ((mag == depth) & ~has_error))
    # A limit's own magnitude with an error is a faint measurement, not the depth reached.
    at_depth = ~np.isnan(depth) & (unseen | (limit & (no_mag | has_error)))
    table.note(
        at_depth, f"Non-detections were read as limits at {sheet.roles.get('limiting_mag')!r}"
    )
    mag[at_depth], error[at_depth], flux[at_depth] = depth[at_depth], np.nan, np.nan
    if stated := stated_significance(sheet.roles.get("limiting_mag", "")):
        sigma[at_depth & np.isnan(sigma)] = stated

    is_scaled = (has_flux | has_noise) & ("zero_point" in sheet.roles)
    is_magnitude = (mag > 0) & (mag < PLACEHOLDER_MAG)
    offset, lacks_system = vega_offsets(sheet, bands, is_magnitude | is_scaled)
    if offset.any():
        dimming = 10 ** (-0.4 * offset * is_scaled)
        mag, flux, noise = mag + offset * is_magnitude, flux * dimming, noise * dimming

    only_noise = np.isnan(mag) & np.isnan(flux) & has_noise
    sigma[np.isnan(sigma) & (only_noise | ~(has_noise & (noise > 0)))] = limits.significance(sheet)
    sheet.need(
        only_noise & np.isnan(sigma),
        "there is a flux error but no flux. For non-detections, give `photometry.limit_sigma`: "
        "the multiple of the error that the flux was below, such as 5.",
    )
    table.note(only_noise, "Blank fluxes were read as limits at limit_sigma times their error")
    flux[only_noise] = (sigma * noise)[only_noise]
    limit |= at_depth | only_noise
    table.refuse(
        limit & detection,
        "the row is flagged as a detection but has no measured value with a finite error. "
        "Give those, or flag it as a limit.",
    )

    use_flux = _prefer_flux(table, mag, error, flux, noise, limit)
    mag[use_flux], error[use_flux] = np.nan, np.nan
    flux[~use_flux] = np.nan
    for value, rows in (("mag", ~np.isnan(mag)), ("flux", use_flux)):
        sides = {f"{value}_error_up", f"{value}_error_down"}
        has_errors = f"{value}_error" in sheet.roles or sides <= sheet.roles.keys()
        if (rows & ~limit).any() and not has_errors:
            raise InputError(
                f"no column gives the errors of {sheet.roles[value]!r}. Head it {value}_error, or "
                f"name it under `photometry.columns`, as in {{{value}_error: HEADING}}."
            )
    return {
        "mag": mag,
        "mag_error": error,
        "flux_ujy": flux,
        "flux_error_ujy": noise,
        "is_limit": limit,
        "limit_sigma": sigma,
        "lacks_system": lacks_system,
    }


def _check_magnitude_units(sheet: Sheet) -> None:
    for role, column in sheet.roles.items():
        if role.startswith(("mag", "limiting_mag", "zero_point")):
            for unit in (read_heading(column).unit, sheet.units.get(column)):
                if plain(unit or "") not in _MAGNITUDE_UNITS and not stated_significance(
                    unit or ""
                ):
                    raise InputError(
                        f"column {column!r} is in {unit!r}. Give AB or Vega magnitudes."
                    )


def _check_one_sigma(sheet: Sheet) -> None:
    for column in (column for role, column in sheet.roles.items() if "_error" in role):
        # What follows may tell how limits are marked.
        said = f"{column} {re.split('[;,]', sheet.descriptions.get(column, ''))[0]}"
        is_multiple = "limit" not in said.lower() and stated_significance(said) not in (None, 1)
        if is_multiple or _NOT_ONE_SIGMA.search(said):
            raise InputError(
                f"the errors {said.strip()[:100]!r} are not one sigma, in a unit of the values. "
                "Convert them."
            )


def _check_placeholders(sheet: Sheet, flux: np.ndarray, noise: np.ndarray) -> None:
    is_plausible = (np.abs(flux) < 5 * noise) & (flux != -noise)
    sheet.table.refuse(
        np.isin(flux, _PLACEHOLDER_FLUXES) & ~is_plausible & (not sheet.has_whole_fluxes),
        "looks like a placeholder. Give the measured flux, or remove the row.",
        sheet.roles.get("flux"),
    )
    sheet.table.note(
        np.isin(noise, (9999, 99999)),
        "Flux errors that look like placeholders were kept; `photometry.limit_error` makes limits",
    )


def _with_errors(sheet: Sheet, role: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values, their errors, and the rows in which the error only marks a limit."""
    value, error = sheet.numbers(role), sheet.numbers(f"{role}_error")
    if role not in sheet.roles:
        return value, error, np.zeros(len(sheet), bool)
    sheet.explain(f"{role}_error", f"one-sigma errors of {sheet.roles[role]}")
    sides = [f"{role}_error_up", f"{role}_error_down"]
    if sheet.roles.keys() >= set(sides):
        up, down = map(sheet.numbers, sides)
        # A marker on one side must stay a marker.
        mean = np.where(up < 0, up, (up + np.abs(down)) / 2)
        if role == "flux":
            mean[up == 0] = 0
        else:
            larger = np.where(np.abs(up) >= np.abs(down), up, down)
            mean = np.where(np.abs(larger) >= PLACEHOLDER_MAG_ERROR, larger, mean)
        rows = np.isnan(error)
        sheet.table.note(
            rows & (np.abs(up - np.abs(down)) > 1e-6 * up),
            "Unequal errors up and down were averaged",
        )
        error[rows] = mean[rows]
        for side in sides:
            sheet.explain(side, f"one side of the errors of {sheet.roles[role]}")
    is_marked = limits.marked_errors(sheet, f"{role}_error", value, error)
    error[is_marked] = np.nan
    return value, error, is_marked


def _prefer_flux(
    table: TextTable,
    mag: np.ndarray,
    error: np.ndarray,
    flux: np.ndarray,
    noise: np.ndarray,
    limit: np.ndarray,
) -> np.ndarray:
    """The rows to take as fluxes. Given both, magnitudes win only if they tell the whole story."""
    has_flux, has_mag = ~np.isnan(flux), (mag > 0) & (mag < PLACEHOLDER_MAG)
    if not (has_flux & has_mag).any():
        return has_flux
    both = has_flux & has_mag & ~limit
    strong = both & (flux > 5 * noise) & (noise > 0)
    implied = to_magnitude(np.where(strong, flux, 1))
    table.refuse(
        strong & (np.abs(implied - mag) > 0.2),
        "the magnitude and the flux disagree. Check the magnitudes' system and the flux's "
        "unit, or list one of the columns under `photometry.columns: {ignore: ...}`.",
    )
    measured = has_flux & ~limit
    if (has_mag & (error < PLACEHOLDER_MAG_ERROR))[measured].all():
        table.note(both, "Rows with both a magnitude and a flux were read as magnitudes")
        return has_flux & ~has_mag
    table.note(both & ~np.isnan(noise), "Rows with both a magnitude and a flux were read as fluxes")
    return has_flux & (~has_mag | (measured & ~np.isnan(noise)))
