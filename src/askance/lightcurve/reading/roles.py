"""Which column plays which role, and which rows count."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from askance.errors import InputError, located, suggest
from askance.lightcurve.reading import surveys
from askance.lightcurve.reading.headings import (
    TIME_ROLES,
    TIME_UNITS,
    counts_from_trigger,
    plain,
    read_heading,
)
from askance.lightcurve.reading.layout import LAYOUTS
from askance.lightcurve.reading.sheet import Sheet, listed
from askance.lightcurve.reading.wide import one_row_each
from askance.text_table import is_number

_NAMEABLE = (
    *("time", "band", "frequency", "mag", "mag_error", "flux", "flux_error", "zero_point"),
    *("is_limit", "is_detection", "limiting_mag", "limit_sigma", "system", "object", "ignore"),
)
_MAY_CHANGE_MEANING = re.compile(
    r"limit|uplim|ulim|upperb|detect(?!or)|censor|^units?|units?$|isdiffpos"
)
_TELLS_OF_LIMITS = re.compile(r"(?i)(upper|lower).?limit|non-?detect|limit flag")


def assign_roles(sheet: Sheet, own_bands: Collection[str]) -> None:
    """Fills `sheet.roles`, and leaves the table with one measurement in each row."""
    _keep_rows(sheet)
    headings = list(sheet.table.columns)
    with located("`photometry.columns`"):
        named, ignored = _named(sheet)
    fixed, harmless = surveys.recognise(sheet, own_bands)
    taken = {*named.values(), *ignored}
    settled = {role: name for role, name in fixed.items() if name not in taken} | named
    taken |= {*fixed.values(), *harmless}
    free = [name for name in headings if name not in taken]
    candidates: dict[str, list[str]] = {}
    for name in free:
        if role := _role(sheet, name):
            candidates.setdefault(role, []).append(name)
    candidates |= {role: [name] for role, name in settled.items()}
    _keep_one_time(sheet, candidates, "time" in named)
    spread = one_row_each(sheet, free, candidates, own_bands)
    _keep_one_value(sheet, candidates)
    for role, names in candidates.items():
        is_spare = role == "instrument" or (role == "frequency" and "band" in candidates)
        if len(names) > 1 and not is_spare:
            raise InputError(
                f"columns {names[0]!r} and {names[1]!r} could both be the {role}. Choose one "
                f"under `photometry.columns`, as in {{{_key_of(role)}: {names[0]}}}."
            )
        sheet.roles[role] = names[0]
    for value in ("mag", "flux"):
        if (mark := f"l_{sheet.roles.get(value)}") in free:
            sheet.roles[f"{value}_mark"] = mark
    sheet.unknown = [name for name in free if name not in {*sheet.roles.values(), *spread}]
    _check_the_rest(sheet, sheet.unknown)
    needs = {
        "time": sheet.roles.keys() & {*TIME_ROLES},
        "magnitude or the flux": sheet.roles.keys() & {"mag", "flux"},
    }
    if missing := [need for need, is_met in needs.items() if not is_met]:
        raise InputError(
            f"no column gives the {' or the '.join(missing)}; the header has "
            f"{listed(headings)}. {LAYOUTS}"
        )


def _key_of(role: str) -> str:
    return "time" if role in TIME_ROLES else role if role in _NAMEABLE else "ignore"


def _column(sheet: Sheet, name: str) -> str:
    columns = sheet.table.columns
    alike = [x for x in columns if x == name] or [x for x in columns if x.lower() == name.lower()]
    if len(alike) != 1:
        raise InputError(f"there is no column {name!r}. {suggest(name, columns)}")
    return alike[0]


def _keep_rows(sheet: Sheet) -> None:
    for name, wanted in (sheet.key("keep_rows") or {}).items():
        with located("`photometry.keep_rows`"):
            column = _column(sheet, name)
            index, cells = sheet.table.labels(column)
            allowed = set(map(_comparable, wanted))
            keep = np.array([_comparable(cell) in allowed for cell in cells])[index]
            if not keep.any():
                raise InputError(f"no row is left. {column} has {list(cells)[:10]}."[:500])
        sheet.table.note(~keep, f"{(~keep).sum()} rows were left out for their {column!r}")
        sheet.table = sheet.table.select(keep)
        sheet.meanings[column] = "chooses the rows"


def _comparable(cell: object) -> object:
    text = str(cell)
    if text.lower() in ("true", "false"):
        return text.lower()
    return float(text.replace(",", ".")) if is_number(text) else text


def _named(sheet: Sheet) -> tuple[dict[str, str], list[str]]:
    """The roles that the run gives, and the columns that no other role may take."""
    named, ignored = {}, []
    for role, given in (sheet.key("columns") or {}).items():
        if role not in _NAMEABLE:
            raise InputError(f"there is no role {role!r}. {suggest(role, _NAMEABLE)}")
        names = [_column(sheet, name) for name in given]
        ignored += names
        if role != "ignore" and len(names) > 1:
            if role not in ("time", "band"):
                raise InputError(f"give one column as the {role}.")
            cells = zip(*map(sheet.table.text, names), strict=True)
            joined = np.array([" ".join(filter(None, row)) for row in cells], object)
            sheet.meanings |= dict.fromkeys(names, f"part of the {role}")
            names = [" + ".join(names)]
            sheet.table = replace(sheet.table, columns=sheet.table.columns | {names[0]: joined})
        if role != "ignore":
            named[role] = names[0]
    return named, ignored


def _role(sheet: Sheet, name: str) -> str | None:
    role, unit = read_heading(name)
    description = sheet.descriptions.get(name, "")
    if role in ("time", "elapsed", "since") and re.search(r"(?i)rest.?frame", description):
        return None
    if role in ("time", "elapsed") and counts_from_trigger(description):
        return "since"
    if role == "time" and plain(unit or "") in TIME_UNITS:
        return "elapsed"
    # In AAS tables, E_ heads the error upwards, and e_ then the one downwards.
    pair = {f"E_{name[2:]}", f"e_{name[2:]}"}
    if role and name in pair and pair <= sheet.table.columns.keys():
        return f"{role}_{'up' if name[0] == 'E' else 'down'}"
    return role


def _keep_one_time(sheet: Sheet, candidates: dict[str, list[str]], is_named: bool) -> None:
    order = ["time"] * is_named + list(TIME_ROLES)
    if not is_named and {"time", "since"} <= candidates.keys():
        # Published tables give dates for the eye, as in 2017-Oct-20--26, and days for the fit.
        first = sheet.table.first_cell(candidates["time"][0])
        if not (is_number(first) or re.match(r"\d{4}-\d\d-\d\d[T ]\d", first)):
            order.remove("time")
    best = next((role for role in order if role in candidates), None)
    for role in TIME_ROLES:
        if role != best:
            candidates.pop(role, None)


def _keep_one_value(sheet: Sheet, candidates: dict[str, list[str]]) -> None:
    """Set aside a flux on no known scale, and give a bare `error` to the only value it can have."""
    has_unit = any(
        sheet.keys.flux_unit or name in sheet.units or read_heading(name).unit
        for name in candidates.get("flux", [])
    )
    if "flux" not in candidates or ("mag" in candidates and not has_unit):
        is_scaled = {"flux", "zero_point"} <= candidates.keys()
        for role in [x for x in candidates if x.startswith(("flux", "zero")) and not is_scaled]:
            del candidates[role]
    values = candidates.keys() & {"mag", "flux"}
    for role in [role for role in candidates if role.startswith("error")]:
        names = candidates.pop(role)
        if len(values) == 1 and (own := f"{min(values)}_{role}") not in candidates:
            candidates[own] = names
            sheet.table.notes.append(f"Column {names[0]!r} was read as a one-sigma error.")


def _check_the_rest(sheet: Sheet, names: list[str]) -> None:
    flags = [f"f_{sheet.roles[value]}" for value in ("mag", "flux") if value in sheet.roles]
    for name in names:
        is_flag = name in flags or name.startswith("l_")
        is_flag |= bool(_TELLS_OF_LIMITS.search(sheet.descriptions.get(name, "")))
        if is_flag or (_MAY_CHANGE_MEANING.search(plain(name)) and not read_heading(name).role):
            raise InputError(
                f"column {name[:60]!r} may change what a row means, but is not understood. Give "
                "its role under `photometry.columns` (is_limit, is_detection, limiting_mag, "
                "limit_sigma), or list it there under `ignore`."
            )
