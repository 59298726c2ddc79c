"""A table of measurements: magnitudes, upper limits and fluxes."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import ArrayLike

from askance.errors import InputError, suggest
from askance.inference.findings import abridged
from askance.lightcurve.photometry_checks import check_rows
from askance.lightcurve.repeats import with_repeats_settled
from askance.text_table import name_lines

MICROJANSKY_ZERO_POINT = 23.9
LOG_FLUX_PER_MAGNITUDE = -0.4 * math.log(10)
# With no error of any kind a limit is a step; this keeps that defined.
_LEAST_VARIANCE = 1e-20
# A spreadsheet would run such text as a formula; a leading apostrophe prevents that. In many
# countries it also starts a cell at a semicolon.
FORMULA = re.compile(r"""(?:^|(?<=;))(?=['" ]*[-=+@])""")
ESCAPED_FORMULA = re.compile(r"""(?:^|(?<=;))'(?=['" ]*[-=+@])""")
_IN_MEMORY = re.compile(r"(arrays|table)( \d+)?")
_HOW_TO_MARK = "If it is an upper limit, give the error as inf, or 1 under is_limit."


@dataclass(frozen=True, eq=False)
class Photometry:
    """One row per measurement, with NaN where a cell does not apply. A row is one of:

    - a detection: `mag` (AB) and `mag_error`;
    - an upper limit: `is_limit`, the limiting `mag`, and `limit_sigma` if it is known;
    - a flux, which may be negative: `flux_ujy` and `flux_error_ujy`.

    `line` is each row's line in the file `source`, or its number, from 1. `notes` tell of rows
    left out and assumptions made. `lacks_system` marks magnitudes that may as well be Vega as AB.
    Rows joined from several sources have each its own in `origin`.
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
    lacks_system: np.ndarray | None = None
    origin: np.ndarray | None = None

    @property
    def is_from_file(self) -> bool:
        return not _IN_MEMORY.fullmatch(self.source)

    @property
    def is_flux(self) -> np.ndarray:
        return ~np.isnan(self.flux_ujy)

    @property
    def values(self) -> np.ndarray:
        """Each row in its own unit: a flux, a magnitude or a limiting magnitude."""
        return np.where(self.is_flux, self.flux_ujy, self.mag)

    @property
    def noise_variance(self) -> np.ndarray:
        """Of `values`. A limit's follows from its significance, and without one is all but 0."""
        at_limit = np.nan_to_num(1 / (LOG_FLUX_PER_MAGNITUDE * self.limit_sigma))
        kinds = [self.is_flux, self.is_limit]
        noise = np.select(kinds, [self.flux_error_ujy, at_limit], self.mag_error)
        return noise**2 + _LEAST_VARIANCE * ~self.is_flux

    def __len__(self) -> int:
        return len(self.mjd)

    def __repr__(self) -> str:
        span = f", MJD {self.mjd.min():.3f} to {self.mjd.max():.3f}" if len(self) else ""
        bands = abridged(list(dict.fromkeys(self.band.tolist())), 12)
        return f"<Photometry: {len(self)} rows ({self.is_limit.sum()} limits){span}, in {bands}>"

    def select(self, keep: ArrayLike) -> "Photometry":
        return replace(self, **{k: x[np.asarray(keep)] for k, x in self._arrays().items()})

    def lines(self, rows: np.ndarray) -> str:
        """These rows as a message names them, with their sources if there are several."""
        if self.origin is None:
            return name_lines(self.line[rows], "line" if self.is_from_file else "row")
        sources = dict.fromkeys(self.origin[rows].tolist())
        parts = {x: replace(self, source=x, origin=None) for x in sources}
        return "; ".join(
            f"{x}, {part.lines(rows & (self.origin == x))}" for x, part in parts.items()
        )

    def renamed(self, names: Mapping[str, str]) -> "Photometry":
        written, place = np.unique(self.band, return_inverse=True)
        check_renaming(names, written.tolist())
        return replace(self, band=np.array([names.get(x, x) for x in written.tolist()])[place])

    @classmethod
    def join(cls, parts: Sequence["Photometry"], repeats: str | None = None) -> "Photometry":
        """The rows of several sources. `repeats="drop"` leaves out those that two of them share."""
        if len(parts) < 2:
            if not parts:
                raise InputError("there are no measurements.")
            return parts[0]
        names = [x.source if x.is_from_file else f"{x.source} {n}" for n, x in enumerate(parts, 1)]
        whole = [
            replace(
                x,
                origin=np.full(len(x), name, object) if x.origin is None else x.origin,
                lacks_system=np.zeros(len(x), bool) if x.lacks_system is None else x.lacks_system,
            )
            for x, name in zip(parts, names, strict=True)
        ]
        columns = {k: np.concatenate([x._arrays()[k] for x in whole]) for k in whole[0]._arrays()}
        notes = [
            f"{name}: {x}" for part, name in zip(parts, names, strict=True) for x in part.notes
        ]
        joined = cls(source=", ".join(names), notes=tuple(notes), **columns)
        return with_repeats_settled(joined, repeats, across_sources=True)

    def _arrays(self) -> dict[str, np.ndarray]:
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in columns.items() if isinstance(value, np.ndarray)}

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
            line=np.arange(1, count + 1),
            source="arrays",
        )
        if unusable := [name for name in set(given.band.tolist()) if not is_band_name(name)]:
            rows = np.isin(given.band, unusable)
            raise InputError(
                f"{given.lines(rows)}: the band {given.band[rows][0].item()!r} is blank or has "
                "unreadable characters. Name it."
            )
        return with_repeats_settled(checked(given, _HOW_TO_MARK), None)

    def to_csv(self) -> str:
        """CSV that reads back as the same data. A limit's flux error carries its significance."""
        limit_noise = to_flux(self.mag) / self.limit_sigma
        flux_error = np.where(self.is_limit, limit_noise, self.flux_error_ujy)
        mjd, *values = (
            ["" if cell == "nan" else cell for cell in map(repr, column.tolist())]
            for column in (self.mjd, self.mag, self.mag_error, self.flux_ujy, flux_error)
        )
        band = [FORMULA.sub("'", name) for name in self.band.tolist()]
        text = io.StringIO()
        text.write("mjd,band,mag,mag_error,flux_ujy,flux_error_ujy,is_limit\n")
        rows = zip(mjd, band, *values, self.is_limit.astype(int).tolist(), strict=True)
        csv.writer(text, lineterminator="\n").writerows(rows)
        return text.getvalue()


def is_band_name(name: str) -> bool:
    return bool(name) and name.isprintable() and "\ufffd" not in name


def check_renaming(names: Mapping[str, str], written: Sequence[str]) -> None:
    for name in names:
        if name not in written:
            raise InputError(f"the data have no band {name!r}. {suggest(name, written)}")


def checked(data: Photometry, how_to_mark: str) -> Photometry:
    """With every limit as a magnitude. Refuses a row that is none of the three kinds."""
    check_rows(data, how_to_mark)
    return _with_limits_as_magnitudes(data)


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
