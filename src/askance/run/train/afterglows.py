"""Training the surrogate of an afterglow from a simulator."""

from collections.abc import Callable
from functools import partial

import numpy as np

from askance.errors import InputError
from askance.run.train.simulator import Job, Simulated, Simulator
from askance.run.train.spec import AfterglowSpec
from askance.surrogate.simulator_runs import Fields

POINTS_A_RUN = 40


def simulate(spec: AfterglowSpec, job: Job) -> Simulated:
    ranges = [spec.time_range, spec.frequency_range]
    return Simulator.of(spec, job).run(partial(_call, ranges), [ranges, POINTS_A_RUN], job)


def _call(ranges: list, function: Callable, run: int, parameters: dict[str, float]) -> Fields:
    """Each run is seen at its own times and frequencies, scattered evenly in their logarithms."""
    low, high = np.log(ranges).T
    time, frequency = np.exp(np.random.default_rng(run).uniform(low, high, (POINTS_A_RUN, 2))).T
    flux = np.asarray(function(parameters, time.copy(), frequency.copy()), dtype=float)
    if flux.shape != time.shape:
        raise InputError(f"it returned shape {flux.shape}. Return one flux for each time.")
    if not (np.isfinite(flux) & (flux > 0)).all():
        raise ValueError("a flux is not a number above zero")
    return {"time": time, "frequency": frequency, "flux": flux}
