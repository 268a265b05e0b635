"""Judging candidates by the decisions that they would ship with."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cvledger.config.schema import DecisionConfig
from cvledger.core.errors import UserError
from cvledger.core.predictions import apply_threshold
from cvledger.data.table import Table
from cvledger.engine.evaluator import SearchResult
from cvledger.engine.scores import score_predictions
from cvledger.metrics.metric import Metric
from cvledger.metrics.threshold import Rule, auto_rule, parse_rule


def rule_for(config: DecisionConfig, train: Table, metric: Metric) -> Rule | None:
    if config.threshold is None:
        return None
    if config.threshold == "auto":
        return auto_rule(train.y, metric, train.weight)
    if train.schema.n_classes != 2:
        raise UserError(
            f"decision.threshold is {config.threshold}, which needs a target of two classes. "
            "Set it to auto."
        )
    return parse_rule(config.threshold, trusted=[str(config.threshold)])


def at_thresholds(
    result: SearchResult, rule: Rule, metrics: Sequence[Metric], train: Table, *, insist: bool
) -> tuple[SearchResult, list[float | None]]:
    """Give each candidate its threshold, and score the metrics on labels again at it.

    A candidate that offers nothing to compare fails if `insist`, and else keeps its own labels.
    """
    y = train.y[result.predictions.row]
    weight = None if train.weight is None else train.weight[result.predictions.row]
    usable = [name for name in ("proba", "score") if name in result.predictions.outputs]
    usable = [name for name in usable if name == "proba" or rule.number is None]
    thresholds: list[float | None] = [None] * len(result.errors)
    errors = list(result.errors)
    labels = result.predictions.outputs["label"].copy()
    for number in np.flatnonzero(result.predictions.has["label"]):
        offered = {
            k: result.predictions.outputs[k][number]
            for k in usable
            if result.predictions.has[k][number]
        }
        if offered:
            thresholds[number] = rule.choose(y, next(iter(offered.values())), weight)
            labels[number] = apply_threshold(offered, thresholds[number])["label"]  # type: ignore[arg-type]
        elif insist:
            errors[number] = f"It gives no probabilities for decision.threshold={rule.text}."

    moved = replace(result.predictions, outputs=result.predictions.outputs | {"label": labels})
    scores = score_predictions(moved, metrics, train.y, train.weight, errors)
    # Train scores on labels are of the estimator's own labels.
    kept = {m.name: result.train_scores[m.name] for m in metrics if "label" not in m.reads}
    scores = replace(scores, warnings=result.warnings)
    return replace(result, **vars(scores), train_scores=kept), thresholds
