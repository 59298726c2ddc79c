"""The cost of the time-domain likelihood by the length of its window, beside dense algebra.

    taskset -c 0 python benchmarks/time_domain.py [SAMPLES...]

Two detectors at 2,048 Hz, with a signal of signal-to-noise ratio 20 that fills the window. The
peers are given the waveform and its errors for nothing, and only do the algebra.
"""

import resource
import sys
from dataclasses import replace

import jax
import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve, solve_triangular, toeplitz
from timing import cpu_seconds

import askance
from askance.compilation import compiled
from askance.gaussian import LowRankUpdate
from askance.gw.data.detectors import Network
from askance.inference.parameters import evaluate
from askance.inference.smc import weigh

TRIGGER, RATE, DETECTORS, BATCH = 1126259462.0, 2048, ("H1", "L1"), 32
SOURCE = {"mass_ratio": 0.6, "chi_1": 0.2, "chi_2": 0.0, "theta_jn": 0.7, "phase": 1.0}
SKY = {"ra": 2.0, "dec": -1.2, "psi": 0.3}
SPECTRUM = askance.design_spectrum("aLIGO")


def stretch_of(samples):
    seconds, frequency = samples / RATE, np.fft.rfftfreq(64 * RATE, 1 / RATE)
    mass = 9 * (5.6 / seconds) ** 0.6
    source = SOURCE | {"chirp_mass": mass, "luminosity_distance": 1.0}
    both = askance.load_model("aligned_bbh").polarizations(source, frequency, start=-30)
    network = Network.of(DETECTORS, TRIGGER)
    plus, cross = np.array(network.response(*SKY.values(), 0.0))[..., None]
    delays = 40 + np.array(network.delays(SKY["ra"], SKY["dec"], 0.0))[:, None]
    signal = (plus * both["plus"] + cross * both["cross"]) * np.exp(
        -2j * np.pi * frequency * delays
    )
    band = frequency >= 20
    distance = (
        np.sqrt(np.sum(np.abs(signal[:, band]) ** 2 / SPECTRUM.at(frequency[band])) / 16) / 20
    )
    strain = {}
    for index, name in enumerate(DETECTORS):
        noise = askance.simulate_noise(SPECTRUM, TRIGGER - 40, 64, 2 * RATE, (0, index))
        added = 2 * RATE * np.fft.irfft(signal[index], len(noise.values)) / distance
        strain[name] = replace(noise, values=noise.values + added)
    stretch = askance.condition_window(
        strain,
        trigger_time=TRIGGER,
        window=(0.0625 - seconds, 0.0625),
        frequency_range=(20, RATE / 2),
        spectra=dict.fromkeys(DETECTORS, SPECTRUM),
    )
    return stretch, {"chirp_mass": f"Uniform({0.8 * mass}, {1.25 * mass})"}


@compiled
def toeplitz_densities(noise, factors, residuals):
    return jax.lax.map(lambda x: LowRankUpdate(noise, x[0]).log_density(x[1]), (factors, residuals))


@compiled
def toeplitz_forms(noise, residuals):
    return (residuals.T * noise.solve(residuals.T)).sum(axis=0)


def whole_likelihood(problem):
    """Seconds a point for the fast path and its dense twin, about where the posterior is."""
    drawn = weigh(problem.target, np.random.default_rng(0).normal(size=(2048, 11)))
    best = drawn.sampled[np.argsort(-drawn.log_weight)[:256]]
    points = dict(zip(problem.priors.sampled, best.T, strict=True))
    fast = cpu_seconds(lambda: evaluate(problem.target.likelihood, points, BATCH), least=1) / 256
    few = {name: x[:8] for name, x in points.items()}
    dense = cpu_seconds(lambda: problem.log_likelihood(few, exact=True)) / 8
    error = evaluate(problem.target.likelihood, points, BATCH)[:8] - problem.log_likelihood(
        few, exact=True
    )
    return fast, dense, np.abs(error).max()


def measure(samples):
    stretch, priors = stretch_of(samples)
    default = askance.strain_problem(stretch, "aligned_bbh", priors)
    plain = askance.strain_problem(
        stretch, "aligned_bbh", priors, model_error="none", systematics=0
    )
    dense = default.terms[0].path.dense
    rank = dense.errors.shape[-1]
    random, scale = np.random.default_rng(0), float(stretch.noise.autocovariance[0, 0]) ** 0.5
    residuals = scale * random.normal(size=(BATCH, 2 * samples))
    factors = 1e-3 * scale * random.normal(size=(BATCH, 2 * samples, rank))
    row = dict(
        zip(("default, fast", "default, dense", "error"), whole_likelihood(default), strict=True)
    )
    row["none, fast"], row["none, dense"], _ = whole_likelihood(plain)
    row["Toeplitz + model error"] = (
        cpu_seconds(lambda: toeplitz_densities(stretch.noise, factors, residuals)) / BATCH
    )
    row["Toeplitz alone"] = cpu_seconds(lambda: toeplitz_forms(stretch.noise, residuals)) / BATCH
    if samples <= 8192:
        rows = np.asarray(stretch.noise.autocovariance)
        root = cho_factor(toeplitz(rows[0]), lower=True, overwrite_a=True)[0]
        columns = np.asfortranarray(residuals.reshape(-1, samples).T)
        whiten = lambda: solve_triangular(root, columns, lower=True, check_finite=False)  # noqa: E731
        row["stored Cholesky"] = cpu_seconds(whiten) / BATCH
        del root
    if samples <= 2048:
        # The model's error is the same in both detectors, so it ties their blocks together.
        noise = block_diag(*map(toeplitz, rows))
        total = lambda: cho_factor(noise + factors[0] @ factors[0].T, check_finite=False)  # noqa: E731
        row["Cholesky at each point"] = cpu_seconds(lambda: cho_solve(total(), residuals[0]))
    error = row.pop("error")
    print(f"{samples} samples a detector, error rank {rank}, fast within {error:.3f} of dense")
    for name, seconds in row.items():
        print(f"  {name:26} {seconds * 1e6:10.0f} us")
    print(
        f"  peak so far {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB",
        flush=True,
    )


if __name__ == "__main__":
    with jax.enable_x64():
        for size in sys.argv[1:] or (512, 2048, 4096, 8192, 16384):
            measure(int(size))
