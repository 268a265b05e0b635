"""The winner's score under a holdout, 2 to 20 folds and leave-one-out."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cvledger.config.schema import CVConfig
from cvledger.core.console import number
from cvledger.core.predictions import OutOfFold
from cvledger.data.splitting.folds import Folds
from cvledger.data.table import Table
from cvledger.inference.correction import correct
from cvledger.model.rows import rows_of
from cvledger.studies.samples import TOO_FEW, folds_of, most_folds, sample
from cvledger.studies.study import Chart, Finding, Series, Skipped, sentence
from cvledger.studies.subject import Subject, to_cut

_MOST_ROWS = 2_000
_SHUFFLES = {1: 10, 2: 10, 5: 6, 10: 4, 20: 3}
"""By the number of folds, 1 being a holdout. More folds vary less, and each shuffle costs more."""
_MOST_LEFT_OUT = 200


@dataclass(frozen=True)
class _Scheme:
    name: str
    score: float
    spread: float
    cost: float  # rows fitted on, in fits on all rows


def choice_of_k(subject: Subject) -> Finding:
    table, metric = sample(subject.train, _MOST_ROWS, subject.seed), subject.metric
    schemes = []
    for name, k in _schemes(table):
        with suppress(Skipped):
            schemes.append(_measure(subject, table, name, k))
    if len(schemes) < 2:
        raise Skipped(TOO_FEW)
    by_score = sorted(schemes, key=lambda scheme: metric.shown(scheme.score))
    least, most = (f"{subject.shown(s.score)} ({s.name})" for s in (by_score[0], by_score[-1]))
    first, last = schemes[0], [s for s in schemes if s.name != "leave-one-out"][-1]
    spread = "standard deviation over shuffles" if table.time is None else "standard error"
    text = (
        f"The winner's {metric.title} runs from {least} to {most}; from {first.name} to "
        f"{last.name}, its {spread} goes from {number(first.spread)} to {number(last.spread)} "
        f"at {last.cost / first.cost:.2g} times the cost"
    )
    left_out = ""
    if table.time is not None:
        left_out = "folds run forward in time, which rules out leave-one-out"
    elif most_folds(table) > _MOST_LEFT_OUT:
        left_out = f"leave-one-out is left out: it needs {most_folds(table):,} fits"
    y, reach = np.array([[metric.shown(s.score), s.spread] for s in schemes]).T
    labels = [f"{scheme.name} ({scheme.cost:.3g})" for scheme in schemes]
    series = Series(metric.title, labels, y.tolist(), y - reach, y + reach)
    x_label = "scheme (its cost, in fits on all rows)"
    return Finding(
        sentence(text, subject.sampled(table), left_out),
        Chart("points", x_label, f"{metric.title} ± {spread}", [series]),
    )


def _schemes(table: Table) -> Iterator[tuple[str, int | None]]:
    most = most_folds(table)
    yield from ((f"{k} folds" if k > 1 else "holdout", k) for k in _SHUFFLES if k <= most)
    if table.time is None and most <= _MOST_LEFT_OUT:
        yield "leave-one-out", None


def _folds(subject: Subject, table: Table, k: int | None, repeat: int) -> Folds:
    if k is None:
        return folds_of(table, CVConfig(scheme="leave_one_out"))
    if k > 1:
        return subject.folds(table, k, repeat)
    seed, gap = (subject.seed + repeat) % 2**32, subject.tuning.config.cv.gap
    return folds_of(table, CVConfig(scheme="holdout", seed=seed, gap=gap))


def _measure(subject: Subject, table: Table, name: str, k: int | None) -> _Scheme:
    metric = subject.metric
    shuffles = _SHUFFLES[k] if k and table.time is None else 1
    folds = [_folds(subject, table, k, repeat) for repeat in range(shuffles)]
    results = [subject.search([subject.winner], table, each).result for each in folds]
    scores = [result.scores[metric.name][0] for result in results]
    spread = float(np.std(scores, ddof=1)) if shuffles > 1 else 0.0
    if table.time is not None:  # There is nothing to shuffle.
        outputs = results[0].predictions.of(0)
        values = to_cut(outputs) if subject.rule else outputs[metric.needs]
        tries = OutOfFold(results[0].predictions.row, results[0].predictions.fold, values[None])
        spread = correct(metric, rows_of(table), [tries], (0, 0), rule=subject.rule).error
    cost = sum(len(fit) for fit, _ in folds[0].splits) / len(table)
    return _Scheme(name, float(np.mean(scores)), spread, cost)
