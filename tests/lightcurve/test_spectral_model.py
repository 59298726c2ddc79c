"""The observer and the bound model, on simulations whose magnitudes are known in closed form."""

import itertools

import jax
import numpy as np
import pytest
import sncosmo
from astropy import units
from astropy.cosmology import Planck18
from dust_extinction.parameter_averages import G23

import askance
from askance.errors import InputError
from askance.inference.cosmology import RedshiftFromDistance
from askance.lightcurve.simulations.library import Library
from askance.lightcurve.spectral.training import Training

EDGES = np.geomspace(1500, 30000, 201)
WAVELENGTHS = np.sqrt(EDGES[1:] * EDGES[:-1])
TIMES = np.arange(0.05, 25, 0.1)
ABOUT = {
    "name": "toy",
    "cite": "none",
    "time_range": [0.5, 10],
    "rise": [2, 1],
    "decline": [-3, 2],
}
HERE = {"size": 0.3, "slope": 0.0, "luminosity_distance": 100.0, "redshift": 0.0}
BANDS = ["bessellb", "bessellr", "besselli"]


def luminosity(size, slope, days, angstrom):
    """erg/s/Hz"""
    return 1e26 * 10**size / days[:, None] * (angstrom / 6000) ** slope


def toy_spectra():
    return np.array([luminosity(*point, TIMES, WAVELENGTHS) for point in POINTS])


def train(spectra):
    flux, rows = spectra / (4 * np.pi * 3.0857e19**2 * 3631e-23), np.arange(len(POINTS))
    names = "size", "slope"
    library = Library("toy", names, POINTS, rows.astype(str), rows, TIMES, flux.__getitem__, EDGES)
    return Training(library, ABOUT).untested()


POINTS = np.array(list(itertools.product([0, 0.3, 0.6, 1], [-2, -1, 0, 1, 2])), dtype=float)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("toy") / "toy.h5"
    train(toy_spectra()).surrogate.save(path, {})
    return askance.load_model(path)


def flat_magnitude(size, days, megaparsecs):
    flux = 1e26 * 10**size / days / (4 * np.pi * (megaparsecs * units.Mpc).to_value("cm") ** 2)
    return -2.5 * np.log10(flux) - 48.6


def test_a_flat_spectrum_has_one_magnitude_in_every_band(model):
    bands = ["sdssu", "lsstg", "ps1::y", "bessellv", "2massks"]
    mean = model.predict(HERE, time=2.0, band=bands).mean
    np.testing.assert_allclose(mean, flat_magnitude(0.3, 2.0, 100), atol=0.005)


class Dust(sncosmo.PropagationEffect):
    _param_names, param_names_latex = ["ebv"], ["ebv"]
    _minwave, _maxwave = 1000, 1e5

    def __init__(self, ebv):
        self._parameters = np.array([ebv])

    def propagate(self, wave, flux, phase=None):
        return flux * G23(Rv=3.1).extinguish(wave * units.AA, Ebv=self._parameters[0])


@pytest.mark.parametrize(
    "seen",
    [
        {"redshift": 0.4},
        {"timeshift": -0.7},
        {"redshift": 0.4, "Ebv": 0.3},
        {"redshift": 0.4, "Ebv_mw": 0.3},
    ],
)
def test_the_observer_agrees_with_sncosmo(model, seen):
    parameters = HERE | {"size": 0.45, "slope": 1.3, "luminosity_distance": 2000.0} | seen
    days, angstrom = np.geomspace(0.3, 20, 200), np.geomspace(1500, 30000, 1000)
    area = 4 * np.pi * (2000 * units.Mpc).to_value("cm") ** 2
    flux = luminosity(0.45, 1.3, days, angstrom) * 2.99792458e18 / angstrom**2 / area
    peer = sncosmo.Model(
        sncosmo.TimeSeriesSource(days, angstrom, flux),
        effects=[Dust(seen.get("Ebv", 0)), Dust(seen.get("Ebv_mw", 0))],
        effect_names=["host", "mw"],
        effect_frames=["rest", "obs"],
    )
    peer.set(z=parameters["redshift"], t0=seen.get("timeshift", 0))
    time = [1.0, 3.0, 8.0]
    mean = model.predict(parameters, time, BANDS).mean
    np.testing.assert_allclose(mean, peer.bandmag(BANDS, "ab", time), atol=0.012)


def test_sampled_observers_match_fixed_ones():
    model, random = askance.load_model("kasen2017"), np.random.default_rng(0)
    ranges = {
        "redshift": (0.01, 0.06),
        "timeshift": (-0.5, 0.2),
        "Ebv": (0, 0.6),
        "log10_Xlan": (-6, -1),
    }
    varying = {name: np.r_[ends, random.uniform(*ends, 3)] for name, ends in ranges.items()}
    fixed = {"log10_mej": -1.6, "log10_vej": -0.9, "luminosity_distance": 100, "Ebv_mw": 0.1}
    time, band = [0.7, 2.0, 6.0], ["ps1::g", "ps1::g", "2massj"]
    together = model.predict(fixed | varying, time, band)
    for row in range(2, 5):
        alone = model.predict(fixed | {name: x[row] for name, x in varying.items()}, time, band)
        np.testing.assert_allclose(together.mean[row], alone.mean, atol=0.01)
        np.testing.assert_allclose(together.std[row], alone.std, rtol=0.1)


