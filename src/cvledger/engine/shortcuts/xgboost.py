"""Every `n_estimators` of an XGBoost model from one fit, by keeping its first rounds."""

import copy
from typing import Any


def applies(model: Any) -> bool:
    """DART reweights its earlier trees, a linear booster has none, and a callback may stop."""
    plain = not (model.early_stopping_rounds or model.callbacks or getattr(model, "kwargs", None))
    return plain and model.booster in (None, "gbtree")


def reduce(model: Any, rounds: int) -> Any:
    smaller = copy.copy(model)
    smaller.n_estimators = rounds
    smaller._Booster = model.get_booster()[:rounds]
    return smaller
