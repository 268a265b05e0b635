"""What is known about an estimator before it is fitted. In doubt, each answer is the safe one."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from inspect import signature
from types import FunctionType, MethodType
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from cvledger.engine.fingerprint import CORE, SCALARS, is_library_ufunc

_READ_ONLY = CORE | {"cvledger", "lightgbm", "xgboost"}
"""Packages whose estimators are known to leave dense input as they found it."""
_SELF_CONTAINED = {"catboost", "cvledger", "imblearn", "lightgbm", "sklearn", "xgboost"}
"""Packages whose fits depend on the settings and the rows alone, unless told to read a file."""
_IGNORES_SEED: dict[str, Callable[[Any], bool]] = {
    "LogisticRegression": lambda model: model.solver not in ("sag", "saga", "liblinear"),
    "Ridge": lambda model: model.solver not in ("sag", "saga"),
    "RidgeClassifier": lambda model: model.solver not in ("sag", "saga"),
    "Lasso": lambda model: model.selection == "cyclic",
    "ElasticNet": lambda model: model.selection == "cyclic",
    "SVC": lambda model: model.probability in (False, "deprecated"),
    "SVR": lambda model: True,
    "PCA": lambda model: model.svd_solver in ("full", "covariance_eigh"),
    # Without a random_state, LightGBM and XGBoost use fixed seeds of their own.
    "LGBMClassifier": lambda model: model.random_state is None,
    "LGBMRegressor": lambda model: model.random_state is None,
    "XGBClassifier": lambda model: model.random_state is None,
    "XGBRegressor": lambda model: model.random_state is None,
    "DummyClassifier": lambda model: model.strategy not in ("stratified", "uniform"),
}


@dataclass(frozen=True)
class Traits:
    own_code: bool
    """See `runs_own_code`."""
    read_only: bool
    """Known code that leaves dense input as it found it, and so needs no copy."""
    seeded: bool
    """Every `random_state` that matters is set. A clone copies a RandomState's state."""
    may_draw: bool
    """Its result may depend on the global random generators."""


def traits_of(estimator: Any) -> Traits:
    parts = _parts(estimator)
    read_only = bool(parts) and all(_package(p) in _READ_ONLY and _copies(p) for p in parts)
    seeded = not any(map(_lacks_seed, parts))
    own_code = any(map(_is_own, parts))
    may_draw = own_code or not seeded or any(map(_takes_seed, filter(_is_function, parts)))
    return Traits(own_code, read_only, seeded, may_draw)


def runs_own_code(estimator: Any) -> bool:
    """Tell whether a fit may depend on more than its settings and its rows.

    That is so for any code beyond scikit-learn, imbalanced-learn, LightGBM, XGBoost, CatBoost and
    cvledger, for a setting that names a file, and for a model that is already fitted. A list of
    estimators and dictionaries of parameters may be given too.
    """
    return any(map(_is_own, _parts(estimator)))


def is_read_only(estimator: Any) -> bool:
    return traits_of(estimator).read_only


def ignores_seed(estimator: Any) -> bool:
    """Whether the result is the same whatever random numbers the estimator draws."""
    rule = _IGNORES_SEED.get(type(estimator).__name__)
    return rule is not None and _package(estimator) in _READ_ONLY and rule(estimator)


def is_pipeline(estimator: Any) -> bool:
    """Whether this is scikit-learn's or imbalanced-learn's Pipeline; a subclass may do anything."""
    with_samplers = getattr(sys.modules.get("imblearn.pipeline"), "Pipeline", None)
    return type(estimator) in (Pipeline, with_samplers)


def is_skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step in ("passthrough", "drop"))


def leaves(estimator: Any) -> Iterator[Any]:
    """Yield the estimators inside pipelines, unions and column transformers, fitted or not."""
    if is_pipeline(estimator):
        inner = [step for _, step in estimator.steps]
    elif type(estimator) is FeatureUnion:
        inner = [step for _, step in estimator.transformer_list]
    elif type(estimator) is ColumnTransformer:
        unfitted = [*estimator.transformers, ("remainder", estimator.remainder)]
        inner = [entry[1] for entry in getattr(estimator, "transformers_", unfitted)]
    else:
        if not is_skipped(estimator):
            yield estimator
        return
    for step in inner:
        yield from leaves(step)


