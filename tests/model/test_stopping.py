"""Early stopping: which rows a booster stops on, and that it is then the library's own fit."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor, Pool
from engine.plain import same
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from projects import table
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.preprocessing import TargetEncoder
from xgboost import XGBRegressor

from cvledger.core.errors import UserError
from cvledger.data.splitting.stopping import StoppingRows
from cvledger.data.table import Schema
from cvledger.engine import stopping
from cvledger.engine.boosters import stopping_size
from cvledger.engine.cache import FitCache
from cvledger.engine.executors import local
from cvledger.model.tuning import fit_winner

LIGHTGBM = {"_target_": "lightgbm.LGBMRegressor", "n_estimators": 300, "learning_rate": 0.3}
LIGHTGBM |= {"n_jobs": 1}
XGBOOST = {"_target_": "xgboost.XGBRegressor", "n_estimators": 300}
CATBOOST = {"_target_": "catboost.CatBoostRegressor", "iterations": 300, "learning_rate": 0.3}
HISTOGRAM = {"_target_": "sklearn.ensemble.HistGradientBoostingRegressor", "max_iter": 300}
STOPPING = LIGHTGBM | {"early_stopping_rounds": 3}


def numbers(rows=150):
    frame = table(rows, columns=2)
    random = np.random.default_rng(1)
    return frame.assign(y=frame["x0"] + random.normal(size=rows), w=random.uniform(1, 9, rows))


def family(clf, grid=None, **before):
    return {"boosted": {"steps": {**before, "clf": clf}, "grid": grid or {}}}


def run(tuning, **options):
    return tuning.run(tuning.config.compute, **options).result


def by_hand(model, X, y, w, fit, stop):
    """Fit as each library's manual shows, and return the model and its number of rounds."""
    if isinstance(model, LGBMRegressor):
        watch = {"eval_X": X.iloc[stop], "eval_y": y[stop], "eval_sample_weight": [w[stop]]}
    elif isinstance(model, XGBRegressor):
        watch = {"eval_set": [(X.iloc[stop], y[stop])], "sample_weight_eval_set": [w[stop]]}
    elif isinstance(model, CatBoostRegressor):
        watch = {"eval_set": Pool(X.iloc[stop], y[stop], weight=w[stop])}
        model.set_params(allow_writing_files=False)
    else:
        watch = {"X_val": X.iloc[stop], "y_val": y[stop], "sample_weight_val": w[stop]}
    model.fit(X.iloc[fit], y[fit], sample_weight=w[fit], **watch)
    names = "best_iteration", "best_iteration_", "n_iter_"
    return model, next(getattr(model, name) for name in names if hasattr(model, name))


@pytest.mark.parametrize(
    "clf",
    [
        STOPPING,
        LIGHTGBM | {"early_stopping_round": 3},
        XGBOOST | {"early_stopping_rounds": 3},
        CATBOOST | {"early_stopping_rounds": 3},
        CATBOOST | {"od_type": "Iter", "od_wait": 3},
        HISTOGRAM | {"early_stopping": True, "n_iter_no_change": 3},
    ],
)
def test_folds_and_refit_equal_the_librarys_own_fit(tuning_of, clf):
    tuning = tuning_of(numbers(), family(clf), data={"weight": "w"})
    train, (candidate,) = tuning.train, tuning.plan.candidates
    rows, made = StoppingRows.of(train, tuning.config), run(tuning).predictions

    def expected(given):
        parts = rows.split(given, 0.1)
        model, rounds = by_hand(candidate.build()[-1], train.X, train.y, train.weight, *parts)
        assert rounds < 100
        return model.predict(train.X)

    for fold, (fit, held) in enumerate(tuning.folds.splits):
        np.testing.assert_allclose(made.of(0)["label"][made.fold == fold], expected(fit)[held])
    refitted = fit_winner(candidate, train, tuning.config)
    np.testing.assert_allclose(refitted.predict(train.X), expected(np.arange(len(train))))


