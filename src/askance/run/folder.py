"""An output folder, which one command at a time may write to."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from askance.errors import InputError
from askance.files import discard_drafts

RESULTS = ("result.nc", "summary.json", "report.html")


@contextmanager
def claimed(
    folder: Path, name: str = ".lock", rival: str = "", files: Sequence[str] = RESULTS
) -> Iterator[None]:
    """The sole right to write `files` in `folder`. It ends with the process, however that ends."""
    lock, rival = FileLock(folder / name, blocking=False), rival or f"another fit is using {folder}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"{rival}. Wait, or give another --out.") from None
    except OSError as error:
        raise InputError(
            f"cannot write to {folder}: {error.strerror}. Give another --out."
        ) from None
    try:
        discard_drafts(folder / file for file in files)
        yield
    finally:
        lock.release()
