"""The time-domain likelihood, and its algebra beside SciPy's dense algebra."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve, solve_triangular, toeplitz

import askance
from timings.probes import problems, strain
from timings.probes.measuring import NotRun, batch_size, part, repeated, report
from timings.probes.strain import BAND, TRIGGER

_RATE, _SNR, _DIRECTIONS = 2 * BAND[1], 20, 2
# The series, in seconds: its length, and the part of it before the trigger.
_LENGTH, _BEFORE = 32, 24
_MOST_FACTORISED = 2048


def invented(samples: int) -> None:
    stretch, truth = _observed(samples / _RATE)
    priors = strain.priors_about(truth, samples / _RATE)
    problem = problems.built(lambda: askance.strain_problem(stretch, "aligned_bbh", priors))
    points = strain.near(truth, _SNR)
    strain.time_calls(problem, points)
    problems.count_operations(problem, points)
    with part("algebra"), jax.enable_x64():
        _time_algebra(stretch.noise, samples)


def _observed(seconds: float) -> tuple[Any, dict]:
    spectra = {name: askance.design_spectrum("aLIGO") for name in ("H1", "L1")}
    empty = askance.design_segment(
        spectra,
        trigger_time=TRIGGER,
        duration=_LENGTH,
        frequency_range=(12, BAND[1]),
        post_trigger=_LENGTH - _BEFORE,
    )
    quiet, truth = strain.signal(seconds, _SNR, empty)
    from_start = quiet.data * np.exp(-2j * np.pi * quiet.frequency * _BEFORE)
    from_zero = np.pad(from_start, ((0, 0), (round(quiet.frequency[0] * _LENGTH), 0)))
    series, rate = {}, 2 * _RATE
    for index, (name, spectrum) in enumerate(spectra.items()):
        noise = askance.simulate_noise(spectrum, TRIGGER - _BEFORE, _LENGTH, rate, (0, index))
        added = rate * np.fft.irfft(from_zero[index], len(noise.values))
        series[name] = replace(noise, values=noise.values + added)
    window = 0.0625 - seconds, 0.0625
    settings = {"window": window, "frequency_range": BAND, "spectra": spectra}
    return askance.condition_window(series, trigger_time=TRIGGER, **settings), truth


def _time_algebra(noise: Any, samples: int) -> None:
    from askance.gaussian import LowRankUpdate

    rows, random, batch = np.asarray(noise.autocovariance), np.random.default_rng(0), batch_size(32)
    residuals = rows[0, 0] ** 0.5 * random.normal(size=(batch, 2 * samples))
    factors = 1e-3 * rows[0, 0] ** 0.5 * random.normal(size=(batch, 2 * samples, _DIRECTIONS))
    programs = {
        "updated": lambda *both: jax.lax.map(
            lambda x: LowRankUpdate(noise, x[0]).log_density(x[1]), both
        ),
        "toeplitz": lambda _, x: (x.T * noise.solve(x.T)).sum(axis=0),
    }
    given = jax.device_put((factors, residuals))
    for name, program in programs.items():
        call = askance.jit(program).lower(*given).compile()
        report(**{name: repeated(lambda call=call: call(*given)) / batch})

    with part("SciPy"):
        if samples > _MOST_FACTORISED:
            raise NotRun("its matrices would take gigabytes")
        root = cho_factor(toeplitz(rows[0]), lower=True)[0]
        columns = np.asfortranarray(residuals.reshape(-1, samples).T)
        seconds = repeated(lambda: solve_triangular(root, columns, lower=True, check_finite=False))
        report(whitening=seconds / batch)
        # The model's error is the same in both detectors, so it ties their blocks together.
        blocks = block_diag(*map(toeplitz, rows))

        def solved() -> np.ndarray:
            total = cho_factor(blocks + factors[0] @ factors[0].T, check_finite=False)
            return cho_solve(total, residuals[0], check_finite=False)

        report(cholesky=repeated(solved))
