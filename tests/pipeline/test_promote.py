"""Writing a try or an experiment into conf/."""

import pytest
from projects import logistic

from cvledger.config.compose import compose_conf
from cvledger.config.documents import read_yaml
from cvledger.core.errors import UserError
from cvledger.project.promote import write_family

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
