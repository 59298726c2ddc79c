"""One simulated waveform, as a clock and slowly varying contents."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from askance.errors import InputError
from askance.gw.waveform.axes import MODES, ORDERS

SAMPLES = 2048
_LONGEST, _LATEST = 2e5, 150.0


class UnfitError(ValueError):
    """A simulation that is well formed, but that the model cannot learn from."""


class Simulation(NamedTuple):
    """Mode (l, m) is `content` (T, 7) times exp(-i m `phase`), with a real (2,2) content.

    Time and phase are 0 at the peak. A mode that was not simulated is zero. `dynamics` (T', 4)
    has x, E, J and 1 / (1 + k)^2, if the simulator knows them.
    """

    time: np.ndarray
    phase: np.ndarray
    content: np.ndarray
    dynamics_time: np.ndarray = np.zeros(0)
    dynamics: np.ndarray = np.zeros((0, 4))

    @property
    def present(self) -> np.ndarray:
        return np.count_nonzero(self.content, axis=0) > 0

    def at(self, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The phase and the contents."""
        return CubicSpline(self.time, self.phase)(time), CubicSpline(self.time, self.content)(time)

    def modes(self, time: np.ndarray) -> np.ndarray:
        phase, content = self.at(time)
        return content * np.exp(-1j * np.outer(phase, ORDERS))


class Run(NamedTuple):
    """A simulation as it was read. `binary` is the mass ratio, at most 1, and the two spins.

    `is_standard` if it claims the model's own origins of time and phase, and its signs.
    """

    name: str
    binary: np.ndarray
    simulation: Simulation
    is_standard: bool = False
    eccentricity: float = 0.0
    in_plane_spin: float = 0.0


def heavier_first(ratio: float, chi_1: float, chi_2: float) -> np.ndarray:
    """From the second hole's mass over the first's."""
    if not (np.isfinite([ratio, chi_1, chi_2]).all() and ratio > 0):
        raise InputError("the mass ratio must be a number above zero, and the spins numbers.")
    return np.array([ratio, chi_1, chi_2] if ratio <= 1 else [1 / ratio, chi_2, chi_1])


def checked_series(time: Any, series: Mapping[str, Any]) -> np.ndarray:
    """`time` as an array, if each of `series` has a finite value for each of its entries."""
    time = np.asarray(time)
    if time.ndim != 1 or len(time) < 16 or time.dtype.kind not in "fiu":
        raise InputError("the times must be a list of 16 or more real numbers.")
    for name, values in {"the time": time, **series}.items():
        if np.shape(values)[:1] != time.shape or np.asarray(values).dtype.kind not in "fiuc":
            raise InputError(
                f"{name} has shape {np.shape(values)}, for {len(time)} times. Give one number each."
            )
        if not np.isfinite(values).all():
            raise FloatingPointError(f"{name} has values that are NaN or infinite")
    if (np.diff(time) <= 0).any():
        raise InputError("the times must increase.")
    return time.astype(float)


def from_modes(time: Any, modes: Mapping[Any, Any], junk: float | None = None) -> Simulation:
    """From r h / M by (l, m), less `junk` M at the start. Time is 0 at the loudest sample."""
    if (2, 2) not in modes:
        raise InputError("there is no (2,2) mode.")
    given = {mode: np.asarray(modes[mode]) for mode in MODES if mode in modes}
    time = checked_series(time, {f"mode {mode}": x for mode, x in given.items()})
    if any(x.ndim != 1 for x in given.values()) or not np.iscomplexobj(given[2, 2]):
        raise InputError("each mode must be a list of complex numbers.")
    series = np.column_stack([given.get(mode, 0 * time) for mode in MODES]).astype(complex)
    # Junk can be louder than the merger.
    later = time >= time[0] + min(300.0, 0.1 * np.ptp(time))
    time = time - time[np.argmax(later * np.linalg.norm(series, axis=1))]
    first = time[0] + (min(300.0, -0.1 * time[0]) if junk is None else junk)
    # Some codes pad with zeros, which have no phase.
    heard = time[series[:, 0] != 0]
    if not heard.size or max(first, heard[0]) > -50 or heard[-1] < 40:
        raise UnfitError(
            f"it runs from {first:.3g} to {time[-1]:.3g} about its peak, and needs an inspiral and "
            "40 M of ringdown, with times in units of the total mass"
        )
    first, last = max(first, heard[0], -_LONGEST), min(heard[-1], _LATEST)
    phase = -np.unwrap(np.angle(series[:, 0])) / 2
    # Codes differ in the sense in which the modes turn.
    if np.interp(0, time, phase) < np.interp(-50, time, phase):
        phase, series = -phase, series.conj()
    content = series * np.exp(1j * np.outer(phase, ORDERS))
    kept = slice(max(np.searchsorted(time, first) - 1, 0), np.searchsorted(time, last) + 1)
    sparse = 30 * np.sinh(np.linspace(np.arcsinh(first / 30), np.arcsinh(last / 30), SAMPLES))
    return Simulation(sparse, *Simulation(time[kept], phase[kept], content[kept]).at(sparse))
