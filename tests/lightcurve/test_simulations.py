"""One cooling blackbody, written in every format and unit, must come back as its closed form."""

import itertools
import shutil

import h5py
import numpy as np
import pytest
from astropy import units as u

from askance.errors import InputError
from askance.lightcurve.simulations import screening
from askance.lightcurve.simulations.file_names import named_values
from askance.lightcurve.simulations.formats import read_files
from askance.lightcurve.simulations.grid import Options
from askance.parallel import Pool
from askance.run.train.light_curves.sources import library_of
from askance.run.train.light_curves.spec import LightCurveSpec
from askance.run.train.simulator import Job
from askance.surrogate.simulator_runs import Runs

C, H, K, PARSEC = 2.99792458e10, 6.62607015e-27, 1.380649e-16, 3.0856775814913674e18
AB, SPHERE = 10 ** (-48.6 / 2.5), 4 * np.pi * (10 * PARSEC) ** 2
POINTS = np.array(list(itertools.product([0.01, 0.02, 0.04, 0.08], [0.1, 0.2, 0.3])))
TIMES = np.array([0.5, 1.0, 1.5, 2.0])
EDGES = np.linspace(5000, 5600, 7)
CENTRES = (EDGES[1:] + EDGES[:-1]) / 2
BANDS = {"radio-600000GHz": C / 6e6, "radio-300000GHz": C / 3e6}


def l_nu(mej, vej, time=TIMES, wavelength=CENTRES, cosine=0.0):
    """In erg/s/Hz, as (times, wavelengths). The pole is twice as bright as the equator."""
    time, nu = np.asarray(time)[:, None], C * 1e8 / np.asarray(wavelength)
    planck = 2 * H * nu**3 / C**2 / np.expm1(H * nu / (K * 2e4 * mej**0.25 / time**0.5))
    return 4 * np.pi**2 * (vej * C * time * 86400) ** 2 * planck * (1 + cosine)


def truth(points=POINTS, **where):
    return np.array([l_nu(*point, **where) for point in points]) / SPHERE / AB


def magnitudes(mej, vej):
    return -2.5 * np.log10(truth([(mej, vej)], wavelength=list(BANDS.values()))[0])


def everything(library):
    return library.read(np.arange(len(library)))


def assert_blackbody(library, rtol=1e-6, points=None, **where):
    points = library.parameters if points is None else points
    np.testing.assert_allclose(library.times, TIMES, rtol=1e-6)
    np.testing.assert_allclose(everything(library), truth(points, **where), rtol=rtol)


@pytest.fixture
def load(tmp_path):
    def load(simulations=None, **keys):
        job = Job(tmp_path, tmp_path / "runs", Pool(workers=0), lambda text: None)
        library, load.findings = library_of(LightCurveSpec(simulations=simulations, **keys), job)
        return library

    return load


@pytest.mark.parametrize(
    ("masses", "parameters", "is_advised"),
    [
        ([0.001, 0.003, 0.01, 0.1], {}, True),
        ([0.001, 0.003, 0.01, 0.1], {"log10_mej": "log10(mej)"}, False),
        ([0.001, 0.03, 0.06, 0.1], {}, False),
    ],
)
def test_an_axis_spaced_by_factors_asks_for_its_logarithm(
    load, tmp_path, masses, parameters, is_advised
):
    write_layout(tmp_path / "grid.h5", np.array([*itertools.product(masses, [0.1, 0.2, 0.3])]))
    load("grid.h5", parameters=parameters)
    advice = "`parameters: {log10_mej: log10(mej)}`"
    assert [advice in x.text for x in load.findings] == [True] * is_advised


def write_layout(path, points=POINTS, names=("mej", "vej"), axes=None, **datasets):
    """Each dataset is its values and its units, or None to leave it out."""
    usual = {"times": (TIMES, "day"), "wavelengths": (CENTRES, "Angstrom")}
    if not datasets.keys() & {"L_lambda", "F_nu", "F_lambda", "magnitudes"}:
        usual["L_nu"] = (truth(points[:, :2]) * AB * SPHERE, "erg/s/Hz")
    with h5py.File(path, "w") as file:
        file.create_dataset("parameters", data=points).attrs["names"] = names
        for name, entry in (usual | datasets).items():
            if entry:
                data = file.create_dataset(name, data=entry[0])
                data.attrs.update({"units": entry[1]} if entry[1] else {})
                data.attrs.update({"axes": axes} if axes and data.ndim == 3 else {})
    return path.name


