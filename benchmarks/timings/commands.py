"""Each command as a whole process: cold, with no compiled code kept, and then warm."""

import json
import shutil
import statistics
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from timings.bench import BENCHMARKS, Bench
from timings.tables import MISSING, Column, Figures, beside, figure, ratio, table

ASKANCE = sys.executable, "-m", "askance"
INPUTS = BENCHMARKS / "timings/inputs"
EVENTS = {"AT2017gfo": "at2017gfo", "GRB 170817A": "grb170817a", "GW150914": "gw150914"}
STATES = "cold", "warm"
BAD_INPUT, NOT_CONVERGED = 2, 3
COSTS: dict[str, Column] = {
    "CPU, s": figure("cpu"),
    "Wall, s": figure("wall"),
    "Cores busy": ratio("cpu", "wall"),
    "Peak GB": figure("gigabytes"),
}
_SEEDED, _REPEATS = ("demo", "fit", "simulate", "coverage"), 3
_COLD_AND_WARM = (
    "Cold has an empty compilation cache. Warm is the same command with what that left in it, "
    "another seed and another output. Memory is that of the largest process."
)


def twice(bench: Bench, name: str, words: list, *needs: str | Figures, out: str = "") -> Figures:
    """A command's costs by state. It writes to `output(bench, name, state)`, and `out` in that."""

    def measure(folder: Path) -> Iterator[Figures]:
        cache = folder / "cache"
        caching = {"JAX_ENABLE_COMPILATION_CACHE": "true", "JAX_COMPILATION_CACHE_DIR": str(cache)}
        for seed, state in enumerate(STATES):
            (target := folder / state).mkdir()
            options = [] if words[0] == "show" else ["--out", target / out]
            options += ["--seed", seed] if words[0] in _SEEDED else []
            command, log = [*ASKANCE, *words, *options], folder / f"{state}.log"
            before = _files_in(cache)
            process = bench.run(command, log, **caching)
            status = process.checked(0, NOT_CONVERGED).status
            found = _sampled(target) if words[0] in ("demo", "fit") else {}
            compiled = len(_files_in(cache) - before)
            yield {state: process.cost | found | {"status": status, "compiled": compiled}}
        shutil.rmtree(cache, ignore_errors=True)

    return bench.measured(name, measure, *needs)


def output(bench: Bench, name: str, state: str = "cold") -> Path:
    return bench.folder(name) / state


def fit(bench: Bench, event: str) -> Figures:
    return twice(bench, f"fit {event}", ["fit", run_file(bench, event)], "data")


def run_file(bench: Bench, event: str) -> Path:
    return bench.real(f"runs/{EVENTS[event]}.yaml")


def by_state(commands: Mapping[str, Figures]) -> dict[str, Figures]:
    return {
        f"{name}, {state}": beside(figures[state], "cold", figures["cold"])
        if state in figures
        else {MISSING: figures[MISSING]}
        for name, figures in commands.items()
        for state in STATES
    }


def sampling_columns(bench: Bench) -> dict[str, Column]:
    return {"Least ESS": figure("ess"), "ESS a second": ratio("ess", bench.clock)}


def start(bench: Bench) -> Iterator[str]:
    def median_cost(name: str, command: list, status: int = 0) -> Figures:
        def measure(folder: Path) -> Iterator[Figures]:
            runs = [bench.run(command, folder / "log").checked(status) for _ in range(_REPEATS)]
            yield {key: statistics.median(x.cost[key] for x in runs) for key in runs[0].cost}

        return bench.measured(name, measure)

    mistyped = [*ASKANCE, "fit", INPUTS / "mistyped.yaml", "--out", bench.folder("unused")]
    peer = median_cost("import jax", [sys.executable, "-c", "import jax"])
    rows = {
        "`import jax`": peer,
        "`askance --help`": median_cost("help", [*ASKANCE, "--help"]),
        "A mistyped run file": median_cost("mistyped", mistyped, BAD_INPUT),
    }
    over = {f"{x} over `import jax`": ratio(x.lower(), f"{x.lower()} jax") for x in ("CPU", "Wall")}
    rows = {label: beside(row, "jax", peer) for label, row in rows.items()}
    yield table("Starting", rows, COSTS | over, f"Medians of {_REPEATS}.")


def others(bench: Bench) -> Iterator[str]:
    run, written = INPUTS / "kilonova.yaml", output(bench, "simulate") / "run.yaml"
    demo, simulate = twice(bench, "demo", ["demo"]), twice(bench, "simulate", ["simulate", run])
    results = [output(bench, "demo", state) for state in STATES]
    rows = {
        "demo": demo,
        "simulate": simulate,
        "show a run file": twice(bench, "show run", ["show", written], simulate),
        "show a result": twice(bench, "show result", ["show", results[0] / "result.nc"], demo),
        "forecast": twice(bench, "forecast", ["forecast", written], simulate),
        "coverage, 4 trials": twice(bench, "coverage", ["coverage", run, "--trials", 4]),
        "compare": twice(bench, "compare", ["compare", *results], demo),
    }
    yield _table(bench, "Commands, on an invented kilonova", rows)


def fits(bench: Bench) -> Iterator[str]:
    rows = {event: fit(bench, event) for event in EVENTS}
    yield _table(bench, "`askance fit`, with its error budget and report", rows)


def for_strain(bench: Bench) -> Iterator[str]:
    run, window = INPUTS / "binary.yaml", bench.real("runs/gw150914_time.yaml")
    rows = {
        "simulate": twice(bench, "strain simulate", ["simulate", run]),
        "forecast": twice(bench, "strain forecast", ["forecast", run]),
        "coverage, 2 trials": twice(bench, "strain coverage", ["coverage", run, "--trials", 2]),
        "fit GW150914, time domain": twice(bench, "strain fit in time", ["fit", window], "data"),
    }
    yield _table(bench, "Commands, on strain", rows)


def _table(bench: Bench, title: str, commands: Mapping[str, Figures]) -> str:
    more = {
        "Over cold": ratio(bench.clock, f"{bench.clock} cold"),
        "Programs cached": figure("compiled"),
        "Status": figure("status"),
    }
    return table(title, by_state(commands), COSTS | sampling_columns(bench) | more, _COLD_AND_WARM)


def _files_in(folder: Path) -> set[Path]:
    return set(filter(Path.is_file, folder.rglob("*")))


def _sampled(folder: Path) -> Figures:
    parameters = json.loads((folder / "summary.json").read_text())["parameters"]
    sampled = {name: x for name, x in parameters.items() if "ess" in x}
    return {
        "ess": min(x["ess"] for x in sampled.values()),
        "r_hat": max(x["r_hat"] for x in sampled.values()),
        "quantiles": {name: [x["lower"], x["median"], x["upper"]] for name, x in sampled.items()},
    }
