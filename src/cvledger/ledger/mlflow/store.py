"""Reading the MLflow store that is the ledger."""

import shutil
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import RunStatus, ViewType
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from cvledger.core.errors import UserError
from cvledger.core.files import remove_leftovers, replacing
from cvledger.ledger.files import Files
from cvledger.ledger.mlflow import schema, sqlite
from cvledger.ledger.mlflow.address import Address
from cvledger.ledger.mlflow.faults import Watchdog, explaining_faults
from cvledger.ledger.mlflow.locks import file_lock, server_lock
from cvledger.ledger.mlflow.recount import counted_tags, header_tags
from cvledger.ledger.mlflow.runs import HEADER, KINDS, PREFIX, Entry, entry_of
from cvledger.ledger.records import FORMAT, check_format


@contextmanager
def open_store(address: Address, downloads: Path, *, read_only: bool = False) -> Iterator["Store"]:
    """Yield the store, made if need be, and explain its faults."""
    with explaining_faults(address):
        store = Store(address, downloads, read_only=read_only)
        yield store
        store.settle()


class Store:
    """`downloads` keeps copies of a server's files.

    A file that is `read_only`, or refuses writes, is read from a copy and never changed.
    """

    def __init__(self, address: Address, downloads: Path, *, read_only: bool = False) -> None:
        address.check_reachable()
        self.address = address
        self.read_only = read_only or bool(address.file and sqlite.is_read_only(address.file))
        # Merges it with the team's copy, if there is one, and tells whether entries came in.
        self.sync: Callable[[], bool] = lambda: False
        self._downloads = downloads
        self._files: dict[str, Files] = {}
        self._counts: dict[str, tuple[object, dict[str, str]]] = {}
        self._may_hold_format_1 = True
        self._watchdog = None if address.file else Watchdog()
        uri = self._open_file(address.file) if address.file else address.for_mlflow
        client = MlflowClient(uri, uri)
        self.client = self._watched(client)
        self._backend = self._watched(client._tracking_client.store)
        if address.file:
            sqlite.tune(self._backend.engine)
        elif address.experiment:
            # A search of runs leaves out what this user may not read. This request is refused.
            self._active_experiment(address.experiment)

    def _open_file(self, file: Path) -> str:
        artifacts = sqlite.artifact_folder(file)
        if self.read_only:
            self._scratch = tempfile.mkdtemp(prefix="cvledger-")
            weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
            copy = sqlite.copy_untouched(file, Path(self._scratch))
            if schema.is_outdated(copy, file):
                schema.build_tables(copy, artifacts)
            sqlite.adopt(copy, artifacts)
            return Address(f"sqlite:///{copy}").for_mlflow
        with self.lock("open"):
            remove_leftovers(file.parent)
            schema.make_current(file)
            sqlite.adopt(file, artifacts)
        return self.address.for_mlflow

    def _watched(self, client: Any) -> Any:
        return self._watchdog.watching(client) if self._watchdog else client

    def settle(self) -> None:
        if self.address.file and self.address.file.exists() and not self.read_only:
            sqlite.settle(self.address.file)

    def check_writable(self) -> None:
        if self.read_only:
            raise UserError(
                f"The ledger at {self.address} is read-only, so only `cvledger audit` works. Ask "
                "for the right to write to the file, its folder and the mlartifacts beside it."
            )

    def end(self, run_id: str, status: str = "FINISHED") -> None:
        """End a run. The client's own method would print two links for each on a server."""
        ended = int(time.time() * 1000)
        self._backend.update_run_info(run_id, RunStatus.from_string(status), ended, None)

    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[None]:
        self.check_writable()
        if self.address.file:
            return file_lock(sqlite.artifact_folder(self.address.file) / "locks", name, wait=wait)
        return server_lock(self.client, name, wait=wait)

    def experiment(self, name: str) -> str:
        """Return the id of the experiment, made if need be."""
        if found := self._active_experiment(name)[1]:
            return found
        file = self.address.file
        location = sqlite.artifact_folder(file).as_uri() if file else None
        with self.lock("experiment"):
            free, found = self._active_experiment(name)
            tags = dict([sqlite.EXPERIMENT_KIND])
            return found or str(self.client.create_experiment(free, location, tags))

    def _active_experiment(self, name: str) -> tuple[str, str | None]:
        """Return its name, and its id if it exists. A deleted one blocks its name, so add one."""
        free, number = name, 1
        while found := self.client.get_experiment_by_name(free):
            if found.lifecycle_stage == "active":
                return free, str(found.experiment_id)
            number += 1
            free = f"{name} {number}"
        return free, None

    def entries(self, kind: str, **facts: str) -> list[Entry]:
        """Return the runs of a kind, oldest first, deleted ones too. `facts` hold digests only."""
        experiments = [
            found.experiment_id for found in _pages(self.client.search_experiments, "view_type")
        ]
        wanted = {"kind": kind, **facts}
        # Its parameters find an entry. Until it is stored, a run has only its tags.
        filters = [_filter("tags", wanted) + ("" if facts else " and status = 'RUNNING'")]
        found: dict[str, Entry] = {}
        if kind in KINDS:
            filters.append(_filter("params", wanted))
            for entry in self._entries_without_parameters(experiments):
                if all(entry.tag(name) == value for name, value in wanted.items()):
                    found[entry.run_id] = entry
        found = self._search(experiments, filters) | found
        return sorted(found.values(), key=lambda entry: (entry.time, entry.key, -entry.batches))

    def _entries_without_parameters(self, experiments: list[str]) -> list[Entry]:
        """Find the entries of format 1 by either of two tags, and restore those that they lack."""
        if not self._may_hold_format_1:
            return []
        filters = [f"tags.`{PREFIX}format` != '{FORMAT}'", _filter("tags", {"stored": "true"})]
        found = self._search(experiments, filters).values()
        self._may_hold_format_1 = bool(found)
        return [self._with_header(entry) for entry in found]

    def _with_header(self, entry: Entry) -> Entry:
        if not entry.stored or entry.tag("kind") in ("note", "candidate"):
            return entry
        if PREFIX + "stored" in entry.params or all(PREFIX + n in entry.tags for n in HEADER):
            return entry
        return replace(entry, tags=entry.tags | header_tags(self.files(entry)))

    def _search(self, experiments: list[str], filters: list[str]) -> dict[str, Entry]:
        found = {}
        for wanted, at in product(filters, range(0, len(experiments), 500)):
            among = experiments[at : at + 500]
            for run in _pages(self.client.search_runs, "run_view_type", among, wanted):
                if (version := run.data.tags.get(PREFIX + "format", "")).isdecimal():
                    check_format(int(version), f"The ledger at {self.address}")
                found[run.info.run_id] = entry_of(run)
        return found

    def recounted(self, entry: Entry) -> Entry:
        """Return a search with the tries that its files hold, whatever its tags say."""
        if entry.tag("kind") != "search":
            return entry
        state = entry.batches, entry.tag("candidates")
        if self._counts.get(entry.run_id, (None, {}))[0] != state:
            self._counts[entry.run_id] = state, counted_tags(entry, self.files(entry))
        if not (counted := self._counts[entry.run_id][1]):
            return entry
        kept = {k: v for k, v in entry.tags.items() if not k.startswith(f"{PREFIX}tries.")}
        return replace(entry, tags=kept | counted)

    def stored(self, kind: str, **tags: str) -> list[Entry]:
        """Return the searches or looks that count, each once."""
        entries = reversed(self.entries(kind, **tags))
        return list({entry.key: entry for entry in entries if entry.stored}.values())[::-1]

    def get(self, run_id: str) -> Entry:
        return self._with_header(entry_of(self.client.get_run(run_id)))

    def artifacts(self, entry: Entry) -> Any:
        uri = self.address.for_mlflow
        return self._watched(get_artifact_repository(entry.artifact_uri, tracking_uri=uri))

    def files(self, entry: Entry) -> Files:
        """Return an entry's files. They never change, so the records read from them are kept."""
        if entry.run_id not in self._files:
            self._files[entry.run_id] = self._locate(entry)
        return self._files[entry.run_id]

    def _locate(self, entry: Entry) -> Files:
        if self.address.file and (folder := sqlite.local_folder(entry.artifact_uri)):
            return Files(folder / "ledger")
        return _ServedFiles(self._downloads / entry.run_id, self, entry)


