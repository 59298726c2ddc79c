"""`askance train`, on simulators whose answers are known in closed form."""

import itertools
import json
import re
import runpy
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.linalg import solve_triangular
from typer.testing import CliRunner

import askance
from askance.cli import app
from askance.lightcurve.bands import load_band
from askance.lightcurve.spectral import training as spectral
from askance.run.train.light_curves.sources import library_of
from askance.run.train.light_curves.spec import LightCurveSpec
from askance.run.train.light_curves.training import training_of

PAGE = (Path(__file__).parents[2] / "docs/training.md").read_text()
BANDS = ["sdssg", "sdssi", "2massj"]
WAVELENGTHS = np.array([load_band(x).effective_wavelength for x in BANDS])
AT_10_PC = {"luminosity_distance": 1e-5, "redshift": 0}
DAYS = np.geomspace(0.5, 10, 30)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def flare(a, b, c, days, angstrom):
    """Absolute magnitudes (times, wavelengths), with a spectrum that is a power law."""
    late = np.log(days / (1 + 2 * a))[:, None]
    return (
        -15
        - b
        + (0.5 + 0.3 * np.sin(4 * b * c)) * late**2
        - (c + 0.3 * late) * np.log(angstrom / 7e3)
    )


def arrays(points, **channels):
    angstrom = channels.get("wavelengths", WAVELENGTHS)
    magnitudes = np.array([flare(*point, DAYS, angstrom) for point in points])
    parameters = dict(zip("abc", points.T, strict=True))
    return {"parameters": parameters, "times": DAYS, "magnitudes": magnitudes, **channels}


def untested(simulations):
    units = {"times": "day", "flux": "absolute AB"} | (
        {} if "bands" in simulations else {"wavelengths": "AA"}
    )
    spec = LightCurveSpec(name="flare", simulations=simulations, units=units)
    return training_of(spec, library_of(spec, None)[0]).untested()


def fresh(model, redshift=0.0):
    """Errors, their scores and whitened errors, at points that no training has seen."""
    points = np.random.default_rng(9).uniform(0.05, 0.95, (128, 3))
    days = DAYS[1::4]
    seen = dict(zip("abc", points.T, strict=True)) | AT_10_PC | {"redshift": redshift}
    found = model.predict(seen, np.repeat(days, 3) * (1 + redshift), BANDS * len(days))
    true = [flare(*x, days, WAVELENGTHS / (1 + redshift)).ravel() for x in points]
    error = found.mean - true + 2.5 * np.log10(1 + redshift)
    roots = np.linalg.cholesky(found.covariance())
    whitened = [solve_triangular(*x, lower=True) for x in zip(roots, error, strict=True)]
    return np.abs(error), np.abs(error) / found.std, np.array(whitened)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The manual's own example, with a simulator that fails in one corner."""
    folder = tmp_path_factory.mktemp("train")
    code, spec = (re.search(rf"```{x}\n(.*?)```", PAGE, re.DOTALL)[1] for x in ("python", "yaml"))
    guard = '    assert parameters["log10_mej"] < -1.1\n    return -2.5'
    (folder / "simulate.py").write_text(code.replace("    return -2.5", guard))
    (folder / "spec.yaml").write_text(re.sub(r"count: \d+", "count: 32", spec))
    arguments = "train", folder / "spec.yaml", "--out", folder / "model.h5", "--workers", 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spectral, "_ENOUGH_TESTED", 12)
        return folder, arguments, command(*arguments)


def test_the_command_writes_a_model_that_matches_the_simulator(trained):
    folder, _, outcome = trained
    assert outcome.exit_code == 0 and "Gaussian process" in outcome.stdout
    assert re.search(r"failed at \d points of 32", outcome.stdout)
    simulate = runpy.run_path(str(folder / "simulate.py"))["blackbody"]
    point, band = {"log10_mej": -1.8, "log10_vej": -0.9}, load_band("sdssi")
    true = simulate(point, np.array([1.0, 4.0]), band.wavelength)
    found = askance.load_model(folder / "model.h5").predict(point | AT_10_PC, [1, 4], band)
    expected = -2.5 * np.log10(10 ** (-0.4 * true) @ band.weight)
    np.testing.assert_allclose(found.mean, expected, atol=0.03)


