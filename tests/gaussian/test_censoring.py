import jax
import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import logsumexp
from scipy.stats import norm

from askance.gaussian import log_probability_positive

pytestmark = pytest.mark.usefixtures("float64")


@pytest.mark.parametrize("mean", [-300.0, -40.0, -3.0, 0.0, 2.0, 50.0])
def test_one_row_is_exact(mean):
    value = log_probability_positive(np.array([mean]), np.array([0.36]), np.array([[0.48, 0.64]]))
    assert value == pytest.approx(norm.logcdf(mean), rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("factor", [np.zeros((3, 0)), np.eye(3)])
def test_independent_rows_are_exact(factor):
    mean, variance = np.array([-1.0, 0.3, 2.0]), np.array([0.5, 1.0, 2.0])
    expected = norm.logcdf(mean / np.sqrt(variance + np.sum(factor**2, axis=1))).sum()
    assert log_probability_positive(mean, variance, factor) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("rows", [2, 10, 40])
@pytest.mark.parametrize("seed", range(4))
def test_correlated_rows_match_monte_carlo(rows, seed):
    random = np.random.default_rng(seed)
    time = np.sort(random.uniform(0, 1, rows))
    factor = 0.3 * np.cos(np.pi * np.outer(time, np.arange(4))) / (1 + np.arange(4))
    mean, std = random.normal(0.3, 0.3, rows), random.uniform(0.1, 0.3, rows)
    shared = random.standard_normal((50_000, 4)) @ factor.T
    expected = logsumexp(norm.logcdf((mean + shared) / std).sum(axis=1)) - np.log(len(shared))
    assert log_probability_positive(mean, std**2, factor) == pytest.approx(expected, abs=0.1)


def test_many_limits_with_one_error_count_about_once():
    """The hardest case for the approximation: independence would give -20.8."""
    rows, std = 30, 0.3
    exact = np.log(quad(lambda e: norm.pdf(e) * norm.cdf(e / std) ** rows, -8, 8)[0])
    value = log_probability_positive(np.zeros(rows), np.full(rows, std**2), np.ones((rows, 1)))
    assert value == pytest.approx(exact, abs=0.3)


def test_gross_violations_give_finite_values_and_gradients():
    mean, factor = np.array([-1e4, 1e4, -50.0, 0.0]), np.full((4, 2), 0.1)
    value, slope = jax.value_and_grad(log_probability_positive)(mean, np.full(4, 1e-4), factor)
    assert value < -1e8
    assert np.isfinite(value) and np.isfinite(slope).all()


@pytest.mark.parametrize("offset", [0.0, 0.5, 1.0, 2.0])
def test_a_fading_source_against_one_limit_in_either_order(offset):
    """Rows from far inside the limit to far beyond it, with one shared error."""
    mean, std, shared = np.linspace(2, 0, 60) - offset, 0.06, np.full((60, 1), 0.1)
    numbers = np.linspace(-10, 40, 20_001)
    log_terms = norm.logpdf(numbers) + norm.logcdf((mean + 0.1 * numbers[:, None]) / std).sum(1)
    exact = logsumexp(log_terms) + np.log(numbers[1] - numbers[0])
    values = [log_probability_positive(x, np.full(60, std**2), shared) for x in (mean, mean[::-1])]
    assert values[0] == values[1] == pytest.approx(exact, abs=0.1, rel=0.005)
