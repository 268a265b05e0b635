"""One winner set against the whole ledger. The result is frozen, and holds no connection."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

import numpy as np

from cvledger.core.leaks import Leak
from cvledger.core.predictions import Estimate, OutOfFold, Outputs
from cvledger.inference.baseline import baseline, baseline_score, has_signal
from cvledger.inference.correction import estimate
from cvledger.inference.holdout import score_test
from cvledger.inference.verdict import Verdict, judge
from cvledger.ledger.files import Look
from cvledger.ledger.gains import Ahead, Bought, leader_ahead_of, what_tuning_bought
from cvledger.ledger.history import History, Past
from cvledger.ledger.looks import output_for, score_of
from cvledger.ledger.mlflow.runs import Entry
from cvledger.ledger.outcome import TUNED, Outcome
from cvledger.ledger.past_looks import untuned
from cvledger.ledger.pool import Pool, gather_pool
from cvledger.ledger.records import SearchRecord
from cvledger.ledger.winners import Chosen
from cvledger.metrics.metric import Metric, get_metric
from cvledger.metrics.threshold import Rule


@dataclass(frozen=True)
class Decision:
    """The winner's threshold, and the score of the decisions that it makes."""

    threshold: float
    rule: Rule
    metric: Metric
    corrected: Estimate
    test: Estimate | None
    looks: int


@dataclass(frozen=True)
class Assessment:
    record: SearchRecord  # the winner's search
    entry: Entry
    pool: Pool
    row: np.ndarray  # the training row of each of the winner's out-of-fold `outputs`
    outputs: Outputs
    baseline: float | None
    corrected: Estimate
    verdict: Verdict
    leaks: list[Leak]
    bought: Bought | None
    ahead: Ahead | None  # the pool's leader, if another search holds it
    decision: Decision | None

    outcome: Outcome
    test: Estimate | None
    look: Look | None  # behind `test`. It has no labels if it was taken under another threshold
    candidate_tests: dict[int, float | None]  # by candidate number
    test_looks: int
    most_looks: int  # at any one row

    searches: list[Past]
    looks: list[Entry]
    predicted: list[Entry]  # notes that test rows were predicted
    scorings: list[Entry]  # looks at newly labelled rows
    unmatched: int  # this project's searches that share no row with the table
    newly_tuned_on: int  # rows that had been held out until the winner's search

    @property
    def metric(self) -> Metric:
        return self.pool.metric

    def figures(self) -> dict[str, Any]:
        """Return the contents of metrics.json."""
        record, pool, bought = self.record, self.pool, self.bought
        figures = {
            "cv_best": record.cv_best,
            **_spread("cv_corrected", self.corrected),
            "baseline": self.baseline,
            **_spread("test", self.test),
            "gap": record.cv_best - self.test.value if self.test else None,
            "gain_apparent": bought.apparent if bought else None,
            **_spread("gain_corrected", bought.corrected if bought else None),
            "tries_without_gain": bought.idle if bought else 0,
            "candidates": len(record.candidates),
            "failed": record.failed,
            "pool_tries": len(pool.tries),
            "pool_rank": pool.rank(record.best.key),
            "pool_searches": len(pool.searches),
            "pool_left_out": pool.left_out.total(),
            "test_looks": self.test_looks,
            "test_rows": len(self.look.position) if self.look and self.test else None,
            "test_rows_seen": self.outcome.rows_seen,
            "looks_refused": self.outcome.refused,
            "verdict": self.verdict.name,
            "metric": record.metric,
            "winner": record.best.name,
            "try": record.best.key,
            "search": record.key,
            "look": self.outcome.key,
        }
        if self.outcome.same_model:
            figures["test_look"] = self.outcome.same_model
        if decision := self.decision:
            figures |= {"threshold": decision.threshold, "decision_metric": decision.metric.name}
            figures |= _spread("decision_corrected", decision.corrected)
            figures |= _spread("decision_test", decision.test)
            figures["decision_looks"] = decision.looks
        return {name: _tidy(value) for name, value in figures.items()}


