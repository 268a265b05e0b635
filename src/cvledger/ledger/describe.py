"""Records of what was done, with the keys by which a repeat is recognised."""

from __future__ import annotations

import json
import platform
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from cvledger.config.schema import Config, CVConfig
from cvledger.core.digest import digest
from cvledger.data.identity.keys import RowKeys
from cvledger.data.reading.dates import shift_back
from cvledger.data.table import Table, table_digest
from cvledger.ledger.origin import current_origin
from cvledger.ledger.records import CandidateRecord, LookRecord, SearchRecord

if TYPE_CHECKING:
    from cvledger.model.tuning import Tuned


def describe_search(
    tuned: Tuned, keys: RowKeys, config: Config, versions: dict[str, str]
) -> SearchRecord:
    tuning, train = tuned.tuning, tuned.tuning.train
    data = table_digest(train)
    candidates = _candidates(tuned, data)
    rule = tuning.rule.text if tuning.rule else None
    # Scores are part of the key, so that a library which changes them makes a new search.
    outcomes = sorted(
        (candidate.key, [f"{name} {score or 0:.5g}" for name, score in candidate.scores.items()])
        for candidate in candidates
    )
    best = candidates[tuned.winner]
    schema = train.schema
    return SearchRecord(
        key=digest(outcomes, config.search.select, rule, best.key),
        origin=current_origin(),
        target=schema.target,
        classes=schema.classes,
        table=keys.digest,
        rows=digest(keys.digest, train.position, train.y),
        model=_model_key(best, data),
        data=data,
        metric=tuning.metric.name,
        select=config.search.select,
        rule=rule,
        folds=tuning.folds.description,
        rules=json.dumps([schema.group, schema.time, _gap(train, config.cv)]).casefold(),
        candidates=candidates,
        winner=tuned.winner,
        baseline=tuned.baseline(),
        notes=[*tuning.folds.notes, *tuned.notes],
        warnings=tuned.result.warnings,
        config=config.model_dump(mode="json", exclude={"compute", "tracking"}),
        versions={"python": platform.python_version(), **versions},
    )


def look_key(search: SearchRecord, number: int, test_digest: str) -> str:
    return digest(_model_key(search.candidates[number], search.data), test_digest)


def describe_look(
    search: SearchRecord, number: int, key: str, reason: str, rows: Table
) -> LookRecord:
    candidate = search.candidates[number]
    return LookRecord(
        **search.model_dump(include={"target", "classes", "table"}),
        key=key,
        origin=current_origin(),
        rows=digest(search.table, rows.position, rows.y),
        model=_model_key(candidate, search.data),
        search=search.key,
        name=candidate.name,
        reason=reason,
    )


def _gap(train: Table, cv: CVConfig) -> float:
    """Return the length of the gap before each fold, however it is spelt."""
    gap = (train.gap if cv.gap is None else cv.gap) or "0"
    try:
        return float(gap)
    except ValueError:
        return -shift_back(0.0, gap)


def _model_key(candidate: CandidateRecord, data: str) -> str:
    threshold = None if candidate.threshold is None else f"{candidate.threshold:.6g}"
    return digest(candidate.candidate, data, threshold)


def _candidates(tuned: Tuned, data: str) -> list[CandidateRecord]:
    plan, result, name = tuned.tuning.plan, tuned.result, tuned.tuning.metric.name
    unknown = np.full((len(plan.keys), 1), np.nan)
    with warnings.catch_warnings(action="ignore"):
        spread = (unknown if name in result.pooled else result.fold_scores[name]).std(axis=1)
        train = result.train_scores.get(name, unknown).mean(axis=1)
    return [
        CandidateRecord(
            key=digest(key, data, tuned.tuning.folds.digest),
            candidate=key,
            family=plan.candidates[number].family,
            name=_name(plan.candidates[number].family, plan.values[number]),
            params=plan.values[number],
            scores={metric: _known(scores[number]) for metric, scores in result.scores.items()},
            std=_known(spread[number]),
            train_score=_known(train[number]),
            fit_time=_known(result.fit_time[number].mean()),
            threshold=tuned.thresholds[number],
            error=result.errors[number],
        )
        for number, key in enumerate(plan.keys)
    ]


def _name(family: str, params: dict[str, Any]) -> str:
    short = [path.rpartition("__")[2] for path in params]
    names = short if len(set(short)) == len(short) else params
    listed = ", ".join(
        f"{name}={float(f'{value:.6g}') if isinstance(value, float) else value}"
        for name, value in zip(names, params.values(), strict=True)
    )
    return f"{family}({listed})" if listed else family


def _known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
