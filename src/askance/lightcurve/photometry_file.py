"""Photometry from files, astropy tables and pandas frames."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from pydantic import ValidationError

from askance.errors import InputError, located, suggest
from askance.lightcurve.bands import Band
from askance.lightcurve.photometry import Photometry
from askance.lightcurve.photometry_times import to_mjd
from askance.lightcurve.reading.band_column import BandMeanings
from askance.lightcurve.reading.keys import ReadingKeys
from askance.lightcurve.reading.one_table import read_table


def read_photometry(
    source: Any,
    *,
    trigger_time: float | str | date | None = None,
    band_names: Mapping[str, str] | None = None,
    band_curves: Mapping[str, Band] | None = None,
    **keys: Any,
) -> Photometry:
    """The measurements in a file, an astropy Table or a pandas DataFrame, or in a list of them.

    The keywords mean what the run file's keys under `photometry` do. What cannot be read with
    certainty is refused, by line.
    """
    with located("trigger_time"):
        trigger = None if trigger_time is None else to_mjd(trigger_time)
    meanings = BandMeanings(band_names or {}, band_curves or {})
    data = read_tables(source, trigger, meanings, **keys)
    with located("band_names"):
        return data.renamed(band_names) if band_names else data


def read_tables(source: Any, trigger: float | None, bands: BandMeanings, **keys: Any) -> Photometry:
    """With the bands' names as written."""
    settings = _validated(keys)
    parts = [
        part if isinstance(part, Photometry) else read_table(part, settings, trigger, bands).data
        for part in (source if isinstance(source, list | tuple) else [source])
    ]
    return Photometry.join(parts, settings.repeats)


def _validated(keys: Mapping[str, Any]) -> ReadingKeys:
    try:
        return ReadingKeys(**keys)
    except ValidationError as error:
        key, known = str(error.errors()[0]["loc"][0]), ReadingKeys.model_fields
    if key not in known:
        raise InputError(f"{key}: unknown keyword. {suggest(key, known)}")
    raise InputError(f"{key}: this must be {known[key].description}.")
