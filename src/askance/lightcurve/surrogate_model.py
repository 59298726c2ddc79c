"""What all surrogates of light curves share: a domain, a span of times, and an observer."""

import abc
import functools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.errors import InputError
from askance.files import checksum
from askance.gaussian import Prediction
from askance.inference.findings import Finding, from_training
from askance.inference.parameters import Ranges
from askance.lightcurve import observer
from askance.lightcurve.bands import Band, as_band
from askance.lightcurve.model import NO_FLUX, BoundModel, LightCurveModel, Reach, Rows

# Directions of the error that are kept whole; the rest of the variance goes on the diagonal.
RANK = 8
# The share of the error outside the model's times that all points there have in common.
EXTENSION_COMMON_SHARE = 0.5
_BINDING = (*observer.COLOURING, "timeshift")


class Lifetime(eqx.Module):
    """Rows in a model's own time. Outside `time_range` the flux follows a stated power of it."""

    time: Array
    shines: Array
    time_range: tuple[float, float] = eqx.field(static=True)
    extensions: tuple[tuple[str, float, float], ...] = eqx.field(static=True)

    def log_days(self, parameters: Mapping[str, Array]) -> Array:
        """Where the simulations are to be read, in the source's frame."""
        return jnp.clip(self._log_days(parameters)[0], *np.log(self.time_range))

    def observed(self, parameters: Mapping[str, Array], absolute: Prediction) -> Prediction:
        """Apparent magnitudes, from the absolute ones at `log_days`."""
        log_days, shines = self._log_days(parameters)
        beyond = 2.5 / math.log(10) * (log_days - self.log_days(parameters))
        mean, variance, columns = absolute.mean, absolute.variance, [absolute.factor]
        for side, power, power_std in self.extensions:
            lever = jnp.minimum(beyond, 0) if side == "rise" else jnp.maximum(beyond, 0)
            mean -= power * lever
            variance += (1 - EXTENSION_COMMON_SHARE) * (power_std * lever) ** 2
            columns.append(math.sqrt(EXTENSION_COMMON_SHARE) * power_std * lever[:, None])
        mean = jnp.where(shines, mean + observer.distance_modulus(parameters), NO_FLUX)
        return Prediction(mean, variance, jnp.hstack(columns)).scaled_error(shines.astype(float))

    def _log_days(self, parameters: Mapping[str, Array]) -> tuple[Array, Array]:
        days = observer.source_days(parameters, self.time)
        shines = (days > 0) & self.shines
        return jnp.log(jnp.where(shines, days, self.time_range[0])), shines


class SurrogateModel(LightCurveModel):
    """`about` holds `name`, `cite`, `time_range` (days), and `rise` and `decline`: each a power of
    time with its standard deviation, which the light curves follow outside that range.
    """

    is_physical = True

    def __init__(self, about: Mapping[str, Any], domain: Ranges, path: Path | None) -> None:
        self.about, self.parameter_domain, self.path = about, dict(domain), path
        self.name = about["name"]
        self.time_range: tuple[float, float] = tuple(about["time_range"])
        self._bound = functools.lru_cache(maxsize=4)(self._bind_by_key)

    @abc.abstractmethod
    def _bind(self, rows: Rows, ranges: Ranges, lifetime: Lifetime) -> BoundModel:
        """`ranges` are those of the redshift, the dust and the time shift."""

    @abc.abstractmethod
    def shines_in(self, band: Band) -> bool: ...

    @abc.abstractmethod
    def spectral_range(self) -> str: ...

    def domain(self, rows: Rows, offered: Sequence[str]) -> Ranges:
        return self.parameter_domain | observer.DOMAIN

    def defaults(self) -> dict[str, float | tuple[float, float]]:
        return {**self.parameter_domain, **observer.DEFAULTS}

    def constants(self) -> Mapping[str, float | None]:
        return self.about.get("constants", {})

    def notes(self) -> list[Finding]:
        return from_training(self.about)

    def describe(self) -> dict[str, Any]:
        source = {"checksum": checksum(self.path)} if self.path else {}
        return {key: self.about[key] for key in ("name", "cite", "time_range")} | source

    def check_band(self, band: str | Band) -> None:
        as_band(band)

    def reach(self, rows: Rows, parameters: Mapping[str, float]) -> Reach:
        days = np.asarray(observer.source_days(parameters, rows.time))
        shines = (days > 0) & self._shining(rows)
        return Reach(shines, shines & (days >= self.time_range[0]) & (days <= self.time_range[1]))

    def bind(self, rows: Rows, ranges: Ranges) -> BoundModel:
        if ranges["luminosity_distance"][1] <= 0:
            raise InputError("luminosity_distance must be above 0 Mpc.")
        return self._bound(rows.time.tobytes(), rows.band, tuple(ranges[x] for x in _BINDING))

    def _bind_by_key(self, time: bytes, band: tuple, ends: tuple) -> BoundModel:
        rows, ranges = Rows(np.frombuffer(time), band), dict(zip(_BINDING, ends, strict=True))
        return self._bind(rows, ranges, self._lifetime(rows, ranges))

    def _lifetime(self, rows: Rows, ranges: Ranges) -> Lifetime:
        shining = self._shining(rows)
        days = observer.possible_days(rows.time[shining], ranges)
        outside = {"rise": days < self.time_range[0], "decline": days > self.time_range[1]}
        # A time shift may stray beyond the range that it was bound for.
        is_shifted = ranges["timeshift"][0] < ranges["timeshift"][1]
        sides = [side for side, is_outside in outside.items() if is_outside.any() or is_shifted]
        extensions = tuple((side, self.about[side][0], self.about[side][1]) for side in sides)
        return Lifetime(jnp.asarray(rows.time), jnp.asarray(shining), self.time_range, extensions)

    def _shining(self, rows: Rows) -> np.ndarray:
        shines = {band: self.shines_in(as_band(band)) for band in dict.fromkeys(rows.band)}
        return np.array([shines[band] for band in rows.band])
