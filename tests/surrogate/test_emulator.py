import itertools
from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import PchipInterpolator, RegularGridInterpolator

from askance.errors import InputError
from askance.surrogate.alignment import resample
from askance.surrogate.design import Design
from askance.surrogate.geometry import choose_geometry, find_broken
from askance.surrogate.lattice_training import build_lattice
from askance.surrogate.lookup import along_blend, along_knots, cell_corners
from askance.surrogate.regression import GaussianProcess
from askance.surrogate.storage import Stored, read_surrogate, write_surrogate

GRID = np.array(list(itertools.product(np.linspace(0, 1, 7), np.linspace(0, 1, 6))))
KNOTS = np.arange(40)
DESIGN = Design(("a", "b"), GRID, np.arange(len(GRID)), np.array([[0.0, 0], [1, 1]]))
TRUSTED = np.ones((len(GRID), 2, len(KNOTS)), dtype=bool)


def simulate(points):
    """A pulse that arrives 12 knots later for each unit of a; b makes it rougher as it grows."""
    a, b = points.T[..., None]
    pulse = np.exp(-0.5 * ((KNOTS - 14 - 12 * a) / 4) ** 2)
    return np.stack([pulse * (1 + a * b), pulse + 0.3 * np.sin(5 * b**2 + KNOTS / 9)], axis=1)


@pytest.fixture(scope="module")
def geometry():
    return choose_geometry(DESIGN, simulate(GRID), TRUSTED)


@pytest.fixture(scope="module")
def emulator(geometry):
    return build_lattice(DESIGN, geometry, simulate(GRID), TRUSTED, rank=4)


def predict(emulator, points):
    values = emulator.tabulate(simulate(GRID), np.zeros((len(GRID), 2, len(KNOTS))))
    table = values.reshape(*map(len, emulator.nodes), *values.shape[1:]).astype(float)
    delays = sum(map(np.interp, points.T, emulator.nodes, emulator.node_delays))
    aligned = RegularGridInterpolator(emulator.nodes, table)(points)
    knots = np.arange(aligned.shape[2])
    return np.array(
        [
            [
                [PchipInterpolator(knots, channel[:, i])(KNOTS + delay) for channel in x]
                for x, delay in zip(aligned, delays, strict=True)
            ]
            for i in (0, 1)
        ]
    )


@settings(max_examples=10)
@given(seed=st.integers(0, 1000))
def test_leaving_out_equals_fitting_again(seed):
    random = np.random.default_rng(seed)
    inputs, outputs = random.uniform(0, 3, (25, 2)), random.normal(size=25)
    process = GaussianProcess(inputs, 1e-3)
    weights, variance = process.leave_out(np.arange(4), process.solver)
    refitted, refitted_variance = GaussianProcess(inputs[4:], 1e-3).predict(inputs[:4])
    np.testing.assert_allclose(weights @ outputs, outputs[:4] - refitted @ outputs[4:], atol=1e-7)
    np.testing.assert_allclose(variance, refitted_variance + 1e-3, rtol=1e-7)


def test_a_linear_function_is_reproduced():
    weights, _ = GaussianProcess(GRID, 1e-2).predict(np.array([[0.31, 0.77]]))
    assert weights @ (5 + GRID @ [2, -3]) == pytest.approx(5 + 0.62 - 2.31)


def test_sliding_the_curves_follows_a_moving_pulse(geometry, emulator):
    unslid = geometry._replace(delay_slopes=np.zeros(2))
    unslid = build_lattice(DESIGN, unslid, simulate(GRID), TRUSTED, rank=4)
    points = np.random.default_rng(0).uniform(0, 1, (100, 2))
    slid, plain = (
        np.std((predict(x, points)[0] - simulate(points))[:, 0]) for x in (emulator, unslid)
    )
    assert geometry.delay_slopes[0] < -4 and slid < 0.6 * plain


@settings(max_examples=15)
@given(start=st.floats(1, 6))
def test_sliding_is_exact_for_a_parabola(start):
    moved = resample((KNOTS**2.0)[None, None], np.array([start]), 30)
    np.testing.assert_allclose(moved[0, 0], (start + np.arange(30)) ** 2)


def test_fresh_points_lie_within_an_error_that_follows_the_function(emulator):
    points = np.random.default_rng(0).uniform(0, 1, (300, 2))
    mean, variance = predict(emulator, points)
    error = mean - simulate(points)
    assert np.sqrt(np.mean(error**2)) < 0.04
    assert np.mean(np.abs(error) < 1.645 * np.sqrt(variance)) > 0.85
    assert np.mean(variance) < 25 * np.mean(error**2)
    rough, smooth = (variance[side, 1].mean() for side in (points[:, 1] > 0.7, points[:, 1] < 0.3))
    assert rough > 2 * smooth


def test_slopes_are_those_of_the_simulator_at_a_fixed_time(emulator):
    slopes = emulator.slopes(emulator.slid(simulate(GRID)))
    slopes = slopes.reshape(*map(len, emulator.nodes), *slopes.shape[1:])[5, 3]
    point = np.array([[emulator.nodes[0][5], emulator.nodes[1][3]]])
    for axis, step in enumerate(1e-5 * np.eye(2)):
        found = resample(slopes[None, ..., axis], emulator.delay(point), len(KNOTS))
        true = (simulate(point + step) - simulate(point - step)) / 2e-5
        assert np.std(found - true) < 0.12 * np.std(true)


