"""The likelihoods under bilby, against closed forms and bilby's own likelihood."""

import copy
import os
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

import askance

bilby = pytest.importorskip("bilby")

TIME = 1_200_000_000.3
SOURCE = {"chirp_mass": 30.0, "mass_ratio": 0.6, "luminosity_distance": 900.0, "theta_jn": 0.6}
SOURCE |= {"phase": 1.3, "chi_1": 0.0, "chi_2": 0.0}
PLACE = {"ra": 1.0, "dec": 0.4, "psi": 0.7, "geocent_time": TIME}


def test_a_real_run_finds_a_lines_posterior_and_evidence(line_run, tmp_path):
    problem = askance.load_run(line_run)
    likelihood, priors = askance.bilby_likelihood(problem), askance.bilby_priors(problem)
    bilby.core.utils.random.seed(1)
    settings = {"nlive": 100, "sample": "unif", "bound": "single", "seed": 1}
    settings |= {"check_point": False, "print_progress": False, "outdir": str(tmp_path)}
    result = bilby.run_sampler(likelihood, priors, sampler="dynesty", **settings)

    data, variance = problem.terms[0].data, 0.05**2 + 0.1**2
    basis = np.column_stack([np.ones(24), data.mjd - 60000])
    covariance = np.linalg.inv(basis.T @ basis / variance + np.diag([1, 4]))
    mean, std = covariance @ (basis.T @ data.mag / variance + [18, 2]), np.diag(covariance) ** 0.5
    samples = result.posterior[["start", "fading"]]
    np.testing.assert_allclose((samples.mean() - mean) / std, 0, atol=0.25)
    np.testing.assert_allclose(samples.std(), std, rtol=0.15)
    spread = basis * [1, 0.25] @ basis.T + variance * np.eye(24)
    evidence = multivariate_normal.logpdf(data.mag, basis @ [18, 0.5], spread)
    assert abs(result.log_evidence - evidence) < 3 * result.log_evidence_err
    assert np.isnan(result.log_bayes_factor)
    assert all(x.level == "note" for x in likelihood.findings(result.posterior))


def test_what_bilby_may_pass(line_run, monkeypatch):
    problem = replace(askance.load_run(line_run), domain={"fading": (0, 1)})
    likelihood, point = askance.bilby_likelihood(problem), {"start": 18.2, "fading": 0.4}
    expected = problem.log_likelihood(point)
    assert likelihood.log_likelihood(point | {"log_prior": 3, "label": "a"}) == expected
    assert copy.deepcopy(likelihood).log_likelihood(point) == expected
    assert likelihood.log_likelihood(point | {"fading": 2}) == -np.inf
    with pytest.raises(askance.InputError, match="no value was given for fading"):
        likelihood.log_likelihood({"start": 18})
    with pytest.raises(askance.InputError, match="npool=1"):
        likelihood.__reduce_ex__(4)
    with monkeypatch.context() as patch, pytest.raises(askance.InputError, match="npool=1"):
        patch.setattr(os, "getpid", lambda: -1)
        likelihood.log_likelihood(point)


@pytest.mark.usefixtures("float64")
def test_priors_keep_their_densities_and_constraints():
    texts = [
        *("Uniform(0, 2)", "LogUniform(0.1, 2)", "PowerLaw(2, 0, 1)", "Sine()", "Cosine()"),
        *("Exponential(2)", "Normal(1, 2)", "HalfNormal(2)", "LogNormal(0, 1)"),
        *("TruncatedNormal(0, 1, 0, 2)", "Triangular(1, 0, 3)", "Interped([0, 1], [1, 2])"),
        *("UniformInComponentsChirpMass(0.1, 2)", "UniformInComponentsMassRatio(0.2, 1)"),
        "AlignedSpin(a_prior=Uniform(0, 0.8))",
    ]
    entries = {f"x{i}": text for i, text in enumerate(texts)}
    entries |= {"luminosity_distance": "UniformSourceFrame(10, 5000)", "fixed": 3}
    priors = askance.Priors(entries | {"x0 - x1": "Constraint(0, inf)", "(x0)": "Constraint(0, 1)"})
    converted = askance.bilby_priors(askance.Problem(priors, []))
    for name, prior in priors.sampled.items():
        x = 2000.0 if name == "luminosity_distance" else 0.5
        assert converted[name].ln_prob(x) == pytest.approx(float(prior.log_density(x)), abs=2e-3)
    draws = converted.sample(50)
    assert np.all((draws["x1"] < draws["x0"]) & (draws["x0"] < 1) & (draws["fixed"] == 3))


