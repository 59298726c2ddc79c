import grid_accuracy
import numpy as np
import pytest

import askance
from askance.lightcurve.catalogue import BUILT_IN


@pytest.fixture(scope="module")
def grid(shared):
    return grid_accuracy.Study("kasen", shared / "data")


def test_it_is_small_enough_to_ship():
    assert BUILT_IN["kasen2017"].stat().st_size < 10e6


def test_it_is_finite_and_uncertain_all_over_its_domain():
    model, random = askance.load_model("kasen2017"), np.random.default_rng(0)
    domain = model.surrogate.emulator.domain
    parameters = {
        name: np.clip(random.uniform(a - 0.3, b + 0.3, 256), a, b)
        for name, (a, b) in domain.items()
    }
    time = np.tile(np.geomspace(0.2, 14, 20), 3)
    band = np.repeat(["sdssu", "ps1::i", "2massks"], 20)
    prediction = model.predict(
        parameters | {"luminosity_distance": 1e-5, "redshift": 0}, time, band
    )
    assert (prediction.mean > -18).all() and (prediction.mean < 10).all()
    assert (prediction.std >= 0.005).all() and (prediction.std < 5).all()
    assert (prediction.std[prediction.mean < -5] < 3).all()
    assert np.linalg.eigvalsh(prediction.covariance()).min() > 0
    assert prediction.std[:, 30].max() > 4 * prediction.std[:, 30].min()


def test_fast_ejecta_do_not_vanish_where_their_simulations_stop():
    parameters = {"log10_mej": -1.7, "log10_vej": np.log10(0.3), "log10_Xlan": -5}
    seen = {"luminosity_distance": 40, "redshift": 0}
    prediction = askance.load_model("kasen2017").predict(
        parameters | seen, [7, 8.4, 11, 14], "ps1::r"
    )
    assert (np.diff(prediction.mean) > 0).all() and (np.diff(prediction.mean) < 1.5).all()
    assert prediction.std[-1] > 3 * prediction.std[0]


@pytest.mark.parametrize("redshift", [0.01, np.array([0, 0.01, 0.02])])
def test_no_amount_of_data_fixes_a_mass_better_than_the_grid_values_agree(redshift):
    """The runs at 0.01 solar masses look 0.04 dex heavier than their neighbours imply."""
    model, names = askance.load_model("kasen2017"), ("log10_mej", "log10_vej", "log10_Xlan")
    time, band = np.tile(np.geomspace(0.5, 6, 60), 3), np.repeat(["ps1::g", "ps1::i", "2massj"], 60)

    def predict(point):
        seen = {"luminosity_distance": 40, "redshift": np.atleast_1d(redshift)}
        return model.predict(dict(zip(names, point, strict=True)) | seen, time, band)

    point, steps = np.array([-2.15, -1, -4]), np.diag([0.05, 0.05, 0.2])
    slopes = [(predict(point + x).mean - predict(point - x).mean)[0] / 2 / x.sum() for x in steps]
    information = slopes @ np.linalg.solve(predict(point).covariance()[0], np.transpose(slopes))
    assert 0.015 < np.sqrt(np.linalg.inv(information)[0, 0]) < 0.06


def test_it_reproduces_the_raw_grid(grid):
    error, _, _ = grid_accuracy.compare(askance.load_model("kasen2017"), grid.truth)
    assert np.median(np.abs(error)) < 0.025


def test_it_predicts_simulations_between_its_grid_points(shared):
    error, score, _ = grid_accuracy.compare(
        askance.load_model("kasen2017"), grid_accuracy.off_grid(shared / "data")[0]
    )
    assert np.median(np.abs(error)) < 0.08
    assert np.mean(np.abs(score) < 1.645) > 0.75


def test_the_recipe_states_an_honest_error_for_a_velocity_that_it_never_saw(grid):
    error, score, whitened = grid.without(grid.truth.parameters[:, 1] == -1)
    assert np.sqrt(np.mean(error**2)) < 0.22
    assert 0.85 < np.mean(np.abs(score) < 1.645) < 0.99
    # Single points are on the cautious side, and one fold strays further than all together.
    assert 0.4 < np.mean(whitened**2) < 1.4


def test_the_same_training_is_honest_about_whole_possis_simulations(shared):
    possis = grid_accuracy.Study("possis", shared / "data")
    error, score, whitened = possis.without(possis.library.simulation % 6 == 2)
    assert np.median(np.abs(error)) < 0.012
    assert 0.85 < np.mean(np.abs(score) < 1.645) < 0.95
    assert 0.7 < np.mean(whitened**2) < 1.4
