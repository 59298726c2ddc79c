import numpy as np
import pytest

import askance
from askance.gw.waveform.axes import MODES, ORDERS
from askance.gw.waveform.training.sampling import SHARES, in_frequency
from askance.gw.waveform.training.simulation import Simulation


def test_the_transform_of_a_chirp_is_its_integral():
    """A Newtonian chirp that levels off and dies away, against plain quadrature."""

    def chirp(time):
        left = 12 * np.logaddexp(0, -time / 12) + 8
        phase = -((left / 20) ** 0.625 - (np.logaddexp(0, 0) * 0.6 + 0.4) ** 0.625) * 4
        phase += 0.2 * 12 * (np.logaddexp(0, time / 12) - np.log(2))
        powers = np.array([ell + (ell + m) % 2 for ell, m in MODES]) / 8
        content = left[:, None] ** -powers / (1 + np.exp(time / 11))[:, None]
        return phase, content * np.exp(1j * np.arange(7))

    time = np.concatenate([-np.geomspace(4e8, 100.5, 1500), np.arange(-100, 260, 0.25)])
    clock, *content = in_frequency(Simulation(time, *chirp(time)), 0.2, 1.0)
    orbital = 0.2 * SHARES
    clock = clock[0] * (3 / 64 * orbital ** (-5 / 3) + 1)
    ours = (np.array(content)[:, 0] + 1j * np.array(content)[:, 1]) * np.exp(
        1j * np.outer(ORDERS, clock)
    )

    fine = np.arange(-300_000, 250, 0.5)
    phase, amplitude = chirp(fine)
    fade = 1 / (1 + np.exp(-(fine + 200_000) / 8000))
    rows = np.searchsorted(orbital, [0.008, 0.015, 0.02, 0.025, 0.06, 0.19])
    for row in rows:
        turn = np.exp(1j * np.outer(phase - orbital[row] * fine, ORDERS))
        expected = 0.5 * fade @ (amplitude.conj() * turn)
        # The merger leaks a little into the inspiral's frequencies for m = 1, and is not followed.
        np.testing.assert_array_less(
            np.abs(ours[:, row] / expected - 1), 3e-4 + 5e-3 * (ORDERS == 1)
        )


def test_light_curves_and_strain_refuse_each_others_surrogates():
    from askance.gw.waveform.catalogue import load_binary_model
    from askance.lightcurve.catalogue import load_model

    with pytest.raises(askance.InputError, match="surrogate of waveforms"):
        load_model(askance.load_model("aligned_bbh").path)
    with pytest.raises(askance.InputError, match="surrogate of spectra"):
        load_binary_model(askance.load_model("kasen2017").path)
