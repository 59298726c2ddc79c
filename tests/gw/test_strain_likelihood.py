"""The likelihood against bilby and against Gaussians that are written out in full."""

from dataclasses import replace
from unittest.mock import Mock

import bilby
import jax
import lal
import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.linalg import block_diag, toeplitz
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import askance
from askance.arrays import in_numpy
from askance.gw.angle_table import CELLS
from askance.gw.distortions.calibration import Calibration
from askance.gw.focus import focused
from askance.gw.likelihood.fast_path import FastPath
from askance.gw.likelihood.node_choice import choose_nodes
from askance.gw.waveform.axes import MODES
from askance.inference.evaluation import evaluate
from askance.inference.smc import weigh

pytestmark = pytest.mark.usefixtures("float64")
TRIGGER, DETECTORS = 1126259462.5, ("H1", "L1")
BINARY = {"mass_ratio": 0.4, "chi_1": 0.3, "chi_2": -0.2}
SOURCE = BINARY | {"chirp_mass": 48.0, "luminosity_distance": 1500.0, "theta_jn": 1.0, "phase": 0.6}
TRUTH = SOURCE | {"psi": 0.4, "ra": 2.0, "dec": -1.1, "geocent_time": TRIGGER + 2**-8}
PRIORS = {"chirp_mass": "Uniform(40, 60)", "luminosity_distance": "PowerLaw(2, 300, 6000)"}
FREQUENCY = np.arange(80, 401) / 2
PSD = askance.design_spectrum("aLIGO").at(FREQUENCY)
MODEL = askance.load_model("aligned_bbh")
INFLATE = 60


def by_mode(point, frequency=FREQUENCY):
    """Strain (7, D, F) and its error (7, D, F, R), from the public modes and LAL's geometry."""
    eta = point["mass_ratio"] / (1 + point["mass_ratio"]) ** 2
    mass = point["chirp_mass"] * eta**-0.6 * lal.MTSUN_SI
    size = mass**2 * lal.C_SI / (point["luminosity_distance"] * 1e6 * lal.PC_SI)
    modes = MODEL.modes({name: point[name] for name in BINARY}, frequency=frequency * mass)
    view = point["theta_jn"], np.pi / 2 - point["phase"], -2
    sky = point["ra"], point["dec"], point["geocent_time"]
    gains = []
    for ell, m in MODES:
        direct = np.conj(lal.SpinWeightedSphericalHarmonic(*view, ell, m))
        mirrored = (-1) ** ell * lal.SpinWeightedSphericalHarmonic(*view, ell, -m)
        for site in bilby.gw.detector.InterferometerList(DETECTORS):
            plus, cross = (site.antenna_response(*sky, point["psi"], x) for x in ("plus", "cross"))
            delay = point["geocent_time"] - TRIGGER + site.time_delay_from_geocenter(*sky)
            gain = (plus * (direct + mirrored) + 1j * cross * (mirrored - direct)) / 2
            gains.append(size * gain * np.exp(-2j * np.pi * frequency * delay))
    gains = np.reshape(gains, (len(MODES), len(DETECTORS), -1))
    means, factors = (
        [getattr(x, part).conj() for x in modes.values()] for part in ("mean", "factor")
    )
    return gains * np.array(means)[:, None], gains[..., None] * np.array(factors)[:, None]


def as_real(values):
    """From (D, F, ...) to numbers whose noise is white."""
    white = (values.T * np.sqrt(2 / PSD)[:, None]).T.reshape(2 * len(PSD), *values.shape[2:])
    return np.concatenate([white.real, white.imag])


@pytest.fixture(scope="module")
def segment():
    noise = np.random.default_rng(1).normal(size=(2, len(PSD), 2)) @ [1, 1j] * np.sqrt(PSD / 2)
    data = by_mode(TRUTH)[0].sum(axis=0) + noise
    return askance.Segment(DETECTORS, FREQUENCY, data, [PSD, PSD], 2.0, TRIGGER, -1.5)


