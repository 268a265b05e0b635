import numpy as np
import pandas as pd
import pytest
from engine.own import Model, Noise, Scale
from engine.plain import fits, same, seeds, table
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline as SamplingPipeline
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier


def clip_in_place(X):
    return np.clip(X - 0.1, -1, 1, out=X)


STEPS = [
    "passthrough",
    FunctionTransformer(),
    FunctionTransformer(clip_in_place),
    PCA(3),
    PCA(3, copy=False),
    Scale(),
    Scale(in_place=True),
    SelectKBest(k=3),
    StandardScaler(),
    StandardScaler(copy=False),
    make_pipeline(Scale(in_place=True), StandardScaler()),
]
steps = st.lists(st.sampled_from(STEPS), min_size=1, max_size=2)


@settings(max_examples=20)
@given(
    steps, steps, st.sampled_from([LogisticRegression(), Model(), Model(act="overwrite")]), seeds
)
def test_any_steps_even_those_that_change_their_input(firsts, seconds, last, seed):
    X, y = table(seed)
    pipeline = Pipeline([("first", Scale()), ("second", Scale()), ("clf", last)])
    grid = {"first": firsts, "second": seconds, "clf__C": [0.1, 1]}
    same(pipeline, grid, X, y, scoring="neg_log_loss")
    assert np.array_equal(X, table(seed)[0])


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (StandardScaler(), 2),
        (Scale(), 2),
        (PCA(2), 2),
        (PCA(2, svd_solver="randomized"), 6),
        (Noise(), 6),
    ],
)
def test_a_step_is_fitted_once_a_fold_unless_it_draws_without_a_seed(step, expected):
    pipeline = Pipeline([("step", step), ("clf", LogisticRegression())])
    owner = type(step)
    if owner is PCA:
        pipeline.steps.insert(1, ("after", StandardScaler()))
        owner = StandardScaler
    assert fits(owner, pipeline, {"clf__C": [1, 2, 3]}, *table()) == expected


def test_steps_that_give_one_table_share_the_last_fit():
    pipeline = Pipeline([("scale", StandardScaler()), ("clf", LogisticRegression())])
    grid = {"scale": ["passthrough", FunctionTransformer(), StandardScaler()]}
    assert fits(LogisticRegression, pipeline, grid, *table()) == 4


def test_a_target_encoder_transforms_its_training_rows_otherwise():
    X, y = table()
    encoder = TargetEncoder(cv=KFold(3))
    pipeline = Pipeline([("encode", encoder), ("clf", LogisticRegression())])
    assert same(pipeline, {"clf__C": [1, 10]}, np.rint(2 * X), y, scoring="neg_log_loss")


@pytest.mark.parametrize("sampler", [SMOTE(random_state=0), RandomUnderSampler(random_state=0)])
def test_samplers_touch_only_the_training_rows(sampler):
    X, y = table(rows=120, classes=4)
    model = LGBMClassifier(min_child_samples=3, verbose=-1, n_jobs=1)
    pipeline = SamplingPipeline([("scale", StandardScaler()), ("even", sampler), ("clf", model)])
    grid = {"even__sampling_strategy": [0.6, 1.0], "clf__n_estimators": [2, 5]}
    assert same(pipeline, grid, X, y == 3, scoring=["f1", "roc_auc"])
    assert fits(LGBMClassifier, pipeline, grid, X, y == 3) == 4


def test_frames_with_categories_reach_lightgbm_as_they_are():
    X, y = table(rows=120)
    frame = pd.DataFrame({"x": X[:, 1], "band": pd.cut(X[:, 0], 4, labels=list("abcd"))})
    columns = make_column_transformer((StandardScaler(), ["x"]), remainder="passthrough")
    model = LGBMClassifier(min_child_samples=3, min_data_per_group=2, verbose=-1, n_jobs=1)
    pipeline = Pipeline([("columns", columns.set_output(transform="pandas")), ("clf", model)])
    assert same(pipeline, {"clf__n_estimators": [2, 5]}, frame, y, scoring="neg_log_loss")


class Flipping(Pipeline):
    def predict(self, X):
        return 1 - super().predict(X)


def test_a_subclass_of_pipeline_is_fitted_whole():
    same(Flipping([("scale", Scale()), ("clf", SVC())]), {"clf__C": [1, 2]}, *table())


def test_a_step_that_fails_takes_only_its_candidates():
    pipeline = Pipeline([("pca", PCA()), ("clf", SVC())])
    found = same(pipeline, {"pca__n_components": [2, 99], "clf__C": [1, 2]}, *table())
    assert np.isnan(found.cv_results_["mean_test_score"]).tolist() == [False, True, False, True]


def test_families_as_values_of_a_step():
    pipeline = Pipeline([("scale", StandardScaler()), ("clf", SVC())])
    grid = [
        {"clf": [SVC(), LogisticRegression()], "clf__C": [0.1, 1]},
        {"clf": [DecisionTreeClassifier(random_state=0)], "scale": [None]},
    ]
    assert same(pipeline, grid, *table(), scoring="roc_auc")


def test_weights_for_each_step():
    weight = 1.0 + np.arange(60) % 4
    pipeline = Pipeline([("scale", StandardScaler()), ("clf", LogisticRegression())])
    params = {"scale__sample_weight": weight**2, "clf__sample_weight": weight}
    assert same(pipeline, {"clf__C": [0.1, 1]}, *table(), params, scoring="neg_log_loss")
