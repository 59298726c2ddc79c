"""Real files, each against a reading by other means, or against another file of its event."""

import numpy as np
import pandas as pd
import pytest
from astropy.io import ascii as astropy_ascii
from astropy.time import Time
from numpy.testing import assert_allclose, assert_array_equal

from askance.errors import InputError
from askance.lightcurve.photometry_file import read_photometry

MERGER = 57982.52852
XRT = "X-ray-0.3-10keV"


@pytest.fixture
def find(shared):
    def find(prefix):
        (path,) = (shared / "data" / "photometry").glob(f"{prefix}*")
        return path

    return find


def same(actual, expected, within=1e-9):
    assert_allclose(actual, np.asarray(expected, float), rtol=1e-12, atol=within)


@pytest.mark.parametrize(
    ("prefix", "keys"),
    [
        ("gw17", "trigger_time"),
        ("oac", "magnitude_system band_names"),
        ("redback_GRB", "trigger_time single_band"),
        ("redback_grb", "time_format flux_unit"),
        ("sky", "limit_sigma"),
        ("swift", "single_band flux_unit"),
        ("wide", "magnitude_system limit_error"),
    ],
)
def test_an_ambiguous_file_names_every_key_that_it_needs(find, prefix, keys):
    with pytest.raises(InputError) as refusal:
        read_photometry(find(prefix))
    assert all(f"`photometry.{key}" in str(refusal.value) for key in keys.split())


@pytest.mark.parametrize(
    "prefix", ["fiesta_AT", "fiesta_GRB", "nmma_AT2017gfo.", "nmma_AT2017gfo_", "nmma_ZTF"]
)
def test_nmma_and_fiesta(find, prefix):
    time, band, mag, error = np.loadtxt(find(prefix), str, unpack=True)
    data = read_photometry(find(prefix))
    assert_allclose(data.mjd, Time(time).mjd, rtol=0, atol=1e-10)
    assert_array_equal(data.band, band)
    assert_array_equal(data.mag, mag.astype(float))
    assert_array_equal(np.where(data.is_limit, np.inf, data.mag_error), error.astype(float))


def test_the_wide_table_is_nmmas(find):
    names = {x: f"ps1::{x}" for x in "grizy"} | {"U": "sdssu", "K_s": "2massks"}
    names |= {"J": "2massj", "H": "2massh"}
    wide = read_photometry(find("wide"), magnitude_system="AB", limit_error=9999, band_names=names)
    nmma = read_photometry(find("nmma_AT2017gfo."))
    wide, nmma = (x.select(np.lexsort((x.mjd, x.band))) for x in (wide, nmma))
    assert_array_equal([wide.band, wide.is_limit], [nmma.band, nmma.is_limit])
    same(wide.mjd, nmma.mjd)
    # The two files differ in nine of their K magnitudes.
    is_k, k = wide.band == "2massks", np.loadtxt(find("wide"))[:, -2:]
    for column, own in zip(("mag", "mag_error"), k[~np.isnan(k[:, 0])].T, strict=True):
        same(getattr(wide, column)[~is_k], getattr(nmma, column)[~is_k])
        same(getattr(wide, column)[is_k], own)


def test_fritz(find):
    data, table = read_photometry(find("fritz")), pd.read_csv(find("fritz"))
    same([data.mjd, data.mag, data.mag_error], table[["mjd", "mag", "magerr"]].T)
    same(2.5 / np.log(10) / data.mag_error, table.snr)
    assert_array_equal(data.band, table["filter"])


def test_skyportal_agrees_with_nmmas_file_of_the_event(find):
    data, table = read_photometry(find("sky"), limit_sigma=5), pd.read_csv(find("sky"))
    assert_array_equal(data.is_limit, table.flux.isna())
    same(data.mag[data.is_limit], 23.9 - 2.5 * np.log10(5 * table.fluxerr[data.is_limit]))
    nmma = read_photometry(find("nmma_ZTF"))
    twins = [np.abs(nmma.mjd - mjd).argmin() for mjd in data.mjd[data.is_flux]]
    same(23.9 - 2.5 * np.log10(data.flux_ujy[data.is_flux]), nmma.mag[twins], within=0.02)


@pytest.mark.parametrize(("prefix", "reader"), [("ztfrest", pd.read_csv), ("xlsx", pd.read_excel)])
def test_ztfrest(find, prefix, reader):
    data, table = read_photometry(find(prefix)), reader(find(prefix))
    assert_array_equal(data.is_limit, table.mag == 99)
    same(data.mjd, Time(table.jd, format="jd").mjd)
    same(data.mag, table.mag.where(table.mag < 99, table.limmag))
    same(data.mag_error, table.mag_unc.where(table.mag < 99))
    assert_array_equal(data.band, table["filter"])