@pytest.fixture(scope="module")
def plain(segment):
    return askance.strain_problem(segment, MODEL, PRIORS, model_error="none", systematics=0)


@pytest.fixture(scope="module")
def everything(segment):
    """Large errors of every kind, so that a mistake in any of them shows."""
    ones = np.ones(2)
    envelope = Calibration(
        [10, 500], ones, 0 * ones, 0.9 * ones, -0.1 * ones, 1.1 * ones, 0.1 * ones
    )
    return askance.strain_problem(
        segment,
        MODEL,
        PRIORS | {"sys_err": "Uniform(0, 0.2)"},
        model_error={"inflate": INFLATE},
        calibration={"L1": envelope},
    )


def near_truth(count, seed=0):
    random = np.random.default_rng(seed)
    widths = dict.fromkeys(TRUTH, 0.03) | {"chirp_mass": 0.5, "geocent_time": 5e-4}
    points = {name: x + widths[name] * random.normal(size=count) for name, x in TRUTH.items()}
    return points | {"sys_err": random.uniform(0.05, 0.2, count)}


def one(points, index):
    return {name: values[index] for name, values in points.items()}


def test_without_errors_it_is_bilbys_likelihood_ratio(segment, plain):
    sites = bilby.gw.detector.InterferometerList(DETECTORS)
    for site, data in zip(sites, segment.data, strict=True):
        site.minimum_frequency, site.maximum_frequency = 40, 200
        site.power_spectral_density = bilby.gw.detector.PowerSpectralDensity(
            frequency_array=FREQUENCY, psd_array=PSD
        )
        shifted = np.pad(data * np.exp(2j * np.pi * FREQUENCY * segment.start), (80, 112))
        site.set_strain_data_from_frequency_domain_strain(shifted, 512, 2, TRIGGER + segment.start)

    def source(
        frequency, chirp_mass, mass_ratio, chi_1, chi_2, luminosity_distance, theta_jn, phase
    ):
        given = locals()
        return MODEL.polarizations({name: given[name] for name in SOURCE}, frequency)

    generator = bilby.gw.WaveformGenerator(
        2, 512, frequency_domain_source_model=source, parameter_conversion=lambda x: (x, [])
    )
    theirs = bilby.gw.GravitationalWaveTransient(sites, generator)
    points = near_truth(5)
    del points["sys_err"]
    expected = [theirs.log_likelihood_ratio(one(points, i)) for i in range(5)]
    assert max(expected) > 100
    np.testing.assert_allclose(
        plain.log_likelihood(points, exact=True), expected, rtol=0, atol=1e-6
    )
    np.testing.assert_allclose(plain.log_likelihood(points), expected, rtol=0, atol=0.02)


def distortion_columns(distortions, point, strain, frequency=FREQUENCY):
    """(D, F, columns) and their covariance."""
    columns, covariances = [], []
    for x in distortions:
        spline = CubicSpline(np.log(x.nodes), np.eye(len(x.nodes)), bc_type="clamped")
        part = strain[list(x.components)].sum(axis=0) * np.isin([0, 1], x.detectors)[:, None]
        shapes = part[..., None] * spline(np.log(frequency.clip(*x.nodes[[0, -1]])))
        sizes = np.ravel(x.sizes(point))
        columns += [shapes, 1j * shapes]
        covariances.append(x.correlation * np.outer(sizes, sizes))
    return np.concatenate(columns, axis=-1), block_diag(*covariances)


