import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.linalg import solve_triangular

from askance.gaussian.triangular import cholesky, solve_lower

TWO_THREADS = """
from concurrent.futures import ThreadPoolExecutor
import jax, numpy as np
from askance.gaussian.covariance import low_rank_gain
gain = jax.jit(jax.vmap({}(lambda a: low_rank_gain(a @ a.T, a[0]))))
matrices = np.random.default_rng(0).random((256, 48, 48))
with ThreadPoolExecutor(8) as pool:
    list(pool.map(lambda _: np.asarray(gain(matrices)), range(100)))
"""


@pytest.mark.parametrize("count, size", [(3, 4), (37, 40)])
def test_batches_and_gradients_match_numpy(float64, count, size):
    factors = np.random.default_rng(0).normal(size=(count, size, 2 * size))
    matrices, right = factors @ factors.swapaxes(1, 2), factors[0, :, 0]

    def form(matrix, right):
        return (solve_lower(cholesky(matrix), right) ** 2).sum()

    solved = np.linalg.solve(matrices, right)
    np.testing.assert_allclose(jax.vmap(form, (0, None))(matrices, right), solved @ right)
    np.testing.assert_allclose(jax.vmap(jax.grad(form, 1), (0, None))(matrices, right), 2 * solved)


@pytest.mark.parametrize("columns", [(), (3,)])
def test_first_and_second_derivatives_are_those_of_jax(float64, columns):
    random = np.random.default_rng(1)
    factor, right = random.normal(size=(4, 6)), random.normal(size=(4, *columns))

    def derivatives(root_of, solve):
        def form(factor, right):
            root = root_of(factor @ factor.T)
            return jnp.sin(solve(root, right)).sum() + jnp.cos(root).sum()

        both = jax.grad(form, (0, 1)), jax.hessian(form, (0, 1))
        return jax.tree.leaves(jax.jit(lambda *x: [f(*x) for f in both])(factor, right))

    expected = derivatives(jnp.linalg.cholesky, partial(solve_triangular, lower=True))
    for ours, theirs in zip(derivatives(cholesky, solve_lower), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-10)


@pytest.mark.parametrize("transform", ["", "jax.grad"], ids=["values", "gradients"])
def test_large_batches_on_several_threads_do_not_hang(transform):
    subprocess.run([sys.executable, "-c", TWO_THREADS.format(transform)], check=True, timeout=120)
