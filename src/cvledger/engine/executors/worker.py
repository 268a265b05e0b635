"""The inside of a local worker process."""

import ctypes
import gc
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from joblib import parallel_config
from threadpoolctl import ThreadpoolController

from cvledger.engine.seeding import seed_globally

_REPORT_AFTER = 0.1
"""Seconds of work after which a worker reports, and hands back the tasks that it has not begun."""
_IDLE_SECONDS = 60
"""How long a kept worker waits for the next call before it frees its memory."""
_SET_PARENT_DEATH_SIGNAL = 1


@dataclass(frozen=True)
class Crash:
    """Stands for the result of a task that took its process down, or that raised."""

    cause: str


@lru_cache(maxsize=1)
def _controller(_modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes 10 ms, so it is repeated only after an import."""
    return ThreadpoolController()


def limit_libraries(threads: int, apis: Sequence[str] = ("blas", "openmp")) -> Any:
    """Limit BLAS and OpenMP at once, and return a context that undoes it.

    A library within this limit is left alone: after a fork, OpenBLAS answers any request by
    starting its threads, which spin for longer than a small search takes.
    """
    libraries = _controller(len(sys.modules)).select(user_api=list(apis))
    others = [one.filepath for one in libraries.lib_controllers if one.num_threads > threads]
    return libraries.select(filepath=others).limit(limits=threads)


def thread_limit() -> int:
    """Return the number of threads that OpenMP allows this thread."""
    libraries = _controller(len(sys.modules)).select(user_api="openmp").lib_controllers
    return min((library.num_threads for library in libraries), default=sys.maxsize)


@contextmanager
def limited_threads(threads: int) -> Iterator[None]:
    """Keep BLAS, OpenMP and nested joblib calls to this worker's share of the cores."""
    backend = "sequential" if threads == 1 else "threading"
    with limit_libraries(threads), _limited_lightgbm(threads), parallel_config(backend=backend):
        yield


@contextmanager
def _limited_lightgbm(threads: int) -> Iterator[None]:
    """LightGBM asks OpenMP for a thread a core by number, which overrides OpenMP's own limit."""
    library = getattr(sys.modules.get("lightgbm.basic"), "_LIB", None)
    if library is None or not hasattr(library, "LGBM_SetMaxThreads"):
        yield
        return
    before = ctypes.c_int()
    library.LGBM_GetMaxThreads(ctypes.byref(before))
    library.LGBM_SetMaxThreads(threads)
    try:
        yield
    finally:
        library.LGBM_SetMaxThreads(before)


def main(connection: Any, work: Any, threads: int, parent: int, kept: bool) -> None:
    """Serve batches of tasks until killed. `work` is (function, tasks), or a pickle of that."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if hasattr(signal, "SIGALRM"):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)  # It ends a task at its time limit.
    if sys.platform == "linux" and not kept:
        # Unlike the loop below, this works while compiled code holds the interpreter's lock. It
        # goes by the thread that started this process, which a kept worker may outlive.
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    gc.freeze()  # A collection would write to, and so copy, every page inherited from the parent.
    os.environ["LOKY_MAX_CPU_COUNT"] = os.environ["OMP_NUM_THREADS"] = str(threads)
    seed_globally(None)
    function, tasks = pickle.loads(work) if isinstance(work, bytes) else work
    # `recording` overrides the filters anyway, and a forest would set each anew for every tree.
    warnings.resetwarnings()
    warnings.simplefilter("ignore")
    limit_libraries(threads)  # OpenBLAS may heed only this thread.
    # GNU OpenMP hangs after a fork if the forking thread had used it. A new thread starts afresh.
    serving = threading.Thread(
        target=_serve, args=(connection, function, tasks, threads, kept), daemon=True
    )
    serving.start()
    while serving.is_alive() and os.getppid() == parent:
        serving.join(0.5)
    os._exit(1)


def _serve(
    connection: Any, function: Callable[[Any], Any], tasks: Sequence[Any], threads: int, kept: bool
) -> None:
    with limited_threads(threads):
        while True:
            try:
                if kept and not connection.poll(_IDLE_SECONDS):
                    return
                new_tasks, batch = connection.recv()
            except (EOFError, OSError):
                return
            tasks = tasks if new_tasks is None else pickle.loads(new_tasks)
            start = time.perf_counter()
            results = []
            for index in batch:
                try:
                    results.append(function(tasks[index]))
                except BaseException as error:
                    results.append(Crash(f"{type(error).__name__}: {error}"))
                if time.perf_counter() - start > _REPORT_AFTER:
                    break
            sys.stdout.flush()
            connection.send(results)
