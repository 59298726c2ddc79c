import re
import socket
import subprocess
import sys
from itertools import filterfalse

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import askance
from askance.errors import InputError
from askance.lightcurve.band_curves import SHIPPED, shipped_curve, vega_spectrum
from askance.lightcurve.bands import Band, canonical_band_name, load_band, read_band_curve

LIGHT = 2.99792458e18  # Angstrom / s


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    from sncosmo.bandpasses import _BANDPASSES

    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: pytest.fail("went to the network"))
    monkeypatch.setenv("SNCOSMO_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(_BANDPASSES, "_instances", {})
    load_band.cache_clear()
    yield tmp_path
    load_band.cache_clear()


@pytest.fixture
def filled_cache(monkeypatch, shared):
    import sncosmo

    folder = str(shared / "data" / "sncosmo")
    monkeypatch.setenv("SNCOSMO_DATA_DIR", folder)
    monkeypatch.setattr(sncosmo.builtins, "DATADIR", sncosmo.utils.DataMirror(folder, ""))


def blackbody(wavelength, temperature):
    return wavelength**-3 / np.expm1(1.4388e8 / wavelength / temperature)


def excess_over_sncosmo(name, temperature):
    import sncosmo

    band, wavelength = load_band(name), np.geomspace(1000, 60000, 8000)
    f_lambda = blackbody(wavelength, temperature) * LIGHT / wavelength**2
    theirs = sncosmo.Spectrum(wavelength, f_lambda).bandmag(name, "ab")
    ours = -2.5 * np.log10(band.weight @ blackbody(band.wavelength, temperature) / 3631e-23)
    return ours - theirs


# The rest of what is shipped has no curve in the cache to be held against.
NOT_CACHED = re.compile(r"vista.*|uvf.*|f[123]\d\dw|f814w")


@pytest.mark.parametrize(
    "name", [*filterfalse(NOT_CACHED.fullmatch, SHIPPED), "ztfg", "ztf::r", "atlaso", "f444w"]
)
def test_magnitudes_of_blackbodies_match_sncosmo(name, filled_cache):
    tolerance = 0.007 if name.startswith(("2mass", "sdssu")) else 1e-3
    tolerance = 0.004 if name.startswith("uvot") else tolerance
    for temperature in (5000, 30000) if name == "sdssu" else (2500, 5000, 30000):
        assert abs(excess_over_sncosmo(name, temperature)) < tolerance


@pytest.mark.parametrize(
    ("name", "published"),
    [
        # Blanton and Roweis 2007, table 1
        *zip(["bessellux", "bessellb", "bessellv"], [0.79, -0.09, 0.02], strict=True),
        *zip(["bessellr", "besselli"], [0.21, 0.45], strict=True),
        *zip(["2massj", "2massh", "2massks"], [0.91, 1.39, 1.85], strict=True),
        # Breeveld et al. 2011, table 1
        *zip(["uvot::v", "uvot::b", "uvot::u"], [-0.01, -0.13, 1.02], strict=True),
        *zip(["uvot::uvw1", "uvot::uvm2", "uvot::uvw2"], [1.51, 1.69, 1.73], strict=True),
    ],
)
def test_vega_has_its_published_ab_magnitudes(name, published, request):
    if name not in SHIPPED:
        request.getfixturevalue("filled_cache")
    assert load_band(name).vega_magnitude == pytest.approx(published, abs=0.035)


@pytest.mark.parametrize("name", ["bessellb", "2massks", "uvot::uvw2", "f160w"])
def test_vega_matches_a_fine_integral(name):
    import sncosmo

    curve = shipped_curve(name)
    theirs = sncosmo.Spectrum(*vega_spectrum()).bandmag(sncosmo.Bandpass(*curve[:2]), "ab")
    assert load_band(name).vega_magnitude == pytest.approx(theirs, abs=0.002)


def test_bessell_is_converted_from_energy_to_photons():
    assert abs(excess_over_sncosmo("bessellb", 2500)) < 1e-3


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_bands_need_no_cache(name):
    band = load_band(name)
    assert not band.source.startswith("sncosmo")
    assert len(band.weight) <= 256
    assert (band.weight > 0).all() and (np.diff(band.wavelength) > 0).all()
    assert band.weight.sum() == pytest.approx(1, abs=1e-14)


def test_shipped_bands_import_nothing_heavy():
    script = (
        "import sys; from askance.lightcurve.bands import load_band; load_band('ps1::g');"
        "assert not {'sncosmo', 'speclite'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_cache_does_not_change_a_shipped_band(empty_cache):
    (empty_cache / "bandpasses/ps1").mkdir(parents=True)
    (empty_cache / "bandpasses/ps1/ps1_g.dat").write_text("900 1\n950 1\n")
    assert load_band("ps1::g").effective_wavelength == pytest.approx(4814, abs=1)


@pytest.mark.parametrize("name", ["ztfg", "atlasc", "uvot::u"])
def test_curves_that_no_dependency_ships_come_from_the_cache(name):
    with pytest.raises(InputError, match="not in sncosmo's cache"):
        load_band(name)


def test_a_miss_says_how_to_fill_the_cache(empty_cache):
    with pytest.raises(InputError, match=r"(?s)get_bandpass\('gotob'\).*SNCOSMO_DATA_DIR"):
        load_band("gotob")
    assert not list(empty_cache.iterdir())
    (empty_cache / "bandpasses/goto").mkdir(parents=True)
    (empty_cache / "bandpasses/goto/goto.B").write_text("4000 1\n9000 1\n")
    assert load_band("gotob").effective_wavelength == pytest.approx(6000, rel=1e-4)


def test_a_fit_names_every_missing_band_where_the_data_have_it(empty_cache):
    data = askance.Photometry.from_arrays([1, 2], ["ztfg", "ztfr"], mag=20, mag_error=0.1)
    smooth = {"collective": {"time_nodes": 1, "prior": "Uniform(0.3, 2)", "correlation": True}}
    with pytest.raises(InputError, match=r"(?s)^row 1: band 'ztfg'.*without a curve: ztfr\.$"):
        askance.photometry_problem(data, "kasen2017", {}, trigger_time=0, systematics=smooth)


@pytest.mark.parametrize("content", ["", "<html>not found</html>"])
def test_a_damaged_cache_is_named(empty_cache, content):
    (empty_cache / "bandpasses/goto").mkdir(parents=True)
    (empty_cache / "bandpasses/goto/goto.B").write_text(content)
    with pytest.raises(InputError, match="cannot read its cached curve"):
        load_band("gotob")


@given(low=st.floats(1000, 1e5), ratio=st.floats(1.01, 3), slope=st.floats(0.1, 6))
def test_a_power_law_through_a_top_hat(low, ratio, slope):
    band = Band.from_curve("top hat", [low, low * ratio], [1, 1])
    exact = (ratio**slope - 1) / (slope * np.log(ratio))
    assert band.weight @ (band.wavelength / low) ** slope == pytest.approx(exact, rel=1e-4)


def test_single_frequencies():
    assert LIGHT / load_band("radio-650MHz").wavelength == pytest.approx([6.5e8])
    assert LIGHT / load_band("radio-1.4GHz").wavelength == pytest.approx([1.4e9])
    assert LIGHT / load_band("optical-506THz").wavelength == pytest.approx([5.06e14])
    assert LIGHT / load_band("X-ray-2keV").wavelength == pytest.approx([2 * 2.417989e17])


def test_an_x_ray_range_is_energy_flux_over_bandwidth():
    band = load_band("X-ray-0.3-10keV")
    kev = 12.39842 / band.wavelength
    assert band.weight @ kev**-0.6 == pytest.approx((10**0.4 - 0.3**0.4) / 0.4 / 9.7, rel=1e-4)


def test_canonical_names_agree_with_sncosmo():
    from sncosmo.bandpasses import _BANDPASSES

    loaders = {name: loader for (name, _), loader in _BANDPASSES._loaders.items()}
    first_name = {id(loader): name for name, loader in reversed(loaders.items())}
    for name, loader in loaders.items():
        assert canonical_band_name(name.upper()) == first_name[id(loader)]


@pytest.mark.parametrize(
    ("name", "canonical"),
    [
        ("radio-3000MHz", "radio-3GHz"),
        ("Radio-3.0ghz", "radio-3GHz"),
        ("x-ray-.30-10.0KEV", "X-ray-0.3-10keV"),
        ("R", "R"),
        ("ZTF_g", "ztfg"),
        ("Swope_R", "Swope_R"),
    ],
)
def test_canonical_names(name, canonical):
    assert canonical_band_name(name) == canonical
    assert load_band("SDSS::g").name == "SDSS::g"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("g", r"ambiguous.*photometry.band_names: \{g: ps1::g\}"),
        ("R", r"ambiguous.*\{R: bessellr\}"),
        ("Ks", "ambiguous"),
        ("ps1:g", "Did you mean 'ps1::g'"),
        ("", "unknown band"),
        ("radio-0GHz", "above zero"),
        ("radio-3", "radio-3GHz"),
        ("X-ray-10-0.3keV", "the lower first"),
    ],
)
def test_bad_names(name, message):
    with pytest.raises(InputError, match=message):
        load_band(name)


