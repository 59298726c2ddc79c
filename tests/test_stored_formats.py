"""Files written by earlier releases must open, whole. Never regenerate the fixtures."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import askance

FIXTURES = Path(__file__).parent / "fixtures"


def test_surrogate_version_1():
    """It was trained on L_nu = 1e26 x 10^size / days x (wavelength / 6000 Angstrom)^slope."""
    model = askance.load_model(FIXTURES / "surrogate-v1.h5")
    parameters = {"size": 0.5, "slope": 0, "luminosity_distance": 1e-5, "redshift": 0}
    prediction = model.predict(parameters, 2.0, ["sdssg", "2massj"])
    expected = -2.5 * np.log10(1e26 * 10**0.5 / 2 / (4 * np.pi * 3.0857e19**2)) - 48.6
    np.testing.assert_allclose(prediction.mean, expected, atol=0.005)
    np.testing.assert_allclose(prediction.std, 0.01, atol=0.005)


def test_result_version_1():
    result = askance.load_result(FIXTURES / "result-v1.nc")
    written = json.loads((FIXTURES / "result-v1.json").read_text())
    assert {key: result.summary()[key] for key in written} == written
    assert result.observed["mjd"].tolist() == [60001, 60002, 60004]
    assert result.log_likelihoods.shape == result.samples["size"].shape


def test_newer_and_damaged_results_are_refused(tmp_path):
    path = Path(shutil.copy(FIXTURES / "result-v1.nc", tmp_path))
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(askance.InputError, match="Upgrade askance"):
        askance.load_result(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(askance.InputError, match="cannot be read as a result"):
        askance.load_result(path)
