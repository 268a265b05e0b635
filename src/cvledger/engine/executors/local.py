"""Local worker processes that start in milliseconds and outlive one another's crashes.

Each worker takes a stretch of neighbouring tasks, since those share work. One that runs out takes
over the far half of the longest stretch.
"""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from multiprocessing.connection import wait
from typing import Any, Self

import cloudpickle
from joblib import cpu_count
from joblib.externals.loky.backend import get_context

from cvledger.engine.executors import worker
from cvledger.engine.executors.worker import Crash

_MAX_BATCH = 200
_UNSAFE_TO_FORK = ("jax", "polars", "tensorflow", "torch")


def count_workers(n_jobs: int) -> int:
    """Return the number of processes that `n_jobs` allows: -1 is one a core, -2 one fewer."""
    if multiprocessing.current_process().daemon:
        return 1
    return max(1, n_jobs if n_jobs > 0 else cpu_count() + 1 + n_jobs)


def can_fork() -> bool:
    return sys.platform == "linux" and not any(name in sys.modules for name in _UNSAFE_TO_FORK)


@dataclass
class _Seat:
    waiting: deque[int]
    lent: list[int] = field(default_factory=list)
    process: Any = None
    connection: Any = None


class Pool:
    """Yields (task, `function(task)`) as tasks finish, or (task, Crash) after two crashes.

    The workers share out `cores`, by default one each. Tasks for which `skip` has become
    true are dropped. `old_threads` are those that ran before the caller's work began.
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        tasks: Sequence[Any],
        *,
        workers: int,
        cores: int | None = None,
        skip: Callable[[Any], bool] = lambda task: False,
        old_threads: set[threading.Thread] | None = None,
    ) -> None:
        self._function, self._tasks, self._skip = function, tasks, skip
        used = max(1, min(workers, len(tasks)))
        self._threads = max(1, (cores or workers) // used)
        edges = [-(-len(tasks) * seat // used) for seat in range(used + 1)]
        self._seats = [_Seat(deque(range(start, stop))) for start, stop in pairwise(edges)]
        self._suspects: set[int] = set()
        self._old_threads = old_threads or set(threading.enumerate())

    def __enter__(self) -> Self:
        self._limits = worker.limit_libraries(self._threads)  # For forked workers to inherit.
        try:
            for seat in self._seats:
                self._lend(seat)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        running = [seat for seat in self._seats if seat.process]
        for seat in running:
            if seat.process.is_alive():
                os.kill(seat.process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        for seat in running:
            self._bury(seat)
        self._limits.restore_original_limits()

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        while busy := [seat for seat in self._seats if seat.lent]:
            ready = wait([seat.connection for seat in busy], timeout=1)
            finished = []
            for seat in busy:
                if seat.connection in ready or not seat.process.is_alive():
                    finished += self._collect(seat)
            crashed = any(isinstance(result, Crash) for _, result in finished)
            if not crashed:
                self._lend_all()  # Workers go on while the caller deals with their results.
            yield from finished
            self._lend_all()

    def _start(self, seat: _Seat) -> None:
        work: Any = self._function, self._tasks
        # A thread that the caller has started since may hold a lock, which a fork would inherit.
        if can_fork() and set(threading.enumerate()) <= self._old_threads:
            context: Any = multiprocessing.get_context("fork")
        else:
            context, work = get_context("loky"), cloudpickle.dumps(work)
        seat.connection, theirs = multiprocessing.Pipe()
        process = context.Process(
            target=worker.main, args=(theirs, work, self._threads, os.getpid()), daemon=True
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
            process.start()
        seat.process = process
        theirs.close()

    def _bury(self, seat: _Seat) -> int:
        seat.process.join()
        seat.connection.close()
        code, seat.process = seat.process.exitcode, None
        return code

    def _lend_all(self) -> None:
        for seat in sorted(self._seats, key=lambda seat: not seat.waiting):
            self._lend(seat)

    def _lend(self, seat: _Seat) -> None:
        if seat.lent:
            return
        while not seat.lent:
            if not seat.waiting:
                longest = max((other.waiting for other in self._seats), key=len)
                if not longest:
                    return
                seat.waiting.extendleft([longest.pop() for _ in range(-(-len(longest) // 2))])
            size = min(_MAX_BATCH, max(1, len(seat.waiting) // 2))
            batch = [seat.waiting.popleft()]
            while len(batch) < size and not self._suspects & {batch[0], seat.waiting[0]}:
                batch.append(seat.waiting.popleft())
            seat.lent = [index for index in batch if not self._skip(self._tasks[index])]
        if seat.process is None:
            self._start(seat)
        try:
            seat.connection.send(seat.lent)
        except OSError:
            return  # It has died while idle, which `_collect` will find.

    def _collect(self, seat: _Seat) -> list[tuple[Any, Any]]:
        lent, seat.lent = seat.lent, []
        try:
            results = seat.connection.recv() if seat.connection.poll() else None
        except (EOFError, OSError):
            results = None
        if results is None:
            code = self._bury(seat)
            results = [Crash(_cause(code))] if lent[0] in self._suspects else []
            self._suspects.update(lent)
        seat.waiting.extendleft(reversed(lent[len(results) :]))
        return [(self._tasks[index], result) for index, result in zip(lent, results, strict=False)]


def _cause(code: int) -> str:
    if code >= 0:
        return f"Its worker process exited with code {code}"
    hint = ", as happens when memory runs out" if code == -9 else ""
    return f"Its worker process was killed by {signal.Signals(-code).name}{hint}"
