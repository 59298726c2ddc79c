"""Measuring each row once, and keeping its figures."""

import json
import os
import re
import shutil
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from timings.process import Process, run_process
from timings.tables import MISSING, Figures

BENCHMARKS = Path(__file__).resolve().parents[1]
WORK = BENCHMARKS / "work"
# Compilation is among the things timed, and idle BLAS threads spin.
_PROBING = {"JAX_ENABLE_COMPILATION_CACHE": "false", "OPENBLAS_NUM_THREADS": "1"}

Measure = Callable[[Path], Iterable[Figures]]


@dataclass
class Bench:
    """The fields up to `limit` are the options of `speed.py`."""

    out: Path
    work: Path = WORK
    data: Path | None = None
    fiesta: str | None = None
    cogwheel: str | None = None
    rows: str = ""
    again: bool = False
    limit: float = 1800
    has_failed: bool = False
    _fresh: set[str] = field(default_factory=set)
    _shown: set[str] = field(default_factory=set)

    def measured(self, name: str, measure: Measure, *needs: str | Figures) -> Figures:
        """What `measure` yields, given an empty folder. If it fails, what it yielded before.

        It `needs` options, by name, and other rows. A row that lacks one shows no kept figures.
        """
        if lack := next(filter(None, map(self._lack, needs)), None):
            return {MISSING: f"not run: {lack}"}
        record = self._records["rows"].get(name)
        is_due = self.again or not record or MISSING in record["figures"]
        if is_due and name not in self._fresh and re.search(self.rows, name):
            record = self._measure(name, measure)
        if not record:
            return {MISSING: "not run: it is not among --rows"}
        self._shown.add(name)
        return record["figures"]

    def probed(self, name: str, probe: str, *needs: str | Figures, **arguments: Any) -> Figures:
        """What a function of `timings.probes`, named as `module.function`, reports."""

        def measure(folder: Path) -> Iterable[Figures]:
            process = self.probe(folder, probe, **arguments)
            yield process.printed() | {"process": process.cost}
            process.checked()

        return self.measured(name, measure, *needs)

    def probe(self, folder: Path, probe: str, **arguments: Any) -> Process:
        path = os.pathsep.join(filter(None, [str(BENCHMARKS), os.environ.get("PYTHONPATH")]))
        command = sys.executable, "-m", "timings.probes", probe, json.dumps(arguments, default=str)
        return self.run(command, folder / f"{probe}.log", PYTHONPATH=path, **_PROBING)

    def run(self, command: Iterable[object], log: Path, **environment: str) -> Process:
        return run_process(list(command), log, environment, self.limit)

    def folder(self, name: str) -> Path:
        """For a row's logs and outputs."""
        return Path(f"{self.out.resolve().with_suffix('')}-files", re.sub(r"\W+", "-", name))

    def real(self, path: str) -> Path:
        """A file under --data, for a row that needs "data"."""
        return Path(self.data or "", path).resolve()

    @property
    def clock(self) -> str:
        """The part of a process's cost that rates are given by."""
        return self._about["machine"]["clock"]

    def describe_machine(self) -> str:
        text = "Device: {device}, with {cores} usable cores. Python {python}, JAX {jax}."
        unit = "CPU" if self.clock == "cpu" else "wall"
        return f"{text.format(**self._about['machine'])} Calls and rates are in {unit} time."

    def provenance(self) -> str:
        """Of the rows shown since this was last asked."""
        records = {name: self._records["rows"][name] for name in sorted(self._shown)}
        self._shown.clear()
        if not records:
            return "Nothing was measured."
        times = sorted(record["time"] for record in records.values())
        text = f"Measured from {times[0]} to {times[-1]}"
        if kept := len(records.keys() - self._fresh):
            text += f", {kept} of {len(records)} rows by an earlier command"
        if stale := [name for name, x in records.items() if x["code"] != self._about["code"]]:
            text += f". **askance has changed since these were measured:** {'; '.join(stale)}"
        return f"{text}."

    def _measure(self, name: str, measure: Measure) -> dict[str, Any]:
        print(f"Measuring: {name}", file=sys.stderr, flush=True)
        # A kill from here on must not leave old figures that stand for the emptied folder.
        self._records["rows"].pop(name, None)
        self._save()
        shutil.rmtree(folder := self.folder(name), ignore_errors=True)
        folder.mkdir(parents=True)
        figures: Figures = {}
        try:
            for some in measure(folder):
                figures |= some
        except Exception as error:
            traceback.print_exc(limit=-1)
            figures[MISSING] = f"failed: {error}"
        self.has_failed |= any(str(x).startswith("failed") for x in figures.values())
        now = time.strftime("%Y-%m-%d %H:%M")
        self._records["rows"][name] = {"figures": figures, "time": now, "code": self._about["code"]}
        self._fresh.add(name)
        self._save()
        return self._records["rows"][name]

    def _lack(self, need: str | Figures) -> str | None:
        if not isinstance(need, str):
            return f"a row that it needs is missing ({need[MISSING]})" if MISSING in need else None
        if not (given := getattr(self, need)):
            return f"no --{need}"
        is_there = Path(given, "runs").is_dir() if need == "data" else shutil.which(given)
        return None if is_there else f"--{need} {given} was not found"

    @cached_property
    def _about(self) -> Figures:
        return self.probe(self.folder("machine"), "machine.describe").checked().printed()

    @cached_property
    def _records(self) -> dict[str, Any]:
        machine = self._about["machine"]
        if not self.out.exists():
            return {"machine": machine, "rows": {}}
        records = json.loads(self.out.read_text())
        if records["machine"] != machine:
            sys.exit(f"{self.out} has the figures of {records['machine']}. Give another --out.")
        return records

    def _save(self) -> None:
        (draft := self.out.with_suffix(".draft")).write_text(json.dumps(self._records, indent=1))
        draft.replace(self.out)
