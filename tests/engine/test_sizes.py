import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from engine.plain import calls, fits, same, seeds, table
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping
from sklearn import ensemble
from sklearn.compose import TransformedTargetRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from cvledger import SearchCV

sizes = st.lists(st.integers(1, 7), min_size=2, max_size=3)
tasks = st.sampled_from([0, 2, 3])
QUIET_CATBOOST = {"verbose": False, "allow_writing_files": False, "thread_count": 1, "depth": 2}


def some(**choices):
    optional = {name: st.sampled_from(values) for name, values in choices.items()}
    return st.fixed_dictionaries({}, optional=optional)


def check(model, name, values, seed, classes, params=None):
    scoring = ["accuracy", "neg_log_loss", "roc_auc_ovr"] if classes else ["r2", "neg_max_error"]
    X, y = table(seed, classes=classes)
    same(model, {name: values}, X, y, params, scoring=scoring)


def make(family, classes, **options):
    return getattr(ensemble, family + ("Classifier" if classes else "Regressor"))(**options)


@settings(max_examples=12)
@given(
    st.sampled_from(["RandomForest", "ExtraTrees"]),
    some(bootstrap=[True], max_samples=[0.6], oob_score=[True], warm_start=[True], max_depth=[1]),
    sizes,
    seeds,
    tasks,
    st.booleans(),
)
def test_forests(family, options, values, seed, classes, weighted):
    params = {"sample_weight": 1.0 + np.arange(60) % 3} if weighted else None
    model = make(family, classes, random_state=seed, **options)
    check(model, "n_estimators", values, seed, classes, params)


@settings(max_examples=12)
@given(
    some(subsample=[0.6], n_iter_no_change=[1, 2], max_features=[1], init=["zero"]),
    sizes,
    seeds,
    tasks,
)
def test_gradient_boosting(options, values, seed, classes):
    model = make("GradientBoosting", classes, random_state=seed, learning_rate=0.7, **options)
    check(model, "n_estimators", values, seed, classes)


@settings(max_examples=12)
@given(some(early_stopping=[True], max_features=[0.5], scoring=[None]), sizes, seeds, tasks)
def test_histogram_boosting(options, values, seed, classes):
    options |= {"min_samples_leaf": 5, "n_iter_no_change": 1, "learning_rate": 0.7}
    model = make("HistGradientBoosting", classes, random_state=seed, **options)
    check(model, "max_iter", values, seed, classes)


@settings(max_examples=8)
@given(some(learning_rate=[0.1, 3.0]), sizes, seeds, tasks)
def test_adaboost(options, values, seed, classes):
    model = make("AdaBoost", classes, random_state=seed, **options)
    check(model, "n_estimators", values, seed, classes)


@given(
    some(
        boosting_type=["dart", "gbdt"],
        num_iterations=[3],
        colsample_bytree=[0.3],
        min_split_gain=[2.0],
        random_state=[1],
        subsample=[0.7],
    ),
    sizes,
    seeds,
    tasks,
)
def test_lightgbm(options, values, seed, classes):
    options |= {"min_child_samples": 3, "subsample_freq": 1, "verbose": -1, "n_jobs": 1}
    model = (LGBMClassifier if classes else LGBMRegressor)(**options)
    check(model, "n_estimators", values, seed, classes)


@settings(max_examples=12)
@given(
    some(
        subsample=[0.6],
        colsample_bynode=[0.5],
        booster=["gbtree", "dart"],
        num_parallel_tree=[2],
        random_state=[3],
    ),
    sizes,
    seeds,
    tasks,
)
def test_xgboost(options, values, seed, classes):
    model = (XGBClassifier if classes else XGBRegressor)(**options, n_jobs=1)
    check(model, "n_estimators", values, seed, classes)


@settings(max_examples=12)
@given(
    some(
        learning_rate=[0.3, None],
        rsm=[0.5],
        random_strength=[5],
        random_seed=[3],
        model_shrink_rate=[0.1],
    ),
    st.sampled_from(["iterations", "n_estimators"]),
    sizes,
    seeds,
    tasks,
)
def test_catboost(options, name, values, seed, classes):
    kind = CatBoostClassifier if classes else CatBoostRegressor
    check(kind(**{"learning_rate": 0.1} | options | QUIET_CATBOOST), name, values, seed, classes)


