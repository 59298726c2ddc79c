"""Accuracy and calibration of the built-in jets, on fresh runs of afterglowpy at its defaults.

    python benchmarks/jet_accuracy.py [RUNS]

Nothing here is shared with the training: the runs are seen at a redshift, on a grid of times and
bands, and their parameters follow a fit's priors.
"""

import sys

import afterglowpy
import numpy as np
from scipy.linalg import solve_triangular
from timings.probes.photometry import JET_BOX

import askance

HERTZ = {"radio-1.4GHz": 1.4e9, "radio-6GHz": 6e9, "radio-500000GHz": 5e14, "X-ray-1keV": 2.418e17}
DAYS = np.geomspace(0.01, 2000, 12)
PLACE = {"luminosity_distance": 460.0, "redshift": 0.1}
# Those of GRB 170817A's fit, whose viewing angle is isotropic up to 0.8.
PRIORS = {name: ends for name, ends in JET_BOX.items() if name != "inclination_EM"}
JETS = {"gaussian_jet": afterglowpy.jet.Gaussian, "tophat_jet": afterglowpy.jet.TopHat}


def simulate(jet, point, days, hertz):
    flux = afterglowpy.fluxDensity(
        days * 86400,
        hertz,
        jetType=JETS[jet],
        specType=0,
        thetaObs=point["inclination_EM"],
        thetaCore=point["thetaCore"],
        thetaWing=point.get("thetaWing", 0.0),
        E0=10 ** point["log10_E0"],
        n0=10 ** point["log10_n0"],
        p=point["p"],
        epsilon_e=10 ** point["log10_epsilon_e"],
        epsilon_B=10 ** point["log10_epsilon_B"],
        xi_N=1.0,
        d_L=point["luminosity_distance"] * 3.0856776e24,
        z=point["redshift"],
    )
    return 16.4 - 2.5 * np.log10(flux)


def draw(model, where, random):
    box = model.parameter_domain if where == "whole domain" else PRIORS
    point = {name: random.uniform(*box[name]) for name in box if name in model.parameter_domain}
    if where == "priors":
        point["inclination_EM"] = np.arccos(random.uniform(np.cos(0.8), 1))
    elif where == "on axis":
        point["inclination_EM"] = point["thetaCore"] * np.sqrt(random.uniform())
    elif "thetaWing" in point and point["thetaWing"] < point["thetaCore"]:
        return draw(model, where, random)  # afterglowpy's defaults are too coarse there
    return point | PLACE


def compare(jet, where, runs, seed=0, model=None):
    """Rows: error, error over its stated size, and error whitened with the full covariance."""
    model, random = model or askance.load_model(jet), np.random.default_rng(seed)
    days, bands = np.tile(DAYS, len(HERTZ)), np.repeat(list(HERTZ), len(DAYS))
    hertz, results = np.array([HERTZ[band] for band in bands]), []
    for point in (draw(model, where, random) for _ in range(runs)):
        prediction = model.predict(point, days, bands)
        error = prediction.mean - simulate(jet, point, days, hertz)
        whitened = solve_triangular(np.linalg.cholesky(prediction.covariance()), error, lower=True)
        results.append([error, error / prediction.std, whitened])
    return np.hstack(results)


def main(runs):
    print(
        "| Jet | Parameters | Median, mag | Within 0.1 mag | In the 90% band | Whitened variance |"
    )
    print("|---|---|---|---|---|---|")
    for jet in JETS:
        for where in ("priors", "on axis", "whole domain"):
            error, score, whitened = np.abs(compare(jet, where, runs))
            print(
                f"| {jet} | {where} | {np.median(error):.4f} | {np.mean(error < 0.1):.3f} "
                f"| {np.mean(score < 1.645):.3f} | {np.mean(whitened**2):.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
