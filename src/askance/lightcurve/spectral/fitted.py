"""What either way of fitting spectra gives."""

from typing import NamedTuple

from askance.lightcurve.spectral.spectra import Spectra
from askance.surrogate.emulator import Emulator


class Fitted(NamedTuple):
    spectra: Spectra
    emulator: Emulator
    regression: str  # as in "a network"
