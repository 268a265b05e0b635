"""Rules that turn the scores of two classes into decisions."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from cvledger.core.errors import UserError
from cvledger.core.predictions import Output
from cvledger.metrics.kernels import Counted
from cvledger.metrics.metric import Metric, UntrustedMetricError, batches, get_metric

IMBALANCED = 0.25
"""Below this share of the rarer class, an estimator's own cutoff tends to ignore that class."""

CALLED_CUTS = 64
"""Cuts tried for a metric that costs a call each."""

_FORMS = 'Give a probability such as 0.3, a metric on labels such as f1, or a share as "top 5%".'


@dataclass(frozen=True)
class Rule:
    """A fixed `number`, a top `share`, or the best for a `metric`. Exactly one of them is set."""

    text: str
    number: float | None = None
    share: float | None = None
    metric: Metric | None = None

    @property
    def reads(self) -> tuple[Output, ...]:
        """The outputs that it can cut, in order of preference. A fixed number is a probability."""
        return ("proba", "score") if self.number is None else ("proba",)

    def choose(self, y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None = None) -> float:
        """Return the threshold: rows with `score >= threshold` are flagged.

        A chosen threshold flags at least one of these rows, and lies midway between two scores.
        """
        if self.number is not None:
            return self.number
        y, scores = np.asarray(y), np.asarray(scores)
        order = np.argsort(scores)[::-1]
        ranked = scores[order]
        weights = np.ones(len(y)) if weight is None else np.asarray(weight, dtype=float)[order]
        ends = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
        flagged, tp = weights.cumsum()[ends], (weights * y[order]).cumsum()[ends]
        if self.share is not None:
            cut = np.abs(flagged - self.share * flagged[-1]).argmin()
        else:
            # Flagging one more negative row helps no metric, so cuts end on a positive one.
            cuts = np.flatnonzero(np.diff(tp, prepend=0) > 0) if tp[-1] else np.array([0])
            assert self.metric is not None
            if isinstance(self.metric.kernel, Counted):
                counts = two_classes(tp[cuts], (flagged - tp)[cuts], tp[-1], flagged[-1])
                values = self.metric.kernel.formula(*counts)
            else:
                cuts = thinned(cuts, CALLED_CUTS)
                levels = ranked[ends[cuts], None]
                values = np.concatenate(
                    [
                        self.metric.many(y, scores >= levels[batch], weight, strict=True)
                        for batch in batches(len(cuts), len(y))
                    ]
                )
            cut = cuts[first_best(values)]
        return _between(ranked[ends[cut]], ranked[min(ends[cut] + 1, len(y) - 1)])


def _between(upper: np.generic, lower: np.generic) -> float:
    """The midpoint, if the scores' own precision can tell it from the lower score."""
    middle = (float(upper) + float(lower)) / 2
    return middle if np.asarray(middle, dtype=upper.dtype) > lower else float(upper)


def first_best(values: np.ndarray) -> np.ndarray:
    """The first of the best along the first axis, where rounding errors make no difference."""
    values = np.where(np.isnan(values), -np.inf, values)
    best = values.max(axis=0)
    return (values >= best - 1e-12 * np.abs(best)).argmax(axis=0)


def thinned(values: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` of the values, evenly spaced, with the first and the last."""
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)]


def two_classes(
    tp: np.ndarray, fp: np.ndarray, positives: np.ndarray, total: np.ndarray
) -> list[np.ndarray]:
    """Return the arguments of a `confusion` formula."""
    flagged = tp + fp
    actual = np.stack([total - positives, positives])
    return [
        np.stack([total - positives - fp, tp]),
        np.stack([np.maximum(total - flagged, 0), flagged]),
        actual[:, None],
    ]


def parse_rule(setting: float | str, *, trusted: Collection[str] = ()) -> Rule:
    """Read `decision.threshold`. `trusted` is as for `get_metric`."""
    text = str(setting).strip()
    if top := re.fullmatch(r"top\s*(\d*\.?\d+)\s*%", text, flags=re.IGNORECASE):
        if not 0 < float(top[1]) < 100:
            raise UserError(f"decision.threshold is '{text}'. Give a share between 0% and 100%.")
        return Rule(f"top {float(top[1]):g}%", share=float(top[1]) / 100)
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text):
        if not 0 < float(text) < 1:
            raise UserError(f"decision.threshold is {text}, not between 0 and 1. {_FORMS}")
        return Rule(text, number=float(text))
    try:
        metric = get_metric(text, n_classes=2, trusted=trusted)
    except UntrustedMetricError:
        raise
    except UserError as error:
        raise UserError(f"decision.threshold is '{text}'. {_FORMS} {error}") from error
    if metric.needs != "label":
        raise UserError(
            f"decision.threshold is '{text}', which reads probabilities or scores, so no "
            f"threshold changes it. {_FORMS}"
        )
    return Rule(text, metric=metric)


def auto_rule(y: np.ndarray, metric: Metric, weight: np.ndarray | None = None) -> Rule | None:
    """Return the default rule: None, for the estimator's own labels, unless a class is rare.

    The threshold then serves the search's metric, if that metric minds both kinds of mistake in
    the rare class. Accuracy and precision would flag almost nobody, and recall everybody.
    """
    if metric.n_classes != 2:
        return None
    share = np.average(y, weights=weight)
    if IMBALANCED <= share <= 1 - IMBALANCED:
        return None
    two_sided = ["balanced_accuracy", "matthews_corrcoef"]
    two_sided += ["f1_macro", "jaccard_macro", "recall_macro"]
    if share < IMBALANCED:
        two_sided += ["f1", "jaccard"]
    is_custom = not isinstance(metric.kernel, Counted) and metric.bounds == (-np.inf, np.inf)
    if metric.needs == "label" and (is_custom or metric.name in two_sided):
        return Rule(metric.name, metric=metric)
    return parse_rule("f1" if share < IMBALANCED else "balanced_accuracy")
