"""Fitting many run files, each to a folder of its own."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from askance.errors import InputError, ReportError
from askance.files import named_path, write_whole
from askance.parallel import Crashed, Pool
from askance.run.folder import RESULTS, claimed
from askance.run.loading import load_run
from askance.run.parcel import Parcel, move_within, under
from askance.run.yaml_file import read_yaml
from askance.user_code import explain


@dataclass(frozen=True)
class Job:
    """A `parcel` is for a worker without this disk. It has any earlier result, too."""

    run: Path
    out: Path
    seed: int
    overwrite: bool
    home: Path
    parcel: Parcel | None


class Fitted(NamedTuple):
    """`text` is the verdict, or why there is none. `files` are for the client to write."""

    text: str
    converged: bool = False
    failed: bool = False
    files: Mapping[str, bytes] = {}


def folders_of(runs: Sequence[Path], out: Path | None) -> dict[Path, Path]:
    """`out/RUN` for each run file, or else `RUN-result` as for a single fit."""
    owners: dict[str, Path] = {}
    for run in runs:
        # Some file systems ignore case.
        if (name := run.stem.casefold()) in owners:
            raise InputError(f"{owners[name]} and {run} would share a folder. Rename one.")
        owners[name] = run
    return {run: out / run.stem if out else Path(f"{run.stem}-result") for run in runs}


def fit_batch(
    folders: Mapping[Path, Path],
    seed: int,
    pool: Pool,
    overwrite: bool = False,
    say: Callable[[str], None] = lambda text: None,
) -> dict[Path, Fitted]:
    """`folders` are by run file. One that fails does not stop the others."""
    pool.check()
    jobs = {}
    for run, out in folders.items():
        parcel = None
        if pool.scheduler:
            # A folder that cannot take the result is better known before the work.
            with claimed(out):
                earlier = [out / x for x in RESULTS if (out / x).exists() and not overwrite]
                parcel = Parcel.of([run, *_named_files(read_yaml(run), run.parent), *earlier])
        jobs[Job(run.absolute(), out.absolute(), seed, overwrite, Path.home(), parcel)] = run
    results = {}
    with pool.at_most(len(jobs)).started() as workers:
        for job, fitted in workers.spread(
            _attempt, list(jobs), files=lambda x: x.parcel.paths if x.parcel else (), say=say
        ):
            if isinstance(fitted, Crashed):
                fitted = Fitted("its process died", failed=True)
            try:
                _bring_back(job, fitted.files)
            except InputError as error:
                fitted = Fitted(str(error), failed=True)
            results[jobs[job]] = fitted._replace(files={})
            say(f"{jobs[job]}: {'FAILED: ' * fitted.failed}{fitted.text}")
    return {run: results[run] for run in folders}


def _named_files(settings: Any, folder: Path) -> Iterator[Path]:
    """Found without loading the run, which for strain is much of the work."""
    if isinstance(settings, Mapping | list):
        for value in settings.values() if isinstance(settings, Mapping) else settings:
            yield from _named_files(value, folder)
    elif isinstance(settings, str):
        stem, is_function, _ = settings.rpartition(".py:")
        try:
            path = folder / named_path(f"{stem}.py" if is_function else settings)
            if path.is_file():
                yield path
        except OSError:  # text that cannot be a path
            return


def _attempt(job: Job, *contents: bytes) -> Fitted:
    with tempfile.TemporaryDirectory(prefix="askance-") as root:
        try:
            return _fit(job, Path(root), contents)
        except (Exception, SystemExit) as error:
            reason = str(error) if isinstance(error, InputError) else explain(error, "")
            return Fitted(reason.replace(root, ""), failed=True)


def _fit(job: Job, root: Path, contents: Sequence[bytes]) -> Fitted:
    from askance.run.fitting import fit

    if job.parcel is None:
        problem, out = load_run(job.run), job.out
    else:
        job.parcel.unpack(root, contents)
        move_within(root, job.home)
        problem, out = load_run(under(root, job.run)), under(root, job.out)
        # The record is of the client's files, and not of these copies.
        inputs = _without(root, problem.inputs) | {job.run.name: dict(job.parcel.files)[job.run]}
        problem = replace(problem, inputs=inputs, record=_without(root, problem.record))
    try:
        result = fit(problem, job.seed, out=out, overwrite=job.overwrite, progress=False)
        fitted = Fitted(result.verdict, result.converged)
    except ReportError as error:
        fitted = Fitted(str(error).replace(str(root), ""), failed=True)
    written = [name for name in RESULTS if job.parcel and (out / name).exists()]
    return fitted._replace(files={name: (out / name).read_bytes() for name in written})


def _without(root: Path, record: Any) -> Any:
    if isinstance(record, Mapping):
        return {_without(root, key): _without(root, value) for key, value in record.items()}
    if isinstance(record, list):
        return [_without(root, value) for value in record]
    return record.replace(str(root), "") if isinstance(record, str) else record


def _bring_back(job: Job, files: Mapping[str, bytes]) -> None:
    if job.parcel is None or not files:
        return
    with claimed(job.out):
        present = Parcel.of(job.out / name for name in RESULTS if (job.out / name).exists())
        if not job.overwrite and set(present.files) - set(job.parcel.files):
            raise InputError(f"another fit wrote to {job.out} meanwhile, and is left as it is.")
        # No moment may show the files of two different fits side by side.
        for name in RESULTS[1:]:
            (job.out / name).unlink(missing_ok=True)
        for name, content in files.items():
            write_whole(job.out / name, content)
