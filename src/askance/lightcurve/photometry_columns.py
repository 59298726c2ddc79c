"""Finding the table in a photometry file, and what each of its columns means."""

import re
import unicodedata
from collections.abc import Iterable

from askance.errors import InputError
from askance.text_table import (
    SEPARATORS,
    TextFile,
    TextTable,
    is_comment,
    is_number,
    name_lines,
    split,
)

_MAG = r"(ab|app|apparent)?(mag|magnitude)(ab|psf|mag|abmag)?"
_FLUX = r"(flux|fluxdensity|fnu)"
_UNIT = r"(micro|[num])?jy"
_ERROR = r"(e|d|err|error|unc|uncertainty|sig|sigma)"
_LIMIT = r"(lim|limit|limiting|upperlimit|ul)"
_DEPTH = r"(\d+)sig(ma)?"
# Headings in lower case, letters and digits only.
_SPELLINGS = {
    "mjd": r"(time|t|date|obs|epoch)?mjd(obs|utc|d|days)?",
    "jd": r"(time|t|date|obs|epoch)?(jd|juliandate)(obs|utc|d|days)?",
    "time": r"(obs)?(time|date|datetime|timestamp|epoch|t)(obs)?(utc?|isot?)?|utc?|isot?",
    "band": r"(band|bandpass|passband|filter|filt|flt)(name)?",
    "mag": rf"{_MAG}|m|mab",
    "mag_error": rf"{_MAG}{_ERROR}(mag|ab)?|{_ERROR}{_MAG}|dm|merr",
    "flux": rf"{_FLUX}({_UNIT})?|f?{_UNIT}",
    "flux_error": rf"({_FLUX}{_ERROR}|{_ERROR}{_FLUX}|{_ERROR}(?=.*jy))({_UNIT})?"
    rf"|{_FLUX}?{_UNIT}{_ERROR}",
    "error": r"err|error|unc|uncertainty|sigma",
    "zero_point": r"zp|zpt|zeropoint",
    "is_limit": r"(is)?(limit|upperlimit|uplim|ulim|ul|nondetection)(flag)?",
    "is_detection": r"(is)?(detection|detected)",
    "limiting_mag": rf"({_LIMIT}{_MAG}|(diff)?{_MAG}{_LIMIT})({_DEPTH})?|mag{_DEPTH}",
    "limit_sigma": rf"{_LIMIT}n?sig(ma)?|nsigma",
    "system": r"(mag|magnitude|zp|phot)?sys(tem)?",
    "object": r"event|object|objectname|target|transient",
}
_MAY_CHANGE_MEANING = re.compile(r"limit|uplim|ulim|upperb|detect(?!or)|censor|^units?|units?$")
_MICROJANSKYS_PER_UNIT = {"microjy": 1.0, "ujy": 1.0, "njy": 1e-3, "mjy": 1e3, "jy": 1e6}
_STARTS_WITH_TIME = re.compile(r'[#"\s]*(\d{4}-\d\d-\d\d|\d{5})')
_NMMA_COLUMNS = ("time", "band", "mag", "mag_error")
_LAYOUTS = (
    "Give one row per measurement, under a header such as `mjd,band,mag,mag_error` or "
    "`mjd,band,flux_ujy,flux_error_ujy`, or four columns with no header: time, band, "
    "AB magnitude, error."
)


def find_table(file: TextFile) -> TextTable:
    """The rows under the header or, with no header, rows in NMMA's four columns."""
    comments: list[str] = []
    titles: list[int] = []
    disabled: list[int] = []
    for number, line in file.opening():
        if is_comment(line.lstrip()):
            disabled += [number] * _looks_like_data(line)
            comments.append(line.lstrip('# \t"') if line[0] == "#" else line)
            continue
        if header := _as_header(line):
            table = file.table(number + 1, *header)
        elif header := _header_among(comments, line):
            table = file.table(number, *header)
        elif header := _as_nmma_row(line):
            if (
                titles
                and len(list(filter(None, split(file.lines[titles[-1] - 1], header[0])))) == 4
            ):
                raise InputError(
                    f"line {titles[-1]}: {file.lines[titles[-1] - 1][:60]!r} is neither a known "
                    f"header nor a row of data. Put # before a title. {_LAYOUTS}"
                )
            table = file.table(number, *header)
        elif _looks_like_data(line):
            raise InputError(f"line {number}: {line[:60]!r} is under no known header. {_LAYOUTS}")
        else:
            titles += [number] * bool(line.strip('",;|\t '))
            continue
        if disabled:
            table.notes.insert(0, f"Rows behind a # were left out ({name_lines(disabled)}).")
        if titles:
            table.notes.insert(0, f"Text above the table was skipped ({name_lines(titles)}).")
        if any(re.search(r"\bvega\b", text, re.IGNORECASE) for text in file.lines[: number - 1]):
            table.notes.append("The text above the table mentions Vega; magnitudes are read as AB.")
        return table
    raise InputError(f"found no photometry. {_LAYOUTS}")


