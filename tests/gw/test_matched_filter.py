"""The search's filter against plain sums."""

import numpy as np
import pytest

import askance
from askance.arrays import in_numpy
from askance.gw.matched_filter import MatchedFilter
from askance.gw.problem import dense_likelihood
from askance.inference.model_error import ModelError

BINARY = {"chirp_mass": 20.0, "mass_ratio": 0.5, "chi_1": 0.3, "chi_2": -0.2}


@pytest.mark.parametrize("duration", [4, 32])
def test_it_gives_the_ratio_at_every_time_of_the_window(duration, float64):
    frequency = np.arange(30 * duration, 200 * duration + 1) / duration
    psd, model = askance.design_spectrum("aLIGO").at(frequency), askance.load_model("aligned_bbh")
    template = in_numpy(model.in_frequency.emitted, BINARY, frequency).values.value[0]
    weights = 4 / (duration * psd)
    template /= np.sqrt(weights @ np.abs(template) ** 2)
    noise = np.random.default_rng(0).normal(size=(len(psd), 2)) @ [1, 1j] / np.sqrt(weights)
    # Near the window's edge, where gathering damps it most.
    data = noise + 50 * template * np.exp(-2j * np.pi * frequency * 0.11)
    segment = askance.Segment(["H1"], frequency, [data], [psd], duration, 1.4e9, 1 - duration)

    matched = MatchedFilter(dense_likelihood(segment, model, ModelError("none")), (-0.1, 0.1))
    found = np.sqrt(matched({name: np.array([x]) for name, x in BINARY.items()})[0, 0])
    waves = np.exp(2j * np.pi * np.outer(matched.times, frequency))
    assert found.max() > 45
    np.testing.assert_allclose(found, np.abs(waves @ (weights * data * template.conj())), atol=0.03)
