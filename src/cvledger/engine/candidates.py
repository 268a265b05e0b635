"""A candidate: a family with one set of parameters."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator, clone


@dataclass(frozen=True)
class Candidate:
    """Candidates of a family share one `base`, which is never fitted or changed."""

    family: str
    base: BaseEstimator
    params: dict[str, Any]

    def build(self) -> BaseEstimator:
        """Return a fresh, unfitted estimator."""
        return configure(self.base, self.params)


def configure(estimator: BaseEstimator, params: dict[str, Any]) -> BaseEstimator:
    """Return a clone with `params` set. Values are cloned too, since they may be estimators."""
    return clone(estimator).set_params(**clone(params, safe=False))
