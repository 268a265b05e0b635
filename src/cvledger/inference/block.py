"""Tries that share their folds, cut down to the rows on which they are judged."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property

import numpy as np

from cvledger.core.predictions import OutOfFold, Rows
from cvledger.metrics.metric import Metric, batches
from cvledger.metrics.threshold import Rule

LARGE_FOLD = 50
LARGE_CLASS = 10
"""A fold is large with this many rows, and this many of each class."""

APART = 3


class Block:
    """The slots of `tries` that fall on `wanted` rows, sorted by fold.

    `parts` are the slices over which scores are averaged: the folds, or all slots at once where
    the metric is a mean over rows or the folds are too small for it.
    """

    def __init__(
        self, metric: Metric, rows: Rows, tries: OutOfFold, wanted: np.ndarray, rule: Rule | None
    ) -> None:
        self.metric, self.rule = metric, rule
        self._values: np.ndarray | list[np.ndarray] = tries.values
        kept = wanted[tries.row]
        if rows.weight is not None:
            kept &= rows.weight[tries.row] > 0
        slots = np.flatnonzero(kept)
        self._slots = slots[np.argsort(tries.fold[slots], kind="stable")]
        self.row, self.fold = tries.row[self._slots], tries.fold[self._slots]
        self.y = rows.y[self.row]
        self.weight = None if rows.weight is None else rows.weight[self.row].astype(float)
        self.mass = np.ones(len(self.y)) if self.weight is None else self.weight
        _, starts, sizes = np.unique(self.fold, return_index=True, return_counts=True)
        self.n_folds = len(starts)
        folds = [slice(start, start + size) for start, size in zip(starts, sizes, strict=True)]
        pooled = metric.needs_pooling([self.y[fold] for fold in folds])
        self.parts = [slice(0, len(self.y))] if pooled else folds
        self._balance: np.ndarray | None = None
        if metric.basis == "rows" and not pooled and metric.vectorised and folds:
            self._balance = self.mass / np.repeat(np.add.reduceat(self.mass, starts), sizes)
            self.parts = [slice(0, len(self.y))]

    def __len__(self) -> int:
        return len(self._values)

    def with_metric(self, metric: Metric) -> "Block":
        """The same slots and parts, for `score_on` with another metric."""
        other = copy(self)
        other.metric = metric
        return other

    def with_values(self, values: np.ndarray | list[np.ndarray]) -> "Block":
        """The same slots and parts, for other tries that were stored with the same folds."""
        other = copy(self)
        other._values = values
        return other

    @property
    def share(self) -> np.ndarray:
        """Each slot's weight in the score; for a mean over rows, the folds count equally."""
        return self.mass if self._balance is None else self._balance

    @cached_property
    def has_large_parts(self) -> bool:
        return len(self.parts) == 1 or all(
            len(y) >= LARGE_FOLD
            and (not self.metric.n_classes or np.bincount(y, minlength=2).min() >= LARGE_CLASS)
            for y in (self.y[part] for part in self.parts)
        )

    def values(self, tries: slice) -> np.ndarray:
        return np.asarray(self._values[tries]).take(self._slots, axis=1)

    def batches(self, cells_each: int = 0) -> Iterator[slice]:
        return batches(len(self), max(cells_each, np.size(self._values[:1]) // len(self.parts)))

    def outputs(self, tries: slice) -> np.ndarray:
        """What the metric reads: under a rule, each try's labels at its own threshold."""
        values = self.values(tries)
        if self.rule is None:
            return values
        labels = np.full(values.shape, np.nan, dtype=np.float32)
        for index in np.flatnonzero(np.isfinite(values).all(axis=1)):
            labels[index] = values[index] >= self.rule.choose(self.y, values[index], self.weight)
        return labels

    def score(self, outputs: np.ndarray) -> np.ndarray:
        """Return the cross-validation score of each try in `outputs`."""
        if self._balance is not None:
            return self.metric.many(self.y, outputs, self._balance)
        return np.mean([self.score_on(part, outputs) for part in self.parts], axis=0)

    def score_on(self, slots: slice | np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Score some of the slots, pooled. NaN where a scorer finds them unfit."""
        weight = None if self.weight is None else self.weight[slots]
        return self.metric.many(self.y[slots], outputs[:, slots], weight)

    @property
    def has_biased_parts(self) -> bool:
        """Whether the folds are so small that the pooled predictions give the truer score.

        ROC AUC is unbiased in a fold of any size. A scorer that is not vectorised may mean
        something else on more rows, as a largest error or a precision of the top ten does.
        """
        unbiased = self.has_large_parts or self.metric.name.startswith("roc_auc")
        return self.metric.vectorised and not unbiased

    def aligned(self, outputs: np.ndarray) -> np.ndarray:
        """Prepare outputs for pooling, where the rankings of two fits may be on different scales.

        A try's folds are standardised if their means differ by more than chance (a variance ratio
        above `APART`) and that difference lowers the pooled score.
        """
        if self.metric.needs != "score":
            return outputs
        standard, within = np.empty(outputs.shape), np.zeros(outputs[:, 0].shape)
        for part in self.parts:
            centred = outputs[:, part] - outputs[:, part].mean(axis=1, keepdims=True, dtype=float)
            spread = centred.std(axis=1, keepdims=True)
            standard[:, part] = centred / np.where(spread > 0, spread, np.inf)
            within += np.square(centred).sum(axis=1)
        slots, folds = len(self.y), len(self.parts)
        between = slots * outputs.var(axis=1, dtype=float) - within
        apart = between * (slots - folds) > APART * within * (folds - 1)
        helps = self.score_on(slice(None), standard) > self.score_on(slice(None), outputs)
        keep = ~(apart.reshape(len(outputs), -1).any(axis=1) & helps)
        standard[keep] = outputs[keep]
        return standard

    def scores(self) -> np.ndarray:
        if not (len(self) and len(self.y)):
            return np.full(len(self), np.nan)
        return np.concatenate([self.score(self.outputs(batch)) for batch in self.batches()])


def merge_blocks(
    metric: Metric, rows: Rows, pool: Sequence[OutOfFold], index: np.ndarray, rule: Rule | None
) -> tuple[list[Block], list[tuple[Block, np.ndarray]]]:
    """Cut every block down to the rows in `index`, and merge those with the same folds.

    Return the blocks, and each merged block with the numbers of its tries in the pool. Scoring
    the merged ones spares thousands of single tries a round of NumPy calls each.
    """
    wanted = np.zeros(len(rows.y), dtype=bool)
    wanted[index] = True
    rule = rule if metric.needs == "label" else None  # A rule matters to metrics on labels alone.
    alike: dict[tuple, tuple[Block, list[np.ndarray], list[int]]] = {}
    blocks, start = [], 0
    for tries in pool:
        key = tries.row.tobytes(), tries.fold.tobytes(), tries.values.dtype, tries.values.shape[1:]
        if (found := alike.get(key)) is None:
            found = alike[key] = Block(metric, rows, tries, wanted, rule), [], []
        block, values, numbers = found
        blocks.append(block.with_values(tries.values))
        values.extend(tries.values)
        numbers.extend(range(start, start := start + len(tries.values)))
    return blocks, [
        (block.with_values(values), np.array(numbers, dtype=int))
        for block, values, numbers in alike.values()
    ]
