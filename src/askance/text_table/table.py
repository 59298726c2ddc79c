"""Columns of cells, and messages about their rows."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from askance.errors import InputError
from askance.text_table.cells import BLANKS, DECIMAL_COMMA, is_number


def name_lines(lines: Sequence[int] | np.ndarray, word: str = "line") -> str:
    """'line 3', or 'lines 3, 4, 8, 9, 12 and 20 more'."""
    lines = np.sort(lines)
    lines = lines[np.diff(lines, prepend=-1) > 0]
    more = f" and {len(lines) - 5} more" if len(lines) > 5 else ""
    return f"{word}{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:5]))}{more}"


@dataclass(frozen=True, eq=False)
class TextTable:
    """A column is an array of numbers, of times or of stripped strings, or a pandas Categorical.

    `as_written` gives the same table with nothing parsed. It is slow, and mostly serves messages.
    """

    columns: dict[str, Any]
    line: np.ndarray
    notes: list[str]
    as_written: "Callable[[], TextTable] | None" = None
    word: str = "line"
    parsed_decimal_commas: bool = False

    def where(self, rows: np.ndarray) -> str:
        return name_lines(self.line[rows], self.word)

    def refuse(self, bad: np.ndarray, message: str, column: str | None = None) -> None:
        """Raise if any row is `bad`, quoting the first one's cell in `column`."""
        if bad.any():
            cell = f"{column[:60]} {self.text(column)[bad][0][:60]!r} " if column else ""
            raise InputError(f"{self.where(bad)}: {cell}{message}")

    def note(self, rows: np.ndarray, sentence: str) -> None:
        if rows.any():
            self.notes.append(f"{sentence} ({self.where(rows)}).")

    def select(self, keep: np.ndarray) -> "TextTable":
        columns = {name: cells[keep] for name, cells in self.columns.items()}
        return replace(self, columns=columns, line=self.line[keep])

    def is_parsed(self, column: str) -> bool:
        return self.columns[column].dtype.kind in "fiuM"

    def text(self, column: str) -> np.ndarray:
        if not self.is_parsed(column):
            return np.asarray(self.columns[column], object)
        if self.as_written and column in (whole := self.as_written()).columns:
            return whole.columns[column][np.searchsorted(whole.line, self.line)]
        return np.array(list(map(_spelled, self.columns[column].tolist())), object)

    def first_cell(self, column: str) -> str:
        return self.select(np.array([0])).labels(column)[1][0]

    def labels(self, column: str) -> tuple[np.ndarray, list[str]]:
        """Each row's place among the column's different cells, and those cells."""
        import pandas as pd

        index, cells = pd.factorize(self.columns[column], use_na_sentinel=False)
        return index, list(map(_spelled, cells.tolist()) if self.is_parsed(column) else cells)

    def matches(self, column: str, pattern: str, *, as_written: bool = True) -> np.ndarray:
        """Without `as_written`, a number may be matched in another spelling, as 1.0 for 1."""
        if as_written and self.is_parsed(column):
            return replace(self, columns={column: self.text(column)}).matches(column, pattern)
        expression, (index, cells) = re.compile(pattern, re.IGNORECASE), self.labels(column)
        return np.array([expression.fullmatch(cell) is not None for cell in cells], bool)[index]

    def numbers(self, column: str, *, may_be_large: bool = False) -> np.ndarray:
        """NaN where blank. In a column that `may_be_large`, 1,234 could be a thousand and more."""
        is_parsed = self.columns[column].dtype.kind in "fiu"
        if is_parsed and self.parsed_decimal_commas:
            return self.columns[column].astype(float)
        blank = dict.fromkeys(BLANKS, "nan")
        cells: list[str] = [] if is_parsed else self.text(column).tolist()
        text = "\0".join(map(blank.get, cells, cells)).replace("\N{MINUS SIGN}", "-")
        if may_be_large and ("," in text or self._has_decimal_commas):
            mark = r"\." if self._has_decimal_commas else ","
            self.refuse(
                self.matches(column, rf"[-+\N{{MINUS SIGN}}]?[1-9]\d{{0,2}}{mark}\d{{3}}"),
                "is ambiguous. Use decimal points throughout, and no thousands separators.",
                column,
            )
        if is_parsed:
            return self.columns[column].astype(float)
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
        unparsed = [cells for name, cells in self.columns.items() if not self.is_parsed(name)]
        texts = ("\n".join(getattr(cells, "categories", cells).tolist()) for cells in unparsed)
        return self.parsed_decimal_commas or any(
            "," in text and DECIMAL_COMMA.search(text) for text in texts
        )


def _spelled(value: object) -> str:
    return "" if value != value else str(value)
