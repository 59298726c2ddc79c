"""aligned_bbh against fresh SEOBNRv5HM waveforms, as pyseobnr gives them by default.

    python benchmarks/waveform_accuracy.py [SHORT_RUNS [LONG_RUNS [SEED]]]

Needs pyseobnr. Half of the binaries are uniform in the mass ratio, half in its inverse.
"""

import sys
from pathlib import Path

import lal
import numpy as np
from scipy.fft import fft, next_fast_len
from scipy.interpolate import CubicSpline
from scipy.special import ndtr

import askance
from askance.gw.waveform.axes import MODES, ORDERS, SOLAR_MASS

sys.path.insert(0, str(Path(__file__).parents[1] / "recipes"))
from seobnr import evenly_sampled

MODEL = askance.load_model("aligned_bbh")
NOISE = askance.design_spectrum("aLIGO")
PARTS = {"inspiral": (-4000, -50), "merger": (-50, 10), "ringdown": (10, 100)}
INCLINATIONS = {"any inclination": None, "edge-on": np.pi / 2}


def binaries(count, random):
    for i in range(count):
        ratio = 1 / random.uniform(1, 8) if i % 2 else random.uniform(0.125, 1)
        yield dict(zip(MODEL.domain, (ratio, *random.uniform(-0.8, 0.8, 2)), strict=True))


def stacked(modes, part="mean"):
    return np.array([getattr(modes[mode], part) for mode in MODES])


def truth(binary, first_frequency, step, thinning):
    """Turned about the orbit's axis so that (2,2) is real at the peak, as the model's is."""
    time, modes = evenly_sampled(*binary.values(), first_frequency, step)
    time, modes = time[::thinning], modes[::thinning]
    near = np.abs(time) < 10
    angle = CubicSpline(time[near], np.unwrap(np.angle(modes[near, 0])))(0) / 2
    modes = modes.T * np.exp(-1j * ORDERS * angle)[:, None]
    early = (time > -600) & (time < -100)
    ours = stacked(MODEL.modes(binary, time[early]))
    odd = ORDERS % 2 == 1
    modes[odd] *= np.sign(np.vdot(ours[odd], modes[odd][:, early]).real)
    return time, modes


def harmonics(inclination, phase):
    """What multiplies each mode, and its conjugate, in h+ - i hx."""
    view = inclination, np.pi / 2 - phase, -2
    spherical = lal.SpinWeightedSphericalHarmonic
    return np.array(
        [[spherical(*view, ell, m), (-1) ** ell * spherical(*view, ell, -m)] for ell, m in MODES]
    ).T


def least_mismatch(true, model):
    """`model(delay, turn)` gives a whitened series. Gauss-Newton, from no delay and no turn."""
    shift = np.zeros(2)
    for _ in range(3):
        here = model(*shift)
        slopes = [(model(*shift + 1e-4 * step) - here) / 1e-4 for step in np.eye(2)]
        design = np.array([here, *slopes]).view(float).T
        shift += np.linalg.lstsq(design, (true - here).view(float))[0][1:]
    here = model(*shift)
    return 1 - np.vdot(true, here).real / np.linalg.norm(true) / np.linalg.norm(here)


def flat_mismatch(binary, time, modes, inclination, phase):
    kept = (time > -4000) & (time < 100)
    ours = CubicSpline(time[kept], stacked(MODEL.modes(binary, time[kept])), axis=1)

    def seen(series, phase):
        direct, mirrored = harmonics(inclination, phase)
        return direct @ series + mirrored @ series.conj()

    true = seen(modes[:, kept], phase)
    return least_mismatch(true, lambda delay, turn: seen(ours(time[kept] + delay), phase + turn))


class Transformed:
    """Each true mode's transform at positive and negative frequencies, faded in at its start."""

    def __init__(self, time, modes):
        self.step, size = (
            time[1] - time[0],
            next_fast_len(2 * len(time) if len(time) < 1e5 else len(time)),
        )
        self.start = np.abs(np.angle(modes[0, 1] / modes[0, 0])) / self.step / (4 * np.pi)
        width = -time[0] / 25
        self.spectra = self.step * fft(modes * ndtr((time - time[0]) / width - 5), size)
        self.spacing, self.first = 1 / (size * self.step), time[0]

    def at(self, mass):
        """Frequencies in 1 / M, whitening (7, F), and the transforms at -f and +f."""
        seconds = mass * SOLAR_MASS
        band = np.geomspace(20 * seconds, min(2048 * seconds, 0.45 / self.step), 3000)
        bins = np.unique(np.round(band / self.spacing).astype(int))
        frequency = bins * self.spacing
        root = np.sqrt(np.gradient(frequency) / NOISE.at(frequency / seconds))
        # A mode counts from where the true one has faded in.
        whitening = root * (frequency > 1.3 * self.start * ORDERS[:, None])
        shift = np.exp(2j * np.pi * frequency * self.first)
        return frequency, whitening, self.spectra[:, -bins] * shift, self.spectra[:, bins] / shift


def plus(whitening, main, rest, inclination, phase):
    direct, mirrored = harmonics(inclination, phase)
    factors = (direct.conj() + mirrored) / 2
    return factors @ (whitening * main.conj()) + factors.conj() @ (whitening * rest)


