"""`cvledger register`: the project's model in MLflow's registry, with its scores."""

from pathlib import Path

from cvledger.config.schema import Config
from cvledger.core import layout
from cvledger.core.console import counted, say
from cvledger.core.errors import UserError
from cvledger.core.predictions import apply_threshold
from cvledger.data.table import read_table
from cvledger.ledger.assessment import Assessment, assess
from cvledger.ledger.files import Files
from cvledger.ledger.history import History
from cvledger.ledger.looks import TestRows
from cvledger.ledger.mlflow.registry import check_names, register_version, set_alias
from cvledger.ledger.outcome import NO_TEST_SET, SEALED, Outcome
from cvledger.model.saved import load_model
from cvledger.project.assessing import winner_of
from cvledger.project.locating import own_model
from cvledger.project.looking import committed_looks, model_of
from cvledger.project.settings import current_config
from cvledger.project.shipped import Shipped
from cvledger.project.workspace import address_of, enter_outputs, history_of, open_ledger
from cvledger.report.summary import with_interval

_ABOUT = ("metric", "winner", "try", "search", "verdict", "threshold", "decision_metric")
_COUNTS = ("pool_tries", "pool_searches", "test_looks")
_VALIDATED = ("cv_corrected", "decision_corrected")
_TESTED = ("test", "decision_test")
_NO_OWN_SCORE = "none of its own: it was fitted on the test rows too"


def register_model(name: str, alias: str | None) -> None:
    check_names(name, alias)
    config, folder = current_config(), own_model(Path())
    with open_ledger(address_of(config)) as store:
        enter_outputs(store, config)
        shipped = Shipped(store, folder)
        winner = Shipped(store, layout.WINNER) if shipped.release else shipped
        if not (layout.TEST.exists() and (layout.SEARCH / layout.RECORD).exists()):
            raise UserError("The outputs under data/ are missing. Run `dvc pull` or `dvc repro`.")
        files = Files(layout.SEARCH)
        if any(files.search.key not in [e.key for e in one.searches] for one in (shipped, winner)):
            raise UserError(f"The models here are not those of {layout.SEARCH}. Run `dvc repro`.")
        found = _assess_winner(history_of(store, files), config)
        tags, lines = _tags(found, shipped), _describe(found, shipped)
        version, new = register_version(
            store, name, folder, shipped.key, found.entry, tags, "\n\n".join(lines)
        )
        before = set_alias(store, name, alias, version) if alias else None
    address = f"models:/{name}/{version}"
    said = f"Registered {folder} as" if new else f"Updated the scores of {folder}, which is"
    say(f"{said} {address}.", *lines)
    if alias:
        moved = f", and no longer version {before}" if before not in (None, version) else ""
        say(f"models:/{name}@{alias} is version {version}{moved}.")


def _assess_winner(history: History, config: Config) -> Assessment:
    """Assess the saved winner, with a look only if that holds this very model's predictions."""
    chosen, test = winner_of(history, config), read_table(layout.TEST)
    outcome = Outcome(budget=config.test.budget, withheld=SEALED if len(test) else NO_TEST_SET)
    if len(test):
        record, model = chosen.record, load_model(layout.WINNER)
        rows = TestRows(history, test, chosen.pool.metric, config.test.budget, committed_looks())
        outputs = apply_threshold(model.outputs(test.X), model.threshold)
        match = rows.match(model_of(record, record.winner), outputs)
        outcome.key, outcome.missing = match.key, rows.missing
        outcome.same_model = match.same_model.record.key if match.same_model else None
        if match.look:
            outcome.looks, outcome.withheld = {record.winner: match.key}, None
    return assess(history, chosen, outcome, config.search.accepted_leaks)


def _tags(found: Assessment, shipped: Shipped) -> dict[str, str]:
    """Return figures of metrics.json. A release has its winner's test figures, named as such."""
    figures = found.figures()
    tags = {name: figures.get(name) for name in (*_ABOUT, *_COUNTS)}
    if not found.leaks:
        for score in (*_VALIDATED, *_TESTED):
            whose = "winner_" if shipped.release and score in _TESTED else ""
            tags |= {whose + score + end: figures.get(score + end) for end in ("", "_low", "_high")}
    tags |= {"trained_on": shipped.model.trained_on, "release": str(shipped.release).lower()}
    return {name: str(value) for name, value in tags.items() if value is not None}


def _describe(found: Assessment, shipped: Shipped) -> list[str]:
    metric, model = found.metric, shipped.model
    used = counted(len(found.pool.tries), "try", "tries"), counted(found.test_looks, "look")
    lines = [
        f"Model: {model.name}, fitted on {model.trained_on}.",
        f"Verdict: {found.verdict.name}, after {' and '.join(used)}.",
    ]
    if found.leaks:
        return [*lines, "It has no score to quote.", *(leak.message for leak in found.leaks)]
    test = with_interval(metric, found.test) if found.test else "none"
    if shipped.release:
        test = _NO_OWN_SCORE + (f". The winner that it refits has {test}" if found.test else "")
    corrected = with_interval(metric, found.corrected)
    return [*lines, f"Corrected {metric.title}: {corrected}.", f"Test {metric.title}: {test}."]