def transforms_as_it_fits(transformer: Any) -> bool:
    """Whether `fit_transform(X)` is by definition `fit(X).transform(X)`."""
    return all(
        getattr(type(leaf), "fit_transform", None) is TransformerMixin.fit_transform
        for leaf in leaves(transformer)
    )


def _parts(value: Any) -> list[Any]:
    """Return `value` and all that its settings hold at any depth, except scalars."""
    found: dict[int, Any] = {}
    waiting = [value]
    while waiting:
        part = waiting.pop()
        if type(part) not in SCALARS and id(part) not in found:
            found[id(part)] = part
            waiting.extend(_inside(part))
    return list(found.values())


def _inside(part: Any) -> Iterable[Any]:
    if isinstance(part, dict):
        return part.values()
    if isinstance(part, list | tuple | set | frozenset):
        return part
    if isinstance(part, np.ndarray):
        return part.ravel() if part.dtype == object else ()
    if isinstance(part, partial):
        return part.func, part.args, part.keywords
    if isinstance(part, np.vectorize):
        return [part.pyfunc]
    if isinstance(part, FunctionType) and "<locals>" in part.__qualname__:
        cells = part.__closure__ or () if _package(part) in _SELF_CONTAINED else ()
        return [cell.cell_contents for cell in cells]
    if isinstance(part, type) or _is_function(part):
        return ()
    if hasattr(part, "get_params"):
        return [part.get_params(deep=False)]
    return [getattr(part, "__dict__", None)] if _package(part) in _SELF_CONTAINED else ()


def _is_function(part: Any) -> bool:
    is_plain = isinstance(part, type) or is_library_ufunc(part)
    return not is_plain and (isinstance(part, np.ufunc) or hasattr(part, "__qualname__"))


def _package(part: Any) -> str:
    """Return the package that this value's code comes from, or "" if that is unknown."""
    if isinstance(part, MethodType):
        return ""  # It belongs to an object, which may be a fitted model.
    if type(part) is partial or is_library_ufunc(part):
        return "builtins"
    code = part if isinstance(part, type) or _is_function(part) else type(part)
    # A wrapper takes the __module__ of what it wraps, but keeps its globals.
    home = getattr(code, "__globals__", {}).get("__name__", "builtins").partition(".")[0]
    if home not in _READ_ONLY | _SELF_CONTAINED:
        return home
    return (getattr(code, "__module__", None) or "").partition(".")[0]


def _is_own(part: Any) -> bool:
    if type(part) is dict:
        return any(_names_file(name, value) for name, value in part.items())
    if _package(part) in _SELF_CONTAINED:
        is_opaque = not (hasattr(part, "__dict__") or isinstance(part, tuple))
        return is_opaque or type(part).__name__ == "FrozenEstimator"
    # Arrays and dtypes are data. A function such as np.load or pd.read_csv may read anything.
    return _package(part) not in CORE or _is_function(part)


def _names_file(setting: Any, value: Any) -> bool:
    """A vectoriser with `input="filename"` takes its rows for the names of files."""
    if not isinstance(value, str):
        return False
    takes_files = str(setting).rpartition("__")[2] == "input" and value != "content"
    # Path.is_file raises on a text that is too long for a name.
    return takes_files or os.path.isfile(value)  # noqa: PTH113


def _copies(part: Any) -> bool:
    """False for settings such as copy=False and inplace=True."""
    return not isinstance(part, dict) or not any(
        name.startswith(("copy", "inplace")) and value is (name == "inplace")
        for name, value in part.items()
        if isinstance(name, str)
    )


def _takes_seed(function: Any) -> bool:
    """True for `mutual_info_classif`, and false for `f_classif`, which draws nothing."""
    return (
        not isinstance(function, FunctionType) or "random_state" in signature(function).parameters
    )


def _lacks_seed(part: Any) -> bool:
    if hasattr(part, "get_params"):
        draws = not isinstance(part, type) and not ignores_seed(part)
    else:
        draws = hasattr(part, "get_n_splits") and getattr(part, "shuffle", True)
    seed = getattr(part, "random_state", 0) if draws else 0
    return seed is None or seed is np.random
