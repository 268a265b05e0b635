"""The user's own scorers: `make_scorer` objects and plain functions `f(y_true, y_pred)`."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

import numpy as np

from cvledger.core.errors import UserError
from cvledger.core.predictions import Output
from cvledger.metrics import probing
from cvledger.metrics.catalog import Basis, MetricSpec
from cvledger.metrics.kernels import Called, UnscorableError, is_from_sklearn

_OUTPUT_OF: dict[str, Output] = {
    "predict": "label",
    "predict_proba": "proba",
    "decision_function": "score",
}


def is_scorer(candidate: Any) -> bool:
    return hasattr(candidate, "_score_func")


def builtin_name(function: Any) -> str | None:
    """Return the name of the plainest scikit-learn scorer that is made from this function."""
    from sklearn.metrics import get_scorer, get_scorer_names

    if not is_from_sklearn(function):
        return None
    names = [name for name in get_scorer_names() if get_scorer(name)._score_func is function]
    return min(names, key=len, default=None)


def from_scorer(scorer: Any, name: str, n_classes: int) -> MetricSpec:
    """Take a `make_scorer` object as it is declared."""
    methods = [str(method) for method in np.atleast_1d(scorer._response_method)]
    if unknown := [method for method in methods if method not in _OUTPUT_OF]:
        raise UserError(
            f"The metric '{name}' needs {unknown[0]}, which is not stored. "
            f"Set its response_method to one of: {', '.join(_OUTPUT_OF)}."
        )
    if not n_classes and "predict" not in methods:
        raise UserError(f"The metric '{name}' needs {methods[0]}, so it does not suit regression.")
    reads = _reads([_OUTPUT_OF[method] for method in methods], n_classes)
    kernel = Called(scorer._score_func, dict(scorer._kwargs), scorer._sign, n_classes)
    if reads[0] == "label":
        kernel = replace(kernel, on_labels=True)
    elif n_classes == 2 and scorer._get_pos_label() == 0:
        kernel = replace(kernel, flip_around=0.0 if methods == ["decision_function"] else 0.5)
    return _spec(name, kernel, reads)


def check_scorer(spec: MetricSpec, name: str) -> None:
    """Refuse a `make_scorer` object whose declaration plainly contradicts its function."""
    kernel = spec.kernel
    assert isinstance(kernel, Called)
    if kernel.on_labels:
        as_given = partial(_try, replace(kernel, on_labels=False))
        hint = _hint(kernel.function) if is_from_sklearn(kernel.function) else None
        if (wanted := probing.wanted_output(as_given, kernel.n_classes, hint=hint)) != "label":
            method = (
                ("decision_function", "predict_proba") if wanted == "score" else "predict_proba"
            )
            raise UserError(
                f"The metric '{name}' is made for probabilities or scores, but would be given "
                f"predicted labels. Add response_method={method!r} to its make_scorer call. "
                "If labels are meant, round the predictions inside the function."
            )
    if probing.direction(partial(_try, kernel), kernel.n_classes, spec.reads[0]) < 0:
        raise UserError(
            f"The metric '{name}' rates poor predictions above perfect ones, so the worst "
            f"candidate would win. Set greater_is_better={spec.is_loss} in its make_scorer call."
        )


def from_function(function: Callable[..., float], name: str, n_classes: int) -> MetricSpec:
    """Find by trial which output a plain function wants, and whether it is a loss."""
    kernel = Called(function, {}, 1, n_classes)
    score = partial(_try, kernel)
    output = probing.wanted_output(score, n_classes, hint=_hint(function))
    if sign := probing.direction(score, n_classes, output):
        return _spec(name, replace(kernel, sign=sign, on_labels=output == "label"), (output,))
    try:
        y, labels = probing.example(n_classes)
        kernel.scores(y, labels[None], None)
    except UnscorableError as error:
        raise UserError(
            f"The metric '{name}' failed on made-up predictions: {error}. Give a function "
            "f(y_true, y_pred) that returns one number, or wrap one in sklearn.metrics.make_scorer."
            + " Of two classes it gets one column: the label, or the probability of class 1."
            * (n_classes == 2)
        ) from error
    raise UserError(
        f"The metric '{name}' does not rate perfect predictions clearly above or below poor ones, "
        "so its direction is unknown. Wrap it in sklearn.metrics.make_scorer, and state "
        "greater_is_better and response_method."
        + " It gets classes as the codes 0, 1, ..., not by their names."
        * bool(n_classes)
    )


def _spec(name: str, kernel: Called, reads: tuple[Output, ...]) -> MetricSpec:
    title = name.rpartition(".")[2].replace("_", " ")
    basis: Basis = "classes" if kernel.n_classes else "set"
    return MetricSpec(title, kernel, reads, basis, (-inf, inf), is_loss=kernel.sign < 0)


def _reads(outputs: list[Output], n_classes: int) -> tuple[Output, ...]:
    """Drop the fallbacks that cannot be reached, or cannot be stored beside the first choice."""
    if not n_classes or outputs[0] == "label":
        return ("label",)
    reads: list[Output] = []
    for output in outputs:
        covered = output in reads or "label" in reads or (output == "proba" and "score" in reads)
        # With over two classes, labels have another shape than scores.
        if not covered and (output != "label" or n_classes == 2):
            reads.append(output)
    return tuple(reads)


def _try(kernel: Called, y: np.ndarray, output: np.ndarray) -> float:
    try:
        return float(kernel.scores(y, output[None], None)[0])
    except UnscorableError:
        return np.nan


def _hint(function: Callable[..., float]) -> Output | None:
    """Read the second parameter's name, as in scikit-learn: y_proba, y_score or pred_decision."""
    try:
        second = list(inspect.signature(function).parameters)[1].lower()
    except (TypeError, ValueError, IndexError):
        return None
    if second == "pred_decision":
        return "score"
    return "proba" if "prob" in second or "score" in second else None
