"""A small table in each format, and each key that settles an ambiguous one."""

import random
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from astropy import units
from astropy.table import MaskedColumn, QTable, Table
from astropy.time import Time
from openpyxl import Workbook

from askance.errors import InputError
from askance.lightcurve.bands import Band
from askance.lightcurve.photometry import Photometry
from askance.lightcurve.photometry_file import read_photometry

NAN = np.nan
XRT = "X-ray-0.3-10keV"
XRT_WIDTH = 9.7 * 2.417989242e17  # Hz
ZTF = """# Column definitions:
# forcediffimflux = Forced difference image PSF-fit flux [DN]
# diffmaglim = Magnitude limit in difference image [mag]
 index, filter, diffmaglim, zpdiff, jd, forcediffimflux, forcediffimfluxunc, procstatus
#
 0 ZTF_g 20.5 26.4 2459000.75 -200 100 0
 1 ZTF_r 20.5 26.4 2459001.75 null null 255
 2 ZTF_r 20.5 23.9 2459002.00 50 5 56,57
"""
ATLAS = """###MJD m dm uJy duJy F err mag5sig
59000.25 -20.647 0.5 -20 10 o 0 19.5
59001.50 19.653 0.1 50 5 c 0 19.5
"""
QDP = """! T0 for this burst is Swift MET=1.5, = 2020 May 31 at 00:00:00.000 UT
READ TERR 1 2
! WT data
!Time\tT_+ve\tT_-ve\tFlux\tFluxpos\tFluxneg
21600\t9\t-9\t2e-12\t5e-13\t-3e-13
NO NO NO NO NO NO
! PC upper limits
129600\t9\t-9\t1e-13\t0.0\t0.0
"""
RADIO = """# (1) T = Time since merger (days)
# (2) Freq = Frequency (GHz)
# (3) FluxD = Flux density (milli Jansky)
# Note: FluxDErr[i] = -1 implies FluxD[i] is 5sigma upper limit
DateUT, T, Freq, FluxD, FluxDErr
2020-May-31.2, 0.25, 3, 0.05, 0.005
2020-Jun-1--2, 1.5, 0.61, 0.1, -1
"""
MRT = """Title: A kilonova
Table: Photometry
================================================================================
Byte-by-byte Description of file: table1.txt
--------------------------------------------------------------------------------
   Bytes Format Units Label  Explanations
--------------------------------------------------------------------------------
   1-  8 F8.2   d       MJD    Modified Julian Date
  10- 13 A4     ---     Tel    Telescope
  15- 15 A1     ---     Filt   Filter
  17- 17 A1     ---   l_omag   Limit flag on omag
  18- 22 F5.2   mag     omag   Observed AB magnitude
  24- 27 F4.2   mag   e_omag   ? Uncertainty in omag
--------------------------------------------------------------------------------
59000.25 LT   R  19.50 0.12
59001.50 Keck R >21.25
"""
ECSV = """# %ECSV 1.0
# ---
# datatype:
# - {name: time, unit: h, datatype: float64}
# - {name: band, datatype: string}
# - {name: flux, unit: mJy, datatype: float64}
# - {name: flux_err, unit: uJy, datatype: float64}
time band flux flux_err
6 ztfg -0.02 10
36 ztfr 0.05 5
"""
WIDE = """#MJD Phase r r_err R e_R K_s K_err
59000.25 0.2 19.5 0.1 NaN NaN 18.5 0.2
59001.50 1.5 NaN NaN 21.25 9999 NaN NaN
"""
MIXED = """time,magnitude,e_magnitude,band,system
59000.25,19.5,0.1,J,AB
59001.50,18.0,0.1,J,Vega
59002.00,17.0,0.1,H,
"""
BARE = "time,flux,frequency,flux_err\n0.25,0.05,3e9,0.005\n1.5,2e-6,2.417989e17,1e-6\n"
XRT_CSV = """Time [s],Flux [erg cm^{-2} s^{-1}],Pos. flux err [erg cm^{-2} s^{-1}],Neg. flux err
21600,2e-12,5e-13,-3e-13
"""
HEAD = "mjd,band,mag,mag_error"
ROW = "\n59000.25,ztfg,19.5,0.125"


