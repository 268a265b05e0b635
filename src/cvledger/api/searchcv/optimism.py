"""What a finished SearchCV keeps, so that its winner can be corrected on request."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvledger.api.searchcv.target import Target
from cvledger.core.predictions import Estimate, Predictions, Rows
from cvledger.metrics.metric import Metric


@dataclass
class Optimism:
    """`tries` says which candidates have a score and predictions on every fold."""

    metric: Metric
    target: Target
    predictions: Predictions
    tries: np.ndarray
    winner: int
    groups: Any
    weight: Any
    in_time_order: bool

    @cached_property
    def estimate(self) -> Estimate:
        from cvledger.inference.correction import correct

        y = self.target.y
        rows = Rows(
            y if len(self.target.classes) else y.astype(float),
            len(self.target.classes),
            unit=None if self.groups is None else np.unique(self.groups, return_inverse=True)[1],
            time=np.arange(len(y), dtype=float) if self.in_time_order else None,
            weight=None if self.weight is None else np.asarray(self.weight, dtype=float),
        )
        found, _ = self.predictions.read(self.metric.reads)
        pool = [replace(found, values=found.values[self.tries])]
        return correct(self.metric, rows, pool, (0, int(self.tries[: self.winner].sum())))
