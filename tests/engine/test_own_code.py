"""A stored fit counts only while the user's own code gives what it gave."""

import json
import os
import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial, wraps

import cloudpickle
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from engine.own import Model, Scale
from engine.plain import along, assert_equal, assert_same_result, calls, same, search, table
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectFromModel, SelectKBest, f_classif, mutual_info_classif
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from cvledger import SearchCV
from cvledger.engine import outputs
from cvledger.engine.cache import FitCache
from cvledger.engine.executors.cluster import pack
from cvledger.engine.job import Job
from cvledger.engine.traits import runs_own_code
from cvledger.metrics.metric import get_metric
from cvledger.model.features import table_features


def from_sqlite():
    with closing(sqlite3.connect("keep.db")) as database:
        return database.execute("select value from keep").fetchone()[0]


READERS = {
    "open": lambda: json.loads(open("keep.txt").read()),  # noqa: PTH123, SIM115
    "pandas": lambda: pd.read_csv("keep.txt", header=None).iloc[0, 0],
    "pyarrow": lambda: pq.read_table("keep.parquet")["value"][0].as_py(),
    "numpy": lambda: np.fromfile("keep.txt", sep=" ")[0],
    "sqlite": from_sqlite,
    "environment": lambda: os.environ["KEEP"],
    "program": lambda: subprocess.check_output(["cat", "keep.txt"]),
}


def read(source):
    return int(READERS[source]())


class Keep(TransformerMixin, BaseEstimator):
    """Keeps the one column whose number it reads from somewhere."""

    def __init__(self, source="environment"):
        self.source = source

    def fit(self, X, y=None):
        self.column_ = read(self.source)
        return self

    def transform(self, X):
        return X[:, [self.column_]]


class Keeping(Model):
    def fit(self, X, y):
        return super().fit(X * (np.arange(4) == read("environment")), y)


@pytest.fixture
def keep(tmp_path, monkeypatch):
    """Return a function that makes every source name this column."""
    monkeypatch.chdir(tmp_path)

    def keep(column):
        (tmp_path / "keep.txt").write_text(str(column))
        monkeypatch.setenv("KEEP", str(column))
        pd.DataFrame({"value": [column]}).to_parquet("keep.parquet")
        with closing(sqlite3.connect("keep.db")) as database:
            pd.DataFrame({"value": [column]}).to_sql("keep", database, if_exists="replace")

    keep(0)
    return keep


@pytest.fixture
def cache(tmp_path):
    return FitCache(tmp_path / "fits", gb=0.1)


def keeping(source="environment", last=None):
    steps = [("before", StandardScaler()), ("keep", Keep(source)), ("after", StandardScaler())]
    return Pipeline([*steps, ("clf", LogisticRegression() if last is None else last)])


@pytest.mark.parametrize("source", READERS)
def test_whatever_a_step_reads_an_edit_fits_anew(source, keep, cache):
    first, again = (search(keeping(source), [{}], cache=cache) for _ in range(2))
    assert (first.errors, first.reused, again.reused) == ([None], 0, 3)
    assert_same_result(again, first)
    keep(1)
    edited = search(keeping(source), [{}], cache=cache)
    assert edited.reused == 0
    assert_same_result(edited, search(keeping(source), [{}]))
    assert edited.scores["accuracy"] < first.scores["accuracy"] - 0.1


def test_a_wider_grid_behind_an_own_step_fits_that_step_and_what_is_new(keep, tmp_path):
    def fitted(sizes, **options):
        model = keeping(last=RandomForestClassifier(random_state=0))
        grid = {"clf__n_estimators": sizes, "clf__max_depth": [1, 2]}
        return SearchCV(model, grid, cv=2, refit=False, **options).fit(*table())

    fitted([2, 4], cache=tmp_path / "fits")
    with calls(RandomForestClassifier) as forests:
        wider = fitted([2, 3, 4], cache=tmp_path / "fits")
    assert (wider.n_reused_, [forest.n_estimators for forest in forests]) == (8, [3] * 4)
    assert_equal(wider, fitted([2, 3, 4]))
    keep(1)
    assert_equal(fitted([2, 3, 4], cache=tmp_path / "fits"), fitted([2, 3, 4]))


