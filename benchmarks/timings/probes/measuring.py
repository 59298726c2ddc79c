"""Time and memory within a process. On a GPU, CPU time means nothing, so the clock is the wall."""

import gc
import itertools
import json
import resource
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from timings.process import GIGABYTE
from timings.tables import MISSING

Points = Mapping[str, np.ndarray]


class NotRun(Exception):
    pass


def report(**figures: Any) -> None:
    print(f"\n{json.dumps(figures, default=float)}", flush=True)


@contextmanager
def part(name: str) -> Iterator[None]:
    """What goes wrong within is reported, and the probe goes on."""
    try:
        yield
    except (NotRun, ModuleNotFoundError) as reason:
        report(**{f"{MISSING} {name}": f"not run: {reason}"})
    except Exception as error:
        traceback.print_exc()
        report(**{f"{MISSING} {name}": f"failed: {error!r:.200}"})


def is_on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def now() -> float:
    return time.process_time() if is_on_cpu() else time.perf_counter()


def peak_gigabytes() -> float:
    """So far, on the device."""
    if is_on_cpu():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / GIGABYTE
    return jax.devices()[0].memory_stats()["peak_bytes_in_use"] / 2**30


def batch_size(on_cpu: int) -> int:
    return on_cpu if is_on_cpu() else 16 * on_cpu


def once(call: Callable[[], Any]) -> tuple[Any, float]:
    """Its result, and its seconds."""
    start = now()
    return jax.block_until_ready(call()), now() - start


def repeated(call: Callable[[], Any], least: float = 0.3) -> float:
    """The mean seconds of a call that has nothing left to compile."""
    # Otherwise one sweep of what compiling left behind can take a third of the time.
    gc.freeze()
    start, calls = now(), 0
    while (spent := now() - start) < least or not calls:
        jax.block_until_ready(call())
        calls += 1
    return spent / calls


def singly(function: Callable[[dict], Any], points: Points, least: float = 0.3) -> float:
    each = itertools.cycle([at(points, row) for row in range(min(count(points), 256))])
    return repeated(lambda: function(next(each)), least)


def singly_and_in_batches(function: Callable[[Any], Any], points: Points) -> dict[str, float]:
    """Seconds a point, and what the first call of each kind takes beyond that."""
    _, compiling = once(lambda: (function(at(points, 0)), function(points)))
    single, batch = singly(function, points), repeated(lambda: function(points))
    beyond = max(compiling - single - batch, 0)
    return {"compile": beyond, "single": single, "batch": batch / count(points)}


def count(points: Points) -> int:
    return len(next(iter(points.values())))


def first(points: Points, number: int) -> dict[str, np.ndarray]:
    return {name: values[:number] for name, values in points.items()}


def at(points: Points, row: int) -> dict[str, float]:
    return {name: float(values[row]) for name, values in points.items()}
