"""The waveforms that a spec names, from files or from a simulator, one at a time."""

import glob
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError
from askance.gw.waveform.axes import MODES, NAMES
from askance.gw.waveform.training.run_files import SUFFIXES, modes_in, read_run
from askance.gw.waveform.training.simulation import (
    SAMPLES,
    Run,
    Simulation,
    checked_series,
    from_modes,
)
from askance.gw.waveform.training.sxs_files import is_beside_strain
from askance.run.train.simulator import Job, Simulated, Simulator
from askance.run.train.waveforms.spec import WaveformSpec
from askance.surrogate.assessment import describe_point
from askance.surrogate.simulator_runs import Fields

_DYNAMICS_SAMPLES = 512


class Waiting(NamedTuple):
    """A run that is read only when it is needed, since all of them may not fit in memory."""

    name: str
    read: Callable[[], Run]


def files_of(spec: WaveformSpec, folder: Path) -> list[Path]:
    paths: list[Path] = []
    for entry in spec.simulations or []:
        # Path.glob refuses an absolute pattern.
        matches = glob.iglob(entry, root_dir=folder, recursive=True)  # noqa: PTH207
        named = [entry] if (folder / entry).exists() else matches
        found = [path for name in sorted(named) for path in _within(folder / name)]
        if not found:
            raise InputError(f"simulations: {folder / entry} names no npz or HDF5 file.")
        paths += found
    for pattern in spec.leave_out:
        if not any(path.match(pattern) for path in paths):
            raise InputError(f"leave_out: {pattern} matches none of the simulations.")
    return [x for x in dict.fromkeys(paths) if not any(map(x.match, spec.leave_out))]


def from_files(paths: list[Path], junk: float | None) -> Iterator[Waiting]:
    return (Waiting(str(path), partial(read_run, path, junk)) for path in paths)


def _within(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.suffix in SUFFIXES else []
    inside = (x for x in path.rglob("*") if x.suffix in SUFFIXES and not x.name.startswith("."))
    return sorted(x for x in inside if not is_beside_strain(x))


def simulate(simulator: Simulator, junk: float | None, job: Job) -> Simulated:
    return simulator.run(partial(call_simulator, junk), ["waveforms", junk, SAMPLES], job)


def from_simulator(simulator: Simulator, simulated: Simulated) -> Iterator[Waiting]:
    columns = [list(simulator.box).index(name) for name in NAMES]
    for indices, fields in simulated.runs.pieces():
        for row, index in enumerate(indices):
            binary = simulated.points[index, columns]
            name = f"the run at {describe_point(NAMES, binary)}"
            own = {key: values[row] for key, values in fields.items()}
            yield Waiting(name, partial(run_of, name, binary, own))


def run_of(name: str, binary: np.ndarray, fields: Fields) -> Run:
    """From what `call_simulator` gives."""
    parts = (fields[x][:n] for x, n in zip(Simulation._fields, fields["lengths"], strict=True))
    return Run(name, binary, Simulation(*parts), bool(fields["is_standard"]))


def call_simulator(
    junk: float | None, function: Callable, run: int, parameters: dict[str, float]
) -> Fields:
    """Padded to the same shapes for every run."""
    result = function(parameters)
    if isinstance(result, Simulation):
        result = result._asdict()
    if is_standard := isinstance(result, Mapping) and "content" in result:
        simulation = _sparse(result)
    elif isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], Mapping):
        simulation = from_modes(result[0], {**result[1], **modes_in(result[1])}, junk)
    else:
        raise InputError("return the times and a dict of modes, as in (t, {(2, 2): h22}).")
    fields = {"is_standard": np.array(is_standard), "lengths": np.array(list(map(len, simulation)))}
    for name, values in simulation._asdict().items():
        size = _DYNAMICS_SAMPLES if name.startswith("dynamics") else SAMPLES
        if len(values) > size:
            raise InputError(f"its {name} has {len(values)} samples. Give at most {size}.")
        fields[name] = np.zeros((size, *values.shape[1:]), "c8" if name == "content" else float)
        fields[name][: len(values)] = values
    return fields


def _sparse(fields: Mapping[str, Any]) -> Simulation:
    if set(fields) not in (set(Simulation._fields), set(Simulation._fields[:3])):
        raise InputError("return time, phase and content, and perhaps dynamics_time and dynamics.")
    simulation = Simulation(**{name: np.asarray(x) for name, x in fields.items()})
    time, phase, content, dynamics_time, dynamics = simulation
    checked_series(time, {"phase": phase, "content": content})
    if len(dynamics_time) or len(dynamics):
        checked_series(dynamics_time, {"dynamics": dynamics})
    if (phase.shape[1:], content.shape[1:], dynamics.shape[1:]) != ((), (len(MODES),), (4,)):
        raise InputError("phase must have one column, content seven, and dynamics four.")
    peak = time[np.linalg.norm(content, axis=1).argmax()]
    is_real = abs(np.angle(content[time < 40, 0])).max(initial=0) < 1e-3
    if abs(peak) > 10 or abs(np.interp(0, time, phase)) > 0.05 or not is_real or time[-1] < 40:
        raise ValueError(
            "time and phase must be 0 at the peak, the (2,2) content real and positive, and the "
            "ringdown 40 M long"
        )
    return simulation
