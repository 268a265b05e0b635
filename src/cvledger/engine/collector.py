"""Gets candidates fitted on folds, from the cache or anew, and gathers the results into arrays."""

import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing
from functools import cached_property, partial
from math import inf

import numpy as np
from sklearn import get_config

from cvledger.core.predictions import Output, Outputs, Predictions
from cvledger.engine.cache import FitCache
from cvledger.engine.executors.execution import Executor, Resources
from cvledger.engine.job import FitResult, Job, Splits
from cvledger.engine.planning import Call, StepChain, make_tasks
from cvledger.engine.reuse import StoredFits
from cvledger.engine.traits import runs_own_code

Progress = Callable[[int, int], None]
"""Is told how many fits are done, and of how many."""


class Fits:
    """The results of the `finished` fits. That mask, scores and times are (candidates, folds).

    `faulty` holds, by (candidate, fold), the results that have an error or a fault.
    """

    def __init__(self, splits: Splits, candidates: int) -> None:
        self._splits, self._validation = splits, [rows for _, rows in splits]
        self.finished = np.zeros((candidates, len(splits)), dtype=bool)
        self._edges = np.cumsum([0, *map(len, self._validation)]).tolist()
        self._outputs: Outputs = {}
        self._given: dict[Output, np.ndarray] = {}
        unscored = partial(np.full, self.finished.shape, np.nan)
        self.scores: dict[str, np.ndarray] = defaultdict(unscored)
        self.train_scores: dict[str, np.ndarray] = defaultdict(unscored)
        self.fit_time, self.score_time = np.zeros((2, *self.finished.shape))
        self.faulty: dict[tuple[int, int], FitResult] = {}
        self.warnings: Counter[str] = Counter()
        self.done = self.reused = 0

    def __len__(self) -> int:
        return len(self.finished)

    def _make_room(self, kind: Output, like: np.ndarray, width: tuple[int, ...]) -> None:
        if kind not in self._outputs:
            shape = len(self), self._edges[-1], *width
            self._outputs[kind] = np.zeros(shape, like.dtype if kind == "label" else float)
            self._given[kind] = np.zeros(self.finished.shape, dtype=bool)

    def add(self, candidate: int, fold: int, result: FitResult) -> None:
        for kind, values in result.outputs.items():
            self._make_room(kind, values, values.shape[1:])
            self._outputs[kind][candidate, self._edges[fold] : self._edges[fold + 1]] = values
            self._given[kind][candidate, fold] = True
        place = candidate, fold
        self.finished[place] = True
        for name, score in result.scores.items():
            self.scores[name][place] = score
        for name, score in result.train_scores.items():
            self.train_scores[name][place] = score
        self.fit_time[place], self.score_time[place] = result.fit_time, result.score_time
        if result.error or result.faults:
            self.faulty[place] = FitResult(error=result.error, faults=result.faults)
        self.warnings.update(result.warnings)
        self.done += 1
        self.reused += result.reused

    def include(self, other: "Fits", numbers: np.ndarray) -> None:
        """Add the fits of `other`, whose candidates have these `numbers` here."""
        self._copy(other, np.arange(len(other)), numbers)
        self.warnings.update(other.warnings)
        self.done, self.reused = self.done + other.done, self.reused + other.reused

    def take(self, numbers: np.ndarray) -> "Fits":
        """Return these candidates' fits. The counts and warnings stay those of all."""
        taken = Fits(self._splits, len(numbers))
        taken._copy(self, numbers, np.arange(len(numbers)))
        taken.warnings, taken.done, taken.reused = self.warnings, self.done, self.reused
        return taken

    def _copy(self, other: "Fits", theirs: np.ndarray, ours: np.ndarray) -> None:
        tables = [(self.finished, other.finished)]
        tables += [(self.fit_time, other.fit_time), (self.score_time, other.score_time)]
        tables += [(self.scores[name], table) for name, table in other.scores.items()]
        tables += [(self.train_scores[name], table) for name, table in other.train_scores.items()]
        for kind, values in other._outputs.items():
            self._make_room(kind, values, values.shape[2:])
            tables.append((self._given[kind], other._given[kind]))
        finished = other.finished[theirs]
        for fold in np.flatnonzero(finished.any(axis=0)):
            target, source = ours[finished[:, fold]], theirs[finished[:, fold]]
            slots = slice(self._edges[fold], self._edges[fold + 1])
            for table, given in tables:
                table[target, fold] = given[source, fold]
            for kind, values in other._outputs.items():
                self._outputs[kind][target, slots] = values[source, slots]
        number = dict(zip(theirs.tolist(), ours.tolist(), strict=True))
        self.faulty |= {(number[c], f): r for (c, f), r in other.faulty.items() if c in number}

    def predictions(self) -> Predictions:
        """A candidate has an output only if it gave it on every finished fold."""
        outputs = dict(sorted(self._outputs.items()))
        begun = self.finished.any(axis=1)
        has = {kind: (self._given[kind] == self.finished).all(axis=1) & begun for kind in outputs}
        fold = np.repeat(np.arange(len(self._validation)), np.diff(self._edges))
        return Predictions(np.concatenate(self._validation), fold, outputs, has, self.finished)


