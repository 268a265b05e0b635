"""The winner's score under a holdout, 2 to 20 folds and leave-one-out."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cvledger.config.schema import CVConfig
from cvledger.core.chart import Chart, Series
from cvledger.core.console import number
from cvledger.data.splitting.folds import Folds
from cvledger.data.table import Table
from cvledger.inference.correction import correct
from cvledger.studies.finding import Finding, Skipped, sentence
from cvledger.studies.finished_search import FinishedSearch
from cvledger.studies.samples import TOO_FEW, folds_of, most_folds, sample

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


def choice_of_k(search: FinishedSearch) -> Finding:
    table, metric = sample(search.train, _MOST_ROWS, search.seed), search.metric
    schemes = []
    for name, k in _schemes(table):
        with suppress(Skipped):
            schemes.append(_measure(search, table, name, k))
    if len(schemes) < 2:
        raise Skipped(TOO_FEW)
    by_score = sorted(schemes, key=lambda scheme: metric.shown(scheme.score))
    least, most = (
        f"{search.format_score(s.score)} ({s.name})" for s in (by_score[0], by_score[-1])
    )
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
    y, margin = np.array([[metric.shown(s.score), s.spread] for s in schemes]).T
    labels = [f"{scheme.name} ({scheme.cost:.3g})" for scheme in schemes]
    series = Series(metric.title, labels, y, "points", low=y - margin, high=y + margin)
    x_label = "scheme (its cost, in fits on all rows)"
    return Finding(
        sentence(text, search.sample_note(table), left_out),
        Chart("Score by scheme", x_label, f"{metric.title} ± {spread}", [series], legend=False),
    )


def _schemes(table: Table) -> Iterator[tuple[str, int | None]]:
    most = most_folds(table)
    yield from ((f"{k} folds" if k > 1 else "holdout", k) for k in _SHUFFLES if k <= most)
    if table.time is None and most <= _MOST_LEFT_OUT:
        yield "leave-one-out", None


def _folds(search: FinishedSearch, table: Table, k: int | None, repeat: int) -> Folds:
    if k is None:
        return folds_of(table, CVConfig(scheme="leave_one_out"))
    if k > 1:
        return search.folds(table, k, repeat)
    seed, gap = (search.seed + repeat) % 2**32, search.tuning.config.cv.gap
    return folds_of(table, CVConfig(scheme="holdout", seed=seed, gap=gap))


def _measure(search: FinishedSearch, table: Table, name: str, k: int | None) -> _Scheme:
    metric = search.metric
    shuffles = _SHUFFLES[k] if k and table.time is None else 1
    folds = [_folds(search, table, k, repeat) for repeat in range(shuffles)]
    results = [search.run_on([search.winner], table, each).result for each in folds]
    scores = [result.scores[metric.name][0] for result in results]
    spread = float(np.std(scores, ddof=1)) if shuffles > 1 else 0.0
    if table.time is not None:  # There is nothing to shuffle.
        tries, _ = results[0].predictions.read(search.reads)
        spread = correct(metric, table.rows, [tries], (0, 0), rule=search.rule).error
    cost = sum(len(fit) for fit, _ in folds[0].splits) / len(table)
    return _Scheme(name, float(np.mean(scores)), spread, cost)
