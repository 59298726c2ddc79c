"""The HDF5 training data of fiesta.

Each group holds parameters `X` and a logarithm `y` of the flux in mJy at 10 pc. fiesta 0.3 writes
log10, as (rows, frequencies, times). Earlier versions flatten each row, and take the natural
logarithm in those that we know; nothing in a file says which.
"""

import ast
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from askance.errors import InputError
from askance.inference.expressions import constant_value, parse
from askance.lightcurve.simulations import hdf5, units
from askance.lightcurve.simulations.grid import Grid, Options, check_size, joined, row_labels

_UNITS = "log10 mJy at 10 pc"


def recognises(names: Collection[str]) -> bool:
    return "nus" in names and "parameter_names" in names


def read(path: Path, options: Options) -> Grid:
    notes: list[str] = []

    stated = partial(units.stated, options, notes)

    with hdf5.opened(path) as file:
        names = hdf5.texts(hdf5.member(file, "parameter_names"))
        times = units.in_days(hdf5.numbers(file, "times").ravel(), stated("times", "day"))
        nus = hdf5.numbers(file, "nus").ravel()
        wavelengths = units.in_angstrom(nus, stated("wavelengths", "Hz"))
        ranges = _ranges("".join(hdf5.texts(hdf5.member(file, "parameter_distributions"))))
        special = hdf5.member(file, "special_train")
        groups = ["train", "val", "test"]
        groups += [f"special_train/{x}" for x in special] if isinstance(special, h5py.Group) else []
        tables, is_flat, row = {}, False, (len(nus), len(times))
        for group in groups:
            if not (hdf5.member(file, f"{group}/X") or hdf5.member(file, f"{group}/y")):
                continue
            x, y = (hdf5.dataset(file, f"{group}/{name}").shape for name in "Xy")
            if x[:1] == y[:1] == (0,):
                continue
            if x[1:] != (len(set(names)),) or y not in ((x[0], *row), (x[0], row[0] * row[1])):
                raise InputError(
                    f"the grid is ragged: in `{group}`, X has shape {x} and y has {y}, but there "
                    f"are {len(set(names))} parameter names, {row[0]} nus and {row[1]} times."
                )
            check_size(x[0], len(times), len(nus))
            tables[group], is_flat = hdf5.numbers(file, f"{group}/X"), is_flat or len(y) == 2
    if not tables:
        raise InputError("has no simulations in `train`, `val`, `test` or `special_train`.")
    if is_flat and "flux" not in options.units:
        raise InputError(
            "is from an older fiesta, and does not say which logarithm of the flux it holds. Most "
            "likely `units: {flux: ln mJy at 10 pc}` is right; otherwise put log10 for ln."
        )
    flux_units = options.units.get("flux", _UNITS)
    convert = units.to_flux("F_nu", flux_units)
    notes.append(f"fiesta's y is read as {flux_units}, and its groups are pooled.")

    def read_rows(group: str, rows: np.ndarray) -> np.ndarray:
        return convert(hdf5.take(path, f"{group}/y", rows).reshape(-1, *row).transpose(0, 2, 1))

    parts = [
        Grid(
            str(path),
            dict(zip(names, table.T, strict=False)),
            row_labels(f"{path}, {group}", len(table)),
            times,
            partial(read_rows, group),
            wavelengths=wavelengths,
        )
        for group, table in tables.items()
    ]
    return replace(joined(str(path), parts), ranges=ranges, notes=tuple(notes))


def _ranges(text: str) -> dict[str, tuple[float, float]]:
    """From the text of a Python dict, as in {'p': (2, 3, 'uniform')}. None, if it is otherwise."""
    ranges = {}
    try:
        if isinstance(tree := parse(text), ast.Dict):
            for pair in zip(tree.keys, tree.values, strict=True):
                match pair:
                    case ast.Constant(str(name)), ast.Tuple([low, high, *_]) | ast.List(
                        [low, high, *_]
                    ):
                        ranges[name] = (constant_value(low), constant_value(high))
    except InputError:
        return {}
    return ranges
