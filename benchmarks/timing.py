"""CPU time of calls and of whole processes."""

import os
import subprocess
import time
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np


class Process(NamedTuple):
    output: str
    cpu_seconds: float
    wall_seconds: float
    peak_gigabytes: float


def run_process(*command: object) -> Process:
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command} failed:\n{output}")
    cpu = usage.ru_utime + usage.ru_stime
    return Process(output, cpu, time.perf_counter() - start, usage.ru_maxrss / 2**20)


def cpu_seconds(call: Callable[[], object], least: float = 0.5) -> float:
    """For one call, after a first that compiles."""
    jax.block_until_ready(call())
    start, calls = time.process_time(), 0
    while time.process_time() - start < least:
        jax.block_until_ready(call())
        calls += 1
    return (time.process_time() - start) / calls


def prior_draws(problem, count: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    priors = problem.priors.sampled.items()
    return {name: random.uniform(x.minimum, x.maximum, count) for name, x in priors}
