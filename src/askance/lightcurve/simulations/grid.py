"""Simulations as a reader finds them, before any check, and what a user may tell a reader."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from askance.errors import InputError

FEWEST_SIMULATIONS = 12
MOST_ROWS = 1_000_000
MOST_PARAMETERS = 32
MOST_ALONG_AXIS = 100_000
MOST_VALUES_A_ROW = 5_000_000
MOST_VALUES = 20_000_000_000

# Files that hold one axis in single precision, or to six digits, still agree.
_SAME_AXIS = 2e-5


@dataclass(frozen=True)
class Options:
    """The keys of a spec that bear on reading, under the same names."""

    units: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, object] = field(default_factory=dict)
    file_names: str | None = None
    bands: Sequence[str] | None = None
    band_names: Mapping[str, str] = field(default_factory=dict)
    wavelength_range: Sequence[float] | None = None
    time_spacing: str | None = None
    viewing_angle: str | None = None
    drop_invalid: bool = False


@dataclass(frozen=True, eq=False)
class Grid:
    """As a Library and in its units, but the axes are in any order and `read` may give NaN.

    `usual` maps a column to the name and the formula that it takes unless the user gives others.
    """

    source: str
    columns: Mapping[str, np.ndarray]
    labels: np.ndarray
    times: np.ndarray
    read: Callable[[np.ndarray], np.ndarray]
    wavelength_edges: np.ndarray | None = None
    wavelengths: np.ndarray | None = None
    bands: tuple[str, ...] | None = None
    usual: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    cite: str = ""
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def channels(self) -> int:
        if self.wavelength_edges is not None:
            return len(self.wavelength_edges) - 1
        return len(self.bands or ()) if self.wavelengths is None else len(self.wavelengths)


def check_size(rows: int, times: int, channels: int) -> None:
    for size, limit, what in (
        (rows, MOST_ROWS, "rows"),
        (times, MOST_ALONG_AXIS, "times"),
        (channels, MOST_ALONG_AXIS, "wavelengths"),
        (times * channels, MOST_VALUES_A_ROW, "values in each row"),
        (rows * times * channels, MOST_VALUES, "values in all"),
    ):
        if size > limit:
            raise InputError(f"has {size:,} {what}, over the limit of {limit:,}. Cut or bin them.")


def row_labels(source: str, rows: int) -> np.ndarray:
    return np.array([f"{source}, row {row}" for row in range(rows)], object)


def seen_from(
    source: str, values: Mapping[str, float], cosines: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The columns and the labels of one simulation. With one direction it is spherical."""
    columns = {name: np.full(len(cosines), value) for name, value in values.items()}
    if len(cosines) == 1:
        return columns, np.array([source], object)
    labels = [f"{source}, cos(theta) = {cosine:.3g}" for cosine in cosines]
    return columns | {"cos_theta": cosines}, np.array(labels, object)


def joined(source: str, grids: Sequence[Grid], unwanted: Sequence[str] = ()) -> Grid:
    """The rows of all `grids`, which must share their axes and their columns."""
    names = [tuple(sorted(set(grid.columns) - set(unwanted))) for grid in grids]
    # The commonest shape is the standard, so that the odd file is the one named.
    shapes = [(x, len(grid.times), grid.channels) for x, grid in zip(names, grids, strict=True)]
    standard = shapes.index(Counter(shapes).most_common(1)[0][0])
    first = grids[standard]
    for own, grid in zip(names, grids, strict=True):
        if odd := sorted(set(own) ^ set(names[standard])):
            raise InputError(
                f"{grid.source}: its parameters are not those of {first.source}: only one of them "
                f"has {odd[0]}. Leave the file out, or ignore that parameter with "
                f"`parameters: {{{odd[0]}: null}}`."
            )
        _check_axes(grid, first)
    starts = np.cumsum([0, *map(len, grids)])

    def read(rows: np.ndarray) -> np.ndarray:
        owner = np.searchsorted(starts, rows, side="right") - 1
        parts = [grids[i].read(rows[owner == i] - starts[i]) for i in np.unique(owner)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    kept = (name for name in first.columns if name not in unwanted)
    return replace(
        first,
        source=source,
        columns={name: np.concatenate([grid.columns[name] for grid in grids]) for name in kept},
        labels=np.concatenate([grid.labels for grid in grids]),
        read=read,
        cite="; ".join(dict.fromkeys(grid.cite for grid in grids if grid.cite)),
        notes=tuple(dict.fromkeys(note for grid in grids for note in grid.notes)),
    )


def _check_axes(grid: Grid, first: Grid) -> None:
    def refuse(difference: str) -> InputError:
        return InputError(
            f"{grid.source}: the grid is ragged: {difference} in {first.source}. "
            "Put every simulation on the same times and wavelengths or bands, or leave this out."
        )

    if grid.bands != first.bands:
        ours, theirs = (", ".join(x.bands or ["none"]) for x in (grid, first))
        raise refuse(f"its bands are {ours}, against {theirs}")
    for name in ("times", "wavelength_edges", "wavelengths"):
        own, other = (np.empty(0) if (x := getattr(g, name)) is None else x for g in (grid, first))
        words = name.replace("_", " ")
        if len(own) != len(other):
            raise refuse(f"it has {len(own)} {words}, against {len(other)}")
        if (odd := ~np.isclose(own, other, rtol=_SAME_AXIS, atol=0, equal_nan=True)).any():
            raise refuse(f"among its {words} is {own[odd][0]:g}, against {other[odd][0]:g}")
    for name in grid.columns.keys() & first.columns.keys():
        if grid.usual.get(name) != first.usual.get(name):
            raise InputError(f"{grid.source}: {name} is not in the units of {first.source}.")
