"""The project's ledger, and entering in it the outputs that lie in the workspace.

DVC may have restored or pulled those, so every step that follows a search enters them again.
Entering twice changes nothing. MLflow is imported only when the store is opened.
"""

from __future__ import annotations

from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cvledger.config.schema import Config
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.digest import digest
from cvledger.core.files import read_json
from cvledger.ledger.mlflow.address import Address, ledger_address

if TYPE_CHECKING:
    from cvledger.ledger.mlflow.runs import Entry
    from cvledger.ledger.mlflow.store import Store
    from cvledger.ledger.records import Files


def address_of(config: Config) -> Address:
    return ledger_address(config.tracking.uri, layout.home())


def open_ledger(address: Address) -> AbstractContextManager[Store]:
    from cvledger.ledger.mlflow.store import open_store

    return open_store(address, layout.home() / layout.LOCAL / "downloads")


def enter_search(store: Store, config: Config, files: Files) -> tuple[Entry, bool]:
    from cvledger.ledger.mlflow.runs import search_run
    from cvledger.ledger.mlflow.writing import enter, publish

    model = layout.WINNER if layout.WINNER.is_dir() else None
    entry, new = enter(store, search_run(files, model), config.tracking.experiment)
    if new and layout.METRICS.exists():
        with suppress(ValueError):  # Left with conflict marks by a merge, say.
            if (metrics := read_json(layout.METRICS)).get("search") == entry.key:
                publish(store, entry, metrics, layout.REPORT)
    _receipt(store.address, entry.key).touch()
    return entry, new


def enter_look(store: Store, config: Config, files: Files) -> Entry:
    from cvledger.ledger.mlflow.runs import look_run
    from cvledger.ledger.mlflow.writing import enter

    entry, _ = enter(store, look_run(files), config.tracking.experiment)
    _receipt(store.address, entry.key).touch()
    return entry


def enter_outputs(store: Store, config: Config) -> None:
    """Enter the workspace's search and looks, as far as they are there and whole."""
    from cvledger.ledger.records import Damaged, Files

    with suppress(Damaged):
        enter_search(store, config, Files(layout.SEARCH))
    for folder in _look_folders():
        if not _receipt(store.address, folder.name).exists() or not store.stored(
            "look", key=folder.name
        ):
            with suppress(Damaged):
                enter_look(store, config, Files(folder))


def enter_if_unseen(config: Config) -> None:
    """Enter outputs from elsewhere before this run replaces them."""
    keys = [folder.name for folder in _look_folders()]
    with suppress(OSError, ValueError, KeyError):
        keys.append(read_json(layout.SEARCH / layout.RECORD)["key"])
    address = address_of(config)
    if not all(_receipt(address, key).exists() for key in keys):
        say(f"Entering the workspace's outputs in the ledger at {address}")
        with open_ledger(address) as store:
            enter_outputs(store, config)


def _look_folders() -> list[Path]:
    return sorted(record.parent for record in layout.LOOKS.glob(f"[!.]*/{layout.RECORD}"))


def _receipt(address: Address, key: str) -> Path:
    folder = layout.home() / layout.LOCAL / "entered"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / digest(address.uri, key)
