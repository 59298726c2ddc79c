"""A run in the frequency domain, joined to the model where it has no inspiral or no mode."""

from typing import NamedTuple

import jax
import numpy as np
from nr_runs import Run, phenom_xas

from askance.gw.waveform.axes import MODES, NAMES, ORDERS, TIMES, rising
from askance.gw.waveform.model import BinaryModel
from askance.gw.waveform.training.base import Base
from askance.gw.waveform.training.joining import join, standardised
from askance.gw.waveform.training.simulation import from_modes

# In M. The model leads in to every run, so that no taper falls on a frequency that is kept.
_TIME = np.arange(-32768.0, 0) + 512
_TAPER, _SEAM = 6000.0, (-24000.0, -18000.0)
_M = ORDERS[:, None]


class Hybrid(NamedTuple):
    """`truth` and `model` (7, F) are as in FrequencyTable, at `frequency` in 1 / M.

    The truth has the time and phase at which its (2,2) is closest to the model's. A share is
    2 f / m over the (2,2) `ringdown` frequency, and the run alone gives the shares above `start`.
    """

    name: str
    family: str
    binary: dict[str, float]
    rows: tuple[int, ...]
    ringdown: float
    start: float
    frequency: np.ndarray
    truth: np.ndarray
    model: np.ndarray


def ringdown_frequency(model: BinaryModel, binary: dict[str, float]) -> float:
    with jax.enable_x64():
        table = model.in_frequency
        return float(np.exp(table.log_ringdown(table.point(binary))) / np.pi)


def hybrid(run: Run, model: BinaryModel) -> Hybrid:
    own = np.array([x.mean for x in model.modes(run.binary, time=_TIME).values()])
    joined, joint = _joined(run, model)
    frequency = np.fft.rfftfreq(len(_TIME))[16:-1]
    tapered = np.conj(joined) * rising((_TIME - _TIME[0]) / _TAPER, np)
    truth = np.fft.fft(tapered)[:, 16 : len(frequency) + 16]
    truth *= np.exp(-2j * np.pi * frequency * _TIME[0])
    served = model.modes(run.binary, frequency=frequency).values()
    served = np.conj([x.mean for x in served])
    orbital = -np.gradient(np.unwrap(np.angle(own[0]))) / (4 * np.pi)
    low, high, start = np.interp([*_SEAM, joint], _TIME, orbital)
    truth = served + (truth - served) * rising((frequency / _M - low) / (high - low), np)

    ringdown = ringdown_frequency(model, run.binary)
    kept = (frequency > max(2 * start, 0.15 * ringdown)) & (frequency < 1.1 * ringdown)
    # Weighted towards the merger, which every run has, and where the higher modes are loud.
    weight = abs(served[0, kept]) * np.sqrt(frequency[kept])
    lag = np.unwrap(np.angle(truth[0, kept] / served[0, kept]))
    slope, offset = np.polyfit(frequency[kept], lag, 1, w=weight)
    truth *= np.exp(-1j * (slope * frequency + offset * _M / 2))
    rows = tuple(sorted(run.modes))
    absent = [j for j in range(len(ORDERS)) if j not in rows]
    truth[absent] = served[absent]
    about = run.name, run.family, run.binary, rows
    return Hybrid(*about, ringdown, 2 * start / ringdown, frequency, truth, served)


def second_opinion(binary: dict[str, float], model: BinaryModel) -> Hybrid:
    """IMRPhenomXAS's (2,2), with the model's higher modes on its orbit. It has a whole inspiral."""
    frequency, ringdown = np.geomspace(1e-3, 0.5, 8000), ringdown_frequency(model, binary)
    served = np.conj([x.mean for x in model.modes(binary, frequency=frequency).values()])
    kept = frequency < 1.3 * ringdown
    heard = frequency[kept]
    ratio = phenom_xas(binary, heard) / served[0, kept]
    lag = np.unwrap(np.angle(ratio))
    lag -= np.polyval(np.polyfit(heard, lag, 1, w=abs(served[0, kept]) * heard**1.5), heard)
    truth = served * np.exp(0.5j * _M * np.interp(2 * frequency / _M, heard, lag))
    truth[0] *= np.interp(frequency, heard, abs(ratio))
    family = "IMRPhenomXAS"
    return Hybrid(family, family, binary, (0,), ringdown, 0.0, frequency, truth, served)


def _joined(run: Run, model: BinaryModel) -> tuple[np.ndarray, float]:
    """The model's modes, turning into the run's near its start; and when they have."""
    base = Base(model, np.array([run.binary[name] for name in NAMES])).simulation()
    modes = {MODES[row]: mode for row, mode in run.modes.items()}
    simulation = from_modes(run.time, modes, junk=min(100.0, -0.1 * run.time[0]))
    joined = join(standardised(simulation, base), base)
    time = _TIME - joined.shift
    moved = joined.simulation.modes(time.clip(max=TIMES[1])).T * (time < TIMES[1])
    return moved * np.exp(1j * _M * joined.offset), joined.joint + joined.shift
