"""Forecasts of photometry, against closed forms and the likelihood itself."""

import json

import jax.numpy as jnp
import numpy as np
import pytest

import askance

DAYS = np.arange(1, 25) / 4
BASIS = np.column_stack([np.ones(24), DAYS])
TRUTH = "truth:\n  start: 18.2\n  fading: 0.4\n"
BENT = """
def bent(parameters, time, band):
    return line(parameters, time, band) + parameters["bend"] * jnp.asarray(time) ** 2
"""


def append(path, text):
    path.write_text(path.read_text() + text)
    return path


def closed_form(variance):
    covariance = np.linalg.inv(BASIS.T @ BASIS / variance + np.diag([1.0, 4.0]))
    return np.sqrt(np.diagonal(covariance)), covariance @ BASIS.T / variance


def column(parameters, key):
    return [parameters[name][key] for name in ("start", "fading")]


def problem_of(function, priors, data=None, **settings):
    data = data or askance.Photometry.from_arrays(60000 + DAYS, "g", mag=18.0, mag_error=0.05)
    return askance.photometry_problem(data, function, priors, trigger_time=60000, **settings)


def line(parameters, time, band):
    return parameters["start"] + parameters["fading"] * jnp.asarray(time)


def test_the_command_gives_a_lines_widths_and_bias(askance_command, line_run, tmp_path):
    append(tmp_path / "line.py", BENT)
    run = append(line_run, TRUTH + "  model: line.py:bent\n  bend: 0.01\n")
    run = run.rename(tmp_path / "<b>run.yaml")
    out = tmp_path / "out"
    ran = askance_command("forecast", run, "--out", out)
    assert ran.exit_code == 0 and "Verdict: no check failed" in ran.stdout
    found = json.loads((out / "summary.json").read_text())["parameters"]
    for ending, variance in (("", 0.05**2 + 0.1**2), ("_without_systematics", 0.05**2)):
        std, response = closed_form(variance)
        np.testing.assert_allclose(column(found, f"std{ending}"), std, rtol=1e-3)
        np.testing.assert_allclose(column(found, f"bias{ending}"), response @ DAYS**2 / 100, 2e-3)
    typical = 0.1 * np.linalg.norm(response, axis=1)
    np.testing.assert_allclose(column(found, "typical_bias_from_systematics"), typical, rtol=2e-3)
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;run" in page and "<b>run" not in page and "Bias" in page
    assert askance.load_run(run).record["truth"] == {"start": 18.2, "fading": 0.4}

    (out / "result.nc").touch()
    ran = askance_command("forecast", run, "--out", out)
    assert ran.exit_code == 2 and "holds a fit" in ran.stderr
    assert (out / "report.html").read_text() == page


def test_a_true_signal_from_a_file_at_the_best_fit(line_run, tmp_path):
    true = 18.2 + 0.4 * DAYS + 0.05 * np.sin(DAYS)
    rows = [f"{60000 + t},ps1::g,{m},0.01\n" for t, m in zip(DAYS, true, strict=True)]
    (tmp_path / "true.csv").write_text("mjd,band,mag,mag_error\n" + "".join(rows[::-1]))
    problem = askance.load_run(append(line_run, "truth: {file: true.csv}\n"))
    found = askance.forecast(problem)
    assert any("at the best fit" in x.text for x in found.findings)
    point = column(found.parameters, "truth")
    best = np.linalg.lstsq(BASIS, problem.terms[0].data.mag)[0]
    np.testing.assert_allclose(point, best, atol=0.005)
    expected = closed_form(0.05**2 + 0.1**2)[1] @ (true - BASIS @ point)
    np.testing.assert_allclose(column(found.parameters, "bias"), expected, rtol=2e-3)
    part = askance.Photometry.from_arrays(60000 + DAYS[1:], "ps1::g", mag=true[1:], mag_error=0.1)
    with pytest.raises(askance.InputError, match="no true value for"):
        askance.forecast(problem, {"start": 18, "fading": 0.4}, true_signal=part)


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ("{start: 18}", "no value was given for fading"),
        ("{strat: 18}", "line 9: truth.strat: .* Did you mean 'start'"),
        ("{start: bright}", "truth.start: "),
        ("{start: .inf}", "truth.start: .*finite"),
        ("{start: 18, fading: 0, bend: 1, model: 'line.py:line'}", "does not read this"),
        ("{model: 'line.py:line', file: data.csv}", "not both"),
        ("{file: absent.csv}", "truth.file: there is no file"),
        ("3", "truth: this must be"),
    ],
)
def test_a_bad_truth(line_run, truth, message):
    with pytest.raises(askance.InputError, match=message):
        askance.forecast(askance.load_run(append(line_run, f"truth: {truth}\n")))


