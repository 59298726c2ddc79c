"""The report on an injection, with a posterior made by hand about its truth."""

import html
import re
from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.signal import hilbert

import askance
from askance.gw.data.detectors import Network
from askance.inference.result import interval
from askance.report import page
from askance.report.budget import frozen_shifts
from askance.report.pairing import check_belongs
from askance.report.strain.errors import amplitude_spectra
from askance.report.strain.whitened import Whitening
from askance.report.text import result_text

TRIGGER, LATE, DETECTORS = 1_200_000_000.25, 0.04, ("H1", "L1", "V1")
TRUTH = {
    "chirp_mass": 28.0,
    "mass_ratio": 0.6,
    "chi_1": 0.2,
    "chi_2": -0.1,
    "luminosity_distance": 700.0,
    "theta_jn": 0.6,
    "psi": 0.7,
    "phase": 1.3,
    "ra": 0.02,
    "dec": 0.4,
    "geocent_time": TRIGGER + LATE,
}
SPREAD = {"chirp_mass": 0.1, "luminosity_distance": 30, "geocent_time": 1e-4}
BINARY = ("mass_ratio", "chi_1", "chi_2")


def injected(truth, detectors=DETECTORS, duration=2.0):
    """A segment with no noise, from the polarizations, and when the peak reaches each detector."""
    frequency = np.arange(24 * duration, 512 * duration + 1) / duration
    names = (*BINARY, "chirp_mass", "luminosity_distance", "theta_jn", "phase")
    h = askance.load_model("aligned_bbh").polarizations({x: truth[x] for x in names}, frequency)
    with jax.enable_x64():
        network, place = Network.of(detectors, TRIGGER), (truth["ra"], truth["dec"])
        plus, cross = np.array(network.response(*place, truth["psi"], LATE))
        arrivals = LATE + np.array(network.delays(*place, LATE))
    data = np.outer(plus, h["plus"]) + np.outer(cross, h["cross"])
    data *= np.exp(-2j * np.pi * np.outer(arrivals, frequency))
    psd = np.array([askance.design_spectrum(name).at(frequency) for name in detectors])
    segment = askance.Segment(detectors, frequency, data, psd, duration, TRIGGER, 0.5 - duration)
    return segment, arrivals


def made_result(problem, truth, count=600):
    rng, sampled = np.random.default_rng(0), problem.priors.sampled
    steps = {name: rng.standard_normal(count) * (np.arange(count) > 0) for name in sampled}
    samples = {name: truth[name] + SPREAD.get(name, 0.02) * x for name, x in steps.items()}
    if "ra" in samples:
        samples["ra"] %= 2 * np.pi
    # Freezing the error lowers each median by a tenth of its interval.
    frozen = {
        name: interval(x - 0.1 * np.ptp(np.quantile(x, [0.05, 0.95])))
        for name, x in samples.items()
    }
    ones = dict.fromkeys(sampled, 1.0)
    derived = ("total_mass_source", "mass_2", "chi_eff", "mass_1")
    samples |= {name: rng.normal(0.1, 0.01, count) for name in derived}
    run = {**problem.record, "truth": truth, "title": "<b>$x$</b>"}
    return askance.Result(
        samples=samples,
        log_likelihoods=-sum(x**2 for x in steps.values()),
        log_evidence=100.0,
        log_evidence_error=0.1,
        converged=True,
        findings=[],
        ess=ones,
        r_hat=ones,
        log_evidence_by_run=[100.0],
        evaluations=1,
        budget={"frozen model error": {"method": "reweighted", "parameters": frozen}},
        observed={},
        record={"run": run, "seed": 0, "input_checksums": {}, "versions": {}},
    )


@pytest.fixture(scope="module")
def injection():
    return injected(TRUTH)


@pytest.fixture(scope="module")
def fitted(injection):
    priors = {"chirp_mass": "Uniform(25, 31)"}
    problem = askance.strain_problem(injection[0], "aligned_bbh", priors, systematics=0)
    return problem, made_result(problem, TRUTH)


@pytest.fixture(scope="module")
def chapter(fitted, float64):
    return page.chapters_of(*fitted)[0]


def test_whitened_noise_has_unit_variance():
    spectra = {name: askance.design_spectrum(name) for name in ("H1", "V1")}
    noise = {
        name: askance.simulate_noise(spectrum, TRIGGER - 66, 72, 1024, seed)
        for seed, (name, spectrum) in enumerate(spectra.items())
    }
    segment = askance.condition(
        noise, trigger_time=TRIGGER, duration=64, frequency_range=[20, 400], spectra=spectra
    )
    for band in ((20, 400), (40, 250)):
        whiten = Whitening(segment, band)
        clear = (whiten.time > -62) & (whiten.time < 0.5)
        assert whiten(segment.data)[:, clear].var(axis=1) == pytest.approx([1, 1], abs=0.025)


def test_the_signal_is_drawn_where_it_was_injected(chapter, injection):
    shown, arrivals = chapter.reconstruction, injection[1]
    peaks = shown.time[np.abs(hilbert(shown.median)).argmax(axis=1)]
    # Whitening moves the loudest moment a few milliseconds ahead of the peak.
    assert peaks == pytest.approx(arrivals - 0.002, abs=0.005)
    assert np.abs(shown.residual).max() < 1e-3 * np.abs(shown.data).max()
    assert np.mean((shown.lower <= shown.data) & (shown.data <= shown.upper)) > 0.95
    assert shown.time[0] < arrivals.min() - 0.1 and shown.time[-1] > arrivals.max() + 0.02


