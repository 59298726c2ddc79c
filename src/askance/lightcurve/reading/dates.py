"""A column of dates as MJDs."""

import re

import numpy as np

from askance.lightcurve.photometry_times import HOW_TO_WRITE, ISO_DATE
from askance.text_table import TextTable

_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?(?:Z|[-+]\d\d(?::?\d\d)?))?"
_DATE_AND_CLOCK = re.compile(rf"(.*?)(?:[T ,]+({_CLOCK}))?(?: ?(?:UTC?|GMT))?", re.DOTALL)
_ISO_LINES = re.compile(rf"(?:{ISO_DATE}[T ]\d\d:\d\d:\d\d(?:\.\d+)?Z?\n)*+")
_DATE_ORDERS = [
    order.replace("%m", month)
    for order in ("%Y %m %d", "%d %m %Y", "%m %d %Y")
    for month in ("%m", "%b", "%B")
]


def dates_to_mjd(table: TextTable, column: str) -> np.ndarray:
    import pandas as pd

    moments = table.columns[column]
    if moments.dtype.kind != "M":
        cells = table.text(column)
        iso = cells if _ISO_LINES.fullmatch("\n".join(cells) + "\n") else _respell(table, column)
        parsed = pd.to_datetime(iso, format="ISO8601", utc=True, errors="coerce")
        table.refuse(parsed.isna(), f"is not a date. {HOW_TO_WRITE}", column)
        moments = parsed.tz_localize(None).to_numpy()
    return moments_to_mjd(moments)


def moments_to_mjd(moments: np.ndarray) -> np.ndarray:
    return (moments.astype("M8[us]") - np.datetime64("1858-11-17")) / np.timedelta64(1, "D")


def _respell(table: TextTable, column: str) -> np.ndarray:
    """ISO spellings of the dates, provided that only one order of day and month fits them all."""
    import pandas as pd

    parts = pd.Series(table.text(column)).str[:100].str.extract(rf"^{_DATE_AND_CLOCK.pattern}$")
    days = parts[0].fillna("").str.replace(r"[-/., ]+", " ", regex=True)
    days = days.where(days.str.contains(r"\d"), "")  # pandas would take `now` for a date
    readings = [pd.to_datetime(days, format=order, errors="coerce") for order in _DATE_ORDERS]
    best = max(readings, key=lambda reading: reading.count())
    table.refuse(
        best.isna().to_numpy(),
        f"is not a date, or not written like the others. {HOW_TO_WRITE}",
        column,
    )
    for other in readings:
        if other.notna().all():
            table.refuse(
                (other != best).to_numpy(),
                f"could have the day or the month first. {HOW_TO_WRITE}",
                column,
            )
    table.note(parts[1].isna().to_numpy(), "Dates with no time of day were taken as 00:00 UTC")
    clock = parts[1].fillna("00:00").astype(str).str.replace(",", ".")
    return (best.dt.strftime("%Y-%m-%dT") + clock).to_numpy(object)