def noisy_mismatch(binary, transformed, mass, inclination, phase):
    frequency, whitening, main, rest = transformed.at(mass)
    ours = stacked(MODEL.modes(binary, frequency=frequency))

    def model(delay, turn):
        series = plus(whitening, ours, 0, inclination, phase + turn)
        return series * np.exp(2j * np.pi * frequency * delay)

    return least_mismatch(plus(whitening, main, rest, inclination, phase), model)


def error_powers(binary, transformed, mass, inclination, random):
    """Noise-weighted: the true error's power, S_w's, and the same along a shift of phase."""
    frequency, whitening, main, _ = transformed.at(mass)
    modes = MODEL.modes(binary, frequency=frequency)
    view = inclination, random.uniform(0, 2 * np.pi)
    direct, mirrored = harmonics(*view)
    signal = plus(whitening, stacked(modes), 0, *view)
    error = plus(whitening, main - stacked(modes), 0, *view)
    spectrum = (
        np.abs((direct.conj() + mirrored) / 2) ** 2 @ (whitening * stacked(modes, "std")) ** 2
    )
    columns = np.einsum(
        "j,jf,jfr->rf", (direct.conj() + mirrored) / 2, whitening, stacked(modes, "factor").conj()
    )
    along = 1j * signal / np.linalg.norm(signal)
    values = (
        np.sum(np.abs(error) ** 2),
        spectrum.sum(),
        np.vdot(along, error).real ** 2,
        np.sum((columns @ along.conj()).real ** 2),
        np.sum(np.abs(along) ** 2 * spectrum) / 2,
    )
    return np.array(values) / np.linalg.norm(signal) ** 2


def envelope_powers(binary, time, modes):
    """By part and mode: mean squares of the error, the envelope, their ratio, and with no
    correlation between the channels. Also the clock's error in radians of the orbit."""
    kept = (time > -4000) & (time < 100)
    time, ours = time[kept], MODEL.modes(binary, time[kept])
    error, variance = np.abs(modes[:, kept] - stacked(ours)) ** 2, stacked(ours, "std") ** 2
    apart = sum(
        stacked(MODEL.modes(binary, time, channels=[x]), "std") ** 2 for x in ("content", "clock")
    )
    series = np.array([error, variance, error / variance, apart])
    parts = [series[..., (time >= a) & (time < b)].mean(axis=-1) for a, b in PARTS.values()]
    return np.array(parts), np.abs(np.angle(modes[0, kept] / ours[2, 2].mean))[time < 50].max() / 2


def report(label, values):
    print(
        f"  {label:42} median {np.median(values):.1e}  worst {np.max(values):.1e}  ({len(values)})"
    )


def main(short=300, long=30, seed=0):
    random, mismatches, envelopes, powers = np.random.default_rng(seed), {}, [], {}
    for index, binary in enumerate(binaries(short + long, random)):
        is_long = index >= short
        first = 0.00118 if is_long else random.uniform(0.0045, 0.007)
        # pyseobnr finds the peak from its samples, so short runs take its default step.
        time, modes = truth(binary, first, *((1.0, 1) if is_long else (0.1, 5)))
        transformed = Transformed(time, modes)
        for label, inclination in INCLINATIONS.items():
            view = inclination or np.arccos(random.uniform(-1, 1)), random.uniform(0, 2 * np.pi)
            if not is_long:
                found = flat_mismatch(binary, time, modes, *view)
                mismatches.setdefault(f"flat, last 4,000 M, {label}", []).append(found)
            for mass in (10, 20, 40) if is_long else (60, 100, 200):
                found = noisy_mismatch(binary, transformed, mass, *view)
                mismatches.setdefault(f"aLIGO, {mass:3} solar masses, {label}", []).append(found)
        if not is_long:
            envelopes.append(envelope_powers(binary, time, modes))
        for mass in (10, 30) if is_long else (60, 200) * (index < 100):
            for inclination in (0.1, 0.8, 1.57):
                found = error_powers(binary, transformed, mass, inclination, random)
                powers.setdefault((mass, inclination), []).append(found)

    print("Mismatch, all modes, after the best shift of time and orbital phase")
    for label in sorted(mismatches):
        report(label, mismatches[label])
    parts, clock = map(np.array, zip(*envelopes, strict=True))
    error, variance, ratio, apart = np.moveaxis(parts, 2, 0)
    tables = {
        "Actual over predicted error: the RMS of their ratio": ratio.mean(axis=0),
        "Actual over predicted error: the ratio of their RMS": error.mean(0) / variance.mean(0),
        "The envelope without the channels' correlation, over that with": (apart / variance).mean(
            0
        ),
    }
    for title, table in tables.items():
        print(f"{title}\n{'':11}", *(f"({ell},{m})" for ell, m in MODES))
        for name, row in zip(PARTS, np.sqrt(table), strict=True):
            print(f"  {name:9}", *(f"{x:5.2f}" for x in row))
    print("RMS of actual over predicted: power by S_w; a shift of phase, correlated and diagonal")
    for (mass, inclination), rows in sorted(powers.items()):
        true, spectrum, along, correlated, diagonal = np.array(rows).T
        ratios = np.sqrt(np.mean([true / spectrum, along / correlated, along / diagonal], axis=1))
        print(
            f"  {mass:3} solar masses, inclination {inclination:4}:", *(f"{x:6.2f}" for x in ratios)
        )
    print(
        "The clock's second-order term over its first, m |dPhi| / 2, at its largest in a waveform"
    )
    report("(2,2)", clock)
    report("(5,5)", 2.5 * clock)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
