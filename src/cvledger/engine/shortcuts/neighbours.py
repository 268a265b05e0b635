"""Every `n_neighbors` from one query.

Where the k-th and the next neighbour are equally far, scikit-learn's choice between them depends
on k. Rows for which that choice could matter are put to the real model.
"""

import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import get_config
from sklearn.metrics._pairwise_distances_reduction import ArgKmin
from sklearn.utils import _safe_indexing
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads
from sklearn.utils.validation import _num_samples

_BEYOND = 8
"""Further neighbours to fetch, to see where a tie at the largest k ends."""
_MAX_CELLS = 20_000_000


def reduce(model: Any, k: int) -> Any:
    if model.algorithm == "auto" and model.n_neighbors >= model.n_samples_fit_ // 2:
        # From there on "auto" turns to brute force, so a smaller k may need another index.
        labels = model._y
        if hasattr(model, "classes_"):
            labels = model.classes_[labels]
        return copy.copy(model).set_params(n_neighbors=k).fit(_training_rows(model), labels)
    smaller = copy.copy(model)
    smaller.n_neighbors = k
    return smaller


def _training_rows(model: Any) -> Any:
    if hasattr(model, "feature_names_in_"):
        return pd.DataFrame(model._fit_X, columns=model.feature_names_in_, copy=False)
    return model._fit_X


def answer(model: Any, ks: list[int], X: Any) -> list[dict[str, np.ndarray]]:
    depth = min(max(ks) + _BEYOND, model.n_samples_fit_)
    if not _applies(model) or _num_samples(X) * depth > _MAX_CELLS:
        return [{} for _ in ks]
    distances, nearest = model.kneighbors(X, n_neighbors=depth)
    labels = model._y[nearest]
    uniform = model.weights != "distance"
    doubtful = _doubtful(distances, labels if uniform else None)
    weights = np.ones_like(distances) if uniform else _inverse(distances)
    vote = _votes if hasattr(model, "classes_") else _means
    unit = _unit_of_query(model, X)
    found = {}
    for k, answers, close in vote(model, labels, weights, sorted(set(ks))):
        rows = np.flatnonzero(doubtful[:, k - 1] | close)
        if len(rows) and unit is None:
            answers = {}
        elif len(rows) and unit:
            rows = np.flatnonzero(np.isin(np.arange(len(labels)) // unit, rows // unit))
            part = _safe_indexing(X, rows)
            for method, values in answers.items():
                if method == "predict" and uniform and "predict_proba" in answers:
                    values[rows] = model.classes_[answers["predict_proba"][rows].argmax(axis=1)]
                else:
                    values[rows] = getattr(reduce(model, k), method)(part)
        found[k] = answers
    return [found[k] for k in ks]


def _applies(model: Any) -> bool:
    return (
        model._y.ndim == 1
        and model._y.dtype.itemsize == 8
        and model.n_neighbors < model.n_samples_fit_ // 2
        and model.weights in (None, "uniform", "distance")
        and model.effective_metric_
        in ("euclidean", "manhattan", "chebyshev", "minkowski", "cosine")
        and model._fit_X.dtype != np.float32
    )


def _doubtful(distances: np.ndarray, labels: np.ndarray | None) -> np.ndarray:
    """Return, for each row and k, whether the cut after k neighbours parts a tie that matters.

    With `labels`, a tie among neighbours of one label does not.
    """
    tied = np.ones(distances.shape, dtype=bool)
    tied[:, :-1] = ~(np.diff(distances, axis=1) > 1e-9 * distances[:, 1:])
    if labels is None:
        return tied
    mixed = np.ones(distances.shape, dtype=bool)
    mixed[:, :-1] = tied[:, :-1] & (labels[:, 1:] != labels[:, :-1])
    starts = np.ones(distances.shape, dtype=bool)
    starts[:, 1:] = ~tied[:, :-1]
    run = np.cumsum(starts).reshape(distances.shape)
    return tied & (np.bincount(run.ravel(), mixed.ravel())[run] > 0)


def _inverse(distances: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        weights = 1.0 / distances
    exact = np.isinf(weights)
    return np.where(exact.any(axis=1, keepdims=True), exact, weights)


def _votes(model: Any, labels: np.ndarray, weights: np.ndarray, ks: list[int]) -> Any:
    """Yield k, the answers, and the rows whose weighted vote is too close to call."""
    rows = np.arange(len(labels))
    votes = np.zeros((len(labels), len(model.classes_)))
    for previous, k in zip([0, *ks], ks, strict=False):
        for column in range(previous, k):
            votes[rows, labels[:, column]] += weights[:, column]
        shares = votes / votes.sum(axis=1, keepdims=True)
        close = np.zeros(len(rows), dtype=bool)
        if model.weights == "distance":
            close = (shares > shares.max(axis=1, keepdims=True) - 1e-9).sum(axis=1) != 1
        yield k, {"predict_proba": shares, "predict": model.classes_[shares.argmax(axis=1)]}, close


def _means(model: Any, labels: np.ndarray, weights: np.ndarray, ks: list[int]) -> Any:
    for k in ks:
        total = (labels[:, :k] * weights[:, :k]).sum(axis=1)
        yield k, {"predict": total / weights[:, :k].sum(axis=1)}, False


def _unit_of_query(model: Any, X: Any) -> int | None:
    """Return the size of the runs of rows that get the same neighbours when queried by themselves.

    Brute force splits its work among threads by the number of rows. It takes Euclidean distances
    from a matrix product for each chunk of rows, whose rounding depends on the chunk's shape
    unless the numbers are whole.
    """
    if model._fit_method != "brute":
        return 1
    if sparse.issparse(X) or sparse.issparse(model._fit_X) or _openmp_effective_n_threads() > 1:
        return None
    if model.effective_metric_ != "euclidean":
        return None if model.effective_metric_ == "cosine" else 1
    tables = np.ascontiguousarray(X), np.asarray(model._fit_X)
    if all(map(_is_whole, tables)):
        return 1
    return (
        get_config()["pairwise_dist_chunk_size"] if ArgKmin.is_usable_for(*tables, "l2") else None
    )


def _is_whole(table: np.ndarray) -> bool:
    values = table.astype(float, copy=False)
    return bool(np.abs(values).max() < 1e5 and (values == np.rint(values)).all())
