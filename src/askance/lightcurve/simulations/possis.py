"""The text spectra of POSSIS (Bulla 2019), a file for each simulation.

Three lines give the numbers of viewing angles, of wavelengths, and of times with their outer
edges. A block for each angle follows, from the equator to the pole in even steps of cos(theta).
Each of its lines is a wavelength and a flux for each time.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from askance.errors import InputError, located
from askance.lightcurve.simulations import units
from askance.lightcurve.simulations.axes import edges_about
from askance.lightcurve.simulations.file_names import named_values, usual_names
from askance.lightcurve.simulations.grid import Grid, Options, check_size, seen_from
from askance.text_table import MAX_BYTES, is_number

_CITE = "Bulla 2019, MNRAS 489, 5037"
_HEADER = re.compile(r"(\d{1,9})\n(\d{1,9})\n(\d{1,9}) (\S+) (\S+)")
Line = tuple[int, str]


def recognises(lines: Sequence[str]) -> bool:
    return _header([line for line in lines if _is_data(line)][:3]) is not None


def read(path: Path, options: Options) -> Grid:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"is over the limit of {MAX_BYTES // 10**6} MB for a text file.")
    lines, notes = _lines(path), list[str]()
    header = _header([line for _, line in islice(lines, 3)])
    if not (header and min(header[:3]) > 0 and 0 <= header[3] < header[4] < np.inf):
        raise InputError("its header needs three counts above zero, and two increasing times.")
    angles, bins, steps, first, last = header
    check_size(angles, steps, bins)
    check_size(1, steps, bins * angles)
    values = named_values(path, options)
    centres = _numbers([(n, line.split(None, 1)[0]) for n, line in islice(lines, bins)], 1)[:, 0]
    if len(centres) < bins:
        raise _wrong_length(len(centres), angles, bins)

    stated = partial(units.stated, options, notes)

    edges = edges_about(units.in_angstrom(centres, stated("wavelengths", "Angstrom")))
    convert = units.to_flux("F_lambda", stated("flux", units.QUANTITIES["F_lambda"]), edges)

    def read_rows(rows: np.ndarray) -> np.ndarray:
        with located(path):
            body = list(islice(_lines(path), 3, None))
            if len(body) != angles * bins:
                raise _wrong_length(len(body), angles, bins)
            table = _numbers(body, steps + 1).reshape(angles, bins, steps + 1)
            # What is left of 1.5e-09 is still a number.
            end = body[-1][1]
            if not end[-1].isspace() and len({_has_exponent(x) for x in end.split()[-2:]}) > 1:
                raise InputError(
                    f"line {body[-1][0]}: the last number is cut short. Copy it again."
                )
            if (odd := (table[..., 0] != centres).ravel()).any():
                raise InputError(
                    f"line {body[odd.argmax()][0]}: the grid is ragged: the wavelength is not "
                    "that of the first viewing angle."
                )
        return convert(table[rows, :, 1:].transpose(0, 2, 1))

    # The header does not say how times are spaced, and only the early grids are documented.
    spacing = options.time_spacing or ("linear" if values.keys() & {"mej", "mejdyn"} else None)
    if not options.time_spacing and (not spacing or "vej_dyn" in values):
        raise InputError(
            "the header does not say how the time bins are spaced. Give `time_spacing: linear` or "
            "`time_spacing: log`, as POSSIS was run."
        )
    if spacing == "log" and not first:
        raise InputError("its times start at zero, so `time_spacing` cannot be log.")
    times = (np.geomspace if spacing == "log" else np.linspace)(first, last, 2 * steps + 1)[1::2]
    notes.append(f"The time bins of POSSIS are read as {spacing} (`time_spacing`).")
    return Grid(
        str(path),
        *seen_from(str(path), values, np.linspace(0, 1, angles)),
        units.in_days(times, stated("times", "day")),
        read_rows,
        wavelength_edges=edges,
        usual=usual_names(path, options),
        cite=_CITE,
        notes=tuple(notes),
    )


def _is_data(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def _has_exponent(cell: str) -> bool:
    return re.search(r"[eE][-+]\d\d", cell) is not None


def _lines(path: Path) -> Iterator[Line]:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            yield from ((n, line) for n, line in enumerate(file, 1) if _is_data(line))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.") from None


def _header(lines: Sequence[str]) -> tuple[int, int, int, float, float] | None:
    match = _HEADER.fullmatch("\n".join(" ".join(line.split()) for line in lines))
    if not match or not all(is_number(x) and "," not in x for x in match.groups()):
        return None
    return int(match[1]), int(match[2]), int(match[3]), float(match[4]), float(match[5])


def _numbers(lines: Sequence[Line], width: int) -> np.ndarray:
    if not lines:
        return np.empty((0, width))
    try:
        if (table := np.loadtxt([line for _, line in lines], ndmin=2)).shape[1] == width:
            return table
    except ValueError:
        pass
    for number, line in lines:
        cells = line.partition("#")[0].split()
        if len(cells) != width:
            raise InputError(
                f"line {number}: the grid is ragged or cut short: found {len(cells)} numbers, "
                f"where the header calls for a wavelength and {width - 1} fluxes."
            )
        if odd := [x for x in cells if "," in x or not (is_number(x) and x.isascii())]:
            raise InputError(f"line {number}: {odd[0][:60]!r} is not a number like 1.5e-03.")
    raise InputError("cannot be read as a table of numbers.")


def _wrong_length(found: int, angles: int, bins: int) -> InputError:
    return InputError(
        f"has {found} lines of flux, but its header calls for {angles} viewing angles of {bins} "
        "wavelengths. It may be cut short: copy it again."
    )
