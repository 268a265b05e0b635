"""Entering searches and looks. Each is entered once, and a broken-off entry is completed."""

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, RunTag

from cvledger.core.digest import digest
from cvledger.core.errors import UserError
from cvledger.ledger.mlflow.locks import Busy
from cvledger.ledger.mlflow.runs import PREFIX, Entry, Run, candidate_runs, numbers, prefixed
from cvledger.ledger.mlflow.store import Store
from cvledger.ledger.mlflow.view import links_from
from cvledger.ledger.records import Damaged, Files

PARENT = "mlflow.parentRunId"


def enter(store: Store, run: Run, experiment: str) -> tuple[Entry, bool]:
    """Enter a search or a look. Return its entry, and whether it is new to the ledger."""
    kind, key = run.tag("kind"), run.tag("key")
    with store.lock(key):
        found = store.entries(kind, key=key)
        entry = next((entry for entry in found if entry.stored), None)
        if new := entry is None:
            begun = next((entry for entry in found if not entry.deleted), None)
            entry = _store_files(store, run, begun or _begin(store, run, experiment))
        if (new or entry.running) and not entry.deleted:
            local = run.artifacts.get("ledger")
            _finish(store, entry, Files(local) if local else store.files(entry))
    return entry, new


def tidy(store: Store, entries: list[Entry]) -> None:
    """Close the entries that a killed process left running."""
    for entry in entries:
        if entry.running and not entry.deleted:
            with suppress(Busy), store.lock(entry.key, wait=False):
                entry = store.get(entry.run_id)
                if entry.running and entry.stored:
                    _finish(store, entry, store.files(entry))
                elif entry.running:
                    store.client.set_terminated(entry.run_id, "KILLED")


def annotate(store: Store, entry: Entry, figures: Mapping[str, Any], **tags: str) -> None:
    """Log the figures that have changed. A deleted run takes no writes, and still counts."""
    changed = {k: v for k, v in numbers(dict(figures)).items() if entry.metrics.get(k) != v}
    if not entry.deleted and (changed or tags):
        now = int(time.time() * 1000)
        _log(store, entry.run_id, Run(now, prefixed(tags), {}, changed))


def publish(store: Store, entry: Entry, metrics: Mapping[str, Any], report: Path) -> None:
    """Put a run's metrics.json and report beside its search."""
    annotate(store, entry, metrics, verdict=metrics["verdict"], **{snapshot_tag(metrics): "1"})
    if not entry.deleted and report.exists():
        store.artifacts(entry).log_artifact(str(report))


def snapshot_tag(metrics: Mapping[str, Any]) -> str:
    return f"snapshot.{digest(sorted(metrics.items()))}"


def _begin(store: Store, run: Run, experiment: str) -> Entry:
    tags = {key: value for key, value in run.tags.items() if key not in (PREFIX + "stored", PARENT)}
    parents = store.stored("search", key=run.tag("search")) if run.tag("search") else []
    if parents and not parents[0].deleted:
        tags[PARENT], experiment_id = parents[0].run_id, parents[0].experiment_id
    else:
        experiment_id = store.experiment(experiment)
    return store.get(store.client.create_run(experiment_id, run.time, tags).info.run_id)


def _store_files(store: Store, run: Run, entry: Entry) -> Entry:
    if not store.address.file and entry.artifact_uri.startswith(("/", "file:")):
        store.client.set_terminated(entry.run_id, "FAILED")
        raise UserError(
            f"The server at {store.address} keeps this experiment's files on each user's own "
            "disk, where the team cannot read them. Start it with --serve-artifacts, and give "
            "tracking.experiment a new name."
        )
    for name, folder in run.artifacts.items():
        store.artifacts(entry).log_artifacts(str(folder), name or None)
    # An earlier attempt's tags may describe another copy of the files.
    tags = {key: value for key, value in run.tags.items() if key not in (PREFIX + "stored", PARENT)}
    if run.tag("kind") == "search":
        tags["mlflow.note.content"] = links_from(store, entry)
    params = {key: value for key, value in run.params.items() if key not in entry.params}
    _log(store, entry.run_id, Run(run.time, tags, params, run.metrics))
    store.client.set_tag(entry.run_id, PREFIX + "stored", "true")
    return store.get(entry.run_id)


def _finish(store: Store, entry: Entry, files: Files) -> None:
    if entry.tag("kind") == "search":
        with suppress(Damaged):
            _log_candidates(store, entry, list(candidate_runs(files.search)))
    store.client.set_terminated(entry.run_id)


def _log_candidates(store: Store, search: Entry, runs: list[Run]) -> None:
    begun = {entry.tag("index"): entry for entry in store.entries("candidate", search=search.key)}

    def log(run: Run) -> None:
        if entry := begun.get(run.tag("index")):
            if entry.deleted or not entry.running:
                return
            run_id = entry.run_id
        else:
            tags = {**run.tags, PARENT: search.run_id}
            run_id = store.client.create_run(search.experiment_id, run.time, tags).info.run_id
        _log(store, run_id, Run(run.time, {}, run.params, run.metrics))
        store.client.set_terminated(run_id, "FAILED" if run.tag("error") else "FINISHED")

    # Threads hide a server's latency; SQLite has one writer.
    with ThreadPoolExecutor(1 if store.address.file else 4) as threads:
        list(threads.map(log, runs))


def _log(store: Store, run_id: str, run: Run) -> None:
    store.client.log_batch(
        run_id,
        [Metric(name, value, run.time, 0) for name, value in run.metrics.items()],
        [Param(name, value) for name, value in run.params.items()],
        [RunTag(name, value) for name, value in run.tags.items()],
        synchronous=True,
    )
