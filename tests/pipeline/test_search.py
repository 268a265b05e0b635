"""What a search gives, from the user's file to MLflow."""

import numpy as np
import pandas as pd
import pytest
from projects import logistic, table
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, train_test_split

KEYS = """cv_best cv_corrected cv_corrected_low cv_corrected_high baseline test test_low test_high
gap candidates failed pool_tries pool_searches test_looks test_rows test_rows_seen verdict"""


def test_the_figures_equal_a_notebooks_and_reach_mlflow(project):
    values, frame = [0.001, 0.1, 10.0], table()
    done = project.set(
        split={"method": "random", "seed": 4},
        cv={"shuffle": False},
        search={"also": ["accuracy", "neg_log_loss"]},
        test={"auto": True},
        model=logistic(*values),
    ).run()
    X, X_test, y, y_test = train_test_split(
        frame.drop(columns="y"), frame["y"], test_size=0.2, random_state=4
    )
    plain = GridSearchCV(LogisticRegression(), {"C": values}, scoring="roc_auc").fit(X, y)
    for fold in range(5):
        ours, theirs = f"split{fold}_score", plain.cv_results_[f"split{fold}_test_score"]
        np.testing.assert_allclose(project.candidates[ours], theirs, atol=1e-9)
    metrics = project.metrics
    assert set(KEYS.split()) <= set(metrics)
    assert metrics["cv_best"] == pytest.approx(plain.best_score_)
    assert metrics["test"] == pytest.approx(roc_auc_score(y_test, plain.decision_function(X_test)))
    assert metrics["gap"] == pytest.approx(metrics["cv_best"] - metrics["test"])
    assert "3 candidates x 5 folds = 15 fits" in done

    (search,), candidates = project.runs("search"), project.runs("candidate")
    assert {key: search.data.metrics[key] for key in ("test", "gap", "cv_corrected")} == {
        key: metrics[key] for key in ("test", "gap", "cv_corrected")
    }
    assert (
        search.data.tags["cvledger.commit"] == project.shell("git", "rev-parse", "@").text.strip()
    )
    assert "scikit-learn" in search.data.tags["cvledger.versions"]
    assert sorted(float(run.data.params["clf__C"]) for run in candidates) == values
    assert all({"cv_score", "cv_accuracy", "fit_time"} <= set(r.data.metrics) for r in candidates)


def test_leave_one_out_pools_the_predictions_for_r2(project):
    project.save(pd.DataFrame({"x0": np.arange(1.0, 21), "y": np.arange(1.0, 21)}))
    steps = {"clf": {"_target_": "sklearn.linear_model.Ridge"}}
    done = project.set(
        data={"task": "regression"},
        split={"test_size": 0},
        cv="leave_one_out",
        search={"metric": "r2"},
        model={"ridge": {"steps": steps, "grid": {"clf__alpha": [1000, 0.001]}}},
    ).run()
    assert project.metrics["winner"] == "ridge(alpha=0.001)"
    assert "Try lower values of clf__alpha." in done
    assert "pooled predictions" in done
    assert "pooled predictions" in (project / "reports/report.html").read_text()


@pytest.mark.parametrize("cv", ["kfold", "holdout"])
def test_one_std_err_reports_the_simpler_candidate_with_its_own_score(project, cv):
    search = {"select": "one_std_err", "metric": "neg_log_loss"}
    project.set(model=logistic(10.0, 0.3, 0.1, 0.001), search=search, cv=cv).run()
    candidates = project.candidates
    winner, best = candidates.query("winner").iloc[0], candidates.query("rank == 1").iloc[0]
    assert 0.001 < winner["param_clf__C"] < best["param_clf__C"]
    assert project.metrics["cv_best"] == pytest.approx(winner["cv_score"])


def mixed(task):
    frame, random = table(150), np.random.default_rng(1)
    frame.loc[::9, "x1"] = np.nan
    frame["x2"] = random.choice(["red", "green", "None"], len(frame))
    frame["x3"] = pd.date_range("2020-01-01", periods=len(frame), freq="5D")
    level = frame["x0"] + random.normal(scale=0.3, size=len(frame))
    filler = random.choice([f"word{n}" for n in range(40)], (len(frame), 8))
    mood = np.where(level > 0.4, "good", np.where(level < -0.4, "bad", "fair"))
    frame["note"] = [" ".join([word, *rest]) for word, rest in zip(mood, filler, strict=True)]
    return frame.assign(y={"binary": level > 0, "multiclass": mood, "regression": level}[task])


@pytest.mark.slow
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_every_ready_family_beats_the_baseline(project, task):
    families = ["ridge", "knn", "tree", "forest", "boosting", "svm", "bag_of_words"]
    families += [] if task == "regression" else ["logistic"]
    project.save(mixed(task))
    project.edit("conf/config.yaml", "[plain]", f"[{', '.join(families)}]")
    project.run(until="compose")
    project.set(cv={"scheme": "kfold", "n_splits": 3}, test={"auto": True})
    project.run()
    best = project.candidates.groupby("family")["cv_score"].max()
    assert (project.metrics["failed"], len(best)) == (0, len(families))
    assert (best > project.metrics["baseline"] + 0.05).all()
    assert project.metrics["verdict"] == "consistent"


def test_feature_selection_on_noise_stays_near_chance(project):
    steps = {
        "keep": {"_target_": "sklearn.feature_selection.SelectKBest", "k": 20},
        "clf": {"_target_": "sklearn.linear_model.LogisticRegression"},
    }
    project.save(table(100, signal=0, columns=5000))
    project.set(model={"m": {"steps": steps}}, search={"metric": "accuracy"}, cv="repeated_kfold")
    project.set(split={"test_size": 0}).run()
    assert abs(project.metrics["cv_best"] - 0.5) < 0.15
    assert project.metrics["verdict"] == "no_signal"


def test_columns_that_an_own_step_adds_or_drops_reach_the_default_preprocessing(project):
    frame = table(300).assign(colour=["red", "blue", "grey"] * 100)
    project.save(frame.assign(y=frame["x1"] * frame["x2"] > 0))
    code = "def product(X):\n    return X.assign(both=X.x1 * X.x2).drop(columns='x3')\n"
    (project / "src/mine.py").write_text(code)
    function = {"_target_": "mine.product", "_partial_": True}
    steps = {
        "own": {"_target_": "sklearn.preprocessing.FunctionTransformer", "func": function},
        "features": {"_target_": "cvledger.model.features.table_features"},
        "clf": {"_target_": "sklearn.linear_model.LogisticRegression"},
    }
    project.set(model={"m": {"steps": steps}}).run()
    assert project.metrics["cv_best"] > 0.95
    assert "An exact repeat" in project.run(until="grid-search")

    frame.assign(colour="green").to_csv(project / "new.csv", index=False)
    assert "never saw, in 300 rows: 'green'" in project.cvledger(
        "predict", "new.csv", "-o", "o.csv"
    )
