"""Curves of predictions against labels, with the rows' weights."""

import numpy as np

MOST_BINS, FEWEST_IN_BIN = 10, 15


def weights(y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    return np.ones(len(y)) if weight is None else weight.astype(float)


def rates(
    positive: np.ndarray, scores: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Return false positive rate, recall and precision at each cut, from flagging no row to all.

    There are none where a class is missing.
    """
    weighted = weight > 0
    order = np.flatnonzero(weighted)[np.argsort(scores[weighted])[::-1]]
    ranked = scores[order]
    ends = np.append(ranked[1:] != ranked[:-1], True)[: len(order)]
    tp = np.append(0.0, (weight * positive)[order].cumsum()[ends])
    fp = np.append(0.0, (weight * ~positive)[order].cumsum()[ends])
    if not (tp[-1] and fp[-1]):
        return None
    precision = tp[1:] / (tp + fp)[1:]
    return fp / fp[-1], tp / tp[-1], np.append(precision[0], precision)


def along(x: np.ndarray, y: np.ndarray, most: int) -> np.ndarray:
    """Return the places of up to `most` points, spread evenly along a rising curve."""
    length = x + y
    wanted = np.linspace(length[0], length[-1], most)
    return np.unique(np.searchsorted(length, wanted))


def calibration(
    predicted: np.ndarray, actual: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return mean prediction, mean outcome and rows, in bins of about equal numbers of rows."""
    predicted, actual, weight = (v[weight > 0].astype(float) for v in (predicted, actual, weight))
    bins = int(np.clip(len(predicted) // FEWEST_IN_BIN, 2, MOST_BINS))
    edges = np.quantile(predicted, np.arange(1, bins) / bins)
    _, place, rows = np.unique(
        np.searchsorted(edges, predicted), return_inverse=True, return_counts=True
    )
    bin_weight = np.bincount(place, weight)
    mean_predicted, mean_actual = (
        np.bincount(place, weight * values) / bin_weight for values in (predicted, actual)
    )
    return mean_predicted, mean_actual, rows


def confidence(y: np.ndarray, proba: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a probability and whether it came true: the positive class's, or the likeliest's."""
    if proba.ndim == 1:
        return proba, y == 1
    return proba.max(axis=1), proba.argmax(axis=1) == y
