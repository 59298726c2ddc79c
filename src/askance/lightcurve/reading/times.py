"""The column of times as MJDs, from MJDs, Julian dates, dates or times since the trigger."""

import re

import numpy as np

from askance.errors import InputError
from askance.lightcurve.photometry_times import HOW_TO_WRITE, JD_MINUS_MJD, LARGEST_MJD
from askance.lightcurve.reading.dates import dates_to_mjd
from askance.lightcurve.reading.headings import TIME_ROLES, TIME_UNITS, plain, read_heading
from askance.lightcurve.reading.sheet import CONVERTED_DATES, Sheet
from askance.text_table import is_number

_PER_DAY = {"days": 1, "hours": 24, "minutes": 1440, "seconds": 86400}
# Smaller numbers under a heading such as `time` may be days since a trigger or spreadsheet dates.
_SMALLEST_UNLABELLED_MJD = 50_000.0
# Beyond these, times are more likely dates, or the clock of a mission, GPS or Unix.
_LONGEST_DAYS, _LONGEST_SECONDS_TO_FIRST = 30_000.0, 1e8
# Seconds since a trigger can pass for MJDs, but seldom for those within this many days of it.
_FURTHEST_UNLABELLED = 3650.0
_JULIAN = re.compile(r"(?i)(?<![a-z])[hbr]?jd|(?<!modified.)julian")
_OTHER_ORIGIN = re.compile(r"(?i)(since|after|from|relative to) .{0,30}?(peak|max|discovery)")
_OTHER_ZONE = re.compile(r"(?i:local)|\b([A-Z]{1,2}[SD]T|[CEW]ET)\b|(UTC?|GMT) ?[-+] ?0?[1-9]")
_WHICH = (
    "Say what it is under `photometry.time_format`: mjd, jd, or days since the trigger (or "
    "hours, minutes or seconds)."
)


def read_times(sheet: Sheet, trigger: float | None) -> tuple[np.ndarray, bool]:
    """The MJDs, and whether they depend on the trigger."""
    table = sheet.table
    role = next(role for role in TIME_ROLES if role in sheet.roles)
    column = sheet.roles[role]
    if (
        role == "time"
        and table.columns[column].dtype.kind != "f"
        and not is_number(table.first_cell(column))
    ):
        _check_zone(sheet, column)
        sheet.explain(role, "times, as dates in UTC")
        return dates_to_mjd(table, column), False
    values = sheet.numbers(role)
    table.refuse(~np.isfinite(values), f"is not a time. {HOW_TO_WRITE}", column)
    is_jd = (values >= JD_MINUS_MJD) & (values < JD_MINUS_MJD + LARGEST_MJD)
    is_mjd = (values >= _SMALLEST_UNLABELLED_MJD) & (values < LARGEST_MJD)
    form = _stated_form(sheet, role, is_dated=bool(is_jd[0] or is_mjd[0]))
    if form in _PER_DAY:
        if is_mjd.all() and not sheet.keys.time_format:
            sheet.need(is_mjd, f"is said to be in {form}, but looks like an MJD. {_WHICH}", role)
        return _since_trigger(sheet, role, values / _PER_DAY[form], form, trigger), not sheet.epoch
    if table.columns[column].dtype == np.float32:
        raise InputError(f"{column} is float32, which rounds times by minutes. Keep it in float64.")
    if form == "jd" or (form is None and is_jd[0]):
        table.refuse(~is_jd, "is not a full Julian date. Give MJDs under the heading mjd.", column)
        table.notes.append(f"Column {column!r} holds Julian dates, which were converted to MJD.")
        sheet.explain(role, "times, as Julian dates")
        return values - JD_MINUS_MJD, False
    table.refuse(is_jd, "looks like a Julian date. Give those under the heading jd.", column)
    if form is None:
        is_doubtful = ~is_mjd | (role != "time" and read_heading(column).role != "time")
        sheet.need(is_doubtful, f"does not look like an MJD, and has no unit. {_WHICH}", role)
        if trigger and not is_doubtful.any():
            sheet.need(
                np.abs(values - trigger) > _FURTHEST_UNLABELLED,
                "has no unit, and as an MJD is over ten years from `photometry.trigger_time`. "
                f"Check that. {_WHICH}",
                role,
            )
        if _JULIAN.search(f"{column} {sheet.descriptions.get(column, '')}"):
            sheet.need(
                is_mjd,
                "may be a shortened Julian date, half a day from an MJD. Give it in full, or if "
                "it is an MJD, say `photometry.time_format: mjd`.",
                role,
            )
    sheet.explain(role, "times, as MJDs")
    return values, False


