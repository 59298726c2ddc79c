"""Light curves as text: a table for each simulation, or one table with columns of parameters."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from askance.errors import InputError
from askance.lightcurve.band_curves import SHIPPED
from askance.lightcurve.bands import canonical_band_name
from askance.lightcurve.simulations import units
from askance.lightcurve.simulations.file_names import named_values, usual_names
from askance.lightcurve.simulations.grid import Grid, Options, check_size
from askance.text_table import SEPARATORS, TextFile, TextTable, is_comment, is_number, split

_TIME = re.compile(r"(?:t|time)(?:[ _]?[\[(](\w+)[\])]|_(days?|d|s|sec|h|hours))?|(days?)", re.I)
_BAND, _MAGNITUDE = ("band", "filter"), ("mag", "magnitude")
# These columns say nothing of the physics.
_IGNORED = re.compile(r"(unnamed.*|index|(model|run|sim|simulation)(_?id)?|id|l_?bol.*)?", re.I)


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]
    time: str


def recognises(lines: Sequence[str]) -> bool:
    return _header(islice(enumerate(lines, 1), 1000)) is not None


def read(path: Path, options: Options) -> Grid:
    text = TextFile.read(path)
    if not (header := _header(text.opening())):
        raise InputError("has no header with a column `time`.")
    if twice := [name for name in header.names if name and header.names.count(name) > 1]:
        raise InputError(f"line {header.line}: there are two columns {twice[0]!r}. Remove one.")
    table, notes = text.table(header.line + 1, header.separator, header.names), list[str]()
    own_unit = "".join(filter(None, _TIME.fullmatch(header.time).groups())).lower()  # type: ignore[union-attr]
    time = table.numbers(header.time)
    table.refuse(~np.isfinite(time), "is not a time.", header.time)
    others = [name for name in header.names if name != header.time]
    ignored = [x for x in others if _IGNORED.fullmatch(x) and not _is_asked_for(x, options)]
    notes += [f"The column {name!r} is ignored." for name in ignored if name]
    unwanted = [name for name in others if options.parameters.get(name, "") is None]
    bands, band, line, magnitude, columns = _cells(
        table, [name for name in others if name not in ignored + unwanted], time, options
    )
    # A table that varies its own parameters may have any name.
    is_long = any(np.ptp(column) for column in columns.values())
    is_named = options.file_names or usual_names(path, options) or not is_long
    named = named_values(path, options) if is_named else {}
    usual = usual_names(path, options) if named else {}
    flux_units = _flux_units(named, bool(usual), options, notes)
    columns = {name: np.full(len(time), value) for name, value in named.items()} | columns
    points, first, row = np.unique(
        np.column_stack([np.zeros(len(time)), *columns.values()]),
        axis=0,
        return_index=True,
        return_inverse=True,
    )
    labels = [str(path) + f", line {table.line[i]}" * (len(points) > 1) for i in first]
    times, step = np.unique(time, return_inverse=True)
    check_size(len(points), len(times), len(bands))
    place = (row.ravel()[line], step[line], band)
    _check_complete(table, line, place, times, bands, list(columns))
    magnitudes = np.empty((len(points), len(times), len(bands)))
    magnitudes[place] = magnitude
    convert = units.to_flux("magnitudes", flux_units)
    return Grid(
        str(path),
        {name: np.zeros(len(points)) for name in unwanted}
        | dict(zip(columns, points.T[1:], strict=True)),
        np.array(labels, object),
        units.in_days(times, units.stated(options, notes, "times", own_unit, "day")),
        lambda rows: convert(magnitudes[rows]),
        bands=bands,
        usual=usual,
        notes=(*notes, *(f"{path}: {note}" for note in table.notes)),
    )


def _header(lines: Iterable[tuple[int, str]]) -> _Header | None:
    """The last line that names a time before the numbers start. It may be a comment."""
    found, is_firm = None, False
    for number, line in lines:
        # NMMA has no space in t[days], but others do.
        bare = re.sub(r" +(?=[\[(])", "", line.lstrip("# "))
        rows = [(separator, split(bare, separator)) for separator in SEPARATORS]
        if not is_comment(line) and any(sum(map(is_number, cells)) > 1 for _, cells in rows):
            break
        headers = [
            _Header(number, separator, cells, name)
            for separator, cells in rows
            for name in cells
            if len(cells) > 1 and _TIME.fullmatch(name)
        ]
        # A comment below a header explains it.
        if headers and not (is_firm and is_comment(line)):
            # A bare t or T is a temperature or the like, if there is a plainer time.
            found = max(headers, key=lambda x: (len(x.names), len(x.time), x.time.islower()))
            is_firm = not is_comment(line)
    return found


def _is_asked_for(name: str, options: Options) -> bool:
    formulas = " ".join(x for x in options.parameters.values() if isinstance(x, str))
    return name in re.findall(r"\w+", formulas)


def _cells(
    table: TextTable, names: Sequence[str], time: np.ndarray, options: Options
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """The bands; each magnitude's band, row of the table and value; and the parameters."""
    band_column = next((name for name in names if name.lower() in _BAND), None)
    magnitude_column = next((name for name in names if name.lower() in _MAGNITUDE), None)
    values = {name: _numbers(table, name) for name in names if name != band_column}
    line = np.arange(len(time))
    if band_column and magnitude_column:
        found, band = np.unique(table.text(band_column), return_inverse=True)
        bands, magnitude = found.tolist(), values.pop(magnitude_column)
    else:
        bands = sorted(name for name in values if _is_band(name, values[name], time, options))
        if not bands:
            raise InputError("has no column for each band, nor the columns `band` and `mag`.")
        band, line = np.repeat(np.arange(len(bands)), len(line)), np.tile(line, len(bands))
        magnitude = np.concatenate([values.pop(name) for name in bands])
    for name, column in values.items():
        table.refuse(~np.isfinite(column), "is not a number, as a parameter must be.", name)
    return tuple(bands), band, line, magnitude, values


