"""Training on IMRPhenomTHM, which shares no code and no calibration with the base."""

import json

import h5py
import lal
import lalsimulation
import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.stats import qmc

import askance
from askance.gw.waveform.axes import MODES, NAMES, ORDERS, SOLAR_MASS, newtonian_clock
from askance.gw.waveform.training.base import Base
from askance.gw.waveform.training.examples import example_of
from askance.gw.waveform.training.joining import join, standardised
from askance.gw.waveform.training.run_files import read_run
from askance.gw.waveform.training.sampling import SHARES
from askance.gw.waveform.training.simulation import Run, UnfitError, from_modes
from askance.parallel import Pool
from askance.run.train.simulator import Job
from askance.run.train.waveforms.spec import WaveformSpec
from askance.run.train.waveforms.training import train

BINARY = {"mass_ratio": 0.4, "chi_1": 0.3, "chi_2": -0.2}
BOX = {"mass_ratio": [0.25, 0.8], "chi_1": [-0.5, 0.5], "chi_2": [-0.5, 0.5]}


def phenom(binary):
    """Times from -2,500 M, and the five modes that it has."""
    total, ratio = 60.0, binary["mass_ratio"]
    masses = (x * total * lal.MSUN_SI / (1 + ratio) for x in (1, ratio))
    spins = 0, 0, binary["chi_1"], 0, 0, binary["chi_2"]
    series = lalsimulation.SimInspiralChooseTDModes(
        *(0.0, total * SOLAR_MASS, *masses, *spins, 17.0, 17.0, total * lal.MRSUN_SI),
        *(None, 5, lalsimulation.IMRPhenomTHM),
    )
    modes = {
        (ell, m): np.array(lalsimulation.SphHarmTimeSeriesGetMode(series, ell, m).data.data)
        for ell, m in MODES
        if ell in (2, m)
    }
    peak = abs(modes[2, 2]).argmax()
    return np.arange(-2500.0, 100), {k: x[peak - 2500 : peak + 100] for k, x in modes.items()}


def entries(binary, variant=0):
    """With junk, and with another origin of time and phase and another sign for each variant."""
    time, modes = phenom(binary)
    junk = 0.05 * np.exp(-(((time + 2450) / 20) ** 2) + 0.7j * time)
    named = {}
    for (ell, m), mode in modes.items():
        mode = (-1) ** variant * np.exp(1j * m * variant) * mode + junk
        named[f"h{ell}{m}"] = mode.conj() if variant % 3 == 2 else mode
    spins = {"chi1z": binary["chi_1"], "chi2z": binary["chi_2"]}
    return {"t": time + 37.3 * variant, "q": 1 / binary["mass_ratio"], **spins, **named}


def binaries(count, seed):
    points = qmc.scale(qmc.Halton(3, seed=seed).random(count), *np.transpose(list(BOX.values())))
    return [dict(zip(NAMES, x, strict=True)) for x in points.tolist()]


def trained_by(folder, **keys):
    job = Job(folder, folder / "kept", Pool(workers=0), lambda text: None)
    return train(WaveformSpec(kind="waveforms", **keys), job)


@pytest.fixture(scope="module")
def base():
    return askance.load_model("aligned_bbh")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("waveforms")
    for i, binary in enumerate(binaries(30, 0)):
        np.savez(folder / f"run{i}.npz", **entries(binary, i))
    np.savez(folder / "mislabelled.npz", **entries(BINARY) | {"chi1z": 0.2})
    np.savez(folder / "precessing.npz", **entries(BINARY) | {"chi1x": 0.3})
    result = trained_by(folder, simulations=".", parameters=BOX)
    result.save(folder / "model.h5", {"name": "mine"})
    return result, askance.load_model(folder / "model.h5")