def _check_zone(sheet: Sheet, column: str) -> None:
    is_local = "local" in sheet.descriptions.get(column, "").lower()
    if is_local or _OTHER_ZONE.search(column.replace("_", " ")):
        sheet.table.refuse(
            ~sheet.table.matches(column, r".*:\d\d(\.\d+)? ?(Z|UTC?|[-+][\d:]+)"),
            "is said to be a local time. Give UTC, or the offset, as in 2017-08-17T14:41+02:00.",
            column,
        )


def _stated_form(sheet: Sheet, role: str, is_dated: bool) -> str | None:
    column = sheet.roles[role]
    heading, description = read_heading(column), sheet.descriptions.get(column, "")
    units = [plain(unit) for unit in (heading.unit, sheet.units.get(column)) if unit]
    forms = {TIME_UNITS.get(unit, unit) for unit in units} - {"ut", "utc", "iso", "isot", "obs"}
    forms |= {heading.role} & {"mjd", "jd"}  # type: ignore[arg-type]
    forms |= {"mjd"} if "jd" not in forms and "modifiedjulian" in plain(description) else set()
    forms = {"mjd"} if sheet.units.get(column) == CONVERTED_DATES else forms
    # Dates are counted in days too.
    if forms & {"mjd", "jd"} or (is_dated and role != "since"):
        forms.discard("days")
    if key := sheet.key("time_format"):
        forms = (forms - {"days"} if key in ("mjd", "jd") else forms) | {key}
    if len(forms) > 1 or not forms <= {"mjd", "jd", *_PER_DAY}:
        raise InputError(
            f"the times in {column!r} are said to be in {' and '.join(sorted(forms))}. The file "
            "and `photometry.time_format` must agree on mjd, jd, days, hours, minutes or seconds."
        )
    return next(iter(forms), None)


def _since_trigger(
    sheet: Sheet, role: str, days: np.ndarray, form: str, trigger: float | None
) -> np.ndarray:
    is_clock = form == "seconds" and days.min() * 86400 > _LONGEST_SECONDS_TO_FIRST
    sheet.table.refuse(
        (np.abs(days) > _LONGEST_DAYS) | (is_clock and not sheet.keys.time_format),
        f"is too large for {form} since a trigger. {HOW_TO_WRITE} {_WHICH}",
        sheet.roles[role],
    )
    doubt = _OTHER_ORIGIN.search(sheet.descriptions.get(sheet.roles[role], ""))
    doubt = doubt or re.search(r"(?i)rest.?frame", sheet.prose)
    if doubt and not sheet.keys.time_format:
        sheet.needs.append(
            f"the file says {doubt[0]!r}, but times must count from the trigger, in the "
            f"observer's frame. If these do, say `photometry.time_format: {form}`."
        )
    origin = f"the file's T0, MJD {sheet.epoch:.7f}" if sheet.epoch else "the trigger"
    sheet.explain(role, f"times, as {form} since {origin}")
    sheet.table.notes.append(f"Column {sheet.roles[role]!r} was read as {form} since {origin}.")
    if sheet.epoch is None and trigger is None:
        sheet.needs.append(
            f"the times are {form} since the trigger. Give it under `photometry.trigger_time`."
        )
    return (sheet.epoch or trigger or 0.0) + days
