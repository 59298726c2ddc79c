"""Guards for HDF5 files, in which a few bytes can claim terabytes or point at other files."""

import io
import math
import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from askance.errors import InputError
from askance.files import write_whole

MOST_BYTES = 4_000_000_000
LARGEST_CHUNK = 1_000_000_000
_HEAP = b"GCOL\x01\0\0\0"
# Bytes at each end of a file. A large one has its arrays between them.
_SEARCHED = 16_000_000
# What h5py, and code that trusts a file's layout, raise for a damaged one.
DAMAGE = (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError, OverflowError)


def open_hdf5(path: Path, locking: bool | None = None) -> h5py.File:
    """For reading. Raises OSError for a damaged file."""
    if h5py.is_hdf5(path):
        with (
            path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            tail = max(len(content) - _SEARCHED, _SEARCHED)
            for start in (0, tail):
                end = start + _SEARCHED
                while (start := content.find(_HEAP, start, end) + 1) > 0:
                    _check_heap(content, start - 1)
    return h5py.File(path, "r", locking=locking)


def _check_heap(content: mmap.mmap, start: int) -> None:
    """The HDF5 library never returns from a heap of texts in which an entry has no length."""
    end = min(start + int.from_bytes(content[start + 8 : start + 16], "little"), len(content))
    place = start + 16
    while place + 16 <= end:
        index, size = struct.unpack_from("<H6xQ", content, place)
        # Entry 0 is the free space, whose size includes its header.
        if not (step := (16 + size + -size % 8) % 2**64 if index else size):
            raise OSError("its texts have been overwritten")
        place += step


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
    total, groups, seen = 0, [file], {file.id}
    for group in groups:
        for name in group:
            if isinstance(group.get(name, getlink=True), h5py.ExternalLink):
                raise link_refused(name)
            # Each name of an array counts, since each is read.
            if isinstance(item := group.get(name), h5py.Dataset):
                check_dataset(item)
                _check_chunks(item)
                total += size_in_bytes(item)
            elif isinstance(item, h5py.Group) and item.id not in seen:
                seen.add(item.id)
                groups.append(item)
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


def _check_chunks(dataset: h5py.Dataset) -> None:
    """The HDF5 library crashes on a chunk that is shorter than its checksum."""
    if dataset.fletcher32 and dataset.id.chunk_iter(lambda chunk: chunk.size < 4 or None):
        raise OSError(f"the index of {dataset.name} has been overwritten")


def size_in_bytes(dataset: h5py.Dataset) -> int:
    """h5py's own `nbytes` can overflow."""
    return math.prod(dataset.shape or ()) * dataset.dtype.itemsize


def link_refused(name: str) -> InputError:
    return InputError(
        f"`{name}` is a link to data elsewhere, and links are not followed. Copy the data into "
        "this file, or name the file that holds them."
    )
