"""Rows that are copies of each other, told from rows that are equal by chance."""

from functools import reduce

import numpy as np
import pandas as pd

from cvledger.data.identity.cells import LONG_TEXT, Coded
from cvledger.data.identity.hashing import mix, multiplicity
from cvledger.data.identity.joining import connect
from cvledger.data.identity.near import near_copies
from cvledger.data.identity.surplus import surplus_copies
from cvledger.data.table import Table

_SAMPLE = 2_000
_MOST_COMPARED = 60


def all_copies(table: Table, obvious: np.ndarray) -> np.ndarray:
    """Add near copies, and copies among rows that are equal by chance, to the `obvious` ones."""
    kinds = table.schema.features
    coded = {name: Coded.of(table.X[name], text=kind == "text") for name, kind in kinds.items()}
    columns = [column for column in coded.values() if column.levels > 1]
    if not columns:
        return obvious
    varying = [name for name, column in coded.items() if column.levels > 1]
    dates = [place for place, name in enumerate(varying) if kinds[name] == "date"]
    time = None if table.time is None else Coded.of(pd.Series(table.time))
    target = Coded.of(pd.Series(table.y).astype("category" if table.schema.classes else float))
    near, usual = near_copies(columns, time, target)
    return reduce(connect, [near, *surplus_copies(columns, time, target, dates, usual)], obvious)


def obvious_copies(table: Table) -> np.ndarray:
    """Give every row a number that it shares with its exact copies alone.

    Rows with equal features are copies if independent columns would hardly ever give that row
    twice, or if the table has far more equal rows than it has with each column shuffled.
    Splits under `data.copies: obvious` follow from this, so its results may never change.
    """
    n = len(table)
    own = np.arange(n)
    columns = [values for _, values in table.X.items()]
    texts = [name for name, kind in table.schema.features.items() if kind == "text"]
    if table.time is not None:
        columns.append(pd.Series(table.time))
    equal = np.zeros(n, np.uint64)
    for place, values in enumerate(columns):
        equal = mix(equal, pd.factorize(values)[0])
        if place & (place + 1) == 0 and len(pd.unique(equal)) == n:
            return own
    sets, sizes = pd.factorize(equal)[0], multiplicity(equal)
    if sizes.max() == 1:
        return own
    first = np.unique(sets, return_index=True)[1]
    random = np.random.default_rng(0)
    shuffled, log_chance = np.zeros(n, np.uint64), np.zeros(n)
    for codes in _independent([_codes(c) for c in columns if c.name not in texts], first):
        counts = np.bincount(codes)
        log_chance += np.log(counts[codes] / n)
        shuffled = mix(shuffled, _drawn(counts, random))
    for name in texts:  # Nobody writes the same long text by chance.
        counts = np.bincount(codes := _codes(table.X[name]))
        long = (table.X[name].str.len() >= LONG_TEXT).to_numpy()
        log_chance += np.log(counts[codes] / n) - 3 * np.log(n) * long
        drawn = _drawn(counts, random)
        shuffled = mix(shuffled, np.where(random.random(n) < long.mean(), -1 - own, drawn))
    expected = n * np.exp(log_chance)
    copied = expected * n < 0.05
    labelled = mix(sets, pd.factorize(table.y)[0])
    counts = np.unique(labelled, return_counts=True)[1]
    if len(counts) >= 15 and np.gcd.reduce(counts) > 1:  # The whole table, several times.
        copied[:] = True
    elif _beyond_chance(sizes, multiplicity(shuffled), _labels_agree(sizes, labelled, table.y)):
        copied |= expected < sizes
    if sets.max() + 1 < n / 20:  # A few patterns, however their columns depend on each other.
        copied &= sizes < 20
    return np.where(copied, first[sets], own)


def _codes(values: pd.Series) -> np.ndarray:
    return pd.factorize(values, sort=True, use_na_sentinel=False)[0].astype(np.int32)


def _drawn(counts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Shuffle a column, from nothing but its counts: the file's order of rows plays no part."""
    return random.permutation(np.repeat(np.arange(len(counts)), np.sort(counts)))


def _independent(columns: list[np.ndarray], distinct: np.ndarray) -> list[np.ndarray]:
    """Return columns that may be shuffled apart, judged on a sample of the `distinct` rows.

    One-hot columns are joined again, and a column that a coarse one fixes (a town's region) goes.
    """
    if len(distinct) > _SAMPLE:
        marks = np.zeros(len(distinct), np.uint64)
        for codes in columns:
            marks = mix(marks, codes[distinct])
        distinct = distinct[np.argsort(marks)[:_SAMPLE]]
    joined: list[np.ndarray] = []
    after_flag = False
    for codes in columns:  # In the order of their names, which keeps one-hot columns together.
        flag = codes.max() == 1
        if flag and after_flag and not (joined[-1][distinct] * codes[distinct]).any():
            joined[-1] = np.where(codes, joined[-1].max() + 1, joined[-1])
        else:
            joined.append(codes)
        after_flag = flag
    joined.sort(key=np.max, reverse=True)
    if len(joined) > _MOST_COMPARED:
        return joined
    kept, coarse = [], list[np.ndarray]()
    for codes in joined:
        part = codes[distinct]
        if not any(_fixes(other, part) for other in coarse):
            kept.append(codes)
            if len(pd.unique(part)) <= len(part) / 3:
                coarse.append(part)
    return kept


def _fixes(levels: np.ndarray, other: np.ndarray) -> bool:
    """Say whether `other` has one value within each level."""
    pairs = len(pd.unique(levels.astype(np.int64) * (other.max() + 1) + other))
    return pairs == len(pd.unique(levels))


def _labels_agree(sizes: np.ndarray, labelled: np.ndarray, y: np.ndarray) -> bool:
    """Copies share their label. Rows that are equal because columns are related often do not."""
    differing = np.mean((sizes - multiplicity(labelled))[sizes > 1] / (sizes[sizes > 1] - 1))
    return bool(differing <= 0.25 * (1 - np.mean(multiplicity(y)) / len(y)))


def _beyond_chance(sizes: np.ndarray, by_chance: np.ndarray, labels_agree: bool) -> bool:
    repeats, chance_repeats = (np.sum(1 - 1 / counts) for counts in (sizes, by_chance))
    if labels_agree and repeats > 2 * chance_repeats + 2 * np.sqrt(chance_repeats) + 3:
        return True
    # Chance always leaves some rows single; copying a whole table leaves none.
    return (by_chance == 1).sum() >= 15 and (sizes == 1).sum() < 0.1 * (by_chance == 1).sum()
