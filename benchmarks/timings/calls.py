"""Calling models, and reading files."""

from collections.abc import Iterator
from pathlib import Path

from timings.bench import Bench
from timings.fiesta import kasen_model, run_fiesta
from timings.tables import MISSING, Figures, figure, microseconds, ratio, table

_KILONOVA = "`kasen2017`, `predict`"


def models(bench: Bench) -> Iterator[str]:
    def fiesta(folder: Path) -> Iterator[Figures]:
        model = kasen_model(bench, folder)
        yield run_fiesta(bench, folder, "predict_speed.py", model, *light_curves["bands"])

    light_curves = bench.probed("models of light curves", "models.light_curves")
    theirs = bench.measured("fiesta models", fiesta, "data", "fiesta", light_curves)
    rows = _parts(light_curves) | _parts(bench.probed("models of waveforms", "models.waveforms"))
    peer = {"name": "fiesta"} | {k: theirs[k] for k in ("peer", MISSING) if k in theirs}
    rows[_KILONOVA] = rows.get(_KILONOVA, {}) | peer
    columns = {
        "First calls, s": figure("compile"),
        "Singly, µs": microseconds("single"),
        "In batches, µs": microseconds("batch"),
        "Peer": figure("name"),
        "Peer, µs": microseconds("peer"),
        "Over singly": ratio("peer", "single"),
        "Over batches": ratio("peer", "batch"),
    }
    note = (
        "A point's time, for 100 magnitudes in four bands, or 4,096 times or frequencies. fiesta "
        "gives those bands at its own times. Peers are at their best batch, and state no error."
    )
    yield table("Models", rows, columns, note)


def reading(bench: Bench) -> Iterator[str]:
    columns = {
        "askance, ms": figure("ours", 1e3),
        "pandas, ms": figure("pandas", 1e3),
        "Over pandas": ratio("ours", "pandas"),
    }
    rows = _parts(bench.probed("reading", "reading.files"))
    yield table("Reading 100,000 rows of photometry", rows, columns)


def _parts(figures: Figures) -> dict[str, Figures]:
    """The rows of a process that measured several, and one more for whatever it missed."""
    rows = {k.removeprefix("row "): x for k, x in figures.items() if k.startswith("row ")}
    missed = {key: reason for key, reason in figures.items() if key.startswith(MISSING)}
    return rows | ({"The rest": missed} if missed else {})
