"""Delimited text as columns of strings, each row with its line number for messages."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from askance.errors import InputError

MAX_BYTES = 200_000_000
MAX_LINES = 1_000_000
MAX_COLUMNS = 500
MAX_CELLS = 30_000_000
SEPARATORS = (";", "\t", "|", " ", ",")  # the comma last: it may be a decimal mark

_BLANKS = ("", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "None", "null", "NULL", "-", "--")
_END_OF_ROW = "\x01"
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?|nan)", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"^[-+]?(\d*,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+)$", re.MULTILINE)
_SPREADSHEET_ERROR = re.compile(r'"?#(N/A|[A-Z/0]{3,5}[!?]|#{3,}"?[,;\t]"?\w)')
_GAP_IN_TIMESTAMP = re.compile(r"(?<=\d\d[-/]\d\d) (?=\d\d?:\d\d)")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_comment(line: str) -> bool:
    return line.startswith(("#", '"#')) and not _SPREADSHEET_ERROR.match(line)


def split(line: str, separator: str) -> list[str]:
    """The cells of one line, for finding where a table starts."""
    line = _spaced(line) if separator == " " else line
    cells = next(csv.reader([line[:50_000]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def name_lines(lines: Sequence[int] | np.ndarray, word: str = "line") -> str:
    """'line 3', or 'lines 3, 4, 8, 9, 12 and 20 more'."""
    more = f" and {len(lines) - 5} more" if len(lines) > 5 else ""
    return f"{word}{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:5]))}{more}"


def _spaced(line: str) -> str:
    line = " ".join(line.split()).partition(" #")[0]
    return _GAP_IN_TIMESTAMP.sub("T", line) if " " in line[8:11] else line


@dataclass(frozen=True, eq=False)
class TextTable:
    columns: dict[str, np.ndarray]  # of str objects, stripped
    line: np.ndarray
    notes: list[str]

    def refuse(self, bad: np.ndarray, message: str, column: str | None = None) -> None:
        """Raise if any row is `bad`, quoting the first one's cell in `column`."""
        if bad.any():
            cell = f"{column} {self.columns[column][bad][0][:60]!r} " if column else ""
            raise InputError(f"{name_lines(self.line[bad])}: {cell}{message}")

    def note(self, rows: np.ndarray, sentence: str) -> None:
        if rows.any():
            self.notes.append(f"{sentence} ({name_lines(self.line[rows])}).")

    def matches(self, column: str, pattern: str) -> np.ndarray:
        expression, cells = re.compile(pattern, re.IGNORECASE), self.columns[column]
        found = {cell: expression.fullmatch(cell) is not None for cell in set(cells)}
        return np.fromiter(map(found.get, cells), bool, len(cells))

    def numbers(self, column: str, *, may_be_large: bool = False) -> np.ndarray:
        """NaN where blank. In a column that `may_be_large`, 1,234 could be a thousand and more."""
        blank = dict.fromkeys(_BLANKS, "nan")
        cells = self.columns[column]
        text = "\0".join(map(blank.get, cells, cells)).replace("\N{MINUS SIGN}", "-")
        if may_be_large and ("," in text or self._has_decimal_commas):
            mark = r"\." if self._has_decimal_commas else ","
            self.refuse(
                self.matches(column, rf"[-+\N{{MINUS SIGN}}]?[1-9]\d{{0,2}}{mark}\d{{3}}"),
                "is ambiguous. Use decimal points throughout, and no thousands separators.",
                column,
            )
        # Python would read 1_0 as ten.
        plain = text.replace(",", ".").replace("_", "?").split("\0")
        try:
            return np.array(plain, float)
        except ValueError:
            bad = np.array([not is_number(cell) for cell in plain])
            self.refuse(bad, "is not a number. Write it plainly, as in 1234.5.", column)
            raise

    @cached_property
    def _has_decimal_commas(self) -> bool:
        texts = map("\n".join, self.columns.values())
        return any("," in text and _DECIMAL_COMMA.search(text) for text in texts)


