from pathlib import Path

import jax
import lal
import lalsimulation
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

import askance
from askance.gw.waveform.angles import polarization_factors
from askance.gw.waveform.axes import MODES, ORDERS
from askance.gw.waveform.pairs import turn

BINARY = {"mass_ratio": 0.25, "chi_1": 0.3, "chi_2": -0.2}
VIEW = {"chirp_mass": 20.0, "luminosity_distance": 400.0, "theta_jn": 1.1, "phase": 0.7}


@pytest.fixture(scope="module")
def model():
    return askance.load_model("aligned_bbh")


def stacked(modes, part="mean"):
    return np.stack([getattr(modes[mode], part) for mode in MODES], axis=-2)


@given(st.floats(-1e4, 1e4))
def test_turn_is_the_complex_exponential(angle):
    with jax.enable_x64():
        assert abs(turn(np.float64(angle)).value - np.exp(1j * angle)) < 1e-11


@given(st.floats(0, np.pi))
def test_polarizations_follow_lals_harmonics(inclination):
    spherical = lal.SpinWeightedSphericalHarmonic
    direct = np.conj([spherical(inclination, np.pi / 2, -2, ell, m) for ell, m in MODES])
    mirrored = np.array(
        [(-1) ** k * spherical(inclination, np.pi / 2, -2, k, -m) for k, m in MODES]
    )
    with jax.enable_x64():
        plus, cross = polarization_factors(np.float64(inclination))
    np.testing.assert_allclose(plus, (direct + mirrored) / 2, atol=1e-13)
    np.testing.assert_allclose(cross, 1j * (mirrored - direct) / 2, atol=1e-13)


def test_fresh_seobnr_waveforms_lie_within_the_envelope(model):
    with np.load(Path(__file__).parents[1] / "fixtures/seobnr.npz") as file:
        binaries, time, true = file["binaries"], file["time"], file["modes"].swapaxes(1, 2)
    modes = model.modes(dict(zip(model.domain, binaries.T, strict=True)), time=time)
    mean, std = stacked(modes), stacked(modes, "std")
    peak = np.abs(time).argmin()
    angle = np.angle(true[:, 0, peak] / mean[:, 0, peak]) / 2
    errors = [
        np.abs(true * np.exp(-1j * np.outer(angle + half, ORDERS))[..., None] - mean) ** 2
        for half in (0, np.pi)
    ]
    error = np.where((errors[0].sum((1, 2)) < errors[1].sum((1, 2)))[:, None, None], *errors)
    assert np.sqrt(error.sum((1, 2)) / np.sum(np.abs(mean) ** 2, (1, 2))).max() < 0.02
    for part in (time < -50, (time >= -50) & (time < 10), time >= 10):
        # Twelve waveforms can only show that the envelope has the right size.
        ratio = np.sqrt(np.mean((error / std**2)[..., part], axis=(0, 2)))
        assert np.all((ratio > 0.4) & (ratio < 2.0)), ratio


def test_another_waveform_family_agrees_in_size_sign_and_convention(model):
    frequency, total = np.arange(0, 512.125, 0.125), 20.0 / (0.25 / 1.25**2) ** 0.6
    masses = total / 1.25 * lal.MSUN_SI * np.array([1, 0.25])
    theirs = lalsimulation.SimInspiralChooseFDWaveform(
        *(*masses, 0, 0, 0.3, 0, 0, -0.2, 400e6 * lal.PC_SI, 1.1, 0.0, 0, 0, 0),
        *(0.125, 20, 512, 20, None, lalsimulation.IMRPhenomXHM),
    )
    root = np.zeros(len(frequency))
    root[160:] = askance.design_spectrum("aLIGO").at(frequency[160:]) ** -0.5
    theirs = np.array([x.data.data[: len(frequency)] for x in theirs]) * root
    phases = np.linspace(0, 2 * np.pi, 200)
    ours = model.polarizations(BINARY | VIEW | {"phase": phases}, frequency)
    ours = np.stack([ours["plus"], ours["cross"]], axis=1) * root
    norms = np.linalg.norm(ours, axis=(1, 2)) * np.linalg.norm(theirs)
    # Only time and orbital phase are free, so a wrong sign of any mode or polarization shows.
    overlaps = np.fft.fft(np.sum(ours.conj() * theirs, axis=1), 2**17).real.max(axis=1) / norms
    assert overlaps.max() > 0.996
    assert np.linalg.norm(ours[overlaps.argmax()]) == pytest.approx(
        np.linalg.norm(theirs), rel=0.02
    )


def test_the_frequency_domain_is_the_transform_of_the_time_domain(model):
    time = np.arange(-16000, 384, 0.5)
    series = stacked(model.modes(BINARY, time=time)) * ndtr((time + 12000) / 800)
    frequency = np.fft.rfftfreq(len(time), 0.5)
    transform = 0.5 * np.fft.ifft(series, norm="forward")[:, : len(frequency)]
    transform *= np.exp(2j * np.pi * frequency * time[0])
    kept = np.flatnonzero((frequency > 0.003) & (frequency < 0.4))
    modes = model.modes(BINARY, frequency=frequency[kept])
    counts = frequency[kept] > 0.003 * ORDERS[:, None]
    missed = np.linalg.norm((stacked(modes) - transform[:, kept]) * counts, axis=1)
    assert np.all(missed < 0.005 * np.linalg.norm(transform[0, kept] * counts[0]))
    assert np.all(missed < np.linalg.norm(stacked(modes, "std") * counts, axis=1))


