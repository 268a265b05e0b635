"""`log_target`: the model learns the logarithm, and predicts in the user's units."""

from dataclasses import replace

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from projects import table
from sklearn.linear_model import Ridge

from cvledger.config.documents import read_yaml
from cvledger.config.schema import Family
from cvledger.core.errors import UserError
from cvledger.data.splitting.stopping import StoppingRows
from cvledger.model.given import plan_for
from cvledger.model.plan import make_plan
from cvledger.model.tuning import fit_winner
from cvledger.project.survey import survey
from cvledger.project.template import lay_out

RIDGE = {"_target_": "sklearn.linear_model.Ridge"}


def prices(rows=120):
    frame, random = table(rows, columns=2), np.random.default_rng(1)
    return frame.assign(y=np.exp(frame["x0"] + random.normal(size=rows) / 9))


def ridge(**more):
    return {"ridge": {"steps": {"clf": RIDGE}, **more}}


@pytest.mark.parametrize(("lowest", "log", "exp"), [(0.1, np.log, np.exp), (0, np.log1p, np.expm1)])
def test_predictions_are_in_the_users_units(tuning_of, lowest, log, exp):
    frame = prices().assign(w=np.arange(120) % 5 + 1)
    frame.loc[:9, "y"] = lowest
    families = ridge(log_target=True, grid={"clf__alpha": 9})
    tuning = tuning_of(frame, families, data={"weight": "w"})
    X, y, w = tuning.train.X, tuning.train.y, tuning.train.weight
    made = tuning.run(tuning.config.compute).result.predictions
    for fold, (fit, held) in enumerate(tuning.folds.splits):
        expected = exp(Ridge(9).fit(X.iloc[fit], log(y[fit]), w[fit]).predict(X.iloc[held]))
        np.testing.assert_allclose(made.of(0)["label"][made.fold == fold], expected)
    model = fit_winner(tuning.plan.candidates[0], tuning.train, tuning.config)
    np.testing.assert_allclose(model.predict(X), exp(Ridge(9).fit(X, log(y), w).predict(X)))


@pytest.mark.parametrize("from_python", [False, True])
def test_as_an_axis_it_wins_on_prices_and_is_rebuilt(tuning_of, from_python):
    tuning = tuning_of(prices(), ridge(grid={"log_target": [False, True]}))
    search, train = tuning.config.search, tuning.train
    if from_python:
        tuning = replace(
            tuning, plan=plan_for(Ridge(), {"log_target": [False, True]}, search, train)
        )
    tuned = tuning.run(tuning.config.compute)
    best = tuning.plan.records[tuned.winner]
    assert best.name.lower() == "ridge(log_target=true)"
    (again,) = make_plan({"ridge": Family(**best.spec)}, search, train).candidates
    assert repr(again.build()) == repr(tuning.plan.candidates[tuned.winner].build())


def test_a_booster_stops_on_the_logarithm(tuning_of):
    clf = {"_target_": "lightgbm.LGBMRegressor", "early_stopping_rounds": 3, "n_jobs": 1}
    tuning = tuning_of(prices(), {"boosted": {"steps": {"clf": clf}, "log_target": True}})
    X, y = tuning.train.X, np.log(tuning.train.y)
    (given, held), *_ = tuning.folds.splits
    fit, stop = StoppingRows.of(tuning.train, tuning.config).split(given, 0.1)
    model = LGBMRegressor(early_stopping_rounds=3, random_state=0, n_jobs=1)
    model.fit(X.iloc[fit], y[fit], eval_X=X.iloc[stop], eval_y=y[stop])
    made = tuning.run(tuning.config.compute).result.predictions
    expected = np.exp(model.predict(X.iloc[held]))
    np.testing.assert_allclose(made.of(0)["label"][made.fold == 0], expected)


def test_a_negative_target_fails_only_the_candidates_on_its_logarithm(tuning_of):
    frame = prices().assign(y=lambda frame: frame["y"] - 1)
    tuning = tuning_of(frame, ridge(grid={"log_target": [False, True]}))
    (line,) = tuning.run(tuning.config.compute).failures
    assert "ridge(log_target=True): ValueError: log_target needs a target of 0 or more" in line


def test_classes_and_other_values_are_refused(tuning_of):
    with pytest.raises(UserError, match="log_target is 'log2'"):
        tuning_of(prices(), ridge(grid={"log_target": ["log2"]}))
    steps = {"clf": {"_target_": "sklearn.linear_model.RidgeClassifier"}}
    with pytest.raises(UserError, match="classes have no logarithm"):
        tuning_of(table(), ridge(steps=steps, log_target=True))
    assert tuning_of(table(), ridge(steps=steps, regression={"log_target": True})).plan.values == [
        {}
    ]


@pytest.mark.parametrize(
    ("change", "offered"),
    [(lambda y: y, True), (lambda y: y - 1, False), (lambda y: np.log(y) + 9, False)],
    ids=["skewed", "negative", "symmetric"],
)
def test_init_offers_it_for_a_skewed_positive_target(tmp_path, change, offered):
    prices().assign(y=lambda frame: change(frame["y"])).to_csv(
        file := tmp_path / "t.csv", index=False
    )
    found = survey(file, {"target": "y", "detect": False}, None)
    section = {"path": str(file), **found.data}
    lay_out(tmp_path / "new", section, found.schema, None, log_target=found.skewed)
    families = read_yaml(tmp_path / "new/params.yaml")["model"].values()
    axes = [family["regression"].get("grid", {}).get("log_target") for family in families]
    assert axes == [[False, True] if offered else None] * 2


@pytest.mark.parametrize("search", [{"strategy": "race"}, {"strategy": "optuna", "sample": 4}])
def test_other_strategies_stop_early_and_take_the_logarithm(tuning_of, search):
    clf = {"_target_": "lightgbm.LGBMRegressor", "early_stopping_rounds": 3, "n_jobs": 1}
    grid = {"log_target": [False, True], "clf__min_child_samples": [3, 9]}
    families = {"boosted": {"steps": {"clf": clf}, "grid": grid}}
    found = []
    for settings in ({}, search):
        tuning = tuning_of(prices(), families, search=settings)
        tried = tuning.run(tuning.config.compute).evaluation().candidates
        found.append({c.name: c.scores for c in tried if not c.stopped})
    assert found[1] and all(found[0][name] == scores for name, scores in found[1].items())
