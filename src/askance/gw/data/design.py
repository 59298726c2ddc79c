"""The detectors' design spectra, and Gaussian noise drawn from a spectrum."""

import math
from collections.abc import Sequence

import numpy as np

from askance.errors import InputError, suggest
from askance.gw.data.spectrum import Spectrum
from askance.gw.data.strain import MAX_SAMPLES, OVER_THE_LIMIT, Strain, finite_number

# Splines through log10 of the PSD. They follow the analytic curves of LALSimulation to 1.5%:
# SimNoisePSDaLIGOZeroDetHighPower, SimNoisePSDAdvVirgo and SimNoisePSDKAGRA.
_KNOTS = np.array(
    [  # Hz, aLIGO, AdV, KAGRA
        (10, -44.024, -41.898, -43.103),
        (11, -44.213, -42.243, -43.267),
        (12, -44.385, -42.552, -43.419),
        (14, -44.687, -43.086, -43.693),
        (17, -45.062, -43.734, -44.052),
        (20, -45.368, -44.252, -44.365),
        (25, -45.767, -44.920, -44.811),
        (30, -46.062, -45.417, -45.190),
        (40, -46.427, -46.055, -45.806),
        (50, -46.606, -46.382, -46.282),
        (65, -46.725, -46.579, -46.782),
        (80, -46.779, -46.642, -47.022),
        (100, -46.817, -46.675, -47.041),
        (130, -46.849, -46.719, -46.943),
        (170, -46.872, -46.792, -46.938),
        (220, -46.884, -46.882, -46.931),
        (300, -46.882, -46.940, -46.750),
        (400, -46.859, -46.809, -46.499),
        (550, -46.800, -46.402, -46.210),
        (750, -46.699, -45.897, -45.930),
        (1000, -46.564, -45.457, -45.672),
        (1500, -46.314, -44.941, -45.311),
        (2500, -45.932, -44.415, -44.861),
        (4000, -45.546, -43.962, -44.453),
        (8192, -44.935, -43.315, -43.840),
    ]
)
DESIGNS = {"aLIGO": "aLIGO", "AdV": "AdV", "KAGRA": "KAGRA"}
DESIGNS |= {"H1": "aLIGO", "L1": "aLIGO", "V1": "AdV", "K1": "KAGRA"}
_SPARE_SECONDS = 16


def design_spectrum(name: str) -> Spectrum:
    """By the curve's name or a detector's, from 10 to 8192 Hz."""
    from scipy.interpolate import CubicSpline

    if name not in DESIGNS:
        raise InputError(f"unknown design curve {name!r}. {suggest(name, DESIGNS)}")
    knots, column = _KNOTS[:, 0], 1 + list(DESIGNS).index(DESIGNS[name])
    frequency = np.geomspace(knots[0], knots[-1], 4000)
    psd = 10 ** CubicSpline(np.log(knots), _KNOTS[:, column])(np.log(frequency))
    return Spectrum(frequency, psd, f"the {DESIGNS[name]} design curve")


def simulate_noise(
    spectrum: Spectrum, start: float, duration: float, sample_rate: float, seed: int | Sequence[int]
) -> Strain:
    """Stationary noise, with no power where the spectrum has no values.

    Each detector needs its own seed, such as (seed, index).
    """
    size = round(finite_number("duration", duration) * finite_number("sample_rate", sample_rate))
    if size < 2 or sample_rate < 1:
        raise InputError("duration and sample_rate must be positive, and give two samples or more.")
    # The draw is periodic, so it is made longer and cut.
    total = 2 * math.ceil((size + _SPARE_SECONDS * sample_rate) / 2)
    if total > MAX_SAMPLES:
        raise InputError(f"the noise {OVER_THE_LIMIT}")
    frequency = np.fft.rfftfreq(total, 1 / sample_rate)
    covered, psd = spectrum.covers(frequency), np.zeros(len(frequency))
    if not covered.any():
        raise InputError(f"the spectrum has no values below {sample_rate / 2:g} Hz.")
    psd[covered] = spectrum.at(frequency[covered])
    white = np.fft.rfft(np.random.default_rng(seed).standard_normal(total))
    values = np.fft.irfft(white * np.sqrt(psd * sample_rate / 2))[:size]
    return Strain(values, start, sample_rate, f"noise simulated from {spectrum.source or 'a PSD'}")
