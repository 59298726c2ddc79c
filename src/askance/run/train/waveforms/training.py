"""Training the surrogate of a binary's waveform, from files or from a simulator."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from askance.errors import InputError, located
from askance.gw.waveform.axes import NAMES
from askance.gw.waveform.catalogue import BUILT_IN, built_in, load_binary_model
from askance.gw.waveform.model import BinaryModel
from askance.gw.waveform.training.assessment import assess
from askance.gw.waveform.training.base import box_of, points_in
from askance.gw.waveform.training.examples import Example, example_of, is_inside
from askance.gw.waveform.training.remnant import fit_remnant
from askance.gw.waveform.training.simulation import UnfitError
from askance.gw.waveform.training.tables import FEWEST, MOST, Training
from askance.inference.expressions import as_number
from askance.inference.findings import Finding
from askance.run.train.simulator import Job, Simulator
from askance.run.train.trained import Trained
from askance.run.train.waveforms import findings as said
from askance.run.train.waveforms import runs
from askance.run.train.waveforms.runs import Waiting
from askance.run.train.waveforms.spec import WaveformSpec
from askance.surrogate.curve_folds import levels
from askance.surrogate.storage import WAVEFORMS, write_arrays

# Of the width of each side: how far a domain may reach beyond its simulations.
_REACH = 0.1
# In coordinates from -1 to 1 over the base's domain.
_REPEATED, _NARROWEST = 1e-3, 0.02


def train(spec: WaveformSpec, job: Job) -> Trained:
    is_base = spec.base not in (None, "none")
    model = _base(spec.base, job.folder) if is_base else built_in("aligned_bbh")
    with located("remnant"):
        remnant = fit_remnant(job.folder / spec.remnant) if spec.remnant else model.final_state
    source, waiting, box, findings = _gather(spec, job, model)

    job.say("Preparing the waveforms.")
    examples, unfit = _examples(waiting, spec, model, is_base, box)
    with located(source):
        _check_enough(examples, unfit)
        if spec.simulations:
            _check_distinct(examples, model)
            box = _domain(examples, box, model)
        training = Training(examples, box, model, is_base)
        broken = {
            examples[row].name: f"it is {excess:.0f} times further from them than is usual there"
            for row, excess in training.broken().items()
        }
        examples = [x for x in examples if x.name not in broken]
        _check_enough(examples, unfit | broken)
    training = Training(examples, box, model, is_base)

    job.say(f"Fitting {len(examples)} waveforms.")
    arrays = training.arrays() | {f"remnant/{name}": x for name, x in remnant.arrays().items()}
    findings += said.left_out(unfit, "as unfit")
    findings += said.left_out(broken, "as broken, because their neighbours contradict them")
    findings += said.on_the_base(training) + said.on_the_gaps(training.points)
    findings += said.on_the_clock(arrays)
    if not spec.remnant:
        findings.append(Finding("note", f"The remnant's mass and spin are {model.name}'s."))
    domain = dict(zip(NAMES, box.tolist(), strict=True))
    own = {"domain": domain, "simulations": len(examples), "base": model.name if is_base else None}

    def save(path: Path, about: Mapping[str, Any]) -> None:
        write_arrays(path, WAVEFORMS, arrays, {"name": path.stem, "cite": "", **about, **own})

    fitted = f"{len(examples)} waveforms" + f", less {model.name}" * is_base
    method = (
        "Polynomials in the mass ratio and the spins, under a prior that keeps them smooth, were "
        f"fitted in time and in frequency to {fitted}. The error is what each waveform leaves when "
        "it is held out."
    )
    cite = model.about["cite"] if is_base else ""
    return Trained(save, assess(training, arrays, job.say), method, findings, cite)


def _base(name: Any, folder: Path) -> BinaryModel:
    with located("base"):
        if name not in BUILT_IN and not (folder / name).is_file():
            raise InputError(
                f"give {', '.join(BUILT_IN)}, none or a surrogate's file, not {name!r}."
            )
        model = load_binary_model(name, folder)
    assert isinstance(model, BinaryModel)
    return model


def _gather(
    spec: WaveformSpec, job: Job, model: BinaryModel
) -> tuple[str, Iterable[Waiting], Any, list[Finding]]:
    """What to call the runs in a message, the runs, their box if it is stated, and findings."""
    if bool(spec.simulations) == (spec.simulator is not None):
        raise InputError("give either `simulations` or a `simulator`.")
    if spec.simulations:
        if spec.count is not None:
            raise InputError("`count` is for a simulator.")
        if unknown := [name for name in spec.parameters if name not in NAMES]:
            raise InputError(f"parameters.{unknown[0]}: choose from {', '.join(NAMES)}.")
        sides = {name: _side(name, entry) for name, entry in spec.parameters.items()}
        paths, source = runs.files_of(spec, job.folder), ", ".join(spec.simulations)
        _check_count(source, len(paths), 0)
        box = _box(sides, model) if sides else None
        return source, runs.from_files(paths, spec.junk), box, []
    if spec.leave_out:
        raise InputError("`leave_out` is for files.")
    simulator = Simulator.of(spec, job)
    box = _box(simulator.domain, model)
    _check_count("count", simulator.count, FEWEST)
    simulated = runs.simulate(simulator, spec.junk, job)
    findings = list(simulated.findings)
    if extra := [name for name in simulator.box if name not in NAMES]:
        text = f"The model does not take {', '.join(extra)}. Its error includes their effect."
        findings.append(Finding("note", text))
    return "simulator", runs.from_simulator(simulator, simulated), box, findings


def _side(name: str, entry: Any) -> tuple[float, float]:
    with located(f"parameters.{name}"):
        if not isinstance(entry, list | tuple) or len(entry) != 2:
            raise InputError("give two ends, as in [0.25, 1].")
        return as_number(entry[0], "an end"), as_number(entry[1], "an end")


def _box(sides: Mapping[str, tuple[float, float]], model: BinaryModel) -> np.ndarray:
    for name, (least, most) in model.domain.items():
        if name not in sides:
            raise InputError(f"parameters: give {name} too, as in [{least:g}, {most:g}].")
        if not least <= sides[name][0] < sides[name][1] <= most:
            raise InputError(f"parameters.{name}: give a range within {least:g} to {most:g}.")
    return np.array([sides[name] for name in NAMES], float)


def _check_count(source: str, count: int, fewest: int) -> None:
    if not fewest <= count <= MOST:
        raise InputError(f"{source}: training takes {FEWEST} to {MOST} waveforms, not {count}.")


def _examples(
    waiting: Iterable[Waiting], spec: WaveformSpec, model: BinaryModel, is_base: bool, box: Any
) -> tuple[list[Example], dict[str, str]]:
    """Also why each of the others is unfit."""
    examples, unfit = [], {}
    for name, read in waiting:
        try:
            example = example_of(read(), model, is_base, spec.max_eccentricity)
            if box is not None and not is_inside(example.binary, box):
                raise UnfitError("it is outside `parameters`")
            examples.append(example)
        except UnfitError as error:
            unfit[name] = str(error)
    # A simulator's runs come in no set order, and the folds must not depend on it.
    return sorted(examples, key=lambda x: x.binary.tolist()), unfit


def _check_enough(examples: Sequence[Example], lost: Mapping[str, str]) -> None:
    if len(examples) < FEWEST:
        text = f"training needs {FEWEST} waveforms, and {len(examples)} can be used."
        raise InputError(f"{text} {said.listed(lost, 5)}".strip())


def _check_distinct(examples: Sequence[Example], model: BinaryModel) -> None:
    """A copy would vouch for its twin, and so shrink the stated error."""
    points = points_in(box_of(model), np.array([x.binary for x in examples]))
    if pairs := sorted(KDTree(points).query_pairs(_REPEATED, np.inf)):
        twins = "; ".join(f"{examples[i].name} and {examples[j].name}" for i, j in pairs[:20])
        raise InputError(
            f"some simulations are of the same binary: {twins}{'; and more' * bool(pairs[20:])}. "
            "Keep the best of each, and name the others under `leave_out`."
        )


def _domain(examples: Sequence[Example], stated: Any, model: BinaryModel) -> np.ndarray:
    """As stated; or else what the runs span, out to the base's edges where they come close."""
    binaries, whole = np.array([x.binary for x in examples]), box_of(model)
    span, points = np.column_stack([binaries.min(0), binaries.max(0)]), points_in(whole, binaries)
    for name, column in zip(NAMES, points.T, strict=True):
        if np.ptp(column) < _NARROWEST or levels(column).max() < 2:
            raise InputError(f"the simulations need three or more values of {name}.")
    aim, reached = whole if stated is None else stated, points_in(whole, span.T).T
    gaps = (points_in(whole, aim.T).T - reached) * [-1, 1]
    is_close = gaps <= _REACH * np.ptp(reached, axis=1, keepdims=True)
    if stated is not None and not is_close.all():
        axis = np.argmin(is_close.all(axis=1))
        raise InputError(
            "the simulations have {} from {:.4g} to {:.4g}, and nothing is extrapolated. Narrow "
            "`parameters`.".format(NAMES[axis], *span[axis])
        )
    return np.where(is_close, aim, span)
