"""How well a spectrum estimated from little data weights held-out noise, beside median Welch.

python benchmarks/noise_estimate.py [trials]
"""

import sys

import numpy as np
from scipy.signal import welch

from askance.gw.data.design import design_spectrum, simulate_noise
from askance.gw.data.segment import condition
from askance.gw.data.spectrum import Spectrum

RATE = 4096
LINES = [(16.0, 1e4), (35.9, 1e3), (36.7, 3e3), (60, 1e3), (120, 30), (180, 10), (331.9, 1e3)]
LINES += [(499.6 + 1.3 * index, 1e6) for index in range(7)] + [(994.3, 1e5), (1004.5, 1e5)]


def noise_with_lines() -> Spectrum:
    """The design curve with a seismic wall, and lines 0.02 Hz wide of the given heights."""
    frequency = np.arange(10, 2048, 1 / 256)
    lines = sum(height / (1 + ((frequency - at) / 0.01) ** 2) ** 2 for at, height in LINES)
    shape = 1 + lines + (22 / frequency) ** 16
    return Spectrum(frequency, design_spectrum("aLIGO").at(frequency) * shape)


def main(trials: int) -> None:
    truth = noise_with_lines()
    print("data, segment, method: whitened variance (all, 20-100 Hz, at lines); Var<n,h>/<h,h>")
    for seconds, duration in [(32, 4), (32, 8), (32, 16), (256, 4)]:
        power, estimates = [], {"askance": [], "median Welch": []}
        for seed in range(trials):
            strain = simulate_noise(truth, 0, seconds, RATE, seed)
            end = seconds // 2 + 1
            segment = condition(
                {"H1": strain}, trigger_time=end - 1, duration=duration, frequency_range=(20, 1024)
            )
            frequency, share = segment.frequency, 1 - 1.25 * segment.roll_off / duration
            power.append(2 * abs(segment.data[0]) ** 2 / (duration * share))
            estimates["askance"].append(segment.psd[0])
            # Welch is given as many seconds, in one piece.
            other = simulate_noise(truth, 0, seconds - duration, RATE, (seed, 1)).values
            window = ("tukey", 2 * segment.roll_off / duration)
            grid, psd = welch(other, RATE, window, duration * RATE, average="median")
            estimates["median Welch"].append(np.interp(frequency, grid, psd))
        signal = frequency ** (-7 / 3) * (frequency < 400)
        at_lines = np.min([abs(frequency - at) for at, _ in LINES], axis=0) < 0.3
        for method, psd in estimates.items():
            white = np.array(power) / psd
            variances = [white[:, part].mean() for part in (..., frequency < 100, at_lines)]
            # Above 1, intervals are too narrow by its square root.
            excess = np.average(white, weights=signal / np.array(psd))
            print(f"{seconds} s, {duration} s, {method}: {np.round(variances, 3)}; {excess:.3f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 40)
