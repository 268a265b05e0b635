"""Metrics that are built on a mean of losses, each with every row's influence on it.

A formula takes `y` (n,), `outputs` (tries, n[, k]) and `share` (n,), weights that sum to 1. It
returns the scores (tries,) and their influences (tries, n): raising row i's weight by a small
fraction e moves a score by e times the row's influence.
"""

from collections.abc import Callable

import numpy as np

Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]
ScoreAndInfluence = tuple[np.ndarray, np.ndarray]


def squared_error(y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return np.square(outputs - y.astype(float))


def absolute_error(y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return np.abs(outputs - y.astype(float))


def percentage_error(y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return absolute_error(y, outputs) / np.maximum(np.abs(y), np.finfo(float).eps)


def squared_log_error(y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return squared_error(np.log1p(y), np.log1p(outputs, dtype=float))


def brier(y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    if outputs.ndim == 2:
        return squared_error(y, outputs)
    return squared_error(y[:, None] == np.arange(outputs.shape[2]), outputs).sum(axis=2)


def log_loss(y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """As in scikit-learn, the floor on a probability depends on its precision."""
    if outputs.dtype.kind != "f":
        outputs = outputs.astype(float)
    if outputs.ndim == 2:
        of_true_class = np.where(y == 1, outputs, 1 - outputs)
    else:
        of_true_class = outputs[:, np.arange(len(y)), y]
    floor = np.finfo(outputs.dtype).eps
    return -np.log(np.clip(of_true_class, floor, 1 - floor), dtype=float)


def mean(loss: Loss, y: np.ndarray, outputs: np.ndarray, share: np.ndarray) -> ScoreAndInfluence:
    losses = loss(y, outputs)
    average = losses @ share
    return -average, (average[:, None] - losses) * share


def root_mean(
    loss: Loss, y: np.ndarray, outputs: np.ndarray, share: np.ndarray
) -> ScoreAndInfluence:
    score, influence = mean(loss, y, outputs, share)
    root = np.sqrt(-score)
    return -root, influence / np.where(root > 0, 2 * root, 1)[:, None]


def r2(y: np.ndarray, outputs: np.ndarray, share: np.ndarray) -> ScoreAndInfluence:
    score, influence = mean(squared_error, y, outputs, share)
    if len(y) < 2:
        return np.full_like(score, np.nan), influence
    if np.ptp(y[share > 0]) == 0:
        return (score == 0).astype(float), np.zeros_like(influence)
    squares = np.square(y - y @ share)
    variance = squares @ share
    influence -= np.outer(score / variance, (squares - variance) * share)
    return 1 + score / variance, influence / variance


def explained_variance(y: np.ndarray, outputs: np.ndarray, share: np.ndarray) -> ScoreAndInfluence:
    if len(y) < 2:
        return np.ones(len(outputs)), np.zeros(outputs.shape)
    return r2(y, outputs - ((outputs - y.astype(float)) @ share)[:, None], share)