def test_outside_its_times_a_model_follows_the_stated_laws(model):
    prediction = model.predict(HERE, [-1, 0, 0.05, 0.5, 10, 100], "bessellr")
    mean, std = prediction.mean, prediction.std
    assert np.isposinf(mean[:2]).all() and (std[:2] == 0).all()
    assert mean[2] - mean[3] == pytest.approx(2.5 * 2)
    assert mean[5] - mean[4] == pytest.approx(2.5 * 3)
    assert std[2] ** 2 - std[3] ** 2 == pytest.approx(2.5**2)
    assert std[5] ** 2 - std[4] ** 2 == pytest.approx(5**2)


def test_a_kilonova_adds_nothing_in_radio_and_x_rays(model):
    dark = ["radio-3GHz", "X-ray-1keV", "X-ray-0.3-10keV"]
    assert np.isposinf(model.predict(HERE, 2.0, dark).mean).all()
    assert np.isfinite(model.predict(HERE, 2.0, [*dark, "sdssr"]).mean).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": 1.01}, "size = 1.01 is outside 0 to 1"),
        ({"slope": np.nan}, "slope = nan"),
        ({"redshift": 2.0}, "of band bessellb lies outside"),
        ({"luminosity_distance": 0.0}, "luminosity_distance"),
        ({"time_shift": 1.0}, "Did you mean 'timeshift'"),
        ({"size": [0.1, 0.2], "slope": [0, 0, 0]}, "arrays of one length"),
    ],
)
def test_nothing_is_extrapolated_or_ignored(model, change, message):
    with pytest.raises(InputError, match=message):
        model.predict(HERE | change, 2.0, BANDS)


def test_distance_and_redshift_must_be_stated(model):
    with pytest.raises(InputError, match="luminosity_distance, redshift"):
        model.predict({"size": 0.5, "slope": 0}, 2.0, BANDS)


def test_gradients_need_float64_and_match_the_closed_form(model):
    def magnitude(size):
        return model.predict(HERE | {"size": size}, 2.0, "bessellr").mean[0]

    with pytest.raises(InputError, match="enable_x64"):
        jax.grad(magnitude)(0.4)
    with jax.enable_x64():
        assert jax.grad(magnitude)(0.4) == pytest.approx(-2.5, abs=0.02)
    assert model.predict(HERE | {"size": np.float32(0.5)}, 2.0, "bessellr").mean.dtype == np.float64


def test_a_callers_jit_leaves_nothing_behind(model):
    def relative(size):
        return (
            model.predict(HERE | {"size": size}, 3.0, "sdssz").mean
            - model.predict(HERE, 3.0, "sdssz").mean
        )

    with jax.enable_x64():
        assert jax.jit(relative)(0.7) == pytest.approx(-1, abs=0.01)
    assert relative(0.7) == pytest.approx(-1, abs=0.01)


def test_components_add_in_flux_with_their_errors():
    single, both = (
        askance.load_model("kasen2017"),
        askance.load_model({"a": "kasen2017", "b": "kasen2017"}),
    )
    seen = {"luminosity_distance": 40, "redshift": 0.01}
    own = {
        "a": {"log10_mej": -1.9, "log10_vej": -0.6, "log10_Xlan": -4.4},
        "b": {"log10_mej": -1.4, "log10_vej": -0.9, "log10_Xlan": -2.2},
    }
    time, band = [1.0, 3.0, 3.0, 7.0], ["ps1::g", "ps1::z", "2massj", "2massj"]
    parts = [single.predict(x | seen, time, band) for x in own.values()]
    total = both.predict({f"{c}.{k}": x for c in own for k, x in own[c].items()} | seen, time, band)
    random = np.random.default_rng(0)
    draws = [random.multivariate_normal(x.mean, x.covariance() * 1e-4, 100_000) for x in parts]
    summed = -2.5 * np.log10(sum(10 ** (-0.4 * x) for x in draws))
    np.testing.assert_allclose(total.mean, summed.mean(axis=0), atol=1e-4)
    scale = np.outer(total.std, total.std)
    np.testing.assert_allclose(
        total.covariance() / scale, np.cov(summed.T) * 1e4 / scale, atol=0.02
    )


def test_training_mends_runs_that_stop_early_and_drops_broken_ones():
    spectra = toy_spectra()
    spectra[15:] *= np.exp(-6 * np.maximum(TIMES - 6, 0))[:, None]
    spectra[..., 0] = 0  # as in Monte Carlo output
    spectra[7] *= 100
    model = train(spectra)
    assert model.surrogate.emulator.parameters.tolist() == np.delete(POINTS, 7, axis=0).tolist()
    assert model.surrogate.spectra.doubt.any(axis=1).tolist() == [False] * 14 + [True] * 5
    for size in (0.3, 1.0):
        mean = model.predict(HERE | {"size": size}, 9.0, BANDS).mean
        np.testing.assert_allclose(mean, flat_magnitude(size, 9.0, 100), atol=0.02)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("redshift", [1e-4, 0.0098, 0.7, 5.0])
def test_redshift_from_distance_inverts_astropy(redshift):
    distance = {"luminosity_distance": Planck18.luminosity_distance(redshift).value}
    assert RedshiftFromDistance.planck18()(distance)["redshift"] == pytest.approx(
        redshift, rel=1e-5
    )
