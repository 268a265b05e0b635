"""Default preprocessing for a table of mixed columns. All of it is fitted inside the folds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from cvledger.data.reading.dates import seconds
from cvledger.data.reading.time_parts import join_parts
from cvledger.model.native import NativeFeatures
from cvledger.model.text import JoinText

_PERIODS = {"year": 365.2425, "week": 7, "day": 1}
# Sine waves for a cycle of data.time: two shape a year's seasons, four a day's rush hours.
_WAVES = {"year": 2, "day": 4}


class FillNumbers(TransformerMixin, BaseEstimator):
    """Fill gaps with the median, flag them, and standardise.

    The result is that of SimpleImputer with indicators and StandardScaler. Working a column at a
    time takes a quarter of their memory.
    """

    def __init__(self, scale: bool = True) -> None:
        self.scale = scale

    def fit(self, X: Any, y: Any = None) -> Self:
        columns = _columns(X)
        known = (column[~np.isnan(column)] for column in columns)
        self.medians_ = np.array([np.median(part) if len(part) else 0.0 for part in known])
        self.flagged_ = np.flatnonzero([np.isnan(column).any() for column in columns])
        self.means_ = np.zeros(len(columns) + len(self.flagged_))
        self.spreads_ = np.ones(len(self.means_))
        for place, column in enumerate(self._filled(columns) if self.scale else ()):
            self.means_[place], spread = column.mean(), column.std()
            if spread > 1e-12 * abs(self.means_[place]):  # Less is a constant's rounding error.
                self.spreads_[place] = spread
        return self

    def _filled(self, columns: list[np.ndarray]) -> Iterator[np.ndarray]:
        for column, median in zip(columns, self.medians_, strict=True):
            yield np.where(np.isnan(column), median, column)
        for place in self.flagged_:
            yield np.isnan(columns[place]).astype(float)

    def transform(self, X: Any) -> np.ndarray:
        result = np.empty((len(X), len(self.means_)), order="F")
        for place, column in enumerate(self._filled(_columns(X))):
            result[:, place] = (column - self.means_[place]) / self.spreads_[place]
        return result

    def get_feature_names_out(self, input_features: Any) -> np.ndarray:
        flags = [f"{input_features[place]}_missing" for place in self.flagged_]
        return np.array([*input_features, *flags], object)


def _columns(X: Any) -> list[np.ndarray]:
    if isinstance(X, pd.DataFrame) and len(X) > 10_000:  # Spares a copy of the whole.
        return [column.to_numpy(float) for _, column in X.items()]
    return list(np.asarray(X, float).T)


class DateParts(TransformerMixin, BaseEstimator):
    """Turn each date into days since 1970, and its place in the year, the week and the day."""

    row_wise = True

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        parts = []
        for _, column in X.items():
            days = seconds(column.to_numpy("datetime64[us]")) / 86_400
            parts.append(days)
            for period in _PERIODS.values():
                angle = 2 * np.pi * (days % period) / period
                parts += [np.sin(angle), np.cos(angle)]
        return np.column_stack(parts)

    def get_feature_names_out(self, input_features: Any) -> np.ndarray:
        parts = ["days", *(f"{period}_{wave}" for period in _PERIODS for wave in ("sin", "cos"))]
        return np.array([f"{name}_{part}" for name in input_features for part in parts], object)

    def __sklearn_is_fitted__(self) -> bool:
        return True


class Calendar(TransformerMixin, BaseEstimator):
    """Turn data.time into its weekday, season and hour, which later rows will meet again.

    `units` gives each column's unit, such as `date` or `month`. A cycle counts only if the fitted
    rows run through it once, in steps of under half its length. Otherwise it would stand in for
    the trend, or be noise, and its columns are zero.
    """

    def __init__(self, units: Mapping[str, str]) -> None:
        self.units = units

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        days = np.unique(self._days(X))
        steps = np.diff(days[~np.isnan(days)])
        step = np.median(steps) if len(steps) else np.inf
        self.cycles_ = [
            cycle
            for cycle, length in _PERIODS.items()
            if step < 0.51 * length and steps.sum() + step >= 0.98 * length
        ]
        return self

    def _days(self, X: pd.DataFrame) -> np.ndarray:
        return join_parts(X, self.units) / 86_400

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        """Give each cycle's place as a number, for trees, and as flags or waves, for lines."""
        days, parts = self._days(X), []
        for cycle, length in _PERIODS.items():
            if cycle == "week":
                place = (np.floor(days) + 3) % 7  # 1 January 1970 was a Thursday.
                shapes = [place == weekday for weekday in range(7)]
            else:
                place = days % length
                pairs = product(range(1, _WAVES[cycle] + 1), (np.sin, np.cos))
                shapes = [wave(2 * np.pi * turns * place / length) for turns, wave in pairs]
            used = float(cycle in self.cycles_)
            parts += [part * used for part in (place / length, *shapes)]
        return np.nan_to_num(np.column_stack(parts), copy=False)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names = []
        for cycle in _PERIODS:
            pairs = product(range(1, _WAVES.get(cycle, 0) + 1), ("sin", "cos"))
            shapes = [f"{wave}_{turns}" for turns, wave in pairs] or [f"day_{n}" for n in range(7)]
            names += [f"{cycle}_{part}" for part in ("place", *shapes)]
        return np.array(names, object)


