"""Runs SearchCV's job, and reports it as GridSearchCV does: results, warnings and errors."""

import builtins
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
from sklearn import exceptions
from sklearn.base import clone
from sklearn.model_selection._validation import _fit_and_score, _warn_or_raise_about_fit_failures

from cvledger.api.searchcv.scorers import SINGLE, SklearnScorer, by_name
from cvledger.engine.executors.execution import Resources, execute
from cvledger.engine.job import FitResult, Job
from cvledger.engine.scores import settle_ties
from cvledger.engine.slots import Slots


def collect(
    job: Job,
    judge: SklearnScorer,
    means: Resources,
    slots: Slots,
    progress: Callable[[int, int], None] | None,
) -> tuple[list[dict[str, Any]], int]:
    """Fill `slots`. Return each fit's results in scikit-learn's form, and how many were reused."""
    n_folds = len(job.splits)
    outcomes = [FitResult()] * (len(job.chains) * n_folds)
    notices: Counter[str] = Counter()
    with closing(execute(job, means, notices, progress)) as finished:
        for candidate, fold, outcome in finished:
            if outcome.error and (judge.error_score == "raise" or outcome.faults):
                _raise(job, judge, candidate, fold, outcome)
            if judge.target:
                slots.add(candidate, fold, outcome.outputs, len(judge.target.classes))
            outcome.outputs = {}
            outcomes[candidate * n_folds + fold] = outcome
            notices.update(outcome.warnings)
    for notice, count in notices.items():
        _warn(notice, count)

    names = next((list(o.scores) for o in outcomes if not o.error), list(by_name(judge.scorer)))
    for outcome in outcomes:
        if outcome.error:
            outcome.scores = outcome.train_scores = dict.fromkeys(names, float(judge.error_score))
    _settle(judge, slots, outcomes)
    results = [
        {
            "test_scores": outcome.scores.get(SINGLE, outcome.scores),
            "train_scores": outcome.train_scores.get(SINGLE, outcome.train_scores),
            "fit_time": outcome.fit_time,
            "score_time": outcome.score_time,
            "fit_error": outcome.error,
        }
        for outcome in outcomes
    ]
    _warn_or_raise_about_fit_failures(results, judge.error_score)
    return results, sum(outcome.reused for outcome in outcomes)


def _settle(judge: SklearnScorer, slots: Slots, outcomes: list[FitResult]) -> None:
    metric, name = judge.ranking, judge.ranked_by
    if not (metric and judge.target and name in judge.metrics and metric.needs in slots.outputs):
        return
    scores = np.reshape([outcome.scores[name] for outcome in outcomes], (-1, len(slots.edges) - 1))
    able = slots.has(metric.needs)
    settled = np.where(able[:, None], scores, np.nan)
    y = judge.target.y[slots.row]
    folds = np.split(np.arange(len(y)), slots.edges[1:-1])
    settle_ties(metric.name, settled, y, slots.outputs[metric.needs], None, folds)
    scores[able] = settled[able]
    for outcome, score in zip(outcomes, scores.ravel(), strict=True):
        outcome.scores = outcome.scores | {name: score}


def _raise(job: Job, judge: SklearnScorer, candidate: int, fold: int, outcome: FitResult) -> None:
    """Repeat the failed fit in this process, so that it raises its own error and traceback."""
    if not outcome.crashed:
        train, test = job.splits[fold]
        _fit_and_score(
            clone(job.chains[candidate].whole),
            job.X,
            job.y,
            scorer=judge.scorer,
            train=train,
            test=test,
            verbose=0,
            parameters=None,
            fit_params=job.fit_params,
            score_params=judge.params,
            return_train_score=judge.train_scores,
            error_score=judge.error_score,
        )
    raise RuntimeError(f"Candidate {candidate} failed on fold {fold}. {outcome.error}")


def _warn(notice: str, count: int) -> None:
    name, _, message = notice.partition(": ")
    category = getattr(exceptions, name, None) or getattr(builtins, name, None)
    if category is None:
        category, message = UserWarning, notice
    warnings.warn(message + (f" ({count} times)" if count > 1 else ""), category, stacklevel=5)
