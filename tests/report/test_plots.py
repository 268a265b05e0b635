"""The DVC plots."""

import json

import numpy as np
import pytest
import yaml
from projects import logistic
from sklearn.metrics import roc_auc_score

from cvledger.ledger.files import Files


def points(project, name):
    return json.loads((project / f"reports/plots/{name}.json").read_text())


def rendered(project, *command):
    done = project.dvc("plots", *command, "--json")
    shown = json.loads(done.text)
    assert not shown.get("errors")
    specs = {name: plots[0].get("content") for name, plots in shown["data"].items() if plots}
    return {name: spec["data"]["values"] for name, spec in specs.items() if spec}


def test_the_files_are_those_that_dvc_yaml_defines_and_agree_with_the_metrics(binary):
    defined = [
        next(iter(plot)) for plot in yaml.safe_load((binary / "dvc.yaml").read_text())["plots"]
    ]
    assert sorted(binary / name for name in defined) == sorted((binary / "reports/plots").iterdir())
    scores = {point["name"]: -point["score"] for point in points(binary, "scores")}
    keys = {"best": "cv_best", "test": "test", "corrected, 95% from": "cv_corrected_high"}
    for name, key in keys.items():
        assert scores[name] == pytest.approx(binary.metrics[key], rel=1e-5)


def test_the_roc_plot_is_the_winners_on_the_validation_rows(withheld):
    files = Files(withheld / "data/search")
    stored = files.predictions()
    area = roc_auc_score(files.rows.y[stored.row], stored.outputs["proba"][files.search.winner])
    curve = [point["percent"] / 100 for point in points(withheld, "roc")]
    assert np.trapezoid(curve, dx=0.01) == pytest.approx(area, abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "count"), [("binary", 8), ("withheld", 8), ("regression", 6), ("multiclass", 6)]
)
def test_dvc_plots_show(request, kind, count):
    project = request.getfixturevalue(kind)
    assert len(rendered(project, "show")) == count
    assert "WARNING" not in project.dvc("plots", "show")


@pytest.mark.slow
def test_dvc_plots_diff_compares_two_runs_under_a_sealed_test(project):
    project.dvc("repro")
    project.commit()
    project.set(model=logistic(0.1, 10.0)).dvc("repro")
    plots = rendered(project, "diff")
    assert len(plots) == 8
    assert all({point["rev"] for point in plot} == {"HEAD", "workspace"} for plot in plots.values())
    project.commit()
    project.dvc("repro", "-f")
    assert not project.shell("git", "status", "--short", "reports").text
