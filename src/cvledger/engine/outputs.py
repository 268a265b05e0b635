"""What `Evaluator` takes from each fit: every output on the validation rows, and train scores."""

from collections.abc import Sequence

import numpy as np

from cvledger.core.predictions import Output, Outputs, preferred
from cvledger.engine.fingerprint import Fingerprinter
from cvledger.engine.job import FitResult, describe
from cvledger.engine.responses import Responses
from cvledger.engine.scores import turn_for
from cvledger.engine.traits import runs_own_code
from cvledger.metrics.metric import Metric

_KEPT_TRAIN_CELLS = 50_000
"""Up to this size, training predictions are cached, so that another metric needs no fit."""


class OutputScorer:
    """Train scores go by `keys`, which stand for the metrics and their libraries' versions.

    The user's own metric may read anything, so its stored scores never count: the training
    predictions are cached at any size, and scored again.
    """

    def __init__(
        self,
        metrics: Sequence[Metric],
        y: np.ndarray,
        weight: np.ndarray | None,
        *,
        n_classes: int,
        train_scores: bool,
        cached: bool,
    ) -> None:
        self._metrics, self._y, self._weight = metrics, y, weight
        self._classes, self._cached, self.train_scores = np.arange(n_classes), cached, train_scores
        fingerprint = Fingerprinter()
        self.keys = [fingerprint(metric).key if cached else metric.name for metric in metrics]
        self._own = {key for key, m in zip(self.keys, metrics, strict=True) if runs_own_code(m)}

    def __call__(self, validation: Responses, train: Responses | None) -> FitResult:
        result = FitResult()
        result.outputs = self._outputs(validation, validation.offers(self._classes), result.faults)
        if train is not None:
            is_small = len(train.rows) * max(1, len(self._classes) - 1) <= _KEPT_TRAIN_CELLS
            keep = self._cached and (is_small or bool(self._own))
            needed = {kind for metric in self._metrics for kind in metric.reads}
            kinds = [kind for kind in result.outputs if keep or kind in needed]
            result.train_outputs = self._outputs(train, kinds, {})
            self._score_train(result, train.rows)
            if not keep:
                result.train_outputs = {}
        return result

    def _outputs(self, model: Responses, kinds: list[Output], faults: dict[str, str]) -> Outputs:
        outputs = {}
        for kind in kinds:
            try:
                outputs[kind] = model.checked_output(kind, self._classes)
            except Exception as error:
                faults[kind] = describe(error)
        return outputs

    def _score_train(self, result: FitResult, rows: np.ndarray) -> None:
        weight = None if self._weight is None else self._weight[rows]
        for key, metric in zip(self.keys, self._metrics, strict=True):
            if key not in result.train_scores:
                try:
                    output = preferred(result.train_outputs, metric.reads)
                    with turn_for(metric):
                        score = metric(self._y[rows], output, weight)
                except Exception:  # The validation rows will show the cause.
                    score = np.nan
                result.train_scores[key] = score

    def code(self) -> list[Metric]:
        return list(self._metrics)

    def identity(self) -> int:
        return len(self._classes)

    def rescore(self, stored: FitResult, train: np.ndarray, validation: np.ndarray) -> bool:
        valid = set(self.keys) - self._own if self.train_scores else set()
        stored.train_scores = {k: score for k, score in stored.train_scores.items() if k in valid}
        if self.train_scores and stored.train_outputs:
            self._score_train(stored, train)
        return not self.train_scores or all(key in stored.train_scores for key in self.keys)
