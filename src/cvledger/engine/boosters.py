"""What LightGBM, XGBoost, CatBoost and HistGradientBoosting each need when they are fitted."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import cpu_count
from sklearn.utils import _safe_indexing
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from cvledger.engine.executors.worker import thread_limit

_LIBRARIES = ("lightgbm", "xgboost", "catboost")
_HISTOGRAM = "sklearn.ensemble._hist_gradient_boosting"
_LIGHTGBM_PATIENCE = (
    "early_stopping_round",
    "early_stopping_rounds",
    "early_stopping",
    "n_iter_no_change",
)
_CATBOOST_PATIENCE = ("early_stopping_rounds", "od_wait", "od_type", "od_pval", "use_best_model")
_DEFAULT_SIZE = 0.1
_AUTO_STOPS_ABOVE = 10_000
"""The rows above which HistGradientBoosting's `early_stopping="auto"` is on."""


class Sample(NamedTuple):
    X: Any
    y: Any
    weight: np.ndarray | None = None


def library_of(model: Any) -> str | None:
    """Name the library whose `fit` a booster has. A subclass with its own `fit` is left to that."""
    module = getattr(getattr(type(model), "fit", None), "__module__", None) or ""
    if module.startswith(_HISTOGRAM):
        return "sklearn"
    return top if (top := module.partition(".")[0]) in _LIBRARIES else None


def stopping_size(model: Any, n_rows: int, setting: float | None) -> float | None:
    """Return the share or the number of rows that the model needs to stop on, if it needs any.

    `setting` is search.stopping_size. Without it, only models that would otherwise fail get rows.
    """
    if (library := library_of(model)) is None:
        return None
    params = model.get_params(deep=False)
    if library == "lightgbm":
        stops = any((params.get(name) or 0) > 0 for name in _LIGHTGBM_PATIENCE)
        return (setting or _DEFAULT_SIZE) if stops else None
    if library == "xgboost":
        callbacks = [type(callback).__name__ for callback in params.get("callbacks") or ()]
        stops = params.get("early_stopping_rounds") or "EarlyStopping" in callbacks
        return (setting or _DEFAULT_SIZE) if stops else None
    if library == "catboost":
        return setting if any(map(params.get, _CATBOOST_PATIENCE)) else None
    asked = params["early_stopping"]
    stops = n_rows > _AUTO_STOPS_ABOVE if asked == "auto" else asked is True
    can_be_given = setting and has_fit_parameter(model, "X_val")
    return params["validation_fraction"] if stops and can_be_given else None


def fit_booster(model: Any, fit: Sample, stop: Sample | None) -> None:
    """Fit quietly, with columns of the type `category` as categories, and stop early on `stop`."""
    if stop is not None:
        stop = _with_class_weights(model, fit, stop)
    fitters = {"lightgbm": _lightgbm, "xgboost": _xgboost, "catboost": _catboost}
    fitters.get(str(library_of(model)), _histogram)(model, fit, stop)


def limit_catboost(estimator: Any) -> None:
    """Hold each CatBoost inside an unfitted estimator to this thread's share of the cores.

    It heeds no limit from outside, as the other libraries do. A number that the user gave stays.
    """
    if (threads := thread_limit()) >= cpu_count():
        return
    for part in (estimator, *estimator.get_params(deep=True).values()):
        if library_of(part) == "catboost" and "thread_count" not in part.get_params():
            part.set_params(thread_count=threads)


def _lightgbm(model: Any, fit: Sample, stop: Sample | None) -> None:
    _set_unless(model, ("verbosity",), verbose=-1)
    options: dict[str, Any] = {}
    if stop is not None:
        options = {"eval_sample_weight": None if stop.weight is None else [stop.weight]}
        if not has_fit_parameter(model, "eval_X"):  # Before LightGBM 4.7.
            options |= {"eval_set": [(stop.X, stop.y)]}
        else:  # It renumbers the classes of `y` from 0, but not those of `eval_y`.
            is_classifier = hasattr(model, "predict_proba")
            labels = np.searchsorted(np.unique(fit.y), stop.y) if is_classifier else stop.y
            options |= {"eval_X": stop.X, "eval_y": labels}
    model.fit(fit.X, fit.y, sample_weight=fit.weight, **options)


def _xgboost(model: Any, fit: Sample, stop: Sample | None) -> None:
    if _categories(fit.X):
        model.set_params(enable_categorical=True)
    if hasattr(model, "predict_proba"):
        fit = _with_every_class(fit)
    options: dict[str, Any] = {}
    if stop is not None:
        weights = None if stop.weight is None else [stop.weight]
        options = {"eval_set": [(stop.X, stop.y)], "sample_weight_eval_set": weights}
    model.fit(fit.X, fit.y, sample_weight=fit.weight, verbose=False, **options)


def _catboost(model: Any, fit: Sample, stop: Sample | None) -> None:
    from catboost import Pool

    _set_unless(model, ("silent", "logging_level", "verbose_eval"), verbose=False)
    _set_unless(model, ("train_dir", "save_snapshot"), allow_writing_files=False)
    params = model.get_params()
    kinds = {f"{kind}_features": None for kind in ("cat", "text", "embedding")}
    columns = {name: list(params.get(name, ())) or None for name in kinds}
    columns["cat_features"] = columns["cat_features"] or _categories(fit.X) or None
    watched, threads = None, params.get("thread_count", -1)
    if stop is not None:
        watched = Pool(stop.X, stop.y, weight=stop.weight, thread_count=threads, **columns)
    model.fit(fit.X, fit.y, sample_weight=fit.weight, eval_set=watched, **columns)


def _histogram(model: Any, fit: Sample, stop: Sample | None) -> None:
    options: dict[str, Any] = {}
    if stop is not None:
        model.set_params(early_stopping=True)  # "auto" would go by the rows that are left.
        options = {"X_val": stop.X, "y_val": stop.y, "sample_weight_val": stop.weight}
    model.fit(fit.X, fit.y, sample_weight=fit.weight, **options)


def _set_unless(model: Any, synonyms: tuple[str, ...], **default: Any) -> None:
    if model.get_params().keys().isdisjoint([*synonyms, *default]):
        model.set_params(**default)


def _categories(X: Any) -> list[Any]:
    types = X.dtypes.items() if isinstance(X, pd.DataFrame) else ()
    return [name for name, dtype in types if isinstance(dtype, pd.CategoricalDtype)]


def _with_class_weights(model: Any, fit: Sample, stop: Sample) -> Sample:
    """Weigh the classes as the fit does. Otherwise the first rounds would look like a decline."""
    if (class_weight := getattr(model, "class_weight", None)) is None:
        return stop
    classes, first = np.unique(fit.y, return_index=True)
    by_class = compute_sample_weight(class_weight, fit.y)[first]
    weight = by_class[np.searchsorted(classes, stop.y)]
    return stop._replace(weight=weight if stop.weight is None else weight * stop.weight)


def _with_every_class(fit: Sample) -> Sample:
    """XGBoost refuses a gap in the class codes, so each absent class gets a row of no weight."""
    absent = np.setdiff1d(np.arange(np.max(fit.y)), fit.y)
    if not len(absent):
        return fit
    n, zeros = len(fit.y), np.zeros(len(absent), np.int64)
    weight = np.ones(n) if fit.weight is None else fit.weight
    X = _safe_indexing(fit.X, np.concatenate([np.arange(n), zeros]))
    return Sample(X, np.concatenate([fit.y, absent]), np.concatenate([weight, zeros]))
