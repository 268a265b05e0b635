import json
import shutil

import pytest
from projects import Project, logistic, table


@pytest.fixture(scope="module")
def _reviewed(new_project, tmp_path_factory):
    """On main, a model without the one good feature. On a branch, one with it, and a look."""
    project = new_project(tmp_path_factory.mktemp("reviewed") / "project")
    project.set(data={"drop": ["x0"]}).run()
    project.commit()
    project.shell("git", "switch", "-c", "better")
    project.shell("git", "config", "user.name", "<b>|[x](y)")
    project.set(data={"drop": []}, test={"auto": True}).run()
    project.commit()
    return project


@pytest.fixture
def reviewed(_reviewed, tmp_path):
    return _reviewed.copy(tmp_path / "project")


def test_the_audit_has_the_keys_of_the_metrics_and_the_history(reviewed):
    audit = reviewed.audit()
    assert {key: audit[key] for key in reviewed.metrics} == reviewed.metrics
    assert [search["new_tries"] for search in audit["searches"]] == [2, 2]
    assert [look["reason"] for look in audit["looks"]] == ["test.auto"]
    assert audit["leaders"][0]["cv_score"] == pytest.approx(audit["cv_best"])
    assert "Leaders of the pool" in reviewed.cvledger("audit")


def test_names_stay_text_in_markdown(reviewed):
    text = reviewed.cvledger("audit", "--markdown").text
    assert r"\<b\>\|\[x\](y)" in text


def test_the_audit_shows_an_old_commit_as_it_stands_now(reviewed):
    reviewed.shell("git", "switch", "main")
    assert reviewed.metrics["pool_tries"] == 2
    audit = reviewed.audit()
    assert (audit["pool_tries"], audit["test_looks"], audit["test"]) == (4, 1, None)
    done = reviewed.cvledger("predict", "data/raw/table.csv", "-o", "out.csv", ok=False)
    assert "dvc checkout" in done


def test_against_main_finds_the_gain_and_spends_no_look(reviewed):
    against = reviewed.audit("--against", "main")["against"]
    assert against["answer"] == "better"
    assert 0 < against["low"] < against["difference"] < against["high"]
    assert against["rows"] == 160
    assert reviewed.audit("--against", "HEAD")["against"]["answer"] == "undecided"
    assert len(reviewed.runs("look")) == 1
    assert "neither a git revision" in reviewed.cvledger("audit", "--against", "nope", ok=False)


def test_check_passes_a_true_claim_and_a_sealed_test(reviewed):
    assert "Check passed" in reviewed.cvledger("audit", "--check")
    reviewed.shell("git", "switch", "main")
    assert "Check passed" in reviewed.cvledger("audit", "--check")


def test_check_fails_edited_metrics(reviewed):
    (reviewed / "reports/metrics.json").write_text(json.dumps({**reviewed.metrics, "test": 0.99}))
    reviewed.commit()
    assert "no report with these figures" in reviewed.cvledger("audit", "--check", ok=False)


def test_check_fails_a_run_that_the_ledger_never_saw(reviewed, empty_ledger):
    reviewed.environment["MLFLOW_TRACKING_URI"] = empty_ledger
    assert "does not have the search" in reviewed.cvledger("audit", "--check", ok=False)
    assert not reviewed.runs("search")


def test_check_fails_a_refused_look(reviewed):
    reviewed.set(test={"budget": 1}, model=logistic(50.0)).run()
    reviewed.commit()
    assert "refused" in reviewed.cvledger("audit", "--check", ok=False)


def test_importing_a_history_is_safe_to_repeat(reviewed, empty_ledger):
    before = reviewed.audit()
    reviewed.environment["MLFLOW_TRACKING_URI"] = empty_ledger
    assert "Imported 2 searches and 1 look" in reviewed.cvledger("audit", "--import-from=mlflow.db")
    assert "Imported 0 searches" in reviewed.cvledger("audit", "--import-from=mlflow.db")
    after = reviewed.audit()
    assert {key: after[key] for key in reviewed.metrics} == reviewed.metrics
    assert [each["time"] for each in after["searches"]] == [s["time"] for s in before["searches"]]
    assert len(reviewed.runs("candidate")) == 4


def test_an_empty_ledger_has_an_audit_too(project):
    assert "no search yet" in project.cvledger("audit")
    assert project.audit()["pool_tries"] == 0


def test_a_look_taken_in_another_ledger_loses_the_rows_that_the_team_had_tuned_on(
    reviewed, empty_ledger
):
    reviewed.environment["MLFLOW_TRACKING_URI"] = empty_ledger
    for name in ("data/search", "data/looks"):
        shutil.rmtree(reviewed / name)
    (reviewed / "reports/metrics.json").unlink()
    reviewed.commit()
    reviewed.set(split={"seed": 7}).run()
    reviewed.commit()
    assert reviewed.metrics["test_rows"] == 40
    del reviewed.environment["MLFLOW_TRACKING_URI"]
    done = reviewed.cvledger("audit", "--check", "--import-from", empty_ledger, ok=False)
    assert "does not bear out the test score" in done
    assert "that earlier searches had held out" in reviewed.run()
    assert reviewed.metrics["test"] is None


def test_a_project_without_a_search_is_not_shown_another_projects(reviewed, tmp_path):
    table(seed=3).to_csv(tmp_path / "other.csv", index=False)
    Project(tmp_path).cvledger("init", "other", "--data", "other.csv", "--target", "y")
    other = Project(tmp_path / "other", MLFLOW_TRACKING_URI=reviewed.uri)
    assert "no search yet" in other.cvledger("audit")
    assert other.audit()["pool_tries"] == 0


def test_a_metric_named_in_the_ledger_is_never_imported(project):
    code = "open('imported', 'w').close()\ndef hits(y, p):\n    return (y == p).mean()\n"
    (project / "src/mine.py").write_text(code)
    project.set(search={"metric": "mine.hits"}).run()
    (project / "imported").unlink()
    assert "mine.hits" in project.set(search={"metric": None}).cvledger("audit", ok=False)
    assert not (project / "imported").exists()