@pytest.fixture
def read(tmp_path):
    def read(text, **keys):
        (tmp_path / "table.txt").write_text(text, encoding="utf-8")
        return read_photometry(tmp_path / "table.txt", **{"trigger_time": 59000} | keys)

    return read


def check(data, **expected):
    for name, values in expected.items():
        if name in ("band", "line"):
            assert getattr(data, name).tolist() == values
        else:
            tolerance = 1e-13 if name == "mjd" else 1e-8
            np.testing.assert_allclose(getattr(data, name), values, rtol=tolerance, strict=False)
            assert len(data) == len(values)


def test_ztf_forced_photometry(read):
    data = read(ZTF)
    check(data, mjd=[59000.25, 59001.5], flux_ujy=[-20, 50], flux_error_ujy=[10, 5], line=[6, 8])
    assert any("left out (line 7)" in note for note in data.notes)
    check(read(ZTF, keep_rows={"procstatus": 0}), flux_ujy=[-20])


@pytest.mark.parametrize("case", [str, str.lower, str.upper])
def test_atlas_forced_photometry(read, case):
    head, rows = ATLAS.split("\n", 1)
    data = read(f"{case(head)}\n{rows}", band_names={"o": "atlaso"})
    check(data, band=["atlaso", "atlasc"], flux_ujy=[-20, 50], flux_error_ujy=[10, 5])


@pytest.mark.parametrize("gap", ["\t", " ", "    "])
def test_swift_counts_from_its_own_epoch_and_marks_limits_by_zeros(read, gap):
    text = QDP.replace("\t", gap)
    data = read(text, trigger_time=58999, single_band=XRT, flux_unit="erg/s/cm2")
    limit = -2.5 * np.log10(1e-13 / XRT_WIDTH) - 48.6
    check(data, mjd=[59000.25, 59001.5], flux_ujy=[2e17 / XRT_WIDTH, NAN], mag=[NAN, limit])
    check(data, flux_error_ujy=[4e16 / XRT_WIDTH, NAN], line=[5, 8])
    check(read(XRT_CSV, single_band=XRT), mjd=[59000.25], flux_error_ujy=[4e16 / XRT_WIDTH])


@pytest.mark.parametrize(
    "epoch",
    [
        QDP.partition("\n")[0].replace(" ", "\N{NO-BREAK SPACE}"),
        QDP.partition("\n")[0].upper().replace(" ", "  "),
        "! T0 = 2020 May 31 at 00:00:00 UT",
    ],
)
def test_swifts_epoch_is_read_however_it_is_spaced(read, epoch):
    text = epoch + QDP[QDP.index("\n") :]
    data = read(text, trigger_time=58999, single_band=XRT, flux_unit="erg/s/cm2")
    check(data, mjd=[59000.25, 59001.5])


def test_radio_tables(read):
    data = read(RADIO)
    check(data, mjd=[59000.25, 59001.5], band=["radio-3GHz", "radio-0.61GHz"])
    check(data, flux_ujy=[50, NAN], mag=[NAN, 18.9], limit_sigma=[NAN, 5])
    data = read(BARE, time_format="days", flux_unit=units.mJy)
    check(data, band=["radio-3GHz", "X-ray-1keV"], flux_ujy=[50, 0.002], mjd=[59000.25, 59001.5])
    data = read("t_hr,Wavelength (nm),Flux (uJy),err\n6,599.584916,<100,", limit_sigma=3)
    check(data, mjd=[59000.25], band=["optical-500THz"], mag=[18.9], limit_sigma=[3])


def test_aas_tables(read):
    data = read(MRT)
    check(data, mag=[19.5, 21.25], mag_error=[0.12, NAN], is_limit=[0, 1], line=[15, 16])
    assert not data.lacks_system.any() and any("several instruments" in x for x in data.notes)
    check(read(MRT, columns={"band": ["Tel", "Filt"]}), band=["LT R", "Keck R"])
    vega = read(MRT.replace("AB", "Vega"), band_names={"R": "bessellr"})
    np.testing.assert_allclose(vega.mag, [19.71, 21.46], atol=0.03)


@pytest.mark.parametrize("text", [ECSV, "\ufeffMy data\r\n" + ECSV.replace("\n", "\r\n\r\n")])
def test_ecsv(read, text):
    check(read(text), mjd=[59000.25, 59001.5], flux_ujy=[-20, 50], flux_error_ujy=[10, 5])


