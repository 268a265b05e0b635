"""Text columns in the form that scikit-learn's vectorisers take."""

import re
import unicodedata
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from cvledger.data.reading.spelling import UNSPACED

_RUN = re.compile(f"[{UNSPACED}]+")


class JoinText(TransformerMixin, BaseEstimator):
    """Join a frame's text columns into one string a row. A missing text reads as `blank`.

    With `segment`, text in a script without spaces (Chinese, Japanese, Thai) becomes its single
    characters and their pairs, which a vectoriser then takes for words.
    """

    # Tells the engine that rows pass through one by one, so it may tokenise ahead of the folds.
    row_wise = True
    segment = False  # For models that were stored without this parameter.

    def __init__(
        self, columns: list[str] | None = None, blank: str = "", segment: bool = True
    ) -> None:
        self.columns = columns
        self.blank = blank
        self.segment = segment

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        first, *others = (
            X[name].to_numpy(dtype=object, na_value=self.blank)
            for name in self.columns or X.columns
        )
        for other in others:
            first = first + "\n" + other
        return np.array([*map(_segmented, first)], object) if self.segment else first

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(["text"], object)

    def __sklearn_is_fitted__(self) -> bool:
        return True


def _segmented(text: Any) -> Any:
    """Leave alone a text that has more spaces than such characters: it only quotes a few."""
    if not isinstance(text, str) or text.isascii():
        return text
    if sum(map(len, _RUN.findall(text))) <= text.count(" "):
        return text
    return _RUN.sub(_terms, text)


def _terms(run: re.Match[str]) -> str:
    """Write a run's characters and pairs so that scikit-learn's token pattern keeps each whole.

    That pattern wants two letters or more, and breaks at a vowel or tone mark. So a single
    character gets an underscore, and a mark joins the letter before it as its code point.
    """
    letters: list[str] = []
    for character in unicodedata.normalize("NFKC", run[0]):
        if character.isalnum():
            letters.append(character)
        elif letters:
            letters[-1] += f"{ord(character):x}"
    terms = [*(f"{letter}_" for letter in letters), *map("".join, pairwise(letters))]
    return f" {' '.join(terms)} "