@pytest.mark.parametrize(
    "form, is_frozen",
    [("none", False), *((form, x) for form in ("correlated", "diagonal") for x in (False, True))],
)
def test_every_form_is_its_gaussian_and_the_fast_path_follows(segment, everything, form, is_frozen):
    points, path = near_truth(8), everything.terms[0].path
    point, centre = one(points, 0), one(points, 1)
    whole = replace(path.whole, form=form, frozen=centre if is_frozen else None)

    strain, data = by_mode(point)[0], as_real(segment.data)
    error = INFLATE * by_mode(centre if is_frozen else point)[1]
    columns, covariance = distortion_columns(whole.distortions, point, strain)
    covariance = np.eye(len(data)) + as_real(columns) @ covariance @ as_real(columns).T
    if form == "correlated":
        covariance += as_real(error.sum(axis=0)) @ as_real(error.sum(axis=0)).T
    if form == "diagonal":
        spectrum = 2 / segment.duration * np.sum(np.abs(error) ** 2, axis=(0, 3))
        covariance += np.diag(np.tile((spectrum / PSD).ravel(), 2))
    root = np.linalg.cholesky(covariance)
    white = np.linalg.solve(root, data - as_real(strain.sum(axis=0)))
    expected = (data @ data - white @ white) / 2 - np.log(np.diag(root)).sum()

    dense = evaluate(whole, points, batch=None, hastily=True)
    assert dense[0] == pytest.approx(expected, abs=1e-6)
    fast = FastPath.of(path.names, whole, path.examples, path.grid, centre).binned
    compiled = evaluate(fast, points, None, hastily=True)
    np.testing.assert_allclose(compiled, dense, rtol=0, atol=0.03)
    # A fit checks in NumPy what it samples compiled.
    np.testing.assert_allclose(in_numpy(fast, points), compiled, rtol=0, atol=1e-8)
    np.testing.assert_allclose(in_numpy(whole, points), dense, rtol=0, atol=1e-8)


def test_variants_and_other_events_differ_only_in_arrays(segment, plain, everything):
    def outline(problem):
        leaves, structure = jax.tree.flatten(problem.target)
        return structure, [(x.shape, x.dtype) for x in leaves]

    variants = everything.variants(one(near_truth(1), 0))
    assert len(variants) == 3 and all(outline(x) == outline(everything) for x in variants.values())
    later = replace(segment, trigger_time=TRIGGER + 1e6, data=1.02 * segment.data)
    priors = {"chirp_mass": "Uniform(41, 58)", "luminosity_distance": "PowerLaw(2, 200, 5000)"}
    other = askance.strain_problem(later, MODEL, priors, model_error="none", systematics=0)
    assert outline(other) == outline(plain)


def test_far_from_the_reference_the_value_is_still_right(plain):
    random = np.random.default_rng(2)
    priors = plain.priors.sampled.items()
    points = {name: np.asarray(x.quantile(random.random(100))) for name, x in priors}
    near = near_truth(100)
    # From the prior to the posterior, so that some points lie at the edge of what is trusted.
    share = random.random(100) ** 3
    points = {name: share * x + (1 - share) * near[name] for name, x in points.items()}
    fast, holds = evaluate(plain.terms[0].path.binned.attempt, points)
    exact = plain.log_likelihood(points, exact=True)
    assert 10 < holds.sum() < 90 and np.abs(fast - exact).max() > 1
    np.testing.assert_allclose(plain.log_likelihood(points), exact, rtol=0, atol=0.05)


def test_gradients_match_finite_differences(plain):
    def value(mass):
        return plain.log_likelihood(TRUTH | {"chirp_mass": mass})

    slope = askance.jit(jax.grad(value))(48.2)
    assert slope == pytest.approx((value(48.2 + 1e-5) - value(48.2 - 1e-5)) / 2e-5, rel=1e-4)


def test_the_samplers_target_stays_on_a_gpu(everything, stays_on_a_gpu):
    assert stays_on_a_gpu(everything.target)


