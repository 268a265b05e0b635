"""The ledger outlasts what MLflow and its users do to the store."""

import json
import os
import sqlite3
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from mlflow import MlflowClient
from projects import CHECKOUT, Project, table
from sklearn.linear_model import LogisticRegression

from cvledger import UserError
from cvledger.ledger.files import Files
from cvledger.ledger.history import History
from cvledger.ledger.mlflow import faults, schema
from cvledger.ledger.mlflow.address import Address
from cvledger.ledger.mlflow.locks import server_lock
from cvledger.ledger.mlflow.sqlite import local_folder
from cvledger.ledger.mlflow.transfer import StoreSide
from cvledger.ledger.scope import Scope
from cvledger.ledger.transfer import copy_missing
from cvledger.project.workspace import clear_leftovers, open_ledger


def opened(file, **options):
    return open_ledger(Address(f"sqlite:///{file}"), file.parent, **options)


def sql(file, statement, *values):
    with closing(sqlite3.connect(file)) as database, database:
        return database.execute(statement, values).fetchall()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def counts(file, **options):
    """Return the numbers of searches, tries, looks and discarded tries on the first one's rows."""
    with opened(file, **options) as store:
        history = History(store, Scope.of_search(store.files(store.stored("search")[0])))
        tries = {key for past in history.searches for key in past.entry.tries}
        return len(history.searches), len(tries), len(history.looks), len(history.discarded)


@pytest.fixture
def released(tmp_path):
    """The ledger of a project that the first release made."""
    with tarfile.open(CHECKOUT / "tests/format/format_1.tar.xz") as archive:
        archive.extractall(tmp_path / "released", filter="data")
    return tmp_path / "released/mlflow.db"


@pytest.fixture
def outdated(released):
    """That ledger, with the tables of the MLflow before this one."""
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    before = counts(released)
    command.downgrade(_get_alembic_config(f"sqlite:///{released}"), "-1")
    sql(released, "PRAGMA wal_checkpoint(TRUNCATE)")
    return released, before


def revision(file):
    return sql(file, "SELECT * FROM alembic_version")


def test_an_upgrade_is_made_in_a_copy_and_keeps_the_old_ledger(outdated, monkeypatch, capsys):
    file, before = outdated
    old, build = revision(file), schema.build_tables

    def interrupted(copy, artifacts):
        build(copy, artifacts)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(schema, "build_tables", interrupted)
        counts(file)
    assert revision(file) == old
    assert not list(file.parent.glob(".*partial*"))

    assert counts(file) == before
    (kept,) = file.parent.glob("mlflow.db.before-*")
    assert revision(kept) == old != revision(file)
    assert sql(kept, "SELECT * FROM tags") == sql(file, "SELECT * FROM tags")
    assert kept.name in capsys.readouterr().err


def test_a_ledger_of_a_newer_mlflow_is_refused(released):
    sql(released, "UPDATE alembic_version SET version_num = 'f00'")
    with pytest.raises(UserError, match="newer MLflow"):
        counts(released)


def test_an_import_changes_nothing_of_its_source_and_takes_no_token(outdated, empty_ledger):
    file, before = outdated
    file = file.parent.rename(file.parent.with_name("moved")) / file.name
    for path in file.parent.glob("mlartifacts/**/record.json"):
        if "config" in (record := json.loads(path.read_text())):
            record["config"]["data"]["source"] = "https://example.invalid/?token=hunter2"
            path.write_text(json.dumps(record))
    untouched, target = contents(file.parent), Address(empty_ledger).file
    with opened(file, read_only=True) as source, opened(target) as store:
        copy_missing(StoreSide(source, "", models=True), StoreSide(store, "cvledger"))
    assert contents(file.parent) == untouched
    assert counts(target) == before
    assert not any(b"hunter2" in each for each in contents(target.parent / "mlartifacts").values())


def test_the_files_of_other_experiments_stay_where_they_are(released, tmp_path):
    client, before = MlflowClient(f"sqlite:///{released}"), counts(released)
    (note := tmp_path / "note.txt").touch()
    runs = []
    for name in ("7", "2", "mlflow"):
        location = (tmp_path / "theirs/mlartifacts" / name).as_uri()
        runs.append(client.create_run(client.create_experiment(name, location)).info.run_id)
        client.log_artifact(runs[-1], note)
    paths = sql(released, "SELECT artifact_location FROM experiments")
    assert counts(released) == before
    assert sql(released, "SELECT artifact_location FROM experiments") == paths
    for run in runs:
        assert (local_folder(client.get_run(run).info.artifact_uri) / note.name).exists()


def test_a_ledger_that_moves_without_its_files_still_finds_them(released, tmp_path):
    before = counts(released)
    sql(released, "VACUUM INTO ?", str(tmp_path / "alone.db"))
    assert counts(tmp_path / "alone.db") == before


