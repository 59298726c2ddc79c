"""A text file, and the table in it."""

import io
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np

from askance.errors import InputError
from askance.text_table.cells import LONGEST_LINE, SEPARATORS, is_comment, is_number, spaced, split
from askance.text_table.table import TextTable, name_lines
from askance.text_table.tidy import read_tidy

MAX_BYTES = 200_000_000
MAX_LINES = 1_000_000
MAX_COLUMNS = 500
MAX_CELLS = 30_000_000

_END_OF_ROW = "\x01"
_OPENING_LINES, _OPENING_CHARACTERS = 1000, 200_000


def check_size(rows: int = 0, columns: int = 0, size: int = 0) -> None:
    """`rows` may count a header too, and `size` is in bytes."""
    if size > MAX_BYTES or rows > MAX_LINES + 1:
        raise InputError(
            f"is over the limit of {MAX_LINES:,} rows or {MAX_BYTES // 10**6} MB. "
            "Cut or bin the data."
        )
    if columns > MAX_COLUMNS or columns * rows > MAX_CELLS:
        raise InputError(
            f"is over the limit of {MAX_COLUMNS} columns or {MAX_CELLS:,} cells. "
            "Give one row per measurement, and remove the columns that are not needed."
        )


@dataclass(frozen=True)
class TextFile:
    text: str

    @classmethod
    def read(cls, path: Path) -> "TextFile":
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                check_size(size=path.stat().st_size)
                text = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}. Check the path.") from None
        check_size(text.count("\n"), size=len(text))
        return cls.of(text)

    @classmethod
    def of(cls, text: str) -> "TextFile":
        if "\0" in text or _END_OF_ROW in text:
            raise InputError(
                "is not UTF-8 text; it may be an old Excel workbook, an archive or UTF-16. "
                "Save it as 'CSV UTF-8'."
            )
        return cls(unicodedata.normalize("NFC", text))

    @cached_property
    def lines(self) -> list[str]:
        return [line.strip(" ") for line in self.text.split("\n")]

    def opening(self) -> Iterator[tuple[int, str]]:
        """The numbered lines, not blank, among which a table may start."""
        lines = self.text[:_OPENING_CHARACTERS].split("\n", _OPENING_LINES)
        if len(lines) > _OPENING_LINES or len(self.text) > _OPENING_CHARACTERS:
            lines.pop()
        return ((n, x.strip(" ")[:LONGEST_LINE]) for n, x in enumerate(lines, 1) if x.strip())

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

    def table(
        self,
        first_line: int,
        separator: str,
        names: Sequence[str],
        labels: Collection[str] = (),
        dates: Collection[str] = (),
    ) -> TextTable:
        """The rows from `first_line` on, without comments and empty rows.

        The columns in `labels` are names, such as bands, and stay text. Those in `dates` may
        come back as times.
        """
        check_size(columns=len(names))
        as_written = cache(partial(self._as_written, first_line, separator, names))
        body = "".join(self.text.split("\n", first_line - 1)[first_line - 1 :])
        # pandas would hold every cell before the size could be judged.
        may_be_large = len(body) > MAX_CELLS and body.count("\n") * len(names) > MAX_CELLS
        if may_be_large or not (tidy := read_tidy(body, separator, names, labels, dates)):
            return as_written()
        notes, line = (
            _comment_notes([first_line + x for x in tidy.comments]),
            first_line + tidy.rows,
        )
        return TextTable(tidy.columns, line, notes, as_written, "line", tidy.has_decimal_commas)

    def _as_written(self, first_line: int, separator: str, names: Sequence[str]) -> TextTable:
        import pandas as pd

        rows, comments = [], []
        for number, line in enumerate(self.lines[first_line - 1 :], first_line):
            line = spaced(line) if separator == " " else line
            if is_comment(line):
                comments.append(number)
            elif line.strip(f'{separator}" \t\xa0'):
                # pandas neither numbers lines nor tells a short row from one with empty cells.
                rows.append(f"{number}{separator}{line}{separator}{_END_OF_ROW}")
        if not rows:
            raise InputError("has no rows of data.")
        width = max(len(names) + 2, *(row.count(separator) + 1 for row in rows))
        check_size(len(rows), width - 2)
        try:
            frame = pd.read_csv(
                io.StringIO("\n".join(rows)),
                sep=separator,
                names=range(width),
                dtype=object,
                na_filter=False,
                low_memory=False,
                skipinitialspace=True,
            )
        except pd.errors.ParserError:
            frame = None
        # An open quotation mark can join rows into one that is too long, which pandas indexes.
        if frame is None or not isinstance(frame.index, pd.RangeIndex):
            odd = [int(row.partition(separator)[0]) for row in rows if row.count('"') % 2]
            raise InputError(f"{name_lines(odd)}: close or remove the quotation mark.")
        cells = frame.to_numpy()
        table = TextTable(
            {
                name: np.array([cell.strip() for cell in cells[:, index]], object)
                for index, name in enumerate(names, 1)
            },
            cells[:, 0].astype(int),
            _comment_notes(comments),
        )
        if len(cells) < len(rows):
            joined = np.setdiff1d([int(row.partition(separator)[0]) for row in rows], table.line)
            if full := [n for n in joined if self.lines[n - 1].count(separator) >= len(names) - 1]:
                raise InputError(f"{name_lines(full)}: close the quotation mark in the row above.")
            table.notes.append(f"Text in quotes continues the row above ({name_lines(joined)}).")
        _check_widths(table, cells[:, 1:], names)
        return table


def _comment_notes(lines: list[int]) -> list[str]:
    return [f"Comments among the data were skipped ({name_lines(lines)})."] * bool(lines)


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
