import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag, toeplitz
from scipy.stats import multivariate_normal

from askance.errors import InputError
from askance.gaussian import LowRankUpdate, Toeplitz

pytestmark = pytest.mark.usefixtures("float64")
SOLVE = jax.jit(lambda covariance, columns: covariance.solve(columns))


def autocovariance(random, blocks, size):
    return np.fft.irfft(10 ** random.uniform(-3, 1, (blocks, 65)))[:, :size]


# Odd lengths and those with a large prime factor take one formula, the rest the other.
@pytest.mark.parametrize("size", [1, 7, 18, 26])
@settings(max_examples=10)
@given(seed=st.integers(0, 2**32 - 1), scale=st.sampled_from([1.0, 1e-46]))
def test_operations_match_dense_algebra(size, seed, scale):
    random = np.random.default_rng(seed)
    rows, columns = scale * autocovariance(random, 2, size), random.normal(size=(2 * size, 3))
    covariance, matrix = Toeplitz.of(rows), block_diag(*map(toeplitz, rows))
    with jax.numpy_rank_promotion("raise"):
        np.testing.assert_allclose(matrix @ SOLVE(covariance, columns), columns, atol=1e-11)
        np.testing.assert_array_equal(jax.jit(Toeplitz.dense)(covariance), matrix)
    assert covariance.log_determinant() == pytest.approx(np.linalg.slogdet(matrix)[1], abs=1e-10)


@pytest.mark.parametrize(("size", "rank"), [(7, 0), (8, 2)])
def test_low_rank_updates_in_batches_and_their_gradients(size, rank):
    random = np.random.default_rng(0)
    rows = autocovariance(random, 2, size)
    noise, matrix = Toeplitz.of(rows), block_diag(*map(toeplitz, rows))
    residuals, factors = random.normal(size=(3, 2 * size)), random.normal(size=(3, 2 * size, rank))

    def density(residual, factor):
        return LowRankUpdate(noise, factor).log_density(residual)

    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(density, (0, 1))))(residuals, factors)
    for r, u, value, by_r, by_u in zip(residuals, factors, values, *slopes, strict=True):
        total = matrix + u @ u.T
        inverse = np.linalg.inv(total)
        assert value == pytest.approx(multivariate_normal(cov=total).logpdf(r), abs=1e-10)
        np.testing.assert_allclose(by_r, -inverse @ r, atol=1e-10)
        np.testing.assert_allclose(by_u, (np.outer(by_r, by_r) - inverse) @ u, atol=1e-10)


def test_a_long_autoregression_has_its_closed_form():
    size, memory = 4096, 0.999
    noise = Toeplitz.of([memory ** np.arange(size) / (1 - memory**2)])
    series = np.random.default_rng(0).normal(size=size)
    exact = (1 - memory**2) * series[0] ** 2 + np.sum((series[1:] - memory * series[:-1]) ** 2)
    assert series @ SOLVE(noise, series[:, None])[:, 0] == pytest.approx(exact, abs=1e-6)
    assert noise.log_determinant() == pytest.approx(-np.log(1 - memory**2), abs=1e-6)


def test_it_is_built_in_float64_whatever_the_setting():
    with jax.enable_x64(False):
        noise = Toeplitz.of([[2e-46, 1e-46]])
    np.testing.assert_allclose(noise.solve(np.eye(2)), np.array([[2, -1], [-1, 2]]) / 3e-46)


@pytest.mark.parametrize(
    "row", [[0, 0], [-1, 0], [1, 2], [1, 1], [1, 0.9, 0], np.cos(0.3 * np.arange(9))]
)
def test_a_matrix_that_is_not_positive_definite_is_refused(row):
    with pytest.raises(InputError, match="not positive definite"):
        Toeplitz.of([row])


@pytest.mark.parametrize("rows", [[1, 0], [[]], [[1, np.nan]]])
def test_other_shapes_and_nan_are_refused(rows):
    with pytest.raises(InputError, match="finite and of shape"):
        Toeplitz.of(rows)
