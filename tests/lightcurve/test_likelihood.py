import json
import textwrap

import jax
import numpy as np
import pytest
import yaml
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm

import askance
from askance.errors import InputError

TRIGGER = 60000.0
POINT = {"log10_mej": -1.62, "log10_vej": -0.83, "log10_Xlan": -3.4}
OTHER = {"log10_mej": -1.7, "log10_vej": -0.7, "log10_Xlan": -2.6}
SEEN = {"luminosity_distance": 40.0, "redshift": 0.0098}
DAYS = np.tile([0.5, 1.25, 2.0, 3.5, 5.0, 8.0], 3)
BANDS = np.repeat(["ps1::g", "ps1::i", "2massj"], 6)


def predict(point):
    return askance.load_model("kasen2017").predict(point | SEEN, DAYS, BANDS)


@pytest.fixture(scope="module")
def magnitudes():
    return predict(POINT).mean + np.random.default_rng(0).normal(0, 0.1, len(DAYS))


def problem(magnitudes, errors=0.05, priors=SEEN, columns=None, **settings):
    data = askance.Photometry.from_arrays(
        TRIGGER + DAYS, BANDS, mag=magnitudes, mag_error=errors, **(columns or {})
    )
    return askance.photometry_problem(
        data, "kasen2017", priors, trigger_time=TRIGGER, **{"systematics": 0.1} | settings
    )


NOISE = np.eye(len(DAYS)) * (0.05**2 + 0.1**2)


@pytest.mark.parametrize(
    ("setting", "error"),
    [
        ("correlated", lambda: predict(POINT).covariance()),
        ("diagonal", lambda: np.diag(predict(POINT).std ** 2)),
        ("none", lambda: 0),
        ({"inflate": 3}, lambda: 9 * predict(POINT).covariance()),
        ({"frozen": OTHER}, lambda: predict(OTHER).covariance()),
        (
            {"form": "diagonal", "frozen": OTHER, "inflate": 2},
            lambda: np.diag(4 * predict(OTHER).std ** 2),
        ),
    ],
)
def test_every_form_is_the_dense_normal_density(magnitudes, setting, error):
    expected = multivariate_normal(predict(POINT).mean, NOISE + error()).logpdf(magnitudes)
    value = problem(magnitudes, model_error=setting).log_likelihood(POINT)
    assert value == pytest.approx(expected, abs=1e-9)


def test_frozen_true_freezes_at_the_best_fit(magnitudes):
    varying, frozen = problem(magnitudes), problem(magnitudes, model_error={"frozen": True})
    best = frozen.record["model_error"]["frozen"]
    random = np.random.default_rng(0)
    nearby = {name: random.normal(best[name], 0.03, 1000) for name in POINT}
    assert varying.log_likelihood(best) > varying.log_likelihood(nearby).max() - 0.02
    error = predict({name: best[name] for name in POINT}).covariance()
    expected = multivariate_normal(predict(OTHER).mean, NOISE + error).logpdf(magnitudes)
    assert frozen.log_likelihood(OTHER) == pytest.approx(expected, abs=1e-8)


def test_limits_and_truncation_under_a_correlated_error_match_monte_carlo(magnitudes):
    is_limit = np.isin(np.arange(len(DAYS)), [3, 4, 5, 10, 11])
    deepest = magnitudes[~is_limit].max() + 0.02
    prediction, random = predict(POINT), np.random.default_rng(1)
    truths = random.multivariate_normal(prediction.mean, prediction.covariance(), 400_000)
    std = np.hypot(0.1, np.where(is_limit, 2.5 / np.log(10) / 5, 0.05))
    terms = np.where(
        is_limit, norm.logsf(magnitudes, truths, std), norm.logpdf(magnitudes, truths, std)
    )
    detected = norm.logcdf(deepest, truths, std)[:, ~is_limit]
    expected = logsumexp(terms.sum(axis=1)) - logsumexp(detected.sum(axis=1))
    fitted = problem(
        magnitudes,
        np.where(is_limit, np.inf, 0.05),
        columns={"limit_sigma": 5},
        detection_limit=deepest,
    )
    assert fitted.log_likelihood(POINT) == pytest.approx(expected, abs=0.03)


