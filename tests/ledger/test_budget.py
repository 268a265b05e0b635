"""Ways round the budget that must stay closed, and what `cvledger test` says and refuses."""

import shutil

import numpy as np
import pandas as pd
import pytest
from projects import logistic, table

AUTO = {"auto": True, "budget": 2}


def spend_the_budget(project):
    for value in (0.1, 1.0):
        project.set(test=AUTO, model=logistic(value)).run()
    assert project.metrics["test_looks"] == 2


def in_train(project):
    return set(pd.read_parquet(project / "data/split/train.parquet")["x0"])


def test_appended_copies_bring_no_fresh_budget_and_move_no_row(project):
    project.save(table(400))
    spend_the_budget(project)
    before = in_train(project)
    project.save(pd.concat([table(400), table(400).iloc[::2]]))
    assert "have had their 2 looks" in project.set(model=logistic(9.0)).run()
    assert (project.metrics["test"], project.metrics["test_looks"]) == (None, 2)
    assert in_train(project) == before


def test_a_search_stops_before_it_tunes_on_the_test_rows(project):
    project.run()
    done = project.set(split={"seed": 1}).run(ok=False)
    assert "search.tune_on_test_rows" in done
    assert " fits in " not in done
    assert len(project.runs("search")) == 1
    assert "had held out" in project.set(search={"tune_on_test_rows": True}).run()


def test_a_search_whose_rows_are_lost_may_have_tuned_on_any_row(project):
    project.run()
    (first,) = (project / "mlartifacts").rglob("rows.npz")
    project.set(split={"seed": 1}, search={"tune_on_test_rows": True}).run()
    first.unlink()
    assert "stored rows of an earlier search are missing" in project.set(test=AUTO).run()
    assert (project.metrics["test"], project.metrics["test_looks"]) == (None, 0)


def test_a_clone_gets_no_look_until_its_ledger_has_the_committed_ones(project, tmp_path):
    spend_the_budget(project)
    project.commit()
    clone = project.copy(tmp_path / "clone")
    (clone / "mlflow.db").unlink()
    shutil.rmtree(clone / "mlartifacts")
    clone.run()  # The pulled look is shown, with the interval that both looks give it.
    assert {k: clone.metrics[k] for k in ("test_looks", "test_low")} == {
        k: project.metrics[k] for k in ("test_looks", "test_low")
    }
    assert "1 look that the ledger" in clone.set(model=logistic(9.0)).run()
    assert (clone.metrics["test"], len(clone.runs("look"))) == (None, 1)
    clone.set(test={"auto": False}).run()
    clone.commit()
    assert "1 look that the ledger lacks" in clone.cvledger("audit", "--check", ok=False)
    clone.cvledger("audit", "--import-from", project / "mlflow.db")
    assert "have had their 2 looks" in clone.set(test=AUTO).run()


def test_a_new_threshold_is_a_look_for_the_decisions_metric_alone(project):
    project.save(table(400))
    project.set(test=AUTO, model=logistic(1.0), decision={"threshold": 0.5}).run()
    ranking = ["test", "test_low", "test_high", "test_looks"]
    first = project.metrics
    project.set(test={"auto": False}, decision={"threshold": 0.3}).run()
    assert [project.metrics[key] for key in ranking] == [first[key] for key in ranking]
    assert project.metrics["decision_test"] is None
    assert "Confusion matrix" not in (project / "reports/report.html").read_text()
    assert project.audit()["test"] == first["test"]

    assert "look 2 of 2 at 80 test rows, for the decision's" in project.set(test=AUTO).run()
    second = project.metrics
    assert [second[key] for key in ranking] == [first[key] for key in ranking]
    assert second["decision_looks"] == 2
    assert second["decision_test"] not in (None, first["decision_test"])
    project.set(decision={"threshold": 0.7}).run()
    assert (project.metrics["decision_test"], project.metrics["test"]) == (None, first["test"])
    project.set(model=logistic(5.0)).run()
    assert project.metrics["test_looks"] == 2


