"""Training the surrogate of an afterglow from a simulator."""

from collections.abc import Callable
from functools import partial

import numpy as np

from askance.errors import InputError
from askance.inference.findings import Finding, count
from askance.lightcurve.afterglow.assessment import assess
from askance.lightcurve.afterglow.scaling import SCALED
from askance.lightcurve.afterglow.training import Observed, train_afterglow
from askance.lightcurve.simulations.columns import check_names
from askance.run.train.simulator import Job, Simulator
from askance.run.train.spec import AfterglowSpec
from askance.run.train.trained import Trained
from askance.surrogate.assessment import describe_point
from askance.surrogate.simulator_runs import Fields

POINTS_A_RUN, FEWEST_RUNS = 40, 200
# For the test, and again for the error's size.
_HELD_SHARE, _MOST_HELD = 0.125, 2048


def train(spec: AfterglowSpec, job: Job) -> Trained:
    simulator = Simulator.of(spec, job)
    _check(simulator)
    ranges = [spec.time_range, spec.frequency_range]
    points, runs, findings = simulator.run(partial(_call, ranges), [ranges, POINTS_A_RUN], job)
    index, fields = runs.whole()
    if len(index) < FEWEST_RUNS:
        raise InputError(f"only {len(index)} runs worked, of the {FEWEST_RUNS} that are needed.")
    observed = Observed(points[index], **fields)
    held = min(round(_HELD_SHARE * len(index)), _MOST_HELD)
    tested, calibrating, fitted = map(
        observed.select, np.split(np.arange(len(index)), [held, 2 * held])
    )

    job.say(f"Fitting a network to {len(fitted.points)} simulations.")
    about = spec.about() | {"name": spec.name, "domain": simulator.domain}
    about |= {"frequency_range": spec.frequency_range, "simulations": len(index)}
    surrogate = train_afterglow(fitted, calibrating, about)
    assessment, broken = assess(surrogate, observed, len(tested.points))
    if len(broken):
        named = "; ".join(describe_point(simulator.box, x) for x in observed.points[broken[:10]])
        text = (
            f"The other runs contradict {count(len(broken), 'run')}, taken to be broken: {named}."
        )
        findings = [*findings, Finding("warning", text)]
    method = (
        f"It is a network in scaled units, from {len(fitted.points)} simulations of {POINTS_A_RUN} "
        f"points each. {held} more set the size of its error."
    )
    return Trained(surrogate.save, assessment, method, findings)


def _check(simulator: Simulator) -> None:
    check_names(list(simulator.box))
    if missing := [name for name in (*SCALED, "p") if name not in simulator.box]:
        raise InputError(f"parameters: an afterglow's scaling needs {', '.join(missing)}.")
    if simulator.domain["p"][0] < 2:
        raise InputError("parameters.p: the scaling holds from p = 2 upwards.")
    for name in ("thetaCore", "thetaWing"):
        if simulator.domain.get(name, (1, 1))[0] <= 0:
            raise InputError(f"parameters.{name}: give angles above 0, in radians.")
    if simulator.count < FEWEST_RUNS:
        raise InputError(f"count: an afterglow needs {FEWEST_RUNS} runs or more.")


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