F_NU = truth() * AB
F_LAMBDA = F_NU * C * 1e8 / CENTRES**2


@pytest.mark.parametrize(
    "datasets",
    [
        {},
        {"L_lambda": (F_LAMBDA * SPHERE * 1e-6, "W/nm"), "times": (TIMES * 86400, "s")},
        {"F_nu": (F_NU * 1e29 / 4e6**2, "uJy at 40 Mpc"), "wavelengths": (CENTRES / 1e4, "um")},
        {"F_nu": (np.log10(F_NU * 1e26), "log10(mJy) at 10pc")},
        {"F_lambda": (F_LAMBDA, "ergs/s/cm^2/A at 10 pc")},
        {"magnitudes": (-2.5 * np.log10(F_NU) - 48.6 + 25, "AB mag at 1 Mpc")},
        {"F_nu": (F_NU.transpose(2, 0, 1) * 1e23, "Jy at 10 pc"), "axes": "wavelength,model,time"},
        {
            "F_lambda": (F_LAMBDA[:, ::-1, ::-1], "erg s-1 cm-2 Angstrom-1 at 10 pc"),
            "times": (TIMES[::-1] * 24, "hours"),
            "wavelengths": (C * 1e8 / CENTRES[::-1], "Hz"),
        },
    ],
)
def test_the_layout_in_any_units(load, tmp_path, datasets):
    library = load(write_layout(tmp_path / "a.h5", **datasets))
    assert (library.names, library.angle, load.findings) == (("mej", "vej"), None, [])
    np.testing.assert_allclose(library.wavelengths, CENTRES)
    assert_blackbody(library)


def test_bins_conserve_flux_and_early_times_are_dropped(load, tmp_path):
    edges, flux = np.array([1000.0, 3000, 9000]), np.ones((12, 3, 2))
    flux[:, 0] = np.nan
    name = write_layout(
        tmp_path / "a.h5",
        times=([0, 1, 2], "d"),
        wavelength_edges=(edges, "AA"),
        F_lambda=(flux, "erg/s/cm2/AA at 10 pc"),
    )
    library = load(name)
    assert library.times.tolist() == [1, 2]
    np.testing.assert_allclose(everything(library) * AB @ -np.diff(C * 1e8 / edges), 8000, 1e-6)


def test_arrays_with_units(load):
    arrays = {"parameters": {"mej": POINTS[:, 0], "vej": POINTS[:, 1]}, "times": TIMES * u.day}
    arrays |= {"wavelengths": CENTRES / 10 * u.nm, "L_nu": F_NU * SPHERE * u.erg / u.s / u.Hz}
    assert_blackbody(load(arrays))


def test_a_large_library_is_read_from_its_files(load, tmp_path, monkeypatch):
    monkeypatch.setattr(screening, "_VALUES_KEPT", 0)
    monkeypatch.setattr(screening, "_VALUES_A_BLOCK", 100)
    write_layout(tmp_path / "a.h5", POINTS[:5])
    write_layout(tmp_path / "b.h5", POINTS[5:])
    rows = np.array([0, 2, 3, 4, 5, 9, 11])
    np.testing.assert_allclose(load("*.h5").read(rows), truth()[rows], 1e-6)


def test_formulas_angles_and_constants(load, tmp_path):
    points = np.array([(*x, cosine, 7) for x in POINTS for cosine in (0, 0.5)])
    name = write_layout(tmp_path / "a.h5", points, ("mej", "vej", "cos_theta", "seed"))
    library = load(name, parameters={"log10_mej": "log10(mej)"})
    assert (
        library.names == ("log10_mej", "vej", "inclination_EM") and "seed = 7" in library.notes[0]
    )
    np.testing.assert_allclose(library.parameters[:2], [[-2, 0.1, np.pi / 2], [-2, 0.1, np.pi / 3]])
    assert library.angle == "inclination_EM"
    assert library.simulation.tolist() == np.repeat(range(12), 2).tolist()
    assert load(name, parameters={"mu": "cos_theta"}).angle == "mu"
    with pytest.raises(InputError, match="too few simulations: 8"):
        load(name, viewing_angle="vej")


def test_an_angle_in_degrees_is_converted_or_refused(load, tmp_path):
    points = np.array([(*x, angle) for x in POINTS for angle in (0, 60)])
    name = write_layout(tmp_path / "a.h5", points, ("mej", "vej", "inclination_EM"))
    with pytest.raises(InputError, match="must be in radians"):
        load(name)
    with h5py.File(tmp_path / name, "a") as file:
        file["parameters"].attrs["units"] = ["Msun", "", "deg"]
    assert load(name).parameters[1, 2] == pytest.approx(np.pi / 3)