@dataclass(frozen=True)
class _ServedFiles(Files):
    store: Store
    entry: Entry

    def path(self, name: str) -> Path:
        path = self.folder / name
        if not path.exists():
            repository, stored = self.store.artifacts(self.entry), f"ledger/{name}"
            try:
                with (
                    replacing(path) as scratch,
                    tempfile.TemporaryDirectory(prefix=scratch.name, dir=self.folder) as to,
                ):
                    shutil.move(repository.download_artifacts(stored, to), scratch)
            except MlflowException:
                # Asking tells a lost file from a lost connection, which must stop the run.
                listed = repository.list_artifacts(stored.rpartition("/")[0])
                if stored in {found.path for found in listed}:
                    raise
        return path

    def _names_in(self, folder: str) -> list[str]:
        listed = self.store.artifacts(self.entry).list_artifacts(f"ledger/{folder}")
        return [found.path.rpartition("/")[2] for found in listed]


def _filter(field: str, wanted: dict[str, str]) -> str:
    return " and ".join(f"{field}.`{PREFIX}{name}` = '{value}'" for name, value in wanted.items())


def _pages(search: Any, view: str, *arguments: Any) -> Iterator[Any]:
    token = None
    while True:
        page = search(*arguments, **{view: ViewType.ALL}, max_results=1000, page_token=token)
        yield from page
        if not (token := page.token):
            return
