"""Making and upgrading the tables of an SQLite ledger, always in a copy.

MLflow would do both in place, and a file on which it is interrupted opens in no version.
"""

import sqlite3
from itertools import count
from pathlib import Path

import mlflow

from cvledger.core.console import warn
from cvledger.core.errors import UserError
from cvledger.core.files import replacing, scratch_for
from cvledger.ledger.mlflow.address import Address
from cvledger.ledger.mlflow.sqlite import artifact_folder, connect


def make_current(file: Path) -> None:
    """Create the ledger, or upgrade it and keep the old one. The caller holds its lock."""
    if not file.exists() or not file.stat().st_size:
        with replacing(file) as scratch:
            build_tables(scratch, artifact_folder(file))
        return
    # Reading MLflow's list of migrations takes a tenth of a second, so the answer is kept.
    checked = artifact_folder(file) / "locks" / f"mlflow-{mlflow.__version__}-{_revision(file)}"
    if checked.exists():
        return
    if is_outdated(file, file):
        _upgrade(file)
    else:
        checked.touch()


def is_outdated(file: Path, ledger: Path) -> bool:
    """Tell whether an older MLflow wrote `file`, which is the `ledger` or a copy of it."""
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(str(Path(mlflow.__file__).parent / "store/db_migrations"))
    revision = _revision(file)
    if revision and revision not in {script.revision for script in scripts.walk_revisions()}:
        raise UserError(
            f"The ledger at {ledger} was written by a newer MLflow than this one, "
            f"{mlflow.__version__}. Run `pip install --upgrade mlflow`. Nothing was changed."
        )
    return revision != scripts.get_current_head()


def build_tables(file: Path, artifacts: Path) -> None:
    """Bring a scratch file's tables up to the installed MLflow's."""
    from mlflow.store.db.utils import _upgrade_db
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
    from sqlalchemy import create_engine

    uri = Address(f"sqlite:///{file}").for_mlflow
    if _revision(file):  # The store would migrate by itself only where a table is missing.
        engine = create_engine(uri)
        try:
            _upgrade_db(engine)
        finally:
            engine.dispose()
    SqlAlchemyStore(uri, artifacts.as_uri()).engine.dispose()


def _revision(file: Path) -> str:
    with connect(file) as database:
        if not database.execute("PRAGMA table_info(alembic_version)").fetchall():
            return ""
        found = database.execute("SELECT version_num FROM alembic_version").fetchone()
    return found[0] if found else ""


def _upgrade(file: Path) -> None:
    names = (f"{file.name}.before-mlflow-{mlflow.__version__}{'+' * more}" for more in count())
    kept = next(path for path in map(file.with_name, names) if not path.exists())
    with connect(file) as live, scratch_for(file) as upgraded:
        version = _data_version(live)
        with connect(upgraded) as database:
            live.backup(database)
        build_tables(upgraded, artifact_folder(file))
        with replacing(kept) as scratch:
            with connect(scratch) as database:
                live.backup(database)
            if _data_version(live) != version:
                raise UserError(
                    f"The ledger at {file} needs an upgrade for MLflow {mlflow.__version__}, and "
                    "another program is writing to it. Stop that, and try again."
                )
        # The swap is one transaction, which renaming the file and its log would not be.
        with connect(upgraded) as database:
            database.backup(live)
    warn(
        f"Upgraded the ledger at {file} for MLflow {mlflow.__version__}. Older versions of MLflow "
        f"cannot open it now. The ledger as it was is kept in {kept.name}."
    )


def _data_version(database: sqlite3.Connection) -> int:
    """Return a number that changes when another connection commits."""
    return int(database.execute("PRAGMA data_version").fetchone()[0])
