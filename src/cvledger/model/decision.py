"""Judging candidates by the decisions that they would ship with."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cvledger.config.schema import DecisionConfig
from cvledger.core.errors import UserError
from cvledger.core.predictions import apply_threshold
from cvledger.data.table import Table
from cvledger.engine.engine import SearchResult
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
    return parse_rule(config.threshold)


def at_thresholds(
    result: SearchResult, rule: Rule, metrics: Sequence[Metric], train: Table, *, insist: bool
) -> tuple[SearchResult, list[float | None]]:
    """Give each candidate its threshold, and score the metrics on labels again at it.

    A candidate that offers nothing to compare fails if `insist`, and else keeps its own labels.
    """
    y = train.y[result.row]
    weight = None if train.weight is None else train.weight[result.row]
    usable = [name for name in ("proba", "score") if name in result.outputs]
    usable = [name for name in usable if name == "proba" or rule.number is None]
    thresholds: list[float | None] = [None] * len(result.errors)
    errors = list(result.errors)
    labels = result.outputs["label"].copy()
    for number in np.flatnonzero(result.has["label"]):
        offered = {k: result.outputs[k][number] for k in usable if result.has[k][number]}
        if offered:
            thresholds[number] = rule.choose(y, next(iter(offered.values())), weight)
            labels[number] = apply_threshold(offered, thresholds[number])["label"]  # type: ignore[arg-type]
        elif insist:
            errors[number] = f"It gives no probabilities for decision.threshold={rule.text}."

    failed = np.array([error is not None for error in errors])
    scores, fold_scores = dict(result.scores), dict(result.fold_scores)
    train_scores = dict(result.train_scores)
    folds = np.split(np.arange(len(y)), np.flatnonzero(np.diff(result.fold)) + 1)
    for metric in metrics:
        name = metric.name
        if metric.needs == "label":
            parts = [slice(None)] if name in result.pooled else folds
            by_part = np.column_stack(
                [
                    metric.many(y[p], labels[:, p], None if weight is None else weight[p])
                    for p in parts
                ]
            )
            scores[name] = by_part.mean(axis=1)
            if name not in result.pooled:
                fold_scores[name] = by_part
            train_scores.pop(name, None)  # They are of the estimator's own labels.
        scores[name] = np.where(failed, np.nan, scores[name])
    changed = {"scores": scores, "fold_scores": fold_scores, "train_scores": train_scores}
    return replace(result, errors=errors, **changed), thresholds  # type: ignore[arg-type]
