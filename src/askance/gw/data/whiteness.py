"""Whether a segment's data are the noise that its spectrum describes."""

from typing import NamedTuple

import numpy as np

from askance.errors import InputError
from askance.inference.findings import Finding

_TILE = 12.0  # Hz: narrow enough to see the lowest frequencies, wide enough to confine a merger
_REFUSED, _HIGH, _LOW, _NOISELESS = 4.0, 1.2, 0.8, 0.05


class Tiles(NamedTuple):
    """Whitened power over frequency and time: for noise, exponential with mean 1.

    Even a very loud signal fills few of the tiles, so their median measures the noise alone.
    """

    power: np.ndarray  # (bands, times)
    frequency: np.ndarray  # (bands,)
    time: np.ndarray  # (times,), seconds from the segment's start, clear of the taper

    @classmethod
    def of(
        cls, white: np.ndarray, frequency: np.ndarray, duration: float, roll_off: float
    ) -> "Tiles":
        """`white` (F,) has unit variance, and its phase refers to the segment's start."""
        size = min(round(_TILE * duration), len(white))
        firsts = np.arange(0, len(white) - size + 1, max(size // 2, 1))
        window = np.hanning(size + 2)[1:-1]
        series = np.fft.ifft(white[firsts[:, None] + np.arange(size)] * window, norm="forward")
        time = np.arange(size) * duration / size
        clear = (time >= roll_off) & (time <= duration - roll_off)
        power = np.abs(series[:, clear]) ** 2 / np.sum(window**2)
        return cls(power, frequency[firsts + size // 2], time[clear])

    def level(self, where: np.ndarray | tuple = (), quantile: float = 0.5) -> float:
        """The noise's variance, from a quantile of the tiles."""
        power = self.power[where]
        return float(np.quantile(power, quantile) / -np.log1p(-quantile)) if power.size else 0.0


def judge(name: str, tiles: Tiles, estimated: bool) -> list[Finding]:
    """Refuses a spectrum far below the data, and remarks on lesser disagreements."""
    level, mean = tiles.level(), float(tiles.power.mean())
    chance = 8 / np.sqrt(tiles.power.size)
    variance = f"whitened, the noise has variance {level:.3g} where 1 is expected"
    if level > _REFUSED + chance:
        remedy = (
            "The segment is far louder than the data around it: check it for a glitch."
            if estimated
            else "Give the one-sided spectrum of this detector at this time, or none, to have it "
            "estimated from the data."
        )
        raise InputError(f"the spectrum does not describe the data: {variance}. {remedy}")
    if level < min(_NOISELESS, 0.2 * mean) and not estimated:
        text = "the data hold almost no noise, as in a noise-free injection. Measured strain would."
        return [Finding("note", f"{name}: {text}")]

    texts = []
    if level > _HIGH + chance:
        texts.append(f"{variance}. The spectrum is too low, and intervals will be too narrow.")
    elif level < _LOW / (1 + chance):
        texts.append(f"{variance}. The spectrum is too high, and intervals will be too wide.")
    elif mean > level * (_HIGH + chance):
        texts.append(
            f"the whitened data have variance {mean:.3g}, of which steady noise explains "
            f"{level:.3g}. The rest is a loud signal (a signal-to-noise ratio near "
            f"{np.sqrt(tiles.power.size * (mean - level)):.0f}), a glitch or lines that the "
            "spectrum lacks."
        )
    # Most tiles lie at high frequencies, and most of a signal at low ones.
    octave = np.log2(tiles.frequency / tiles.frequency[0]).astype(int)
    for rows in (octave == number for number in np.unique(octave)):
        local, margin = tiles.level(rows), 1.5 + 10 / np.sqrt(tiles.power[rows].size)
        if not 1 / margin < local < margin and not level / margin < local < level * margin:
            ends = tiles.frequency[rows][[0, -1]] + [-_TILE / 4, _TILE / 4]
            texts.append(
                f"from about {ends[0]:.0f} to {ends[1]:.0f} Hz the whitened data have variance "
                f"{local:.3g} where 1 is expected. Unless the signal is very loud there, the "
                "spectrum is wrong, or the data were filtered."
            )
    return [Finding("warning", f"{name}: {text}") for text in texts]
