"""The three ways in which a metric is computed. Each scores many tries in one call."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvledger.core.errors import UserError
from cvledger.metrics import confusion, ranking


class UnscorableError(UserError):
    """A scoring function failed on the labels or the predictions."""


def is_from_sklearn(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("sklearn.")


@dataclass(frozen=True)
class Smooth:
    """A formula that also gives each row's influence on the score."""

    formula: ranking.Formula

    def scores(self, y: np.ndarray, outputs: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        share = np.full(len(y), 1 / len(y)) if weight is None else weight / weight.sum()
        return self.formula(y, outputs, share)[0]


@dataclass(frozen=True)
class Counted:
    """A formula on the counts of a confusion matrix."""

    formula: confusion.Formula
    n_classes: int

    def scores(self, y: np.ndarray, outputs: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        weight = np.ones(len(y)) if weight is None else weight
        return self.formula(*confusion.count(y, outputs, weight, self.n_classes))[:, 0]


@dataclass(frozen=True)
class Called:
    """Any other function of labels and predictions, called once a try.

    `on_labels` says that the predictions are labels. `flip_around` serves a scorer whose
    `pos_label` is 0, and which expects that class's scores: they are mirrored at this value.
    """

    function: Callable[..., float]
    options: dict[str, Any]
    sign: int
    n_classes: int
    on_labels: bool = False
    flip_around: float | None = None

    def scores(self, y: np.ndarray, outputs: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        """A try that the function fails on scores NaN. If it fails on all, the error is raised."""
        from sklearn import config_context

        options = self.options | self._class_list(y) | self._weights(weight)
        if self.flip_around is not None:
            outputs = 2 * self.flip_around - outputs
        # Stored class codes are int8 or floats, which would overflow or could not index.
        y_type = np.int64 if self.n_classes else y.dtype
        output_type = np.int64 if self.n_classes and self.on_labels else outputs.dtype
        scores, errors = np.full(len(outputs), np.nan), []
        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
            warnings.simplefilter("ignore")
            for index, output in enumerate(outputs):
                try:  # `astype` copies, so the function may change its arguments.
                    score = self.function(y.astype(y_type), output.astype(output_type), **options)
                    scores[index] = self.sign * float(np.asarray(score).item())
                except Exception as error:
                    errors.append(error)
        if errors and len(errors) == len(outputs):
            raise UnscorableError(f"{type(errors[0]).__name__}: {errors[0]}") from errors[0]
        return scores

    def _class_list(self, y: np.ndarray) -> dict[str, np.ndarray]:
        """Tell scikit-learn's functions which class each column is, where `y` lacks some."""
        if (
            self.on_labels
            or "labels" in self.options
            or not is_from_sklearn(self.function)
            or len(np.unique(y)) >= self.n_classes
            or "labels" not in inspect.signature(self.function).parameters
        ):
            return {}
        return {"labels": np.arange(self.n_classes)}

    def _weights(self, weight: np.ndarray | None) -> dict[str, np.ndarray]:
        if weight is None:
            return {}
        parameters = inspect.signature(self.function).parameters.values()
        if not any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters):
            name = getattr(self.function, "__name__", "function")
            raise UnscorableError(
                f"data.weight is set, but the metric {name} takes no sample_weight. "
                "Give it that parameter, or choose another metric."
            )
        return {"sample_weight": weight.copy()}


Kernel = Smooth | Counted | Called
