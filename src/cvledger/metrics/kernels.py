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
    """A scorer refused the labels or the predictions."""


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

    `flip` serves a scorer whose `pos_label` is 0: it expects the scores of that class.
    """

    function: Callable[..., float]
    options: dict[str, Any]
    sign: int
    flip: bool = False

    def scores(self, y: np.ndarray, outputs: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        """A try that the function refuses scores NaN. If it refuses all, its error is raised."""
        from sklearn import config_context

        options = self.options if weight is None else self.options | self._weights(weight)
        if self.flip:
            outputs = 1 - outputs
        scores, refusals = np.full(len(outputs), np.nan), []
        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
            warnings.simplefilter("ignore")
            for index, output in enumerate(outputs):
                try:
                    scores[index] = self.sign * self.function(y, output, **options)
                except (ValueError, ZeroDivisionError) as error:
                    refusals.append(error)
        if refusals and len(refusals) == len(outputs):
            raise UnscorableError(str(refusals[0])) from refusals[0]
        return scores

    def _weights(self, weight: np.ndarray) -> dict[str, np.ndarray]:
        parameters = inspect.signature(self.function).parameters.values()
        if not any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters):
            name = getattr(self.function, "__name__", "function")
            raise UserError(
                f"data.weight is set, but the metric {name} takes no sample_weight. "
                "Give it that parameter, or choose another metric."
            )
        return {"sample_weight": weight}


Kernel = Smooth | Counted | Called