def _numbers(table: TextTable, name: str) -> np.ndarray:
    try:
        return table.numbers(name)
    except InputError as error:
        raise InputError(f"{error} To ignore the column: `parameters: {{{name}: null}}`.") from None


def _is_band(name: str, values: np.ndarray, time: np.ndarray, options: Options) -> bool:
    """By its name, or because it changes with time, as no parameter does."""
    if (
        name in {*options.band_names, *(options.bands or ())}
        or canonical_band_name(name) in SHIPPED
    ):
        return True
    if np.isfinite(values).mean() < 0.75:
        return True
    if np.count_nonzero(values[1:] != values[:-1]) < len(values) / 2:
        return False
    # A parameter has no more values than there are simulations, whatever the order of the lines.
    return len(np.unique(values)) > np.unique(time, return_counts=True)[1].max()


def _flux_units(named: dict[str, float], is_nmma: bool, options: Options, notes: list[str]) -> str:
    """Takes from `named` the distance and the redshift that NMMA's file names end with."""
    if is_nmma and named.pop("z", 0):
        raise InputError("by its name it is redshifted. Give light curves in the source's frame.")
    if is_nmma and named.pop("dMpc", 0):
        raise InputError(
            "by its name it is at a distance, and so redshifted. Give absolute magnitudes (dMpc0)."
        )
    text = options.units.get("flux", "absolute AB")
    notes.append(f"The magnitudes are read as {text} (`units`).")
    return text


def _check_complete(
    table: TextTable,
    line: np.ndarray,
    place: tuple[np.ndarray, np.ndarray, np.ndarray],
    times: np.ndarray,
    bands: Sequence[str],
    parameters: Sequence[str],
) -> None:
    """Every simulation must have one magnitude at each time in each band."""
    row, cell = place[0], place[1] * len(bands) + place[2]
    cells = len(times) * len(bands)
    taken = f"The parameters are taken to be: {', '.join(parameters) or 'none'}."
    is_again = np.ones(len(row), bool)
    is_again[np.unique(row * cells + cell, return_index=True)[1]] = False
    table.refuse(
        np.isin(np.arange(len(table.line)), line[is_again]),
        f"a parameter point is repeated, at the same time. Keep one of them. {taken}",
    )
    shares = np.bincount(cell, minlength=cells) / (row.max() + 1)
    if (shares == 1).all():
        return
    # The odd one out may have a time that the others lack, or lack one that they have.
    if (is_extra := shares[cell] < 0.5).any():
        culprit, fault = is_extra.argmax(), "has, unlike most others,"
        odd = cell[culprit]
    else:
        odd, fault = (shares < 1).argmax(), "lacks"
        culprit = np.isin(row, row[cell == odd], invert=True).argmax()
    raise InputError(
        f"line {table.line[line[culprit]]}: the grid is ragged: this simulation {fault} a "
        f"magnitude in {bands[odd % len(bands)]} at time {times[odd // len(bands)]:g}. Put every "
        f"simulation on the same times and bands, with inf where there is no flux. {taken}"
    )
