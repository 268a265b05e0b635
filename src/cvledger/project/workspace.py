"""The project's ledger, and entering in it the outputs that lie in the workspace.

DVC may have restored or pulled those, so every step that follows a search enters them again.
Entering twice changes nothing. MLflow is imported only when the store is opened.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cvledger.config.schema import Config
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.digest import digest
from cvledger.core.files import read_json, remove_leftovers
from cvledger.ledger.mlflow.address import Address, ledger_address
from cvledger.project.claims import read_metrics
from cvledger.project.settings import current_config

if TYPE_CHECKING:
    from cvledger.ledger.files import Files
    from cvledger.ledger.history import History
    from cvledger.ledger.mlflow.runs import Entry
    from cvledger.ledger.mlflow.store import Store


def address_of(config: Config, root: Path = Path()) -> Address:
    address = ledger_address(config.tracking.uri, layout.home(root))
    syncs = config.tracking.sync and bool(address.file)
    return replace(address, experiment=config.tracking.experiment, syncs=syncs)


def downloads(root: Path) -> Path:
    return layout.home(root) / layout.LOCAL / "downloads"


def connect(address: Address, root: Path) -> Store:
    """Return the store, for a caller that keeps it open and explains its faults."""
    from cvledger.ledger.mlflow.store import Store

    return _with_sync(Store(address, downloads(root)), root)


@contextmanager
def open_ledger(
    address: Address, root: Path = Path(), *, read_only: bool = False
) -> Iterator[Store]:
    from cvledger.ledger.mlflow.store import open_store

    with open_store(address, downloads(root), read_only=read_only) as store:
        yield _with_sync(store, root)


def _with_sync(store: Store, root: Path) -> Store:
    def sync() -> bool:
        from cvledger.project.sync import sync_for_look

        return sync_for_look(store, root)

    if store.address.syncs:
        store.sync = sync
    return store


def clear_leftovers(root: Path = Path()) -> None:
    """Remove the half-written files that killed runs have left among the outputs."""
    outputs = [layout.TABLE, layout.TRAIN, layout.STUDIES, layout.WINNER, layout.COMPOSED]
    flat = [Path(), layout.IDENTITIES, layout.SEARCH, layout.LOOKS, layout.SETTINGS]
    for folder in [*flat, *(output.parent for output in outputs)]:
        remove_leftovers(root / folder)
    for folder in (root / layout.REPORT.parent, downloads(root)):
        remove_leftovers(folder, below=True)


def history_of(store: Store, search: Files, root: Path = Path()) -> History:
    """Return the history of the rows of one search, with the workspace's looks at hand."""
    from cvledger.ledger.files import Files
    from cvledger.ledger.history import History
    from cvledger.ledger.scope import Scope

    return History(store, Scope.of_search(search), search, list(map(Files, _look_folders(root))))


def enter_search(store: Store, config: Config, root: Path = Path()) -> tuple[Entry, bool]:
    from cvledger.ledger.files import Files
    from cvledger.ledger.mlflow.runs import search_run
    from cvledger.ledger.mlflow.writing import enter, publish

    model = root / layout.WINNER if (root / layout.WINNER).is_dir() else None
    run = search_run(Files(root / layout.SEARCH), model)
    entry, new = enter(store, run, config.tracking.experiment)
    if new and (metrics := read_metrics(root)).get("search") == entry.key:
        publish(store, entry, metrics, root / layout.REPORT)
    _receipt(store.address, entry.key, root).touch()
    return entry, new


def enter_outputs(store: Store, config: Config, root: Path = Path()) -> None:
    """Enter the workspace's search and looks, as far as they are there and whole."""
    from cvledger.ledger.files import Damaged, Files
    from cvledger.ledger.mlflow.runs import look_run
    from cvledger.ledger.mlflow.writing import enter

    if store.read_only:
        return
    with suppress(Damaged):
        enter_search(store, config, root)
    for folder in _look_folders(root):
        receipt = _receipt(store.address, folder.name, root)
        if not receipt.exists() or not store.stored("look", key=folder.name):
            with suppress(Damaged):
                enter(store, look_run(Files(folder)), config.tracking.experiment)
                receipt.touch()


def enter_if_unseen(config: Config, root: Path = Path()) -> None:
    """Enter outputs from elsewhere before this run replaces them."""
    keys = [folder.name for folder in _look_folders(root)]
    with suppress(OSError, ValueError, KeyError):
        keys.append(read_json(root / layout.SEARCH / layout.RECORD)["key"])
    address = address_of(config, root)
    if not all(_receipt(address, key, root).exists() for key in keys):
        say(f"Entering the workspace's outputs in the ledger at {address}")
        with open_ledger(address, root) as store:
            enter_outputs(store, config, root)


def note_prediction(root: Path, model: str, n_test_rows: int, file: str) -> None:
    """Record that a model predicted test rows, which lets someone score it outside the ledger."""
    from cvledger.ledger.notes import add_note
    from cvledger.ledger.origin import current_origin

    config, origin = current_config(root), current_origin(root)
    with open_ledger(address_of(config, root), root) as store:
        facts = {"candidate": model, "n_rows": n_test_rows, "file": Path(file).name}
        title = f"{model} predicted test rows"
        add_note(store, config.tracking.experiment, origin, "prediction", title, **facts)


def _look_folders(root: Path) -> list[Path]:
    records = (root / layout.LOOKS).glob(f"[!.]*/{layout.RECORD}")
    return sorted(record.parent for record in records)


def _receipt(address: Address, key: str, root: Path) -> Path:
    folder = layout.home(root) / layout.LOCAL / "entered"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / digest(address.uri, key)
