"""Which kind a column is, and its values as a feature of that kind."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from cvledger.core.console import counted
from cvledger.core.errors import UserError
from cvledger.data.reading.columns import Column
from cvledger.data.reading.names import fold, is_id_name, is_index_name, is_time_name, listed

if TYPE_CHECKING:
    from cvledger.config.schema import Kind

FEATURE_KINDS = ("number", "category", "text", "date")


def value_kind(column: Column) -> Kind:
    """Return number or date if nearly all cells are such, and category if not."""
    if column.codes is None:
        return "number" if column.dates is None else "date"
    counts = np.bincount(column.codes, minlength=len(column.blank)) * ~column.blank
    readings: dict[Kind, np.ndarray | None] = {"date": column.dates, "number": column.numbers}
    for kind, values in readings.items():
        if values is None:
            continue
        good = (counts > 0) & ~np.isnan(values)
        share = counts[good].sum() / max(counts.sum(), 1)
        other_words = (counts > 0).sum() - good.sum()
        # In "0, 1, 2, 3+" the word is a level like the others; among many numbers it is a stray.
        if share >= 0.98 or (share >= 0.7 and good.sum() >= 5 * other_words and good.sum() > 10):
            return kind
    return "category"


def is_exported_index(name: str, column: Column) -> bool:
    if not is_index_name(name):
        return False
    numbers = column.by_row(column.numbers)
    whole = bool((numbers == np.rint(numbers)).all())
    distinct = len(pd.unique(column.digests(exact=True))) == len(numbers)
    if fold(name) in ("index", "level_0"):
        return whole and distinct
    first = not fold(name).startswith("unnamed") or fold(name) == "unnamed: 0"
    return whole or (distinct and (first or not np.isfinite(numbers).all()))


def guess_kind(name: str, column: Column) -> Kind:
    """Tell the kind from the name and the values, in whatever order the rows are."""
    kind = value_kind(column)
    if is_exported_index(name, column):
        return "identifier"
    if kind == "category":
        return _kind_of_words(name, column)
    values = column.by_row(column.numbers if kind == "number" else np.asarray(column.dates))
    known = values[~np.isnan(values)]
    if not len(known) or (len(known) == len(values) and known.min() == known.max()):
        return "constant"
    if kind == "number" and (known == np.rint(known)).all():
        distinct = len(pd.unique(known))
        if is_id_name(name) and distinct > min(20, 0.9 * len(known)):
            return "identifier"
        # A quantity that filled its range so densely would repeat some of its values.
        counter = distinct == len(values) >= 50 and distinct**2 >= 40 * (np.ptp(known) + 1)
        if counter and not is_time_name(name):
            return "identifier"
    return kind


def _kind_of_words(name: str, column: Column) -> Kind:
    codes, words = column.spelled()
    counts = np.bincount(codes, minlength=len(words))
    present = np.flatnonzero(counts)
    if len(present) <= 10 and len(pc.unique(words.take(present))) <= 1:
        return "constant"
    used = (counts > 0) & ~column.blank
    distinct, filled = used.sum(), counts[used].sum()
    if not distinct:
        return "category"
    spaces = pc.count_substring(words, " ").to_numpy()[used]
    many = distinct > min(20, 0.9 * filled)
    if many and is_id_name(name) and spaces.mean() < 2:
        return "identifier"
    wide = pc.binary_length(words).to_numpy() - pc.utf8_length(words).to_numpy()
    length = spaces.mean() + 1 + wide[used].mean() / 6  # Some scripts write no spaces.
    if many and (length >= 8 or (length >= 3 and distinct > 0.2 * filled)):
        return "text"
    if distinct > 0.95 * filled and filled >= 20:
        return "text" if length >= 2.5 else "identifier"
    return "category"


def feature_values(
    name: str, column: Column, kind: Kind, rows: np.ndarray
) -> tuple[np.ndarray | pd.Series, list[str]]:
    """Return a feature's values, and notes on the cells that were read as missing."""
    if kind in ("category", "text"):
        return column.as_words(), _near_misses(name, column) if kind == "category" else []
    values = column.as_numbers() if kind == "number" else column.as_dates()
    notes = []
    if (strays := column.strays(kind)).any():
        words = column.as_words()[strays].unique()
        first = f"first in row {rows[strays][0]:,}"
        found = f"{counted(strays.sum(), 'cell')} with {listed(words)} ({first})"
        if strays.sum() > 0.5 * column.filled().sum():
            raise UserError(
                f"Column '{name}' should hold {kind}s, but has {found}. Mend them, list them in "
                "data.missing, or check data.decimal and the column's kind in data.columns.",
                settings=["data.missing", "data.decimal", "data.columns"],
            )
        notes.append(f"Column '{name}' holds {kind}s; read as missing: {found}.")
    if kind == "number" and (infinite := np.isinf(values)).any():
        values = np.where(infinite, np.nan, values)
        notes.append(
            f"Column '{name}' has {counted(infinite.sum(), 'infinite value')} "
            f"(first in row {rows[infinite][0]:,}), read as missing."
        )
    return values, notes


def _near_misses(name: str, column: Column) -> list[str]:
    """Point out categories that may be numbers with a few slips."""
    if column.words is None:
        return []
    numeric = column.by_row(~np.isnan(column.numbers))
    if 0.5 * column.filled().sum() < numeric.sum() < column.filled().sum():
        words = listed(column.as_words()[column.strays("number")].unique())
        return [
            f"Column '{name}' is read as categories, since it has {words} among its numbers. "
            "If those mean 'no value', list them in data.missing."
        ]
    return []
