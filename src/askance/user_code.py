"""Running a function from a file that the user named, here or on a worker without that file."""

import functools
import hashlib
import inspect
import marshal
import sys
import traceback
import types
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from askance.errors import InputError, suggest
from askance.files import checksum_of, read_typed
from askance.user_modules import SWITCHING, Importer, Module, modules_beside, run_text


@dataclass(frozen=True)
class Source:
    """The function `name` in the file at `path`, whose content is `text`."""

    text: bytes
    path: Path
    name: str
    modules: tuple[Module, ...]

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
        text = read_typed(path, "a module")
        return cls(text, path, name.strip(), modules_beside(path, text))

    @property
    def checksum(self) -> str:
        return checksum_of(self.text)

    def describe(self) -> dict[str, Any]:
        modules = {module.name: checksum_of(module.text) for module in self.modules}
        return {"checksum": self.checksum} | ({"modules": modules} if modules else {})

    def load(self) -> Callable:
        """Run the file, and the modules beside it, afresh."""
        importer, function = self._run()

        @functools.wraps(function, updated=())
        def with_its_modules(*arguments: Any) -> Any:
            with SWITCHING:
                importer.activate()
                return function(*arguments)

        return with_its_modules if self.modules else function

    def _run(self) -> tuple[Importer, Callable]:
        module = types.ModuleType(f"askance_user_{self.checksum[-12:]}")
        module.__file__, sys.modules[module.__name__] = str(self.path), module
        (importer := Importer(self.modules)).activate()
        try:
            run_text(self.text, self.path, module)
        except Exception as error:
            reason = explain(error, str(self.path))
            raise InputError(f"{self.path} failed to load: {reason}") from None
        functions = {key: x for key, x in vars(module).items() if callable(x)}
        if self.name not in functions:
            hint = suggest(self.name, functions)
            raise InputError(f"{self.path} has no function {self.name!r}. {hint}")
        return importer, functions[self.name]

    def __call__(self, *arguments: Any) -> Any:
        """As a simulator, whose runs are too long to hold a lock through."""
        importer, function = _loaded_as_script(self)
        importer.activate()
        return function(*arguments)


@functools.lru_cache(maxsize=4)
def _loaded_as_script(source: Source) -> tuple[Importer, Callable]:
    """A simulator may import compiled code from beside it."""
    if (folder := str(source.path.parent.resolve())) not in sys.path:
        sys.path.append(folder)
    return source._run()


def identity(function: Callable) -> str:
    """Changes when a function's code does, or that of a module beside it which it imports."""
    if isinstance(function, Source):
        return f"{function.checksum}:{function.name}{_digests(function.modules)}"
    from dask.base import tokenize

    inner = inspect.unwrap(getattr(function, "func", function))
    code = getattr(inner, "__code__", None)
    # A function from a module is known to `tokenize` by its name alone.
    parts = [tokenize(function, code and marshal.dumps(code, 2))]
    if (path := Path(getattr(inspect.getmodule(inner), "__file__", None) or "")).suffix == ".py":
        parts += [tokenize(text := path.read_bytes()), _digests(modules_beside(path, text))]
    return ":".join(parts)


def _digests(modules: tuple[Module, ...]) -> str:
    return "".join(hashlib.sha256(module.text).hexdigest() for module in modules)


def explain(error: BaseException, filename: str) -> str:
    """An exception in one line, with the line of `filename` that it came through."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == filename]
    message = str(error).strip().partition("\n")[0].rstrip(".")
    return f"{f'line {lines[-1]}: ' if lines else ''}{type(error).__name__}: {message}"
