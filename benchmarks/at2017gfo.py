"""AT2017gfo over five seeds, and step by step from plain grid interpolation to our defaults.

python benchmarks/at2017gfo.py SHARED_FOLDER [steps] [seeds] [judge]
"""

import sys
from pathlib import Path

import grid_accuracy as accuracy
import h5py
import jax.numpy as jnp
import numpy as np
import yaml
from jax.scipy.interpolate import RegularGridInterpolator

import askance
from askance.lightcurve.bands import load_band

NAMES = ["log10_mej", "log10_vej", "log10_Xlan"]
SHOWN = [f"{part}.{name}" for part in ("blue", "red") for name in NAMES]


def linear_interpolation(shared, redshift=0.0098):
    """Raw band magnitudes, linear in each parameter and in time. Shares no code with kasen2017."""
    with h5py.File(shared / "data/grids/kasen2017_grid.h5") as file:
        mass, velocity, lanthanides = file["parameters"][()].T
        times, edges = file["times"][()], file["wavelength_edges"][()]
        luminosity = file["L_nu"][()].astype(float)
    columns = np.log10(mass), np.log10(velocity), lanthanides
    axes = [np.unique(column) for column in columns]
    cells = tuple(map(np.searchsorted, axes, columns))

    def magnitudes(parameters, time, band):
        table = np.empty((*map(len, axes), len(time)))
        for row, (day, name) in enumerate(zip(time, band, strict=True)):
            curve = load_band(name)
            bins = np.digitize(curve.wavelength / (1 + redshift), edges) - 1
            weights = np.bincount(bins, curve.weight, luminosity.shape[2])
            flux = (1 + redshift) * luminosity @ weights / (4 * np.pi * 3.0857e19**2)
            curves = np.minimum(-2.5 * np.log10(flux + 1e-99) - 48.6, 0)
            table[(*cells, row)] = [np.interp(day / (1 + redshift), times, x) for x in curves]
        table[-1, -1, -1] = table[-1, -1, -2] + table[-1, -2, -1] - table[-1, -2, -2]
        interpolate = RegularGridInterpolator(axes, table, fill_value=None)
        absolute = interpolate(jnp.stack([parameters[name] for name in NAMES]))[0]
        return absolute + 5 * jnp.log10(parameters["luminosity_distance"]) + 25

    return magnitudes


def row(label, result):
    cells = (
        "{median:.2f} [{lower:.2f}, {upper:.2f}]".format(**result.parameters[x]) for x in SHOWN
    )
    nodes = (f"{x['median']:.2f}" for name, x in result.parameters.items() if "syserr" in name)
    evidence = f"{result.log_evidence:.2f} ± {result.log_evidence_error:.2f}"
    ess = f"{min(result.ess.values()):.0f}" + ("" if result.converged else ", not converged")
    print("|", " | ".join([label, *cells, ", ".join(nodes), evidence, ess]), "|", flush=True)


def steps(shared):
    run = yaml.safe_load((shared / "runs/at2017gfo.yaml").read_text())
    data = askance.read_photometry(shared / "runs" / run["photometry"].pop("file"))
    plain = linear_interpolation(shared)
    no_redshift = {name: prior for name, prior in run["priors"].items() if name != "redshift"}
    for label, model, priors in (
        ("Linear interpolation", {"blue": plain, "red": plain}, no_redshift),
        ("kasen2017, no model error", run["model"], run["priors"]),
    ):
        problem = askance.photometry_problem(
            data,
            model,
            priors,
            **run["photometry"],
            model_error="none",
            systematics=run["systematics"],
        )
        row(label, askance.fit(problem, progress=False, budget=False))


def judge(shared):
    """Which is nearer the truth, on off-grid simulations like AT2017gfo's two components?"""
    plain, tests = linear_interpolation(shared, redshift=0), accuracy.off_grid(shared / "data")[0]
    time, band = np.tile(tests.days, len(tests.bands)), np.repeat(tests.bands, len(tests.days))
    _, velocity, lanthanides = tests.parameters.T
    for label, chosen in (
        ("Blue: 0.3 c, log10_Xlan -4.5", (velocity > -0.6) & (lanthanides == -4.5)),
        ("Red: 0.15 c, log10_Xlan -2", np.isclose(10**velocity, 0.15) & (lanthanides == -2)),
    ):
        test = tests.select(chosen)
        points = [dict(zip(NAMES, x, strict=True)) | accuracy.AT_10_PC for x in test.parameters]
        linear = np.ravel([plain(x, time, band) for x in points]) - test.magnitudes.ravel()
        ours = accuracy.compare(askance.load_model("kasen2017"), test)[0]
        for name, error in (("linear", linear), ("kasen2017", ours)):
            size, bias = np.nanmedian(np.abs(error)), np.nanmedian(error)
            print(
                f"{label}, {len(points)} runs; {name}: median error {size:.3f}, signed {bias:+.3f}"
            )


def seeds(shared):
    problem, results = askance.load_run(shared / "runs/at2017gfo.yaml"), []
    for seed in range(5):
        results.append(askance.fit(problem, seed, progress=False, budget=False))
        row(f"Seed {seed}", results[-1])
    scatter = np.std([x.log_evidence for x in results], ddof=1)
    stated = np.sqrt(np.mean([x.log_evidence_error**2 for x in results]))
    print(f"ln Z scatters by {scatter:.2f}; the stated error is {stated:.2f}")


if __name__ == "__main__":
    print("| |", " | ".join(SHOWN), "| Nodes | ln Z | Least ESS |")
    for part in (steps, seeds, judge):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]))
