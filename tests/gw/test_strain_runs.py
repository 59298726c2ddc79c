"""Strain from the run file to the result."""

import json

import jax.numpy as jnp
import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

import askance
from askance.cli import app

TRIGGER = 1_400_000_006.25
STRAIN = {
    "files": {"H1": "H1.txt"},
    "psd": {"H1": "aLIGO"},
    "trigger_time": TRIGGER,
    "duration": 2,
    "frequency_range": [30, 128],
}
RUN = {"strain": STRAIN, "model": "aligned_bbh", "priors": {"chirp_mass": "Uniform(30, 50)"}}
WINDOW = {"domain": "time", "window": [-0.5, 0.1], "duration": None}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strain")
    noise = askance.simulate_noise(askance.design_spectrum("aLIGO"), 1_400_000_000, 12, 512, 0)
    times = noise.start + np.arange(len(noise.values)) / 512
    np.savetxt(folder / "H1.txt", np.column_stack([times, noise.values]), fmt=["%.9f", "%.8e"])
    return folder


def load(folder, **changes):
    run = RUN | changes
    for key in ("strain", "priors"):
        run[key] = {k: x for k, x in (RUN[key] | changes.get(key, {})).items() if x is not None}
    (folder / "run.yaml").write_text(yaml.safe_dump(run))
    return askance.load_run(folder / "run.yaml")


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"priors": {"chirp_mass": "Uniform(10, 50)"}}, r"\(2,2\) mode from 30 Hz is longer"),
        ({"priors": {"mass_ratio": "Uniform(0.05, 1)"}}, r"mass_ratio: Uniform\(0.125, 1\)"),
        ({"priors": {"mass_ratio": "Uniform(1, 4)"}}, "lighter mass over the heavier"),
        ({"priors": {"chi_1": "Uniform(-0.99, 0.99)"}}, "outside the model's domain"),
        ({"priors": {"a_1": "Uniform(0, 0.8)"}}, "give chi_1 and chi_2"),
        ({"priors": {"mass_1": "Uniform(20, 80)"}}, "It follows from chirp_mass"),
        ({"priors": {"chirpmass": 30}}, "Did you mean 'chirp_mass'"),
        ({"priors": {"geocent_time": "Uniform(-0.1, 0.1)"}}, "GPS time of the peak"),
        ({"priors": {"dec": -45}}, "outside the model's domain"),
        ({"priors": {"ra": 197.45}}, "in radians"),
        ({"priors": {"syserr_22_1": 0.1}}, "does not take this parameter"),
        ({"priors": {"mass_3": "Constraint(0, 1)"}}, "mass_3"),
        ({"strain": {"trigger_time": TRIGGER + 100}}, "trigger_time"),
        ({"strain": {"trigger_time": None}}, "trigger_time: this key is missing"),
        ({"strain": {"duration": None}}, "duration: this key is missing"),
        ({"strain": {"window": [-1, 0.1]}}, "for `domain: time` only"),
        ({"strain": WINDOW | {"duration": 2}}, "for `domain: frequency` only"),
        ({"strain": {"event": "GW150914"}}, "not both"),
        ({"strain": {"asd": {"H1": "aLIGO"}}}, "has a `psd` too"),
        ({"strain": {"detectors": ["L1"]}}, "L1 has no entry"),
        ({"strain": WINDOW, "priors": {"chirp_mass": "Uniform(1, 2)"}}, "does not reach back"),
        ({"strain": WINDOW, "model_error": "diagonal"}, "use `correlated`"),
        ({"model": "kasen2017"}, "strain needs a built-in waveform"),
        ({"model_error": {"channels": ["phase"]}}, "content and clock"),
        ({"model_error": {"directions": 2.5}}, "whole number"),
        ({"model_error": {"form": "diagonal", "directions": 8}}, "only `form: correlated`"),
        ({"model_error": {"frozen": {"chirp_mass": 40}}}, "no value was given"),
        ({"systematics": 1.0}, "0.3"),
    ],
)
def test_bad_runs_are_refused_with_their_cause(folder, changes, cause):
    with pytest.raises(askance.InputError, match=cause):
        load(folder, **changes)


