"""The ready families for LightGBM, XGBoost and CatBoost, and what a failure says."""

import pickle
import sys
from dataclasses import replace

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from projects import CHECKOUT
from sklearn.base import clone
from xgboost import XGBClassifier

import cvledger
from cvledger.config.documents import read_yaml
from cvledger.config.schema import Family
from cvledger.core.errors import AllFailedError, UserError
from cvledger.engine.boosters import limit_catboost
from cvledger.engine.executors.worker import limited_threads
from cvledger.engine.job import describe
from cvledger.model.export import save_model
from cvledger.model.given import plan_for
from cvledger.model.native import NativeFeatures
from cvledger.model.plan import make_plan
from cvledger.model.trust import check_trusted
from cvledger.model.tuning import fit_winner
from cvledger.model.winner import Winner

LIBRARIES = ["lightgbm", "xgboost", "catboost"]
SHOP = 'shop: "a,b" [1]<2'


def messy(classes, rows=240):
    """Return a table in which only the shop matters: even ones, and a missing one, are high."""
    random = np.random.default_rng(0)
    shop = random.integers(0, 7, rows)
    signal = 3.0 * (shop % 2 == 0) + random.normal(size=rows) / 2
    words = ["quick", "slow", "parcel", "late", "kind", "broken", "fine", "driver"]
    frame = pd.DataFrame(
        {
            SHOP: [f"s{n}" if n else None for n in shop],
            "size {m}": np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
            "size [m]": random.normal(size=rows),
            "größe": random.normal(size=rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 99, rows), "D"),
            "note": [" ".join(random.choice(words, 9)) for _ in range(rows)],
        }
    )
    labels = np.array(["low", "high", "top"])[np.digitize(signal, [1.5, 3][: classes - 1])]
    return frame.assign(y=labels if classes else signal)


def ready(name):
    """Return a ready family with fewer rounds, and only the first point of its grid."""
    families = read_yaml(CHECKOUT / f"conf/model/{name}.yaml")
    clf, grid = families[name]["steps"]["clf"], families[name]["grid"]
    clf |= {"iterations" if name == "catboost" else "n_estimators": 20, "learning_rate": 0.3}
    clf |= {"thread_count" if name == "catboost" else "n_jobs": 1}
    grid |= {path: values[:1] for path, values in grid.items()}
    return families


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("name", LIBRARIES)
def test_a_ready_family_learns_a_messy_table_quietly(
    tuning_of, name, classes, tmp_path, monkeypatch, capfd
):
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    frame, search = messy(classes), {"metric": "accuracy" if classes else "r2"}
    tuning = tuning_of(frame, ready(name), data={"text": ["note"]}, search=search)
    assert set(tuning.train.schema.features.values()) == {"category", "number", "date", "text"}
    result = tuning.run(tuning.config.compute).result
    assert result.scores[search["metric"]][0] > (0.6 if classes == 3 else 0.8)
    assert not result.warnings
    model = fit_winner(tuning.plan.candidates[0], tuning.train, tuning.config)
    clone(model)  # as release.refit_on_all does
    new = frame.head(3).assign(**{SHOP: ["s1", None, "never seen"], "day": None, "note": None})
    low, high, unseen = Winner(model, tuning.train.schema, None, "", "").predict(new)["prediction"]
    assert (low == "low" != high) if classes else (low < 1 < 2 < high and np.isfinite(unseen))
    assert capfd.readouterr() == ("", "") and not list(here.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("name", LIBRARIES)
def test_a_ready_family_ships_as_an_mlflow_model(tuning_of, name, tmp_path):
    families = ready(name)
    families[name]["log_target"] = True
    frame = messy(0).assign(y=lambda frame: np.exp(frame["y"]))
    tuning = tuning_of(frame, families)
    model = fit_winner(tuning.plan.candidates[0], tuning.train, tuning.config)
    winner = Winner(model, tuning.train.schema, None, name, "")
    save_model(tmp_path / "model", winner, tuning.train.X.head(), [])
    loaded = mlflow.pyfunc.load_model(str(tmp_path / "model"))
    pd.testing.assert_frame_equal(loaded.predict(frame), winner.predict(frame))
    assert name in (tmp_path / "model/requirements.txt").read_text()


def test_missing_and_new_levels_get_codes_of_their_own():
    step = NativeFeatures(["n"], ["c"]).fit(pd.DataFrame({"n": [1, 2], "c": ["b", "a"]}))
    made = step.transform(pd.DataFrame({"n": [None, 1, 2, 3], "c": ["a", "b", None, "z"]}))
    assert made["c"].dtype == "category" and list(made["c"]) == [0, 1, 2, 3]
    assert list(made["n"].isna()) == [True, False, False, False]


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_missing_package_is_named(tuning_of, name, monkeypatch):
    monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(UserError, match=f"model.{name}.steps.clf needs .*`pip install {name}`"):
        tuning_of(messy(2), ready(name))


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (CatBoostClassifier(iterations=9), {"depth": [2], "class_weights": [[1, 2]]}),
        (CatBoostClassifier(iterations=9, cat_features=[SHOP], od_wait=3), {}),
        (
            LGBMClassifier(class_weight="balanced", min_child_samples=3, n_jobs=1),
            {"early_stopping_rounds": [3]},
        ),
    ],
    ids=["unset parameters", "a list", "an alias"],
)
def test_boosters_as_people_write_them(tuning_of, model, grid):
    frame = messy(2)[[SHOP, "größe", "y"]].dropna()
    tuning = tuning_of(frame, ready("lightgbm"))
    tuning = replace(tuning, plan=plan_for(model, grid, tuning.config.search, tuning.train))
    assert tuning.run(tuning.config.compute).result.scores["roc_auc"][0] > 0.95


