"""Simulated photometry has the noise that the likelihood assumes, and an honest truth."""

import itertools
import logging

import h5py
import jax
import numpy as np
import pytest
import yaml
from scipy import stats

import askance
from askance.lightcurve.bands import load_band
from askance.run.schema import read_run_file
from askance.run.trials.experiment import experiment_of

DAYS = [0.6, 1.5, 3.0, 5.0, 8.0]
BANDS = ["ps1::g", "ps1::i", "2massks"]
SURVEY = {"days": DAYS, "depths": dict.fromkeys(BANDS, 21.5)}
CONSTANT = {"survey": {"days": DAYS, "bands": BANDS}, "noise": 0.02}
NEARBY = {"luminosity_distance": 40, "redshift": 0.01}
POINT = {"log10_mej": -1.55, "log10_vej": -0.85, "log10_Xlan": -3.4}
SMOOTH = {"time": 0.5, "wavelength": 0.4, "white": 0.2}


def experiment(folder, photometry, model="kasen2017", priors=NEARBY, **keys):
    run = {"photometry": photometry | {"trigger_time": 60000}, "model": model, "priors": priors}
    (folder / "given.yaml").write_text(yaml.safe_dump(run | keys))
    return experiment_of(read_run_file(folder / "given.yaml"), folder)


def columns(data):
    return data.mjd - 60000, np.array([load_band(x).effective_wavelength for x in data.band])


def test_residuals_are_white_under_the_dense_covariance(tmp_path):
    group = {"time_nodes": 1, "prior": "Uniform(0.05, 0.2)", "correlation": SMOOTH}
    truth = POINT | {"syserr_collective_1": 0.1}
    source = experiment(tmp_path, CONSTANT, systematics={"collective": group}, truth=truth)
    data = [source.simulate(0, i).data for i in range(400)]
    days, angstrom = columns(data[0])
    model = askance.load_model("kasen2017").predict(POINT | NEARBY, days, data[0].band.tolist())
    kernel = 1
    for values, length in ((days, 0.5), (angstrom, 0.4)):
        apart = 3**0.5 * np.abs(np.log10(values[:, None] / values)) / length
        kernel = kernel * (1 + apart) * np.exp(-apart)
    unit = np.eye(len(days))
    covariance = model.covariance() + 0.01 * (0.8 * kernel + 0.2 * unit) + 0.02**2 * unit
    residuals = np.array([x.mag for x in data]) - model.mean
    white = np.linalg.solve(np.linalg.cholesky(covariance), residuals.T)
    assert white.var() == pytest.approx(1, abs=0.06)
    assert np.abs(white @ white.T / 400 - unit).max() < 0.25


def test_draws_follow_the_priors_and_the_constraints(tmp_path):
    priors = NEARBY | {"log10_mej - log10_vej": "Constraint(-inf, -1)"}
    source = experiment(tmp_path, CONSTANT, priors=priors, truth={"log10_vej": -1})
    truths = [source.trial(0, i, {}).truth for i in range(150)]
    assert {x["log10_vej"] for x in truths} == {-1}
    for name, low, width in (("log10_mej", -3, 1), ("log10_Xlan", -9, 8)):
        assert stats.kstest([x[name] for x in truths], "uniform", (low, width)).pvalue > 0.01


def test_limits_and_fluxes_have_their_stated_noise(tmp_path):
    (tmp_path / "flat.py").write_text("def f(p, time, band):\n    return p['m'] + 0 * time\n")
    count = 3000
    table = askance.Photometry.from_arrays(
        60001 + np.arange(2 * count) / count,
        "ps1::r",
        mag=np.repeat([21, np.nan], count),
        is_limit=np.repeat([1, 0], count),
        limit_sigma=3,
        flux_ujy=np.repeat([np.nan, 1], count),
        flux_error_ujy=np.repeat([np.nan, 2], count),
    )
    (tmp_path / "data.csv").write_text(table.to_csv())
    keys = {"systematics": 0, "truth": {"m": 21.2}}
    source = experiment(
        tmp_path, {"file": "data.csv"}, "flat.py:f", {"m": "Uniform(9, 30)"}, **keys
    )
    data = source.simulate(0, 0).data
    assert data.is_limit.sum() / count == pytest.approx(stats.norm.cdf(0.2 * 3 / 1.086), abs=0.025)
    assert np.allclose(data.limit_sigma[data.is_limit], 3) and np.nanmax(data.mag) == 21
    assert stats.kstest(data.flux_ujy[data.is_flux], "norm", (10**1.08, 2)).pvalue > 0.01


