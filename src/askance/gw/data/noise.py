"""The noise spectrum, estimated from the strain on either side of the analysed segment.

Half a minute of data holds only a few periodograms, and weights as noisy as their average would
overstate the likelihood. So the average is smoothed along frequency, except across lines.
"""

import math

import numpy as np

from askance.errors import InputError
from askance.gw.data.spectrum import Spectrum, resembles
from askance.gw.data.strain import Strain, runs
from askance.gw.data.transform import flat, fourier, high_passed, roll_off_for, taper
from askance.inference.findings import count

LEAST_SECONDS = 12.0
_SHORTEST_PIECE = 2.0  # seconds
_EDGE = 0.25  # seconds next to a gap or a file's end, where the filter rings
_TARGET = 200  # independent values to average, for an error of 7%
_WIDEST = 0.06  # half the smoothing window at most, as a share of the frequency
_LINE_CHANCE = 1e-3  # that noise alone passes for a line, in one bin


def reach(duration: float) -> float:
    """Seconds used on each side of a segment. Further away, the noise has drifted."""
    return max(128.0, 4 * duration)


def estimate_spectrum(
    strain: Strain,
    *,
    start: float,
    duration: float,
    frequency_range: tuple[float, float],
    piece: float | None = None,
) -> Spectrum:
    """From the data around the segment that begins at GPS `start`, and none from within it.

    Periodograms last `piece` seconds, or as long as the segment, if the data hold enough of them.
    """
    rate, (low, high) = strain.sample_rate, frequency_range
    stretches = _stretches(strain, start, duration, low)
    size = _piece_size([len(values) for _, values in stretches], piece or duration, rate)
    frequency = np.fft.rfftfreq(size, 1 / rate)
    step = frequency[1]
    band = (frequency > min(0.95 * low, low - step)) & (frequency < max(1.05 * high, high + step))

    # The segment's own taper, so that lines leak here as they do there.
    roll_off = roll_off_for(piece or duration)
    window = taper(np.arange(size) / rate, size / rate, roll_off)
    places, spectra = [], []
    for first, values in stretches:
        if len(values) >= size:
            pieces = math.ceil(2 * (len(values) - size) / size) + 1
            for index in np.linspace(0, len(values) - size, pieces).astype(int):
                places.append(first + index)
                spectra.append(fourier(values[index : index + size], rate, 0, roll_off)[band])
    power = 2 * rate / np.sum(window**2) * np.abs(spectra) ** 2
    if resembles(power) != "psd":
        raise InputError(
            f"the data's spectrum is about {np.median(power):.0e} /Hz, where a detector's is near "
            "1e-46. Give calibrated strain that is neither whitened nor scaled."
        )

    quiet = _quiet(power, frequency[band])
    kept = np.array(places)[quiet]
    seconds = (size + np.minimum(np.diff(kept), size).sum()) / rate
    per_bin = _independent(kept, window)
    # Neighbouring bins are correlated, so smoothing gains only what the length of data allows.
    psd, error = _smoothed(power[quiet].mean(0), frequency[band], per_bin, 0.85 * seconds * step)
    source = (
        f"estimated from {seconds:.0f} s outside the segment, in {len(kept)} overlapping pieces of "
        f"{size / rate:g} s, to about {error:.0%} at each frequency"
    )
    if not quiet.all():
        source += f", leaving out {count(int(np.sum(~quiet)), 'loud piece')}"
    return Spectrum(frequency[band], psd, source)


def _stretches(
    strain: Strain, start: float, duration: float, low: float
) -> list[tuple[int, np.ndarray]]:
    """The first index and the filtered values of each unbroken stretch outside the segment."""
    rate, side = strain.sample_rate, reach(duration)
    times = start - strain.start + np.array([-side, 0, duration, duration + side])
    begin, first, last, end = np.clip(np.ceil(times * rate), 0, len(strain.values)).astype(int)
    values = strain.values[begin:end].copy()
    values[flat(values)] = np.nan
    values[first - begin : last - begin] = np.nan
    edge = round(_EDGE * rate)
    return [
        (a + edge, high_passed(values, a + edge, b - edge, rate, low))
        for a, b in runs(np.isfinite(values))
        if b - a > rate
    ]


