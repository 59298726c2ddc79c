"""The (2,2) mode of many binaries against the data, at every time of a window."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.fft import ifft, next_fast_len

from askance.gw.data.detectors import EARTH_RADIUS
from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.waveform.signal import Point, Waveform
from askance.inference.evaluation import BATCH, evaluate

_KNOTS = 400
# A short window needs only coarse frequencies. With this many times as many as it needs, under
# 0.5% of the filter's output at other times leaks in.
_OVERSAMPLING = 8
# Gathering fewer bins than this into one saves nothing.
_LEAST_GATHERED = 4


class _Template(NamedTuple):
    waveform: Waveform
    frequency: Array

    def __call__(self, point: Point) -> tuple[Array, Array]:
        modes = self.waveform.emitted(point, self.frequency)
        content = modes.content.value[0]
        return jnp.abs(content) * modes.weight[0], modes.phase[0] + jnp.angle(content)


class _Transform:
    """|Sum of terms exp(2 pi i f (t - middle))|^2 at `times` within a window, from (..., F) terms.

    In long data each term is first shared between two coarse frequencies, which damps the sum by
    a known factor that grows away from the `middle`.
    """

    def __init__(self, frequency: np.ndarray, first: float, last: float) -> None:
        fine = frequency[1] - frequency[0]
        gathered = int(1 / (_OVERSAMPLING * (last - first) * fine))
        gathered = gathered if gathered >= _LEAST_GATHERED else 1
        spacing, self._blocks = gathered * fine, -(-len(frequency) // gathered)
        self._size = next_fast_len(max(self._blocks + 1, round(2048 / spacing)))
        self.times = np.arange(first, last, 1 / (spacing * self._size))[: self._size]
        self.middle = self.times[len(self.times) // 2] if gathered > 1 else first
        lags = self.times - self.middle
        self._rows = np.round(lags * spacing * self._size).astype(int)
        self._gain = ((np.sinc(fine * lags) / np.sinc(spacing * lags)) ** 4).astype(np.float32)
        upper = np.arange(gathered) / gathered
        self._shares = np.column_stack([1 - upper, upper]).astype(np.complex64)

    def __call__(self, terms: np.ndarray) -> np.ndarray:
        if (gathered := len(self._shares)) > 1:
            leading = [(0, 0)] * (terms.ndim - 1)
            padded = np.pad(terms, [*leading, (0, self._blocks * gathered - terms.shape[-1])])
            shared = (padded.reshape(-1, gathered) @ self._shares).reshape(*terms.shape[:-1], -1, 2)
            terms = np.pad(shared[..., 0], [*leading, (0, 1)])
            terms[..., 1:] += shared[..., 1]
        series = ifft(terms, self._size, norm="forward")
        return np.abs(series[..., self._rows]) ** 2 * self._gain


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

        self._transform = _Transform(frequency, window[0] - EARTH_RADIUS, window[1] + EARTH_RADIUS)
        self.times, root = self._transform.times, np.sqrt(np.asarray(dense.weights))
        shift = np.exp(2j * np.pi * frequency * self._transform.middle)
        white = root * np.asarray(dense.data) * shift
        self._unit = root.max()
        self._weights = ((root / self._unit) ** 2).astype(np.float32)
        self._data = (white * root / self._unit).astype(np.complex64)

    def __call__(self, points: dict[str, np.ndarray]) -> np.ndarray:
        """Squared signal-to-noise ratios (T, D, times)."""
        amplitude, phase = evaluate(self._template, points, BATCH if self._is_smooth else None)
        amplitude = amplitude / np.maximum(amplitude.max(axis=1, keepdims=True), 1e-300)
        rows = max(1, 2**17 // len(self._below))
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
        norms = np.maximum(amplitude**2 @ self._weights.T, 1e-30)
        return self._transform(conjugate[:, None] * self._data) / norms[..., None]

    def _spread(self, values: np.ndarray) -> np.ndarray:
        flat = (values * self._flatten).astype(np.float32)
        below, rise = flat.take(self._below, axis=1), np.diff(flat).take(self._below, axis=1)
        return (below + self._share * rise) * self._restore
