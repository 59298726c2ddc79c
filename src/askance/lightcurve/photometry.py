"""A table of measurements: magnitudes, upper limits and fluxes."""

import csv
import io
import re
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import ArrayLike

from askance.errors import InputError
from askance.lightcurve.photometry_times import JD_MINUS_MJD, LARGEST_MJD, to_mjd
from askance.text_table import name_lines

__all__ = ["MICROJANSKY_ZERO_POINT", "Photometry", "to_mjd"]

MICROJANSKY_ZERO_POINT = 23.9
# Catalogues write 99 and 9.99 where they have no value.
PLACEHOLDER_MAG = 90.0
PLACEHOLDER_MAG_ERROR = 9.0
# A spreadsheet would run such text as a formula; a leading apostrophe prevents that.
FORMULA = re.compile(r"'*[-=+@]")


@dataclass(frozen=True, eq=False)
class Photometry:
    """One row per measurement, with NaN where a cell does not apply. A row is one of:

    - a detection: `mag` (AB) and `mag_error`;
    - an upper limit: `is_limit`, the limiting `mag`, and `limit_sigma` if it is known;
    - a flux, which may be negative: `flux_ujy` and `flux_error_ujy`.

    `line` is each row's line in the file `source`, or its number, from 1. `notes` tell of rows
    left out and assumptions made.
    """

    mjd: np.ndarray
    band: np.ndarray
    mag: np.ndarray
    mag_error: np.ndarray
    flux_ujy: np.ndarray
    flux_error_ujy: np.ndarray
    is_limit: np.ndarray
    limit_sigma: np.ndarray
    line: np.ndarray
    source: str
    notes: tuple[str, ...] = ()

    @property
    def is_flux(self) -> np.ndarray:
        return ~np.isnan(self.flux_ujy)

    def __len__(self) -> int:
        return len(self.mjd)

    def select(self, keep: ArrayLike) -> "Photometry":
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: value for name, value in columns.items() if isinstance(value, np.ndarray)}
        return replace(self, **{name: value[np.asarray(keep)] for name, value in arrays.items()})

    @classmethod
    def from_arrays(
        cls,
        mjd: ArrayLike,
        band: ArrayLike,
        *,
        mag: ArrayLike | None = None,
        mag_error: ArrayLike | None = None,
        flux_ujy: ArrayLike | None = None,
        flux_error_ujy: ArrayLike | None = None,
        is_limit: ArrayLike | None = None,
        limit_sigma: ArrayLike | None = None,
        line: np.ndarray | None = None,
    ) -> "Photometry":
        """Checked photometry. One value stands for all rows; an infinite error marks a limit.

        A limit's flux error, if given, is its noise, and so states its significance.
        """
        mjd = _column("mjd", mjd, np.size(mjd))
        count = len(mjd)
        if not count:
            raise InputError("there are no measurements.")
        flag = _column("is_limit", 0 if is_limit is None else is_limit, count)
        if not np.isin(flag, (0, 1)).all():
            raise InputError("is_limit must be true or false in every row.")
        names = np.asarray(band)
        is_text = names.dtype.kind in "US" or all(isinstance(name, str) for name in names.flat)
        if names.shape not in ((), (count,)) or not is_text:
            raise InputError(f"band must be one name, or a name for each of the {count} times.")
        mag_error = _column("mag_error", mag_error, count)
        flux_error = _column("flux_error_ujy", flux_error_ujy, count)
        given = cls(
            mjd=mjd,
            band=np.strings.strip(np.broadcast_to(names.astype(str), count)),
            mag=_column("mag", mag, count),
            mag_error=mag_error,
            flux_ujy=_column("flux_ujy", flux_ujy, count),
            flux_error_ujy=flux_error,
            is_limit=(flag == 1) | np.isposinf(mag_error) | np.isposinf(flux_error),
            limit_sigma=_column("limit_sigma", limit_sigma, count),
            line=np.arange(1, count + 1) if line is None else line,
            source="arrays",
        )
        word = "row" if line is None else "line"
        _check(given, word)
        return _with_repeats_noted(_with_limits_as_magnitudes(given), word)

    def to_csv(self) -> str:
        """CSV that reads back as the same data. A limit's flux error carries its significance."""
        limit_noise = to_flux(self.mag) / self.limit_sigma
        flux_error = np.where(self.is_limit, limit_noise, self.flux_error_ujy)
        mjd, *values = (
            ["" if cell == "nan" else cell for cell in map(repr, column.tolist())]
            for column in (self.mjd, self.mag, self.mag_error, self.flux_ujy, flux_error)
        )
        band = [f"'{name}" if FORMULA.match(name) else name for name in self.band.tolist()]
        text = io.StringIO()
        text.write("mjd,band,mag,mag_error,flux_ujy,flux_error_ujy,is_limit\n")
        rows = zip(mjd, band, *values, self.is_limit.astype(int).tolist(), strict=True)
        csv.writer(text, lineterminator="\n").writerows(rows)
        return text.getvalue()


def to_flux(mag: np.ndarray) -> np.ndarray:
    return 10 ** (0.4 * (MICROJANSKY_ZERO_POINT - mag))


def to_magnitude(flux_ujy: np.ndarray) -> np.ndarray:
    return MICROJANSKY_ZERO_POINT - 2.5 * np.log10(flux_ujy)