def correct_one_row(X):
    return np.where(table()[0][0, 0] == X, read("environment"), X)


def test_an_edit_that_shows_in_one_fold_alone_refits_that_fold(keep, cache):
    model = make_pipeline(FunctionTransformer(correct_one_row), LogisticRegression())
    rows = np.arange(60).reshape(3, 2, 10)[::-1]

    class Apart:
        def split(self, X, y):
            return map(tuple, rows)

    search(model, [{}], cv=Apart(), cache=cache)
    keep(3)
    edited = search(model, [{}], cv=Apart(), cache=cache)
    assert (edited.reused, edited.fitted) == (2, 1)
    assert_same_result(edited, search(model, [{}], cv=Apart()))


@pytest.mark.parametrize(
    "model",
    [Keeping(), make_pipeline(StandardScaler(), Keeping()), CalibratedClassifierCV(Keeping())],
)
def test_a_fit_that_ends_in_own_code_is_not_stored(model, keep, cache):
    assert search(model, [{}], cache=cache).errors == [None]
    assert not list(cache.folder.glob("*"))


def test_library_steps_that_read_files(tmp_path, cache):
    names = [tmp_path / f"{row}.txt" for row in range(12)]
    y = np.arange(12) % 2
    model = make_pipeline(CountVectorizer(input="filename"), LogisticRegression())
    found = []
    for words in (["good", "bad"], ["good", "bad"], ["same", "same"]):
        for name, label in zip(names, y, strict=True):
            name.write_text(words[label])
        result = search(model, [{}], list(map(str, names)), y, cache=cache)
        found.append((result.reused, result.scores["accuracy"][0]))
    assert found == [(0, 1), (3, 1), (0, 0.5)]


def test_frozen_models_with_equal_settings_are_told_apart(cache):
    X, y = table()
    frozen = [FrozenEstimator(SelectKBest(k=1).fit(X, X[:, at] > 0)) for at in (0, 1)]
    model = Pipeline([("pick", frozen[0]), ("clf", LogisticRegression())])
    same(model, {"pick": frozen}, X, y, scoring="neg_log_loss")
    search(model, [{}], cache=cache)
    other = along("pick", frozen[1:])
    assert_same_result(search(model, other, cache=cache), search(model, other))


def test_a_fit_parameter_that_names_a_file(tmp_path):
    X, y = table()
    model, start = (
        LGBMClassifier(n_estimators=2, min_child_samples=3, verbose=-1),
        tmp_path / "start",
    )
    options = {"param_grid": {"n_jobs": [1]}, "cv": 2, "scoring": "neg_log_loss", "refit": False}
    for labels in (y, 1 - y):
        model.fit(X, labels).booster_.save_model(start)
        found = SearchCV(model, cache=tmp_path / "fits", **options).fit(X, y, init_model=str(start))
        assert_equal(found, GridSearchCV(model, **options).fit(X, y, init_model=str(start)))


def hits_of_one_class(y, predicted):
    return np.mean((y == predicted) & (y == read("environment")))


def test_an_own_metric_scores_stored_predictions_again(keep, cache, monkeypatch):
    monkeypatch.setattr(outputs, "_KEPT_TRAIN_CELLS", 0)
    options = {"metrics": [make_scorer(hits_of_one_class)]}
    search(LogisticRegression(), [{}], cache=cache, **options)
    keep(1)
    edited = search(LogisticRegression(), [{}], cache=cache, **options)
    assert edited.reused == 3
    assert_same_result(edited, search(LogisticRegression(), [{}], **options))


