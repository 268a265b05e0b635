"""Every `n_estimators` of a LightGBM model from one fit, by predicting with its first rounds."""

import copy
from dataclasses import dataclass
from typing import Any


def applies(model: Any) -> bool:
    """DART reweights its earlier trees, and an alias would override the number of rounds."""
    from lightgbm.basic import _ConfigAliases

    aliases = _ConfigAliases.get("num_iterations", "boosting", "early_stopping_round")
    given = aliases & set(model.get_params())
    return model.boosting_type == "gbdt" and given <= {"n_estimators", "boosting_type"}


def reduce(model: Any, rounds: int) -> Any:
    if model.booster_.current_iteration() != model.n_estimators:
        raise ValueError("A round that found no split left no tree, so trees are not rounds")
    smaller = copy.copy(model)
    smaller.n_estimators = rounds
    smaller._Booster = _FirstRounds(model.booster_, rounds)
    return smaller


@dataclass(frozen=True)
class _FirstRounds:
    booster: Any
    rounds: int

    def predict(self, X: Any, **options: Any) -> Any:
        return self.booster.predict(X, **options | {"num_iteration": self.rounds})

    def __getattr__(self, name: str) -> Any:
        return getattr(self.booster, name)
