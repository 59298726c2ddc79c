"""The likelihoods and reports of real events, and how far likelihoods are from the machine."""

from collections.abc import Iterator
from pathlib import Path

from timings import commands, sizes
from timings.bench import Bench
from timings.commands import EVENTS
from timings.fiesta import kasen_model, run_fiesta
from timings.sizes import BILBY, CALLS, DENSE
from timings.tables import MISSING, Figures, beside, figure, microseconds, ratio, table

_PROBES = {
    "AT2017gfo": "photometry.event",
    "GRB 170817A": "photometry.afterglow_event",
    "GW150914": "strain.event",
}


def likelihoods(bench: Bench) -> Iterator[str]:
    def fiesta(folder: Path) -> Iterator[Figures]:
        problem = bench.real("data"), kasen_model(bench, folder)
        options = "--seconds", 1, "--batches", 2, 4, 64, *[8192] * (bench.clock == "wall")
        rates = run_fiesta(bench, folder, "likelihood.py", *problem, *options)
        single, batched = rates["single_per_second"], rates["batched_per_second"]
        yield {"single": 1 / single, "batch": 1 / max(single, batched)}

    rows = {event: _event(bench, event) for event in EVENTS}
    note = "A point's time. Light curves are at draws of the prior, and strain of the posterior."
    note += " Gradients are in batches, but GW150914's is of one point."
    yield table("Likelihoods of real events", rows, CALLS | DENSE, note)

    kilonova, jet, binary = rows.values()
    peers = {
        "AT2017gfo: fiesta, in float32": (
            kilonova,
            bench.measured("fiesta likelihood", fiesta, "data", "fiesta"),
        ),
        "GRB 170817A: afterglowpy, with no likelihood": (jet, _singly(jet, "afterglowpy")),
    }
    peers |= {f"GW150914: {label}": (binary, _singly(binary, key)) for key, label in BILBY.items()}
    columns = {
        "Singly, µs": microseconds("single peer"),
        "Over askance, singly": ratio("single peer", "single"),
        "At its best, µs": microseconds("batch peer"),
        "Over askance in batches": ratio("batch peer", "batch"),
    }
    yield table("Their peers", {k: beside(a, "peer", b) for k, (a, b) in peers.items()}, columns)

    columns = {
        "`load_result`, s": figure("load_result"),
        "The first `write_report`, s": figure("first_report"),
        "Then `figures`, s": figure("figures"),
    }
    yield table("Reports", rows, columns)


def arithmetic(bench: Bench) -> Iterator[str]:
    rows = {event: _event(bench, event) for event in EVENTS}
    rows |= {
        "Kilonova, 1,000 points": sizes.light_curve(bench, points=1000),
        "Jet, 1,000 points": sizes.jet(bench, 1000),
        "Strain, 8 s": sizes.segment(bench, 8),
        "Time domain, 2,048 samples": sizes.window(bench, 2048),
    }
    columns = {
        "Operations a point": figure("flops"),
        "Of them exp, log, sin...": figure("transcendentals"),
        "In batches, µs": microseconds("batch"),
        "Gflop/s": lambda x: 1e-9 * x["flops"] / x["batch"],
        "Matrix product, Gflop/s": figure("matmul", 1e-9),
        "Times the limit": lambda x: x["batch"] * x["matmul"] / x["flops"],
        "Loops counted once": figure("open_loops"),
    }
    note = (
        "Floating-point operations are counted in the traced program, with its loops and "
        "factorisations. An exponential counts as one though it costs tens, and reading a table "
        "as none. The limit is the time that they would take at the rate of a large float64 "
        "matrix product, measured in the same process."
    )
    yield table("The distance from the arithmetic limit", rows, columns, note)


def _event(bench: Bench, event: str) -> Figures:
    files = {"run": commands.run_file(bench, event), "fit": commands.output(bench, f"fit {event}")}
    needs = "data", commands.fit(bench, event)
    return bench.probed(f"likelihood {event}", _PROBES[event], *needs, **files)


def _singly(figures: Figures, key: str) -> Figures:
    """A peer that was timed in the event's own process, and takes one point at a time."""
    if key in figures:
        return dict.fromkeys(("single", "batch"), figures[key])
    return {} if any(x.startswith(MISSING) for x in figures) else {MISSING: "not run"}
