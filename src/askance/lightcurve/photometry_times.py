"""One time as an MJD (UTC), from a number or a date."""

import re
from datetime import UTC, date, datetime, timedelta

import numpy as np

from askance.errors import InputError

JD_MINUS_MJD = 2_400_000.5
LARGEST_MJD = 100_000.0
_MJD_ZERO = datetime(1858, 11, 17, tzinfo=UTC)
ISO_DATE = r"\d{4}-\d\d-\d\d"
HOW_TO_WRITE = "Give an MJD, or a UTC date as in 2017-08-17T12:41:04."


def to_mjd(value: float | str | date) -> float:
    """From an MJD, a `datetime`, astropy's `Time` or an ISO date. A time with no zone is UTC."""
    if (utc := getattr(value, "utc", None)) is not None and utc.isscalar:
        return to_mjd(utc.mjd)
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime(*value.timetuple()[:3])
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - _MJD_ZERO) / timedelta(days=1)
    if isinstance(value, str) and re.match(rf"{ISO_DATE}($|[T ])", value.strip()):
        try:
            return to_mjd(datetime.fromisoformat(re.sub(r" ?UTC?$", "", value.strip())))
        except ValueError:
            raise InputError(f"{value!r} is not a valid date. {HOW_TO_WRITE}") from None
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
            f"{value} looks like GPS or Unix seconds. {HOW_TO_WRITE} For GPS seconds, "
            f"astropy.time.Time({value}, format='gps').utc.mjd is the MJD."
        )
    raise InputError(f"{value!r} is not a time. {HOW_TO_WRITE}")