def test_the_coordinates_weights_give_back_the_prior(segment):
    # So faint that the map is wide, and its weights can be averaged by brute force.
    faint = replace(segment, data=0.1 * segment.data)
    priors = PRIORS | {"dec": "Uniform(-1.2, 1.4)", "phase": "Uniform(-1, 4)"}
    problem = askance.strain_problem(faint, MODEL, priors, model_error="none", systematics=0)
    positions = np.random.default_rng(0).normal(size=(20_480, 11))
    weighed = weigh(problem.target, positions)
    values = dict(zip(problem.priors.sampled, weighed.sampled.T, strict=True))
    weights = np.exp(weighed.log_weight - weighed.log_likelihood)
    assert weights.mean() == pytest.approx(1, abs=4 * weights.std() / len(weights) ** 0.5)
    effective = weights.sum() ** 2 / np.sum(weights**2)
    assert effective > 500
    for name, prior in problem.priors.sampled.items():
        for share in (0.2, 0.5, 0.8):
            below = np.average(values[name] < prior.quantile(share), weights=weights)
            assert below == pytest.approx(share, abs=2 / effective**0.5), name


def test_the_table_of_angles_gives_the_detectors_what_they_saw(plain):
    """The delay between them, and the ratio of their complex amplitudes."""
    sites, coordinates = bilby.gw.detector.InterferometerList(DETECTORS), plain.coordinates

    def angles(unit):
        return coordinates.angles(dict(zip(CELLS, coordinates.table(unit)[0], strict=True)))

    def seen(x):
        sky, cos = (x["ra"], x["dec"], TRIGGER), np.cos(x["theta_jn"])
        first, second = (
            site.antenna_response(*sky, x["psi"], "plus") * (1 + cos**2) / 2
            - 1j * cos * site.antenna_response(*sky, x["psi"], "cross")
            for site in sites
        )
        delay = np.diff([site.time_delay_from_geocenter(*sky) for site in sites])[0]
        # At 90 Hz, about which the delay and the phase are measured independently.
        return delay, second / first * np.exp(-180j * np.pi * delay)

    unit = np.random.default_rng(0).random((200, 4))
    drawn = jax.tree.map(np.asarray, jax.jit(jax.vmap(angles))(unit))
    (delay, ratio), true = np.transpose([seen(one(drawn, i)) for i in range(200)]), seen(TRUTH)
    is_like = (abs(delay - true[0]) < 2e-3) & (abs(np.log(ratio / true[1])) < 0.4)
    # Of the prior, under a twentieth is.
    assert is_like.mean() > 0.7


def test_a_run_may_keep_only_the_leading_directions(everything):
    path = everything.terms[0].path
    few = FastPath.of(path.names, path.whole, path.examples, path.grid, most_directions=3)
    point = {name: np.asarray(x) for name, x in TRUTH.items()}
    kept = in_numpy(few.dense.signal.error, point, FREQUENCY)
    kept = as_real(np.moveaxis(kept, 0, -1))
    variances = np.linalg.svd(as_real(INFLATE * by_mode(TRUTH)[1].sum(axis=0)))[1] ** 2
    assert kept.shape[1] == 3 and np.sum(kept**2) > 0.9 * variances[:3].sum()
    assert variances[3:].sum() < few.dropped and path.dropped == 0


def test_a_campaigns_compiled_check_is_a_fits(everything):
    path, samples = everything.terms[0].path, near_truth(100)
    whole = replace(path.whole, distortions=(), bases=())
    loose = FastPath.of(path.names, whole, path.examples, path.grid._replace(tolerance=5.0))
    rounded = replace(loose, grid=loose.grid._replace(is_rounded=True))
    left_out = loose.largest_error(samples, is_binned=False)
    assert left_out > 0.05
    assert rounded.largest_error(samples, is_binned=False) == pytest.approx(left_out, abs=1e-8)


