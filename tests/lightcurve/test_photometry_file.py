import re

import numpy as np
import pytest

from askance.errors import InputError
from askance.lightcurve.photometry_file import read_photometry

NAN = np.nan
DAT = "2020-05-31T06:00:00.000 ztfg 19.5 0.125\n2020-06-01T12:00:00.000 R 21.25 inf\n"
HEAD = "mjd,band,mag,mag_error"
CSV = f"{HEAD}\n59000.25,ztfg,19.5,0.125\n59001.5,R,21.25,inf\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "table.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_photometry(path)

    return read


def dated(first, second):
    return f'date,band,mag,err\n"{first}",ztfg,19.5,0.125\n"{second}",R,21.25,inf\n'


@pytest.mark.parametrize(
    "content",
    [
        DAT,
        DAT.replace("T", " "),
        DAT.replace(" ", "\t"),
        DAT.replace(" ", "   ").replace("\n", " # from a circular\n"),
        DAT.replace(" ", ", "),
        "# time, band and magnitude of a kilonova\n" + DAT,
        "59000.25 ztfg 19.5 0.125\n59001.5 R 21.25 inf",
        "2459000.75 ztfg 19.5 0.125\n2459002.0 R 21.25 inf",
        "# filter MJD err mag\nztfg 59000.25 0.125 19.5\nR 59001.5 inf 21.25",
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace("\n", ",\n"),
        "Night log,,,\n,,,\n" + CSV.replace("\n", "\n\n,,,\n"),
        b"# caf\xe9\n" + CSV.encode(),
        CSV.replace(HEAD, '"Time (MJD)", Filter ,AB Mag,e_mag'),
        CSV.replace("21.25,inf", ">21.25,"),
        f"{HEAD},Upper limit\n59000.25,ztfg,19.5,0.125,no\n59001.5,R,21.25,-1,TRUE",
        f"{HEAD},detected\n59000.25,ztfg,19.5,0.125,1\n59001.5,R,21.25,,0",
        f"{HEAD},limmag\n59000.25,ztfg,19.5,0.125,21\n59001.5,R,99,99,21.25",
        f"{HEAD},limiting_mag\n59000.25,ztfg,19.5,0.125,21\n59001.5,R,,,21.25",
        f"{HEAD},limmag,ul\n59000.25,ztfg,19.5,0.125,21,0\n59001.5,R,23,1.5,21.25,1",
        f'{HEAD},remark\n59000.25,ztfg,19.5,0.125,"two\nlines"\n59001.5,R,21.25,inf,2" seeing',
        f"{HEAD},limit\n59000.25,ztfg,19.5,0.125,det\n59001.5,R,21.25,,UL",
        f"{HEAD},l_mag\n59000.25,ztfg,19.5,0.125,\n59001.5,R,21.25,,>",
        "mjd,band,mag,E_mag,e_mag\n59000.25,ztfg,19.5,0.1875,0.0625\n59001.5,R,>21.25,,",
        "# err = -1 marks an upper limit\n" + CSV.replace("mag_error", "err").replace("inf", "-1"),
        dated("31/05/2020 06:00", "01/06/2020 12:00"),
        dated("5/31/2020 6:00", "6/1/2020 12:00"),
        dated("31 May 2020 06:00 UT", "1 Jun 2020 12:00 UT"),
        dated("2020-05-31T08:00:00+02:00", "2020-06-01T12:00:00Z"),
    ],
)
def test_the_same_data_however_saved(read, content):
    data = read(content)
    assert data.mjd.tolist() == [59000.25, 59001.5]
    assert data.band.tolist() == ["ztfg", "R"]
    assert data.mag.tolist() == [19.5, 21.25]
    assert data.is_limit.tolist() == [False, True]
    np.testing.assert_array_equal(data.mag_error, [0.125, NAN])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("flux_ujy,flux_error_ujy", "\N{MINUS SIGN}20,10"),
        ("Flux (µJy),error", "-20,10"),
        ("flux_density(mJy),flux_err", "-0.02,0.01"),
        ("flux_jy,flux_err_njy", "-2e-5,1e4"),
        ("flux,fluxerr,zp", "-200,100,26.4"),
        ("m,dm,uJy,duJy,err", "-20.6,0.5,-20,10,0"),
    ],
)
def test_fluxes(read, header, row):
    data = read(f"mjd,band,{header}\n59000,o,{row}")
    np.testing.assert_allclose([data.flux_ujy, data.flux_error_ujy], [[-20], [10]])
    assert np.isnan(data.mag).all()


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("mag,mag_error,mag5sig", ",,18.9"),
        ("mag,mag_error,limit_sigma", "18.9,inf,5"),
        ("flux_ujy,flux_error_ujy,is_limit", "100,20,1"),
        ("flux_ujy,flux_error_ujy,limit_sigma", ",20,5"),
    ],
)
def test_a_limits_significance(read, header, row):
    data = read(f"mjd,band,{header}\n59000,o,{row}")
    assert data.is_limit.all() and not data.is_flux.any()
    np.testing.assert_allclose([data.mag, data.limit_sigma], [[18.9], [5]])