@dataclass(frozen=True)
class TextFile:
    lines: list[str]

    @classmethod
    def read(cls, path: Path) -> "TextFile":
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                too_large = path.stat().st_size > MAX_BYTES
                text = "" if too_large else file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}. Check the path.") from None
        if too_large or len(text) > MAX_BYTES or text.count("\n") > MAX_LINES + 1:
            raise InputError(
                f"is over the limit of {MAX_LINES:,} rows or {MAX_BYTES // 10**6} MB. "
                "Cut or bin the data."
            )
        if "\0" in text or _END_OF_ROW in text:
            raise InputError(
                "is not UTF-8 text; it may be an Excel workbook, an archive or UTF-16. "
                "Save it as 'CSV UTF-8'."
            )
        return cls([line.strip(" ") for line in unicodedata.normalize("NFC", text).split("\n")])

    def opening(self) -> Iterator[tuple[int, str]]:
        """The numbered lines, not blank, among which a table may start."""
        return ((number, line) for number, line in enumerate(self.lines[:1000], 1) if line.strip())

    def two_columns(self, first: str, second: str) -> TextTable:
        """A curve: two columns of numbers under any header, which is not interpreted."""
        for number, line in self.opening():
            for separator in SEPARATORS:
                cells = split(line, separator)
                if separator == " " and cells and cells[0].endswith(","):
                    continue
                # A damaged first row must not pass for a header.
                is_pair = len(cells) == 2 and is_number(cells[1]) and not is_comment(line)
                if is_pair or (len(cells) > 1 and all(map(is_number, cells[:2]))):
                    return self.table(number, separator, [first, second])
        raise InputError(f"found no curve. Give two columns of numbers: {first} and {second}.")

    def table(self, first_line: int, separator: str, names: Sequence[str]) -> TextTable:
        """The rows from `first_line` on, without comments and empty rows."""
        import pandas as pd

        rows, comments = [], []
        for number, line in enumerate(self.lines[first_line - 1 :], first_line):
            line = _spaced(line) if separator == " " else line
            if is_comment(line):
                comments.append(number)
            elif line.strip(f'{separator}" \t\xa0'):
                # pandas neither numbers lines nor tells a short row from one with empty cells.
                rows.append(f"{number}{separator}{line}{separator}{_END_OF_ROW}")
        if not rows:
            raise InputError("has no rows of data.")
        width = max(len(names) + 2, *(row.count(separator) + 1 for row in rows))
        if width > MAX_COLUMNS or width * len(rows) > MAX_CELLS:
            raise InputError(
                f"is over the limit of {MAX_COLUMNS} columns or {MAX_CELLS:,} cells. "
                "Give one row per measurement, and remove the columns that are not needed."
            )
        try:
            cells = pd.read_csv(
                io.StringIO("\n".join(rows)),
                sep=separator,
                names=range(width),
                dtype=object,
                na_filter=False,
                low_memory=False,
                skipinitialspace=True,
            ).to_numpy()
        except pd.errors.ParserError:
            odd = [int(row.partition(separator)[0]) for row in rows if row.count('"') % 2]
            raise InputError(f"{name_lines(odd)}: close or remove the quotation mark.") from None
        table = TextTable(
            {
                name: np.array([cell.strip() for cell in cells[:, index]], object)
                for index, name in enumerate(names, 1)
            },
            cells[:, 0].astype(int),
            [f"Comments among the data were skipped ({name_lines(comments)})."] * bool(comments),
        )
        if len(cells) < len(rows):
            joined = np.setdiff1d([int(row.partition(separator)[0]) for row in rows], table.line)
            if full := [n for n in joined if self.lines[n - 1].count(separator) >= len(names) - 1]:
                raise InputError(f"{name_lines(full)}: close the quotation mark in the row above.")
            table.notes.append(f"Text in quotes continues the row above ({name_lines(joined)}).")
        _check_widths(table, cells[:, 1:], names)
        return table


def _check_widths(table: TextTable, cells: np.ndarray, names: Sequence[str]) -> None:
    is_end = cells == _END_OF_ROW
    width, beyond = is_end.argmax(axis=1), cells[:, len(names) :]
    # Spreadsheets pad every row alike; one longer row has had a cell split in two.
    padded = ((beyond == "") | (beyond == _END_OF_ROW)).all(axis=1) & (width == width.min())
    bad = (width != len(names)) & ~(padded & (width > len(names)))
    if bad.any():
        table.refuse(
            bad,
            f"expected {len(names)} cells ({', '.join(names[:8])}{', ...' * (len(names) > 8)}) "
            f"but found {width[bad][0]}. Give every row one cell per column, separated as in "
            "the first line, and put # before a line that is not data.",
        )
