"""The try that an assessment is about: a search's own winner, or any try of the pool."""

from collections.abc import Collection
from dataclasses import dataclass
from math import isclose

import numpy as np

from cvledger.core.errors import UserError, suggest
from cvledger.core.evaluation import CandidateRecord
from cvledger.core.predictions import Outputs, Predictions, Rows, finest
from cvledger.ledger.history import History
from cvledger.ledger.outcome import SEALED, Outcome
from cvledger.ledger.past_looks import looks_at_try
from cvledger.ledger.pool import Pool, PoolTry, gather_pool, on_todays_rows
from cvledger.ledger.records import SearchRecord
from cvledger.metrics.metric import Metric
from cvledger.metrics.threshold import Rule

_SHORTEST_KEY = 6


@dataclass(frozen=True)
class Chosen:
    """A try as the winner of `record`, with its out-of-fold `outputs` for the rows in `row`."""

    record: SearchRecord
    pool: Pool
    rule: Rule | None  # how its decision threshold is chosen
    row: np.ndarray
    outputs: Outputs


def rule_affecting(metric: Metric, rule: Rule | None) -> Rule | None:
    """Return the rule if the metric depends on it."""
    return rule if "label" in metric.reads else None


def own_winner(
    history: History, metric: Metric, rule: Rule | None, accepted: Collection[str]
) -> Chosen:
    """Return the winner of `history.own`, which this metric and rule had chosen."""
    assert history.own is not None
    record, predictions = history.own.search, history.own.predictions()
    rule = None if record.best.threshold is None else rule
    pool = gather_pool(history, metric, rule_affecting(metric, rule), predictions.row, accepted)
    outputs = {kind: values.copy() for kind, values in predictions.of(record.winner).items()}
    return Chosen(record, pool, rule, predictions.row, outputs)


def predictions_of(history: History, tried: PoolTry) -> Predictions:
    """Return the predictions of a try's batch, on today's rows."""
    past = history.search(tried.search.key)
    assert past and past.overlap
    return on_todays_rows(history.files(past).predictions(tried.batch), past.overlap)


def threshold_by(rule: Rule | None, rows: Rows, row: np.ndarray, outputs: Outputs) -> float | None:
    """Return the threshold that a rule picks from out-of-fold outputs, if it can pick one."""
    if rule is None or finest(outputs) not in rule.reads:
        return None
    weight = None if rows.weight is None else rows.weight[row]
    return rule.choose(rows.y[row], outputs[finest(outputs)], weight)


def as_winner(history: History, pool: Pool, tried: PoolTry, rule: Rule | None) -> Chosen:
    """Return a member of the pool as the winner of its search, judged by the pool's metric."""
    assert tried.record is not None
    predictions, rows = predictions_of(history, tried), pool.rows
    row, outputs = predictions.row, predictions.of(tried.index)
    replay, number = pool.replay(tried.key)
    if not np.isfinite((scores := replay.scores)[number]):
        raise UserError(
            f"{pool.metric.title} is undefined for the predictions of {tried.candidate.name}. "
            "Choose another try, or another search.metric."
        )
    candidates: list[CandidateRecord] = []
    winner = 0
    for member, score in zip(pool.members, scores, strict=True):
        if member.search.key == tried.search.key and member.candidate.stopped:
            unscored = {"scores": {pool.metric.name: None}}
            candidates.append(member.candidate.model_copy(update=unscored))
        elif member.search.key == tried.search.key and np.isfinite(score):
            winner = len(candidates) if member is tried else winner
            candidates.append(member.candidate.model_copy(update={"scores": {}}))
            candidates[-1].scores[pool.metric.name] = float(score)
            if member.record and member.record.metric != pool.metric.name:
                candidates[-1].std = candidates[-1].train_score = None
    candidates[winner].threshold = threshold = threshold_by(rule, rows, row, outputs)
    rule = None if threshold is None else rule
    candidates[winner].leak = None
    changed = {"candidates": candidates, "winner": winner, "metric": pool.metric.name}
    changed |= {"rule": rule.text if rule else None, "select": "best", "leaks": tried.leaks}
    return Chosen(tried.record.model_copy(update=changed), pool, rule, row, outputs)


def outcome_on_record(
    history: History, chosen: Chosen, budget: int, among: Collection[str]
) -> Outcome:
    """Return what the ledger knows of the try's refit, from the looks `among` these."""
    record = chosen.record
    outcome = Outcome(key="", budget=budget, withheld=SEALED)
    for look, threshold in looks_at_try(history, record.best.key):
        if look.record.key not in among:
            continue
        ours = record.best.threshold
        if threshold == ours or (threshold and ours and isclose(threshold, ours, rel_tol=1e-5)):
            outcome.key, outcome.withheld = look.record.key, None
            outcome.looks = {record.winner: look.record.key}
        else:
            outcome.same_model = look.record.key
    return outcome


def find_try(pool: Pool, name: str) -> PoolTry:
    """Return the try with this key, start of a key, or name."""
    tries = pool.tries.values()
    found = [tried for tried in tries if len(name) >= _SHORTEST_KEY and tried.key.startswith(name)]
    named = [tried for tried in tries if tried.candidate.name == name]
    found = found or [tried for tried in named if not tried.candidate.stopped] or named
    if len(found) > 1:
        keys = ", ".join(tried.key for tried in found[:10])
        raise UserError(f"'{name}' fits {len(found):,} tries. Give one of their keys: {keys}.")
    if not found:
        hint = suggest(name, [tried.candidate.name for tried in tries]) if tries else ""
        raise UserError(
            f"The pool has no try '{name}'. `cvledger audit` shows the leaders' keys, and "
            f"Project.leaderboard() all of them. {hint}".strip()
        )
    return found[0]
