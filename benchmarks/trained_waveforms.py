"""Waveform surrogates trained on few simulations, against fresh ones.

python benchmarks/trained_waveforms.py FOLDER long|cut|phenom COUNT [COUNT ...]

long: whole SEOBNRv5HM waveforms, with no base. cut: their last 4,000 M, joined to aligned_bbh.
Both need pyseobnr. phenom: the last 4,000 M of IMRPhenomTHM, which lacks (3,2) and (4,3), joined
to aligned_bbh. FOLDER keeps the simulations.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import askance
from askance.gw.waveform import axes
from askance.gw.waveform.axes import MODES, NAMES, ORDERS, SOLAR_MASS
from askance.gw.waveform.training.assessment import compared
from askance.gw.waveform.training.base import Base
from askance.gw.waveform.training.examples import example_of
from askance.gw.waveform.training.run_files import read_run
from askance.gw.waveform.training.sampling import SHARES
from askance.parallel import Pool
from askance.run.train.simulator import Job, Simulator
from askance.run.train.waveforms import runs as waveform_runs
from askance.run.train.waveforms.spec import WaveformSpec
from askance.run.train.waveforms.training import train

sys.path.append(str(Path(__file__).parents[1] / "recipes"))

BOX = {
    "mass_ratio": "LogUniform(0.125, 1)",
    "chi_1": [-0.8, 0.8],
    "chi_2": [-0.8, 0.8],
    "handover_frequency": [0.006, 0.009],
}
# The design's runs from this index on are fresh: no model here is trained on so many.
FIRST_FRESH, FRESH = 400, 100


def long(parameters):
    from seobnr import simulate

    return simulate(parameters)


def simulated_runs(function, job):
    """The spec for every run, and the runs in the design's order."""
    spec = WaveformSpec(
        kind="waveforms", simulator=function, parameters=BOX, count=FIRST_FRESH + FRESH
    )
    simulator = Simulator.of(spec, job)
    simulated = waveform_runs.simulate(simulator, None, job)
    runs = [x.read() for x in waveform_runs.from_simulator(simulator, simulated)]
    return spec, sorted(runs, key=lambda x: simulated.points[:, 0].tolist().index(x.binary[0]))


def cut(runs, folder):
    """As files."""
    time, paths = np.arange(-4000, 100, 0.5), [folder / f"{i:03}.npz" for i in range(len(runs))]
    folder.mkdir(exist_ok=True)
    for run, path in zip(runs, paths, strict=True):
        series = zip(MODES, run.simulation.modes(time).T.astype("c8"), strict=True)
        modes = {f"h{ell}{m}": x for (ell, m), x in series}
        np.savez(path, t=time, **modes, **dict(zip(NAMES, run.binary, strict=True)))
    return paths


def phenom(parameters):
    import lal
    import lalsimulation

    total, ratio = 60.0, parameters["mass_ratio"]
    masses = (x * total * lal.MSUN_SI / (1 + ratio) for x in (1, ratio))
    spins = 0, 0, parameters["chi_1"], 0, 0, parameters["chi_2"]
    series = lalsimulation.SimInspiralChooseTDModes(
        *(0.0, 0.5 * total * SOLAR_MASS, *masses, *spins, 15.0, 15.0, total * lal.MRSUN_SI),
        *(None, 5, lalsimulation.IMRPhenomTHM),
    )
    modes = {
        (ell, m): lalsimulation.SphHarmTimeSeriesGetMode(series, ell, m).data.data
        for ell, m in MODES
        if ell == m or ell == 2
    }
    first = max(abs(modes[2, 2]).argmax() - 8000, 0)
    time = 0.5 * np.arange(len(modes[2, 2]) - first)
    return time, {mode: np.array(x[first:]) for mode, x in modes.items()}