def assess(
    history: History, chosen: Chosen, outcome: Outcome, accepted: Collection[str]
) -> Assessment:
    """`accepted` names the leaks that the user has checked."""
    record, pool, rows = chosen.record, chosen.pool, history.scope.rows
    metric, key = pool.metric, record.best.key
    replay, number = pool.replay(key)
    corrected, block = estimate(replay, number), pool.blocks[pool.places[key][0]]

    looks = _read_looks(history, outcome)
    look = looks.get(record.winner) or looks.get(_SAME_MODEL)
    if record.winner in outcome.looks and record.winner not in looks:
        outcome = outcome.model_copy(update={"withheld": TUNED})
    test = _test(history, look, metric, outcome)
    if record.winner in looks and not test:
        reason = f"{metric.title} is undefined on the test rows, which may lack a class."
        outcome = outcome.model_copy(update={"withheld": reason})

    leaks = [leak for leak in record.leaks_of(record.best) if leak.name not in accepted]
    dummy: OutOfFold = baseline(metric, rows, block.row, block.fold)
    verdict = judge(
        cv_best=record.cv_best,
        corrected=corrected,
        test=test,
        signal=has_signal(replay, number, corrected, rows, dummy),
        leak=bool(leaks),
    )
    search = history.search(record.key)
    assert search is not None
    held_out, _ = history.held_out(search.entry.time)
    return Assessment(
        record=record,
        entry=search.entry,
        pool=pool,
        row=chosen.row,
        outputs=chosen.outputs,
        baseline=baseline_score(metric, rows, block.row, block.fold),
        corrected=corrected,
        verdict=verdict,
        leaks=leaks,
        bought=what_tuning_bought(pool, key),
        ahead=None if leaks else leader_ahead_of(pool, key, record.tries),
        decision=_decision(history, chosen, look, outcome),
        outcome=outcome,
        test=test,
        look=look if test else None,
        candidate_tests={n: score_of(one, metric) for n, one in looks.items() if test},
        test_looks=_count(history, metric, outcome),
        most_looks=int(history.looks_at(decisions=False).max(initial=0)),
        searches=history.searches,
        looks=[past.entry for past in history.looks],
        predicted=history.notes("prediction"),
        scorings=history.scorings(),
        unmatched=history.unmatched,
        newly_tuned_on=int(held_out[history.scope.position].sum()),
    )


_SAME_MODEL = -1


def _read_looks(history: History, outcome: Outcome) -> dict[int, Look]:
    """Return the outcome's looks by candidate number, without the rows that had been tuned on."""
    on_record = {past.entry.key: past for past in history.looks}
    found = {}
    for number, key in {**outcome.looks, _SAME_MODEL: outcome.same_model}.items():
        files = history.look_files(on_record[key]) if key in on_record else None
        if files and (look := untuned(history, files.look)):
            found[number] = look
    if other := found.get(_SAME_MODEL):  # Its labels are those of another threshold.
        ranked: Outputs = {kind: v for kind, v in other.outputs.items() if kind != "label"}
        found[_SAME_MODEL] = replace(other, outputs=ranked)
    return found


def _count(history: History, metric: Metric, outcome: Outcome) -> int:
    return len(history.looks_for(decisions="label" in metric.reads)) + outcome.missing


def _test(history: History, look: Look | None, metric: Metric, outcome: Outcome) -> Estimate | None:
    if look is None or score_of(look, metric) is None:
        return None
    position = history.position_of(look)
    counts = history.looks_at(decisions="label" in metric.reads)[position[position >= 0]]
    looks = int(counts.max(initial=1)) + outcome.missing
    return score_test(metric, look.rows, output_for(look, metric), looks=looks)  # type: ignore[arg-type]


def _decision(
    history: History, chosen: Chosen, look: Look | None, outcome: Outcome
) -> Decision | None:
    rule, best = chosen.rule, chosen.record.best
    if rule is None or best.threshold is None:
        return None
    metric = rule.metric or get_metric("precision" if rule.share else "f1", n_classes=2)
    pool = chosen.pool
    if metric.name != pool.metric.name:
        pool = gather_pool(history, metric, rule, chosen.row)
    corrected, test = estimate(*pool.replay(best.key)), _test(history, look, metric, outcome)
    return Decision(best.threshold, rule, metric, corrected, test, _count(history, metric, outcome))


def _spread(name: str, score: Estimate | None) -> dict[str, float | None]:
    parts = {name: "value", f"{name}_low": "low", f"{name}_high": "high"}
    return {key: getattr(score, part, None) for key, part in parts.items()}


def _tidy(value: Any) -> Any:
    """Drop the last digits, which differ between processors, and what JSON cannot hold."""
    if isinstance(value, float):
        return float(f"{value:.12g}") if isfinite(value) else None
    return value
