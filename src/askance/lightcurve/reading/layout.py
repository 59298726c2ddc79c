"""Finding the table in a text file, and what the text around it says."""

import re
from collections.abc import Collection
from typing import NamedTuple

from askance.errors import InputError, printable
from askance.lightcurve.reading.headings import TIME_ROLES, band_pairs, read_heading
from askance.lightcurve.reading.keys import ReadingKeys
from askance.lightcurve.reading.sheet import Sheet
from askance.text_table import (
    SEPARATORS,
    TextFile,
    check_size,
    is_comment,
    is_number,
    name_lines,
    split,
)

LAYOUTS = (
    "Give one row per measurement, under a header such as `mjd,band,mag,mag_error` or "
    "`mjd,band,flux_ujy,flux_error_ujy`, or four columns with no header: time, band, "
    "AB magnitude, error. `photometry.columns` names other headings, as in {time: Epoch}."
)
_STARTS_WITH_TIME = re.compile(r'[#"\s]*(\d{4}-\d\d-\d\d|\d{5})')
_NMMA_COLUMNS = ["time", "band", "mag", "mag_error"]
_LABELS = ("band", "system", "object", "instrument")
# As in `(2) T = Time since merger (days)`.
_DEFINITION = re.compile(r"(?:\(?\d+[).] +)?([^=:]{1,60}?) *[=:] +((?:\D|\d[- ]?sig).*)")
_LAST_BRACKET = re.compile(r"[(\[]([^()\[\]]{1,40})[)\]]\W*$")
_IN_JANSKYS = re.compile(r"\bin (\w*Jy)\W*$")


class _Header(NamedTuple):
    separator: str
    names: list[str]


def find_sheet(file: TextFile, keys: ReadingKeys, own_bands: Collection[str]) -> Sheet:
    """The rows under the header or, with no header, rows in NMMA's four columns."""
    named = {name.lower() for names in (keys.columns or {}).values() for name in names}
    opening = list(file.opening())
    above: list[str] = []
    commented: list[_Header] = []
    titles: dict[int, str] = {}
    disabled: list[int] = []
    for place, (number, line) in enumerate(opening):
        if is_comment(line.lstrip()):
            disabled += [number] * _looks_like_data(line)
            above.append(line.lstrip('# \t"') if line[0] == "#" else line)
            text = above[-1].removeprefix("Columns:").removeprefix("columns:")
            commented += filter(None, [_as_header(text, named, own_bands)])
            continue
        is_nmma = False
        if header := _as_header(line, named, own_bands):
            rows = (row for _, row in opening[place + 1 :] if not is_comment(row.lstrip()))
            header, number = _as_rows_have_it(header, next(rows, "")), number + 1
        elif header := _header_among(commented, line):
            pass
        elif header := _as_nmma_row(line):
            _check_last_title(titles, header.separator)
            _check_not_fluxes(number, "\n".join(above))
            is_nmma = True
        elif _looks_like_data(line):
            raise InputError(f"line {number}: {line[:60]!r} is under no known header. {LAYOUTS}")
        else:
            titles |= {number: line} if line.strip('",;|\t ') else {}
            above.append(line)
            continue
        names = distinct(header.names)
        labels = [name for name in names if read_heading(name).role in _LABELS]
        dates = [name for name in names if read_heading(name).role == "time"]
        table = file.table(number, header.separator, names, labels, dates)
        if disabled:
            table.notes.insert(0, f"Rows behind a # were left out ({name_lines(disabled)}).")
        if titles:
            table.notes.insert(0, f"Text above the table was skipped ({name_lines([*titles])}).")
        sheet = Sheet(table, "a table", keys, "\n".join(above), mentions_vega(file.text))
        if is_nmma:
            sheet.kind, sheet.system = "NMMA's and fiesta's four columns", "AB"
        _read_definitions(sheet, above)
        if header.separator == " " and "#" in file.text and re.search(r"[ \t]#", file.text):
            ends = (line.partition("#")[2] for line in file.lines)
            sheet.remarks = {n: remark for n, remark in enumerate(ends, 1) if remark}
        return sheet
    raise InputError(f"found no photometry. {LAYOUTS}")


def mentions_vega(text: str) -> bool:
    # Far quicker than a pattern, in a long file.
    if not any(word in text for word in ("vega", "Vega", "VEGA") if word[0] in text):
        return False
    return re.search(r"(?i)vega(?!s\b)", text) is not None


