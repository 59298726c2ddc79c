"""Telling a file's format by its content, whatever its name."""

import re
from collections.abc import Collection
from datetime import datetime
from pathlib import Path

from askance.errors import InputError
from askance.lightcurve.photometry_times import to_mjd
from askance.lightcurve.reading.frames import read_with_astropy
from askance.lightcurve.reading.keys import ReadingKeys
from askance.lightcurve.reading.layout import find_sheet, mentions_vega
from askance.lightcurve.reading.sheet import Sheet
from askance.lightcurve.reading.workbook import is_workbook, workbook_text
from askance.text_table import TextFile

_QDP_COMMAND = re.compile(r"(?im)^[ \t]*(READ[ \t]+[ST]ERR\b.*|(NO[ \t]*)+)$")
_QDP_HEADER = re.compile(r"(?im)^[ \t]*![ \t]*(Time[ \t]+T_.*)")
_SWIFT_EPOCH = re.compile(r"(?i)\bT0 .{0,80}?= ?(\d{4} \w{3} \d\d? at [\d:]{7,8})(\.\d+)? ?UT")


def open_sheet(path: Path, keys: ReadingKeys, own_bands: Collection[str]) -> Sheet:
    if is_workbook(path):
        title, text, remarks = workbook_text(path, keys.sheet)
        sheet = find_sheet(TextFile.of(text), keys, own_bands)
        sheet.kind = f"the sheet {title!r} of an Excel workbook"
        sheet.mentions_vega |= mentions_vega(remarks)
        sheet.key("sheet")
        return sheet
    file = TextFile.read(path)
    for number, line in file.opening():
        if line.startswith("# %ECSV"):
            return read_with_astropy(file, number, "ecsv", "an ECSV table", keys)
        if line.startswith("Byte-by-byte Description"):
            return read_with_astropy(file, 1, "mrt", "an AAS machine-readable table", keys)
        if _QDP_HEADER.match(line):
            return _swift(file, keys)
    return find_sheet(file, keys, own_bands)


def _swift(file: TextFile, keys: ReadingKeys) -> Sheet:
    """QDP is a table with plotting commands, and with `!` for `#`. Its lines keep their numbers."""
    if len({tuple(line.split()) for line in _QDP_HEADER.findall(file.text)}) > 1:
        raise InputError("has tables with different columns. Keep the light curve alone.")
    # Between spaces, a header with so few known headings would pass for prose.
    text = _QDP_HEADER.sub(lambda header: "!" + "\t".join(header[1].split()), file.text)
    text = re.sub(r"(?m)^[ \t]*!", "#", _QDP_COMMAND.sub("", text))
    sheet = find_sheet(TextFile(text), keys, ())
    sheet.kind, sheet.limit_error = "a Swift XRT light curve", 0.0
    sheet.units[next(iter(sheet.table.columns))] = "s"
    sheet.epoch = _swift_epoch(" ".join(sheet.prose.split()))
    return sheet


def _swift_epoch(prose: str) -> float | None:
    """A T0 that is stated but unread must not give way to the trigger, which may be another."""
    if epoch := _SWIFT_EPOCH.search(prose):
        try:
            second = datetime.strptime(epoch[1], "%Y %b %d at %H:%M:%S")
        except ValueError:
            raise InputError(f"T0, {epoch[1]!r}, is not a date. Mend or remove it.") from None
        return to_mjd(second) + float(epoch[2] or 0) / 86400
    if re.search(r"(?i)\bT0( for| is| ?[=:])", prose):
        raise InputError(
            "states a T0 with no date like `T0 = 2020 May 31 at 00:00:00 UT`. Mend that line, "
            "or remove it to count from `photometry.trigger_time`."
        )
    return None
