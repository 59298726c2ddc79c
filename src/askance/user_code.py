"""Running a function from a file that the user named, here or on a worker without that file."""

import functools
import hashlib
import inspect
import marshal
import re
import sys
import traceback
import types
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from askance.errors import InputError, suggest


@dataclass(frozen=True)
class Source:
    """The function `name` in the file at `path`, whose content is `text`."""

    text: bytes
    path: Path
    name: str

    @classmethod
    def named(cls, reference: object, folder: Path) -> "Source | None":
        """From `file.py:function`, or None if `reference` is something else."""
        file, separator, name = str(reference).rpartition(".py:")
        if not separator:
            if str(reference).endswith(".py"):
                raise InputError(f"name the function too, as in {reference}:function.")
            return None
        if not (path := folder / f"{file}.py").is_file():
            raise InputError(f"there is no file {path}.")
        return cls(path.read_bytes(), path, name.strip())

    @property
    def checksum(self) -> str:
        return "sha256:" + hashlib.sha256(self.text).hexdigest()

    def load(self) -> Callable:
        """Run the file, from its text: cached bytecode can miss an edit made within one second."""
        module = types.ModuleType(f"askance_user_{self.checksum[-12:]}")
        module.__file__, sys.modules[module.__name__] = str(self.path), module
        try:
            exec(compile(self.text, self.path, "exec"), vars(module))  # noqa: S102
        except Exception as error:
            reason = explain(error, str(self.path))
            raise InputError(f"{self.path} failed to load: {reason}") from None
        functions = {key: x for key, x in vars(module).items() if callable(x)}
        if self.name not in functions:
            hint = suggest(self.name, functions)
            raise InputError(f"{self.path} has no function {self.name!r}. {hint}")
        return functions[self.name]

    def __call__(self, *arguments: Any) -> Any:
        return _loaded_as_script(self)(*arguments)


@functools.lru_cache(maxsize=4)
def _loaded_as_script(source: Source) -> Callable:
    """A simulator often imports the files beside it."""
    if (folder := str(source.path.parent.resolve())) not in sys.path:
        sys.path.append(folder)
    return source.load()


def identity(function: Callable) -> str:
    """Changes when a function's code does, or that of a file beside it which it imports."""
    if isinstance(function, Source):
        return f"{function.checksum}:{function.name}" + _imported(
            function.text, function.path, set()
        )
    from dask.base import tokenize

    inner = inspect.unwrap(getattr(function, "func", function))
    code = getattr(inner, "__code__", None)
    # A function from a module is known to `tokenize` by its name alone.
    parts = [tokenize(function, code and marshal.dumps(code, 2))]
    if (path := Path(getattr(inspect.getmodule(inner), "__file__", None) or "")).suffix == ".py":
        parts += [tokenize(text := path.read_bytes()), _imported(text, path, set())]
    return ":".join(parts)


def _imported(text: bytes, path: Path, seen: set[Path]) -> str:
    checksums = []
    for name in re.findall(rb"^\s*(?:from|import)\s+(\w+)", text, re.MULTILINE):
        if (other := path.with_name(f"{name.decode()}.py")).is_file() and other not in seen:
            seen.add(other)
            checksums += [hashlib.sha256(other.read_bytes()).hexdigest()]
            checksums += [_imported(other.read_bytes(), other, seen)]
    return "".join(checksums)


def explain(error: BaseException, filename: str) -> str:
    """An exception in one line, with the line of `filename` that it came through."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == filename]
    message = str(error).strip().partition("\n")[0].rstrip(".")
    return f"{f'line {lines[-1]}: ' if lines else ''}{type(error).__name__}: {message}"