def test_fluxes_are_compared_as_fluxes(magnitudes):
    prediction, is_flux = predict(POINT), np.arange(len(DAYS)) % 3 == 0
    model_flux = 10 ** (-0.4 * (prediction.mean - 23.9))
    flux = np.where(is_flux, model_flux * 1.1 - 40, np.nan)
    flux[3] = -20
    columns = {"flux_ujy": flux, "flux_error_ujy": 30.0}
    fitted = problem(np.where(is_flux, np.nan, magnitudes), columns=columns)
    slope = np.where(is_flux, -0.4 * np.log(10) * model_flux, 1)
    covariance = np.outer(slope, slope) * (prediction.covariance() + 0.1**2 * np.eye(len(DAYS)))
    covariance += np.diag(np.where(is_flux, 30.0, 0.05) ** 2)
    density = multivariate_normal(np.where(is_flux, model_flux, prediction.mean), covariance)
    expected = density.logpdf(np.where(is_flux, flux, magnitudes))
    assert fitted.log_likelihood(POINT) == pytest.approx(expected, abs=1e-7)


def test_batches_and_gradients_agree_with_single_points(magnitudes):
    fitted = problem(
        magnitudes, np.where(DAYS == 8, np.inf, 0.05), SEEN | {"timeshift": "Uniform(-1, 1)"}
    )
    point = POINT | {"timeshift": 0.1}
    masses = np.linspace(-2, -1.2, 131)
    batch = fitted.log_likelihood(point | {"log10_mej": masses})
    singles = [fitted.log_likelihood(point | {"log10_mej": mass}) for mass in masses[[0, 77, 130]]]
    np.testing.assert_allclose(batch[[0, 77, 130]], singles, rtol=1e-11)
    with jax.enable_x64():
        gradient = jax.jit(jax.grad(fitted.log_likelihood))(point)
        assert jax.jit(fitted.log_likelihood)(point | {"log10_mej": 0.0}) == -np.inf
    for name, value in point.items():
        up, down = (fitted.log_likelihood(point | {name: value + step}) for step in (1e-7, -1e-7))
        assert gradient[name] == pytest.approx((up - down) / 2e-7, rel=1e-4)
    # A detection before the explosion is impossible, not dropped.
    assert fitted.log_likelihood(point | {"timeshift": 0.6}) == -np.inf


def test_a_limit_before_the_explosion_costs_nothing():
    def value(days, errors):
        data = askance.Photometry.from_arrays(
            TRIGGER + np.array(days), "ps1::g", mag=18.0, mag_error=errors
        )
        return askance.photometry_problem(
            data, "kasen2017", SEEN, trigger_time=TRIGGER
        ).log_likelihood(POINT)

    assert value([-2, 1], [np.inf, 0.1]) == pytest.approx(value([1], [0.1]), abs=1e-9)


def test_values_that_the_problem_was_not_built_for_are_refused(magnitudes):
    fixed = problem(magnitudes)
    for change in ({"redshift": 0.02}, {"Ebv": 0.1}, {"log10_mej": -0.5}, {"sys_err": 0.2}):
        with pytest.raises(InputError, match=next(iter(change))):
            fixed.log_likelihood(POINT | change)


def test_a_tied_redshift_follows_the_distance(magnitudes):
    from astropy.cosmology import Planck18

    tied = problem(
        magnitudes, priors={"luminosity_distance": "Uniform(0, 120)", "redshift": "from_distance"}
    )
    distance = {"luminosity_distance": Planck18.luminosity_distance(0.0091).value}
    fixed = problem(magnitudes, priors=distance | {"redshift": 0.0091})
    assert tied.complete(POINT | distance)["redshift"] == pytest.approx(0.0091, rel=1e-5)
    assert tied.log_likelihood(POINT | distance) == pytest.approx(
        fixed.log_likelihood(POINT), abs=0.1
    )
    with pytest.raises(InputError, match="redshift follows from"):
        tied.log_likelihood(POINT | distance | {"redshift": 0.02})


