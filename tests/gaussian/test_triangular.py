import subprocess
import sys

import jax
import numpy as np
import pytest

from askance.gaussian.triangular import cholesky, solve_lower

TWO_THREADS = """
from concurrent.futures import ThreadPoolExecutor
import jax, numpy as np
from askance.gaussian.covariance import low_rank_gain
gain = jax.jit(jax.vmap(lambda a: low_rank_gain(a @ a.T, a[0])))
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


def test_large_batches_on_several_threads_do_not_hang():
    subprocess.run([sys.executable, "-c", TWO_THREADS], check=True, timeout=120)
