"""Running the scripts of fiesta_peer. A surrogate is trained once, and kept in the work folder."""

import json
import shutil
from pathlib import Path

from timings.bench import BENCHMARKS, Bench
from timings.tables import Figures

KASEN_SETTINGS = {
    "stock": "",
    "floored": "--floor -8",
    "tuned": "--floor -5 --components 50 --layers 64 128 64 --learning-rate 2e-3 --epochs 30000",
}


def run_fiesta(bench: Bench, folder: Path, script: str, *arguments: object) -> Figures:
    """What the script reports, and the cost of its process."""
    # sncosmo wants to write beside its curves, so it gets a copy.
    if not (curves := bench.work.resolve() / "sncosmo").exists():
        shutil.copytree(bench.real("data/sncosmo"), curves, copy_function=shutil.copyfile)
    command = bench.fiesta, BENCHMARKS / "fiesta_peer" / script, *arguments
    process = bench.run(command, folder / f"{script}.log", SNCOSMO_DATA_DIR=str(curves)).checked()
    return process.printed() | process.cost


def kasen_model(bench: Bench, folder: Path, recipe: str = "stock", **left_out: float) -> Path:
    model = _kasen_folder(bench, recipe, left_out)
    if not model.with_suffix(".json").exists():
        train_kasen(bench, folder, recipe, **left_out)
    return model


def train_kasen(bench: Bench, folder: Path, recipe: str, **left_out: float) -> Figures:
    model = _kasen_folder(bench, recipe, left_out)
    (finished := model.with_suffix(".json")).unlink(missing_ok=True)
    options = KASEN_SETTINGS[recipe].split() + [f"--leave-out={k}={x}" for k, x in left_out.items()]
    figures = run_fiesta(bench, folder, "train.py", bench.real("data"), model, *options)
    finished.write_text(json.dumps(figures))
    return figures


def jet_model(bench: Bench, folder: Path, run: Path, fit: Path) -> tuple[Path, float]:
    """And its median distance from `gaussian_jet` over the posterior, in magnitudes."""
    model = bench.work.resolve() / "fiesta-jet"
    if not (finished := model.with_suffix(".json")).exists():
        runs, query, answer = (folder / f"{x}.npz" for x in ("runs", "query", "answer"))
        files = {"runs": runs, "query": query}
        bench.probe(folder, "fiesta_jet.write_runs", run=run, fit=fit, **files).checked()
        figures = run_fiesta(bench, folder, "train_jet.py", runs, model)
        runs.unlink()
        run_fiesta(bench, folder, "predict.py", model, query, answer)
        error = bench.probe(folder, "fiesta_jet.error", query=query, answer=answer).checked()
        finished.write_text(json.dumps(figures | error.printed()))
    return model, json.loads(finished.read_text())["median_error"]


def _kasen_folder(bench: Bench, recipe: str, left_out: dict[str, float]) -> Path:
    return bench.work.resolve() / "-no-".join([f"fiesta-{recipe}", *left_out])
