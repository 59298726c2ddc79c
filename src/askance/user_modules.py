"""The modules beside a user's file that it imports, carried as text so that any worker has them."""

import ast
import site
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from askance.files import read_typed

# Whoever holds this keeps their own modules in force.
SWITCHING = threading.RLock()


class Module(NamedTuple):
    """A package with no __init__.py has that path all the same, and no text."""

    name: str
    path: Path
    text: bytes


def modules_beside(path: Path, text: bytes) -> tuple[Module, ...]:
    """What the file imports from its own folder, however indirectly. Installed packages win."""
    found: dict[str, Module] = {}
    waiting = list(_imports(text, ""))
    while waiting:
        parts = waiting.pop().split(".")
        if ".".join(parts) in found or not _file_of(path.parent, parts) or _is_installed(parts[0]):
            continue
        for depth in range(1, len(parts) + 1):
            if (name := ".".join(parts[:depth])) in found:
                continue
            if file := _file_of(path.parent, parts[:depth]):
                found[name] = Module(name, file, content := read_typed(file, "a module"))
                is_package = file.name == "__init__.py"
                waiting += _imports(content, name if is_package else name.rpartition(".")[0])
            else:
                found[name] = Module(name, path.parent.joinpath(*parts[:depth], "__init__.py"), b"")
    return tuple(sorted(found.values()))


class Importer(MetaPathFinder, Loader):
    """Supplies modules from their text, where Python would keep an earlier one of the same name."""

    def __init__(self, modules: Sequence[Module]) -> None:
        self._modules = {module.name: module for module in modules}
        self._loaded: dict[str, ModuleType] = {}

    def activate(self) -> None:
        """In place of any other. It stays on, since a function may import when it is called."""
        with SWITCHING:
            if self in sys.meta_path:
                return
            for other in [x for x in sys.meta_path if isinstance(x, Importer)]:
                sys.meta_path.remove(other)
                other._loaded = other._withdraw()
            self._withdraw()
            sys.modules.update(self._loaded)
            sys.meta_path.insert(0, self)

    def _withdraw(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in self._modules if name in sys.modules}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if (module := self._modules.get(name)) is None:
            return None
        folders = [str(module.path.parent)] if module.path.name == "__init__.py" else None
        return spec_from_file_location(
            name, module.path, loader=self, submodule_search_locations=folders
        )

    def exec_module(self, module: ModuleType) -> None:
        _, path, text = self._modules[module.__name__]
        run_text(text, path, module)


def run_text(text: bytes, path: Path, module: ModuleType) -> None:
    """Cached bytecode can miss an edit made within one second."""
    exec(compile(text, path, "exec"), vars(module))  # noqa: S102


def _imports(text: bytes, package: str) -> Iterator[str]:
    """Every name that may be a module's."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):  # running it will say what is wrong
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
        else:
            continue
        for parts in (name.split(".") for name in names):
            yield from (".".join(parts[: depth + 1]) for depth in range(len(parts)))


def _file_of(folder: Path, parts: Sequence[str]) -> Path | None:
    stem = folder.joinpath(*parts)
    return next((x for x in (stem / "__init__.py", stem.with_suffix(".py")) if x.is_file()), None)


def _is_installed(name: str) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return name in (*sys.stdlib_module_names, "askance") or bool(
        PathFinder.find_spec(name, folders)
    )
