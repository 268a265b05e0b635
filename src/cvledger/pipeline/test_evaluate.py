"""The only stage that takes looks at the test rows. Each is in the ledger before it is scored."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from cvledger.config.schema import Config
from cvledger.config.sections import Sections
from cvledger.core import layout
from cvledger.core.console import counted, say
from cvledger.core.files import write_text
from cvledger.data.table import Table, read_table, table_digest
from cvledger.ledger import records
from cvledger.ledger.approvals import read_approvals
from cvledger.ledger.describe import describe_look, look_key
from cvledger.ledger.history import History
from cvledger.ledger.mlflow.writing import annotate
from cvledger.ledger.outcome import NO_TEST_SET, OUTCOME, SEALED, Outcome, usable_rows, why_refused
from cvledger.ledger.records import Damaged, Files, SearchRecord
from cvledger.ledger.standing import look_score, search_metric
from cvledger.metrics.metric import get_metric
from cvledger.model.rows import rows_of
from cvledger.pipeline.contenders import contenders, predict_test_rows, refit_for_release
from cvledger.project.workspace import address_of, enter_look, enter_outputs, open_ledger

_AUTOMATIC = "test.auto"
_LOST = "The ledger has this look, but its stored predictions are missing or damaged."


def run() -> None:
    config = Sections(layout.SETTINGS).config
    files, test = Files(layout.SEARCH), read_table(layout.TEST)
    layout.LOOKS.mkdir(parents=True, exist_ok=True)
    with open_ledger(address_of(config)) as store:
        enter_outputs(store, config)
        outcome = Outcome(budget=config.test.budget, withheld=NO_TEST_SET)
        if len(test):
            outcome = _evaluate(config, History(store, files), test)
    for folder in layout.LOOKS.iterdir():
        if folder.is_dir() and folder.name not in outcome.looks.values():
            shutil.rmtree(folder)
    write_text(layout.LOOKS / OUTCOME, outcome.model_dump_json(indent=2))
    refit_for_release(config, test)
    say(outcome.withheld or f"Scored {counted(len(outcome.looks), 'candidate')} on the test rows.")


def _evaluate(config: Config, history: History, test: Table) -> Outcome:
    record, budget = history.files.search, config.test.budget
    numbers, curve = contenders(record, config.test.candidates)
    digest = table_digest(test)
    keys = {number: look_key(record, number, digest) for number in numbers}
    reasons = _reasons(config, record, keys)

    def on_record() -> set[str]:
        return {past.entry.key for past in history.looks}

    def use() -> tuple[np.ndarray, np.ndarray, int]:
        return history.tuned_on()[test.position], history.looks_at()[test.position], budget

    wanted = [number for number in reasons if keys[number] not in on_record()]
    if wanted and (usable := usable_rows(*use())).any():
        # Predicting shows nothing, so it comes first: a model that fails here costs no look.
        wanted = wanted[: budget - use()[1][usable].min()]
        outputs = predict_test_rows(config, record, wanted, test.X)
        with history.store.lock("looks"):
            for number, output in zip(wanted, outputs, strict=True):
                history.refresh("look" if number != wanted[0] else None)
                if keys[number] not in on_record() and (usable := usable_rows(*use())).any():
                    rows = test.take(usable)
                    look = describe_look(record, number, keys[number], reasons[number], rows)
                    _take(config, history, look, rows, {k: v[usable] for k, v in output.items()})
            history.refresh("look")

    looks = {number: key for number, key in keys.items() if _fetch(history, key)}
    refused = [number for number in reasons if keys[number] not in on_record()]
    withheld = None
    if record.winner not in looks:
        withheld = SEALED
        if record.winner in refused:
            withheld = f"The test score is withheld. {why_refused(*use())}"
        elif keys[record.winner] in on_record():
            withheld = _LOST
    _score(history, set(looks.values()))
    return Outcome(
        key=keys[record.winner],
        looks=looks,
        curve=curve,
        withheld=withheld,
        refused=len(refused),
        rows_seen=float(use()[0].mean()),
        budget=budget,
    )


def _reasons(config: Config, record: SearchRecord, keys: dict[int, str]) -> dict[int, str]:
    """Return the reason for each look that someone has asked for, the winner's first."""
    reasons = dict.fromkeys(keys, _AUTOMATIC) if config.test.auto else {}
    for approval in read_approvals(layout.APPROVALS):
        if approval.look == keys[record.winner]:
            covered = keys if approval.candidates == config.test.candidates else [record.winner]
            reasons |= dict.fromkeys(covered, approval.reason)
    return reasons


def _take(
    config: Config,
    history: History,
    look: records.LookRecord,
    rows: Table,
    outputs: dict[str, np.ndarray],
) -> None:
    # The folder joins the stage's outputs only once the ledger has it.
    with tempfile.TemporaryDirectory(dir=layout.LOOKS, prefix=".") as scratch:
        folder = Path(scratch, look.key)
        keys = history.files.keys
        files = records.write_files(folder, look, keys, rows.position, rows_of(rows), outputs)
        enter_look(history.store, config, files)
        shutil.rmtree(layout.LOOKS / look.key, ignore_errors=True)
        folder.rename(layout.LOOKS / look.key)


def _fetch(history: History, key: str) -> bool:
    """Make sure that a look on record is among the outputs, with the rows that it first used."""
    folder = layout.LOOKS / key
    entry = next((past.entry for past in history.looks if past.entry.key == key), None)
    if entry is None:
        return False
    for source in (Files(folder), history.store.files(entry)):
        with suppress(Damaged):
            source.check_look()
            if source.folder != folder:
                shutil.copytree(source.folder, folder, dirs_exist_ok=True)
            return True
    return False


def _score(history: History, keys: set[str]) -> None:
    record = history.files.search
    metric, _ = search_metric(record)
    others = [
        get_metric(name, n_classes=len(record.classes), trusted=[name])
        for name in record.best.scores
    ]
    for past in history.looks:
        if past.entry.key in keys:
            look = Files(layout.LOOKS / past.entry.key)
            figures = {f"test_{other.name}": look_score(look, other) for other in others}
            figures |= {"test": figures[f"test_{metric.name}"], "test_rows": len(look.position)}
            annotate(history.store, past.entry, figures)
