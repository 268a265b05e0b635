"""Reading stored searches and tries under this project's settings."""

from pathlib import Path

from cvledger.config.objects import scorer_modules
from cvledger.config.schema import Config
from cvledger.data.table import Table
from cvledger.ledger.assessment import Assessment, assess
from cvledger.ledger.history import History
from cvledger.ledger.looks import TestRows
from cvledger.ledger.outcome import NO_TEST_SET, Outcome
from cvledger.ledger.records import SearchRecord
from cvledger.ledger.winners import Chosen, outcome_on_record, own_winner
from cvledger.metrics.metric import Metric, get_metric
from cvledger.metrics.threshold import Rule, parse_rule
from cvledger.project.looking import committed_looks


def scoring_of(record: SearchRecord, config: Config) -> tuple[Metric, Rule | None]:
    """Return a search's metric and threshold rule. Only names in `config` are imported."""
    trusted = scorer_modules(config)
    metric = get_metric(record.metric, n_classes=len(record.classes), trusted=trusted)
    return metric, parse_rule(record.rule, trusted=trusted) if record.rule else None


def winner_of(history: History, config: Config) -> Chosen:
    """Return the winner of the search that the history was read for."""
    assert history.own is not None
    scoring = scoring_of(history.own.search, config)
    return own_winner(history, *scoring, config.search.accepted_leaks)


def assess_on_record(
    history: History,
    chosen: Chosen,
    config: Config,
    test: Table,
    root: Path,
    *,
    sealed: str,
    look: str | None = None,
) -> Assessment:
    """Assess any try of the pool, with this `look` or else with any at its refit.

    `sealed` tells the user how to take a look, where there is none.
    """
    budget = config.test.budget
    outcome = Outcome(budget=budget, withheld=NO_TEST_SET)
    if len(test):
        rows = TestRows(history, test, chosen.pool.metric, budget, committed_looks(root))
        intact = [one.record.key for one, _ in rows.stored_looks() if rows.unchanged_since(one)]
        outcome = outcome_on_record(history, chosen, budget, intact)
        if look:
            outcome.key, outcome.looks = look, {chosen.record.winner: look}
        outcome.withheld = None if outcome.looks else sealed
        outcome.rows_seen, outcome.missing = float(rows.tuned().mean()), rows.missing
    return assess(history, chosen, outcome, config.search.accepted_leaks)
