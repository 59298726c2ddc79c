"""Each row's band: from its name, its frequency, or the run."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from askance.errors import InputError
from askance.lightcurve.bands import Band, band_at, is_bare, load_band
from askance.lightcurve.photometry import ESCAPED_FORMULA, is_band_name
from askance.lightcurve.reading.headings import plain
from askance.lightcurve.reading.sheet import Sheet, listed
from askance.lightcurve.reading.units import stated_unit, to_hertz

# In any larger unit, such numbers would be frequencies that nobody gives in that unit.
_SMALLEST_UNLABELLED_HERTZ = 1e7


class BandMeanings(NamedTuple):
    """The run's `band_names` and `band_curves`."""

    names: Mapping[str, str]
    curves: Mapping[str, Band]

    def name(self, written: str) -> str:
        return self.names.get(written, written)

    def band(self, written: str) -> Band:
        own = self.curves.get(self.name(written)) or self.curves.get(written)
        return own or load_band(self.name(written))


class RowBands(NamedTuple):
    """Row i is in the band `names[place[i]]`."""

    place: np.ndarray
    names: list[str]
    meanings: BandMeanings

    def each(self, value: Callable[[str], object]) -> np.ndarray:
        return np.array(list(map(value, self.names)))[self.place]

    def among(self, rows: np.ndarray) -> list[str]:
        return [self.names[place] for place in np.unique(self.place[rows])]


def read_bands(sheet: Sheet, meanings: BandMeanings) -> RowBands:
    table, column = sheet.table, sheet.roles.get("band")
    place, names = table.labels(column) if column else (np.zeros(len(sheet), int), [""])
    bands = RowBands(place, [ESCAPED_FORMULA.sub("", name) for name in names], meanings)
    if column:
        table.refuse(bands.each(len) > 100, "is too long for a band's name.", column)
        sheet.explain("band", "bands")
    if "" in names and "frequency" in sheet.roles:
        bands = _from_frequencies(sheet, bands)
    elif "frequency" in sheet.roles and any(map(is_bare, map(meanings.name, names))):
        # In a radio table, K is no infrared filter.
        table.notes.append(
            f"Bands were taken from {column!r}. `photometry.columns: {{ignore: [{column}]}}` takes "
            f"them from {sheet.roles['frequency']!r}."
        )
    elif not column:
        if not (name := sheet.key("single_band")):
            sheet.needs.append(
                "no column gives the band or the frequency. If all rows are in one band, name it "
                "under `photometry.single_band`, as in X-ray-0.3-10keV; else name the column "
                "under `photometry.columns`."
            )
        bands = bands._replace(names=[name or "?"])
    table.refuse(
        ~bands.each(is_band_name),
        "is blank or has unreadable characters. Name the band, in UTF-8.",
        column,
    )
    _note_shared_letters(sheet, bands)
    return bands


def _from_frequencies(sheet: Sheet, bands: RowBands) -> RowBands:
    column, rows = sheet.roles["frequency"], bands.each("".__eq__)
    values = sheet.numbers("frequency")
    sheet.table.refuse(rows & ~((values > 0) & (values < 1e30)), "is not a frequency.", column)
    unit = stated_unit(sheet, "frequency", "frequency_unit", lambda text: to_hertz(1.0, text))
    is_hertz = plain(column).startswith(("freq", "nu"))
    if unit is None and not (is_hertz and values[rows].min() >= _SMALLEST_UNLABELLED_HERTZ):
        sheet.needs.append(f"column {column!r} has no unit. Give `photometry.frequency_unit`.")
    distinct, place = np.unique(values[rows], return_inverse=True)
    if (hertz := to_hertz(distinct, unit or "Hz")) is None:
        raise InputError(f"column {column!r}: {unit!r} is no frequency, energy or wavelength.")
    sheet.explain("frequency", f"bands, as single frequencies in {unit or 'Hz, by their size'}")
    everywhere = bands.place.copy()
    everywhere[rows] = len(bands.names) + place
    used, everywhere = np.unique(everywhere, return_inverse=True)
    names = [*bands.names, *map(band_at, hertz)]
    return bands._replace(place=everywhere, names=[names[place] for place in used])


def _note_shared_letters(sheet: Sheet, bands: RowBands) -> None:
    if not {"instrument", "band"} <= sheet.roles.keys() or not any(map(is_bare, bands.names)):
        return
    column, band = sheet.roles["instrument"], sheet.roles["band"]
    instrument, _ = sheet.table.labels(column)
    pairs = np.unique(bands.place * len(sheet) + instrument) // len(sheet)
    several = [bands.names[place] for place in np.flatnonzero(np.bincount(pairs) > 1)]
    if shared := list(filter(is_bare, several)):
        sheet.table.notes.append(
            f"Each of {listed(shared)} is one band, but comes from several instruments. "
            f"`photometry.columns: {{band: [{column}, {band}]}}` tells them apart."
        )
