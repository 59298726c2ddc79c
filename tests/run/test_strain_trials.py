"""Simulated strain, against closed forms and the likelihood's own covariance."""

import h5py
import jax
import numpy as np
import pytest
import yaml
from scipy.signal.windows import tukey
from scipy.stats import kstest

import askance
from askance.errors import InputError
from askance.gw.focus import focused
from askance.gw.likelihood.node_choice import rounded_up
from askance.inference.evaluation import evaluate
from askance.run.schema import RunFile, read_run_file
from askance.run.strain import load_segment
from askance.run.trials.experiment import experiment_of

pytestmark = pytest.mark.usefixtures("float64")

TRIGGER = 1_400_000_000.3
NOISE = {"psd": {"H1": "aLIGO", "V1": "AdV"}, "frequency_range": [25, 300], "trigger_time": TRIGGER}
STRAIN = NOISE | {"duration": 4}
PRIORS = {"chirp_mass": "Uniform(12, 32)", "luminosity_distance": "PowerLaw(2, 1, 2000)"}
POINT = {"chirp_mass": 30.0, "mass_ratio": 0.6, "chi_1": 0.1, "chi_2": -0.2, "theta_jn": 1.0}
POINT |= {"psi": 0.7, "ra": 2.0, "dec": 0.4, "phase": 1.0, "geocent_time": TRIGGER + 0.01}
# With stated nodes. Otherwise a fit places them by its search, and so a little differently.
SYSTEMATICS = {
    "collective": {
        "frequency_nodes": 4,
        "frequency_range": "log 25 300",
        "amplitude": 0.05,
        "phase": 0.1,
    }
}
SIMULATOR = """\
import numpy as np
from askance import load_model
from askance.gw.waveform.axes import MODES, NAMES
from askance.gw.waveform.training.base import Base

def run(parameters):
    if parameters["chi_1"] > 0.5:
        raise ValueError("no such orbit")
    base = Base(load_model("aligned_bbh"), np.array([parameters[name] for name in NAMES]))
    time = np.arange(-3000, 100.0)
    return time, dict(zip(MODES, parameters["gain"] * base.simulation().modes(time).T))
"""


def experiment(folder, truth, strain=STRAIN, **keys):
    settings = {"strain": strain, "model": "aligned_bbh", "priors": PRIORS} | keys
    return experiment_of(RunFile(**settings, **{"truth": truth} if truth else {}), folder)


def norm(segment, strain):
    return np.sqrt(np.sum(segment.weights * abs(strain) ** 2))


def whitened_variance(segment):
    """A Tukey window keeps 3/8 of the power in its tapers."""
    kept = 1 - 1.25 * segment.roll_off / segment.duration
    return np.mean(segment.weights * abs(segment.data) ** 2, axis=1) / 2 / kept


def written(folder):
    return load_segment(read_run_file(folder / "run.yaml").strain, lambda name: folder / name)


