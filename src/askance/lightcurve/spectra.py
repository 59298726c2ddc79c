"""Simulated spectra with their emulator: the contents of a spectral surrogate's file."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from askance.errors import InputError
from askance.surrogate.emulator import Emulator, Tabulated
from askance.surrogate.storage import Stored, read_surrogate, write_surrogate

KIND = "spectra"
# Spectra are stored as whole numbers of this many magnitudes.
MAGNITUDE_STEP = 0.005
# The error, in magnitudes, of a band whose whole flux is the floor that replaces zeros.
FLOOR_DOUBT = 1.5


@dataclass(frozen=True, eq=False)
class Spectra:
    """Cleaned simulations, in the source frame. Knots are spaced evenly in log time."""

    knot_times: np.ndarray  # (knots,) days
    wavelength_edges: np.ndarray  # (bins + 1,) Angstrom
    magnitude_steps: np.ndarray  # (simulations, knots, bins) absolute AB magnitudes
    floor_flux: np.ndarray  # (simulations, knots): the floor's flux, divided by the wavelength
    doubt: np.ndarray  # (simulations, knots) magnitudes: for times that a simulation didn't reach

    @property
    def wavelengths(self) -> np.ndarray:
        return np.sqrt(self.wavelength_edges[1:] * self.wavelength_edges[:-1])

    @cached_property
    def flux(self) -> np.ndarray:
        """At 10 pc, in units of AB magnitude 0."""
        return np.exp(self.magnitude_steps * (-0.4 * np.log(10) * MAGNITUDE_STEP))

    def project(self, response: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Magnitudes and their doubt, (simulations, bands, knots), for a response (bands, bins)."""
        flux = np.tensordot(self.flux, response.T, axes=1)
        floor = self.floor_flux[..., None] * (response @ self.wavelengths)
        doubt = np.hypot(FLOOR_DOUBT * floor / flux, self.doubt[..., None])
        return -2.5 * np.log10(flux).swapaxes(1, 2), doubt.swapaxes(1, 2)


@dataclass(frozen=True, eq=False)
class SpectralSurrogate:
    """`about` holds `name`, `cite`, `time_range` (days), `scatter` (an independent error, in
    magnitudes), and `rise` and `decline`: each a power of time with its standard deviation, which
    the light curves follow outside that range.
    """

    spectra: Spectra
    emulator: Emulator
    about: Mapping[str, Any]

    def tabulate(self, response: np.ndarray) -> Tabulated:
        return self.emulator.tabulate(*self.spectra.project(response))

    def save(self, path: Path) -> None:
        arrays = {name: getattr(self.spectra, name) for name in Spectra.__dataclass_fields__}
        write_surrogate(path, Stored(self.emulator, arrays, {**self.about, "kind": KIND}))

    @classmethod
    def read(cls, path: Path) -> "SpectralSurrogate":
        emulator, arrays, about = read_surrogate(path)
        if about.get("kind") != KIND:
            raise InputError(f"{path} holds {about.get('kind')}, not the spectra of a transient.")
        return cls(Spectra(**arrays), emulator, about)