def test_distance_and_phase_agree_with_quadrature(segment, monkeypatch):
    free = {"luminosity_distance": PRIORS["luminosity_distance"], "phase": "Uniform(0, 2 * np.pi)"}
    # The same prior, as the part of a wider one that a constraint leaves.
    wider = {"luminosity_distance": "PowerLaw(2, 300, 12000)"}
    wider["2 * luminosity_distance"] = "Constraint(0, 12000)"
    priors = TRUTH | free | wider
    keys = {"model_error": "none", "systematics": 0, "round_sizes": True}
    problem = askance.strain_problem(segment, MODEL, priors, **keys)
    # Prepared as a loud signal is, which must change neither the posterior nor the evidence.
    # With the same sizes, that shares the fit's compiled code.
    monkeypatch.setattr("askance.gw.focus._HERD", 384)
    spy = Mock(side_effect=focused)
    result = askance.fit(replace(problem, preparation=spy), progress=False, budget=False)
    assert problem.preparation is None and spy.call_count == 1

    phase, distance = np.arange(2000) * np.pi / 1000, np.linspace(300, 6000, 2000)
    strain = as_real(by_mode(TRUTH | {"phase": 0.0})[0].transpose(1, 2, 0))
    strain = strain[: len(strain) // 2] + 1j * strain[len(strain) // 2 :]
    turned = strain @ np.exp(1j * np.outer([m for _, m in MODES], phase))
    turned = np.concatenate([turned.real, turned.imag])
    size = TRUTH["luminosity_distance"] / distance[:, None]
    grid = size * (as_real(segment.data) @ turned) - size**2 * np.sum(turned**2, axis=0) / 2
    grid += np.log(distance**2 / np.sum(distance**2) / len(phase))[:, None]
    assert result.converged
    assert result.log_evidence == pytest.approx(logsumexp(grid), abs=0.08)
    weights = np.exp(grid - grid.max())
    for name, axis, marginal in zip(
        free, (distance, phase), (weights.sum(1), weights.sum(0)), strict=True
    ):
        below = np.interp(
            np.quantile(result.samples[name], [0.05, 0.5, 0.95]),
            axis + np.diff(axis)[0] / 2,
            np.cumsum(marginal),
        )
        np.testing.assert_allclose(below / marginal.sum(), [0.05, 0.5, 0.95], atol=0.025)


def test_the_search_keeps_to_the_constraints(segment):
    priors = {"chirp_mass": "Uniform(40, 160)", "total_mass": "Constraint(300, 1000)"}
    problem = askance.strain_problem(segment, MODEL, priors, model_error="none", systematics=0)
    drawn = problem.terms[0].pilot.points
    assert np.all(
        drawn["chirp_mass"] * (1 + drawn["mass_ratio"]) ** 1.2 > 300 * drawn["mass_ratio"] ** 0.6
    )


def test_a_glitch_that_outshines_the_signal_raises_an_alarm(segment, plain):
    glitch = TRUTH | {"chirp_mass": 58.0, "geocent_time": TRIGGER - 0.08}
    alone = 2.0 * by_mode(glitch)[0].sum(axis=0) * [[1], [0]]
    both = replace(segment, data=segment.data + alone)
    problem = askance.strain_problem(both, MODEL, PRIORS, model_error="none", systematics=0)
    # As if the sky were known, so that the glitch is fitted in both detectors.
    samples = near_truth(200)
    at_glitch = {name: x + glitch.get(name, 0) - TRUTH.get(name, 0) for name, x in samples.items()}
    assert any(
        "glitch" in x.text and x.level == "alarm" for x in problem.terms[0].findings(at_glitch)
    )
    assert all(x.level == "note" for x in plain.terms[0].findings(samples))


def test_too_few_nodes_are_noticed_and_mended(plain, monkeypatch):
    term, samples = plain.terms[0], near_truth(500)
    path = term.path
    grid = choose_nodes(path.whole, path.examples, tolerance=1e3)
    coarse = replace(term, path=FastPath.of(path.names, path.whole, path.examples, grid))
    assert any(x.level == "alarm" and "off by" in x.text for x in coarse.findings(samples))
    assert term.refined(samples) is None
    mended = coarse.refined(samples)
    assert mended.refined(samples) is None and mended.largest_error(samples) < 0.01

    # Long data are checked in compiled code.
    error = coarse.largest_error(samples)
    monkeypatch.setattr("askance.gw.likelihood.dense._WORTH_COMPILING", 0)
    assert coarse.path.largest_error(samples) == pytest.approx(error, abs=1e-8)

    last_resort = replace(coarse, refinements=3)
    points = path.spread(samples, 4)
    dense = evaluate(path.dense, points, batch=None)
    np.testing.assert_allclose(evaluate(last_resort.log_likelihood, points), dense, atol=1e-9)


@pytest.mark.parametrize("window", [(-0.3, 0.1), (0.0, 0.1)])
def test_the_time_domain_is_its_gaussian_and_the_fast_path_follows(window):
    spectrum, strain = askance.design_spectrum("aLIGO"), {}
    frequency = np.fft.rfftfreq(16 * 1024, 1 / 1024)
    signal = by_mode(TRUTH, frequency[160:])[0].sum(axis=0) * (
        1 - np.exp(-((frequency[160:] - 10) ** 2) / 9)
    )
    for index, name in enumerate(DETECTORS):
        noise = askance.simulate_noise(spectrum, TRIGGER - 10, 16, 1024, (0, index))
        series = 1024 * np.fft.irfft(
            np.pad(signal[index], (160, 0)) * np.exp(-20j * np.pi * frequency)
        )
        strain[name] = replace(noise, values=noise.values + series)
    stretch = askance.condition_window(
        strain,
        trigger_time=TRIGGER,
        window=window,
        frequency_range=(40, 256),
        spectra=dict.fromkeys(DETECTORS, spectrum),
        sky=(TRUTH["ra"], TRUTH["dec"]),
    )
    problem = askance.strain_problem(
        stretch, MODEL, PRIORS, model_error={"inflate": INFLATE}, systematics=0.1
    )
    term, points = problem.terms[0], near_truth(8)
    del points["sys_err"]
    point, whole, frequency = one(points, 0), term.path.whole, stretch.segment.frequency

    # The filter, and the transform back to time, as plain sums.
    waves = stretch.gain * np.exp(2j * np.pi * term.times[..., None] * frequency)

    def in_window(values):
        summed = np.einsum("dtf,df...->dt...", waves, values).real * 2 / stretch.segment.duration
        return 1e21 * summed.reshape(term.times.size, *values.shape[2:])

    modes, error = by_mode(point, frequency)
    columns, covariance = distortion_columns(whole.distortions, point, modes, frequency)
    columns, error = in_window(columns), INFLATE * in_window(error.sum(axis=0))
    noise = 1e42 * block_diag(*map(toeplitz, np.asarray(stretch.noise.autocovariance)))
    total, data = noise + error @ error.T + columns @ covariance @ columns.T, 1e21 * whole.observed
    expected = multivariate_normal(in_window(modes.sum(axis=0)), total).logpdf(data)
    expected -= multivariate_normal(cov=noise).logpdf(data)

    dense = evaluate(whole, points, None, hastily=True)
    assert dense.max() > 15
    # The signal here is not faded in, which the sharp top of the band carries into the window.
    assert dense[0] == pytest.approx(expected, abs=1e-4)
    fast = evaluate(term.path.binned, points, None, True)
    np.testing.assert_allclose(fast, dense, atol=0.03)
    np.testing.assert_allclose(in_numpy(term.path.binned, points), fast, rtol=0, atol=1e-7)
    np.testing.assert_allclose(in_numpy(whole, points), dense, rtol=0, atol=1e-6)
    frozen = term.path.changed(point, one(points, 1))
    np.testing.assert_allclose(
        evaluate(frozen.binned, points, None, True), in_numpy(frozen.dense, points), atol=0.03
    )
