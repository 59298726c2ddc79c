"""This project's own layout, as an HDF5 file or as arrays under the same names."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from askance.errors import InputError, suggest
from askance.lightcurve.simulations import hdf5, units
from askance.lightcurve.simulations.grid import Grid, Options, check_size, row_labels

_CHANNELS = ("wavelength_edges", "wavelengths", "bands")
_AXES = {
    **dict.fromkeys(("model", "simulation", "row"), 0),
    "time": 1,
    **dict.fromkeys(("wavelength", "frequency", "band"), 2),
}


def recognises(names: Collection[str]) -> bool:
    return "parameters" in names or any(name in names for name in units.QUANTITIES)


def read(path: Path, options: Options) -> Grid:
    with hdf5.opened(path) as file:
        quantity, channel = _contents(list(file))
        flux, table = hdf5.dataset(file, quantity), hdf5.dataset(file, "parameters")
        names = _listed(table.attrs.get("names"))
        if table.ndim != 2 or not len(set(names)) == len(names) == table.shape[1]:
            raise InputError(
                f"`parameters` has shape {table.shape} and the names {names}. It needs a row for "
                "each simulation, and an attribute `names` with a different name for each column."
            )
        check_size(table.shape[0], 1, 1)
        columns = dict(zip(names, hdf5.numbers(file, "parameters").T, strict=True))
        own = {"flux": flux, "times": hdf5.dataset(file, "times")}
        if channel == "bands":
            channels: Any = _listed(hdf5.member(file, channel))
        else:
            channels, own["wavelengths"] = hdf5.numbers(file, channel), hdf5.dataset(file, channel)
        grid = _grid(
            str(path),
            {"parameters": columns, "times": hdf5.numbers(file, "times"), channel: channels}
            | {quantity: flux.shape, "axes": hdf5.attribute(flux, "axes")},
            {key: hdf5.attribute(data, "units") for key, data in own.items()},
            lambda rows, axis: hdf5.take(path, quantity, rows, axis),
            options,
        )
        column_units = dict(zip(names, _listed(table.attrs.get("units")), strict=False))
        is_degrees = units.unit(column_units.get("inclination_EM", "")) == "deg"
        usual = {"inclination_EM": ("inclination_EM", "radians(inclination_EM)")}
        return replace(grid, cite=hdf5.attribute(file, "cite"), usual=usual if is_degrees else {})


def from_arrays(arrays: Mapping[str, Any], options: Options) -> Grid:
    """`parameters` maps names to columns. Arrays may be astropy quantities."""
    known = ("parameters", "times", "axes", *_CHANNELS, *units.QUANTITIES)
    for key in arrays.keys() - known:
        raise InputError(f"unknown key {key!r}. {suggest(str(key), known)}")
    quantity, channel = _contents(arrays)
    if not isinstance(arrays.get("parameters"), Mapping) or "times" not in arrays:
        raise InputError("give `times`, and `parameters` as a mapping of names to columns.")

    def numbers(name: str, value: Any) -> np.ndarray:
        try:
            array = np.asarray(value)
            if np.ma.is_masked(value):
                return np.where(np.ma.getmask(value), np.nan, array)
            return array if array.dtype.kind == "f" else array.astype(float, casting="same_kind")
        except (ValueError, TypeError):
            raise InputError(f"`{name}` is ragged, or is not an array of numbers.") from None

    flux = numbers(quantity, arrays[quantity])
    columns = {
        str(name): numbers(name, x).astype(float) for name, x in arrays["parameters"].items()
    }
    if len({x.shape for x in columns.values()}) != 1 or any(x.ndim != 1 for x in columns.values()):
        raise InputError("each of `parameters` must be a column with a value for each simulation.")
    if angle_unit := getattr(arrays["parameters"].get("inclination_EM"), "unit", None):
        columns["inclination_EM"] *= np.pi / 180 if angle_unit == "deg" else 1
    channels = arrays[channel]
    channels = _listed(channels) if channel == "bands" else numbers(channel, channels).astype(float)
    keys = {"flux": quantity, "times": "times", "wavelengths": channel}
    return _grid(
        "simulations",
        {"parameters": columns, "times": numbers("times", arrays["times"]).astype(float)}
        | {channel: channels, quantity: flux.shape, "axes": str(arrays.get("axes", ""))},
        {key: str(getattr(arrays[name], "unit", "")) for key, name in keys.items()},
        flux.take,
        options,
    )


def _grid(
    source: str,
    content: Mapping[str, Any],
    own_units: Mapping[str, str],
    take: Callable[[np.ndarray, int], np.ndarray],
    options: Options,
) -> Grid:
    """`content` has the layout's names, but for the flux it holds only the shape."""
    quantity, channel = _contents(content)
    columns, notes = content["parameters"], list[str]()
    rows = len(next(iter(columns.values()), ()))

    def stated(key: str, example: str) -> str:
        return units.stated(options, notes, key, own_units.get(key), example)

    times = units.in_days(_shared("times", content["times"]), stated("times", "day"))
    if channel == "bands":
        axis: Any = tuple(content[channel])
    else:
        axis = _shared(channel, content[channel])
        axis = units.in_angstrom(axis, stated("wavelengths", "Angstrom"))
    wanted = (rows, len(times), len(axis) - (channel == "wavelength_edges"))
    check_size(*wanted)
    order, shape = _order(content["axes"]), content[quantity]
    if len(shape) != 3 or tuple(shape[i] for i in order) != wanted:
        raise InputError(
            f"`{quantity}` has shape {shape}, but `parameters`, `times` and `{channel}` call for "
            f"{wanted} as (model, time, wavelength). If its axes are in another order, say so in "
            "its attribute `axes`, as in 'model,wavelength,time'."
        )
    if not content["axes"] and len(set(wanted)) < 3:
        notes.append(
            f"Two axes of {quantity} have one length, and no `axes` says which is which: "
            "they are read as model, time, wavelength."
        )
    convert = units.to_flux(
        quantity,
        stated("flux", units.QUANTITIES[quantity]),
        edges=axis if channel == "wavelength_edges" else None,
        points=axis if channel == "wavelengths" else None,
    )
    return Grid(
        source,
        columns,
        row_labels(source, rows),
        times,
        lambda chosen: convert(take(chosen, order[0]).transpose(order)),
        notes=tuple(notes),
        **{channel: axis},
    )


