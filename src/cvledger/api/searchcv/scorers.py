"""Scores as scikit-learn's scorers give them, for any labels and any scorer."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isclose
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics._scorer import _MultimetricScorer, _PassthroughScorer, _Scorer
from sklearn.model_selection._validation import _score
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import _check_method_params

from cvledger.api.searchcv.target import Target, read_target
from cvledger.core.predictions import Outputs, preferred
from cvledger.engine.job import FitResult, describe
from cvledger.engine.planning import StepChain
from cvledger.engine.recording import recording
from cvledger.engine.responses import Responses, protect
from cvledger.engine.traits import runs_own_code
from cvledger.metrics.metric import Metric

SINGLE = ""
"""The name under which a scorer's number is kept when it gives only one."""
MAX_KEPT = 250_000_000
"""Out-of-fold predictions, of 8 bytes each, beyond which a search keeps none."""


def by_name(scorer: Any) -> dict[str, Any]:
    return scorer._scorers if isinstance(scorer, _MultimetricScorer) else {SINGLE: scorer}


def reads_predictions_only(scorer: Any) -> bool:
    """Whether the last step can stand in for the pipeline. A user's callable sees all of it."""
    return all(type(one) in (_Scorer, _PassthroughScorer) for one in by_name(scorer).values())


@dataclass
class SklearnScorer:
    """Scores each fit with `scorer`. `metrics` do the same from predictions; empty if unknown.

    `ranking` is the metric that picks the winner, by the name `ranked_by`. Its output is kept.
    """

    scorer: Any
    params: dict[str, Any]
    error_score: float | str
    y: Any
    target: Target | None
    metrics: dict[str, Metric]
    ranking: Metric | None
    ranked_by: str
    train_scores: bool
    rescores: bool = False
    """The user's own scorer may read anything, so the cache's predictions are scored again."""
    agrees: bool | None = None

    @property
    def in_arrays(self) -> bool:
        """Whether `metrics`, being quicker, take over once they are seen to agree with `scorer`."""
        return bool(self.metrics) and all(metric.vectorised for metric in self.metrics.values())

    def __call__(self, validation: Responses, train: Responses | None) -> FitResult:
        result = FitResult()
        try:
            result.scores = self._scores(validation)
            if train is not None:
                result.train_scores = self._scores(train)
        except Exception as error:
            return FitResult(error=describe(error), faults={SINGLE: describe(error)})
        result.faults = {name: "NaN" for name, score in result.scores.items() if np.isnan(score)}
        if self.ranking:
            with suppress(Exception):  # Such a candidate stays out of the correction.
                result.outputs = self._outputs(validation, [self.ranking])
                if self.ranking.name == "neg_log_loss":
                    # Its floor goes by the precision, and predictions are kept as float64.
                    floor = np.finfo(result.outputs["proba"].dtype).eps
                    result.outputs["proba"] = result.outputs["proba"].clip(floor, 1 - floor)
        if self.rescores:
            outputs = self._enough_for(result.scores, validation)
            result.outputs |= outputs
            result.train_outputs = self._enough_for(result.train_scores, train) if train else {}
            result.repeatable = bool(outputs and (result.train_outputs or not train))
        return result

    def _outputs(self, model: Responses, metrics: Sequence[Metric]) -> Outputs:
        assert self.target is not None
        offered = model.offers(self.target.classes)
        kinds = [next(filter(offered.__contains__, metric.reads)) for metric in metrics]
        return {kind: model.checked_output(kind, self.target.classes) for kind in kinds}

    def _by_metrics(self, outputs: Outputs, rows: np.ndarray) -> dict[str, float]:
        assert self.target is not None
        y = self.target.y[rows]
        return {name: m(y, preferred(outputs, m.reads)) for name, m in self.metrics.items()}

    def _enough_for(self, scores: dict[str, float], model: Responses) -> Outputs:
        """Return the outputs from which `metrics` get these scores, if there are such."""
        with suppress(Exception):
            outputs = self._outputs(model, list(self.metrics.values()))
            if _close(scores, self._by_metrics(outputs, model.rows)):
                return outputs
        return {}

    def _scores(self, model: Responses) -> dict[str, float]:
        quick = None
        if self.in_arrays and self.agrees is not False:
            with suppress(Exception):  # The scorer will meet the same fault, and word it.
                quick = self._quickly(model)
        if quick and self.agrees:
            return quick
        scores = self._by_scorer(model)
        if quick:
            # A scorer may refuse labels that mean something as codes, as Brier's refuses text.
            self.agrees = _close(scores, quick)
        return quick if quick and self.agrees else scores

    def _by_scorer(self, responses: Responses) -> dict[str, float]:
        if reads_predictions_only(self.scorer):
            model, X = responses.for_scorer()
        else:
            model, X = responses.estimator, protect(responses.X, read_only=False)
        y = None if self.y is None else _safe_indexing(self.y, responses.rows)
        params = _check_method_params(self.y, self.params, responses.rows) if self.params else {}
        found = _score(model, X, y, self.scorer, params, self.error_score)
        found = found if isinstance(found, dict) else {SINGLE: found}
        return {name: float(score) for name, score in found.items()}

    def _quickly(self, model: Responses) -> dict[str, float] | None:
        """Return None in the corners where scikit-learn warns, fails or rounds more coarsely."""
        assert self.target is not None
        y, classes = self.target.y[model.rows], self.target.classes
        scores: dict[str, float] = {}
        for name, metric in self.metrics.items():
            kind = metric.reads[0]  # The scorer sees to an estimator that lacks it.
            output = model.output(kind, classes)
            if np.float32 in (output.dtype, y.dtype):
                return None
            if not len(classes) and np.ptp(y) == 0:
                return None
            if metric.name == "accuracy":
                scores[name] = np.count_nonzero(y == output) / len(y)
                continue
            if len(classes):
                predicted = output if kind == "label" else y
                counts = [np.bincount(codes, minlength=len(classes)) for codes in (y, predicted)]
                if not np.all(counts) or len(model.estimator.classes_) != len(classes):
                    return None
            scores[name] = metric(y, output)
        return scores if np.isfinite(list(scores.values())).all() else None

    def code(self) -> dict[str, Any]:
        """The estimator's own `score` is part of each candidate."""
        return {
            name: None if type(scorer) is _PassthroughScorer else scorer
            for name, scorer in by_name(self.scorer).items()
        }

    def identity(self) -> Any:
        return self.code(), self.params, self.error_score, self.ranking and self.ranking.reads

    def rescore(self, stored: FitResult, train: np.ndarray, validation: np.ndarray) -> bool:
        if self.rescores:
            try:
                with recording():  # The stored result has the warnings.
                    stored.scores = self._by_metrics(stored.outputs, validation)
                    if self.train_scores:
                        stored.train_scores = self._by_metrics(stored.train_outputs, train)
            except Exception:
                return False
            if np.isnan([*stored.scores.values(), *stored.train_scores.values()]).any():
                return False
        return bool(stored.train_scores) or not self.train_scores


