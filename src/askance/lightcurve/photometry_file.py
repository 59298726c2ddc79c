"""Photometry from NMMA and fiesta `.dat` files and from CSV with a header."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from askance.errors import InputError, located
from askance.lightcurve.photometry import (
    FORMULA,
    PLACEHOLDER_MAG,
    PLACEHOLDER_MAG_ERROR,
    Photometry,
    to_flux,
    to_magnitude,
)
from askance.lightcurve.photometry_columns import (
    assign_roles,
    find_table,
    microjanskys_per_unit,
    stated_significance,
)
from askance.lightcurve.photometry_times import column_to_mjd
from askance.text_table import TextFile, TextTable

_TRUE = r"1([.,]0*)?|t|true|y|yes"
_FALSE = r"0([.,]0*)?|f|false|n|no"
_BLANK = r"|nan|none|null|n/?a|--?"


def read_photometry(path: str | Path) -> Photometry:
    """The measurements in a file. What cannot be read with certainty is refused, by line."""
    with located(path):
        table = find_table(TextFile.read(Path(path)))
        roles = assign_roles(table)
        time_role = next(role for role in ("mjd", "jd", "time") if role in roles)
        _check_one_object(table, roles)
        mjd = column_to_mjd(table, roles[time_role], time_role)
        values = _measurements(table, roles)
        _check_system(table, roles, ~np.isnan(values["mag"]) | ("zero_point" in roles))
        empty = ~values["is_limit"]
        for name in ("mag", "mag_error", "flux_ujy", "flux_error_ujy"):
            empty &= np.isnan(values[name])
        table.note(empty, "Rows with no magnitude, flux or limit were left out")
        table.note(
            (values["mag_error"] == 0) & ~values["is_limit"],
            "Magnitudes with an error of zero were read as detections, not limits",
        )
        data = Photometry.from_arrays(
            mjd[~empty],
            _bands(table, roles["band"])[~empty],
            line=table.line[~empty],
            **{name: column[~empty] for name, column in values.items()},
        )
    return replace(data, source=str(path), notes=(*table.notes, *data.notes))


def _bands(table: TextTable, column: str) -> np.ndarray:
    table.refuse(table.matches(column, r"(?s).{101,}"), "is too long for a band's name.", column)
    cells = table.columns[column]
    escaped = {name: name[1:] for name in set(cells) if name[:1] == "'" and FORMULA.match(name)}
    return np.array(list(map(escaped.get, cells, cells)), str)


def _check_one_object(table: TextTable, roles: dict[str, str]) -> None:
    if column := roles.get("object"):
        names = np.where(table.matches(column, _BLANK), "", table.columns[column])
        first = next(filter(None, names), "")
        table.refuse(
            (names != "") & (names != first),
            f"differs from {first!r} above. Keep the rows of one object, or remove the column.",
            column,
        )


def _check_system(table: TextTable, roles: dict[str, str], applies: np.ndarray) -> None:
    if column := roles.get("system"):
        blank = table.matches(column, _BLANK)
        table.refuse(
            applies & ~blank & ~table.matches(column, r"ab ?(mag)?"),
            "is not AB. Convert these rows to AB magnitudes and mark them so, or remove them.",
            column,
        )
        table.note(applies & blank, "Magnitudes with no stated system were taken as AB")


def _numbers(table: TextTable, roles: dict[str, str], role: str) -> np.ndarray:
    if role not in roles:
        return np.full(len(table.line), np.nan)
    return table.numbers(roles[role], may_be_large=role.startswith("flux"))


def _flags(table: TextTable, roles: dict[str, str]) -> tuple[np.ndarray, np.ndarray]:
    """The rows that the file calls limits, and those that it calls detections."""
    limit, detection = np.zeros((2, len(table.line)), bool)
    for role in ("is_limit", "is_detection"):
        if column := roles.get(role):
            yes, no = table.matches(column, _TRUE), table.matches(column, _FALSE)
            table.refuse(
                ~(yes | no | table.matches(column, _BLANK)),
                "is neither true nor false. Write 1 or 0; head limiting magnitudes limiting_mag.",
                column,
            )
            limit |= yes if role == "is_limit" else no
            detection |= no if role == "is_limit" else yes
    if column := roles.get("mag"):
        cells = table.columns[column]
        marks = cells.astype("U1")
        table.refuse(
            marks == "<",
            "is ambiguous. If the source was fainter than this, write > or give the error as inf.",
            column,
        )
        cells[marks == ">"] = [cell[1:].lstrip() or ">" for cell in cells[marks == ">"]]
        limit |= marks == ">"
    return limit, detection


def _fluxes(table: TextTable, roles: dict[str, str]) -> tuple[np.ndarray, np.ndarray]:
    flux, error = _numbers(table, roles, "flux"), _numbers(table, roles, "flux_error")
    if "flux" not in roles:
        return flux, error
    if column := roles.get("zero_point"):
        zero_point = table.numbers(column)
        table.refuse(
            ~(np.isnan(flux) & np.isnan(error)) & ~(np.abs(zero_point) < PLACEHOLDER_MAG),
            "is not a zero point. Give the AB magnitude of unit flux.",
            column,
        )
        scale = to_flux(zero_point)
        table.notes.append(
            f"Fluxes were put in microjanskys with the AB zero points in {column!r}."
        )
    else:
        scale = np.asarray(microjanskys_per_unit(roles["flux"]))
    table.refuse(
        np.isin(flux, (-99, -999, -9999)) & ~(np.abs(flux) < 5 * error),
        "looks like a placeholder. Give the measured flux, or remove the row.",
        roles["flux"],
    )
    error_scale = microjanskys_per_unit(roles.get("flux_error", "")) or scale
    return flux * scale, error * error_scale


def _measurements(table: TextTable, roles: dict[str, str]) -> dict[str, np.ndarray]:
    """The arguments of `Photometry.from_arrays`, with one kind of measurement in each row."""
    limit, detection = _flags(table, roles)
    mag, error = _numbers(table, roles, "mag"), _numbers(table, roles, "mag_error")
    depth, sigma = _numbers(table, roles, "limiting_mag"), _numbers(table, roles, "limit_sigma")
    flux, noise = _fluxes(table, roles)
    has_flux = ~np.isnan(flux)
    limit |= np.isposinf(np.where(has_flux & np.isfinite(noise), noise, error)) | np.isposinf(noise)

    no_mag = ~(np.abs(mag) < PLACEHOLDER_MAG)
    has_error = (error > 0) & (error < PLACEHOLDER_MAG_ERROR)
    unseen = ~has_flux & (no_mag | ((mag == depth) & ~has_error))
    # A limit's own magnitude with an error is a faint measurement, not the depth reached.
    at_depth = ~np.isnan(depth) & (unseen | (limit & (no_mag | has_error)))
    table.note(at_depth, f"Non-detections were read as limits at {roles.get('limiting_mag')!r}")
    mag[at_depth], error[at_depth], flux[at_depth] = depth[at_depth], np.nan, np.nan
    if stated := stated_significance(roles.get("limiting_mag", "")):
        sigma[at_depth & np.isnan(sigma)] = stated

    only_noise = np.isnan(mag) & np.isnan(flux) & np.isfinite(noise)
    table.refuse(
        only_noise & np.isnan(sigma),
        "there is a flux error but no flux. Give the measured flux or, for a non-detection, "
        "a column limit_sigma: the multiple of the error that the flux was below.",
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
    if "mag" in roles and "mag_error" not in roles and not (limit | use_flux).all():
        raise InputError("no column gives the magnitudes' errors. Head it mag_error.")
    return {
        "mag": mag,
        "mag_error": error,
        "flux_ujy": flux,
        "flux_error_ujy": noise,
        "is_limit": limit,
        "limit_sigma": sigma,
    }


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
    both = has_flux & has_mag & ~limit
    strong = both & (flux > 5 * noise) & (noise > 0)
    implied = to_magnitude(np.where(strong, flux, 1))
    table.refuse(
        strong & (np.abs(implied - mag) > 0.2),
        "the magnitude and the flux disagree. Check that the magnitudes are AB and that the "
        "flux has the unit in its heading, or remove one of the columns.",
    )
    measured = has_flux & ~limit
    if (has_mag & (error < PLACEHOLDER_MAG_ERROR))[measured].all():
        table.note(both, "Rows with both a magnitude and a flux were read as magnitudes")
        return has_flux & ~has_mag
    table.note(both & ~np.isnan(noise), "Rows with both a magnitude and a flux were read as fluxes")
    return has_flux & (~has_mag | (measured & ~np.isnan(noise)))
