"""Holding the surrogate of an afterglow against runs that it has not seen."""

import numpy as np

from askance.lightcurve.afterglow.surrogate import AfterglowSurrogate
from askance.lightcurve.afterglow.training import Observed, errors, is_broken
from askance.lightcurve.surrogate_model import RANK
from askance.surrogate.assessment import Assessment, Tested, most_wanted, whiten

_REGIONS = ("radio", "infrared", "optical and ultraviolet", "X-rays")
_REGION_EDGES = (3e11, 3e14, 2.4e16)  # Hz


def assess(
    surrogate: AfterglowSurrogate, runs: Observed, unseen: int
) -> tuple[Assessment, np.ndarray]:
    """On the first `unseen` runs, with the covariance that a fit would use. Also which of all the
    runs are broken.
    """
    names, kernel = tuple(surrogate.domain), surrogate.kernel
    error, std = errors(surrogate.weights, names, runs)
    broken, tested = is_broken(error, std), []
    std, places = std * kernel.scale, runs.select(slice(unseen)).places
    for run in np.flatnonzero(~broken[:unseen]):
        time, frequency = runs.time[run], runs.frequency[run]
        directions = kernel.directions(places[run], RANK)
        correlation = directions @ directions.T
        np.fill_diagonal(correlation, 1)
        where = int(run), runs.points[run], time, np.digitize(frequency, _REGION_EDGES)
        tested.append(
            Tested(*where, error[run], std[run], whiten(error[run] / std[run], correlation))
        )
    low, high = np.transpose(list(surrogate.domain.values()))
    wanted = most_wanted(runs.points, np.mean(std**2, axis=1), (runs.points - low) / (high - low))
    scheme = (
        f"{unseen} whole simulations were kept out of this model. Each is compared at "
        f"{runs.time.shape[1]} times and frequencies of its own, however faint."
    )
    return Assessment(scheme, names, _REGIONS, tested, wanted), np.flatnonzero(broken)
