"""Simulated strain and its spectra, as files that `askance fit` reads."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from askance.files import replacing, write_whole
from askance.gw.data.strain import Strain
from askance.hdf5_file import assembled
from askance.run.trials.strain.observatory import Observatory


def write_strain(
    out: Path,
    observatory: Observatory,
    series: Mapping[str, Strain],
    calibration: Mapping[str, Path],
) -> dict[str, Any]:
    """Gives the `strain` section of a run file in `out`."""
    section = observatory.section
    kept = {"frequency_range", "domain"}
    kept |= {"window", "sky"} if section.window else {"duration", "post_trigger"}
    strain: dict[str, Any] = {
        "files": {name: f"simulated_{name}.hdf5" for name in series},
        "psd": {name: f"simulated_{name}_psd.txt" for name in series},
        "trigger_time": observatory.trigger_time,
        **section.model_dump(include=kept, exclude_none=True),
    }
    for name, one in series.items():
        _write_series(out / strain["files"][name], name, one)
        spectrum = observatory.assumed[name]
        with replacing(out / strain["psd"][name]) as draft:
            table = np.column_stack([spectrum.frequency, spectrum.psd])
            np.savetxt(draft, table, "%.17g", header="frequency psd")
    for name, path in calibration.items():
        file = strain.setdefault("calibration", {})[name] = f"simulated_{name}_calibration.txt"
        write_whole(out / file, path.read_bytes())
    return strain


def _write_series(path: Path, name: str, strain: Strain) -> None:
    """In gwpy's layout."""
    channel = f"{name}:SIMULATED"
    with assembled(path) as image, h5py.File(image, "w") as file:
        dataset = file.create_dataset(channel, data=strain.values, track_times=False)
        dataset.attrs.update(
            name=channel, x0=float(strain.start), dx=1 / strain.sample_rate, xunit="s", unit=""
        )
