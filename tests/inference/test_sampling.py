import analytic
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import expon, kstest, loguniform, norm, powerlaw, truncnorm, uniform

import askance
from askance.errors import InputError
from askance.inference import sampling
from askance.inference.charts import Chart
from askance.inference.convergence import judge
from askance.inference.mixture import Mixture
from askance.inference.prior_findings import against_priors
from askance.inference.priors import Priors
from askance.inference.smc import Run


def fit(problem, log_evidence):
    result = askance.fit(problem, progress=False)
    assert result.converged
    assert result.log_evidence_error < 0.3
    assert abs(result.log_evidence - log_evidence) < 3.5 * result.log_evidence_error
    return result


def test_three_modes_get_their_evidence_and_their_weights():
    result = fit(*analytic.three_modes(8))
    shares = np.histogram(result.samples["x0"], [-10, -2.5, 2.5, 10])[0] / len(result.samples["x0"])
    np.testing.assert_allclose(shares, analytic.MODE_WEIGHTS, atol=0.025)


def test_curved_degeneracies():
    result = fit(*analytic.bananas(4))
    assert kstest(result.samples["x0"][::12], "norm").pvalue > 0.001


def test_thirty_parameters():
    result = fit(*analytic.correlated(30, narrowest=0.8))
    covariance = np.cov(list(result.samples.values()))
    widths = np.sqrt(np.linalg.eigvalsh(covariance))
    np.testing.assert_allclose(widths, np.geomspace(0.8, 1.5, 30), rtol=0.05)


def test_constraints_renormalise_the_prior_and_impossible_regions_do_not():
    def log_density(x):
        return jnp.where(x[0] + x[1] > 0, analytic.normal(x), -jnp.inf)

    problem, log_evidence = analytic.in_box(log_density, 2, **{"x0 - x1": "Constraint(0, inf)"})
    result = fit(problem, log_evidence + np.log(0.25 / 0.5))
    assert (result.samples["x0"] > np.abs(result.samples["x1"])).all()
    assert any("against the constraint on x0 - x1" in x.text for x in result.findings)


def test_stated_errors_match_the_scatter_between_seeds_and_a_seed_repeats():
    problem, log_evidence = analytic.in_box(lambda x: analytic.normal(x, 2.0, 1e-3), 1)
    results = [askance.fit(problem, seed, progress=False) for seed in (*range(12), 0)]
    scores = [(x.log_evidence - log_evidence) / x.log_evidence_error for x in results[:-1]]
    assert 0.4 < np.sqrt(np.mean(np.square(scores))) < 1.6
    np.testing.assert_array_equal(results[0].samples["x0"], results[-1].samples["x0"])


@pytest.mark.parametrize(
    ("log_density", "priors", "message"),
    [
        (lambda x: jnp.log(x[0]), {}, "likelihood is nan at x0 = -"),
        (
            lambda x: jnp.where(jnp.abs(x[0] - 3e-4) < 1e-4, jnp.nan, analytic.normal(x, 0, 3e-4)),
            {},
            "is nan",
        ),
        (lambda x: x[0] - jnp.inf, {}, "has a likelihood above zero"),
        (lambda x: x[0], {"2 * x0": "Constraint(50, 60)"}, "meets the constraints"),
    ],
)
def test_undefined_and_impossible_problems_are_refused(log_density, priors, message):
    with pytest.raises(InputError, match=message):
        askance.fit(analytic.in_box(log_density, 1, **priors)[0], progress=False)


def test_a_posterior_that_the_runs_cannot_agree_on_is_called_unconverged(monkeypatch):
    monkeypatch.setattr(sampling, "ATTEMPTS", 1)
    needles = analytic.in_box(lambda x: 40 * jnp.sum(jnp.cos(40 * x**2) * jnp.cos(7 * x)), 3)[0]
    result = askance.fit(needles, progress=False)
    assert not result.converged and not result.quotable
    assert result.findings[0].text.startswith("NOT CONVERGED")


def judged(example):
    return judge(example, ["x"], np.stack([run.positions for run in example]))


def runs(shift=0.0, spread=1.0, copies=1, evidences=(0, 0, 0, 0)):
    draws = np.repeat(np.random.default_rng(0).normal(size=(4, 3000 // copies, 1)), copies, axis=1)
    draws[0] = draws[0] * spread + shift
    return [Run(x, x[:, 0], z, 0.01, 1, True) for x, z in zip(draws, evidences, strict=True)]


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"shift": 0.5}, "disagree on x"),
        ({"spread": 2}, "disagree on x"),
        ({"copies": 10}, "effective samples"),
        ({"evidences": (0, 0, 0, 2)}, "ln Z ranges"),
    ],
)
def test_each_kind_of_disagreement_is_a_fault(settings, fault):
    assert judged(runs()).faults == []
    assert fault in " ".join(judged(runs(**settings)).faults)


