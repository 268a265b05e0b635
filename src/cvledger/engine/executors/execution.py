"""Gets every fit of a job done: from the cache, in this process, by local workers or on Dask."""

import multiprocessing
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import psutil
from joblib import cpu_count

from cvledger.engine.cache import FitCache
from cvledger.engine.executors.local import Pool, can_fork, count_workers
from cvledger.engine.executors.worker import Crash, limited_threads
from cvledger.engine.job import FitResult, Job
from cvledger.engine.planning import Task, make_tasks
from cvledger.engine.preprocessing import cells
from cvledger.engine.recording import keeping_generators
from cvledger.engine.reuse import Reuse
from cvledger.engine.runner import Runner

Results = Iterable[tuple[Task, list[FitResult] | Crash]]

_QUICK = tuple(
    f"sklearn.{name}"
    for name in ("dummy", "linear_model", "naive_bayes", "neighbors", "svm", "tree")
)
_SPAWNING = 30
"""How much more a worker costs to start where it cannot be forked."""
_FIT_CELLS = 10_000
"""What a fit costs before it reads any data, counted in cells of a table."""
_SMALL = 300_000
_BYTES_A_CELL = 32
"""A worker's peak while it preprocesses a fold: about four copies of the table."""
_WORTH_WORKERS = 0.1
"""Seconds of work that repay the start of workers."""


@dataclass(frozen=True)
class Resources:
    """What a job may use. `scheduler` is a Dask address or client."""

    n_jobs: int = -1
    scheduler: Any = None
    cache: FitCache | None = None
    isolate: bool = True
    """Whether a crash must be survived even with one job."""


def execute(
    job: Job, means: Resources, notices: Counter[str], progress: Callable[[int, int], None] | None
) -> Generator[tuple[int, int, FitResult], None, None]:
    """Yield (candidate, fold, outcome) once for each fit. Close it to stop the workers early."""
    reuse = Reuse(means.cache, job, notices) if means.cache and means.cache.max_bytes else None
    report = progress or (lambda done, total: None)
    total = len(job.chains) * len(job.splits)
    missing: dict[int, list[int]] = {}
    for fold, (train_rows, _) in enumerate(job.splits):
        for candidate in range(len(job.chains)):
            if reuse and (stored := reuse.find(candidate, fold, train_rows)):
                yield candidate, fold, stored
            else:
                missing.setdefault(fold, []).append(candidate)
    pending = {(candidate, fold) for fold, members in missing.items() for candidate in members}
    tasks = make_tasks(job.chains, missing.items())
    crashed: dict[int, str] = {}

    def is_lost(task: Task) -> bool:
        return all(candidate in crashed for candidate in task.candidates)

    threads = set(threading.enumerate())
    is_small = _is_small(job, tasks)
    while tasks:
        left = dict.fromkeys(tasks)
        with _start(job, tasks, means, is_lost, threads, is_small=is_small) as results:
            report(total - len(pending), total)
            for task, result in results:
                del left[task]
                if not isinstance(result, Crash):
                    for candidate, outcome in zip(task.candidates, result, strict=True):
                        if reuse:
                            reuse.keep(candidate, task.fold, outcome)
                        pending.remove((candidate, task.fold))
                        yield candidate, task.fold, outcome
                    report(total - len(pending), total)
                elif len(task.candidates) > 1:
                    left |= dict.fromkeys(Task(task.fold, (one,)) for one in task.candidates)
                else:
                    crashed[task.candidates[0]] = result.cause
        tasks, is_small = [task for task in left if not is_lost(task)], False
    for candidate, fold in sorted(pending):
        yield candidate, fold, FitResult(error=crashed[candidate], crashed=True)
    report(total, total)


def _start(
    job: Job,
    tasks: list[Task],
    means: Resources,
    skip: Callable[[Task], bool],
    threads: set[threading.Thread],
    *,
    is_small: bool,
) -> AbstractContextManager[Results]:
    """The results may stop short of the last task."""
    if means.scheduler is not None:
        from cvledger.engine.executors.cluster import on_cluster

        return on_cluster(job, tasks, means.scheduler, skip)
    workers = count_workers(means.n_jobs)
    if workers == 1 and not means.isolate:
        return _here(job, tasks, threads=None)
    if multiprocessing.current_process().daemon:
        return _here(job, tasks, threads=1)
    if is_small:
        return _here(job, _while_quick(tasks) if workers > 1 else tasks, threads=1)
    cores = _cores(job, workers) if means.isolate else cpu_count()  # The latter as joblib does.
    if means.n_jobs < 0:
        room = psutil.virtual_memory().available // max(1, _BYTES_A_CELL * cells(job.X))
        workers = max(1, min(workers, room))
    return Pool(Runner(job), tasks, workers=workers, cores=cores, skip=skip, old_threads=threads)


def _cores(job: Job, workers: int) -> int:
    """Threads change which of two equally near neighbours is taken, and so would n_jobs."""
    kinds = {type(chain.steps[-1].estimator) for chain in job.chains}
    return 1 if any(kind.__module__.startswith("sklearn.neighbors") for kind in kinds) else workers


def _while_quick(tasks: list[Task]) -> Iterator[Task]:
    """Stop when the pace so far says that the rest is worth starting workers for."""
    worth = _WORTH_WORKERS * (1 if can_fork() else _SPAWNING)
    start = time.perf_counter()
    for done, task in enumerate(tasks):
        spent = time.perf_counter() - start
        if spent > worth / 4 and spent * (len(tasks) - done) > worth * done > 0:
            return
        yield task


def _is_small(job: Job, tasks: list[Task]) -> bool:
    """Whether workers may cost more than they save, and the code is known not to crash."""
    limit = _SMALL * (1 if can_fork() else _SPAWNING)
    if len(tasks) * (_FIT_CELLS + cells(job.X)) > limit or len(getattr(job.X, "shape", ())) != 2:
        return False
    return all(
        all(step.read_only for step in chain.steps)
        and type(chain.steps[-1].estimator).__module__.startswith(_QUICK)
        for chain in job.chains
    )


@contextmanager
def _here(job: Job, tasks: Iterable[Task], *, threads: int | None) -> Iterator[Results]:
    runner = Runner(job)
    with ExitStack() as stack:
        if threads:
            stack.enter_context(limited_threads(threads))
        if job.seed is not None:
            stack.enter_context(keeping_generators())
        yield ((task, runner(task)) for task in tasks)