@pytest.mark.parametrize("axis", ["time", "frequency"])
def test_the_envelope_is_the_covariances_diagonal_and_continuous(model, axis):
    def grid(count):
        if axis == "time":
            return 10 * np.sinh(np.linspace(-12.2, 2.9, count))
        return np.geomspace(0.002, 0.15, count)

    modes = model.modes(BINARY, **{axis: grid(60)})
    for mode in modes.values():
        np.testing.assert_allclose(mode.std**2, np.diag(mode.covariance()).real, rtol=1e-9)
    coarse, fine = (
        np.abs(np.diff(np.log(stacked(model.modes(BINARY, **{axis: grid(n)}), "std") + 1e-9))).max()
        for n in (2048, 16384)
    )
    assert fine < coarse / 4


def test_the_channels_add_up_and_the_clock_is_a_phase_of_m_times_one_error(model):
    time = np.linspace(-3000, 50, 40)
    both, content, clock = (
        model.modes(BINARY, time, channels=x) for x in (["content", "clock"], "content", "clock")
    )
    turns = clock[2, 2].factor / clock[2, 2].mean[:, None] / 2j
    assert np.abs(turns.imag).max() < 1e-12 < np.abs(turns.real).max()
    for (ell, m), mode in both.items():
        expected = content[ell, m].factor + 1j * m * mode.mean[:, None] * turns
        np.testing.assert_allclose(mode.factor, expected, atol=1e-12)


@pytest.mark.parametrize("ratio, spin", [(0.125, 0.8), (1.0, 0.8), (0.125, -0.8)])
def test_it_reaches_20_hertz_at_10_solar_masses(model, ratio, spin):
    binary, lowest = {"mass_ratio": ratio, "chi_1": spin, "chi_2": spin}, 200 * lal.MTSUN_SI
    first, second = model.modes(binary, time=[-1.1e6, -1.1e6 + 1])[2, 2].mean
    assert 0 < np.angle(first / second) / (2 * np.pi) < lowest
    eta = ratio / (1 + ratio) ** 2
    newtonian = np.pi * np.sqrt(2 * eta / 3) * (np.pi * lowest) ** (-7 / 6)
    assert abs(model.modes(binary, frequency=lowest)[2, 2].mean[0]) == pytest.approx(
        newtonian, rel=0.04
    )


def test_the_early_dynamics_are_post_newtonian(model):
    phase, eta = np.array([-5000.0, -2000.0, -1999.0]), 0.16
    found = model.dynamics({"mass_ratio": 0.25, "chi_1": 0.0, "chi_2": 0.0}, phase)
    x = found["x"].mean
    energy = -eta * x / 2 * (1 - (9 + eta) / 12 * x - (27 - 19 * eta + eta**2 / 3) / 8 * x**2)
    momentum = eta / x**0.5 * (1 + (9 + eta) / 6 * x + (27 - 19 * eta + eta**2 / 3) / 8 * x**2)
    np.testing.assert_allclose(found["E"].mean, energy, rtol=5e-4)
    np.testing.assert_allclose(found["J"].mean, momentum, rtol=5e-4)
    np.testing.assert_allclose(found["k"].mean, 3 * x + (13.5 - 7 * eta) * x**2, rtol=0.02)
    assert np.diff(found["tau"].mean)[1] == pytest.approx(x[1] ** -1.5, rel=1e-3)
    for quantity in found.values():
        assert np.all((quantity.std > 0) & (quantity.std < 1e-3 * np.abs(quantity.mean)))


def test_the_periastron_advance_ends_at_the_last_stable_orbit(model):
    found = model.dynamics({"mass_ratio": 0.125, "chi_1": 0, "chi_2": 0}, np.linspace(-60, -2, 300))
    is_stable = np.isfinite(found["k"].mean)
    assert np.all(np.diff(is_stable.astype(int)) <= 0) and not is_stable[-1]
    # For a test mass it is at 1/6, and self-force moves it in by 0.834 of the mass ratio's eta.
    assert found["x"].mean[is_stable][-1] == pytest.approx((1 + 0.834 * 8 / 81) / 6, rel=0.04)


@pytest.mark.parametrize("axis", [{"time": [-500.0, 3.0]}, {"frequency": [0.01, 0.07]}])
def test_gradients_match_finite_differences(model, axis):
    def value(ratio):
        mode = model.modes(BINARY | {"mass_ratio": ratio}, **axis)[3, 3]
        return mode.mean.real.sum() + mode.std.sum()

    with jax.enable_x64():
        slope = jax.jit(jax.grad(value))(0.26)
    assert slope == pytest.approx((value(0.26 + 1e-7) - value(0.26 - 1e-7)) / 2e-7, rel=1e-5)


@pytest.mark.parametrize(
    "changes, axis, cause",
    [
        ({"mass_ratio": 4.0}, {"time": [0.0]}, "mass_ratio = 4 is outside"),
        ({"chi_1": 0.9}, {"time": [0.0]}, "chi_1 = 0.9 is outside"),
        ({}, {"time": [-2e6]}, "time = -2e\\+06 is outside"),
        ({}, {"time": [np.nan]}, "time = nan"),
        ({}, {"frequency": [1e-5]}, "frequency = 1e-05 is outside"),
        ({}, {}, "give `time` or `frequency`"),
        ({}, {"time": [0.0], "channels": ["phase"]}, "content and clock"),
    ],
)
def test_nothing_is_extrapolated(model, changes, axis, cause):
    with pytest.raises(askance.InputError, match=cause):
        model.modes(BINARY | changes, **axis)
