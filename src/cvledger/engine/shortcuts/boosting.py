"""Every number of boosting rounds from one fit.

No round depends on how many will follow. That holds under early stopping too: a model with a lower
limit stops at the same round, or at its limit.
"""

import copy
from typing import Any

import numpy as np


def reduce(model: Any, rounds: int) -> Any:
    smaller = copy.copy(model)
    smaller.n_estimators = rounds
    smaller.estimators_ = model.estimators_[:rounds]
    smaller.n_estimators_ = len(smaller.estimators_)
    return smaller


def answer(model: Any, rounds: list[int], X: Any) -> list[dict[str, np.ndarray]]:
    method = "decision_function" if hasattr(model, "classes_") else "predict"
    raw = _at(rounds, model._staged_raw_predict(X), len(model.estimators_))
    return [{method: values.ravel() if values.shape[1] == 1 else values} for values in raw]


def reduce_histogram(model: Any, rounds: int) -> Any:
    smaller = copy.copy(model)
    smaller.max_iter = rounds
    smaller._predictors = model._predictors[:rounds]
    return smaller


def answer_histogram(model: Any, rounds: list[int], X: Any) -> list[dict[str, np.ndarray]]:
    raw = _at(rounds, model._staged_raw_predict(X), model.n_iter_)
    return [{"_raw_predict": np.asfortranarray(values)} for values in raw]


def reduce_adaptive(model: Any, rounds: int) -> Any:
    smaller = copy.copy(model)
    smaller.n_estimators = rounds
    smaller.estimators_ = model.estimators_[:rounds]
    smaller.estimator_weights_ = model.estimator_weights_[:rounds]
    return smaller


def _at(rounds: list[int], stages: Any, last: int) -> list[np.ndarray]:
    wanted = {min(count, last) for count in rounds}
    found = {count: raw for count, raw in enumerate(stages, start=1) if count in wanted}
    return [found[min(count, last)] for count in rounds]
