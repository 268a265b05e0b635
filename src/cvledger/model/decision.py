"""Judging candidates by the decisions that they would ship with."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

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
    made = result.predictions
    thresholds: list[float | None] = [None] * len(result.errors)
    errors, labels = list(result.errors), made.outputs["label"].copy()
    cut, has = made.read(rule.reads)
    for number in np.flatnonzero(made.has["label"]).tolist():
        if has[number]:
            slots, _ = made.slots_of(number)
            row = made.row[slots]
            weight = None if train.weight is None else train.weight[row]
            thresholds[number] = rule.choose(train.y[row], cut.values[number, slots], weight)
            labels[number] = apply_threshold(made.of(number), thresholds[number])["label"]
        elif insist:
            errors[number] = f"It gives no probabilities for decision.threshold={rule.text}."

    moved = replace(made, outputs=made.outputs | {"label": labels})
    changed: dict[str, Any] = vars(score_predictions(moved, metrics, train.y, train.weight, errors))
    # Train scores on labels are of the estimator's own labels.
    kept = {m.name for m in metrics if "label" not in m.reads}
    changed["train_scores"] = {k: v for k, v in result.train_scores.items() if k in kept}
    changed["warnings"] = result.warnings
    return replace(result, **changed), thresholds
