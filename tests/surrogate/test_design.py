import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from askance.surrogate.assessment import chi_squared, most_wanted
from askance.surrogate.compression import principal
from askance.surrogate.design import Design
from askance.surrogate.geometry import schemes
from askance.surrogate.regression import SMOOTHNESSES, correlation


def viewed(points, views=3):
    rows = np.array([[*point, view] for point in points for view in np.linspace(0, 1, views)])
    simulation = np.repeat(np.arange(len(points)), views)
    return Design(("a", "b", "view"), rows, simulation, np.array([[0.0] * 3, [1] * 3]), "view")


def test_a_grid_loses_whole_values_and_scattered_points_do_not():
    grid = viewed(list(itertools.product(np.linspace(0, 1, 5), np.linspace(0, 1, 4))))
    assert [len(folds) for folds in schemes(grid)] == [3, 2, 1, 20]
    assert set(grid.points[schemes(grid)[0][1], 0]) == {0.5} and len(schemes(grid)[0][1]) == 12
    scattered = viewed(np.random.default_rng(0).uniform(size=(20, 2)))
    assert [len(folds) for folds in schemes(scattered)] == [1, 20]


@settings(max_examples=20)
@given(count=st.integers(12, 60), views=st.integers(1, 5), seed=st.integers(0, 99))
def test_the_views_of_a_simulation_always_leave_together(count, views, seed):
    design = viewed(np.random.default_rng(seed).uniform(size=(count, 2)), views)
    folds = design.shuffled_folds(4, seed)
    assert sorted(np.concatenate(folds)) == list(range(len(design)))
    for rows in (*folds, *design.simulation_folds(), design.sample(10, seed)):
        assert len(rows) == views * len(set(design.simulation[rows]))


def test_the_kernels_are_those_of_the_textbook():
    from scipy.special import gamma, kv

    r = np.array([0.1, 0.7, 2.5])
    for smoothness in SMOOTHNESSES[:2]:
        nu = smoothness + 0.5
        x = np.sqrt(2 * nu) * r
        expected = 2 ** (1 - nu) / gamma(nu) * x**nu * kv(nu, x)
        np.testing.assert_allclose(correlation([-r], smoothness, np), expected)


def test_leading_singular_values_and_chi_squared_match_dense_algebra():
    random = np.random.default_rng(0)
    matrix = random.normal(size=(80, 60)) * 0.8 ** np.arange(60)
    np.testing.assert_allclose(principal(matrix, 5)[1], np.linalg.svd(matrix)[1][:5], rtol=1e-6)
    factor, scores = random.uniform(-0.5, 0.5, (9, 3)), random.normal(size=9)
    dense = factor @ factor.T
    np.fill_diagonal(dense, 1)
    np.testing.assert_allclose(chi_squared(scores, factor), scores @ np.linalg.solve(dense, scores))


def test_wanted_points_go_to_each_doubtful_place_in_turn():
    x = np.linspace(0, 1, 101)[:, None]
    doubt = np.exp(-((x[:, 0] - 0.1) ** 2) / 0.005) + 0.6 * np.exp(-((x[:, 0] - 0.8) ** 2) / 0.005)
    np.testing.assert_allclose(most_wanted(x, doubt, x, count=2)[:, 0], [0.1, 0.8], atol=0.02)
