"""Simulated spectra with their emulator: the contents of a spectral surrogate's file."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from askance.lightcurve.spectral.colours import Colours, Response, colours_from
from askance.surrogate.emulator import Emulator
from askance.surrogate.storage import Stored, read_surrogate, write_surrogate

# Spectra are stored as whole numbers of this many magnitudes.
MAGNITUDE_STEP = 0.005
LOG_FLUX_STEP = -0.4 * np.log(10) * MAGNITUDE_STEP
# The error, in magnitudes, of a band whose whole flux is the floor that replaces zeros.
FLOOR_DOUBT = 1.5
_ARRAYS = ("knot_times", "magnitude_steps", "floor_flux", "doubt")


@dataclass(frozen=True, eq=False)
class Spectra:
    """Cleaned simulations, in the source frame. Knots are spaced evenly in log time."""

    knot_times: np.ndarray  # (knots,) days
    colours: Colours
    magnitude_steps: np.ndarray  # (simulations, knots, channels) absolute AB magnitudes
    floor_flux: np.ndarray  # (simulations, knots): the floor's flux, divided by the wavelength
    doubt: np.ndarray  # (simulations, knots) magnitudes: for times that a simulation didn't reach

    @classmethod
    def of(cls, knot_times: np.ndarray, colours: Colours, log_flux: np.ndarray) -> "Spectra":
        """From an array like `log_flux`."""
        steps = np.clip(np.rint(log_flux[..., :-1] / LOG_FLUX_STEP), -32000, 32000)
        floor = np.exp(log_flux[..., -1].astype(float))
        return cls(knot_times, colours, steps.astype(np.int16), floor, np.zeros_like(floor))

    @cached_property
    def flux(self) -> np.ndarray:
        """At 10 pc, in units of AB magnitude 0."""
        return np.exp(self.magnitude_steps * LOG_FLUX_STEP)

    def log_flux(self) -> np.ndarray:
        """(simulations, knots, channels + 1), with the floor as the last channel."""
        return np.dstack([self.magnitude_steps * LOG_FLUX_STEP, np.log(self.floor_flux)])

    def project(self, response: Response) -> tuple[np.ndarray, np.ndarray]:
        """Magnitudes and their doubt, each (simulations, bands, knots)."""
        flux = response.flux_through(self.flux)
        floor = self.floor_flux[..., None] * response.flux_through(self.colours.wavelengths)
        magnitudes, doubt = response.magnitudes(flux), FLOOR_DOUBT * floor / flux
        if response.mixing is not None:
            moved = magnitudes - response._replace(mixing=response.unmixed).magnitudes(flux)
            doubt = np.hypot(doubt @ np.abs(response.mixing.T), moved / 2)
        doubt = np.sqrt(doubt**2 + self.doubt[..., None] ** 2 + response.doubt**2)
        return magnitudes.swapaxes(1, 2), doubt.swapaxes(1, 2)

    def probe(self) -> tuple[np.ndarray, np.ndarray]:
        return self.project(Response(self.colours.probes()))


@dataclass(frozen=True, eq=False)
class SpectralSurrogate:
    """`scatter` (channels, knots) is an independent error, in magnitudes, which cleaning hides."""

    spectra: Spectra
    emulator: Emulator
    scatter: np.ndarray
    about: Mapping[str, Any]

    def save(self, path: Path, about: Mapping[str, Any]) -> None:
        arrays = {name: getattr(self.spectra, name) for name in _ARRAYS}
        arrays |= self.spectra.colours.arrays() | {"scatter": self.scatter}
        write_surrogate(path, Stored(self.emulator, arrays, {**self.about, **about}))

    @classmethod
    def read(cls, path: Path) -> "SpectralSurrogate":
        emulator, arrays, about = read_surrogate(path)
        spectra = Spectra(colours=colours_from(arrays), **{name: arrays[name] for name in _ARRAYS})
        # Format version 1 has one scatter for all.
        scatter = arrays["scatter"] if "scatter" in arrays else about["scatter"]
        return cls(
            spectra, emulator, np.broadcast_to(scatter, spectra.magnitude_steps.shape[:0:-1]), about
        )
