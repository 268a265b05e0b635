"""Quick models whose quality is known."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class Column(ClassifierMixin, BaseEstimator):
    """Ranks by one column, plus `noise` times the last. It fails on the row with `x1 == trap`."""

    def __init__(self, column=0, noise=0.0, trap=None):
        self.column, self.noise, self.trap = column, noise, trap

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        X = np.asarray(X)
        if self.trap in X[:, 1].tolist():
            raise ValueError("trapped")
        positive = 1 / (1 + np.exp(-X[:, self.column] - self.noise * X[:, -1]))
        return np.column_stack([1 - positive, positive])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def run(tuning, cache=None, **options):
    return tuning.run(tuning.config.compute, cache, **options)


def folds_done(tuned):
    return tuned.result.predictions.scored.sum(axis=1).tolist()
