"""The three forms of a simulated spectrum, and how each is seen through a band."""

import abc
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError
from askance.lightcurve import observer
from askance.lightcurve.bands import Band, canonical_band_name, gathered, load_band
from askance.lightcurve.simulations.library import Library

PROBES = 12
# Per-band light curves have no spectrum to redshift, so their neighbours must stand in for one.
HIGHEST_REDSHIFT_OF_BANDS = 0.1
# The error of that, in magnitudes for each unit of ln(1 + z), beside half of the correction.
_REDSHIFT_DOUBT = 1.0
# Samples this close in ln(wavelength) are joined by straight lines in flux.
_FINE = 0.015


class Response(NamedTuple):
    """Band magnitudes are `mixing` @ those of `flux_through(spectrum)`, plus `offset`.

    The doubt that this adds is `doubt`, and half of what `mixing` changes beside `unmixed`.
    """

    weights: np.ndarray
    mixing: np.ndarray | None = None
    unmixed: np.ndarray | None = None
    offset: np.ndarray | float = 0.0
    doubt: float = 0.0
    refining: np.ndarray | None = None  # from log flux in the channels to where `weights` are

    def flux_through(self, flux: np.ndarray) -> np.ndarray:
        """From (..., channels) to (..., rows of `weights`)."""
        if self.refining is not None:
            flux = np.exp(np.tensordot(np.log(flux), self.refining.T, axes=1))
        return np.tensordot(flux, self.weights.T, axes=1)

    def magnitudes(self, through: np.ndarray) -> np.ndarray:
        """In the bands, from what `flux_through` gives."""
        own = -2.5 * np.log10(through)
        return (own if self.mixing is None else own @ self.mixing.T) + self.offset


