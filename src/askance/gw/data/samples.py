"""The samples in a window, and the map from a signal's transform to them."""

import equinox as eqx
import numpy as np
from jax import Array

from askance.arrays import library_of, pytree
from askance.gaussian import Covariance


@pytree
class TimeSamples:
    """The data in each detector's window, one after another, with their noise's covariance.

    A signal's transform times `transfer` (D, F), from bin `first` of `size` // 2 + 1, gives
    `size` samples of which the first lie in the window.
    """

    values: Array
    noise: Covariance
    transfer: Array
    first: int = eqx.field(static=True)
    size: int = eqx.field(static=True)

    def of(self, strain: Array | np.ndarray) -> Array:
        """From (..., D, F) to (..., len(values))."""
        detectors, bins = self.transfer.shape
        padding = (self.first, self.size // 2 + 1 - self.first - bins)
        xp = library_of(strain, self.transfer)
        filtered = strain * xp.broadcast_to(self.transfer, strain.shape)
        series = xp.fft.irfft(xp.pad(filtered, [*[(0, 0)] * (strain.ndim - 1), padding]), self.size)
        window = series[..., : len(self.values) // detectors]
        return window.reshape(*strain.shape[:-2], len(self.values))
