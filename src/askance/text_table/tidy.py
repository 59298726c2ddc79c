"""The quick way to read a table, which gives up on anything irregular."""

import io
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from askance.text_table.cells import BLANKS, DECIMAL_COMMA, LONGEST_LINE, is_comment, split

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?")


class Tidy(NamedTuple):
    """`rows` and `comments` count the lines of the text from 0."""

    columns: dict[str, Any]
    rows: np.ndarray
    comments: list[int]
    has_decimal_commas: bool


def read_tidy(
    text: str, separator: str, names: Sequence[str], labels: Collection[str], dates: Collection[str]
) -> Tidy | None:
    import pandas as pd

    body, rows, comments = _without_comments(text.rstrip("\n").encode() + b"\n")
    if not body or b"#" in body or (separator == " " and not text.isascii()):
        return None
    first = split(body[:LONGEST_LINE].decode(errors="replace").partition("\n")[0], separator)
    if len(first) != len(names):
        return None
    width, places = len(names), range(len(names))
    categories = [place for place in places if names[place] in labels]
    timestamps = [x for x in places if names[x] in dates and _TIMESTAMP.fullmatch(first[x])]
    has_commas = separator != "," and any(map(DECIMAL_COMMA.fullmatch, first))
    # Earlier versions are exact only when asked.
    is_exact = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
    try:
        frame = pd.read_csv(
            # pandas fills a short row with blanks. It shows here, as one that lacks the last 0.
            io.BytesIO(body.replace(b"\n", f"{separator}0\n".encode())),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            decimal="," if has_commas else ".",
            dtype=dict.fromkeys(categories, "category"),
            parse_dates=timestamps,
            date_format="ISO8601",
            na_values={place: () if place in categories else BLANKS for place in places},
            keep_default_na=False,
            skipinitialspace=True,
            low_memory=False,
            **({} if is_exact else {"float_precision": "round_trip"}),
        )
    except (ValueError, OverflowError):
        return None
    if frame.shape != (len(rows), width + 1) or frame[width].dtype.kind != "i":
        return None
    # pandas may take a column of names such as 01 for numbers.
    if any(frame[place].array.categories.inferred_type != "string" for place in categories):
        return None
    if not all(_are_timestamps(frame[place].to_numpy(), body) for place in timestamps):
        return None
    columns = {name: _stripped(frame[place]) for place, name in enumerate(names)}
    is_empty = np.ones(len(rows), bool)
    for cells in columns.values():
        is_empty &= cells == "" if cells.dtype.kind == "O" else cells != cells
        if not is_empty.any():
            return Tidy(columns, rows, comments, has_commas)
    return None


def _without_comments(body: bytes) -> tuple[bytes, np.ndarray, list[int]]:
    """Blank lines go too."""
    characters = np.frombuffer(body, np.uint8)
    edges = np.append(0, np.flatnonzero(characters == ord("\n")) + 1)
    initials = characters[edges[:-1]]
    marked = np.flatnonzero(initials == ord("#")).tolist()
    comments = [row for row in marked if is_comment(body[edges[row] : edges[row + 1]].decode())]
    is_row = initials != ord("\n")
    is_row[comments] = False
    runs = edges[np.flatnonzero(np.diff(is_row, prepend=False, append=False))].reshape(-1, 2)
    return b"".join(body[start:end] for start, end in runs), np.flatnonzero(is_row), comments


def _are_timestamps(moments: np.ndarray, body: bytes) -> bool:
    """pandas also takes 2020-05 for a time. Those at midnight must have been written as such."""
    if moments.dtype.kind != "M" or np.isnat(moments).any() or b"now" in body or b"today" in body:
        return False
    at_midnight = np.count_nonzero(moments == moments.astype("M8[D]"))
    return not at_midnight or at_midnight == len(re.findall(rb"00:00:00(?!\.0*[1-9])", body))


def _stripped(column: Any) -> Any:
    if column.dtype.kind in "fiuM":
        return column.to_numpy()
    if column.dtype == "category":
        if all(name == name.strip() for name in column.array.categories):
            return column.array
        column = column.astype(object)
    if column.dtype.kind == "b":
        return np.array(["False", "True"], object)[column.to_numpy().astype(int)]
    cells = column.to_numpy(object, na_value="").tolist()
    return np.array([str(cell).strip() for cell in cells], object)
