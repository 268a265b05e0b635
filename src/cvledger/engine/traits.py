"""What is known about an estimator before it is fitted. In doubt, each answer is no."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from cvledger.engine.fingerprint import CORE

_KNOWN = CORE | {"copyreg", "cvledger", "lightgbm"}
_IGNORES_SEED: dict[str, Callable[[Any], bool]] = {
    "LogisticRegression": lambda model: model.solver not in ("sag", "saga", "liblinear"),
    "Ridge": lambda model: model.solver not in ("sag", "saga"),
    "RidgeClassifier": lambda model: model.solver not in ("sag", "saga"),
    "Lasso": lambda model: model.selection == "cyclic",
    "ElasticNet": lambda model: model.selection == "cyclic",
    "SVC": lambda model: model.probability in (False, "deprecated"),
    "SVR": lambda model: True,
    "PCA": lambda model: model.svd_solver in ("full", "covariance_eigh"),
    # Without a random_state, LightGBM uses fixed seeds of its own.
    "LGBMClassifier": lambda model: model.random_state is None,
    "LGBMRegressor": lambda model: model.random_state is None,
    "DummyClassifier": lambda model: model.strategy not in ("stratified", "uniform"),
}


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


def is_core(modules: Iterable[str]) -> bool:
    """Whether all this code is scikit-learn's, its dependencies', LightGBM's or ours."""
    return all(module.partition(".")[0] in _KNOWN for module in modules)


def asks_for_no_copy(estimator: Any) -> bool:
    return any(
        name.startswith(("copy", "inplace")) and value is (name == "inplace")
        for settings in _nested(estimator)
        if isinstance(settings, dict)
        for name, value in settings.items()
        if isinstance(name, str)
    )


def ignores_seed(estimator: Any) -> bool:
    """Whether the result is the same whatever random numbers the estimator draws."""
    kind = type(estimator)
    rule = _IGNORES_SEED.get(kind.__name__) if is_core([kind.__module__]) else None
    return rule is not None and rule(estimator)


def is_seeded(estimator: Any) -> bool:
    """Whether every `random_state` that matters is set. A clone copies a RandomState's state."""
    return not any(
        getattr(part, "random_state", 0) is None or getattr(part, "random_state", 0) is np.random
        for part in _nested(estimator)
        if hasattr(part, "get_params") and not ignores_seed(part)
    )


def functions(estimator: Any) -> list[Any]:
    """Return the functions and classes among the parameters, at any depth."""
    return [
        value
        for settings in _nested(estimator)
        if isinstance(settings, dict)
        for value in settings.values()
        if callable(value)
    ]


def is_read_only(estimator: Any) -> bool:
    """Whether this is known code that leaves dense input as it found it."""
    code = [type(part) for part in _nested(estimator) if not isinstance(part, dict)]
    modules = [getattr(one, "__module__", None) or "" for one in code + functions(estimator)]
    return bool(code) and is_core(modules) and not asks_for_no_copy(estimator)


def transforms_as_it_fits(transformer: Any) -> bool:
    """Whether `fit_transform(X)` is by definition `fit(X).transform(X)`."""
    return all(
        getattr(type(leaf), "fit_transform", None) is TransformerMixin.fit_transform
        for leaf in leaves(transformer)
    )


def _nested(value: Any) -> Iterator[Any]:
    """Yield the estimators and the dictionaries of settings at any depth."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _nested(item)
    elif isinstance(value, dict):
        yield value
        yield from _nested(list(value.values()))
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        yield from _nested(value.get_params(deep=False))
