"""Many fits to simulated data, with several error settings side by side."""

import os
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from askance.errors import InputError, located
from askance.inference.coverage import Coverage
from askance.inference.findings import Finding, count
from askance.parallel import Crashed, Pool
from askance.run.parcel import Parcel
from askance.run.schema import read_run_file
from askance.run.studies import reserved, write_study
from askance.run.trials import experiment
from askance.run.trials.ledger import REMEDY, Entry, Ledger, digest
from askance.run.trials.settings import settings_of
from askance.run.trials.simulating import whole_number
from askance.run.trials.working import Plan, Task, failure, run_trial
from askance.run.yaml_file import read_yaml

# A setting that fails this often before it works once has a fault, and not bad luck.
_HOPELESS = 12
MOST_TRIALS = 100_000
_LINES_OF_PROGRESS = 20

Say = Callable[[str], None]
Entries = dict[str, dict[int, Entry]]


class _Changed(InputError):
    """The stored trials are not those that this command would fit."""


def coverage(
    run: str | Path,
    trials: int,
    *,
    out: str | Path | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Coverage:
    """Fit `trials` simulated data sets with each setting under the run file's `coverage`.

    With `out`, each trial is kept as it finishes, and summary.json and report.html are written.
    """
    path, folder = Path(run), None if out is None else Path(out)
    trials, seed = whole_number(trials, "the number of trials", 1), whole_number(seed, "the seed")
    if trials > MOST_TRIALS:
        raise InputError(f"a campaign takes up to {MOST_TRIALS:,} trials, not {trials:,}.")
    (pool := Pool(workers, scheduler)).check()
    say: Say = partial(print, file=sys.stderr, flush=True) if progress else lambda text: None
    given = read_run_file(path)
    settings, home = settings_of(given, path), path.parent.absolute()
    with located(path):
        source = experiment.experiment_of(given, home)
        files = source.files()
        parcel = Parcel.of(files.values())
        families = [source.family(seed, index) for index in range(trials)]
    described = {key: value for key, value in read_yaml(path).items() if key != "coverage"}
    by_path = dict(parcel.files)
    checksums = {name: by_path[file.absolute()] for name, file in files.items()}
    named = {file.absolute() for file in files.values()}
    checksums |= {os.path.relpath(x, home): own for x, own in parcel.files if x not in named}
    plan = Plan(os.urandom(8).hex(), described, home, Path.home(), parcel, seed, settings)
    identity = {
        "run file": digest(described),
        "set of input files": checksums,
        "seed": seed,
        "version of askance": parcel.installation,
    }
    with reserved(folder, "campaign"):
        ledger = Ledger(folder, identity, overwrite)
        say(source.describe())
        try:
            entries = _complete(plan, families, ledger, pool, say)
        except _Changed:
            if not overwrite:
                raise
            ledger.clear()
            entries = _complete(plan, families, ledger, pool, say)
        result = Coverage(
            {label: [entries[label][i].outcome for i in range(trials)] for label in settings},
            {
                "name": path.stem,
                "experiment": source.describe(),
                "run": described,
                "settings": settings,
                "seed": seed,
                "askance": parcel.installation,
                "input_checksums": checksums,
                "trial_files": {x: f"trials/{digest(settings[x])}.jsonl" for x in settings},
            },
            [source.case(seed, index) for index in range(trials)],
            {label: _caveats(entries[label], trials) for label in settings},
        )
        if folder is not None:
            from askance.report.coverage import coverage_page

            write_study(folder, result.summary(), partial(coverage_page, result))
        ledger.finish()
    return result


def _complete(
    plan: Plan, families: list[Hashable], ledger: Ledger, pool: Pool, say: Say
) -> Entries:
    """Every trial of every setting. Failed ones are not kept, so the next command tries again."""
    entries = {label: ledger.read(setting) for label, setting in plan.settings.items()}
    probes = [Task(label, min(kept), True) for label, kept in entries.items() if kept]
    order = {family: place for place, family in enumerate(dict.fromkeys(families))}
    tasks = [Task(x, i) for x in entries for i in range(len(families)) if i not in entries[x]]
    tasks.sort(key=lambda task: order[families[task.trial]])
    total = len(entries) * len(families)
    if probes:
        say(f"The campaign goes on, with {total - len(tasks)} of {count(total, 'fit')} done.")

    with pool.at_most(max(len(tasks), len(probes))).started() as workers:

        def results(tasks: list[Task]) -> Iterator[tuple[Task, Entry]]:
            for task, entry in workers.spread(
                partial(run_trial, plan),
                tasks,
                group=lambda x: x if x.only_probes else (families[x.trial], x.label),
                files=lambda task: plan.parcel.paths if pool.scheduler else (),
                say=say,
            ):
                if not pool.scheduler:
                    plan.parcel.check_unchanged()
                yield task, failure("its process died") if isinstance(entry, Crashed) else entry

        for task, entry in results(probes):
            _check_same(task, entries[task.label][task.trial], entry)
        for done, (task, entry) in enumerate(results(tasks), total - len(tasks) + 1):
            entries[task.label][task.trial] = entry
            if entry.outcome.status == "failed":
                say(f"Trial {task.trial} failed with {task.label}: {entry.outcome.reason}")
                _check_hope(task.label, entries[task.label], families)
            else:
                ledger.add(plan.settings[task.label], task.trial, entry)
            if done * _LINES_OF_PROGRESS // total > (done - 1) * _LINES_OF_PROGRESS // total:
                say(f"Fitted {done} of {total}")
    for label, kept in entries.items():
        _check_hope(label, {i: kept[i] for i in range(len(families))}, families)
    return entries


def _caveats(entries: dict[int, Entry], trials: int) -> Sequence[Finding]:
    """Those of the first trial that was fitted."""
    return next(entries[i].caveats for i in range(trials) if entries[i].outcome.status != "failed")


def _check_same(task: Task, old: Entry, new: Entry) -> None:
    start = f"trial {task.trial} with {task.label}"
    if new.outcome.status == "failed":
        raise _Changed(f"{start} worked before, and now fails: {new.outcome.reason}")
    if not np.allclose(old.probe, new.probe, rtol=1e-5, atol=1e-3):
        raise _Changed(
            f"{start} has another likelihood than when it was fitted, so a model, or something "
            f"that it reads, has changed. {REMEDY}"
        )


def _check_hope(label: str, entries: dict[int, Entry], families: list[Hashable]) -> None:
    if any(entry.outcome.status != "failed" for entry in entries.values()):
        return
    met = {families[index] for index in entries}
    if len(entries) >= min(_HOPELESS, len(families)) and len(met) >= min(2, len(set(families))):
        raise InputError(
            f"with {label}, none of {count(len(entries), 'trial')} could be fitted. In trial "
            f"{min(entries)}: {entries[min(entries)].outcome.reason}"
        )
