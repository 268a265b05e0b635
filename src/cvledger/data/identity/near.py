"""Near copies: pairs of rows that agree in too much for chance, and share their label.

This is record linkage (Fellegi and Sunter, 1969) with pairs from sorted neighbourhoods (Hernandez
and Stolfo, 1995). Chance is reckoned as if the columns were independent. Where they are not, many
rows look alike without being copies; their labels then differ, or they chain into large sets.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvledger.data.identity.cells import Coded, sort_key
from cvledger.data.identity.hashing import mix, multiplicity
from cvledger.data.identity.joining import connect

LARGEST_SET = 30  # Distinct rows. More than these are a crowd of similar rows.
_ORDERS = 12
_PILOT = 20_000
_MOST_SORTED = 63  # Columns: a key has room for no more.


class Pairs(NamedTuple):
    """Pairs of alike rows: the log odds against chance, and which and how many columns differ."""

    left: np.ndarray
    right: np.ndarray
    score: np.ndarray
    pattern: np.ndarray
    differing: np.ndarray


def near_copies(
    columns: list[Coded], time: Coded | None, target: Coded
) -> tuple[np.ndarray, float]:
    """Number the sets of near copies. Rows of different times are never copies.

    Also return how often labels agree between neighbouring rows that are no copies.
    """
    n = len(target.codes)
    content = np.zeros(n, np.uint64)
    for column in [*columns, target, *([time] if time else [])]:
        content = mix(content, column.codes)
    _, rows, same = np.unique(content, return_index=True, return_inverse=True)
    found, chance = [np.zeros(0, np.int64)], target.collision_rate
    usual = chance
    for order in _orders(columns, time, rows):
        left, right = order[:-1], order[1:]
        if time is not None:
            left, right = (side[time.codes[left] == time.codes[right]] for side in (left, right))
        step = max(1, len(left) // _PILOT)
        pairs = _alike(columns, left[::step], right[::step])
        usual = max(usual, _usual_agreement(columns, target, left[::step], right[::step], pairs))
        if step > 1 and len(pairs.left):  # None in an even sample is too few to move a score.
            pairs = _alike(columns, left, right)
        found.append(np.minimum(*pairs[:2]) * n + np.maximum(*pairs[:2]))
    pairs = _alike(columns, *np.divmod(pd.unique(np.concatenate(found)), n))
    linked = _labels_agree(target, pairs, chance, usual)
    sets = np.arange(len(rows))
    if count := linked.sum():  # Each row stands once alone, and once more in each of its pairs.
        ends = np.r_[sets, same[pairs.left[linked]], same[pairs.right[linked]]]
        sets = connect(ends, np.r_[-1 - sets, :count, :count])[: len(rows)]
    sizes = multiplicity(sets)
    sets = np.where(sizes <= min(LARGEST_SET, max(3, len(rows) / 10)), sets, np.arange(len(rows)))
    copied = multiplicity(sets) > 1
    # Equal rows are not paired above. A target of many values can show that they are copies.
    repeated = np.flatnonzero(np.bincount(same) > 1)
    by_target, *by_features = (c.information(*[rows[repeated]] * 2) for c in [target, *columns])
    copied[repeated] |= _is_rare(by_target, n) & (by_target + sum(by_features) > np.log(200 * n))
    return np.where(copied[same], -1 - sets[same], np.arange(n)), usual


def _orders(columns: list[Coded], time: Coded | None, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Yield orders of the rows, in some of which a row stands beside its near copy.

    Sorting from each column on finds rows that differ in a few cells. Sorting by coarse bins, with
    edges that shift, finds rows that are rounded throughout.
    """
    count, n, random = len(columns), len(columns[0].codes), np.random.default_rng(0)
    first = [(time.codes, time.levels)] if time else []

    def by(parts: list[tuple[np.ndarray, int]]) -> np.ndarray:
        return rows[np.argsort(sort_key(first + parts)[rows])]

    for start in np.unique(np.arange(_ORDERS) * count // _ORDERS):
        chosen = (columns[start:] + columns[:start])[:_MOST_SORTED]
        yield by([(column.codes, column.levels) for column in chosen])
    bins = max(4, round(n ** (1 / max(2, min(count, 6)))))
    if not any(column.numbers is not None and column.levels > bins for column in columns):
        return
    for _ in range(_ORDERS):
        parts, cells = [], 1
        for column in (columns[index] for index in random.permutation(count)[:_MOST_SORTED]):
            # Once the bins tell most rows apart, the exact order brings the nearest together.
            if column.numbers is None or column.levels <= bins or cells > n:
                parts.append((column.codes, column.levels))
            else:
                bin_of = (column.below * (bins / n) + random.random()).astype(np.int32)
                parts.append((bin_of[column.codes], bins + 1))
            cells *= min(bins, column.levels)
        yield by(parts)


def _alike(columns: list[Coded], left: np.ndarray, right: np.ndarray) -> Pairs:
    """Return the pairs that agree in half the columns, or are close in all, beyond chance."""
    n = len(columns[0].codes)
    equal, close = (_agreeing(columns, left, right, close=close) for close in (False, True))
    new = ~np.isin(close.left * n + close.right, equal.left * n + equal.right)
    # Related columns make rows close too, so these pairs count as differing in every column.
    close = close._replace(pattern=close.pattern + 1, differing=np.full(len(new), len(columns) + 1))
    return Pairs(*(np.r_[ours, theirs[new]] for ours, theirs in zip(equal, close, strict=True)))


def _agreeing(columns: list[Coded], left: np.ndarray, right: np.ndarray, *, close: bool) -> Pairs:
    count, n = len(columns), len(columns[0].codes)
    most = 0 if close else count // 2  # Differing columns.
    pairs = Pairs(left, right, *(np.zeros(len(left), kind) for kind in (float, np.uint64, int)))
    for place, column in enumerate(sorted(columns, key=lambda column: column.long is None)):
        left, right, score, pattern, differing = pairs
        information = column.information(left, right, close=close)
        differs = np.isnan(information)
        score += np.where(differs, -np.log(count) - 1, information)
        pattern += differs * mix(np.array([place]))
        differing += differs
        if column.long is not None:  # The same long text outweighs whatever was noted beside it.
            differing -= count * (~differs & column.long[column.codes[left]])
        elif not (kept := differing <= most).all():
            pairs = Pairs(*(part[kept] for part in pairs))
            if not kept.any():
                break
    # At this score one row in 20 has such a pair by chance.
    kept = (pairs.differing <= most) & (pairs.score > np.log(20 * n))
    return Pairs(*(part[kept] for part in pairs))


def _usual_agreement(
    columns: list[Coded], target: Coded, left: np.ndarray, right: np.ndarray, alike: Pairs
) -> float:
    """Return how often labels agree in the pairs that are not alike, and differ in two columns."""
    differing = sum(column.codes[left] != column.codes[right] for column in columns[:_MOST_SORTED])
    apart = (differing > 1) & ~np.isin(left, alike.left)
    agree = ~np.isnan(target.information(left[apart], right[apart]))
    return float(agree.mean()) if len(agree) >= 20 else 0


def _is_rare(information: np.ndarray, rows: int) -> np.ndarray:
    return information > np.log(max(rows / 10, 100))


def _labels_agree(target: Coded, pairs: Pairs, chance: float, usual: float) -> np.ndarray:
    """Mark the pairs of every kind whose labels nearly always agree, unlike those of neighbours.

    A kind is pairs that differ in the same columns. Taking just the pairs that agree would leave
    those that disagree to cross the split, and push scores below chance.
    """
    n, (left, right, score, pattern, differing) = len(target.codes), pairs
    information = target.information(left, right)
    strong = score > np.log(20 * n**2)  # One table in 20 has such a pair by chance.
    sure = strong & (differing <= 1)
    kind = np.where(multiplicity(pattern) >= 20, pattern, 0)
    kind = pd.factorize(mix(kind, strong + 2 * sure + 4 * _is_rare(information, n)))[0]
    count, agreeing = np.bincount(kind), np.bincount(kind, ~np.isnan(information))
    nearly_all = count - agreeing <= 0.25 * (1 - chance) * count
    unusual = agreeing - usual * count > 3 * np.sqrt(count * usual * (1 - usual))
    return nearly_all[kind] & (sure | (unusual[kind] & (not is_easy(chance, usual))))


def is_easy(chance: float, usual: float) -> bool:
    """Say whether neighbours agree so often that agreeing labels are no sign of a copy."""
    return usual - chance > 0.6 * (1 - chance)
