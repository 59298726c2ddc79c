"""The statistics of a campaign, against closed forms."""

import json

import numpy as np
import pytest
from scipy.stats import binom, norm

from askance.inference.coverage import Coverage
from askance.inference.coverage_tally import Outcome, Placing, Share

Z = norm.ppf(0.95)
FAILED = Outcome("failed", "no detection", {})


def outcomes(trials, stated=1.0, correlation=0.0, seed=0, units=(1.0, 1e3, 1e-3)):
    """Estimates that are off by one unit, whose posteriors claim `stated` units."""
    covariance = correlation + (1 - correlation) * np.eye(len(units))
    errors = np.random.default_rng(seed).multivariate_normal(
        np.zeros(len(units)), covariance, trials
    )
    return [
        Outcome(
            "converged",
            "",
            {
                f"x{i}": Placing(x * u, rank, -Z * stated * u, 0.0, Z * stated * u, 10 * u)
                for i, (x, rank, u) in enumerate(zip(row, ranks, units, strict=True))
            },
        )
        for row, ranks in zip(errors, norm.cdf(errors / stated), strict=True)
    ]


def expected_score(stated):
    half = Z * stated
    return (2 * half + 40 * (norm.pdf(half) - half * norm.sf(half))) / 10


def test_coverage_widths_and_scores_follow_theory():
    stated = {"honest": 1.0, "narrow": 0.5, "wide": 2.0}
    result = Coverage({label: outcomes(4000, x) for label, x in stated.items()})
    for label, x in stated.items():
        pooled, share = result.settings[label]["pooled"], 2 * norm.cdf(Z * x) - 1
        assert pooled["coverage_90"] == pytest.approx(share, abs=3 * pooled["coverage_90_error"])
        assert pooled["relative_width"] == pytest.approx(x)
        assert pooled["relative_score"] == pytest.approx(
            expected_score(x) / expected_score(1), abs=3 * pooled["relative_score_error"] + 1e-12
        )
        for figures in result.settings[label]["parameters"].values():
            assert figures["interval_score"] == pytest.approx(expected_score(x), rel=0.06)
        assert (pooled["pp_p_value"] > 0.01) == (x == 1)
    verdicts = [x["verdict"] for x in result.settings.values()]
    assert verdicts == ["calibrated", "overconfident", "cautious"]
    assert result.quotable and not Coverage({"narrow": outcomes(100, 0.5)}).quotable


@pytest.mark.parametrize("correlation", [0.0, 0.9, 1.0])
def test_the_pooled_error_is_the_scatter_between_campaigns(correlation):
    from askance.inference.coverage_tally import Tally

    shares = [Tally(outcomes(100, 1.0, correlation, seed)).pooled() for seed in range(250)]
    scatter = np.std([x.value for x in shares])
    assert np.mean([x.error for x in shares]) == pytest.approx(scatter, rel=0.12)
    assert sum(min(x.chances()) < 0.005 for x in shares) <= 5


def test_chances_are_binomial():
    expected = binom.cdf(170, 200, 0.9), binom.sf(169, 200, 0.9)
    assert Share(170 / 200, 200).chances() == pytest.approx(expected)
    assert Share(1.0, 10).error > 0.05


def test_one_bad_parameter_is_not_hidden_by_the_rest():
    good, bad = outcomes(200, 1.1, units=[1] * 12), outcomes(200, 0.6, seed=1)
    trials = [
        x._replace(placings={**x.placings, "x0": y.placings["x0"]})
        for x, y in zip(good, bad, strict=True)
    ]
    result = Coverage({"own": trials})
    assert result.settings["own"]["pooled"]["coverage_90"] > 0.89
    assert result.verdict == "overconfident" and "x0 in" in result.findings[0].text


def test_failed_trials_are_misses_and_unconverged_ones_count():
    trials = outcomes(200, 100.0)
    trials[:10] = [FAILED] * 10
    trials[10:15] = [x._replace(status="unconverged", reason="R-hat") for x in trials[10:15]]
    summary = json.loads(json.dumps(Coverage({"own": trials}).summary(), allow_nan=False))
    assert summary["trials"] == 200 and set(summary["coverage_90"].values()) == {0.95}
    own = summary["settings"]["own"]
    assert (own["failed"], own["unconverged"]) == (10, 5)
    assert own["pooled"]["coverage_90_of_converged"] == 1
    assert any("10 of 200" in x and "no detection" in x for x in summary["findings"])
    assert not Coverage({"own": [FAILED] * 3 + trials[-17:]}).quotable


def test_few_trials_prove_nothing():
    assert Coverage({"own": outcomes(1)}).verdict == "too few trials to tell"
    assert Coverage({"own": outcomes(15, units=[1] * 9)}).verdict == "too few trials to tell"


def test_a_repeated_simulation_counts_once():
    once, often = (
        Coverage({"own": outcomes(40)}),
        Coverage({"own": outcomes(40) * 10}, {}, [*range(40)] * 10),
    )
    for key in ("coverage_90", "coverage_90_error", "pp_p_value"):
        found, expected = (x.settings["own"]["parameters"]["x0"][key] for x in (often, once))
        assert found == pytest.approx(expected)
    assert "400 trials of 40 simulations. That is too few" in often.findings[0].text
