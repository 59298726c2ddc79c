"""Conditioning, against closed forms, bilby and the public events."""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askance.errors import InputError
from askance.gw.data.design import design_spectrum, simulate_noise
from askance.gw.data.segment import Segment, condition, span_needed
from askance.gw.data.spectrum import Spectrum, read_spectrum
from askance.gw.data.strain import Flag, Strain
from askance.gw.data.strain_file import read_strain

START, TRIGGER, RATE = 1_200_000_000, 1_200_000_016.41, 2048
DESIGN = design_spectrum("aLIGO")
NOISE = simulate_noise(DESIGN, START, 32, RATE, 0)
SETTINGS = {"trigger_time": TRIGGER, "duration": 4, "frequency_range": (20, 800)}
WIDTH, CENTRE, PHASE = 0.01, 110.0, 0.7


def pulse(start=START, rate=RATE, seconds=32, height=1e-21):
    time = (start - TRIGGER) + np.arange(seconds * rate) / rate
    wave = np.exp(-0.5 * (time / WIDTH) ** 2) * np.cos(2 * np.pi * CENTRE * time + PHASE)
    return Strain(height * wave, start, rate)


def pulse_transform(frequency, height=1e-21):
    return (height * WIDTH * np.sqrt(np.pi / 2)) * sum(
        np.exp(1j * sign * PHASE - 2 * (np.pi * WIDTH * (frequency - sign * CENTRE)) ** 2)
        for sign in (1, -1)
    )


def cut(strain=NOISE, spectrum=DESIGN, **changes):
    spectra = {"H1": spectrum} if spectrum else None
    return condition({"H1": strain}, **{"spectra": spectra} | SETTINGS | changes)


def spoilt(first, last, value):
    values = NOISE.values.copy()
    values[round(first * RATE) : round(last * RATE)] = value
    return replace(NOISE, values=values)


def variance(segment):
    """Whitened, and allowing for the noise that the taper removes."""
    power = np.mean(segment.weights * abs(segment.data) ** 2, axis=1) / 2
    return power / (1 - 1.25 * segment.roll_off / segment.duration)


def warnings_of(segment):
    return " ".join(text for level, text in segment.notes if level != "note")


def test_whitened_noise_has_unit_variance():
    segments = [cut(simulate_noise(DESIGN, START, 20, RATE, seed)) for seed in range(20)]
    assert np.mean([variance(segment) for segment in segments]) == pytest.approx(1, abs=0.012)
    assert not any(segment.notes for segment in segments)
    np.testing.assert_array_equal(segments[0].psd[0], DESIGN.at(np.arange(80, 3201) / 4))


@settings(max_examples=15)
@given(
    st.floats(10, 11),
    st.sampled_from([1000, 2048, 4096]),
    st.floats(0.6, 2),
    st.sampled_from([3, 4.5]),
)
def test_a_signal_appears_as_its_transform_about_the_trigger(late, rate, post_trigger, duration):
    strain = pulse(START + late, rate, 10)
    segment = cut(strain, duration=duration, post_trigger=post_trigger, frequency_range=(20, 400))
    expected = pulse_transform(segment.frequency)
    np.testing.assert_allclose(segment.data[0], expected, rtol=0, atol=3e-6 * abs(expected).max())
    assert [level for level, text in segment.notes if "noise-free" in text] == ["note"]


def test_an_injected_snr_and_phase_come_back():
    found = []
    for seed in range(30):
        values = simulate_noise(DESIGN, START + 12, 6, RATE, seed).values
        segment = cut(Strain(values + pulse(START + 12, seconds=6).values, START + 12, RATE))
        signal = pulse_transform(segment.frequency)
        snr = np.sqrt(np.sum(segment.weights * abs(signal) ** 2))
        found.append(np.sum(segment.weights * signal.conj() * segment.data) / snr)
    # For a narrow band, SNR^2 = 2 integral(h^2 dt) / S.
    assert snr == pytest.approx(1e-21 * np.sqrt(WIDTH * np.pi**0.5 / DESIGN.at(CENTRE)), rel=0.01)
    assert abs(np.mean(found) - snr) < 0.6
    assert np.std(found) / np.sqrt(2) == pytest.approx(1, abs=0.25)