def spoilt(value, points=POINTS):
    flux = truth(points) * AB * SPHERE
    flux[3, 1, 2] = value
    return flux, "erg/s/Hz"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"L_nu": spoilt(np.nan)}, "row 3: the flux is NaN at 1 days and 5250 Angstrom"),
        ({"L_nu": spoilt(-1e20)}, "row 3: the flux is negative"),
        ({"times": (TIMES, None)}, "units: {times: day}"),
        ({"L_nu": (F_NU, None)}, "units: {flux: erg/s/Hz}"),
        ({"L_nu": (F_NU, "erg/s/Angstrom")}, "cannot be the units"),
        ({"F_nu": (F_NU, "mJy")}, "need the distance"),
        ({"magnitudes": (F_NU, "Vega at 10 pc")}, "cannot be the units"),
        ({"L_nu": (F_NU.transpose(0, 2, 1), "erg/s/Hz")}, "attribute `axes`"),
        ({"times": (np.outer(np.arange(12) // 7 + 1, TIMES), "d")}, "ragged: row 7"),
        ({"times": ([1, 2, 2, 3], "d")}, "more than once"),
        ({"points": POINTS[[*range(12), 4]]}, "repeated .*row 4; .*row 12"),
        ({"points": POINTS[:11]}, "too few simulations: 11"),
        ({"names": ("mej", "redshift")}, "belongs to the observer"),
        ({"names": ("mej", "v ej")}, "cannot name a parameter"),
        ({"names": ("mej",)}, "attribute `names`"),
    ],
)
def test_bad_layouts_are_refused_by_name(load, tmp_path, changes, message):
    with pytest.raises(InputError, match=rf"a\.h5.*{message}"):
        load(write_layout(tmp_path / "a.h5", **changes))


def test_the_spec_supplies_units_and_odd_ones_are_flagged(load, tmp_path):
    name = write_layout(tmp_path / "a.h5", F_nu=(F_NU * 1e26, None))
    assert_blackbody(load(name, units={"flux": "mJy at 10 pc"}))
    load(name, units={"flux": "nJy at 1 pc"})
    assert "Check the units" in load.findings[0].text


def test_invalid_and_dark_rows_are_named_and_left_out(load, tmp_path):
    points = np.r_[POINTS, [[0.1, 0.1], [0.1, 0.2]]]
    flux, unit = spoilt(np.nan, points)
    flux[5] = 0
    library = load(write_layout(tmp_path / "a.h5", points, L_nu=(flux, unit)), drop_invalid=True)
    assert [x.text[-6:] for x in load.findings] == ["row 3.", "row 5."] and len(library) == 12
    assert_blackbody(library)


def test_damaged_linked_huge_and_ragged_files(load, tmp_path):
    path = tmp_path / write_layout(tmp_path / "a.h5")
    (tmp_path / "cut.h5").write_bytes(path.read_bytes()[:-500])
    (tmp_path / "empty.h5").touch()
    write_layout(tmp_path / "late.h5", times=(TIMES + 0.1, "d"))
    with h5py.File(tmp_path / write_layout(tmp_path / "link.h5", L_nu=None), "a") as file:
        file["L_nu"] = h5py.ExternalLink("a.h5", "L_nu")
    with h5py.File(tmp_path / write_layout(tmp_path / "huge.h5"), "a") as file:
        del file["parameters"]
        file.create_dataset("parameters", (10**9, 2), float, chunks=True).attrs["names"] = "a,b"
    faults = {"cut": "cut short", "empty": "is empty", "late": "ragged", "link": "links are not"}
    for name, message in (faults | {"huge": "over the limit", "absent": "no files"}).items():
        with pytest.raises(InputError, match=rf"{name}\.h5.*{message}"):
            load(["a.h5", f"{name}.h5"])


def write_possis(folder):
    for mej, vej in POINTS:
        blocks = [l_nu(mej, vej, cosine=x) / SPHERE * C * 1e8 / CENTRES**2 for x in (0, 0.5, 1)]
        path = folder / f"nsns_nph1.0e+06_mejdyn{mej:.3f}_mejwind{vej:.3f}_phi30.txt"
        table = np.column_stack([np.tile(CENTRES, 3), np.hstack(blocks).T])
        np.savetxt(path, table, "%.6e", header="3 \n6 \n4 0.25 2.25 ", comments="")
    return path


def test_possis(load, tmp_path):
    write_possis(tmp_path)
    (tmp_path / "README.txt").write_text("The time and the flux")
    library = load(".")
    assert library.names == ("log10_mej_dyn", "log10_mej_wind", "inclination_EM")
    np.testing.assert_allclose(library.wavelength_edges, EDGES)
    np.testing.assert_allclose(library.times, TIMES)
    expected = truth(10 ** library.parameters[:, :2])
    expected *= 1 + np.cos(library.parameters[:, 2, None, None])
    np.testing.assert_allclose(everything(library), expected, 2e-4)
    assert len(set(library.simulation)) == 12
    assert load(".", time_spacing="log").times[0] == pytest.approx(0.25 * 9 ** (1 / 8))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:-30], "line 21: the grid is ragged or cut short"),
        (lambda text: text[:-6], "line 21: the last number is cut short"),
        (lambda text: text[: text.rindex("5.55")], "has 17 lines"),
        (lambda text: text.replace("2.25", "4.25", 1), "ragged"),
        (lambda text: text[:-5] + "x\n", "line 21: .* is not a number"),
    ],
)
def test_bad_possis(load, tmp_path, spoil, message):
    path = write_possis(tmp_path)
    path.write_text(spoil(path.read_text()))
    with pytest.raises(InputError, match=rf"0\.080_mejwind0\.300_phi30\.txt.*{message}"):
        load(".")


