"""`cvledger audit`: the history as it stands, and the checks of a review."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from cvledger.config.schema import Config
from cvledger.core import layout
from cvledger.core.console import counted, say
from cvledger.core.errors import UserError
from cvledger.core.files import read_json
from cvledger.ledger.history import History
from cvledger.ledger.mlflow.address import has_credentials, parse_address
from cvledger.ledger.mlflow.store import Store
from cvledger.ledger.mlflow.transfer import import_history
from cvledger.ledger.origin import current_origin
from cvledger.ledger.outcome import NO_TEST_SET, SEALED, Outcome
from cvledger.ledger.records import Damaged, Files
from cvledger.ledger.review import claimed_search, compare, faults_of
from cvledger.ledger.standing import Standing, assess
from cvledger.project.commit import commit_time, edited_since_the_run, metrics_at
from cvledger.project.settings import current_config
from cvledger.project.workspace import address_of, enter_outputs, open_ledger
from cvledger.report.audit import audit_data, comparison_in_words
from cvledger.report.audit_forms import as_markdown, as_text


def run_audit(
    form: str, *, started_in: Path, check: bool, against: str | None, import_from: str | None
) -> bool:
    """Print the audit, and return whether it passes."""
    config = current_config()
    address = address_of(config)
    claimed = metrics_at("HEAD") if check else _workspace_metrics()
    if check and not claimed:
        raise UserError(f"HEAD has no readable {layout.METRICS}. Run `dvc repro` and commit it.")
    if check and not import_from and address.file and not address.file.exists():
        raise UserError(f"There is no ledger at {address}. Set MLFLOW_TRACKING_URI to the team's.")
    data: dict[str, Any] = {"pool_tries": 0, "pool_searches": 0, "test_looks": 0}
    remarks: list[str] = []
    with open_ledger(address) as store:
        if import_from:
            _import(store, config, import_from, started_in)
        if not check:  # A claim must not get on record by being checked.
            enter_outputs(store, config)
        standing = _standing(store, config, claimed, or_latest=not check)
        data |= audit_data(standing) if standing else {"searches": [], "looks": []}
        if check:
            data["check"], remarks = _check(claimed, standing)
        elif not standing:
            remarks = [f"The ledger at {address} has no search yet. Run `dvc repro`."]
        elif standing.record.key != claimed.get("search"):
            remarks = [f"{layout.METRICS} names no search of this ledger, so this is the latest."]
        if standing and against:
            data["against"], answer = _against(standing, against)
            remarks.append(answer)
        if form == "json":
            print(json.dumps(data, indent=2))
        else:
            shown = None if check and form == "text" and not against else standing
            say((as_markdown if form == "markdown" else as_text)(shown, data, remarks))
    return not check or data["check"]["passed"]


def _check(claimed: dict[str, Any], standing: Standing | None) -> tuple[dict[str, Any], list[str]]:
    faults = faults_of(claimed, standing, commit_time())
    if edited := edited_since_the_run():
        faults.append(
            f"{', '.join(edited)} changed after the last run. Run `dvc repro`, and commit."
        )
    passed = (
        f"Check passed: the commit's metrics are on record (verdict: {claimed.get('verdict')})."
    )
    words = [f"Check failed. {fault}" for fault in faults] or [passed]
    return {"passed": not faults, "faults": faults}, words


def _against(standing: Standing, revision: str) -> tuple[dict[str, Any] | None, str]:
    if not (theirs := metrics_at(revision)):
        return None, f"{revision} has no {layout.METRICS}, so there is nothing to compare with."
    found = compare(standing, revision, claimed_search(theirs))
    gain = found.difference
    figures = {"difference": gain.value, "low": gain.low, "high": gain.high, "answer": found.answer}
    return vars(found) | figures, comparison_in_words(standing, found)


def _workspace_metrics() -> dict[str, Any]:
    with suppress(FileNotFoundError, json.JSONDecodeError):
        return dict(read_json(layout.METRICS))
    return {}


def _import(store: Store, config: Config, uri: str, started_in: Path) -> None:
    source = parse_address(uri if "://" in uri else f"sqlite:///{uri}", started_in, "--import-from")
    if not (source.file or store.address.file) and has_credentials():
        raise UserError(
            "MLflow would send one server's password to the other. Import in two steps, by way "
            "of a file: first with MLFLOW_TRACKING_URI=sqlite:///between.db, then from that."
        )
    if source.file and not source.file.is_file():
        raise UserError(f"--import-from names {source}, and there is no such file.")
    with open_ledger(source) as other:
        copied = import_history(other, store, config.tracking.experiment)
    both = (
        f"{counted(copied['search'], 'search', 'searches')} and {counted(copied['look'], 'look')}"
    )
    print(f"Imported {both} from {source} into {store.address}.", file=sys.stderr)


def _standing(
    store: Store, config: Config, claimed: dict[str, Any], *, or_latest: bool
) -> Standing | None:
    """Assess the search that the metrics name, or else this project's latest."""
    entries = store.stored("search", key=claimed_search(claimed))
    if not entries and or_latest:
        project, claimed = current_origin().project, {}
        entries = sorted(store.stored("search"), key=lambda entry: entry.tag("project") == project)
    if not entries:
        return None
    files = store.files(entries[-1])
    with suppress(Damaged):
        if Files(layout.SEARCH).search.key == entries[-1].key:
            files = Files(layout.SEARCH)
    history = History(store, files, tidy_up=or_latest)
    refused = claimed.get("looks_refused") or 0
    key, rows_seen = claimed.get("look"), claimed.get("test_rows_seen")
    outcome = Outcome(key=key, budget=config.test.budget, rows_seen=rows_seen, refused=refused)
    for past in reversed(history.looks):
        if past.entry.key == key if claimed else past.entry.tag("model") == files.search.model:
            for look in (Files(layout.LOOKS / past.entry.key), store.files(past.entry)):
                with suppress(Damaged):
                    look.check_look()
                    return assess(history, look, outcome)
    reason = "A look was refused; the report says why." if refused else SEALED
    reason = NO_TEST_SET if claimed and not key else reason
    return assess(history, None, outcome.model_copy(update={"withheld": reason}))
