"""Windows in time, against closed forms, dense algebra and the public events."""

import json
from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag, cholesky, eigh, solve_triangular, toeplitz

from askance.errors import InputError
from askance.gaussian import LowRankUpdate
from askance.gw.data.design import design_spectrum, simulate_noise
from askance.gw.data.passband import Passband
from askance.gw.data.spectrum import Spectrum, read_spectrum
from askance.gw.data.strain import Strain
from askance.gw.data.strain_file import read_strain
from askance.gw.data.window import condition_window, span_needed

pytestmark = pytest.mark.usefixtures("float64")
START, TRIGGER, RATE = 1_200_000_000, 1_200_000_016.41, 2048
TIME = (START - TRIGGER) + np.arange(32 * RATE) / RATE
DESIGN = design_spectrum("aLIGO")
NOISE = simulate_noise(DESIGN, START, 32, RATE, 0)
SETTINGS = {"trigger_time": TRIGGER, "window": (-0.8, 0.2), "frequency_range": (20, 256)}
PAIR = ("H1", "L1")


def stretch_of(strain=NOISE, spectrum=DESIGN, **changes):
    spectra = {"H1": spectrum} if spectrum else None
    return condition_window({"H1": strain}, spectra=spectra, **SETTINGS | changes)


def added(signal):
    return replace(NOISE, values=NOISE.values + signal)


def squared_norm(noise, values):
    """By detector, with no use of the fast solver."""
    rows = np.asarray(noise.autocovariance)
    parts = zip(rows, np.reshape(values, rows.shape), strict=True)
    return np.array([x @ np.linalg.solve(toeplitz(row), x) for row, x in parts])


def pulse(time, width, centre):
    return 1e-21 * np.exp(-0.5 * (time / width) ** 2) * np.cos(2 * np.pi * centre * time + 0.7)


def pulse_transform(frequency, width, centre):
    return (1e-21 * width * np.sqrt(np.pi / 2)) * sum(
        np.exp(0.7j * sign - 2 * (np.pi * width * (frequency - sign * centre)) ** 2)
        for sign in (1, -1)
    )


def chirp(time):
    """A Newtonian inspiral from 9 Hz, which dies away at the trigger."""
    left = np.logaddexp(0, -time / 0.004) * 0.004 + 0.005
    fading = 0.5 - 0.5 * np.tanh(time / 0.01)
    return 2e-22 * left**-0.25 * np.cos(2 * np.pi * 40 * left**0.625) * fading


def mismatch(signal, transform, offset, **changes):
    """The whitened norm of what a signal adds to the data less its model, and of the model."""
    stretch = stretch_of(added(signal), **changes)
    samples, without = stretch.cut([offset]), stretch_of(**changes).cut([offset])
    model = np.asarray(samples.of(transform(stretch.segment)[None]))
    residual = np.asarray(samples.values) - np.asarray(without.values) - model
    return [np.sqrt(squared_norm(samples.noise, x)[0]) for x in (residual, model)]


@pytest.fixture(scope="module")
def gw150914(shared):
    files = {x: shared / f"data/strain/{x[0]}-{x}_LOSC_4_V2-1126259446-32.hdf5" for x in PAIR}
    return {name: read_strain(path) for name, path in files.items()}


def test_log_densities_match_a_dense_cholesky_with_real_lines(gw150914):
    stretch = condition_window(
        gw150914, trigger_time=1126259462.41, window=(-0.8, 0.2), frequency_range=(20, 1024)
    )
    samples, frequency = stretch.cut([0.014, 0.007]), stretch.segment.frequency
    shapes = [pulse_transform(frequency, 0.01, centre) for centre in (25, 60, 110, 500)]
    factor = np.asarray(samples.of(np.array(shapes)[:, None] * np.ones((2, 1)))).T
    root = cholesky(
        block_diag(*map(toeplitz, np.asarray(samples.noise.autocovariance))) + factor @ factor.T,
        lower=True,
    )
    white = solve_triangular(root, samples.values, lower=True)
    exact = -0.5 * white @ white - np.log(np.sqrt(2 * np.pi) * np.diag(root)).sum()
    found = jax.jit(LowRankUpdate.log_density)(LowRankUpdate(samples.noise, factor), samples.values)
    assert abs(found - exact) < 1e-6
    assert all(note.level == "note" for note in stretch.segment.notes)


