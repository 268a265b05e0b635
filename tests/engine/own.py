"""Estimators as users write them, well and badly. No Dask worker can import this file."""

import ctypes
import os
import time
import uuid
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.linear_model import LogisticRegression


def note(folder):
    """Leave a file named after this process."""
    if folder:
        (Path(folder) / f"{os.getpid()}-{uuid.uuid4().hex}").touch()


class Scale(TransformerMixin, BaseEstimator):
    def __init__(self, by=2.0, in_place=False, notes=None, seconds=0.0):
        self.by, self.in_place, self.notes, self.seconds = by, in_place, notes, seconds

    def fit(self, X, y=None):
        note(self.notes)
        time.sleep(self.seconds)
        self.fitted_ = True
        return self

    def transform(self, X):
        if not self.in_place:
            return X * self.by
        X *= self.by
        return X


class Noise(TransformerMixin, BaseEstimator):
    """Draws from NumPy's global generator, slowly enough for another thread to interfere."""

    def fit(self, X, y=None):
        time.sleep(0.005)
        self.mix_ = np.random.standard_normal((X.shape[1], 2))
        return self

    def transform(self, X):
        return X @ self.mix_


class Model(ClassifierMixin, BaseEstimator):
    """Logistic regression that first does what `act` says."""

    def __init__(self, C=1.0, act=None, notes=None, seconds=0.0):
        self.C, self.act, self.notes, self.seconds = C, act, notes, seconds

    def fit(self, X, y):
        note(self.notes)
        time.sleep(self.seconds)
        if self.act == "exit":
            os._exit(3)
        if self.act == "abort":
            os.kill(os.getpid(), 9)
        if self.act == "hang":
            ctypes.PyDLL(None).sleep(60)  # Holds the interpreter's lock, as compiled code may.
        if self.act == "overwrite":
            X[:, 0] = X[::-1, 1]
        self.model_ = LogisticRegression(C=self.C).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        if self.act == "mute":
            raise RuntimeError("no prediction")
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)
