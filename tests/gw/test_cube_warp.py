import jax
import numpy as np
from scipy.stats import kstest

from askance.gw.cube_warp import CubeWarp


def test_a_narrow_ridge_is_found_and_the_density_is_the_maps_own(float64):
    def log_density(axes, power):
        x, y, z = np.ix_(*axes)
        return (
            -power / 2 * (((x - 0.3) / 0.004) ** 2 + ((y - 0.6) / 0.1) ** 2 + (30 * (z - y)) ** 2)
        )

    warp = CubeWarp.of(log_density, (20, 24, 28), (1 / 64, 1 / 16, 1 / 4, 1))

    def at(unit):
        image, logarithm = warp(unit)
        return jax.numpy.stack(image), (jax.numpy.stack(image), logarithm)

    unit = np.random.default_rng(0).random((4000, 3))
    slopes, (image, logarithm) = jax.jit(jax.vmap(jax.jacfwd(at, has_aux=True)))(unit)
    np.testing.assert_allclose(np.linalg.slogdet(slopes)[1], -logarithm, atol=1e-9)
    x, y, z = np.transpose(image)
    for scores in ((x - 0.3) / 0.004, (y - 0.6) / 0.1, 30 * (z - y)):
        assert kstest(scores, "norm").statistic < 0.08
    # Nothing is out of reach.
    assert np.min(image, axis=0).max() < 0.01 and np.max(image, axis=0).min() > 0.99
