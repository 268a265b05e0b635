"""The luck in the best cross-validation score, by the number of rows and of candidates.

A search runs on a small sample, and its fitted models also predict rows set aside. A candidate's
luck is its score in the search less its score there. The mean luck of all candidates is taken
off, since it comes from the sample and not from selecting.
"""

from contextlib import suppress
from math import comb

import numpy as np

from cvledger.config.schema import CVConfig
from cvledger.core.chart import STYLES, Chart, Series
from cvledger.core.console import number
from cvledger.data.table import Table
from cvledger.studies.finding import Finding, Skipped, sentence
from cvledger.studies.finished_search import FinishedSearch
from cvledger.studies.samples import TOO_FEW, affordable, draw, folds_of, sample

_MOST_ROWS = 3_000
_SIZES = 3
_STEP = 3
_FEWEST_ROWS = 30
_FOLDS = 3
_CANDIDATE_REPEATS = 120


def optimism(search: FinishedSearch) -> Finding:
    numbers, metric = search.some_candidates(), search.metric
    if len(numbers) < 2:
        raise Skipped("This does not apply: with one candidate there is no luck of selection.")
    table = sample(search.train, _MOST_ROWS, search.seed)
    counts = sorted({2, max(2, round((2 * len(numbers)) ** 0.5)), len(numbers)})
    repeats = int(np.clip(_CANDIDATE_REPEATS // len(numbers), 4, 10))
    largest = min(len(table), affordable(table, _MOST_ROWS)) * 3 // 5
    luck: dict[int, np.ndarray] = {}
    for size in (largest // _STEP**power for power in reversed(range(_SIZES))):
        found = []
        for repeat in range(repeats if size >= _FEWEST_ROWS else 0):
            with suppress(Skipped):  # A small sample may lack a class.
                found.append(_trial(search, numbers, table, size, repeat, counts))
        if len(found) > repeats / 2:
            luck[size] = np.array(found)
    if not luck:
        raise Skipped(TOO_FEW)
    sizes = list(luck)
    mean = np.array([trials.mean(axis=0) for trials in luck.values()])
    margin = np.array([2 * t.std(axis=0, ddof=1) / len(t) ** 0.5 for t in luck.values()])
    text = f"Picking the best of {len(numbers)} candidates flatters its {metric.title} by "
    if clear := np.flatnonzero(mean[:, -1] > margin[:, -1]).tolist():
        ends = sorted({clear[0], clear[-1]})
        text += " and by ".join(f"{number(mean[at, -1])} with {sizes[at]:,} rows" for at in ends)
        text += f", and by too little to measure with {sizes[-1]:,}" * (ends[-1] < len(sizes) - 1)
    else:
        text += f"less than this study can measure, even with {sizes[0]:,} rows"
    series = [
        Series(f"{count} candidates", sizes, y, style=style, low=y - spread, high=y + spread)
        for count, y, spread, style in zip(counts, mean.T, margin.T, STYLES, strict=False)
    ]
    return Finding(
        sentence(text, search.sample_note(table, numbers)),
        Chart("Optimism", "rows searched on", f"optimism in {metric.title}", series, log_x=True),
    )


def _trial(
    search: FinishedSearch,
    numbers: list[int],
    table: Table,
    size: int,
    repeat: int,
    counts: list[int],
) -> list[float]:
    """Return the optimism of one search on `size` rows, for each count of candidates."""
    random = np.random.default_rng([search.seed, size, repeat])
    seed, gap = int(random.integers(2**32)), search.tuning.config.cv.gap
    apart = CVConfig(scheme="holdout", validation_size=1 / 3, seed=seed, gap=gap)
    ((rest, aside),) = folds_of(table, apart).splits
    rows = draw(table, rest, size, random)
    folds = search.folds(table.take(rows), _FOLDS, repeat)
    splits = [(rows[fit], rows[held]) for fit, held in folds.splits]
    both = search.fit_and_predict(numbers, table, splits, [aside] * len(splits))
    searched, true = (search.score(table, tries) for tries in both)
    known = np.isfinite(searched) & np.isfinite(true)
    if known.sum() < 2:
        raise Skipped(TOO_FEW)
    return [luck_of_best(searched[known], true[known], count) for count in counts]


def luck_of_best(searched: np.ndarray, true: np.ndarray, count: int) -> float:
    """Return the luck of the best of `count` candidates, averaged over every such subset."""
    total = len(searched)
    count = min(count, total)
    luck = (searched - true)[np.argsort(-searched, kind="stable")]
    wins = [comb(total - 1 - rank, count - 1) / comb(total, count) for rank in range(total)]
    return float(np.dot(wins, luck) - luck.mean())
