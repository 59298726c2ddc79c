import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

import askance
from askance.errors import InputError
from askance.inference.prior_findings import against_priors
from askance.lightcurve import correlation
from askance.lightcurve.bands import load_band
from askance.run.yaml_file import read_yaml

RANDOM = np.random.default_rng(0)
DAYS = 10 ** RANDOM.uniform(-0.3, 1, 30)
BANDS = RANDOM.choice(["sdssg", "sdssi", "2massj"], 30)
MAGNITUDES = 20 + 0.3 * np.sin(2 * np.log(DAYS)) + RANDOM.normal(0, 0.1, 30)
NODES = {"time_nodes": 2, "time_range": "linear 1 5", "prior": "Uniform(0, 1)"}
SIGMA = np.interp(DAYS, [1, 5], [0.2, 0.4])


def level(parameters, time, band):
    return parameters["level"] + 0 * time


def problem(systematics, errors=0.05, days=DAYS, bands=BANDS):
    data = askance.Photometry.from_arrays(6e4 + days, bands, mag=MAGNITUDES, mag_error=errors)
    priors = {"level": "Uniform(15, 25)"}
    return askance.photometry_problem(
        data, level, priors, trigger_time=6e4, systematics=systematics
    )


def value(fitted, **settings):
    nodes = {name: 0.2 * int(name[-1]) for name in fitted.priors.sampled if name[-1] in "12"}
    return fitted.log_likelihood({"level": 20} | nodes | settings)


def covariance(time, wavelength, white, linked=True, wavelengths=None):
    kernel = 1
    for x, length in (
        (DAYS, time),
        (wavelengths or [load_band(x).effective_wavelength for x in BANDS], wavelength),
    ):
        r = np.sqrt(3) * np.abs(np.subtract.outer(np.log10(x), np.log10(x))) / length
        kernel = kernel * (1 + r) * np.exp(-r)
    kernel = (1 - white) * kernel * linked
    np.fill_diagonal(kernel, 1)
    return np.outer(SIGMA, SIGMA) * kernel


def dense(*settings):
    matrix = covariance(*settings) + 0.05**2 * np.eye(30)
    return multivariate_normal(np.full(30, 20), matrix).logpdf(MAGNITUDES)


FIXED = NODES | {"correlation": {"time": 0.5, "wavelength": 0.3, "white": 0.2}}


@pytest.mark.parametrize(
    ("systematics", "linked"),
    [
        ({"collective": FIXED}, True),
        ({"individual": FIXED}, BANDS[:, None] == BANDS),
        (
            {"optical": FIXED | {"filters": ["sdssg", "sdssi"]}, "remaining": NODES},
            np.outer(BANDS != "2massj", BANDS != "2massj"),
        ),
    ],
)
def test_with_every_direction_kept_it_is_the_dense_density(systematics, linked, monkeypatch):
    exact = dense(0.5, 0.3, 0.2, linked)
    assert value(problem(systematics)) == pytest.approx(exact, abs=0.5)
    monkeypatch.setattr(correlation, "KEPT_VARIANCE", 1)
    assert value(problem(systematics)) == pytest.approx(exact, abs=1e-5)


def test_lengths_that_are_not_given_follow_the_data(monkeypatch):
    monkeypatch.setattr(correlation, "KEPT_VARIANCE", 1)
    time = round(0.4 * np.ptp(np.quantile(np.log10(DAYS), [0.05, 0.95])), 2)
    red, blue = (load_band(x).effective_wavelength for x in ("2massj", "sdssg"))
    wavelength = round(0.4 * np.log10(red / blue), 2)
    for given, expected in [
        (True, dense(time, wavelength, 0.1)),
        ({"time": 2}, dense(2, wavelength, 0.1)),
        (False, dense(1, 1, 1)),
    ]:
        fitted = problem({"collective": NODES | {"correlation": given}})
        assert value(fitted) == pytest.approx(expected, abs=1e-4)


def test_sampled_settings_follow_the_dense_density():
    settings = {
        "time": "LogUniform(0.2, 3)",
        "wavelength": "LogUniform(0.1, 2)",
        "white": "Uniform(0, 1)",
    }
    fitted = problem({"collective": NODES | {"correlation": settings}})
    for point in [(0.23, 0.11, 0.3), (0.61, 0.77, 0.1), (2.9, 1.3, 0.5)]:
        named = {f"syserr_collective_{key}": x for key, x in zip(settings, point, strict=True)}
        assert value(fitted, **named) == pytest.approx(dense(*point), abs=0.3)
    with pytest.raises(InputError, match="syserr_collective_time = 5 is outside"):
        value(fitted, **named | {"syserr_collective_time": 5})


