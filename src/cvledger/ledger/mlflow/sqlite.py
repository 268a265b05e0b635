"""What a ledger in an SQLite file needs beyond MLflow's own handling."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from sqlalchemy import Engine, event

from cvledger.core.errors import UserError

ARTIFACTS = "mlartifacts"
EXPERIMENT_KIND = "mlflow.experimentKind", "custom_model_development"


def artifact_folder(file: Path) -> Path:
    return file.parent / ARTIFACTS / file.stem


def local_folder(uri: str) -> Path | None:
    """Return the folder that an artifact address names, if it is on this machine."""
    parts = urlsplit(uri)
    return Path(url2pathname(parts.path)) if parts.scheme in ("", "file") else None


def connect(file: Path) -> "closing[sqlite3.Connection]":
    return closing(sqlite3.connect(file, timeout=60))


def is_read_only(file: Path) -> bool:
    """Tell whether an existing ledger refuses writes. SQLite also writes beside the file."""
    needed = (file, file.parent, artifact_folder(file))
    return file.exists() and any(path.exists() and not os.access(path, os.W_OK) for path in needed)


def copy_untouched(file: Path, folder: Path) -> Path:
    """Copy a ledger with its log. Even a read-only connection would create files beside it."""
    parts = [file.with_name(file.name + suffix) for suffix in ("", "-wal", "-journal")]

    def state() -> list[tuple[Path, int, int]]:
        return [(p, p.stat().st_mtime_ns, p.stat().st_size) for p in parts if p.exists()]

    for _ in range(20):
        with suppress(FileNotFoundError):  # The last writer removes the log when it closes.
            before = state()
            for part in parts:
                (folder / part.name).unlink(missing_ok=True)
            for part, _, _ in before:
                shutil.copyfile(part, folder / part.name)
            if state() == before:
                return folder / file.name
    raise UserError(f"The ledger at {file} is being written to. Try again when that run has ended.")


def tune(engine: Engine) -> None:
    """Sync at checkpoints only. A killed process loses nothing by it, and logging is faster."""
    if not event.contains(engine, "connect", _on_connect):
        event.listen(engine, "connect", _on_connect)
    # MLflow shares an engine within a process. Its open connections have missed the setting, or
    # belong to the process that this one was forked from.
    engine.dispose()


def _on_connect(connection: Any, _: Any) -> None:
    connection.execute("PRAGMA synchronous=NORMAL")


def settle(file: Path) -> None:
    """Move the log's entries into the file itself, so that a copy of that file alone is whole."""
    with connect(file) as database:
        database.execute("PRAGMA wal_checkpoint(PASSIVE)")


def adopt(file: Path, folder: Path) -> None:
    """Point our experiments' paths, which are absolute, at the `folder` where the files now are."""
    here = folder.as_uri()
    with connect(file) as database, database:
        database.execute("PRAGMA journal_mode=WAL")
        experiments = "SELECT experiment_id, artifact_location FROM experiments"
        for number, location in database.execute(experiments).fetchall():
            if location != here:
                if not _is_ours(database, number, location or "", folder.name):
                    continue
                database.execute(
                    "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?",
                    (here, number),
                )
            elsewhere = database.execute(
                "SELECT run_uuid, artifact_uri FROM runs "
                "WHERE experiment_id = ? AND instr(artifact_uri, ?) != 1",
                (number, f"{here}/"),
            )
            for run, uri in elsewhere.fetchall():
                # Files that have stayed behind are still read from where they are.
                if (old := local_folder(uri)) and ((folder / run).exists() or not _exists(old)):
                    database.execute(
                        "UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?",
                        (f"{here}/{run}/artifacts", run),
                    )


def _exists(folder: Path) -> bool:
    with suppress(PermissionError):
        return folder.exists()
    return True


def _is_ours(database: sqlite3.Connection, number: int, location: str, stem: str) -> bool:
    """Tell whether cvledger chose this location. MLflow's own end in the experiment's number."""
    old = local_folder(location)
    if old is None or old.parent.name != ARTIFACTS or old.name == str(number):
        return False

    def has(rows: str, *values: str) -> bool:
        query = f"SELECT 1 FROM {rows} AND experiment_id = ? LIMIT 1"
        return bool(database.execute(query, (*values, number)).fetchone())

    tagged = has("experiment_tags WHERE key = ? AND value = ?", *EXPERIMENT_KIND)
    if not has("runs WHERE true"):
        return tagged and old.name == stem
    entered = has("runs JOIN tags USING (run_uuid) WHERE key LIKE 'cvledger.%'")
    return entered and (tagged or old.name == stem)