def our_waveform(frequency, chirp_mass, mass_ratio, luminosity_distance, theta_jn, phase):
    values = chirp_mass, mass_ratio, luminosity_distance, theta_jn, phase, 0.0, 0.0
    model = askance.load_model("aligned_bbh")
    return model.polarizations(
        dict(zip(SOURCE, values, strict=True)), frequency * (frequency >= 20)
    )


@pytest.fixture(scope="module")
def setting():
    """Detectors with different bands and a notch, and bilby's likelihood with our waveform."""
    bilby.core.utils.random.seed(2)
    detectors = bilby.gw.detector.InterferometerList(["H1", "V1"])
    detectors.set_strain_data_from_power_spectral_densities(512, 4, TIME - 3.3)
    detectors[0].minimum_frequency, detectors[1].minimum_frequency = 25, 40
    detectors[1].strain_data.notch_list = [(49, 51)]
    grid = {"duration": 4, "sampling_frequency": 512}
    ours = bilby.gw.WaveformGenerator(
        **grid, frequency_domain_source_model=our_waveform, parameter_conversion=lambda x: (x, [])
    )
    for detector in detectors:
        detector.inject_signal_from_waveform_polarizations(
            SOURCE | PLACE, ours.frequency_domain_strain(SOURCE)
        )
    usual = bilby.gw.WaveformGenerator(
        **grid, frequency_domain_source_model=bilby.gw.source.lal_binary_black_hole
    )
    fixed = {name: x for name, x in (SOURCE | PLACE).items() if not name.startswith("chi_")}
    priors = bilby.gw.prior.BBHPriorDict(
        fixed | dict.fromkeys(("a_1", "a_2", "tilt_1", "tilt_2", "phi_12", "phi_jl"), 0.0)
    )
    priors["chirp_mass"] = bilby.gw.prior.UniformInComponentsChirpMass(28, 32)
    priors["geocent_time"] = bilby.prior.Uniform(TIME - 0.05, TIME + 0.1)
    priors["mass_1"] = bilby.prior.Constraint(5, 100)
    return detectors, usual, priors, bilby.gw.GravitationalWaveTransient(detectors, ours)


def test_one_changed_line_gives_bilbys_own_likelihood(setting):
    detectors, usual, priors, theirs = setting
    ours = askance.GravitationalWaveTransient(
        detectors, usual, priors=priors, model_error="none", systematics=0, jitter_time=True
    )
    assert ours.noise_log_likelihood() == pytest.approx(theirs.noise_log_likelihood(), abs=1e-6)
    for change in ({}, {"chirp_mass": 30.3}, {"geocent_time": TIME + 0.001}):
        point = priors.sample() | SOURCE | PLACE | change
        for method in ("log_likelihood", "log_likelihood_ratio"):
            expected = getattr(theirs, method)(point)
            assert getattr(ours, method)(point) == pytest.approx(expected, abs=0.05)
    assert ours.log_likelihood_ratio(SOURCE | PLACE) > 50
    assert ours.log_likelihood_ratio(SOURCE | PLACE | {"chi_1": 0.99}) == -np.inf

    converted = bilby.gw.conversion.generate_all_bbh_parameters(point, ours, priors)
    expected = theirs.calculate_snrs(
        theirs.waveform_generator.frequency_domain_strain(point), detectors[0], parameters=point
    )
    assert converted["H1_matched_filter_snr"] == pytest.approx(
        expected.complex_matched_filter_snr, rel=1e-3
    )


def test_what_cannot_be_honoured_is_refused(setting):
    detectors, usual, priors, theirs = setting

    def refused(message, detectors=detectors, generator=usual, **options):
        with pytest.raises(askance.InputError, match=message):
            askance.GravitationalWaveTransient(detectors, generator, **{"priors": priors} | options)

    refused("phase_marginalization: askance cannot", phase_marginalization=True)
    refused("reference_frame: askance cannot", reference_frame="H1V1")
    refused("Did you mean 'time_reference'", time_refrence="H1")
    refused("priors: give those", priors=None)
    refused("none for ra", priors={name: x for name, x in priors.items() if name != "ra"})
    refused("priors.a_1: .* give chi_1", priors={**priors, "a_1": bilby.prior.Uniform(0, 1)})
    refused("only lal_binary_black_hole", generator=theirs.waveform_generator)
    for arguments, message in (
        ({"mode_array": [[2, 2]]}, "mode_array"),
        ({"minimum_frequency": 50}, "cuts"),
    ):
        generator = copy.copy(usual)
        generator.waveform_arguments = arguments
        refused(message, generator=generator)
    moved = copy.deepcopy(detectors)
    moved[0].latitude += 1
    refused("H1: its site", moved)
    moved[1].calibration_model = bilby.gw.calibration.CubicSpline("recalib_V1_", 20, 200, 5)
    refused("V1: its calibration_model", moved[1:])
