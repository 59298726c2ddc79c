"""Where the search's best (2,2) template puts a binary on the sky, and how it turns it.

This only guides the sampler, which is given the weight that undoes it.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.fft import fft, next_fast_len
from scipy.interpolate import CubicSpline

from askance.arrays import jax_only
from askance.gw.angles import Angles
from askance.gw.cube_warp import CubeWarp
from askance.gw.data.detectors import EARTH_RADIUS
from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.likelihood.examples import modes_at
from askance.gw.search import Pilot
from askance.gw.waveform.signal import Point, Signal
from askance.inference.evaluation import evaluate
from askance.inference.prior_arrays import PriorArrays
from askance.inference.priors import Priors

# The cells along each angle, in the order in which they are drawn.
CELLS = {"dec": 32, "ra": 48, "theta_jn": 16, "psi": 16}
# The template lacks the higher modes and the errors, so its likelihood is taken to a lower power.
_MOST_POWER, _OVER_THE_PILOTS = 0.7, 4.0
# Signal-to-noise ratios: under which a peak may be noise, which even cells can resolve, and above
# which the template is not believed.
_HEARD, _RESOLVED, _SHARPEST = 7.0, 10.0, 85.0
# Arrival times that are tried, in standard deviations from the best.
_OFFSETS = np.linspace(-2.5, 2.5, 7)


class _Geometry(NamedTuple):
    """At a point of the unit cube: the delays (D,), and (2,2)'s gains as (D, 2) times (2,)."""

    signal: Signal
    angles: Angles

    def __call__(self, unit: Point) -> tuple[Array, Array, Array]:
        point, network = self.angles(unit), self.signal.network
        patterns = jnp.stack(network.response(point["ra"], point["dec"], 0.0, 0.0), axis=1)
        plus, cross = (x[0] for x in self.signal.waveform.polarization(point))
        cos, sin = jnp.cos(2 * point["psi"]), jnp.sin(2 * point["psi"])
        wave = jnp.stack([plus * cos - cross * sin, plus * sin + cross * cos])
        return network.delays(point["ra"], point["dec"], 0.0), patterns, wave


class _Filtered:
    """The template at 1 Mpc: its squared `norms` (D,), and its products with the data in time."""

    def __init__(self, dense: DenseLikelihood, pilot: Pilot) -> None:
        self.loudest = int(pilot.snr[0].argmax())
        arrival, frequency = pilot.arrivals[0, self.loudest], np.asarray(dense.frequency)
        best = {name: values[:1] for name, values in pilot.points.items()}
        best["geocent_time"] = dense.signal.trigger_time + np.array([arrival])
        plain = replace(dense, form="none")
        amplitude, phase = (x[0, 0] for x in modes_at(plain, best, slice(None)))
        powers = np.asarray(dense.weights) * np.abs(amplitude) ** 2
        self.norms = powers.sum(axis=1)
        variance = np.cov(frequency, aweights=powers[self.loudest] + 1e-300, bias=True)
        self.bandwidth = math.tau * math.sqrt(variance)

        spacing, first = frequency[1] - frequency[0], arrival - 3 * EARTH_RADIUS
        size = next_fast_len(round(4 * frequency[-1] / spacing))
        lags = np.arange(size) / (size * spacing)
        lags = lags[lags < 6 * EARTH_RADIUS]
        terms = np.asarray(dense.weights) * np.conj(dense.data) * amplitude
        series = fft(terms * np.exp(1j * (phase - math.tau * frequency * first)), size)
        series = series[:, : len(lags)] * np.exp(-1j * math.tau * frequency[0] * lags)
        self._series = [CubicSpline(first + lags, row) for row in series]
        near = arrival + np.linspace(-1e-3, 1e-3, 401)
        self.peak = near[np.abs(self._series[self.loudest](near)).argmax()]

    def __call__(self, times: np.ndarray) -> np.ndarray:
        """`times` and the products are (..., D)."""
        return np.stack([each(times[..., k]) for k, each in enumerate(self._series)], axis=-1)


