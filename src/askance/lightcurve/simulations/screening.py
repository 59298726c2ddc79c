"""Checking a grid, row by row, and making a Library of what passes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from askance.errors import InputError, located
from askance.inference.findings import Finding, count
from askance.lightcurve.simulations.axes import tidied
from askance.lightcurve.simulations.columns import Parameter, parameters_of, viewing_angle
from askance.lightcurve.simulations.grid import FEWEST_SIMULATIONS, Grid, Options, check_size
from askance.lightcurve.simulations.library import VIEWING_ANGLE, Library

_VALUES_A_BLOCK = 4_000_000
# Up to this many values (400 MB) stay in memory after the scan, so that text is parsed once.
_VALUES_KEPT = 100_000_000
# No transient peaks outside these absolute magnitudes.
_BRIGHTEST, _FAINTEST = -45.0, 0.0
# Rows fill a stated range if they come within this share of it from each end.
_FILLED = 0.05


class _Scan(NamedTuple):
    peak: np.ndarray  # (rows,) the largest flux, or NaN for an invalid row
    read: Callable[[np.ndarray], np.ndarray]


def screened(raw: Grid, options: Options) -> tuple[Library, list[Finding]]:
    """The findings name rows that were left out. The library's notes say what was assumed."""
    with located(raw.source):
        check_size(len(raw), len(raw.times), raw.channels)
        grid = tidied(raw, options)
        parameters = parameters_of(grid, options)
        angle = viewing_angle(parameters, options.viewing_angle)
    usable = np.ones(len(grid), bool)
    for name, parameter in parameters.items():
        usable &= (is_number := np.isfinite(parameter.values))
        if not (options.drop_invalid or is_number.all()):
            raise _invalid(grid.labels[~is_number][0], f"{name} is NaN or infinite")
    # Whatever the parameters alone can show is said before the fluxes are read.
    _library(grid, parameters, angle, usable)
    block = max(_VALUES_A_BLOCK // (len(raw.times) * raw.channels), 1)
    scan = _scan(grid, block, options.drop_invalid)
    invalid = ~usable | np.isnan(scan.peak)
    dark = ~invalid & (scan.peak == 0)
    findings = [
        Finding(
            "warning", f"Left out, {why} ({count(bad.sum(), 'row')}): {_some(grid.labels[bad])}."
        )
        for bad, why in (
            (invalid, "for NaN or negative values"),
            (dark, "for having no flux at all"),
        )
        if bad.any()
    ]
    kept = ~invalid & ~dark
    after = " ".join(finding.text for finding in findings)
    library = _library(replace(grid, read=scan.read), parameters, angle, kept, after)
    if not _BRIGHTEST < (brightest := -2.5 * np.log10(scan.peak[kept].max())) < _FAINTEST:
        text = (
            f"The brightest point of {grid.source} has an absolute magnitude of {brightest:.1f}. "
            "Check the units of the flux, and the distance at which it is given."
        )
        findings.append(Finding("warning", text))
    return library, findings + _better_as_logarithms(library, parameters)


def _better_as_logarithms(library: Library, parameters: Mapping[str, Parameter]) -> list[Finding]:
    """The crowded end of such an axis sets a short length, so the fit ripples at the other."""

    def lopsided(values: np.ndarray) -> float:
        return abs((values.mean() - values[0]) / np.ptp(values) - 0.5)

    formulas = [
        f"log10_{name}: log10({parameters[name].formula})"
        for name, x in zip(library.names, map(np.unique, library.parameters.T), strict=True)
        if name not in (library.angle, VIEWING_ANGLE)
        and 0 < x[0] < x[-1] / 9
        and lopsided(np.log(x)) < lopsided(x)
    ]
    text = (
        "Some parameters are spaced by factors, but are learnt on a linear scale. Posteriors may "
        "then have false peaks at the simulated values. Train on their logarithms: for files, "
        f"with `parameters: {{{', '.join(formulas)}}}`."
    )
    return [Finding("warning", text)] * bool(formulas)


def check_count(simulations: int, remark: str = "") -> None:
    if simulations < FEWEST_SIMULATIONS:
        raise InputError(
            f"too few simulations: {simulations}, where it takes {FEWEST_SIMULATIONS} to fit a "
            f"model and measure its error. {remark}".strip()
        )


def _library(
    grid: Grid,
    parameters: Mapping[str, Parameter],
    angle: str | None,
    kept: np.ndarray,
    remark: str = "",
) -> Library:
    rows = np.flatnonzero(kept)
    values = {name: parameter.values[rows] for name, parameter in parameters.items()}
    varied = {name: x for name, x in values.items() if _groups([x], len(rows)).any()}
    point = _groups(list(varied.values()), len(rows))
    simulation = _groups([x for name, x in varied.items() if name != angle], len(rows))
    with located(grid.source):
        if (repeated := np.bincount(point)[point] > 1).any():
            same = point == point[repeated][0]
            where = ", ".join(f"{name} = {x[same][0]:g}" for name, x in values.items())
            raise InputError(
                f"a parameter point is repeated ({where or 'no parameters were found'}): "
                f"{_some(grid.labels[rows][same])}. Keep one of them, or add the parameter that "
                "tells them apart."
            )
        simulations = len(np.unique(simulation))
        shared = "The viewing angles of one simulation count once. " * (simulations < len(rows))
        check_count(simulations, shared + remark)
    notes = list(grid.notes)
    if fixed := [f"{name} = {x[0]:g}" for name, x in values.items() if name not in varied]:
        notes.append(f"The same in every simulation, and so no parameter: {', '.join(fixed)}.")
    if made := [f"{n} = {parameters[n].formula}" for n in varied if parameters[n].formula != n]:
        notes.append(f"From the columns of the simulations: {', '.join(made)}.")
    stated = {name: grid.ranges.get(parameters[name].formula) for name in varied}
    return Library(
        grid.source,
        tuple(varied),
        np.column_stack(list(varied.values())),
        grid.labels[rows],
        simulation,
        grid.times,
        lambda chosen: grid.read(rows[chosen]),
        grid.wavelength_edges,
        grid.wavelengths,
        grid.bands,
        angle if shared else None,
        grid.cite,
        tuple(notes),
        {n: _range(varied[n], x) for n, x in stated.items()} if any(stated.values()) else None,
    )


def _groups(columns: Sequence[np.ndarray], rows: int) -> np.ndarray:
    """Numbers from 0, in order of appearance, that are equal where the rows are."""
    if not columns or not rows:
        return np.zeros(rows, int)
    # Rounded, so that 0.1 + 0.2 is 0.3.
    mantissa, exponent = np.frexp(np.column_stack(columns))
    rounded = np.ldexp(mantissa.round(10), exponent) + 0.0
    _, first, group = np.unique(rounded, axis=0, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[group.ravel()]


def _range(values: np.ndarray, stated: tuple[float, float] | None) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    if stated:
        gaps = np.array([low - stated[0], stated[1] - high])
        if ((gaps >= 0) & (gaps <= _FILLED * (stated[1] - stated[0]))).all():
            return stated
    return low, high


def _scan(grid: Grid, block: int, drop_invalid: bool) -> _Scan:
    shape = (len(grid.times), grid.channels)
    is_small = len(grid) * shape[0] * shape[1] <= _VALUES_KEPT
    memory = np.empty((len(grid) * is_small, *shape), np.float32)
    peak = np.empty(len(grid))
    for start in range(0, len(grid), block):
        rows = np.arange(start, min(start + block, len(grid)))
        with np.errstate(over="ignore", invalid="ignore"):
            flux = grid.read(rows).astype(np.float32)
        low, high = flux.min(axis=(1, 2)), flux.max(axis=(1, 2))
        is_valid = (low >= 0) & (high < np.inf)
        if not (drop_invalid or is_valid.all()):
            row = is_valid.argmin()
            raise _invalid(grid.labels[rows[row]], _fault(grid, flux[row]))
        peak[rows] = np.where(is_valid, high, np.nan)
        if is_small:
            memory[rows] = flux

    def read(rows: np.ndarray) -> np.ndarray:
        if is_small:
            return memory[rows].astype(float)
        # In blocks, since a row may be far larger before it is rebinned.
        flux = np.empty((len(rows), *shape))
        for start in range(0, len(rows), block):
            flux[start : start + block] = grid.read(rows[start : start + block]).astype(np.float32)
        return flux

    return _Scan(peak, read)


def _fault(grid: Grid, flux: np.ndarray) -> str:
    time, channel = np.argwhere(~((flux >= 0) & (flux < np.inf)))[0]
    value = flux[time, channel]
    axis = grid.wavelengths if grid.wavelength_edges is None else grid.wavelength_edges
    where = (grid.bands or ())[channel] if axis is None else f"{axis[channel]:.4g} Angstrom"
    what = "NaN" if np.isnan(value) else "negative" if value < 0 else "infinite"
    return f"the flux is {what} at {grid.times[time]:.4g} days and {where}"


def _invalid(label: str, fault: str) -> InputError:
    return InputError(
        f"{label}: {fault}. Correct it, or leave such simulations out with `drop_invalid: true`."
    )


def _some(labels: np.ndarray) -> str:
    return "; ".join(labels[:10]) + (f"; and {len(labels) - 10} more" if len(labels) > 10 else "")
