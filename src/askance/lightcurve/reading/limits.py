"""The ways in which tables mark an upper limit."""

import re
from dataclasses import replace

import numpy as np

from askance.lightcurve.reading.sheet import Sheet
from askance.lightcurve.reading.systems import BLANK

TRUE = r"1([.,]0*)?|t|true|y|yes"
FALSE = r"0([.,]0*)?|f|false|n|no"
_A_LIMIT = r"u\.?l\.?|upper|(upper[-_ ]?)?lim(it)?|non[-_ ]?det(ection)?"
_A_DETECTION = r"det(ection|ected)?"
# The sign that says "fainter than", and the one that may say it or its opposite.
_SIGNS = {"mag": (">", "<"), "flux": ("<", ">")}


def flags(sheet: Sheet) -> tuple[np.ndarray, np.ndarray]:
    """The rows that the file calls limits, and those that it calls detections."""
    limit, detection = np.zeros((2, len(sheet)), bool)
    values = _SIGNS.keys() & sheet.roles.keys()
    a_limit = _A_LIMIT + (f"|{_SIGNS[min(values)][0]}" if len(values) == 1 else "")
    for role, words in (("is_limit", (TRUE, FALSE)), ("is_detection", (FALSE, TRUE))):
        if column := sheet.roles.get(role):
            yes, no, blank = (
                sheet.table.matches(column, pattern, as_written=False)
                for pattern in (f"{words[0]}|{a_limit}", f"{words[1]}|{_A_DETECTION}", BLANK)
            )
            sheet.table.refuse(
                ~(yes | no | blank),
                "is neither true nor false. Write 1 or 0, or give the column's role under "
                "`photometry.columns`, as in {limiting_mag: limit}.",
                column,
            )
            limit, detection = limit | yes, detection | no
            sheet.explain(role, "marks limits")
    for value in values:
        limit |= _signs(sheet, value)
    return limit, detection


def marked_errors(sheet: Sheet, role: str, value: np.ndarray, error: np.ndarray) -> np.ndarray:
    """The rows whose error is no error, but says that the value is a limit."""
    marker = sheet.key("limit_error")
    stated = _stated_marker(sheet, role)
    usual = sheet.limit_error if "flux_error_up" in sheet.roles else None
    rows = np.isnan(error) if marker == "blank" else np.zeros(len(sheet), bool)
    for number in {marker, stated[0] if stated else None, usual} - {None, "blank"}:
        rows |= error == number
    rows &= np.isfinite(value)
    if rows.any():
        shown = "blank" if np.isnan(error[rows][0]) else f"{error[rows][0]:g}"
        sheet.table.note(rows, f"Values whose error is {shown} were read as upper limits")
    return rows


def significance(sheet: Sheet) -> float:
    """For limits that state none of their own; NaN if nothing says."""
    stated = _stated_marker(sheet, "flux_error") or _stated_marker(sheet, "mag_error")
    return sheet.key("limit_sigma") or (stated[1] if stated else np.nan)


def _stated_marker(sheet: Sheet, role: str) -> tuple[float, float] | None:
    """From a remark such as `FluxErr = -9 implies that Flux is a 3 sigma upper limit`."""
    if role not in sheet.roles:
        return None
    remark = re.search(
        rf"(?i)(?<!\w){re.escape(sheet.roles[role])}(?:\[\w\])? *==? *(-?\d{{1,6}}(?:\.\d+)?) "
        r"[^\n;=]{0,60}?(?:(\d{1,2}(?:\.\d+)?)[- ]?(?:sigma|\u03c3) )?upper limit",
        sheet.prose,
    )
    return (float(remark[1]), float(remark[2] or "nan")) if remark else None


def _signs(sheet: Sheet, value: str) -> np.ndarray:
    """Takes the signs off the values. They may also have a column of their own."""
    table, (fainter, doubtful) = sheet.table, _SIGNS[value]
    column, limit = sheet.roles[value], np.zeros(len(sheet), bool)
    advice = f"If the source was fainter than this, write {fainter} or give the error as inf."
    if own := sheet.roles.get(f"{value}_mark"):
        limit = table.matches(own, fainter)
        table.refuse(~limit & ~table.matches(own, BLANK), f"is ambiguous. {advice}", own)
        sheet.explain(f"{value}_mark", "marks limits")
    if not table.is_parsed(column):
        cells = table.text(column).copy()
        signs = cells.astype("U1")
        table.refuse(signs == doubtful, f"is ambiguous. {advice}", column)
        cells[signs == fainter] = [cell[1:].lstrip() or fainter for cell in cells[signs == fainter]]
        sheet.table = replace(table, columns=table.columns | {column: cells})
        limit |= signs == fainter
    return limit
