"""Validate once for logistic regression, whose fits are short enough for that to matter.

Every `fit` would turn counts into floats, sort text labels and transpose a sparse table in each
iteration, and every prediction would check its rows. Each gives one result for all candidates.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse


def applies(estimator: Any) -> bool:
    """A dictionary of class weights names the labels, so it needs them as they are."""
    kind = type(estimator)
    return (
        (kind.__module__, kind.__name__) == ("sklearn.linear_model._logistic", "LogisticRegression")
        and estimator.solver == "lbfgs"
        and not isinstance(estimator.class_weight, dict)
    )


@dataclass(frozen=True)
class Converted:
    """Training rows as `fit` would convert them. With `classes`, `y` holds codes into those."""

    X: Any
    y: Any
    classes: np.ndarray | None = None

    def restore_labels(self, model: Any) -> None:
        if self.classes is not None:
            model.classes_ = self.classes


class _Transposed(sparse.csr_array):
    @cached_property
    def T(self) -> Any:
        return self.transpose()


def convert(X: Any, y: Any) -> Converted:
    """The solver only reads its rows, so all candidates can have the same."""
    if _is_csr(X) and X.dtype.kind in "iuf" and X.dtype.itemsize == 8:
        # Conversion sorts each row's entries, for which the way through columns is quicker.
        X = _Transposed(X if X.dtype.kind == "f" else X.tocsc().tocsr().astype(np.float64))
    elif sparse.issparse(X):
        X = X.copy()
    labels = np.asarray(y)
    if labels.ndim == 1 and labels.dtype.kind in "OU" and set(map(type, labels.tolist())) == {str}:
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) > 1:
            return Converted(X, codes, classes)
    return Converted(X, y)


def margin(model: Any, X: Any) -> np.ndarray | None:
    """Return `decision_function(X)`, or None if the model might have a complaint about `X`."""
    if (
        not (type(X) is np.ndarray or _is_csr(X))
        or X.dtype.kind not in "iuf"
        or X.shape[1:] != (model.n_features_in_,)
        or hasattr(model, "feature_names_in_")
    ):
        return None
    with np.errstate(all="ignore"):
        scores = X @ model.coef_.T + model.intercept_
    if not (scores.size and np.isfinite(scores).all()):
        return None
    return scores.ravel() if scores.shape[1] == 1 else scores


def _is_csr(X: Any) -> bool:
    return sparse.issparse(X) and X.format == "csr"
