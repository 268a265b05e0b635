"""Which rows of a file are the project's training rows, which its test rows, and which are new."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cvledger.core import layout
from cvledger.core.errors import UserError
from cvledger.data.identity.hashing import hash_numbers, mix, multiplicity, occurrence
from cvledger.data.identity.identify import combine, make_keys
from cvledger.data.identity.keys import RowKeys
from cvledger.data.reading.columns import Column, Style, read_column
from cvledger.data.reading.conform import read_features
from cvledger.data.reading.dates import seconds
from cvledger.data.reading.kinds import is_exported_index
from cvledger.data.reading.names import Names, in_order
from cvledger.data.reading.numbers import decimal_shown
from cvledger.data.reading.sources import Cells
from cvledger.data.table import Schema, read_table

MARKS = np.array(["new", "training", "test"], object)
_NEW, _TRAINING, _TEST = range(3)
# Features alone identify a row if the table would hold its values by chance less often than this.
_CHANCE = 0.01


def has_split(root: Path) -> bool:
    return all((root / file).is_file() for file in (layout.TRAIN, layout.TEST, layout.KEYS))


def mark_rows(root: Path, cells: Cells) -> np.ndarray:
    """Return `training`, `test` or `new` for each row. No label is read.

    A row is found by its data.id, else by all its cells, else by its features. Where nothing
    tells a row from a test row, it counts as one. Rows that the split left out are `new`.
    """
    train, test = (read_table(root / file, labels=False) for file in (layout.TRAIN, layout.TEST))
    keys = RowKeys.from_bytes((root / layout.KEYS).read_bytes())
    schema = train.schema
    position = np.concatenate([train.position, test.position])
    order = np.argsort(position)  # The rows of both sides, as the table has them.
    position, side = position[order], np.repeat([_TRAINING, _TEST], [len(train), len(test)])[order]

    names = Names(cells.columns)
    present = {name: cells.columns[found] for name in schema.kinds if (found := names.get(name))}
    X = _features(present, schema, cells)
    given = [_digests(X[name]) for name in X]
    stored = [np.concatenate([_digests(train.X[n]), _digests(test.X[n])])[order] for n in X]
    columns = _columns(present, schema, cells.separator)

    marks = np.full(len(cells.rows), _NEW)
    has_ids = bool(schema.id) and set(schema.id) <= columns.keys()
    if has_ids:
        ids = combine(columns[name] for name in in_order(schema.id))
        found = pd.Index(keys.ids[position]).get_indexer(pd.Index(ids))
        if _same_rows(given, stored, found):
            marks = np.where(found < 0, _NEW, side[found])
    content = {n: column for n, column in columns.items() if not is_exported_index(n, column)}
    is_whole = len(content) == len(keys.columns)
    if is_whole:
        sums = make_keys(content, np.zeros(len(marks), np.uint64), None, []).sums[:2]
        by_cells = _match(_row_keys(sums), _row_keys(keys.sums[: len(sums), position]), side)
        marks = np.where(marks == _NEW, by_cells, marks)
    if given:
        # Better evidence calls the remaining rows new, unless their features are too rare for that.
        usable = _is_rare(stored) if has_ids or is_whole else np.ones(len(side), bool)
        by_features = _match(_row_keys(given), _row_keys(stored)[usable], side[usable])
        marks = np.where(marks == _NEW, by_features, marks)
    return MARKS[marks]


def _features(present: dict[str, pa.ChunkedArray], schema: Schema, cells: Cells) -> pd.DataFrame:
    """Read the project's features as far as the file has them: the model may be another's."""
    shared = {name: kind for name, kind in schema.features.items() if name in present}
    if 2 * len(shared) > len(schema.features):
        with suppress(UserError):
            narrowed = replace(schema, features=shared)
            return read_features(present, narrowed, cells.rows, cells.separator)[0]
    return pd.DataFrame()


def _columns(
    present: dict[str, pa.ChunkedArray], schema: Schema, separator: str | None
) -> dict[str, Column]:
    decimal = decimal_shown(present.values()) or schema.decimal
    style = Style(decimal, schema.day_first, schema.missing, separator)
    return {name: read_column(name, cells, style) for name, cells in present.items()}


def _digests(values: pd.Series) -> np.ndarray:
    """Digest a feature's values, with as many digits as any file format keeps."""
    if values.dtype.kind == "M":
        return hash_numbers(seconds(values.to_numpy("datetime64[us]")))
    if values.dtype.kind == "f":
        return hash_numbers(values.to_numpy())
    return pd.util.hash_pandas_object(values.fillna(""), index=False).to_numpy()


def _row_keys(columns: list[np.ndarray] | np.ndarray) -> np.ndarray:
    keys = np.zeros(1, np.uint64)
    for column in columns:
        keys = mix(column, keys)
    return keys


def _match(given: np.ndarray, stored: np.ndarray, side: np.ndarray) -> np.ndarray:
    """Return the side of the stored row with each given key.

    Equal rows are paired in order where the file has all of them, so that the table's own file
    gets exactly its split. Otherwise a key that occurs on both sides is a test row's.
    """
    marks = np.select(
        [np.isin(given, stored[side == _TEST]), np.isin(given, stored)], [_TEST, _TRAINING], _NEW
    )
    numbered = (mix(keys, occurrence(keys)) for keys in (stored, given))
    partner = pd.Index(next(numbered)).get_indexer(pd.Index(next(numbered)))
    paired = np.flatnonzero(partner >= 0)
    paired = paired[multiplicity(given)[paired] >= multiplicity(stored)[partner[paired]]]
    marks[paired] = side[partner[paired]]
    return marks


def _is_rare(stored: list[np.ndarray]) -> np.ndarray:
    """Mark the rows whose values would hardly meet again, if the columns were independent."""
    rows = len(stored[0])
    expected = np.full(rows, float(rows))
    for column in stored:
        expected *= (multiplicity(column) - 1) / rows
    return expected < _CHANCE


def _same_rows(given: list[np.ndarray], stored: list[np.ndarray], found: np.ndarray) -> bool:
    """Tell whether equal ids mean equal rows. In a new file that is numbered from 1 they do not.

    They do if the features agree in a quarter of the cells that would differ by chance.
    """
    here, there = np.flatnonzero(found >= 0), found[found >= 0]
    agreeing = by_chance = 0.0
    for ours, theirs in zip(given, stored, strict=True):
        agreeing += (ours[here] == theirs[there]).sum()
        by_chance += multiplicity(theirs)[there].sum() / len(theirs)
    return bool(given) and agreeing - by_chance >= (len(here) * len(given) - by_chance) / 4
