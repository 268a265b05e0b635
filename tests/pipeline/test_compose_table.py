"""Which edits take effect and which stages they rerun, under the real `dvc` command."""

import json
import re

import pytest
from projects import OWN_CODE, OWN_FAMILY, ran, table

pytestmark = pytest.mark.slow
FROM_THE_SEARCH = ["compose", "grid-search", "test-evaluate", "diagnose", "report"]


def folds(project):
    return len(project.candidates.filter(regex=r"^split\d").columns)


@pytest.fixture(scope="module")
def _reproduced(new_project, tmp_path_factory):
    project = new_project(tmp_path_factory.mktemp("reproduced") / "project")
    project.dvc("repro")
    project.commit()
    return project


@pytest.fixture
def project(_reproduced, tmp_path):
    return _reproduced.copy(tmp_path / "project")


def test_no_change_reruns_nothing_and_stays_clean(project):
    assert ran(project.dvc("repro")) == ["compose"]
    assert json.loads(project.dvc("status", "--json").text) == {"compose": ["always changed"]}
    project.dvc("repro", "-f")
    assert project.shell("git", "status", "--short", ":!dvc.lock").text == ""
    assert len(project.runs("search")) == 1


def test_an_edit_in_conf_reruns_what_it_touches(project):
    project.edit("conf/cv/stratified_kfold.yaml", "n_splits: 5", "n_splits: 10")
    assert ran(project.dvc("repro")) == FROM_THE_SEARCH
    assert folds(project) == 10
    assert re.search(r"cv\.n_splits +5 +10", project.dvc("params", "diff").text)
    assert "cv_corrected" in project.dvc("metrics", "diff")
    project.edit("conf/compute/default.yaml", "n_jobs: 1", "n_jobs: 2")
    assert ran(project.dvc("repro")) == ["compose"]


def test_a_hand_edit_holds_until_conf_changes_too(project):
    project.edit("params.yaml", "n_splits: 5", "n_splits: 3")
    project.dvc("repro")
    assert folds(project) == 3
    assert ran(project.dvc("repro")) == ["compose"]
    project.edit("conf/search/default.yaml", "also: []", "also: [f1]")
    assert "cv.n_splits: 3 -> 5" in project.dvc("repro")
    assert folds(project) == 5


def test_one_and_one_point_zero_differ(project):
    project.edit("conf/model/plain.yaml", "- 1.0", "- 1")
    assert "grid-search" in ran(project.dvc("repro"))
    project.edit("params.yaml", "- 1\n", "- 1.0\n")
    assert "Stage 'grid-search' didn't change" not in project.dvc("repro")
    assert project.candidates["candidate"].str.contains("C=1.0").any()


def test_own_code_reruns_the_search_and_reuses_no_fit(project):
    (project / "src/mine.py").write_text(OWN_CODE)
    (project / "conf/model/plain.yaml").write_text(OWN_FAMILY)
    project.dvc("repro")
    before = project.metrics["cv_best"]
    project.edit("src/mine.py", "FIRST = 0", "FIRST = 1")
    done = project.dvc("repro")
    assert ran(done) == FROM_THE_SEARCH
    assert "from the cache" not in done
    assert project.metrics["cv_best"] < before - 0.1


def test_a_new_version_of_a_library_reruns_the_search(project, tmp_path):
    site = tmp_path / "site"
    (about := site / "mine-1.0.dist-info").mkdir(parents=True)
    (site / "mine.py").write_text(OWN_CODE)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    (about / "RECORD").write_text("mine.py,,\n")
    project.environment["PYTHONPATH"] = str(site)
    (project / "conf/model/plain.yaml").write_text(OWN_FAMILY)
    project.dvc("repro")
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 2.0\n")
    about = about.rename(site / "mine-2.0.dist-info")
    assert ran(project.dvc("repro"))[:2] == ["compose", "grid-search"]
    before = project.metrics["cv_best"]
    (site / "mine.py").write_text(OWN_CODE.replace("FIRST = 0", "FIRST = 1"))
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 3.0\n")
    about.rename(site / "mine-3.0.dist-info")
    assert "from the cache" not in project.dvc("repro")
    assert project.metrics["cv_best"] < before - 0.1


def test_a_file_outside_the_project_is_watched(project, tmp_path):
    table().to_csv(file := tmp_path / "elsewhere.csv", index=False)
    project.edit("conf/data/default.yaml", "data/raw/table.csv", str(file))
    project.dvc("repro")
    table(seed=3).to_csv(file, index=False)
    assert "grid-search" in ran(project.dvc("repro"))


