"""Putting a grid's times and channels in order, and binning spectra that are too fine."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from askance.errors import InputError, suggest
from askance.lightcurve.bands import canonical_band_name, load_band
from askance.lightcurve.simulations.grid import Grid, Options

_MOST_BINS, _BINS = 256, 128
# From the far ultraviolet to beyond JWST's NIRCam, in Angstrom.
_USEFUL = (1000.0, 60_000.0)
# A spectrum whose wavelengths span more than this factor is an afterglow's, and all of it is used.
_BROAD = 1e4


def tidied(grid: Grid, options: Options) -> Grid:
    grid = _with_times(grid)
    if grid.bands is not None:
        if options.wavelength_range:
            raise InputError("`wavelength_range` is for spectra. Choose among bands with `bands`.")
        names, order = chosen_bands(grid.bands, options)
        return replace(_then(grid, lambda flux: flux[..., order]), bands=names)
    if options.bands or options.band_names:
        raise InputError("these are spectra, which serve every band. Remove `bands`, `band_names`.")
    return _with_spectrum(_blue_first(grid), options.wavelength_range)


def chosen_bands(own: Sequence[str], options: Options) -> tuple[tuple[str, ...], list[int]]:
    """The names of the wanted bands from blue to red, and where each is in `own`."""
    names = [canonical_band_name(options.band_names.get(name, name)) for name in own]
    chosen = set() if options.bands else set(range(len(own)))
    for wanted in options.bands or ():
        spelt = canonical_band_name(wanted)
        if not (found := {i for i, x in enumerate(own) if x == wanted or names[i] == spelt}):
            raise InputError(f"has no band {wanted!r}. {suggest(wanted, own)}")
        chosen |= found
    if not chosen:
        raise InputError("has no bands.")
    for i in chosen:
        if sum(names[j] == names[i] for j in chosen) > 1:
            raise InputError(f"has the band {names[i]} twice. Choose one with `bands`.")
    order = sorted(sorted(chosen), key=lambda i: _wavelength(own[i], names[i]))
    return tuple(names[i] for i in order), order


def edges_about(points: np.ndarray) -> np.ndarray:
    """The edges of the bins that have these centres."""
    if len(points) < 2:
        raise InputError("a spectrum needs at least two wavelengths.")
    steps = np.diff(points)
    # Text files round their wavelengths.
    is_even = np.allclose(steps, steps.mean(), rtol=0.2) and points.min() > abs(steps.mean()) / 2
    x = points if is_even else np.log(points)
    edges = np.r_[1.5 * x[0] - x[1] / 2, (x[1:] + x[:-1]) / 2, 1.5 * x[-1] - x[-2] / 2]
    return edges if is_even else np.exp(edges)


def _wavelength(own: str, name: str) -> float:
    try:
        return load_band(name).effective_wavelength
    except InputError as error:
        problem = "is ambiguous" if "ambiguous" in str(error) else f"cannot be used ({error})"
        raise InputError(
            f"the band {own!r} {problem}. Say which filter it is, as in "
            f"`band_names: {{{own}: ps1::g}}`, or list the others under `bands`."
        ) from None


def _then(grid: Grid, change: Callable[[np.ndarray], np.ndarray], *notes: str) -> Grid:
    return replace(grid, read=lambda rows: change(grid.read(rows)), notes=grid.notes + notes)


def _with_times(grid: Grid) -> Grid:
    if not np.isfinite(grid.times).all():
        raise InputError("one of its times is NaN or infinite.")
    times, first, repeats = np.unique(grid.times, return_index=True, return_counts=True)
    if (twice := (repeats > 1) & (times > 0)).any():
        raise InputError(f"has the time {times[twice][0]:g} days more than once.")
    if len(kept := first[times > 0]) < 2:
        raise InputError("needs at least two times after the explosion, which is at time zero.")
    if np.array_equal(kept, np.arange(len(grid.times))):
        return grid
    notes = ["Times of zero or less are left out."] * bool(times[0] <= 0)
    return replace(_then(grid, lambda flux: flux[:, kept], *notes), times=times[times > 0])


def _axis(grid: Grid) -> tuple[str, np.ndarray]:
    name = "wavelengths" if grid.wavelength_edges is None else "wavelength_edges"
    return name, getattr(grid, name)


def _blue_first(grid: Grid) -> Grid:
    name, axis = _axis(grid)
    if grid.channels < 2:
        raise InputError("a spectrum needs at least two wavelengths.")
    if (np.diff(axis) > 0).all():
        return grid
    if not (np.diff(axis) < 0).all():
        raise InputError("its wavelengths must increase or decrease throughout, with no repeats.")
    return replace(_then(grid, lambda flux: flux[..., ::-1]), **{name: axis[::-1]})  # type: ignore[arg-type]


def _with_spectrum(grid: Grid, limits: Sequence[float] | None) -> Grid:
    axis = _axis(grid)[1]
    is_fine, is_thermal = grid.channels > _MOST_BINS, axis[-1] / axis[0] < _BROAD
    if limits:
        grid = _cut(grid, *limits)
    elif is_fine and is_thermal and axis[0] < 5000 < axis[-1]:
        grid = _cut(grid, *_USEFUL)
    if grid.channels <= _MOST_BINS:
        return grid
    name, axis = _axis(grid)
    is_sampled = name == "wavelengths" and axis[-1] / axis[0] >= _BROAD
    if name == "wavelengths" and not is_sampled:
        axis = edges_about(axis)
    # New edges are old ones, so no assumption about the inside of a bin is needed.
    targets = np.geomspace(axis[0], axis[-1], _BINS + (not is_sampled))
    kept = np.unique(np.interp(targets, axis, np.arange(len(axis))).round().astype(int))
    if is_sampled:
        note = f"Of {len(axis)} wavelengths, {len(kept)} are used."
        return replace(_then(grid, lambda flux: flux[..., kept], note), wavelengths=axis[kept])
    widths, new_widths = -np.diff(1 / axis), -np.diff(1 / axis[kept])
    note = (
        f"The spectra are rebinned from {len(widths)} bins to {len(new_widths)}, conserving flux."
    )
    grid = _then(grid, lambda x: np.add.reduceat(x * widths, kept[:-1], -1) / new_widths, note)
    return replace(grid, wavelength_edges=axis[kept], wavelengths=None)


def _cut(grid: Grid, low: float, high: float) -> Grid:
    """The fewest channels that cover the range."""
    name, axis = _axis(grid)
    start = max(int(np.searchsorted(axis, low, side="right")) - 1, 0)
    kept = axis[start : np.searchsorted(axis, high) + 1]
    if (channels := len(kept) - (name == "wavelength_edges")) < 2:
        raise InputError(
            f"`wavelength_range` leaves too little of its {axis[0]:g} to {axis[-1]:g} Angstrom."
        )
    if channels == grid.channels:
        return grid
    note = (
        f"Wavelengths from {kept[0]:.0f} to {kept[-1]:.0f} Angstrom are used (`wavelength_range`)."
    )
    grid = _then(grid, lambda flux: flux[..., start : start + channels], note)
    return replace(grid, **{name: kept})  # type: ignore[arg-type]