@pytest.mark.parametrize("cosines", [[1.0], [0.25, 0.75]])
def test_kasen_is_rebinned_conserving_flux(load, tmp_path, cosines):
    nu = np.geomspace(3e13, 6e15, 1500)
    for mej, vej in POINTS:
        with h5py.File(tmp_path / f"knova_d1_n10_m{mej}_vk{vej}_Xlan1e-4.5.h5", "w") as file:
            spectra = [l_nu(mej, vej, TIMES, C * 1e8 / nu, cosine) for cosine in cosines]
            file.update(time=TIMES * 86400, nu=nu, mu=cosines, Lnu=np.stack(spectra, -1).squeeze())
    library = load(".")
    assert library.names[:2] == ("log10_mej", "log10_vej") and "Xlan = -4.5" in str(library.notes)
    assert len(library.wavelength_edges) == 129
    # Stefan and Boltzmann: little of this spectrum lies outside the bins.
    total = everything(library)[0, -1] * AB * SPHERE @ -np.diff(C * 1e8 / library.wavelength_edges)
    area, temperature = 4 * np.pi * (0.1 * C * 2 * 86400) ** 2, 2e4 * 0.01**0.25 / 2**0.5
    assert total == pytest.approx(5.6704e-5 * area * temperature**4 * (1 + cosines[0]), rel=0.01)
    if cosines[1:]:
        np.testing.assert_allclose(np.cos(library.parameters[:2, 2]), cosines)
    narrow = load(".", wavelength_range=[4000, 8000]).wavelength_edges
    assert narrow[0] <= 4000 < narrow[1] and narrow[-2] < 8000 <= narrow[-1]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("knova_m0.03_Xlan1e-4.5_vs0.75.h5", {"m": 0.03, "Xlan": 10**-4.5, "vs": 0.75}),
        ("nph1.0e+06_mej0.01_T3.0e+03_aopac1.0_spec.txt", {"mej": 0.01, "T": 3000, "aopac": 1}),
        ("nsns_nph1.0e+06_mejdyn0.001_phi0_45.6.dat", {"mejdyn": 0.001, "phi": 0, "theta": 45.6}),
        ("nph1.0e+06_wind0.050-0.03.dat", {"mejwind": 0.05, "vej_wind": 0.03}),
        ("lc_log10_mej-2.5_vej_0.1_T0=5e3.csv", {"log10_mej": -2.5, "vej": 0.1, "T0": 5000}),
        ("lc_0.1_0.2.dat", None),
        ("run_17.dat", None),
        ("mej-0.01_vej-0.1.dat", None),
        ("m1_0.1.dat", {"m1": 0.1}),
        ("mej_dyn0.1_vej_dyn0.2.dat", None),
    ],
)
def test_file_names(tmp_path, name, values):
    if values:
        assert named_values(tmp_path / name, Options()) == pytest.approx(values)
    else:
        with pytest.raises(InputError, match="file_names"):
            named_values(tmp_path / name, Options())


