"""Spreading independent tasks over processes or a cluster, through Dask."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, TypeVar

from askance.errors import InputError

T = TypeVar("T")

_SETTINGS = {
    # A task may start processes of its own, and may keep the interpreter to itself for hours.
    "distributed.worker.daemon": False,
    "distributed.scheduler.worker-ttl": None,
    "distributed.scheduler.allowed-failures": 1,
    "distributed.worker.profile.enabled": False,
}


class Crashed:
    """Stands for the result of a task that killed its worker, twice."""


class Pool(NamedTuple):
    """`workers` processes here, one a core by default and 0 for none; or a Dask `scheduler`."""

    workers: int | None = None
    scheduler: str | None = None

    @contextmanager
    def started(self) -> Iterator["Workers"]:
        if self.workers == 0 and self.scheduler is None:
            yield Workers(None)
            return
        import dask
        import distributed

        with ExitStack() as stack:
            stack.enter_context(dask.config.set(_SETTINGS))
            address = self.scheduler or stack.enter_context(
                distributed.LocalCluster(
                    n_workers=self.workers or dask.system.CPU_COUNT,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    # Without keys, anyone else on the machine could run code as this user.
                    security=True,
                    dashboard_address="127.0.0.1:0",
                    scheduler_kwargs={"dashboard": False},
                    memory_limit=None,
                    silence_logs=logging.CRITICAL,
                )
            )
            try:
                client = stack.enter_context(distributed.Client(address, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
            yield Workers(client)


class Workers(NamedTuple):
    client: Any

    def each(
        self, function: Callable[[T], Any], tasks: Iterable[T], alone: bool = False
    ) -> Iterator[tuple[T, Any]]:
        """Each task with its result, as they finish.

        A crash can take down a task that waited on the same worker. `alone` runs one at a time,
        which shows the culprit.
        """
        if self.client is None:
            yield from ((task, function(task)) for task in tasks)
            return
        import distributed

        waiting = deque(tasks)
        running: dict[Any, T] = {}
        while waiting or running:
            room = 1 if alone else max(sum(self.client.nthreads().values()), 1)
            while waiting and len(running) < room:
                task = waiting.popleft()
                running[self.client.submit(function, task, key=os.urandom(8).hex())] = task
            with self.client.as_current():
                finished = distributed.wait(list(running), return_when="FIRST_COMPLETED").done
            for future in finished:
                try:
                    result = future.result()
                except distributed.KilledWorker:
                    result = Crashed()
                yield running.pop(future), result