@pytest.mark.slow
def test_the_command_says_which_look_it_is_and_leaves_no_approval_when_it_stops(project):
    project.save(table(400, signal=2))
    project.set(test={"budget": 1}).dvc("repro")
    project.set(data={"drop": ["x0"]}).dvc("repro")
    empty = (project / "looks.yaml").read_text()
    done = project.cvledger("test", "--reason", "Final", ok=False)
    assert done.text.index("This is look 1 of 1") < done.text.index("clearly better try")
    assert (project / "looks.yaml").read_text() == empty
    assert not project.runs("look")

    project.cvledger("test", "--reason", "Final", "--anyway")
    assert project.metrics["test"] < 0.7
    approved = (project / "looks.yaml").read_text()
    project.set(data={"drop": []}).dvc("repro")
    assert "have had their 1 look" in project.cvledger("test", "--reason", "Again", ok=False)
    assert (project / "looks.yaml").read_text() == approved != empty
    assert "Check passed" in (project.commit() or project.cvledger("audit", "--check"))


def leaky():
    frame = table().assign(y=lambda rows: np.exp(rows["x0"] + table(seed=5)["x0"]))
    return frame.assign(log_y=np.log(frame["y"]))


def test_a_feature_that_gives_the_target_away_leaves_no_score_to_quote(project):
    project.save(leaky())
    tree = {"steps": {"clf": {"_target_": "sklearn.tree.DecisionTreeRegressor"}}}
    done = project.set(model={"tree": tree}, cv="kfold").run()
    leak = project.metrics
    assert leak["verdict"] == "suspected_leak"
    assert "no score to quote" in done and "log_y" in done and "Quote the" not in done
    assert "a leak is suspected" in (project / "reports/report.html").read_text()
    project.commit()
    assert "suspected_leak (log_y)" in project.cvledger("audit", "--check", ok=False)

    project.set(search={"accepted_leaks": ["log_y"]}).run()
    assert project.metrics["verdict"] == "test_withheld"
    project.commit()
    assert "Check passed" in project.cvledger("audit", "--check")

    project.set(search={"accepted_leaks": []}, data={"drop": ["log_y"]}).run()
    assert project.metrics["verdict"] != "suspected_leak"
    assert project.audit()["leaders"][0]["suspected_leak"]
    project.cvledger("discard", leak["try"], "--reason", "It saw the target")
    audit = project.audit()
    assert [leader["try"] for leader in audit["leaders"]] == [project.metrics["try"]]
    assert (audit["pool_tries"], audit["discarded"][0]["try"]) == (2, leak["try"])


def test_a_family_that_loads_a_model_fitted_on_these_rows_is_suspected_and_can_be_discarded(
    project,
):
    (project / "src/mine.py").write_text(
        "import pandas as pd\n"
        "from sklearn.ensemble import RandomForestClassifier as Forest\n"
        "class Loaded(Forest):\n"
        "    def fit(self, X, y):\n"
        "        rows = pd.read_csv('data/raw/table.csv')\n"
        "        return super().fit(rows[X.columns], (rows.y == 'yes').astype(int))\n"
    )
    loaded = {"steps": {"clf": {"_target_": "mine.Loaded", "n_estimators": 30}}}
    project.set(model={"loaded": loaded, **logistic(1.0)}).run()
    assert (project.metrics["winner"], project.metrics["verdict"]) == ("loaded", "suspected_leak")
    done = project.cvledger("discard", "loaded", "--reason", "Fitted on these rows")
    assert "pipeline's winner" in done
    project.run()
    assert project.metrics["winner"] == "logistic(C=1.0)"
    assert (project.metrics["verdict"], project.metrics["pool_tries"]) == ("test_withheld", 2)


def test_a_project_works_in_a_folder_whose_name_looks_quoted(new_project, tmp_path):
    project = new_project(tmp_path / "My%20Project?" / "a b")
    (project / "mlflow.db").unlink()
    project.set(test=AUTO).run()
    project.set(model=logistic(5.0)).run()
    assert (project.metrics["pool_left_out"], project.metrics["test_looks"]) == (0, 2)
    assert [path.name for path in tmp_path.iterdir()] == ["My%20Project?"]
