"""Reading the MLflow store that is the ledger."""

import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from mlflow import MlflowClient
from mlflow.entities import RunStatus, ViewType
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from requests import RequestException
from sqlalchemy.exc import SQLAlchemyError

from cvledger.core.errors import UserError
from cvledger.core.files import replacing
from cvledger.ledger.files import Files
from cvledger.ledger.mlflow import sqlite
from cvledger.ledger.mlflow.address import Address
from cvledger.ledger.mlflow.locks import file_lock, server_lock
from cvledger.ledger.mlflow.runs import PREFIX, Entry
from cvledger.ledger.records import check_format


@contextmanager
def open_store(address: Address, downloads: Path) -> Iterator["Store"]:
    """Yield the store, made if need be. `downloads` keeps copies of a server's files."""
    with explaining_faults(address):
        store = Store(address, downloads)
        yield store
        store.settle()


@contextmanager
def explaining_faults(address: Address) -> Iterator[None]:
    """Turn the store's failures into one message, which holds no password."""
    try:
        yield
    except (MlflowException, RequestException, SQLAlchemyError, sqlite3.Error) as error:
        cause = str(error).replace(f"//{address.login}@", "//").strip().partition("\n")[0][:400]
        raise UserError(
            f"The ledger at {address} failed: {cause}\nRun the same command when it is back: "
            "finished fits are kept, and the record is completed without doubles."
        ) from None


class Store:
    def __init__(self, address: Address, downloads: Path) -> None:
        address.check_reachable()
        self.address = address
        self._downloads = downloads
        self._files: dict[str, Files] = {}
        if address.file:
            with self.lock("open"):
                _create_once(address.file)
                sqlite.adopt(address.file)
        self.client = MlflowClient(address.for_mlflow, address.for_mlflow)
        self._backend = self.client._tracking_client.store
        if address.file:
            sqlite.tune(self._backend.engine)

    def settle(self) -> None:
        if self.address.file and self.address.file.exists():
            sqlite.settle(self.address.file)

    def end(self, run_id: str, status: str = "FINISHED") -> None:
        """End a run. The client's own method would print two links for each on a server."""
        ended = int(time.time() * 1000)
        self._backend.update_run_info(run_id, RunStatus.from_string(status), ended, None)

    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[None]:
        if self.address.file:
            return file_lock(sqlite.artifact_folder(self.address.file) / "locks", name, wait=wait)
        return server_lock(self.client, name, wait=wait)

    def experiment(self, name: str) -> str:
        """Return the experiment's id. A deleted one blocks its name, so a number is added."""
        file = self.address.file
        location = sqlite.artifact_folder(file).as_uri() if file else None
        for number in count(1):
            free = name if number == 1 else f"{name} {number}"
            if not (found := self.client.get_experiment_by_name(free)):
                with self.lock("experiment"):
                    if not (found := self.client.get_experiment_by_name(free)):
                        tags = {"mlflow.experimentKind": "custom_model_development"}
                        return str(self.client.create_experiment(free, location, tags))
            if found.lifecycle_stage == "active":
                break
        return str(found.experiment_id)

    def entries(self, kind: str, **tags: str) -> list[Entry]:
        """Return the runs of a kind, oldest first, deleted ones too. `tags` hold digests only."""
        experiments = [
            found.experiment_id for found in _pages(self.client.search_experiments, "view_type")
        ]
        wanted = " and ".join(
            f"tags.`{PREFIX}{name}` = '{value}'" for name, value in {"kind": kind, **tags}.items()
        )
        found = [
            _entry(run)
            for at in range(0, len(experiments), 500)
            for run in _pages(
                self.client.search_runs, "run_view_type", experiments[at : at + 500], wanted
            )
        ]
        for entry in found:
            check_format(int(entry.tag("format") or 0), f"The ledger at {self.address}")
        return sorted(found, key=lambda entry: (entry.time, entry.key))

    def stored(self, kind: str, **tags: str) -> list[Entry]:
        """Return the searches or looks that count, each once."""
        entries = reversed(self.entries(kind, **tags))
        return list({entry.key: entry for entry in entries if entry.stored}.values())[::-1]

    def get(self, run_id: str) -> Entry:
        return _entry(self.client.get_run(run_id))

    def artifacts(self, entry: Entry) -> Any:
        return get_artifact_repository(entry.artifact_uri, tracking_uri=self.address.for_mlflow)

    def files(self, entry: Entry) -> Files:
        """Return an entry's files. They never change, so the records read from them are kept."""
        if entry.run_id not in self._files:
            self._files[entry.run_id] = self._locate(entry)
        return self._files[entry.run_id]

    def _locate(self, entry: Entry) -> Files:
        if self.address.file and (uri := urlsplit(entry.artifact_uri)).scheme in ("", "file"):
            return Files(Path(url2pathname(uri.path)) / "ledger")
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
                with replacing(path) as scratch, tempfile.TemporaryDirectory(dir=self.folder) as to:
                    shutil.move(repository.download_artifacts(stored, to), scratch)
            except MlflowException:
                # Asking tells a lost file from a lost connection, which must stop the run.
                listed = repository.list_artifacts(stored.rpartition("/")[0])
                if stored in {found.path for found in listed}:
                    raise
        return path


def _create_once(file: Path) -> None:
    """Build the tables under another name, so that a killed run leaves no half-made store."""
    if file.exists() and file.stat().st_size:
        return
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with replacing(file) as scratch:
        uri = Address(f"sqlite:///{scratch}").for_mlflow
        SqlAlchemyStore(uri, sqlite.artifact_folder(file).as_uri()).engine.dispose()


def _pages(search: Any, view: str, *arguments: Any) -> Iterator[Any]:
    token = None
    while True:
        page = search(*arguments, **{view: ViewType.ALL}, max_results=1000, page_token=token)
        yield from page
        if not (token := page.token):
            return


def _entry(run: Any) -> Entry:
    return Entry(
        run.info.start_time,
        run.data.tags,
        run.data.params,
        run.data.metrics,
        run_id=run.info.run_id,
        experiment_id=run.info.experiment_id,
        artifact_uri=run.info.artifact_uri,
        running=run.info.status == "RUNNING",
        deleted=run.info.lifecycle_stage != "active",
    )
