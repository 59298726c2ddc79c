"""Strain as text: columns of time and strain, or one column under GWOSC's header."""

import gzip
import itertools
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from askance.errors import InputError
from askance.gw.data.strain import MAX_SAMPLES, OVER_THE_LIMIT, Strain
from askance.text_table import is_number

_FORMS = "Give two columns, GPS time and strain, or one column under GWOSC's header."
_DAMAGE = (OSError, EOFError, zlib.error)
_LONGEST_LINE = 100_000


class Opening(NamedTuple):
    header: list[str]
    separator: str | None
    row: list[float]  # the first
    width: int  # of that row, in characters


def _open(path: Path) -> IO[str]:
    with path.open("rb") as file:
        opener = gzip.open if file.read(2) == b"\x1f\x8b" else open
    return opener(path, "rt", encoding="utf-8-sig", errors="replace")


def _opening(path: Path) -> Opening:
    """What precedes the first row of numbers, and that row."""
    try:
        with _open(path) as file:
            lines = file.read(_LONGEST_LINE).split("\n")
    except _DAMAGE as error:
        raise InputError(f"is damaged ({error}). Download or write it again.") from None
    for index, line in enumerate(lines):
        separator = next((mark for mark in ";," if mark in line), None)
        cells = [cell.strip(' \t"') for cell in line.split(separator)]
        if cells and all(is_number(cell) and "," not in cell for cell in cells):
            return Opening(lines[:index], separator, list(map(float, cells)), len(line) + 1)
    raise InputError(
        f"is not HDF5, a frame, or UTF-8 text with rows of numbers and decimal points. {_FORMS}"
    )


def _stated_times(header: list[str]) -> tuple[float, float, float] | None:
    """The start, duration and sample rate in GWOSC's header."""
    text = "\n".join(header)
    rate = re.search(r"(\d+) samples per second", text)
    span = re.search(r"starting GPS (\d+(?:\.\d+)?) duration (\d+(?:\.\d+)?)", text)
    return (float(span[1]), float(span[2]), float(rate[1])) if rate and span else None


def holds_strain(path: Path) -> bool:
    header, _, row, _ = _opening(path)
    is_timed = len(row) == 1 or (len(row) == 2 and row[0] > 1e8)
    return _stated_times(header) is not None or (is_timed and not abs(row[-1]) > 1e-10)


def read(
    path: Path, detector: str | None, channel: str | None, around: tuple[float, float]
) -> Strain | None:
    if channel is not None:
        raise InputError("is text, which has no channels. Remove it from `strain.channels`.")
    return _whole(path).between(*around)


def _whole(path: Path) -> Strain:
    header, separator, row, width = _opening(path)
    stated = _stated_times(header)
    if len(row) > 2 or (len(row) == 1 and not stated):
        raise InputError(
            f"has {len(row)} columns. {_FORMS}" if row[1:] else f"has no times. {_FORMS}"
        )
    # The first row may be a short one, such as nan.
    if (stated[1] * stated[2] if stated else path.stat().st_size / max(width, 50)) > MAX_SAMPLES:
        raise InputError(OVER_THE_LIMIT)
    try:
        with _open(path) as file:
            lines = itertools.chain.from_iterable(_blocks(file, len(header) + MAX_SAMPLES))
            rows = itertools.islice(lines, len(header), None)
            table = np.loadtxt(rows, delimiter=separator, quotechar='"', ndmin=2)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"is damaged ({error}). Download or write it again.") from None
    except ValueError as error:
        cause = str(error).partition("; use")[0].rstrip(".")
        raise InputError(f"{cause}, counting from the first row of numbers. {_FORMS}") from None
    # What is left of 1.5e-21 is still a number.
    if len(table) > 1 and abs(table[-1, -1]) > 1e-10 > abs(table[-2, -1]) > 0:
        raise InputError("its last number is cut short. Download or write it again.")
    owner = re.search(r"strain for (?:\S+ for )?([A-Z]\d)\b", "\n".join(header))
    if stated and len(row) == 1:
        values, (start, duration, rate) = table[:, 0], stated
        if len(values) != round(duration * rate):
            raise InputError(
                f"has {len(values):,} samples where its header promises {duration * rate:,.0f}, "
                "so their times are unknown. Download it again."
            )
    else:
        values, start, rate = _on_a_grid(*table.T)
    return Strain(values, start, rate, path.name, owner[1] if owner else None)


def _blocks(file: IO[str], most_lines: int) -> Iterator[list[str]]:
    """Of lines. A small gzip file can unpack into one line, or blank ones, without end."""
    while block := file.read(_LONGEST_LINE):
        if len(rest := file.readline(_LONGEST_LINE)) == _LONGEST_LINE:
            raise InputError(f"has a line of over {_LONGEST_LINE:,} characters. {_FORMS}")
        lines = (block + rest).removesuffix("\n").split("\n")
        if (most_lines := most_lines - len(lines)) < 0:
            raise InputError(OVER_THE_LIMIT)
        yield lines


def _on_a_grid(time: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The values with NaN for missing rows, the start and the rate, from rounded times."""
    uneven = InputError(
        "the times in the first column do not rise in even steps. Give GPS times in order, with "
        "six decimals or more."
    )
    if not (np.all(np.abs(time) < 1e12) and (steps := np.diff(time)).size and steps.min() > 1e-9):
        raise uneven
    spacing = np.mean(steps[steps < 1.5 * np.median(steps)])
    span = time[-1] - time[0]
    # A GPS time has too few digits to give the rate exactly, so a whole number is tried first.
    for rate in (round(1 / spacing), round(span / spacing) / span):
        position = (time - time[0]) * rate
        if position[-1] >= MAX_SAMPLES:
            raise InputError(OVER_THE_LIMIT)
        index = np.rint(position).astype(int)
        if np.all(np.diff(index) > 0) and np.abs(position - index).max() < 0.05:
            filled = np.full(index[-1] + 1, np.nan)
            filled[index] = values
            return filled, time[0], rate
    raise uneven
