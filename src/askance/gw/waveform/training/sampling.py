"""A simulation at the samples of a surrogate's tables: in time, in frequency, along the orbit."""

from collections.abc import Callable

import numpy as np
from scipy.fft import fft
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq
from scipy.special import ndtr

from askance.gw.waveform import axes
from askance.gw.waveform.axes import MODES, ORDERS
from askance.gw.waveform.training.simulation import Simulation
from askance.surrogate.curve_training import sample_positions

_FFT_TIMES = np.arange(-16_184, 200, 0.5)


def _samples(position: Callable[[float], float], ends: tuple, cells: int) -> np.ndarray:
    inner = sample_positions(cells)[1:-1]
    roots = [brentq(lambda x, at=at: position(x) - at, *ends, xtol=1e-14) for at in inner]
    return np.array([ends[0], *roots, ends[1]])


TIMES = _samples(lambda t: axes.time_position(t, np), axes.TIMES, axes.TIME_CELLS)
PHASES = _samples(lambda x: axes.phase_position(x, np), axes.PHASES, axes.PHASE_CELLS)
SHARES = _samples(lambda x: axes.share_position(x, np.log(x), np), axes.SHARES, axes.SHARE_CELLS)


def _groups(clock: np.ndarray, content: np.ndarray) -> np.ndarray:
    columns = np.column_stack([clock, content]).T
    return np.stack([columns.real, columns.imag], axis=1)


def in_time(simulation: Simulation) -> np.ndarray:
    return _groups(*simulation.at(TIMES))


def along_orbit(simulation: Simulation) -> np.ndarray:
    time = CubicSpline(simulation.phase, simulation.time)(PHASES)
    stretched = CubicSpline(np.arcsinh(simulation.dynamics_time / 50), simulation.dynamics)
    return np.vstack([time, stretched(np.arcsinh(time / 50)).T])[:, None]


def in_frequency(simulation: Simulation, ringdown: float, mass_ratio: float) -> np.ndarray:
    """The transform of a mode's conjugate at m w is content(w) exp(i m clock(w)).

    The clock is half the phase of (2,2), and stops at the ringdown, where that mode fades.
    Values below the simulation's first frequency mean nothing.
    """
    orbit = CubicSpline(simulation.time, simulation.phase)
    content = CubicSpline(simulation.time, simulation.content)
    frequency = SHARES * ringdown
    first, last = orbit([-2500, -1200], 1)
    early, late = frequency < last, frequency > first
    clock, modes = np.zeros(len(SHARES)), np.zeros((len(SHARES), len(MODES)), complex)
    clock[early], modes[early] = _stationary_phase(orbit, content, frequency[early])

    late_clock, late_modes = _transformed(orbit, content, frequency[late], ringdown)
    turns = np.round((clock[late][0] - late_clock[0]) / np.pi)
    late_clock, late_modes = late_clock + np.pi * turns, late_modes * (-1) ** (turns * ORDERS)
    share = axes.rising((frequency[late] - first) / (last - first), np)
    clock[late] += share * (late_clock - clock[late])
    modes[late] += share[:, None] * (late_modes - modes[late])
    modes *= axes.rising(axes.SHARES[1] - SHARES, np)[:, None]
    return _groups(clock / (axes.newtonian_clock(frequency, mass_ratio) + 1), modes)


def _stationary_phase(
    orbit: CubicSpline, content: CubicSpline, frequency: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    grid = -np.geomspace(-orbit.x[0], 500, 120)
    chirp = CubicSpline(np.log(orbit(grid, 1)), np.log(-grid))
    frequency = np.maximum(frequency, orbit(grid[0], 1))
    time = -np.exp(chirp(np.log(frequency)))
    rate = np.outer(frequency / time / chirp(np.log(frequency), 1), ORDERS)
    # The approximation's next order, for amplitudes that go as these powers of the time.
    power = np.array([ell + (ell + m) % 2 for ell, m in MODES]) / 8
    lead = np.pi / 4 + (power**2 / 2 - 3 * power / 16 - 11 / 768) / (rate * time[:, None] ** 2)
    modes = np.conj(content(time)) * np.sqrt(2 * np.pi / rate)
    clock = orbit(time) - frequency * time + lead[:, 0] / 2
    return clock, modes * np.exp(1j * (lead - np.outer(lead[:, 0], ORDERS) / 2))


def _transformed(
    orbit: CubicSpline, content: CubicSpline, frequency: np.ndarray, ringdown: float
) -> tuple[np.ndarray, np.ndarray]:
    time, step = _FFT_TIMES, _FFT_TIMES[1] - _FFT_TIMES[0]
    turn = np.cumprod(np.tile(np.exp(1j * orbit(time)), (ORDERS.max(), 1)), axis=0)
    series = np.conj(content(time).T) * turn[ORDERS - 1] * ndtr((time + 11_500) / 1000)
    spectra = step * fft(np.roll(series, -np.searchsorted(time, 0), axis=1))
    bins = 2 * np.pi * np.arange(len(time)) / (step * len(time))

    used = (bins > 1.8 * frequency[0]) & (bins < 2.6 * ringdown)
    own = CubicSpline(bins[used] / 2, np.unwrap(np.angle(spectra[0, used])) / 2)

    def clock(w: np.ndarray) -> np.ndarray:
        return own(w / (1 + (w / (1.15 * ringdown)) ** 20) ** (1 / 20))

    modes = []
    for spectrum, m in zip(spectra, ORDERS, strict=True):
        near = np.unique(np.searchsorted(bins, m * frequency)[:, None] + np.arange(-2, 2))
        slow = spectrum[near] * np.exp(-1j * m * clock(bins[near] / m))
        modes.append(CubicSpline(bins[near] / m, slow)(frequency))
    return clock(frequency), np.column_stack(modes)