@pytest.mark.usefixtures("float64")
def test_diagnostics_agree_with_arviz():
    import arviz

    example = runs(shift=0.05, copies=3)
    draws, verdict = np.stack([run.log_likelihoods for run in example]), judged(example)
    assert verdict.ess[0] == pytest.approx(arviz.ess(draws), rel=0.02)
    assert verdict.r_hat[0] == pytest.approx(arviz.rhat(draws), abs=1e-4)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("step", [0.5, 1.0])
def test_moves_settle_into_the_density_that_the_mixture_states(step):
    import jax

    mixture = Mixture.of(
        jnp.array([0.3, 0.7]), jnp.array([[-1.0], [1.0]]), jnp.array([[[0.2]], [[1.5]]])
    )
    move, random = jax.jit(jax.vmap(mixture.move, (0, 0, 0, None, None))), np.random.default_rng(0)
    positions = np.zeros((20_000, 1))
    for _ in range(200):
        positions = move(
            random.normal(size=positions.shape),
            random.random(len(positions)),
            positions,
            step,
            np.False_,
        )
    grid = np.linspace(-40, 40, 40_001)
    cumulative = np.cumsum(np.exp(jax.vmap(mixture.log_density)(grid[:, None])))
    assert (
        kstest(positions[:, 0], lambda x: np.interp(x, grid, cumulative / cumulative[-1])).pvalue
        > 0.001
    )


@pytest.mark.parametrize(
    ("prior", "twin", "draw", "expected"),
    [
        ("Uniform(0, 1)", uniform(), uniform(), "say little about x"),
        ("LogUniform(0.01, 1)", loguniform(0.01, 1), loguniform(0.01, 1), "say little about x"),
        ("Uniform(0, 1)", uniform(), norm(0.97, 0.005), None),
        ("Uniform(0, 1000)", uniform(0, 1000), norm(2, 0.1), None),
        ("Uniform(-1, 0)", uniform(-1, 1), truncnorm(-9, 0, 0, 0.1), "upper edge of its prior, 0"),
        ("Uniform(0, 1)", uniform(), expon(0, 0.001), "lower edge of its prior, 0"),
        ("PowerLaw(2, 0, 500)", powerlaw(3, 0, 500), norm(40, 8), None),
        ("TruncatedNormal(40, 3, 20, 100)", norm(40, 3), norm(47, 1.5), None),
        ("Normal(0, 1)", norm(), norm(0.1, 1), None),
        ("Normal(0, 1)", norm(), norm(4, 0.3), "upper tail"),
        ("Normal(0, 1)", norm(), norm(-5, 0.01), "lower tail"),
    ],
)
def test_where_a_prior_shapes_the_result(prior, twin, draw, expected):
    values = draw.rvs(9000, random_state=0)
    findings = against_priors(Priors({"x": prior}), {"x": values}, {})
    assert [expected in finding.text for finding in findings] == ([True] if expected else [])


def test_a_posterior_beyond_the_reach_of_its_priors_quantiles_is_not_converged():
    term = analytic.PlainTerm(lambda point: analytic.normal(point["x"], 9, 0.1))
    result = askance.fit(askance.Problem(Priors({"x": "Normal(0, 1)"}), [term]), progress=False)
    assert not result.converged
    assert "that prior must be widened" in result.findings[0].text


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("index", range(3))
def test_each_chart_is_invertible_and_carries_the_prior_with_it(index):
    import jax

    cloud = np.log(np.random.default_rng(0).exponential(size=(2000, 1)))
    charts = Chart.candidates(jnp.asarray(cloud), jnp.full(2000, 1 / 2000))
    chart = jax.tree.map(lambda x: x[index], charts)
    positions = np.linspace(-5, 5, 41)[:, None]
    points = chart.of(positions)
    np.testing.assert_allclose(chart.position(points), positions, atol=1e-8)
    np.testing.assert_allclose(chart.quantiles(points), norm.cdf(positions), atol=1e-12)
    slopes = jax.vmap(jax.grad(lambda point: chart.quantiles(point)[0]))(points + 1e-9)[:, 0]
    np.testing.assert_allclose(jax.vmap(chart.log_prior)(points + 1e-9), np.log(slopes), atol=1e-6)
