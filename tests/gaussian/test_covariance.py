import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from askance.gaussian import Dense, Diagonal, LowRankUpdate, Prediction

pytestmark = pytest.mark.usefixtures("float64")
SEEDS = st.integers(0, 2**32 - 1)
SIZE = 7


def example(kind, rank, random):
    """A structured covariance, and the same matrix written out."""
    variance = 10 ** random.uniform(-3, 1, SIZE)
    if kind == "diagonal":
        covariance, matrix = Diagonal(variance), np.diag(variance)
    else:
        root = random.normal(size=(SIZE, SIZE))
        matrix = root @ root.T + np.diag(variance)
        covariance = Dense(matrix)
    if rank is None:
        return covariance, matrix
    factor = random.normal(size=(SIZE, rank))
    return LowRankUpdate(covariance, factor), matrix + factor @ factor.T


@pytest.mark.parametrize("kind", ["diagonal", "dense"])
@pytest.mark.parametrize("rank", [None, 0, 3, 9])
@settings(max_examples=15)
@given(seed=SEEDS)
def test_operations_match_dense_algebra(kind, rank, seed):
    random = np.random.default_rng(seed)
    covariance, matrix = example(kind, rank, random)
    columns = random.normal(size=(SIZE, 2))
    with jax.numpy_rank_promotion("raise"):
        np.testing.assert_allclose(covariance.dense(), matrix, atol=1e-12)
        np.testing.assert_allclose(
            covariance.solve(columns), np.linalg.solve(matrix, columns), atol=1e-8
        )
        assert covariance.log_determinant() == pytest.approx(np.linalg.slogdet(matrix)[1], abs=1e-9)
        expected = multivariate_normal(cov=matrix).logpdf(columns[:, 0])
        assert covariance.log_density(columns[:, 0]) == pytest.approx(expected, abs=1e-8)


@settings(max_examples=20)
@given(seed=SEEDS)
def test_conditioning_matches_the_partitioned_normal_distribution(seed):
    random = np.random.default_rng(seed)
    covariance, matrix = example("diagonal", 3, random)
    other, residual = random.normal(size=(4, 3)), random.normal(size=SIZE)
    cross = other @ covariance.factor.T
    _, shift, factor = covariance.condition(residual, other)
    np.testing.assert_allclose(shift, cross @ np.linalg.solve(matrix, residual), atol=1e-8)
    remaining = other @ other.T - cross @ np.linalg.solve(matrix, cross.T)
    np.testing.assert_allclose(factor @ factor.T, remaining, atol=1e-8)


def test_a_prediction_keeps_its_variances_when_it_loses_its_correlations():
    prediction = Prediction(np.zeros(2), np.array([9.0, 0.0]), np.array([[4.0], [2.0]]))
    np.testing.assert_array_equal(prediction.std, [5, 2])
    np.testing.assert_array_equal(prediction.covariance(), [[25, 8], [8, 4]])
    np.testing.assert_array_equal(prediction.uncorrelated().covariance(), [[25, 0], [0, 4]])
    scaled = prediction.scaled_error(np.array([2.0, -1.0]))
    np.testing.assert_array_equal(scaled.covariance(), [[100, -16], [-16, 4]])
