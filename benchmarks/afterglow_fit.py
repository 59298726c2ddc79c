"""Effective samples per CPU second of the whole fit of GRB 170817A, beside fiestaEM 0.3.0's.

    python benchmarks/afterglow_fit.py SHARED_FOLDER PEER_PYTHON [--side ours | peer]

The data, the priors and the one sampled systematic error are the same. askance's process includes
its error budget and report; fiesta's has no plots. Each is credited with the bulk effective sample
size of its worst parameter.

fiesta ships no afterglow surrogate, so its trainer makes one, once, in time that is not counted.
afterglowpy would take hours over the training set, which is therefore drawn from `gaussian_jet`:
half across the prior, and half around the posterior, so that few runs are enough.

fiesta runs its default sampler, flowMC, but with 20 chains in place of 500, and 2,000 examples for
its flow in place of 10,000. Its defaults need 4.4 million likelihoods, a fifth with gradients.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from afterglow_speed import posterior_draws, prior_draws
from scipy.interpolate import RectBivariateSpline
from sides import lend_bandpasses, measured, parser_with_sides, run_fiesta
from timing import run_process

import askance

RUNS, TESTS = 2000, 200
# The grid of fiesta's authors.
DAYS, HERTZ = np.geomspace(0.1, 2000, 200), np.geomspace(1e9, 2.5e18, 256)
AT_10_PC = {"luminosity_distance": 1e-5, "redshift": 0.0}
MILLIJANSKY_MAGNITUDE = 16.4
LIGHTER = ["n_chains=20", "n_max_examples=2000", "batch_size=2000"]


def training_points(problem, posterior: dict) -> dict[str, np.ndarray]:
    random, points = np.random.default_rng(1), prior_draws(problem, RUNS // 2)
    order = random.permutation(RUNS)
    for name, prior in problem.priors.sampled.items():
        near = random.normal(posterior[name][TESTS:], 0.3 * posterior[name].std())
        points[name] = np.concatenate([points[name], near.clip(prior.minimum, prior.maximum)])
    return {name: values[order] for name, values in points.items() if name != "sys_err"}


def log_fluxes(model, points: dict) -> np.ndarray:
    """log10 mJy at 10 pc (runs, frequencies, times), by splines through a coarser grid."""
    days, hertz = np.geomspace(*DAYS[[0, -1]], 50), np.geomspace(*HERTZ[[0, -1]], 64)
    bands = np.repeat([f"radio-{x / 1e9:.6f}GHz" for x in hertz], len(days))
    time, fluxes = np.tile(days, len(hertz)), []
    for start in range(0, len(points["p"]), 100):
        some = {name: values[start : start + 100] for name, values in points.items()}
        magnitudes = np.asarray(model.predict(some | AT_10_PC, time, bands).mean)
        for run in magnitudes.reshape(-1, len(hertz), len(days)):
            log_flux = 0.4 * (MILLIJANSKY_MAGNITUDE - run)
            spline = RectBivariateSpline(np.log(hertz), np.log(days), log_flux)
            fluxes.append(spline(np.log(HERTZ), np.log(DAYS)).astype(np.float32))
    return np.array(fluxes)


def peer_model(options: argparse.Namespace, run: Path) -> Path:
    folder = options.work / "fiesta-jet"
    if not (record := folder.with_suffix(".json")).exists():
        problem, model = askance.load_run(run), askance.load_model("gaussian_jet")
        posterior = posterior_draws(problem, TESTS + RUNS // 2, options.work)
        points = training_points(problem, posterior)
        with tempfile.TemporaryDirectory() as scratch:
            runs, query, answer = (Path(scratch, f"{x}.npz") for x in ("runs", "query", "answer"))
            np.savez(
                runs,
                names=list(points),
                parameters=np.column_stack(list(points.values())),
                days=DAYS,
                hertz=HERTZ,
                log_flux=log_fluxes(model, points),
            )
            training, _ = run_fiesta(options.peer_python, "train_jet.py", runs, folder)

            tests = {name: posterior[name][:TESTS] for name in points}
            days, bands = np.geomspace(9, 750, 12), np.unique(problem.terms[0].rows.band)
            np.savez(query, parameters=np.column_stack([*tests.values()]), time=days, bands=bands)
            run_fiesta(options.peer_python, "predict.py", folder, query, answer)
            rows = np.tile(days, len(bands)), np.repeat(bands, len(days))
            truth = model.predict(tests | AT_10_PC, *rows).mean
            error = np.abs(np.load(answer)["magnitudes"].reshape(TESTS, -1) - truth)
        record.write_text(json.dumps(training | {"median_error": float(np.median(error))}))
    error = json.loads(record.read_text())["median_error"]
    print(f"fiesta's surrogate is {error:.3f} mag from ours, as a median over the posterior.")
    return folder


def peer(options: argparse.Namespace, run: Path) -> dict:
    data = options.shared / "data"
    lend_bandpasses(data, options.work)
    problem = data, peer_model(options, run), "--event", "grb170817a"
    speed, _ = run_fiesta(options.peer_python, "likelihood.py", *problem, "--seconds", 1)
    settings = [f"--set={x}" for x in options.fiesta_settings]
    samples = options.work / "fiesta-jet-fit.npz"
    result, _ = run_fiesta(options.peer_python, "fit.py", *problem, samples, *settings)
    result["quantiles"]["sys_err"] = result["quantiles"].pop("em_syserr")
    return result | {"likelihood": speed}


def ours(run: Path) -> dict:
    with tempfile.TemporaryDirectory() as out:
        process = run_process(sys.executable, "-m", "askance", "fit", run, "--out", out)
        result = askance.load_result(out)
    return {
        "cpu_seconds": process.cpu_seconds,
        "peak_memory_gb": process.peak_gigabytes,
        "ess": min(result.ess.values()),
        "ess_median": np.median(list(result.ess.values())),
        "r_hat": max(result.r_hat.values()),
        "quantiles": {
            name: np.quantile(result.samples[name], [0.05, 0.5, 0.95]).tolist()
            for name in result.ess
        },
    }


def report(fits: dict[str, dict]) -> None:
    rates = {name: fit["ess"] / fit["cpu_seconds"] for name, fit in fits.items()}
    print("| The whole process | CPU s | GB | Least ESS | Median ESS | R-hat | ESS per CPU s |")
    print("|---" * 7 + "|")
    for name, fit in fits.items():
        cells = "{cpu_seconds:.0f} | {peak_memory_gb:.1f} | {ess:.0f} | {ess_median:.0f}"
        print(f"| {name} | {cells.format(**fit)} | {fit['r_hat']:.3f} | {rates[name]:.2f} |")
    if len(fits) == 2:
        print(f"\nRatio: {rates['askance'] / rates['fiesta']:.0f}x")
    if theirs := fits.get("fiesta"):
        speed = theirs["likelihood"]
        print(
            f"fiesta's flowMC, with {theirs['settings'] or 'its defaults'}. Its likelihoods a "
            f"second: {speed['single_per_second']:.0f} singly, "
            f"{speed['batched_per_second']:.0f} in batches."
        )
        # Few chains share the cost of compiling and of training the flow, so this leaves it out.
        best = max(speed["single_per_second"], speed["batched_per_second"])
        generous = theirs["ess"] * best / theirs["n_samples"]
        ratio = f" Ratio: {rates['askance'] / generous:.0f}x" if "askance" in rates else ""
        print(f"Charged only one likelihood a kept step: {generous:.2f} ESS per CPU s.{ratio}")
    print("\n| Median [5%, 95%] |", " | ".join(fits), "|\n" + "|---" * (len(fits) + 1) + "|")
    for name in next(iter(fits.values()))["quantiles"]:
        cells = ("{1:.3f} [{0:.3f}, {2:.3f}]".format(*x["quantiles"][name]) for x in fits.values())
        print(f"| {name} |", " | ".join(cells), "|")


def main() -> None:
    parser = parser_with_sides(__doc__)
    parser.add_argument("shared", type=Path, help="folder that holds data/ and runs/")
    parser.add_argument("peer_python", nargs="?", help="a Python with fiestaEM[flowmc,blackjax]")
    parser.add_argument(
        "--fiesta-settings",
        nargs="*",
        default=LIGHTER,
        metavar="KEY=VALUE",
        help="for flowMC; give none for fiesta's defaults (default: %(default)s)",
    )
    options = parser.parse_args()
    run = options.shared / "runs/grb170817a.yaml"
    fits = {
        "fiesta": measured(options, "peer", "afterglow-fit", lambda: peer(options, run)),
        "askance": measured(options, "ours", "afterglow-fit", lambda: ours(run)),
    }
    report({name: fit for name, fit in fits.items() if fit})


if __name__ == "__main__":
    main()
