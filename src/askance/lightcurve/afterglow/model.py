"""The surrogate of an afterglow, seen through bands."""

import math
from collections.abc import Mapping
from pathlib import Path

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.gaussian import Prediction
from askance.inference.parameters import Ranges
from askance.lightcurve import observer
from askance.lightcurve.afterglow.emitters import State, shape_features, spectrum, state_at
from askance.lightcurve.afterglow.scaling import LIGHT, units
from askance.lightcurve.afterglow.surrogate import AfterglowSurrogate
from askance.lightcurve.bands import Band, as_band, gathered
from askance.lightcurve.model import Rows
from askance.lightcurve.simulations.library import VIEWING_ANGLE
from askance.lightcurve.surrogate_model import RANK, Lifetime, SurrogateModel

MAGNITUDES_PER_E = 2.5 / math.log(10)
MILLIJANSKY_MAGNITUDE = 16.4
_ANGSTROM_HZ = LIGHT * 1e8
# A piece of a band this wide in ln(wavelength), as a standard deviation, needs one frequency:
# for any synchrotron slope that is right to 0.004 mag.
_NARROW = 0.1


class AfterglowModel(SurrogateModel):
    def __init__(self, surrogate: AfterglowSurrogate, path: Path | None = None) -> None:
        super().__init__(surrogate.about, surrogate.domain, path)
        self.surrogate = surrogate

    def shines_in(self, band: Band) -> bool:
        return True

    def spectral_range(self) -> str:
        return "{:g} to {:g} Hz, in the source's frame".format(*self.about["frequency_range"])

    def log_spaced(self) -> Mapping[str, float]:
        # Well inside the narrowest core, the viewing angle no longer matters.
        return {VIEWING_ANGLE: 0.05, "thetaCore": 0.0}

    def _bind(self, rows: Rows, ranges: Ranges, lifetime: Lifetime) -> "BoundAfterglow":
        bands = {key: as_band(key) for key in dict.fromkeys(rows.band)}
        edges = _ANGSTROM_HZ / np.array(self.about["frequency_range"][::-1])
        for band in bands.values():
            for redshift in ranges["redshift"]:
                observer.check_coverage(band, edges, redshift, self.name)
        # Dust steepens the spectrum, so a band needs more pieces.
        narrow = _NARROW / (1 + 4 * (ranges["Ebv"][1] + ranges["Ebv_mw"][1]))
        pieces = {key: _pieces(band, narrow) for key, band in bands.items()}
        wavelength, weight = np.hstack([pieces[key] for key in rows.band])
        row = np.repeat(np.arange(len(rows.time)), [pieces[key].shape[1] for key in rows.band])

        colour = {key: math.log10(band.effective_wavelength) for key, band in bands.items()}
        days = np.maximum(rows.time - np.mean(ranges["timeshift"]), self.time_range[0])
        places = np.column_stack([np.log10(days), [colour[key] for key in rows.band]])
        return BoundAfterglow(
            names=tuple(self.parameter_domain),
            weights={name: jnp.asarray(x, float) for name, x in self.surrogate.weights.items()},
            lifetime=lifetime,
            row=None if len(row) == len(rows.time) else jnp.asarray(row, "int32"),
            log_frequency=jnp.asarray(np.log(_ANGSTROM_HZ / wavelength)),
            weight=jnp.asarray(weight),
            dust=observer.Dust.at(wavelength, ranges),
            directions=jnp.asarray(self.surrogate.kernel.directions(places, RANK)),
            error_scale=self.surrogate.kernel.scale,
        )


def _pieces(band: Band, narrow: float) -> np.ndarray:
    """Rows of wavelength and weight. The mean wavelength is exact for a spectrum of slope -1."""
    position = np.log(band.wavelength)
    width = math.sqrt(band.weight @ (position - band.weight @ position) ** 2)
    count = 1 if width <= narrow else math.ceil(np.ptp(position) / (2.5 * narrow))
    return gathered(position, band.weight, count, band.wavelength)


class BoundAfterglow(eqx.Module):
    """A row's band is a few frequencies. `row` says whose each is, if any row has several."""

    names: tuple[str, ...] = eqx.field(static=True)
    weights: dict[str, Array]
    lifetime: Lifetime
    row: Array | None
    log_frequency: Array
    weight: Array
    dust: observer.Dust
    directions: Array
    error_scale: float = eqx.field(static=True)

    def __call__(self, parameters: Mapping[str, Array]) -> Prediction:
        unit, stretch = units(parameters, jnp), jnp.log1p(parameters["redshift"])
        features = shape_features(parameters, self.names, jnp)
        state = state_at(self.weights, features, self.lifetime.log_days(parameters) - unit.time)
        if self.row is not None:
            state = State(*(x[:, self.row] for x in state))
        frequency = self.log_frequency + stretch
        log_flux, log_error = spectrum(
            state, frequency - unit.injection, frequency - unit.cooling, parameters["p"]
        )
        log_flux += unit.flux + stretch - self.dust(parameters) / MAGNITUDES_PER_E
        error = jnp.exp(log_error)
        if self.row is not None:
            log_flux, error = self._over_bands(log_flux, error)

        std = MAGNITUDES_PER_E * self.error_scale * error
        absolute = Prediction(
            MILLIJANSKY_MAGNITUDE - MAGNITUDES_PER_E * log_flux,
            std**2 * (1 - jnp.sum(self.directions**2, axis=1)),
            std[:, None] * self.directions,
        )
        return self.lifetime.observed(parameters, absolute)

    def _over_bands(self, log_flux: Array, error: Array) -> tuple[Array, Array]:
        def total(x: Array) -> Array:
            return jnp.zeros(len(self.directions)).at[self.row].add(x, indices_are_sorted=True)

        flux = self.weight * jnp.exp(log_flux)
        return jnp.log(total(flux)), total(flux * error) / total(flux)
