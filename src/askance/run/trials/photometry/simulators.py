"""True light curves from fresh runs of a training spec's simulator, seen through the observer."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from askance.errors import InputError, located
from askance.gaussian import Prediction
from askance.lightcurve import observer
from askance.lightcurve.afterglow.model import MILLIJANSKY_MAGNITUDE
from askance.lightcurve.afterglow.scaling import LIGHT
from askance.lightcurve.bands import Band, as_band, gathered
from askance.lightcurve.model import NO_FLUX, Rows
from askance.lightcurve.spectral.colours import Colours, Samples, named_bands
from askance.run.train.light_curves.sources import simulator_axes
from askance.run.train.light_curves.spec import LightCurveSpec
from askance.run.train.spec import AfterglowSpec
from askance.run.trials.photometry.truths import Case, Truths, Values, exact
from askance.user_code import Source, explain

# A piece of a band this wide in ln(wavelength) is one frequency, to about 0.002 mag.
_PIECE = 0.1


class SimulatorTruths(Truths):
    """`name` is the spec's path in the run file, and `folder` the spec's own."""

    def __init__(
        self, spec: AfterglowSpec | LightCurveSpec, name: str, folder: Path, rows: Rows
    ) -> None:
        with located("simulator"):
            if not (function := Source.named(spec.simulator, folder)):
                raise InputError("name a function, as in simulate.py:function.")
        self._spec, self._name, self._function, self._rows = spec, name, function, rows
        self.reads = (*spec.parameters, *observer.DOMAIN)

    def describe(self) -> str:
        return (
            f"The truth is a fresh run of {self._spec.simulator}. Points outside the times of "
            f"{self._name} are left out."
        )

    def files(self) -> dict[str, Path]:
        file = str(self._spec.simulator).rpartition(":")[0]
        return {str(Path(self._name).parent / file): self._function.path}

    def light_curve(self, case: Case, point: Values) -> Prediction:
        point = {**observer.DEFAULTS, **point}
        days = np.asarray(observer.source_days(point, self._rows.time))
        first, last = self._spec.time_range or (0, math.inf)
        magnitudes = np.where(days > 0, np.nan, NO_FLUX)
        if len(inside := np.flatnonzero((days > 0) & (days >= first) & (days <= last))):
            bands = [as_band(self._rows.band[i]) for i in inside]
            if isinstance(self._spec, AfterglowSpec):
                magnitudes[inside] = self._afterglow(point, days[inside], bands)
            else:
                magnitudes[inside] = self._spectra(self._spec, point, days[inside], bands)
        return exact(apparent(magnitudes, point))

    def _run(self, point: Values, *arguments: object) -> np.ndarray:
        parameters = {name: point[name] for name in self._spec.parameters}
        try:
            return np.asarray(self._function(parameters, *arguments), float)
        except InputError:
            raise
        except Exception as error:
            reason = explain(error, str(self._function.path))
            raise InputError(f"the simulator failed at {parameters}: {reason}.") from None

    def _afterglow(self, point: Values, days: np.ndarray, bands: Sequence[Band]) -> np.ndarray:
        pieces = {band: _pieces(band, point) for band in dict.fromkeys(bands)}
        wavelength, weight = np.hstack([pieces[band] for band in bands])
        row = np.repeat(np.arange(len(bands)), [pieces[band].shape[1] for band in bands])
        flux = self._run(point, days[row], LIGHT * 1e8 / wavelength)
        if flux.shape != row.shape or not (np.isfinite(flux) & (flux >= 0)).all():
            raise InputError(f"the simulator gave no finite flux for each time at {dict(point)}.")
        return MILLIJANSKY_MAGNITUDE - 2.5 * np.log10(np.bincount(row, weight * flux) + 1e-300)

    def _spectra(
        self, spec: LightCurveSpec, point: Values, days: np.ndarray, bands: Sequence[Band]
    ) -> np.ndarray:
        # A simulator may step along its times, so it gets those that it was trained on as well.
        usual, names, wavelengths = simulator_axes(spec)
        times = np.union1d(usual, days)
        colours = named_bands(names or ()) if wavelengths is None else Samples(wavelengths.copy())
        channels = list(names or ()) if wavelengths is None else wavelengths
        absolute = self._run(point, times.copy(), channels)
        if absolute.shape != (len(times), len(channels)) or not (absolute > -90).all():
            raise InputError(
                f"the simulator gave no magnitude for each time and channel at {dict(point)}."
            )
        flux = 10 ** (-0.4 * absolute[np.searchsorted(times, days)])
        return through_bands(flux, colours, bands, point, "the simulator")


def through_bands(
    flux: np.ndarray, colours: Colours, bands: Sequence[Band], point: Values, source: str
) -> np.ndarray:
    """Absolute magnitudes of spectra (rows, channels), each in its band, with redshift and dust."""
    result = np.full(len(bands), NO_FLUX)
    for band in filter(colours.shines_in, dict.fromkeys(bands)):
        colours.check(band, point["redshift"], source)
        response = colours.response([band], *(point[name] for name in observer.COLOURING))
        rows = np.array([x is band for x in bands])
        through = response.flux_through(flux[rows] + 10 ** (-0.4 * NO_FLUX))
        result[rows] = response.magnitudes(through)[:, 0]
    return result


def apparent(absolute: np.ndarray, point: Values) -> np.ndarray:
    distance: Any = {"luminosity_distance": point["luminosity_distance"]}
    return np.minimum(absolute + float(observer.distance_modulus(distance)), NO_FLUX)


def _pieces(band: Band, point: Values) -> np.ndarray:
    """Rows of wavelength in the source's frame, and of weight."""
    colouring = (point[name] for name in observer.COLOURING)
    emitted, weight = observer.emitted_weights(band, np.array([0, np.inf]), *colouring)
    position = np.log(emitted)
    count = max(math.ceil(np.ptp(position) / _PIECE), 1)
    return gathered(position, weight, count, emitted)
