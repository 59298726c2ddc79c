"""Refusing a table whose unused columns or remarks contradict how its rows were read."""

import re
from collections.abc import Mapping

import numpy as np

from askance.lightcurve.reading.headings import read_heading
from askance.lightcurve.reading.limits import FALSE, TRUE
from askance.lightcurve.reading.sheet import Sheet
from askance.lightcurve.reading.systems import BLANK

_SAYS_LIMIT = r"[<>]|lim|limit|upper|u\.?l\.?|.*(upper[-_ ]?lim|sigma (limit|ul\b)).*"
# A flux with its error is a measurement, detected or not.
_SAYS_UNSEEN = r".*(non|not|un)[-_ ]?detect.*|non[-_ ]?det"
_LIKE_A_FLAG = re.compile(r"(?i)(?<![a-z])(is)?(lim|ul|upper|det)(?![a-z])")


def check_leftovers(sheet: Sheet, values: Mapping[str, np.ndarray], is_empty: np.ndarray) -> None:
    table, measured = sheet.table, ~values["is_limit"] & ~is_empty
    has_mag = ~np.isnan(values["mag"])
    doubts = {_SAYS_LIMIT: measured & ~has_mag, f"{_SAYS_LIMIT}|{_SAYS_UNSEEN}": measured & has_mag}
    for name in sheet.unknown:
        ignore = f"list the column under `photometry.columns: {{ignore: [{name[:60]}]}}`."
        if is_empty.any() and read_heading(name).role == "flux":
            sheet.need(
                is_empty & ~table.matches(name, BLANK, as_written=False),
                f"the only value is in {name!r}, which has no unit. Give `photometry.flux_unit`, "
                f"or to leave such rows out, {ignore}",
            )
        is_marked = _flagged(sheet, name) & measured
        for words, rows in doubts.items():
            if rows.any() and not table.is_parsed(name):
                is_marked |= rows & table.matches(name, words)
        table.refuse(
            is_marked,
            "may mark a limit, but the row reads as a measurement. Give the column's role under "
            f"`photometry.columns` (is_limit, is_detection) or the error as inf, or else {ignore}",
            name,
        )
    for words, rows in doubts.items() if sheet.remarks else ():
        lines = [n for n, x in sheet.remarks.items() if re.fullmatch(words, x.strip(), re.I)]
        table.refuse(
            rows & np.isin(table.line, lines),
            "the comment speaks of a limit, but the row reads as a measurement. Give the error "
            "as inf, or reword the comment.",
        )


def _flagged(sheet: Sheet, name: str) -> np.ndarray:
    """The limits, if a column such as `g_lim` or `det` holds only true and false."""
    if heading := _LIKE_A_FLAG.search(name):
        yes, no, blank = (
            sheet.table.matches(name, words, as_written=False) for words in (TRUE, FALSE, BLANK)
        )
        if (yes | no | blank).all():
            return no if heading[2].lower() == "det" else yes
    return np.zeros(len(sheet), bool)
