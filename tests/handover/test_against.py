"""The winner against a champion."""

import shutil
import tarfile

import numpy as np
import pandas as pd
import pytest
from projects import CHECKOUT, Project, logistic, table
from sklearn.metrics import get_scorer

from cvledger.core.predictions import Rows
from cvledger.data.table import read_table
from cvledger.inference.holdout import compare_on_test, kept_promise, score_test
from cvledger.metrics.metric import get_metric
from cvledger.model.winner import Winner

ACCURACY = get_metric("accuracy", n_classes=2)


@pytest.fixture(autouse=True)
def _without_dvc(monkeypatch):
    """The tests run the stages themselves."""
    monkeypatch.setattr("cvledger.project.look.reproduce", lambda *_: None)


@pytest.fixture
def against(monkeypatch, capsys):
    from cvledger.project.look import spend_look

    def ask(project, champion):
        monkeypatch.chdir(project.folder)
        monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
        spend_look("Compare", anyway=True, against=champion)
        return capsys.readouterr().out

    return ask


@pytest.mark.slow
def test_one_look_compares_two_models_and_a_third_costs_another(shipped, against):
    shipped.cvledger("register", "churn", "--alias", "champion")
    with pytest.raises(ValueError, match="nothing to compare"):
        against(shipped, shipped / "first")
    for name, strength in (("second", 0.001), ("third", 0.002)):
        shipped.set(model=logistic(strength)).run(until="grid-search")
        shutil.copytree(shipped / "models/winner", shipped / name)
    shipped.set(model=logistic(0.5), data={"drop": ["x0"]}).run()

    said = against(shipped, shipped / "second")
    assert "look 2 of 3" in said and "on 80 test rows" in said
    assert "The champion is better" in said
    assert against(shipped, shipped / "second").splitlines()[-4:] == said.splitlines()[-4:]
    said = against(shipped, "models:/churn@champion")  # It has had a look of its own.
    assert f"Champion    {abs(shipped.audit()['looks'][0]['test']):.3f}" in said
    assert len(shipped.runs("look")) == 2

    shipped.set(test={"budget": 2}).run(until="compose")
    with pytest.raises(ValueError, match="have had their 2 looks"):
        against(shipped, shipped / "third")
    shipped.set(test={"budget": 3}).run(until="compose")
    assert "look 3 of 3" in against(shipped, shipped / "third")
    assert len(shipped.runs("look")) == 3


@pytest.mark.slow
def test_a_release_is_compared_on_later_rows_alone(shipped, against):
    shipped.set(release={"refit_on_all": True}).run(until="test-evaluate")
    shutil.copytree(shipped / "models/release", shipped / "champion")
    shipped.set(model=logistic(0.001), release={"refit_on_all": False}).run()
    with pytest.raises(ValueError, match="Only 0 of the 80 test rows"):
        against(shipped, shipped / "champion")
    assert len(shipped.runs("look")) == 1

    later = table(200, signal=2, seed=1)
    shipped.save(pd.concat([table(400, signal=2), later]))
    shipped.set(data={"positive": "no"}).run()  # The champion has the classes the other way round.
    said = against(shipped, shipped / "champion")
    test = read_table(shipped / "data/split/test.parquet")
    test = test.take(test.position >= 400)
    scorer = get_scorer(shipped.metrics["metric"])
    expected = scorer(Winner.load(shipped / "champion").estimator, test.X, test.labels == "yes")
    assert f"on {len(test)} test rows" in said and f"Champion    {abs(expected):.3f}" in said


@pytest.mark.slow
def test_a_champion_of_format_1_and_one_of_another_ledger(tmp_path, shipped):
    with tarfile.open(CHECKOUT / "tests/format/format_1.tar.xz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    project = Project(tmp_path / "old")
    project.shell("git", "init", "-q")
    project.commit()
    shutil.copytree(project / "models/winner", project / "champion")
    project.set(model=logistic(7.0)).run()
    done = project.cvledger("test", "--against", "champion", "--anyway")
    assert f"on {project.metrics['test_rows']} test rows that neither" in done
    assert project.metrics["test_looks"] == 3
    done = project.cvledger("test", "--against", shipped / "first", ok=False)
    assert "lacks the search" in done


@pytest.mark.parametrize(("rows", "disagree"), [(40, 0.1), (400, 0.3)])
def test_the_paired_interval_holds_the_true_gain(rows, disagree):
    random, covered, widths = np.random.default_rng(0), [], []
    for _ in range(100):
        y = random.integers(2, size=rows)
        case = random.choice(3, rows, p=[0.7 * disagree, 0.3 * disagree, 1 - disagree])
        both_right = random.random(rows) < 0.7
        ours, theirs = (np.where((case == n) | (case == 2) & both_right, y, 1 - y) for n in (0, 1))
        gain = compare_on_test(ACCURACY, Rows(y, 2), ours, theirs, looks=1)
        covered.append(gain.low <= 0.4 * disagree <= gain.high)
        widths.append(gain.high - gain.low)
    assert np.mean(covered) >= 0.9
    assert np.mean(widths) < 1.25 * 2 * 1.96 * np.sqrt(disagree / rows)


def test_a_promise_is_broken_by_a_worse_model_and_seldom_by_few_rows():
    random = np.random.default_rng(0)

    def scored(rows, accuracy):
        y = random.integers(2, size=rows)
        output = np.where(random.random(rows) < accuracy, y, 1 - y)
        return score_test(ACCURACY, Rows(y, 2), output, looks=1)

    same = [kept_promise(scored(500, 0.85), scored(30, 0.85)) for _ in range(60)]
    assert same.count("worse") <= 5
    assert kept_promise(scored(500, 0.85), scored(500, 0.7)) == "worse"
    assert kept_promise(scored(500, 0.85), scored(500, 0.97)) == "better"
