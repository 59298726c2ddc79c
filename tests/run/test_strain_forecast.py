"""Forecasts of strain, against the curvature and the peak of the likelihood itself."""

import re
from pathlib import Path

import numpy as np
import pytest

import askance
from askance.run.injection import sampled_strain

TRIGGER = 1_400_000_000.0
FIXED = {"mass_ratio": 0.4, "chi_1": 0.1, "chi_2": -0.2, "theta_jn": 1.0, "psi": 0.7, "ra": 2.0}
FIXED |= {"dec": 0.4}
TRUTH = {"chirp_mass": 30.0, "luminosity_distance": 200.0, "phase": 0.0, "geocent_time": TRIGGER}
RUN = f"""\
strain:
  psd: {{H1: aLIGO, V1: AdV}}
  duration: 2
  post_trigger: 0.5
  frequency_range: [25, 300]
model: aligned_bbh
priors: {FIXED | {"chirp_mass": "Uniform(28, 32)", "luminosity_distance": "Uniform(50, 500)"}}
"""


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    path = tmp_path_factory.mktemp("design") / "run.yaml"
    path.write_text(f"{RUN}truth: {TRUTH}\n")
    return askance.load_run(path)


@pytest.fixture(scope="module")
def empty():
    settings = {"duration": 2, "post_trigger": 0.5, "frequency_range": [25, 300]}
    return askance.design_segment({"H1": "aLIGO", "V1": "AdV"}, trigger_time=TRIGGER, **settings)


def test_widths_bias_and_loudness(problem, empty, tmp_path):
    segment, names = problem.terms[0].segment, list(problem.priors.sampled)
    assert "not real data" in problem.notes[0].text
    shift = {"chirp_mass": 1e-3, "luminosity_distance": 0.1, "phase": -1e-3, "geocent_time": 2e-6}
    shift["geocent_time"] = (TRIGGER + shift["geocent_time"]) - TRIGGER
    moved = askance.inject(empty, "aligned_bbh", FIXED | {x: TRUTH[x] + shift[x] for x in TRUTH})
    found = askance.forecast(problem, true_signal=moved.data, out=tmp_path)
    assert found.verdict == "no check failed"
    assert found.snr == pytest.approx(np.sqrt(np.sum(segment.weights * abs(segment.data) ** 2)))
    assert found.parameters["mass_1"]["std"] / found.parameters["mass_1"]["truth"] == pytest.approx(
        found.parameters["chirp_mass"]["std"] / 30
    )
    for name in names:
        assert found.parameters[name]["bias"] == pytest.approx(shift[name], rel=0.03)

    # With no noise in the data, ln L falls by a half at one standard deviation, in any direction.
    steps = np.linalg.cholesky(found.covariance).T
    points = np.array([TRUTH[name] for name in names]) + np.vstack([0 * steps[0], steps, -steps])
    values = problem.log_likelihood(dict(zip(names, points.T, strict=True)), exact=True)
    np.testing.assert_allclose(values[0] - (values[1:5] + values[5:]) / 2, 0.5, rtol=0.04)

    mass = found.parameters["chirp_mass"]
    assert mass["std"] > mass["std_without_systematics"] > mass["std_noise_only"]
    for error, by_name in found.thresholds.items():
        ratio = mass["std_noise_only"] / mass[f"typical_bias_from_{error}"]
        assert by_name["chirp_mass"] == pytest.approx(found.snr * ratio, rel=0.01)
    assert "matters above a signal-to-noise ratio" in (tmp_path / "report.html").read_text()


def test_a_true_series_in_closed_form(empty):
    """A Gaussian pulse, on a clock that is not the segment's and shorter than it."""
    start, width, peak = TRIGGER - 0.2503, 0.002, 0.0123
    time = (start - TRIGGER) + np.arange(1000) / 2048
    series = askance.Strain(np.exp(-0.5 * ((time - peak) / width) ** 2), start, 2048)
    found = sampled_strain(empty, {"H1": series, "V1": series})
    f = empty.frequency
    expected = width * np.sqrt(2 * np.pi) * np.exp(-2 * (np.pi * f * width) ** 2)
    np.testing.assert_allclose(found[1], expected * np.exp(-2j * np.pi * f * peak), atol=1e-12)
    early = askance.Strain(series.values, start - 9, 2048)
    for signal, message in (({"H1": series}, "each of H1, V1"), ({"H1": early, "V1": 0}, "GPS")):
        with pytest.raises(askance.InputError, match=message):
            sampled_strain(empty, signal)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RUN, "to simulate a signal under these noise curves, a `truth`"),
        (f"{RUN}truth: {{geocent_time: 1.4e+9}}", "no value was given for chirp_mass"),
        (f"{RUN}truth: {TRUTH | {'chirp_mass': 50}}", "truth.chirp_mass: 50 lies outside"),
        (f"{RUN}truth: {TRUTH | {'ra': 1}}", "truth.ra: the priors fix this"),
        (f"{RUN.replace('duration: 2', 'domain: time')}truth: {TRUTH}", "domain: this needs"),
    ],
)
def test_a_bad_design_run(tmp_path, text, message):
    (tmp_path / "run.yaml").write_text(text)
    with pytest.raises(askance.InputError, match=message):
        askance.load_run(tmp_path / "run.yaml")


def test_the_manuals_run_file_is_valid(tmp_path):
    from askance.run.schema import read_run_file

    page = (Path(__file__).parents[2] / "docs" / "forecast.md").read_text()
    (tmp_path / "run.yaml").write_text(re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)[0])
    assert set(read_run_file(tmp_path / "run.yaml").truth) == {*TRUTH, *FIXED}
