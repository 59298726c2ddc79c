"""A surrogate of simulated spectra, seen through bands."""

import functools
import itertools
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
from askance.inference.parameters import Ranges
from askance.lightcurve import observer
from askance.lightcurve.bands import Band, as_band
from askance.lightcurve.model import NO_FLUX, LightCurveModel, Reach, Rows
from askance.lightcurve.spectra import SpectralSurrogate
from askance.surrogate.lookup import along_knots, cell_corners

# Directions of the error that are kept whole; the rest of the variance goes on the diagonal.
RANK = 8
# The share of the measured variance that is independent from point to point, at the least.
WHITE_SHARE = 0.1
# The share of the error outside the model's times that all points there have in common.
EXTENSION_COMMON_SHARE = 0.5
LARGEST_TABLE_BYTES = 2e9

Colouring = tuple[tuple[float, ...], ...]


class SpectralModel(LightCurveModel):
    is_physical = True

    def __init__(self, surrogate: SpectralSurrogate, path: Path | None = None) -> None:
        self.surrogate, self.path = surrogate, path
        self.name = surrogate.about["name"]
        self.time_range: tuple[float, float] = tuple(surrogate.about["time_range"])
        self._tables = functools.lru_cache(maxsize=2)(self._tabulate)
        self._bound = functools.lru_cache(maxsize=4)(self._bind)

    def domain(self, rows: Rows, offered: Sequence[str]) -> Ranges:
        return self.surrogate.emulator.domain | observer.DOMAIN

    def defaults(self) -> dict[str, float | tuple[float, float]]:
        return {**self.surrogate.emulator.domain, **observer.DEFAULTS}

    def describe(self) -> dict[str, Any]:
        about = self.surrogate.about
        source = {"checksum": checksum(self.path)} if self.path else {}
        return {key: about[key] for key in ("name", "cite", "time_range")} | source

    def check_band(self, band: str | Band) -> None:
        _channels([band])

    def reach(self, rows: Rows, parameters: Mapping[str, float]) -> Reach:
        days = np.asarray(observer.source_days(parameters, rows.time))
        shines = (days > 0) & (_channels(rows.band)[1] >= 0)
        return Reach(shines, shines & (days >= self.time_range[0]) & (days <= self.time_range[1]))

    def bind(self, rows: Rows, ranges: Ranges) -> "BoundSpectra":
        if ranges["luminosity_distance"][1] <= 0:
            raise InputError("luminosity_distance must be above 0 Mpc.")
        colouring = tuple(
            tuple(observer.colouring_nodes(name, *ranges[name])) for name in observer.COLOURING
        )
        return self._bound(rows.time.tobytes(), rows.band, colouring, ranges["timeshift"])

    def _bind(
        self,
        time_bytes: bytes,
        band: tuple[str | Band, ...],
        colouring: Colouring,
        timeshifts: tuple[float, float],
    ) -> "BoundSpectra":
        time = np.frombuffer(time_bytes)
        bands, channel = _channels(band)
        table, scores = self._tables(bands, colouring)
        knot_times, about = self.surrogate.spectra.knot_times, self.surrogate.about
        knot_step = math.log(knot_times[1] / knot_times[0])

        # The times that each row can stand for, from the least to the greatest.
        shifts = np.unique(np.linspace(timeshifts[0], timeshifts[1], 5))
        redshifts = np.unique([colouring[0][0], colouring[0][-1]])
        days = np.array(
            [
                observer.source_days({"timeshift": shift, "redshift": redshift}, time)
                for shift, redshift in itertools.product(shifts, redshifts)
            ]
        )[:, channel >= 0]
        knots = np.log(np.clip(days, *self.time_range) / knot_times[0]) / knot_step
        visited = channel[channel >= 0] * len(knot_times) + np.rint(knots).astype(int)
        # A time shift may stray beyond the range that it was bound for.
        outside = {"rise": days < self.time_range[0], "decline": days > self.time_range[1]}
        sides = [side for side, rows in outside.items() if rows.any() or len(shifts) > 1]

        varied = {name: x for name, x in zip(observer.COLOURING, colouring, strict=True) if x[1:]}
        emulator = self.surrogate.emulator
        return BoundSpectra(
            names=(*varied, *emulator.names),
            nodes=tuple(map(jnp.asarray, (*varied.values(), *emulator.nodes))),
            node_delays=tuple(map(jnp.asarray, emulator.node_delays)),
            table=table,
            directions=jnp.asarray(_leading_directions(scores, visited.ravel())),
            time=jnp.asarray(time),
            channel=jnp.asarray(channel, dtype=jnp.int32),
            first_knot_time=float(knot_times[0]),
            knot_step=knot_step,
            scatter=about["scatter"],
            time_range=self.time_range,
            extensions=tuple((side, about[side][0], about[side][1]) for side in sides),
        )

    def _tabulate(self, bands: tuple[Band, ...], colouring: Colouring) -> tuple[Array, np.ndarray]:
        """The table (cells, bands, aligned knots, 2), and the scores of the middle projection."""
        edges, emulator = self.surrogate.spectra.wavelength_edges, self.surrogate.emulator
        projections = list(itertools.product(*colouring))
        shape: tuple[int, ...] = (len(projections), len(emulator.mean_weights), max(len(bands), 1))
        shape += (emulator.aligned_knots(len(self.surrogate.spectra.knot_times)), 2)
        if 4 * math.prod(shape) > LARGEST_TABLE_BYTES:
            raise InputError(
                f"the ranges of redshift and dust need {len(projections)} projections of "
                f"{self.name} onto {len(bands)} bands, over the limit of "
                f"{LARGEST_TABLE_BYTES / 1e9:g} GB. Give them narrower priors, or fix one."
            )
        for band, redshift in itertools.product(bands, (colouring[0][0], colouring[0][-1])):
            observer.check_coverage(band, edges, redshift, self.name)
        table = np.empty(shape, dtype=np.float32)
        for index, projection in enumerate(projections):
            # With only radio and X-ray rows, one placeholder channel keeps the shapes legal.
            response = observer.response(bands, edges, *projection) if bands else np.diff([edges])
            table[index], scores = self.surrogate.tabulate(response)
            if index == len(projections) // 2:
                middle_scores = scores
        return jnp.asarray(table.reshape(-1, *shape[2:])), middle_scores


