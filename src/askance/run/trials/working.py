"""A trial as a worker runs it."""

import tempfile
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from askance.errors import InputError
from askance.inference.coverage_fit import fit_trial, probe
from askance.inference.coverage_tally import Outcome
from askance.run.parcel import Parcel, move_within, moved, under
from askance.run.schema import RunFile
from askance.run.trials import experiment
from askance.run.trials.ledger import Entry
from askance.user_code import explain


@dataclass(frozen=True)
class Plan:
    """`token` is new for each command, so that no worker uses what an earlier one loaded."""

    token: str
    run: Mapping[str, Any]
    folder: Path
    home: Path
    parcel: Parcel
    seed: int
    settings: Mapping[str, Mapping[str, Any]]


class Task(NamedTuple):
    """A task that `only_probes` builds its trial, and does not fit it."""

    label: str
    trial: int
    only_probes: bool = False


class _Opened(NamedTuple):
    experiment: experiment.Experiment
    copies: tempfile.TemporaryDirectory | None


# Two, since campaigns may take turns on one cluster.
_KEPT = 2
_opened: dict[str, _Opened] = {}
_lock = threading.Lock()


def failure(reason: str) -> Entry:
    return Entry(Outcome("failed", reason, {}), [])


def run_trial(plan: Plan, task: Task, *contents: bytes) -> Entry:
    """`contents` are those of the parcel's files, if they must be read from copies."""
    with _lock:
        opened = _opened.pop(plan.token) if plan.token in _opened else _open(plan, contents)
        _opened[plan.token] = opened
        for token in list(_opened)[:-_KEPT]:
            del _opened[token]
    try:
        with _lock:
            trial = opened.experiment.trial(plan.seed, task.trial, plan.settings[task.label])
        if task.only_probes:
            return Entry(Outcome("converged", "", {}), probe(trial.problem))
        caveats = [x for x in trial.problem.notes if x.level != "note"]
        return Entry(fit_trial(*trial, (plan.seed, task.trial)), probe(trial.problem), caveats)
    except (Exception, SystemExit) as error:
        reason = str(error) if isinstance(error, InputError) else explain(error, "")
        return failure(reason.replace(opened.copies.name, "") if opened.copies else reason)


def _open(plan: Plan, contents: tuple[bytes, ...]) -> _Opened:
    run, folder, copies = plan.run, plan.folder, None
    if plan.parcel.files and not contents:
        plan.parcel.check_unchanged()
    else:
        copies = tempfile.TemporaryDirectory(prefix="askance-")
        plan.parcel.unpack(root := Path(copies.name), contents)
        move_within(root, plan.home)
        run, folder = moved(run, root, plan.home), under(root, folder)
        folder.mkdir(parents=True, exist_ok=True)
    return _Opened(experiment.experiment_of(RunFile.model_validate(run), folder), copies)
