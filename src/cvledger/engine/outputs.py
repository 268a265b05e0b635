"""Scores from predictions, for searches whose classes are codes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvledger.core.predictions import Output
from cvledger.engine.job import FitResult, describe
from cvledger.engine.responses import Responses
from cvledger.metrics.metric import Metric

_KEPT_TRAIN_CELLS = 50_000
"""Up to this size, training predictions are cached, so that another metric needs no fit."""


@dataclass(frozen=True)
class OutputScorer:
    """Keeps every output on the validation rows, to be scored later in arrays.

    `keys` name the metrics' code, and the train scores are kept under them.
    """

    metrics: Sequence[Metric]
    keys: Sequence[str]
    y: np.ndarray
    weight: np.ndarray | None
    n_classes: int
    train_scores: bool
    cached: bool

    def __call__(self, validation: Responses, train: Responses | None) -> FitResult:
        outcome = FitResult()
        offered = validation.offers(np.arange(self.n_classes))
        outcome.outputs = self._outputs(validation, offered, outcome.faults)
        if train is not None:
            keep = self.cached and len(train.rows) * max(1, self.n_classes - 1) <= _KEPT_TRAIN_CELLS
            needed = {kind for metric in self.metrics for kind in metric.reads}
            kinds = [kind for kind in outcome.outputs if keep or kind in needed]
            outcome.train_outputs = self._outputs(train, kinds, {})
            self._score_train(outcome, train.rows)
            if not keep:
                outcome.train_outputs = {}
        return outcome

    def _outputs(
        self, responses: Responses, kinds: list[Output], faults: dict[str, str]
    ) -> dict[Output, np.ndarray]:
        outputs = {}
        for kind in kinds:
            try:
                values = responses.output(kind, np.arange(self.n_classes))
                if len(values) != len(responses.rows):
                    raise ValueError(f"{len(values)} predictions for {len(responses.rows)} rows")
                if not np.isfinite(values).all():
                    raise ValueError("Its predictions hold NaN or infinity")
                outputs[kind] = values
            except Exception as error:
                faults[kind] = describe(error)
        return outputs

    def _score_train(self, outcome: FitResult, rows: np.ndarray) -> None:
        weight = None if self.weight is None else self.weight[rows]
        for key, metric in zip(self.keys, self.metrics, strict=True):
            if key not in outcome.train_scores:
                kinds = filter(outcome.train_outputs.__contains__, metric.reads)
                values = next((outcome.train_outputs[kind] for kind in kinds), None)
                outcome.train_scores[key] = (
                    np.nan if values is None else _score(metric, self.y[rows], values, weight)[0]
                )

    def code(self) -> list[Metric]:
        return list(self.metrics)

    def identity(self) -> int:
        return self.n_classes

    def complete(self, stored: FitResult, train_rows: np.ndarray) -> bool:
        if self.train_scores and stored.train_outputs:
            self._score_train(stored, train_rows)
        return not self.train_scores or all(key in stored.train_scores for key in self.keys)


def _score(
    metric: Metric, y: np.ndarray, output: np.ndarray, weight: np.ndarray | None
) -> tuple[float, str | None]:
    try:
        return float(metric(y, output, weight)), None
    except Exception as error:
        return np.nan, describe(error)