@pytest.mark.parametrize(
    ("model", "count"),
    [
        (CatBoostClassifier(learning_rate=0.05, cat_features=("a", "b"), **QUIET_CATBOOST), 4),
        (XGBClassifier(enable_categorical=True, max_depth=2, n_jobs=1), 2),
    ],
    ids=["catboost", "xgboost"],
)
def test_with_categories_and_where_catboost_changes_its_defaults(model, count):
    X, y = table(columns=3)
    X = pd.DataFrame(X, columns=list("abc"))
    X[["a", "b"]] = (X[["a", "b"]] * 2).astype(int).astype("category")
    grid = {"n_estimators": [5, 199, 200, 210]}
    assert same(model, grid, X, y, scoring="neg_log_loss")
    with calls(type(model), "_fit" if isinstance(model, CatBoostClassifier) else "fit") as seen:
        SearchCV(model, grid, cv=2, refit=False, scoring="neg_log_loss").fit(X, y)
    assert len(seen) == count


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (ensemble.HistGradientBoostingRegressor(min_samples_leaf=3, random_state=0), "max_iter"),
        (ensemble.GradientBoostingRegressor(random_state=0), "n_estimators"),
        (ensemble.RandomForestRegressor(random_state=0), "n_estimators"),
        (ensemble.AdaBoostRegressor(random_state=0), "n_estimators"),
        (KNeighborsRegressor(), "n_neighbors"),
        (LGBMRegressor(min_child_samples=3, verbose=-1, n_jobs=1), "n_estimators"),
        (XGBRegressor(n_jobs=1), "n_estimators"),
        (CatBoostRegressor(learning_rate=0.3, **QUIET_CATBOOST), "iterations"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_behind_a_transformed_target(model, name):
    X, y = table(classes=0)
    logged = TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp)
    grid = {f"regressor__{name}": [1, 2, 4]}
    assert same(logged, grid, X, np.exp(y))
    assert fits(TransformedTargetRegressor, logged, grid, X, np.exp(y)) == 2


def test_lightgbm_rounds_that_leave_no_tree():
    X, y = table(classes=0)
    X[:, 1:] = np.random.default_rng(1).random((60, 3))
    model = LGBMRegressor(
        colsample_bytree=0.25, min_split_gain=6.0, min_child_samples=5, verbose=-1, n_jobs=1
    )
    assert 1 < model.set_params(n_estimators=12).fit(X[:30], y[:30]).n_iter_ < 12
    same(model, {"n_estimators": [2, 4, 12]}, X, y)


def test_lightgbm_with_an_early_stopping_callback():
    X, y = table()
    model = LGBMClassifier(min_child_samples=3, learning_rate=0.5, verbose=-1, n_jobs=1)
    params = {"eval_set": [table(1, rows=30)], "callbacks": [early_stopping(2, verbose=False)]}
    same(model, {"n_estimators": [1, 3, 30]}, X, y, params, scoring="neg_log_loss")


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (ensemble.RandomForestClassifier(random_state=0), "n_estimators"),
        (ensemble.GradientBoostingClassifier(random_state=0), "n_estimators"),
        (ensemble.HistGradientBoostingClassifier(random_state=0), "max_iter"),
        (ensemble.AdaBoostClassifier(random_state=0), "n_estimators"),
        (LGBMClassifier(min_child_samples=3, verbose=-1, n_jobs=1), "n_estimators"),
    ],
)
def test_one_fit_a_fold_serves_all_values(model, name):
    pipeline = make_pipeline(StandardScaler(), model)
    grid = {f"{pipeline.steps[-1][0]}__{name}": [1, 2, 4]}
    assert fits(type(model), pipeline, grid, *table()) == 2


class Shrinking(ensemble.GradientBoostingRegressor):
    def fit(self, X, y):
        self.learning_rate = 1 / self.n_estimators
        return super().fit(X, y)


def test_a_subclass_is_fitted_for_each_value():
    same(Shrinking(random_state=0), {"n_estimators": [1, 2, 4]}, *table(classes=0))


def test_a_monitor_that_goes_by_the_number_of_rounds():
    params = {"monitor": lambda done, model, _: done + 1 >= model.n_estimators // 2}
    model = ensemble.GradientBoostingRegressor(random_state=0)
    same(model, {"n_estimators": [2, 4, 8]}, *table(classes=0), params)


def test_an_unseeded_forest_is_drawn_afresh_for_each_value():
    forest = ensemble.RandomForestClassifier
    assert fits(forest, forest(), {"n_estimators": [1, 2]}, *table()) == 4


def test_invalid_values_fail_alone():
    model = ensemble.RandomForestClassifier(random_state=0)
    found = same(model, {"n_estimators": [2, 0, 2.5, 3]}, *table())
    assert np.isnan(found.cv_results_["mean_test_score"]).tolist() == [False, True, True, False]


def test_a_forest_with_several_outputs():
    X, y = table()
    model = ensemble.RandomForestClassifier(random_state=0)
    same(model, {"n_estimators": [1, 3]}, X, np.column_stack([y, X[:, 1] > 0]))