def samples(tuning):
    """Return what each fold's booster, and then the refit's, was fitted and stopped on."""
    with mock.patch.object(stopping, "fit_booster", wraps=stopping.fit_booster) as fitting:
        run(tuning)
        fit_winner(tuning.plan.candidates[0], tuning.train, tuning.config)
    return [call.args[1:] for call in fitting.call_args_list]


def watched(tuning):
    return [(fit.X.index, stop.X.index) for fit, stop in samples(tuning)]


@pytest.fixture
def in_process(monkeypatch):
    monkeypatch.setattr(local, "can_fork", lambda: False)


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("tie", ["group", "copies"])
def test_stopping_rows_are_whole_units_of_the_folds_training_rows(tuning_of, tie):
    frame = numbers().assign(who=np.arange(150) % 30)
    if tie == "copies":
        frame = frame.iloc[np.arange(150) % 30]
    data = {"group": "who"} if tie == "group" else {"copies": "all"}
    tuning = tuning_of(frame, family(STOPPING), data=data)
    given = [*(fit for fit, _ in tuning.folds.splits), range(150)]
    for (fit, stop), rows in zip(watched(tuning), given, strict=True):
        assert sorted([*fit, *stop]) == list(rows) and 10 <= len(stop) <= 15
        assert set(fit % 30).isdisjoint(stop % 30)


@pytest.mark.usefixtures("in_process")
def test_stopping_rows_are_the_latest_and_keep_the_gap(tuning_of):
    frame = numbers().assign(t=np.random.default_rng(0).permutation(150))
    data = {"time": "t", "drop": ["t"]}
    tuning = tuning_of(frame, family(STOPPING), data=data, cv={"gap": "4"})
    time = tuning.train.time
    given = [*(fit for fit, _ in tuning.folds.splits), np.arange(150)]
    for (fit, stop), rows in zip(watched(tuning), given, strict=True):
        assert time[stop].max() == time[rows].max()
        assert time[stop].min() - time[fit].max() == 5


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("nested", [False, True])
def test_a_target_encoder_does_not_see_the_stopping_rows(tuning_of, nested):
    frame = numbers().assign(shop=[f"s{n % 40}" for n in range(150)])[["shop", "y"]]
    encoder = {"_target_": "sklearn.preprocessing.TargetEncoder"}
    families = family(STOPPING, encode=encoder)
    if nested:
        steps = [["encode", encoder], ["clf", STOPPING]]
        inner = {"_target_": "sklearn.pipeline.Pipeline", "steps": steps}
        families = family(inner, features="passthrough")
    tuning = tuning_of(frame, families)
    rows, seen = StoppingRows.of(tuning.train, tuning.config), []
    original = TargetEncoder.fit_transform

    def noting(self, X, y, **options):
        seen.append(list(X.index))
        return original(self, X, y, **options)

    with mock.patch.object(TargetEncoder, "fit_transform", noting):
        assert run(tuning).errors == [None]
        fit_winner(tuning.plan.candidates[0], tuning.train, tuning.config)
    given = [*(fit for fit, _ in tuning.folds.splits), np.arange(150)]
    assert seen == [list(rows.split(part, 0.1)[0]) for part in given]


@pytest.mark.usefixtures("in_process")
def test_a_sampler_leaves_the_stopping_rows_alone(tuning_of):
    frame = table(200).assign(y=lambda frame: frame["x0"] > 0.8)
    sampler = {"_target_": "imblearn.over_sampling.RandomOverSampler"}
    clf = STOPPING | {"_target_": "lightgbm.LGBMClassifier"}
    tuning = tuning_of(frame, family(clf, sample=sampler))
    seen = samples(tuning)
    assert len(seen) == len(tuning.folds.splits) + 1
    assert all(fit.y.mean() == 0.5 and stop.y.mean() < 0.3 for fit, stop in seen)


