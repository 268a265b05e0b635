"""One search set against the whole ledger: the figures of metrics.json."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite
from typing import Any

from cvledger.core.predictions import Estimate, preferred
from cvledger.inference.baseline import baseline, has_signal
from cvledger.inference.correction import correct, estimate, pool_scores
from cvledger.inference.holdout import score_test
from cvledger.inference.replay import Replay
from cvledger.inference.verdict import Verdict, judge
from cvledger.ledger.history import History
from cvledger.ledger.outcome import TUNED, Outcome
from cvledger.ledger.pool import Pool, gather_pool
from cvledger.ledger.records import Files, SearchRecord
from cvledger.metrics.metric import Metric, get_metric
from cvledger.metrics.threshold import Rule, parse_rule


@dataclass(frozen=True)
class Decision:
    """The winner's threshold, and the score of the decisions that it makes."""

    threshold: float
    rule: Rule
    metric: Metric
    best: float
    corrected: Estimate
    test: Estimate | None


@dataclass(frozen=True)
class Standing:
    history: History
    pool: Pool
    replay: Replay  # of the pool, on this search's validation rows
    metric: Metric
    rule: Rule | None  # set where the search's metric is scored at a chosen threshold
    corrected: Estimate
    test: Estimate | None
    look: Files | None  # the winner's
    looks_on_its_rows: int
    outcome: Outcome
    decision: Decision | None

    @property
    def record(self) -> SearchRecord:
        return self.history.files.search

    @cached_property
    def verdict(self) -> Verdict:
        record, rows = self.record, self.history.files.rows
        place = self.pool.places[record.best.key]
        tries = self.pool.blocks[place[0]]
        dummy = baseline(self.metric, rows, tries.row, tries.fold)
        return judge(
            cv_best=record.cv_best,
            corrected=self.corrected,
            test=self.test,
            signal=has_signal(self.replay, self.replay.number(place), self.corrected, rows, dummy),
            leak=False,
        )

    def figures(self) -> dict[str, Any]:
        record = self.record
        figures = {
            "cv_best": record.cv_best,
            **_spread("cv_corrected", self.corrected),
            "baseline": record.baseline,
            **_spread("test", self.test),
            "gap": record.cv_best - self.test.value if self.test else None,
            "candidates": len(record.candidates),
            "failed": record.failed,
            "pool_tries": self.pool.tries,
            "pool_searches": len(self.pool.searches),
            "pool_left_out": self.pool.left_out.total(),
            "test_looks": len(self.history.looks),
            "test_rows": len(self.look.position) if self.look and self.test else None,
            "test_rows_seen": self.outcome.rows_seen,
            "looks_refused": self.outcome.refused,
            "verdict": self.verdict.name,
            "metric": record.metric,
            "winner": record.best.name,
            "search": record.key,
            "look": self.outcome.key,
        }
        if decision := self.decision:
            figures |= {"threshold": decision.threshold, "decision_metric": decision.metric.name}
            figures |= _spread("decision_corrected", decision.corrected)
            figures |= _spread("decision_test", decision.test)
        return {name: _tidy(value) for name, value in figures.items()}


def search_metric(record: SearchRecord) -> tuple[Metric, Rule | None]:
    """Return the metric that ranked a search, and the threshold rule if the metric feels it."""
    metric = get_metric(record.metric, n_classes=len(record.classes), trusted=[record.metric])
    felt = record.rule and metric.needs == "label" and record.best.threshold is not None
    return metric, parse_rule(record.rule or "", trusted=[record.rule or ""]) if felt else None


def look_score(look: Files, metric: Metric) -> float | None:
    """Return the score of a look that is on record, or None where these rows cannot give one."""
    rows, outputs = look.rows, look.predictions(*metric.reads)
    return _tidy(metric(rows.y, preferred(outputs, metric.reads), rows.weight)) if outputs else None


def assess(history: History, look: Files | None, outcome: Outcome) -> Standing:
    record, rows = history.files.search, history.files.rows
    metric, rule = search_metric(record)
    pool = gather_pool(history, metric, rule)
    place = pool.places[record.best.key]
    replay = Replay(metric, rows, pool.blocks, on=place[0], rule=rule)
    corrected = estimate(replay, replay.number(place))
    if look and not (look := history.untuned(look)):
        outcome = outcome.model_copy(update={"withheld": TUNED})
    looks = _looks_on_rows_of(history, look) if look else 0
    test = _test(look, metric, looks)
    if look and not test:
        reason = f"{metric.title} is undefined on the test rows, which may lack a class."
        outcome = outcome.model_copy(update={"withheld": reason})
    standing = Standing(
        history, pool, replay, metric, rule, corrected, test, look, looks, outcome, None
    )
    return replace(standing, decision=_decision(standing))


def _decision(standing: Standing) -> Decision | None:
    record, history = standing.record, standing.history
    if record.rule is None or (threshold := record.best.threshold) is None:
        return None
    rule = parse_rule(record.rule, trusted=[record.rule])
    metric = rule.metric or get_metric("precision" if rule.share else "f1", n_classes=2)
    if metric.name == record.metric:
        return Decision(threshold, rule, metric, record.cv_best, standing.corrected, standing.test)
    pool, rows = gather_pool(history, metric, rule), history.files.rows
    block, number = place = pool.places[record.best.key]
    own = replace(pool.blocks[block], values=pool.blocks[block].values[number : number + 1])
    best = float(pool_scores(metric, rows, [own], on=0, rule=rule)[0][0])
    corrected = correct(metric, rows, pool.blocks, place, rule=rule)
    test = _test(standing.look, metric, standing.looks_on_its_rows)
    return Decision(threshold, rule, metric, best, corrected, test)


def _looks_on_rows_of(history: History, look: Files) -> int:
    for past in history.looks:
        if past.entry.key == look.look.key and past.overlap:
            return int(history.looks_at()[past.overlap.position].max())
    return max(1, len(history.looks))


def _test(look: Files | None, metric: Metric, looks: int) -> Estimate | None:
    if look is None or look_score(look, metric) is None:
        return None
    output = preferred(look.predictions(*metric.reads), metric.reads)
    return score_test(metric, look.rows, output, looks=looks)


def _spread(name: str, score: Estimate | None) -> dict[str, float | None]:
    parts = {name: "value", f"{name}_low": "low", f"{name}_high": "high"}
    return {key: getattr(score, part, None) for key, part in parts.items()}


def _tidy(value: Any) -> Any:
    """Drop the last digits, which differ between processors, and what JSON cannot hold."""
    if isinstance(value, float):
        return float(f"{value:.12g}") if isfinite(value) else None
    return value
