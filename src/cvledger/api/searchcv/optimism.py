"""What a finished SearchCV keeps, so that its winner can be corrected on request."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvledger.api.searchcv.target import Target
from cvledger.core.predictions import Estimate, Predictions, Rows
from cvledger.engine.scores import positions_by_fold
from cvledger.metrics.metric import Metric

_FLOAT32 = 1e-4
"""How far scores may differ because scikit-learn keeps float32 predictions in that precision."""


@dataclass
class Optimism:
    """`tries` says which candidates have a score and predictions on every fold.

    `fold_scores` are the winner's, as the scorer gave them. `weight` was offered to the scorers.
    """

    metric: Metric
    target: Target
    predictions: Predictions
    tries: np.ndarray
    winner: int
    fold_scores: np.ndarray
    groups: Any
    weight: Any
    in_time_order: bool

    @cached_property
    def estimate(self) -> Estimate | None:
        """None unless the winner's predictions give its scores again, with the weights or without.

        A scorer may read more than they hold, such as the index of `y`.
        """
        from cvledger.inference.correction import correct

        if not self.tries[self.winner]:
            return None
        y = self.target.y
        rows = Rows(
            y if len(self.target.classes) else y.astype(float),
            len(self.target.classes),
            unit=None if self.groups is None else np.unique(self.groups, return_inverse=True)[1],
            time=np.arange(len(y), dtype=float) if self.in_time_order else None,
        )
        found, _ = self.predictions.read(self.metric.reads)
        pool = [replace(found, values=found.values[self.tries])]
        weights = [] if self.weight is None else [np.asarray(self.weight, dtype=float)]
        for weight in [*weights, None]:
            if self._agrees(rows.y, found.values[self.winner], weight):
                place = 0, int(self.tries[: self.winner].sum())
                return correct(self.metric, replace(rows, weight=weight), pool, place)
        return None

    def _agrees(self, y: np.ndarray, output: np.ndarray, weight: np.ndarray | None) -> bool:
        scores = np.empty(len(self.fold_scores))
        for fold, part in enumerate(positions_by_fold(self.predictions)):
            rows = self.predictions.row[part]
            scores[fold] = self.metric(
                y[rows], output[part], None if weight is None else weight[rows]
            )
        if self.metric.vectorised:  # On a fold that lacks a class, scikit-learn gives 0 for NaN.
            scores = np.where(np.isnan(scores), self.fold_scores, scores)
        return np.allclose(scores, self.fold_scores, rtol=_FLOAT32, atol=_FLOAT32)