def test_every_row_left_out_is_noted(read):
    data = read(
        f"Title\n{HEAD},airmass\n\n59000,a,19,0.1,1\n59001,a,,,1\n#59002,a,19,0.1,1\n"
        "59000,a,19,0.1,2\n"
    )
    assert data.line.tolist() == [4, 7]
    for note in ("above.*line 1", "left out.*line 5", "Comm.*line 6", "repeat.*line 7", "airmass"):
        assert any(re.search(note, text) for text in data.notes)
    assert "line 1" in read("#" + DAT).notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "found no photometry"),
        (HEAD, "no rows"),
        (CSV.encode("utf-16"), "UTF-8"),
        (CSV.replace("0.125", "-0.125"), "line 2.*negative"),
        (CSV.replace("0.125", ""), "line 2.*no error"),
        (CSV.replace("0.125", "99"), "line 2.*no measurement"),
        (CSV.replace("19.5", "99"), "line 2.*placeholder"),
        (CSV.replace("19.5", "-19.5"), "line 2.*negative flux"),
        (CSV.replace("19.5", "nan"), "line 2.*no magnitude"),
        (CSV.replace("19.5", "<19.5"), "line 2.*ambiguous"),
        (CSV.replace("19.5", "1_9"), "line 2.*not a number"),
        (CSV.replace("19.5", "19,5"), "line 2.*expected 4 cells"),
        (CSV.replace(",inf", ""), "line 3.*expected 4 cells"),
        (CSV.replace("ztfg", '"ztfg'), "line 2.*quotation"),
        (CSV.replace("59000.25", "#VALUE!"), "line 2.*not a number"),
        (CSV.replace("59000.25", "2459000.75"), "line 2.*Julian"),
        (CSV.replace("mjd", "jd"), "not a full Julian date"),
        (
            CSV.replace("mag,", "mag (Vega),").replace("ztfg", "sdssg"),
            r"Vega magnitudes in R .*band_names: \{R: ",
        ),
        (CSV.replace("mag_error", "quality"), "errors"),
        (CSV.replace("mag_error", "magnitude"), "could both be"),
        (DAT.replace("2020-05-31", "2020-02-31"), "line 1.*not a date"),
        (DAT.replace(" 0.125", ""), "line 1"),
        ("Zeit Filter Fluss Fehler\n" + DAT, "line 1.*neither"),
        ("# time band flux error\n" + DAT, "no unit.*flux_unit"),
        ("0.5 ztfg 19.5 0.1", "line 1.*days since"),
        (dated("43982.25", "43983.5"), "does not look like an MJD"),
        (dated("01/02/2020", "03/02/2020"), "day or the month"),
        (dated("2020-05", "2020-06"), "not a date"),
        (dated("2020-05-31T06:00:00", "2020-06"), "line 3.*not a date"),
        (dated("2020-05-31T06:00:00", "now"), "line 3.*not a date"),
        (dated("2020-05-31 06:00 EST", "2020-06-01 06:00 EST"), "not a date"),
        (f"{HEAD},magsys\n59000,J,19,0.1,ab\n59001,J,18,0.1,ST", "line 3.*neither AB"),
        (f"{HEAD},event\n59000,J,19,0.1,a\n59001,J,18,0.1,b", "line 3.*one object"),
        (f"{HEAD},limit_type\n59000,J,19,0.1,upper", "may change what a row means"),
        (f"{HEAD},limit\n59000,J,19,0.1,21.5", "neither true nor false"),
        (f"{HEAD},limmag\n59000,J,,0.1,21", "an error but no magnitude"),
        (f"{HEAD},is_limit\n59000,J,19,inf,0", "flagged as a detection"),
        (f"{HEAD},flux_ujy\n59000,J,19,0.1,\n59001,J,,,4", "errors of 'flux_ujy'"),
        (f"{HEAD},flux_ujy,flux_err\n59000,J,18,0.1,100,5", "disagree"),
        (f'{HEAD},remark\n59000,J,19,0.1,"a\n59001,J,18,0.1,b"', "line 3.*quotation"),
        ("mjd,band,flux_ujy,flux_err\n59000,J,,5", "limit_sigma"),
        ("mjd,band,flux_ujy,flux_err\n59000,J,-999,5", "placeholder"),
        ("mjd,band,flux_ujy,flux_err,is_limit\n59000,J,3,5,1", "limiting flux"),
        ("mjd;band;flux_ujy;flux_err\n59000;J;1,234;5", "ambiguous"),
        ("mjd;band;flux_ujy;flux_err\n59000,5;J;1.234;5", "ambiguous"),
        (b"mjd,band,flux_\xb5Jy,flux_err\n59000,J,3,5", "no column gives the magnitude"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(InputError, match=f"table.txt: .*{message}"):
        read(content)


def test_missing_and_oversized_files(read, tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(InputError, match="cannot be read"):
            read_photometry(path)
    with (huge := tmp_path / "huge.csv").open("w") as file:
        file.truncate(200_000_001)
    with pytest.raises(InputError, match="over the limit of 1,000,000 rows or 200 MB"):
        read_photometry(huge)
    with pytest.raises(InputError, match="over the limit of 1,000,000 rows"):
        read(CSV + "1\n" * 1_000_000)
    with pytest.raises(InputError, match="over the limit of 500 columns"):
        read(CSV.replace("\n", ",x" * 500 + "\n"))


def test_a_hundred_thousand_rows(read):
    rows = [f"{59000 + n / 1024},ztfg,{18 + n % 64 / 32},0.125" for n in range(100_000)]
    data = read("\n".join([HEAD, "# clouds", *rows, "", rows[7]]))
    np.testing.assert_array_equal(data.mjd[:-1], 59000 + np.arange(100_000) / 1024)
    assert data.line[-2:].tolist() == [100_002, 100_004]
    assert "repeat" in data.notes[-1] and "(line 100004)" in data.notes[-1]
