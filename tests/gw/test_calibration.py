"""Calibration envelopes, against closed forms and bilby."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askance.errors import InputError
from askance.gw.distortions.calibration import Calibration, read_calibration

HEADER = "Frequency,Median Mag,Phase (Rad),-1 Sigma Mag,-1 Sigma Phase,+1 Sigma Mag,+1 Sigma Phase"
BAND = 20, 1024
FREQUENCY = np.geomspace(*BAND, 300)


def envelope(rows=400):
    frequency = np.geomspace(5, 5000, rows)
    x = np.log(frequency)
    magnitude, phase = 1.03 + 0.04 * np.sin(x), 0.05 * np.cos(x)
    a, p = 0.02 + 0.002 * x, 0.04 - 0.003 * x
    return np.array(
        [frequency, magnitude, phase, magnitude - a, phase - p, magnitude + 1.2 * a, phase + p]
    )


@pytest.mark.parametrize("applies_to", ["data", "template"])
def test_against_bilby(tmp_path, applies_to):
    bilby = pytest.importorskip("bilby")
    np.savetxt(path := tmp_path / "H1.txt", envelope().T, header=HEADER)
    priors = bilby.gw.prior.CalibrationPriorDict.from_envelope_file(
        path, *BAND, 10, "H1", correction_type=applies_to
    )
    names = [f"recalib_H1_{part}_{i}" for part in ("amplitude", "phase") for i in range(10)]
    mean, sigma = np.array([(priors[name].mu, priors[name].sigma) for name in names]).T
    spline = bilby.gw.calibration.CubicSpline("recalib_H1_", *BAND, 10)

    def theirs(values, frequency):
        return spline.get_calibration_factor(frequency, **dict(zip(names, values, strict=True)))

    calibration = read_calibration(path, applies_to)
    distortion = calibration.distortion(1, "H1", 7, BAND)
    assert (distortion.detectors, distortion.components) == ((1,), tuple(range(7)))
    assert distortion.nodes == pytest.approx(10**spline.log_spline_points)
    assert calibration.correction(FREQUENCY) == pytest.approx(theirs(mean, FREQUENCY), abs=1e-4)

    def columns(frequency):
        steps = [theirs(mean + 1e-4 * step, frequency) for step in np.diag(sigma)]
        shapes = np.concatenate([basis := distortion.basis(frequency), 1j * basis])
        ours = distortion.sizes({}).reshape(-1, 1) * shapes * calibration.correction(frequency)
        return ours, (steps - theirs(mean, frequency)) / 1e-4

    ours, expected = columns(distortion.nodes)
    assert ours == pytest.approx(expected, abs=3e-5)
    # Between nodes the splines differ in their end conditions alone.
    ours, expected = (np.linalg.norm(x, axis=0) for x in columns(FREQUENCY))
    assert ours[100:200] == pytest.approx(expected[100:200], rel=0.01)
    assert ours[34:-34] == pytest.approx(expected[34:-34], rel=0.13)
    spread = np.linalg.norm(distortion.basis(FREQUENCY), axis=0)
    assert 0.76 < spread.min() < spread.max() < 1.01


def test_the_convention_follows_the_detector():
    flat = Calibration([10, 2000], *np.outer([1.1, 0.05, 1.0, 0.0, 1.2, 0.1], [1, 1]))
    factor = 1.1 * np.exp(0.05j)
    assert flat.correction([100]) == pytest.approx(1 / factor)
    assert flat.for_detector("L1").correction([100]) == pytest.approx(1 / factor)
    assert flat.for_detector("V1").correction([100]) == pytest.approx(factor)
    assert flat.for_detector("L1").for_detector("V1").describe()["applies_to"] == "data"
    with pytest.raises(InputError, match="applies_to"):
        flat.distortion(2, "V1", 7, BAND)


@pytest.mark.parametrize("separator", [" ", "\t", ",", ", ", ";"])
@pytest.mark.parametrize("opening", ["", "# {}\n", "{}\n", "\ufeffH1, run 3\n\n{}\n"])
def test_ways_of_saving(tmp_path, separator, opening):
    table = envelope(12)
    rows = "\r\n".join(separator.join(map(str, row)) for row in table.T[::-1])
    rows = rows.replace(".", ",") if separator == ";" else rows
    (path := tmp_path / "H1.txt").write_text(opening.format(HEADER.replace(",", separator)) + rows)
    calibration = read_calibration(path)
    assert np.array_equal(calibration.frequency, table[0])
    assert np.array_equal(calibration.upper_phase, table[6])


def changed(rows, function):
    table = envelope(30)
    table[rows] = function(table[rows])
    return table


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (changed([2, 4, 6], np.degrees), "degrees"),
        (changed([1, 3, 5], lambda x: 100 * x), "ratio near 1"),
        (changed([1, 3, 5], lambda x: 100 * (x - 1)), "ratio near 1"),
        (changed([1, 3, 5], lambda x: x - 1), "ratio near 1"),
        (changed([3, 5], lambda x: x[::-1]), "magnitude's .* out of order"),
        (changed([4, 6], lambda x: x[::-1]), "phase's .* out of order"),
        (changed([4, 6], lambda x: 0.02), "not widths"),
        (changed([2], lambda x: np.nan), "lines 1, 2.* not a finite number"),
        (changed([0], lambda x: x.clip(100)), "100 Hz has two different rows"),
        (changed([0], lambda x: x / 1000), "covers 0.005 to 5 Hz"),
        (changed([0], lambda x: x + 20), "covers 25 to"),
        (changed([6], lambda x: x + (np.arange(30) < 9)), "Hz, but .* first order"),
        (envelope(30)[[0, 1, 3, 5, 2, 4, 6]], "The columns are"),
        (envelope(30)[:5], "expected 7 cells"),
        (envelope(30)[:1], "found no envelope"),
        (envelope(1), "two or more"),
    ],
)
def test_refusals(tmp_path, table, message):
    np.savetxt(path := tmp_path / "H1.txt", table.T)
    with pytest.raises(InputError, match=message):
        read_calibration(path).distortion(0, "H1", 7, BAND)


def test_a_damaged_first_row_is_no_header(tmp_path):
    np.savetxt(path := tmp_path / "H1.txt", envelope(12).T)
    path.write_text("x" + path.read_text())
    with pytest.raises(InputError, match=r"line 1: frequency .* not a number"):
        read_calibration(path)


@settings(max_examples=25)
@given(st.permutations(range(12)), st.floats(5, 5000))
def test_inverse_envelopes_agree_in_any_order_of_rows(order, frequency):
    table = envelope(12)
    inverse = table[[0, 1, 2, 5, 6, 3, 4]][:, order]
    inverse[1::2], inverse[2::2] = 1 / inverse[1::2], -inverse[2::2]
    pair = Calibration(*table, "data"), Calibration(*inverse, "template")
    np.testing.assert_allclose(*(x.correction([frequency]) for x in pair))
    np.testing.assert_allclose(*(x.distortion(0, "H1", 1, BAND).sizes({}) for x in pair))
