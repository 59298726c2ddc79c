"""The files that a run reads, and their copies on a worker that shares no disk."""

import functools
import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

import askance
from askance.errors import InputError
from askance.files import checksum, checksum_of, needing_room, read_typed
from askance.run.yaml_file import read_yaml
from askance.user_modules import modules_beside


@dataclass(frozen=True)
class Parcel:
    """`files` are absolute paths on the client, each with its checksum."""

    files: tuple[tuple[Path, str], ...]
    installation: str

    @classmethod
    def of(cls, paths: Iterable[Path]) -> "Parcel":
        """With the modules that any Python file among `paths` imports from beside it."""
        paths = list(paths)
        for script in [path for path in paths if path.suffix == ".py"]:
            modules = modules_beside(script, read_typed(script, "a module"))
            paths += [module.path for module in modules if module.path.is_file()]
        try:
            files = {path.absolute(): checksum(path) for path in paths}
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}.") from None
        return cls(tuple(files.items()), installation())

    @property
    def paths(self) -> list[Path]:
        return [path for path, _ in self.files]

    def check_unchanged(self) -> None:
        for path, expected in self.files:
            if not path.is_file() or _checksum(path, _stamp(path)) != expected:
                raise _changed(path)

    def unpack(self, root: Path, contents: Sequence[bytes]) -> None:
        """Lay the files out under `root` as they lie on the client, so relative paths hold."""
        if installation() != self.installation:
            raise InputError(
                f"a worker has askance {installation()}, and this command {self.installation}. "
                "Install the same one everywhere."
            )
        for (path, expected), content in zip(self.files, contents, strict=True):
            if checksum_of(content) != expected:
                raise _changed(path)
            with needing_room(copy := under(root, path)):
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)


def under(root: Path, path: Path) -> Path:
    return root.joinpath(*Path(os.path.normpath(path)).parts[1:])


def moved(settings: Any, root: Path, home: Path) -> Any:
    """`settings` with each absolute path put under `root`. `home` is the client's."""
    if isinstance(settings, Mapping):
        return {key: moved(value, root, home) for key, value in settings.items()}
    if isinstance(settings, list):
        return [moved(value, root, home) for value in settings]
    if (
        isinstance(settings, str)
        and (path := home / settings[2:] if settings[:2] == "~/" else Path(settings)).is_absolute()
    ):
        return str(under(root, path))
    return settings


def move_within(root: Path, home: Path) -> None:
    """Do the same inside the YAML files under `root`."""
    for path in [*root.rglob("*.yaml"), *root.rglob("*.yml")]:
        if (settings := read_yaml(path)) != (there := moved(settings, root, home)):
            path.write_text(yaml.safe_dump(there, sort_keys=False), encoding="utf-8")


@functools.cache
def installation() -> str:
    """The version, with a checksum of the built-in models."""
    return f"{askance.__version__} with models {own_checksum('*/builtin/*.*')}"


def own_checksum(pattern: str) -> str:
    """Of some of askance's files."""
    files = sorted(Path(askance.__file__).parent.glob(pattern))
    return hashlib.sha256("".join(map(checksum, files)).encode()).hexdigest()[:12]


def _changed(path: Path) -> InputError:
    return InputError(f"{path} changed while it was in use. Put it back, or start again.")


def _stamp(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size


@functools.lru_cache(maxsize=8192)
def _checksum(path: Path, stamp: tuple[int, int, int]) -> str:
    return checksum(path)
