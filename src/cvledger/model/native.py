"""Features for the boosters that split on categories, and on missing numbers, themselves."""

import re
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone


class NativeFeatures(TransformerMixin, BaseEstimator):
    """Give a frame that LightGBM, XGBoost and CatBoost all take.

    Numbers keep their gaps. Each category becomes codes of the type `category`: one for each
    fitted level, one for a missing value and one for any new level. `others` turns the remaining
    columns into numbers. `numbers` and `categories` list columns, or pick them from a frame.
    """

    row_wise = True

    def __init__(self, numbers: Any = (), categories: Any = (), others: Any = None) -> None:
        self.numbers = numbers
        self.categories = categories
        self.others = others

    def fit(self, X: Any, y: Any = None) -> Self:
        X = pd.DataFrame(X)
        self.numbers_ = _picked(self.numbers, X)
        self.levels_ = {
            name: sorted(X[name].dropna().unique(), key=str) for name in _picked(self.categories, X)
        }
        self.others_ = None if self.others is None else clone(self.others).fit(X, y)
        more = [] if self.others_ is None else self.others_.get_feature_names_out()
        self.names_ = _plain_names([*self.numbers_, *self.levels_, *more])
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        X = pd.DataFrame(X)
        columns = [X[name].to_numpy(float, na_value=np.nan) for name in self.numbers_]
        columns += [_coded(X[name], levels) for name, levels in self.levels_.items()]
        columns += [] if self.others_ is None else list(np.asarray(self.others_.transform(X)).T)
        return pd.DataFrame(dict(zip(self.names_, columns, strict=True)), index=X.index)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(self.names_, object)


def _picked(columns: Any, X: pd.DataFrame) -> list[Any]:
    return list(columns(X) if callable(columns) else columns)


def _coded(column: pd.Series, levels: list[Any]) -> pd.Categorical:
    """CatBoost refuses NaN in a category, and XGBoost a level that its fit's type lacked."""
    missing, new = len(levels), len(levels) + 1
    codes, found = pd.factorize(column)  # A missing value gets -1, and so the last place.
    places = pd.Index(levels, dtype=object).get_indexer(pd.Index(list(found), dtype=object))
    places = np.append(np.where(places < 0, new, places), missing)
    return pd.Categorical.from_codes(places[codes], np.arange(new + 1))


def _plain_names(names: list[Any]) -> list[str]:
    """LightGBM refuses JSON's punctuation in a name, XGBoost `[`, `]` and `<`, and both repeats."""
    plain: dict[str, None] = {}
    for place, name in enumerate(names):
        word = re.sub(r"\W+", "_", str(name)).strip("_") or "column"
        while word in plain:
            word += f"_{place}"
        plain[word] = None
    return list(plain)
