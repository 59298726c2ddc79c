"""Accuracy and calibration of surrogates of the Kasen and POSSIS grids, on runs they never saw.

    python benchmarks/grid_accuracy.py DATA_FOLDER [kasen | possis]

For each fold the whole training is repeated: cleaning, hyperparameters and the error's size. The
truth is the raw simulation, read and projected here by separate code.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from scipy.linalg import solve_triangular

import askance
from askance.lightcurve.bands import load_band
from askance.parallel import Pool
from askance.run.train.light_curves.sources import library_of
from askance.run.train.light_curves.spec import LightCurveSpec
from askance.run.train.light_curves.training import training_of
from askance.run.train.simulator import Job
from askance.run.yaml_file import read_yaml

BANDS = ["ps1::g", "ps1::r", "ps1::i", "ps1::z", "ps1::y", "2massj", "2massh"]
# The simulations' own times, about evenly spaced in their logarithm.
KASEN_DAYS = [0.25, 0.35, 0.45, 0.65, 0.95, 1.35, 1.95, 2.75, 3.85, 5.35, 7.35, 10.05, 13.95]
POSSIS_DAYS = [0.5, 1, 1.5, 2, 3, 4, 5.5, 7.5, 10, 14]
# Fainter than this the simulations' own noise passes 0.02 mag.
FAINTEST = -10.0
AT_10_PC = {"luminosity_distance": 1e-5, "redshift": 0.0}
SPECS = {
    "kasen": read_yaml(Path(__file__).parents[1] / "recipes/kasen2017.yaml"),
    "possis": {
        "name": "possis",
        "simulations": "possis_bns_m1.h5",
        "parameters": {"log10_mej": "log10(mej)", "KNphi": "phi"},
    },
}


class Truth(NamedTuple):
    """Absolute AB magnitudes (rows, bands, days), NaN where faint or after a run's end."""

    names: list
    parameters: np.ndarray
    days: list
    bands: list
    magnitudes: np.ndarray

    def select(self, keep):
        return self._replace(parameters=self.parameters[keep], magnitudes=self.magnitudes[keep])


def project(file, flux_nu, days, bands):
    spectra = flux_nu[:, np.searchsorted(file["times"][()], np.array(days) - 1e-6)]
    edges, curves = file["wavelength_edges"][()], map(load_band, bands)
    bins = ((np.digitize(x.wavelength, edges).clip(1, len(edges) - 1) - 1, x) for x in curves)
    flux = np.stack([spectra[..., index] @ band.weight for index, band in bins], axis=1)
    magnitudes = -2.5 * np.log10(flux + 1e-99) - 48.6
    return np.where(magnitudes < FAINTEST, magnitudes, np.nan)


def kasen_truth(path):
    bands = [*BANDS, "2massks"]
    with h5py.File(path) as file:
        mass, velocity, lanthanides = file["parameters"][()].T
        flux = file["L_nu"][()].astype(float) / (4 * np.pi * 3.0857e19**2)
        magnitudes = project(file, flux, KASEN_DAYS, bands)
    # The output of the fastest runs ends at 8.9 days.
    magnitudes[velocity > 0.29, :, -2:] = np.nan
    parameters = np.column_stack([np.log10(mass), np.log10(velocity), lanthanides])
    return Truth(
        ["log10_mej", "log10_vej", "log10_Xlan"], parameters, KASEN_DAYS, bands, magnitudes
    )


def possis_truth(path):
    with h5py.File(path) as file:
        mass, phi, cosine = file["parameters"][()].T
        flux = file["F_lambda"][()] * file["wavelengths"][()] ** 2 / 2.99792458e18
        magnitudes = project(file, flux, POSSIS_DAYS, BANDS)
    parameters = np.column_stack([np.log10(mass), phi, np.arccos(cosine)])
    names = ["log10_mej", "KNphi", "inclination_EM"]
    return Truth(names, parameters, POSSIS_DAYS, BANDS, magnitudes)


def compare(model, truth):
    """Rows: error, error over its stated size, and error whitened with the full covariance."""
    time, band = np.tile(truth.days, len(truth.bands)), np.repeat(truth.bands, len(truth.days))
    parameters = dict(zip(truth.names, truth.parameters.T, strict=True)) | AT_10_PC
    prediction = model.predict(parameters, time=time, band=band)
    errors = prediction.mean - truth.magnitudes.reshape(len(truth.parameters), -1)
    results = []
    for error, std, covariance in zip(errors, prediction.std, prediction.covariance(), strict=True):
        seen = np.isfinite(error)
        root = np.linalg.cholesky(covariance[np.ix_(seen, seen)])
        whitened = solve_triangular(root, error[seen], lower=True)
        results.append([error[seen], (error / std)[seen], whitened])
    return np.hstack(results)


def report(label, results):
    error, score, whitened = results
    print(
        f"| {label} | {np.sqrt(np.mean(error**2)):.3f} | {np.median(np.abs(error)):.3f} "
        f"| {np.mean(np.abs(score) < 1.645):.3f} | {np.mean(whitened**2):.2f} |",
        flush=True,
    )


class Study:
    def __init__(self, grid, data):
        self.spec, folder = LightCurveSpec(**SPECS[grid]), data / "grids"
        self.library = library_of(self.spec, Job(folder, Path(), Pool(0), print))[0]
        reader = kasen_truth if grid == "kasen" else possis_truth
        self.truth = reader(folder / self.spec.simulations[0])

    def without(self, left_out):
        """The comparison at some rows, of a model that was trained without them."""
        model = training_of(self.spec, self.library.select(~left_out)).untested()
        return compare(model, self.truth.select(left_out))

    def by_value(self, axes):
        pooled = []
        for name, column in list(zip(self.truth.names, self.truth.parameters.T, strict=True))[
            :axes
        ]:
            pooled.append(np.hstack([self.without(column == x) for x in np.unique(column)[1:-1]]))
            report(f"A value of {name} left out", pooled[-1])
        report("All left-out values", np.hstack(pooled))


def off_grid(data):
    """The 19 inside the domain, and which start on time."""
    path = data / "grids/kasen2017_offgrid.h5"
    with h5py.File(path) as file:
        # At 0.15 days some are far darker, against 0.45 days, than any run of the grid.
        is_prompt = file["L_bol"][:, 1] >= 0.2 * file["L_bol"][:, 4]
    truth = kasen_truth(path)
    inside = truth.parameters[:, 1] < np.log10(0.3) + 1e-6
    return truth.select(inside), is_prompt[inside]


def main(data, grids):
    print("| Simulations | RMS, mag | Median, mag | In the 90% band | Whitened variance |")
    print("|---|---|---|---|---|")
    if "kasen" in grids:
        model, (others, is_prompt) = askance.load_model("kasen2017"), off_grid(data)
        report("Off the grid", compare(model, others))
        prompt = compare(model, others.select(is_prompt))
        report(f"The {is_prompt.sum()} of those that start on time", prompt)
        Study("kasen", data).by_value(3)
    if "possis" in grids:
        study = Study("possis", data)
        study.by_value(2)
        # The corners stay, since they span the domain.
        fold = np.random.default_rng(0).permutation(50)[study.library.simulation] % 5
        edges = [np.isin(x, [x.min(), x.max()]) for x in study.truth.parameters.T[:2]]
        folds = [(fold == each) & ~np.all(edges, axis=0) for each in range(5)]
        report("A fifth of the simulations left out", np.hstack([study.without(x) for x in folds]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or SPECS)