def test_the_filter_leaves_the_lowest_frequency_alone():
    time = START - TRIGGER + np.arange(32 * RATE) / RATE
    envelope = 1e-21 * np.exp(-0.5 * ((time + 3) / 0.5) ** 2)
    segment = cut(Strain(envelope * np.cos(40 * np.pi * time), START, RATE), duration=8)
    shift = segment.frequency[:4] - 20
    expected = (
        0.5e-21 * np.sqrt(np.pi / 2) * np.exp(-0.5 * (np.pi * shift) ** 2 + 6j * np.pi * shift)
    )
    np.testing.assert_allclose(segment.data[0, :4], expected, rtol=1e-5)


@pytest.mark.parametrize("kept", [(0, 32), (13, 17.5)])
def test_loud_slow_motion_does_not_leak_into_the_band(kept):
    time = np.arange(32 * RATE) / RATE
    rumble = 1e-17 * np.sin(2.1 * time) + 1e-19 * np.sin(2 * np.pi * 7.3 * time) + 3e-18
    shaken = replace(NOISE, values=NOISE.values + rumble).between(START + kept[0], START + kept[1])
    change = cut(shaken).data - cut().data
    assert np.sum(cut().weights * abs(change) ** 2) < 0.05  # the squared SNR of the leak


def test_against_bilby():
    bilby = pytest.importorskip("bilby")
    segment = cut(trigger_time=START + 16.5, frequency_range=(20.1, 800))
    detector = bilby.gw.detector.get_empty_interferometer("H1")
    detector.minimum_frequency, detector.maximum_frequency = 20.1, 800
    detector.strain_data.roll_off = segment.roll_off
    detector.strain_data.set_from_time_domain_strain(
        NOISE.values[round(13.5 * RATE) : round(17.5 * RATE)], RATE, 4, START + 13.5
    )
    band = detector.frequency_mask
    np.testing.assert_array_equal(segment.frequency, detector.frequency_array[band])
    theirs = detector.frequency_domain_strain[band] * np.exp(6j * np.pi * segment.frequency)
    # bilby's taper ends one sample sooner, and it does not filter.
    assert np.mean(segment.weights * abs(segment.data - theirs) ** 2) < 1e-4


def test_gaps_elsewhere_change_nothing():
    np.testing.assert_array_equal(cut(spoilt(3, 4, np.nan)).data, cut().data)
    near = cut(spoilt(13, 13.4, np.nan))
    assert np.sum(near.weights * abs(near.data - cut().data) ** 2) < 0.01


