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

from cvledger.api.searchcv.target import Target, default_score, read_target
from cvledger.engine.job import FitResult, describe
from cvledger.engine.planning import StepChain
from cvledger.engine.responses import Responses, protect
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
    """Scores in arrays with `metrics`, once they have been seen to agree with `scorer`.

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
    agrees: bool | None = None

    def __call__(self, validation: Responses, train: Responses | None) -> FitResult:
        outcome = FitResult()
        try:
            outcome.scores = self._scores(validation)
            if train is not None:
                outcome.train_scores = self._scores(train)
        except Exception as error:
            return FitResult(error=describe(error), faults={SINGLE: describe(error)})
        outcome.faults = {name: "NaN" for name, score in outcome.scores.items() if np.isnan(score)}
        if self.ranking and self.target:
            with suppress(Exception):  # Such a candidate stays out of the correction.
                output = validation.output(self.ranking.needs, self.target.classes)
                if len(output) == len(validation.rows) and np.isfinite(output).all():
                    outcome.outputs[self.ranking.needs] = output
        return outcome

    def _scores(self, responses: Responses) -> dict[str, float]:
        quick = None
        if self.metrics and self.agrees is not False:
            with suppress(Exception):  # The scorer will meet the same fault, and word it.
                quick = self._in_arrays(responses)
        if quick and self.agrees:
            return quick
        scores = self._by_scorer(responses)
        if quick:
            # A scorer may refuse labels that mean something as codes, as Brier's refuses text.
            self.agrees = all(isclose(scores[n], quick[n], abs_tol=1e-10) for n in quick)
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

    def _in_arrays(self, responses: Responses) -> dict[str, float] | None:
        """Return None in the corners where scikit-learn warns, fails or rounds more coarsely."""
        assert self.target is not None
        y, classes = self.target.y[responses.rows], self.target.classes
        scores: dict[str, float] = {}
        for name, metric in self.metrics.items():
            output = responses.output(metric.needs, classes)
            if np.float32 in (output.dtype, y.dtype):
                return None
            if not len(classes) and np.ptp(y) == 0:
                return None
            if metric.name == "accuracy":
                scores[name] = np.count_nonzero(y == output) / len(y)
                continue
            if len(classes):
                predicted = output if metric.needs == "label" else y
                counts = [np.bincount(codes, minlength=len(classes)) for codes in (y, predicted)]
                if not np.all(counts) or len(responses.estimator.classes_) != len(classes):
                    return None
            scores[name] = metric(y, output)
        return scores if np.isfinite(list(scores.values())).all() else None

    def code(self) -> Any:
        return self.scorer

    def identity(self) -> Any:
        scorers = {
            name: "score" if type(scorer) is _PassthroughScorer else scorer
            for name, scorer in by_name(self.scorer).items()
        }
        return scorers, self.params, self.error_score, self.ranking and self.ranking.needs

    def complete(self, stored: FitResult, train_rows: np.ndarray) -> bool:
        return bool(stored.train_scores) or not self.train_scores


def _width(target: Target) -> int:
    return len(target.classes) if len(target.classes) > 2 else 1


def make_judge(
    search: Any,
    scorer: Any,
    params: dict[str, Any],
    y: Any,
    chains: Sequence[StepChain],
    n_slots: int,
) -> SklearnScorer:
    """Return the judge for a SearchCV's settings."""
    lasts = list({chain.steps[-1].key: chain.steps[-1].estimator for chain in chains}.values())
    kinds = list({type(last): last for last in lasts}.values())
    target = None
    if all(map(is_classifier, kinds)) or all(map(is_regressor, kinds)):
        target = read_target(y, classifier=is_classifier(kinds[0]))
    if target and len(chains) * n_slots * _width(target) > MAX_KEPT:
        target = None
    defaults = {default_score(last) for last in lasts}
    default = defaults.pop() if len(defaults) == 1 else None
    known = {
        name: target.metric(one, default) if target else None
        for name, one in by_name(scorer).items()
    }
    quick = {name: metric for name, metric in known.items() if metric and metric.vectorised}
    ranked_by = search.refit if isinstance(search.refit, str) and SINGLE not in known else SINGLE
    return SklearnScorer(
        scorer,
        params,
        search.error_score,
        y,
        target,
        metrics=quick if len(quick) == len(known) and not params else {},
        ranking=known.get(ranked_by),
        ranked_by=ranked_by,
        train_scores=search.return_train_score,
    )
