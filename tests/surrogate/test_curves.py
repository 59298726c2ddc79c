import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline

from askance.surrogate.curve_folds import folds
from askance.surrogate.curve_regression import Candidates, polynomials_in
from askance.surrogate.curve_sums import confined_weights
from askance.surrogate.curve_training import Layout, degrees_for, sample_positions, train_curves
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
    arrays = train_curves(points, simulate(points, random), Layout(degrees, 8, 6, 3, np.ones(2)))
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


@pytest.mark.parametrize("terms", [10, 60])
def test_the_regression_is_the_dense_gaussian_process(terms):
    points = np.array(list(itertools.product(np.linspace(-1, 1, 5), repeat=2)))
    random, degrees = np.random.default_rng(0), degrees_for(100, (1, 1), terms)
    outputs, new = np.exp(points) + 0.01 * random.normal(size=(25, 2)), np.array([[0.3, -0.6]])
    fit = Candidates(points, degrees).likeliest(outputs)

    def dense(rows, at):
        known, asked = (
            np.prod(np.cos(degrees * np.arccos(x)[:, None]), axis=-1) @ fit.prior
            for x in (points[rows], at)
        )
        covariance = np.linalg.inv(known.T @ known + fit.noise * np.eye(terms))
        return asked @ covariance @ known.T @ outputs[rows], 1 + asked @ covariance @ asked.T

    mean, variance = dense(np.arange(25), new)
    np.testing.assert_allclose(fit.predict(outputs, new), mean, rtol=1e-6)
    np.testing.assert_allclose(fit.variance(new), variance[0], rtol=1e-5)
    # The middle point is left out alone, or with its row or its column of the grid.
    for method, others in (
        (fit.left_out, [points.any(axis=1)]),
        (fit.held_out, (points != 0).T),
    ):
        missed, variance = method(outputs)
        ours = [*(outputs - missed)[12], variance[12]]
        assert any(np.allclose(ours, np.append(*dense(x, points[12:13])), 1e-5) for x in others)


def test_few_simulations_are_fitted_in_the_coordinates_that_suit_them():
    def turned(points):
        return points @ [[1, 1], [1, -1]]

    def outputs(points):
        return np.sin(turned(points)[:, :1] * [1.0, 1.3, 1.6, 1.9])

    points, fresh = np.random.default_rng(0).uniform(-1, 1, (2, 20, 2))
    degrees = degrees_for(len(points), (1, 1), 120)
    plain, suited = (
        Candidates(points, degrees, bases)
        .likeliest(outputs(points))
        .predict(outputs(points), fresh)
        for bases in ([], [polynomials_in(turned, degrees)])
    )
    assert np.std(suited - outputs(fresh)) < min(0.01, np.std(plain - outputs(fresh)) / 3)


def test_a_polynomial_confined_to_part_of_its_box_is_the_same():
    random, degrees = np.random.default_rng(0), degrees_for(200, (1, 1.5), 60)
    weights, point = random.normal(size=60), random.uniform(-1, 1, 2)
    ends = np.array([[-0.3, 1], [-0.9, 0.2]])
    outer = ends[:, 0] + np.ptp(ends, axis=1) * (point + 1) / 2
    inner = chebyshev_terms(point, degrees, np) @ confined_weights(weights, degrees, ends)
    assert inner == pytest.approx(np.prod(np.cos(degrees * np.arccos(outer)), axis=1) @ weights)


def test_a_grid_is_held_out_by_whole_inner_values_and_a_scatter_once_each():
    random = np.random.default_rng(0)
    grid = np.array(list(itertools.product([-1, 0, 0.5, 1], [-1, 0.2, 1], [-1, 1])))
    held, _ = folds(grid + 1e-4 * random.normal(size=grid.shape))
    expected = grid[:, 0] == 0, grid[:, 0] == 0.5, grid[:, 1] == 0.2
    assert [x.tolist() for x in held] == [np.flatnonzero(x).tolist() for x in expected]
    assert sorted(np.concatenate(folds(random.uniform(-1, 1, (40, 3)))[0])) == list(range(40))
