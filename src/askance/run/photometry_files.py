"""The files that a run's `photometry` section names, each read with its own keys."""

from collections.abc import Callable, Sequence
from pathlib import Path

from askance.errors import InputError, located
from askance.lightcurve.bands import Band, read_band_curve
from askance.lightcurve.photometry import Photometry
from askance.lightcurve.photometry_times import to_mjd
from askance.lightcurve.reading.band_column import BandMeanings
from askance.lightcurve.reading.one_table import Reading, read_table
from askance.run.schema import PhotometryFile, PhotometrySection, validated

Finder = Callable[[str], Path]


def section_curves(section: PhotometrySection, find: Finder) -> dict[str, Band]:
    with located("photometry.band_curves"):
        return {
            x: read_band_curve(x, find(file)) for x, file in (section.band_curves or {}).items()
        }


def section_readings(section: PhotometrySection, find: Finder) -> list[Reading]:
    """An entry's own `band_names` are applied here, and the section's by the fit."""
    with located("photometry.trigger_time"):
        trigger = to_mjd(section.trigger_time)
    shared, curves = section.band_names or {}, section_curves(section, find)
    readings: dict[tuple[Path, str], Reading] = {}
    with located("photometry.file"):
        for given in section.file if isinstance(section.file, list) else [str(section.file)]:
            own = given if isinstance(given, dict) else {"file": given}
            entry = validated(PhotometryFile, section.given() | own, None)
            path, renamed = find(entry.file), entry.band_names or {}
            if (
                part := (path.resolve(), repr((entry.sheet, entry.keep_rows, entry.columns)))
            ) in readings:
                raise InputError(f"{entry.file} is listed twice, and would count twice.")
            names = {**shared, **{x: shared.get(name, name) for x, name in renamed.items()}}
            reading = read_table(path, entry, trigger, BandMeanings(names, curves))
            if renamed:
                with located(f"{entry.file}: band_names"):
                    reading = reading._replace(data=reading.data.renamed(renamed))
            readings[part] = reading
    return list(readings.values())


def joined(section: PhotometrySection, readings: Sequence[Reading]) -> Photometry:
    return Photometry.join([reading.data for reading in readings], section.repeats)


def section_photometry(section: PhotometrySection, find: Finder) -> Photometry:
    return joined(section, section_readings(section, find))
