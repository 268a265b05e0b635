"""Nested cross-validation (Varma and Simon 2006), beside the corrected score of the same search.

Its searches fit on a fifth fewer rows. Both estimates rest on the same rows, so they agree more
closely than their intervals suggest.
"""

import numpy as np

from cvledger.core.predictions import Estimate, OutOfFold, apply_threshold
from cvledger.data.table import Table
from cvledger.inference.correction import correct
from cvledger.model.rows import rows_of
from cvledger.studies.reruns import INNER_FOLDS, Rerun, reruns
from cvledger.studies.study import Chart, Finding, Series, sentence
from cvledger.studies.subject import Subject, to_cut

_MOST_FOLDS = 15


def nested(subject: Subject) -> Finding:
    numbers, metric = subject.some_candidates(), subject.metric
    table, runs = reruns(subject, numbers)
    best, corrected = _one_search(subject, numbers, table)
    held = [run.split[1] for run in runs]
    fold = np.repeat(np.arange(len(runs)), [len(rows) for rows in held])
    values = np.concatenate([_refit(subject, table, run) for run in runs])
    tries = OutOfFold(np.concatenate(held), fold, values[None])
    slow = correct(metric, rows_of(table), [tries], (0, 0))
    if corrected.low <= slow.value <= corrected.high:
        relation = "agrees with"
    else:
        relation = f"is clearly {'better' if slow.value > corrected.value else 'worse'} than"
    text = (
        f"The nested estimate of {metric.title}, {subject.shown(slow.value)}, {relation} the "
        f"corrected score of one search, {subject.shown(corrected.value)}, whose best score is "
        f"{subject.shown(best)}"
    )
    points = [(best,) * 3, *((e.value, e.low, e.high) for e in (corrected, slow))]
    shown = np.array([[metric.shown(value) for value in point] for point in points])
    ends = np.sort(shown[:, 1:])
    series = Series(metric.title, ["best", "corrected", "nested"], shown[:, 0], *ends.T)
    return Finding(
        sentence(text, subject.sampled(table, numbers)),
        Chart("points", "estimate", f"{metric.title}, with 95% interval", [series]),
    )


def _one_search(subject: Subject, numbers: list[int], table: Table) -> tuple[float, Estimate]:
    """Return the best and the corrected score, on the project's own folds where they serve."""
    folds, metric = subject.tuning.folds, subject.metric
    if table is not subject.train or len(folds.splits) > _MOST_FOLDS:
        folds = subject.folds(table, INNER_FOLDS)
    tuned = subject.search(numbers, table, folds)
    result = tuned.result
    able = [at for at, error in enumerate(result.errors) if not error]
    outputs = [result.predictions.of(at) for at in able]
    values = np.stack([to_cut(o) if subject.rule else o[metric.needs] for o in outputs])
    pool, place = (
        [OutOfFold(result.predictions.row, result.predictions.fold, values)],
        (0, able.index(tuned.winner)),
    )
    best = float(result.scores[metric.name][tuned.winner])
    return best, correct(metric, rows_of(table), pool, place, rule=subject.rule)


def _refit(subject: Subject, table: Table, run: Rerun) -> np.ndarray:
    """Return what a search's pick, at that search's threshold, predicts for the rows left out."""
    result = subject.fit([subject.tuning.plan.candidates[run.pick]], table, [run.split])
    return apply_threshold(result.predictions.of(0), run.threshold)[subject.metric.needs]