def test_the_report_goes_by_time_band_and_parameter(trained):
    folder = trained[0]
    summary, page = (
        json.loads((folder / "model.summary.json").read_text()),
        folder / "model.report.html",
    )
    assert list(summary["accuracy_by"]) == ["time, days", "band", "log10_mej", "log10_vej"]
    for groups in summary["accuracy_by"].values():
        assert sum(x["points"] for x in groups.values()) == summary["accuracy"]["points"]
    # Nothing was simulated where the simulator fails.
    assert summary["wanted"][0]["log10_mej"] > -1.2
    assert page.read_text().count("data:image/png") == 5 and "Where to simulate" in page.read_text()


def test_show_and_fits_repeat_the_warnings(trained):
    model = trained[0] / "model.h5"
    assert "The simulator failed" in command("show", model).stdout
    data = askance.Photometry.from_arrays([60001, 60003], "sdssi", mag=[18, 19], mag_error=0.1)
    seen = {"luminosity_distance": 40, "redshift": 0.01}
    problem = askance.photometry_problem(data, {"kn": model}, seen, trigger_time=60000)
    assert any(x.level == "warning" and "simulator failed" in x.text for x in problem.notes)


def test_nothing_is_overwritten_unasked_and_simulations_never(trained):
    folder, arguments, _ = trained
    assert "--overwrite" in command(*arguments).stderr
    with h5py.File(folder / "grid.h5", "w") as file:
        file["times"] = DAYS
    outcome = command(*arguments[:3], folder / "grid.h5", "--overwrite")
    assert outcome.exit_code == 2 and "not an askance surrogate" in outcome.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("simulaitons: x", r"line 1: simulaitons: unknown key. Did you mean 'simulations'"),
        ("kind: jets", "'jets' is not known"),
        ("simulations: nowhere", r"spec\.yaml: .*nowhere"),
        ("simulations: x\ntime_range: [5, 1]", "line 2: time_range: this must be two rising"),
        ("kind: afterglow\ntime_range: [1, 9]", "frequency_range: this key is missing"),
        ("simulator: s.py:f\ncount: 999999", "count: this must be a number of runs, up to"),
    ],
)
def test_bad_specs_are_refused(tmp_path, text, message):
    (tmp_path / "spec.yaml").write_text(text)
    outcome = command("train", tmp_path / "spec.yaml", "--out", tmp_path / "model.h5")
    assert outcome.exit_code == 2 and re.search(message, outcome.stderr)
    assert not (tmp_path / "model.h5").exists()


def test_few_per_band_light_curves_give_an_honest_error_and_a_k_correction(tmp_path):
    points = np.vstack([np.random.default_rng(0).uniform(size=(48, 3)), np.zeros(3), np.ones(3)])
    simulations = arrays(points, bands=BANDS)
    simulations["magnitudes"][7] += 3
    untested(simulations).surrogate.save(tmp_path / "bands.h5", {})
    model = askance.load_model(tmp_path / "bands.h5")
    assert model.surrogate.emulator.parameters.tolist() == np.delete(points, 7, axis=0).tolist()
    error, score, whitened = fresh(model)
    assert np.median(error) < 0.01 and np.mean(score < 1.645) > 0.85 and np.mean(whitened**2) < 1.5
    # Without the correction this would be 0.05.
    assert np.median(fresh(model, redshift=0.08)[0]) < 0.012
    with pytest.raises(askance.InputError, match="sdssr is not one of them"):
        model.predict(dict.fromkeys("abc", 0.5) | AT_10_PC, 2.0, "sdssr")
    with pytest.raises(askance.InputError, match=r"redshifts up to 0\.1"):
        fresh(model, redshift=0.3)


