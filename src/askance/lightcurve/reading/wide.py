"""A table with a pair of columns for each band becomes one with a row for each measurement."""

from collections.abc import Collection, Sequence

import numpy as np

from askance.errors import InputError
from askance.lightcurve.reading.headings import TIME_ROLES, band_pairs, names_a_band, plain
from askance.lightcurve.reading.sheet import Sheet
from askance.text_table import TextTable, check_size
from askance.text_table.cells import BLANKS

_SHARED_ROLES = (*TIME_ROLES, "object", "instrument", "system", "limit_sigma")


def one_row_each(
    sheet: Sheet, free: list[str], candidates: dict[str, list[str]], own_bands: Collection[str]
) -> list[str]:
    """Changes the sheet's table and `candidates`, if it is such a table. Gives the columns used."""
    if candidates.keys() & {"band", "frequency"} or sheet.keys.single_band:
        return []
    times = {name for role in TIME_ROLES for name in candidates.get(role, [])}
    pairs = band_pairs([name for name in free if name not in times], own_bands)
    if not pairs:
        return []
    table = sheet.table
    check_size(len(sheet) * len(pairs))
    marks = {name: f"l_{name}" for name, _ in pairs.values() if f"l_{name}" in free}
    used = [*(name for pair in pairs.values() for name in pair), *marks.values()]
    others = [candidates.pop(role) for role in list(candidates) if role not in _SHARED_ROLES]
    # A band with no errors, or one that is there twice, must not be lost.
    others.append([x for x in free if names_a_band(x.split(" (")[0], own_bands) and x not in times])
    for names in others:
        if other := set(names) - set(used):
            raise InputError(
                f"has columns for each band, but {min(other)!r} is not in a pair of values and "
                "errors of its own. List it under `photometry.columns: {ignore: ...}`, or give "
                "one row per measurement."
            )
    kind = _kind(sheet, *zip(*pairs.values(), strict=True))
    values = [
        table.text(marks[x]) + table.text(x) if x in marks else table.text(x)
        for x, _ in pairs.values()
    ]
    errors = [table.text(error) for _, error in pairs.values()]
    filled = ~(np.isin(np.transpose(values), BLANKS) & np.isin(np.transpose(errors), BLANKS))
    table.note(filled.sum(axis=1) == 0, "Rows with no measurement were left out")
    row, band = np.nonzero(filled)
    long = {
        "the band": np.array(list(pairs), object)[band],
        "the value": np.transpose(values)[filled],
        "the error": np.transpose(errors)[filled],
    }
    shared = {name: cells[row] for name, cells in table.columns.items() if name not in used}
    sheet.table = TextTable(
        shared | long, table.line[row], table.notes, table.as_written, table.word
    )
    candidates |= {x: [name] for x, name in zip(("band", kind, f"{kind}_error"), long, strict=True)}
    for name, (value, error) in pairs.items():
        sheet.meanings |= {value: f"values in the band {name}", error: "their errors"}
    sheet.meanings |= dict.fromkeys(marks.values(), "marks limits")
    sheet.kind += " with columns for each band"
    return used


def _kind(sheet: Sheet, values: Sequence[str], errors: Sequence[str]) -> str:
    """Whether the values are magnitudes or fluxes. Their headings name only bands."""
    for whole, names in (("the value", values), ("the error", errors)):
        if len(units := {sheet.units.get(name, "") for name in names}) > 1:
            raise InputError(f"its bands are in {sorted(units)}. Give one row per measurement.")
        sheet.units[whole] = units.pop()
    unit = sheet.units["the value"] or sheet.units["the error"]
    if "mag" in plain(unit or values[0]):
        return "mag"
    if unit or sheet.keys.flux_unit:
        return "flux"
    if not sheet.keys.magnitude_system:
        sheet.needs.append(
            "nothing says whether the columns for each band are magnitudes or fluxes. Give "
            "`photometry.magnitude_system` (AB or Vega) or `photometry.flux_unit`."
        )
    return "mag"