def chirp(parameters, frequency, stretch=1.0):
    mass = parameters["chirp_mass"] * 4.925491e-6
    size = (5 / 24) ** 0.5 * np.pi ** (-2 / 3) * mass ** (5 / 6) * frequency ** (-7 / 6)
    size *= jnp.exp(-((frequency * mass / 0.03) ** 2)) * (1 + 0 * parameters["mass_ratio"])
    phase = 3 / 128 * (np.pi * mass * frequency) ** (-5 / 3) + parameters["phase"]
    plus = size * jnp.exp(-1j * phase) / (parameters["luminosity_distance"] * 1.029e14) ** stretch
    return plus, -1j * plus


@pytest.fixture(scope="module")
def segment():
    frequency = np.arange(60, 257) / 2
    psd = [askance.design_spectrum("aLIGO").at(frequency)]
    return askance.Segment(["H1"], frequency, np.zeros((1, len(frequency))), psd, 2, TRIGGER, -1.5)


@pytest.mark.parametrize(
    "function, cause",
    [
        (lambda p, f: chirp(p, f)[0], "must return h\\+ and hx"),
        (lambda p, f: [x * p["ra"] for x in chirp(p, f)], "reads ra"),
        (lambda p, f: [x * p["spin"] for x in chirp(p, f)], "reads 'spin', which has no prior"),
        (lambda p, f: [1e10 * x for x in chirp(p, f)], "strain per Hz"),
        (lambda p, f: chirp(p, f, 1.01), "must fall as 1 / luminosity_distance"),
        (lambda p, f: [x * f[0] / 30 for x in chirp(p, f)], "fixed reference frequency"),
    ],
)
def test_a_waveform_that_breaks_the_rules_is_refused(segment, function, cause):
    with pytest.raises(askance.InputError, match=cause):
        askance.strain_problem(segment, function, RUN["priors"])


def test_a_users_waveform_is_fitted_with_systematics(segment, float64, tmp_path):
    from dataclasses import replace

    from askance.gw.data.detectors import Network

    fixed = {"mass_ratio": 1.0, "ra": 1.0, "dec": 0.5, "psi": 0.2, "geocent_time": TRIGGER}
    truth = {"chirp_mass": 40.0, "luminosity_distance": 600.0, "phase": 2.0}
    network, frequency = Network.of(["H1"], TRIGGER), segment.frequency
    (plus,), (cross,) = network.response(1.0, 0.5, 0.2, 0.0)
    delay = np.exp(-2j * np.pi * frequency * network.delays(1.0, 0.5, 0.0)[0])
    data = np.array([plus, cross]) @ np.array(chirp(fixed | truth, frequency)) * delay
    injected = replace(segment, data=[data])
    flat = {"collective": {"frequency_nodes": 1, "size": 0.1}}
    priors = RUN["priors"] | fixed | {"luminosity_distance": "Uniform(100, 2000)"}
    problem = askance.strain_problem(injected, chirp, priors, systematics=flat)

    # One error of amplitude and one of phase, each along a direction of this length.
    squared = np.sum(injected.weights * np.abs(data) ** 2)
    assert problem.log_likelihood(truth) == pytest.approx(squared / 2 - np.log1p(0.01 * squared))
    result = askance.fit(problem, out=tmp_path, progress=False, budget=False)
    assert result.converged and "chirp" in (tmp_path / "report.html").read_text()
    for name, value in truth.items():
        assert result.parameters[name]["lower"] < value < result.parameters[name]["upper"]
    width = np.std(600 / result.samples["luminosity_distance"])
    assert width == pytest.approx(np.sqrt(0.01 + 1 / squared), rel=0.15)


def test_gw150914_agrees_with_the_published_posterior(shared, tmp_path):
    """The reference is the 2-OGC catalogue's (arXiv:1910.05331): the median, 5% and 95%."""
    run = CliRunner().invoke(app, ["fit", str(shared / "runs/gw150914.yaml"), "--out", tmp_path])
    assert run.exit_code == 0, run.output
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["converged"] and summary["quotable"] and (tmp_path / "report.html").exists()
    reference = {
        "chirp_mass": (30.87, 29.28, 32.45),
        "chi_eff": (-0.04, -0.17, 0.07),
        "luminosity_distance": (474, 280, 615),
    }
    for name, theirs in reference.items():
        ours = [summary["parameters"][name][key] for key in ("median", "lower", "upper")]
        np.testing.assert_allclose(ours, theirs, atol=0.2 * (theirs[2] - theirs[1]), rtol=0)
    assert set(summary["error_budget"]) == {
        "no model error",
        "frozen model error",
        "no systematics",
    }
