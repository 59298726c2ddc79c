"""The data of a time-domain likelihood, before each detector's window is fixed."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from askance.errors import InputError
from askance.files import checksum_of
from askance.gaussian import Toeplitz
from askance.gw.data.samples import TimeSamples
from askance.gw.data.segment import Segment

LARGEST_OFFSET = 0.045  # seconds; light crosses the Earth in 0.043


@dataclass(frozen=True, eq=False)
class Stretch:
    """Signals are made at `segment.frequency`; its data and PSD only serve to find and plot them.

    `offsets`, (D,), are the seconds that are added to `window` in each detector.
    """

    segment: Segment
    window: tuple[float, float]  # seconds from the trigger
    frequency_range: tuple[float, float]
    sample_rate: float
    sky: tuple[float, float] | None  # right ascension and declination
    transform: np.ndarray  # (D, F): the segment's plain transform, with no filter and no taper
    gain: np.ndarray  # (F,): the filter
    noise: Toeplitz

    def __repr__(self) -> str:
        time = "{:g} to {:g} s from GPS {:.3f}".format(*self.window, self.segment.trigger_time)
        band = "{:g} to {:g} Hz".format(*self.frequency_range)
        return f"<Stretch of {', '.join(self.segment.detectors)}: {time}, {band}>"

    def times(self, offsets: ArrayLike) -> np.ndarray:
        """(D, n), in seconds from the trigger."""
        offsets, (detectors, samples) = np.asarray(offsets, float), self.noise.autocovariance.shape
        if offsets.shape != (detectors,) or not np.all(np.abs(offsets) <= LARGEST_OFFSET):
            raise InputError(
                f"strain.window: it takes one offset for each of {detectors} detectors, of "
                f"{LARGEST_OFFSET:g} s at most, not {offsets.tolist()}. Check `trigger_time`."
            )
        return self.window[0] + offsets[:, None] + np.arange(samples) / self.sample_rate

    def cut(self, offsets: ArrayLike) -> TimeSamples:
        """The data go through the very map that signals do."""
        times, frequency, duration = (
            self.times(offsets),
            self.segment.frequency,
            self.segment.duration,
        )
        transfer = self.sample_rate * self.gain * np.exp(2j * np.pi * frequency * times[:, :1])
        grid = round(frequency[0] * duration), round(self.sample_rate * duration)
        with jax.enable_x64():
            blank = TimeSamples(jnp.zeros(times.size), self.noise, jnp.asarray(transfer), *grid)
            values = blank.of(jnp.asarray(self.transform))
            return TimeSamples(values, self.noise, blank.transfer, *grid)

    def describe(self, offsets: ArrayLike) -> dict[str, Any]:
        times, arrays = self.times(offsets), (self.cut(offsets).values, self.noise.autocovariance)
        segment = self.segment.describe()
        return {
            "domain": "time",
            **segment,
            "window": list(self.window),
            "offsets": dict(
                zip(segment["detectors"], np.asarray(offsets, float).tolist(), strict=True)
            ),
            "sky": list(self.sky) if self.sky else None,
            "frequency_range": list(self.frequency_range),
            "sample_rate": self.sample_rate,
            "samples": times.shape[1],
            "checksum": checksum_of(b"".join(np.asarray(x).tobytes() for x in arrays)),
        }