@pytest.mark.parametrize("kind", [LGBMClassifier, XGBClassifier, CatBoostClassifier])
def test_a_booster_from_python_is_rebuilt_from_its_settings(tuning_of, kind, tmp_path):
    tuning = tuning_of(messy(2), ready("lightgbm"))
    search, train = tuning.config.search, tuning.train
    plan = plan_for(kind(n_estimators=9, early_stopping_rounds=2), {}, search, train)
    check_trusted(spec := plan.records[0].spec, tmp_path)
    again = make_plan({"again": Family(**spec)}, search, train)
    first, second = (fit_winner(p.candidates[0], train, tuning.config) for p in (plan, again))
    np.testing.assert_allclose(first.predict_proba(train.X), second.predict_proba(train.X))


def test_catboost_keeps_to_the_thread_limit(monkeypatch):
    monkeypatch.setattr("cvledger.engine.boosters.cpu_count", lambda: 8)
    models = [CatBoostClassifier(thread_count=count) for count in (None, -1, 4)]
    with limited_threads(1):
        for model in models:
            limit_catboost(model)
    assert [model.get_params()["thread_count"] for model in models] == [1, 1, 4]


def test_a_failure_names_its_candidate_and_its_cause(tuning_of):
    families = ready("xgboost")
    families["xgboost"]["grid"] = {"clf__subsample": [0.5, 7]}
    tuning = tuning_of(messy(2), families)
    (line,) = tuning.run(tuning.config.compute).failures
    assert line.startswith("1 candidate failed, xgboost(subsample=7): XGBoostError: value 7 for")
    with pytest.raises(AllFailedError, match=r"xgboost\(subsample=7\)") as caught:
        replace(tuning, plan=tuning.plan.take([1])).run(tuning.config.compute)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_cause_is_given_without_the_clock_and_with_its_origin():
    with pytest.raises(ValueError, match="Stack trace") as caught:
        XGBClassifier().fit([[np.inf], [1.0]], [0, 1])
    assert "`inf`" in (text := describe(caught.value)) and "\n" not in text and "[" not in text
    outer = RuntimeError("The step failed")
    outer.__cause__ = KeyError("age")
    assert describe(outer) == "RuntimeError: The step failed (caused by KeyError: 'age')"


@pytest.mark.slow
def test_a_try_that_stops_early_goes_from_python_to_the_pipeline(project, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))
    project.edit("conf/release/default.yaml", "refit_on_all: false", "refit_on_all: true")
    project.edit("conf/config.yaml", "test: sealed", "test: auto")
    project.edit("conf/compute/default.yaml", "n_jobs: 1", "n_jobs: 2")
    project.cvledger("stage", "compose")
    opened = cvledger.Project(project.folder)
    assert opened.evaluate(XGBClassifier(early_stopping_rounds=5)).model[-1].best_iteration < 50
    model = CatBoostClassifier(learning_rate=0.3, od_wait=5)
    assert opened.evaluate(model).model[-1].tree_count_ < 100
    with pytest.warns(UserWarning, match=r"1 candidate failed, CatBoostClassifier\(depth=99\)"):
        tried = opened.search(model, {"depth": [2, 3, 99]}, stopping_size=0.25)
    opened.promote(tried)
    project.run()
    assert project.candidates["cv_score"].tolist() == pytest.approx([tried.score])
    shipped = Winner.load(project / "models/winner").estimator
    np.testing.assert_allclose(shipped.predict_proba(opened.X), tried.model.predict_proba(opened.X))
    assert Winner.load(project / "models/release").estimator[-1].tree_count_ < 100
    assert not list(project.folder.rglob("catboost_info"))
