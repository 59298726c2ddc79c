"""A sheet of an Excel workbook as text, so that it is read by the same rules as any table."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from askance.errors import InputError, suggest
from askance.text_table import check_size, is_number


def is_workbook(path: Path) -> bool:
    return path.is_file() and zipfile.is_zipfile(path)


def workbook_text(path: Path, name: str | None) -> tuple[str, str, str]:
    """The sheet's title, a line of tab-separated cells for each row, and any sheets of remarks."""
    text = io.StringIO()
    try:
        with zipfile.ZipFile(path) as archive, warnings.catch_warnings(action="ignore"):
            check_size(size=sum(member.file_size for member in archive.infolist()))
            title, remarks = _chosen(_open(path, data_only=True), name)
            csv.writer(text, delimiter="\t", lineterminator="\n").writerows(_rows(path, title))
    except InputError:
        raise
    except Exception as error:  # openpyxl lets out whatever its parsers raise
        raise InputError(
            f"is a zip archive, but no readable Excel workbook ({str(error)[:100]!r}). Unpack it, "
            "or save the table as .xlsx or as 'CSV UTF-8'."
        ) from None
    return title, text.getvalue(), remarks


def _open(path: Path, data_only: bool) -> Any:
    from openpyxl import load_workbook

    # Given a name, openpyxl would go by its ending.
    content = io.BytesIO(path.read_bytes())
    book = load_workbook(content, read_only=True, data_only=data_only, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs understate them, which would cut the table
    return book


def _chosen(book: Any, name: str | None) -> tuple[str, str]:
    """A sheet with no number in it holds remarks."""

    def has_number(row: tuple) -> bool:
        return any(cell is not None and is_number(str(cell)) for cell in row)

    tables = [sheet.title for sheet in book.worksheets if any(map(has_number, sheet.values))]
    if not tables:
        raise InputError("is a workbook with no numbers in it.")
    if name is not None and name not in tables:
        raise InputError(f"`photometry.sheet`: no sheet {name!r} has data. {suggest(name, tables)}")
    if name is None and len(tables) > 1:
        raise InputError(f"has the sheets {tables[:20]}. Name one under `photometry.sheet`.")
    rows = [row for sheet in book.worksheets if sheet.title not in tables for row in _cells(sheet)]
    return name or tables[0], "\n".join(map(" ".join, rows))


def _rows(path: Path, title: str) -> Iterator[list[str]]:
    rows = _cells(_open(path, data_only=False)[title])
    if any(cell.startswith("=") for row in rows for cell in row):
        formulas, rows = rows, _cells(_open(path, data_only=True)[title])
        results = [
            result
            for row, values in zip(formulas, rows, strict=True)
            for cell, result in zip(row, values, strict=True)
            if cell.startswith("=")
        ]
        # A script writes formulas with no results, which would pass for blanks.
        if not any(results):
            raise InputError("has formulas but not their results. Open it and save it again.")
    width = max(map(len, rows))
    return (row + [""] * (width - len(row)) for row in rows)


def _cells(sheet: Any) -> list[list[str]]:
    rows: list[list[str]] = []
    width = 0
    for row in sheet.values:
        width = max(width, len(row))
        check_size(len(rows), width)
        rows.append(["" if cell is None else " ".join(str(cell).split()) for cell in row])
    return rows