def test_experiments_keep_their_overrides_and_reach_one_ledger(project):
    project.dvc("exp", "run", "--temp", "-n", "apart", "-S", "cv.n_splits=4")
    project.dvc("exp", "run", "--queue", "-S", "cv.seed=1,2,3")
    project.dvc("queue", "start", "-j", "2")
    project.wait_for_queue()
    project.dvc("exp", "run", "-n", "here", "-S", "model=[tree,knn]")
    assert set(project.candidates["family"]) == {"tree", "knn"}
    assert (project.metrics["pool_searches"], project.metrics["pool_tries"]) == (6, 31)
    searches = [run.data for run in project.runs("search")]
    assert {"apart", "here"} < {run.tags["cvledger.dvc_experiment"] for run in searches}
    assert {run.params["cv.seed"] for run in searches} == {"0", "1", "2", "3"}
    shown = json.dumps(json.loads(project.dvc("exp", "show", "--json").text))
    assert shown.count('"cv_corrected"') == 7
    assert len(list(project.folder.rglob("mlflow.db"))) == 1


def test_a_small_float_is_one_candidate_either_way(project):
    project.dvc("exp", "run", "-S", "model.logistic.grid.clf__C=[1e-5]")
    first = project.metrics
    project.edit("conf/model/plain.yaml", "    - 0.01\n    - 1.0", "    - 1e-5")
    project.dvc("repro", "-f")
    assert project.metrics == first
    assert first["failed"] == 0


def test_from_a_to_b_and_back_reports_both(project):
    project.edit("conf/config.yaml", "test: sealed", "test: auto")
    project.dvc("repro")
    first = project.metrics
    for old, new in [("[plain]", "[tree]"), ("[tree]", "[plain]")]:
        project.edit("conf/config.yaml", old, new)
        project.dvc("repro")
    assert (project.metrics["pool_searches"], project.metrics["test_looks"]) == (2, 2)
    assert project.metrics["test"] == first["test"]
    assert project.metrics["test_low"] < first["test_low"]


def test_a_look_is_approved_in_git_and_reproduced(project, tmp_path):
    project.cvledger("test", "--reason", "Final: ${x} *bold*")
    assert "Final: ${x} *bold*" in (project / "looks.yaml").read_text()
    assert project.metrics["test_looks"] == 1
    assert project.metrics["test"] > 0.6
    assert "already" in project.cvledger("test", "--reason", "again")
    project.commit()
    project.dvc("repro", "-f")
    assert project.shell("git", "status", "--short", ":!dvc.lock").text == ""

    project.edit("conf/config.yaml", "[plain]", "[tree]")
    assert "No look was spent" in project.cvledger("test", "--reason", "blind", ok=False)
    project.dvc("repro")
    assert (project.metrics["test"], project.metrics["test_looks"]) == (None, 1)


def test_a_promoted_experiment_needs_no_new_fit_or_try(project):
    overrides = ["model=[tree,plain]", "cv=repeated_kfold", "model.tree.grid.clf__max_depth=[2,3]"]
    project.dvc("exp", "run", "--temp", "-n", "keep", *(f"-S{each}" for each in overrides))
    assert "conf/config.yaml" in project.cvledger("promote", "keep")
    assert "# One decision tree." in (project / "conf/model/tree.yaml").read_text()
    done = project.dvc("repro")
    assert "grid-search" not in ran(done) or "120 fits came from the cache" in done
    assert (project.metrics["candidates"], project.metrics["pool_tries"]) == (8, 10)
    project.commit()
    project.dvc("exp", "run")
    assert project.metrics["candidates"] == 8
    assert len(project.runs("search")) == 2


def test_a_subfolder_uses_the_same_store(project):
    project.edit("conf/cv/stratified_kfold.yaml", "seed: 0", "seed: 1")
    project.shell("sh", "-c", "cd conf && dvc repro ../dvc.yaml && cvledger audit")
    assert len(project.runs("search")) == 2
    assert len(list(project.folder.rglob("mlflow.db"))) == 1


def test_a_file_that_own_code_reads_is_part_of_the_candidate(project):
    reading = "import pathlib\nFIRST = int(pathlib.Path(__file__).with_name('first').read_text())"
    code = OWN_CODE.replace("[FIRST:]", "[first():]").replace("FIRST = 0", reading)
    (project / "src/mine.py").write_text(code.replace("FIRST = int", "def first(): return int"))
    (project / "conf/model/plain.yaml").write_text(OWN_FAMILY)
    for first in "01":
        (project / "src/first").write_text(first)
        assert "from the cache" not in project.dvc("repro")
    # With all columns and C=1 it is the plain family's model, which had been tried already.
    assert project.metrics["pool_tries"] == 2 + 1 + 2


@pytest.mark.parametrize("name", ["conf/cv/stratified_kfold.yaml", "reports/report.md"])
def test_the_check_fails_a_commit_that_was_edited_after_its_run(project, name):
    project.edit(name, "5", "7")
    assert "Check passed" in project.cvledger("audit", "--check")
    project.commit()
    assert "changed after the last run" in project.cvledger("audit", "--check", ok=False)
