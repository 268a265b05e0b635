"""Reading stored searches under this project's settings."""

from cvledger.config.objects import scorer_modules
from cvledger.config.schema import Config
from cvledger.ledger.history import History
from cvledger.ledger.records import SearchRecord
from cvledger.ledger.winners import Chosen, own_winner
from cvledger.metrics.metric import Metric, get_metric
from cvledger.metrics.threshold import Rule, parse_rule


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
