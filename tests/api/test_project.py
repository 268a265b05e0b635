"""`Project`: the same rows, folds, pool and budget as the pipeline's."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sqlalchemy
import yaml
from projects import logistic, table
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import cvledger
from cvledger import UserError


def counts(audit):
    return [audit[key] for key in ("pool_searches", "pool_tries", "test_looks")]


def test_a_project_is_made_from_a_frame_and_gives_its_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    frame = table().rename(columns={"y": "churned"})
    environment, folder = dict(os.environ), os.getcwd()  # noqa: PTH109
    project = cvledger.Project.create(tmp_path / "churn", data=frame, target="churned")
    assert (len(project.X), len(project.X_test)) == (160, 40)
    rows = frame.loc[project.X.index]
    pd.testing.assert_frame_equal(project.X, rows.drop(columns="churned"), check_names=False)
    assert project.y.name == "churned"
    assert project.y.tolist() == rows["churned"].tolist()
    assert "churned" not in project.X_test

    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.5))
    expected = cross_val_score(model, project.X, project.y, cv=project.folds, scoring="roc_auc")
    assert project.evaluate(model).score == pytest.approx(expected.mean(), abs=1e-9)
    assert (dict(os.environ), os.getcwd()) == (environment, folder)  # noqa: PTH109
    with sqlalchemy.create_engine(f"sqlite:///{tmp_path}/theirs.db").connect() as theirs:
        assert theirs.exec_driver_sql("PRAGMA synchronous").scalar() == 2


def test_calls_from_one_process_are_one_search_and_the_pipeline_repeats_them(project, opened):
    python = opened()
    first = python.evaluate(LogisticRegression(C=0.01))
    assert (first.corrected, first.rank, first.gain) == (pytest.approx(first.score), 1, None)
    assert python.evaluate(LogisticRegression(C=0.01)).key == first.key
    best = opened().search(LogisticRegression(), {"C": np.array([0.01, 1.0, 7.0])})
    plain = GridSearchCV(
        LogisticRegression(), {"C": [0.01, 1.0, 7.0]}, cv=python.folds, scoring="roc_auc"
    )
    assert best.score == pytest.approx(plain.fit(python.X, python.y).best_score_, abs=1e-9)
    assert counts(python.audit()) == [1, 3, 0]
    assert first.interval[0] < first.corrected <= first.score

    project.run()
    assert counts(project.metrics) == [2, 3, 0]
    assert [search["new_tries"] for search in project.audit()["searches"]] == [3, 0]
    assert project.audit()["searches"][0]["source"]
    assert len(project.runs("candidate")) == 4 + 2
    assert python.audit().keys() == project.audit().keys()
    board = python.leaderboard()
    assert board["score"].is_monotonic_decreasing
    assert (len(board), board["key"][0]) == (3, python.leader.key)


def test_a_try_that_the_pipeline_made_is_no_new_try_from_python(project, opened):
    project.run()
    assert opened().evaluate(LogisticRegression(C=0.01)).key in set(opened().leaderboard()["key"])
    assert counts(project.audit()) == [1, 2, 0]


def test_a_gain_is_over_the_leader_before(opened):
    project = opened()
    weak = project.evaluate(LogisticRegression(), X=project.X[["x1"]])
    strong = project.evaluate(LogisticRegression(), X=project.X[["x0"]].iloc[::-1])
    assert 0 < strong.gain.low < strong.gain.value < strong.gain.high
    assert strong.gain.value == pytest.approx(strong.score - weak.score, abs=0.03)
    assert (weak.rank, strong.rank) == (2, 1)
    audit = project.audit()
    assert audit["gain_apparent"] == pytest.approx(strong.score - weak.score)
    assert audit["gain_corrected_low"] > 0


def test_a_search_by_another_metric_is_corrected_in_that_metric(opened):
    project = opened()
    tried = project.search(LogisticRegression(), {"C": [1e-4, 1.0]}, metric="neg_log_loss")
    assert tried.corrected == pytest.approx(tried.score, abs=0.01)
    assert tried.score < 0 < project.leader.score


def test_a_hydra_app_can_open_a_project(project, opened):
    import hydra

    with hydra.initialize_config_dir(str(project / "conf/cv"), version_base=None):
        assert len(opened().X) == 160
        assert hydra.compose("holdout").scheme == "holdout"


def test_two_lambdas_are_two_tries(opened):
    project = opened()
    picks = [lambda X: X[["x0"]], lambda X: X[["x1"]]]
    model = Pipeline([("pick", FunctionTransformer()), ("clf", LogisticRegression())])
    assert project.search(model, {"pick__func": picks}).corrected > 0.7
    assert project.audit()["pool_tries"] == 2


def test_groups_weights_categories_and_class_weights_are_the_projects(project, opened):
    frame = table(300).assign(firm=np.arange(300) // 3, kind=["a", "b", "c"] * 100, w=1.0)
    frame.loc[::2, "w"] = 5.0
    project.save(frame.assign(y=frame["y"].map({"yes": 1, "no": 2})))
    project.set(data={"group": "firm", "weight": "w", "positive": 1}, cv="group_kfold")
    python = opened()
    firms = frame.loc[python.X.index, "firm"].to_numpy()
    assert all(set(firms[fit]).isdisjoint(firms[held]) for fit, held in python.folds)
    tried = python.evaluate(LogisticRegression(class_weight={1: 50, 2: 1}))
    made = tried.predictions.assign(w=lambda rows: frame["w"][rows["id"]].to_numpy())
    by_fold = [
        roc_auc_score(rows["label"] == 1, rows["prediction"], sample_weight=rows["w"])
        for _, rows in made.groupby("fold")
    ]
    assert tried.score == pytest.approx(np.mean(by_fold))
    assert (python.classes[tried.model.predict(python.X_test)] == 1).mean() > 0.85


BAD_FRAMES = {
    "lacks 1 row": lambda p: p.X.iloc[1:],
    "test row": lambda p: pd.concat([p.X, p.X_test]),
    "no training row has": lambda p: p.X.set_axis(p.X.index + 1000),
    "more than once": lambda p: pd.concat([p.X, p.X.iloc[:1]]),
    "holds the target": lambda p: p.y,
    "has 159 rows": lambda p: p.X.to_numpy()[1:],
}


def test_bad_input_gets_a_message_and_records_nothing(opened):
    project = opened()
    for message, frame in BAD_FRAMES.items():
        with pytest.raises(UserError, match=message):
            project.evaluate(LogisticRegression(), X=frame(project))
    for message, call in {
        "not an estimator": lambda: project.evaluate(LogisticRegression),
        "does not suit": lambda: project.evaluate(Ridge()),
        "'C' parameter": lambda: project.evaluate(LogisticRegression(C=-1)),
        "not a parameter": lambda: project.search(LogisticRegression(), {"c": [1]}),
        "one or more values": lambda: project.search(LogisticRegression(), {"C": 1}),
        "not a setting": lambda: project.search(LogisticRegression(), {"C": [1]}, metrik="f1"),
        "No try can lead": lambda: project.test("Final"),
        "is a folder": lambda: project.report(project.folder),
        "no try 'nope'": lambda: project["nope"],
    }.items():
        with pytest.raises(UserError, match=message):
            call()
    assert project.audit()["pool_tries"] == 0


def test_a_look_from_python_is_approved_and_the_promoted_winner_keeps_it(project, opened, capsys):
    python = opened()
    python.evaluate(LogisticRegression(), X=python.X[["x1"]])
    forest = RandomForestClassifier(20, min_samples_leaf=8)
    tried = python.evaluate(make_pipeline(StandardScaler(), forest))
    assert python.audit()["test"] is None
    audit = python.test("Final model")
    assert "look 1 of 3" in capsys.readouterr().out
    labels = table().loc[python.X_test.index, "y"] == "yes"
    expected = roc_auc_score(labels, tried.model.predict_proba(python.X_test)[:, 1])
    assert audit["test"] == pytest.approx(expected)
    assert opened().test("Again")["test"] == opened().audit()["test"] == audit["test"]
    (approval,) = yaml.safe_load((project / "looks.yaml").read_text())
    assert (approval["reason"], approval["look"]) == ("Final model", audit["look"])
    assert project.audit()["test"] == audit["test"]
    assert tried.name.replace(">", "&gt;").split("(")[0] in python.report().read_text()

    project.cvledger("promote", "best")
    project.run()
    assert counts(project.metrics) == [2, 2, 1]
    assert (project.metrics["try"], project.metrics["test"]) == (tried.key, audit["test"])


def test_python_and_the_pipeline_share_one_budget(project, opened):
    project.set(test={"auto": True, "budget": 2}).run()
    python = opened()
    weak = python.evaluate(LogisticRegression(), X=python.X.assign(x0=python.X["x1"] ** 2))
    same = {"tried": weak, "X": python.X_test.assign(x0=python.X_test["x1"] ** 2)}
    with pytest.raises(UserError, match="engineered frame"):
        python.test("Why not", tried=weak)
    with pytest.raises(UserError, match="clearly better try"):
        python.test("Why not", **same)
    assert python.test("Why not", **same, anyway=True)["test_looks"] == 2
    approved = (project / "looks.yaml").read_text()
    with pytest.raises(UserError, match="have had their 2 looks"):
        python.test("Once more", tried=python.evaluate(LogisticRegression(C=3.0)))
    assert (project / "looks.yaml").read_text() == approved
    assert python.test("A repeat", tried=project.metrics["try"])["test"] == project.metrics["test"]


def test_a_try_whose_features_have_gone_is_not_tested_as_itself(project, opened):
    project.run()
    project.set(data={"drop": ["x0"]})
    with pytest.raises(UserError, match="predicts otherwise now"):
        opened().test("Final")
    assert not project.runs("look")


def test_a_try_of_the_pipeline_is_promoted_by_its_key_with_its_own_folds(project, opened):
    project.set(model=logistic(0.1, 30.0), cv={"seed": 4}).run()
    key = opened()["logistic(C=30.0)"].key
    project.set(model=logistic(2.0), cv={"seed": 0}).run()
    project.cvledger("promote", key[:8])
    project.run()
    assert (project.metrics["try"], project.metrics["pool_tries"]) == (key, 3)


def test_a_class_that_only_this_process_has_can_be_tested_but_not_promoted(project, opened):
    class Local(TransformerMixin, BaseEstimator):
        def fit(self, X, y=None):
            return self

        def transform(self, X):
            return X[["x0"]]

    python = opened()
    python.evaluate(make_pipeline(Local(), LogisticRegression()))
    done = project.cvledger("promote", "best", ok=False)
    assert "Local" in done and "src/" in done
    assert python.test("Final")["test"] > 0.6


def test_a_search_deleted_in_the_ui_still_counts_and_the_next_call_is_kept(project, opened):
    python = opened()
    python.evaluate(LogisticRegression(C=1.0))
    project.client.delete_run(project.runs("search")[0].info.run_id)
    python.evaluate(LogisticRegression(C=2.0))
    assert counts(python.audit()) == [2, 2, 0]


def test_threads_lose_no_try_and_get_their_own_scores(opened):
    project, values = opened(), np.logspace(-4, 0, 24)

    def model(value):
        return make_pipeline(StandardScaler(), LogisticRegression(C=value))

    with ThreadPoolExecutor(4) as threads:
        scores = list(threads.map(lambda value: project.evaluate(model(value)).score, values))
    expected = [
        cross_val_score(model(value), project.X, project.y, cv=project.folds, scoring="roc_auc")
        for value in values
    ]
    assert scores == pytest.approx(np.mean(expected, axis=1), abs=1e-9)
    assert counts(project.audit()) == [1, 24, 0]


def test_objects_display_readably_and_text_stays_text(opened):
    project = opened()
    tried = project.record(project.X["x0"], name="<script>x</script>")
    assert tried.key in repr(tried)
    for html in (tried._repr_html_(), project._repr_html_(), project.leaderboard()._repr_html_()):
        assert "&lt;script&gt;" in html and "<script>" not in html
    assert "160 training rows" in project._repr_html_()
    assert pickle.loads(pickle.dumps(project)).leader.key == tried.key


SCRIPT = """
import os, signal, sys
from sklearn.linear_model import LogisticRegression
from cvledger import Project
project = Project()
for step in range(1, 13):
    print(project.evaluate(LogisticRegression(C=step * float(sys.argv[1]))).key, flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


def evaluate_in_three_killed_processes(project):
    (project / "tune.py").write_text(SCRIPT)
    options = {"cwd": project.folder, "env": project.environment, "stdout": subprocess.PIPE}
    runs = [
        subprocess.Popen([sys.executable, "tune.py", scale], text=True, **options)
        for scale in ("0.0011", "0.017", "0.31")
    ]
    keys = [key for run in runs for key in run.communicate()[0].split()]
    audit = project.audit()
    assert len(set(keys)) == 36
    assert (counts(audit), audit["pool_left_out"]) == ([3, 36, 0], 0)
    assert {search["source"] for search in audit["searches"]} == {"tune.py"}
    assert {run.data.tags["cvledger.key"] for run in project.runs("candidate")} == set(keys)


@pytest.mark.slow
def test_processes_evaluate_at_once_and_a_kill_loses_no_returned_try(project, empty_ledger):
    (project / "mlflow.db").unlink()
    evaluate_in_three_killed_processes(project)
    project.environment["MLFLOW_TRACKING_URI"] = empty_ledger
    project.cvledger("audit", "--import-from", "mlflow.db")
    assert (counts(project.audit()), len(project.runs("candidate"))) == ([3, 36, 0], 36)


def test_a_try_whose_code_reads_a_changed_variable_is_not_tested_as_itself(project, opened):
    python, columns = opened(), ["x0"]
    model = make_pipeline(FunctionTransformer(lambda X: X[columns]), LogisticRegression())
    strong = python.evaluate(model)
    columns[0] = "x1"
    assert python.evaluate(model).score < strong.score
    with pytest.raises(UserError, match="predicts otherwise now"):
        python.test("Final", tried=strong)
    assert not project.runs("look")


def test_an_engineered_try_is_promoted_once_a_pipeline_repeats_it(project, opened):
    python = opened()
    tried = python.evaluate(LogisticRegression(), X=np.tanh(python.X))
    with pytest.raises(UserError, match="Move the code"):
        python.promote()
    again = opened().evaluate(make_pipeline(FunctionTransformer(np.tanh), LogisticRegression()))
    assert again.key == tried.key
    assert python.promote()
    assert counts(python.test("Final, with no frame")) == [1, 1, 1]


def test_discarding_a_search_spares_its_later_tries(opened):
    project = opened()
    for value in (0.01, 1.0):
        project.evaluate(LogisticRegression(C=value))
    project.discard(project.audit()["search"], "A leak")
    mended = project.evaluate(LogisticRegression(), X=project.X[["x1"]])
    assert (project.leader.key, len(project.audit()["discarded"])) == (mended.key, 2)


def test_looks_at_new_thresholds_use_up_the_budget_of_a_metric_of_labels(project, opened):
    project.set(search={"metric": "f1"}, test={"budget": 2})
    for threshold in (0.3, 0.7):
        project.set(decision={"threshold": threshold})
        python = opened()
        tried = python.evaluate(LogisticRegression())
        assert tried.threshold == threshold
        made = tried.predictions
        assert (made["prediction"] == "yes").equals(made["probability_yes"] >= threshold)
        python.test("At this threshold")
    with pytest.raises(UserError, match="have had their 2 looks"):
        python.test("Another model", tried=python.evaluate(LogisticRegression(C=0.1)), anyway=True)


def test_a_trys_own_estimator_repeats_it_though_a_step_was_added(project, opened):
    project.save(table().assign(kind=["a", "b"] * 100))
    python = opened()
    tried = python.evaluate(LogisticRegression(C=0.5))
    again = python.evaluate(tried.estimator)
    assert (len(tried.estimator), again.key, again.name) == (2, tried.key, tried.name)


@pytest.mark.filterwarnings("ignore:Suspected leak")
def test_a_try_without_a_score_in_todays_metric_is_not_audited_as_another(project, opened):
    frame = table()
    project.save(frame.assign(y=np.exp(frame["x0"])))
    project.set(cv="kfold")
    python = opened()
    python.record(np.exp(python.X["x1"]), name="positive")
    python.record(python.X["x0"] - 5, name="negative")
    project.set(search={"metric": "neg_mean_squared_log_error"})
    with pytest.raises(UserError, match="undefined for the predictions of negative"):
        opened().audit("negative")


def test_a_joblib_worker_names_the_script_that_started_it(tmp_path):
    (tmp_path / "tune.py").write_text(
        "from pathlib import Path\n"
        "from joblib import Parallel, delayed\n"
        "from cvledger.ledger.origin import running_file\n"
        "print(*Parallel(2)([delayed(running_file)(Path.cwd())]))\n"
    )
    printed = subprocess.check_output([sys.executable, "tune.py"], cwd=tmp_path, text=True)
    assert printed.strip() == "tune.py"
