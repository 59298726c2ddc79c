"""Giving an error the file and line of the setting that caused it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from askance.errors import InputError
from askance.run.schema import RunFile, place


@contextmanager
def placed(path: Path, run: RunFile) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(_with_place(str(error), path, run)) from None


def _with_place(message: str, path: Path, run: RunFile) -> str:
    """Messages start with the keys that they are about, which say where to look."""
    first, *rest = message.split(": ")
    section, _, key = first.partition(".")
    if section not in RunFile.model_fields:
        return f"{path}: {message}"
    keys = [section, key, *rest[:-1]] if key else [section, *rest[:-1]]
    keys += re.findall(r"unknown key '(.+?)'", message)
    if section == "systematics" and isinstance(run.systematics, str):
        file = path.parent / run.systematics
        if file.is_file() and str(file) not in message:
            return f"{place(file, keys[1:])}: {': '.join(rest)}"
    if section == "priors" and keys[1:] and keys[1] not in run.priors and "file" in run.priors:
        files = run.priors["file"]
        names = ", ".join(map(str, files)) if isinstance(files, list) else files
        # Lines to paste come last, and must stay as they are.
        head, newline, tail = message.partition("\n")
        hint = f"Priors under the run file's `priors` override those in {names}."
        message = f"{head} {hint}{newline}{tail}"
    return f"{place(path, keys)}: {message}"
