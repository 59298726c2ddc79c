"""Choosing the rows of photometry that a fit uses, and saying which it does not."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from askance.errors import InputError, located, suggest
from askance.inference.findings import Finding, count
from askance.lightcurve.bands import canonical_band_name
from askance.lightcurve.photometry import Photometry, check_renaming
from askance.lightcurve.reading.sheet import listed
from askance.lightcurve.reading.systems import SAY_WHICH


class Selection(NamedTuple):
    kept: Photometry
    left_out: Photometry
    notes: list[Finding]


class Spellings:
    """The bands of a data set, each under one name however the file and the run spell it."""

    def __init__(self, bands: Iterable[str], renamed: Mapping[str, str]) -> None:
        written = list(dict.fromkeys(bands))
        with located("photometry.band_names"):
            check_renaming(renamed, written)
        self._renamed = renamed
        self._names: dict[str, str] = {}
        for name in (renamed.get(name, name) for name in written):
            self._names.setdefault(canonical_band_name(name), name)

    def __call__(self, name: str) -> str:
        canonical = canonical_band_name(self._renamed.get(name, name))
        if canonical not in self._names:
            known = self._names.values()
            raise InputError(f"the data have no band {name!r}. {suggest(name, known)}")
        return self._names[canonical]

    def apply(self, data: Photometry) -> Photometry:
        names, index = np.unique(data.band, return_inverse=True)
        return replace(data, band=np.array([self(name) for name in names.tolist()])[index])


def select(
    data: Photometry,
    trigger_mjd: float,
    time_range: tuple[float, float] | None,
    bands: Sequence[str] | None,
) -> Selection:
    days = data.mjd - trigger_mjd
    reasons = {}
    if bands is not None:
        reasons["in bands that `bands` does not list"] = ~np.isin(data.band, bands)
    if time_range is not None:
        first, last = time_range
        if not first < last:
            raise InputError(
                f"photometry.time_range: give the earlier time first, not [{first:g}, {last:g}]."
            )
        # An MJD resolves a microsecond, and a point exactly on an end belongs inside.
        reasons[f"before the time range starts at {first:g} days"] = days < first - 1e-9
        reasons[f"after the time range ends at {last:g} days"] = days > last + 1e-9
    keep, notes = np.ones(len(data), dtype=bool), []
    for reason, excluded in reasons.items():
        if (dropped := excluded & keep).any():
            tally = ", ".join(f"{n} {band}" for band, n in Counter(data.band[dropped]).items())
            text = f"Left out: {count(dropped.sum(), 'point')} {reason} ({tally})."
            notes.append(Finding("note", text))
        keep &= ~excluded
    if not keep.any():
        raise InputError(
            f"photometry.time_range: no data are left after the cuts. The data lie from "
            f"{days.min():.6g} to {days.max():.6g} days after the trigger: check `trigger_time`, "
            "`time_range` and `bands`."
        )
    return Selection(data.select(keep), data.select(~keep), notes)


def detection_limits(data: Photometry, limit: float | Mapping[str, float] | None) -> np.ndarray:
    """The detection limit of each row; infinite where there is none."""
    if isinstance(limit, Mapping):
        limits = np.array([limit.get(band, np.inf) for band in data.band.tolist()], dtype=float)
    else:
        limits = np.full(len(data), np.inf if limit is None else limit, dtype=float)
    if np.isnan(limits).any():
        raise InputError("a limit must be a magnitude.")
    if (too_faint := ~data.is_limit & (data.mag > limits)).any():
        first = np.flatnonzero(too_faint)[0]
        raise InputError(
            f"the detection of {data.mag[first]:g} mag in {data.band[first]} is fainter than the "
            f"limit of {limits[first]:g} ({where(data, too_faint)}). Give a deeper limit, or mark "
            "such points as upper limits."
        )
    return limits


def where(data: Photometry, rows: np.ndarray) -> str:
    """Where these rows stand in their file."""
    is_plain = data.source == "arrays" or data.origin is not None
    return data.lines(rows) if is_plain else f"{data.source}, {data.lines(rows)}"


def open_systems(data: Photometry) -> str | None:
    """A sentence on the magnitudes that may be AB or Vega, if there are any."""
    if data.lacks_system is None or not (rows := data.lacks_system).any():
        return None
    return (
        f"{where(data, rows)}: no magnitude system is stated for "
        f"{listed(dict.fromkeys(data.band[rows].tolist()))}, which papers give in AB or in Vega. "
        f"{SAY_WHICH}"
    )