def mismatch(model, binary):
    """Over the last 1,500 M, at the best time and phase for (2,2)."""
    time, modes = phenom(binary)
    rows, grid = [MODES.index(x) for x in modes], np.arange(-1600.0, 150)
    served = np.array([x.mean for x in model.modes(binary, time=grid).values()])[rows]
    time, truth = time[1000:], np.array(list(modes.values()))[:, 1000:]
    phase, shift = CubicSpline(grid, np.unwrap(np.angle(served[0]))), 0.0
    for _ in range(4):
        lag = np.unwrap(np.angle(truth[0])) - phase(time + shift)
        step, offset = np.polyfit(phase(time + shift, 1), lag, 1, w=abs(truth[0]))
        shift += step
    served = CubicSpline(grid, served, axis=1)(time + shift)
    turns = (np.exp(1j * ORDERS[rows, None] * (offset / 2 + x)) for x in (0, np.pi))
    overlap = max(np.vdot(served * turn, truth).real for turn in turns)
    return 1 - overlap / np.linalg.norm(served) / np.linalg.norm(truth)


def test_thirty_short_waveforms_teach_the_difference_from_the_base(trained, base):
    ours, theirs = ([mismatch(x, binary) for binary in binaries(6, 1)] for x in (trained[1], base))
    assert np.median(ours) < min(3e-5, np.median(theirs) / 10)
    assert trained[1].domain == {name: tuple(ends) for name, ends in BOX.items()}


def test_the_stated_error_is_that_of_held_out_waveforms(trained):
    assessment = trained[0].assessment
    figures = assessment.figures()
    assert 0.83 < figures.in_band < 0.97 and 0.4 < figures.whitened_variance < 2
    assert len(assessment.tested) == 30 and set(assessment.column("channel")) == {0, 1, 2, 4, 6}


def test_findings_name_what_is_left_out_and_what_rests_on_the_base(trained):
    unfit, broken, early, absent = (x.text for x in trained[0].findings if x.level == "warning")
    assert "1 simulation" in unfit and "precessing.npz: it precesses" in unfit
    assert "1 simulation" in broken and "mislabelled.npz" in broken
    assert "aligned_bbh's, with its own error" in early and "(3,2), (4,3)" in absent


def test_the_base_keeps_its_inspiral_and_its_error_where_there_are_no_simulations(trained, base):
    time = np.append(-np.geomspace(1e6, 1e4, 9), np.arange(-500.0, 50))
    ours, theirs = (x.modes(BINARY, time=time) for x in (trained[1], base))
    np.testing.assert_allclose(abs(ours[2, 2].mean[:9]), abs(theirs[2, 2].mean[:9]), rtol=2e-4)
    assert np.ptp(np.angle(ours[2, 2].mean[:3] / theirs[2, 2].mean[:3])) < 0.01
    np.testing.assert_allclose(abs(ours[3, 2].mean[9:]), abs(theirs[3, 2].mean[9:]), atol=1e-7)
    assert np.median(ours[3, 2].std / theirs[3, 2].std) > 1


def test_the_frequency_table_is_the_transform_of_the_time_table(trained, base):
    """They are fitted apart, so they agree within their error, which is less than the base's."""
    time = np.arange(-24576.0, 0) + 200
    frequency = np.fft.rfftfreq(len(time))[60:2400:5]
    fade = np.sin(np.pi / 2 * np.clip((time - time[0]) / 4000, 0, 1)) ** 2
    series = trained[1].modes(BINARY, time=time)
    ours, theirs = (x.modes(BINARY, frequency=frequency) for x in (trained[1], base))
    for mode in (2, 2), (3, 3):
        expected = np.fft.ifft(series[mode].mean * fade, norm="forward")[60:2400:5]
        expected *= np.exp(2j * np.pi * frequency * time[0])
        sizes = ours[mode].mean - expected, ours[mode].std, theirs[mode].mean - expected
        error, stated, before = np.linalg.norm(
            np.array(sizes)[:, frequency > 0.0017 * mode[1]], axis=1
        )
        assert error < stated < before / 2