def test_padding_changes_nothing_and_a_second_trial_compiles_nothing(tmp_path, caplog, monkeypatch):
    group = {"time_nodes": 2, "prior": "Uniform(0.05, 0.5)", "correlation": SMOOTH}
    (tmp_path / "errors.yaml").write_text(yaml.safe_dump({"collective": group}))
    source = experiment(tmp_path, {"survey": SURVEY}, systematics="errors.yaml")
    assert set(source.files()) == {"errors.yaml"}
    problem, truth = source.trial(3, 0, {})
    source.write(3, tmp_path / "out")
    monkeypatch.chdir("/")
    written = askance.load_run(tmp_path / "out" / "run.yaml")
    assert written.record["truth"] == truth and set(truth) == set(problem.priors.sampled)
    assert 0 < written.terms[0].data.is_limit.sum() < 15
    assert problem.log_likelihood(truth) == pytest.approx(written.log_likelihood(truth), abs=1e-7)

    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        trials = [source.trial(3, i, {}) for i in range(1, 5)]
        assert all(np.isfinite(x.problem.log_likelihood(x.truth)) for x in trials)
    assert "compil" not in caplog.text.lower()
    assert len({x.problem.terms[0].data.is_limit.sum() for x in trials}) > 1
    assert len({jax.tree.structure(x.problem.target) for x in trials}) == 1


def test_a_setting_changes_the_fit_and_not_the_data(tmp_path):
    source = experiment(tmp_path, CONSTANT, priors=NEARBY | {"sys_err": "Uniform(0, 1)"})
    own = source.trial(0, 0, {})
    source.trial(0, 1, {})
    other = source.trial(0, 0, {"systematics": 0, "model_error": "none"})
    assert np.array_equal(*(x.problem.terms[0].data.mag for x in (own, other)))
    assert "sys_err" in own.truth and "sys_err" not in other.problem.priors.sampled


JET = """
import numpy as np
def flux(p, time, frequency):
    return 1e12 * time ** -p["p"] * (frequency / 1e9) ** -0.5
"""


def test_a_simulator_is_seen_through_the_observer(tmp_path):
    (tmp_path / "jet.py").write_text(JET)
    spec = {"kind": "afterglow", "simulator": "jet.py:flux", "parameters": {"p": [2, 3]}}
    spec |= {"time_range": [1, 100], "frequency_range": [1e8, 1e19]}
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec))
    photometry = {"survey": {"days": [1.2, 9, 60], "bands": ["radio-4GHz"]}, "noise": 1e-6}
    given = "gaussian_jet", {"luminosity_distance": 1000, "redshift": 0.5}
    source = experiment(tmp_path, photometry, *given, truth={"training": "spec.yaml"})
    assert set(source.files()) == {"spec.yaml", "jet.py"}
    problem, truth = source.trial(0, 0, {})
    millijansky = 1.5 * 1e12 * (np.array([9, 60]) / 1.5) ** -truth["p"] * 6**-0.5 * 1e-16
    clean = problem.terms[0].observed()["mag"]
    assert clean == pytest.approx(16.4 - 2.5 * np.log10(millijansky), abs=1e-4)
    assert set(truth) == {"p"} and "Left out: 1 point" in problem.notes[-1].text


def test_a_distortion_is_smooth_and_has_its_size(tmp_path):
    photometry = {"survey": {"days": "log 1 8 12", "bands": ["ps1::r"]}, "noise": 1e-7}
    truth = POINT | {"model": "kasen2017", "distortion": 0.3}
    data = experiment(tmp_path, photometry, truth=truth).simulate(0, 0).data
    mean = askance.load_model("kasen2017").predict(POINT | NEARBY, data.mjd - 60000, "ps1::r").mean
    assert np.mean((data.mag - mean) ** 2) == pytest.approx(0.09, rel=1e-4)
    assert np.abs(np.diff(data.mag - mean, 3)).max() < 1e-5


def flare(a, b, days):
    return -15 - b + (1 + a) * np.log(days)


def write_flares(path, points):
    """Spectra that are flat in F_nu, and power laws in time."""
    days = np.geomspace(0.5, 7, 12)
    with h5py.File(path, "w") as file:
        file.create_dataset("parameters", data=points).attrs["names"] = ["a", "b"]
        file.create_dataset("times", data=days).attrs["units"] = "day"
        file.create_dataset("wavelengths", data=np.geomspace(3e3, 3e4, 4)).attrs["units"] = "AA"
        curves = np.array([flare(*point, days) for point in points])[..., None] + np.zeros(4)
        file.create_dataset("magnitudes", data=curves).attrs["units"] = "absolute AB"


