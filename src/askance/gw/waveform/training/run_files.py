"""Reading simulated waveforms from npz and HDF5 files."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from askance.errors import InputError, located
from askance.gw.waveform.axes import MODES
from askance.gw.waveform.training.simulation import Run, from_modes, heavier_first
from askance.gw.waveform.training.sxs_files import is_sxs, read_sxs
from askance.hdf5_file import DAMAGE, check_contents, check_total, open_hdf5

SUFFIXES = ".npz", ".h5", ".hdf5"


def read_run(path: Path, junk: float | None = None) -> Run:
    """Raises InputError for a malformed file, and UnfitError for a waveform of no use."""
    with located(path):
        try:
            if is_sxs(path):
                return read_sxs(path, junk)
            return _run(str(path), _entries(path), junk)
        except FloatingPointError as error:
            raise InputError(f"{error}.") from None


def modes_in(entries: Mapping[Any, Any]) -> dict[tuple[int, int], Any]:
    """Those named as h22 is. Any that were carried to infinite radius, as h22_inf, come first."""
    suffix = "_inf" if "h22_inf" in entries else ""
    names = {mode: "h{}{}".format(*mode) + suffix for mode in MODES}
    return {mode: entries[name] for mode, name in names.items() if name in entries}


def _entries(path: Path) -> Mapping[str, Any]:
    try:
        if path.suffix == ".npz":
            with np.load(path) as file:
                check_total(sum(member.file_size for member in file.zip.infolist()))
                return {name: file[name] for name in file if name != "meta"}
        with open_hdf5(path) as file:
            check_contents(file)
            arrays = {k: x[()] for k, x in file.items() if isinstance(x, h5py.Dataset)}
            return dict(file.attrs) | arrays
    except InputError:
        raise
    # An array's header may claim more than its file holds.
    except (*DAMAGE, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"it cannot be read as npz or HDF5: {error}") from None


def _run(name: str, entries: Mapping[str, Any], junk: float | None) -> Run:
    def key(*names: str) -> str:
        if len(found := [x for x in names if x in entries]) != 1:
            raise InputError(f"it needs {' or '.join(names)}, once. It has: {', '.join(entries)}.")
        return found[0]

    def number(name: str) -> float:
        value = np.asarray(entries.get(name, 0.0))
        if value.size != 1 or value.dtype.kind not in "fiu" or not np.isfinite(value).all():
            raise InputError(f"{name} must be one finite number.")
        return float(value.item())

    time, label = entries[key("t", "time")], key("q", "mass_ratio")
    ratio = number(label)
    # Guessing which hole is which would swap the spins without a word.
    if not (ratio > 0.99 if label == "q" else 0 < ratio < 1.01):
        raise InputError(
            f"{label} is {ratio:g}. q is the heavier over the lighter, and mass_ratio its inverse."
        )
    spins = (number(key(f"chi{i}z", f"chi_{i}")) for i in (1, 2))
    binary = heavier_first(1 / ratio if label == "q" else ratio, *spins)
    in_plane = max(np.hypot(number(f"chi{i}x"), number(f"chi{i}y")) for i in (1, 2))
    simulation = from_modes(time, modes_in(entries), junk)
    return Run(name, binary, simulation, False, number("eccentricity"), in_plane)
