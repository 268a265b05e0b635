"""Plain models, fitted honestly on the project's folds, to hold a try against."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import OneHotEncoder

from cvledger.data.table import Table
from cvledger.engine.executors.worker import limit_libraries
from cvledger.model.features import table_features

Split = tuple[np.ndarray, np.ndarray]

_MOST_ROWS = 30_000  # That references are fitted on.
_MOST_KERNEL_ROWS = 3_000
_MOST_CELLS = 20_000_000  # Of a dense matrix of features.
_MOST_FITS = 10
_MANY_LEVELS = 100


class References:
    """Iterates over out-of-fold outputs for `sample`, fitting each model when it is first asked."""

    def __init__(self, train: Table, splits: Sequence[Split]) -> None:
        self._train, self._splits = train, splits
        self._fitted: list[np.ndarray] = []

    @property
    def outmatched(self) -> bool:
        """Whether honest models have far more to go on: pretraining on text, or more rows."""
        has_text = "text" in self._train.schema.features.values()
        return has_text or len(self._train) > 3 * len(self._sampled)

    @cached_property
    def _sampled(self) -> np.ndarray:
        rows = len(self._train)
        return np.random.default_rng(0).choice(rows, min(rows, _MOST_ROWS), replace=False)

    @cached_property
    def sample(self) -> Table:
        return self._train.take(self._sampled)

    @cached_property
    def _folds(self) -> list[Split]:
        """The first fold that validates each row, as indices into the sample; many are merged."""
        unseen, chosen = np.ones(len(self._train), bool), []
        for number, (_, held) in enumerate(self._splits):
            if len(held := held[unseen[held]]):
                chosen.append((number, held))
                unseen[held] = False
            if not unseen.any():
                break
        folds, step = [], -(-len(chosen) // _MOST_FITS)
        for start in range(0, len(chosen), step):
            held = np.concatenate([rows for _, rows in chosen[start : start + step]])
            validates = np.isin(self._sampled, held)
            fits = np.isin(self._sampled, self._splits[chosen[start][0]][0]) & ~validates
            if validates.any() and len(np.unique(self.sample.y[fits])) > 1:
                folds.append((np.flatnonzero(fits), np.flatnonzero(validates)))
        return folds

    @cached_property
    def place(self) -> np.ndarray:
        """Each training row's index in the sample, or -1 if no reference predicts it."""
        place = np.full(len(self._train), -1)
        for _, held in self._folds:
            place[self._sampled[held]] = held
        return place

    @cached_property
    def target(self) -> np.ndarray:
        """The sample's target: (rows, classes) for over two classes, and otherwise (rows, 1)."""
        y, classes = self.sample.y, self._train.schema.n_classes
        if not classes:
            return pd.DataFrame(y).rank(pct=True).to_numpy()
        return (y[:, None] == np.arange(classes == 2, classes)) * 1.0

    @cached_property
    def _features(self) -> Any:
        """The sample's features as numbers. This reads no label, so one fit serves all folds."""
        X = table_features(self._train.schema.features).fit_transform(self.sample.X)
        has_text = "text" in self._train.schema.features.values()
        small = X.shape[0] * X.shape[1] <= _MOST_CELLS
        return X.toarray() if sparse.issparse(X) and small and not has_text else X

    def __iter__(self) -> Iterator[np.ndarray]:
        for number, (model, X, y) in enumerate(self._models()):
            if number == len(self._fitted):
                self._fitted.append(self._out_of_fold(model, X, y))
            yield self._fitted[number]

    @cached_property
    def _all_levels(self) -> Any:
        """The features with a column for every level, if some category has too many for them."""
        frame, kinds = self.sample.X, self._train.schema.features
        many = [n for n in kinds if kinds[n] == "category" and frame[n].nunique() > _MANY_LEVELS]
        if not many:
            return None
        levels = OneHotEncoder().fit_transform(frame[many].fillna(""))
        return sparse.hstack([sparse.csr_matrix(self._features), levels], format="csr")

    def _models(self) -> Iterator[tuple[Any, Any, np.ndarray]]:
        """Yield estimators with what they are fitted on, the cheapest first."""
        X, y, target = self._features, self.sample.y, self.target
        if self._train.schema.classes:
            yield LogisticRegression(max_iter=200), X, y
        else:  # The first is exact where the target is a sum of features.
            yield Ridge(1e-3), X, y
            yield Ridge(), X, target
        if self._all_levels is not None:
            yield Ridge(0.3), self._all_levels, target
        if not sparse.issparse(X) and target.shape[1] <= 10:
            leaf = min(20, len(y) // 50 + 2)
            boosting = HistGradientBoostingRegressor(min_samples_leaf=leaf, random_state=0)
            yield MultiOutputRegressor(boosting), X, target
        share = 0.5 if X.shape[1] <= 100 else "sqrt"
        forest = ExtraTreesRegressor(50, max_features=share, random_state=0)
        if len(y) > (rows := min(8_000, 200_000 // target.shape[1])):  # A leaf holds every class.
            forest.set_params(bootstrap=True, max_samples=rows / len(y))
        yield forest, X, target
        if len(y) <= _MOST_KERNEL_ROWS:
            squares = X.multiply(X) if sparse.issparse(X) else X**2
            spread = max(float(squares.sum()) / len(y), 1e-9)
            for width, penalty in ((1, 0.1), (5, 0.001)):
                kernel = KernelRidge(alpha=penalty, kernel="rbf", gamma=1 / (width * spread))
                yield kernel, X, target - target.mean(axis=0)

    def _out_of_fold(self, model: Any, X: Any, y: np.ndarray) -> np.ndarray:
        """Return outputs that are shaped like `target`."""
        outputs = np.zeros((len(y), self._train.schema.n_classes or 1))
        width = self.target.shape[1]
        # On a busy machine, boosting's threads mostly wait for each other.
        with warnings.catch_warnings(action="ignore"), limit_libraries(1, ["openmp"]):
            for fit, held in self._folds:
                model.fit(X[fit], y[fit])
                if isinstance(model, LogisticRegression):
                    outputs[np.ix_(held, model.classes_)] = model.predict_proba(X[held])
                else:
                    outputs[held, -width:] = model.predict(X[held]).reshape(len(held), -1)
        return outputs[:, -width:]

    @cached_property
    def nearest(self) -> list[np.ndarray]:
        """The 11 nearest to each of the first rows: by all features, and by unscaled numbers."""
        numbers = self.sample.X.select_dtypes("number").fillna(0).to_numpy()
        search = NearestNeighbors(n_neighbors=11, algorithm="brute")
        spaces = [X for X in (self._features, numbers) if X.shape[1]]
        return [search.fit(X).kneighbors(X[:5_000], return_distance=False) for X in spaces]

    @cached_property
    def neighbours(self) -> np.ndarray:
        """(pairs, 2): rows of one fold, of which one is among the four nearest to the other."""
        fold = np.full(len(self._sampled), -1)
        for number, (_, held) in enumerate(self._folds):
            fold[held] = number
        near = self.nearest[0][:, :5]
        pairs = np.column_stack([np.repeat(np.arange(len(near)), 5), near.ravel()])
        left, right = pairs.T
        return np.unique(
            np.sort(pairs[(left != right) & (fold[left] == fold[right]) & (fold[left] >= 0)]),
            axis=0,
        )
