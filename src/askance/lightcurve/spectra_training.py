"""From a grid of Monte Carlo radiative-transfer runs to a spectral surrogate."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from askance.lightcurve.spectra import MAGNITUDE_STEP, Spectra, SpectralSurrogate
from askance.surrogate.alignment import resample
from askance.surrogate.training import Axis, Geometry, build_emulator, choose_geometry, find_broken

# L_nu in erg/s/Hz of a source with absolute AB magnitude 0.
ZERO_POINT = 4 * np.pi * 3.0856775814913673e19**2 * 10 ** (-48.6 / 2.5)
SPEED_OF_LIGHT = 2.99792458e18  # Angstrom/s
KNOT_DEX = 0.035
SMOOTHING_DEX = 0.015
# No packet in a bin means faint, not dark. This much of L_bol, a few times less than one packet
# in a broad band, is added to nu L_nu everywhere.
FLOOR = 1e-5
# A run that has stopped fades faster than this power of time, which no ejecta do.
CUTOFF_SLOPE = -25.0
PROBE_BANDS = 12
# Hyperparameters are chosen where the simulations' own doubt is below this, in magnitudes.
TRUSTED_DOUBT = 0.003


@dataclass(frozen=True, eq=False)
class SpectralGrid:
    """Simulations as the simulator wrote them, in the source frame."""

    parameters: np.ndarray  # (simulations, parameters)
    times: np.ndarray  # days
    wavelength_edges: np.ndarray  # Angstrom
    luminosity: np.ndarray  # (simulations, times, bins) erg/s/Hz
    bolometric: np.ndarray  # (simulations, times) erg/s

    def select(self, keep: np.ndarray) -> "SpectralGrid":
        return dataclasses.replace(
            self,
            parameters=self.parameters[keep],
            luminosity=self.luminosity[keep],
            bolometric=self.bolometric[keep],
        )

    def last_valid_times(self) -> np.ndarray:
        """When each run's output ends: light from fast ejecta runs out before the clock does."""
        slope = np.diff(np.log(self.bolometric + 1), axis=1) / np.diff(np.log(self.times))
        is_cut = (slope[:, :-1] < CUTOFF_SLOPE) & (slope[:, 1:] < CUTOFF_SLOPE)
        # The two bins before the collapse have already lost a few per cent.
        return np.where(is_cut.any(axis=1), self.times[is_cut.argmax(axis=1) - 2], self.times[-1])


def train_spectral_surrogate(
    grid: SpectralGrid,
    axes: Sequence[Axis],
    knot_range: tuple[float, float],
    about: Mapping[str, Any],
) -> SpectralSurrogate:
    """`knot_range` (days) should reach beyond the times served, since light curves are slid."""
    spectra, knots_reached = _clean(grid, knot_range)
    bins = len(spectra.wavelengths)
    probes = np.arange(bins) * PROBE_BANDS // bins == np.arange(PROBE_BANDS)[:, None]
    probes = probes / probes.sum(axis=1, keepdims=True)
    curves, doubt = spectra.project(probes)
    first, last = about["time_range"]
    is_served = (spectra.knot_times >= first) & (spectra.knot_times <= last)
    is_reached = np.arange(len(is_served)) < knots_reached[:, None]
    trusted = (doubt < TRUSTED_DOUBT) & (is_served & is_reached)[:, None]

    geometry = choose_geometry(axes, grid.parameters, curves, trusted)
    if broken := find_broken(geometry, grid.parameters, curves, trusted):
        named = [*about.get("broken", []), *grid.parameters[broken].tolist()]
        sound = grid.select(np.delete(np.arange(len(curves)), broken))
        return train_spectral_surrogate(sound, axes, knot_range, {**about, "broken": named})

    spectra = _continue_cut_runs(spectra, knots_reached, grid.parameters, geometry, probes)
    facts = {"runs_cut_short": int(np.sum(grid.last_valid_times() < last)), "broken": []}
    return SpectralSurrogate(
        spectra, build_emulator(axes, grid.parameters, geometry), {**facts, **about}
    )


