"""Whole fits, through the command."""

import json
import re
from dataclasses import replace

import arviz
import numpy as np
import pytest
from scipy.stats import multivariate_normal

import askance
from askance.inference import sampling
from askance.inference.findings import Finding
from askance.report import page
from askance.run.folder import claimed


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def exact_line_fit(run, variance):
    mjd, magnitudes = np.loadtxt(
        run.with_name("data.csv"), delimiter=",", skiprows=1, usecols=(0, 2)
    ).T
    design = np.column_stack([np.ones_like(mjd), mjd - 60000])
    centre, spread = np.array([18, 0.5]), np.diag([1, 0.25])
    marginal = design @ spread @ design.T + variance * np.eye(len(mjd))
    gain = spread @ design.T @ np.linalg.inv(marginal)
    std = np.sqrt(np.diag(spread - gain @ design @ spread))
    evidence = multivariate_normal(design @ centre, marginal).logpdf(magnitudes)
    return centre + gain @ (magnitudes - design @ centre), std, evidence


def assert_normal(intervals, mean, std, tolerance):
    for name, centre, width in zip(("start", "fading"), mean, std, strict=True):
        found = np.array([intervals[name][key] for key in ("lower", "median", "upper")])
        np.testing.assert_allclose((found - centre) / width, [-1.645, 0, 1.645], atol=tolerance)


def test_a_fit_gives_the_closed_form_in_files_that_others_can_read(askance_command, line_run):
    out = line_run.with_name("out")
    outcome = askance_command("fit", line_run, "--out", out, "--seed", 7)
    assert outcome.exit_code == 0
    assert "mu=18.0" in outcome.stdout and "Sampling: 100%" in outcome.stderr
    result = summary(out)
    mean, std, evidence = exact_line_fit(line_run, 0.05**2 + 0.1**2)
    assert_normal(result["parameters"], mean, std, 0.08)
    assert abs(result["log_evidence"] - evidence) < 3.5 * result["log_evidence_error"]
    without = result["error_budget"]["no systematics"]["parameters"]
    assert_normal(without, *exact_line_fit(line_run, 0.05**2)[:2], 0.25)
    assert result["converged"] and result["quotable"]
    assert any("within the error budget" in text for text in result["findings"])
    stopped = replace(askance.load_result(out), findings=[Finding("alarm", "Streaks.")])
    assert repr(stopped).startswith("<Result: not for quotation") and "Streaks." in repr(stopped)

    opened = arviz.from_netcdf(out / "result.nc")
    assert float(opened.posterior["start"].median()) == result["parameters"]["start"]["median"]
    assert float(arviz.ess(opened)["start"]) == pytest.approx(
        result["parameters"]["start"]["ess"], rel=0.05
    )
    assert opened.posterior.attrs["seed"] == 7
    assert set(json.loads(opened.posterior.attrs["input_checksums"])) >= {"run.yaml", "data.csv"}
    assert opened.observed_data["band"].values[0] == "ps1::g"
    assert askance.load_result(out).summary() == result
    assert "ln Z" in askance_command("show", out / "result.nc").stdout
    assert askance_command("show", out, "--csv").stdout.startswith("start,fading\n")
    assert sorted(x.name for x in out.glob("[!.]*")) == ["report.html", "result.nc", "summary.json"]


def test_the_verdict_names_what_is_wrong_and_users_text_stays_text(askance_command, line_run):
    edit(line_run, "Normal(0.5, 0.5)", "Uniform(0, 0.2)")
    edit(line_run, "60000\n", "60000\n  time_range: [0, 5.6]\n")
    data = line_run.with_name("data.csv")
    edit(data, "ps1::g", "<script>$\\x$")
    data.write_text(data.read_text() + "60001.1,a/b,25,inf\n")
    edit(line_run, "0.1\n", "{individual: {time_nodes: 1, prior: 'Uniform(0.05, 0.1)'}}\n")
    out = line_run.with_name("out")
    assert askance_command("fit", line_run, "--out", out).exit_code == 0
    findings = " ".join(summary(out)["findings"])
    for phrase in (
        "larger than the error budget allows",
        "fading piles up at the upper edge of its prior, 0.2",
        "Left out: 2 points after the time range ends at 5.6 days",
        "brighter than these upper limits allow: a/b at 1.1 d",
        "run in streaks",
    ):
        assert phrase in findings
    assert not summary(out)["quotable"]
    assert "syserr_a/b_1" in askance.load_result(out).samples
    html = (out / "report.html").read_text()
    assert "<script" not in html and "&lt;script&gt;" in html
    assert "<code>correlation" in html and "`" not in html.partition("<pre>")[0]
    assert html.index("Verdict") < html.index("<img")
    assert not re.search(r"(src|href)=\"(?!data:)", html)


def test_an_unconverged_fit_says_so_writes_its_files_and_exits_3(
    askance_command, line_run, monkeypatch
):
    monkeypatch.setattr(sampling, "ATTEMPTS", 1)
    edit(
        line_run.with_name("line.py"),
        "(time)",
        '(time) + 3 * jnp.sin(1e3 * parameters["start"] * time)',
    )
    out = line_run.with_name("out")
    outcome = askance_command("fit", line_run, "--out", out)
    assert outcome.exit_code == 3
    assert (
        "NOT CONVERGED" in outcome.stdout and "NOT CONVERGED" in (out / "report.html").read_text()
    )
    assert summary(out)["converged"] is False


