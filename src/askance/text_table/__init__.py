"""Delimited text as columns, each row with its line number for messages."""

from askance.text_table.cells import SEPARATORS, is_comment, is_number, split
from askance.text_table.file import MAX_BYTES, TextFile, check_size
from askance.text_table.table import TextTable, name_lines

__all__ = [
    "MAX_BYTES",
    "SEPARATORS",
    "TextFile",
    "TextTable",
    "check_size",
    "is_comment",
    "is_number",
    "name_lines",
    "split",
]
