"""An MLflow store as the source or the target of a copy."""

import shutil
import time
from dataclasses import replace
from pathlib import Path

from cvledger.core.digest import digest
from cvledger.ledger.files import remove_source
from cvledger.ledger.mlflow.runs import KINDS, PREFIX, Entry, Run
from cvledger.ledger.mlflow.store import Store
from cvledger.ledger.mlflow.writing import annotate, enter
from cvledger.ledger.transfer import Holding, Name

_SNAPSHOT = f"{PREFIX}snapshot."


class StoreSide:
    """`models` also offers a search's model and report. `project` offers only its entries."""

    def __init__(
        self, store: Store, experiment: str, *, models: bool = False, project: str | None = None
    ) -> None:
        self._store, self._experiment = store, experiment
        self._models, self._project = models, project
        self._entries: dict[Name, Entry] = {}

    def holdings(self) -> dict[Name, Holding]:
        self._entries = {
            Name(kind, entry.key): self._store.recounted(entry)
            for kind in KINDS
            for entry in self._store.stored(kind)
            if self._project in (None, entry.tag("project"))
        }
        return {
            name: Holding(e.batches, _results(e), e.running and not e.deleted, e.deleted)
            for name, e in self._entries.items()
        }

    def read(self, name: Name, start: int, folder: Path) -> Run:
        entry = self._entries[name]
        if self._models:
            repository = self._store.artifacts(entry)
            for found in repository.list_artifacts():
                repository.download_artifacts(found.path, str(folder))
        elif name.kind != "note":
            for file, path in self._store.files(entry).paths(start, entry.batches).items():
                (copy := folder / "ledger" / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
        remove_source(folder / "ledger")
        return Run(entry.time, entry.tags, entry.params, entry.metrics, {"": folder})

    def write(self, name: Name, start: int, run: Run) -> None:
        run = replace(run, artifacts={}) if name.kind == "note" else run
        self._entries[name], _ = enter(self._store, run, self._experiment)

    def read_results(self, name: Name, wanted: frozenset[str]) -> Run:
        entry = self._entries[name]
        named = f"{PREFIX}verdict", f"{PREFIX}findings", _SNAPSHOT
        tags = {tag: value for tag, value in entry.tags.items() if tag.startswith(named)}
        return Run(int(time.time() * 1000), tags, metrics=entry.metrics)

    def write_results(self, name: Name, wanted: frozenset[str], results: Run) -> None:
        entry = self._entries[name]
        tags = {
            k.removeprefix(PREFIX): v for k, v in results.tags.items() if entry.tags.get(k) != v
        }
        annotate(self._store, entry, results.metrics, **tags)


def _results(entry: Entry) -> frozenset[str]:
    if entry.tag("kind") == "search":
        return frozenset(digest(tag) for tag in entry.tags if tag.startswith(_SNAPSHOT))
    return frozenset(map(digest, entry.metrics))
