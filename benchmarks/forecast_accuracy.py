"""Forecast widths and biases against full fits, at high signal-to-noise ratio.

python benchmarks/forecast_accuracy.py [lightcurve] [frozen] [noisy] [waveform]

Each case is fitted twice, with no noise added: to the model's own signal, for the widths, and to a
distorted one. The bias is the distance between the two posteriors' means, which leaves out the
pull of the priors and of the covariance's determinant; that is printed as the offset.
A Fisher matrix is an average over noise, so `noisy` repeats the light curve with noise and errors.
"""

import sys
import time
from dataclasses import replace

import numpy as np

import askance

TARGET = 0.1


def light_curve(frozen=False, draws=0):
    nights = [0.6, 1.0, 1.5, 2.2, 3.0, 4.0, 5.0, 6.5]
    bands = ["ps1::g", "ps1::r", "ps1::i", "ps1::z", "2massj", "2massks"]
    days, band = np.tile(nights, len(bands)), np.repeat(bands, len(nights)).tolist()
    truth = {"log10_mej": -1.55, "log10_vej": -0.85, "log10_Xlan": -3.4}
    fixed = {"luminosity_distance": 40.0, "redshift": 0.009}
    prediction = askance.load_model("kasen2017").predict(truth | fixed, days, band)
    own, covariance = prediction.mean, prediction.covariance() + (0.01**2 + 0.05**2) * np.eye(48)
    noises = np.random.default_rng(0).multivariate_normal(0 * own, covariance, draws)
    redness = np.repeat(np.linspace(-1, 1, len(bands)), len(nights))
    distorted = own + 0.06 + 0.05 * np.log(days) + 0.05 * redness
    settings = {"trigger_time": 60000, "systematics": 0.05}
    settings["model_error"] = {"frozen": truth if frozen else False}

    def table(mag):
        return askance.Photometry.from_arrays(60000 + days, band, mag=mag, mag_error=0.01)

    def problem(mag):
        return askance.photometry_problem(table(mag), "kasen2017", fixed, **settings)

    pairs = [(problem(own + x), problem(distorted + x)) for x in (noises if draws else [0])]
    return pairs, truth, table(distorted)


def waveform():
    truth = {"chirp_mass": 25.0, "mass_ratio": 0.4, "chi_1": 0.3, "chi_2": -0.3}
    truth |= {"luminosity_distance": 150.0, "theta_jn": 1.0, "psi": 0.7, "phase": 1.3}
    truth |= {"geocent_time": 1.4e9}
    sky = {"ra": 2.0, "dec": 0.4}
    empty = askance.design_segment(
        {"H1": "aLIGO", "L1": "aLIGO", "V1": "AdV"},
        trigger_time=1.4e9,
        duration=4,
        frequency_range=[20, 512],
    )
    own = askance.inject(empty, "aligned_bbh", truth | sky)
    x = np.log(own.frequency / 80)
    distorted = replace(own, data=own.data * (1 + 0.03 * x) * np.exp(0.04j * np.sin(2 * x)))
    priors = {"chirp_mass": "Uniform(20, 35)", "luminosity_distance": "Uniform(20, 500)"} | sky
    problems = [askance.strain_problem(x, "aligned_bbh", priors) for x in (own, distorted)]
    return [problems], truth, distorted.data


def measure(label, pairs, truth, signal):
    start = time.process_time()
    forecast = askance.forecast(pairs[0][0], truth, true_signal=signal)
    middle = time.process_time()
    fits = [[askance.fit(x, progress=False, budget=False) for x in pair] for pair in pairs]
    seconds = middle - start, (time.process_time() - middle) / (2 * len(pairs))
    print("\n{}: forecast {:.0f} s of CPU time, a fit {:.0f} s".format(label, *seconds))
    verdicts = sorted({fit.verdict for pair in fits for fit in pair})
    print(f"Forecast: {forecast.verdict}. Fits: {'; '.join(verdicts)}.")
    for level, text in forecast.findings:
        if level != "note" or "signal-to-noise" in text:
            print(f"  {level}: {text}")
    print("Biases and the offset are in the fit's standard deviations.")
    print(f"{'':20} {'width/fit':>9} {'bias':>7} {'in fit':>7} {'+-':>5} {'offset':>7}")
    widths, biases = [], []
    for name, value in truth.items():
        x = forecast.parameters[name]
        means = np.array([[np.mean(fit.samples[name] - value) for fit in pair] for pair in fits])
        std = np.mean([np.var(own.samples[name] - value) for own, _ in fits]) ** 0.5
        moves = np.diff(means) / std
        said, found = x["bias"] / std, moves.mean()
        noise = np.sqrt((sum(1 / fit.ess[name] for fit in fits[0]) + moves.var()) / len(fits))
        widths.append(abs(x["std"] / std - 1))
        biases.append(abs(said - found) / max(abs(found), 1))
        numbers = f"{said:7.2f} {found:7.2f} {noise:5.2f} {means[:, 0].mean() / std:7.2f}"
        print(f"{name:20} {x['std'] / std:9.3f} {numbers}")
    for what, misses in (("width", widths), ("bias, over the larger of it and the width", biases)):
        verdict = "within the target" if max(misses) <= TARGET else "MISSED"
        print(f"Largest error in a {what}: {max(misses):.1%}, {verdict}", flush=True)


if __name__ == "__main__":
    cases = {
        "lightcurve": light_curve,
        "frozen": lambda: light_curve(frozen=True),
        "noisy": lambda: light_curve(draws=16),
        "waveform": waveform,
    }
    for label in sys.argv[1:] or cases:
        measure(label, *cases[label]())
