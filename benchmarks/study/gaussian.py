"""Two normal classes and a linear model: real fits, quick, and with a true score that is known.

A candidate is a row of emphases, one a column. Its fit takes the two classes' means, and its
log-odds are those of the nearer mean with each column scaled by its emphasis.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtri
from sklearn.model_selection import StratifiedKFold

from cvledger.core.predictions import OutOfFold, Rows

POPULATION = 4000


def subsets(random, candidates, columns=range(100), *, width=100):
    """Candidates that each use ten of `columns`, picked at random."""
    chosen = random.permuted(np.tile(columns, (candidates, 1)), axis=1)[:, :10]
    return np.eye(width)[chosen].sum(axis=1)


def output(metric, proba, threshold=0.5):
    return (proba >= threshold).astype(np.int8) if metric.needs == "label" else proba


@dataclass(frozen=True)
class Sample:
    """`signal` is the distance between the classes' means, column by column."""

    X: np.ndarray
    rows: Rows
    signal: np.ndarray

    @classmethod
    def draw(cls, random, n, signal, *, positives=0.5, weighted=False):
        y = random.permutation(np.arange(n) < round(n * positives)).astype(int)
        X = random.normal(size=(n, len(signal))) + np.outer(y, signal)
        weight = random.lognormal(size=n) if weighted else None
        return cls(X, Rows(y, 2, weight=weight), signal)

    def _fit(self, candidates, train):
        X, y = self.X[train], self.rows.y[train]
        negative, positive = (X[y == code].mean(axis=0) for code in (0, 1))
        slopes = candidates * (positive - negative)
        return slopes, (logit(y.mean()) - slopes @ (negative + positive) / 2)[:, None]

    def probabilities(self, candidates, splitter=None):
        """Return the candidates' out-of-fold probabilities: by default from five folds."""
        splits = list((splitter or StratifiedKFold(5)).split(self.X, self.rows.y))
        odds = []
        for train, held in splits:
            slopes, offsets = self._fit(candidates, train)
            odds.append(slopes @ self.X[held].T + offsets)
        fold = np.arange(len(splits)).repeat([len(held) for _, held in splits])
        return OutOfFold(np.concatenate([held for _, held in splits]), fold, expit(np.hstack(odds)))

    def tries(self, metric, candidates, splitter=None):
        tries = self.probabilities(candidates, splitter)
        return OutOfFold(tries.row, tries.fold, output(metric, tries.values))

    def truth(self, metric, candidates, threshold=0.5):
        """Refit each candidate on all rows, and score it on even quantiles of the two classes."""
        slopes, offsets = self._fit(np.atleast_2d(candidates), slice(None))
        positives = round(POPULATION * self.rows.y.mean())
        sizes = [POPULATION - positives, positives]
        y = np.repeat([0, 1], sizes)
        noise = ndtri(np.concatenate([(np.arange(size) + 0.5) / size for size in sizes]))
        odds = np.outer(np.linalg.norm(slopes, axis=1), noise) + np.outer(slopes @ self.signal, y)
        return metric.many(y, output(metric, expit(odds + offsets), threshold))
