"""Shortcuts that serve every value of one parameter from a fit of the largest."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from numbers import Integral
from typing import Any

import numpy as np

from cvledger.engine.shortcuts import boosting, catboost, forest, lightgbm, neighbours, xgboost

Answers = list[dict[str, np.ndarray]]


def _no_answers(model: Any, values: list[int], X: Any) -> Answers:
    return [{} for _ in values]


@dataclass(frozen=True)
class SizeShortcut:
    parameter: str
    reduce: Callable[[Any, int], Any]
    """Turns the largest model into the one that a smaller value would have given."""
    answer: Callable[[Any, list[int], Any], Answers] = _no_answers
    """Gives each value's answers on some rows, by method. The model is asked for the rest."""
    applies: Callable[[Any], bool] = lambda model: True
    grows: bool = True
    """Whether the time to fit is proportional to the value."""
    regime: Callable[[int], Any] = lambda value: None
    """Values share a fit only if this is equal for them."""

    def size_of(self, estimator: Any) -> Any:
        *outer, name = self.parameter.split("__")
        return reduce(getattr, outer, estimator).get_params(deep=False).get(name)

    def group_of(self, estimator: Any) -> Any:
        """Return what is equal for the estimators that one fit serves."""
        return _without(estimator, self.parameter), self.regime(self.size_of(estimator))


def _without(estimator: Any, path: str) -> Any:
    name, _, rest = path.partition("__")
    params = estimator.get_params(deep=False)
    return type(estimator), params | {name: _without(params[name], rest) if rest else None}


_FOREST = SizeShortcut("n_estimators", forest.reduce, forest.answer, forest.applies)
_BOOSTING = SizeShortcut("n_estimators", boosting.reduce, boosting.answer)
_HISTOGRAM = SizeShortcut("max_iter", boosting.reduce_histogram, boosting.answer_histogram)
_ADAPTIVE = SizeShortcut("n_estimators", boosting.reduce_adaptive)
_LIGHTGBM = SizeShortcut("n_estimators", lightgbm.reduce, applies=lightgbm.applies)
_XGBOOST = SizeShortcut("n_estimators", xgboost.reduce, applies=xgboost.applies)
_CATBOOST = SizeShortcut(
    "iterations", catboost.reduce, applies=catboost.applies, regime=catboost.regime
)
_NEIGHBOURS = SizeShortcut("n_neighbors", neighbours.reduce, neighbours.answer, grows=False)

# By name, so that a search imports only the models that it uses.
_SHORTCUTS = {
    model + task: shortcut
    for model, shortcut in [
        ("sklearn.ensemble.RandomForest", _FOREST),
        ("sklearn.ensemble.ExtraTrees", _FOREST),
        ("sklearn.ensemble.GradientBoosting", _BOOSTING),
        ("sklearn.ensemble.HistGradientBoosting", _HISTOGRAM),
        ("sklearn.ensemble.AdaBoost", _ADAPTIVE),
        ("sklearn.neighbors.KNeighbors", _NEIGHBOURS),
        ("lightgbm.sklearn.LGBM", _LIGHTGBM),
        ("xgboost.sklearn.XGB", _XGBOOST),
        ("catboost.core.CatBoost", _CATBOOST),
    ]
    for task in ("Classifier", "Regressor")
}


def size_shortcut(estimator: Any) -> SizeShortcut | None:
    """Return the shortcut for exactly this class, if its parameter has a valid value."""
    kind = type(estimator)
    name = ".".join([*kind.__module__.split(".")[:2], kind.__name__])
    if name == "sklearn.compose.TransformedTargetRegressor":
        return _behind_target(size_shortcut(estimator.regressor))
    shortcut = _SHORTCUTS.get(name)
    if shortcut is None or not shortcut.applies(estimator):
        return None
    if shortcut is _CATBOOST:
        given = [name for name in catboost.SIZES if name in estimator.get_params()]
        shortcut = replace(shortcut, parameter=next(iter(given), shortcut.parameter))
    value = shortcut.size_of(estimator)
    return shortcut if isinstance(value, Integral) and int(value) >= 1 else None


def _behind_target(inner: SizeShortcut | None) -> SizeShortcut | None:
    """A transformed target is the same for every size, so its regressor's shortcut holds."""
    if inner is None:
        return None
    smaller = partial(_reduce_regressor, inner.reduce)
    path = f"regressor__{inner.parameter}"
    return replace(inner, parameter=path, reduce=smaller, answer=_no_answers)


def _reduce_regressor(inner: Callable[[Any, int], Any], model: Any, size: int) -> Any:
    smaller = copy.copy(model)
    smaller.regressor_ = inner(model.regressor_, size)
    return smaller