def distinct(cells: list[str]) -> list[str]:
    """Headings that are safe to print, and all different."""
    check_size(columns=len(cells))
    names = [printable(cell) or f"column {index}" for index, cell in enumerate(cells, 1)]
    if repeated := [name for name in names if names.count(name) > 1 and read_heading(name).role]:
        raise InputError(f"the header has {repeated[0]!r} twice. Rename or remove one.")
    return [f"{x} ({index + 1})" if x in names[:index] else x for index, x in enumerate(names)]


def _read_definitions(sheet: Sheet, lines: list[str]) -> None:
    by_lower_case = {name.lower(): name for name in sheet.table.columns}
    for match in filter(None, (_DEFINITION.fullmatch(x[:300].rstrip(",;\t ")) for x in lines)):
        if (
            name := match[1]
            if match[1] in sheet.table.columns
            else by_lower_case.get(match[1].lower())
        ):
            sheet.descriptions[name] = match[2]
            # A remark in brackets is no unit.
            unit = _LAST_BRACKET.search(match[2]) or _IN_JANSKYS.search(match[2])
            if unit and read_heading(f"flux [{unit[1]}]").role:
                sheet.units[name] = unit[1]


def _check_last_title(titles: dict[int, str], separator: str) -> None:
    for number, title in list(titles.items())[-1:]:
        if len(list(filter(None, split(title, separator)))) == 4:
            raise InputError(
                f"line {number}: {title[:60]!r} is neither a known header nor a row of data. "
                f"Put # before a title. {LAYOUTS}"
            )


def _check_not_fluxes(number: int, prose: str) -> None:
    flux = re.search(r"(?i)\bflux|\w*jy\b|jansky|\bergs?\b", prose)
    if flux and not re.search(r"(?i)mag(nitude)?s?(?![a-z])", prose):
        raise InputError(
            f"line {number}: four columns with no header are AB magnitudes, but the text above "
            f"them says {flux[0][:40]!r}. Add a header, such as `time band mag mag_error` or "
            "`time band flux_mJy flux_error`."
        )


def _looks_like_data(line: str) -> bool:
    numbers = sum(map(is_number, re.split(r'[\s,;|"]+', line)))
    if numbers and _STARTS_WITH_TIME.match(line):
        return True
    return numbers >= 2 and sum(map(str.isdigit, line)) >= sum(map(str.isalpha, line))


def _as_header(line: str, named: Collection[str], own_bands: Collection[str]) -> _Header | None:
    # Spaces come last, because headings may contain them.
    for separator in sorted(SEPARATORS, key=" ".__eq__):
        cells = split(line, separator)
        if any(map(is_number, cells)):
            continue
        cells = _with_units_attached(cells) if separator == " " else cells
        roles = {x if x.lower() in named else read_heading(x).role for x in cells} - {None}
        has_time = bool(roles & {*TIME_ROLES}) or any(x.lower() in named for x in cells)
        found = len(roles) + (2 * len(band_pairs(cells, own_bands)) if has_time else 0)
        is_prose = separator == " " and (found < min(3, len(cells) / 2) or line.count(",") > 1)
        if found >= 2 and not is_prose:
            return _Header(separator, cells)
    return None


def _with_units_attached(cells: list[str]) -> list[str]:
    """Between spaces, `Flux (mJy)` is one heading."""
    return re.sub(r"\n(?=[(\[].+[)\]]$)", " ", "\n".join(cells), flags=re.MULTILINE).split("\n")


def _as_rows_have_it(header: _Header, row: str) -> _Header:
    """ZTF puts commas in the header, and spaces in the rows."""
    is_spaced = header.separator not in row and len(split(row, " ")) == len(header.names)
    return header._replace(separator=" ") if is_spaced else header


def _header_among(commented: list[_Header], row: str) -> _Header | None:
    """The nearest comment that heads `row`, which may have another separator."""
    rows = {separator: split(row, separator) for separator in SEPARATORS}
    widths = {x: len(cells) for x, cells in rows.items() if any(map(is_number, cells))}
    for header in reversed(commented):
        for separator in (header.separator, *SEPARATORS):
            if widths.get(separator) == len(header.names):
                return header._replace(separator=separator)
    return None


def _as_nmma_row(line: str) -> _Header | None:
    for separator in SEPARATORS:
        cells = [cell for cell in split(line, separator) if cell]
        if len(cells) == 4 and not is_number(cells[1]) and any(map(is_number, cells[2:])):
            if separator == " " and line.count(",") >= 3 and cells[1].endswith(","):
                continue
            if re.search(r"\d{4}|^-?\d", cells[0]):
                return _Header(separator, _NMMA_COLUMNS)
    return None
