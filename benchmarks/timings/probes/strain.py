"""Likelihoods of strain in the frequency domain, real and invented."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

import askance
from timings.probes import problems
from timings.probes.measuring import Points, at, batch_size, first, part, report, singly

TRIGGER, BAND = 1_400_000_000.0, (20, 1024)
SPECTRA = {"H1": "aLIGO", "L1": "aLIGO", "V1": "AdV"}
_BINARY = {"mass_ratio": 0.6, "chi_1": 0.2, "chi_2": 0.0, "theta_jn": 0.7, "phase": 1.0}
_PLACE = {"ra": 2.0, "dec": -1.2, "psi": 0.3, "geocent_time": TRIGGER}
_AFTER, _BATCH = 0.5, 512


def event(run: str, fit: str) -> None:
    problem = problems.built(lambda: askance.load_run(run))
    points = problems.posterior_draws(problem, fit, batch_size(_BATCH))
    time_calls(problem, points)
    problems.count_operations(problem, points)
    problems.time_gradient(problem, first(points, 1))
    problems.time_report(problem, fit)
    _time_bilby(problem.terms[0].segment, points)


def invented(duration: int, detectors: int, snr: float) -> None:
    build, segment, truth = _observed(duration, detectors, snr)
    problem, points = problems.built(build), near(truth, snr)
    time_calls(problem, points)
    problems.count_operations(problem, points)
    _time_bilby(segment, points)


def fitted(duration: int, detectors: int = 2, snr: float = 20) -> None:
    problems.time_fit(_observed(duration, detectors, snr)[0])


def time_calls(problem: askance.Problem, points: Points) -> None:
    problems.time_likelihood(problem, points)
    with part("dense"):
        point = at(points, 0)
        error = abs(problem.log_likelihood(point, exact=True) - problem.log_likelihood(point))
        report(error=error, dense=singly(lambda x: problem.log_likelihood(x, exact=True), points))


def signal(inspiral: float, snr: float, empty: askance.Segment) -> tuple[askance.Segment, dict]:
    """A binary that lasts about `inspiral` seconds from 20 Hz, with no noise; and its truth."""
    mass = 9 * (5.6 / inspiral) ** 0.6
    truth = _BINARY | _PLACE | {"chirp_mass": mass, "luminosity_distance": 1.0}
    nearby = askance.inject(empty, "aligned_bbh", truth)
    distance = float(np.sqrt(np.sum(nearby.weights * np.abs(nearby.data) ** 2)) / snr)
    return replace(nearby, data=nearby.data / distance), truth | {"luminosity_distance": distance}


def priors_about(truth: dict, seconds: float) -> dict[str, str]:
    """As wide as a search would leave them: a longer signal tells its chirp mass better."""
    mass, width = truth["chirp_mass"], min(0.2, 0.8 / seconds)
    distance = truth["luminosity_distance"]
    return {
        "chirp_mass": f"Uniform({mass * (1 - width)}, {mass * (1 + width)})",
        "luminosity_distance": f"PowerLaw(2, {distance / 10}, {distance * 4})",
    }


def near(truth: dict, snr: float) -> Points:
    """Points that stay within the posterior, so that no fit is needed to find some."""
    random = np.random.default_rng(0)
    steps = dict.fromkeys(truth, 1e-5) | dict.fromkeys(("theta_jn", "phase", "psi"), 0.1 / snr)
    return {k: random.normal(x, steps[k], batch_size(_BATCH)) for k, x in truth.items()}


def _observed(
    duration: int, detectors: int, snr: float
) -> tuple[Callable[[], askance.Problem], askance.Segment, dict]:
    empty = askance.design_segment(
        dict(list(SPECTRA.items())[:detectors]),
        trigger_time=TRIGGER,
        duration=duration,
        frequency_range=BAND,
        post_trigger=_AFTER,
    )
    quiet, truth = signal(0.45 * (duration - _AFTER), snr, empty)
    noise = np.random.default_rng(0).normal(size=(*quiet.data.shape, 2)) @ [1, 1j]
    segment = replace(quiet, data=quiet.data + noise / np.sqrt(quiet.weights))
    priors = priors_about(truth, duration)
    return lambda: askance.strain_problem(segment, "aligned_bbh", priors), segment, truth


def _time_bilby(segment: askance.Segment, points: Points) -> None:
    with part("bilby"):
        from timings.probes.bilby_peer import likelihoods

        for name, peer in likelihoods(segment, at(points, 0)):
            peer.log_likelihood_ratio(at(points, 0))
            report(**{name: singly(peer.log_likelihood_ratio, points, 0.5)})
