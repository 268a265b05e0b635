"""Cutting rows in time. Rows of the same moment always stay together."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from cvledger.core.errors import UserError
from cvledger.data.reading.dates import day_first_shown, parse_dates, seconds, shift_back
from cvledger.data.table import Schema

_NUMBER = "a number in its own units, unless data.columns makes it a date"


def _dated(schema: Schema) -> bool:
    return bool(schema.time_units) or schema.kinds.get(str(schema.time)) == "date"


def show_time(moment: float, schema: Schema) -> str:
    if not _dated(schema):
        return f"{moment:.12g}"
    return str(pd.Timestamp(moment, unit="s")).removesuffix(" 00:00:00")


def _month(digits: re.Match[str]) -> str:
    return f"{digits[1]}-{digits[2] or '01'}"


def read_cutoff(cutoff: str, schema: Schema) -> float:
    if _dated(schema):
        word = pa.array([re.sub(r"^(\d{4})(\d\d)?$", _month, cutoff.strip())])
        day_first, unclear = day_first_shown(word)
        moment = np.nan if unclear else seconds(parse_dates(word, day_first))[0]
    else:
        moment = pd.to_numeric(cutoff, errors="coerce")
    if np.isnan(moment):
        form = "a date such as 2024-03-31" if _dated(schema) else _NUMBER
        raise UserError(f"split.cutoff is '{cutoff}', but '{schema.time}' calls for {form}.")
    return float(moment)


def latest(time: np.ndarray, count: int) -> float:
    """Return the moment from which there are most nearly `count` rows, and some before it."""
    moments, sizes = np.unique(time, return_counts=True)
    if len(moments) < 2:
        raise UserError("All rows have the same time, so none is later. Remove data.time.")
    from_here = np.cumsum(sizes[::-1])[::-1]
    return float(moments[1 + np.abs(from_here[1:] - count).argmin()])


def before(
    time: np.ndarray, start: float, gap: str | None, schema: Schema, setting: str
) -> np.ndarray:
    """Mark the rows that may train a model for the rows from `start` on.

    A row stays if it is earlier than `start` by more than the gap: a label that looks exactly
    that far ahead would otherwise cover the first moment of the later period.
    """
    if gap is None or gap == "0":
        return time < start
    try:
        end = shift_back(start, gap) if _dated(schema) else start - float(gap)
    except (ValueError, OverflowError):
        end = np.nan
    if not end <= start:
        form = "a duration such as 30d, 12h or 2 months" if _dated(schema) else _NUMBER
        raise UserError(f"{setting} is '{gap}', but '{schema.time}' calls for {form}.")
    return time < end
