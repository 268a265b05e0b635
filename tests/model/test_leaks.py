"""Predictions that saw their own labels are named, and honest ones pass."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, LeaveOneOut, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVC

from cvledger.data.table import Schema, Table
from cvledger.model import references
from cvledger.model.leaks import LeakCheck

FOLDS = KFold(5, shuffle=True, random_state=0)


def checker(X, y, classes, folds=FOLDS):
    frame, rows = pd.DataFrame(X).add_prefix("x"), np.arange(len(y))
    kinds = dict.fromkeys(frame, "number")
    task = "classification" if classes else "regression"
    schema = Schema("price", task, [*map(str, range(classes))], kinds, kinds)
    return LeakCheck(Table(schema, frame, y, rows, rows), list(folds.split(X)))


def problem(classes, signal, rows=800):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 5))
    y = signal * X[:, 0] + random.normal(size=rows)
    return X, pd.qcut(y, classes, labels=False) if classes else np.exp(y / 2)


@pytest.mark.parametrize(("classes", "signal"), [(0, 0), (0, 1), (2, 0), (2, 1), (3, 1)])
def test_a_model_fitted_on_these_rows_is_named_and_out_of_fold_it_passes(classes, signal):
    X, y = problem(classes, signal, rows=500)
    check, rows = checker(X, y, classes), np.arange(len(y))
    forest, boosting, neighbours = (
        (RandomForestClassifier, GradientBoostingClassifier, KNeighborsClassifier)
        if classes
        else (RandomForestRegressor, GradientBoostingRegressor, KNeighborsRegressor)
    )
    trees = {"n_estimators": 20, "random_state": 0}
    for model in (forest(**trees), boosting(max_depth=8, **trees), neighbours()):
        assert "each row's 'price'" in check(rows, {"label": model.fit(X, y).predict(X)})
        if classes:
            proba = model.predict_proba(X)
            assert check(rows, {"proba": proba[:, 1] if classes == 2 else proba})
    assert check(rows, {"label": cross_val_predict(neighbours(3), X, y, cv=FOLDS)}) is None


def test_a_slight_memory_shows_in_the_errors_of_neighbours():
    X, y = problem(0, 0, rows=2000)
    check, rows = checker(X, y, 0), np.arange(len(y))
    assert check(rows, {"label": KNeighborsRegressor(5).fit(X, y).predict(X)})
    outside = y + 2 * y.std() * np.random.default_rng(1).normal(size=len(y))
    assert check(rows, {"label": outside}) is None  # As much skill, from a feature of its own.


@pytest.mark.parametrize("made", ["target", "log", "encoded id"])
def test_a_feature_made_from_the_target_is_named(made):
    X, y = problem(0, 1, rows=300)
    encoded = pd.Series(y).groupby(np.random.default_rng(1).integers(0, 400, 300)).transform("mean")
    frame = np.c_[X, {"target": y, "log": np.log(y), "encoded id": encoded}[made]]
    predicted = cross_val_predict(LinearRegression(), frame, y, cv=FOLDS)
    assert checker(X, y, 0)(np.arange(300), {"label": predicted})


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_a_strong_model_of_an_easy_table_passes(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    model = make_pipeline(StandardScaler(), SVC(C=3))
    score = cross_val_predict(model, X, y, cv=FOLDS, method="decision_function")
    assert checker(X, y, y.max() + 1)(np.arange(len(y)), {"score": score}) is None


@pytest.mark.parametrize("folds", [FOLDS, LeaveOneOut(), TimeSeriesSplit(4)], ids=str)
@pytest.mark.parametrize("rows", [np.r_[:200, :200], np.r_[100:200]], ids=["twice", "some"])
def test_rows_may_repeat_or_be_left_out(folds, rows):
    X, y = problem(2, 1, rows=200)
    check = checker(X, y, 2, folds)
    assert check(rows, {"label": y[rows]})
    assert check(rows, {"score": X[rows, 0]}) is None


def test_a_large_table_is_judged_on_a_sample(monkeypatch):
    monkeypatch.setattr(references, "_MOST_ROWS", 200)
    X, y = problem(2, 1)
    check, rows = checker(X, y, 2), np.arange(len(y))[::-1]
    assert check(rows, {"label": y[rows]})
    assert check(rows, {"score": X[rows, 0]}) is None


def test_a_try_without_skill_costs_no_fit(monkeypatch):
    monkeypatch.delattr(references, "table_features")
    X, y = problem(2, 0)
    assert checker(X, y, 2)(np.arange(len(y)), {"score": X[:, 0]}) is None


def test_a_category_of_many_levels_may_be_encoded_out_of_fold_alone():
    random, rows = np.random.default_rng(0), np.arange(2400)
    shop = pd.DataFrame({"shop": random.integers(0, 800, 2400)})
    schema = Schema("price", "regression", [], {"shop": "category"}, {"shop": "category"})
    splits = list(FOLDS.split(rows))

    def check(y, predicted):
        table = Table(schema, shop.astype("str"), y, rows, rows)
        return LeakCheck(table, splits)(rows, {"label": predicted})

    noise = random.normal(size=2400)
    assert check(noise, pd.Series(noise).groupby(shop.shop).transform("mean").to_numpy())
    y = random.normal(size=800)[shop.shop] + 0.2 * noise
    encoder = make_pipeline(TargetEncoder(smooth=0.1), LinearRegression())
    assert check(y, cross_val_predict(encoder, shop, y, cv=splits)) is None


def test_an_interrupted_check_leaves_no_reference_out(monkeypatch):
    X, _ = problem(0, 0, rows=300)
    y = X[:, 0] + 0.3 * np.random.default_rng(1).normal(size=300)
    check, call = checker(X, y, 0), (np.arange(300), {"label": X[:, 0]})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(references.Ridge, "fit", lambda *_: 1 / 0)
        check(*call)
    assert check(*call) is None
