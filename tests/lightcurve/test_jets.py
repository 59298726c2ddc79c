"""The built-in jets, against afterglowpy itself."""

import jax
import jet_accuracy
import numpy as np
import pytest
from astropy import units as u
from dust_extinction.parameter_averages import G23
from hypothesis import given, settings
from hypothesis import strategies as st

import askance
from askance.lightcurve.afterglow.scaling import units
from askance.lightcurve.bands import load_band
from askance.lightcurve.catalogue import BUILT_IN
from askance.lightcurve.model import Rows

LIGHT = 2.99792458e18  # Angstrom Hz
HERE = {
    "inclination_EM": 0.3,
    "thetaCore": 0.08,
    "log10_E0": 52.5,
    "log10_n0": -2.0,
    "p": 2.3,
    "log10_epsilon_e": -1.2,
    "log10_epsilon_B": -2.5,
    "luminosity_distance": 900.0,
    "redshift": 0.2,
}


@pytest.fixture(scope="module")
def tophat():
    return askance.load_model("tophat_jet")


@pytest.mark.parametrize(("jet", "runs"), [("gaussian_jet", 25), ("tophat_jet", 60)])
def test_fresh_runs_are_matched_within_the_stated_error(jet, runs):
    error, score, whitened = np.abs(jet_accuracy.compare(jet, "priors", runs, seed=11))
    assert np.median(error) < 0.02 and np.mean(error < 0.1) > 0.95
    assert 0.84 < np.mean(score < 1.645) < 0.95
    assert 0.7 < np.mean(whitened**2) < 1.4
    assert BUILT_IN[jet].stat().st_size < 10e6


@settings(max_examples=8)
@given(energy=st.floats(-3, 3), density=st.floats(-3, 3), magnetic=st.floats(-2, 2))
def test_afterglowpy_obeys_the_scaling(energy, density, magnetic):
    first = HERE | {"luminosity_distance": 1e-5, "redshift": 0}
    shifts = {"log10_E0": energy, "log10_n0": density, "log10_epsilon_B": magnetic}
    second = first | {name: first[name] + x for name, x in shifts.items()}
    # The ratio of the two breaks is the one thing that cannot be scaled away.
    a, b = units(first, np), units(second, np)
    second["log10_epsilon_e"] += (b.cooling - b.injection - a.cooling + a.injection) / np.log(100)
    if second["log10_epsilon_e"] > 0:
        excess = second["log10_epsilon_e"]
        for point in (first, second):
            point["log10_epsilon_e"] -= excess
    a, b = units(first, np), units(second, np)
    days, hertz = np.geomspace(1, 1000, 6), np.geomspace(1e8, 1e19, 6)
    moved = days * np.exp(b.time - a.time), hertz * np.exp(b.injection - a.injection)
    expected = jet_accuracy.simulate("tophat_jet", first, days, hertz) - 1.0857362 * (
        b.flux - a.flux
    )
    np.testing.assert_allclose(
        jet_accuracy.simulate("tophat_jet", second, *moved), expected, atol=0.01
    )


@pytest.mark.parametrize("dust", [{}, {"Ebv": 0.8}, {"Ebv_mw": 0.8}])
def test_broad_bands_and_dust_are_integrated_over(tophat, dust):
    names, expected = ["sdssu", "bessellr", "2massks", "X-ray-0.3-10keV", "radio-3GHz"], []
    for band in map(load_band, names):
        angstrom = np.geomspace(band.wavelength[0], band.wavelength[-1], 25)
        true = jet_accuracy.simulate("tophat_jet", HERE, np.full(25, 40.0), LIGHT / angstrom)
        if band.name in names[:3]:
            for key, stretch in (("Ebv", 1.2), ("Ebv_mw", 1)):
                true += 3.1 * dust.get(key, 0) * G23(Rv=3.1)(angstrom / stretch * u.AA)
        at_nodes = np.interp(np.log(band.wavelength), np.log(angstrom), true)
        expected.append(-2.5 * np.log10(band.weight @ 10 ** (-0.4 * at_nodes)))
    error = tophat.predict(HERE | dust, 40.0, names).mean - expected
    # Colours, since the network's own error is much the same in every band.
    assert abs(error[-1]) < 0.03 and np.abs(error - error[-1]).max() < 0.007


def test_a_sampled_observer_matches_fixed_ones(tophat):
    varying = {"redshift": [0.1, 0.47, 0.9], "Ebv": [0.5, 0.3, 0], "timeshift": [-1, 0.2, 0.4]}
    time, band = [3.0, 30.0, 30.0], ["ps1::g", "ps1::g", "radio-6GHz"]
    together = tophat.predict(HERE | varying, time, band).mean[1]
    alone = tophat.predict(HERE | {name: x[1] for name, x in varying.items()}, time, band).mean
    np.testing.assert_allclose(together, alone, atol=0.003)