def test_real_noise_has_its_chi_squared(gw150914):
    stretches = [
        condition_window(gw150914, **SETTINGS | {"trigger_time": 1126259446 + time})
        for time in (4, 8, 12, 22, 26)
    ]
    total = sum(squared_norm(x.noise, x.cut([0, 0]).values) for x in stretches)
    np.testing.assert_allclose(total / (5 * 2 * (256 - 20)), 1, atol=0.1)


@pytest.mark.parametrize("frequency_range", [(11, 256), (20, 512)])
def test_gw190521_stands_out_of_its_noise(shared, frequency_range):
    folder = shared / "data/strain"
    given = {
        "strain": {x: read_strain(folder / f"GW190521_{x}.hdf5") for x in PAIR},
        "spectra": {x: read_spectrum(folder / f"GW190521_{x}_psd.txt", "psd") for x in PAIR},
        "frequency_range": frequency_range,
        "window": (-0.05, 0.15),
    }
    excess = []
    for shift in (0, -1.5, -1, -0.5, 0.5, 1, 1.5, 2):
        stretch = condition_window(trigger_time=1242442967.43 + shift, **given)
        values = stretch.cut([0, 0]).values
        excess.append(squared_norm(stretch.noise, values).sum() - len(values))
    assert 10 < np.sqrt(excess[0]) < 17  # published: 14.7
    assert -0.15 < np.mean(excess[1:]) / len(values) < 0.05


def test_simulated_noise_has_its_chi_squared():
    stretches = [stretch_of(trigger_time=START + time) for time in range(2, 31, 2)]
    values = np.array([x.cut([0]).values for x in stretches])
    matrix = np.asarray(stretches[0].noise.dense())
    chi_squared = np.sum(values.T * np.linalg.solve(matrix, values.T), axis=0)
    # Each Hz that is passed holds two numbers a second. The filter's edges cancel, nearly.
    assert chi_squared.mean() == pytest.approx(2 * (256 - 20), rel=0.05)


@pytest.mark.parametrize("is_tabulated", [True, False])
def test_noise_that_rises_steeply_below_the_band_is_not_understated(is_tabulated):
    frequency = np.arange(0, 1024.01, 1 / 16)
    psd = 1e-46 * (1 + (30 / np.maximum(frequency, 10)) ** 30)
    shown = np.where(is_tabulated | (frequency >= 20), psd, 0.25)
    noise = simulate_noise(Spectrum(frequency, psd), START, 32, RATE, 1)
    stretch = stretch_of(noise, Spectrum(frequency, shown))
    passed = frequency <= 256
    true = np.fft.irfft(Passband(20, 256).gain(frequency[passed]) ** 2 * psd[passed])[:512] * 256
    ratios = eigh(toeplitz(true), np.asarray(stretch.noise.dense()), eigvals_only=True)
    assert 0.99 < ratios.max() < 1.01
    assert "just below 20 Hz" in stretch.segment.notes[-1].text


@settings(max_examples=12)
@given(
    end=st.floats(-0.01, 0.2),
    offset=st.floats(-0.045, 0.045),
    centre=st.floats(15, 270),
    frequency_range=st.sampled_from([(20, 256), (11, 300.5)]),
)
def test_a_pulse_reappears_as_its_transform(end, offset, centre, frequency_range):
    error, norm = mismatch(
        pulse(TIME - offset, 0.01, centre),
        lambda x: (
            pulse_transform(x.frequency, 0.01, centre) * np.exp(-2j * np.pi * x.frequency * offset)
        ),
        offset,
        window=(end - 0.25, end),
        frequency_range=frequency_range,
    )
    assert error < 1e-5 * norm


@pytest.mark.parametrize("offset", [-0.045, 0.045])
@pytest.mark.parametrize("window", [(-0.8, 0.2), (-1.5, -0.5), (-0.08, 0.17)])
def test_a_long_chirp_is_alike_when_faded_in(window, offset):
    def faded(segment):
        time = segment.start + np.arange(round(segment.duration * RATE)) / RATE
        fade = np.sin(np.pi / 2 * np.clip((time - segment.start - 0.043) / 0.2, 0, 1)) ** 2
        bins = np.rint(segment.frequency * segment.duration).astype(int)
        transform = np.fft.rfft(fade * chirp(time))[bins] / RATE
        return transform * np.exp(-2j * np.pi * segment.frequency * segment.start)

    error, norm = mismatch(chirp(TIME), faded, offset, window=window)
    assert norm > 5 and error < 1e-5 * norm