@pytest.mark.parametrize(("kept", "tolerance"), [(1, 0.05), (correlation.KEPT_VARIANCE, 0.5)])
def test_limits_share_the_correlated_error(kept, tolerance, monkeypatch):
    """Against Monte Carlo, for the ten latest rows as limits, which the detections leave loose."""
    monkeypatch.setattr(correlation, "KEPT_VARIANCE", kept)
    is_limit = np.sort(DAYS)[-10] <= DAYS
    matrix = covariance(0.5, 0.3, 0.2) + np.diag(0.05**2 * ~is_limit)
    seen, cross = matrix[~is_limit][:, ~is_limit], matrix[is_limit][:, ~is_limit]
    gain = cross @ np.linalg.inv(seen)
    mean = 20 + gain @ (MAGNITUDES[~is_limit] - 20)
    spread = matrix[is_limit][:, is_limit] - gain @ cross.T
    draws = np.random.default_rng(1).multivariate_normal(mean, spread, 200_000)
    limits = np.log(np.mean((draws > MAGNITUDES[is_limit]).all(axis=1)))
    one_by_one = norm.logsf(MAGNITUDES[is_limit], mean, np.sqrt(np.diag(spread))).sum()
    assert abs(one_by_one - limits) > 0.5
    detections = multivariate_normal(np.full(20, 20), seen).logpdf(MAGNITUDES[~is_limit])
    fitted = problem({"collective": FIXED}, np.where(is_limit, np.inf, 0.05))
    assert value(fitted) == pytest.approx(detections + limits, abs=tolerance)


def test_from_radio_to_x_rays():
    angstrom = {"radio-3GHz": 2.998e18 / 3e9, "radio-6GHz": 2.998e18 / 6e9, "X-ray-1keV": 12.398}
    bands = np.resize(list(angstrom), 30)
    exact = dense(0.5, 0.3, 0.2, True, [angstrom[name] for name in bands])
    assert value(problem({"collective": FIXED}, bands=bands)) == pytest.approx(exact, abs=0.5)


@pytest.mark.parametrize(
    ("name", "file", "counts"),
    [
        ("joint", "nmma_AT2017gfo_GRB170817A_corrected", {"remaining": 9, "GRB": 4}),
        ("GRB", "fiesta_GRB170817A", {"collective": 4}),
    ],
)
def test_fiestas_afterglow_groups_bind_on_gw170817(shared, name, file, counts):
    groups = read_yaml(shared / "data" / "systematics" / f"fiesta_systematics_file_{name}.yaml")
    groups[list(counts)[-1]]["correlation"] = {"time": 0.3, "wavelength": 1}
    data = askance.read_photometry(shared / "data" / "photometry" / f"{file}.dat")
    fitted = askance.photometry_problem(
        data, level, {"level": 20}, trigger_time=57982.52852, systematics=groups
    )
    bound = fitted.record["systematics"]["groups"]
    assert {group: len(x["bands"]) for group, x in bound.items()} == counts
    assert np.isfinite(fitted.log_likelihood(dict.fromkeys(fitted.priors.sampled, 0.8)))


def test_rows_before_the_trigger_stay_independent():
    expected = norm.logpdf(MAGNITUDES, 20, np.hypot(0.2, 0.05)).sum()
    assert value(problem({"collective": FIXED}, days=-DAYS)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (0.3, "give true, or lengths"),
        ({"time": 0.3, "wavelength": 1, "whte": 0.1}, "Did you mean 'white'"),
        ({"time": "Uniform(0, 1)", "wavelength": 1}, "time must lie from 0.01 to 100"),
        ({"time": 1, "wavelength": 1, "white": 2}, "white must lie from 0 to 1"),
        ({"time": "Constraint(0, 1)", "wavelength": 1}, "a number or a prior"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        problem({"collective": NODES | {"correlation": settings}})


@pytest.mark.parametrize(
    ("model", "model_error", "is_correlated", "warns"),
    [
        ("kasen2017", "correlated", True, True),
        ({"kn": "kasen2017"}, "correlated", True, True),
        ("kasen2017", "correlated", False, False),
        ("kasen2017", "none", True, False),
        ("kasen2017", {"frozen": {"log10_mej": -2}}, True, False),
        ("tophat_jet", "correlated", True, False),
    ],
)
def test_a_grids_varying_error_is_warned_of(model, model_error, is_correlated, warns):
    data = askance.Photometry.from_arrays(6e4 + DAYS, BANDS, mag=MAGNITUDES, mag_error=0.05)
    priors = {"luminosity_distance": 40, "redshift": 0.01}
    if isinstance(model_error, dict):
        priors |= {"log10_vej": -1, "log10_Xlan": -3}
    systematics = {"collective": NODES | {"correlation": is_correlated}}
    fitted = askance.photometry_problem(
        data, model, priors, trigger_time=6e4, model_error=model_error, systematics=systematics
    )
    assert any("may collapse" in text for _, text in fitted.notes) == warns


@pytest.mark.parametrize("is_correlated", [True, False])
def test_nobody_is_told_to_lower_a_smooth_errors_floor(is_correlated):
    group = {"time_nodes": 1, "prior": "Uniform(0.4, 2)", "correlation": is_correlated}
    fitted = problem({"collective": group})
    excess = np.random.default_rng(0).exponential(0.02, 2000)
    for edge, sizes, warns in ((0.4, 0.4 + excess, not is_correlated), (2, 2 - excess, True)):
        samples = {"level": np.linspace(19, 21, 2000), "syserr_collective_1": sizes}
        findings = against_priors(fitted.priors, samples, fitted.natural_edges)
        assert any(f"edge of its prior, {edge}." in text for _, text in findings) == warns
