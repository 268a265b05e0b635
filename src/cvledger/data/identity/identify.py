"""Gives rows their identities, and carries them over from the last run."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cvledger.core.files import replacing
from cvledger.data.identity.hashing import hash_words, mix, multiplicity, occurrence
from cvledger.data.identity.keys import EMPTY, SKETCH, RowKeys, match_rows
from cvledger.data.reading.columns import Column
from cvledger.data.reading.names import in_order, name_key

_MOST_SUMS = 16
_MOST_WORDS = 16_000_000


def combine(columns: Iterable[Column]) -> np.ndarray:
    """Digest each row's cells in these columns."""
    state = np.zeros(1, np.uint64)
    for column in columns:
        state = mix(column.digests(exact=True), state)
    return state


def _factors(names: Iterable[str]) -> np.ndarray:
    folded = hash_words(map(name_key, ordered := in_order(names := list(names))))
    distinct = dict(zip(ordered, mix(folded, occurrence(folded)), strict=True))
    return np.array([distinct[name] for name in names], np.uint64) | np.uint64(1)


def _sketch(digests: np.ndarray) -> np.ndarray:
    # Most columns of a large table have enough distinct values among their least digests.
    values = pd.unique(digests[digests < 2**58])
    if len(values) < SKETCH:
        values = pd.unique(digests)
    if len(values) > SKETCH:
        values = np.partition(values, SKETCH)[:SKETCH]
    sketch = np.full(SKETCH, EMPTY)
    sketch[: len(values)] = np.sort(values) >> np.uint64(32)
    return sketch


def _pair_sketch(cells: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Sketch which id has which value, without a value so common that it agrees by chance."""
    middle = np.partition(cells, len(cells) // 2)[len(cells) // 2]
    telling = cells != middle if (cells == middle).mean() > 0.6 else np.ones(len(cells), bool)
    return _sketch(mix(cells, ids)[telling & (cells != 0)])


def make_keys(
    columns: dict[str, Column], labels: np.ndarray, ids: np.ndarray | None, id_names: list[str]
) -> RowKeys:
    """Digest the rows. `labels` holds digests, and only tells rows apart that are equal."""
    n = len(labels)
    depth = len(columns) // 2 + 1
    room = max(2, _MOST_WORDS // n)
    sums = np.zeros((min(depth, _MOST_SUMS, room), n), np.uint64)
    factors = _factors(columns)
    totals = np.zeros(len(columns), np.uint64)
    values = np.full((len(columns), SKETCH), EMPTY)
    pairs = np.full((0 if ids is None else len(columns), SKETCH), EMPTY)
    content = np.zeros(n, np.uint64)
    order = np.argsort(factors)
    names = list(columns)
    for place, index in enumerate(order):
        cells = columns[names[index]].digests()
        totals[place], values[place] = cells.sum(), _sketch(cells)
        if ids is not None and names[index] not in id_names:
            pairs[place] = _pair_sketch(cells, ids)
        content += np.where(cells == 0, cells, mix(cells, factors[index]))
        for total in sums:
            total += cells
            cells *= factors[index]
    if ids is None:
        labelled = mix(content, labels)
        content = np.where(multiplicity(content) == multiplicity(labelled), content, labelled)
    return RowKeys(
        identity=mix(content, occurrence(content)) if ids is None else ids,
        origin=(content if ids is None else mix(content, ids)).sum(keepdims=True),
        ids=np.zeros(0, np.uint64) if ids is None else ids,
        sums=sums,
        tie=(labels >> np.uint64(56)).astype(np.uint8),
        columns=factors[order],
        totals=totals,
        values=values,
        pairs=pairs,
    )


def carry_over(
    keys: RowKeys, columns: dict[str, Column], labels: np.ndarray, memory: Path
) -> RowKeys:
    """Give rows the identities that they had in the last run, and remember them for the next.

    The folder has a file for each unrelated table, so that experiments may go back and forth.
    """
    most = 0
    carried = keys
    for path in sorted(memory.glob("*.keys")):
        try:
            old = RowKeys.from_bytes(path.read_bytes())
        except ValueError:
            continue
        found = _find_again(old, keys, columns, labels)
        count = int((found >= 0).sum())
        if count > most and count >= 0.5 * min(len(old), len(keys)):
            carried = replace(keys, identity=_inherit(old, keys, found), origin=old.origin)
            most = count
    with replacing(memory / f"{carried.origin[0]:016x}.keys") as scratch:
        scratch.write_bytes(carried.to_bytes())
    return carried


def _find_again(
    old: RowKeys, keys: RowKeys, columns: dict[str, Column], labels: np.ndarray
) -> np.ndarray:
    # A table that returns to its first form is matched by value, like any other.
    found = match_rows(old, replace(keys, origin=~old.origin))
    known = np.isin(_factors(columns), old.columns)
    if (found >= 0).mean() < 0.5 and len(old.columns) / 2 < known.sum() < len(known):
        before = {name: columns[name] for name, k in zip(columns, known, strict=True) if k}
        return match_rows(old, replace(make_keys(before, labels, None, []), origin=~old.origin))
    return found


def _inherit(old: RowKeys, new: RowKeys, found: np.ndarray) -> np.ndarray:
    identity = new.identity.copy()
    fresh = np.ones(len(new), bool)
    fresh[found[found >= 0]] = False
    identity[found[found >= 0]] = old.identity[found >= 0]
    while (taken := fresh & np.isin(identity, old.identity)).any():
        identity[taken] = mix(identity[taken], 1)
    return identity
