"""When and how well a source is observed: a file's rows or a survey's, and their noise."""

import re
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, FiniteFloat

from askance.errors import InputError
from askance.lightcurve.photometry import LOG_FLUX_PER_MAGNITUDE, Photometry, to_flux
from askance.lightcurve.photometry_checks import PLACEHOLDER_MAG_ERROR
from askance.lightcurve.problem import MOST_ROWS
from askance.run.schema import Section

Noise = float | Literal["depths"] | None

# The error in magnitudes of a signal that equals its noise.
UNIT_ERROR = -1 / LOG_FLUX_PER_MAGNITUDE
LIMIT_SIGMA, ERROR_FLOOR = 5.0, 0.02
# Stands for no depth. Only a source with no flux is fainter, and a file can still hold it.
BOTTOMLESS = 80.0
_SPACED = re.compile(r"\s*(linear|log)\s+(-?\d*\.?\d+)\s+(\d*\.?\d+)\s+(\d+)\s*")


class Survey(Section):
    days: Annotated[list[FiniteFloat], Field(min_length=1)] | str = Field(
        description="a list of days after the trigger, or a spacing, as in `log 0.5 10 8`"
    )
    depths: dict[str, Annotated[float, Field(gt=0, lt=BOTTOMLESS)]] = Field(
        {}, description="limiting magnitudes, as in {ps1::g: 23}"
    )
    bands: list[str] = Field([], description="a list of band names")
    limit_sigma: float = Field(
        LIMIT_SIGMA, ge=1, le=100, description="the depths' significance, from 1 to 100"
    )
    error_floor: float = Field(ERROR_FLOOR, ge=0, description="0 or more magnitudes")

    def rows(self, trigger_mjd: float, noise: Noise) -> Photometry:
        """Every band on every day, as if nothing had been seen."""
        if bool(self.depths) == bool(self.bands):
            raise InputError("give either `depths`, or `bands` with a `photometry.noise`.")
        if bool(self.bands) != isinstance(noise, float):
            raise InputError("a `photometry.noise` in magnitudes goes with `bands`, not `depths`.")
        if self.bands and (unused := sorted(self.model_fields_set - {"days", "bands"})):
            raise InputError(f"{unused[0]}: this goes with `depths`, not `bands`.")
        if self.error_floor > UNIT_ERROR / self.limit_sigma:
            raise InputError("error_floor: this is larger than the error at the limit.")
        days, depths = self._days(), self.depths or dict.fromkeys(self.bands, BOTTOMLESS)
        rows = Photometry.from_arrays(
            trigger_mjd + np.tile(days, len(depths)),
            np.repeat(list(depths), len(days)),
            mag=np.repeat(list(depths.values()), len(days)),
            is_limit=True,
            limit_sigma=self.limit_sigma,
        )
        return replace(rows, source="the survey", notes=())

    def _days(self) -> np.ndarray:
        if not isinstance(self.days, str):
            return np.array(self.days)
        if match := _SPACED.fullmatch(self.days):
            first, last, count = float(match[2]), float(match[3]), int(match[4])
            if first < last and 1 < count <= MOST_ROWS and (match[1] == "linear" or first > 0):
                return (np.geomspace if match[1] == "log" else np.linspace)(first, last, count)
        raise InputError("days: give `linear` or `log`, two rising days, and a count above 1.")


@dataclass(frozen=True, eq=False)
class Cadence:
    """A row has the error `at_depth` at its `depth` and beyond, and less, to `floor`, above it."""

    rows: Photometry
    depth: np.ndarray
    at_depth: np.ndarray
    floor: np.ndarray

    @classmethod
    def of(cls, rows: Photometry, noise: Noise, limits: np.ndarray, floor: float) -> "Cadence":
        """`limits` are the run's detection limits, by row."""
        if isinstance(noise, float):
            if not 0 < noise < PLACEHOLDER_MAG_ERROR:
                raise InputError(f"give an error above 0 and below {PLACEHOLDER_MAG_ERROR:g} mag.")
            nothing, errors = np.full(len(rows), np.nan), np.full(len(rows), noise)
            rows = replace(rows, flux_ujy=nothing, flux_error_ujy=nothing)
            return cls(rows, np.full(len(rows), BOTTOMLESS), errors, errors)
        at_limit = UNIT_ERROR / np.nan_to_num(rows.limit_sigma, nan=LIMIT_SIGMA)
        has_depth, depth = rows.is_limit, np.minimum(limits, BOTTOMLESS)
        if noise == "depths":
            # Where the noise behind a detection's error bar would put the limit.
            implied = rows.mag + 2.5 * np.log10(at_limit / np.maximum(rows.mag_error, 1e-3))
            has_depth, depth = ~rows.is_flux, np.fmin(depth, implied)
        at_depth = np.where(has_depth, at_limit, rows.mag_error)
        depth = np.where(rows.is_limit, rows.mag, depth)
        return cls(rows, depth, at_depth, np.where(has_depth, floor, at_depth))

    @property
    def has_depth(self) -> np.ndarray:
        return (self.depth < BOTTOMLESS) & ~self.rows.is_flux

    def observe(self, mean: np.ndarray, offset: np.ndarray, draw: np.ndarray) -> Photometry:
        """Data of the magnitudes `mean + offset`, from a standard normal `draw` for each row.

        A limit has exactly the probability that the likelihood gives it. As there, an offset
        changes a flux to first order.
        """
        rows, true = self.rows, mean + offset
        photons = self.at_depth * 10 ** (0.4 * np.minimum(true - self.depth, 0))
        error = np.minimum(np.hypot(self.floor, photons), self.at_depth)
        is_limit = (true + self.at_depth * draw > self.depth) & ~rows.is_flux
        flux = to_flux(mean) * (1 + LOG_FLUX_PER_MAGNITUDE * offset) + rows.flux_error_ujy * draw
        significance = UNIT_ERROR / np.where(is_limit & (self.at_depth > 0), self.at_depth, np.nan)
        return replace(
            rows,
            mag=np.select([rows.is_flux, is_limit], [np.nan, self.depth], true + error * draw),
            mag_error=np.where(is_limit | rows.is_flux, np.nan, error),
            flux_ujy=np.where(rows.is_flux, flux, np.nan),
            is_limit=is_limit,
            limit_sigma=significance,
            notes=(),
        )
