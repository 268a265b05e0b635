"""Chooses where a job's tasks run, and sees each of them done, whatever crashes."""

import multiprocessing
import threading
import time
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import psutil
from joblib import cpu_count

from cvledger.core.errors import UserError
from cvledger.engine.executors import local
from cvledger.engine.executors.limited import Limited
from cvledger.engine.executors.worker import Crash, limited_threads
from cvledger.engine.job import FitResult, Job
from cvledger.engine.planning import Task
from cvledger.engine.preprocessing import LARGE, cells
from cvledger.engine.runner import Runner
from cvledger.engine.seeding import using_generators
from cvledger.engine.traits import runs_own_code

_WORTH_WORKERS = 0.1
"""Seconds of work that repay forking workers."""
_SPAWNING = 30
"""How much more a worker costs to start where it cannot be forked."""
_WORTH_SENDING = 0.005
"""Seconds of work that repay a trip to workers that are already running."""
_WORTH_KEEPING = 20
"""A call this many times as long as the start of workers gets new ones, with all their threads."""
_QUICK = tuple(
    f"sklearn.{name}"
    for name in ("dummy", "linear_model", "naive_bayes", "neighbors", "svm", "tree")
)
_FIT_CELLS = 10_000
"""What a fit costs before it reads any data, counted in cells of a table."""
_SMALL = 300_000
"""Cells that `_QUICK` models get through in about `_WORTH_WORKERS`."""
_BYTES_A_CELL = 32
"""A worker's peak while it preprocesses a fold: about four copies of the table."""
_callers: set[threading.Thread] = set()


@dataclass(frozen=True)
class Resources:
    """What a job may use. `scheduler` is a Dask address or client."""

    n_jobs: int = -1
    scheduler: Any = None
    like_joblib: bool = False
    """One job means this process, and more mean workers that share out all the cores."""