def _clean(grid: SpectralGrid, knot_range: tuple[float, float]) -> tuple[Spectra, np.ndarray]:
    """Spectra on the knots, without zeros, and the number of knots that each run reaches."""
    knot_times = 10 ** np.arange(np.log10(knot_range[0]), np.log10(knot_range[1]), KNOT_DEX)
    wavelengths = np.sqrt(grid.wavelength_edges[1:] * grid.wavelength_edges[:-1])
    steps, floors, reached = [], [], []
    for luminosity, bolometric, end in zip(
        grid.luminosity, grid.bolometric, grid.last_valid_times(), strict=True
    ):
        valid = (grid.times >= knot_times[0] * 0.999) & (grid.times <= end)
        times = grid.times[valid]
        floor = FLOOR * bolometric[valid] / SPEED_OF_LIGHT / ZERO_POINT
        flux = luminosity[valid] / ZERO_POINT + floor[:, None] * wavelengths
        log_flux = _log_on_knots(times, np.column_stack([floor, flux]), knot_times)
        floors.append(np.exp(log_flux[:, 0]))
        steps.append(np.rint(-2.5 / np.log(10) * log_flux[:, 1:] / MAGNITUDE_STEP))
        # The last knot needs its whole smoothing window.
        reached.append(np.sum(knot_times * 10**SMOOTHING_DEX <= end))
    floor_flux = np.array(floors)
    magnitude_steps = np.array(steps, dtype=np.int16)
    doubt = np.zeros_like(floor_flux)
    spectra = Spectra(knot_times, grid.wavelength_edges, magnitude_steps, floor_flux, doubt)
    return spectra, np.array(reached)


def _log_on_knots(times: np.ndarray, flux: np.ndarray, knot_times: np.ndarray) -> np.ndarray:
    """Average packets over nearby times in flux, then interpolate in its logarithm."""
    from scipy.interpolate import PchipInterpolator

    log_times = np.log10(times)
    window = np.exp(-0.5 * ((log_times[:, None] - log_times) / SMOOTHING_DEX) ** 2) / times
    smoothed = window @ flux / window.sum(axis=1, keepdims=True)
    at = np.clip(np.log10(knot_times), log_times[0], log_times[-1])
    return PchipInterpolator(log_times, np.log(smoothed))(at)


def _continue_cut_runs(
    spectra: Spectra,
    reached: np.ndarray,
    parameters: np.ndarray,
    geometry: Geometry,
    probes: np.ndarray,
) -> Spectra:
    """Let each run that ends early fade as the nearest longer run does, at the same stage.

    The doubt in that is how badly the same rule continues the longer run from its own neighbour.
    """
    knots = len(spectra.knot_times)
    inputs, delay = geometry.inputs(parameters), geometry.delays(parameters).sum(axis=1)
    # Log flux, with the floor as one more bin: (simulations, bins + 1, knots).
    log_flux = np.log(np.dstack([spectra.flux, spectra.floor_flux])).swapaxes(1, 2)
    doubt = np.zeros_like(spectra.doubt)

    def continued(run: int, last: int, donors: np.ndarray) -> tuple[int, np.ndarray]:
        donor = donors[np.abs(inputs[donors] - inputs[run]).sum(axis=1).argmin()]
        model = resample(log_flux[[donor]], delay[[donor]] - delay[run], knots)[0]
        # Fading is taken from broad bands, because single faint bins are mostly noise.
        broad = np.log(np.vstack([probes @ np.exp(model[:-1]), np.exp(model[-1:])]))
        fading = broad[:, last:] - broad[:, [last]]
        bins = np.arange(probes.shape[1])
        by_bin = np.apply_along_axis(lambda x: np.interp(bins, probes @ bins, x), 0, fading[:-1])
        return donor, log_flux[run][:, [last]] + np.vstack([by_bin, fading[-1:]])

    for run in sorted(np.flatnonzero(reached < reached.max()), key=lambda run: -reached[run]):
        last = reached[run] - 1
        donor, log_flux[run, :, last:] = continued(
            run, last, np.flatnonzero(reached > reached[run])
        )
        others = np.flatnonzero(reached > reached[donor])
        others = (
            others if len(others) else np.setdiff1d(np.flatnonzero(reached == reached.max()), donor)
        )
        trial = probes @ np.exp(continued(donor, last, others)[1][:-1])
        actual = probes @ np.exp(log_flux[donor, :-1, last:])
        misses = np.average(np.log10(trial / actual) ** 2, axis=0, weights=np.sqrt(actual))
        doubt[run, last:] = np.maximum.accumulate(2.5 * np.sqrt(misses))

    steps = np.rint(-2.5 / np.log(10) * log_flux[:, :-1].swapaxes(1, 2) / MAGNITUDE_STEP)
    return dataclasses.replace(
        spectra,
        magnitude_steps=steps.astype(np.int16),
        floor_flux=np.exp(log_flux[:, -1]),
        doubt=doubt,
    )
