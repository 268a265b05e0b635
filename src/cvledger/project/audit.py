"""`cvledger audit`: the history as it stands, and the checks of a review."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from cvledger.config.schema import Config
from cvledger.core import layout
from cvledger.core.console import say, warn
from cvledger.core.errors import UserError
from cvledger.ledger.assessment import Assessment, assess
from cvledger.ledger.files import Damaged, Files
from cvledger.ledger.history import History
from cvledger.ledger.mlflow.address import has_credentials, parse_address
from cvledger.ledger.mlflow.store import Store
from cvledger.ledger.mlflow.transfer import StoreSide
from cvledger.ledger.origin import current_origin
from cvledger.ledger.outcome import NO_TEST_SET, SEALED, Outcome
from cvledger.ledger.pool import gather_pool
from cvledger.ledger.remote import Unreachable
from cvledger.ledger.review import claimed_search, compare, faults_of
from cvledger.ledger.transfer import copy_missing, in_words
from cvledger.ledger.winners import as_winner, rule_affecting
from cvledger.project.assessing import assess_on_record, winner_of
from cvledger.project.claims import read_metrics
from cvledger.project.commit import commit_time, edited_since_the_run
from cvledger.project.looking import committed_looks
from cvledger.project.remote import default_remote
from cvledger.project.settings import config_in_force, current_config
from cvledger.project.sync import receive
from cvledger.project.tools import resolve_revision
from cvledger.project.workspace import address_of, enter_outputs, history_of, open_ledger
from cvledger.report.audit import EMPTY_AUDIT, audit_data, comparison_in_words
from cvledger.report.audit_forms import as_markdown, as_text

Found = tuple[History, Assessment]


def run_audit(
    form: str, *, started_in: Path, check: bool, against: str | None, import_from: str | None
) -> bool:
    """Print the audit, and return whether it passes."""
    config = current_config() if check else config_in_force()
    address = address_of(config)
    claimed = read_metrics(commit="HEAD" if check else None)
    if check and not claimed:
        raise UserError(f"HEAD has no readable {layout.METRICS}. Run `dvc repro` and commit it.")
    remote = default_remote(Path()) if check and address.syncs else None
    is_new = bool(address.file and not address.file.exists())
    if check and is_new and not (import_from or remote):
        raise UserError(
            f"There is no ledger at {address}. Set MLFLOW_TRACKING_URI to the team's, or share "
            "it through a DVC remote with `cvledger sync`."
        )
    remarks: list[str] = []
    with open_ledger(address) as store:
        if import_from:
            _import(store, config, import_from, started_in)
        if remote and not store.read_only:
            try:
                receive(store, remote)
            except Unreachable as error:
                if is_new and not import_from:
                    raise
                warn(f"{error} The check uses this ledger as it is.")
        if not check:  # A claim must not get on record by being checked.
            enter_outputs(store, config)
        found = _claimed_winner(store, config, claimed)
        if not found and not check:
            found = _leader(store, config)
            remarks = [f"{layout.METRICS} names no search of this ledger: this is the leader."]
        assessment = found[1] if found else None
        data = audit_data(assessment) if assessment else dict(EMPTY_AUDIT)
        if check:
            data["check"], remarks = _check(claimed, assessment)
        elif found:
            found[0].tidy()
        else:
            remarks = [f"The ledger at {address} has no search yet for this project."]
        if found and against:
            data["against"], answer = _against(found, against)
            remarks.append(answer)
    if form == "json":
        print(json.dumps(data, indent=2))
    else:
        shown = None if check and form == "text" and not against else assessment
        say((as_markdown if form == "markdown" else as_text)(shown, data, remarks))
    return not check or data["check"]["passed"]


def _check(claimed: dict[str, Any], found: Assessment | None) -> tuple[dict[str, Any], list[str]]:
    faults = faults_of(claimed, found, commit_time())
    if edited := edited_since_the_run():
        faults.append(
            f"{', '.join(edited)} changed after the last run. Run `dvc repro`, and commit."
        )
    passed = (
        f"Check passed: the commit's metrics are on record (verdict: {claimed.get('verdict')})."
    )
    words = [f"Check failed. {fault}" for fault in faults] or [passed]
    return {"passed": not faults, "faults": faults}, words


def _against(found: Found, revision: str) -> tuple[dict[str, Any] | None, str]:
    if not (theirs := read_metrics(commit=resolve_revision(revision))):
        return None, f"{revision} has no {layout.METRICS}, so there is nothing to compare with."
    compared = compare(*found, revision, claimed_search(theirs))
    gain = compared.difference
    figures = {"difference": gain.value, "low": gain.low, "high": gain.high}
    data = vars(compared) | figures | {"answer": compared.answer}
    return data, comparison_in_words(found[1], compared)


def _import(store: Store, config: Config, uri: str, started_in: Path) -> None:
    source = parse_address(uri if "://" in uri else f"sqlite:///{uri}", started_in, "--import-from")
    if not (source.file or store.address.file) and has_credentials():
        raise UserError(
            "MLflow would send one server's password to the other. Import in two steps, by way "
            "of a file: first with MLFLOW_TRACKING_URI=sqlite:///between.db, then from that."
        )
    if source.file and not source.file.is_file():
        raise UserError(f"--import-from names {source}, and there is no such file.")
    experiment = config.tracking.experiment
    with open_ledger(source, read_only=True) as other:
        theirs = StoreSide(other, experiment, models=True)
        copied = copy_missing(theirs, StoreSide(store, experiment))
    warn(f"Imported {in_words(copied)} from {source} into {store.address}.")


def _claimed_winner(store: Store, config: Config, claimed: dict[str, Any]) -> Found | None:
    """Assess the search that the metrics name, with the look that they name."""
    if not (entries := store.stored("search", key=claimed_search(claimed))):
        return None
    files = store.files(entries[-1])
    with suppress(Damaged):
        if Files(layout.SEARCH).search.key == entries[-1].key:
            files = Files(layout.SEARCH)
    history = history_of(store, files)
    chosen, key = winner_of(history, config), claimed.get("look")
    refused = claimed.get("looks_refused") or 0
    outcome = Outcome(key=key, budget=config.test.budget, refused=refused)
    outcome.rows_seen, outcome.same_model = claimed.get("test_rows_seen"), claimed.get("test_look")
    if any(past.entry.key == key for past in history.looks):
        outcome.looks = {chosen.record.winner: str(key)}
    elif not key:
        outcome.withheld = NO_TEST_SET
    else:
        outcome.withheld = "A look was refused; the report says why." if refused else SEALED
    outcome.missing = committed_looks().missing(history.every_look)
    return history, assess(history, chosen, outcome, config.search.accepted_leaks)


def _leader(store: Store, config: Config) -> Found | None:
    """Assess the leader as a `Project` would: on today's rows, by the metric in force."""
    origin = current_origin(Path())
    if not any(entry.tag("project") == origin.project for entry in store.stored("search")):
        return None
    from cvledger.data.splitting.split import split_table
    from cvledger.model.plan import Plan
    from cvledger.model.tuning import Tuning
    from cvledger.project.rows import read_rows
    from cvledger.project.searching import history_for

    prepared = read_rows(config.data)
    split = split_table(prepared.table, prepared.keys, config.split)
    tuning = Tuning.of(config, split.train, Plan([], [], {}))
    history = history_for(store, config, split.train, prepared.keys, origin)
    metric, rule, accepted = tuning.metric, tuning.rule, config.search.accepted_leaks
    pool = gather_pool(history, metric, rule_affecting(metric, rule), tuning.validated, accepted)
    if not (leader := pool.leader()):
        return None
    chosen = as_winner(history, pool, leader, rule)
    return history, assess_on_record(history, chosen, config, split.test, Path(), sealed=SEALED)
