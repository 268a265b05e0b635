"""Every candidate on every fold, with the scores that GridSearchCV would give."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvledger.core.errors import UserError
from cvledger.core.predictions import Output
from cvledger.engine.cache import FitCache
from cvledger.engine.candidates import Candidate
from cvledger.engine.executors.execution import Means, execute
from cvledger.engine.fingerprint import Fingerprinter
from cvledger.engine.fitting import SEED
from cvledger.engine.job import Job, Splits
from cvledger.engine.plan import Planner
from cvledger.engine.scoring import MetricJudge, score_all, settle_ties
from cvledger.engine.slots import Slots
from cvledger.engine.watch import watching
from cvledger.metrics.metric import Metric

_METHOD = {
    "label": "predict",
    "score": "decision_function or predict_proba",
    "proba": "predict_proba",
}
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class SearchResult:
    """A slot is one validation row of one fold; `row` and `fold` say which.

    `outputs` are (candidates, slots[, classes]) and mean nothing where `has` is false. Scores go by
    metric name and are NaN for a failed candidate: `scores` is the mean of `fold_scores`, except
    for the `pooled` metrics, whose folds were too small. `fitted` and `reused` count fits.
    """

    row: np.ndarray
    fold: np.ndarray
    outputs: dict[Output, np.ndarray]
    has: dict[Output, np.ndarray]
    scores: dict[str, np.ndarray]
    fold_scores: dict[str, np.ndarray]
    train_scores: dict[str, np.ndarray]
    pooled: frozenset[str]
    fit_time: np.ndarray
    errors: list[str | None]
    warnings: dict[str, int]
    fitted: int
    reused: int

    def outputs_of(self, number: int) -> dict[Output, np.ndarray]:
        """Return the outputs that this candidate has."""
        return {
            kind: found[number] for kind, found in self.outputs.items() if self.has[kind][number]
        }


def run_search(
    candidates: Sequence[Candidate],
    X: Any,
    y: np.ndarray,
    splits: Splits,
    metrics: Sequence[Metric],
    *,
    n_classes: int,
    weight: np.ndarray | None = None,
    train_scores: bool = True,
    n_jobs: int = -1,
    scheduler: str | None = None,
    cache: FitCache | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> SearchResult:
    """Fit and score. A candidate fails if a fold fails or the first metric cannot be scored.

    `progress(done, total)` counts fits. A thread that the caller starts from its first call does
    not slow the start of workers, except in a small search or after a crash.
    """
    if not (len(candidates) and len(splits) and metrics):
        raise UserError("A search needs at least one candidate, one fold and one metric.")
    y = np.asarray(y)
    keys = [Fingerprinter()(metric).key if cache else metric.name for metric in metrics]
    judge = MetricJudge(metrics, keys, y, weight, n_classes, train_scores, cache is not None)
    job = Job(Planner().recipes(candidates), X, y, splits, judge, weight, seed=SEED)

    shape = len(candidates), len(splits)
    slots = Slots(splits, len(candidates))
    fit_time = np.zeros(shape)
    trained = {metric.name: np.full(shape, np.nan) for metric in metrics}
    causes: dict[int, tuple[int, str]] = {}
    warnings: Counter[str] = Counter()
    reused = 0
    first = metrics[0]
    with closing(execute(job, Means(n_jobs, scheduler, cache), warnings, progress)) as outcomes:
        for candidate, fold, outcome in outcomes:
            slots.add(candidate, fold, outcome.outputs, n_classes)
            fit_time[candidate, fold] = outcome.fit_time
            warnings.update(outcome.warnings)
            reused += outcome.reused
            for key, metric in zip(keys, metrics, strict=True) if train_scores else ():
                trained[metric.name][candidate, fold] = outcome.train_scores.get(key, np.nan)
            if first.needs not in outcome.outputs:
                lack = f"{first.name} needs {_METHOD[first.needs]}, which this estimator lacks"
                cause = fold, outcome.error or outcome.faults.get(first.needs, lack)
                causes[candidate] = min(causes.get(candidate, cause), cause)

    errors = [causes[at][1] if at in causes else None for at in range(len(candidates))]
    y_of_each_fold = np.split(y[slots.row], slots.edges[1:-1])
    pooled = frozenset(metric.name for metric in metrics if metric.needs_pooling(y_of_each_fold))
    scores, fold_scores = {}, {}
    for metric in metrics:
        scored = _Scores(metric, slots, y, weight, errors)
        scores[metric.name], fold_scores[metric.name] = scored.compute(metric.name in pooled)
        warnings.update(scored.warnings)
        if metric is first:
            for at in np.flatnonzero(~np.isfinite(scores[metric.name])):
                errors[at] = errors[at] or scored.causes.get(at, f"Its {metric.name} is undefined")
    failed = np.array([error is not None for error in errors])
    for table in (*scores.values(), *fold_scores.values(), *trained.values()):
        table[failed] = np.nan
    kinds = sorted(slots.outputs)
    return SearchResult(
        row=slots.row,
        fold=slots.fold,
        outputs={kind: slots.outputs[kind] for kind in kinds},
        has={kind: slots.has(kind) & ~failed for kind in kinds},
        scores=scores,
        fold_scores=fold_scores,
        train_scores=trained,
        pooled=pooled,
        fit_time=fit_time,
        errors=errors,
        warnings=dict(sorted(warnings.items())),
        fitted=fit_time.size - reused,
        reused=reused,
    )


class _Scores:
    """One metric over the candidates that have its output and have not failed."""

    def __init__(
        self,
        metric: Metric,
        slots: Slots,
        y: np.ndarray,
        weight: np.ndarray | None,
        errors: list[str | None],
    ) -> None:
        self._metric, self._slots = metric, slots
        self._y = y[slots.row]
        self._weight = None if weight is None else weight[slots.row]
        self._able = slots.has(metric.needs) & [error is None for error in errors]
        self.causes: dict[Any, str] = {}
        self.warnings: Counter[str] = Counter()

    def compute(self, pooled: bool) -> tuple[np.ndarray, np.ndarray]:
        slots, metric = self._slots, self._metric
        with watching() as cost:
            folds = np.column_stack([self._on(slots.of(f)) for f in range(len(slots.edges) - 1)])
        if pooled:
            self.causes.clear()  # Complaints about the small folds are what pooling answers.
            with watching() as cost:
                overall = self._on(slice(0, len(slots.row)))
        else:
            if self._able.any():
                outputs = slots.outputs[metric.needs]
                settle_ties(metric.name, folds, self._y, outputs, self._weight, slots.edges)
            overall = folds.mean(axis=1)
        self.warnings = cost.warnings
        return overall, folds

    def _on(self, part: slice) -> np.ndarray:
        scores = np.full(len(self._able), np.nan)
        able = np.flatnonzero(self._able)
        weight = None if self._weight is None else self._weight[part]
        step = max(1, _CELLS_AT_ONCE // max(1, part.stop - part.start))
        for start in range(0, len(able), step):
            some = able[start : start + step]
            outputs = self._slots.outputs[self._metric.needs][some, part]
            scores[some], causes = score_all(self._metric, self._y[part], outputs, weight)
            self.causes |= {at: cause for at, cause in zip(some, causes, strict=True) if cause}
        return scores
