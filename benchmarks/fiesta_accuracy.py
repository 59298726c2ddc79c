"""`kasen2017` beside fiestaEM 0.3.0's surrogates, on simulations that none of them saw.

    python benchmarks/fiesta_accuracy.py SHARED_FOLDER PEER_PYTHON

SHARED_FOLDER holds data/. PEER_PYTHON has `fiestaEM[flowmc,blackjax]==0.3.0`. fiesta's trained
surrogates are kept in benchmarks/work, so an interrupted run goes on from there.
"""

import sys
from pathlib import Path

import grid_accuracy as accuracy
import numpy as np
from timings.bench import WORK, Bench
from timings.fiesta import KASEN_SETTINGS, kasen_model, run_fiesta

import askance
from askance.run.train.light_curves.training import training_of

LEFT_OUT = {"mej": 0.01, "vej": 0.1, "log10_xlan": -3}


def main(bench: Bench) -> None:
    data, folder = bench.real("data"), bench.folder("accuracy")
    folder.mkdir(parents=True, exist_ok=True)
    study = accuracy.Study("kasen", data)
    cases = {None: (askance.load_model("kasen2017"), accuracy.off_grid(data)[0])}
    for index, (axis, value) in enumerate(LEFT_OUT.items()):
        column = study.truth.parameters[:, index]
        left_out = np.isclose(column, np.log10(value) if index < 2 else value)
        model = training_of(study.spec, study.library.select(~left_out)).untested()
        cases[axis] = model, study.truth.select(left_out)
    print("RMS / median error, mag")
    for axis, (model, test) in cases.items():
        errors = {"askance": accuracy.compare(model, test)[0]}
        query, answer = folder / "query.npz", folder / "answer.npz"
        np.savez(query, parameters=test.parameters, time=test.days, bands=test.bands)
        for recipe in KASEN_SETTINGS:
            theirs = kasen_model(bench, folder, recipe, **({axis: LEFT_OUT[axis]} if axis else {}))
            run_fiesta(bench, folder, "predict.py", theirs, query, answer)
            difference = np.load(answer)["magnitudes"] - test.magnitudes
            errors[f"fiesta {recipe}"] = difference[np.isfinite(difference)]
        cells = (
            f"{k} {np.sqrt(np.mean(x**2)):.3f} / {np.median(np.abs(x)):.3f}"
            for k, x in errors.items()
        )
        print(f"{axis} = {LEFT_OUT[axis]} left out:" if axis else "Off the grid:", "; ".join(cells))


if __name__ == "__main__":
    main(Bench(WORK / "fiesta-accuracy.json", data=Path(sys.argv[1]), fiesta=sys.argv[2]))
