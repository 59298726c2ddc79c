"""Spreading independent tasks over processes or a cluster, through Dask."""

import logging
import os
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from askance.code_cache import folder_in_use, use_folder
from askance.errors import InputError
from askance.worker_process import follow_the_command, on_cores

T = TypeVar("T")

_SETTINGS = {
    # A task may start processes of its own, and may keep the interpreter to itself for hours.
    "distributed.worker.daemon": False,
    "distributed.scheduler.worker-ttl": None,
    "distributed.scheduler.allowed-failures": 1,
    "distributed.worker.profile.enabled": False,
    # Otherwise a local worker that is down 15 seconds after a crash is never started again.
    "distributed.deploy.lost-worker-timeout": "10000h",
    # Files travel inside tasks, because the scheduler can send those again after a crash.
    "distributed.admin.large-graph-warning-threshold": "1 TB",
    # Dask's own values make glibc return each batch's arrays to the system, and fetch them again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**28,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
}
_SECONDS_A_LOOK, _SECONDS_TO_FETCH = 1.0, 120.0
_SCHEDULER_LOST = "the scheduler was lost. The same command resumes the work."


class Crashed:
    """Stands for the result of a task that killed its worker, twice."""


class Pool(NamedTuple):
    """`workers` processes here, one a core by default and 0 for none; or a Dask `scheduler`."""

    workers: int | None = None
    scheduler: str | None = None
    cores_each: int = 1

    def at_most(self, tasks: int) -> "Pool":
        """Without idle processes. By default, the others share the cores that those leave."""
        from dask.system import CPU_COUNT

        if self.scheduler:
            return self
        if self.workers is not None:
            return self._replace(workers=min(self.workers, tasks))
        return Pool(min(CPU_COUNT, tasks), None, max(CPU_COUNT // max(tasks, 1), 1))

    def check(self) -> None:
        if self.workers is not None and self.scheduler is not None:
            raise InputError("a scheduler has its own workers. Give --workers or --scheduler.")
        if self.workers is not None and not (isinstance(self.workers, int) and self.workers >= 0):
            raise InputError(f"workers must be a whole number, 0 or more, not {self.workers!r}.")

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
            if self.scheduler is None:
                client.register_worker_callbacks(follow_the_command)
                if folder := folder_in_use():
                    client.register_worker_callbacks(partial(use_folder, folder))
            yield Workers(client, self.cores_each)


class Workers(NamedTuple):
    client: Any
    cores_each: int = 1

    def spread(
        self,
        function: Callable[..., Any],
        tasks: Sequence[T],
        group: Callable[[T], Hashable] = lambda task: None,
        files: Callable[[T], Sequence[Path]] = lambda task: (),
        say: Callable[[str], None] = lambda text: None,
    ) -> Iterator[tuple[T, Any]]:
        """Each task with `function(task, *contents of its files)`, as they finish.

        A worker keeps to one group while that has tasks, and is sent each file once. A task that
        loses two workers is tried again alone, before its result is `Crashed`.
        """
        if self.client is None:
            yield from ((x, function(x, *(path.read_bytes() for path in files(x)))) for x in tasks)
            return
        crashed = []
        for task, result in self._spread(function, tasks, group, files, say):
            if isinstance(result, Crashed):
                crashed.append(task)
            else:
                yield task, result
        for task in crashed:
            yield from self._spread(function, [task], group, files, say)

    def _spread(
        self,
        function: Callable[..., Any],
        tasks: Sequence[T],
        group: Callable[[T], Hashable],
        files: Callable[[T], Sequence[Path]],
        say: Callable[[str], None],
    ) -> Iterator[tuple[T, Any]]:
        import distributed

        def submit(work: Callable, *futures: Any, **where: Any) -> Any:
            return self.client.submit(work, *futures, key=os.urandom(8).hex(), **where)

        queues = Queues(range(len(tasks)), lambda index: group(tasks[index]))
        uses = Counter(path for task in tasks for path in files(task))
        sent: dict[Path, Any] = {}
        running: dict[Any, tuple[int, str]] = {}
        lost: set[int] = set()
        had_workers = True
        while queues or running:
            threads = self._threads()
            if had_workers and not threads:
                say("The scheduler has no workers. Waiting for one.")
            had_workers = bool(threads)
            for future, (index, worker) in list(running.items()):
                if future.done():
                    result = self._result(future)
                elif worker in threads:
                    continue
                else:
                    # Dask would wait for ever for the worker that the task is bound to.
                    future.cancel()
                    result = Crashed()
                del running[future]
                if isinstance(result, Crashed) and index not in lost:
                    lost.add(index)
                    queues.put(index)
                    continue
                uses.subtract(files(tasks[index]))
                sent = {path: x for path, x in sent.items() if uses[path]}
                yield tasks[index], result
            for worker in (Counter(threads) - Counter(x for _, x in running.values())).elements():
                if not queues:
                    break
                task = tasks[index := queues.take(worker)]
                for path in files(task):
                    if path not in sent or sent[path].status == "error":
                        sent[path] = submit(partial(bytes, path.read_bytes()))
                work = partial(on_cores, self.cores_each, function, task)
                future = submit(work, *(sent[x] for x in files(task)), workers=[worker])
                running[future] = index, worker
            # Workers may come and go at any time.
            if running:
                with self.client.as_current(), suppress(TimeoutError, CancelledError):
                    distributed.wait(list(running), _SECONDS_A_LOOK, "FIRST_COMPLETED")
            elif queues:
                time.sleep(_SECONDS_A_LOOK)

    def _threads(self) -> dict[str, int]:
        """Of the workers that take tasks: one that is short of memory or retiring does not."""
        try:
            return self.client.run_on_scheduler(
                lambda dask_scheduler: {x.address: x.nthreads for x in dask_scheduler.running}
            )
        except (OSError, AttributeError):  # a client that has given up has no scheduler
            raise InputError(_SCHEDULER_LOST) from None

    def _result(self, future: Any) -> Any:
        import distributed

        # The worker may die between finishing and handing over.
        fetch = partial(self.client.gather, future, asynchronous=True)
        try:
            return self.client.sync(fetch, callback_timeout=_SECONDS_TO_FETCH)
        except (distributed.KilledWorker, TimeoutError):
            return Crashed()
        except CancelledError:
            raise InputError(_SCHEDULER_LOST) from None


class Queues(Generic[T]):
    """Hands out tasks so that each worker meets few of their groups."""

    def __init__(self, tasks: Iterable[T], group: Callable[[T], Hashable]) -> None:
        self._waiting: dict[Hashable, deque[T]] = {}
        self._last: dict[str, Hashable] = {}
        self._group = group
        for task in tasks:
            self.put(task)

    def put(self, task: T) -> None:
        self._waiting.setdefault(self._group(task), deque()).append(task)

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def take(self, worker: str) -> T:
        """From its last group; or the first that nobody has; or that with most left a worker."""
        if self._last.get(worker, self) not in self._waiting:
            crews = Counter(self._last.values())
            free = [name for name in self._waiting if not crews[name]]
            self._last[worker] = (
                free[0]
                if free
                else max(self._waiting, key=lambda x: len(self._waiting[x]) / crews[x])
            )
        task = self._waiting[name := self._last[worker]].popleft()
        if not self._waiting[name]:
            del self._waiting[name]
        return task
