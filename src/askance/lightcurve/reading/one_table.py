"""One file or frame as `Photometry`, with an account of how it was read."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError, located
from askance.lightcurve.photometry import Photometry, checked
from askance.lightcurve.reading.band_column import BandMeanings, read_bands
from askance.lightcurve.reading.formats import open_sheet
from askance.lightcurve.reading.frames import sheet_of
from askance.lightcurve.reading.keys import ReadingKeys
from askance.lightcurve.reading.leftovers import check_leftovers
from askance.lightcurve.reading.roles import assign_roles
from askance.lightcurve.reading.sheet import Sheet, listed
from askance.lightcurve.reading.systems import BLANK
from askance.lightcurve.reading.times import read_times
from askance.lightcurve.reading.values import read_values
from askance.lightcurve.repeats import with_repeats_settled

_HOW_TO_MARK = (
    "If such an error marks an upper limit, give it under `photometry.limit_error` (a number, "
    "or `blank`)."
)


class Reading(NamedTuple):
    """`columns` tell what each column that was used is. `is_relative` if times need the trigger."""

    data: Photometry
    kind: str
    columns: dict[str, str]
    is_relative: bool


def read_table(
    source: Any, keys: ReadingKeys, trigger: float | None, bands: BandMeanings
) -> Reading:
    """Bands keep their names as written: `bands` only serve to convert values."""
    is_file = isinstance(source, str | os.PathLike)
    name, own_bands = str(source) if is_file else "table", {*bands.names, *bands.curves}
    # A value that overflows is refused as infinite.
    with located(name), np.errstate(all="ignore"):
        sheet = open_sheet(Path(source), keys, own_bands) if is_file else sheet_of(source, keys)
        try:
            reading = _read(sheet, name, trigger, bands, own_bands)
        except InputError as error:
            # What follows from a stand-in for a lacking key may be no fault.
            if not sheet.needs:
                raise
            sheet.needs += [str(error)] * (_HOW_TO_MARK in str(error))
        if sheet.needs:
            raise InputError("\n  Also, ".join(sheet.needs))
        for key in sorted(keys.given().keys() - sheet.used_keys):
            raise InputError(
                f"`photometry.{key}` would have no effect on this table, which does not need it "
                "or says otherwise. Remove it, or put it in the entry of the file that it is for."
            )
    return reading


def _read(
    sheet: Sheet, name: str, trigger: float | None, meanings: BandMeanings, own: Collection[str]
) -> Reading:
    headings = list(sheet.table.columns)
    assign_roles(sheet, own)
    if not len(sheet):
        raise InputError("there are no measurements.")
    _check_one_object(sheet)
    mjd, is_relative = read_times(sheet, trigger)
    bands = read_bands(sheet, meanings)
    values, table = read_values(sheet, bands), sheet.table
    is_empty = ~values["is_limit"]
    for column in ("mag", "mag_error", "flux_ujy", "flux_error_ujy"):
        is_empty &= np.isnan(values[column])
    check_leftovers(sheet, values, is_empty)
    table.note(is_empty, "Rows with no magnitude, flux or limit were left out")
    table.note(
        (values["mag_error"] == 0) & ~values["is_limit"],
        "Magnitudes with an error of zero were read as detections; `photometry.limit_error: 0` "
        "makes them limits",
    )
    table.note(
        (values["mag_error"] > 1) & ~values["is_limit"],
        "Magnitudes with errors above 1 were kept, but are better given as fluxes",
    )
    if unused := [heading for heading in headings if heading not in sheet.meanings]:
        table.notes.append(f"These columns were not used: {listed(unused)}.")
    data = Photometry(mjd=mjd, band=bands.each(str), line=table.line, source=name, **values)  # type: ignore[arg-type]
    if is_empty.all():
        raise InputError("there are no measurements.")
    data = checked(data.select(~is_empty) if is_empty.any() else data, _HOW_TO_MARK)
    data = with_repeats_settled(replace(data, notes=tuple(table.notes)), sheet.key("repeats"))
    columns = {x: sheet.meanings[x] for x in [*headings, *sheet.meanings] if x in sheet.meanings}
    return Reading(data, sheet.kind, columns, is_relative)


def _check_one_object(sheet: Sheet) -> None:
    if column := sheet.roles.get("object"):
        place, names = sheet.table.labels(column)
        is_named = ~sheet.table.matches(column, BLANK, as_written=False)
        first = place[is_named.argmax()]
        sheet.table.refuse(
            is_named & (place != first),
            f"differs from {names[first][:60]!r} above. Choose one object, as in "
            f"`photometry.keep_rows: {{{column}: NAME}}`.",
            column,
        )
        sheet.explain("object", "the object's name")