def write_fiesta(path, y, stated="{'mej': (0.009, 0.08, 'uniform'), 'vej': (0, 1, 'uniform')}"):
    with h5py.File(path, "w") as file:
        file.update(times=TIMES, nus=C * 1e8 / CENTRES[::-1], parameter_names=["mej", "vej"])
        file["parameter_distributions"] = stated
        file.create_group("test")
        for group, rows in (
            ("train", np.s_[:8]),
            ("val", np.s_[8:10]),
            ("special_train/a", np.s_[10:]),
        ):
            file[f"{group}/X"], file[f"{group}/y"] = POINTS[rows], y[rows]
    return path.name


def test_fiesta(load, tmp_path):
    millijansky = F_NU.transpose(0, 2, 1)[:, ::-1] * 1e26
    library = load(write_fiesta(tmp_path / "new.h5", np.log10(millijansky)))
    assert_blackbody(library, points=POINTS)
    assert library.domain == {"mej": (0.009, 0.08), "vej": (0.1, 0.3)}
    old = write_fiesta(tmp_path / "old.h5", np.log(millijansky).reshape(12, -1), "{'a': (f(), 1)}")
    with pytest.raises(InputError, match=r"old\.h5.*which logarithm"):
        load(old)
    assert_blackbody(load(old, units={"flux": "ln mJy at 10 pc"}))


def test_a_folder_of_light_curves(load, tmp_path):
    for mej, vej in POINTS:
        table = np.column_stack([TIMES, magnitudes(mej, vej)[:, ::-1], np.full(4, np.inf)])
        np.savetxt(tmp_path / f"lc_{mej}_{vej}.dat", table, header="t[days] J g u")
    keys = {"file_names": "lc_{mej}_{vej}.dat", "band_names": dict(zip("gJ", BANDS, strict=True))}
    with pytest.raises(InputError, match=r"'u' is ambiguous.*band_names"):
        load(".", **keys)
    library = load(".", bands=["J", "g"], **keys)
    assert library.bands == tuple(BANDS)
    assert_blackbody(library, wavelength=list(BANDS.values()))
    keys["band_names"]["u"] = "X-ray-1keV"
    assert not everything(load(".", **keys))[..., 0].any()


def test_nmma_light_curves_have_angles_in_degrees(load, tmp_path):
    for (mej, vej), theta in itertools.product(POINTS, (0, 60)):
        path = tmp_path / f"nph1.0e+06_mejdyn{mej}_mejwind{vej}_theta{theta:.2f}_dMpc0.dat"
        np.savetxt(path, np.c_[TIMES, magnitudes(mej, vej)], header=f"t[days] {' '.join(BANDS)} ")
    library = load(".")
    assert library.angle == "inclination_EM"
    np.testing.assert_allclose(library.parameters[1], [-2, -1, np.pi / 3])
    path.rename(str(path).replace("dMpc0", "dMpc40"))
    with pytest.raises(InputError, match=r"dMpc40.*absolute"):
        load(".")


def long_table(is_wide):
    lines = [f"id,mej,p,time (days),{','.join(BANDS) if is_wide else 'band,mag'}"]
    for run, (mej, vej) in enumerate(POINTS):
        for time, row in zip(TIMES, magnitudes(mej, vej), strict=True):
            ends = [row] if is_wide else zip(BANDS, row, strict=True)
            lines += [f"{run},{mej},{vej},{time},{a},{b}" for a, b in ends]
    return lines


@pytest.mark.parametrize("is_wide", [True, False])
def test_one_long_table_in_any_order(load, tmp_path, is_wide):
    header, *lines = long_table(is_wide)
    (tmp_path / "grid-2.csv").write_text(
        "\n".join([header, *np.random.default_rng(0).permutation(lines)])
    )
    library = load("grid-2.csv")
    assert library.names == ("mej", "p")
    assert_blackbody(library, wavelength=list(BANDS.values()))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x[:6] + x[7:], "line 6: the grid is ragged: this simulation lacks .* time 1"),
        (lambda x: [*x, x[1].replace("0.5", "0.7", 1)], "line 50: the grid is ragged"),
        (lambda x: [*x, x[1]], "line 50: a parameter point is repeated"),
        (lambda x: [x[0].replace(" (days)", ""), *x[1:]], "units: {times: day}"),
        (lambda x: [*x[:-1], x[-1].rpartition(",")[0] + ","], "line 46: the flux is NaN"),
    ],
)
def test_bad_tables(load, tmp_path, spoil, message):
    (tmp_path / "a.csv").write_text("\n".join(spoil(long_table(True))))
    with pytest.raises(InputError, match=rf"a\.csv.*{message}"):
        load("a.csv")


