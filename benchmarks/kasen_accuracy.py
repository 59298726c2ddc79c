"""Accuracy and calibration of kasen2017 on simulations that it has never seen.

    python benchmarks/kasen_accuracy.py DATA_FOLDER

For each interior grid value, the whole recipe is run again without it: cleaning, hyperparameters
and error calibration. The truth is the raw simulation, projected here by separate code.
"""

import runpy
import sys
from pathlib import Path

import numpy as np
from scipy.linalg import solve_triangular

import askance
from askance.lightcurve.bands import load_band
from askance.lightcurve.spectral_model import SpectralModel

RECIPE = runpy.run_path(str(Path(__file__).parents[1] / "recipes/kasen2017.py"))
NAMES = [axis.name for axis in RECIPE["AXES"]]
BANDS = ["ps1::g", "ps1::r", "ps1::i", "ps1::z", "ps1::y", "2massj", "2massh", "2massks"]
# Bin centres of the simulations, about evenly spaced in log time.
DAYS = np.array([0.25, 0.35, 0.45, 0.65, 0.95, 1.35, 1.95, 2.75, 3.85, 5.35, 7.35, 10.05, 13.95])
# Fainter than this the simulations' own noise passes 0.02 mag.
FAINTEST = -10.0
AT_10_PC = {"luminosity_distance": 1e-5, "redshift": 0.0}


def true_magnitudes(grid) -> np.ndarray:
    """Absolute AB magnitudes (simulations, bands, days); NaN where faint or after a run's end."""
    spectra = grid.luminosity[:, np.searchsorted(grid.times, DAYS - 1e-6)]
    bands = map(load_band, BANDS)
    flux = [
        spectra[..., np.digitize(b.wavelength, grid.wavelength_edges) - 1] @ b.weight for b in bands
    ]
    magnitudes = -2.5 * np.log10(np.stack(flux, axis=1) / (4 * np.pi * 3.0857e19**2) + 1e-99) - 48.6
    reached = grid.last_valid_times()[:, None, None] >= DAYS
    return np.where((magnitudes < FAINTEST) & reached, magnitudes, np.nan)


def compare(model, grid) -> np.ndarray:
    """Rows: error, error over its stated size, and error whitened with the full covariance."""
    time, band = np.tile(DAYS, len(BANDS)), np.repeat(BANDS, len(DAYS))
    parameters = dict(zip(NAMES, grid.parameters.T, strict=True)) | AT_10_PC
    prediction = model.predict(parameters, time=time, band=band)
    errors = prediction.mean - true_magnitudes(grid).reshape(len(grid.parameters), -1)
    results = []
    for error, std, covariance in zip(errors, prediction.std, prediction.covariance(), strict=True):
        seen = np.isfinite(error)
        root = np.linalg.cholesky(covariance[np.ix_(seen, seen)])
        whitened = solve_triangular(root, error[seen], lower=True)
        results.append([error[seen], (error / std)[seen], whitened])
    return np.hstack(results)


def report(label: str, results: np.ndarray) -> None:
    error, score, whitened = results
    print(
        f"| {label} | {np.sqrt(np.mean(error**2)):.3f} | {np.median(np.abs(error)):.3f} "
        f"| {np.mean(np.abs(score) < 1.645):.2f} | {np.mean(whitened**2):.2f} |",
        flush=True,
    )


def without_value(grid, axis: int, value: float):
    """A model trained without one grid value, and the simulations that have it."""
    left_out = np.isclose(grid.parameters[:, axis], value)
    return SpectralModel(RECIPE["train"](grid.select(~left_out))), grid.select(left_out)


def off_grid(data: Path):
    grid = RECIPE["read_grid"](data / "grids/kasen2017_offgrid.h5")
    return grid.select(grid.parameters[:, 1] < np.log10(0.3) + 1e-6)


def main(data: Path) -> None:
    print("| Simulations | RMS, mag | Median, mag | In the 90% band | Whitened variance |")
    print("|---|---|---|---|---|")
    model, others = askance.load_model("kasen2017"), off_grid(data)
    report("Off the grid", compare(model, others))
    # At 0.15 days some of that release are far darker, against 0.45 days, than any run of the grid.
    starts_late = others.bolometric[:, 1] < 0.2 * others.bolometric[:, 4]
    report(
        f"The {np.sum(~starts_late)} of those that start on time",
        compare(model, others.select(~starts_late)),
    )
    grid = RECIPE["read_grid"](data / "grids/kasen2017_grid.h5")
    pooled = []
    for axis, name in enumerate(NAMES):
        values = np.unique(grid.parameters[:, axis])[1:-1]
        pooled.append(np.hstack([compare(*without_value(grid, axis, value)) for value in values]))
        report(f"A value of {name} left out", pooled[-1])
    report("All left-out values", np.hstack(pooled))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
