"""A notebook's labels and scorers in the terms of `cvledger.metrics`, where classes are codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import make_scorer
from sklearn.metrics._scorer import _SCORERS, _PassthroughScorer, _Scorer
from sklearn.utils.multiclass import type_of_target

from cvledger.core.errors import UserError
from cvledger.engine.traits import is_pipeline
from cvledger.metrics.metric import Metric, get_metric


@dataclass(frozen=True)
class Target:
    """`y` holds codes into `classes`, or the values themselves if there are no classes."""

    y: np.ndarray
    classes: np.ndarray

    def metric(self, scorer: Any, estimators: Sequence[Any]) -> Metric | None:
        """Return what `scorer` computes for these last steps, if known."""
        if type(scorer) is _PassthroughScorer:
            defaults = set(map(_default_score, estimators))
            scorer = _SCORERS.get(defaults.pop()) if len(defaults) == 1 else None
        if type(scorer) is not _Scorer:
            return None
        name = next((name for name, known in _SCORERS.items() if _same(scorer, known)), None)
        positive = scorer._get_pos_label() if len(self.classes) == 2 else None
        second_is_positive = positive is None or positive == self.classes[1]
        try:
            if name and second_is_positive:
                return get_metric(name, n_classes=len(self.classes))
            if not len(self.classes):
                return get_metric(scorer, n_classes=0)
            methods = _methods_used(scorer, estimators)
            if not methods or "predict" in methods[1:]:
                return None  # Labels and scores cannot stand in one table of predictions.
            decoding = make_scorer(
                _Decoding(scorer, methods[0], self.classes, second_is_positive),
                response_method=methods,
                greater_is_better=scorer._sign > 0,
            )
            return get_metric(decoding, n_classes=len(self.classes))
        except UserError:
            return None


def read_target(y: Any, *, classifier: bool) -> Target | None:
    """Return None unless `y` is one column of classes or of finite numbers."""
    if y is None or sparse.issparse(y):
        return None
    try:
        values = np.asarray(y)
        if values.ndim != 1:
            return None
        if not classifier:
            is_numeric = values.dtype.kind in "iuf" and np.isfinite(values).all()
            return Target(values, np.array([])) if is_numeric else None
        if type_of_target(values) not in ("binary", "multiclass"):
            return None
        classes, codes = np.unique(values, return_inverse=True)
    except (TypeError, ValueError):
        return None  # The estimator will say what is wrong with it.
    return Target(codes, classes) if len(classes) > 1 else None


def _methods_used(scorer: Any, estimators: Sequence[Any]) -> list[str]:
    """A scorer may list several methods, and asks each estimator by the first that it has."""
    listed = np.atleast_1d(scorer._response_method).tolist()
    used = {next(filter(partial(hasattr, estimator), listed), None) for estimator in estimators}
    return [method for method in listed if method in used]


def _default_score(estimator: Any) -> str | None:
    """Return the name of the scorer that equals the estimator's own `score`."""
    while is_pipeline(estimator) and estimator.steps:
        estimator = estimator.steps[-1][1]
    score = getattr(type(estimator), "score", None)
    path = f"{getattr(score, '__module__', '')}.{getattr(score, '__qualname__', '')}"
    if score is ClassifierMixin.score or path.endswith(
        "_classification.KNeighborsClassifier.score"
    ):
        return "accuracy"
    return "r2" if score is RegressorMixin.score else None


def _same(one: Any, other: Any) -> bool:
    return (
        one._score_func is other._score_func
        and (one._sign, one._response_method) == (other._sign, other._response_method)
        and repr(one._kwargs) == repr(other._kwargs)
    )


@dataclass(frozen=True, eq=False)
class _Decoding:
    """Calls a scorer's function with the user's own labels, and its own positive class."""

    scorer: Any
    method: str
    classes: np.ndarray
    second_is_positive: bool

    def __call__(self, y: np.ndarray, output: np.ndarray, sample_weight: Any = None) -> float:
        if self.method == "predict":
            output = self.classes[output.astype(np.intp)]
        elif not self.second_is_positive:
            output = 1 - output if self.method == "predict_proba" else -output
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        labels = self.classes[y.astype(np.intp)]
        return self.scorer._score_func(labels, output, **self.scorer._kwargs, **weights)
