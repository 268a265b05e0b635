"""Dealing out rows so that units stay whole and classes keep their shares."""

import heapq
import math

import numpy as np


def row_count(size: float, rows: int) -> int:
    """Turn a share into a number of rows, rounding up as scikit-learn does."""
    return size if isinstance(size, int) else math.ceil(size * rows)


def _units(unit: np.ndarray, strata: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each row's unit, and each unit's first row, size and stratum: its rarest class."""
    _, first, codes, sizes = np.unique(
        unit, return_index=True, return_inverse=True, return_counts=True
    )
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    stratum = np.full(len(sizes), len(rarity))
    np.minimum.at(stratum, codes, rarity[strata])
    return codes, first, sizes, np.argsort(rarity)[stratum]


def _quotas(sizes: np.ndarray, count: int) -> np.ndarray:
    """Share out `count` by largest remainder, leaving each stratum a row where that can be done."""
    exact = sizes * count / sizes.sum()
    quotas = np.floor(exact).astype(np.int64)
    while quotas.sum() < count:
        claim = exact - quotas - len(sizes) * count * (quotas + 1 >= sizes)
        quotas[np.where(quotas < sizes, claim, -np.inf).argmax()] += 1
    return quotas


def hold_out(unit: np.ndarray, strata: np.ndarray, rank: np.ndarray, count: int) -> np.ndarray:
    """Mark about `count` rows: in each stratum, the units of lowest `rank`.

    The count is exact unless the sizes of the units forbid it.
    """
    codes, first, sizes, stratum = _units(unit, strata)
    order = np.argsort(rank[first], kind="stable")
    quotas = _quotas(np.bincount(stratum, weights=sizes).astype(np.int64), count)
    held = np.zeros(len(sizes), bool)
    owed = 0
    for level in np.argsort(quotas, kind="stable"):
        members = order[stratum[order] == level]
        if not len(members):
            continue
        wanted = quotas[level] + owed
        taken = np.cumsum(sizes[members]) <= wanted
        short = wanted - sizes[members[taken]].sum()
        singles = np.flatnonzero(~taken & (sizes[members] == 1))
        if short > 0 and len(singles) >= short:
            taken[singles[:short]] = True
        elif not taken.all() and 2 * short >= sizes[members[taken.sum()]]:
            taken[taken.sum()] = True
        if taken.all() and (len(members) < sizes[members].sum()):
            taken[-1] = False
        held[members[taken]] = True
        owed = wanted - sizes[members[taken]].sum()
    if not held.any() and len(order) > 1:
        held[order[0]] = True
    return held[codes]


def hold_out_in_turn(
    unit: np.ndarray, strata: np.ndarray, rank: np.ndarray, arrival: np.ndarray, size: float
) -> np.ndarray:
    """Mark a share or a number of rows, so that rows which arrive later move no earlier one.

    The first rows are held out as if there were no others. A later row goes where its unit is,
    and new units make up each stratum's share. Under a number of rows they all train.
    """
    if isinstance(size, int):  # It takes enough first rows to leave some for training.
        arrival = np.maximum(arrival, np.sort(arrival)[size + 1])
    codes = np.unique(unit, return_inverse=True)[1]
    order = np.argsort(arrival, kind="stable")
    first, *later = np.split(order, np.flatnonzero(np.diff(arrival[order])) + 1)
    placed, held = np.zeros((2, codes.max() + 1), bool)
    count = row_count(size, len(first))
    held[codes[first]] = hold_out(codes[first], strata[first], rank[first], count)
    placed[codes[first]] = True
    owed = np.zeros(strata.max() + 1)
    np.add.at(owed, strata[first], size - held[codes[first]])
    for rows in [] if isinstance(size, int) else later:
        known, new = rows[placed[codes[rows]]], rows[~placed[codes[rows]]]
        np.add.at(owed, strata[known], size - held[codes[known]])
        np.add.at(owed, strata[new], size)
        if len(new):
            _, member, sizes, stratum = _units(codes[new], strata[new])
            by_rank = np.argsort(rank[new[member]], kind="stable")
            for level in np.unique(stratum):
                units = by_rank[stratum[by_rank] == level]
                taken = units[np.cumsum(sizes[units]) - sizes[units] / 2 <= owed[level]]
                held[codes[new[member[taken]]]] = True
            np.subtract.at(owed, strata[new], held[codes[new]])
            placed[codes[new]] = True
    return held[codes]


def deal(
    unit: np.ndarray, strata: np.ndarray, folds: int, random: np.random.Generator | None
) -> np.ndarray:
    """Return each row's fold. A unit goes to the fold that has least of its stratum."""
    codes, first, sizes, stratum = _units(unit, strata)
    order = np.argsort(first)
    if random is not None:
        order = random.permutation(order)
    # Large units go first, so that small ones can even out the folds.
    large = np.where(sizes[order] > len(unit) / (4 * folds), 2, sizes[order] > 1)
    order = order[np.argsort(-large, kind="stable")]
    fold_of, totals = np.empty(len(sizes), np.int64), [0] * folds
    for level in np.unique(stratum):
        members = order[stratum[order] == level]
        heap = sorted((0, total, fold) for fold, total in enumerate(totals))
        chosen = []
        for size in sizes[members].tolist():
            load, total, fold = heap[0]
            heapq.heapreplace(heap, (load + size, total + size, fold))
            totals[fold] += size
            chosen.append(fold)
        fold_of[members] = chosen
    return fold_of[codes]
