"""What is known about each of scikit-learn's scorers, without importing it."""

from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Literal

from cvledger.core.predictions import Output
from cvledger.metrics import confusion, losses, ranking
from cvledger.metrics.kernels import Counted, Kernel, Smooth

Basis = Literal["rows", "set", "classes", "positives"]
"""What a score rests on: a mean over `rows`; the `set` of rows as a whole; each of the `classes`
in turn, so mostly the rarest; or the `positives`."""


@dataclass(frozen=True)
class MetricSpec:
    """A `Metric` but for its name and task. Without a `kernel`, scikit-learn computes it."""

    title: str
    kernel: Kernel | None
    reads: tuple[Output, ...] = ("label",)
    basis: Basis = "set"
    bounds: tuple[float, float] = (0, 1)
    is_loss: bool = False


def _loss(title: str, kernel: Kernel | None = None, basis: Basis = "set") -> MetricSpec:
    return MetricSpec(title, kernel, basis=basis, bounds=(-inf, 0), is_loss=True)


def _mean_loss(title: str, loss: losses.Loss) -> MetricSpec:
    return _loss(title, Smooth(partial(losses.mean, loss)), "rows")


def _root_loss(title: str, loss: losses.Loss) -> MetricSpec:
    return _loss(title, Smooth(partial(losses.root_mean, loss)))


def regression() -> dict[str, MetricSpec]:
    return {
        "r2": MetricSpec("R²", Smooth(losses.r2), bounds=(-inf, 1)),
        "explained_variance": MetricSpec(
            "explained variance", Smooth(losses.explained_variance), bounds=(-inf, 1)
        ),
        "d2_absolute_error_score": MetricSpec("D² of absolute error", None, bounds=(-inf, 1)),
        "neg_mean_squared_error": _mean_loss("MSE", losses.squared_error),
        "neg_mean_absolute_error": _mean_loss("MAE", losses.absolute_error),
        "neg_mean_absolute_percentage_error": _mean_loss("MAPE", losses.percentage_error),
        "neg_mean_squared_log_error": _mean_loss("MSLE", losses.squared_log_error),
        "neg_root_mean_squared_error": _root_loss("RMSE", losses.squared_error),
        "neg_root_mean_squared_log_error": _root_loss("RMSLE", losses.squared_log_error),
        "neg_median_absolute_error": _loss("median absolute error"),
        "neg_max_error": _loss("largest error"),
        "neg_mean_poisson_deviance": _loss("Poisson deviance", basis="rows"),
        "neg_mean_gamma_deviance": _loss("gamma deviance", basis="rows"),
    }


def classification(n_classes: int) -> dict[str, MetricSpec]:
    """The scorers that suit this number of classes, those for clusterings aside."""

    def counted(title: str, formula: confusion.Formula, basis: Basis) -> MetricSpec:
        return MetricSpec(title, Counted(formula, n_classes), basis=basis)

    brier = _mean_loss("Brier score", losses.brier)
    precision = partial(ranking.one_vs_rest, ranking.average_precision, False)
    specs = {
        "accuracy": counted("accuracy", confusion.accuracy, "rows"),
        "balanced_accuracy": counted("balanced accuracy", confusion.balanced_accuracy, "classes"),
        "matthews_corrcoef": replace(counted("MCC", confusion.matthews, "classes"), bounds=(-1, 1)),
        "average_precision": MetricSpec(
            "average precision",
            Smooth(precision),
            ("score",),
            "positives" if n_classes == 2 else "classes",
        ),
        "neg_log_loss": replace(_mean_loss("log loss", losses.log_loss), reads=("proba",)),
        "neg_brier_score": replace(
            brier, reads=("proba",), bounds=(-1 if n_classes == 2 else -2, 0)
        ),
        "d2_log_loss_score": MetricSpec("D² of log loss", None, ("proba",), "classes", (-inf, 1)),
        "d2_brier_score": MetricSpec("D² of Brier score", None, ("proba",), "classes", (-inf, 1)),
        "top_k_accuracy": MetricSpec("top-2 accuracy", None, ("score",), "rows"),
    }
    for suffix, weighted in (("", False), ("_weighted", True)):
        for name, title, pairs in (
            ("ovr", "one vs rest", partial(ranking.one_vs_rest, ranking.roc_auc, weighted)),
            ("ovo", "one vs one", partial(ranking.one_vs_one, weighted)),
        ):
            title = f"{'weighted ' * weighted}ROC AUC ({title})"
            specs[f"roc_auc_{name}{suffix}"] = MetricSpec(
                title, Smooth(pairs), ("proba",), "classes"
            )
    averages: dict[str, Basis] = {"macro": "classes", "micro": "rows", "weighted": "set"}
    for name, title, formula in (
        ("f1", "F1", confusion.f_beta),
        ("precision", "precision", confusion.precision),
        ("recall", "recall", confusion.recall),
        ("jaccard", "Jaccard index", confusion.jaccard),
    ):
        for average, basis in averages.items():
            combined = partial(confusion.averaged, formula, average)
            if (name, average) == ("jaccard", "micro"):
                basis = "set"  # The other micro averages equal accuracy; this one is a / (2 - a).
            specs[f"{name}_{average}"] = counted(f"{average} {title}", combined, basis)
        if n_classes == 2:
            binary = partial(confusion.averaged, formula, "binary")
            specs[name] = counted(title, binary, "positives")
    if n_classes == 2:
        specs |= {
            "roc_auc": MetricSpec("ROC AUC", Smooth(ranking.roc_auc), ("score",), "classes"),
            "positive_likelihood_ratio": MetricSpec("LR+", None, ("label",), "classes", (0, inf)),
            "neg_negative_likelihood_ratio": _loss("LR-", basis="classes"),
        }
    return specs
