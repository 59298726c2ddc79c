"""Times of observation as MJD (UTC), from numbers and from dates."""

import re
from datetime import UTC, date, datetime, timedelta

import numpy as np

from askance.errors import InputError
from askance.text_table import TextTable, is_number

JD_MINUS_MJD = 2_400_000.5
LARGEST_MJD = 100_000.0
# Smaller numbers under a heading such as `time` may be days since a trigger or spreadsheet dates.
_SMALLEST_UNLABELLED_MJD = 50_000.0
_MJD_ZERO = datetime(1858, 11, 17, tzinfo=UTC)
_ISO_DATE = r"\d{4}-\d\d-\d\d"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?(?:Z|[-+]\d\d(?::?\d\d)?))?"
_DATE_AND_CLOCK = re.compile(rf"(.*?)(?:[T ,]+({_CLOCK}))?(?: ?(?:UTC?|GMT))?", re.DOTALL)
_ISO_LINES = re.compile(rf"(?:{_ISO_DATE}[T ]\d\d:\d\d:\d\d(?:\.\d+)?Z?\n)*+")
_DATE_ORDERS = [
    order.replace("%m", month)
    for order in ("%Y %m %d", "%d %m %Y", "%m %d %Y")
    for month in ("%m", "%b", "%B")
]
_HOW_TO_WRITE = "Give an MJD, or a UTC date as in 2017-08-17T12:41:04."


def to_mjd(value: float | str | date) -> float:
    """An MJD from an MJD, a `datetime`, or an ISO date. A time with no zone is UTC."""
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime(*value.timetuple()[:3])
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - _MJD_ZERO) / timedelta(days=1)
    if isinstance(value, str) and re.match(rf"{_ISO_DATE}($|[T ])", value.strip()):
        try:
            return to_mjd(datetime.fromisoformat(re.sub(r" ?UTC?$", "", value.strip())))
        except ValueError:
            raise InputError(f"{value!r} is not a valid date. {_HOW_TO_WRITE}") from None
    try:
        number = np.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        number = np.nan
    if 0 <= number < LARGEST_MJD:
        return number
    if 0 <= number - JD_MINUS_MJD < LARGEST_MJD:
        raise InputError(
            f"{value} looks like a Julian date. Subtract {JD_MINUS_MJD} to get the MJD, "
            f"{number - JD_MINUS_MJD:.6f}."
        )
    if 5e8 < number < 3e9:
        raise InputError(
            f"{value} looks like GPS or Unix seconds. {_HOW_TO_WRITE} For GPS seconds, "
            f"astropy.time.Time({value}, format='gps').utc.mjd is the MJD."
        )
    raise InputError(f"{value!r} is not a time. {_HOW_TO_WRITE}")


def column_to_mjd(table: TextTable, column: str, role: str) -> np.ndarray:
    """The times in a column that is headed as `mjd`, as `jd`, or just as a `time`."""
    if role == "time" and not is_number(table.columns[column][0]):
        return _dates_to_mjd(table, column)
    values = table.numbers(column, may_be_large=True)
    table.refuse(~np.isfinite(values), f"is not a time. {_HOW_TO_WRITE}", column)
    is_jd = (values >= JD_MINUS_MJD) & (values < JD_MINUS_MJD + LARGEST_MJD)
    if role == "jd" or (role == "time" and is_jd[0]):
        table.refuse(~is_jd, "is not a full Julian date. Give MJDs under the heading mjd.", column)
        table.notes.append(f"Column {column!r} holds Julian dates, which were converted to MJD.")
        return values - JD_MINUS_MJD
    table.refuse(is_jd, "looks like a Julian date. Give those under the heading jd.", column)
    if role == "time":
        table.refuse(
            (values < _SMALLEST_UNLABELLED_MJD) | (values >= LARGEST_MJD),
            f"does not look like an MJD. {_HOW_TO_WRITE} Add the trigger's MJD to days since "
            "the trigger. If it is an MJD, head the column mjd.",
            column,
        )
    return values


def _dates_to_mjd(table: TextTable, column: str) -> np.ndarray:
    import pandas as pd

    cells = table.columns[column]
    iso = cells if _ISO_LINES.fullmatch("\n".join(cells) + "\n") else _respell(table, column)
    moments = pd.to_datetime(iso, format="ISO8601", utc=True, errors="coerce")
    table.refuse(moments.isna(), f"is not a date. {_HOW_TO_WRITE}", column)
    elapsed = moments.tz_localize(None).as_unit("us").to_numpy() - np.datetime64("1858-11-17")
    return elapsed / np.timedelta64(1, "D")


def _respell(table: TextTable, column: str) -> np.ndarray:
    """ISO spellings of the dates, provided that only one order of day and month fits them all."""
    import pandas as pd

    parts = pd.Series(table.columns[column]).str.extract(rf"^{_DATE_AND_CLOCK.pattern}$")
    days = parts[0].fillna("").str.replace(r"[-/., ]+", " ", regex=True)
    readings = [pd.to_datetime(days, format=order, errors="coerce") for order in _DATE_ORDERS]
    best = max(readings, key=lambda reading: reading.count())
    table.refuse(
        best.isna().to_numpy(),
        f"is not a date, or not written like the others. {_HOW_TO_WRITE}",
        column,
    )
    for other in readings:
        if other.notna().all():
            table.refuse(
                (other != best).to_numpy(),
                f"could have the day or the month first. {_HOW_TO_WRITE}",
                column,
            )
    table.note(parts[1].isna().to_numpy(), "Dates with no time of day were taken as 00:00 UTC")
    clock = parts[1].fillna("00:00").astype(str).str.replace(",", ".")
    return (best.dt.strftime("%Y-%m-%dT") + clock).to_numpy(object)
