"""From samples to frequencies: the high-pass filter, the taper and the Fourier transform."""

import math

import numpy as np

from askance.gw.data.strain import runs

_STOP, _PASS = 0.6, 0.95  # the filter's edges, as shares of the lowest frequency analysed
_DECIBELS = 120  # the stop band's depth, and so a ripple of 1e-6 in the pass band
_FLAT_SAMPLES = 16


def roll_off_for(duration: float) -> float:
    return min(0.4, duration / 5)


def taper(time: np.ndarray, duration: float, roll_off: float) -> np.ndarray:
    """The Tukey window on [0, duration]. It is a function of time, so alike at every rate."""
    return np.sin(np.pi / 2 * np.clip(np.minimum(time, duration - time) / roll_off, 0, 1)) ** 2


def flat(values: np.ndarray) -> np.ndarray:
    """Where the samples stand still, as noise never does: gaps that were filled with a constant."""
    still = np.zeros(len(values), bool)
    stretches = runs(values[1:] == values[:-1])
    for first, last in stretches[np.diff(stretches)[:, 0] >= _FLAT_SAMPLES]:
        still[first : last + 1] = True
    return still


def high_passed(values: np.ndarray, first: int, last: int, rate: float, low: float) -> np.ndarray:
    """`values[first:last]`, all finite, less their slow part; unchanged from `low` Hz up.

    The filter is symmetric, so it has no phase, and short, so only nearby samples count.
    """
    from scipy.signal import firwin, kaiserord, oaconvolve

    size, beta = kaiserord(_DECIBELS, (_PASS - _STOP) * low / (rate / 2))
    half = math.ceil(size / 2)
    slow = firwin(2 * half + 1, (_PASS + _STOP) / 2 * low, window=("kaiser", beta), fs=rate)
    before, after = values[max(first - half, 0) : first][::-1], values[last : last + half]
    left, right = (int(np.isfinite(side).cumprod().sum()) for side in (before, after))
    # Where the data end sooner, they are continued with their value and slope.
    padded = np.pad(
        values[first - left : last + right],
        (half - left, half - right),
        "reflect",
        reflect_type="odd",
    )
    return values[first:last] - oaconvolve(padded, slow, mode="valid")


def fourier(values: np.ndarray, rate: float, offset: float, roll_off: float) -> np.ndarray:
    """dt rfft(taper * values), where the first sample lies `offset` seconds into the taper."""
    window = taper(offset + np.arange(len(values)) / rate, len(values) / rate, roll_off)
    return np.fft.rfft(window * values) / rate
