"""What a ledger in an SQLite file needs beyond MLflow's own handling."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, event

ARTIFACTS = "mlartifacts"


def artifact_folder(file: Path) -> Path:
    return file.parent / ARTIFACTS / file.stem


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
    with closing(sqlite3.connect(file, timeout=60)) as database:
        database.execute("PRAGMA wal_checkpoint(PASSIVE)")


def adopt(file: Path) -> None:
    """Point the stored paths, which are absolute, at the folder where the file now is."""
    with closing(sqlite3.connect(file, timeout=60)) as database, database:
        database.execute("PRAGMA journal_mode=WAL")
        here = artifact_folder(file).as_uri()
        marker = f"/{ARTIFACTS}/"
        for (old,) in database.execute(
            "SELECT DISTINCT artifact_location FROM experiments"
        ).fetchall():
            if old == here or not old.startswith("file:") or marker not in old:
                continue
            if "/" in old.rpartition(marker)[2]:
                continue
            for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                database.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, :length + 1) "
                    f"WHERE substr({column} || '/', 1, :length + 1) = :old || '/'",
                    {"here": here, "old": old, "length": len(old)},
                )