def test_a_network_serves_many_noisy_spectra_and_doubts_what_they_leave_empty(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(spectral, "MOST_KEPT_ROWS", 500)
    random = np.random.default_rng(0)
    points = random.uniform(size=(1500, 3))
    points = points[(points < 0.6).any(axis=1)]
    simulations = arrays(points, wavelengths=np.geomspace(3000, 16000, 48))
    simulations["magnitudes"] += random.normal(0, 0.03, simulations["magnitudes"].shape)
    simulations["magnitudes"][7] += 3
    untested(simulations).surrogate.save(tmp_path / "many.h5", {})
    model = askance.load_model(tmp_path / "many.h5")
    for redshift in (0.0, 0.2):
        error, score, _ = fresh(model, redshift)
        assert np.median(error) < 0.008 and np.mean(score < 1.645) > 0.9
    filled, empty = model.predict(dict.fromkeys("abc", (0.4, 0.95)) | AT_10_PC, 2.0, "sdssi").std
    assert empty > 3 * filled


def test_a_smooth_grid_is_not_read_off_a_lattice_that_is_too_coarse_for_it():
    points = np.array(list(itertools.product(np.linspace(0, 1, 11), repeat=2)))
    points = np.column_stack([points[:, 0] ** 2, points[:, 1], np.full(len(points), 0.5)])
    model = untested(arrays(points, bands=BANDS))
    a, b = np.random.default_rng(0).uniform(size=(2, 64))
    found = model.predict({"a": a, "b": b} | AT_10_PC, DAYS[3::6], BANDS[0])
    true = [flare(*x, 0.5, DAYS[3::6], WAVELENGTHS)[:, 0] for x in zip(a, b, strict=True)]
    assert np.mean(np.abs(found.mean - true) < 1.645 * found.std) > 0.85


def test_an_afterglow_is_learnt_from_a_simulator_in_python(tmp_path):
    recipe = runpy.run_path(str(Path(__file__).parents[2] / "recipes/jets.py"))["tophat"]
    box = {"log10_E0": [50, 53], "log10_n0": [-3, 0], "p": [2.1, 2.6], "thetaCore": [0.1, 0.3]}
    box |= {"log10_epsilon_e": [-2, -1], "log10_epsilon_B": [-4, -1]}
    spec = {"kind": "afterglow", "parameters": box, "count": 256, "time_range": [0.1, 300]}
    spec |= {
        "frequency_range": [1e9, 1e18],
        "simulator": lambda x, *at: recipe(x | {"inclination_EM": 0}, *at),
    }
    result = askance.train(spec, tmp_path / "jet.h5", workers=0)
    assert result.figures.points == 32 * 40 and result.figures.median < 0.02
    point = {name: np.mean(ends) for name, ends in box.items()}
    found = askance.load_model(result.path).predict(point | AT_10_PC, DAYS, "radio-6GHz")
    true = recipe(point | {"inclination_EM": 0}, DAYS, np.full(len(DAYS), 6e9))
    error = np.abs(found.mean - 16.4 + 2.5 * np.log10(true))
    assert error.max() < 0.2 and np.median(error / found.std) < 2


def test_an_axis_with_few_values_is_refused_or_doubted():
    random = np.random.default_rng(0)
    points = np.column_stack([random.uniform(size=(36, 2)), np.tile([0, 0.5, 1], 12)])
    with pytest.raises(askance.InputError, match="c has only two values"):
        untested(arrays(points[points[:, 2] != 0.5], bands=BANDS))
    model = untested(arrays(points, bands=BANDS))
    at = {"a": 0.5, "b": 0.8, "c": [0.5, 0.75]} | AT_10_PC
    found = model.predict(at, 9.0, BANDS[0])
    true = flare(0.5, 0.8, 0.75, np.array([9.0]), WAVELENGTHS)[0, 0]
    assert found.std[1] > 3 * found.std[0] and abs(found.mean[1] - true) < 2 * found.std[1]


def test_coarse_wavelengths_and_runs_that_stop_dead_leave_no_bias():
    points = np.array(list(itertools.product(np.linspace(0, 1, 5), [0, 0.1, 0.2, 0.3], [2.0])))
    simulations = arrays(points, wavelengths=np.geomspace(2000, 30000, 8))
    simulations["magnitudes"][9, -5:] = np.inf
    band, days = load_band("sdssi"), np.array([2.0, 9.5])
    found = untested(simulations).predict({"a": 0.5, "b": 0.1} | AT_10_PC, days, band).mean
    true = -2.5 * np.log10(10 ** (-0.4 * flare(*points[9], days, band.wavelength)) @ band.weight)
    assert (np.abs(found - true) < [0.005, 0.2]).all()


def test_show_says_how_a_specs_simulations_are_read(tmp_path):
    points = np.random.default_rng(0).uniform(size=(14, 3))
    with h5py.File(tmp_path / "grid.h5", "w") as file:
        file.create_dataset("parameters", data=points).attrs["names"] = list("abc")
        file.create_dataset("times", data=DAYS * 24).attrs["units"] = "hour"
        file["bands"], file["magnitudes"] = BANDS, arrays(points)["magnitudes"]
        file["magnitudes"].attrs["units"] = "absolute AB"
    assert "`simulations: " in command("show", tmp_path / "grid.h5").stderr
    (tmp_path / "spec.yaml").write_text("simulations: grid.h5")
    text = command("show", tmp_path / "spec.yaml").stdout
    assert "14 simulations" in text and "30 values, 0.5 to 10" in text and "2massj" in text