@pytest.mark.parametrize(
    ("scoring", "reused"),
    [
        (make_scorer(hits_of_one_class), 4),
        ({"own": make_scorer(hits_of_one_class), "auc": "roc_auc"}, 4),
        (lambda model, X, y: hits_of_one_class(y, model.predict(X)), 0),
    ],
)
def test_searchcv_takes_no_stored_score_of_an_own_scorer(scoring, reused, keep, tmp_path):
    options = {"cv": 2, "scoring": scoring, "refit": False, "return_train_score": True}
    arguments = LogisticRegression(), {"C": [0.01, 1]}
    ours = SearchCV(*arguments, cache=tmp_path / "fits", **options).fit(*table())
    keep(1)
    assert ours.fit(*table()).n_reused_ == reused
    assert_equal(ours, GridSearchCV(*arguments, **options).fit(*table()))


class Lazy:
    def __float__(self):
        return float(read("environment"))


def test_rows_that_hold_own_objects_match_nothing(keep, cache):
    X, y = table()
    X = X.astype(object)
    X[0, 0] = Lazy()
    results = [search(LogisticRegression(), [{}], X, y, cache=cache) for _ in range(2)]
    assert (results[1].errors, results[1].reused) == ([None], 0)


def test_what_counts_as_own_code():
    fitted = LogisticRegression().fit(*table())
    kinds = {"a": "number", "b": "category", "c": "date", "d": "text"}
    libraries = [
        fitted,
        table_features(kinds),
        table_features(kinds, is_first=False),
        make_column_transformer((OneHotEncoder(dtype=np.int8), make_column_selector("^a"))),
        make_sampling_pipeline(SMOTE(), LGBMClassifier()),
        SelectKBest(partial(mutual_info_classif, random_state=np.random.RandomState(0))),
        FunctionTransformer(np.log1p),
        CalibratedClassifierCV(GaussianProcessClassifier(2 * RBF()), cv=KFold(3)),
        CountVectorizer(token_pattern="a" * 5000, stop_words=["pyproject.toml"]),
        *(get_metric(name, n_classes=2) for name in ("roc_auc", "f1", "neg_log_loss")),
    ]
    own = [
        make_pipeline(Scale(), LogisticRegression()),
        SelectFromModel(Model()),
        FrozenEstimator(fitted),
        FunctionTransformer(fitted.predict_proba),
        FunctionTransformer(lambda X: X),
        FunctionTransformer(partial(pd.read_csv, header=None)),
        FunctionTransformer(np.load),
        FunctionTransformer(np.vectorize(read)),
        FunctionTransformer(np.frompyfunc(read, 1, 1)),
        SelectKBest(wraps(f_classif)(lambda X, y: X[0])),
        LGBMClassifier(forcedsplits_filename=__file__),
        [CountVectorizer(), {"words__input": "filename"}],
        get_metric(make_scorer(hits_of_one_class), n_classes=2),
    ]
    assert [one for one in libraries if runs_own_code(one)] == []
    assert [one for one in own if not runs_own_code(one)] == []


def test_wrappers_of_one_library_function_are_told_apart():
    def preferring(column):
        return wraps(f_classif)(lambda X, y: np.arange(4) == column)

    model = make_pipeline(SelectKBest(k=1), LogisticRegression())
    grid = {"selectkbest__score_func": [preferring(0), preferring(1)]}
    same(model, grid, *table(), scoring="neg_log_loss")


def test_a_cluster_gets_the_own_modules_that_a_notebooks_function_uses(tmp_path, monkeypatch):
    (tmp_path / "shifts.py").write_text("def shift(X):\n    return X + 2\n")
    monkeypatch.syspath_prepend(tmp_path)
    cell = {"__name__": "__main__"}
    exec("import shifts\ndef step(X): return shifts.shift(X)", cell)
    packed = pack(Job(None, None, [], cell["step"]), [])
    (tmp_path / "shifts.py").unlink()
    del sys.modules["shifts"]
    assert pickle.loads(packed)[0].scorer(1) == 3
    assert not cloudpickle.list_registry_pickle_by_value()
