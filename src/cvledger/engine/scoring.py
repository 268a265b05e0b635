"""Scores from predictions, for searches whose classes are codes."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from cvledger.core.predictions import Output
from cvledger.engine.job import Outcome, describe
from cvledger.engine.responses import Responses
from cvledger.metrics.metric import Metric

_KEPT_TRAIN_CELLS = 50_000
"""Up to this size, training predictions are cached, so that another metric needs no fit."""
_ROUNDING = 1e-10


@dataclass(frozen=True)
class MetricJudge:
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

    def __call__(self, validation: Responses, train: Responses | None) -> Outcome:
        outcome = Outcome()
        offered = validation.offers(np.arange(self.n_classes))
        outcome.outputs = self._outputs(validation, offered, outcome.faults)
        if train is not None:
            keep = self.cached and len(train.rows) * max(1, self.n_classes - 1) <= _KEPT_TRAIN_CELLS
            needed = {metric.needs for metric in self.metrics}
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

    def _score_train(self, outcome: Outcome, rows: np.ndarray) -> None:
        weight = None if self.weight is None else self.weight[rows]
        for key, metric in zip(self.keys, self.metrics, strict=True):
            if key not in outcome.train_scores:
                values = outcome.train_outputs.get(metric.needs)
                outcome.train_scores[key] = (
                    np.nan if values is None else _score(metric, self.y[rows], values, weight)[0]
                )

    def code(self) -> list[Metric]:
        return list(self.metrics)

    def identity(self) -> int:
        return self.n_classes

    def complete(self, stored: Outcome, train_rows: np.ndarray) -> bool:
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


def score_all(
    metric: Metric, y: np.ndarray, outputs: np.ndarray, weight: np.ndarray | None
) -> tuple[np.ndarray, Sequence[str | None]]:
    """Return each candidate's score, or NaN and the cause. One's fault does not touch the rest."""
    try:
        return metric.many(y, outputs, weight), [None] * len(outputs)
    except Exception:
        scored = [_score(metric, y, output, weight) for output in outputs]
        return np.array([score for score, _ in scored]), [cause for _, cause in scored]


def settle_ties(
    name: str,
    fold_scores: np.ndarray,
    y: np.ndarray,
    outputs: np.ndarray,
    weight: np.ndarray | None,
    edges: np.ndarray,
) -> None:
    """Rescore the leaders with scikit-learn's own function, in place, if only rounding parts them.

    Our metrics may round otherwise, and rounding is what picks GridSearchCV's winner in a tie.
    `y`, `outputs` and `weight` are by slot, and `edges` bound each fold's slots.
    """
    means = fold_scores.mean(axis=1)
    if name not in get_scorer_names() or not np.isfinite(means).any():
        return
    if name == "accuracy" and weight is None:
        return  # One division of whole numbers.
    best = np.nanmax(means)
    leaders = np.flatnonzero(means >= best - _ROUNDING * max(1.0, abs(best)))
    if all(np.array_equal(outputs[leader], outputs[leaders[0]]) for leader in leaders[1:]):
        fold_scores[leaders] = fold_scores[leaders[0]]
        return
    scorer = get_scorer(name)
    for fold in range(fold_scores.shape[1]):
        part = slice(edges[fold], edges[fold + 1])
        options = scorer._kwargs | ({} if weight is None else {"sample_weight": weight[part]})
        known: dict[bytes, float] = {}
        for leader in leaders:
            output = outputs[leader, part]
            if (content := output.tobytes()) not in known:
                try:
                    with warnings.catch_warnings(action="ignore"):
                        score = scorer._sign * scorer._score_func(y[part], output, **options)
                except (TypeError, ValueError):
                    score = np.nan
                known[content] = score
            if np.isclose(known[content], fold_scores[leader, fold], rtol=1e-9, atol=1e-9):
                fold_scores[leader, fold] = known[content]
