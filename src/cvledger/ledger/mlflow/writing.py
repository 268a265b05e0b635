"""Entering searches and looks. Each is entered once, and a broken-off entry is completed."""

import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from math import isnan, nan
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from cvledger.core.digest import digest
from cvledger.core.errors import UserError
from cvledger.ledger.files import Damaged, Files, remove_source
from cvledger.ledger.mlflow.faults import is_forbidden
from cvledger.ledger.mlflow.locks import Busy
from cvledger.ledger.mlflow.runs import (
    PREFIX,
    Entry,
    Run,
    candidate_runs,
    fixed_params,
    numbers,
    prefixed,
)
from cvledger.ledger.mlflow.store import Store
from cvledger.ledger.mlflow.view import links_from

PARENT = "mlflow.parentRunId"


def enter(store: Store, run: Run, experiment: str) -> tuple[Entry, bool]:
    """Enter a search, a look or a note. Return its entry, and whether it is new to the ledger."""
    kind, key = run.tag("kind"), run.tag("key")

    def whole(found: list[Entry]) -> Entry | None:
        return next((e for e in found if e.stored and e.batches >= run.batches), None)

    # A repeat takes no lock, so a user who may only read can make one.
    if (entry := whole(store.entries(kind, key=key))) and (entry.deleted or not entry.running):
        return entry, False
    with store.lock(key):
        entry = whole(found := store.entries(kind, key=key))
        if new := entry is None:  # Also where an imported search has grown since.
            begun = next((entry for entry in found if not entry.deleted), None)
            entry = _store_files(store, run, begun or _begin(store, run, experiment))
        if (new or entry.running) and not entry.deleted:
            local = run.artifacts.get("ledger")
            _finish(store, entry, Files(local) if local else store.files(entry))
    return entry, new


def tidy(store: Store, entries: list[Entry]) -> None:
    """Close the entries that a killed process left running."""
    for entry in entries:
        if entry.running and not entry.deleted and not store.read_only:
            with suppress(Busy), _if_allowed(), store.lock(entry.key, wait=False):
                entry = store.get(entry.run_id)
                if entry.running and entry.stored:
                    _finish(store, entry, store.files(entry))
                elif entry.running:
                    store.end(entry.run_id, "KILLED")


@contextmanager
def _if_allowed() -> Iterator[None]:
    """Leave the block if the server refuses this user."""
    try:
        yield
    except MlflowException as error:
        if not is_forbidden(error):
            raise


def annotate(store: Store, entry: Entry, figures: Mapping[str, Any], **tags: str) -> bool:
    """Log the figures that have changed, and tell whether any had. A deleted run takes none."""
    changed = {k: v for k, v in numbers(dict(figures)).items() if entry.metrics.get(k) != v}
    # MLflow cannot remove a metric, so a figure that has ceased to hold becomes NaN.
    ended = (k for k, v in figures.items() if v is None and not isnan(entry.metrics.get(k, nan)))
    changed |= dict.fromkeys(ended, nan)
    if entry.deleted or not (changed or tags):
        return False
    store.check_writable()
    log_run(store, entry.run_id, Run(int(time.time() * 1000), prefixed(tags), {}, changed))
    return True


def publish(
    store: Store, entry: Entry, metrics: Mapping[str, Any], report: Path | None, **tags: str
) -> None:
    """Put a run's metrics.json and report beside its search."""
    tags |= {"verdict": metrics["verdict"], snapshot_tag(metrics): "1"}
    annotate(store, entry, metrics, **tags)
    if not entry.deleted and report and report.exists():
        store.artifacts(entry).log_artifact(str(report))


def attach(store: Store, entry: Entry, folder: Path, name: str) -> None:
    if not entry.deleted:
        store.artifacts(entry).log_artifacts(str(folder), name)


def snapshot_tag(metrics: Mapping[str, Any]) -> str:
    return f"snapshot.{digest(sorted(metrics.items()))}"


def _begin(store: Store, run: Run, experiment: str) -> Entry:
    def create(experiment_id: str, tags: dict[str, str]) -> Entry:
        return store.get(store.client.create_run(experiment_id, run.time, tags).info.run_id)

    tags = {key: value for key, value in run.tags.items() if key not in (PREFIX + "stored", PARENT)}
    parents = store.stored("search", key=run.tag("search")) if run.tag("search") else []
    if parents and not parents[0].deleted:
        with _if_allowed():  # The search may be in the experiment of someone else.
            return create(parents[0].experiment_id, {**tags, PARENT: parents[0].run_id})
    return create(store.experiment(experiment), tags)


def _store_files(store: Store, run: Run, entry: Entry) -> Entry:
    if run.artifacts and not store.address.file and entry.artifact_uri.startswith(("/", "file:")):
        store.end(entry.run_id, "FAILED")
        raise UserError(
            f"The server at {store.address} keeps this experiment's files on each user's own "
            "disk, where the team cannot read them. Start it with --serve-artifacts, and give "
            "tracking.experiment a new name."
        )
    for name, folder in run.artifacts.items():
        with tempfile.TemporaryDirectory() as scratch:
            if name == "ledger" and run.tag("format") == "1":
                remove_source(folder := shutil.copytree(folder, Path(scratch, name)))
            store.artifacts(entry).log_artifacts(str(folder), name or None)
    # An earlier attempt's tags may describe another copy of the files.
    tags = {key: value for key, value in run.tags.items() if key not in (PREFIX + "stored", PARENT)}
    if run.tag("kind") == "search":
        tags["mlflow.note.content"] = links_from(store, entry)
    new = (key for key in run.params if key not in entry.params and not key.startswith(PREFIX))
    params = {key: run.params[key] for key in new}
    log_run(store, entry.run_id, Run(run.time, tags, params, run.metrics))
    if PREFIX + "stored" not in entry.params:
        log_run(store, entry.run_id, Run(run.time, {}, fixed_params(run)))
    return store.get(entry.run_id)


def _finish(store: Store, entry: Entry, files: Files) -> None:
    if entry.tag("kind") == "search":
        with suppress(Damaged):
            runs: list[Run] = []
            for batch in range(entry.batches):
                runs += list(candidate_runs(files.batch(batch), len(runs)))
            _log_candidates(store, entry, runs)
    store.end(entry.run_id)


def _log_candidates(store: Store, search: Entry, runs: list[Run]) -> None:
    begun = {entry.tag("index"): entry for entry in store.entries("candidate", search=search.key)}

    def log(run: Run) -> None:
        entry = begun.get(run.tag("index"))
        if entry is None or (entry.running and not entry.deleted):
            log_candidate(store, search, run, entry.run_id if entry else None)

    # Threads hide a server's latency; SQLite has one writer.
    with ThreadPoolExecutor(1 if store.address.file else 4) as threads:
        list(threads.map(log, runs))


def log_candidate(store: Store, search: Entry, run: Run, begun: str | None = None) -> None:
    tags = {**run.tags, PARENT: search.run_id}
    run_id = begun or store.client.create_run(search.experiment_id, run.time, tags).info.run_id
    log_run(store, run_id, Run(run.time, {}, run.params, run.metrics))
    store.end(run_id, "FAILED" if run.tag("error") else "FINISHED")


def log_run(store: Store, run_id: str, run: Run) -> None:
    store.client.log_batch(
        run_id,
        [Metric(name, value, run.time, 0) for name, value in run.metrics.items()],
        [Param(name, value) for name, value in run.params.items()],
        [RunTag(name, value) for name, value in run.tags.items()],
        synchronous=True,
    )
