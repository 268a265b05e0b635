"""Which kind a column is, and its values as a feature of that kind."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from cvledger.core.console import counted
from cvledger.core.errors import UserError
from cvledger.data.reading.codes import has_leading_zeros, lettered
from cvledger.data.reading.columns import Column
from cvledger.data.reading.names import (
    fold,
    has_id_word,
    is_id_name,
    is_index_name,
    is_numbering_name,
    is_time_name,
    listed,
    name_words,
)
from cvledger.data.reading.spelling import UNSPACED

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
    """Tell the kind from the values, in whatever order the rows are.

    Whole words of the name decide only between readings that the values leave open.
    """
    kind = value_kind(column)
    if is_exported_index(name, column):
        return "identifier"
    if kind == "category" or (kind == "number" and _holds_codes(column)):
        return _kind_of_words(name, column)
    if kind == "date" and column.words is None and _holds_amounts(name, column.numbers):
        kind = "number"
    values = column.by_row(column.numbers if kind == "number" else np.asarray(column.dates))
    known = values[~np.isnan(values)]
    if not len(known) or (len(known) == len(values) and known.min() == known.max()):
        return "constant"
    whole = kind == "number" and (known == np.rint(known)).all() and np.isfinite(known).all()
    return "identifier" if whole and _holds_ids(name, known) else kind


def _holds_codes(column: Column) -> bool:
    """Say whether a column of mostly numbers holds codes, as `0117` or `V10` among them show."""
    if column.words is None:
        return False
    with_letters = column.by_row(lettered(column.words) & ~column.blank).sum()
    # One such cell, or one in a thousand, is a slip of the finger.
    return has_leading_zeros(column.words) or with_letters > max(1, column.filled().sum() / 1000)


def _holds_amounts(name: str, numbers: np.ndarray) -> bool:
    """Say whether numbers that could be a spreadsheet's days (45382 is 2024-03-31) are not."""
    values = pd.unique(numbers[numbers < 60_000])
    if not len(values):
        return False
    rounded = len(values) > 5 and (values % 50 == 0).mean() > 0.5
    from_1990s_to_2040s = values.min() < 36_526 and values.max() > 51_136
    # `salary_at_hire_date` names a salary, but `created_at_date` a date.
    measured_then = re.search(r"(?<!ed) (at|on|per|since) .*date", " ".join(name_words(name)))
    return bool(rounded or from_1990s_to_2040s or measured_then)


def _holds_ids(name: str, numbers: np.ndarray) -> bool:
    """Say whether whole numbers name their rows, or the things in them, and measure nothing."""
    values = np.unique(numbers)
    rows, distinct, span = len(numbers), len(values), values[-1] - values[0] + 1
    unique = distinct >= 0.95 * rows  # A few rows may have been entered twice.
    if is_time_name(name) and values[0] >= 1800 and values[-1] <= 2100:  # Years, as in `yearID`.
        return False
    many = distinct > min(20, 0.9 * rows)
    if many and is_id_name(name) and (has_id_word(name) or unique or _look_issued(values)):
        return True
    if not unique or distinct < 10 or is_time_name(name):
        return False
    if is_numbering_name(name) and _look_issued(values):
        return True
    if distinct < rows and distinct < span:  # Repeats beside gaps, as ranks with ties have them.
        return False
    # A short run may be the settings of an experiment, unless it starts as counting does.
    counts_up = (0 <= values[0] <= 2 or values[0] % 100 == 1) and span <= 1.5 * distinct
    # A quantity that filled its range this densely would have 20 repeats or more.
    return bool(counts_up or (distinct >= 50 and distinct**2 >= 40 * span))


def _look_issued(values: np.ndarray) -> bool:
    """Say whether sorted, distinct numbers have one length or an even spread, as ids do.

    Amounts crowd at the low end of their range, or around a mean.
    """
    if values[0] < 0:
        return False
    if values[0] >= 1000 and len(f"{values[0]:.0f}") == len(f"{values[-1]:.0f}"):
        return True
    places = (values - values[0]) / max(np.ptp(values), 1)
    distance = np.abs(places - np.linspace(0, 1, len(values))).max()
    # Kolmogorov and Smirnov's bound at 1%, with room for ids that were issued in batches.
    return bool(distance < 0.1 + 1.63 / np.sqrt(len(values)))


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
    # About how many words a cell has. Beside the spaces, six letters of two bytes count as a word,
    # and so do two characters of a script without spaces, which have three bytes each.
    extra_bytes = pc.binary_length(words).to_numpy() - pc.utf8_length(words).to_numpy()
    wide = words.take(np.flatnonzero(used & (extra_bytes > 0)))
    unspaced = pc.count_substring_regex(wide, f"[{UNSPACED}]").to_numpy().sum() / distinct
    length = spaces.mean() + 1 + (extra_bytes[used].mean() + unspaced) / 6
    if many and is_id_name(name) and spaces.mean() + unspaced / 2 < 2:
        return "identifier"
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
    if column.words is None or _holds_codes(column):
        return []
    numeric = column.by_row(~np.isnan(column.numbers))
    if 0.5 * column.filled().sum() < numeric.sum() < column.filled().sum():
        words = listed(column.as_words()[column.strays("number")].unique())
        return [
            f"Column '{name}' is read as categories, since it has {words} among its numbers. "
            "If those mean 'no value', list them in data.missing."
        ]
    return []