def test_only_the_span_needed_is_used():
    long = simulate_noise(DESIGN, START - 150, 320, 512, 1)
    whole, part = (
        cut(strain, None, frequency_range=(20, 200)).describe()
        for strain in (long, long.between(*span_needed(TRIGGER, 4)))
    )
    assert whole == part == json.loads(json.dumps(part))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"strain": spoilt(15, 15.001, np.nan)}, r"files.H1: .*gap.*-1.410.*missing"),
        ({"strain": spoilt(15, 15.001, np.inf)}, "files.H1: .*gap"),
        ({"strain": spoilt(15, 15.05, 0)}, "files.H1: .*gap.*zero"),
        ({"strain": spoilt(0, 16.8, 0)}, "files.H1: .*gap.*zero"),
        ({"strain": spoilt(15, 15.5, 0), "spectrum": None}, "files.H1: .*gap.*zero"),
        ({"strain": spoilt(0, 32, 0)}, "files.H1: every sample"),
        ({"strain": replace(NOISE, values=NOISE.values * 1e21)}, "files.H1: .*scaled"),
        ({"strain": replace(NOISE, detector="L1")}, "files.H1: .*from L1"),
        ({"strain": NOISE.values}, "files.H1: .*not strain"),
        ({"strain": pulse(), "spectrum": None}, "files.H1: .*strain.psd"),
        ({"trigger_time": 57000.0}, "trigger_time: .*outside"),
        ({"trigger_time": np.nan}, "trigger_time: .*finite"),
        ({"trigger_time": START + 2}, "duration: .*outside"),
        ({"trigger_time": START + 31.5}, "post_trigger: .*outside"),
        ({"frequency_range": (20, 1025)}, "frequency_range: .*Nyquist"),
        ({"frequency_range": (800, 20)}, "frequency_range: .*rising"),
        ({"frequency_range": (0, 800)}, "frequency_range"),
        ({"frequency_range": 20}, "frequency_range"),
        ({"frequency_range": (5, 800)}, "psd.H1: .*does not cover 5 to 9.75 Hz"),
        ({"duration": 1e9}, "duration"),
        ({"duration": -4}, "duration"),
        ({"duration": 4.0001}, "duration: .*whole number"),
        ({"post_trigger": 0.3}, "post_trigger: .*taper"),
        ({"post_trigger": 3.8}, "post_trigger: .*taper"),
        ({"spectra": {"L1": DESIGN}}, "psd.L1"),
        ({"spectrum": Spectrum(DESIGN.frequency, DESIGN.psd / 10)}, "psd.H1: .*not describe"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(InputError, match=f"^strain.{message}"):
        cut(**changes)


@pytest.mark.parametrize(
    ("strain", "message"),
    [
        ({"G1": NOISE}, "unknown detector"),
        ({}, "one or more"),
        ({"H1": NOISE, "L1": NOISE}, "same"),
    ],
)
def test_bad_networks(strain, message):
    with pytest.raises(InputError, match=f"^strain.files: .*{message}"):
        condition(strain, **SETTINGS)


@pytest.mark.parametrize(
    ("factor", "message"),
    [
        (0.5, "too narrow"),
        (2, "too wide"),
        (1e4, "too wide"),
        (np.where(DESIGN.frequency < 70, 0.2, 1), "from about 23 to"),
    ],
)
def test_a_wrong_spectrum_is_remarked_on(factor, message):
    assert message in warnings_of(cut(spectrum=Spectrum(DESIGN.frequency, DESIGN.psd * factor)))


def test_a_very_loud_signal_is_not_taken_for_a_wrong_spectrum():
    loud = pulse(height=3e-20)  # a signal-to-noise ratio of 1,000
    assert "loud signal" in warnings_of(cut(replace(NOISE, values=NOISE.values + loud.values)))
    assert not warnings_of(cut(loud))


def test_flags_in_the_segment_and_a_range_near_nyquist_are_remarked_on():
    flags = (Flag(START, START + 2, "are early"), Flag(START + 14, START + 15, "are bad"))
    text = warnings_of(cut(replace(NOISE, flags=flags), frequency_range=(20, 1024)))
    assert "are bad" in text and "are early" not in text and "half the sample rate" in text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"psd": np.full((1, 9), 1e-23)}, "ASD"),
        ({"psd": np.zeros((1, 9))}, "positive"),
        ({"psd": np.full((1, 9), 1e-46j)}, "float"),
        ({"data": np.full((1, 9), np.nan)}, "finite"),
        ({"data": np.zeros(9)}, "shape"),
        ({"duration": 8}, "multiples"),
        ({"start": 3}, "negative"),
    ],
)
def test_from_arrays(changes, message):
    frequency = np.arange(80, 89) / 4
    segment = Segment(["H1"], frequency, np.zeros((1, 9)), np.full((1, 9), 1e-46), 4, TRIGGER, -3)
    np.testing.assert_allclose(segment.weights, 1e46)
    with pytest.raises(InputError, match=message):
        replace(segment, **changes)


@pytest.mark.parametrize(
    ("files", "trigger", "duration", "band"),
    [
        ("{0[0]}-{0}_LOSC_4_V2-1126259446-32.hdf5", 1126259462.41, 4, (20, 1024)),
        ("{0[0]}-{0}_LOSC_4_V2-1135136334-32.hdf5", 1135136350.65, 8, (20, 1024)),
        ("GW190412_{0}.hdf5", 1239082262.17, 4, (24, 1024)),
        ("GW190521_{0}.hdf5", 1242442967.43, 4, (11, 512)),
    ],
)
def test_public_events_are_whitened(shared, files, trigger, duration, band):
    paths = {name: shared / "data/strain" / files.format(name) for name in ("H1", "L1")}
    tables = {name: path.with_name(f"{path.stem}_psd.txt") for name, path in paths.items()}
    segment = condition(
        {name: read_strain(path, name) for name, path in paths.items()},
        trigger_time=trigger,
        duration=duration,
        frequency_range=band,
        spectra={name: read_spectrum(x, "psd") for name, x in tables.items() if x.exists()},
    )
    np.testing.assert_allclose(variance(segment), 1, atol=0.08)
    assert not warnings_of(segment)
    assert str(shared) not in json.dumps(segment.describe())


def test_the_manual_s_example(tmp_path):
    page = (Path(__file__).parents[2] / "docs/strain.md").read_text()
    (tmp_path / "page.py").write_text(page.split("```python")[1].split("```")[0])
    segment = runpy.run_path(str(tmp_path / "page.py"))["segment"]
    np.testing.assert_allclose(variance(segment), 1, atol=0.05)
