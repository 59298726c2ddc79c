"""result.nc, which ArviZ opens without askance, and summary.json."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import h5netcdf
import h5py
import numpy as np

from askance.errors import InputError, located
from askance.files import write_whole
from askance.hdf5_file import assembled, check_contents, check_version, open_hdf5, reading
from askance.inference.findings import Finding
from askance.inference.result import Result

FORMAT = "askance result"
FORMAT_VERSION = 1
_SCALARS = {"log_evidence": float, "log_evidence_error": float, "evaluations": int}
_AS_JSON = ("converged", "findings", "ess", "r_hat", "log_evidence_by_run", "budget")


def write_result(result: Result, path: Path) -> None:
    runs = len(result.log_evidence_by_run)
    attributes: dict[str, Any] = {"format": FORMAT, "format_version": FORMAT_VERSION}
    attributes |= {"inference_library": "askance"}
    attributes |= {name: getattr(result, name) for name in _SCALARS}
    attributes |= {name: json.dumps(getattr(result, name)) for name in _AS_JSON}
    attributes |= {name: json.dumps(value) for name, value in result.record.items()}
    attributes |= {"record_keys": json.dumps(list(result.record)), "seed": result.record["seed"]}
    attributes |= {"quotable": json.dumps(result.quotable)}
    by_run = {name: values.reshape(runs, -1) for name, values in result.samples.items()}
    statistics = {"total_log_likelihood": result.log_likelihoods.reshape(runs, -1)}
    with assembled(path) as image, h5netcdf.File(image, "w") as file:
        file.attrs.update(attributes)
        _write_group(file, "posterior", ("chain", "draw"), by_run).attrs.update(attributes)
        _write_group(file, "sample_stats", ("chain", "draw"), statistics)
        if result.observed:
            _write_group(file, "observed_data", ("point",), result.observed)


def write_summary(result: Result, path: Path) -> None:
    write_whole(path, json.dumps(result.summary(), indent=2, allow_nan=False) + "\n")


def load_result(path: str | Path) -> Result:
    """From a result.nc, or the folder that holds it."""
    path = Path(path) / "result.nc" if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise InputError(f"there is no {path}. If its fit was interrupted, run it again to resume.")
    with reading(path, "a result"):
        with open_hdf5(path) as raw:
            if str(raw.attrs.get("format")) != FORMAT:
                raise InputError(f"{path} is not an askance result.")
            check_version(path, raw, FORMAT_VERSION)
            with located(path):
                check_contents(raw)
        with h5netcdf.File(path, "r", decode_vlen_strings=True) as file:
            return _read(file)


def _read(file: h5netcdf.File) -> Result:
    stored = dict(file.attrs)
    fields = {name: kind(stored[name].item()) for name, kind in _SCALARS.items()}
    fields |= {name: json.loads(stored[name]) for name in _AS_JSON}
    fields["findings"] = [Finding(*finding) for finding in fields["findings"]]
    result = Result(
        samples=_read_group(file, "posterior"),
        log_likelihoods=_read_group(file, "sample_stats")["total_log_likelihood"],
        observed=_read_group(file, "observed_data"),
        record={key: json.loads(str(stored[key])) for key in json.loads(stored["record_keys"])},
        **fields,
    )
    shapes = {x.shape for x in (result.log_likelihoods, *result.samples.values())}
    if len(shapes) > 1 or not result.ess.keys() <= result.summary()["parameters"].keys():
        raise ValueError("some of its samples are missing")
    return result


def _write_group(
    file: h5netcdf.File, name: str, dimensions: tuple[str, ...], arrays: Mapping[str, np.ndarray]
) -> h5netcdf.Group:
    group = file.create_group(name)
    # The terms of a fit may have data of several lengths: on `point`, `point_2` and so on.
    axes: dict[tuple[int, ...], tuple[str, ...]] = {}
    for shape in dict.fromkeys(values.shape for values in arrays.values()):
        axes[shape] = tuple(f"{x}_{len(axes) + 1}" if axes else x for x in dimensions)
        for axis, size in zip(axes[shape], shape, strict=True):
            group.dimensions[axis] = size
            group.create_variable(axis, (axis,), data=np.arange(size))
    for label, values in arrays.items():
        # A slash would start a group, and a dimension's name is taken.
        stored = label.replace("/", quote("/", safe="")) + "_" * (label in group.dimensions)
        is_text = values.dtype.kind in "UO"
        dtype, data = (h5py.string_dtype(), values.astype(object)) if is_text else (None, values)
        # Unpacking fails where a bad copy has changed the numbers, or left zeros for them.
        packing: dict[str, Any] = {} if is_text else {"compression": "gzip", "shuffle": True}
        variable = group.create_variable(stored, axes[values.shape], dtype, data=data, **packing)
        variable.attrs["long_name"] = label
    return group


def _read_group(file: h5netcdf.File, name: str) -> dict[str, np.ndarray]:
    variables = file[name].variables.values() if name in file.groups else ()
    return {x.attrs["long_name"]: x[...].ravel() for x in variables if "long_name" in x.attrs}