BOX = {"parameters": {"mej": [0.01, 0.1], "vej": [0.1, 0.3]}, "count": 24, "times": TIMES.tolist()}


def simulate(parameters, time, channels):
    if parameters["mej"] > 0.095:
        raise RuntimeError("too heavy")
    wavelength = [BANDS.get(channel, channel) for channel in channels]
    result = -2.5 * np.log10(truth([parameters.values()], time=time, wavelength=wavelength)[0])
    return result * (np.nan if parameters["vej"] < 0.11 else 1)


@pytest.mark.parametrize("channels", [{"wavelengths": CENTRES.tolist()}, {"bands": [*BANDS][::-1]}])
def test_a_simulator_loses_only_the_points_where_it_fails(load, channels):
    library = load(simulator=simulate, **BOX, **channels)
    assert 12 < len(library) < 23 and f"{24 - len(library)} points of 24" in load.findings[0].text
    assert library.domain == {"mej": (0.01, 0.1), "vej": (0.1, 0.3)}
    assert_blackbody(library, 1e-5, wavelength=[*BANDS.values()] if library.bands else CENTRES)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"simulator": lambda p, t, w: np.zeros((len(w), len(t)))}, r"returned shape \(6, 4\)"),
        ({"count": 11}, "too few"),
        ({"times": None}, "time_range"),
        ({"wavelengths": None}, "either `bands`"),
        ({"wavelengths": None, "bands": ["g"]}, "band_names"),
        ({"parameters": {"inclination_EM": [0, 90]}}, "radians"),
    ],
)
def test_bad_simulators_are_refused_with_no_run_kept(load, tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        load(**{"simulator": simulate, "wavelengths": CENTRES.tolist()} | BOX | keys)
    assert not (tmp_path / "runs").exists()


def test_runs_are_read_at_random(tmp_path):
    runs, field = Runs(tmp_path, 6), np.arange(42.0).reshape(7, 2, 3)
    for group in ([4, 0, 6], [5, 1, 3]):
        runs.add({run: {"other": np.ones(5), "x": field[run]} for run in group})
    runs.add({2: "failed"})
    wanted = np.array([0, 3, 4, 5])
    np.testing.assert_array_equal(runs.reader("x")(wanted), field[wanted])


def test_published_possis_agrees_with_the_rebinned_grid(load, shared):
    folder = shared / "data/grids"
    library = load(str(folder / "possis_bns_m1.h5"))
    assert (library.angle, len(set(library.simulation))) == ("inclination_EM", 50)
    native = read_files(["native/nph*"], folder, Options())
    rows = np.flatnonzero(np.isclose(library.parameters[:, :2], [0.05, 75]).all(axis=1))
    np.testing.assert_allclose(native.times, library.times)
    np.testing.assert_allclose(native.wavelength_edges, library.wavelength_edges)
    np.testing.assert_allclose(np.arccos(native.columns["cos_theta"]), library.parameters[rows, 2])
    np.testing.assert_allclose(native.read(np.arange(11)), library.read(rows), 1e-6, 1e-20)


def test_published_kasen_agrees_with_the_rebinned_grid(load, shared, tmp_path):
    (path,) = (shared / "data/grids/native").glob("knova*")
    for mass in range(30, 42):
        shutil.copy(path, tmp_path / path.name.replace("0.030", f"0.0{mass}"))
    native = load(".", wavelength_range=[1400, 56000])
    grid = load(str(shared / "data/grids/kasen2017_grid.h5"))
    row = np.flatnonzero(np.isclose(grid.parameters, [0.03, 0.2, -4]).all(axis=1))
    np.testing.assert_allclose(native.times, grid.times, 1e-5)

    def bluer_than(library, rows, limits):
        edges = library.wavelength_edges
        total = np.cumsum(library.read(rows)[0, 2:100] * -np.diff(1 / edges), axis=1)
        return np.array([np.interp(limits, edges[1:], x) / x[-1] for x in total]), total[:, -1]

    limits = np.geomspace(3000, 30000, 9)
    ours, theirs = bluer_than(native, np.array([0]), limits), bluer_than(grid, row, limits)
    np.testing.assert_allclose(ours[0], theirs[0], atol=0.01)
    np.testing.assert_allclose(ours[1], theirs[1], rtol=1e-3)