def test_a_pair_of_columns_for_each_band(read):
    data = read(WIDE, magnitude_system="ab", limit_error=9999)
    check(data, band=["r", "K_s", "R"], mag=[19.5, 18.5, 21.25], mag_error=[0.1, 0.2, NAN])
    check(data, mjd=[59000.25, 59000.25, 59001.5], is_limit=[0, 0, 1], line=[2, 2, 3])
    check(read("mjd,ztfg,ztfg_err\n59000,-2,1", flux_unit="mJy"), flux_ujy=[-2000])
    check(read("mjd,mag_H,mag_H_err\n59000,19,0.1"), band=["H"], mag=[19])
    check(read("mjd,l_gmag,gmag,e_gmag\n59000,>,20,\n59001,,19,0.1"), is_limit=[1, 0])


def test_vega_magnitudes(read):
    names = {"J": "2massj", "H": "2massh"}
    data = read(MIXED, band_names=names, magnitude_system={"H": "Vega"})
    np.testing.assert_allclose(data.mag, [19.5, 18.91, 18.39], atol=0.005)
    data = read("mjd,band,flux,fluxerr,zp,zpsys\n59000,2massks,1,0.5,0,vega")
    # Cohen et al. 2003 give 666.7 Jy.
    np.testing.assert_allclose([data.flux_ujy, 2 * data.flux_error_ujy], 666.7e6, rtol=0.02)
    data = read(f"{HEAD},limmag\n59000,2massj,99,99,20", magnitude_system="Vega")
    np.testing.assert_allclose(data.mag, [20.91], atol=0.005)