def _time_received(X: Any, *, time: list[str]) -> list[str]:
    """Return the columns of data.time, if an earlier step gives all of them."""
    return time if isinstance(X, pd.DataFrame) and set(time) <= set(X) else []


def _received(
    X: Any, *, kind: str, texts: list[str], only: str | None, time: Sequence[str] = ()
) -> list[Any]:
    """Return the columns of one kind among those that an earlier step gives."""
    if not isinstance(X, pd.DataFrame):
        return list(range(X.shape[1])) if kind == "number" else []

    def kind_of(name: str) -> str:
        by_type = {**dict.fromkeys("biuf", "number"), "M": "date"}
        return by_type.get(X[name].dtype.kind, "text" if name in texts else "category")

    return [n for n in X if kind_of(n) == kind and only in (None, n) and n not in time]


def table_features(
    features: Mapping[str, str],
    *,
    time: Mapping[str, str] | None = None,
    scale: bool = True,
    categories: Literal["one_hot", "ordinal", "native"] = "one_hot",
    dense: bool = False,
    max_words: int = 20_000,
    is_first: bool = True,
) -> ColumnTransformer | NativeFeatures:
    """Return a transformer that turns every feature into numbers, according to its kind.

    `features` maps each column to its kind, and `time` each column of data.time to its unit; a
    family's step receives both without asking. Behind another step, it takes the columns that it
    is given, each by its type. `categories="native"` leaves categories, and the gaps in numbers,
    to a booster that reads them itself.
    """
    if categories not in ("one_hot", "ordinal", "native"):
        raise ValueError(f"categories is '{categories}'; give one_hot, ordinal or native")

    calendar = dict(time) if time and time.keys() <= features.keys() else {}
    features = {name: kind for name, kind in features.items() if name not in calendar}
    texts = [name for name in features if features[name] == "text"]

    def of(kind: str, only: str | None = None) -> Any:
        if not is_first:
            skipped = {"time": list(calendar)} if calendar else {}
            return partial(_received, kind=kind, texts=texts, only=only, **skipped)
        return [name for name in features if features[name] == kind and only in (None, name)]

    if categories == "one_hot":
        encoder = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=200)
    else:
        encoder = OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
        )
    parts = [
        ("numbers", FillNumbers(scale), of("number")),
        ("categories", encoder, of("category")),
        ("dates", Pipeline([("parts", DateParts()), ("fill", FillNumbers(scale))]), of("date")),
    ]
    if calendar:
        given = list(calendar) if is_first else partial(_time_received, time=list(calendar))
        parts.append(("calendar", Calendar(calendar), given))
    for column in texts:
        name = re.sub(r"[\W_]+", "_", column).strip("_") or "text"
        while name in {"remainder", "transformers", "verbose", *(part[0] for part in parts)}:
            name += "_text"
        words = TfidfVectorizer(sublinear_tf=True, max_features=max_words)
        # A word for "no text" keeps a fold's vocabulary from being empty.
        steps = [("join", JoinText(blank="_blank_")), ("words", words)]
        parts.append((name, Pipeline(steps), of("text", column)))
    used = [part for part in parts if part[2]]
    if categories == "native":
        rest = [part for part in used if part not in parts[:2]]
        others = ColumnTransformer(rest, sparse_threshold=0) if rest else None
        return NativeFeatures(of("number"), of("category"), others)
    return ColumnTransformer(used, sparse_threshold=0 if dense else 0.3)
