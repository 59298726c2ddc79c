"""Files written by earlier releases must open, whole. Never regenerate the fixtures."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import askance
from askance.inference import result_file
from askance.surrogate import storage

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize(("pattern", "module"), [("*.h5", storage), ("*.nc", result_file)])
def test_every_format_version_has_a_fixture(pattern, module):
    versions = set()
    for path in FIXTURES.glob(pattern):
        with h5py.File(path) as file:
            versions.add(file.attrs["format_version"].item())
    assert versions == set(range(1, module.FORMAT_VERSION + 1))


def test_zeros_from_a_broken_copy_never_pass_for_samples(tmp_path):
    result, path = askance.load_result(FIXTURES / "result-v1.nc"), tmp_path / "result.nc"
    result_file.write_result(result, path)
    whole = path.read_bytes()
    with h5py.File(path) as file:
        samples = file["posterior/size"].id.get_chunk_info(0).byte_offset
    # The second is where texts are kept, and would hang the HDF5 library.
    for start in (samples + 20, whole.index(b"GCOL") + 16):
        path.write_bytes(whole[:start] + bytes(32) + whole[start + 32 :])
        with pytest.raises(askance.InputError, match="damaged"):
            askance.load_result(path)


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


def test_waveform_surrogate_version_1():
    """A coarse cut of aligned_bbh: physics first, then what it gave when it was written."""
    model = askance.load_model(FIXTURES / "waveforms-v1.h5")
    binary = {"mass_ratio": 1, "chi_1": 0, "chi_2": 0}
    in_time = model.modes(binary, time=[-100, 0])[2, 2]
    in_frequency = model.modes(binary, frequency=[0.001, 0.08])[2, 2]
    newtonian = np.pi * np.sqrt(1 / 6) * (np.pi * 0.001) ** (-7 / 6)
    assert abs(in_frequency.mean[0]) == pytest.approx(newtonian, rel=0.05)
    assert in_time.mean[1] == pytest.approx(0.394, abs=0.005)
    np.testing.assert_allclose(model.remnant(binary).mean, [0.95162, 0.68646], atol=1e-4)
    found = (
        in_time.mean[0],
        in_time.std[0],
        in_frequency.mean[1],
        model.dynamics(binary, -100)["x"].mean[0],
    )
    np.testing.assert_allclose(
        found,
        [(0.098208373 - 0.20582543j), 0.00022855421, (7.0528235 + 2.0030552j), 0.065130835],
        rtol=1e-6,
    )


@pytest.mark.parametrize(
    ("name", "std"),
    [
        ("lattice-v2", 0.0031242),
        ("process-v2", 0.0026585),
        ("network-v2", 0.0024219),
        ("lattice-v3", 0.0030308),
    ],
)
def test_light_curve_surrogates(name, std):
    """They were trained on -15 - a + 0.3 b^2 + 2.5 log10(days), as bins, samples and bands."""
    model = askance.load_model(FIXTURES / f"{name}.h5")
    parameters = {"a": 0.4, "b": 0.7, "luminosity_distance": 1e-5, "redshift": 0}
    prediction = model.predict(parameters, 2.0, ["sdssg", "2massj"])
    np.testing.assert_allclose(prediction.mean, -15.253 + 2.5 * np.log10(2), atol=0.003)
    assert prediction.std[0] == pytest.approx(std, rel=0.01)


def test_a_lattice_before_version_3_says_that_it_needs_training_again():
    for name, expected in (("lattice-v2", 1), ("lattice-v3", 0), ("process-v2", 0)):
        notes = askance.load_model(FIXTURES / f"{name}.h5").notes()
        assert sum("train it again" in note.text for note in notes) == expected


def test_afterglow_surrogate_version_2():
    """A top hat, against what afterglowpy 0.8.1 gives for it."""
    jet = {"inclination_EM": 0.3, "thetaCore": 0.08, "log10_E0": 52.5, "log10_n0": -2, "p": 2.3}
    jet |= {"log10_epsilon_e": -1.2, "log10_epsilon_B": -2.5}
    seen = {"luminosity_distance": 900, "redshift": 0.2}
    model = askance.load_model(FIXTURES / "afterglow-v2.h5")
    prediction = model.predict(jet | seen, 40.0, ["radio-3GHz", "2massks"])
    np.testing.assert_allclose(prediction.mean, [19.921, 27.419], atol=0.02)
    assert (prediction.std > 0.002).all() and (prediction.std < 0.03).all()
