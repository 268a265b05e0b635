"""`cvledger score`: a shipped model on newly labelled rows, set against what it promised."""

from math import isnan
from pathlib import Path

from cvledger.config.schema import Config
from cvledger.core.console import counted, say
from cvledger.core.errors import UserError
from cvledger.core.predictions import preferred
from cvledger.inference.holdout import kept_promise, score_test
from cvledger.ledger.assessment import Assessment, assess
from cvledger.ledger.looks import MIN_ROWS
from cvledger.ledger.mlflow.store import Store
from cvledger.ledger.origin import current_origin
from cvledger.ledger.records import LookRecord, Scoring
from cvledger.ledger.scorings import record_scoring
from cvledger.ledger.winners import outcome_on_record
from cvledger.project.assessing import winner_of
from cvledger.project.locating import model_folder
from cvledger.project.new_rows import read_new_rows
from cvledger.project.settings import current_config
from cvledger.project.shipped import Shipped
from cvledger.project.workspace import address_of, enter_outputs, history_of, open_ledger
from cvledger.report.summary import with_interval

_ANSWERS = {
    "held": "The promise held: the two differ by no more than their errors explain.",
    "better": "The promise held: the model does better here than it promised.",
    "worse": "The promise did not hold: the model does worse here than both errors explain.",
}


def score_file(
    file: Path, model: Path | str | None, *, encoding: str | None, sheet: str | None
) -> None:
    config = current_config()
    with model_folder(model, Path()) as folder, open_ledger(address_of(config)) as store:
        enter_outputs(store, config)
        shipped = Shipped(store, folder)
        new = read_new_rows(file, shipped, config, encoding, sheet)
        say(*new.notes)
        if len(table := new.table) < MIN_ROWS:
            raise UserError(
                f"{file.name} has {counted(len(table), 'new row')}, and a score needs {MIN_ROWS}. "
                "Nothing was scored. Collect more."
            )
        found, schema = _assess(store, shipped, config), shipped.model.schema
        metric, outputs = found.metric, shipped.outputs(new.cells, new.in_cells, schema.classes)
        score = score_test(metric, table.rows, preferred(outputs, metric.reads), looks=1)
        if isnan(score.value):
            raise UserError(
                f"{metric.title} is undefined on the new rows of {file.name}, which may lack a "
                "class. Nothing was scored. Collect more."
            )
        no_promise = _why_no_promise(store, shipped, found)
        promised = None if no_promise else found.test or found.corrected
        answer = kept_promise(promised, score) if promised else None
        scoring = Scoring(
            file=file.name,
            scored_rows=len(table),
            metric=metric.name,
            score=score,
            promised=promised,
            answer=answer,
        )
        record = LookRecord(
            key="",
            origin=current_origin(Path()),
            target=schema.target,
            classes=schema.classes,
            table=new.keys.digest,
            rows="",
            search=found.record.key,
            name=shipped.model.name + " (release)" * shipped.release,
            reason=f"Scored {file.name}",
            tried=shipped.key,
            threshold=shipped.model.threshold,
            scoring=scoring,
        )
        added = record_scoring(store, record, new.keys, table, outputs, config.tracking.experiment)
    say(
        f"Recorded a look at {counted(added, 'row')}. It counts if they become test rows."
        if added
        else "The ledger has this model's look at these rows, and a repeat adds nothing.",
        f"Model: {shipped.model.name}, fitted on {shipped.model.trained_on}.",
        f"{metric.title} on {counted(len(table), 'new row')}: {with_interval(metric, score)}",
    )
    if promised and answer:
        basis = "test score" if found.test else "corrected score"
        whose = "its winner's" if shipped.release else "its"
        say(f"Promised by {whose} {basis}: {with_interval(metric, promised)}", _ANSWERS[answer])
    else:
        say(f"It promised no score, since {no_promise}.")


def _assess(store: Store, shipped: Shipped, config: Config) -> Assessment:
    """Assess the model's search on its own rows. A look counts if its fit had the same data."""
    files = store.files(shipped.searches[-1])
    history = history_of(store, files)
    alike = {
        past.entry.key
        for past in history.searches
        if any(batch.data == files.search.data for _, batch in history.batches(past))
    }
    looks = {past.entry.key for past in history.looks if past.entry.tag("search") in alike}
    chosen = winner_of(history, config)
    outcome = outcome_on_record(history, chosen, config.test.budget, among=looks)
    return assess(history, chosen, outcome, config.search.accepted_leaks)


def _why_no_promise(store: Store, shipped: Shipped, found: Assessment) -> str | None:
    if len({store.files(entry).search.data for entry in shipped.searches}) > 1:
        return "it does not say which of several searches made it"
    return "its verdict is suspected_leak" if found.leaks else None
