"""The winner's training and validation scores as its training rows double."""

from dataclasses import replace

import numpy as np

from cvledger.core.chart import TRAIN, Chart, Series
from cvledger.core.console import number
from cvledger.core.predictions import Estimate, OutOfFold
from cvledger.data.splitting.folds import Pair
from cvledger.data.table import Table
from cvledger.inference.baseline import baseline_score
from cvledger.inference.comparison import difference
from cvledger.inference.correction import correct
from cvledger.studies.finding import Finding, Skipped, sentence
from cvledger.studies.finished_search import FinishedSearch
from cvledger.studies.samples import TOO_FEW, draw, sample

_MOST_ROWS = 50_000
_SCORED_ROWS = 4_000
"""Rows that are enough for a score. Folds are added until they validate on this many."""
_HALVINGS = 3
_FEWEST_ROWS = 10
_OVERFIT = 0.15
"""The share of its lead over the baseline that a model may lose on new rows."""
_WORTHWHILE = 0.01
_LITTLE = 0.05
"""Gains from a doubling, as shares of the way to the baseline or to perfection, if nearer."""


def learning_curve(search: FinishedSearch) -> Finding:
    table, metric = sample(search.train, _MOST_ROWS, search.seed), search.metric
    splits = _splits(search, table)
    sizes, trained, validated = _curve(search, table, splits)
    rows = table.rows
    estimates = [correct(metric, rows, [tries], (0, 0)) for tries in validated]
    both = replace(validated[-1], values=np.concatenate([v.values for v in validated[-2:]]))
    paired = difference(metric, rows, [both], (0, 1), (0, 0))
    gain, margin = estimates[-1].value - estimates[-2].value, (paired.high - paired.low) / 2
    scores = (
        f"Fitted on {sizes[-1]:,} rows, the winner's {metric.title} is "
        f"{search.format_score(trained[-1])} on those and "
        f"{search.format_score(estimates[-1].value)} on others"
    )
    baseline = baseline_score(metric, rows, validated[-1].row, validated[-1].fold)
    if baseline is None:
        baseline = estimates[0].low
    reading = _interpretation(
        trained[-1], estimates[-1], (baseline, metric.bounds[1]), gain, margin
    )
    low, high = np.sort([[metric.shown(e.low), metric.shown(e.high)] for e in estimates]).T
    series = [
        Series("training", sizes, [metric.shown(score) for score in trained], style=TRAIN),
        Series("validation", sizes, [metric.shown(e.value) for e in estimates], low=low, high=high),
    ]
    return Finding(
        sentence(f"{scores}, {reading}", search.sample_note(table)),
        Chart("Learning curve", "rows fitted on", metric.title, series, log_x=True),
    )


def _splits(search: FinishedSearch, table: Table) -> list[Pair]:
    """Return the last few of five folds. In time, the first two have too little to fit on."""
    splits = list(search.folds(table, 5).splits)[-5 if table.time is None else -3 :]
    validated = np.cumsum([len(held) for _, held in reversed(splits)])
    return splits[-1 - int(np.searchsorted(validated, _SCORED_ROWS)) :]


def _curve(
    search: FinishedSearch, table: Table, splits: list[Pair]
) -> tuple[list[int], list[float], list[OutOfFold]]:
    """Return the sizes at which the winner can be fitted, smallest first, with its results."""
    random = np.random.default_rng(search.seed)
    sizes: list[int] = []
    trained: list[float] = []
    validated: list[OutOfFold] = []
    for halvings in range(_HALVINGS + 1):
        if halvings:
            splits = [(_half(table, fit, random), held) for fit, held in splits]
        size = round(np.mean([len(fit) for fit, _ in splits]))
        if size < _FEWEST_ROWS or (sizes and size >= sizes[0]):
            break
        seen = [draw(table, fit, _SCORED_ROWS, random) for fit, _ in splits]
        try:
            on_new, on_fitted = search.fit_and_predict([search.winner], table, splits, seen)
        except Skipped:  # Fewer rows than it has neighbours, say.
            if len(sizes) < 2:
                raise
            break
        scores = [float(search.score(table, tries)[0]) for tries in (on_fitted, on_new)]
        if not np.isfinite(scores[1] if sizes else scores).all():
            break
        sizes.insert(0, size)
        trained.insert(0, scores[0])
        validated.insert(0, on_new)
    if len(sizes) < 2:
        raise Skipped(TOO_FEW)
    return sizes, trained, validated


def _half(table: Table, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """In time, more rows mean a longer history, so the later half is kept."""
    if table.time is None:
        return draw(table, rows, max(1, len(rows) // 2), random, fewest_units=3)
    latest = np.lexsort((random.random(len(rows)), table.time[rows]))
    return np.sort(rows[latest[len(rows) // 2 :]])


def _interpretation(
    trained: float, new: Estimate, span: tuple[float, float], gain: float, margin: float
) -> str:
    baseline, perfect = span
    if new.value >= perfect:
        return "so nothing is left to gain, unless a feature gives the target away"
    if new.low <= baseline:
        return (
            "which cannot be told from the baseline, so the curve does not show that more rows "
            "would help"
        )
    overfits = trained - new.value > _OVERFIT * (trained - baseline)
    fit = "it overfits" if trained > new.high else "it may overfit"
    fit = fit if overfits else "it shows little overfitting"
    scale = min(new.value - baseline, perfect - new.value)
    doubling = f"the last doubling of the rows {'gained' if gain >= 0 else 'lost'} "
    doubling += number(abs(gain))
    if gain > max(margin, _WORTHWHILE * scale):
        outlook = "so more rows should help"
    elif gain + margin >= _LITTLE * scale:
        outlook = f"give or take {number(margin)}, too uncertain to say whether more would help"
    elif overfits:
        outlook = "so more rows would add little, and a simpler model may do better"
    else:
        outlook = "so more rows would add little: it underfits, or the features tell no more"
    return f"so {fit}; {doubling}, {outlook}"
