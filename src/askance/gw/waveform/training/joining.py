"""Putting a simulation in a model's conventions, and continuing it with that model."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from askance.gw.waveform.axes import MODES, ORDERS, rising
from askance.gw.waveform.training.simulation import Simulation, UnfitError

# (2,2) fixes the orbit's phase only up to half a turn, and codes differ in the overall sign.
_TURNS = np.array([(-1) ** k * (-1j) ** (k * ORDERS) for k in range(4)])
# Beside (2,2), a weaker mode than this can differ in sign between two good codes.
_LOUD = 0.008
# A ringdown is noise once it is this share of its peak, or its frequency is out by this share.
_FADED, _NOISY = 1e-3, 0.1
# In the logarithm of the time, in which a base's inspiral is evenly sampled.
_SMOOTHING = 0.12


class Joined(NamedTuple):
    """Before `start` it is the base at time + `shift`, with `offset` added to the phase.

    From `joint` to `end` it is the simulation alone, in the modes that the simulation has.
    """

    simulation: Simulation
    shift: float
    offset: float
    start: float
    joint: float
    end: float


def standardised(run: Simulation, base: Simulation) -> Simulation:
    """With the origins of time and phase, and the signs, that `base` has."""
    # The peak is that of all seven modes, so the base says how far the absent ones would move it.
    peak = _peak(run, run.present) - _peak(base, run.present) + _peak(base, base.present)
    phase = run.phase - CubicSpline(run.time, run.phase)(peak)
    run = run._replace(time=run.time - peak, phase=phase)
    ours, theirs = _inspirals(run, base)
    turn = _TURNS[np.argmax(np.real(_TURNS @ np.sum(ours * theirs.conj(), axis=0)))]
    return run._replace(content=run.content * turn)


def check_alike(run: Simulation, base: Simulation) -> None:
    """Refuses what no error of physics explains: other units, or another convention."""
    ends = np.array([max(run.time[0], -2000), 0])
    pace = np.ptp(run.at(ends)[0]) / np.ptp(base.at(ends)[0])
    ours, theirs = _inspirals(run, base)
    power = np.sum(abs(theirs) ** 2, axis=0)
    ratios = np.sum(ours * theirs.conj(), axis=0) / np.maximum(power, 1e-300)
    if abs(pace - 1) > 0.15 or abs(ratios[0] - 1) > 0.15:
        raise UnfitError(
            f"its (2,2) mode has {abs(ratios[0]):.3g} times the amplitude and {pace:.3g} times the "
            "frequency expected of its binary. Times must be in units of the total mass M, and "
            "modes r h / M"
        )
    for row in np.flatnonzero(run.present & (power > _LOUD**2 * power[0])):
        if not (0.4 < abs(ratios[row]) < 2.5 and abs(np.angle(ratios[row])) < 1):
            raise UnfitError(
                f"its mode {MODES[row]} has {abs(ratios[row]):.2g} times the amplitude expected, "
                f"and is turned by {np.angle(ratios[row]):.2g} radians. Modes must follow LAL's "
                "convention, and the first spin be the heavier hole's"
            )


def eccentricity(run: Simulation, base: Simulation) -> float:
    """From the swings of the orbit's phase about a smooth trend, which are twice as large."""
    phase = base.at(time := np.linspace(max(run.time[0], -4000), -150, 400))[0]
    lag = run.at(time)[0] - phase
    trend = Polynomial.fit(phase, lag, int(np.clip(np.ptp(phase) / (4 * np.pi) + 1, 2, 7)))
    return float(np.std(lag - trend(phase)) / np.sqrt(2))


def join(run: Simulation, base: Simulation) -> Joined:
    """`run` is standardised. The base gives its early inspiral, its end and its absent modes."""
    start = run.time[0]
    joint = start + min(1000.0, -start / 3)
    orbit, window = CubicSpline(base.time, base.phase), np.linspace(start, joint, 200)
    early, shift = run.at(window)[0], 0.0
    for _ in range(5):
        step, offset = np.polyfit(orbit(window + shift, 1), early - orbit(window + shift), 1)
        shift += step

    time, loudness = base.time, abs(base.content[:, 0])
    end = _end(run, base)
    within = time.clip(start, end)
    (phase, content), (base_phase, base_content) = run.at(within), base.at(within)
    # Past the end the difference in frequency holds, and that in content dies away with the rest.
    last = np.array([end - 20, end])
    drift = np.diff(run.at(last)[0] - orbit(last)) / 20 * np.maximum(time - end, 0)
    decay = np.where(time > end, loudness / abs(base_content[:, 0]), 1)[:, None]
    phase = base.phase + phase - base_phase + drift
    content = base.content + (content - base_content) * decay * run.present

    before, share = (
        base.at(np.minimum(time, joint) + shift),
        rising((time - start) / (joint - start), np),
    )
    phase = share * phase + (1 - share) * (before[0] + offset)
    content = share[:, None] * content + (1 - share[:, None]) * before[1]
    return Joined(Simulation(time, phase, content), shift, offset, start, joint, end)


def circular(joined: Joined, base: Simulation) -> Joined:
    """With the swings that a slight eccentricity gives the inspiral's phase averaged away.

    The stationary phase approximation takes a second derivative, which they would swamp.
    """
    time, phase = joined.simulation[:2]
    lag = phase - base.at(time + joined.shift)[0] - joined.offset
    width = _SMOOTHING / np.log(time[0] / time[1])
    # Taking the average away twice leaves the swings whole, and next to nothing of a trend.
    for _ in range(2):
        lag = lag - gaussian_filter1d(lag, width, mode="nearest")
    phase = phase - lag * rising(-time / 250 - 1, np)
    return joined._replace(simulation=joined.simulation._replace(phase=phase))


def _end(run: Simulation, base: Simulation) -> float:
    """Where the ringdown is lost in noise, which shows first in its frequency."""
    loudness = abs(base.content[:, 0])
    last = min(run.time[-1], base.time[loudness > _FADED * loudness.max()][-1])
    time = np.linspace(25, last, 40)
    is_lost = abs(np.diff(run.at(time)[0]) / np.diff(base.at(time)[0]) - 1) > _NOISY
    return time[np.append(is_lost, True).argmax()]


def _peak(simulation: Simulation, rows: np.ndarray) -> float:
    near = abs(simulation.time) < 35
    time, power = simulation.time[near], np.sum(abs(simulation.content[near][:, rows]) ** 2, axis=1)
    fine = time[power.argmax()] + np.linspace(-0.5, 0.5, 1001)
    return fine[CubicSpline(time, power)(fine).argmax()]


def _inspirals(run: Simulation, base: Simulation) -> tuple[np.ndarray, np.ndarray]:
    time = np.linspace(max(run.time[0], -2000), -40, 100)
    return run.at(time)[1], base.at(time)[1]