@pytest.mark.parametrize(
    "text",
    [
        "4000 1\n9000 1\n",
        "4000, 1\n9000, 1\n",
        "9000\t80\r\n4000\t80\r\n",
        "\ufeffwavelength_nm,T\n400,1\n900,1",
        "# a 500 nm wide filter\n4000 1\n9000 1\n",
        "My filter\n\nlambda (µm);T\n0,4;0,5\n0,9;0,5\n",
    ],
)
def test_a_users_curve(tmp_path, text):
    (tmp_path / "curve").write_bytes(text.encode())
    band = read_band_curve("mine", tmp_path / "curve")
    assert band.effective_wavelength == pytest.approx(6000, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("400 1\n900 1\n", "State the unit"),
        ("2000 0\n2150 1\n2300 0\n", "State the unit"),
        ("frequency T\n4000 1\n9000 1\n", "line 1.*unit of wavelength"),
        ("# nm\n0 400\n1 500\n0.1 600\n", "in order"),
        ("4000 1\n5000 -0.5\n", "negative"),
        ("4000 0\n5000 0\n", "above zero"),
        ("4000 1 1\n5000 1 1\n", "line.*expected 2 cells"),
        ("40O0 1\n5000 1\n6000 1\n", "line 1.*not a number"),
        ("4000 1\n5000 nan\n", "line 2.*missing"),
        ("", "no curve"),
    ],
)
def test_bad_curves(tmp_path, text, message):
    (tmp_path / "curve").write_text(text)
    with pytest.raises(InputError, match=f"curve: .*{message}"):
        read_band_curve("mine", tmp_path / "curve")