@dataclass(frozen=True, eq=False)
class Colours(abc.ABC):
    wavelengths: np.ndarray  # Angstrom, one for each channel

    @property
    def ends(self) -> np.ndarray:
        return self.wavelengths[[0, -1]]

    @property
    def is_thermal(self) -> bool:
        """Whether it keeps clear of radio and X-rays, where it is then taken to be dark."""
        return bool(self.ends[0] > observer.X_RAY_EDGE and self.ends[1] < observer.RADIO_EDGE)

    def shines_in(self, band: Band) -> bool:
        return not (self.is_thermal and observer.is_radio_or_x_ray(band))

    def check(self, band: Band, redshift: float, model: str) -> None:
        observer.check_coverage(band, self.ends, redshift, model)

    def response(self, bands: Sequence[Band], *colouring: float) -> Response:
        """For a redshift, and the dust of the host and of the Galaxy."""
        seen = (observer.emitted_weights(band, self.ends, *colouring) for band in bands)
        return Response(np.array([self._gather(*x) for x in seen]))

    def probes(self) -> np.ndarray:
        """Broad bands (probes, channels) that stand for any that a fit may use."""
        position = np.log(self.wavelengths / self.ends[0]) / np.log(self.ends[1] / self.ends[0])
        group = np.minimum(position * PROBES, PROBES - 1).astype(int)
        members = group == np.unique(group)[:, None]
        return members / members.sum(axis=1, keepdims=True)

    def spreading(self) -> np.ndarray:
        """(probes, channels): interpolates something smooth from the probes to every channel."""
        probes, channels = self.probes(), np.arange(len(self.wavelengths))
        return np.array([np.interp(channels, probes @ channels, x) for x in np.eye(len(probes))])

    def log_widths(self) -> np.ndarray:
        return np.gradient(np.log(self.wavelengths)) if len(self.wavelengths) > 1 else np.ones(1)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"wavelengths": self.wavelengths}

    def describe(self) -> str:
        return "{:,.6g} to {:,.6g} Angstrom, in the source's frame".format(*self.ends)

    @abc.abstractmethod
    def _gather(self, angstrom: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Weights at any wavelengths, as weights on the channels."""


@dataclass(frozen=True, eq=False)
class Bins(Colours):
    edges: np.ndarray

    @property
    def ends(self) -> np.ndarray:
        return self.edges[[0, -1]]

    def arrays(self) -> dict[str, np.ndarray]:
        return {"wavelength_edges": self.edges}

    def _gather(self, angstrom: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.histogram(angstrom, self.edges, weights=weight)[0]


class Samples(Colours):
    def response(self, bands: Sequence[Band], *colouring: float) -> Response:
        """Between samples that lie far apart, a straight line in flux would always be too high."""
        from scipy.interpolate import CubicSpline
        from scipy.linalg import block_diag

        if self.log_widths().max() < _FINE:
            return super().response(bands, *colouring)
        weights, places = [], []
        for band in bands:
            angstrom, weight = observer.emitted_weights(band, self.ends, *colouring)
            position, count = np.log(angstrom), int(np.ptp(np.log(angstrom)) / _FINE / 2) + 1
            place, total = gathered(position, weight, count, position)
            weights.append(total)
            places.append(place)
        spline = CubicSpline(np.log(self.wavelengths), np.eye(len(self.wavelengths)))
        return Response(block_diag(*weights), refining=spline(np.concatenate(places)))

    def _gather(self, angstrom: np.ndarray, weight: np.ndarray) -> np.ndarray:
        count = len(self.wavelengths)
        place = np.interp(np.log(angstrom), np.log(self.wavelengths), np.arange(count))
        return weight @ np.maximum(1 - np.abs(place[:, None] - np.arange(count)), 0)


@dataclass(frozen=True, eq=False)
class NamedBands(Samples):
    names: tuple[str, ...]

    def check(self, band: Band, redshift: float, model: str) -> None:
        if self._index(band) is None:
            raise InputError(
                f"{model} was trained on the bands {', '.join(self.names)}, and {band.name} is not "
                "one of them. Leave it out with `photometry.bands`."
            )
        if redshift > HIGHEST_REDSHIFT_OF_BANDS:
            raise InputError(
                f"{model} was trained on bands, not spectra, so it serves redshifts up to "
                f"{HIGHEST_REDSHIFT_OF_BANDS} only. Narrow the prior, or train it on spectra."
            )

    def response(self, bands: Sequence[Band], *colouring: float) -> Response:
        """Magnitudes are taken to be linear in log wavelength, out to the neighbouring bands."""
        stretch, position = math.log1p(colouring[0]), np.log(self.wavelengths)
        own = np.array([np.arange(len(position)) == self._index(x) for x in bands], dtype=float)
        mixing = own.copy()
        for row, here in zip(mixing, own @ position, strict=True):
            # A near twin, such as another telescope's r, would give a wild slope.
            gaps = np.where(np.abs(position - here) > 0.1, position - here, np.nan)
            bluer, redder = (np.where(side * gaps > 0, side * gaps, np.inf) for side in (-1, 1))
            if (nearest := bluer if bluer.min() < 1 else redder).min() < 1:
                share = -stretch / gaps[nearest.argmin()]
                row *= 1 - share
                row[nearest.argmin()] = share
        whole = np.array([0, np.inf])
        dimming = [observer.emitted_weights(x, whole, *colouring)[1].sum() for x in bands]
        offset = -2.5 * np.log10(dimming)
        return Response(np.eye(len(position)), mixing, own, offset, _REDSHIFT_DOUBT * stretch)

    def probes(self) -> np.ndarray:
        return np.eye(len(self.names))

    def log_widths(self) -> np.ndarray:
        return np.maximum(super().log_widths(), 0.1).clip(max=1)

    def arrays(self) -> dict[str, np.ndarray]:
        return super().arrays() | {"bands": np.char.encode(self.names)}

    def describe(self) -> str:
        return ", ".join(self.names)

    def _index(self, band: Band) -> int | None:
        names, name = [canonical_band_name(x) for x in self.names], canonical_band_name(band.name)
        return names.index(name) if name in names else None


def named_bands(names: tuple[str, ...]) -> NamedBands:
    return NamedBands(np.array([load_band(name).effective_wavelength for name in names]), names)


def colours_of(library: Library) -> Colours:
    if library.bands is not None:
        return named_bands(library.bands)
    if library.wavelengths is not None:
        return Samples(library.wavelengths)
    return colours_from({"wavelength_edges": library.wavelength_edges})


def colours_from(arrays: Mapping[str, Any]) -> Colours:
    if (edges := arrays.get("wavelength_edges")) is not None:
        return Bins(np.sqrt(edges[1:] * edges[:-1]), edges)
    if "bands" in arrays:
        return NamedBands(arrays["wavelengths"], tuple(np.char.decode(arrays["bands"]).tolist()))
    return Samples(arrays["wavelengths"])
