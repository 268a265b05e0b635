"""Problems with real fits. Each function draws one from a random generator."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    ParameterGrid,
    StratifiedKFold,
    TimeSeriesSplit,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from benchmarks.study.trial import Problem, subset
from cvledger.core.predictions import Rows
from cvledger.engine.candidates import Candidate

CHECKOUT = Path(__file__).parents[2]
IMDB = CHECKOUT.parent / "shared/data/imdb_master.csv.gz"


def grid(base, **axes):
    return [Candidate(type(base).__name__, base, params) for params in ParameterGrid(axes)]


def classifiers():
    linear = grid(LinearDiscriminantAnalysis(solver="lsqr"), shrinkage=[0.01, 0.1, 0.5, 0.9])
    return linear + grid(KNeighborsClassifier(), n_neighbors=[1, 3, 5, 9, 15, 25])


def regressors():
    linear = grid(Ridge(), alpha=[0.1, 3, 30, 300])
    return linear + grid(KNeighborsRegressor(), n_neighbors=[1, 3, 5, 9, 15, 20])


def folds(rows):
    """Five folds of the kind that suits the rows, which are in random order or in time order."""
    if rows.unit is not None:
        splitter = GroupKFold(5)
    elif rows.time is not None:
        splitter = TimeSeriesSplit(5)
    else:
        splitter = StratifiedKFold(5) if rows.n_classes else KFold(5)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(splitter.split(rows.y, rows.y, rows.unit))


def _divided(X, rows, size, metric, candidates):
    old, new = slice(size), slice(size, None)
    return Problem(X[old], subset(rows, old), X[new], subset(rows, new), metric, candidates, folds)


@cache
def _credit():
    frame = pd.get_dummies(pd.read_csv(CHECKOUT / "data/raw/credit_data.csv").dropna(), dtype=float)
    bad = frame.pop("Status_bad").to_numpy().astype(int)
    frame = frame.drop(columns="Status_good")
    return (frame - frame.mean()) / frame.std(), bad


_digits = cache(lambda: load_digits(return_X_y=True))


def multiclass(random):
    """Handwritten digits: ten classes on 100 rows."""
    X, y = _digits()
    order = random.permutation(len(y))
    return _divided(X[order], Rows(y[order], 10), 100, "balanced_accuracy", classifiers())


def r2(random):
    """The price of the goods in the credit table, from 100 rows."""
    frame = _credit()[0]
    frame = frame.iloc[random.permutation(len(frame))]
    X, y = frame.drop(columns="Price").to_numpy(), frame["Price"].to_numpy()
    return _divided(X, Rows(y, 0), 100, "r2", regressors())


def rare_positives(random):
    """The credit table, thinned to 10% bad loans: 200 rows."""
    frame, bad = _credit()
    good, rest = (random.permutation(np.flatnonzero(bad == code)) for code in (0, 1))
    later = random.permutation(np.r_[good[180:], rest[20 : len(good) // 9]])
    order = np.r_[good[:180], rest[:20], later]
    return _divided(frame.to_numpy()[order], Rows(bad[order], 2), 200, "roc_auc", classifiers())


def copies(random):
    """100 rows of the credit table, each three times."""
    frame, bad = _credit()
    order = random.permutation(len(bad))
    order = np.r_[order[:200].repeat(3), order[200:]]
    rows = Rows(bad[order], 2, unit=order)
    return _divided(frame.to_numpy()[order], rows, 300, "accuracy", classifiers())


def weights(random):
    """300 rows of the credit table, each weighted by the square of its loan."""
    frame, bad = _credit()
    order = random.permutation(len(bad))
    amount = frame["Amount"].to_numpy()
    rows = Rows(bad[order], 2, weight=np.square(amount - amount.min() + 0.1)[order])
    candidates = grid(RidgeClassifier(), alpha=[1, 30, 300, 3000]) + grid(
        DecisionTreeClassifier(random_state=0), max_depth=[1, 2, 3, 4, 6, 9]
    )
    return _divided(frame.to_numpy()[order], rows, 300, "accuracy", candidates)


def groups(random):
    """30 groups of ten rows. A group shifts its rows' features and their chance of class 1."""
    unit = np.arange(500).repeat(10)
    X = random.normal(size=(500, 8))[unit] + random.normal(size=(len(unit), 8))
    merit = X[:, :3].sum(axis=1) / 2 + 1.5 * random.normal(size=500)[unit]
    y = (merit + random.normal(size=len(unit)) / 2 > 0).astype(int)
    return _divided(X, Rows(y, 2, unit=unit), 300, "accuracy", classifiers())


def time_series(random):
    """600 steps. Features and noise have an autocorrelation of 0.9 from one step to the next."""
    series = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], random.normal(size=(8100, 6)), axis=0)[100:]
    X, y = series[:, 1:], series[:, :4].sum(axis=1)
    rows = Rows(y, 0, time=np.arange(len(y), dtype=float))
    return _divided(X, rows, 600, "neg_root_mean_squared_error", regressors())


@cache
def _reviews():
    frame = pd.read_csv(IMDB, encoding="ISO-8859-1").query("label != 'unsup'")
    texts = frame["review"].to_numpy(dtype=object)
    words = CountVectorizer()
    counts = words.fit_transform(texts).tocsc()
    return texts, (frame["label"] == "pos").to_numpy().astype(int), counts, words.vocabulary_


def imdb(random):
    texts, y, counts, column = _reviews()
    old, new = np.split(random.permutation(len(y)), [500])
    steps = [("words", CountVectorizer(min_df=0.01)), ("clf", LogisticRegression(max_iter=1000))]
    candidates = grid(
        Pipeline(steps),
        words__max_df=[round(0.02 * step, 2) for step in range(1, 21)],
        clf__C=[0.01, 0.1, 1, 10, 100],
    )

    def apply(model):
        kept = [column[word] for word in model["words"].get_feature_names_out()]
        return model["clf"].predict(counts[:, kept])[new]

    rows, new_rows = Rows(y[old], 2), Rows(y[new], 2)
    return Problem(texts[old], rows, None, new_rows, "accuracy", candidates, folds, apply)


TABLES = {
    "ten classes, 100 rows": multiclass,
    "R², 100 rows": r2,
    "ROC AUC, 10% positives": rare_positives,
    "groups": groups,
    "copies": copies,
    "time series": time_series,
    "weights": weights,
}