def test_its_gradient_follows_the_closure_relation(tophat):
    """Between the breaks, on the axis and before the jet break, flux goes as E^((p + 3) / 4)."""
    wide = HERE | {"inclination_EM": 0.0, "thetaCore": 0.5, "log10_epsilon_B": -5.0}

    def magnitude(energy):
        return tophat.predict(wide | {"log10_E0": energy}, 0.5, "ps1::r").mean[0]

    with jax.enable_x64():
        assert jax.grad(magnitude)(52.0) == pytest.approx(-2.5 * 5.3 / 4, abs=0.05)


@pytest.mark.parametrize("jet", ["gaussian_jet", "tophat_jet"])
def test_it_is_finite_to_the_corners_of_its_domain(jet):
    model, random = askance.load_model(jet), np.random.default_rng(0)
    corners = {name: random.choice(ends, 128) for name, ends in model.parameter_domain.items()}
    time, band = [-1, 1e-5, 0.01, 2000, 1e5], ["X-ray-1keV", "ps1::g"] * 2 + ["radio-1.4GHz"]
    prediction = model.predict(corners | {"luminosity_distance": 40, "redshift": 0.01}, time, band)
    assert np.isposinf(prediction.mean[:, 0]).all() and np.isfinite(prediction.mean[:, 1:]).all()
    assert (prediction.std[:, [1, 4]] > 2).all() and (prediction.std[:, 2:4] > 0).all()


@pytest.mark.parametrize(
    ("change", "band", "message"),
    [
        ({"p": 1.9}, "ps1::g", "p = 1.9 is outside"),
        ({}, "radio-30MHz", "lies outside"),
        ({"redshift": 5.0, "Ebv": 0.1}, "ps1::g", "below 912 Angstrom"),
    ],
)
def test_nothing_is_extrapolated(tophat, change, band, message):
    with pytest.raises(askance.InputError, match=message):
        tophat.predict(HERE | change, 2.0, band)


def test_a_kilonova_and_a_jet_add_in_flux(tophat):
    ejecta = {"log10_mej": -1.5, "log10_vej": -0.8, "log10_Xlan": -3.0}
    seen = {"luminosity_distance": 900.0, "redshift": 0.2}
    jet = {f"jet.{x}": y for x, y in HERE.items() if x not in (*seen, "inclination_EM")}
    both = askance.load_model({"kn": "kasen2017", "jet": "tophat_jet"})
    parameters = {f"kn.{x}": y for x, y in ejecta.items()} | jet | seen | {"inclination_EM": 0.3}
    rows = [6.0, 12.0, 12.0], ["ps1::r", "2massj", "radio-3GHz"]
    parts = (
        askance.load_model("kasen2017").predict(ejecta | seen, *rows),
        tophat.predict(HERE, *rows),
    )
    expected = -2.5 * np.log10(sum(10 ** (-0.4 * x.mean) for x in parts))
    np.testing.assert_allclose(both.predict(parameters, *rows).mean, expected, atol=1e-9)


def test_grb170817a_has_the_published_geometry_and_slope(shared):
    problem = askance.load_run(shared / "runs/grb170817a.yaml")
    result = askance.fit(problem, progress=False, budget=False)
    # Ryan et al. 2020 find 6.1 core angles with the same simulator.
    core_angles = np.median(result.samples["inclination_EM"] / result.samples["thetaCore"])
    assert result.converged and 5.5 < core_angles < 6.5
    assert 2.11 < result.parameters["p"]["median"] < 2.17


def test_a_faded_kilonova_is_not_said_to_bear_on_its_afterglow():
    both = askance.load_model({"kn": "kasen2017", "jet": "tophat_jet"})
    point = (
        {f"jet.{x}": y for x, y in HERE.items()} | HERE | {"timeshift": 0, "Ebv": 0, "Ebv_mw": 0}
    )
    point |= {"kn.log10_mej": -1.5, "kn.log10_vej": -0.8, "kn.log10_Xlan": -2.0}
    rows = Rows.of([20.0, 20.0, 300.0], ["2massks", "radio-3GHz", "sdssg"])
    with jax.enable_x64():
        bound = both.bind(rows, {name: (x, x) for name, x in point.items()})
        assert both.reach_of_light(rows, point, bound).simulated.tolist() == [False, True, True]
    assert both.reach(rows, point).simulated.tolist() == [False, True, False]