class Collector:
    """Serves one job. It may be called many times, also from several threads at once."""

    def __init__(self, job: Job, resources: Resources, cache: FitCache | None = None) -> None:
        self.job, self._resources, self._cache = job, resources, cache
        self._executor = Executor(job, resources)
        self._calls = itertools.count()

    def __reduce__(self) -> tuple[type, tuple[Job, Resources, FitCache | None]]:
        return Collector, (self.job, self._resources, self._cache)

    @cached_property
    def _stored(self) -> StoredFits | None:
        """Fit parameters may hold a callback or a model to start from, which no key covers."""
        if not (self._cache and self._cache.max_bytes) or runs_own_code(self.job.fit_params):
            return None
        return StoredFits(self._cache, self.job)

    def collect(
        self,
        chains: list[StepChain],
        wanted: np.ndarray | None = None,
        progress: Progress | None = None,
        on_error: Callable[[int, int, FitResult], None] | None = None,
        deadline: float = inf,
    ) -> Fits:
        """`wanted` is (candidates, folds), by default all. `on_error` may raise to stop early.

        The first result after the `deadline`, a `time.monotonic`, is the last.
        """
        if wanted is None:
            wanted = np.ones((len(chains), len(self.job.splits)), dtype=bool)
        stored, fits, total = self._stored, Fits(self.job.splits, len(chains)), int(wanted.sum())
        call = Call(next(self._calls), get_config(), cached=stored is not None)
        names = stored.names(chains, call.config) if stored else [None] * len(chains)
        report = progress or (lambda done, total: None)

        missing: dict[int, dict[int, str | None]] = defaultdict(dict)
        unconfirmed = {}
        for fold, column in enumerate(wanted.T):
            for candidate in np.flatnonzero(column).tolist():
                name = names[candidate]
                found = stored.find(name, fold, fits.warnings) if stored and name else None
                if found is None:
                    missing[fold][candidate] = None
                elif found.own_output:
                    missing[fold][candidate], unconfirmed[candidate, fold] = found.own_output, found
                else:
                    fits.add(candidate, fold, found)

        report(fits.done, total)
        with closing(self._executor.run(make_tasks(call, chains, missing))) as finished:
            for task, results in finished:
                for candidate, result in zip(task.candidates, results, strict=True):
                    found = unconfirmed.pop((candidate, task.fold), None)
                    if found and result.reused:
                        result = found
                    elif stored and (name := names[candidate]):
                        stored.keep(name, task.fold, chains[candidate], result, fits.warnings)
                    if result.error and on_error:
                        on_error(candidate, task.fold, result)
                    fits.add(candidate, task.fold, result)
                report(fits.done, total)
                if time.monotonic() >= deadline:
                    break
        return fits

    def close(self) -> None:
        self._executor.close()