def assign_roles(table: TextTable) -> dict[str, str]:
    """The heading of the column that plays each role in `_SPELLINGS`."""
    candidates: dict[str, list[str]] = {}
    for name in table.columns:
        if role := _role(name):
            candidates.setdefault(role, []).append(name)
        elif _MAY_CHANGE_MEANING.search(_plain(name)):
            raise InputError(
                f"column {name!r} may change what a row means, but is not understood. Rename it "
                "(is_limit, limiting_mag, limit_sigma; a flux's unit goes in its heading, as in "
                "flux_mjy) or remove it."
            )
    if "ujy" in map(_plain, table.columns) and "F" in table.columns:  # ATLAS
        candidates.setdefault("band", ["F"])
    times = [role for role in ("mjd", "jd", "time") if role in candidates]
    for role in times[1:]:
        del candidates[role]
    for role, names in candidates.items():
        if len(names) > 1:
            raise InputError(
                f"columns {names[0]!r} and {names[1]!r} could both be the {role}. "
                "Merge them, or rename or remove one."
            )
    roles = {role: names[0] for role, names in candidates.items()}
    _settle_measurement(roles)
    if (error := candidates.get("error")) and error[0] in roles.values():
        table.notes.append(f"Column {error[0]!r} was read as the one-sigma error.")
    needs = {
        "time": bool(times),
        "band": "band" in roles,
        "AB magnitude, or flux with a unit or zero point": bool(roles.keys() & {"mag", "flux"}),
    }
    if missing := [need for need, is_met in needs.items() if not is_met]:
        raise InputError(
            f"no column gives the {' or the '.join(missing)}; the header has "
            f"{_listed(table.columns)}. {_LAYOUTS}"
        )
    if unused := [name for name in table.columns if name not in roles.values()]:
        table.notes.append(f"These columns were not used: {_listed(unused)}.")
    return roles


def microjanskys_per_unit(heading: str) -> float | None:
    if "MJy" in heading:
        raise InputError(f"column {heading!r}: write mJy if millijanskys are meant.")
    unit = re.search(_UNIT, re.sub(_FLUX, " ", _plain(heading)))
    return _MICROJANSKYS_PER_UNIT[unit[0]] if unit else None


def stated_significance(heading: str) -> float | None:
    """The 5 of a heading such as mag5sig."""
    depth = re.search(_DEPTH, _plain(heading))
    return float(depth[1]) if depth else None


def _settle_measurement(roles: dict[str, str]) -> None:
    """Set aside a flux on no known scale, and give a bare `error` to the only value it can have."""
    has_unit = "flux" in roles and microjanskys_per_unit(roles["flux"]) is not None
    if not has_unit and not {"flux", "zero_point"} <= roles.keys():
        roles.pop("flux", None)
        roles.pop("flux_error", None)
    if has_unit or "flux" not in roles:
        roles.pop("zero_point", None)
    error, values = roles.pop("error", None), roles.keys() & {"mag", "flux"}
    if error and len(values) == 1:
        roles.setdefault(f"{values.pop()}_error", error)


def _plain(heading: str) -> str:
    heading = unicodedata.normalize("NFKC", heading).lower().replace("μ", "u")
    # An unreadable character stays, so that a garbled microjansky is not a jansky.
    return re.sub(r"[^\w\ufffd%]|_", "", heading)


def _role(heading: str) -> str | None:
    plain = _plain(heading)
    return next((role for role, text in _SPELLINGS.items() if re.fullmatch(text, plain)), None)


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(name[:40] for name in names[:20]) + ", ..." * (len(names) > 20)


def _looks_like_data(line: str) -> bool:
    numbers = sum(map(is_number, re.split(r'[\s,;|"]+', line)))
    if numbers and _STARTS_WITH_TIME.match(line):
        return True
    return numbers >= 2 and sum(map(str.isdigit, line)) >= sum(map(str.isalpha, line))


def _as_header(line: str) -> tuple[str, list[str]] | None:
    def roles(separator: str) -> set[str | None]:
        return set(map(_role, split(line, separator))) - {None}

    # Spaces come last, because headings may contain them.
    for separator in sorted(SEPARATORS, key=" ".__eq__):
        cells, found = split(line, separator), roles(separator)
        is_prose = separator == " " and (len(found) < min(3, len(cells) / 2) or line.count(",") > 1)
        if len(found) >= 2 and not is_prose and not any(map(is_number, cells)):
            names = [cell or f"column {index}" for index, cell in enumerate(cells, 1)]
            if repeated := [name for name in names if names.count(name) > 1 and _role(name)]:
                raise InputError(f"the header has {repeated[0]!r} twice. {_LAYOUTS}")
            return separator, [
                f"{name} ({index + 1})" if name in names[:index] else name
                for index, name in enumerate(names)
            ]
    return None


def _header_among(comments: list[str], row: str) -> tuple[str, list[str]] | None:
    """The nearest comment that heads `row`, which may have another separator."""
    for comment in reversed(comments):
        if header := _as_header(comment.removeprefix("Columns:").removeprefix("columns:")):
            for separator in (header[0], *SEPARATORS):
                cells = split(row, separator)
                if len(cells) == len(header[1]) and any(map(is_number, cells)):
                    return separator, header[1]
    return None


def _as_nmma_row(line: str) -> tuple[str, list[str]] | None:
    for separator in SEPARATORS:
        cells = [cell for cell in split(line, separator) if cell]
        if len(cells) == 4 and not is_number(cells[1]) and any(map(is_number, cells[2:])):
            if separator == " " and line.count(",") >= 3 and cells[1].endswith(","):
                continue
            if re.search(r"\d{4}|^\d", cells[0]):
                return separator, list(_NMMA_COLUMNS)
    return None
