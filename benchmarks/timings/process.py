"""The cost of a whole process."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

# getrusage gives bytes on macOS, and kilobytes elsewhere.
GIGABYTE = 2**30 if sys.platform == "darwin" else 2**20


class Failed(Exception):
    pass


class Process(NamedTuple):
    """`cost` has the CPU time of its workers too, and the memory of the largest among them."""

    status: int
    cost: dict[str, float]
    log: Path

    def printed(self) -> dict[str, Any]:
        """The lines that are JSON objects, merged."""
        lines = self.log.with_suffix(".out").read_text(errors="replace").splitlines()
        objects = (json.loads(x) for x in lines if x.startswith('{"') and x.endswith("}"))
        return {key: value for figures in objects for key, value in figures.items()}

    def checked(self, *statuses: int) -> "Process":
        if self.status not in (statuses or (0,)):
            ending = f"signal {-self.status}" if self.status < 0 else f"status {self.status}"
            spent = "{wall:.0f} s, {cpu:.0f} CPU s and {gigabytes:.1f} GB".format(**self.cost)
            raise Failed(f"{ending} after {spent}; see {self.log}")
        return self


def run_process(
    command: Sequence[object], log: Path, environment: Mapping[str, str], limit: float
) -> Process:
    """It is killed after `limit` seconds. `environment` adds to this process's.

    Its errors and progress bars go to `log`, and its output to a `.out` file beside that.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    start, words = time.perf_counter(), list(map(str, command))
    with (
        log.with_suffix(".out").open("w") as out,
        log.open("w") as errors,
        subprocess.Popen(words, stdout=out, stderr=errors, env=os.environ | environment) as child,
    ):
        (alarm := threading.Timer(limit, child.kill)).start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
        finally:
            alarm.cancel()
    cost = {
        "cpu": usage.ru_utime + usage.ru_stime,
        "wall": time.perf_counter() - start,
        "gigabytes": usage.ru_maxrss / GIGABYTE,
    }
    return Process(os.waitstatus_to_exitcode(status), cost, log)
