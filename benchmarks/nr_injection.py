"""Numerical relativity as data: a run in H1 and L1, with its true parameters."""

import sys
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
from scipy.interpolate import CubicSpline

from askance.compilation import compiled
from askance.gw.data.design import design_spectrum
from askance.gw.data.segment import Segment, frequencies
from askance.gw.problem import dense_likelihood
from askance.gw.waveform import axes
from askance.gw.waveform.model import BinaryModel
from askance.inference.model_error import ModelError

sys.path.insert(0, str(Path(__file__).parents[1] / "recipes"))
from nr_hybrid import Hybrid, hybrid
from nr_runs import simulations

DETECTORS, BAND, DURATION, TRIGGER = ("H1", "L1"), (20.0, 1024.0), 4.0, 1126259462.0


def named(name: str, model: BinaryModel) -> Hybrid:
    return hybrid({run.name: run for run in simulations()}[name], model)


def lightest(run: Hybrid) -> float:
    """The total mass from which the run's own (2,2) mode fills the band, within limits."""
    return max(run.start * run.ringdown / (BAND[0] * axes.SOLAR_MASS), 50.0 if run.start else 20.0)


def random_view(run: Hybrid, rng: np.random.Generator) -> dict[str, float]:
    """Isotropic, and up to 1.5 times as heavy as the lightest binary that fills the band."""
    total = lightest(run) * rng.uniform(1, 1.5)
    return run.binary | {
        "chirp_mass": total * axes.symmetric_mass_ratio(run.binary["mass_ratio"]) ** 0.6,
        "luminosity_distance": 100.0,
        "theta_jn": np.arccos(rng.uniform(-1, 1)),
        "ra": rng.uniform(0, 2 * np.pi),
        "dec": np.arcsin(rng.uniform(-1, 1)),
        "psi": rng.uniform(0, np.pi),
        "phase": rng.uniform(0, 2 * np.pi),
        "geocent_time": TRIGGER,
    }


@compiled
def _response(signal, point, frequency):
    """(D, J, F): from each mode at 1 Mpc to each detector, with the fade at the segment's start."""
    fade = signal.modes(point, frequency).weight
    fade /= signal.waveform.emitted(point, frequency).weight + 1e-300
    gains = (signal.gains(point) * signal.orientation(point)[None]).value
    delay = jax.numpy.exp(-2j * np.pi * signal.arrivals(point)[:, None] * frequency[None])
    return gains[..., None] * fade[None] * delay[:, None]


@compiled
def _emitted(signal, point, frequency):
    return signal.waveform.emitted(point, frequency).values.value


def inject(
    run: Hybrid, model: BinaryModel, snr: float, seed: int, noise: bool = True
) -> tuple[Segment, dict[str, float]]:
    """The run from a random direction, as far away as gives this network signal-to-noise ratio.

    The true `geocent_time` and `phase` are those that bring the model's (2,2) closest to the run's
    about the merger.
    """
    rng = np.random.default_rng(seed)
    truth, frequency = random_view(run, rng), frequencies(DURATION, BAND)
    psd = np.array([design_spectrum(name).at(frequency) for name in DETECTORS])
    empty = Segment(DETECTORS, frequency, 0j * psd, psd, DURATION, TRIGGER, 1 - DURATION)
    point = {name: np.asarray(x) for name, x in truth.items()}
    with jax.enable_x64():
        signal = dense_likelihood(empty, model, ModelError.of("none")).signal
        response, modes = (np.asarray(f(signal, point, frequency)) for f in (_response, _emitted))
    # Only the difference is interpolated, about the model's phase: the modes turn too fast.
    mass, carrier = axes.SOLAR_MASS * axes.total_mass(truth), np.exp(1j * np.angle(run.model))
    difference = CubicSpline(run.frequency, (run.truth - run.model) / carrier, axis=1)
    difference = difference(frequency * mass) * (frequency * mass < run.frequency[-1])
    # Where the model has ended, it has no phase to turn the difference by.
    turn = np.exp(1j * np.angle(modes)) * (modes != 0)
    strain = np.einsum(
        "djf,jf->df", response, modes + difference * turn * mass**2 / axes.MEGAPARSEC
    )
    scale = snr / np.sqrt(np.sum(empty.weights * abs(strain) ** 2))
    truth["luminosity_distance"] /= scale
    white = rng.standard_normal((*psd.shape, 2)) @ [1, 1j]
    data = scale * strain + noise * white / np.sqrt(empty.weights)
    return replace(empty, data=data), {name: float(x) for name, x in truth.items()}
