"""Metrics on labels, from weighted counts.

A formula takes three total weights, by class along the first axis: of the true positives (`tp`),
of the rows `predicted` as the class (tp + fp), and of its `actual` members (tp + fn). Further axes
broadcast.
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
    actual = (y.astype(np.intp) * n_groups + group)[None]
    predicted = labels.astype(np.intp) * n_groups + group
    return [
        sum_by(code, values, n_classes * n_groups).reshape(-1, n_classes, n_groups).swapaxes(0, 1)
        for code, values in (
            (actual, (labels == y) * weight),
            (predicted, weight),
            (actual, weight),
        )
    ]


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Zero where there is nothing to divide by, as in scikit-learn."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def precision(tp: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
    return _ratio(tp, predicted)


def recall(tp: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
    return _ratio(tp, actual)


def f_beta(
    tp: np.ndarray, predicted: np.ndarray, actual: np.ndarray, *, beta: float = 1.0
) -> np.ndarray:
    return _ratio((1 + beta**2) * tp, beta**2 * actual + predicted)


def jaccard(tp: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
    return _ratio(tp, actual + predicted - tp)


def averaged(
    formula: Formula, average: str, tp: np.ndarray, predicted: np.ndarray, actual: np.ndarray
) -> np.ndarray:
    """Combine the classes' scores as scikit-learn's `average` does."""
    if average == "binary":
        return formula(tp[1], predicted[1], actual[1])
    if average == "micro":
        return formula(tp.sum(axis=0), predicted.sum(axis=0), actual.sum(axis=0))
    weight = actual if average == "weighted" else actual + predicted > 0
    return _ratio((formula(tp, predicted, actual) * weight).sum(axis=0), weight.sum(axis=0))


def accuracy(tp: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
    return _ratio(tp.sum(axis=0), actual.sum(axis=0))


def balanced_accuracy(tp: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
    return _ratio(_ratio(tp, actual).sum(axis=0), (actual > 0).sum(axis=0))


def matthews(tp: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
    def variance(counts: np.ndarray) -> np.ndarray:
        return (counts * (counts.sum(axis=0) - counts)).sum(axis=0)

    covariance = tp.sum(axis=0) * actual.sum(axis=0) - (predicted * actual).sum(axis=0)
    return _ratio(covariance, np.sqrt(variance(predicted) * variance(actual)))
