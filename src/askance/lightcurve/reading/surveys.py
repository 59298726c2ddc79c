"""The columns of services whose headings follow no general rule."""

from collections.abc import Collection

import numpy as np

from askance.lightcurve.reading.headings import plain
from askance.lightcurve.reading.sheet import Sheet

_OWN_COLUMNS = {"mjd", "band", "mag", "magerror", "fluxujy", "fluxerrorujy", "islimit"}


def recognise(sheet: Sheet, own_bands: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """The roles that the table's origin settles, and columns that must not be given one."""
    found = {plain(name): name for name in sheet.table.columns}
    roles: dict[str, str] = {}
    unused: tuple[str, ...] = ()
    if {"forcediffimflux", "forcediffimfluxunc", "zpdiff"} <= found.keys():
        sheet.kind, sheet.system = "ZTF forced photometry", "AB"
        roles = dict(flux="forcediffimflux", flux_error="forcediffimfluxunc", zero_point="zpdiff")
        # A row with no flux is a failed measurement, and no limit.
        unused = ("diffmaglim",)
        sheet.table.notes.append("No baseline was subtracted, and the errors were not rescaled.")
        _note_flags(sheet, [found[x] for x in ("infobitssci", "procstatus") if x in found])
    elif {"ujy", "dujy", "f"} <= found.keys():
        sheet.kind, sheet.system, sheet.has_whole_fluxes = "ATLAS forced photometry", "AB", True
        # A negative flux is written as a negative magnitude.
        roles, unused = {"band": "f"}, ("m", "dm", "mag5sig", "err")
        _note_flags(sheet, [found[x] for x in ("err",) if x in found])
        cells = sheet.table.text(found["f"])
        names = {x: f"atlas{x}" for x in "co" if x not in own_bands}
        sheet.table.columns[found["f"]] = np.array([names.get(x, x) for x in cells], object)
    elif {"flux", "fluxpos", "fluxneg"} <= found.keys():
        roles = {"flux_error_up": "fluxpos", "flux_error_down": "fluxneg"}
    elif found.keys() >= _OWN_COLUMNS:
        sheet.system = "AB"
    return {role: found[x] for role, x in roles.items()}, [found[x] for x in unused if x in found]


def _note_flags(sheet: Sheet, columns: list[str]) -> None:
    for column in columns:
        sheet.table.note(
            ~sheet.table.matches(column, r"0([.,]0*)?", as_written=False),
            f"Rows that {column!r} flags were kept; `photometry.keep_rows: {{{column}: 0}}` "
            "leaves them out",
        )
