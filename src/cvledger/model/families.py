"""A family's settings as a scikit-learn pipeline."""

import contextlib
import copy
import inspect
from typing import Any

from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

from cvledger.config.grids import LOG_TARGET
from cvledger.config.objects import instantiate
from cvledger.config.schema import Recipe
from cvledger.core.errors import UserError, suggest
from cvledger.data.table import Table
from cvledger.engine.boosters import library_of
from cvledger.model.features import table_features
from cvledger.model.target import check_log_target
from cvledger.model.text import JoinText

_TABLE_FEATURES = f"{table_features.__module__}.{table_features.__name__}"
_NUMERIC_LIBRARIES = {"sklearn", "imblearn", "lightgbm", "xgboost"}


def build_pipeline(family: str, recipe: Recipe, train: Table, seed: int) -> Pipeline:
    if not recipe.steps:
        raise UserError(f"model.{family} has no steps for {train.schema.task}. Give it `steps`.")
    steps: list[tuple[str, Any]] = []
    for name, spec in recipe.steps.items():
        setting = f"model.{family}.steps.{name}"
        wants_kinds = isinstance(spec, dict) and spec.get("_target_") == _TABLE_FEATURES
        columns = {"features": train.schema.features, "time": train.schema.time_units}
        arguments = {**columns, "is_first": not steps} if wants_kinds else {}
        step = instantiate(spec, setting, **arguments)
        if step not in (None, "passthrough") and not hasattr(step, "get_params"):
            raise UserError(
                f"{setting} is not an estimator. Give it a `_target_` that names a class with "
                "`fit` and `get_params`, such as a subclass of sklearn.base.BaseEstimator."
            )
        if "__" in name:
            raise UserError(f"{setting} has `__` in its name, which grids reserve. Rename it.")
        steps.append((name, step))
    return assemble(family, steps, train, seed)


def assemble(
    family: str, steps: list[tuple[str, Any]], train: Table, seed: int, *, encode: bool = True
) -> Pipeline:
    """Return the seeded pipeline. With `encode`, steps that could not read the table get help."""
    _check_task(family, steps[-1][1], train.schema.task)
    steps = [*(_missing_first_step(family, dict(steps), train) if encode else ()), *steps]
    if any(hasattr(step, "fit_resample") for _, step in steps):
        from imblearn.pipeline import Pipeline as ResamplingPipeline

        return settle(ResamplingPipeline(steps), seed)
    return settle(Pipeline(steps), seed)


def settle(value: Any, seed: int) -> Any:
    """Seed what has no seed, and turn YAML's lists into tuples where only tuples will do."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        for path, setting in value.get_params(deep=True).items():
            if path.rpartition("__")[2] == "random_state" and setting is None:
                value.set_params(**{path: seed})
            elif isinstance(setting, list) and needs_tuple(value, path):
                value.set_params(**{path: tuple(setting)})
    return value


def clonable(estimator: Any) -> Any:
    """Return the estimator, or a copy where scikit-learn's `clone` would refuse a CatBoost list."""
    parts = [estimator, *estimator.get_params(deep=True).values()]
    if not any(library_of(part) == "catboost" for part in parts):
        return estimator
    estimator = copy.deepcopy(estimator)
    for part in (estimator, *estimator.get_params(deep=True).values()):
        if library_of(part) == "catboost":
            lists = {k: tuple(v) for k, v in part.get_params().items() if isinstance(v, list)}
            if lists:
                part.set_params(**lists)
    return estimator


def owner_of(estimator: BaseEstimator, path: str) -> tuple[Any, str]:
    """Return the estimator that a parameter such as `clf__C` belongs to, and its own name."""
    prefix, _, name = path.rpartition("__")
    return (estimator.get_params(deep=True).get(prefix) if prefix else estimator), name


def needs_tuple(estimator: BaseEstimator, path: str) -> bool:
    owner, name = owner_of(estimator, path)
    if library_of(owner) == "catboost":  # It copies a list, which `clone` takes for a change.
        return True
    allowed = getattr(owner, "_parameter_constraints", {}).get(name, [])
    return isinstance(allowed, list) and tuple in allowed and list not in allowed


