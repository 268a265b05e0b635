"""`log_target`: fitting the last step to the target's logarithm, and predicting in its units."""

import copy
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor

from cvledger.config.grids import LOG_TARGET
from cvledger.core.errors import UserError
from cvledger.engine.candidates import Candidate
from cvledger.model.log_scale import LogScale


def with_target(candidate: Candidate) -> Candidate:
    """Turn `log_target` among a candidate's parameters into a wrapper around its last step."""
    if LOG_TARGET not in candidate.params:
        return candidate
    params = dict(candidate.params)
    if not params.pop(LOG_TARGET):
        return Candidate(candidate.family, candidate.base, params)
    base = copy.copy(candidate.base)
    name, last = base.steps[-1]
    wrapped = TransformedTargetRegressor(last, transformer=LogScale(), check_inverse=False)
    base.steps = [*base.steps[:-1], (name, wrapped)]

    def moved(path: str) -> str:
        is_last = path.partition("__")[0] == name
        return f"{name}__regressor{path.removeprefix(name)}" if is_last else path

    return Candidate(candidate.family, base, {moved(path): v for path, v in params.items()})


def check_log_target(family: str, values: list[Any], pipeline: Any) -> None:
    if wrong := [value for value in values if not isinstance(value, bool | np.bool_)]:
        raise UserError(f"model.{family}: {LOG_TARGET} is {wrong[0]!r}. Give true or false.")
    if any(values) and is_classifier(pipeline):
        raise UserError(
            f"model.{family}: {LOG_TARGET} is true, but classes have no logarithm. "
            "Remove it, or move it under the family's `regression:`."
        )
