"""Saying how photometry is understood: its columns, units, bands, limits and what is left out."""

import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from askance.errors import InputError, located, printable
from askance.lightcurve.bands import is_bare, likely_band
from askance.lightcurve.photometry import Photometry
from askance.lightcurve.reading.band_column import BandMeanings
from askance.lightcurve.reading.keys import ReadingKeys
from askance.lightcurve.reading.one_table import Reading, read_table
from askance.lightcurve.selection import open_systems
from askance.report.text import table
from askance.run.loading import existing_file
from askance.run.photometry_files import joined, section_curves, section_readings
from askance.run.schema import RunFile, validated

_MOST_BANDS = 200


def describe_photometry(path: Path, as_csv: bool) -> str:
    bands = BandMeanings({}, {})
    try:
        # With the trigger at zero, times that count from it are shown as they are.
        reading = read_table(path, ReadingKeys.model_validate({}), None if as_csv else 0.0, bands)
    except InputError as error:
        hint = "\nSuch keys go in a run file, which `askance show RUN.yaml [--csv]` reads too."
        raise InputError(f"{error}{hint * ('`photometry.' in str(error))}") from None
    return _csv(reading.data) if as_csv else _account(reading, bands, reading.is_relative)


def describe_section(path: Path, settings: Mapping[str, Any], as_csv: bool) -> str:
    """All the rows that a run reads, before `time_range` and `bands` choose among them."""
    section = validated(RunFile, {"model": "", **settings}, path).photometry
    assert section
    find = partial(existing_file, path.parent)
    with located(path):
        readings = section_readings(section, find)
        bands = BandMeanings(section.band_names or {}, section_curves(section, find))
        with located("photometry.band_names"):
            data = joined(section, readings).renamed(bands.names)
    if as_csv:
        return _csv(data)
    shared = data.notes[sum(len(reading.data.notes) for reading in readings) :]
    return "\n\n".join([*(_account(x, bands, False) for x in readings), *map(printable, shared)])


def _csv(data: Photometry) -> str:
    for note in data.notes:
        if "left out" in note:
            print(f"askance: {printable(note)}", file=sys.stderr)
    if doubt := open_systems(data):
        print(f"askance: {doubt} They are printed as AB.", file=sys.stderr)
    return data.to_csv()


def _account(reading: Reading, bands: BandMeanings, in_days: bool) -> str:
    data = reading.data
    names, first, place = np.unique(data.band, return_index=True, return_inverse=True)
    unit = "day" if in_days else "MJD"
    rows = [["band", "magnitudes", "fluxes", "limits", f"first {unit}", f"last {unit}", "curve"]]
    for index in np.argsort(first)[:_MOST_BANDS]:
        part, name = data.select(place == index), str(names[index])
        fluxes, limits = part.is_flux.sum(), part.is_limit.sum()
        counts = map(str, (len(part) - fluxes - limits, fluxes, limits))
        times = (f"{part.mjd.min():.4f}", f"{part.mjd.max():.4f}")
        rows.append([name, *counts, *times, _curve(name, bands)])
    notes = [*data.notes, *_on_limits(data), *filter(None, [open_systems(data)])]
    if len(names) > _MOST_BANDS:
        notes.append(f"{len(names) - _MOST_BANDS} more bands are not listed.")
    text = [
        f"{data.source}: photometry, read as {reading.kind}; {len(data)} measurements",
        "",
        *table([("column", "read as"), *reading.columns.items()]).split("\n"),
        "",
        *table(rows).split("\n"),
        "",
        *notes,
    ]
    return "\n".join(map(printable, text)).rstrip()


def _curve(name: str, bands: BandMeanings) -> str:
    full_name = bands.name(name)
    try:
        return f"{full_name}: " * (full_name != name) + bands.band(name).source
    except InputError as error:
        if is_bare(full_name):
            return f"ambiguous: give `photometry.band_names`, as in {{{name}: {likely_band(name)}}}"
        return " ".join(str(error).split())


def _on_limits(data: Photometry) -> list[str]:
    sigma = data.limit_sigma[data.is_limit]
    known = sigma[~np.isnan(sigma)]
    notes = []
    if len(known):
        span = " to ".join(dict.fromkeys(f"{x:.3g}" for x in (known.min(), known.max())))
        notes.append(f"Limits of {span} sigma: {len(known)}.")
    if unknown := len(sigma) - len(known):
        notes.append(f"Limits of no stated significance (`photometry.limit_sigma`): {unknown}.")
    return notes