def test_a_variant_with_no_error_left_is_given_up_and_spoils_nothing(askance_command, line_run):
    edit(line_run.with_name("data.csv"), ",0.05", ",0")
    assert askance_command("fit", line_run, "--out", line_run.with_name("out")).exit_code == 0
    budget = summary(line_run.with_name("out"))["error_budget"]
    assert budget == {"no systematics": {"method": "given up", "parameters": {}}}


def test_interruptions_lose_nothing_and_change_nothing(line_run, monkeypatch):
    problem, out = askance.load_run(line_run), line_run.with_name("out")
    whole = askance.fit(problem, 1, progress=False)
    run_smc, calls = sampling.run_smc, []

    def counted(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return run_smc(*arguments)

    def fail(*_):
        raise RuntimeError("no figures")

    monkeypatch.setattr(sampling, "run_smc", counted)
    with pytest.raises(KeyboardInterrupt):
        askance.fit(problem, 1, out=out, progress=False)
    saved, before = len(list(out.rglob("*.npz"))), len(calls)
    assert 0 < saved < 4 and not (out / "result.nc").exists()
    with monkeypatch.context() as broken:
        broken.setattr(page, "figures", fail)
        with pytest.raises(RuntimeError):
            askance.fit(problem, 1, out=out, progress=False)
    short_runs = sum(variant["method"] != "reweighted" for variant in whole.budget.values())
    assert len(calls) - before == 4 - saved + short_runs
    assert summary(out) == whole.summary()

    monkeypatch.setattr(sampling, "run_smc", fail)
    again = askance.fit(problem, 1, out=out, progress=False)
    np.testing.assert_array_equal(again.samples["start"], whole.samples["start"])
    assert (out / "report.html").exists()

    with pytest.raises(askance.InputError, match="--overwrite"):
        askance.fit(problem, 2, out=out)
    with claimed(out), pytest.raises(askance.InputError, match="another fit is using"):
        askance.fit(problem, 1, out=out)
    edit(line_run.with_name("line.py"), "return", "return 0.01 +")
    with pytest.raises(askance.InputError, match="other data, settings or seed"):
        askance.fit(askance.load_run(line_run), 1, out=out)
    assert summary(out) == whole.summary()


def test_the_demo_recovers_its_truth(askance_command, tmp_path):
    done = askance_command("demo", "--out", tmp_path)
    assert done.exit_code == 0 and "with and without the model's error" in done.stdout
    result = askance.load_result(tmp_path)
    for name, truth in result.record["run"]["truth"].items():
        assert 0.002 < np.mean(result.samples[name] < truth) < 0.998
    assert result.quotable
    assert set(result.budget) == {"no model error", "frozen model error", "no systematics"}
    fits = result.parameters, result.budget["no model error"]["parameters"]
    honest, naive = (x["log10_vej"]["upper"] - x["log10_vej"]["lower"] for x in fits)
    assert honest > 1.5 * naive
    assert (tmp_path / "report.html").read_text().count("<img") == 5


def test_a_stress_test_marks_every_output_and_extended_times_are_named(tmp_path):
    data = askance.Photometry.from_arrays(
        [59999, 60000.1, 60001, 60020],
        "ps1::i",
        mag=[20, 19, 17.5, 24],
        mag_error=[np.inf, 0.1, 0.1, 0.3],
    )
    priors = {"luminosity_distance": "Uniform(30, 50)", "redshift": "from_distance"}
    problem = askance.photometry_problem(
        data, "kasen2017", priors, trigger_time=60000, model_error={"inflate": 2}
    )
    result = askance.fit(problem, out=tmp_path, progress=False, budget=False)
    assert "ps1::i at 0.1 d, ps1::i at 20 d" in " ".join(result.summary()["findings"])
    assert "ess" not in result.summary()["parameters"]["redshift"]
    for name in ("result.nc", "summary.json", "report.html"):
        assert b"NOT FOR QUOTATION" in (tmp_path / name).read_bytes()


def test_at2017gfo(askance_command, shared, tmp_path):
    assert askance_command("fit", shared / "runs/at2017gfo.yaml", "--out", tmp_path).exit_code == 0
    result = summary(tmp_path)
    # 90% intervals from linear interpolation on the same grid, sampled with nautilus.
    reference = {
        "blue.log10_mej": (-1.90, -1.69),
        "blue.log10_vej": (-0.59, -0.53),
        "blue.log10_Xlan": (-7.6, -4.5),
        "red.log10_mej": (-1.46, -1.34),
        "red.log10_vej": (-0.86, -0.75),
        "red.log10_Xlan": (-2.66, -2.29),
    }
    for name, (low, high) in reference.items():
        ours = result["parameters"][name]
        assert ours["lower"] < (low + high) / 2 + (high - low) / 4
        assert ours["upper"] > (low + high) / 2 - (high - low) / 4
    assert min(x["ess"] for x in result["parameters"].values()) > 2000
    assert any("blue.log10_vej piles up" in text for text in result["findings"])


def test_show_describes_photometry_and_surrogates(askance_command, line_run):
    data = line_run.with_name("data.csv")
    assert re.search(r"ps1::g +24 +0 +0 +60000.25", askance_command("show", data).stdout)
    assert (
        askance_command("show", data, "--csv").stdout.splitlines()[1].startswith("60000.25,ps1::g,")
    )
    assert re.search(r"log10_Xlan +-9 to -1", askance_command("show", "kasen2017").stdout)
    assert "fixed at 0.1 mag" in askance_command("show", line_run).stdout
    assert askance_command("show", line_run.with_name("missing.dat")).exit_code == 2
