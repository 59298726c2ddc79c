"""The formats that simulations come in, and finding the files that a user means."""

import glob
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import h5py

from askance.errors import InputError, located, suggest
from askance.files import named_path
from askance.lightcurve.simulations import fiesta, hdf5, kasen, layout, possis, tables
from askance.lightcurve.simulations.grid import Grid, Options, joined

MOST_FILES = 200_000
_OPENING_BYTES = 65_536
_PROSE = ("readme", "licen", "citation")


class Format(NamedTuple):
    """`recognises` takes the names at the top of an HDF5 file, or the first lines of a text."""

    name: str
    is_hdf5: bool
    recognises: Callable[[Any], bool]
    read: Callable[[Path, Options], Grid]


FORMATS = (
    Format("fiesta's training data", True, fiesta.recognises, fiesta.read),
    Format("Kasen's spectra", True, kasen.recognises, kasen.read),
    Format("askance's HDF5 layout", True, layout.recognises, layout.read),
    Format("POSSIS's spectra", False, possis.recognises, possis.read),
    Format("UTF-8 tables with a column `time`", False, tables.recognises, tables.read),
)


def read_files(entries: Sequence[str], folder: Path, options: Options) -> Grid:
    """Each entry is a file, a folder or a pattern, relative to `folder`."""
    paths = {path.resolve(): path for entry in entries for path in matching_paths(entry, folder)}
    if len(paths) > MOST_FILES:
        raise InputError(f"simulations: {len(paths):,} files are over the limit of {MOST_FILES:,}.")
    named = {folder / named_path(entry) for entry in entries}
    prose = {x for x in paths.values() if x.name.lower().startswith(_PROSE)} - named
    formats = {path: None if path in prose else _format_of(path) for path in paths.values()}
    suffixes = {path.suffix for path, form in formats.items() if form}
    # A folder may hold a README. An unreadable file that is named like the others is a fault.
    others = [path for path, form in formats.items() if not form]
    for path in others:
        if path in named or not suffixes or (path.suffix in suffixes and path not in prose):
            raise InputError(
                f"{path}: is empty, damaged, or in none of the formats that can be read: "
                f"{'; '.join(form.name for form in FORMATS)}. See docs/training-inputs.md."
            )
    grids = []
    for path, form in formats.items():
        if form:
            with located(path):
                grids.append(form.read(path, options))
    unwanted = [name for name, formula in options.parameters.items() if formula is None]
    columns = dict.fromkeys(name for grid in grids for name in grid.columns)
    for name in unwanted:
        if name not in columns:
            raise InputError(
                f"parameters.{name}: there is no such column. {suggest(name, columns)}"
            )
    source = ", ".join(str(folder / entry) for entry in entries[:3]) + ", ..." * bool(entries[3:])
    grid = joined(source, grids, unwanted)
    if others:
        names = ", ".join(path.name for path in others[:5]) + ", ..." * bool(others[5:])
        return replace(grid, notes=(*grid.notes, f"Not simulations, and so not read: {names}."))
    return grid


def matching_paths(entry: str, folder: Path) -> list[Path]:
    pattern = named_path(entry)
    if (path := folder / pattern).is_file():
        return [path]
    if path.is_dir():
        found = list(path.iterdir())
    else:
        # Path.glob takes no absolute patterns.
        names = glob.glob(str(pattern), root_dir=folder, recursive=True)  # noqa: PTH207
        found = [folder / name for name in names]
    if files := sorted(x for x in found if x.is_file() and not x.name.startswith(".")):
        return files
    advice = "For folders within it, end with /**/*." if found else "Check the path."
    raise InputError(f"{path}: there are no files here. {advice}")


def _format_of(path: Path) -> Format | None:
    with located(path):
        try:
            with path.open("rb") as file:
                opening = file.read(_OPENING_BYTES)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}.") from None
        if opening.startswith(b"version https://git-lfs"):
            raise InputError("is a Git LFS pointer, not the data. Fetch it with `git lfs pull`.")
        if is_hdf5 := opening.startswith(b"\x89HDF") or h5py.is_hdf5(path):
            with hdf5.opened(path, is_checked=False) as content:
                clues = list(content)
        else:
            clues = opening.decode("utf-8-sig", "replace").splitlines()
    return next((x for x in FORMATS if x.is_hdf5 == is_hdf5 and x.recognises(clues)), None)