def _contents(names: Collection[str]) -> tuple[str, str]:
    quantities = [name for name in units.QUANTITIES if name in names]
    channels = [name for name in _CHANNELS if name in names]
    if len(quantities) != 1:
        raise InputError(f"needs exactly one of {', '.join(units.QUANTITIES)}.")
    if not channels or ("bands" in channels and channels[1:]):
        raise InputError("needs `wavelength_edges` or `wavelengths`, or else `bands`.")
    return quantities[0], channels[0]


def _listed(value: Any) -> list[str]:
    return [name.strip() for text in hdf5.texts(value) for name in text.split(",")]


def _order(axes: str) -> tuple[int, ...]:
    """Where the rows, the times and the channels are."""
    names = [name.strip().lower().removesuffix("s") for name in axes.split(",")]
    roles = [_AXES.get(name, -1) for name in names] if axes else [0, 1, 2]
    if sorted(roles) != [0, 1, 2]:
        raise InputError(f"`axes` is {axes!r}. Name model, time, and wavelength or band, in order.")
    return tuple(map(roles.index, range(3)))


def _shared(name: str, values: np.ndarray) -> np.ndarray:
    """An axis, which may be written out again for each row."""
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(f"`{name}` has shape {values.shape}, but must be a list of numbers.")
    if values.ndim == 2 and (odd := (values != values[0]).any(axis=1)).any():
        raise InputError(
            f"the grid is ragged: row {odd.argmax()} has other {name} than row 0. "
            "Put every simulation on the same times and wavelengths."
        )
    return values if values.ndim == 1 else values[0]