def test_a_held_out_simulation_is_not_in_its_model(tmp_path):
    values = np.linspace(0, 1, 5)
    write_flares(tmp_path / "grid.h5", list(itertools.product(values, values)))
    write_flares(tmp_path / "more.h5", [(0.5, 0.5), (0.3, 2), *((x / 13, 0.4) for x in range(12))])
    (tmp_path / "spec.yaml").write_text("simulations: grid.h5")
    (tmp_path / "any.py").write_text(
        "def f(p, time, band):\n"
        "    return time + p['a'] + p['b'] + p['redshift'] + p['luminosity_distance']\n"
    )
    priors = NEARBY | {"a": "Uniform(0, 1)", "b": "Uniform(0, 1)"}
    given = tmp_path, CONSTANT | {"noise": 1e-6}, "any.py:f", priors
    source = experiment(*given, truth={"training": "spec.yaml"})
    cases = [source.simulate(0, i) for i in range(18)]
    assert len({(x.point["a"], x.point["b"], x.family) for x in cases}) == 18
    for data, kept, point, (name, value) in cases:
        assert point[name] == value and 0 < point["a"] < 1 and 0 < point["b"] < 1
        days = data.mjd - 60000
        true = flare(point["a"], point["b"], days / 1.01) + 5 * np.log10(4e6 / 1.01**0.5)
        assert np.array_equal(kept, days < 7) and np.allclose(data.mag[kept], true[kept], atol=1e-4)
        trained = source.source.truths.without((name, value))
        assert len(trained) == 20 and value not in trained.parameters[:, trained.names.index(name)]

    source.write(0, tmp_path / "out")
    written = askance.load_run(tmp_path / "out" / "run.yaml").terms[0].model
    for model in (written, source.trial(0, 0, {}).problem.terms[0].whole.model):
        assert len(model.surrogate.spectra.doubt) == 20

    source = experiment(*given, truth={"training": "spec.yaml", "simulations": "more.h5"})
    assert set(source.files()) == {"any.py", "spec.yaml", "grid.h5", "more.h5"}
    assert {source.simulate(0, i).point["b"] for i in range(14)} == {0.4}


@pytest.mark.parametrize(
    ("photometry", "truth", "message"),
    [
        ({"survey": SURVEY, "noise": 0.1}, POINT, "goes with `bands`"),
        ({"survey": SURVEY | {"depth": 3}}, POINT, "photometry.survey: depth: unknown key"),
        ({"survey": SURVEY | {"days": "log 0 3 5"}}, POINT, "two rising days"),
        (CONSTANT | {"noise": 0.0}, POINT, "photometry.noise: give an error above 0"),
        (CONSTANT | {"file": "data.csv"}, POINT, "either a `file` or a `survey`"),
        (CONSTANT | {"repeats": "drop"}, POINT, "repeats: this is for a `file`"),
        (CONSTANT | {"survey": CONSTANT["survey"] | {"limit_sigma": 3}}, POINT, "with `depths`"),
        (CONSTANT, {"log10_mass": -2}, "truth.log10_mass: the run takes no such"),
        (CONSTANT, {"log10_mej": 0}, "outside its prior"),
        (CONSTANT, {"model": "gaussian_jet"}, "it needs inclination_EM"),
        (CONSTANT, {"snr": 20}, "truth.snr: this key is for strain"),
        (CONSTANT, {"simulations": "more.h5"}, "give the model's `training`"),
    ],
)
def test_what_is_refused(tmp_path, photometry, truth, message):
    with pytest.raises(askance.InputError, match=message):
        experiment(tmp_path, photometry, truth=truth)


def test_a_free_sigma_that_groups_would_replace_is_refused(tmp_path):
    group = {"time_nodes": 1, "prior": "Uniform(0.05, 0.2)"}
    source = experiment(tmp_path, CONSTANT, systematics={"collective": group})
    with pytest.raises(askance.InputError, match="would replace sys_err"):
        source.trial(0, 0, {"priors": {"sys_err": "Uniform(0, 1)"}})


def test_a_free_sigma_that_groups_set_aside_does_not_come_back(tmp_path):
    group = {"time_nodes": 1, "prior": "Uniform(0.05, 0.2)"}
    priors = NEARBY | {"sys_err": "Uniform(0, 1)"}
    source = experiment(tmp_path, CONSTANT, priors=priors, systematics={"collective": group})
    assert "sys_err" not in source.trial(0, 0, {"systematics": 0}).problem.priors.sampled


def test_a_fit_refuses_what_only_a_simulation_reads(tmp_path):
    experiment(tmp_path, CONSTANT)
    with pytest.raises(askance.InputError, match=r"photometry\.survey: .* `askance simulate`"):
        askance.load_run(tmp_path / "given.yaml")
