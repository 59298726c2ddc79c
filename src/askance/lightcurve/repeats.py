"""Measurements that are listed twice, and would count twice."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from askance.lightcurve.photometry import Photometry


def _repeated(data: "Photometry", across_sources: bool) -> np.ndarray:
    """The rows with the time, band, value and error of an earlier one."""
    value = data.values
    is_repeat = np.zeros(len(data), bool)
    # Sorting one number is far quicker than sorting rows, and clears most of them.
    mixed = data.mjd.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + value.view(np.uint64)
    ordered = np.sort(mixed)
    if len(twice := ordered[1:][ordered[1:] == ordered[:-1]]):
        rows = np.flatnonzero(np.isin(mixed, twice))
        error = np.nan_to_num(np.where(data.is_flux, data.flux_error_ujy, data.mag_error), nan=-1)
        keys = np.rec.fromarrays([x[rows] for x in (data.mjd, data.band, value, error)])
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        identity = data.origin[rows] if across_sources and data.origin is not None else rows
        is_repeat[rows] = identity != identity[first[group]]
    return is_repeat


def with_repeats_settled(
    data: "Photometry", choice: str | None, across_sources: bool = False
) -> "Photometry":
    if not (rows := _repeated(data, across_sources)).any():
        return data
    fate = "were left out" if choice == "drop" else "were kept, and count again"
    hint = " `photometry.repeats: drop` leaves them out." * (choice is None and data.is_from_file)
    note = f"Rows that repeat an earlier time, band and value {fate} ({data.lines(rows)}).{hint}"
    return replace(data.select(~rows) if choice == "drop" else data, notes=(*data.notes, note))
