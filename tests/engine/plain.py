"""The plain path, which every shortcut must equal, and tables to try them on."""

import warnings
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV, KFold

from cvledger import SearchCV
from cvledger.engine.candidates import Candidate
from cvledger.engine.evaluator import Evaluator
from cvledger.metrics.metric import get_metric

seeds = st.integers(0, 10_000)


def table(seed=0, rows=60, columns=4, classes=2):
    """With no classes, the target is a number."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, columns))
    signal = X[:, 0] + random.standard_normal(rows)
    return X, signal.argsort().argsort() * classes // rows if classes else signal


def assert_equal(ours, plain):
    assert list(ours.cv_results_) == list(plain.cv_results_)
    for key, values in plain.cv_results_.items():
        if key.startswith("split"):
            np.testing.assert_allclose(
                ours.cv_results_[key], values, rtol=0, atol=1e-9, err_msg=key
            )
    assert getattr(ours, "best_index_", None) == getattr(plain, "best_index_", None)


def same(estimator, grid, X, y, params=None, **options):
    """Check SearchCV against GridSearchCV, and return it. If one raises, so must the other."""
    options = {"cv": 2, "refit": False, "return_train_score": True} | options
    ours, plain = SearchCV(estimator, grid, **options), GridSearchCV(estimator, grid, **options)
    with warnings.catch_warnings(action="ignore"):
        try:
            plain.set_params(n_jobs=None).fit(X, y, **params or {})
        except ValueError as error:
            if "fits failed" not in str(error):
                raise
            with pytest.raises(ValueError, match="fits failed"):
                ours.fit(X, y, **params or {})
            return None
        assert_equal(ours.fit(X, y, **params or {}), plain)
    return ours


@contextmanager
def calls(owner, name="fit"):
    """Yield a list that gets an entry for each call of a library's method in this process."""
    original, seen = getattr(owner, name), []

    def counting(self, *arguments, **options):
        seen.append(self)
        return original(self, *arguments, **options)

    with mock.patch.object(owner, name, counting):
        yield seen


def fits(owner, estimator, grid, X, y, params=None):
    """Return how often a search on two folds calls `owner.fit`."""
    with calls(owner) as seen:
        SearchCV(estimator, grid, cv=2, refit=False).fit(X, y, **params or {})
    return len(seen)


def evaluator(X=None, y=None, metrics=("accuracy",), n_classes=2, cv=3, **options):
    if X is None:
        X, y = table()
    return Evaluator(
        X,
        y,
        list((KFold(cv) if isinstance(cv, int) else cv).split(X, y)),
        [get_metric(metric, n_classes=n_classes) for metric in metrics],
        n_classes=n_classes,
        **{"n_jobs": 1} | options,
    )


def search(base, points, *arguments, progress=None, **options):
    """Run a new Evaluator. `points` are the candidates' parameters."""
    candidates = [Candidate("family", base, point) for point in points]
    return evaluator(*arguments, **options).run(candidates, progress)


def assert_same_result(found, expected):
    np.testing.assert_equal(found.predictions.outputs, expected.predictions.outputs)
    for part in ("errors", "fold_scores", "train_scores", "warnings"):
        np.testing.assert_equal(getattr(found, part), getattr(expected, part))


def along(name, values):
    return [{name: value} for value in values]
