"""Fitting a Problem, and writing its three files."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from askance.errors import InputError, drawing
from askance.inference.findings import count
from askance.inference.posterior import solve
from askance.inference.problem import Problem
from askance.inference.result import Result
from askance.inference.result_file import load_result, write_result, write_summary
from askance.inference.sampling import herd_size
from askance.run.checkpoints import Checkpoints, fingerprint
from askance.run.folder import claimed
from askance.run.progress import progress_reports

_OF_OTHER_COMMANDS = ("summary.json", "report.html", "trials/campaign.json")


def fit(
    problem: Problem,
    seed: int = 0,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: bool = True,
    budget: bool = True,
) -> Result:
    """Sample the posterior. With `out`, write result.nc, summary.json and report.html there.

    An interrupted fit resumes from `out`, and a finished one is read back. The result of a
    different fit is replaced only with `overwrite`. `budget=False` skips the error budget.
    """
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise InputError(f"the seed must be a whole number, 0 or more, not {seed!r}.")
    seed = int(seed)
    herd_size(problem.target)
    if out is None:
        with progress_reports(progress) as report:
            return solve(problem, seed, {}, report, budget)

    folder, identity = Path(out), fingerprint(problem, seed, budget)
    with claimed(folder):
        checkpoints = Checkpoints(folder, identity)
        result = None if overwrite else _finished(folder, identity)
        if progress and (news := _news(result, checkpoints)):
            print(f"The fit in {folder} {news}.", file=sys.stderr)
        if result is None:
            with progress_reports(progress) as report:
                result = solve(problem, seed, checkpoints, report, budget)
            result = replace(result, record={**result.record, "fingerprint": identity})
            # No moment may show the files of two different fits side by side.
            for name in ("report.html", "summary.json"):
                (folder / name).unlink(missing_ok=True)
            write_result(result, folder / "result.nc")
            checkpoints.clear()
        elif not checkpoints.has_others:
            checkpoints.clear()
        write_summary(result, folder / "summary.json")
        if not (folder / "report.html").exists():
            with drawing(folder):
                from askance.report.page import write_report

                write_report(problem, result, folder / "report.html")
    return result


def _news(result: Result | None, checkpoints: Checkpoints) -> str:
    if result:
        return "is finished"
    if checkpoints:
        return f"goes on, with {count(len(checkpoints), 'run')} done"
    changed = "starts again: it was interrupted with other data, settings or seed"
    return changed if checkpoints.has_others else ""


def _finished(folder: Path, identity: str) -> Result | None:
    """The result of this very fit, if `folder` has it."""
    remedy = "Give another --out, or replace it with --overwrite."
    if not (folder / "result.nc").exists():
        if others := [x for x in _OF_OTHER_COMMANDS if (folder / x).exists()]:
            raise InputError(f"{folder} already holds a {others[0]}. {remedy}")
        return None
    try:
        result = load_result(folder)
    except InputError as error:
        raise InputError(f"{error} {remedy}") from None
    if result.record.get("fingerprint") != identity:
        raise InputError(
            f"{folder} holds the result of a fit with other data, settings or seed. {remedy}"
        )
    return result