def check_parameters(family: str, pipeline: Pipeline, grid: dict[str, Any]) -> None:
    """Refuse a grid's unknown parameter, and an impossible value that every candidate shares."""
    known = pipeline.get_params(deep=True)
    swapped = tuple(f"{path}__" for path in grid)
    paths = {*known, LOG_TARGET}
    paths |= {f"{path}__{name}" for path, step in known.items() for name in _keywords(step)}
    for path in grid:
        if path not in paths and not path.startswith(swapped):
            raise UserError(
                f"model.{family}.grid.{path} is not a parameter. {suggest(path, sorted(paths))}"
            )
    if LOG_TARGET in grid:
        values = grid[LOG_TARGET]
        check_log_target(family, values if isinstance(values, list) else [values], pipeline)
    from sklearn.utils._param_validation import (
        InvalidParameterError,
        validate_parameter_constraints,
    )

    for path, step in known.items():
        if f"{path}__".startswith(swapped) or not hasattr(step, "_parameter_constraints"):
            continue
        if type(step).__module__.partition(".")[0] != "sklearn":
            continue
        own = step.get_params(deep=False)
        fixed = {name: value for name, value in own.items() if f"{path}__{name}" not in grid}
        try:
            validate_parameter_constraints(step._parameter_constraints, fixed, type(step).__name__)
        except InvalidParameterError as error:
            raise UserError(f"model.{family}.steps.{path}: {error}") from None


def _keywords(step: Any) -> set[str]:
    """Return the parameters that a booster takes, but lists only once they have been set."""
    if (library := library_of(step)) == "catboost":
        return set(inspect.signature(type(step)).parameters)
    if library == "lightgbm":
        from lightgbm.basic import _ConfigAliases

        return set().union(*_ConfigAliases._get_all_param_aliases().values())
    return set()


def _check_task(family: str, last: Any, task: str) -> None:
    other_task = is_regressor if task == "classification" else is_classifier
    with contextlib.suppress(AttributeError):  # An estimator without tags states no task.
        if other_task(last):
            raise UserError(
                f"model.{family} ends in {type(last).__name__}, which does not suit {task}. "
                "Pick another family, or set data.task if the task was misread."
            )


def _missing_first_step(family: str, steps: dict[str, Any], train: Table) -> list[tuple[str, Any]]:
    """Return the step without which a pipeline could not read this table, if there is one."""
    features = train.schema.features
    real = [step for step in steps.values() if hasattr(step, "get_params")]
    if real and isinstance(real[0], CountVectorizer | HashingVectorizer):
        if not (columns := [name for name, kind in features.items() if kind == "text"]):
            raise UserError(
                f"model.{family} reads text, but no column is text. Name one in data.text."
            )
        default_tokens = real[0].analyzer == "word" and real[0].tokenizer is None
        return [("join", JoinText(columns, segment=default_tokens))]
    if "features" not in steps and real and _needs_categories(real[0], features):
        time = train.schema.time_units
        step = table_features(features, time=time, scale=False, categories="native", max_words=300)
        return [("features", step)]
    if "features" in steps or not real or not _takes_numbers_only(real):
        return []
    fills = any(_module(step).startswith("sklearn.impute") for step in real)
    copes = fills or all(_input_tag(step, "allow_nan") for step in real)
    time = train.schema.time_units
    plain = set(features.values()) == {"number"} and features.keys().isdisjoint(time or ())
    if plain and (copes or not train.X.isna().any(axis=None)):
        return []
    step = table_features(features, time=time, scale=False, dense=True, max_words=300)
    return [("features", step)]


def _needs_categories(step: Any, features: dict[str, Any]) -> bool:
    """CatBoost reads words only in the columns that it is told of."""
    if library_of(step) != "catboost" or set(features.values()) == {"number"}:
        return False
    return step.get_params().keys().isdisjoint(["cat_features", "text_features"])


def _takes_numbers_only(steps: list[Any]) -> bool:
    if _module(steps[0]).partition(".")[0] not in _NUMERIC_LIBRARIES:
        return False
    parts = [part for step in steps for part in (step, *step.get_params(deep=True).values())]
    return not any(
        isinstance(part, ColumnTransformer | FunctionTransformer)
        or (hasattr(part, "transform") and _input_tag(part, "categorical"))
        for part in parts
    )


def _module(step: Any) -> str:
    return str(type(step).__module__)


def _input_tag(step: Any, tag: str) -> bool:
    return hasattr(step, "__sklearn_tags__") and getattr(get_tags(step).input_tags, tag)
