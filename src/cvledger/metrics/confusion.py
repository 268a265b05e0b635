"""Metrics on labels, from weighted counts.

A formula takes, by class along the first axis, the weight of the rows that are `right`, that were
`said` to be of the class, and that are `true` members. Further axes broadcast.
"""

from collections.abc import Callable

import numpy as np

Formula = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def sum_by(code: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Sum `values` by `code` within each try: (tries, n), after broadcasting, to (tries, size)."""
    code, values = np.broadcast_arrays(code, values)
    index = code + size * np.arange(len(code))[:, None]
    return np.bincount(index.ravel(), values.ravel(), len(code) * size).reshape(-1, size)


def count(
    y: np.ndarray,
    labels: np.ndarray,
    weight: np.ndarray,
    n_classes: int,
    group: np.ndarray | int = 0,
    n_groups: int = 1,
) -> list[np.ndarray]:
    """Return a formula's arguments for each group of rows, shaped (classes, tries, groups)."""
    truth = (y.astype(np.intp) * n_groups + group)[None]
    said = labels.astype(np.intp) * n_groups + group
    return [
        sum_by(code, values, n_classes * n_groups).reshape(-1, n_classes, n_groups).swapaxes(0, 1)
        for code, values in ((truth, (labels == y) * weight), (said, weight), (truth, weight))
    ]


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Zero where there is nothing to divide by, as in scikit-learn."""
    return top / np.where(bottom > 0, bottom, np.inf)


def precision(right: np.ndarray, said: np.ndarray, true: np.ndarray) -> np.ndarray:
    return _ratio(right, said)


def recall(right: np.ndarray, said: np.ndarray, true: np.ndarray) -> np.ndarray:
    return _ratio(right, true)


def f_beta(
    right: np.ndarray, said: np.ndarray, true: np.ndarray, *, beta: float = 1.0
) -> np.ndarray:
    return _ratio((1 + beta**2) * right, beta**2 * true + said)


def jaccard(right: np.ndarray, said: np.ndarray, true: np.ndarray) -> np.ndarray:
    return _ratio(right, true + said - right)


def averaged(
    formula: Formula, average: str, right: np.ndarray, said: np.ndarray, true: np.ndarray
) -> np.ndarray:
    """Combine the classes' scores as scikit-learn's `average` does."""
    if average == "binary":
        return formula(right[1], said[1], true[1])
    if average == "micro":
        return formula(right.sum(axis=0), said.sum(axis=0), true.sum(axis=0))
    weight = true if average == "weighted" else true + said > 0
    return _ratio((formula(right, said, true) * weight).sum(axis=0), weight.sum(axis=0))


def accuracy(right: np.ndarray, said: np.ndarray, true: np.ndarray) -> np.ndarray:
    return _ratio(right.sum(axis=0), true.sum(axis=0))


def balanced_accuracy(right: np.ndarray, said: np.ndarray, true: np.ndarray) -> np.ndarray:
    return _ratio(_ratio(right, true).sum(axis=0), (true > 0).sum(axis=0))


def matthews(right: np.ndarray, said: np.ndarray, true: np.ndarray) -> np.ndarray:
    def spread(counts: np.ndarray) -> np.ndarray:
        return (counts * (counts.sum(axis=0) - counts)).sum(axis=0)

    agreement = right.sum(axis=0) * true.sum(axis=0) - (said * true).sum(axis=0)
    return _ratio(agreement, np.sqrt(spread(said) * spread(true)))
