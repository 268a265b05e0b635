"""Joining sets of rows. A numbering gives each row a number that it shares with its set."""

import numpy as np
import pandas as pd


def connect(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Give one number to the rows that either numbering links, directly or through other rows."""
    codes = [pd.factorize(sets)[0] for sets in (theirs, ours)]
    first = np.arange(len(ours))
    while True:
        merged = first
        for sets in codes:
            least = np.full(len(first), len(first))
            np.minimum.at(least, sets, merged)
            merged = least[sets]
        if (merged == first).all():
            return first
        np.minimum.at(merged, first, merged.copy())  # Long chains shorten by halves.
        first = merged[merged]


def join_units(groups: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Merge groups that share a copy, unless that would chain most of them into one."""
    units = pd.Series(groups).groupby(connect(groups, copies)).transform("min").to_numpy()
    largest = max(2 * np.bincount(groups).max(), len(groups) / 10)
    enough = len(pd.unique(units)) >= min(10, groups.max() + 1)
    return units if enough and np.bincount(units).max() <= largest else groups
