"""Scorers as functions of stored predictions."""

import pkgutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cvledger.core.errors import UserError, suggest
from cvledger.core.predictions import Output
from cvledger.metrics import catalog, custom
from cvledger.metrics.kernels import Called, Counted, Kernel, UnscorableError

CELLS = 250_000
"""Predictions handled in one step: enough for NumPy to pay off, few enough to stay in cache."""


def batches(tries: int, cells_each: int) -> Iterator[slice]:
    """Cut the tries into runs of about `CELLS` cells."""
    step = max(1, CELLS // max(1, cells_each))
    return (slice(start, start + step) for start in range(0, tries, step))


_SHORT_NAMES = {
    "rmse": "neg_root_mean_squared_error",
    "mse": "neg_mean_squared_error",
    "mae": "neg_mean_absolute_error",
    "mape": "neg_mean_absolute_percentage_error",
    "auc": "roc_auc",
    "mcc": "matthews_corrcoef",
}


class UntrustedMetricError(UserError):
    """A metric's name would import code that the project's own settings do not name."""


@dataclass(frozen=True)
class Metric:
    """A scorer, with scikit-learn's sign: higher is better. People see a loss as positive.

    `reads` lists the outputs that it can score, in order of preference.
    """

    name: str
    reads: tuple[Output, ...]
    title: str
    is_loss: bool
    n_classes: int
    basis: catalog.Basis
    bounds: tuple[float, float]
    kernel: Kernel = field(repr=False, compare=False)

    @property
    def needs(self) -> Output:
        """The output that it prefers. If that is `label`, it reads no other."""
        return self.reads[0]

    @property
    def vectorised(self) -> bool:
        return not isinstance(self.kernel, Called)

    def __call__(
        self,
        y: np.ndarray,
        output: np.ndarray,
        weight: np.ndarray | None = None,
        *,
        strict: bool = False,
    ) -> float:
        return float(self.many(y, np.asarray(output)[None], weight, strict=strict)[0])

    def many(
        self,
        y: np.ndarray,
        outputs: np.ndarray,
        weight: np.ndarray | None = None,
        *,
        strict: bool = False,
    ) -> np.ndarray:
        """Score each try of `outputs`, or give NaN where the metric cannot be computed.

        That is so for invalid predictions, for rows that lack a class which the metric needs, and
        where a scoring function fails. With `strict`, a function that fails on every try raises
        `UnscorableError` instead, which gives the cause.
        """
        y, outputs = np.asarray(y), np.asarray(outputs)
        weight = None if weight is None else np.asarray(weight, dtype=float)
        scores = np.full(len(outputs), np.nan)
        if not self._defined_on(y if weight is None else y[weight > 0]):
            return scores
        valid = np.flatnonzero(self.valid(outputs))
        cells = int(np.prod(outputs.shape[1:])) if self.vectorised else 0
        try:
            with np.errstate(all="ignore"):
                for batch in batches(len(valid), cells):
                    scores[valid[batch]] = self.kernel.scores(y, outputs[valid[batch]], weight)
        except UnscorableError:
            if strict:
                raise
        return np.clip(scores, *self.bounds)

    def _defined_on(self, y: np.ndarray) -> bool:
        """scikit-learn scores 0 for an F1 or an MCC without positives, which reads as a failure."""
        if not (len(y) and self.vectorised):
            return len(y) > 0
        if self.basis == "positives":
            return bool(y.any())
        return self.basis != "classes" or y.min() != y.max()

    def valid(self, outputs: np.ndarray) -> np.ndarray:
        """Tell for each try whether its predictions are all finite, or all class codes."""
        fine = np.isfinite(outputs)
        if isinstance(self.kernel, Counted):
            fine &= (outputs >= 0) & (outputs < self.n_classes)
        return fine.all(axis=tuple(range(1, outputs.ndim)))

    def shown(self, score: float) -> float:
        return 0.0 - score if self.is_loss else score

    def needs_pooling(self, y_of_each_fold: Sequence[np.ndarray]) -> bool:
        """Tell whether some fold is too small for this metric to mean anything on it."""
        if len(y_of_each_fold) < 2:
            return False
        if self.basis == "rows" and (self.vectorised or not self.n_classes):
            return False
        if not self.n_classes:
            return any(len(y) < 3 for y in y_of_each_fold)
        classes = 2 if self.needs == "label" else self.n_classes
        return any(len(np.unique(y)) < classes for y in y_of_each_fold)


def default_metric(n_classes: int) -> str:
    """Return the scorer that ranks candidates unless the user names one."""
    return {0: "neg_root_mean_squared_error", 2: "roc_auc"}.get(n_classes, "balanced_accuracy")


def get_metric(scorer: Any, *, n_classes: int, trusted: Collection[str] = ()) -> Metric:
    """Return the metric for a scorer's name, a `make_scorer` object or a plain function.

    `module.attribute` names an object or a function. Importing it runs code, so it must be among
    `trusted`: the names in the project's own settings (`config.objects.scorer_modules`), and never
    a name read from the ledger. Any other raises `UntrustedMetricError`.

    A function of scikit-learn acts as its scorer, and takes that scorer's name. Any other function
    is tried, to find its direction and its output. An object that is named is refused if a trial
    contradicts it; one that is passed itself is taken as declared, as GridSearchCV takes it.
    """
    if isinstance(scorer, str) and "." not in scorer:
        return _metric(scorer, _builtin(scorer, n_classes), n_classes)
    path = scorer if isinstance(scorer, str) else None
    scorer = _imported(path, trusted) if path else scorer
    name = path or str(getattr(getattr(scorer, "_score_func", scorer), "__name__", "score"))
    if custom.is_scorer(scorer):
        spec = custom.from_scorer(scorer, name, n_classes)
        if path:
            custom.check_scorer(spec, name)
    elif builtin := custom.builtin_name(scorer):
        return get_metric(builtin, n_classes=n_classes)
    else:
        spec = custom.from_function(scorer, name, n_classes)
    return _metric(name, spec, n_classes)


def _metric(name: str, spec: catalog.MetricSpec, n_classes: int) -> Metric:
    return Metric(name=name, n_classes=n_classes, **vars(spec))


def _builtin(name: str, n_classes: int) -> catalog.MetricSpec:
    """Return one of scikit-learn's scorers, or explain why the name does not work."""
    suitable = catalog.classification(n_classes) if n_classes else catalog.regression()
    if name in suitable and suitable[name].kernel:
        return suitable[name]
    from sklearn.metrics import get_scorer, get_scorer_names

    if name not in get_scorer_names():
        loss = _SHORT_NAMES.get(name.casefold(), f"neg_{name}")
        hint = f"Did you mean '{loss}'?" if loss in suitable else suggest(name, suitable)
        raise UserError(f"The metric '{name}' is unknown. {hint}")
    scorer = get_scorer(name)
    if name in suitable:
        return replace(suitable[name], kernel=custom.from_scorer(scorer, name, n_classes).kernel)
    if n_classes and ".cluster." in scorer._score_func.__module__:
        return custom.from_scorer(scorer, name, n_classes)
    stem = name.removesuffix("_samples")
    variants = [other for other in suitable if other.startswith(stem)]
    task = f"a target with {n_classes} classes" if n_classes else "regression"
    choices = ", ".join(variants or suitable)
    raise UserError(f"The metric '{name}' does not suit {task}. Choose from: {choices}.")


def _imported(path: str, trusted: Collection[str]) -> Any:
    from sklearn import metrics

    module, _, attribute = path.rpartition(".")
    if module == "sklearn.metrics" and attribute in metrics.__all__:
        return getattr(metrics, attribute)
    if path not in set(trusted):
        raise UntrustedMetricError(
            f"The metric '{path}' is code that this project's settings do not name, so it is not "
            f"imported. If you trust it, add it to search.also."
        )
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:
        raise UserError(
            f"The metric '{path}' cannot be imported: {error}. Give module.attribute, naming a "
            "make_scorer object or a function f(y_true, y_pred)."
        ) from error
