"""Strain in GWOSC's and gwpy's HDF5 layouts.

These are read with h5py: gwpy's reader unpickles an attribute, which would let a file run code.
"""

import math
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from askance.errors import InputError
from askance.gw.data.strain import (
    MAX_SAMPLES,
    OVER_THE_LIMIT,
    Flag,
    Strain,
    choose_channel,
    detector_named,
    finite_number,
    runs,
)
from askance.hdf5_file import DAMAGE, check_contents, open_hdf5, size_in_bytes

_GWOSC = "strain/Strain"
_LARGEST_LABELS = 1_000_000  # bytes, of names or of flags for each second
# What it means when one of GWOSC's bits is not set.
_FLAGS = {
    "CBC_CAT1": "fail GWOSC's CBC_CAT1 test: the detector had a known, serious fault",
    "CBC_CAT2": "fail GWOSC's CBC_CAT2 test: they hold a known disturbance",
    "NO_CBC_HW_INJ": "hold a hardware injection of a binary's signal",
    "NO_BURST_HW_INJ": "hold a hardware injection of a burst",
    "NO_DETCHAR_HW_INJ": "hold a hardware injection made to test the detector",
}


def _series_in(file: h5py.File) -> dict[str, h5py.Dataset]:
    """The time series in a file, by name."""
    check_contents(file, math.inf)
    if _GWOSC in file:
        return {_GWOSC: file[_GWOSC]}
    found = {}

    def visit(name: str, item: h5py.HLObject) -> None:
        is_series = isinstance(item, h5py.Dataset) and item.ndim == 1 and "x0" in item.attrs
        if is_series and "dx" in item.attrs and _text(item.attrs.get("xunit", "s")) == "s":
            found[name] = item

    file.visititems(visit)
    return found


def holds_strain(path: Path) -> bool:
    with open_hdf5(path) as file:
        return bool(_series_in(file))


def read(
    path: Path, detector: str | None, channel: str | None, around: tuple[float, float]
) -> Strain | None:
    try:
        with open_hdf5(path) as file:
            return _read(file, path.name, detector, channel, around)
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(
            f"is damaged or incomplete HDF5 ({error}). Download or write it again."
        ) from None


def _read(
    file: h5py.File,
    source: str,
    detector: str | None,
    channel: str | None,
    around: tuple[float, float],
) -> Strain | None:
    series = _series_in(file)
    if is_gwosc := _GWOSC in series:
        name = f"{_text(_small(file['meta/Detector']))}:Strain"
        if "strain/GWOSCmeta" in file:
            name = name.replace("Strain", _text(_small(file["strain/GWOSCmeta"])))
        series = {name: series[_GWOSC]}
    name = choose_channel(list(series), detector, channel)
    dataset = series[name]
    if dataset.ndim != 1 or dataset.dtype.kind not in "fiu":
        raise InputError(f"{name} must be a one-dimensional array of real numbers.")
    if dataset.size > MAX_SAMPLES:
        raise InputError(OVER_THE_LIMIT)
    keys = ("Xstart", "Xspacing") if is_gwosc else ("x0", "dx")
    start, spacing = (finite_number(key, dataset.attrs[key]) for key in keys)
    if not 0 < spacing <= 1:
        raise InputError(f"has samples {spacing:g} s apart, so it is not strain.")
    unit = _text(dataset.attrs.get("unit", ""))
    if unit not in ("", "strain", "None", "NONE", "undef", "dimensionless"):
        raise InputError(f"{name} is in {unit!r}. Give calibrated strain, which has no unit.")

    first = round(math.floor(max(around[0] - start, 0)) / spacing)
    last = math.ceil(min(max(around[1] - start, 0) / spacing, dataset.size))
    if last - first < 2:
        return None
    values, flags = dataset[first:last], []
    for bit, unset in _unset_bits(file).items() if is_gwosc else ():
        if bit == "DATA":
            for a, b in (np.rint(unset / spacing).astype(int) - first).clip(0):
                values[a:b] = np.nan
        elif bit in _FLAGS:
            flags += [Flag(a, b, _FLAGS[bit]) for a, b in (start + unset).tolist()]
    owner = detector_named(_text(dataset.attrs.get("name", name))) or detector_named(name)
    source += "" if is_gwosc else f", {name}"
    return Strain(values, start + first * spacing, 1 / spacing, source, owner, tuple(flags))


def _unset_bits(file: h5py.File) -> dict[str, np.ndarray]:
    """For each of GWOSC's quality bits, the seconds (R, 2) from the start at which it is 0."""
    unset = {}
    for prefix in ("quality/simple/DQ", "quality/injections/Inj"):
        if f"{prefix}mask" in file:
            mask = _small(file[f"{prefix}mask"]).astype(np.int64)
            for bit, name in enumerate(_small(file[f"{prefix}Shortnames"])[:64]):
                unset[_text(name)] = runs(mask >> bit & 1 == 0)
    return unset


def _small(dataset: h5py.Dataset) -> Any:
    if size_in_bytes(dataset) > _LARGEST_LABELS:
        raise InputError(f"{dataset.name} is over the limit of {_LARGEST_LABELS:,} bytes.")
    return dataset[()]


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