def _close(scores: dict[str, float], others: dict[str, float]) -> bool:
    return all(isclose(scores[name], others[name], abs_tol=1e-10) for name in scores)


def scorer_for(
    search: Any,
    scorer: Any,
    params: dict[str, Any],
    y: Any,
    chains: Sequence[StepChain],
    n_predictions: int,
) -> SklearnScorer:
    """Return the scorer for a SearchCV's settings. `n_predictions` is for each candidate."""
    lasts = list({chain.keys[-1]: chain.steps[-1].estimator for chain in chains}.values())
    kinds = list({type(last): last for last in lasts}.values())
    target = None
    if all(map(is_classifier, kinds)) or all(map(is_regressor, kinds)):
        target = read_target(y, classifier=is_classifier(kinds[0]))
    width = len(target.classes) if target and len(target.classes) > 2 else 1
    if len(chains) * n_predictions * width > MAX_KEPT:
        target = None
    names = by_name(scorer)
    found = ((name, target and target.metric(one, lasts)) for name, one in names.items())
    known = {name: metric for name, metric in found if metric}
    ranked_by = search.refit if isinstance(search.refit, str) and SINGLE not in names else SINGLE
    made = SklearnScorer(
        scorer,
        params,
        search.error_score,
        y,
        target,
        metrics=known if len(known) == len(names) and not params else {},
        ranking=known.get(ranked_by),
        ranked_by=ranked_by,
        train_scores=search.return_train_score,
    )
    made.rescores = search.cache is not None and runs_own_code([made.code(), params])
    return made