def _channels(band: Sequence[str | Band]) -> tuple[tuple[Band, ...], np.ndarray]:
    """The distinct bands that a thermal transient shines in, and each row's index there, or -1."""
    loaded = {x: as_band(x) for x in dict.fromkeys(band)}
    shining = [x for x in loaded.values() if not observer.is_radio_or_x_ray(x)]
    bands = tuple(sorted(dict.fromkeys(shining), key=lambda x: x.name))
    index = {key: bands.index(x) if x in bands else -1 for key, x in loaded.items()}
    return bands, np.array([index[x] for x in band])


def _leading_directions(scores: np.ndarray, visited: np.ndarray) -> np.ndarray:
    """The RANK directions, (bands, knots, RANK), that hold most of the error at `visited` cells."""
    cells, visits = np.unique(visited, return_counts=True)
    seen = scores.reshape(len(scores), -1)[:, cells] * np.sqrt(visits)
    power, vectors = np.linalg.eigh(seen.T @ seen)
    leading = np.flatnonzero(power > 1e-9)[::-1][:RANK]
    rotation = np.zeros((len(scores), RANK))
    rotation[:, : len(leading)] = seen @ vectors[:, leading] / np.sqrt(power[leading])
    return np.tensordot(scores, rotation, axes=(0, 0)) * math.sqrt(1 - WHITE_SHARE)


class BoundSpectra(eqx.Module):
    """Looks rows up in a table of band magnitudes; no spectrum is built."""

    names: tuple[str, ...] = eqx.field(static=True)
    nodes: tuple[Array, ...]
    node_delays: tuple[Array, ...]  # of the last names, which are the emulator's
    table: Array
    directions: Array
    time: Array
    channel: Array
    first_knot_time: float = eqx.field(static=True)
    knot_step: float = eqx.field(static=True)
    scatter: float = eqx.field(static=True)
    time_range: tuple[float, float] = eqx.field(static=True)
    extensions: tuple[tuple[str, float, float], ...] = eqx.field(static=True)

    def __call__(self, parameters: Mapping[str, Array]) -> Prediction:
        days = observer.source_days(parameters, self.time)
        shines = (days > 0) & (self.channel >= 0)
        log_days = jnp.log(jnp.where(shines, days, self.time_range[0]))
        log_served = jnp.clip(log_days, *np.log(self.time_range))
        knot = (log_served - math.log(self.first_knot_time)) / self.knot_step
        channel = jnp.maximum(self.channel, 0)

        mean, variance = self._interpolate(parameters, channel, knot)
        knots = self.directions.shape[1]
        directions = along_knots(self.directions.reshape(-1, RANK), channel * knots, knot, knots)
        columns = [jnp.sqrt(variance)[:, None] * directions]
        variance = variance * (1 - jnp.sum(directions**2, axis=1)) + self.scatter**2

        beyond = 2.5 / math.log(10) * (log_days - log_served)
        for side, power, power_std in self.extensions:
            lever = jnp.minimum(beyond, 0) if side == "rise" else jnp.maximum(beyond, 0)
            mean -= power * lever
            variance += (1 - EXTENSION_COMMON_SHARE) * (power_std * lever) ** 2
            columns.append(math.sqrt(EXTENSION_COMMON_SHARE) * power_std * lever[:, None])

        mean = jnp.where(shines, mean + observer.distance_modulus(parameters), NO_FLUX)
        return Prediction(mean, variance, jnp.hstack(columns)).scaled_error(shines.astype(float))

    def _interpolate(
        self, parameters: Mapping[str, Array], channel: Array, knot: Array
    ) -> tuple[Array, Array]:
        point = [parameters[name] for name in self.names]
        cells, weights, delay = cell_corners(self.nodes, point, self.node_delays)
        _, channels, knots, _ = self.table.shape
        corners = cells * channels * knots, weights
        values = along_knots(
            self.table.reshape(-1, 2), channel * knots, knot + delay, knots, corners
        )
        return values[:, 0], values[:, 1]
