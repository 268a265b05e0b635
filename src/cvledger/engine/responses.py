"""A fitted model's answers on one set of rows, each worked out once."""

import copy
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cvledger.core.predictions import Output
from cvledger.engine.shortcuts import logistic

ABSENT_SCORE = -1e30
"""The score of a class that training never saw: finite, since metrics refuse infinity."""

_METHODS = ("predict", "predict_proba", "decision_function")
_BUILT_ON = {
    "LogisticRegression": "decision_function",
    "LinearSVC": "decision_function",
    "GradientBoostingClassifier": "decision_function",
    "RandomForestClassifier": "predict_proba",
    "ExtraTreesClassifier": "predict_proba",
    "HistGradientBoostingClassifier": "_raw_predict",
    "HistGradientBoostingRegressor": "_raw_predict",
}


def protect(data: Any, *, read_only: bool) -> Any:
    """Return `data`, or a copy in the same memory layout if the receiver might change it."""
    if sparse.issparse(data):
        return data.copy()  # Even scikit-learn sorts indices in place, which reorders later sums.
    if read_only:
        return data
    if isinstance(data, pd.DataFrame):
        return pickle.loads(pickle.dumps(data, protocol=5))
    return copy.deepcopy(data)


@dataclass
class Responses:
    """`rows` says where `X` stands in the data; `known` holds answers by method name."""

    estimator: Any
    X: Any
    rows: Any = None
    read_only: bool = False
    known: dict[str, np.ndarray] = field(default_factory=dict)

    def __call__(self, method: str) -> np.ndarray:
        if method not in self.known:
            self.known[method] = self._ask(method)
        return self.known[method]

    def _ask(self, method: str) -> np.ndarray:
        model = self.estimator
        name = type(model).__name__ if self.read_only else ""
        if method == "predict" and (
            name == "LogisticRegression" or (name == "SVC" and "decision_function" in self.known)
        ):
            margin = self("decision_function")
            if margin.ndim == 1 and (np.abs(margin) > 0).all():
                return model.classes_[(margin > 0).astype(np.intp)]
        is_linear = (name, method) == ("LogisticRegression", "decision_function")
        if is_linear and (scores := logistic.margin(model, self.X)) is not None:
            return scores
        if _BUILT_ON.get(name, method) != method:
            return getattr(self._answering(_BUILT_ON[name]), method)(self.X)
        return getattr(model, method)(protect(self.X, read_only=self.read_only))

    def _answering(self, *methods: str) -> Any:
        model = copy.copy(self.estimator)
        for method in methods:
            setattr(model, method, self._recall(method))
        return model

    def _recall(self, method: str) -> Callable[..., np.ndarray]:
        def answer(X: Any, *args: Any, **options: Any) -> np.ndarray:
            if X is self.X and not args and not options:
                return copy.deepcopy(self(method))
            return getattr(self.estimator, method)(X, *args, **options)

        answer.__name__ = method  # Scorers go by it.
        return answer

    def for_scorer(self) -> tuple[Any, Any]:
        """Return the model and the rows to hand to a scikit-learn scorer."""
        if not self.read_only:
            return self.estimator, protect(self.X, read_only=False)
        return self._answering(*(m for m in _METHODS if hasattr(self.estimator, m))), self.X

    def offers(self, classes: np.ndarray) -> list[Output]:
        """Return the outputs that the model has, each before those that follow from it."""
        if len(classes) and hasattr(self.estimator, "predict_proba"):
            return ["score", "proba", "label"]
        if len(classes) and hasattr(self.estimator, "decision_function"):
            return ["score", "label"]
        return ["label"]

    def output(self, kind: Output, classes: np.ndarray) -> np.ndarray:
        """Return an output in terms of `classes`: all labels, sorted, and none for regression."""
        if kind == "label":
            labels = np.asarray(self("predict"))
            labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
            if labels.ndim != 1:
                raise ValueError(f"predict gave the shape {labels.shape}, not one value a row")
            return _codes(labels, classes) if len(classes) else labels
        by_margin = kind == "score" and hasattr(self.estimator, "decision_function")
        values = np.asarray(self("decision_function" if by_margin else "predict_proba"))
        seen = _codes(np.asarray(getattr(self.estimator, "classes_", classes)), classes)
        if by_margin and len(seen) == 2 and values.size == len(values):
            values = np.column_stack([-values, values])
        if values.shape[1:] != (len(seen),):
            raise ValueError(f"Scores of the shape {values.shape} do not fit {len(seen)} classes")
        if not np.array_equal(seen, np.arange(len(classes))):
            padded = np.full((len(values), len(classes)), ABSENT_SCORE if by_margin else 0.0)
            padded[:, seen] = values
            values = padded
        return values[:, 1].copy() if len(classes) == 2 else values

    def checked_output(self, kind: Output, classes: np.ndarray) -> np.ndarray:
        """Return an output that is fit to be stored: class codes, or finite floats."""
        values = self.output(kind, classes)
        if len(values) != len(self.rows):
            raise ValueError(f"{len(values)} predictions for {len(self.rows)} rows")
        if not np.isfinite(values).all():
            raise ValueError("Its predictions hold NaN or infinity")
        return values if len(classes) else values.astype(float, copy=False)


def _codes(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    codes = np.searchsorted(classes, labels).clip(max=len(classes) - 1)
    if (unknown := classes[codes] != labels).any():
        raise ValueError(f"It predicted {labels[unknown][0]}, which is not one of the classes")
    return codes.astype(np.min_scalar_type(-len(classes)))
