"""The scale behind `log_target`. A saved model carries this file, so it imports little."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin


class LogScale(TransformerMixin, BaseEstimator):
    """Take log(y), or log(1 + y) if the fitted values include 0."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self.lowest_ = float(np.min(X))
        if self.lowest_ < 0:
            raise ValueError(
                f"log_target needs a target of 0 or more, but one is {self.lowest_:g}. "
                "Remove log_target from the family."
            )
        return self

    def transform(self, X: Any) -> np.ndarray:
        values = np.maximum(X, self.lowest_)  # A stopping row may be lower, and have no logarithm.
        return np.log(values) if self.lowest_ else np.log1p(values)

    def inverse_transform(self, X: Any) -> np.ndarray:
        values = np.asarray(X, float)  # XGBoost predicts float32, which overflows early.
        return np.exp(values) if self.lowest_ else np.expm1(values)
