"""Spectra from files, from design curves and from the data."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import welch

from askance.errors import InputError
from askance.gw.data.design import design_spectrum, simulate_noise
from askance.gw.data.noise import estimate_spectrum
from askance.gw.data.segment import condition
from askance.gw.data.spectrum import Spectrum, read_spectrum

DESIGN = design_spectrum("H1")
FREQUENCY = np.arange(10.0, 101)
RATE = 1024


def estimate(strain, duration=8):
    return estimate_spectrum(strain, start=10, duration=duration, frequency_range=(20, 400))


@pytest.mark.parametrize(
    ("name", "curve"), [("L1", "aLIGOZeroDetHighPower"), ("AdV", "AdvVirgo"), ("K1", "KAGRA")]
)
def test_design_curves_are_lal_s(name, curve):
    function = getattr(pytest.importorskip("lalsimulation"), f"SimNoisePSD{curve}")
    frequency = np.geomspace(10, 8192, 500)
    expected = [function(value) for value in frequency]
    np.testing.assert_allclose(design_spectrum(name).at(frequency), expected, rtol=0.015)


def test_simulated_noise_has_its_spectrum():
    strain = simulate_noise(DESIGN, 0, 128, RATE, 0)
    frequency, psd = welch(strain.values, RATE, nperseg=2 * RATE)
    for low in (15, 60, 300):
        band = (frequency > low) & (frequency < low + 45)
        assert np.mean(psd[band] / DESIGN.at(frequency[band])) == pytest.approx(1, abs=0.04)
    np.testing.assert_array_equal(strain.values, simulate_noise(DESIGN, 0, 128, RATE, 0).values)


@pytest.mark.parametrize("duration", [4, 8, 16])
def test_an_estimate_from_32_seconds_whitens_held_out_noise(duration):
    grid = np.arange(10, 512, 1 / 128)
    lines = sum(
        h / (1 + ((grid - f) / 0.02) ** 2) ** 2 for f, h in [(36, 1e3), (60, 30), (330, 1e5)]
    )
    truth = Spectrum(grid, DESIGN.at(grid) * (1 + lines))
    white, weights = [], []
    for seed in range(20):
        strain = {"H1": simulate_noise(truth, 0, 32, RATE, seed)}
        segment = condition(strain, trigger_time=16.4, duration=duration, frequency_range=(20, 400))
        white.append(segment.weights * abs(segment.data) ** 2 / 2 / (1 - 0.5 / duration))
        weights.append(segment.weights * segment.frequency ** (-7 / 3))
        assert [level for level, _ in segment.notes] == ["note"]
    assert np.mean(white) == pytest.approx(1, abs=0.04)
    # The variance of <noise, inspiral> over <inspiral, inspiral>, which sets the intervals.
    assert np.average(white, weights=weights) == pytest.approx(1, abs=0.06)


def test_the_segment_is_left_out():
    strain = simulate_noise(DESIGN, 0, 32, RATE, 0)
    values = strain.values.copy()
    values[10 * RATE : 18 * RATE] = 1e-15
    np.testing.assert_array_equal(
        estimate(strain).psd, estimate(replace(strain, values=values)).psd
    )


@pytest.mark.parametrize("damage", [np.nan, 0, 1e-20 * np.hanning(200) * np.sin(np.arange(200))])
def test_gaps_and_glitches_are_left_out(damage):
    strain = simulate_noise(DESIGN, 0, 48, RATE, 0)
    values = strain.values.copy()
    values[30 * RATE :][:200] = damage
    frequency = np.arange(20, 400)
    ratio = estimate(replace(strain, values=values), 4).at(frequency) / DESIGN.at(frequency)
    assert np.mean(ratio) == pytest.approx(1, abs=0.05) and ratio.max() < 4


def test_too_little_data():
    with pytest.raises(InputError, match=r"needs 12 s.*strain\.psd"):
        estimate(simulate_noise(DESIGN, 8, 16, RATE, 0))


@pytest.mark.parametrize(("kind", "power"), [("psd", 1), ("asd", 0.5)])
@pytest.mark.parametrize(
    ("header", "row"),
    [("", "{} {}\n"), ("\ufefff,S\r\n", "{},{}\r\n"), ("Noise\n\n# Hz\n", '"{}";"{}"\n')],
)
def test_files(tmp_path, kind, power, header, row):
    path = tmp_path / "noise.txt"
    rows = [row.format(f, float(DESIGN.at(f)) ** power) for f in FREQUENCY[::-1]]
    path.write_text(header + "".join(rows), encoding="utf-8")
    np.testing.assert_allclose(read_spectrum(path, kind).at(FREQUENCY), DESIGN.at(FREQUENCY))
    with pytest.raises(InputError, match=f"noise.txt: .*under `{kind}`"):
        read_spectrum(path, "asd" if kind == "psd" else "psd")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1e-46 20\n1e-46 30\n", "frequency in Hz first"),
        ("20 1e-46\n30 -1e-46\n", "line 2: .*negative"),
        ("20 1e-46\n20 2e-46\n", "two different values"),
        ("20 1e-46 1e-46\n30 1e-46 1e-46\n", "expected 2 cells"),
        ("800;1e-46\n900;1e-46\n1.000;1e-46\n", "line 3: .*thousands"),
        ("", "found no curve"),
    ],
)
def test_bad_files(tmp_path, text, message):
    (tmp_path / "psd.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_spectrum(tmp_path / "psd.txt", "psd")


@settings(max_examples=60)
@given(st.integers(12, 98), st.sampled_from([0.25, 0, np.inf, np.nan, 1]), st.floats(-1.5, 1.5))
def test_a_placeholder_never_reaches_a_value(place, placeholder, offset):
    spectrum = Spectrum(FREQUENCY, np.where(place == FREQUENCY, placeholder, 1e-46))
    if abs(offset) >= 1:
        assert spectrum.at([place + offset]) == pytest.approx(1e-46, abs=0)
    elif abs(offset) < 0.99:
        with pytest.raises(InputError, match=f"covers 10 to {place - 1} Hz, {place + 1} to 100"):
            spectrum.at([place + offset])


def test_missing_rows_are_not_bridged():
    frequency = np.delete(FREQUENCY, np.s_[20:60])
    with pytest.raises(InputError, match="does not cover 30 to 69 Hz"):
        Spectrum(frequency, DESIGN.at(frequency)).at(FREQUENCY)