def _piece_size(lengths: list[int], duration: float, rate: float) -> int:
    """The segment's length in samples, halved until the data hold a few such pieces."""
    size = round(duration * rate)
    while True:
        usable = sum(length for length in lengths if length >= size)
        if usable >= max(2.5 * size, LEAST_SECONDS * rate, 0.5 * sum(lengths)):
            return size
        if size < 2 * _SHORTEST_PIECE * rate:
            raise InputError(
                f"only {usable / rate:.1f} s of unbroken noise lie outside the segment, and an "
                f"estimate of its spectrum needs {LEAST_SECONDS:g} s. Give longer files, or a "
                "spectrum under `strain.psd` or `strain.asd`."
            )
        size = 2 * (size // 4)


def _quiet(power: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    """The pieces with no glitch or other event: those not far above the rest in any octave."""
    from scipy.ndimage import median_filter

    typical = np.median(power, axis=0)
    ratio = power / np.maximum(typical, median_filter(typical, 31, mode="nearest"))
    octave = np.log2(frequency / frequency[frequency > 0][0] + 1e-9).clip(0).astype(int)
    excess = np.zeros(len(power))
    for number in np.unique(octave):
        level = ratio[:, octave == number].mean(axis=1)
        allowed = 1.3 + 7 / np.sqrt(np.sum(octave == number))
        excess = np.maximum(excess, level / np.quantile(level, 0.3) / allowed)
    return excess <= np.maximum(1, np.quantile(excess, 0.3))


def _independent(places: np.ndarray, window: np.ndarray) -> float:
    """The number of independent periodograms that these overlapping ones are worth (Welch 1967)."""
    overlap = np.fft.irfft(np.abs(np.fft.rfft(window, 2 * len(window))) ** 2)
    lags = np.minimum(np.abs(places[:, None] - places), len(window))
    return float(len(places) ** 2 / np.sum((overlap[lags] / overlap[0]) ** 2))


def _smoothed(
    power: np.ndarray, frequency: np.ndarray, per_bin: float, gain: float
) -> tuple[np.ndarray, float]:
    """The spectrum and its typical relative error. Smoothing gains `gain` values for each bin."""
    from scipy.ndimage import median_filter
    from scipy.special import gammainccinv

    index = np.arange(len(power))
    widest = _WIDEST * frequency / (frequency[1] - frequency[0])
    half = np.minimum(widest, _TARGET / gain / 2).clip(1).round().astype(int)

    # A running median steps over lines, and follows slopes however steep.
    rough = np.empty_like(power)
    for width in np.unique(half):
        rough[half == width] = median_filter(power, 2 * width + 1, mode="mirror")[half == width]
    rough *= per_bin / gammainccinv(per_bin, 0.5)

    def near(values: np.ndarray, half: np.ndarray | int) -> np.ndarray:
        total = np.append(0, np.cumsum(values))
        return total[np.minimum(index + half + 1, len(power))] - total[np.maximum(index - half, 0)]

    def threshold(values: float) -> float:
        return float(gammainccinv(values, _LINE_CHANCE) / values)

    ratio = power / rough
    line = ratio > threshold(per_bin)
    # A line's skirts are too low to be found bin by bin.
    line |= (near(ratio.clip(max=threshold(per_bin)), 2) / 5 > threshold(5 * gain)) & (ratio > 1)
    line |= (near(line, 1) > 0) & (ratio > 1.5)
    bins = np.maximum(near(~line, half), 1)
    # Dividing by a smooth trend first keeps the mean from being pulled up a slope.
    trend = np.exp(near(np.log(rough), half // 2) / near(np.ones(len(power)), half // 2))
    floor = trend * near(np.where(line, 0, power / trend), half) / bins
    floor = np.where(near(~line, half) > 0, floor, rough)
    values = np.where(line, per_bin, np.maximum(bins * gain, per_bin)).clip(2)
    # The likelihood divides by the spectrum, so it is the inverse that must be unbiased.
    psd = np.where(line, np.maximum(power, floor), floor) * values / (values - 1)
    return psd, float(np.median(values) ** -0.5)
