"""The same tasks on a Dask cluster, whose scheduler places them and reruns what a worker loses."""

import io
import pickle
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from itertools import groupby
from queue import Empty, SimpleQueue
from types import FunctionType, ModuleType
from typing import Any
from urllib.parse import urlsplit

import cloudpickle

from cvledger.core.code import own_files
from cvledger.core.errors import UserError
from cvledger.engine.executors.limited import Subprocess
from cvledger.engine.executors.worker import Crash, limited_threads
from cvledger.engine.job import FitResult, Job, describe
from cvledger.engine.planning import Task
from cvledger.engine.runner import Runner
from cvledger.engine.seeding import using_generators

_BATCHES_A_THREAD = 8
_MAX_BATCH = 100
_THREADS_TO_COME = 16
"""What to plan for on a cluster that starts its workers on demand."""
_CONNECT_SECONDS = 8
_SECONDS_WITHOUT_WORKERS = 120
_unpacking = threading.Lock()


class PackedJob:
    """A pickled job and its tasks. A worker opens it once, and keeps a runner for each thread."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._opened: tuple[Job, list[Task], bool] | None = None
        self._runners: dict[int, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedJob, (self._content,)

    def __sizeof__(self) -> int:
        return len(self._content)

    def run(self, batch: list[int]) -> list[list[FitResult]]:
        with _unpacking:
            if self._opened is None:
                self._opened = pickle.loads(self._content)
            job, tasks, seeding = self._opened
            if threading.get_ident() not in self._runners:
                self._runners[threading.get_ident()] = (
                    Subprocess(_Sent(self._content), job.fit_seconds)
                    if job.fit_seconds
                    else Runner(job)
                )
        runner = self._runners[threading.get_ident()]
        if job.fit_seconds:
            return [runner(index) for index in batch]
        with using_generators() if seeding else nullcontext(), limited_threads(1):
            return [runner(tasks[index], seeding=seeding) for index in batch]


class _Sent:
    """Arrives in another process as a function of a task's position, with the job unpacked."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (self._content,)


def _unpacked(content: bytes) -> Callable[[int], list[FitResult]]:
    job, tasks, _ = pickle.loads(content)
    runner = Runner(job)

    def run(index: int) -> list[FitResult]:
        with limited_threads(1):
            return runner(tasks[index])

    return run


def run_batch(packed: PackedJob, batch: list[int]) -> list[list[FitResult]]:
    return packed.run(batch)


class _OwnCodePickler(cloudpickle.Pickler):
    """Pickles the user's own modules by value, since workers cannot import those."""

    def __init__(self, file: io.BytesIO, undo: ExitStack) -> None:
        super().__init__(file)
        self._undo = undo
        self._seen = cloudpickle.list_registry_pickle_by_value()

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type | FunctionType | ModuleType):
            name = obj.__name__ if isinstance(obj, ModuleType) else obj.__module__
            if name not in self._seen and name in sys.modules and name in own_files([name]):
                cloudpickle.register_pickle_by_value(sys.modules[name])
                self._undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
            self._seen.add(name)
        return super().reducer_override(obj)


def pack(job: Job, tasks: list[Task]) -> bytes:
    steps = (step for task in tasks for chain in task.chains for step in chain.steps)
    seeding = job.seed is not None and any(step.may_draw for step in steps)
    with ExitStack() as undo:
        _OwnCodePickler(stream := io.BytesIO(), undo).dump((job, tasks, seeding))
    return stream.getvalue()


@contextmanager
def on_cluster(
    job: Job, tasks: list[Task], scheduler: Any, skip: Callable[[Task], bool]
) -> Iterator[Iterator[tuple[Task, list[FitResult] | Crash]]]:
    """`scheduler` is an address, or a client, which stays open."""
    with ExitStack() as stack:
        client = scheduler
        if isinstance(scheduler, str):
            client = stack.enter_context(_connect(scheduler))
        # As a task, not scattered: the scheduler can then give it out again if all workers die.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            packed = client.submit(PackedJob, pack(job, tasks), pure=False)
        stack.callback(_cancel, packed)
        yield _explained(_results(client, packed, tasks, skip))


def _cancel(packed: Any) -> None:
    """The batches go with the packed job that they depend on. A lost scheduler has dropped both."""
    if packed.client.status == "running":
        with suppress(OSError):
            packed.cancel()


def _explained(results: Iterator[Any]) -> Iterator[Any]:
    try:
        yield from results
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"The Dask cluster could not run the search ({describe(error)}). Check that the "
            "scheduler is up, and that its workers have this machine's versions of cvledger and "
            "the libraries."
        ) from error


def _connect(address: str) -> Any:
    place = urlsplit(address if "://" in address else f"//{address}").netloc.rpartition("@")[2]
    try:
        from distributed import Client
    except ImportError as error:
        raise UserError(
            f"compute.scheduler is {place}, which needs Dask. Install cvledger[dask]."
        ) from error
    try:
        # On a busy cluster, Dask's handshake fails an assertion if other news arrives with it.
        for _ in range(3):
            with suppress(AssertionError):
                return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(
            f"compute.scheduler is {place}, where no Dask scheduler answers. Start one, give its "
            "address as tcp://HOST:PORT, or unset it to use this machine."
        ) from None


def _results(
    client: Any, packed: Any, tasks: list[Task], skip: Callable[[Task], bool]
) -> Iterator[tuple[Task, list[FitResult] | Crash]]:
    threads = sum(client.nthreads().values()) or _THREADS_TO_COME
    size = min(_MAX_BATCH, -(-len(tasks) // (threads * _BATCHES_A_THREAD)))
    by_fold = groupby(range(len(tasks)), key=lambda index: tasks[index].fold)
    folds = [list(indices) for _, indices in by_fold]
    batches = [fold[start : start + size] for fold in folds for start in range(0, len(fold), size)]
    suspects = []
    for index, result in _run(client, packed, batches):
        if result is None:
            suspects.append(index)
        else:
            yield tasks[index], result
    # One at a time, so that a task is not blamed for another that ran in the same process.
    for suspect in suspects:
        for index, result in _run(client, packed, [] if skip(tasks[suspect]) else [[suspect]]):
            yield (
                tasks[index],
                result or Crash("Its worker process died each time that Dask ran it"),
            )


def _run(
    client: Any, packed: Any, batches: list[list[int]]
) -> Iterator[tuple[int, list[FitResult] | None]]:
    """Yield each task's position with its results, or None if its batch kept killing workers."""
    from distributed import KilledWorker

    finished: SimpleQueue[Any] = SimpleQueue()
    pending = {}
    for batch in batches:
        # In order, so that a worker seldom comes back to a fold to fit its first steps again.
        future = client.submit(run_batch, packed, batch, pure=False, priority=-batch[0])
        future.add_done_callback(finished.put)
        pending[future.key] = batch, future
    while pending:
        batch, future = pending.pop(_next(client, finished).key)
        try:
            results = future.result()
        except KilledWorker:
            results = [None] * len(batch)
        future.release()
        yield from zip(batch, results, strict=True)


def _next(client: Any, finished: SimpleQueue[Any]) -> Any:
    """Wait for as long as the cluster has workers, and a while for new ones."""
    staffed_at = time.monotonic()
    while time.monotonic() - staffed_at < _SECONDS_WITHOUT_WORKERS:
        with suppress(Empty):
            return finished.get(timeout=2)
        if client.nthreads():
            staffed_at = time.monotonic()
    raise UserError(
        f"The Dask cluster has had no worker for {_SECONDS_WITHOUT_WORKERS} seconds. "
        "Start some and run again, or unset compute.scheduler."
    )
