"""Every `n_estimators` of a forest from one fit.

A forest draws its trees' seeds in order, so a smaller forest is the first trees of a larger one.
"""

import copy
from typing import Any

import numpy as np


def applies(forest: Any) -> bool:
    """Out-of-bag scoring can warn or fail with few trees and not with many."""
    return not forest.oob_score


def reduce(forest: Any, n_trees: int) -> Any:
    smaller = copy.copy(forest)
    smaller.n_estimators = n_trees
    smaller.estimators_ = forest.estimators_[:n_trees]
    return smaller


def answer(forest: Any, sizes: list[int], X: Any) -> list[dict[str, np.ndarray]]:
    """Ask each tree once, and add up in the forest's own order."""
    if forest.n_outputs_ > 1:
        return [{} for _ in sizes]
    method = "predict_proba" if hasattr(forest, "classes_") else "predict"
    X = forest._validate_X_predict(X)
    wanted, means = set(sizes), {}
    total: Any = 0.0
    for size, tree in enumerate(forest.estimators_, start=1):
        total = total + getattr(tree, method)(X, check_input=False)
        if size in wanted:
            means[size] = total / size
    return [{method: means[size]} for size in sizes]
