"""Reading HDF5 files that may be damaged, or far larger than memory."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from askance.errors import InputError, located
from askance.hdf5_file import DAMAGE, check_dataset, link_refused, open_hdf5, size_in_bytes
from askance.lightcurve.simulations.grid import MOST_PARAMETERS, MOST_ROWS


@contextmanager
def opened(path: Path, is_checked: bool = True) -> Iterator[h5py.File]:
    """A file is opened for each block of rows, and need be checked only the first time."""
    try:
        with h5py.File(path, "r", locking=False) if is_checked else open_hdf5(path, False) as file:
            yield file
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(
            f"is an HDF5 file that is cut short or damaged ({error}). Copy or write it again."
        ) from None


def member(group: h5py.Group, name: str) -> Any:
    """The group or dataset at `name`, if there is one. No other file is opened."""
    found = group
    for step in name.split("/"):
        if not isinstance(found, h5py.Group) or (link := found.get(step, getlink=True)) is None:
            return None
        if not isinstance(link, h5py.HardLink):
            raise link_refused(name)
        if isinstance(found := found[step], h5py.Dataset):
            check_dataset(found)
    return found


def dataset(group: h5py.Group, name: str) -> h5py.Dataset:
    """A dataset of numbers, not yet read."""
    found = member(group, name)
    if not isinstance(found, h5py.Dataset) or found.shape is None:
        raise InputError(f"has no dataset `{name}`.")
    if h5py.check_vlen_dtype(found.dtype) not in (None, str, bytes):
        raise InputError(
            f"the grid is ragged: the rows of `{name}` have lengths of their own. "
            "Put every simulation on the same times and wavelengths."
        )
    if found.dtype.kind not in "fiu":
        raise InputError(f"`{name}` must be a plain array of real numbers.")
    return found


def numbers(group: h5py.Group, name: str) -> np.ndarray:
    found = dataset(group, name)
    if (size := math.prod(found.shape)) > MOST_ROWS * MOST_PARAMETERS:
        raise InputError(f"`{name}` has {size:,} values, which is over the limit.")
    return np.asarray(found[()], float)


def texts(value: Any) -> list[str]:
    """The strings in an attribute or a small dataset."""
    if isinstance(value, h5py.Dataset):
        value = value[()] if value.size and size_in_bytes(value) < 10**6 else None
    if value is None or isinstance(value, h5py.Group):
        return []
    items = np.ravel(value).tolist()
    return [(x.decode(errors="replace") if isinstance(x, bytes) else str(x)).strip() for x in items]


def attribute(owner: Any, name: str) -> str:
    return ",".join(texts(owner.attrs.get(name)))


def take(path: Path, name: str, rows: np.ndarray, axis: int = 0) -> np.ndarray:
    """Increasing `rows` of a dataset, read in slices, which h5py does far faster than lists."""
    runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
    with located(path), opened(path) as file:
        data, before = dataset(file, name), (slice(None),) * axis
        return np.concatenate([data[*before, run[0] : run[-1] + 1] for run in runs], axis)
