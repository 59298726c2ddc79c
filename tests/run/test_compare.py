"""Comparisons, of posteriors made up for the purpose."""

import json
from dataclasses import replace

import numpy as np
import pytest

import askance
from askance.inference.findings import Finding
from askance.inference.problem import Term
from askance.inference.result_file import write_result
from askance.report.comparison import comparison_text


def made(run, shift=0.0, seed=0, **changes):
    random = np.random.default_rng(seed)
    samples = {
        "geocent_time": random.normal(1e9, 0.001, 4000),
        "final_mass": random.normal(60 + shift, 1, 4000),
        "final_spin": random.normal(0.7, 0.02, 4000),
    }
    ones, record = {"geocent_time": 1.0}, {"run": run, "seed": 0}
    parts = samples, np.zeros(4000), 10.0 - shift, 0.1, True, [], ones, ones, [0, 0], 1, {}, {}
    return replace(askance.Result(*parts, record), **changes)


def strain(window, offset=0.0, trigger=1e9):
    facts = {"domain": "time", "window": window, "trigger_time": trigger, "sample_rate": 2048}
    facts |= {"detectors": ["H1"], "offsets": {"H1": offset}, "checksum": f"{window}{offset}"}
    return {"strain": facts}


def test_a_factor_needs_the_same_points_and_nothing_else(line_run):
    def record(old, new):
        line_run.write_text(line_run.read_text().replace(old, new))
        return askance.load_run(line_run).record

    first, second = made(record("", "")), made(record("ics: 0.1", "ics: 0.2"), shift=3.0)
    fewer = made(record("60000", "60000\n  time_range: [0, 5]"))
    same, other, _ = askance.compare({"a": first, "b": second, "c": fewer}).pairs
    assert (same["first"], same["second"], same["log_bayes_factor"]) == ("a", "b", 3)
    assert same["log_bayes_factor_error"] == pytest.approx(0.1 * np.sqrt(2))
    assert other["log_bayes_factor"] is None and "points, time_range" in other["refused"]


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ({"photometry": {"checksum_of_points": "b"}}, "differ in the measurements"),
        ({"photometry": {"checksum_of_points": "a", "detection_limit": 22}}, "detection_limit"),
        ({"photometry": {}}, "no checksum"),
        ({}, "does not record"),
        (strain([-1, 0]), "photometry and the other of strain"),
    ],
)
def test_no_factor_between_different_data(other, reason):
    comparison = askance.compare([made({"photometry": {"checksum_of_points": "a"}}), made(other)])
    (pair,) = comparison.pairs
    assert pair["log_bayes_factor"] is None and reason in pair["refused"] and "remnant" not in pair
    assert comparison.findings[0].level == "warning" and comparison.shared


class Readings(Term):
    def __init__(self, *values):
        self.values = np.array(values)

    def observed(self):
        return {"value": self.values, "meter": np.full(len(self.values), "mine")}


@pytest.mark.parametrize("run", [{}, {"photometry": {"checksum_of_points": "a"}}])
def test_the_data_of_every_term_are_kept_and_compared(tmp_path, run):
    def fitted(*terms):
        problem = askance.Problem(askance.Priors({}), [Readings(1, np.nan, 3), *terms])
        return made(run, observed=problem.observed())

    write_result(fitted(Readings(4.0, 5.0)), tmp_path / "result.nc")
    stored = askance.load_result(tmp_path)
    np.testing.assert_array_equal(stored.observed["value"], [1, np.nan, 3])
    np.testing.assert_array_equal(stored.observed["value_2"], [4, 5])
    others = fitted(Readings(4.0, 5.0)), fitted(Readings(4.0, 6.0)), fitted()
    same, changed, lacking = askance.compare([stored, *others]).pairs[:3]
    assert same["log_bayes_factor"] == 0
    assert changed["refused"].endswith("differ in value_2") and "meter_2" in lacking["refused"]


@pytest.mark.parametrize(
    ("late", "independent"),
    [
        (strain([-0.01, 0.2]), True),
        (strain([-0.02, 0.2]), False),
        (strain([-0.01, 0.2], offset=-0.005), False),
        (strain([-0.01, 0.2], trigger=1e9 - 0.01), False),
        (
            {"strain": strain(None)["strain"] | {"domain": 0, "duration": 4, "post_trigger": 1}},
            False,
        ),
    ],
)
def test_the_remnant(late, independent):
    comparison = askance.compare([made(strain([-1, -0.01])), made(late, shift=2.0, seed=1)])
    test = comparison.pairs[0]["remnant"]
    assert test["independent"] is independent
    assert any("not an independent test" in x.text for x in comparison.findings) != independent
    assert test["fractional_difference"]["final_mass"]["median"] == pytest.approx(-2 / 61, abs=1e-3)
    # Two solar masses are sqrt(2) standard deviations of the difference.
    assert test["credible_level_of_zero"] == pytest.approx(1 - np.exp(-1), abs=0.03)


@pytest.mark.parametrize(
    ("factor", "reading"),
    [
        (0.9, "no clear preference"),
        (1.8, "weakly favours a"),
        (-2.9, "weakly favours b"),
        (3, "favours a"),
    ],
)
def test_a_factor_is_read_by_its_size(factor, reading):
    run = {"photometry": {"checksum_of_points": "a"}}
    text = comparison_text(askance.compare({"a": made(run), "b": made(run, factor)}))
    assert f"{factor:+.2f} +- 0.14  {reading}" in text


def test_two_events_have_no_remnant_in_common():
    fits = [made(strain([-1, 0], trigger=time)) for time in (1e9, 1.1e9)]
    assert "remnant" not in askance.compare(fits).pairs[0]


def test_the_command(askance_command, tmp_path):
    failed = {"converged": False, "findings": [Finding("alarm", "NOT CONVERGED")]}
    fits = {"a": made(strain([-1, 0])), "<i>$b": made(strain([-1, 0]), 1.0, 1, **failed)}
    folders = [tmp_path / name for name in fits]
    for folder, result in zip(folders, fits.values(), strict=True):
        folder.mkdir()
        write_result(result, folder / "result.nc")
    ran = askance_command("compare", *folders, "--out", tmp_path / "out")
    assert ran.exit_code == 3 and "+1.00 +- 0.14  do not quote" in ran.stdout
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert not summary["quotable"] and "<i>$b has not converged" in summary["findings"][0]
    page = (tmp_path / "out" / "report.html").read_text()
    assert "<i>" not in page and page.count("data:image/png") == 2

    for arguments, message in (
        ([*folders, "--out", folders[0]], "holds a fit"),
        ([folders[0]], "give 2 to"),
        ([folders[0], folders[0] / "result.nc"], "given twice"),
        ([folders[0], tmp_path / "absent"], "there is no"),
    ):
        ran = askance_command("compare", *arguments)
        assert ran.exit_code == 2 and message in ran.stderr
