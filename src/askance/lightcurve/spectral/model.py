"""A surrogate of simulated spectra, seen through bands."""

import functools
import itertools
import math
from collections.abc import Mapping
from pathlib import Path

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.errors import InputError
from askance.gaussian import Prediction
from askance.inference.findings import Finding
from askance.inference.parameters import Ranges
from askance.lightcurve import observer
from askance.lightcurve.bands import Band, as_band
from askance.lightcurve.model import Rows
from askance.lightcurve.spectral.colours import Response
from askance.lightcurve.spectral.spectra import SpectralSurrogate
from askance.lightcurve.surrogate_model import RANK, Lifetime, SurrogateModel
from askance.surrogate.emulator import Lookup, leading_directions, middle
from askance.surrogate.lattice import LatticeEmulator
from askance.surrogate.lookup import along_knots

LARGEST_TABLE_BYTES = 3e9

Colouring = tuple[tuple[float, ...], ...]


class SpectralModel(SurrogateModel):
    def __init__(self, surrogate: SpectralSurrogate, path: Path | None = None) -> None:
        super().__init__(surrogate.about, surrogate.emulator.domain, path)
        self.surrogate = surrogate
        self._tables = functools.lru_cache(maxsize=2)(self._tabulate)
        self.is_from_grid = isinstance(emulator := surrogate.emulator, LatticeEmulator)
        self._shifts = (
            emulator.parameter_error.shape[-1] if isinstance(emulator, LatticeEmulator) else 0
        )

    def notes(self) -> list[Finding]:
        text = (
            f"{self.name} was trained by an earlier askance, which did not measure the error that "
            "looks like a change of parameters. Its intervals are too narrow: train it again."
        )
        return super().notes() + [Finding("warning", text)] * (
            self.is_from_grid and not self._shifts
        )

    def shines_in(self, band: Band) -> bool:
        return self.surrogate.spectra.colours.shines_in(band)

    def spectral_range(self) -> str:
        return self.surrogate.spectra.colours.describe()

    def _bind(self, rows: Rows, ranges: Ranges, lifetime: Lifetime) -> "BoundSpectra":
        colouring = (tuple(observer.colouring_nodes(x, *ranges[x])) for x in observer.COLOURING)
        bands, channel = self._channels(rows.band)
        lookup, scores = self._tables(bands, tuple(colouring))

        knot_times = self.surrogate.spectra.knot_times
        days = observer.possible_days(rows.time[channel >= 0], ranges)
        knots = np.interp(
            np.log(days.clip(*self.time_range)), np.log(knot_times), range(len(knot_times))
        )
        visited = channel[channel >= 0] * len(knot_times) + np.rint(knots).astype(int)
        directions = leading_directions(scores, visited.ravel(), RANK - self._shifts)
        wavelengths = self.surrogate.spectra.colours.wavelengths
        emitted = [x.effective_wavelength / (1 + np.mean(ranges["redshift"])) for x in bands]
        nearest = [np.abs(np.log(wavelengths / x)).argmin() for x in emitted] or [0]
        error_shape = np.dstack([directions, self.surrogate.scatter[nearest]])
        return BoundSpectra(
            lookup,
            lifetime,
            jnp.asarray(error_shape),
            jnp.asarray(channel.clip(0), dtype=jnp.int32),
            first_log_days=math.log(knot_times[0]),
            knot_step=math.log(knot_times[1] / knot_times[0]),
        )

    def _tabulate(self, bands: tuple[Band, ...], colouring: Colouring) -> tuple[Lookup, np.ndarray]:
        """The table, and the scores of its middle projection."""
        spectra, emulator = self.surrogate.spectra, self.surrogate.emulator
        projections = list(itertools.product(*colouring))
        size = len(projections) * emulator.table_bytes(len(bands), len(spectra.knot_times))
        if size > LARGEST_TABLE_BYTES:
            raise InputError(
                f"the ranges of redshift and dust need {len(projections)} projections of "
                f"{self.name} onto {len(bands)} bands, over the limit of "
                f"{LARGEST_TABLE_BYTES / 1e9:g} GB. Give them narrower priors, or fix one."
            )
        for band, redshift in itertools.product(bands, (colouring[0][0], colouring[0][-1])):
            spectra.colours.check(band, redshift, self.name)

        @functools.lru_cache(maxsize=3)
        def project(*values: float) -> tuple[np.ndarray, np.ndarray]:
            # With only radio and X-ray rows, one placeholder channel keeps the shapes legal.
            placeholder = Response(spectra.colours.probes()[:1])
            return spectra.project(
                spectra.colours.response(bands, *values) if bands else placeholder
            )

        scores = emulator.scores(
            emulator.align(*project(*middle(colouring))), len(spectra.knot_times)
        )
        return emulator.bind(dict(zip(observer.COLOURING, colouring, strict=True)), project), scores

    def _channels(self, band: tuple[str | Band, ...]) -> tuple[tuple[Band, ...], np.ndarray]:
        """The distinct bands that it shines in, and each row's index there, or -1."""
        loaded = {x: as_band(x) for x in dict.fromkeys(band)}
        shining = dict.fromkeys(filter(self.shines_in, loaded.values()))
        bands = tuple(sorted(shining, key=lambda x: x.name))
        index = {key: bands.index(x) if x in bands else -1 for key, x in loaded.items()}
        return bands, np.array([index[x] for x in band])


class BoundSpectra(eqx.Module):
    """Looks rows up in a table of band magnitudes; no spectrum is built."""

    lookup: Lookup
    lifetime: Lifetime
    error_shape: Array  # (bands, knots, directions + 1): the error's directions, then the scatter
    channel: Array
    first_log_days: float = eqx.field(static=True)
    knot_step: float = eqx.field(static=True)

    def __call__(self, parameters: Mapping[str, Array]) -> Prediction:
        knot = (self.lifetime.log_days(parameters) - self.first_log_days) / self.knot_step
        mean, variance, smooth_share, shifts = self.lookup(parameters, self.channel, knot)
        _, knots, columns = self.error_shape.shape
        shape = along_knots(
            self.error_shape.reshape(-1, columns), self.channel * knots, knot, knots
        )
        directions, scatter = shape[:, :-1], shape[:, -1]
        smooth = smooth_share * variance
        # Not jnp.sum, which is slow along so short an axis.
        independent = variance - smooth * sum(x**2 for x in directions.T) + scatter**2
        factor = jnp.hstack([jnp.sqrt(smooth)[:, None] * directions, shifts])
        absolute = Prediction(mean, independent, factor)
        return self.lifetime.observed(parameters, absolute)