def test_fluxes_limits_and_a_sampled_error():
    """A flux's error grows with the model's flux, which is information too."""
    nothing = np.full(200, np.nan)
    data = askance.Photometry.from_arrays(
        60001 + np.arange(201) / 100,
        "g",
        mag=[*nothing, 22],
        mag_error=[*nothing, np.inf],
        flux_ujy=[*np.ones(200), np.nan],
        flux_error_ujy=[*np.full(200, 0.1), np.nan],
    )
    priors = {"start": "Uniform(20, 26)", "fading": 0, "sys_err": "Uniform(0, 1)"}
    problem = problem_of(line, priors, data)
    found = askance.forecast(problem, {"start": 23.9, "sys_err": 0.3})
    k = 0.4 * np.log(10)
    variance, slopes = 0.01 + (k * 0.3) ** 2, np.array([-2 * k**3 * 0.09, 2 * k**2 * 0.3])
    expected = 200 * (np.diag([k**2 / variance, 0]) + np.outer(slopes, slopes) / variance**2 / 2)
    np.testing.assert_allclose(found.information, expected, rtol=1e-4)
    assert any("leaves out 1 upper limit" in x.text for x in found.findings)
    with pytest.raises(askance.InputError, match="outside its prior"):
        askance.forecast(problem, {"start": 19, "sys_err": 0.3})


def test_it_says_what_it_cannot_trust():
    def awkward(p, time, band):
        return p["a"] + p["b"] + p["c"] ** 2 * jnp.asarray(time) + p["d"] * jnp.cos(time)

    priors = {"a": "Uniform(17, 19)", "b": "Normal(0, 0.2)", "c": "Uniform(-1, 1)"}
    priors |= {"d": "Uniform(0, 1)", "a - b": "Constraint(17.9, inf)"}
    problem = problem_of(awkward, priors, systematics=0)
    found = askance.forecast(problem, {"a": 18, "b": 0, "c": 0.001, "d": 0})
    levels = {text[:24]: (level, text) for level, text in found.findings}
    assert not found.quotable and levels["The likelihood is too fa"][0] == "alarm"
    assert "leave a, b free" in levels["Without the priors the F"][1]
    assert "prior for d." in levels["The Gaussian reaches the"][1]
    assert "The constraints on a - b" in levels

    wide = {"a": "Normal(18, 1e5)", "b": "Normal(0, 1e5)", "c": 0, "d": 0}
    found = askance.forecast(problem_of(awkward, wide, systematics=0), {"a": 18, "b": 0})
    assert any(level == "alarm" and "ill-conditioned" in text for level, text in found.findings)


def test_a_kink_is_flagged():
    def kinked(p, time, band):
        return 18 + (p["a"] + 3 * jnp.maximum(p["a"] - 1e-4, 0)) * jnp.ones(len(time))

    found = askance.forecast(problem_of(kinked, {"a": "Uniform(-1, 1)"}, systematics=0), {"a": 0})
    assert not found.quotable and "not stable" in found.findings[0].text


def test_a_bias_beyond_first_order_is_flagged():
    def wave(p, time, band):
        return 18 + jnp.sin(time + p["lag"] + p["slip"])

    problem = problem_of(wave, {"lag": "Uniform(-3, 3)", "slip": 0}, systematics=0)
    near, far = (
        askance.forecast(problem, {"lag": 0, "slip": x}, true_model=wave) for x in (0.02, 1.3)
    )
    assert near.parameters["lag"]["bias"] == pytest.approx(0.02, rel=0.01)
    assert near.verdict == "no check failed"
    assert "first-order bias" in far.findings[0].text and far.findings[0].level != "note"


def test_a_kilonova_against_dense_differences():
    days, band = np.tile([1.0, 2.0, 4.0], 2), np.repeat(["ps1::g", "2massj"], 3).tolist()
    truth = {"log10_mej": -1.55, "log10_vej": -0.85}
    fixed = {"log10_Xlan": -3.4, "luminosity_distance": 90.0, "redshift": 0.02}
    data = askance.Photometry.from_arrays(60000 + days, band, mag=20.0, mag_error=0.02)
    found = askance.forecast(problem_of("kasen2017", fixed, data, systematics=0.05), truth)

    points = np.array(list(truth.values())) + 1e-4 * np.array([[0, 0], *np.eye(2), *-np.eye(2)])
    values = dict(zip(truth, points.T, strict=True)) | fixed
    model = askance.load_model("kasen2017").predict(values, days, band)
    covariance = model.covariance() + (0.02**2 + 0.05**2) * np.eye(6)
    slopes, changes = ((x[1:3] - x[3:]) / 2e-4 for x in (model.mean, covariance))
    inverse = np.linalg.inv(covariance[0])
    traces = np.einsum("iab,jba->ij", inverse @ changes, inverse @ changes) / 2
    np.testing.assert_allclose(found.information, slopes @ inverse @ slopes.T + traces, rtol=2e-3)
    assert all(x["std"] > x["std_without_model_error"] for x in found.parameters.values())
