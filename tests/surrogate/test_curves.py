import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline

from askance.surrogate.curve_training import degrees_for, sample_positions, train_curves
from askance.surrogate.curves import Cell, Curves, chebyshev_terms

pytestmark = pytest.mark.usefixtures("float64")
CELLS = 24


@given(st.integers(0, 10**6))
def test_cubic_lookup_is_scipys_spline(seed):
    random = np.random.default_rng(seed)
    coefficients, position = random.normal(size=CELLS + 3), random.uniform(0, CELLS, 8)
    position[:2] = 0, CELLS
    spline = BSpline(np.arange(-3.0, CELLS + 4), coefficients, 3)
    value, slope = Cell.of(position, CELLS).cubic(jax.numpy.asarray(coefficients))
    np.testing.assert_allclose([value, slope], [spline(position), spline(position, 1)], atol=1e-12)


def test_terms_are_chebyshev_polynomials():
    point, degrees = np.array([0.3, -0.9]), degrees_for(200, (1, 1.5), 60)
    expected = np.prod(np.cos(degrees * np.arccos(point)), axis=1)
    np.testing.assert_allclose(chebyshev_terms(point, degrees), expected, atol=1e-13)


def simulate(points, random):
    """Two curves, with one shared noise that is ten times larger at one side of the box."""
    x = sample_positions(CELLS) / CELLS
    smooth = np.sin(3 * x + points[:, :1]) * np.exp(points[:, 1:])
    noise = 1e-3 * 10 ** (points[:, :1] / 2) * random.normal(size=(len(points), 1)) * (1 + x)
    return np.stack([smooth + noise, 2 * smooth - noise], axis=1)[:, :, None]


def test_the_error_of_fresh_simulations_is_what_is_stated_everywhere():
    random = np.random.default_rng(0)
    points, fresh = random.uniform(-1, 1, (2, 900, 2))
    degrees = degrees_for(len(points), (1, 1), 45)
    arrays = train_curves(points, simulate(points, random), degrees, 8, 6, 3, np.ones(2))
    curves, groups = Curves.from_arrays(arrays), np.arange(2)
    position = np.tile(sample_positions(CELLS), (2, 1))

    def predict(point):
        mean = curves.mean(curves.coefficients(point), groups, 0, position)[0]
        return mean, curves.error(curves.scales(point), groups, position)[0]

    mean, factor = jax.jit(jax.vmap(predict))(fresh)
    scores = (simulate(fresh, random)[:, :, 0] - mean) / np.linalg.norm(factor, axis=1)
    for side in (fresh[:, 0] < -0.5, fresh[:, 0] > 0.5):
        assert 0.85 < scores[side].std() < 1.15
    first, second = factor[0, :, 0, 5], factor[0, :, 1, 40]
    assert first @ second / np.linalg.norm(first) / np.linalg.norm(second) < -0.98
