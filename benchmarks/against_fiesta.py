"""askance beside fiestaEM 0.3.0 on AT2017gfo: likelihood, whole fit and held-out error.

    python benchmarks/against_fiesta.py SHARED_FOLDER PEER_PYTHON [likelihood] [fit] [error]

SHARED_FOLDER holds data/ and runs/. PEER_PYTHON has `fiestaEM[flowmc,blackjax]==0.3.0`. fiesta's
trained surrogates are kept in benchmarks/work, so an interrupted run goes on from there.
"""

import json
import sys
import tempfile
from pathlib import Path

import grid_accuracy as accuracy
import numpy as np
from sides import HERE, KASEN_SETTINGS, lend_bandpasses, run_fiesta
from timing import cpu_seconds, prior_draws, run_process

import askance
from askance.run.train.light_curves.training import training_of

WORK = HERE / "work"
LEFT_OUT = {"mej": 0.01, "vej": 0.1, "log10_xlan": -3}


def peer(script: str, *arguments: object) -> dict:
    return run_fiesta(PEER_PYTHON, script, *arguments)[0]


def peer_model(recipe: str, axis: str | None = None) -> Path:
    folder = WORK / (f"fiesta-{recipe}" + (f"-no-{axis}" if axis else ""))
    if not (record := folder.with_suffix(".json")).exists():
        leave_out = ["--leave-out", f"{axis}={LEFT_OUT[axis]}"] if axis else []
        record.write_text(
            json.dumps(peer("train.py", DATA, folder, *KASEN_SETTINGS[recipe].split(), *leave_out))
        )
    return folder


def likelihood() -> None:
    theirs = peer("likelihood.py", DATA, peer_model("stock"))
    problem = askance.load_run(RUN)
    points = prior_draws(problem, 8192)
    one = {name: values[0] for name, values in points.items()}
    batched = 8192 / cpu_seconds(lambda: problem.log_likelihood(points), 3)
    single = 1 / cpu_seconds(lambda: problem.log_likelihood(one), 2)
    best = max(theirs["single_per_second"], theirs["batched_per_second"])
    print(
        f"Points per CPU second, batched: {batched:.0f} against {best:.0f}: {batched / best:.0f}x"
    )
    theirs = theirs["single_per_second"]
    print(
        f"Points per CPU second, singly: {single:.0f} against {theirs:.0f}: {single / theirs:.1f}x"
    )


def fit() -> None:
    with tempfile.TemporaryDirectory() as out:
        ours = run_process(sys.executable, "-m", "askance", "fit", RUN, "--out", out)
        ess = min(askance.load_result(out).ess.values())
    print(f"askance: ESS {ess:.0f}, {ours.cpu_seconds:.1f} CPU s, {ours.peak_gigabytes:.2f} GB")
    # Its default of 8,000 particles would take hours. Every particle is credited as effective.
    settings = "--sampler", "blackjax-smc", "--set", "n_particles=256"
    theirs = peer("fit.py", DATA, peer_model("stock"), WORK / "fiesta-fit.npz", *settings)
    print(f"fiesta: ESS at most {theirs['ess']}, {theirs['cpu_seconds']:.0f} CPU s")
    rate, peer_rate = ess / ours.cpu_seconds, theirs["ess_per_cpu_second"]
    print(f"ESS per CPU second: {rate:.0f} against {peer_rate:.2f}: {rate / peer_rate:.0f}x")


def error() -> None:
    study = accuracy.Study("kasen", DATA)
    cases = {None: (askance.load_model("kasen2017"), accuracy.off_grid(DATA)[0])}
    for index, (axis, value) in enumerate(LEFT_OUT.items()):
        column = study.truth.parameters[:, index]
        left_out = np.isclose(column, np.log10(value) if index < 2 else value)
        model = training_of(study.spec, study.library.select(~left_out)).untested()
        cases[axis] = model, study.truth.select(left_out)
    print("RMS / median error, mag")
    for axis, (model, test) in cases.items():
        errors = {"askance": accuracy.compare(model, test)[0]}
        query, answer = WORK / "query.npz", WORK / "answer.npz"
        np.savez(query, parameters=test.parameters, time=test.days, bands=test.bands)
        for recipe in KASEN_SETTINGS:
            peer("predict.py", peer_model(recipe, axis), query, answer)
            difference = np.load(answer)["magnitudes"] - test.magnitudes
            errors[f"fiesta {recipe}"] = difference[np.isfinite(difference)]
        cells = (
            f"{k} {np.sqrt(np.mean(x**2)):.3f} / {np.median(np.abs(x)):.3f}"
            for k, x in errors.items()
        )
        print(f"{axis} = {LEFT_OUT[axis]} left out:" if axis else "Off the grid:", "; ".join(cells))


if __name__ == "__main__":
    DATA, RUN = Path(sys.argv[1], "data"), Path(sys.argv[1], "runs/at2017gfo.yaml")
    PEER_PYTHON = sys.argv[2]
    lend_bandpasses(DATA, WORK)
    for part in (likelihood, error, fit):
        if part.__name__ in sys.argv[3:] or not sys.argv[3:]:
            part()
