"""Copies in tables of few values, where equal rows also occur by chance."""

import numpy as np
import pandas as pd

from cvledger.data.identity.cells import Coded
from cvledger.data.identity.hashing import mix
from cvledger.data.identity.near import LARGEST_SET, is_easy

_FEW_COLUMNS = 12
_EXPECTED_ROWS = (0.02, 0.15, 1, 5)  # The edges between the rarities of sets.
_RARITIES = len(_EXPECTED_ROWS) + 1
_KINDS = 64 * _RARITIES


def surplus_copies(
    columns: list[Coded], time: Coded | None, target: Coded, dates: list[int], usual: float
) -> list[np.ndarray]:
    """Number the copies among rows that are equal in all columns, and in all but some.

    Left out in turn are the `dates`, and in a narrow table each column.
    """
    n, random, count = len(target.codes), np.random.default_rng(0), len(columns)
    every = [*columns, *([time] if time else [])]
    log_shares = [np.log(np.diff(column.below) / n).astype(np.float32) for column in every]
    entropy = np.array([-share @ np.exp(share) for share in log_shares])
    views = {(), tuple(dates), *((one,) for one in range(count) if count <= _FEW_COLUMNS)}
    if is_easy(target.collision_rate, usual):
        views = {(), tuple(dates)}
    # With more information than this, chance gives no equal rows and `near_copies` decides.
    needed = [
        view
        for view in sorted(views)
        if len(view) < count and np.delete(entropy, view).sum() < 2 * np.log(n) + 10
    ]
    if not needed:
        return []
    real = [column.codes for column in every]
    shuffled = [random.permutation(np.sort(codes)) for codes in real]

    def summed(table: list[np.ndarray], places: tuple[int, ...] | range) -> tuple[np.ndarray, ...]:
        key, log_share = np.zeros(n, np.uint64), np.zeros(n, np.float32)
        for place in places:
            key += mix(table[place], place)
            log_share += log_shares[place][table[place]]
        return key, log_share

    totals = [summed(table, range(len(every))) for table in (real, shuffled)]
    found = []
    for view in needed:
        ours, by_chance = (
            _Sets(*(whole - part for whole, part in zip(total, summed(table, view), strict=True)))
            for table, total in zip((real, shuffled), totals, strict=True)
        )
        copied = _copied(ours, by_chance, target.codes, usual, totals[0][0] if view else None)
        copied &= ours.size <= (LARGEST_SET if view else n)
        if copied.any():
            found.append(np.where(copied[ours.of_row], -1 - ours.of_row, np.arange(n)))
    return found


class _Sets:
    """The sets of rows with one key, each with its size and its kind.

    A kind is sets of about one size, in which independent columns would put about as many rows.
    Kind 0 is single rows, and sets that chance would fill by half or more. `sparse` marks the sets
    of a few rows, in which chance would put only a few too.
    """

    def __init__(self, key: np.ndarray, log_share: np.ndarray) -> None:
        self.of_row = pd.factorize(key)[0]
        self.size = np.bincount(self.of_row)
        expected = len(key) * np.exp(np.bincount(self.of_row, log_share) / self.size)
        rarity = np.digitize(expected, _EXPECTED_ROWS)
        self.sparse = (self.size > 1) & (self.size <= 10) & (expected < _EXPECTED_ROWS[-1])
        self.sparse_pairs = np.sum(self.size * (self.size - 1) * self.sparse) / 2
        kind = _RARITIES * np.ceil(2 * np.log2(self.size)).astype(int) + rarity
        self.kind = np.where((self.size > 1) & (expected < self.size / 2), kind, 0)


def _copied(
    ours: _Sets, by_chance: _Sets, y: np.ndarray, usual: float, equal: np.ndarray | None
) -> np.ndarray:
    """Mark the sets of every kind that is too frequent, and whose labels agree to match.

    Related columns make equal rows too frequent as well, and a real signal makes their labels
    agree. But then the labels of unequal neighbours agree about as often, which is `usual`.
    Where columns were left out, rows with one key in `equal` say nothing about the others.
    """
    count, expected = (np.bincount(each.kind, minlength=_KINDS) for each in (ours, by_chance))
    surplus = 1 - expected / np.maximum(count, 1)
    frequent = (surplus >= 0.15) & (count - expected > 2 * np.sqrt(count + expected))
    frequent[0] = False
    # Copies turn single rows into pairs and pairs into triples, so one size may show no surplus.
    # The sparse sets are therefore also judged as one pool.
    total, chance_total = ours.sparse_pairs, by_chance.sparse_pairs
    extra = total - chance_total
    pooled = equal is None and extra > max(0.15 * total, 4 * np.sqrt(total + chance_total))
    if not frequent.any() and not pooled:
        return frequent[ours.kind]

    def pairs_with_one(key: np.ndarray) -> np.ndarray:
        codes = pd.factorize(key)[0]
        return np.bincount(ours.of_row, np.bincount(codes)[codes] - 1) / 2

    pairs, agreeing = pairs_with_one(ours.of_row), pairs_with_one(mix(ours.of_row, y))
    if equal is not None:
        pairs, agreeing = pairs - pairs_with_one(equal), agreeing - pairs_with_one(mix(equal, y))
    gains = np.where(pairs > 0, agreeing / np.maximum(pairs, 1) - usual, 0)
    # A set of k rows holds k - 1 independent comparisons of labels.
    variances = (pairs > 0) * usual * (1 - usual) / np.maximum(ours.size - 1, 1)
    gain, variance = (np.bincount(ours.kind, part, _KINDS) for part in (gains, variances))
    needed = np.minimum(0.6 * surplus, 0.25 if equal is None else 1) * (1 - usual) * count
    copied = frequent & (gain > needed) & (gain > 3.5 * np.sqrt(variance))
    # Larger sets of the same rarity hold copies too, beside rows that chance has added.
    copied = np.maximum.accumulate(copied.reshape(-1, _RARITIES)).ravel()[ours.kind]
    if pooled and (rest := ours.sparse & ~copied).any():
        least = min(0.6 * extra / total, 0.25) * (1 - usual) * rest.sum()
        copied |= rest & (gains[rest].sum() > max(least, 3.5 * np.sqrt(variances[rest].sum())))
    return copied
