"""What a process may use of its machine, and how a worker ends."""

import ctypes
import os
import signal
import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

_PR_SET_PDEATHSIG = 1
_share: ContextVar[int] = ContextVar("share")


def usable_cores() -> int:
    """All that the process may run on, or within a worker's task, that worker's share."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _share.get(cores or 1)


def on_cores(cores: int, function: Callable[..., Any], *arguments: Any) -> Any:
    # XLA reads this at its first computation. Dask's nanny has done the like for BLAS.
    os.environ.setdefault("PJRT_NPROC", "1")
    # Otherwise each worker claims three quarters of a GPU's memory, and the second finds none.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    token = _share.set(cores)
    try:
        return function(*arguments)
    finally:
        _share.reset(token)


def follow_the_command() -> None:
    """For a local worker: it ends when the command does, and no sooner."""
    # Ctrl-C reaches every process of a terminal. Unlike SIG_IGN, a handler is not passed on to
    # the programs that a simulator starts.
    signal.signal(signal.SIGINT, lambda *_: None)
    if sys.platform == "linux":
        # Dask watches the parent from a thread, which compiled code can hold up for hours.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