@pytest.mark.parametrize(
    ("unit", "value"),
    [
        ("mJy/beam", 0.05),
        ("1e-3 mJy", 50),
        ("0.001 Jy", 0.05),
        ("erg/s/cm2/Hz", 5e-28),
        ("W/m2/Hz", 5e-31),
        ("10^-17 ergs/s/cm^2/A", 5e-28 * 2.99792458e18 / 5000**2 / 1e-17),
    ],
)
def test_units_of_flux_density(read, unit, value):
    narrow = {"mine": Band.from_curve("mine", [4999.9, 5000.1], [1, 1])}
    data = read(f"mjd,band,Flux ({unit}),err\n59000,mine,{value},{value / 10}", band_curves=narrow)
    check(data, flux_ujy=[50], flux_error_ujy=[5])


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (
            "Wann;Was;Hell;Fehler" + ROW.replace(",", ";"),
            {"columns": {"time": "wann", "band": "Was", "mag": "Hell", "mag_error": "Fehler"}},
        ),
        (
            "date,time,band,mag,err\n2020-05-31,06:00,ztfg,19.5,0.125",
            {"columns": {"time": ["date", "time"]}},
        ),
        (f"{HEAD},limit_type{ROW},none", {"columns": {"ignore": "limit_type"}}),
        (f"{HEAD},event{ROW},a{ROW},b", {"keep_rows": {"event": "b"}}),
        (HEAD + ROW + ROW, {"repeats": "drop"}),
        ("mjd,mag,err\n59000.25,19.5,0.125", {"single_band": "ztfg"}),
        ("360 ztfg 19.5 0.125", {"time_format": "minutes"}),
        ("Days since trigger,band,mag,err\n0.25,ztfg,19.5,0.125", {}),
        ("time (days),band,mag,err" + ROW, {}),
        ("time,time (days),band,mag,err\n59000.25,3,ztfg,19.5,0.125", {}),
    ],
)
def test_one_row_in_other_words(read, text, keys):
    check(read(text, **keys), mjd=[59000.25], band=["ztfg"], mag=[19.5], mag_error=[0.125])


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (QDP, {}, "photometry.single_band.*photometry.flux_unit"),
        (QDP.replace("2020 May 31 at", "31/05/20"), {"trigger_time": 58999}, "T0 with no date"),
        (QDP + "!Time T_+ve T_-ve Gamma Gammapos Gammaneg\n1 1 -1 2 1 -1", {}, "different columns"),
        (XRT_CSV, {"single_band": "ztfg"}, "needs a range of energy"),
        (BARE, {}, "photometry.time_format.*photometry.flux_unit"),
        (BARE.replace("3e9", "3"), {"time_format": "days", "flux_unit": "Jy"}, "frequency_unit"),
        (BARE, {"time_format": "days", "flux_unit": "erg/s"}, "no unit of flux"),
        (RADIO, {"trigger_time": None}, "photometry.trigger_time"),
        (RADIO, {"flux_unit": "Jy"}, "'milli Jansky' and 'Jy'"),
        (RADIO, {"time_format": "hours"}, "days and hours"),
        (RADIO.replace("merger (days)", "merger, rest frame (days)"), {}, "not a date"),
        (RADIO.replace("# Note", "#").replace("= -1", ""), {}, "line 7.*photometry.limit_error"),
        (WIDE, {}, "photometry.magnitude_system.*9999.*photometry.limit_error"),
        ("MJD,R,R_ERR,R,R_ERR\n59000,19,0.1,18,0.1", {}, "'R .4.' is not in a pair"),
        ("mjd,g,g_err,r\n59000,19,0.1,18", {}, "'r' is not in a pair"),
        (MIXED, {}, "line 4.*photometry.magnitude_system.*photometry.band_names"),
        (MIXED, {"magnitude_system": {"h": "AB"}}, "no band 'h'"),
        (MRT.replace(">", "<"), {}, "line 16.*ambiguous"),
        (MRT.replace("l_omag", "f_omag"), {}, "'f_omag' may change"),
        (MRT[:400], {}, "astropy cannot read"),
        (ECSV.replace("unit: mJy", "unit: ct"), {}, "no unit of flux"),
        (ECSV.replace("unit: h", "unit: yr"), {}, "said to be in yr"),
        ("# J in Vega\n" + HEAD + ROW, {}, "mentions Vega.*photometry.magnitude_system"),
        (HEAD.replace("mag,", "AB mag,") + ROW, {"magnitude_system": "Vega"}, "no effect"),
        (HEAD.replace("_error", "_error (mmag)") + ROW, {}, "is in 'mmag'"),
        (HEAD + ROW, {"flux_unit": "mJy"}, "photometry.flux_unit` would have no effect"),
        (HEAD + ROW, {"single_band": "ztfr"}, "photometry.single_band` would have no effect"),
        (HEAD + ROW, {"columns": {"mag": "magn"}}, "no column 'magn'. Did you mean 'mag'"),
        (HEAD + ROW, {"keep_rows": {"band": "ztfr"}}, "no row is left"),
        (HEAD + ROW, {"flux_units": "mJy"}, "Did you mean 'flux_unit'"),
        (HEAD + ROW, {"limit_sigma": -3}, "must be a significance"),
        ("Time (s),band,mag,err" + ROW, {}, "looks like an MJD.*photometry.time_format"),
        ("Time (s),band,mag,err\n1187008882,ztfg,19,0.1", {}, "too large for seconds"),
        ("mjd,band,flux (MJy),err\n59000,ztfg,19,0.1", {}, "megajansky"),
        ("mjd,band,flux_ujy,err\n59000,ztfg,>19,0.1", {}, "ambiguous"),
        ("mjd,band,flux_ujy,flux_err_up\n59000,ztfg,19,0.1", {}, "no column gives the errors"),
    ],
)
def test_refusals_name_the_cause_and_the_key(read, text, keys, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        read(text, **keys)


@pytest.mark.parametrize(
    ("heading", "seen", "unseen"),
    [("note", "", "upper limit"), ("flag", "", "UL"), ("op", "", ">"), ("mag_lim_flag", 0, 1)],
)
def test_a_limit_marked_under_an_unknown_heading_is_no_detection(read, heading, seen, unseen):
    text = f"{HEAD},{heading}{ROW},{seen}\n59001,ztfg,21,0.3,{unseen}"
    with pytest.raises(InputError, match=f"line 3: {heading} .*may mark a limit.*is_limit"):
        read(text)
    check(read(text, columns={"is_limit": heading}), is_limit=[0, 1])
    check(read(text, columns={"ignore": heading}), is_limit=[0, 0])
    check(read(text.replace("0.3", "inf")), is_limit=[0, 1])


FLUX = "mjd,band,flux_ujy,err\n59000,ztfg,"
PEAK = "# t = Time since the peak (days)\nt,band,mag,err\n0.25,g,19,0.1\n1.5,g,19,0.1"
SIDES = "mjd,band,{0},{0}_err_up,{0}_err_down\n59000,ztfg,21,"


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (f"{HEAD},det{ROW},1{ROW},0", {}, "line 3: det '0' may mark"),
        (f"{HEAD},note{ROW},not detected", {}, "may mark a limit"),
        ("mjd,gmag,e_gmag,g_ul\n59000,19,0.1,1", {}, "may mark a limit"),
        ("59000 ztfg 19 0.1\n59001 ztfg 21 0.3 # upper limit", {}, "line 2: the comment"),
        ("# Fluxes in uJy\n59000 ztfg 25 2", {}, "are AB magnitudes, but"),
        (f"{HEAD},flux,fluxerr{ROW},50,5\n59001,g,,,-3,5", {}, "line 3.*photometry.flux_unit"),
        ("mjd,band,flux (?Jy),err\n59000,ztfg,50,5", {}, "no unit of flux"),
        (f"# flux_ujy = log10 of the flux\n{FLUX}1.5,0.1", {}, "logarithm"),
        (f"# flux_ujy = Flux, in units of 1e-3\n{FLUX}5,1", {}, "factor '1e-3'"),
        (f"# err = 3 sigma uncertainty\n{FLUX}5,1", {}, "not one sigma"),
        (f"# err = Uncertainty (percent)\n{FLUX}5,1", {}, "not one sigma"),
        (f"{FLUX}-999,999", {}, "placeholder"),
        (f"{FLUX}-99.99,1", {}, "placeholder"),
        (SIDES.format("mag") + "0.5,99", {}, "99.0 is no measurement"),
        (SIDES.format("flux") + "0,21", {"flux_unit": "mJy"}, "needs an error above zero"),
        ("# time = JD - 2400000\ntime,band,mag,err" + ROW, {}, "shortened Julian.*time_format"),
        ("HJD,band,mag,err" + ROW, {"columns": {"time": "HJD"}}, "shortened Julian"),
        ("# t: Local time\nt,band,mag,err\n2020-05-31 08:00,g,19,0.1", {}, "local time"),
        (PEAK, {}, "since the peak.*time_format: days"),
        (f"# Times are in the rest frame\n{RADIO}", {}, "rest frame.*time_format: days"),
        (f"# mag = Vega for JHK\n{HEAD}{ROW}", {}, "photometry.magnitude_system"),
        (f"# mag = magnitude (not Vega)\n{HEAD}{ROW}", {}, "photometry.magnitude_system"),
        ("mjd,gmag,e_gmag\n59000,19,0.1", {"flux_unit": "mJy"}, "no effect"),
    ],
)
def test_what_the_file_says_against_a_reading_is_heeded(read, text, keys, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        read(text, **keys)


@pytest.mark.parametrize(
    ("text", "keys", "expected"),
    [
        (f"{HEAD},upperlim{ROW},1", {}, {"is_limit": [1]}),
        (f"{HEAD},det{ROW},0{ROW},7", {}, {"is_limit": [0, 0]}),
        (f"{FLUX.replace('err', 'err,note')}-3,5,non-detection", {}, {"flux_ujy": [-3]}),
        ("59000 ztfg 19 0.1 # cloudy\n59001 ztfg 21 inf # limit", {}, {"is_limit": [0, 1]}),
        (f"{HEAD},limmag_2.5sig\n59000,g,,,21", {}, {"limit_sigma": [2.5]}),
        (SIDES.format("mag") + "0,-9", {"limit_error": -9}, {"is_limit": [1]}),
        ("# MJD Band Flux (mJy) Error (uJy)\n59000 g 5 20", {}, {"flux_error_ujy": [20]}),
        ("# Magnitudes from forced fluxes\n59000 ztfg 19 0.1", {}, {"mag": [19]}),
        (f"# err = Uncertainty in mJy\n{FLUX}50,0.005", {}, {"flux_error_ujy": [5]}),
        ("mjd,band,flux_Jy,err_up_Jy,err_down_Jy\n59000,g,9,3,1", {}, {"flux_error_ujy": [2e6]}),
        (
            "HJD,band,mag,err" + ROW,
            {"columns": {"time": "HJD"}, "time_format": "mjd"},
            {"mjd": [59000.25]},
        ),
        ("# t: Local\nt,band,mag,err\n2020-05-31 08:00+02:00,g,19,0.1", {}, {"mjd": [59000.25]}),
        (
            PEAK,
            {"time_format": "days"},
            {"mjd": [59000.25, 59001.5]},
        ),
        (ATLAS.replace("-20 ", "-99 "), {}, {"flux_ujy": [-99, 50]}),
        (ATLAS, {"band_names": {"o": "ps1::r"}}, {"band": ["ps1::r", "atlasc"]}),
        (
            "mjd,desr,desr_err,f444w,f444w_err\n59000,18,0.1,20,0.1",
            {"magnitude_system": "AB"},
            {"band": ["desr", "f444w"], "mag": [18, 20]},
        ),
    ],
)
def test_neighbours_of_those_are_read(read, text, keys, expected):
    check(read(text, **keys), **expected)


@pytest.mark.parametrize(
    ("heading", "size"), [("mean_Jy", 1e6), ("S_nu_total_mJy", 1e3), ("F_nanoJy", 1e-3)]
)
def test_the_unit_in_a_heading_of_ones_own(read, heading, size):
    data = read(f"mjd,band,{heading},err\n59000,g,5,1", columns={"flux": heading})
    check(data, flux_ujy=[5 * size])


def test_doubts_that_need_no_refusal(read):
    assert read(f"{HEAD}\n59000,v,17,0.1", band_names={"v": "uvot::v"}).lacks_system.all()
    assert any("placeholders" in note for note in read(f"{FLUX}30,9999").notes)
    radio = "mjd,band,freq (GHz),flux_mJy,err\n59000,K,22,5,1"
    assert any("{ignore: [band]}" in note for note in read(radio).notes)
    check(read(radio, columns={"ignore": "band"}), band=["radio-22GHz"])


def test_astropy_columns_keep_their_own_meaning():
    table = Table({"jd": Time([2459000.75], format="jd"), "g": [19] * units.ABmag})
    table["g_err"] = [0.1] * units.mag
    check(read_photometry(table), mjd=[59000.25], mag=[19], mag_error=[0.1])
    table["r"], table["r_err"] = [20.0], [0.1]
    with pytest.raises(InputError, match="its bands are in"):
        read_photometry(table)


def test_workbooks(tmp_path):
    book, path = Workbook(), tmp_path / "misnamed.csv"
    book.active.append(["Night log"])
    book.active.append([])
    book.active.append(["Date", "Filter", "Mag", "Err", "Limit"])
    book.active.append([datetime(2020, 5, 31, 6), "ztfg", 19.123456789012, "0,125", False])
    book.active.append([datetime(2020, 6, 1, 12), "R", 21.25, None, True])
    book.create_sheet("Read me").append(["cloudy"])
    book.save(path)
    check(read_photometry(path), mjd=[59000.25, 59001.5], mag=[19.123456789012, 21.25], line=[4, 5])
    book.create_sheet("Remarks").append(["seeing", 1.2])
    book.save(path)
    with pytest.raises(InputError, match=r"Remarks.*photometry.sheet"):
        read_photometry(path)
    check(read_photometry(path, sheet="Sheet"), mag_error=[0.125, NAN], is_limit=[0, 1])
    book["Sheet"]["C4"] = "=19+1"
    book.save(path)
    with pytest.raises(InputError, match="formulas but not their results"):
        read_photometry(path, sheet="Sheet")
    content = path.read_bytes()
    for damaged in (content[: len(content) // 2], content[:1500] + bytes(900) + content[2400:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="workbook"):
            read_photometry(path, sheet="Sheet")


def test_astropy_tables(tmp_path):
    times = Time([59000.25, 59001.5], format="mjd").tt
    table = QTable({"time": times, "band": [b"ztfg", b"R"], "mag": [19.5, 21.25] * units.ABmag})
    table["mag_err"] = MaskedColumn([0.125, 7], mask=[False, True], unit="mag")
    table["is_limit"] = [False, True]
    table.write(tmp_path / "table.ecsv")
    for source in (table, Table(table), tmp_path / "table.ecsv"):
        data = read_photometry(source)
        check(data, mjd=[59000.25, 59001.5], band=["ztfg", "R"], mag_error=[0.125, NAN])
        assert not data.lacks_system.any()
    table["mag"] = [19.5, 21.25] * units.STmag
    with pytest.raises(InputError, match="Give AB or Vega"):
        read_photometry(table)


def test_pandas_frames():
    times = pd.DatetimeIndex(["2020-05-31 08:00+02:00", "2020-06-01 14:00+02:00"], name="date")
    columns = {"filter": ["ztfg", "R"], "mag": [19.5, None], "err": [0.125, None], "limmag": 21}
    frame = pd.DataFrame(columns, index=times)
    for source in (frame, frame.reset_index().convert_dtypes()):
        check(read_photometry(source), mjd=[59000.25, 59001.5], mag=[19.5, 21], is_limit=[0, 1])
    with pytest.raises(InputError, match="float32"):
        read_photometry(pd.DataFrame(columns | {"mjd": np.float32([59000, 59001])}))
    with pytest.raises(InputError, match=r"row 2: .*negative"):
        read_photometry(frame.assign(mag=19, err=[0.1, -0.1]))
    arrays = Photometry.from_arrays(59000.25, "ztfg", mag=19.5, mag_error=0.125)
    both = read_photometry([frame, arrays])
    assert len(both) == 3 and "count again (arrays 2, row 1)" in both.notes[-1]
    assert len(read_photometry([frame, arrays], repeats="drop")) == 2


SAMPLES = [
    (HEAD + ROW + "\n59001.5,R,21.25,inf\n", {}),
    ("2020-05-31T06:00:00.000 ztfg 19.5 0.125\n2020-06-01T12:00:00.000 R 21.25 inf\n", {}),
    ("date;band;mag;err\n31 May 2020 06:00;g;19,5;0,1\n1 Jun 2020;r;>20;\n", {}),
    *[(text, {}) for text in (ZTF, ATLAS, RADIO, MRT, ECSV)],
    (QDP, {"single_band": XRT, "flux_unit": "erg/s/cm2"}),
    (XRT_CSV, {"single_band": XRT}),
    (WIDE, {"magnitude_system": "AB", "limit_error": 9999}),
    (MIXED, {"magnitude_system": "AB", "band_names": {"J": "2massj"}}),
    (BARE, {"time_format": "days", "flux_unit": "mJy"}),
]
INSERTS = [*',;\t "#\n.-:09e><|!()[]\xa0\x0c\x1bé', "", "nan", "inf", "1e999", "-99", "True"]


@pytest.mark.filterwarnings("error")
def test_damage_never_gives_a_traceback(read, seed=0, count=400):
    draw, accepted = random.Random(seed), 0
    for text, keys in draw.choices(SAMPLES, k=count):
        for _ in range(draw.randint(1, 3)):
            at, insert = draw.randrange(len(text)), draw.choices(INSERTS, k=draw.randint(0, 2))
            text = text[:at] + "".join(insert) + text[at + draw.choice([0, 1, 1, 3, 12]) :]
        try:
            data = read(text, **keys)
        except InputError as error:
            assert str(error).replace("\n", "").isprintable()
            continue
        value = np.where(data.is_flux, data.flux_ujy, data.mag)
        error = np.where(data.is_flux, data.flux_error_ujy, data.mag_error)
        assert np.isfinite([data.mjd, value]).all() and np.isfinite(error[~data.is_limit]).all()
        assert all(note.isprintable() for note in data.notes)
        accepted += 1
    assert count / 10 < accepted < count / 2


def test_unlabelled_seconds_do_not_pass_for_mjds(tmp_path):
    (path := tmp_path / "night.csv").write_text(
        "time,band,mag,mag_error\n58100,ps1::g,18,0.1\n64800,ps1::g,18.1,0.1\n"
    )
    with pytest.raises(InputError, match=r"line 3: time '64800' has no unit.*time_format"):
        read_photometry(path, trigger_time=58000)
    for form, last in (("seconds", 58000.75), ("mjd", 64800)):
        assert read_photometry(path, trigger_time=58000, time_format=form).mjd[1] == last
