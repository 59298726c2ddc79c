"""What is measured, and on what."""

import hashlib
import os
import platform
from pathlib import Path

import jax

import askance
from timings.probes.measuring import is_on_cpu, report


def describe() -> None:
    device, info = jax.devices()[0], Path("/proc/cpuinfo")
    names = [x for x in info.read_text().splitlines() if "model name" in x] if info.exists() else []
    processor = names[0].partition(": ")[2] if names else platform.machine()
    machine = {
        "device": processor if is_on_cpu() else f"{device.device_kind} beside {processor}",
        "clock": "cpu" if is_on_cpu() else "wall",
        "cores": len(os.sched_getaffinity(0)) if info.exists() else os.cpu_count(),
        "python": platform.python_version(),
        "jax": jax.__version__,
    }
    source = sorted(Path(askance.__file__).parent.rglob("*.py"))
    report(machine=machine, code=hashlib.sha256(b"".join(map(Path.read_bytes, source))).hexdigest())
