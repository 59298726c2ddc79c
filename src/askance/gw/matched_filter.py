"""The (2,2) mode of many binaries against the data, at every time of a window."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.fft import ifft, next_fast_len

from askance.gw.data.detectors import EARTH_RADIUS
from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.waveform.signal import Point, Waveform
from askance.inference.parameters import BATCH, evaluate

_KNOTS = 400


class _Template(NamedTuple):
    waveform: Waveform
    frequency: Array

    def __call__(self, point: Point) -> tuple[Array, Array]:
        modes = self.waveform.emitted(point, self.frequency)
        content = modes.content.value[0]
        return jnp.abs(content) * modes.weight[0], modes.phase[0] + jnp.angle(content)


class MatchedFilter:
    """Single precision is ample here, and several times faster."""

    def __init__(self, dense: DenseLikelihood, window: tuple[float, float]) -> None:
        frequency = np.asarray(dense.frequency)
        # A waveform that does not tell its unwrapped phase is computed at every frequency.
        self._is_smooth = dense.signal.waveform.orders.any()
        knots = np.geomspace(frequency[0], frequency[-1], _KNOTS) if self._is_smooth else frequency
        self._template = _Template(dense.signal.waveform.dominant(), jnp.asarray(knots))
        position = np.interp(np.log(frequency), np.log(knots), np.arange(len(knots)))
        self._below = position.astype(int).clip(max=len(knots) - 2)
        self._share = (position - self._below).astype(np.float32)
        # Over these powers, amplitude and phase are nearly straight between the knots.
        self._flatten, self._restore = knots ** (5 / 3), (frequency ** (-5 / 3)).astype(np.float32)

        first, last = window[0] - EARTH_RADIUS, window[1] + EARTH_RADIUS
        spacing, root = frequency[1] - frequency[0], np.sqrt(np.asarray(dense.weights))
        self._size = next_fast_len(max(len(frequency), round(2048 / spacing)))
        self.times = np.arange(first, last, 1 / (spacing * self._size))[: self._size]
        white = root * np.asarray(dense.data) * np.exp(2j * np.pi * frequency * first)
        self._unit = root.max()
        self._weights = ((root / self._unit) ** 2).astype(np.float32)
        self._data = (white * root / self._unit).astype(np.complex64)

    def __call__(self, points: dict[str, np.ndarray]) -> np.ndarray:
        """Squared signal-to-noise ratios (T, D, times)."""
        amplitude, phase = evaluate(self._template, points, BATCH if self._is_smooth else None)
        amplitude = amplitude / np.maximum(amplitude.max(axis=1, keepdims=True), 1e-300)
        rows = max(1, 2**18 // self._size)
        return np.concatenate(
            [
                self._filter(amplitude[i : i + rows], phase[i : i + rows])
                for i in range(0, len(phase), rows)
            ]
        )

    def _filter(self, amplitude: np.ndarray, phase: np.ndarray) -> np.ndarray:
        amplitude, phase = self._spread(amplitude), self._spread(phase)
        conjugate = np.empty(phase.shape, np.complex64)
        conjugate.real, conjugate.imag = amplitude * np.cos(phase), -amplitude * np.sin(phase)
        series = ifft(conjugate[:, None] * self._data, self._size, norm="forward")
        norms = np.maximum(amplitude**2 @ self._weights.T, 1e-30)
        return np.abs(series[..., : len(self.times)]) ** 2 / norms[..., None]

    def _spread(self, values: np.ndarray) -> np.ndarray:
        flat = (values * self._flatten).astype(np.float32)
        below, rise = flat.take(self._below, axis=1), np.diff(flat).take(self._below, axis=1)
        return (below + self._share * rise) * self._restore
