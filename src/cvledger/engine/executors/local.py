"""Local worker processes that start in milliseconds and outlive one another's crashes.

Each worker takes a stretch of neighbouring tasks, since those share work. One that runs out takes
over the far half of the longest stretch. Results come as (task, `function(task)`), or as
(task, Crash) after two crashes. Tasks for which `skip` has become true are dropped.
"""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from multiprocessing.connection import wait
from typing import Any

import cloudpickle
from joblib import cpu_count
from joblib.externals.loky.backend import get_context

from cvledger.engine.executors import worker as inside
from cvledger.engine.executors.limited import Limited, cause_of_exit, timed_out
from cvledger.engine.executors.worker import Crash

Finished = Iterator[tuple[Any, Any]]
Skip = Callable[[Any], bool]

_MAX_BATCH = 200
_UNSAFE_TO_FORK = ("jax", "polars", "tensorflow", "torch")


def count_workers(n_jobs: int) -> int:
    """Return the number of processes that `n_jobs` allows: -1 is one a core, -2 one fewer."""
    if multiprocessing.current_process().daemon:
        return 1
    return max(1, n_jobs if n_jobs > 0 else cpu_count() + 1 + n_jobs)


def can_fork() -> bool:
    return sys.platform == "linux" and not any(name in sys.modules for name in _UNSAFE_TO_FORK)


class _Worker:
    """A place for a process, which starts when it is first sent a batch, and again after a crash.

    `waiting` and `batch` hold positions in the list of tasks.
    """

    def __init__(self, function: Callable[[Any], Any], threads: int, *, kept: bool) -> None:
        self._function, self.threads, self._kept = function, threads, kept
        # One task at a time, so that it is known which one ran out of time.
        self.max_batch = 1 if isinstance(function, Limited) else _MAX_BATCH
        self.process: Any = None
        self.connection: Any = None
        self.has_tasks = False
        self.waiting: deque[int] = deque()
        self.batch: list[int] = []

    def send_batch(self, tasks: Sequence[Any], *, fork: bool) -> None:
        if self.process is None:
            self._start(tasks, fork=fork)
        new_tasks, self.has_tasks = None if self.has_tasks else cloudpickle.dumps(tasks), True
        with suppress(OSError):  # It has died while idle, which its next reply will show.
            self.connection.send((new_tasks, self.batch))

    def _start(self, tasks: Sequence[Any], *, fork: bool) -> None:
        context: Any = multiprocessing.get_context("fork") if fork else get_context("loky")
        work = (self._function, tasks) if fork else cloudpickle.dumps((self._function, tasks))
        self.connection, theirs = multiprocessing.Pipe()
        arguments = theirs, work, self.threads, os.getpid(), self._kept
        process = context.Process(target=inside.main, args=arguments, daemon=True)
        with ExitStack() as stack:
            if fork:
                stack.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
            process.start()
        self.process, self.has_tasks = process, True
        theirs.close()

    def stop(self) -> int:
        """Kill the process, if there is one, and return its exit code."""
        process, self.process, self.batch = self.process, None, []
        if process is None:
            return 0
        if process.is_alive():
            with suppress(ProcessLookupError):
                os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        process.join()
        self.connection.close()
        return process.exitcode or 0