@given(st.integers(0, 999), st.integers(2, 6), st.integers(1, 8), st.booleans())
def test_no_class_is_only_stopped_on(seed, classes, size, in_time):
    random = np.random.default_rng(seed)
    y = random.choice(classes, 80, p=(shares := 0.3 ** np.arange(classes)) / shares.sum())
    unit, time = np.arange(80) // size, np.arange(80.0) if in_time else None
    schema = Schema("y", "classification", list("abcdef"[:classes]), {}, {})
    fit, stop = StoppingRows(schema, y, unit, time, None, 0.1, seed).split(np.arange(80), 0.2)
    assert len(stop) and set(y[stop]) <= set(y[fit]) and set(fit).isdisjoint(stop)
    assert in_time or (set(y[fit]) == set(y) and set(unit[fit]).isdisjoint(unit[stop]))


@pytest.mark.parametrize("name", ["lightgbm.LGBM", "xgboost.XGB", "catboost.CatBoost"])
def test_a_fold_may_lack_a_class(tuning_of, name):
    frame = table(150)
    frame["y"] = np.where(frame["x0"] > 0, "c", "a")
    frame.loc[0, "y"] = "b"
    clf = {"_target_": f"{name}Classifier", "n_estimators": 20, "early_stopping_rounds": 3}
    tuning = tuning_of(frame, family(clf), search={"metric": "accuracy"})
    assert run(tuning).scores["accuracy"][0] > 0.9


def test_candidates_that_stop_and_others_share_a_search_and_a_cache(tuning_of, tmp_path):
    grid = {"clf__early_stopping_round": [0, 3], "clf__n_estimators": [20]}
    scale = {"_target_": "sklearn.preprocessing.StandardScaler"}
    tuning, cache = (
        tuning_of(numbers(), family(LIGHTGBM, grid, scale=scale)),
        FitCache(tmp_path, gb=1),
    )
    both, again = run(tuning, cache=cache), run(tuning, cache=cache)
    assert again.reused == 2 * len(tuning.folds.splits)
    np.testing.assert_equal(again.train_scores, both.train_scores)
    for number in (0, 1):
        alone = run(replace(tuning, plan=tuning.plan.take([number])))
        np.testing.assert_equal(alone.predictions.of(0), both.predictions.of(number))
    other = tuning_of(numbers(), family(LIGHTGBM, grid, scale=scale), search={"stopping_size": 0.3})
    changed = run(other, cache=cache).predictions.of(1)["label"]
    assert not np.allclose(changed, both.predictions.of(1)["label"])


@pytest.mark.parametrize(
    ("model", "rows", "setting", "size"),
    [
        (HistGradientBoostingRegressor(), 10_000, 0.2, None),
        (HistGradientBoostingRegressor(), 10_001, 0.2, 0.1),
        (HistGradientBoostingRegressor(early_stopping=True, validation_fraction=0.3), 99, 0.2, 0.3),
        (HistGradientBoostingRegressor(early_stopping=False), 10_001, 0.2, None),
        (LGBMRegressor(), 99, 0.2, None),
        (XGBRegressor(early_stopping_rounds=5), 99, 0.2, 0.2),
        # A project without the setting keeps the fits that it had.
        (HistGradientBoostingRegressor(early_stopping=True), 99, None, None),
        (CatBoostRegressor(od_wait=5), 99, None, None),
        (LGBMRegressor(early_stopping_rounds=5), 99, None, 0.1),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else None,
)
def test_who_gets_stopping_rows(model, rows, setting, size):
    assert stopping_size(model, rows, setting) == size


def test_searchcv_gives_no_stopping_rows_just_as_gridsearchcv():
    X, y = (frame := numbers()).drop(columns="y"), frame["y"]
    model = HistGradientBoostingRegressor(early_stopping=True, random_state=0)
    assert same(model, {"max_iter": [5, 30]}, X, y)
    assert same(XGBRegressor(early_stopping_rounds=3), {"max_depth": [2]}, X, y) is None


def test_rows_that_cannot_be_split_fail_by_name(tuning_of):
    frame = pd.DataFrame({"x": range(30), "y": np.arange(30) / 7, "who": ["a", "b"] * 15})
    tuning = tuning_of(frame, family(STOPPING), data={"group": "who"}, cv={"n_splits": 2})
    with pytest.raises(UserError, match=r"failed, boosted: .*cannot split 15 .* too few groups"):
        run(tuning)
