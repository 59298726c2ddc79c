"""Writing files whole or not at all, and identifying the files that were read."""

import errno
import glob
import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from askance.errors import InputError

LARGEST_TYPED_FILE = 1_000_000
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` only once it is complete."""
    if path.suffix == ".part":  # a draft already
        yield path
        return
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with needing_room(path):
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes | memoryview) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def needing_room(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise InputError(
            f"cannot write {path}: {os.strerror(error.errno)}. Make room, and give the same "
            "command again."
        ) from None


def discard_drafts(paths: Iterable[Path]) -> None:
    """Those that a killed process left. The caller holds a lock on `paths`."""
    for path in paths:
        for draft in path.parent.glob(f".{glob.escape(path.name)}.[0-9]*.part"):
            draft.unlink()


def named_path(name: str) -> Path:
    """With a leading ~ written out. Unlike Path's own method, this leaves a ~ that names nobody."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def read_typed(path: Path, kind: str) -> bytes:
    """The content of a file such as people type, which `kind` names."""
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_TYPED_FILE + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the file: {error.strerror}.") from None
    if len(content) > LARGEST_TYPED_FILE:
        raise InputError(f"{path}: the file is larger than 1 MB, so it is not {kind}.")
    return content


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()


def checksum_of(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()
