"""Fitting one candidate on all its rows, and predicting with fitted ones."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import _num_samples, has_fit_parameter

from cvledger.core.errors import UserError
from cvledger.core.predictions import Output
from cvledger.data.splitting.stopping import StoppingRows
from cvledger.engine import traits
from cvledger.engine.boosters import Sample, stopping_size
from cvledger.engine.candidates import Candidate
from cvledger.engine.predicting import predict
from cvledger.engine.responses import protect
from cvledger.engine.seeding import seed_globally, using_generators
from cvledger.engine.shortcuts.words import sharing_words, vectorisers
from cvledger.engine.stopping import final_booster, fit_to_booster

SEED = 0
"""For code that draws from the global generators, such as `mutual_info_classif`."""
_TEXTS_AT_ONCE = 2500


def weight_params(estimator: Any, weight: np.ndarray) -> dict[str, np.ndarray]:
    """Return the arguments of `fit` that carry the weights to the last step."""
    path = ""
    while isinstance(estimator, Pipeline):
        if any(hasattr(step, "fit_resample") for _, step in estimator.steps):
            raise UserError(
                "data.weight cannot follow the rows through a sampler. "
                "Remove the sampler from this family, or unset data.weight."
            )
        name, estimator = estimator.steps[-1]
        path += f"{name}__"
    if isinstance(estimator, TransformedTargetRegressor) and estimator.regressor is not None:
        inner = weight_params(estimator.regressor, weight)  # It passes on what it is given.
        return {path + name: value for name, value in inner.items()}
    if not has_fit_parameter(estimator, "sample_weight"):
        raise UserError(
            f"{type(estimator).__name__} takes no sample weights. "
            "Choose another family, or unset data.weight."
        )
    return {f"{path}sample_weight": weight}


def fit(
    candidate: Candidate,
    X: Any,
    y: Any,
    weight: np.ndarray | None = None,
    stopping: StoppingRows | None = None,
) -> BaseEstimator:
    """Return the candidate fitted on all these rows, which are left as they are."""
    estimator = candidate.build()
    params = {} if weight is None else weight_params(estimator, weight)
    read_only = traits.is_read_only(estimator)
    with using_generators():
        seed_globally(SEED)
        X, y = protect(X, read_only=read_only), protect(y, read_only=read_only)
        if stopping is None or (booster := final_booster(estimator)) is None:
            estimator.fit(X, y, **params)
        elif size := stopping_size(booster, len(y), stopping.size):
            whole, parts = Sample(X, y, weight), stopping.split(np.arange(len(y)), size)
            fit_to_booster(estimator, *(_take(whole, rows) for rows in parts))
        else:
            fit_to_booster(estimator, Sample(X, y, weight), None)
    return estimator


def _take(sample: Sample, rows: np.ndarray) -> Sample:
    return Sample(*(None if part is None else _safe_indexing(part, rows) for part in sample))


def predict_many(
    estimators: Sequence[Any], X: Any, n_classes: int, *, n_jobs: int = -1
) -> list[dict[Output, np.ndarray]]:
    """Predict with each estimator. Text is tokenised once, in pieces, on all cores."""
    estimators = list(estimators)
    n_rows = _num_samples(X)
    in_pieces = any(map(vectorisers, estimators)) and all(map(_is_row_wise, estimators))
    if not in_pieces or n_rows <= _TEXTS_AT_ONCE:
        with sharing_words(estimators):
            return [predict(estimator, X, n_classes) for estimator in estimators]
    from cvledger.engine.executors.local import count_workers, on_workers

    work = partial(_predict_piece, estimators, X, n_classes)
    starts = range(0, n_rows, _TEXTS_AT_ONCE)
    done: dict[int, Any] = {}
    if (workers := count_workers(n_jobs)) > 1:
        with on_workers(work, starts, workers) as finished:
            done = {start: piece for start, piece in finished if isinstance(piece, list)}
    # A piece that failed in a worker is run here, where it raises its own error.
    pieces = [done.get(start) or work(start) for start in starts]
    return [
        {kind: np.concatenate([part[kind] for part in parts]) for kind in parts[0]}
        for parts in zip(*pieces, strict=True)
    ]


def _predict_piece(
    estimators: list[Any], X: Any, n_classes: int, start: int
) -> list[dict[Output, np.ndarray]]:
    piece = _safe_indexing(X, slice(start, start + _TEXTS_AT_ONCE))
    with sharing_words(estimators):
        return [predict(estimator, piece, n_classes) for estimator in estimators]


def _is_row_wise(estimator: Any) -> bool:
    return all(
        getattr(leaf, "row_wise", False) or traits.is_read_only(leaf)
        for leaf in traits.leaves(estimator)
    )