def _stokes(pairs: np.ndarray) -> np.ndarray:
    """(..., 4), such that |a0 b0 + a1 b1|^2 is the dot product of those of conj(a) and of b."""
    first, second = np.moveaxis(pairs, -1, 0)
    mixed = math.sqrt(2) * first * np.conj(second)
    return np.stack([np.abs(first) ** 2, np.abs(second) ** 2, mixed.real, mixed.imag], axis=-1)


_log_density = jax_only(PriorArrays.log_density)


def _per_log_distance(priors: Priors) -> tuple[np.ndarray, np.ndarray]:
    """Logarithms of distances over the prior, and of its density in those logarithms."""
    low, high = priors.support("luminosity_distance")
    distances = np.geomspace(max(low, 1e-6 * high), high, 64)
    name = "luminosity_distance"
    values = _log_density(priors.only([name], ()).arrays, {name: distances})
    values = np.nan_to_num(values + np.log(distances), nan=-np.inf)
    return np.log(distances), np.maximum(values, values.max() - 50)


def angle_table(pilot: Pilot, dense: DenseLikelihood, angles: Angles, priors: Priors) -> CubeWarp:
    """For the quantiles of the sampled angles, in the order of CELLS."""
    names = [name for name in CELLS if name in angles.priors.sampled]
    sizes = [CELLS[name] * (1 if len(names) > 2 else 3) for name in names]
    if not (snr := pilot.loudness) > _HEARD:
        return CubeWarp.of(lambda units, power: np.zeros(sizes), sizes, [0.0])
    filtered, geometry = _Filtered(dense, pilot), _Geometry(dense.signal, angles)
    log_distances, log_prior = _per_log_distance(priors)

    def on_grids(units: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """The sky's grid and the orientation's go side by side, so that they compile once."""
        given: dict[str, np.ndarray] = {}
        for pair in ("dec", "ra"), ("theta_jn", "psi"):
            mesh = np.meshgrid(*(units.get(name, [0.5]) for name in pair), indexing="ij")
            given |= {name: x.ravel() for name, x in zip(pair, mesh, strict=True)}
        places, turns = len(given["ra"]), len(given["psi"])
        both = {name: np.resize(x, max(places, turns)) for name, x in given.items()}
        delays, patterns, waves = evaluate(geometry, both, hastily=True)
        return [delays[:places], patterns[:places], waves[:turns]]

    def log_density(values: list[np.ndarray], power: float) -> np.ndarray:
        """At the best time, phase and distance, and weighted by the prior of that distance."""
        delays, patterns, waves = on_grids(dict(zip(names, values, strict=True)))
        waves = _stokes(np.conj(waves)).T
        norms = np.einsum("k,skx->sx", filtered.norms, _stokes(patterns)) @ waves
        times = filtered.peak + delays - delays[:, [filtered.loudest]]
        width = 1 / (filtered.bandwidth * pilot.snr[0].max() * math.sqrt(power))
        squares = np.zeros_like(norms)
        for offset in np.clip(_OFFSETS * width, -EARTH_RADIUS, EARTH_RADIUS):
            summed = np.einsum("sk,skp->sp", filtered(times + offset), patterns)
            np.maximum(squares, _stokes(summed) @ waves, out=squares)
        products, norms = np.sqrt(squares) + 1e-150, np.maximum(norms, 1e-150)
        logarithm = np.log(norms / products).clip(*log_distances[[0, -1]])
        inverse = np.exp(-logarithm)
        fit = power * inverse * (products - inverse * norms / 2)
        return (fit + np.interp(logarithm, log_distances, log_prior)).reshape(sizes)

    powers = [min(_MOST_POWER, _OVER_THE_PILOTS * pilot.power, (_SHARPEST / snr) ** 2)]
    while powers[0] * snr**2 > _RESOLVED**2:
        powers.insert(0, powers[0] / 4)
    return CubeWarp.of(log_density, sizes, powers)
