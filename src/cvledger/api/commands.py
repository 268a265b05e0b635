"""The commands that make one call on a `Project` and print its result."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from cvledger.api import scoring
from cvledger.api.project import Project
from cvledger.api.tables import folds_table, read_predictions
from cvledger.core import layout
from cvledger.core.console import counted, say
from cvledger.core.errors import UserError
from cvledger.core.files import replacing
from cvledger.data.export import write_csv
from cvledger.project.claims import read_metrics
from cvledger.report.summary import score, with_interval


def write_folds(output: Path) -> None:
    project = Project()
    if output.suffix.lower() not in (".csv", ".parquet"):
        raise UserError(f"-o is {output.name}. Give a name that ends in .csv or .parquet.")
    paths = project._config.data.files.values()
    if output in [layout.data_file(path, project.folder).resolve() for path in paths]:
        raise UserError(f"-o is {output}, which holds your data. Give another name.")
    rows = project._session.rows
    table = folds_table(rows.train, rows.tuning.folds)
    if output.suffix.lower() == ".csv":
        write_csv(output, table)
    else:
        with replacing(output) as scratch:
            table.to_parquet(scratch, index=False)
    say(
        f"Wrote {rows.tuning.folds.description} of {counted(len(rows.train), 'row')} to {output}.",
        *([] if rows.train.schema.id else ["`id` is a row's place in the data file, from 0."]),
        "Add a column `prediction`, then run `cvledger record FILE --name NAME`.",
    )


def record_file(file: Path, name: str, encoding: str, sheet: str | None) -> None:
    project = Project()
    session = project._session
    predictions = read_predictions(file, session.rows.train, encoding, sheet)
    with warnings.catch_warnings(action="ignore"):  # A leak is told below.
        tried = project._made(scoring.enter_outside(session, predictions, name, None, file.name))
    metric, found = session.rows.tuning.metric, tried._in_pool()
    say(f"Recorded {name} as the try {tried.key}: {metric.title} {score(metric, tried.score)}.")
    if tried.leaks:
        say(*(f"Verdict: suspected_leak. {leak}" for leak in tried.leaks))
    elif corrected := tried._estimate():
        tries = counted(len(tried._pool().tries), "try", "tries")
        say(f"Corrected: {with_interval(metric, corrected)}. It ranks {tried.rank:,} of {tries}.")
    if found.left_out:
        say(f"It is counted among the tries that the correction leaves out, as {found.left_out}.")


def discard_tries(names: Sequence[str], reason: str) -> None:
    project = Project()
    for name in names:
        project.discard(name, reason)
        say(f"Discarded {name}. It stays counted, and cannot lead.")
    with project._session.ledger() as history:
        if read_metrics(project.folder).get("try") in history.discarded:
            stage = layout.stage_name("grid-search", project.folder)
            say(f"It is the pipeline's winner. Mend the cause, or run `dvc repro -f -s {stage}`.")


def promote_try(name: str) -> None:
    project = Project()
    try:
        tried = project[name]
    except UserError as error:
        more = (
            "" if name == "best" else " Nor is it a DVC experiment: `dvc exp list -A` names them."
        )
        raise UserError(f"{error}{more}") from None
    changed = project.promote(tried)
    say(
        f"The pipeline now has one candidate, {tried.name} ({tried.key}).",
        f"Changed {', '.join(changed)}." if changed else "conf/ has these settings already.",
        "Next: `dvc repro`, then commit.",
    )