@contextmanager
def on_workers(
    function: Callable[[Any], Any],
    tasks: Sequence[Any],
    count: int,
    *,
    cores: int | None = None,
    fork: bool | None = None,
    skip: Skip = lambda task: False,
) -> Iterator[Finished]:
    """Run the tasks on new workers, which share out `cores`: by default one each."""
    used = max(1, min(count, len(tasks)))
    threads = max(1, (cores or count) // used)
    workers = [_Worker(function, threads, kept=False) for _ in range(used)]
    with inside.limit_libraries(threads), ExitStack() as stack:  # For forks to inherit.
        for worker in workers:
            stack.callback(worker.stop)
        yield iter(_Dispatcher(workers, tasks, can_fork() if fork is None else fork, skip))


class KeptWorkers:
    """Workers of one thread each that wait between calls. Concurrent calls share them out."""

    def __init__(self, function: Callable[[Any], Any], count: int) -> None:
        self._function, self._count = function, count
        self._renew()

    def _renew(self) -> None:
        self._all = [_Worker(self._function, 1, kept=True) for _ in range(self._count)]
        self._busy: set[_Worker] = set()
        self._changed, self._parent = threading.Condition(), os.getpid()

    @contextmanager
    def run(self, tasks: Sequence[Any], *, fork: bool, skip: Skip) -> Iterator[Finished]:
        if self._parent != os.getpid():
            self._renew()  # A forked copy must leave its parent's workers alone.
        with self._changed:
            self._changed.wait_for(lambda: len(self._busy) < len(self._all))
            workers = [worker for worker in self._all if worker not in self._busy][: len(tasks)]
            self._busy.update(workers)
        try:
            for worker in workers:
                worker.has_tasks = False
                if worker.process and not worker.process.is_alive():
                    worker.stop()
            with ExitStack() as stack:
                if fork and not all(worker.process for worker in workers):
                    stack.enter_context(inside.limit_libraries(1))
                yield iter(_Dispatcher(workers, tasks, fork, skip))
        finally:
            for worker in workers:
                if worker.batch:  # The caller has stopped early.
                    worker.stop()
            with self._changed:
                self._busy.difference_update(workers)
                self._changed.notify_all()

    def close(self) -> None:
        """Stop those that are idle."""
        if self._parent == os.getpid():
            with self._changed:
                for worker in set(self._all) - self._busy:
                    worker.stop()


class _Dispatcher:
    """Hands out one list of tasks in batches. A task that was in a crash is retried alone."""

    def __init__(
        self, workers: list[_Worker], tasks: Sequence[Any], fork: bool, skip: Skip
    ) -> None:
        self._workers, self._tasks, self._fork, self._skip = workers, tasks, fork, skip
        edges = [-(-len(tasks) * at // len(workers)) for at in range(len(workers) + 1)]
        for worker, (start, stop) in zip(workers, pairwise(edges), strict=True):
            worker.waiting = deque(range(start, stop))
        self._suspects: set[int] = set()

    def __iter__(self) -> Finished:
        self._feed_all()
        while busy := [worker for worker in self._workers if worker.batch]:
            ready = wait([worker.connection for worker in busy], timeout=1)
            finished = []
            for worker in busy:
                if worker.connection in ready or not worker.process.is_alive():
                    finished += self._receive(worker)
            if not any(isinstance(result, Crash) for _, result in finished):
                self._feed_all()  # Workers go on while the caller deals with their results.
            yield from finished
            self._feed_all()

    def _feed_all(self) -> None:
        for worker in sorted(self._workers, key=lambda worker: not worker.waiting):
            if not worker.batch:
                self._feed(worker)

    def _feed(self, worker: _Worker) -> None:
        waiting = worker.waiting
        while not worker.batch:
            if not waiting:
                longest = max((other.waiting for other in self._workers), key=len)
                if not longest:
                    return
                waiting.extendleft([longest.pop() for _ in range(-(-len(longest) // 2))])
            size = min(worker.max_batch, max(1, len(waiting) // 2))
            batch = [waiting.popleft()]
            while len(batch) < size and not self._suspects & {batch[0], waiting[0]}:
                batch.append(waiting.popleft())
            worker.batch = [index for index in batch if not self._skip(self._tasks[index])]
        worker.send_batch(self._tasks, fork=self._fork)

    def _receive(self, worker: _Worker) -> list[tuple[Any, Any]]:
        batch = worker.batch
        try:
            results = worker.connection.recv() if worker.connection.poll() else None
        except (EOFError, OSError):
            results = None
        if results is None:
            worker.process.join(1)  # For its own exit code.
            code = worker.stop()
            final = batch[0] in self._suspects or (timed_out(code) and len(batch) == 1)
            results = [Crash(cause_of_exit(code))] if final else []
            self._suspects.update(batch)
        worker.batch = []
        worker.waiting.extendleft(reversed(batch[len(results) :]))
        return [(self._tasks[index], result) for index, result in zip(batch, results, strict=False)]
