"""The ledger's folder on the project's default DVC remote, reached as DVC itself reaches it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from cvledger.core import layout
from cvledger.core.errors import UserError
from cvledger.ledger.mlflow.faults import Watchdog
from cvledger.ledger.remote import Unreachable

FOLDER = "cvledger-ledger"  # beside DVC's own files/, where `dvc gc` does not look


def default_remote(root: Path) -> "RemoteFolder | None":
    """Return the folder, or None without a default remote. An HTTP remote cannot be listed."""
    from dvc.config import Config, ConfigError

    home = layout.home(root)
    folders = (folder / ".dvc" for folder in (home, *home.parents))
    try:
        config = Config(next((str(folder) for folder in folders if folder.is_dir()), None))
    except ConfigError as error:
        raise UserError(f"DVC's settings cannot be read: {error}") from None
    if not (name := config["core"].get("remote")):
        return None
    url = config["remote"].get(name.lower(), {}).get("url", "")
    return None if url.startswith(("http://", "https://")) else RemoteFolder(config, name, url)


class RemoteFolder:
    def __init__(self, config: Any, name: str, url: str) -> None:
        self._config, self._name, self.url = config, name, url

    def __str__(self) -> str:
        return f"the DVC remote {self._name}"  # Its URL may hold a password.

    @cached_property
    def _place(self) -> tuple[Any, str]:
        from dvc.fs import get_cloud_fs

        kind, settings, path = get_cloud_fs(self._config, name=self._name)
        storage = kind(**settings)
        if storage.protocol == "local" and not Path(path).parent.is_dir():
            raise FileNotFoundError(f"There is no folder {Path(path).parent}")
        return storage, storage.join(path, FOLDER)

    @contextmanager
    def _reaching(self) -> Iterator[tuple[Any, str]]:
        try:
            yield self._place
        except Exception as error:  # Each kind of storage has errors of its own.
            cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
            raise Unreachable(f"Cannot sync with {self}: {cause.rstrip('.')}.") from None

    def names(self) -> list[str]:
        with self._reaching() as (storage, folder):
            storage.fs.invalidate_cache()
            try:
                paths = Watchdog().call(lambda: list(storage.ls(folder, detail=False)))
            except FileNotFoundError:
                return []
            return [storage.name(path) for path in paths]

    def download(self, name: str, to: Path) -> None:
        with self._reaching() as (storage, folder):
            storage.get_file(storage.join(folder, name), str(to))

    def upload(self, file: Path, name: str) -> None:
        with self._reaching() as (storage, folder):
            storage.makedirs(folder, exist_ok=True)
            storage.put_file(str(file), storage.join(folder, name))
