"""Writing simulated strain, its spectra and a run file that fits them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import yaml

from askance.files import replacing
from askance.gw.data.strain import Strain
from askance.run.trials.strain.observatory import Observatory


def write_strain_run(
    out: Path,
    observatory: Observatory,
    series: Mapping[str, Strain],
    calibration: Mapping[str, Path],
    keys: Mapping[str, Any],
    remark: str,
) -> None:
    """`keys` are those of the run file beside `strain`, and `remark` heads it."""
    out.mkdir(parents=True, exist_ok=True)
    # No moment may show a truth beside data that it does not describe.
    (out / "run.yaml").unlink(missing_ok=True)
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
        with replacing(out / strain["files"][name]) as draft:
            _write_series(draft, name, one)
        spectrum = observatory.assumed[name]
        with replacing(out / strain["psd"][name]) as draft:
            table = np.column_stack([spectrum.frequency, spectrum.psd])
            np.savetxt(draft, table, "%.17g", header="frequency psd")
    for name, path in calibration.items():
        file = strain.setdefault("calibration", {})[name] = f"simulated_{name}_calibration.txt"
        with replacing(out / file) as draft:
            draft.write_bytes(path.read_bytes())
    text = yaml.safe_dump({"strain": strain, **keys}, sort_keys=False, width=1000)
    with replacing(out / "run.yaml") as draft:
        draft.write_text(f"# {remark}\n{text}", encoding="utf-8")


def _write_series(path: Path, name: str, strain: Strain) -> None:
    """In gwpy's layout."""
    channel = f"{name}:SIMULATED"
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset(channel, data=strain.values, track_times=False)
        dataset.attrs.update(
            name=channel, x0=float(strain.start), dx=1 / strain.sample_rate, xunit="s", unit=""
        )
