"""One ledger for a team without a server: each clone's file is merged with the DVC remote."""

from collections import Counter
from pathlib import Path

from cvledger.core import layout
from cvledger.core.console import say, warn
from cvledger.core.digest import digest
from cvledger.core.errors import UserError
from cvledger.core.files import write_text
from cvledger.ledger.mlflow.store import Store
from cvledger.ledger.mlflow.transfer import StoreSide
from cvledger.ledger.origin import current_origin
from cvledger.ledger.remote import RemoteSide, Unreachable
from cvledger.ledger.transfer import copy_missing, in_words
from cvledger.project.remote import FOLDER, RemoteFolder, default_remote
from cvledger.project.settings import current_config
from cvledger.project.workspace import address_of, enter_outputs, open_ledger


def run_sync() -> None:
    config, root = current_config(), Path()
    address = address_of(config)
    if not address.file:
        say(f"The ledger is on the server at {address}, so there is nothing to sync.")
        return
    if not (remote := default_remote(root)):
        raise UserError(
            "The project has no default DVC remote that can hold the ledger. Add one that is not "
            "http(s), with `dvc remote add -d NAME URL`."
        )
    with open_ledger(address) as store:
        enter_outputs(store, config)
        received, sent = _exchange(store, remote, RemoteSide(remote), root)
    say(f"Received {in_words(received)} from {remote}.", f"Sent {in_words(sent)}.")


def sync_for_look(store: Store, root: Path) -> bool:
    """Merge the ledger with the remote, if there is one, and tell whether entries came in."""
    if not (remote := default_remote(root)):
        return False
    there = RemoteSide(remote)
    if not there.holdings() and _receipt(remote, root).exists():
        raise Unreachable(
            f"The folder {FOLDER} has gone from {remote}. Mount it, or fill it again with "
            "`cvledger sync`."
        )
    if (received := _exchange(store, remote, there, root)[0]).total():
        warn(f"Received {in_words(received)} from {remote}.")
    return bool(received.total())


def receive(store: Store, remote: RemoteFolder) -> None:
    """Take in the remote's entries and send none, which needs only the right to read."""
    copy_missing(RemoteSide(remote), StoreSide(store, store.address.experiment))


def _exchange(
    store: Store, remote: RemoteFolder, there: RemoteSide, root: Path
) -> tuple[Counter[str], Counter[str]]:
    file, experiment = store.address.file, store.address.experiment
    # A file outside the project may hold other projects, which this remote has no claim to.
    is_own = file and file.is_relative_to(layout.home(root))
    project = None if is_own else current_origin(root).project
    sent = copy_missing(StoreSide(store, experiment, project=project), there)
    received = copy_missing(there, StoreSide(store, experiment))
    if there.holdings():
        write_text(_receipt(remote, root), "")
    return received, sent


def _receipt(remote: RemoteFolder, root: Path) -> Path:
    return layout.home(root) / layout.LOCAL / "synced" / digest(remote.url)
