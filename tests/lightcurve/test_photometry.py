from datetime import date, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askance.errors import InputError
from askance.lightcurve.checks import contradicted_limits
from askance.lightcurve.model import Rows
from askance.lightcurve.photometry import Photometry
from askance.lightcurve.photometry_file import read_photometry
from askance.lightcurve.photometry_times import to_mjd

NAN = np.nan


def test_the_three_kinds_of_row():
    data = Photometry.from_arrays(
        [59000, 59001, 59002, 59003],
        "ztfg",
        mag=[19, 21, NAN, NAN],
        mag_error=[0.1, np.inf, NAN, NAN],
        flux_ujy=[NAN, NAN, -3, 100],
        flux_error_ujy=[NAN, NAN, 2, 20],
        is_limit=[0, 0, 0, 1],
    )
    assert data.is_limit.tolist() == [False, True, False, True]
    assert data.is_flux.tolist() == [False, False, True, False]
    np.testing.assert_allclose(data.mag, [19, 21, NAN, 18.9])
    np.testing.assert_allclose(data.limit_sigma, [NAN, NAN, NAN, 5])
    limits = data.select(data.is_limit)
    assert repr(data) == "<Photometry: 4 rows (2 limits), MJD 59000.000 to 59003.000, in ztfg>"
    assert (len(limits), limits.line.tolist()) == (2, [2, 4])
    assert data.select([True, True, True, False]).to_csv() == (
        "mjd,band,mag,mag_error,flux_ujy,flux_error_ujy,is_limit\n"
        "59000.0,ztfg,19.0,0.1,,,0\n59001.0,ztfg,21.0,,,,1\n59002.0,ztfg,,,-3.0,2.0,0\n"
    )


@pytest.mark.parametrize("detection", [{"mag": 20, "mag_error": 0.1}, {"flux_ujy": 36.3}])
def test_a_limit_that_a_detection_contradicts_is_named(detection):
    def said(days=0.505, band="g", mag=21.0):
        noise = {"flux_error_ujy": 3.6} if "flux_ujy" in detection else {}
        seen = Photometry.from_arrays([0.5], "g", **detection, **noise)
        data = Photometry.join([seen, Photometry.from_arrays([days], band, mag=mag, is_limit=1)])
        return [x.text for x in contradicted_limits(Rows.of(data.mjd, data.band), data)]

    assert "g at 0.505 d (arrays 2, row 1)" in said()[0]
    assert said(days=0.55) == said(band="r") == said(mag=20.5) == []


def test_units_and_masks_of_astropy_columns_are_respected():
    from astropy import units
    from astropy.table import MaskedColumn

    data = Photometry.from_arrays(
        [59000, 59001],
        ["a", "b"],
        mag=MaskedColumn([5, 20], mask=[True, False]),
        mag_error=0.1,
        flux_ujy=MaskedColumn([2.0, 7.0], mask=[False, True], unit="mJy"),
        flux_error_ujy=1e-4 * units.Jy,
    )
    np.testing.assert_allclose(data.mag, [NAN, 20])
    np.testing.assert_allclose(data.flux_ujy, [2000, NAN])
    np.testing.assert_allclose(data.flux_error_ujy, [100, NAN])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mjd": [59000, 2459000.5]}, "row 2.*Julian"),
        ({"mjd": np.float32([59000, 59001])}, "float32"),
        ({"mjd": []}, "no measurements"),
        ({"band": ["a"]}, "a name for each"),
        ({"band": ["a", " "]}, "row 2.*blank"),
        ({"mag": [19, 19, 19]}, "shape"),
        ({"mag": [19, NAN]}, "row 2.*no magnitude"),
        ({"mag": ["19", "faint"]}, "must be numbers"),
        ({"mag_error": [0.1, -0.1]}, "row 2.*negative"),
        ({"mag_error": None}, "rows 1, 2.*no error"),
        ({"flux_ujy": 3}, "both"),
        ({"is_limit": [0, NAN]}, "true or false"),
        ({"is_limit": True, "limit_sigma": -3}, "significance"),
        ({"mag": None, "flux_ujy": 3}, "needs an error"),
        ({"mag": None, "flux_ujy": -3, "is_limit": True}, "limiting flux"),
    ],
)
def test_bad_arrays(change, message):
    good = {"mjd": [59000, 59001], "band": "ztfg", "mag": 19, "mag_error": 0.1}
    with pytest.raises(InputError, match=message):
        Photometry.from_arrays(**good | change)


MAG, BLANK = st.floats(1, 60), st.just(NAN)
MEASUREMENT = st.one_of(
    st.tuples(MAG, st.floats(0, 5), BLANK, BLANK, st.just(False), BLANK),
    st.tuples(MAG, BLANK, BLANK, BLANK, st.just(True), st.sampled_from([NAN, 2.5, 3, 5])),
    st.tuples(BLANK, BLANK, st.floats(-1e9, 1e9), st.floats(1e-9, 1e9), st.just(False), BLANK),
)
BAND = st.text("gR=+-@'\",;#| é:1", min_size=1).filter(str.strip)
VALUES = ("mag", "mag_error", "flux_ujy", "flux_error_ujy", "is_limit", "limit_sigma")


@settings(max_examples=150)
@given(st.lists(st.tuples(st.floats(0, 99999), BAND, MEASUREMENT), min_size=1, max_size=6))
def test_csv_reads_back_exactly(tmp_path_factory, rows):
    mjd, band, values = zip(*rows, strict=True)
    data = Photometry.from_arrays(mjd, band, **dict(zip(VALUES, np.transpose(values), strict=True)))
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    path.write_text(data.to_csv(), encoding="utf-8")
    again = read_photometry(path)
    for name in ("mjd", "band", *VALUES):
        np.testing.assert_array_equal(getattr(again, name), getattr(data, name))


def test_a_band_is_never_a_formula():
    assert ",'=1+1," in Photometry.from_arrays(59000, "=1+1", mag=19, mag_error=0.1).to_csv()


@pytest.mark.parametrize(
    "value",
    [
        51544.5,
        "51544.5",
        "2000-01-01T12:00:00.000",
        "2000-01-01 12:00 UTC",
        "2000-01-01T14:00:00+02:00",
        datetime(2000, 1, 1, 12),
        datetime(2000, 1, 1, 7, tzinfo=timezone(timedelta(hours=-5))),
    ],
)
def test_j2000(value):
    assert to_mjd(value) == 51544.5


def test_dates_match_astropy():
    from astropy.time import Time

    merger = "2017-08-17T12:41:04.43"
    assert to_mjd(merger) == pytest.approx(Time(merger).mjd, abs=1e-10)
    assert to_mjd(date(2017, 8, 17)) == 57982
    for moment in (Time(merger), Time(1187008882.43, format="gps")):
        assert to_mjd(moment) == pytest.approx(to_mjd(merger), abs=1e-10)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (2457983.0, "Julian.*57982.5"),
        (1187008882.4, "GPS"),
        ("2017-02-30", "not a valid date"),
        *[(value, "not a time") for value in ("01/02/2017", "20170817", NAN, True, None)],
    ],
)
def test_bad_times(value, message):
    with pytest.raises(InputError, match=message):
        to_mjd(value)
