"""Whether a model can reach the data's bands and times, anywhere within the priors."""

import itertools

import numpy as np

from askance.errors import InputError
from askance.inference.findings import abridged
from askance.inference.parameters import Ranges
from askance.lightcurve.model import LightCurveModel, Rows
from askance.lightcurve.photometry import Photometry
from askance.lightcurve.selection import where


def check_bands(model: LightCurveModel, rows: Rows, data: Photometry) -> None:
    """Refuse a band that the model cannot find, and say where the data use it."""
    refused = {}
    for name, band in dict(zip(rows.names, rows.band, strict=True)).items():
        try:
            model.check_band(band)
        except InputError as error:
            refused[name] = error
    if refused:
        name, *others = refused
        also = f" Also without a curve: {abridged(others, 20)}." if others else ""
        raise InputError(f"{where(data, data.band == name)}: {refused[name]}{also}")


def check_reach(model: LightCurveModel, rows: Rows, data: Photometry, ranges: Ranges) -> None:
    """Refuse data that no explosion time within the prior could bring within the model's reach."""
    if not model.is_physical:
        return
    is_magnitude = ~data.is_limit & ~data.is_flux
    evidence = ~data.is_limit if (~data.is_limit).any() else data.is_limit
    shines, simulated = reached = np.zeros((2, len(data)), bool)
    shifts = np.unique(np.linspace(*ranges["timeshift"], 201))
    for shift, redshift in itertools.product(shifts, set(ranges["redshift"])):
        reached |= model.reach(rows, {"timeshift": shift, "redshift": redshift})
        if shines[is_magnitude].all() and simulated[evidence].any():
            return
    if (unexplained := is_magnitude & ~shines).any():
        first = np.flatnonzero(unexplained)[0]
        raise InputError(
            f"{where(data, unexplained)}: {data.band[first]} is detected at {rows.time[first]:.6g} "
            f"days, where {model.name} has no flux: it has none before its explosion, and a "
            "kilonova has none in radio or X-rays. Check `trigger_time`, give `timeshift` a prior, "
            "or leave such points out with `time_range` or `bands`."
        )
    days = rows.time[evidence]
    raise InputError(
        f"photometry.trigger_time: no {'limit' if data.is_limit.all() else 'detection'} lies "
        f"within the times and bands that {model.name} was simulated for; they span "
        f"{days.min():.6g} to {days.max():.6g} days after the trigger. Check `trigger_time`."
    )
