"""Clones without a server share one ledger through the DVC remote."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count
from zipfile import ZipFile

import pytest
from projects import Project, logistic, table
from servers import s3
from sklearn.linear_model import LogisticRegression

from cvledger import UserError
from cvledger.project import sync
from cvledger.project.remote import FOLDER, RemoteFolder
from cvledger.project.settings import current_config
from cvledger.project.workspace import address_of, open_ledger


def counts(audit):
    return [audit[key] for key in ("pool_searches", "pool_tries", "test_looks")]


def set_remote(project, url, **settings):
    lines = "".join(f"    {name} = {value}\n" for name, value in {"url": url, **settings}.items())
    (project / ".dvc/config.local").write_text(
        f"[core]\n remote = team\n['remote \"team\"']\n{lines}"
    )
    return project


def synced(project):
    with open_ledger(address_of(current_config(project.folder), project.folder)) as store:
        return sync.sync_for_look(store, project.folder)


@pytest.fixture
def remote(tmp_path):
    return tmp_path / "mount/remote"


@pytest.fixture
def clones(new_project, tmp_path, remote):
    remote.parent.mkdir()
    return [set_remote(new_project(tmp_path / name), remote) for name in ("ann", "bob")]


def test_a_look_knows_the_teams_tries_and_looks_and_tells_of_its_own(clones, python):
    ann, bob = (python(clone.set(test={"budget": 2})) for clone in clones)
    ann.discard(ann.evaluate(LogisticRegression(C=0.001)), "Too weak")
    ann.evaluate(LogisticRegression(C=1.0))
    first = ann.test("Ann's")
    mine = bob.evaluate(LogisticRegression(C=0.02))
    assert counts(bob.audit()) == [1, 1, 0]
    second = bob.test("Bob's", tried=mine, anyway=True)
    assert counts(second) == [2, 3, 2]
    assert second["looks"][0]["test"] == first["looks"][0]["test"] is not None
    assert [each["reason"] for each in second["discarded"]] == ["Too weak"]

    later = ann.evaluate(LogisticRegression(C=0.1))  # Her search grows after it was sent.
    with pytest.raises(UserError, match="have had their 2 looks"):
        ann.test("One more", tried=later, anyway=True)
    assert [synced(clones[1]), synced(clones[1])] == [True, False]
    assert counts(ann.audit()) == counts(bob.audit()) == [2, 4, 2]
    assert [len(clone.runs("candidate")) for clone in clones] == [4, 4]


def test_looks_at_the_same_moment_both_count_and_the_audit_says_so(clones, python, monkeypatch):
    ann, bob = (python(clone.set(test={"budget": 1})) for clone in clones)
    ann.evaluate(LogisticRegression(C=0.01))
    hers, his = ann["best"], bob.evaluate(LogisticRegression(C=5.0))

    def meanwhile(announcement):  # Ann has synced, and has yet to look.
        monkeypatch.setattr("cvledger.api.judging.say", print)
        bob.test("His", tried=his, anyway=True)

    monkeypatch.setattr("cvledger.api.judging.say", meanwhile)
    assert counts(ann.test("Hers", tried=hers, anyway=True)) == [2, 2, 2]
    assert "2 looks, and test.budget is 1" in clones[0].cvledger("audit")


def test_a_remote_that_is_away_stops_a_new_look_and_nothing_else(clones, python, remote):
    ann = python(clones[0])
    first = ann.evaluate(LogisticRegression(C=1.0))
    score = ann.test("First")["test"]
    away = remote.parent.rename(remote.parent.with_name("away"))
    second = ann.evaluate(LogisticRegression(C=0.01))
    assert ann.test("Again", tried=first, anyway=True)["test"] == score
    for cause in ("There is no folder", "has gone from"):
        with pytest.raises(UserError, match=f"{cause}.* no look was spent"):
            ann.test("Second", tried=second, anyway=True)
        remote.mkdir(parents=True, exist_ok=True)  # an empty mount point
    assert ann.audit()["test_looks"] == 1
    alone = python(clones[0].set(tracking={"sync": False}))
    assert alone.test("Second", tried=second.key, anyway=True)["test_looks"] == 2
    assert len(list(away.rglob("look-*.zip"))) == 1
    assert not list(remote.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("step", ["upload", "download"])
def test_a_sync_that_is_interrupted_again_and_again_completes(clones, python, monkeypatch, step):
    ann = python(clones[0].set(tracking={"sync": False}))
    ann.discard(ann.evaluate(LogisticRegression(C=0.001)), "Too weak")
    ann.evaluate(LogisticRegression(C=1.0))
    expected, original, calls = ann.test("Final"), getattr(RemoteFolder, step), count()

    def failing(*arguments):
        original(*arguments)
        if next(calls) % 3 == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(RemoteFolder, step, failing)
    for clone in clones:
        for _ in range(9):
            with suppress(KeyboardInterrupt):
                synced(clone)
    assert next(calls) > 3
    found = python(clones[1]).audit()
    for key in ("cv_corrected", "test", "test_low", "pool_tries", "test_looks", "discarded"):
        assert found[key] == expected[key]
    assert [len(clones[1].runs(kind)) for kind in ("search", "candidate", "look")] == [1, 2, 1]


def test_a_damaged_file_on_the_remote_is_named(clones, python, remote):
    python(clones[0]).evaluate(LogisticRegression())
    synced(clones[0])
    (part,) = (remote / FOLDER).iterdir()
    part.write_bytes(part.read_bytes()[:-200])
    with pytest.raises(UserError, match=f"{part.name} on the DVC remote team is damaged"):
        synced(clones[1])
    assert not clones[1].runs("search")


def test_a_file_that_projects_share_sends_only_this_ones_entries(
    clones, python, remote, empty_ledger, monkeypatch
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", empty_ledger)
    clones[1].save(table(seed=4))
    shutil.rmtree(clones[1] / ".git")
    clones[1].shell("git", "init", "-q")
    clones[1].commit("Another project")
    for clone in clones:
        python(clone).evaluate(LogisticRegression())
    synced(clones[0])
    assert len(list((remote / FOLDER).iterdir())) == 1


@pytest.mark.slow
@pytest.mark.parametrize("storage", ["folder", "s3"])
def test_a_review_needs_the_remote_alone(clones, remote, tmp_path, storage, request):
    place, environment = {"url": remote}, {}
    if storage == "s3":
        request.addfinalizer((stack := ExitStack()).close)
        endpoint, environment = stack.enter_context(s3())
        place = {"url": "s3://team/project", "endpointurl": endpoint}
    ann, bob = clones
    for clone in clones:
        set_remote(clone, **place).environment |= environment
    ann.set(data={"source": "https://example.invalid/?token=hunter2"}, test={"auto": True})
    ann.run()
    bob.set(model=logistic(5.0)).run()
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda clone: clone.cvledger("sync"), clones))
    assert "Sent 0 searches and 0 looks" in ann.cvledger("sync")
    ann.commit()
    ann.dvc("gc", "--workspace", "--cloud", "--force")

    ann.shell("git", "clone", "-q", ".", tmp_path / "ci")
    ci = set_remote(Project(tmp_path / "ci", **environment), **place)
    assert "Check passed" in ci.cvledger("audit", "--check")
    checked = ci.audit()
    assert (checked["test"], counts(checked)) == (ann.metrics["test"], [2, 3, 1])
    for part in remote.rglob("*.zip"):
        with ZipFile(part) as archive:
            assert {name.rpartition(".")[2] for name in archive.namelist()} <= {
                "json",
                "npz",
                "bin",
            }
            assert not any(b"hunter2" in archive.read(name) for name in archive.namelist())


@pytest.mark.slow
def test_a_look_by_command_is_ready_for_review_without_a_sync(clones, remote, tmp_path):
    ann = clones[0]
    ann.run()
    ann.cvledger("test", "--reason", "Final")
    ann.commit()
    ann.shell("git", "clone", "-q", ".", tmp_path / "ci")
    ci = set_remote(Project(tmp_path / "ci"), url=remote)
    assert "Check passed" in ci.cvledger("audit", "--check")
