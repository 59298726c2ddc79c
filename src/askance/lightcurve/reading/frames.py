"""Astropy tables and pandas frames, whose columns bring their own types and units."""

import warnings
from typing import Any

import numpy as np

from askance.errors import InputError, printable
from askance.lightcurve.reading.dates import moments_to_mjd
from askance.lightcurve.reading.keys import ReadingKeys
from askance.lightcurve.reading.layout import distinct, mentions_vega
from askance.lightcurve.reading.sheet import CONVERTED_DATES, Sheet
from askance.text_table import TextFile, TextTable, check_size

_Column = tuple[np.ndarray, str | None]  # cells and unit


def read_with_astropy(file: TextFile, start: int, form: str, kind: str, keys: ReadingKeys) -> Sheet:
    from astropy.io import ascii as readers

    lines = file.text.split("\n")
    filled = [number for number, line in enumerate(lines, 1) if number >= start and line.strip()]
    try:
        with warnings.catch_warnings(action="ignore"):
            table = readers.read([lines[number - 1] for number in filled], format=form, guess=False)
    except Exception as error:  # astropy lets out whatever its parsers raise
        cause = printable(str(error)[:300])
        raise InputError(f"is {kind} that astropy cannot read: {cause}") from None
    rows = [number for number in filled if not lines[number - 1].lstrip().startswith("#")]
    sheet = sheet_of(table, keys, np.array(rows[-len(table) :]))
    sheet.kind, sheet.mentions_vega = kind, mentions_vega(file.text)
    sheet.prose = "\n".join(lines[: sheet.table.line[0] - 1])
    if comments := [n for n in sorted({*filled} - {*rows}) if n > rows[-len(table) - 1]]:
        sheet.table.notes.append(f"Comments among the data were skipped (from line {comments[0]}).")
    return sheet


def sheet_of(source: Any, keys: ReadingKeys, line: np.ndarray | None = None) -> Sheet:
    import pandas as pd

    if isinstance(source, pd.DataFrame):
        is_named = any(source.index.names)
        frame = source.reset_index(allow_duplicates=True) if is_named else source
        kind, prose, convert = "a pandas frame", str(source.attrs), _from_pandas
        items = list(frame.items())
    elif hasattr(source, "colnames"):
        kind, prose, convert = "an astropy table", str(source.meta), _from_astropy
        items = list(source.items())
    else:
        raise InputError(
            f"give a path, an astropy Table or a pandas DataFrame, not a {type(source).__name__}."
        )
    check_size(len(source), len(items))
    if not len(source):
        raise InputError("has no rows of data.")
    names = distinct([str(name).strip() for name, _ in items])
    columns = {name: convert(column) for name, (_, column) in zip(names, items, strict=True)}
    table = TextTable(
        {name: cells for name, (cells, _) in columns.items()},
        np.arange(1, len(source) + 1) if line is None else line,
        [],
        word="row" if line is None else "line",
    )
    sheet = Sheet(table, kind, keys, prose)
    sheet.units = {name: unit for name, (_, unit) in columns.items() if unit}
    for name, (_, column) in zip(names, items, strict=True):
        if description := getattr(column.info, "description", None):
            sheet.descriptions[name] = str(description)
    words = [word for name in names if not table.is_parsed(name) for word in table.labels(name)[1]]
    said = [prose, *names, *sheet.units.values(), *sheet.descriptions.values(), *words]
    sheet.mentions_vega = mentions_vega("\n".join(said))
    return sheet


def _from_pandas(column: Any) -> _Column:
    if column.dtype.kind == "M" and column.dt.tz is not None:
        column = column.dt.tz_convert(None)
    # The types that allow for blanks keep their numbers' own precision.
    if column.dtype.kind == "f":
        kind = getattr(column.dtype, "numpy_dtype", column.dtype)
        return column.to_numpy(kind, na_value=np.nan), None
    return _from_array(column.to_numpy(), column.isna().to_numpy())


def _from_astropy(column: Any) -> _Column:
    from astropy.time import Time, TimeDelta
    from astropy.utils import iers

    unit = getattr(column, "unit", None)
    mask = getattr(column, "mask", False)
    if isinstance(column, Time):
        with iers.conf.set_temp("auto_download", False):
            values, unit = column.unmasked.utc.mjd, CONVERTED_DATES
    elif isinstance(column, TimeDelta):
        values, unit = column.unmasked.to_value("day"), "d"
    else:
        values = np.asarray(getattr(column, "unmasked", column))
    if values.shape != (len(column),) or values.dtype.names:
        return np.full(len(column), "(several values)", object), None
    cells, own_unit = _from_array(values, np.broadcast_to(mask, len(column)))
    return cells, own_unit or (None if unit is None else str(unit))


def _from_array(values: np.ndarray, is_blank: np.ndarray) -> _Column:
    kind, unit = values.dtype.kind, None
    if kind == "M":
        values, unit = moments_to_mjd(values), CONVERTED_DATES
    elif kind == "m":
        values, unit = values / np.timedelta64(1, "D"), "d"
    if kind in "Mmfiu":
        return np.where(is_blank, np.nan, values), unit
    cells = (
        x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in values.tolist()
    )
    return np.where(is_blank, "", np.array([printable(x.strip()) for x in cells], object)), None