def test_an_unbounded_time_shift_is_bound_for_where_its_prior_lies(magnitudes):
    shifted = problem(magnitudes + 0.3, priors=SEEN | {"timeshift": "Normal(0, 0.02)"})
    fixed = problem(magnitudes + 0.3).log_likelihood(POINT)
    assert shifted.log_likelihood(POINT | {"timeshift": 0}) == pytest.approx(fixed, abs=0.2)
    data = askance.Photometry.from_arrays([TRIGGER + 365], "ps1::g", mag=20.0, mag_error=0.1)
    with pytest.raises(InputError, match="no detection lies within"):
        askance.photometry_problem(
            data, "kasen2017", SEEN | {"timeshift": "Normal(0, 1)"}, trigger_time=TRIGGER
        )


def test_a_function_gets_its_own_parameters_in_order_and_its_present_globals():
    slope = [1.0]

    def line(parameters, time, band):
        start, fading = parameters.values()
        return start + fading * slope[0] * time

    data = askance.Photometry.from_arrays([TRIGGER + 2], "mine", mag=20.0, mag_error=0.3)
    priors = {"start": "Uniform(0, 30)", "sys_err": "Uniform(0, 1)", "fading": "Uniform(0, 3)"}
    for slope[0] in (1.0, 2.0):
        fitted = askance.photometry_problem(data, line, priors, trigger_time=TRIGGER)
        value = fitted.log_likelihood({"sys_err": 0.4, "fading": 0.5, "start": 18})
        assert value == pytest.approx(norm.logpdf(20, 18 + slope[0], 0.5))
        predicted = askance.load_model(line).predict({"start": 18, "fading": 0.5}, 2.0, "mine")
        assert predicted.mean == pytest.approx(18 + slope[0])


def test_data_cut_by_a_detection_limit_pass_the_checks_with_numpy_settings():
    seen = np.random.default_rng(0).normal(20, 0.3, 500)
    seen = seen[seen < 19.7][:60]
    data = askance.Photometry.from_arrays(TRIGGER + np.arange(60), "mine", mag=seen, mag_error=0.3)
    fitted = askance.photometry_problem(
        data,
        lambda parameters, time, band: parameters["level"] + 0 * time,
        {"level": "Uniform(15, 25)"},
        trigger_time=np.float64(TRIGGER),
        time_range=np.array([0, 99]),
        detection_limit=np.float64(19.7),
        systematics=np.float64(0),
    )
    with jax.enable_x64():
        findings = fitted.terms[0].findings({"level": np.full(8, 20.0)})
    assert [finding.level for finding in findings] == ["note"]
    assert yaml.safe_load(yaml.safe_dump(fitted.record))["photometry"]["detection_limit"] == 19.7


@pytest.mark.parametrize("index", range(11))
def test_reference_values_from_fiesta(shared, tmp_path, index):
    folder = shared / "data/reference-likelihood"
    reference = json.loads((folder / "cases.json").read_text())
    assert len(reference["cases"]) == 11
    case, toy = reference["cases"][index], reference["toy_model"]
    source = f"""
        import jax.numpy as jnp
        START, SLOPE = {toy["m0"]}, {toy["slope"]}
        def toy(parameters, time, band):
            start, slope = (jnp.array([table[name] for name in band]) for table in (START, SLOPE))
            return start + parameters["dm"] + slope * jnp.log10(time)
    """
    (tmp_path / "toy.py").write_text(textwrap.dedent(source))
    run = {
        "photometry": {
            "file": str(folder / "photometry.dat"),
            "trigger_time": reference["trigger_mjd"],
            "time_range": [reference["data_tmin"], reference["data_tmax"]],
            "detection_limit": case["detection_limit"],
        },
        "model": "toy.py:toy",
        "priors": {
            name: "Uniform(0, 1)" for name in ("dm", "em_syserr") if name in case["parameters"]
        },
        "systematics": str(folder / case["yaml"])
        if "yaml" in case
        else case.get("error_budget", 0.3),
    }
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(run))
    value = askance.load_run(tmp_path / "run.yaml").log_likelihood(case["parameters"])
    assert value == pytest.approx(case["lnL"], abs=1e-9)