def test_no_tag_of_a_released_ledger_can_be_removed_to_lower_the_counts(released):
    before = counts(released)
    assert before[1] and before[2]
    tags = sql(released, "SELECT key, value, run_uuid FROM tags WHERE key LIKE 'cvledger.%'")
    for name in ("kind", "format", "key", "stored", "rows", "target", "candidates", "tries.0"):
        sql(released, "DELETE FROM tags WHERE key = ?", f"cvledger.{name}")
        assert counts(released) == before, name
        for tag in (tag for tag in tags if tag[0] == f"cvledger.{name}"):
            sql(released, "INSERT INTO tags (key, value, run_uuid) VALUES (?, ?, ?)", *tag)


def test_counts_hold_when_tags_are_edited_or_all_removed(project, python):
    ours, file = python(project), project / "mlflow.db"
    tries = [ours.evaluate(LogisticRegression(C=value)) for value in (0.01, 1.0, 50.0)]
    ours.test("Final", tried=tries[1], anyway=True)
    ours.discard(tries[0], "A mistake")
    assert counts(file) == (1, 3, 1, 1)
    sql(file, "UPDATE tags SET value = '1' WHERE key LIKE 'cvledger.%'")
    assert counts(file) == (1, 3, 1, 1)
    sql(file, "DELETE FROM tags")
    assert counts(file) == (1, 3, 1, 1)
    audit = python(project).audit()
    assert (audit["pool_tries"], audit["test_looks"]) == (3, 1)
    assert audit["looks"][0]["reason"] == "Final"


def test_tags_count_the_batches_whose_files_are_lost(project, python):
    ours = python(project)
    for value in (0.01, 1.0, 50.0):
        ours.evaluate(LogisticRegression(C=value))
    for lost in project.folder.glob("mlartifacts/**/batches/*.npz"):
        lost.unlink()
        assert counts(project / "mlflow.db")[:2] == (1, 3)


def test_the_keys_are_all_that_is_read_of_another_table(released, project, python, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{released}")
    project.save(table(seed=9))
    read, path = set(), Files.path
    monkeypatch.setattr(
        Files, "path", lambda files, name: read.add(files.folder / name) or path(files, name)
    )
    with python(project)._session.ledger() as history:
        assert not history.searches
    assert {file.name for file in read if file.is_relative_to(released.parent)} == {"keys.bin"}


def test_the_audit_reads_a_ledger_that_it_may_not_write(released, monkeypatch, capsys):
    from cvledger.project.audit import run_audit

    project = Project(released.parent)
    project.shell("git", "init", "-q")
    project.commit()
    expected = json.loads((project / "audit.json").read_text())
    untouched = contents(project.folder)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(project.folder)
    # Tests may run as root, whom no file's mode stops.
    access = os.access
    monkeypatch.setattr(os, "access", lambda at, how: Path(at) != released and access(at, how))
    run_audit("json", started_in=project.folder, check=False, against=None, import_from=None)
    assert json.loads(capsys.readouterr().out)["pool_tries"] == expected["pool_tries"]
    assert contents(project.folder) == untouched
    with pytest.raises(UserError, match="read-only"), opened(released) as store:
        store.lock("looks")


def test_a_server_that_hangs_after_its_health_check_is_given_up(tmp_path, monkeypatch):
    over = threading.Event()

    class Hanging(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/health":
                over.wait()
            self.send_response(200 if self.path == "/health" else 400)
            self.end_headers()

    assert faults.PATIENCE * 1.25 <= 30
    monkeypatch.setattr(faults, "PATIENCE", 0.5)
    with ThreadingHTTPServer(("127.0.0.1", 0), Hanging) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = Address(f"http://127.0.0.1:{server.server_port}", experiment="cvledger")
        try:
            with pytest.raises(UserError, match="no answer for"), open_ledger(address, tmp_path):
                pass
        finally:
            over.set()
            server.shutdown()


def test_a_long_upload_goes_on_while_the_server_answers(monkeypatch):
    monkeypatch.setattr(faults, "PATIENCE", 2.0)
    asked = threading.Semaphore(0)

    def upload():  # It outlasts five checks, which is longer than the patience.
        return all(asked.acquire(timeout=60) for _ in range(5))

    assert faults.Watchdog().call(upload, is_alive=asked.release)


def test_only_the_leftovers_of_dead_processes_are_removed(project):
    with subprocess.Popen([sys.executable, "-c", ""]) as dead:
        pass
    names = ["data/search/.{}.partial.rows.npz", "models/.{}.partial.x/model", ".{}.partial.x.db"]
    for name in names:
        for pid in (dead.pid, os.getpid()):
            (project / name.format(pid)).parent.mkdir(parents=True, exist_ok=True)
            (project / name.format(pid)).touch()
    clear_leftovers(project.folder)
    assert not list(project.folder.rglob(f".{dead.pid}.*"))
    assert all((project / name.format(os.getpid())).exists() for name in names)


def test_a_lock_of_registered_models_has_one_holder_at_a_time(empty_ledger):
    client, inside, seen = MlflowClient(empty_ledger, empty_ledger), [], []

    def take_turn(number):
        with server_lock(client, "looks"):
            inside.append(number)
            client.search_experiments()
            seen.append(len(inside))
            inside.remove(number)

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(take_turn, range(12)))
    assert seen == [1] * 12
    assert not client.search_registered_models()
