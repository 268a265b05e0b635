"""Shortcuts that serve every value of one parameter from a fit of the largest."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from cvledger.engine.shortcuts import boosting, forest, lightgbm, neighbours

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


_FOREST = SizeShortcut("n_estimators", forest.reduce, forest.answer, forest.applies)
_BOOSTING = SizeShortcut("n_estimators", boosting.reduce, boosting.answer)
_HISTOGRAM = SizeShortcut("max_iter", boosting.reduce_histogram, boosting.answer_histogram)
_ADAPTIVE = SizeShortcut("n_estimators", boosting.reduce_adaptive)
_LIGHTGBM = SizeShortcut("n_estimators", lightgbm.reduce, applies=lightgbm.applies)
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
    ]
    for task in ("Classifier", "Regressor")
}


def size_shortcut(estimator: Any) -> SizeShortcut | None:
    """Return the shortcut for exactly this class, if its parameter has a valid value."""
    kind = type(estimator)
    shortcut = _SHORTCUTS.get(".".join([*kind.__module__.split(".")[:2], kind.__name__]))
    if shortcut is None or not shortcut.applies(estimator):
        return None
    value = getattr(estimator, shortcut.parameter)
    return shortcut if isinstance(value, Integral) and int(value) >= 1 else None