@pytest.mark.parametrize("rate", [1000, 4096])
def test_samples_are_the_strain_at_their_times(rate):
    time = (START - TRIGGER) + np.arange(32 * rate) / rate
    stretch = stretch_of(Strain(pulse(time, 0.02, 130), START, rate))
    expected = pulse(stretch.times([0.0123])[0], 0.02, 130)
    np.testing.assert_allclose(stretch.cut([0.0123]).values, expected, atol=1e-26, rtol=0)


def test_a_whole_signal_has_its_frequency_domain_norm():
    stretch = stretch_of(window=(-0.5, 0.5))
    segment = stretch.segment
    transform = pulse_transform(segment.frequency, 0.02, 110)[None]
    found = squared_norm(stretch.noise, stretch.cut([0]).of(transform))[0]
    assert found == pytest.approx(np.sum(segment.weights * abs(transform) ** 2), rel=1e-4)


def test_a_window_that_cuts_the_signal_is_told_of_the_ringing():
    assert "rings at 256 Hz" in stretch_of(window=(-1.05, -0.05)).segment.notes[-1].text
    assert not stretch_of().segment.notes


def test_the_description_is_plain_and_tells_data_apart():
    described = stretch_of(sky=(1.9, -1.2)).describe(np.array([0.01]))
    assert json.loads(json.dumps(described)) == described
    assert (described["domain"], described["samples"]) == ("time", 512)
    assert stretch_of().describe([0.01])["checksum"] == described["checksum"]
    others = stretch_of().describe([0]), stretch_of(spectrum=None).describe([0.01])
    assert all(x["checksum"] != described["checksum"] for x in others)


def test_no_data_outside_the_needed_span_count():
    strain = simulate_noise(DESIGN, START - 200, 400, 512, 2)
    part = strain.between(*span_needed(TRIGGER, SETTINGS["window"]))
    whole, cut = (stretch_of(x, None).describe([0]) for x in (strain, part))
    assert part.duration < 300 and whole == cut


def spoilt(value):
    return replace(NOISE, values=np.where(abs(TIME + 1.1) < 0.02, value, NOISE.values))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"window": (0.2, -0.8)}, "strain.window: .*does not end after"),
        ({"window": (0, 0.01)}, "strain.window: .* 5 samples"),
        ({"window": (-10, 0), "frequency_range": (20, 1024)}, "strain.window: .*20,480 samples"),
        ({"window": (-16, 0)}, "strain.window: .*H1's run from -16.41"),
        ({"window": (TRIGGER - 1, TRIGGER)}, "strain.window: .*far from the trigger"),
        ({"window": (-30, -29)}, "strain.window: .*far from the trigger"),
        ({"window": 1.0}, "strain.window: give its start and end"),
        ({"window": (np.nan, 0)}, "strain.window: .*finite"),
        ({"trigger_time": 16.41}, "strain.trigger_time: .*outside"),
        ({"frequency_range": (20, 2048)}, "strain.frequency_range: .*Nyquist"),
        ({"frequency_range": (256, 20)}, "strain.frequency_range: .*rising"),
        ({"sky": (112, -70)}, "strain.sky: .*radians"),
        ({"strain": spoilt(np.nan)}, "strain.files.H1: .*gap.*`window`"),
        ({"strain": spoilt(0)}, "strain.files.H1: .*gap.*`window`"),
        ({"strain": replace(NOISE, sample_rate=2048.001)}, "strain.files: .*whole numbers"),
        ({"spectrum": Spectrum([30, 999], [1e-46, 1e-46])}, "strain.psd.H1: .*does not cover"),
    ],
)
def test_refusals_name_their_cause(changes, message):
    with pytest.raises(InputError, match="^" + message):
        stretch_of(**changes)


@pytest.mark.parametrize("offsets", [[0.05], [np.nan], [0, 0]])
def test_offsets_that_the_segment_has_no_room_for_are_refused(offsets):
    with pytest.raises(InputError, match="one offset for each"):
        stretch_of().cut(offsets)
