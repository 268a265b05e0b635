"""A churn model's life: monthly data, rare positives, weights and a release."""

import numpy as np
import pandas as pd
import pytest
from projects import logistic, table
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_score


def rare(rows=2000, signal=0.7, seed=0):
    frame = table(rows, seed=seed)
    level = signal * frame["x0"] + np.random.default_rng(seed + 100).normal(size=rows)
    return frame.assign(y=np.where(level > level.quantile(0.95), "yes", "no"))


def predicted(project, name):
    project.cvledger("predict", name, "-o", "out.csv")
    return pd.read_csv(project / "out.csv")


def test_a_new_month_is_a_fresh_test_set(project):
    months = pd.date_range("2025-01-01", periods=10, freq="MS")
    frame = table(600).assign(customer=[f"c{n % 60}" for n in range(600)], month=months.repeat(60))
    project.save(frame[frame["month"] < "2025-10-01"])
    project.set(
        data={"id": ["customer", "month"], "group": "customer", "time": "month"},
        split={"cutoff": "2025-09-01", "gap": "31d"},
        cv="time_series",
        test={"auto": True, "budget": 1},
    ).run(until="compose")
    project.set(cv={"n_splits": 3, "gap": "31d"}).run()
    assert (project.metrics["test_rows"], project.metrics["test_looks"]) == (60, 1)
    assert len(pd.read_parquet(project / "data/split/train.parquet")) <= 7 * 60
    project.set(model=logistic(5.0)).run()
    assert project.metrics["verdict"] == "test_withheld"

    project.save(frame)
    project.set(split={"cutoff": "2025-10-01"}).run()
    metrics = project.metrics
    assert (metrics["test_rows"], metrics["test_looks"], metrics["test_rows_seen"]) == (60, 2, 0)
    assert (metrics["pool_tries"], metrics["pool_left_out"]) == (4, 0)


def test_the_defaults_flag_somebody_when_positives_are_rare(project):
    project.save(rare())
    project.run()
    flagged = predicted(project, "data/raw/table.csv")["prediction"] == "yes"
    assert 0.01 < flagged.mean() < 0.4
    assert project.metrics["decision_corrected"] > 0.15


@pytest.mark.parametrize("rule", [0.2, "f1", "top 10%"])
def test_the_threshold_ships_with_the_model(project, rule):
    frame = rare().assign(part=["train", "test"] * 1000)
    project.save(frame)
    project.set(split={"method": "column", "column": "part"}, data={"drop": ["part"]})
    project.set(model=logistic(1.0, 10.0))
    project.set(decision={"threshold": rule}, search={"metric": "f1"}, test={"auto": True}).run()
    out = predicted(project, "data/raw/table.csv")
    flagged = out["prediction"] == "yes"
    assert flagged.equals(out["probability_yes"] >= project.metrics["threshold"])
    test = frame["part"] == "test"
    assert project.metrics["test"] == pytest.approx(f1_score(frame.y[test] == "yes", flagged[test]))
    if rule == 0.2:
        assert project.metrics["threshold"] == 0.2
    if rule == "top 10%":
        assert flagged.mean() == pytest.approx(0.1, abs=0.03)


def test_weights_reach_the_fits_and_the_scores(project):
    import sklearn

    frame = table().assign(w=np.random.default_rng(3).integers(1, 20, 200))
    project.save(frame)
    project.set(data={"weight": "w"}, split={"test_size": 0, "method": "random"})
    project.set(cv={"shuffle": False}, search={"metric": "accuracy"}, model=logistic(0.01)).run()
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(
            LogisticRegression(C=0.01).set_fit_request(sample_weight=True),
            frame.filter(like="x"),
            frame["y"],
            scoring=sklearn.metrics.get_scorer("accuracy").set_score_request(sample_weight=True),
            params={"sample_weight": frame["w"]},
        )
    assert project.metrics["cv_best"] == pytest.approx(scores.mean())


def test_a_release_is_fitted_on_all_rows_and_says_so(project):
    project.set(release={"refit_on_all": True}, model=logistic(1.0)).run()
    done = project.cvledger("predict", "data/raw/table.csv", "-o", "out.csv")
    assert "all 200 rows" in done
    assert "no test score of its own" in done
    X, y = table().drop(columns="y"), table()["y"]
    expected = LogisticRegression().fit(X, y).predict_proba(X)[:, 1]
    np.testing.assert_allclose(pd.read_csv(project / "out.csv")["probability_yes"], expected, 1e-6)
    assert not project.runs("look")

    import mlflow.pyfunc

    stored = project.runs("search")[0].info.artifact_uri
    release, winner = (
        mlflow.pyfunc.load_model(f"{stored}/{name}") for name in ("release", "model")
    )
    np.testing.assert_allclose(release.predict(X)["probability_yes"], expected, 1e-6)
    assert not np.allclose(winner.predict(X)["probability_yes"], expected, 1e-3)
