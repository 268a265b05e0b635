"""Columns that would make a score too good to be true, and a target that would spoil it."""

import re

import numpy as np
import pandas as pd

from cvledger.core.leaks import Leak
from cvledger.data.identity.copies import fixes
from cvledger.data.identity.hashing import mix
from cvledger.data.reading.names import is_time_name, listed
from cvledger.data.table import Table

_SAMPLE = 20_000
_GIVES_AWAY = 0.97
_GROUP_NAMES = re.compile(
    "subject|patient|participant|person|customer|client|user|household|account|device|session"
)


def find_leaks(train: Table) -> list[Leak]:
    """Name features that alone all but give the target away, and columns that look like groups."""
    if len(train) > _SAMPLE:
        train = train.take(np.argsort(mix(train.position))[:_SAMPLE])
    if len(train) < 20:
        return []
    schema = train.schema
    kept = np.unique(train.unit, return_index=True)[1] if schema.group is None else slice(None)
    y = train.y[kept] if schema.classes else pd.Series(train.y[kept]).rank().to_numpy()
    codes = {
        name: pd.factorize(values.iloc[kept], sort=True, use_na_sentinel=False)[0]
        for name, values in train.X.items()
    }
    ordered = {name for name, kind in schema.features.items() if kind in ("number", "date")}
    strength = {
        name: max(
            _explained(levels, y, schema.n_classes),
            _explained_by_order(levels, y, schema.n_classes) if name in ordered else 0,
        )
        for name, levels in codes.items()
    }
    telling = [name for name in codes if strength[name] >= _GIVES_AWAY]
    leaks = []
    for name in telling:
        if schema.features[name] == "date" and schema.time is None:
            message = (
                f"Rows close in '{name}' all but give each other's '{schema.target}' away. "
                "If the model is to predict later rows, name that column in data.time."
            )
            leaks.append(Leak("time", name, message))
        else:
            message = (
                f"A single feature all but gives '{schema.target}' away: '{name}'. If it is "
                "not known when a prediction is needed, add it to data.drop."
            )
            leaks.append(Leak("feature", name, message))
    if schema.group is None and (groups := _groups(train, codes, y, set(telling))):
        message = (
            f"Column {listed(groups[:1])} looks like a group: rows that share its value are "
            "alike. If new rows will have new values there, name it in data.group."
        )
        leaks.append(Leak("group", groups[0], message))
    return leaks


def find_warnings(train: Table) -> list[str]:
    """Name a value of the target that lies further from the rest than twice their range."""
    if train.schema.classes or len(train) < 20:
        return []
    y = np.sort(train.y)
    return [
        f"One row's '{train.schema.target}' is {value:g}, and the others run from {rest[0]:g} to "
        f"{rest[-1]:g}. That row dominates the score. Mend it if it is a slip."
        for value, rest in ((y[0], y[1:]), (y[-1], y[:-1]))
        if 0 < 2 * np.ptp(rest) < np.abs(rest - value).min()
    ]


def _explained(levels: np.ndarray, y: np.ndarray, n_classes: int) -> float:
    """Return how well the other rows of a row's level predict it: 0 is chance, and 1 is perfect.

    For classes this is the mean over classes, so that a rare one counts as much as any.
    """
    sizes = np.bincount(levels)[levels]
    others = np.maximum(sizes - 1, 1)
    if not n_classes:
        guess = np.where(sizes > 1, (np.bincount(levels, y)[levels] - y) / others, y.mean())
        return 1 - np.mean((y - guess) ** 2) / max(y.var(), 1e-12)
    cells = pd.factorize(levels * n_classes + y)[0]
    return _above_chance(2 * (np.bincount(cells)[cells] - 1) > others, y)


def _above_chance(right: np.ndarray, y: np.ndarray) -> float:
    counts = np.bincount(y)
    common = counts >= 5
    if common.sum() < 2:
        return 0
    chance = 1 / common.sum()
    return (np.mean(np.bincount(y, right)[common] / counts[common]) - chance) / (1 - chance)


def _explained_by_order(levels: np.ndarray, y: np.ndarray, n_classes: int) -> float:
    """The same for a row's neighbours in the column's order. Ties stand in a random order."""
    y = y[np.lexsort((mix(np.arange(len(y))), levels))]
    if not n_classes:
        return 1 - np.mean(np.diff(y) ** 2) / max(2 * y.var(), 1e-12)
    same = y[1:] == y[:-1]
    # Either neighbour will do at the edge of a long run, which a clean threshold gives.
    right = np.r_[same, False] | np.r_[False, same]
    clean = (~same).sum() <= 0.1 * np.bincount(y)[y].min() + n_classes
    return _above_chance(right, y) if clean else 0


def _groups(
    train: Table, codes: dict[str, np.ndarray], y: np.ndarray, leaks: set[str]
) -> list[str]:
    """Return columns of many recurring values that fix the target or other columns, best first."""
    n, schema = len(y), train.schema
    scores = {}
    for name, levels in codes.items():
        count = levels.max() + 1
        kind = schema.features[name]
        if not 8 <= count <= n / 2 or kind not in ("category", "number") or is_time_name(name):
            continue
        sizes = np.bincount(levels)
        if sizes.max() > n / 5 or (kind == "number" and not _is_numbering(train.X[name], sizes)):
            continue
        others = [other for other in codes if other != name and other not in leaks][:50]
        fixed = sum(_fixes(levels, codes[other]) for other in others)
        if schema.classes:
            alike = max(_explained(levels, (y == c) * 1.0, 0) for c in np.unique(y)[:10])
        else:
            alike = _explained(levels, y, 0)
        if kind == "number":  # A quantity predicts through its order; a numbering does not.
            alike -= max(0, _explained(levels * 5 // count, y * 1.0, 0)) * 1.5
        panel = any(_crosses(levels, codes[other], is_time_name(other)) for other in others)
        named = bool(_GROUP_NAMES.search(name.lower()))
        nested = fixed >= max(2, len(others) / 4)
        if panel or (named and alike > 0.1) or (count >= 15 and (nested or alike > 0.3)):
            scores[name] = alike + fixed + 2 * (panel + named)
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _is_numbering(values: pd.Series, sizes: np.ndarray) -> bool:
    """Whole numbers that recur about equally often, unlike the values of a quantity."""
    return bool((values == values.round()).all() and sizes.std() < 0.6 * sizes.mean())


def _crosses(levels: np.ndarray, other: np.ndarray, is_time: bool) -> bool:
    """Say whether each level meets most values of a column once, as subjects meet occasions."""
    count, occasions = levels.max() + 1, other.max() + 1
    if occasions < 2 or (occasions > count and not is_time) or count * occasions > 2 * len(levels):
        return False
    return len(pd.unique(levels * occasions + other)) == len(levels)


def _fixes(levels: np.ndarray, other: np.ndarray) -> bool:
    """Say whether a column that varies has one value within each level."""
    return np.bincount(other).max() <= 0.9 * len(other) and fixes(levels, other, slack=0.02)
