"""The filter that data and signals pass before a window is cut, and the noise that it leaves."""

import math
from typing import NamedTuple

import numpy as np

from askance.gw.data.spectrum import Spectrum
from askance.gw.data.strain import Strain, runs
from askance.gw.data.transform import flat

_DECIBELS = 120  # the stop bands' depth, and so a ripple of 1e-6 between them
_WIDEST_EDGE = 7.0  # Hz. A wider edge would ring less, but blur the range that was asked for
_PIECE, _REACH = 2.0, 16.0  # seconds: of a periodogram below the band, and of data on each side
_MARGIN = 2.0  # on a PSD that is measured from a few periodograms
_LEAST_PERIOD, _MOST_LAGS = 128.0, 2**23


class Passband(NamedTuple):
    """Symmetric and finite in time: 1 from `low` to `high - edge` Hz, 0 an `edge` further out.

    It ends at `high`, so that sampling at twice that folds nothing back.
    """

    low: float
    high: float

    @property
    def edge(self) -> float:
        return min(0.35 * self.low, 0.1 * (self.high - self.low), _WIDEST_EDGE)

    @property
    def ringing(self) -> float:
        """Seconds on each side of a sample that it depends on: Kaiser's estimate."""
        return (_DECIBELS - 7.95) / (2.285 * 2 * math.pi * self.edge) / 2

    def kernel(self, rate: float) -> np.ndarray:
        from scipy.signal import firwin, kaiser_beta

        size = 2 * math.floor(self.ringing * rate) + 1
        cutoffs = np.array([self.low, self.high]) - self.edge / 2
        window = ("kaiser", kaiser_beta(_DECIBELS))
        return firwin(size, cutoffs, window=window, pass_zero=False, scale=False, fs=rate)

    def gain(self, frequency: np.ndarray) -> np.ndarray:
        from scipy.signal import freqz

        rate = 2 * self.high
        kernel = self.kernel(rate)
        response = freqz(kernel, worN=frequency, fs=rate)[1]
        return (response * np.exp(1j * np.pi * frequency * (len(kernel) - 1) / rate)).real

    def noise_below(self, spectrum: Spectrum, strain: Strain, time: float) -> float:
        """The highest PSD that passes below `low`: by the spectrum, or the data near GPS `time`."""
        frequency = np.linspace(self.low - self.edge, self.low, 64)
        frequency = np.union1d(frequency, spectrum.frequency.clip(frequency[0], self.low))
        if spectrum.covers(frequency).all():
            return float(np.max(self.gain(frequency) ** 2 * spectrum.at(frequency)))
        near = strain.between(time - _REACH, time + _REACH) or strain
        return _MARGIN * self._measured_below(near)

    def autocovariance(self, spectrum: Spectrum, below: float, lags: int) -> np.ndarray:
        """Of samples at twice `high`. Below the band the PSD is its largest in it, or `below`."""
        rate, table = 2 * self.high, spectrum.frequency
        finest = np.diff(table[(table >= self.low) & (table <= self.high)]).min(initial=1.0)
        # The result is periodic. The period must dwarf the window, and step over no line.
        wanted = max(_LEAST_PERIOD * rate, 32 * lags, 4 * rate / finest)
        size = 2 ** math.ceil(math.log2(min(wanted, _MOST_LAGS)))
        frequency = np.fft.rfftfreq(size, 1 / rate)
        inside = spectrum.at(frequency[frequency >= self.low])
        outside = np.full(len(frequency) - len(inside), max(inside.max(), below))
        return np.fft.irfft(np.append(outside, inside))[:lags] * rate / 2

    def _measured_below(self, strain: Strain) -> float:
        from scipy.signal import oaconvolve, spectrogram

        rate, values = strain.sample_rate, strain.values
        kernel = self.kernel(rate)
        stretches = [
            oaconvolve(values[first:last], kernel, mode="valid")
            for first, last in runs(np.isfinite(values) & ~flat(values))
            if last - first > len(kernel) + rate / self.low
        ]
        if not stretches:  # a noise-free injection
            return 0.0
        size = min(round(_PIECE * rate), max(map(len, stretches)))
        pieces = [
            spectrogram(x, rate, "hann", size, size // 2) for x in stretches if len(x) >= size
        ]
        power = np.hstack([power[frequency < self.low] for frequency, _, power in pieces])
        # The median ignores the event and glitches.
        return float(np.median(power, axis=1).max() / math.log(2))
