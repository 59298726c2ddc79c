"""From simulations as they were written to spectra on even knots, without zeros."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from askance.errors import InputError
from askance.lightcurve.simulations.library import Library
from askance.lightcurve.spectral.colours import Colours, colours_of
from askance.lightcurve.spectral.spectra import Spectra
from askance.surrogate.emulator import SMOOTHING_KNOTS

KNOT_DEX, MOST_KNOTS = 0.035, 160
SMOOTHING_DEX = 0.015
# No packet in a bin means faint, not dark. This much of L_bol, a few times less than one packet
# in a broad band, is added to nu L_nu everywhere. From radio to X-rays it need only stop zeros.
THERMAL_FLOOR, WIDE_FLOOR = 1e-5, 1e-20
# A Monte Carlo run that has stopped fades faster than this power of time, which no ejecta do.
CUTOFF_SLOPE = -25.0
# Curves are slid along their knots, which therefore reach this many times beyond the times served.
_EARLIER, _LATER = 1.35, 1.65
# Choices are made where the simulations' own doubt is below this, in magnitudes.
TRUSTED_DOUBT = 0.003
_LEAST_SCATTER, _WILD = 0.001, 0.3  # magnitudes
_SAMPLE, _VALUES_A_BLOCK = 100, 3e6


class Cleaned(NamedTuple):
    log_flux: np.ndarray  # as `Spectra.log_flux` gives it
    reached: np.ndarray  # the number of knots that each run reaches


@dataclass(frozen=True, eq=False)
class Cleaner:
    """`is_noisy` marks Monte Carlo output, which is averaged over nearby times."""

    times: np.ndarray
    colours: Colours
    time_range: tuple[float, float]
    knot_times: np.ndarray
    is_noisy: bool

    @classmethod
    def of(cls, library: Library, time_range: tuple[float, float] | None) -> "Cleaner":
        sample = library.read(np.unique(np.linspace(0, len(library) - 1, _SAMPLE).astype(int)))
        lit = library.times[sample.any(axis=2).mean(axis=0) > 0.5]
        if len(lit) < 4:
            raise InputError(f"{library.source}: the simulations need light at 4 times or more.")
        first, last = time_range or (float(lit[0]), float(lit[-1]))
        if not lit[0] * (1 - 1e-6) <= first < last <= lit[-1] * (1 + 1e-6):
            raise InputError(
                f"time_range: give two rising times within {lit[0]:g} to {lit[-1]:g} days, where "
                f"most simulations of {library.source} have light."
            )
        start, end = max(first / _EARLIER, lit[0]), min(last * _LATER, lit[-1])
        knots = int(np.clip(math.ceil(math.log10(end / start) / KNOT_DEX) + 1, 12, MOST_KNOTS))
        colours, is_noisy = (
            colours_of(library),
            bool(np.mean(sample[sample.any(axis=2)] == 0) > 1e-3),
        )
        return cls(library.times, colours, (first, last), np.geomspace(start, end, knots), is_noisy)

    @property
    def block(self) -> int:
        """How many rows to read at a time."""
        return math.ceil(_VALUES_A_BLOCK / len(self.times) / len(self.colours.wavelengths))

    def bolometric(self, flux: np.ndarray) -> np.ndarray:
        """The integral of F_nu over frequency, in units of F_nu / Angstrom times light's speed."""
        total = flux @ (self.colours.log_widths() / self.colours.wavelengths)
        return np.maximum(total, 1e-25 * total.max(axis=-1, keepdims=True))

    def floor(self, flux: np.ndarray) -> np.ndarray:
        """The floor's flux, divided by the wavelength, for flux (..., times, channels)."""
        is_lit, steps = flux.any(axis=-1), np.arange(len(self.times))
        # A time with no light at all takes the floor of the last that had some, or the first.
        nearest = np.maximum.accumulate(
            np.where(is_lit, steps, is_lit.argmax(axis=-1)[..., None]), axis=-1
        )
        bolometric = np.take_along_axis(self.bolometric(flux), np.where(is_lit, steps, nearest), -1)
        return (THERMAL_FLOOR if self.colours.is_thermal else WIDE_FLOOR) * bolometric

    def last_times(self, flux: np.ndarray) -> np.ndarray:
        """When each run's output ends: light from fast ejecta runs out before the clock does."""
        slope = np.diff(np.log(self.bolometric(flux)), axis=1) / np.diff(np.log(self.times))
        is_cut = (slope[:, :-1] < CUTOFF_SLOPE) & (slope[:, 1:] < CUTOFF_SLOPE) & self.is_noisy
        # The two bins before the collapse have already lost a few per cent.
        last = np.where(is_cut.any(axis=1), is_cut.argmax(axis=1) - 2, len(self.times))
        last = np.minimum(
            last, len(self.times) - 1 - (flux.max(axis=2) > 0)[:, ::-1].argmax(axis=1)
        )
        earliest = int(np.searchsorted(self.times, self.time_range[0])) + 2
        return self.times[np.maximum(last, min(earliest, len(self.times) - 1))]

    def clean(self, flux: np.ndarray) -> Cleaned:
        floor = self.floor(flux)[..., None]
        raised = np.dstack([flux + floor * self.colours.wavelengths, floor])
        ends, first = self.last_times(flux), self.knot_times[0] * 1.02
        start = max(np.searchsorted(self.times, first, side="right") - 1, 0)
        log_flux = np.empty((len(flux), len(self.knot_times), raised.shape[2]), dtype=np.float32)
        for end in np.unique(ends):
            valid = slice(start, np.searchsorted(self.times, end, side="right"))
            log_flux[ends == end] = self._on_knots(self.times[valid], raised[ends == end, valid])
        # The last knot of a run that ends early needs its whole smoothing window.
        reach = np.where(ends < self.times[-1], ends / 10**SMOOTHING_DEX, np.inf)
        return Cleaned(log_flux, np.searchsorted(self.knot_times, reach, side="right").clip(1))

    def spectra(self, log_flux: np.ndarray) -> Spectra:
        return Spectra.of(self.knot_times, self.colours, log_flux)

    def probe(self, cleaned: Cleaned) -> tuple[np.ndarray, np.ndarray]:
        """Magnitudes in the probe bands, (rows, probes, knots), and where they can be trusted."""
        curves, doubt = self.spectra(cleaned.log_flux).probe()
        is_served = np.abs(np.log(self.knot_times / self.knot_times.clip(*self.time_range))) < 1e-6
        is_reached = np.arange(len(is_served)) < cleaned.reached[:, None]
        return curves, (doubt < TRUSTED_DOUBT) & (is_served & is_reached)[:, None]

    def scatter(self, flux: np.ndarray) -> np.ndarray:
        """How far raw runs lie from their cleaned selves, in magnitudes (channels, knots)."""
        curves, trusted = self.probe(self.clean(flux))
        probes, knots = self.colours.probes(), np.arange(len(self.knot_times))
        place = np.interp(np.log(self.times), np.log(self.knot_times), knots)
        between = np.maximum(1 - np.abs(place - knots[:, None]), 0)
        raised = flux + self.floor(flux)[..., None] * self.colours.wavelengths
        raw = -2.5 * np.log10(raised @ probes.T).swapaxes(1, 2)
        is_inside = (self.times >= self.time_range[0]) & (self.times <= self.time_range[1])
        counted = (trusted @ between > 0.5) & is_inside
        squares = np.minimum((raw - curves @ between) ** 2, _WILD**2) * counted
        nearby = np.exp(-0.5 * ((place[:, None] - knots) / SMOOTHING_KNOTS) ** 2) + 1e-9
        # Where no simulation is bright, the doubt of the floor takes over from this.
        overall = squares.sum() / max(counted.sum(), 1)
        variance = (squares.sum(axis=0) @ nearby + 1e-3 * overall) / (
            counted.sum(axis=0) @ nearby + 1e-3
        )
        variance += self._between_times(raw, counted) ** 2
        return np.sqrt(self.colours.spreading().T @ variance + _LEAST_SCATTER**2).astype(np.float32)

    def _between_times(self, raw: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """The error (probes, knots) of interpolating across gaps wider than two knots.

        The curvature is measured by predicting each time from its two neighbours.
        """
        x, knots = np.log(self.times), np.log(self.knot_times)
        share = (x[1:-1] - x[:-2]) / (x[2:] - x[:-2])
        misses = (1 - share) * raw[..., :-2] + share * raw[..., 2:] - raw[..., 1:-1]
        weight = counted[..., 1:-1]
        sizes = np.sqrt(np.sum(misses**2 * weight, axis=0) / np.maximum(weight.sum(axis=0), 1))
        curvature = sizes / ((x[1:-1] - x[:-2]) * (x[2:] - x[1:-1]))
        after = np.searchsorted(x, knots).clip(1, len(x) - 1)
        sides = np.maximum(
            np.array([knots - x[after - 1], x[after] - knots]) - np.diff(knots)[0], 0
        )
        # A straight line would miss by the curvature times both distances; the spline by less.
        return (
            np.array([np.interp(knots, x[1:-1], each) for each in curvature])
            * sides.prod(axis=0)
            / 1.5
        )

    def _on_knots(self, times: np.ndarray, flux: np.ndarray) -> np.ndarray:
        """Average packets over nearby times in flux, then interpolate in its logarithm."""
        from scipy.interpolate import PchipInterpolator

        log_times = np.log10(times)
        if self.is_noisy:
            lag = np.abs(log_times[:, None] - log_times)
            # A window that an end cut on one side only would shift the light curve in time.
            room = np.minimum(lag[:, :1], lag[:, -1:]).clip(max=5 * SMOOTHING_DEX) * 1.2
            window = np.exp(-0.5 * (lag / SMOOTHING_DEX) ** 2) * np.gradient(log_times)
            window *= lag <= room
            flux = window / window.sum(axis=1, keepdims=True) @ flux
        at = np.clip(np.log10(self.knot_times), log_times[0], log_times[-1])
        near = np.searchsorted(log_times, at)[:, None] + np.arange(-2, 2)
        near = np.unique(near.clip(0, len(times) - 1))
        return PchipInterpolator(log_times[near], np.log(flux[:, near]), axis=1)(at)