def test_ztf_forced_photometry(find):
    rows = [x.split() for x in find("ztf_").read_text().splitlines() if x[:2].strip().isdigit()]
    zero_point, jd, counts, noise = np.array(rows)[:, [20, 22, 24, 25]].astype(float).T
    data, microjanskys = read_photometry(find("ztf_")), 3630.780548e6 * 10 ** (-0.4 * zero_point)
    assert_allclose([data.flux_ujy, data.flux_error_ujy], np.array([counts, noise]) * microjanskys)
    same(data.mjd, jd - 2400000.5)
    assert data.band.tolist() == [row[4] for row in rows] and (data.flux_ujy < 0).any()


def test_atlas_forced_photometry(find):
    mjd, mag, _, flux, noise, band = np.loadtxt(find("atlas"), str, skiprows=1, usecols=range(6)).T
    data = read_photometry(find("atlas"))
    same([data.mjd, data.flux_ujy, data.flux_error_ujy], [mjd, flux, noise])
    assert data.band.tolist() == [f"atlas{letter}" for letter in band]
    mag = mag.astype(float)
    assert_allclose(data.flux_ujy, np.sign(mag) * 10 ** (0.4 * (23.9 - abs(mag))), 0.002, 1)


def test_redback_and_the_open_catalogue(find):
    redback, table = read_photometry(find("redback_at")), pd.read_csv(find("redback_at"))
    same([redback.mjd, redback.mag_error], [table.time, table.e_magnitude])
    same(redback.mag, 16.4 - 2.5 * np.log10(table["flux_density(mjy)"]), within=1e-3)
    names = {"V": "bessellv", "R": "bessellr", "I": "besselli"}
    data = read_photometry(find("oac"), magnitude_system="AB", band_names=names)
    table = pd.read_csv(find("oac"))
    offset = table.band.map({"V": 0.02, "R": 0.21, "I": 0.45}).where(table.system == "Vega", 0)
    same(data.mag, table.magnitude + offset, within=0.02)
    same(data.mag[offset == 0], table.magnitude[offset == 0])
    same([data.mjd, data.mag_error], [table.time, table.e_magnitude])
    assert ((data.band == "r").sum(), (data.band == "bessellr").sum()) == (88, 26)


def test_the_two_files_from_swift_agree(find):
    trigger = Time("2007-08-09T19:22:17.376").mjd
    raw = read_photometry(find("swift"), single_band=XRT, flux_unit="erg/s/cm2")
    csv = read_photometry(find("redback_GRB"), single_band=XRT, trigger_time=trigger)
    seconds, flux, error = np.loadtxt(find("redback_GRB"), delimiter=",", skiprows=1).T[[0, 3, 4]]
    for data in (raw, csv):
        assert_allclose((data.mjd - trigger) * 86400, seconds, atol=1e-5)
        assert_allclose(
            [data.flux_ujy, data.flux_error_ujy], np.array([flux, error]) / 2.34545e-11, 1e-5
        )


def test_the_afterglow_of_gw170817(find):
    data, table = (
        read_photometry(find("gw17"), trigger_time=MERGER),
        astropy_ascii.read(find("gw17")),
    )
    assert_array_equal(data.is_limit, table["FluxDErr"] == -9)
    same(data.mjd - MERGER, table["T"])
    flux = np.where(data.is_limit, 10 ** (0.4 * (23.9 - data.mag)), data.flux_ujy)
    same(flux, table["FluxD"])
    same(data.flux_error_ujy[data.is_flux], table["FluxDErr"][data.is_flux])
    assert set(data.limit_sigma[data.is_limit]) == {3}
    for hertz, name in {
        3e9: "radio-3GHz",
        5.06e14: "optical-506THz",
        2.41e17: "X-ray-0.996696keV",
    }.items():
        assert_array_equal(data.band == name, table["Freq"] == hertz)


def test_redbacks_afterglow_agrees_with_fiestas(find):
    data = read_photometry(
        find("redback_grb"), trigger_time=MERGER, time_format="days", flux_unit="mJy"
    )
    days, flux, _, error = np.loadtxt(find("redback_grb"), delimiter=",", skiprows=1).T
    same([data.mjd - MERGER, data.flux_ujy, data.flux_error_ujy], [days, 1e3 * flux, 1e3 * error])
    fiesta = read_photometry(find("fiesta_GRB"))
    data, fiesta = (x.select(x.band == "radio-6GHz") for x in (data, fiesta))
    same(np.sort(23.9 - 2.5 * np.log10(data.flux_ujy)), np.sort(fiesta.mag), within=1e-3)
    same(np.sort(data.mjd), np.sort(fiesta.mjd), within=1e-3)


def test_the_aas_table(find):
    rows = [x.split() for x in find("aas").read_text().splitlines() if x.startswith("2458")]
    jd, _, _, band, mag, error = np.array(rows).T
    data = read_photometry(find("aas"))
    same([data.mjd + 2400000.5, data.mag, data.mag_error], [jd, mag, error])
    assert_array_equal(data.band, band)
    distinct = {(float(row[0]), *row[3:]) for row in rows}
    assert len(read_photometry(find("aas"), repeats="drop")) == len(distinct) < len(rows)
