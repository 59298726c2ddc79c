"""Continuing Monte Carlo runs whose output ends early."""

import dataclasses

import numpy as np

from askance.lightcurve.spectral.spectra import FLOOR_DOUBT, Spectra
from askance.surrogate.alignment import resample
from askance.surrogate.geometry import Geometry


def continue_cut_runs(
    spectra: Spectra,
    reached: np.ndarray,
    parameters: np.ndarray,
    geometry: Geometry,
) -> Spectra:
    """Let each run that ends early fade as the nearest longer run does, at the same stage.

    The doubt in that is how badly the same rule continues the longer run from its own neighbour.
    """
    knots, probes = len(spectra.knot_times), spectra.colours.probes()
    spreading = spectra.colours.spreading()
    inputs, delay = geometry.inputs(parameters), geometry.delays(parameters).sum(axis=1)
    # Log flux, with the floor as one more bin: (simulations, bins + 1, knots).
    log_flux = spectra.log_flux().swapaxes(1, 2)
    doubt = np.zeros_like(spectra.doubt)

    def continued(run: int, last: int, donors: np.ndarray) -> tuple[int, np.ndarray]:
        donor = donors[np.abs(inputs[donors] - inputs[run]).sum(axis=1).argmin()]
        model = resample(log_flux[[donor]], delay[[donor]] - delay[run], knots)[0]
        # Fading is taken from broad bands, because single faint bins are mostly noise.
        broad = np.log(np.vstack([probes @ np.exp(model[:-1]), np.exp(model[-1:])]))
        fading = broad[:, last:] - broad[:, [last]]
        by_bin = spreading.T @ fading[:-1]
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
        if not len(others):
            doubt[run, last:] = FLOOR_DOUBT
            continue
        trial = probes @ np.exp(continued(donor, last, others)[1][:-1])
        actual = probes @ np.exp(log_flux[donor, :-1, last:])
        misses = np.average(np.log10(trial / actual) ** 2, axis=0, weights=np.sqrt(actual))
        doubt[run, last:] = np.maximum.accumulate(2.5 * np.sqrt(misses))

    whole = Spectra.of(spectra.knot_times, spectra.colours, log_flux.swapaxes(1, 2))
    return dataclasses.replace(whole, doubt=doubt)