def test_a_joined_run_has_the_transform_of_its_modes(base):
    time, modes = phenom(BINARY)
    binary = np.array(list(BINARY.values()))
    run, own = Run("", binary, from_modes(time, modes)), Base(base, binary)
    joined = join(standardised(run.simulation, own.simulation()), own.simulation()).simulation
    clock, *content = example_of(run, base, True, 0.005).curves["frequency"] + own.curves(
        "frequency"
    )
    time, orbital = np.arange(-90_000.0, 200), SHARES * own.ringdown()
    series = joined.modes(time).conj() / (1 + np.exp(-(time[:, None] + 70_000) / 2000))
    # Before the seam, in it and after it.
    for row in np.searchsorted(orbital, [0.007, 0.011, 0.014, 0.019, 0.022, 0.05, 0.2]):
        phase = clock[0, row] * (newtonian_clock(orbital[row], binary[0]) + 1)
        for j in 0, 2:
            expected = series[:, j] @ np.exp(-1j * ORDERS[j] * orbital[row] * time)
            ours = content[j][:, row] @ [1, 1j] * np.exp(1j * ORDERS[j] * phase)
            assert abs(ours / expected - 1) < 5e-3


def test_a_slight_eccentricity_leaves_the_spectrum_as_it_is(base):
    time, modes = phenom(BINARY)
    swing = 2 * 0.002 * np.sin(0.4 * np.unwrap(np.angle(modes[2, 2]))) * np.clip(-time / 500, 0, 1)
    binary = np.array(list(BINARY.values()))
    plain, eccentric = (
        example_of(Run("", binary, from_modes(time, {(2, 2): x})), base, True, 0.005)
        for x in (modes[2, 2], modes[2, 2] * np.exp(2j * swing))
    )
    change = (eccentric.curves["frequency"] - plain.curves["frequency"])[1][:, SHARES < 1]
    size = np.linalg.norm(Base(base, binary).curves("frequency")[1][:, SHARES < 1], axis=0)
    assert abs(change / size).max() < 0.01


def test_hdf5_in_other_conventions_is_the_same_run(tmp_path, base):
    np.savez(tmp_path / "a.npz", **entries(BINARY))
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file.update({k: x for k, x in entries(BINARY, 5).items() if k[0] in "th"})
        file.attrs.update(BINARY)
    a, b = (example_of(read_run(tmp_path / x), base, True, 0.005) for x in ("a.npz", "b.h5"))
    np.testing.assert_allclose(a.truth, b.truth, atol=2e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: {"h33": x["h33"][1:]}, r"mode \(3, 3\) has shape"),
        (lambda x: {"h21": x["h21"] * np.nan}, "NaN"),
        (lambda x: {"t": x["t"][::-1]}, "must increase"),
        (lambda x: {"q": 0.4}, "heavier over the lighter"),
        (lambda x: {"chi_1": 0.1}, "chi1z or chi_1"),
        (lambda x: {"t": x["t"] * 3e-4}, "units of the total mass"),
        (lambda x: {"t": x["t"] * 2}, "units of the total mass"),
        (lambda x: {k: x[k] * 1e-21 for k in x if k[0] == "h"}, "r h / M"),
        (lambda x: {"h44": -x["h44"]}, "LAL's convention"),
        (lambda x: {"h22": x["h22"] * np.exp(0.08j * np.sin(x["t"] / 50))}, "eccentricity of 0.02"),
        (lambda x: {"q": 9.0}, "outside the domain"),
        (lambda x: {}, "needs 20 waveforms, and 1 can"),
    ],
)
def test_bad_files_are_named(tmp_path, change, message):
    good = entries(BINARY)
    np.savez(tmp_path / "bad.npz", **good | change(good))
    with pytest.raises(askance.InputError, match=rf"bad\.npz.*{message}"):
        trained_by(tmp_path, simulations="bad.npz")


def test_repeated_and_spinless_simulations_are_refused(tmp_path):
    for i, ratio in enumerate([*np.linspace(0.3, 0.9, 20), 0.3]):
        np.savez(tmp_path / f"{i}.npz", **entries({"mass_ratio": ratio, "chi_1": 0, "chi_2": 0}))
    with pytest.raises(askance.InputError, match=r"same binary: \S*/0\.npz and \S*/20\.npz"):
        trained_by(tmp_path, simulations="*.npz")
    with pytest.raises(askance.InputError, match="three or more values of chi_1"):
        trained_by(tmp_path, simulations="*.npz", leave_out="20.npz")


