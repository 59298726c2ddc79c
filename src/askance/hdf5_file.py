"""Guards for HDF5 files, in which a few bytes can claim terabytes or point at other files."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from askance.errors import InputError
from askance.files import write_whole

MOST_BYTES = 4_000_000_000
LARGEST_CHUNK = 1_000_000_000
# What h5py, and code that trusts a file's layout, raise for a damaged one.
DAMAGE = (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError, OverflowError)


@contextmanager
def assembled(path: Path) -> Iterator[io.BytesIO]:
    """Memory to make a file in. The HDF5 library can crash if a disk fills under it."""
    yield (image := io.BytesIO())
    write_whole(path, image.getbuffer())


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """For making sense of a file that askance wrote, which `kind` names."""
    try:
        yield
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(
            f"{path} cannot be read as {kind}: {str(error)[:300].rstrip('.')}. If it is one, it "
            "may be cut short or damaged: copy or make it again."
        ) from None


def check_version(path: Path, file: h5py.File, newest: int) -> None:
    if (version := file.attrs["format_version"].item()) > newest:
        raise InputError(
            f"{path} has format version {version}, and this askance reads up to {newest}. "
            "Upgrade askance."
        )


def check_contents(file: h5py.File, most_bytes: float = MOST_BYTES) -> None:
    """For a file that is read whole, or with no limit, for one that is read in parts."""
    links: dict[str, object] = {}
    file.visititems_links(links.__setitem__)
    total = 0
    for name, link in links.items():
        if isinstance(link, h5py.ExternalLink):
            raise link_refused(name)
        if isinstance(link, h5py.HardLink) and isinstance(item := file[name], h5py.Dataset):
            check_dataset(item)
            total += size_in_bytes(item)
    check_total(total, most_bytes)


def check_total(total: int, most_bytes: float = MOST_BYTES) -> None:
    if total > most_bytes:
        raise InputError(
            f"its arrays take {total:,} bytes, over the limit of {most_bytes:,.0f}. It may be "
            "damaged."
        )


def check_dataset(dataset: h5py.Dataset) -> None:
    name = dataset.name.lstrip("/")
    if dataset.is_virtual or dataset.external:
        raise link_refused(name)
    # Reading one value unpacks its whole chunk.
    if math.prod(dataset.chunks or ()) * dataset.dtype.itemsize > LARGEST_CHUNK:
        raise InputError(
            f"the chunks of `{name}` are over the limit of {LARGEST_CHUNK:,} bytes. Write it in "
            "smaller ones."
        )


def size_in_bytes(dataset: h5py.Dataset) -> int:
    """h5py's own `nbytes` can overflow."""
    return math.prod(dataset.shape or ()) * dataset.dtype.itemsize


def link_refused(name: str) -> InputError:
    return InputError(
        f"`{name}` is a link to data elsewhere, and links are not followed. Copy the data into "
        "this file, or name the file that holds them."
    )