def _column(name: str, values: ArrayLike | None, count: int) -> np.ndarray:
    if values is None:
        return np.full(count, np.nan)
    try:
        unit = getattr(values, "unit", None)
        scale = unit.to("uJy") if unit is not None and name.endswith("_ujy") else 1.0
        array = np.where(np.ma.getmask(values), np.nan, np.asarray(values, float) * scale)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from None
    if name == "mjd" and getattr(values, "dtype", None) == np.float32 and (array > 1e4).any():
        raise InputError("mjd is float32, which rounds times by minutes. Keep it in float64.")
    if array.shape not in ((), (count,)):
        raise InputError(
            f"{name} has shape {array.shape}. Give one value for each of {count} rows."
        )
    return np.broadcast_to(array, count).copy()


def _check(data: Photometry, word: str) -> None:
    def refuse(bad: np.ndarray, values: np.ndarray, message: str) -> None:
        if bad.any():
            where = name_lines(data.line[bad], word)
            raise InputError(f"{where}: {message.format(values[bad][0].item())}")

    mag, error, flux, noise = data.mag, data.mag_error, data.flux_ujy, data.flux_error_ujy
    has_mag, limit, sigma = ~np.isnan(mag), data.is_limit, data.limit_sigma
    mark_limit = "If it is an upper limit, give the error as inf, or 1 under is_limit."
    refuse(
        ~(np.abs(data.mjd) < LARGEST_MJD),
        data.mjd,
        f"the time {{}} is not an MJD. From a Julian date, subtract {JD_MINUS_MJD}.",
    )
    unusable = [n for n in set(data.band.tolist()) if not (n and n.isprintable()) or "\ufffd" in n]
    refuse(
        np.isin(data.band, unusable),
        data.band,
        "the band {!r} is blank or has unreadable characters. Name it, in UTF-8.",
    )
    refuse(has_mag & data.is_flux, mag, "there is both a magnitude ({}) and a flux. Give one.")
    refuse(
        ~has_mag & ~data.is_flux,
        mag,
        "there is no magnitude and no flux. Give one, or remove the row.",
    )
    refuse(
        mag >= PLACEHOLDER_MAG,
        mag,
        "the magnitude {} is a placeholder. Give the limiting magnitude, with the error inf or "
        "under limiting_mag, or remove the row.",
    )
    refuse(
        mag <= 0,
        mag,
        "the magnitude {} is a placeholder, an absolute magnitude or a negative flux. Give an "
        "apparent AB magnitude, or the flux as flux_ujy, or remove the row.",
    )
    refuse((error < 0) & ~limit, error, f"the magnitude error {{}} is negative. {mark_limit}")
    refuse((noise < 0) & ~limit, noise, f"the flux error {{}} is negative. {mark_limit}")
    refuse(
        has_mag & ~limit & np.isnan(error), mag, f"the magnitude {{}} has no error. {mark_limit}"
    )
    refuse(
        has_mag & ~limit & (error >= PLACEHOLDER_MAG_ERROR),
        error,
        f"the magnitude error {{}} is no measurement. {mark_limit}",
    )
    refuse(np.isinf(flux), flux, "the flux is {}. Give a finite flux, or remove the row.")
    refuse(
        data.is_flux & ~limit & ~(noise > 0),
        flux,
        f"the flux {{}} needs an error above zero. {mark_limit}",
    )
    refuse(
        limit & ((flux <= 0) | (np.isfinite(noise) & (flux < 2 * noise))),
        flux,
        "the flux {} is marked as a limit, but is not well above zero, given its error. "
        "Give the limiting flux, or unmark the row to fit it as a measured flux.",
    )
    refuse(
        limit & ((sigma <= 0) | np.isinf(sigma)),
        sigma,
        "limit_sigma is {}. Give the limit's significance, such as 3 or 5, or leave it blank.",
    )


def _with_limits_as_magnitudes(data: Photometry) -> Photometry:
    limit, mag, sigma = data.is_limit, data.mag.copy(), data.limit_sigma.copy()
    as_flux = limit & data.is_flux
    mag[as_flux] = to_magnitude(data.flux_ujy[as_flux])
    noise = data.flux_error_ujy
    implied = limit & np.isnan(sigma) & np.isfinite(noise) & (noise > 0)
    sigma[implied] = np.round(to_flux(mag[implied]) / noise[implied], 10)
    is_flux = data.is_flux & ~limit
    return replace(
        data,
        mag=mag,
        mag_error=np.where(limit | is_flux, np.nan, data.mag_error),
        flux_ujy=np.where(is_flux, data.flux_ujy, np.nan),
        flux_error_ujy=np.where(is_flux, noise, np.nan),
        limit_sigma=np.where(limit, sigma, np.nan),
    )


def _with_repeats_noted(data: Photometry, word: str) -> Photometry:
    keys = (data.band, np.where(data.is_flux, data.flux_ujy, data.mag), data.mjd)
    order = np.lexsort(keys)
    same = np.all([key[order][1:] == key[order][:-1] for key in keys], axis=0)
    if not same.any():
        return data
    where = name_lines(np.sort(data.line[order[1:][same]]), word)
    note = f"Rows that repeat an earlier time, band and value were kept, and count again ({where})."
    return replace(data, notes=(note,))
