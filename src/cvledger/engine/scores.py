"""Scores of out-of-fold predictions, whoever made them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from cvledger.core.predictions import Predictions
from cvledger.engine.job import describe
from cvledger.engine.recording import recording
from cvledger.engine.seeding import taking_turns
from cvledger.metrics.metric import Metric, batches

_METHOD = {
    "label": "predict",
    "score": "decision_function or predict_proba",
    "proba": "predict_proba",
}
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Scores:
    """`scores` (candidates,) and `fold_scores` (candidates, folds), by metric name.

    A score is the mean over the folds that the candidate was scored on, except for the `pooled`
    metrics, whose folds were too small: they score all its predictions at once. A candidate with
    an entry in `errors` has failed, and all its numbers are NaN.
    """

    scores: dict[str, np.ndarray]
    fold_scores: dict[str, np.ndarray]
    pooled: frozenset[str]
    errors: list[str | None]
    warnings: dict[str, int]


def score_predictions(
    predictions: Predictions,
    metrics: Sequence[Metric],
    y: np.ndarray,
    weight: np.ndarray | None = None,
    errors: Sequence[str | None] | None = None,
) -> Scores:
    """Score every candidate. `predictions.row` indexes `y` and `weight`.

    `errors` are the failures known so far. A candidate also fails if the first metric cannot
    score it.
    """
    errors = list(errors or [None] * len(predictions.scored))
    y = np.asarray(y)[predictions.row]
    weight = None if weight is None else np.asarray(weight)[predictions.row]
    folds = positions_by_fold(predictions)
    y_of_each_fold = [y[part] for part in folds if len(part)]
    pooled = frozenset(metric.name for metric in metrics if metric.needs_pooling(y_of_each_fold))
    scores, fold_scores = {}, {}
    warned: Counter[str] = Counter()
    for metric in metrics:
        tries, has = predictions.read(metric.reads)
        scored = predictions.scored & (has & [error is None for error in errors])[:, None]
        scorer = _Scorer(metric, y, tries.values, weight)
        with turn_for(metric), recording() as cost:
            by_fold = np.column_stack([scorer.on(p, scored[:, f]) for f, p in enumerate(folds)])
        if metric.name in pooled:
            scorer.causes.clear()  # Pooling answers the complaints about small folds.
            with turn_for(metric), recording() as cost:
                overall = scorer.pooled(predictions.fold, scored)
        else:
            settle_ties(metric.name, by_fold, y, tries.values, weight, folds)
            with np.errstate(invalid="ignore"):
                overall = np.where(scored, by_fold, 0).sum(axis=1) / scored.sum(axis=1)
        scores[metric.name], fold_scores[metric.name] = overall, by_fold
        warned.update(cost.warnings)
        for at in np.flatnonzero(~np.isfinite(overall)).tolist() if metric is metrics[0] else ():
            cause = scorer.causes.get(at, f"Its {metric.name} is undefined")
            lack = f"{metric.name} needs {_METHOD[metric.reads[-1]]}, which this estimator lacks"
            errors[at] = errors[at] or (cause if has[at] else lack)
    failed = np.array([error is not None for error in errors], dtype=bool)
    for table in (*scores.values(), *fold_scores.values()):
        table[failed] = np.nan
    return Scores(scores, fold_scores, pooled, errors, dict(warned))


def turn_for(metric: Metric) -> AbstractContextManager[Any]:
    """A metric that calls a function swaps the filters of warnings, so threads take turns at it."""
    return nullcontext() if metric.vectorised else taking_turns()


def positions_by_fold(predictions: Predictions) -> list[np.ndarray]:
    """Return, for each fold, where its predictions stand in `predictions.row`."""
    sizes = np.bincount(predictions.fold, minlength=predictions.scored.shape[1])
    return np.split(np.argsort(predictions.fold, kind="stable"), np.cumsum(sizes)[:-1])


class _Scorer:
    """One metric on the candidates' outputs. `causes` says why a candidate scored NaN."""

    def __init__(
        self, metric: Metric, y: np.ndarray, outputs: np.ndarray, weight: np.ndarray | None
    ) -> None:
        self._metric, self._y, self._outputs, self._weight = metric, y, outputs, weight
        self.causes: dict[int, str] = {}

    def on(self, part: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Score the `wanted` candidates on the predictions at the positions `part`."""
        scores = np.full(len(wanted), np.nan)
        chosen = np.flatnonzero(wanted)
        y, weight = self._y[part], None if self._weight is None else self._weight[part]
        for batch in batches(len(chosen), len(part)):
            some = chosen[batch]
            outputs = self._outputs[np.ix_(some, part)]
            try:
                scores[some] = self._metric.many(y, outputs, weight, strict=True)
            except Exception:  # One candidate's fault must not touch the rest.
                for at, output in zip(some.tolist(), outputs, strict=True):
                    try:
                        scores[at] = self._metric(y, output, weight, strict=True)
                    except Exception as error:
                        self.causes[at] = describe(error)
        return scores

    def pooled(self, fold: np.ndarray, scored: np.ndarray) -> np.ndarray:
        """Score each candidate on all the folds that it was scored on, as if they were one."""
        scores = np.full(len(scored), np.nan)
        for folds in np.unique(scored[scored.any(axis=1)], axis=0):
            alike = (scored == folds).all(axis=1)
            scores[alike] = self.on(np.flatnonzero(folds[fold]), alike)[alike]
        return scores


def settle_ties(
    name: str,
    fold_scores: np.ndarray,
    y: np.ndarray,
    outputs: np.ndarray,
    weight: np.ndarray | None,
    folds: Sequence[np.ndarray],
) -> None:
    """Rescore the leaders with scikit-learn's own function, in place, if only rounding parts them.

    Our metrics may round otherwise, and rounding is what picks GridSearchCV's winner in a tie.
    `y`, `outputs` and `weight` have an entry for each prediction, and `folds` index those.
    """
    means = fold_scores.mean(axis=1)
    if np.isfinite(means).sum() < 2 or name not in get_scorer_names():
        return
    if name == "accuracy" and weight is None:
        return  # One division of whole numbers.
    best = np.nanmax(means)
    leaders = np.flatnonzero(means >= best - _ROUNDING * max(1.0, abs(best)))
    if all(np.array_equal(outputs[leader], outputs[leaders[0]]) for leader in leaders[1:]):
        fold_scores[leaders] = fold_scores[leaders[:1]]
        return
    scorer = get_scorer(name)
    for fold, part in enumerate(folds):
        options = scorer._kwargs | ({} if weight is None else {"sample_weight": weight[part]})
        known: dict[bytes, float] = {}
        for leader in leaders:
            output = outputs[leader, part]
            if (content := output.tobytes()) not in known:
                try:
                    with recording():
                        score = scorer._sign * scorer._score_func(y[part], output, **options)
                except (TypeError, ValueError):
                    score = np.nan
                known[content] = score
            if np.isclose(known[content], fold_scores[leader, fold], rtol=1e-9, atol=1e-9):
                fold_scores[leader, fold] = known[content]
