"""Writing a try or an experiment into conf/."""

import shutil

import pytest
from projects import Project, logistic

from cvledger.config.compose import compose_conf
from cvledger.config.documents import read_yaml, write_yaml
from cvledger.config.editing import editing
from cvledger.core.errors import UserError
from cvledger.project.promote import write_family
from cvledger.project.settings import settle

FAMILY = logistic(0.5)["logistic"]


def settings_after_compose(project):
    project.cvledger("stage", "compose")
    return read_yaml(project / "params.yaml")


def test_a_family_becomes_the_only_one_and_overwrites_no_other(project):
    project.set(cv={"n_splits": 3}, test={"candidates": "C"})
    original = (project / "conf/model/logistic.yaml").read_text()
    changed = write_family(project.folder, "logistic", FAMILY, {"seed": 7})
    assert {"conf/model/logistic_2.yaml", "conf/search/default.yaml", "params.yaml"} < set(changed)
    assert (project / "conf/model/logistic.yaml").read_text() == original
    settings = settings_after_compose(project)
    assert settings["model"] == {"logistic": FAMILY}
    assert (settings["search"]["seed"], settings["cv"]["n_splits"]) == (7, 3)
    assert write_family(project.folder, "logistic", FAMILY, {"seed": 7}) == []
    with pytest.raises(UserError, match=r"search\.seed"):
        write_family(project.folder, "other", FAMILY, {"seed": -1})
    assert not (project / "conf/model/other.yaml").exists()


def test_a_family_replaces_those_of_an_overlay_which_stays_as_it_was(project):
    overlay = project / "conf/experiment/wide.yaml"
    overlay.parent.mkdir(exist_ok=True)
    text = (
        "# @package _global_\ndefaults:\n  - override /model: [forest]\n"
        "search: {seed: 3}\ncv: {n_splits: 4}\nmodel:\n  forest: {grid: {clf__max_depth: [2]}}\n"
    )
    overlay.write_text(text)
    project.edit("conf/config.yaml", "experiment: null", "experiment: wide")
    for name in ("first", "second"):
        write_family(project.folder, name, FAMILY, {"seed": 7})
        settings = settings_after_compose(project)
        assert settings == compose_conf(project / "conf")
        assert settings["model"] == {name: FAMILY}
        assert (settings["search"]["seed"], settings["cv"]["n_splits"]) == (7, 4)
    assert overlay.read_text() == text


def experiment(project, *overrides):
    """Commit the params.yaml that `dvc exp run -S` would write, and tag it as `tried`."""
    write_yaml(project / "params.yaml", compose_conf(project / "conf", overrides))
    project.commit()
    project.shell("git", "tag", "tried")
    project.shell("git", "reset", "-q", "--hard", "HEAD~")


def test_later_edits_of_other_settings_stay(project):
    experiment(project, "cv.n_splits=4", "test.auto=true", "model=[tree]")
    project.edit("conf/cv/stratified_kfold.yaml", "seed: 0", "seed: 9")
    project.edit("conf/test/sealed.yaml", "budget: 3", "budget: 2")
    project.edit("conf/config.yaml", "[plain]", "[plain, knn]")
    with editing(project / "conf/model/tree.yaml") as content:
        content["tree"]["grid"]["clf__max_depth"] = [7]
    done = project.cvledger("promote", "tried")
    settings = settings_after_compose(project)
    assert (settings["cv"]["n_splits"], settings["cv"]["seed"]) == (4, 9)
    assert (settings["test"]["auto"], settings["test"]["budget"]) == (True, 2)
    assert list(settings["model"]) == ["tree", "knn"]
    assert settings["model"]["tree"]["grid"]["clf__max_depth"] == [7]
    assert "cv.seed: 0 -> 9" in done
    assert "Both" not in done


def test_an_override_reaches_the_file_that_is_chosen_now(project):
    experiment(project, "cv.n_splits=4", "model.logistic.grid.clf__C=[5.0]")
    project.edit("conf/config.yaml", "cv: stratified_kfold", "cv: repeated_kfold")
    project.edit("conf/config.yaml", "[plain]", "[knn]")
    project.cvledger("promote", "tried")
    settings = settings_after_compose(project)
    assert (settings["cv"]["scheme"], settings["cv"]["n_splits"]) == ("repeated_kfold", 4)
    assert list(settings["model"]) == ["knn"]


def test_a_setting_that_both_changed_is_named(project):
    experiment(project, "search.seed=1", "cv=leave_one_out")
    project.edit("conf/search/default.yaml", "seed: 0", "seed: 2")
    project.edit("conf/config.yaml", "cv: stratified_kfold", "cv: repeated_kfold")
    done = project.cvledger("promote", "tried")
    both = next(line for line in done.text.splitlines() if line.startswith("Both"))
    assert "search.seed" in both
    assert "cv.scheme" in both
    settings = settings_after_compose(project)
    assert (settings["search"]["seed"], settings["cv"]) == (1, {"scheme": "leave_one_out"})


def test_a_family_is_written_into_a_joined_project(project, tmp_path):
    inner = Project(shutil.copytree(project.folder, tmp_path / "outer/cvledger", symlinks=True))
    (inner / "dvc.yaml").unlink()
    inner.set(cv="kfold")  # As `dvc exp run -S cvledger/params.yaml:cv=kfold` leaves it.
    assert "conf/model/best.yaml" in write_family(inner.folder, "best", FAMILY, {"seed": 7})
    settings = settle(inner.folder)[1]
    assert (settings["model"], settings["cv"]["scheme"]) == ({"best": FAMILY}, "kfold")