def spectrum(curves, binary, ringdown):
    """Frequencies (7, S) and transforms (7, S), from a frequency table's samples."""
    clock = curves[0, 0] * (axes.newtonian_clock(SHARES * ringdown, binary[0]) + 1)
    modes = (curves[1:, 0] + 1j * curves[1:, 1]) * np.exp(1j * np.outer(ORDERS, clock))
    return np.outer(ORDERS, SHARES * ringdown / (2 * np.pi)), modes.conj()


def in_frequency(model, example, reference, has_base):
    """Over the last 2,000 M or so, in white noise, with only the time and phase of (2,2) matched:
    the mismatch, and the error along a shift of phase over the size that is stated for it."""
    base = Base(reference, example.binary)
    curves = example.curves["frequency"] + has_base * base.curves("frequency")
    kept = (SHARES > 0.09) & (SHARES < 1.3)
    frequency, truth = (x[:, kept] for x in spectrum(curves, example.binary, base.ringdown()))
    binary, rows = dict(zip(NAMES, example.binary, strict=True)), np.arange(len(MODES))
    modes = list(model.modes(binary, frequency=frequency.ravel()).values())
    mean = np.array([modes[j].mean.reshape(frequency.shape)[j] for j in rows])
    factor = np.array([modes[j].factor.reshape(*frequency.shape, -1)[j] for j in rows])
    weight = np.gradient(frequency, axis=1) * example.present[:, None]

    def product(a, b):
        return np.sum(a.conj() * b * weight, axis=(-2, -1)).real

    turned = 1j * ORDERS[:, None] * mean
    pull = product(turned, truth - mean) / np.linalg.norm(
        product(turned, factor.transpose(2, 0, 1))
    )
    lag = np.unwrap(np.angle(truth[0] / mean[0]))
    slope, offset = np.polyfit(frequency[0], lag, 1, w=abs(mean[0]) * np.sqrt(weight[0]))
    mean = mean * np.exp(1j * (slope * frequency + offset * ORDERS[:, None] / 2))
    return 1 - product(truth, mean) / np.sqrt(product(truth, truth) * product(mean, mean)), pull


def main(folder, kind, counts):
    job = Job(folder, folder / "runs", Pool(workers=0), lambda text: None)
    has_base, reference = kind != "long", askance.load_model("aligned_bbh")
    spec, runs = simulated_runs(phenom if kind == "phenom" else long, job)
    runs, paths = runs[FIRST_FRESH:], []
    if kind == "cut":
        paths = cut(simulated_runs(long, job)[1], folder / "cut")
        runs = map(read_run, paths[FIRST_FRESH:])
    fresh = [example_of(x, reference, has_base, 1.0) for x in runs]
    for count in counts:
        start = time.process_time()
        if paths:
            spec = WaveformSpec(kind="waveforms", simulations=[str(x) for x in paths[:count]])
        else:
            spec = spec.model_copy(update={"count": count} | ({} if has_base else {"base": None}))
        trained = train(spec, job)
        trained.save(path := folder / f"{kind}_{count}.h5", {})
        print(f"\n{kind}, {count} simulations: {time.process_time() - start:.0f} CPU seconds")
        print(*(x.text for x in trained.findings if x.level != "note"), sep="\n")
        model = askance.load_model(path)
        tested = list(compared(model, fresh, range(len(fresh))))
        for name, each in (
            ("held out", trained.assessment),
            ("fresh", replace(trained.assessment, tested=tested)),
        ):
            x = each.figures()
            print(f"{name}: in the band {x.in_band:.3f}, whitened {x.whitened_variance:.2f}")
        for name, each in [("trained", model), *[("base", reference)] * has_base]:
            mismatch, pull = np.transpose(
                [in_frequency(each, x, reference, has_base) for x in fresh]
            )
            print(
                f"{name}: mismatch {np.median(mismatch):.1e}, at worst {mismatch.max():.1e}; "
                f"phase in the band {np.mean(abs(pull) < 1.645):.2f}"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2], [int(x) for x in sys.argv[3:]])