class Executor:
    """Learns from earlier calls how long fits take, and keeps workers where that pays."""

    def __init__(self, job: Job, resources: Resources) -> None:
        self._job, self._resources, self._runner = job, resources, Runner(job)
        self._workers = local.count_workers(resources.n_jobs)
        self._in_worker = (
            Limited(self._runner, job.fit_seconds) if job.fit_seconds else self._runner
        )
        self._kept = local.KeptWorkers(self._in_worker, self._workers)
        weakref.finalize(self, self._kept.close)
        is_local = resources.scheduler is None and not resources.like_joblib
        self._pace = _pace_on(len(job.y), len(job.splits)) if is_local else {}
        self._seconds = 0.0
        self._scorer_is_own = runs_own_code(job.scorer.code())

    def close(self) -> None:
        self._kept.close()

    def run(self, tasks: list[Task]) -> Generator[tuple[Task, list[FitResult]], None, None]:
        """Yield each candidate's result on each fold once. Close this to stop the workers early."""
        crashed: dict[int, str] = {}

        def is_lost(task: Task) -> bool:
            return all(candidate in crashed for candidate in task.candidates)

        may_stay = True
        while tasks:
            left = dict.fromkeys(tasks)
            with self._start(tasks, is_lost, may_stay=may_stay) as finished:
                for task, results in finished:
                    if not isinstance(results, Crash):
                        del left[task]
                        seconds = max(result.fit_time + result.score_time for result in results)
                        self._pace[task.chains[0].classes] = seconds
                        self._seconds += seconds
                        yield task, results
                    elif len(task.candidates) == 1:
                        crashed[task.candidates[0]] = results.cause
                    else:
                        del left[task]
                        for one, chain in zip(task.candidates, task.chains, strict=True):
                            left[replace(task, candidates=(one,), chains=(chain,))] = None
            for task in filter(is_lost, left):
                yield task, [FitResult(error=crashed[one], crashed=True) for one in task.candidates]
            tasks, may_stay = [task for task in left if not is_lost(task)], False

    def _start(
        self, tasks: list[Task], skip: Callable[[Task], bool], *, may_stay: bool
    ) -> AbstractContextManager[local.Finished]:
        """The results may stop short of the last task, if this process proves too slow."""
        job, resources, workers = self._job, self._resources, self._workers
        chains = list({id(chain): chain for task in tasks for chain in task.chains}.values())
        own_code = self._scorer_is_own or any(chain.own_depth for chain in chains)
        is_first = tasks[0].call.number == 0
        paces = [self._pace.get(task.chains[0].classes, -1.0) for task in tasks]
        # Own code may crash on rows that are new to it, so it meets those in workers.
        expected = sum(paces) if min(paces) >= 0 and not (own_code and is_first) else None
        is_single = len(chains) == 1 and not resources.like_joblib
        is_quick = is_single and expected is not None and expected < _WORTH_WORKERS * _SPAWNING
        if resources.scheduler is not None and not is_quick:
            from cvledger.engine.executors.cluster import on_cluster

            return on_cluster(job, tasks, resources.scheduler, skip)
        if resources.like_joblib and workers == 1:
            return self._here(tasks, threads=None)
        if multiprocessing.current_process().daemon:
            if job.fit_seconds:
                raise UserError(
                    "search.fit_time_limit needs worker processes, which a daemon process cannot "
                    "start. Remove it, or search from the main process."
                )
            return self._here(tasks)

        # Among other threads, a fork could inherit a held lock, and seeding would disturb them.
        alone = resources.like_joblib or _is_only_caller()
        fork = alone and local.can_fork()
        worth = _WORTH_WORKERS * (1 if fork else _SPAWNING)
        may_draw = any(step.may_draw for chain in chains for step in chain.steps)
        if own_code and is_single and not alone and not job.fit_seconds:
            return self._here(tasks, threads=None)
        # A kept worker would not see what has changed in the user's modules and environment.
        if not own_code and cells(job.X) <= LARGE and (expected or 0) < _WORTH_KEEPING * worth:
            repaid = not is_first and self._seconds > worth
            gains = min(workers, len(tasks)) > 1 and (expected or 1) > _WORTH_SENDING
            if (repaid and gains) or (may_draw and not alone):
                return self._kept.run(tasks, fork=fork, skip=skip)
        if is_single and expected is not None:
            stays = expected < worth or (workers == 1 and is_quick)
        else:
            stays = is_single and not fork
        if may_stay and not job.fit_seconds and (stays or self._is_small(tasks, fork=fork)):
            some = _while_quick(tasks, worth) if workers > 1 else tasks
            return self._here(some, seeding=alone or may_draw)

        cores = cpu_count() if resources.like_joblib else workers
        if resources.n_jobs < 0:
            room = psutil.virtual_memory().available // max(1, _BYTES_A_CELL * cells(job.X))
            workers = max(1, min(workers, room))
        # Threads change which of two equally near neighbours is taken, and so would n_jobs.
        has_ties = any(c.classes[-1].__module__.startswith("sklearn.neighbors") for c in chains)
        cores = 1 if has_ties and not resources.like_joblib else cores
        return local.on_workers(self._in_worker, tasks, workers, cores=cores, fork=fork, skip=skip)

    def _is_small(self, tasks: list[Task], *, fork: bool) -> bool:
        """Whether workers may cost more than they save, and the code is known not to crash."""
        X, limit = self._job.X, _SMALL * (1 if fork else _SPAWNING)
        if len(tasks) * (_FIT_CELLS + cells(X)) > limit or len(getattr(X, "shape", ())) != 2:
            return False
        return all(
            all(step.read_only for step in chain.steps)
            and chain.classes[-1].__module__.startswith(_QUICK)
            for task in tasks
            for chain in task.chains
        )

    @contextmanager
    def _here(
        self, tasks: Iterable[Task], *, threads: int | None = 1, seeding: bool = True
    ) -> Iterator[local.Finished]:
        with ExitStack() as stack:
            if self._job.seed is not None:
                stack.enter_context(using_generators(restore=seeding))
            if threads:
                stack.enter_context(limited_threads(threads))
            yield ((task, self._runner(task, seeding=seeding)) for task in tasks)


@lru_cache(maxsize=16)
def _pace_on(rows: int, folds: int) -> dict[tuple[type, ...], float]:
    """Return the seconds of the latest fit, by the classes of its steps, for the caller to add to.

    Jobs of one size share this, since a notebook makes a job for each frame of features.
    """
    return {}


def _is_only_caller() -> bool:
    """Whether this is the main thread, and no other that has asked for fits is still alive."""
    _callers.add(threading.current_thread())
    _callers.difference_update(_callers - set(threading.enumerate()))
    return _callers == {threading.main_thread()}


def _while_quick(tasks: list[Task], worth: float) -> Iterator[Task]:
    """Stop when the pace so far says that the rest will take over `worth` seconds."""
    start = time.perf_counter()
    for done, task in enumerate(tasks):
        spent = time.perf_counter() - start
        if spent > worth / 4 and spent * (len(tasks) - done) > worth * done > 0:
            return
        yield task
