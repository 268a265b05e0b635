"""The whole search, run again on parts of the training rows. Two studies read the results."""

from dataclasses import dataclass

import numpy as np

from cvledger.data.splitting.folds import Pair
from cvledger.data.table import Table
from cvledger.studies.finished_search import FinishedSearch
from cvledger.studies.samples import sample

INNER_FOLDS = 5
_OUTER_FOLDS = 5
_MOST_ROWS, _FEWEST_ROWS = 5_000, 2_000
_CANDIDATE_ROWS = 50_000
_REPEATED = 20_000
"""Candidates times rows: what a sample may come to, and up to which the splits are made twice."""


@dataclass(frozen=True)
class Rerun:
    """A search on the first side of `split`. `scores` are by candidate of the whole plan."""

    split: Pair
    pick: int
    threshold: float | None
    scores: dict[int, float]


def reruns(search: FinishedSearch, numbers: list[int]) -> tuple[Table, list[Rerun]]:
    """Return the rows used, and a search among these candidates for each fresh split of them."""
    key = "reruns", *numbers
    if key not in search.cache:
        limit = int(np.clip(round(_CANDIDATE_ROWS // len(numbers), -3), _FEWEST_ROWS, _MOST_ROWS))
        table = sample(search.train, limit, search.seed)
        twice = table.time is None and len(numbers) * max(len(table), 1_000) <= _REPEATED
        outer = [search.folds(table, _OUTER_FOLDS, repeat) for repeat in range(1 + twice)]
        splits = [split for folds in outer for split in folds.splits]
        # In time, the earliest periods have too little before them for a search of their own.
        splits = splits if table.time is None else splits[-4:]
        done = [_rerun(search, numbers, table, split, at) for at, split in enumerate(splits)]
        search.cache[key] = table, done
    return search.cache[key]


def _rerun(
    search: FinishedSearch, numbers: list[int], table: Table, split: Pair, repeat: int
) -> Rerun:
    inner = table.take(split[0])
    tuned = search.run_on(numbers, inner, search.folds(inner, INNER_FOLDS, repeat))
    scores = dict(zip(numbers, tuned.result.scores[search.metric.name].tolist(), strict=True))
    return Rerun(split, numbers[tuned.winner], tuned.thresholds[tuned.winner], scores)
