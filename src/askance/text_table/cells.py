"""What one line, or one cell, of a table is."""

import csv
import re

SEPARATORS = (";", "\t", "|", " ", ",")  # the comma last: it may be a decimal mark
BLANKS = ("", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "None", "null", "NULL", "-", "--")
LONGEST_LINE = 50_000
DECIMAL_COMMA = re.compile(r"^[-+]?(\d*,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+)$", re.MULTILINE)

_NUMBER = re.compile(r"[-+]?((\d++[.,]?\d*+|[.,]\d+)(e[-+]?\d+)?|inf(inity)?|nan)", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r'"?#(N/A|[A-Z/0]{3,5}[!?]|#{3,}"?[,;\t]"?\w)')
_GAP_IN_TIMESTAMP = re.compile(r"(?<=\d\d[-/]\d\d) (?=\d\d?:\d\d)")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_comment(line: str) -> bool:
    return line.startswith(("#", '"#')) and not _SPREADSHEET_ERROR.match(line)


def split(line: str, separator: str) -> list[str]:
    """The cells of one line, for finding where a table starts."""
    line = spaced(line[:LONGEST_LINE]) if separator == " " else line[:LONGEST_LINE]
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def spaced(line: str) -> str:
    """With one space between cells, none inside a timestamp, and no comment at the end."""
    line = " ".join(line.split()).partition(" #")[0]
    return _GAP_IN_TIMESTAMP.sub("T", line) if " " in line[8:11] else line
