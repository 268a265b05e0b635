"""Scorers as functions of stored predictions."""

import inspect
import pkgutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

import numpy as np

from cvledger.core.errors import UserError, suggest
from cvledger.core.predictions import Output
from cvledger.metrics import catalog
from cvledger.metrics.kernels import Called, Counted, Kernel

_OUTPUTS: dict[str, Output] = {"predict": "label", "predict_proba": "proba"}

CELLS = 250_000
"""Predictions handled in one step: enough for NumPy to pay off, few enough to stay in cache."""


def batches(tries: int, cells_each: int) -> Iterator[slice]:
    """Cut the tries into runs of about `CELLS` cells."""
    step = max(1, CELLS // max(1, cells_each))
    return (slice(start, start + step) for start in range(0, tries, step))


_SHORT_NAMES = {
    "rmse": "neg_root_mean_squared_error",
    "mse": "neg_mean_squared_error",
    "mae": "neg_mean_absolute_error",
    "mape": "neg_mean_absolute_percentage_error",
    "auc": "roc_auc",
    "mcc": "matthews_corrcoef",
}


@dataclass(frozen=True)
class Metric:
    """A scorer, with scikit-learn's sign: higher is better. People see a loss as positive."""

    name: str
    needs: Output
    title: str
    is_loss: bool
    n_classes: int
    basis: catalog.Basis
    bounds: tuple[float, float]
    kernel: Kernel = field(repr=False, compare=False)

    @property
    def reads(self) -> tuple[Output, ...]:
        """The outputs that it can score, in order of preference."""
        return (self.needs,)

    @property
    def vectorised(self) -> bool:
        return not isinstance(self.kernel, Called)

    def __call__(
        self, y: np.ndarray, output: np.ndarray, weight: np.ndarray | None = None
    ) -> float:
        return float(self.many(y, np.asarray(output)[None], weight)[0])

    def many(
        self, y: np.ndarray, outputs: np.ndarray, weight: np.ndarray | None = None
    ) -> np.ndarray:
        """Score each try of `outputs`. One whose predictions are not all valid scores NaN."""
        y, outputs = np.asarray(y), np.asarray(outputs)
        weight = None if weight is None else np.asarray(weight, dtype=float)
        scores = np.full(len(outputs), np.nan)
        valid = np.flatnonzero(self.valid(outputs))
        cells = int(np.prod(outputs.shape[1:])) if self.vectorised else 0
        with np.errstate(all="ignore"):
            for batch in batches(len(valid), cells):
                scores[valid[batch]] = self.kernel.scores(y, outputs[valid[batch]], weight)
        return np.clip(scores, *self.bounds)

    def valid(self, outputs: np.ndarray) -> np.ndarray:
        """Tell for each try whether its predictions are all finite, or all class codes."""
        fine = np.isfinite(outputs)
        if isinstance(self.kernel, Counted):
            fine &= (outputs >= 0) & (outputs < self.n_classes)
        return fine.all(axis=tuple(range(1, outputs.ndim)))

    def shown(self, score: float) -> float:
        return 0.0 - score if self.is_loss else score

    def needs_pooling(self, y_of_each_fold: Sequence[np.ndarray]) -> bool:
        """Tell whether some fold is too small for this metric to mean anything on it."""
        if len(y_of_each_fold) < 2:
            return False
        if self.basis == "rows" and (self.vectorised or not self.n_classes):
            return False
        if not self.n_classes:
            return any(len(y) < 3 for y in y_of_each_fold)
        classes = 2 if self.needs == "label" else self.n_classes
        return any(len(np.unique(y)) < classes for y in y_of_each_fold)


def default_metric(n_classes: int) -> str:
    """Return the scorer that ranks candidates unless the user names one."""
    return {0: "neg_root_mean_squared_error", 2: "roc_auc"}.get(n_classes, "balanced_accuracy")


def get_metric(scorer: Any, *, n_classes: int) -> Metric:
    """Return the metric for a scorer's name, a `make_scorer` object, or `module.attribute`.

    The attribute may be such an object or a plain `f(y_true, y_pred)` for which higher is better.
    """
    if not isinstance(scorer, str):
        return _from_object(scorer, None, n_classes)
    if "." in scorer:
        return _from_object(_imported(scorer), scorer, n_classes)
    entries = catalog.classification(n_classes) if n_classes else catalog.regression()
    if scorer not in entries:
        return _for_clusterings(scorer, n_classes, list(entries))
    entry = entries[scorer]
    kernel = entry.kernel or _called(_builtin(scorer))
    is_loss = scorer.startswith("neg_")
    return Metric(
        scorer, entry.needs, entry.title, is_loss, n_classes, entry.basis, entry.bounds, kernel
    )


def _builtin(name: str) -> Any:
    from sklearn.metrics import get_scorer

    return get_scorer(name)


def _for_clusterings(name: str, n_classes: int, suitable: list[str]) -> Metric:
    """Serve scikit-learn's remaining scorers, and explain why any other name does not work."""
    from sklearn.metrics import get_scorer_names

    if name not in get_scorer_names():
        loss = _SHORT_NAMES.get(name.casefold(), f"neg_{name}")
        hint = f"Did you mean '{loss}'?" if loss in suitable else suggest(name, suitable)
        raise UserError(f"The metric '{name}' is unknown. {hint}")
    if n_classes and ".cluster." in _builtin(name)._score_func.__module__:
        return _from_object(_builtin(name), name, n_classes)
    stem = name.removesuffix("_samples")
    variants = [other for other in suitable if other.startswith(stem)]
    task = f"a target with {n_classes} classes" if n_classes else "regression"
    choices = ", ".join(variants or suitable)
    raise UserError(f"The metric '{name}' does not suit {task}. Choose from: {choices}.")


def _imported(path: str) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"The metric '{path}' cannot be imported: {error}. Give module.attribute, naming a "
            "make_scorer object or a function f(y_true, y_pred)."
        ) from error


def _from_object(scorer: Any, name: str | None, n_classes: int) -> Metric:
    if not hasattr(scorer, "_score_func"):
        scorer = _plain(scorer, name)
    function = getattr(scorer._score_func, "__name__", "score")
    first = str(np.atleast_1d(scorer._response_method)[0])
    needs: Output = _OUTPUTS.get(first, "score")
    name = name or function
    if needs != "label" and not n_classes:
        raise UserError(f"The metric '{name}' needs {first}, so it does not suit regression.")
    return Metric(
        name,
        needs,
        name.rpartition(".")[2].replace("_", " "),
        scorer._sign < 0,
        n_classes,
        "classes" if n_classes else "set",
        (-inf, inf),
        _called(scorer, flip=needs != "label" and scorer._kwargs.get("pos_label") == 0),
    )


def _plain(function: Any, name: str | None) -> Any:
    """Wrap `f(y_true, y_pred)`. A name that ends as scikit-learn's losses do marks a loss."""
    from sklearn.metrics import make_scorer

    parameters = inspect.signature(function).parameters.values() if callable(function) else []
    required = [p for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    if not callable(function) or len(required) > 2:
        raise UserError(
            f"The metric '{name or function}' cannot score stored predictions. Give a function "
            "f(y_true, y_pred), or wrap one in sklearn.metrics.make_scorer."
        )
    is_loss = getattr(function, "__name__", "").endswith(("_loss", "_error", "_deviance"))
    return make_scorer(function, greater_is_better=not is_loss)


def _called(scorer: Any, *, flip: bool = False) -> Called:
    return Called(scorer._score_func, dict(scorer._kwargs), scorer._sign, flip)
