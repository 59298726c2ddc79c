"""The surrogate file: HDF5 with plain arrays, text attributes and a format version."""

import dataclasses
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from askance.errors import InputError, located
from askance.hdf5_file import assembled, check_contents, check_version, open_hdf5, reading
from askance.surrogate.emulator import Emulator
from askance.surrogate.features import from_arrays, to_arrays
from askance.surrogate.lattice import LatticeEmulator
from askance.surrogate.scattered import ScatteredEmulator

FORMAT = "askance surrogate"
FORMAT_VERSION = 3
SPECTRA, AFTERGLOW, WAVEFORMS = "spectra", "afterglow", "waveforms"

_BY_PARAMETER = ("nodes", "node_delays")
_ARRAYS = [f.name for f in dataclasses.fields(Emulator) if f.name not in ("names", *_BY_PARAMETER)]


class NotSurrogate(InputError):
    pass


class Stored(NamedTuple):
    """An emulator, the simulations that it acts on, and what the model says about itself."""

    emulator: Emulator
    arrays: Mapping[str, np.ndarray]
    about: Mapping[str, Any]


def write_surrogate(path: Path, stored: Stored) -> None:
    emulator = stored.emulator
    arrays = {f"emulator/{name}": getattr(emulator, name) for name in _ARRAYS}
    arrays |= {f"simulations/{name}": array for name, array in stored.arrays.items()}
    for field in _BY_PARAMETER:
        arrays |= {f"emulator/{field}/{i}": x for i, x in enumerate(getattr(emulator, field))}
    if isinstance(emulator, LatticeEmulator):
        arrays["emulator/mean_weights"] = emulator.mean_weights
        arrays["emulator/parameter_error"] = emulator.parameter_error
    elif isinstance(emulator, ScatteredEmulator):
        arrays["emulator/anchors"] = emulator.anchors
        groups = {"features": to_arrays(emulator.features)}
        groups |= {"regions": emulator.regions, "spread": emulator.spread}
        arrays |= {f"emulator/{x}/{name}": y for x in groups for name, y in groups[x].items()}
    write_arrays(path, SPECTRA, arrays, stored.about, names=json.dumps(emulator.names))


def read_surrogate(path: Path) -> Stored:
    with opened(path, SPECTRA) as file:
        names = tuple(json.loads(file.attrs["names"]))
        group = file["emulator"]
        # Format version 1 had one smooth share for every surrogate.
        fields: dict[str, Any] = {"smooth_share": np.array(0.9)}
        fields |= {name: group[name][()] for name in _ARRAYS if name in group or name not in fields}
        for field in _BY_PARAMETER:
            fields[field] = tuple(group[f"{field}/{i}"][()] for i in range(len(names)))
        emulator: Emulator
        if "mean_weights" in group:
            fields["mean_weights"] = weights = group["mean_weights"][()]
            # Before format version 3 it was not measured.
            unmeasured = np.zeros((len(weights), len(names), 0), np.float32)
            fields["parameter_error"] = group.get("parameter_error", unmeasured)[()]
            emulator = LatticeEmulator(names, **fields)
        else:
            fields |= {name: arrays_in(group[name]) for name in ("regions", "spread")}
            fields["features"] = from_arrays(arrays_in(group["features"]))
            emulator = ScatteredEmulator(names, **fields, anchors=int(group["anchors"][()]))
        return Stored(emulator, arrays_in(file["simulations"]), read_about(file))


def write_arrays(
    path: Path, kind: str, arrays: Mapping[str, np.ndarray], about: Mapping[str, Any], **texts: str
) -> None:
    # From this version of HDF5 on, the file's structure has checksums, as its arrays do.
    with assembled(path) as image, h5py.File(image, "w", libver="v110") as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, kind=kind)
        file.attrs.update(about=json.dumps(about), **texts)
        for name, array in arrays.items():
            packing = {"compression": "gzip", "shuffle": True, "fletcher32": True}
            file.create_dataset(name, data=array, **(packing if np.ndim(array) else {}))


def arrays_in(group: h5py.Group) -> dict[str, np.ndarray]:
    return {name: array[()] for name, array in group.items()}


def read_about(file: h5py.File) -> dict[str, Any]:
    return json.loads(file.attrs["about"])


def check_about(about: Mapping[str, Any], pairs: Iterable[Any]) -> None:
    """Raises what `reading` takes for damage. `pairs` are the model's ranges and the like."""
    is_sound = isinstance(about["name"], str) and isinstance(about["cite"] or "", str)
    if not (is_sound and all(math.isfinite(low) and math.isfinite(high) for low, high in pairs)):
        raise ValueError("what it says of itself makes no sense")


def kind_of(path: Path) -> str:
    """What a surrogate's file describes: SPECTRA, AFTERGLOW or WAVEFORMS."""
    with opened(path) as file:
        return str(file.attrs.get("kind", SPECTRA))


@contextmanager
def opened(path: Path, kind: str | None = None) -> Iterator[h5py.File]:
    with reading(path, "a surrogate"), open_hdf5(path) as file:
        if str(file.attrs.get("format")) != FORMAT:
            raise NotSurrogate(f"{path} is not an askance surrogate.")
        check_version(path, file, FORMAT_VERSION)
        if kind not in (None, found := file.attrs.get("kind", SPECTRA)):
            raise InputError(f"{path} is a surrogate of {found}, and these data need {kind}.")
        if kind:
            with located(path):
                check_contents(file)
        yield file
