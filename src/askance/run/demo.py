"""A simulated kilonova, with its truth known."""

from dataclasses import replace

import numpy as np

from askance.inference.problem import Problem
from askance.lightcurve.catalogue import load_model
from askance.lightcurve.photometry import Photometry
from askance.lightcurve.problem import photometry_problem

TRUTH = {"log10_mej": -1.55, "log10_vej": -0.85, "log10_Xlan": -3.4, "luminosity_distance": 90.0}
REDSHIFT = 0.02
SYSTEMATIC_ERROR = 0.1
TRIGGER_MJD = 61000.0
NIGHTS = [0.5, 0.9, 1.5, 2.5, 3.5, 4.6, 6.5, 8.5]
# Five-sigma limiting magnitudes.
DEPTHS = {
    "ps1::g": 23.0,
    "ps1::r": 23.0,
    "ps1::i": 22.8,
    "ps1::z": 22.3,
    "2massj": 22.0,
    "2massks": 21.5,
}


def demo_problem() -> Problem:
    """The truth is the model plus a draw of its own error; then systematics and noise are added."""
    random = np.random.default_rng(2017)
    band = np.repeat(list(DEPTHS), len(NIGHTS))
    depth = np.repeat(list(DEPTHS.values()), len(NIGHTS))
    days = np.tile(NIGHTS, len(DEPTHS)) + random.uniform(-0.1, 0.1, len(band))
    model = load_model("kasen2017")
    prediction = model.predict(TRUTH | {"redshift": REDSHIFT}, days, band.tolist())
    true = random.multivariate_normal(prediction.mean, prediction.covariance(), method="cholesky")
    noise = np.hypot(0.02, np.minimum(0.217 * 10 ** (0.4 * (true - depth)), 0.3))
    seen = true + np.hypot(noise, SYSTEMATIC_ERROR) * random.standard_normal(len(band))
    is_limit = seen > depth
    photometry = Photometry.from_arrays(
        TRIGGER_MJD + days,
        band,
        mag=np.where(is_limit, depth, seen),
        mag_error=np.where(is_limit, np.inf, noise),
        limit_sigma=np.where(is_limit, 5.0, np.nan),
    )
    priors = {
        "log10_mej": "Uniform(-3, -1)",
        "log10_vej": "Uniform(-1.52, -0.53)",
        "log10_Xlan": "Uniform(-9, -1)",
        "luminosity_distance": "TruncatedNormal(88, 6, 50, 130)",
        "redshift": REDSHIFT,
        "sys_err": "LogUniform(0.01, 1)",
    }
    problem = photometry_problem(photometry, model, priors, trigger_time=TRIGGER_MJD)
    truth = TRUTH | {"sys_err": SYSTEMATIC_ERROR}
    return replace(
        problem, record={**problem.record, "title": "A simulated kilonova", "truth": truth}
    )
