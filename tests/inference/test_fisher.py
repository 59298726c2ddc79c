"""The Fisher matrix against dense algebra, and its priors against quadrature and sampling."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from askance.gaussian import Dense, Diagonal, Prediction
from askance.inference.agreement import agreement
from askance.inference.fisher import Normal, Slopes, condition_number
from askance.inference.forecast_priors import Tabulated, with_priors
from askance.inference.priors import Priors

pytestmark = pytest.mark.usefixtures("float64")
N, P = 14, 3


def case(kind, rank, seed=0):
    random = np.random.default_rng(seed)
    is_diagonal = kind == "diagonal"
    lags = np.abs(np.subtract.outer(np.arange(N), np.arange(N)))
    noise = Diagonal(jnp.linspace(0.5, 2, N)) if is_diagonal else Dense(jnp.asarray(0.6**lags))
    mean, factor = random.normal(size=N), random.normal(size=(N, rank))
    prediction = Prediction(mean, random.random(N) * is_diagonal, factor)
    shapes = (P, N), (P, N), (P, N, rank)
    slopes = Slopes(*(random.normal(size=shape) for shape in shapes))
    slopes = slopes._replace(variance=slopes.variance * is_diagonal)
    return Normal(noise, prediction), slopes, np.asarray(noise.dense()) + prediction.covariance()


@pytest.mark.parametrize("rank", [0, 4])
@pytest.mark.parametrize("kind", ["diagonal", "correlated"])
def test_against_dense_algebra(kind, rank):
    normal, slopes, covariance = case(kind, rank)
    inverse, u = np.linalg.inv(covariance), normal.factor
    changes = [np.diag(v) + du @ u.T + u @ du.T for _, v, du in zip(*slopes, strict=True)]
    traces = [[np.trace(inverse @ a @ inverse @ b) / 2 for a in changes] for b in changes]
    expected = slopes.mean @ inverse @ slopes.mean.T + traces
    np.testing.assert_allclose(normal.information(slopes), expected, rtol=1e-10)

    other, _, elsewhere = case(kind, rank, seed=1)
    ratio, r = np.linalg.solve(elsewhere, covariance), normal.mean - other.mean
    drop = np.trace(ratio) - N + r @ np.linalg.solve(elsewhere, r) - np.linalg.slogdet(ratio)[1]
    assert normal.expected_drop(other) == pytest.approx(drop / 2, rel=1e-10)

    error, response = Prediction(other.mean, other.variance, other.factor), slopes.mean @ inverse
    expected = response @ error.covariance() @ response.T
    np.testing.assert_allclose(normal.scatter(slopes.mean, error), expected, rtol=1e-10)


def test_the_condition_number_ignores_units():
    matrix = np.array([[1, 0.5], [0.5, 1]]) * np.outer([1e-9, 1e9], [1e-9, 1e9])
    assert condition_number(matrix) == pytest.approx(3)
    assert condition_number(np.zeros((2, 2))) == condition_number(np.ones((2, 2))) == 1e16


def test_priors_against_closed_forms():
    entries = {
        "normal": "Normal(1, 0.5)",
        "far": "Uniform(-1, 1)",
        "edge": "Uniform(0, 5)",
        "unseen": "Uniform(0, 12)",
        "angle": "Uniform(0, 2 * np.pi)",
    }
    centre = np.array([0.0, 0.0, 0.0, 3.0, 0.0])
    priors = Tabulated.of(Priors(entries), centre, {"angle": 2 * np.pi})
    posterior = with_priors(np.diag([4.0, 1e10, 100.0, 0.0, 100.0]), priors)
    expected = [8**-0.5, 1e-5, stats.halfnorm.std(scale=0.1), 12**0.5, 0.1]
    np.testing.assert_allclose(posterior.std, expected, rtol=1e-3)
    np.testing.assert_allclose(posterior.mean[[0, 3]], [0.5, 3], rtol=1e-3)
    np.testing.assert_allclose(posterior.intervals[2], stats.halfnorm.ppf([0.05, 0.95]) / 10, 1e-2)


def test_priors_against_sampling():
    """A ridge that ends at an edge of one prior and crosses the cusp of another."""
    priors = Priors({"q": "Uniform(0, 1)", "chi": "AlignedSpin()", "d": "PowerLaw(2, 1, 10)"})
    centre, std = np.array([0.9, 0.1, 5.0]), np.array([0.15, 0.2, 1.0])
    covariance = np.array([[1, 0.9, 0.3], [0.9, 1, 0.3], [0.3, 0.3, 1]]) * np.outer(std, std)
    draws = np.random.default_rng(0).multivariate_normal(centre, covariance, 200_000)
    weights = np.exp(priors.log_density(dict(zip(priors.sampled, draws.T, strict=True))))
    posterior = with_priors(np.linalg.inv(covariance), Tabulated.of(priors, centre, {}))
    assert posterior.has_settled
    expected = np.sqrt(np.diagonal(np.cov(draws.T, aweights=weights)))
    np.testing.assert_allclose(posterior.std, expected, rtol=0.03)


@pytest.mark.parametrize("distance", [0.5, 1.2, 2.2, 3.0, 30.0])
def test_the_level_of_zero_is_that_of_a_normal_distribution(distance):
    random, root = np.random.default_rng(1), np.array([[0.2, 0], [0.0018, 0.0008]])
    first, second = ([60, 0.7] + random.normal(size=(6000, 2)) @ root.T for _ in range(2))
    first += root @ [0.6, -0.8] * distance * np.sqrt(2)
    level = agreement(first, second).credible_level
    assert level == pytest.approx(
        stats.chi2.cdf(distance**2, 2), abs=0.025 if distance < 2 else 0.01
    )