def test_the_spectra_give_back_the_signal_to_noise_ratio(chapter, injection):
    segment, spectra = injection[0], amplitude_spectra(chapter.fit)
    squared = 4 / segment.duration * np.sum(np.abs(segment.data) ** 2 / segment.psd)
    assert 2 * np.sum((spectra["signal"] / spectra["noise"]) ** 2) == pytest.approx(squared, 1e-3)
    assert 1e-4 < chapter.error_snr / np.sqrt(squared) < 1e-2


def test_envelopes_start_where_the_band_does(chapter):
    envelopes = chapter.fit.envelopes()
    # The quadrupole formula's amplitude at the band's lowest frequency.
    x = (np.pi * 24 * 28.0 * (0.6 / 1.6**2) ** -0.6 * 4.9255e-6) ** (2 / 3)
    expected = 8 * np.sqrt(np.pi / 5) * 0.6 / 1.6**2 * x
    assert envelopes.modes[0] == (2, 2)
    assert envelopes.amplitude[0, 0] == pytest.approx(expected * (1 - 2.2 * x + 6 * x**1.5), 0.08)
    # The clock turns mode (l, m) by m times one angle.
    turn = (envelopes.errors["clock"] / envelopes.amplitude)[:, 0]
    assert turn / turn[0] == pytest.approx([m / 2 for _, m in envelopes.modes])


def test_the_shift_has_one_sign_whichever_was_fitted(fitted):
    result = fitted[1]
    assert [x.share for x in frozen_shifts(result)] == pytest.approx([0.1] * 11, abs=2e-3)
    other = replace(result, budget={"varying model error": result.budget["frozen model error"]})
    assert [x.share for x in frozen_shifts(other)] == pytest.approx([-0.1] * 11, abs=2e-3)


def words_of(path):
    text = re.sub(r"<(style|details)>.*?</\1>|<[^>]*>", "", path.read_text(), flags=re.S)
    return html.unescape(text)


def test_the_page(fitted, tmp_path):
    askance.write_report(*fitted, tmp_path / "report.html")
    source, words = (tmp_path / "report.html").read_text(), words_of(tmp_path / "report.html")
    assert source.count("<img") == 8 and "<b>$x$" not in source
    assert not re.search(r"\b(points|mag|magnitudes?|MJD|light curves?|nan)\b", words)
    assert "geocent_time s from GPS 12000000000.2900" in words
    assert "10.0% of its 90% interval" in words
    for text in (words, result_text(fitted[1])):
        places = [text.index(x) for x in ("chi_eff", "mass_1", "mass_2", "total_mass_source")]
        assert places == sorted(places) and "detector's frame" in text


def test_fixed_parameters_leave_the_figures(fitted):
    free = {"luminosity_distance": "Uniform(100, 2000)", "psi": "Uniform(0, 3)"}
    problem = replace(fitted[0], priors=askance.Priors(TRUTH | free))
    figures = askance.figures(problem, replace(made_result(problem, TRUTH), budget={}))
    assert set(figures) == {"corner", "strain", "strain_residuals", "spectra", "envelopes"}
    labels = {x.get_text() for x in figures["corner"].axes[0].texts}
    assert set(free) <= labels and "chi_eff" not in labels


def test_figures_for_one_column(fitted, chapter, check_printed):
    chosen = ["chi_eff", "chirp_mass"]
    figures = askance.figures(*fitted, [chapter], width=3.4, parameters=chosen)
    labels = {x.get_text() for x in figures["corner"].axes[0].texts}
    assert set(chosen) <= labels and "mass_ratio" not in labels
    for name in ("corner", "strain", "strain_residuals"):
        check_printed(figures[name], 3.4)


def test_strain_is_told_from_other_strain(fitted):
    problem, result = fitted
    columns = problem.observed()
    rounded = columns["strain_real"] + 1e-12 * columns["strain_real"].max()
    check_belongs(problem, replace(result, observed=columns | {"strain_real": rounded}))
    with pytest.raises(askance.InputError, match="differ in data"):
        check_belongs(problem, replace(result, observed=columns | {"psd": 1.01 * columns["psd"]}))


def test_data_print_as_one_line(injection):
    assert (
        repr(injection[0]) == "<Segment of H1, L1, V1: 2 s about GPS 1200000000.250, 24 to 512 Hz>"
    )
    strain = askance.Strain(np.zeros(512), 1e9, 256, detector="H1")
    assert repr(strain) == "<Strain of H1: 2 s from GPS 1000000000.000, at 256 Hz>"
    assert repr(askance.Spectrum([10, 20], [1e-46] * 2)) == "<Spectrum: 2 frequencies, 10 to 20 Hz>"


def test_a_long_prior_stays_text(fitted, tmp_path, monkeypatch):
    problem, text = fitted[0], "<i>(" + "x" * 60
    priors = {**problem.record["priors"], "psi": text}
    monkeypatch.setattr(page, "figures", lambda *_: {})
    problem = replace(problem, record={**problem.record, "priors": priors})
    askance.write_report(problem, fitted[1], tmp_path / "report.html")
    assert text in words_of(tmp_path / "report.html")
