"""Holding a spectral surrogate against raw simulations, through real bands."""

from contextlib import suppress
from itertools import pairwise

import numpy as np

from askance.errors import InputError
from askance.gaussian import Prediction
from askance.lightcurve.bands import Band, load_band
from askance.lightcurve.simulations.library import Library
from askance.lightcurve.spectral.cleaning import Cleaner
from askance.lightcurve.spectral.colours import NamedBands, Response
from askance.lightcurve.spectral.model import SpectralModel
from askance.surrogate.assessment import Tested, most_wanted, whiten
from askance.surrogate.design import Design
from askance.surrogate.network_training import blocks

_BANDS = ("X-ray-1keV", "sdssu", *(f"ps1::{x}" for x in "grizy"), "2massj", "2massh", "2massks")
_BANDS += ("radio-6GHz",)
_TIMES = 13
# A value is compared where it is this many times the floor that replaces zeros.
ABOVE_FLOOR = 300
AT_10_PC = {"luminosity_distance": 1e-5, "redshift": 0.0}


class Judge:
    def __init__(self, library: Library, cleaner: Cleaner) -> None:
        self.library, self.cleaner, self.bands = library, cleaner, _bands(cleaner)
        first, last = cleaner.time_range
        served = np.flatnonzero((library.times >= first) & (library.times <= last))
        if not len(served):
            raise InputError(f"time_range: {library.source} has no time within it.")
        wanted = np.log(np.geomspace(first, last, _TIMES))[:, None]
        self.steps = np.unique(
            served[np.abs(np.log(library.times[served]) - wanted).argmin(axis=1)]
        )
        self.time = np.tile(library.times[self.steps], len(self.bands))
        self.channel = np.repeat(np.arange(len(self.bands)), len(self.steps))

    def test(self, model: SpectralModel, rows: np.ndarray) -> list[Tested]:
        tested, points = [], self.library.parameters[rows]
        prediction = self._predict(model, points)
        truth = np.concatenate([self._truth(x) for x in blocks(rows, self.cleaner.block)])
        for i, error in enumerate(prediction.mean - truth):
            if (seen := np.isfinite(error)).any():
                factor = prediction.factor[i, seen]
                covariance = np.diag(prediction.variance[i, seen]) + factor @ factor.T
                where = (
                    self.library.simulation[rows[i]],
                    points[i],
                    self.time[seen],
                    self.channel[seen],
                )
                sizes = np.sqrt(np.diag(covariance)), whiten(error[seen], covariance)
                tested.append(Tested(*where, error[seen], *sizes))
        return tested

    def wanted(self, model: SpectralModel, design: Design) -> np.ndarray:
        """Where the stated error is largest, in the brighter half of the light curves."""
        from scipy.spatial import KDTree

        points = design.spread_points(256)
        prediction = self._predict(model, points)
        is_bright = prediction.mean <= np.median(prediction.mean, axis=1, keepdims=True)
        doubt = np.exp(np.mean(np.log(prediction.std**2), axis=1, where=is_bright))
        # A simulation gives every viewing angle, and running one again would add nothing.
        axes = design.between_simulations
        unit, known = design.unit(points)[:, axes], design.unit(design.points)[:, axes]
        gap = KDTree(known).query(unit)[0]
        wanted = most_wanted(points, doubt * np.minimum(gap / np.median(gap), 1) ** 4, unit)
        return np.where(np.isin(range(len(design.names)), axes), wanted, np.nan)

    def _predict(self, model: SpectralModel, points: np.ndarray) -> Prediction:
        parameters = dict(zip(self.library.names, points.T, strict=True)) | AT_10_PC
        return model.predict(parameters, self.time, [self.bands[i] for i in self.channel])

    def _truth(self, rows: np.ndarray) -> np.ndarray:
        """Absolute magnitudes (rows, values): NaN where faint, or after a run has ended."""
        raw, colours = self.library.read(rows), self.cleaner.colours
        response = colours.response(self.bands, 0, 0, 0)
        if response.unmixed is not None:
            response = Response(response.unmixed)
        floor = self.cleaner.floor(raw)[:, self.steps, None]
        # A trace of the floor gives zeros a logarithm.
        flux = response.flux_through(
            np.maximum(raw[:, self.steps], 1e-3 * floor * colours.wavelengths)
        )
        floor = floor * response.flux_through(colours.wavelengths)
        is_reached = self.library.times[self.steps] <= self.cleaner.last_times(raw)[:, None]
        flux = np.where((flux > ABOVE_FLOOR * floor) & is_reached[..., None], flux, np.nan)
        return -2.5 * np.log10(flux).swapaxes(1, 2).reshape(len(rows), -1)


def _bands(cleaner: Cleaner) -> list[Band]:
    colours, bands = cleaner.colours, []
    if isinstance(colours, NamedBands):
        return [load_band(name) for name in colours.names]
    for band in map(load_band, _BANDS):
        with suppress(InputError):
            colours.check(band, 0, "")
            bands.append(band)
    thirds = np.geomspace(colours.ends[0], colours.ends[1], 4)
    return bands or [
        Band.from_curve(f"{a:.4g}-{b:.4g} A", [a, b], [1, 1]) for a, b in pairwise(thirds)
    ]