def test_mislabelled_grid_values_give_an_error_in_that_parameter_between_them():
    """Every run at a value of a was really made about 0.02 away, which no regression can know."""
    offsets = np.repeat([0.0, 0.03, -0.02, 0.01, 0.02, -0.03, 0.0], 6)
    knots = KNOTS / len(KNOTS)
    sizes = []
    for a in (GRID[:, :1], GRID[:, :1] + offsets[:, None]):
        b = GRID[:, 1:]
        curves = np.stack([3 * a + b * knots + 0.3 * a**2, 3 * a * knots + np.sin(b + knots)], 1)
        built = build_lattice(DESIGN, choose_geometry(DESIGN, curves, TRUSTED), curves, TRUSTED, 4)
        sizes.append(np.linalg.norm(built.parameter_error[:, 0], axis=1).reshape(13, -1)[1::2])
    assert np.median(sizes[1]) == pytest.approx(offsets.std(), rel=0.4)
    assert sizes[0].max() < 0.1 * offsets.std()


def test_a_broken_simulation_is_named(geometry):
    curves = simulate(GRID)
    assert find_broken(geometry, DESIGN, curves, TRUSTED).tolist() == []
    curves[20] += 8
    assert find_broken(geometry, DESIGN, curves, TRUSTED).tolist() == [20]


@pytest.mark.usefixtures("float64")
@settings(max_examples=15)
@given(x=st.floats(0, 3), y=st.floats(-1, 1), position=st.floats(0, 4))
def test_lookup_equals_scipy(x, y, position):
    import jax.numpy as jnp

    nodes = np.array([0, 0.5, 3]), np.array([-1, 0, 0.2, 1])
    table = np.random.default_rng(0).normal(size=(3, 4, 5, 2))
    cells, weights, delay = cell_corners(
        list(map(jnp.asarray, nodes)), [x, y], [jnp.array([0.0, 1, 5, 6])]
    )
    value = along_knots(
        jnp.asarray(table.reshape(-1, 2)),
        np.zeros(1, np.int32),
        np.array([position]),
        5,
        (cells * 5, weights),
    )
    expected = RegularGridInterpolator((*nodes, np.arange(5)), table)([x, y, position])
    np.testing.assert_allclose(value, expected, atol=1e-12)
    assert delay == pytest.approx(np.interp(y, nodes[1], [0, 1, 5, 6]))


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("knots", [6, 11])
@pytest.mark.parametrize("share_of_delay", [0, 0.37, 1])
@pytest.mark.parametrize("channels", [2, 20], ids=["dense rows", "sparse rows"])
def test_a_blend_and_its_slopes_equal_scipy(knots, share_of_delay, channels):
    import jax
    import jax.numpy as jnp

    span, nodes = 6, np.array([0, 0.5, 3])
    table = np.random.default_rng(1).normal(size=(3, knots, channels, 4)).astype(np.float32)
    channel, knot = np.array([0, 1, 1, 0], np.int32), np.array([0, 2.3, 5, 4.4])
    delay = share_of_delay * (knots - span)

    @jax.jit
    def ours(x, delay):
        corners = cell_corners([jnp.asarray(nodes)], [x], ())[:2]
        return along_blend(jnp.asarray(table), corners, channel, knot, delay, span)

    def theirs(x, delay):
        interpolate = RegularGridInterpolator((nodes, np.arange(knots)), table.astype(float))
        return interpolate(np.column_stack([np.full(4, x), knot + delay]))[range(4), channel]

    np.testing.assert_allclose(ours(1.2, delay), theirs(1.2, delay), atol=1e-12)
    by_x, by_delay = jax.jacrev(ours, argnums=(0, 1))(1.2, float(delay))
    np.testing.assert_allclose(by_x, theirs(2.2, delay) - theirs(1.2, delay), atol=1e-12)
    if 0 < delay < knots - span:
        step = theirs(1.2, delay + 1e-3) - theirs(1.2, delay)
        np.testing.assert_allclose(by_delay, step / 1e-3, atol=1e-9)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("directions", [0, 2], ids=["format 2", "format 3"])
def test_an_outer_parameter_that_changes_nothing_changes_no_lookup(emulator, directions):
    share = np.linspace(0.3, 0.9, len(emulator.mean_weights))
    error = emulator.parameter_error[..., :directions]
    emulator = replace(emulator, smooth_share=share, parameter_error=error)
    curves, point = simulate(GRID), {"a": 0.31, "b": 0.58, "z": 1.4}
    fixed, varied = (
        emulator.bind({"z": z}, lambda _: (curves, 0 * curves))(
            point, np.arange(10, dtype=np.int32) % 2, np.linspace(0, 39, 10)
        )
        for z in ([1.4], [0.0, 1.0, 2.0])
    )
    for expected, found in zip(fixed, varied, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_files_keep_everything_and_refuse_what_they_cannot_read(emulator, tmp_path):
    path = tmp_path / "model.h5"
    write_surrogate(path, Stored(emulator, {"curves": simulate(GRID)}, {"name": "pulse"}))
    stored = read_surrogate(path)
    np.testing.assert_array_equal(predict(stored.emulator, GRID), predict(emulator, GRID))
    np.testing.assert_array_equal(stored.arrays["curves"], simulate(GRID))
    assert stored.about == {"name": "pulse"}

    (tmp_path / "cut.h5").write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(InputError, match=r"cut\.h5 cannot be read"):
        read_surrogate(tmp_path / "cut.h5")
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(InputError, match="Upgrade askance"):
        read_surrogate(path)