def test_a_simulator_loses_only_the_points_where_it_fails(tmp_path):
    def simulator(parameters):
        time, modes = phenom(parameters)
        return time, {(2, 2): modes[2, 2] * (np.nan if parameters["seed"] > 0.93 else 1)}

    box = BOX | {"seed": [0, 1]}
    result = trained_by(tmp_path, simulator=simulator, parameters=box, count=24)
    failed, noise = (x.text for x in result.findings[:2])
    assert "NaN" in failed and "does not take seed" in noise
    assert 20 <= len(result.assessment.tested) < 24 and result.assessment.figures().median < 1e-3
    for keys, message in [
        ({"count": 100_000}, "20 to 16384 waveforms"),
        ({"base": "none"}, "with no base, a run needs"),
        ({"parameters": box | {"chi_1": [0, 0.9]}}, "chi_1: give a range within"),
    ]:
        with pytest.raises(askance.InputError, match=message):
            trained_by(tmp_path, **{"simulator": simulator, "parameters": box, "count": 24} | keys)


def test_published_runs_read_as_they_are(shared, base):
    run = example_of(read_run(shared / "data/nr/SXS_BBH_2325_Lev3.npz"), base, True, 0.005)
    assert abs(run.curves["time"][1:]).max() < 0.01
    with pytest.raises(UnfitError, match="needs an inspiral"):
        read_run(shared / "data/nr/SXS_BBH_0305_ringdown.npz")


@pytest.mark.parametrize("layout", ["nrar", "rpdmb"])
def test_files_that_sxs_wrote(tmp_path, layout):
    sxs = pytest.importorskip("sxs")
    time, modes = phenom(BINARY)
    data = np.zeros((len(time), 21), complex)
    for (ell, m), mode in modes.items():
        if ell < 5:
            data[:, ell * (ell + 1) - 4 + np.array([m, -m])] = -np.c_[
                mode, (-1) ** ell * mode.conj()
            ]
    strain = sxs.WaveformModes(
        data,
        **{"time": time + 2500, "time_axis": 0, "modes_axis": 1, "ell_min": 2, "ell_max": 4},
        **{"spin_weight": -2, "data_type": "h", "frame_type": "inertial"},
        **{"m_is_scaled_out": True, "r_is_scaled_out": True},
    )
    if layout == "nrar":
        # The older writer knows these by number.
        strain._metadata |= {"data_type": sxs.waveforms.nrar.h, "frame_type": 1}
        sxs.waveforms.nrar.save(strain, f"{tmp_path}/Asymptotic.h5/Extrapolated_N2.dir")
    else:
        sxs.rpdmb.save(strain, tmp_path / "Strain_N2.h5", verbose=False)
    (path,) = tmp_path.glob("*.h5")
    with pytest.raises(askance.InputError, match=r"metadata\.json"):
        read_run(path)
    metadata = {"reference_time": 200.0, "reference_orbital_frequency": [0, 0, 0.02]}
    metadata |= {"reference_mass1": 2 / 7, "reference_dimensionless_spin1": [0, 0, -0.2]}
    metadata |= {"reference_mass2": 5 / 7, "reference_dimensionless_spin2": [0.03, 0.04, 0.3]}
    (tmp_path / "metadata.json").write_text(
        json.dumps(metadata | {"reference_eccentricity": "<1e-4"})
    )
    run = read_run(path)
    np.testing.assert_allclose([*run.binary, run.in_plane_spin], [*BINARY.values(), 0.05])
    assert run.eccentricity == 1e-4 and run.simulation.present.sum() >= 4
    later = time[200:-5]
    ours = run.simulation.modes(later - later[0] + run.simulation.time[0])
    for mode in (2, 2), (2, 1), (3, 3), (4, 4):
        np.testing.assert_allclose(ours[:, MODES.index(mode)], modes[mode][200:-5], atol=1e-5)
