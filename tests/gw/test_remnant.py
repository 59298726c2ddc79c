import jax
import numpy as np
import pandas as pd
import pytest

from askance.errors import InputError
from askance.gw.waveform.remnant import Remnant
from askance.gw.waveform.training.remnant import (
    OUTLIER,
    Simulations,
    fit_remnant,
    fit_simulations,
    read_catalogue,
)


def binaries(count, seed):
    return np.random.default_rng(seed).uniform([0.125, -0.8, -0.8], [1, 0.8, 0.8], (count, 3))


def toy_remnants(points):
    ratio, chi_1, chi_2 = points.T
    nu = ratio / (1 + ratio) ** 2
    spin = (chi_1 + ratio**2 * chi_2) / (1 + ratio) ** 2
    radiated = nu * (0.06 + 0.5 * nu) / (1 - 0.6 * spin)
    return np.column_stack([1 - radiated, spin + nu * (3.5 - 3 * nu - spin)])


@pytest.fixture(scope="module")
def toy():
    """Fitted to a known function with correlated noise, and with five broken runs."""
    points = binaries(600, seed=0)
    noise = np.random.default_rng(1).normal(size=(600, 2)) @ [[2e-5, 3e-5], [0, 4e-5]]
    noise[:5] = 1e-2
    return fit_simulations(Simulations(np.arange(600), points, toy_remnants(points) + noise))


@pytest.fixture(scope="module")
def catalogue(shared):
    return shared / "data/nr/sxs_bbh_v3.csv"


@pytest.fixture(scope="module")
def remnant(catalogue):
    return fit_remnant(catalogue)


def test_a_known_function_and_its_noise_come_back_despite_broken_runs(toy):
    points = binaries(500, seed=2)
    prediction = toy(*points.T)
    assert ((prediction.mean - toy_remnants(points)).std(axis=0) < [1e-5, 2.5e-5]).all()
    expected = [[4e-10, 6e-10], [6e-10, 25e-10]]
    np.testing.assert_allclose(np.median(prediction.covariance(), axis=0), expected, rtol=0.2)


def test_exchanging_equal_masses_changes_nothing(toy):
    one, other = toy(1, 0.7, -0.2), toy(1, -0.2, 0.7)
    assert one.mean.shape == (2,) and one.mean.dtype == np.float64
    np.testing.assert_allclose(one.mean, other.mean, rtol=1e-14)
    np.testing.assert_allclose(one.covariance(), other.covariance(), rtol=1e-10)


@pytest.mark.parametrize("point", [(1, 0, 0), (0.125, -0.8, 0.8)])
def test_derivatives_agree_with_differences(toy, point):
    def outputs(model, x):
        prediction = model(*x)
        return prediction.mean + 1e3 * prediction.std

    point = np.array(point, float)
    with jax.enable_x64():
        slopes = jax.jit(jax.jacrev(outputs, argnums=1))(toy, point)
    steps = [outputs(toy, point + h) - outputs(toy, point - h) for h in 1e-5 * np.eye(3)]
    np.testing.assert_allclose(slopes, np.transpose(steps) / 2e-5, atol=1e-7)


def test_nothing_is_extrapolated(toy):
    outside = np.array([(0.1, 0, 0), (2, 0, 0), (1, 0.9, 0), (1, 0, -0.9), (1, np.nan, 0)])
    for point in outside:
        with pytest.raises(InputError, match="1/8 to 1"):
            toy(*point)
    with jax.enable_x64():
        assert np.isnan(jax.jit(jax.vmap(lambda x: toy(*x).mean))(outside)).all()


def test_arrays_are_small_and_give_the_same_fit(toy):
    arrays = toy.arrays()
    assert sum(each.nbytes for each in arrays.values()) < 200_000
    copy = Remnant.from_arrays(arrays)
    np.testing.assert_equal(*(jax.tree.leaves(x(0.3, 0.1, 0.2)) for x in (toy, copy)))
    with pytest.raises(InputError, match="other polynomials"):
        Remnant.from_arrays(arrays | {"degrees": arrays["degrees"][::-1]})
    with pytest.raises(InputError, match="calibration"):
        Remnant.from_arrays(arrays | {"calibration": np.eye(3)})


def test_equal_masses_without_spin(remnant):
    # The accepted values, within their own numerical errors.
    prediction = remnant(1, 0, 0)
    assert (abs(prediction.mean - [0.95162, 0.68646]) < [2e-5, 4e-5]).all()
    assert ((prediction.std > 2e-6) & (prediction.std < 2e-5)).all()


def test_agrees_with_phenom_x_throughout_the_domain(remnant):
    lal = pytest.importorskip("lalsimulation")
    corners = [(q, a, b) for q in (0.125, 1) for a in (-0.8, 0.8) for b in (-0.8, 0.8)]
    points = np.vstack([binaries(300, seed=3), corners])
    fits = lal.SimIMRPhenomXFinalMass2017, lal.SimIMRPhenomXFinalSpin2017
    theirs = [[fit(q / (1 + q) ** 2, a, b) for fit in fits] for q, a, b in points]
    ours = remnant(*points.T)
    assert (abs(ours.mean - theirs) < [1e-3, 3e-3]).all()
    assert ours.mean[:, 1].min() < -0.2 and ours.std.max() < 2e-4


def test_errors_are_calibrated_on_unseen_simulations(catalogue):
    simulations = read_catalogue(catalogue)
    fold, pulls = simulations.groups() % 4, []
    for each in range(4):
        unseen = simulations.take((fold == each) & simulations.in_domain())
        prediction = fit_simulations(simulations.take(fold != each))(*unseen.binaries.T)
        pulls.extend((unseen.remnants - prediction.mean) / prediction.std)
    pulls = np.abs(pulls)
    np.testing.assert_allclose((pulls < 1.645).mean(axis=0), 0.9, atol=0.04)
    usual = pulls.max(axis=1) < OUTLIER
    assert usual.mean() > 0.97
    np.testing.assert_allclose(np.sqrt((pulls[usual] ** 2).mean(axis=0)), 1, atol=0.15)


def test_only_current_circular_aligned_runs_are_read(tmp_path):
    spins = dict.fromkeys(["chi1x", "chi1y", "chi2x", "chi2y"], 0) | {"chi1z": 0.5, "chi2z": -0.1}
    run = spins | {"id": "a", "deprecated": 0, "q": 2, "eccentricity": 1e-4}
    run |= {"total_mass": 2, "remnant_mass": 1.9, "chifz": 0.7}
    unfit = [{"deprecated": 1}, {"eccentricity": 0.1}, {"eccentricity": np.nan}, {"chi2y": 0.3}]
    exchanged = {"q": 0.5, "chi1z": -0.1, "chi2z": 0.5}
    path = tmp_path / "runs.csv"
    pd.DataFrame([run | change for change in [{}, *unfit, exchanged]]).to_csv(path)
    simulations = read_catalogue(path)
    np.testing.assert_equal(simulations.binaries, [[0.5, 0.5, -0.1]] * 2)
    np.testing.assert_equal(simulations.remnants, [[0.95, 0.7]] * 2)
    with pytest.raises(InputError, match="distinct aligned-spin binaries, not 1"):
        fit_remnant(path)
    pd.DataFrame([run]).drop(columns="chifz").to_csv(path)
    with pytest.raises(InputError, match=r"runs\.csv.*chifz"):
        fit_remnant(path)
