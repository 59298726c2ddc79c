"""Run our side and fiestaEM's of a benchmark, together or apart, and keep what each measured."""

import argparse
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from timing import Process, run_process

HERE = Path(__file__).parent
KASEN_SETTINGS = {
    "stock": "",
    "floored": "--floor -8",
    "tuned": "--floor -5 --components 50 --layers 64 128 64 --learning-rate 2e-3 --epochs 30000",
}


def parser_with_sides(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--side",
        choices=["both", "ours", "peer"],
        default="both",
        help="which to run; the other's figures are those last kept in --work",
    )
    parser.add_argument("--work", type=Path, default=HERE / "work", help="folder for what is kept")
    return parser


def measured(options: argparse.Namespace, side: str, name: str, measure: Callable[[], dict]):
    """Fresh figures if this side is to run; otherwise the last that were kept, or None."""
    options.work.mkdir(parents=True, exist_ok=True)
    record = options.work / f"{name}-{side}.json"
    if options.side in (side, "both"):
        record.write_text(json.dumps(measure()))
    elif record.exists():
        print(f"From an earlier run: {record.name}")
    else:
        return None
    return json.loads(record.read_text())


def run_fiesta(python: str | None, script: str, *arguments: object) -> tuple[dict, Process]:
    """What a script of fiesta_peer reports, and its process."""
    if python is None:
        raise SystemExit("fiesta's side needs PEER_PYTHON.")
    process = run_process(python, HERE / "fiesta_peer" / script, *arguments)
    return json.loads(process.output.splitlines()[-1]), process


def lend_bandpasses(data: Path, work: Path) -> None:
    """sncosmo wants to write beside its curves, so it gets a copy."""
    copy = (work / "sncosmo").resolve()
    if not copy.exists():
        shutil.copytree(data / "sncosmo", copy, copy_function=shutil.copyfile)
    os.environ["SNCOSMO_DATA_DIR"] = str(copy)
