"""One draw of a problem with real fits: the search, its winner's true score, nested CV."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from time import process_time
from typing import Any

import numpy as np

from cvledger.core.predictions import OutOfFold, Rows
from cvledger.engine.candidates import Candidate
from cvledger.engine.evaluator import Evaluator
from cvledger.engine.fitting import fit
from cvledger.engine.predicting import predict
from cvledger.inference.selection import select_best
from cvledger.metrics.metric import get_metric


@dataclass(frozen=True)
class Problem:
    """Training rows, and many `new` rows that give the true score.

    `folds` splits the training rows that it is given. `apply` stands in for the fitted model's
    prediction on the new rows, where there is a quicker way to the same result.
    """

    X: Any
    rows: Rows
    new_X: Any
    new_rows: Rows
    metric: str
    candidates: list[Candidate]
    folds: Callable[[Rows], list]
    apply: Callable | None = None


@dataclass(frozen=True)
class Trial:
    """A finished search. `output` is the refitted winner's, on the new rows."""

    metric: str
    rows: Rows
    tries: OutOfFold
    winner: int
    best: float
    fold_scores: np.ndarray
    new_rows: Rows
    output: np.ndarray
    search_time: float
    nested: float | None
    nested_time: float | None


def cpu_time():
    """Seconds used by this process, and by the workers that it has waited for."""
    used = os.times()
    return process_time() + used.children_user + used.children_system


def timed(function, *arguments, **options):
    start = cpu_time()
    return function(*arguments, **options), cpu_time() - start


def subset(rows, index):
    parts = (None if part is None else part[index] for part in (rows.unit, rows.time, rows.weight))
    return Rows(rows.y[index], rows.n_classes, *parts)


def search(candidates, X, rows, splits, metric):
    """Return the tries, the winner's number and the search's result."""
    result = Evaluator(
        X,
        rows.y,
        splits,
        [metric],
        n_classes=rows.n_classes,
        weight=rows.weight,
        train_scores=False,
        n_jobs=1,
    ).run(candidates)
    tries, _ = result.predictions.read(metric.reads)
    return tries, select_best(result.scores[metric.name]), result


def nested(problem, metric):
    """Repeat the whole search inside each fold, and score its winner on that fold."""
    scores = []
    for train, validation in problem.folds(problem.rows):
        X, rows = problem.X[train], subset(problem.rows, train)
        _, winner, _ = search(problem.candidates, X, rows, problem.folds(rows), metric)
        model = fit(problem.candidates[winner], X, rows.y, rows.weight)
        output = predict(model, problem.X[validation], rows.n_classes)[metric.needs]
        held = subset(problem.rows, validation)
        scores.append(metric(held.y, output, held.weight))
    return float(np.nanmean(scores))


def run(problem, *, with_nested):
    rows = problem.rows
    metric = get_metric(problem.metric, n_classes=rows.n_classes)
    (tries, winner, result), search_time = timed(
        search, problem.candidates, problem.X, rows, problem.folds(rows), metric
    )
    model = fit(problem.candidates[winner], problem.X, rows.y, rows.weight)
    if problem.apply:
        output = problem.apply(model)
    else:
        output = predict(model, problem.new_X, rows.n_classes)[metric.needs]
    return Trial(
        problem.metric,
        rows,
        tries,
        winner,
        result.scores[metric.name][winner],
        result.fold_scores[metric.name][winner],
        problem.new_rows,
        output,
        search_time,
        *(timed(nested, problem, metric) if with_nested else (None, None)),
    )
