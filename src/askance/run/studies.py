"""The folder of a forecast or a comparison, which never takes the place of a fit."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from askance.errors import InputError, drawing
from askance.files import write_whole
from askance.run.folder import claimed


def check_folder(folder: Path, kind: str) -> None:
    """An earlier study of the same `kind` may be replaced, and nothing else."""
    if any((folder / name).exists() for name in ("result.nc", ".checkpoints")):
        raise InputError(
            f"{folder} holds a fit, which a {kind} never replaces. Give another --out."
        )
    try:
        is_own = json.loads((folder / "summary.json").read_text())["kind"] == kind
    except (OSError, ValueError, KeyError, TypeError):
        is_own = False
    for name in () if is_own else ("summary.json", "report.html"):
        if (folder / name).exists():
            raise InputError(f"{folder} holds a {name} that is not a {kind}'s. Give another --out.")


@contextmanager
def reserved(folder: Path | None, kind: str) -> Iterator[None]:
    if folder is None:
        yield
        return
    check_folder(folder, kind)
    with claimed(folder):
        check_folder(folder, kind)
        yield


def write_study(folder: Path, summary: Mapping[str, Any], page: Callable[[], str]) -> None:
    text = json.dumps(summary, indent=2, allow_nan=False) + "\n"
    # No moment may show the files of two different studies side by side.
    (folder / "report.html").unlink(missing_ok=True)
    write_whole(folder / "summary.json", text)
    with drawing(folder):
        write_whole(folder / "report.html", page())