@pytest.fixture(scope="module")
def loud(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loud")
    rows = [[f, 1.1, 0.05, 1.07, 0.03, 1.13, 0.07] for f in (10, 1000)]
    np.savetxt(folder / "envelope.txt", rows)
    strain = STRAIN | {"calibration": {"V1": "envelope.txt"}}
    return experiment(folder, POINT | {"snr": 300}, strain, systematics=SYSTEMATICS)


@pytest.fixture(scope="module")
def trial(loud):
    return loud.trial(3, 0, {"priors": {"psi": 0.7}})


def test_residuals_have_the_likelihoods_covariance(loud, trial):
    term, nature = trial.problem.terms[0], loud.nature
    point = {name: np.asarray(x) for name, x in (trial.truth | {"psi": 0.7}).items()}
    expected = evaluate(term.path.whole.expect, point, hastily=True)
    directions, sizes, _ = np.linalg.svd(expected.covariance.factor, full_matrices=False)
    assert np.linalg.norm(expected.mean) == pytest.approx(300)
    correction = np.array([[1], [1.1 * np.exp(0.05j)]])

    def residual(strain):
        white = (strain / correction * np.sqrt(term.segment.weights)).ravel()
        return np.concatenate([white.real, white.imag]) - expected.mean

    errors, noisy = [], []
    for index in range(16):
        true, series = loud.simulate(3, index)
        errors.append(residual(true.strain(nature.segment.frequency, nature.band)))
        noisy.append(residual(loud.observatory.conditioned(series).data) @ directions)
    # Without noise, even the model's own small error shows, and nothing else may be there.
    np.testing.assert_allclose(errors @ directions @ directions.T, errors, atol=1e-4)
    pulls = (errors @ directions / sizes)[:, sizes > 1e-3]
    assert pulls.shape[1] > 40
    assert pulls.var() == pytest.approx(1, abs=0.1)
    assert (noisy / np.hypot(1, sizes))[:, sizes > 0.5].var() == pytest.approx(1, abs=0.2)


def test_the_files_hold_trial_0_of_any_setting(loud, trial, tmp_path, monkeypatch):
    loud.write(3, tmp_path / "first")
    (tmp_path / "first").rename(tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    problem = askance.load_run("moved/run.yaml")
    np.testing.assert_array_equal(
        problem.terms[0].segment.data, trial.problem.terms[0].segment.data
    )
    assert problem.record["truth"] == trial.truth | {"psi": 0.7}
    assert "psi" not in trial.truth and problem.preparation is focused
    assert problem.priors.without(["psi"]) == trial.problem.priors.without(["psi"])
    assert set(loud.files()) == {"envelope.txt"}
    plain, rounded = (len(x.terms[0].path.grid.nodes.frequency) for x in (problem, trial.problem))
    assert rounded == rounded_up(rounded) and 0.7 * plain < rounded <= rounded_up(plain)


def test_a_settings_systematics_replace_a_free_size(tmp_path):
    made = experiment(tmp_path, POINT, priors=PRIORS | {"sys_err": "Uniform(0, 0.2)"})
    assert "sys_err" in made.nature.priors.sampled
    settings = made.settings({"systematics": 0})
    assert settings["systematics"] == 0 and settings["priors"] == PRIORS
    with pytest.raises(InputError, match="would replace sys_err"):
        made.settings({"systematics": SYSTEMATICS, "priors": {"sys_err": 0.1}})


def test_the_written_run_keeps_a_prior_file(tmp_path):
    (tmp_path / "own.prior").write_text("chirp_mass = Uniform(12, 32)")
    experiment(tmp_path, POINT, priors={"file": "own.prior"}).write(0, tmp_path / "out")
    named = read_run_file(tmp_path / "out/run.yaml").priors["file"]
    assert (tmp_path / "out" / named).samefile(tmp_path / "own.prior")


def test_a_full_disk_is_named(loud, tmp_path):
    resource = pytest.importorskip("resource")
    loud.simulate(3, 0)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, before[1]))
    try:
        with pytest.raises(InputError, match=r"simulated_H1\.hdf5: File too large\. Make room"):
            loud.write(3, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not list(tmp_path.iterdir())


def test_a_long_signals_loudness_comes_back(tmp_path):
    """Its higher modes enter the band long before the files begin."""
    point = POINT | {"chirp_mass": 12.0, "mass_ratio": 0.2}
    made = experiment(tmp_path, point | {"snr": 1000, "model": "aligned_bbh"})
    made.write(0, tmp_path)
    segment = written(tmp_path)
    assert norm(segment, segment.data) == pytest.approx(1000, abs=6)

    square = 0
    for name in NOISE["psd"]:
        with h5py.File(tmp_path / f"simulated_{name}.hdf5") as file:
            (series,) = file.values()
            values, step = series[()], series.attrs["dx"]
            time = series.attrs["x0"] - TRIGGER + step * np.arange(len(values))
        part = values[(time >= -3) & (time < 1)]
        frequency = np.fft.rfftfreq(len(part), step)
        band = (frequency >= 25) & (frequency <= 300)
        psd = askance.design_spectrum(name).at(frequency[band])
        square += np.sum(abs(step * np.fft.rfft(part * tukey(len(part), 0.2))[band]) ** 2 / psd)
    assert np.sqrt(square) == pytest.approx(1000, abs=6)

    signal = made.simulate(0, 0)[0].series(made.observatory, 25, [25, 300])
    assert abs(signal[:, time > 0.7]).max() < 1e-4 * abs(signal).max()


def test_noise_has_its_spectrum(loud):
    series = [loud.observatory.record(0.0, [seed]) for seed in range(8)]
    segments = [loud.observatory.conditioned(x) for x in series]
    np.testing.assert_allclose(np.mean([*map(whitened_variance, segments)], axis=0), 1, atol=0.04)


def test_noise_like_a_real_runs(shared):
    path = shared / "runs" / "gw150914.yaml"
    made = experiment_of(run := read_run_file(path), path.parent)
    segment = made.observatory.conditioned(made.observatory.record(0.0, [0]))
    real = load_segment(run.strain, lambda name: path.parent / name)
    np.testing.assert_allclose(np.median(segment.psd / real.psd, axis=1), 1, atol=0.02)
    np.testing.assert_allclose(whitened_variance(segment), 1, atol=0.07)
    assert len(made.files()) == 2


def test_draws_follow_the_priors_and_constraints(tmp_path):
    priors = PRIORS | {"mass_1_source": "Constraint(0, 30)"}
    nature = experiment(tmp_path, {"mass_ratio": 1, "model": "aligned_bbh"}, priors=priors).nature
    points = [nature.draw((0, index)).point for index in range(60)]
    values = {name: np.array([x[name] for x in points]) for name in points[0]}
    assert kstest(np.cos(values["theta_jn"]), "uniform", (-1, 2)).pvalue > 0.01
    assert kstest(values["geocent_time"] - TRIGGER, "uniform", (-0.1, 0.2)).pvalue > 0.01
    assert (values["mass_ratio"] == 1).all()
    redshift = askance.inference.cosmology.RedshiftFromDistance.planck18()
    source = values["chirp_mass"] * 2**0.2 / (1 + evaluate(redshift, values)["redshift"])
    assert 27 < source.max() < 30


def test_a_given_loudness_keeps_the_priors(tmp_path):
    """The reach of an inspiral goes as chirp mass^(5/6), and this prior weighs it to the ninth."""
    given = {name: x for name, x in POINT.items() if name != "chirp_mass"}
    strain = STRAIN | {"frequency_range": [25, 60]}
    priors = PRIORS | {"luminosity_distance": "PowerLaw(8, 1, 2000)"}
    made = experiment(tmp_path, given | {"snr": 30, "model": "aligned_bbh"}, strain, priors=priors)
    masses = np.array([made.nature.draw((0, index)).point["chirp_mass"] for index in range(16)])
    assert kstest(masses**8.5, "uniform", (12**8.5, 32**8.5 - 12**8.5)).pvalue > 0.01


def test_fresh_runs_of_a_simulator(tmp_path):
    """The model's modes in time, made louder, must give its modes in frequency, as much louder."""
    (tmp_path / "specs").mkdir()
    (tmp_path / "specs" / "simulator.py").write_text(SIMULATOR)
    box = {"mass_ratio": [0.125, 1], "chi_1": [-0.8, 0.8], "chi_2": [-0.8, 0.8], "gain": [1, 1.1]}
    spec = {"kind": "waveforms", "simulator": "simulator.py:run", "parameters": box}
    (tmp_path / "specs" / "spec.yaml").write_text(yaml.safe_dump(spec))
    point, fresh = POINT | {"luminosity_distance": 100}, {"training": "specs/spec.yaml"}
    strain = STRAIN | {"frequency_range": [45, 300]}
    made = experiment(tmp_path, point | fresh | {"gain": 1.05}, strain)
    assert set(made.files()) == {"specs/spec.yaml", "specs/simulator.py"}
    segment = made.nature.segment
    found = made.nature.draw((0,)).strain(segment.frequency, made.nature.band)
    own = experiment(tmp_path, point | {"model": "aligned_bbh"}, strain).nature.draw((0,))
    own = own.strain(segment.frequency, made.nature.band)
    assert norm(segment, found - 1.05 * own) < 0.005 * norm(segment, own)
    with pytest.raises(InputError, match=r"the simulator failed at .*no such orbit"):
        experiment(tmp_path, point | fresh | {"chi_1": 0.6}, strain).trial(0, 0, {})


def test_the_time_domain(tmp_path):
    strain = NOISE | {"domain": "time", "window": [-0.5, 0.1]}
    made = experiment(tmp_path, POINT | {"luminosity_distance": 20, "model": "aligned_bbh"}, strain)
    made.write(0, tmp_path)
    stretch, true = written(tmp_path), made.simulate(0, 0)[0]
    samples = stretch.cut([0, 0])
    model = true.strain(stretch.segment.frequency, made.nature.band)
    residual = samples.values - samples.of(jax.numpy.asarray(model))
    both = np.column_stack([samples.values, residual])
    whole, left = np.sum(both * np.asarray(samples.noise.solve(both)), axis=0)
    assert whole > 300**2
    # Outside the band the likelihood assumes noise that the filter has taken away.
    assert left / residual.size == pytest.approx(275 / 300, abs=0.15)


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ({"snr": 10, "luminosity_distance": 100}, "Give one of the two"),
        ({"snr": -1}, "above 0"),
        ({"systematics": 0.1}, "true or false"),
        ({"distortion": 0.3}, "for photometry"),
        ({"chirp_mass": 50}, "outside its prior"),
        ({"chirpmass": 20}, "does not read this.*chirp_mass"),
        ({"file": {"H1": "signal.txt"}}, "need the true parameters"),
        ({"model": "aligned_bbh", "training": "spec.yaml"}, "not both"),
        ({"training": "spec.yaml"}, "there is no file"),
    ],
)
def test_refusals(tmp_path, truth, message):
    with pytest.raises(InputError, match=message):
        experiment(tmp_path, truth)
