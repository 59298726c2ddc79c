"""A true signal, with a draw of its errors, as a series in each detector."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.errors import InputError
from askance.gw.distortions.calibration import Calibration
from askance.gw.distortions.distortion import Distortion
from askance.gw.waveform import axes
from askance.gw.waveform.modes import FrequencyTable
from askance.gw.waveform.signal import Point, Signal
from askance.inference.evaluation import evaluate
from askance.run.trials.strain.observatory import Observatory

# Frequencies are taken this many at a time, which bounds the memory and compiles once.
_PIECE = 4096
# As shares of the band's ends: where the signal is zero, and where it is whole.
_BELOW, _ABOVE = (0.8, 0.95), (1.2, 1.05)
_OPENING, _RAMP, _SPARE = 0.5, 1.0, 4.0  # seconds


class _Parts(NamedTuple):
    """(J + 1, D, F): each component's strain, then the first direction of the model's error."""

    signal: Signal
    frequency: np.ndarray
    has_error: bool

    def __call__(self, point: Point) -> Array:
        signal, frequency = self.signal, jnp.asarray(self.frequency)
        modes = signal.modes(point, frequency)
        rows = range(len(signal.waveform.orders))
        parts = [signal.projected(point, frequency, modes.values[None], [j])[0] for j in rows]
        error = signal.error_of(modes, point, frequency)[0] if self.has_error else 0 * parts[0]
        return jnp.stack([*parts, error])


class TrueSignal(NamedTuple):
    """`signal` fades in as the likelihood's does. `splines` has each distortion's node values."""

    signal: Signal
    point: Mapping[str, float]
    has_error: bool = False
    splines: Sequence[tuple[Distortion, np.ndarray]] = ()
    envelopes: Mapping[int, Calibration] = {}  # by detector

    def with_model_error(self, random: np.random.Generator) -> "TrueSignal":
        table = self.signal.waveform
        assert isinstance(table, FrequencyTable)
        errors = np.asarray(table.curves.errors)
        drawn = table.with_errors(jnp.asarray(errors @ random.normal(size=(errors.shape[-1], 1))))
        return self._replace(signal=replace(self.signal, waveform=drawn), has_error=True)

    def distorted(
        self, distortions: Sequence[Distortion], random: np.random.Generator
    ) -> "TrueSignal":
        splines = list(self.splines)
        for each in distortions:
            unit = np.linalg.cholesky(each.correlation) @ random.normal(size=len(each.correlation))
            amplitude, phase = np.asarray(each.sizes(self.point)) * unit.reshape(2, -1)
            splines.append((each, amplitude + 1j * phase))
        return self._replace(splines=splines)

    def strain(self, frequency: np.ndarray, band: Sequence[float]) -> np.ndarray:
        """(D, F). Errors enter to first order, as in the likelihood."""
        pieces = [
            self._piece(frequency[first : first + _PIECE])
            for first in range(0, len(frequency), _PIECE)
        ]
        strain = np.concatenate(pieces, axis=1)
        for row, envelope in self.envelopes.items():
            strain[row] *= envelope.correction(frequency.clip(band[0], band[1]))
        is_finite = np.isfinite(strain)
        if not (
            is_finite[:, (frequency >= band[0]) & (frequency <= band[1])].all() and strain.any()
        ):
            raise InputError("truth: the model gives no finite signal in this band at this point.")
        return np.where(is_finite, strain, 0)

    def series(self, observatory: Observatory, lowest: float, band: Sequence[float]) -> np.ndarray:
        """(D, samples), whole from `lowest` Hz to the top of `band`.

        It begins well before the segment, as a real signal does, so only the fit's taper cuts it.
        """
        early = observatory.start - observatory.trigger_time
        signal = replace(self.signal, opening=np.asarray(early + _OPENING), ramp=np.asarray(_RAMP))
        low, high = lowest * np.array(_BELOW), band[1] * np.array(_ABOVE)
        period = math.ceil(observatory.seconds + _SPARE + self._unfaded(low[0]))
        bins = np.arange(math.ceil(low[0] * period), math.floor(high[0] * period) + 1)
        frequency = bins / period
        # A sudden end in frequency would ring through all of the series.
        gain = math.prod(axes.rising((frequency - a) / (b - a), np) for a, b in (low, high))
        transform = np.zeros(
            (len(observatory.spectra), period * observatory.rate // 2 + 1), complex
        )
        transform[:, bins] = self._replace(signal=signal).strain(frequency, band) * (
            gain * np.exp(2j * np.pi * frequency * early)
        )
        whole = np.fft.irfft(transform) * observatory.rate
        return whole[:, : observatory.seconds * observatory.rate]

    def _unfaded(self, frequency: float) -> float:
        """A user's waveform cannot be faded in, so its modes up to m = 5 need this many seconds."""
        if self.signal.waveform.orders.any():
            return 0.0
        mass = axes.SOLAR_MASS * self.point["chirp_mass"]
        return 1.3 * 5 / 256 * mass * (2 * np.pi * frequency / 5 * mass) ** (-8 / 3)

    def _piece(self, frequency: np.ndarray) -> np.ndarray:
        function = _Parts(self.signal, np.resize(frequency, _PIECE), self.has_error)
        point = {name: np.asarray(value, float) for name, value in self.point.items()}
        parts = evaluate(function, point, hastily=True)[..., : len(frequency)]
        strain = parts.sum(axis=0)
        for each, values in self.splines:
            rows = list(each.detectors)
            part = parts[list(each.components)].sum(axis=0)[rows]
            strain[rows] += (values @ each.basis(frequency)) * part
        return strain
