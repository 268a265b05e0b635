"""ROC AUC and average precision with each row's influence, in the form of `losses`.

One sort a try gives both. The influences on ROC AUC are the placements of DeLong, DeLong and
Clarke-Pearson (1988).
"""

from collections.abc import Callable
from itertools import permutations

import numpy as np

from cvledger.metrics.losses import ScoreAndInfluence

Formula = Callable[[np.ndarray, np.ndarray, np.ndarray], ScoreAndInfluence]


class _Ranking:
    """Each try's rows from the highest score to the lowest."""

    def __init__(self, outputs: np.ndarray) -> None:
        self.order = np.argsort(outputs, axis=1)[:, ::-1].copy()
        self._flat = self.order + outputs.shape[1] * np.arange(len(outputs))[:, None]
        ranked = outputs.ravel()[self._flat]
        tied = ranked[:, 1:] == ranked[:, :-1]
        self._tied = tied if tied.any() else None

    def above(self, cumulative: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """From running sums of `weight`, its sum over the rows that score higher than each row."""
        before = cumulative - weight
        if self._tied is None:
            return before
        before[:, 1:] *= ~self._tied
        return np.maximum.accumulate(before, axis=1)

    def at_or_above(self, cumulative: np.ndarray) -> np.ndarray:
        """From running sums, the sum over the rows that score at least as high as each row."""
        if self._tied is None:
            return cumulative
        ends = cumulative.copy()
        np.putmask(ends[:, :-1], self._tied, np.inf)
        return np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]

    def midrank(self, weight: np.ndarray) -> np.ndarray:
        cumulative = weight.cumsum(axis=1)
        return (self.above(cumulative, weight) + self.at_or_above(cumulative)) / 2

    def unsorted(self, values: np.ndarray) -> np.ndarray:
        result = np.empty(values.size)
        result[self._flat] = values
        return result.reshape(values.shape)


def roc_auc(y: np.ndarray, outputs: np.ndarray, share: np.ndarray) -> ScoreAndInfluence:
    positive, negative = share * (y == 1), share * (y != 1)
    if not (positive.any() and negative.any()):
        return np.full(len(outputs), np.nan), np.zeros(outputs.shape)
    ranking = _Ranking(outputs)
    positive = (positive / positive.sum())[ranking.order]
    negative = (negative / negative.sum())[ranking.order]
    wins = positive * (1 - ranking.midrank(negative))
    score = wins.sum(axis=1)
    wins += negative * ranking.midrank(positive)
    wins -= (positive + negative) * score[:, None]
    return score, ranking.unsorted(wins)


def average_precision(y: np.ndarray, outputs: np.ndarray, share: np.ndarray) -> ScoreAndInfluence:
    total = share @ (y == 1)
    if total == 0:
        return np.full(len(outputs), np.nan), np.zeros(outputs.shape)
    ranking = _Ranking(outputs)
    weight, tp = share[ranking.order], (share * (y == 1))[ranking.order]
    flagged = np.maximum(ranking.at_or_above(weight.cumsum(axis=1)), np.finfo(float).tiny)
    precision = ranking.at_or_above(tp.cumsum(axis=1)) / flagged
    score = (tp * precision).sum(axis=1) / total

    def at_or_below(values: np.ndarray) -> np.ndarray:
        cumulative = values.cumsum(axis=1)
        return cumulative[:, -1:] - ranking.above(cumulative, values)

    # A row also moves the precision at every positive row that scores no higher.
    per_flagged = tp / flagged
    influence = tp * (precision - score[:, None] + at_or_below(per_flagged))
    influence -= weight * at_or_below(per_flagged * precision)
    return score, ranking.unsorted(influence / total)


def one_vs_rest(
    formula: Formula, weighted: bool, y: np.ndarray, outputs: np.ndarray, share: np.ndarray
) -> ScoreAndInfluence:
    """Average a formula for two classes over each class in `y` against the others."""
    if outputs.ndim == 2:
        return formula(y, outputs, share)
    classes = np.unique(y[share > 0])
    parts = [(slice(None), code, share @ (y == code) if weighted else 1.0) for code in classes]
    return _average(formula, parts, y, outputs, share)


def one_vs_one(
    weighted: bool, y: np.ndarray, outputs: np.ndarray, share: np.ndarray
) -> ScoreAndInfluence:
    """Average ROC AUC over the pairs of classes in `y` (Hand and Till 2001)."""
    if outputs.ndim == 2:
        return roc_auc(y, outputs, share)
    parts = []
    for code, other in permutations(np.unique(y[share > 0]), 2):
        pair = np.flatnonzero((y == code) | (y == other))
        parts.append((pair, code, share[pair].sum() if weighted else 1.0))
    return _average(roc_auc, parts, y, outputs, share)


def _average(
    formula: Formula, parts: list, y: np.ndarray, outputs: np.ndarray, share: np.ndarray
) -> ScoreAndInfluence:
    score, influence = np.zeros(len(outputs)), np.zeros(outputs.shape[:2])
    total = sum(weight for _, _, weight in parts)
    for rows, code, weight in parts:
        part = formula(y[rows] == code, outputs[:, rows, code], share[rows])
        score += weight / total * part[0]
        influence[:, rows] += weight / total * part[1]
    return score if len(parts) > 1 else score * np.nan, influence
