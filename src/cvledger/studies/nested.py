"""Nested cross-validation (Varma and Simon 2006), beside the corrected score of the same search.

Its searches fit on a fifth fewer rows. Both estimates rest on the same rows, so they agree more
closely than their intervals suggest.
"""

import numpy as np

from cvledger.core.chart import Chart, Series
from cvledger.core.predictions import Estimate, OutOfFold, apply_threshold, preferred
from cvledger.data.table import Table
from cvledger.inference.correction import correct
from cvledger.studies.finding import Finding, sentence
from cvledger.studies.finished_search import FinishedSearch
from cvledger.studies.reruns import INNER_FOLDS, Rerun, reruns

_MOST_FOLDS = 15


def nested(search: FinishedSearch) -> Finding:
    numbers, metric = search.some_candidates(), search.metric
    table, runs = reruns(search, numbers)
    best, corrected = _one_search(search, numbers, table)
    held = [run.split[1] for run in runs]
    fold = np.repeat(np.arange(len(runs)), [len(rows) for rows in held])
    values = np.concatenate([_refit(search, table, run) for run in runs])
    tries = OutOfFold(np.concatenate(held), fold, values[None])
    outer = correct(metric, table.rows, [tries], (0, 0))
    if corrected.low <= outer.value <= corrected.high:
        relation = "agrees with"
    else:
        relation = f"is clearly {'better' if outer.value > corrected.value else 'worse'} than"
    text = (
        f"The nested estimate of {metric.title}, {search.format_score(outer.value)}, "
        f"{relation} the corrected score of one search, {search.format_score(corrected.value)}, "
        f"whose best score is {search.format_score(best)}"
    )
    points = [(best,) * 3, *((e.value, e.low, e.high) for e in (corrected, outer))]
    y, *ends = np.array([[metric.shown(value) for value in point] for point in points]).T
    low, high = np.sort(ends, axis=0)
    series = Series(metric.title, ["best", "corrected", "nested"], y, "points", low=low, high=high)
    return Finding(
        sentence(text, search.sample_note(table, numbers)),
        Chart(
            "Three estimates",
            "estimate",
            f"{metric.title}, with 95% interval",
            [series],
            legend=False,
        ),
    )


def _one_search(search: FinishedSearch, numbers: list[int], table: Table) -> tuple[float, Estimate]:
    """Return the best and the corrected score, on the project's own folds where they serve."""
    folds, metric = search.tuning.folds, search.metric
    if table is not search.train or len(folds.splits) > _MOST_FOLDS:
        folds = search.folds(table, INNER_FOLDS)
    tuned = search.run_on(numbers, table, folds)
    result = tuned.result
    scored = [at for at, error in enumerate(result.errors) if not error]
    outputs = [result.predictions.of(at) for at in scored]
    values = np.stack([preferred(each, search.reads) for each in outputs])
    tries = OutOfFold(result.predictions.row, result.predictions.fold, values)
    place = 0, scored.index(tuned.winner)
    best = float(result.scores[metric.name][tuned.winner])
    return best, correct(metric, table.rows, [tries], place, rule=search.rule)


def _refit(search: FinishedSearch, table: Table, run: Rerun) -> np.ndarray:
    """Return what a search's pick, at that search's threshold, predicts for the rows left out."""
    result = search.fit([search.tuning.plan.candidates[run.pick]], table, [run.split])
    return preferred(apply_threshold(result.predictions.of(0), run.threshold), search.metric.reads)
