"""CPU time of `askance train` on the Kasen grid, beside fiestaEM 0.3.0's trainer.

    python benchmarks/training_speed.py DATA_FOLDER PEER_PYTHON [--side ours | peer]

Each is a whole process, from the grid's file to a saved surrogate. Ours includes its held-out
tests, calibration and report. fiesta trains one network, and is not tested.
"""

import sys
import tempfile
from pathlib import Path

import yaml
from sides import HERE, KASEN_SETTINGS, measured, parser_with_sides, run_fiesta
from timing import Process, run_process

LABELS = {"stock": "fiesta, its authors' settings", "tuned": "fiesta, tuned on validation"}


def cost(process: Process) -> dict:
    return {"cpu_seconds": process.cpu_seconds, "gigabytes": process.peak_gigabytes}


def ours(data: Path) -> dict:
    spec = yaml.safe_load((HERE.parent / "recipes/kasen2017.yaml").read_text())
    spec["simulations"] = str((data / "grids/kasen2017_grid.h5").resolve())
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "kasen2017.yaml"), Path(folder, "kasen2017.h5")
        path.write_text(yaml.safe_dump(spec, sort_keys=False))
        # With no workers, there is no other process whose time could be missed.
        command = "askance", "train", path, "--out", out, "--workers", 0
        return cost(run_process(sys.executable, "-m", *command))


def peer(data: Path, python: str | None) -> dict:
    costs = {}
    for name in LABELS:
        with tempfile.TemporaryDirectory() as out:
            _, process = run_fiesta(python, "train.py", data, out, *KASEN_SETTINGS[name].split())
        costs[name] = cost(process)
    return costs


def main() -> None:
    parser = parser_with_sides(__doc__)
    parser.add_argument("data", type=Path, help="folder that holds grids/")
    parser.add_argument("peer_python", nargs="?", help="a Python with fiestaEM")
    options = parser.parse_args()
    theirs = measured(options, "peer", "training", lambda: peer(options.data, options.peer_python))
    own = measured(options, "ours", "training", lambda: ours(options.data))
    print("| The whole process | CPU s | GB | askance over it |\n|---|---|---|---|")
    if own:
        print(f"| `askance train` | {own['cpu_seconds']:.1f} | {own['gigabytes']:.2f} | |")
    for name, row in (theirs or {}).items():
        share = f"{own['cpu_seconds'] / row['cpu_seconds']:.2f}" if own else ""
        print(f"| {LABELS[name]} | {row['cpu_seconds']:.1f} | {row['gigabytes']:.2f} | {share} |")


if __name__ == "__main__":
    main()
