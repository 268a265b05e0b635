"""A time that is spread over columns, such as year, month, day and hour."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cvledger.core.errors import UserError
from cvledger.data.reading.dates import seconds
from cvledger.data.reading.names import name_words

# Each unit's first and last value. A day may count through the year, and an hour up to 24.
RANGES = {
    "year": (0, 9999),
    "quarter": (1, 4),
    "month": (1, 12),
    "week": (0, 53),
    "day": (0, 366),
    "hour": (0, 24),
    "minute": (0, 60),
    "second": (0, 61),
}
_MONTHS_IN = {"year": 12, "quarter": 3, "month": 1}
_SECONDS_IN = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
_SHORT = {"yr": "year", "qtr": "quarter", "mo": "month", "mon": "month", "mnth": "month"}
_SHORT |= {"wk": "week", "dy": "day", "doy": "day", "hr": "hour", "min": "minute", "sec": "second"}
_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# For a column whose name says nothing: the units that may follow the one before it.
_NEXT = {
    "": ["year"],
    "year": ["month", "week", "day"],
    "month": ["day"],
    "week": ["day"],
    "date": ["hour"],
    "day": ["hour"],
    "hour": ["minute"],
    "minute": ["second"],
}


def unit_named(name: str) -> str | None:
    """Return the finest unit among a name's words: `DayOfMonth` is a day. A weekday is none."""
    units = {_SHORT.get(word, word) for word in name_words(name)}
    if {"day", "week"} <= units:
        return None
    return next((unit for unit in reversed(RANGES) if unit in units), None)


def part_numbers(values: pd.Series) -> np.ndarray:
    """Return a part's values as floats, with the English names of months as 1 to 12."""
    if values.dtype.kind in "biuf":
        return values.to_numpy(float)
    codes, words = pd.factorize(values, use_na_sentinel=False)
    months = {name: number for number, name in enumerate(_MONTH_NAMES, 1)}
    named = pd.Series([months.get(str(word)[:3].lower()) for word in words], dtype=float)
    return named.fillna(pd.to_numeric(pd.Series(words), errors="coerce")).to_numpy(float)[codes]


def in_range(numbers: np.ndarray, unit: str) -> np.ndarray:
    first, last = RANGES[unit]
    return (numbers >= first) & (numbers <= last)


def find_units(parts: Mapping[str, pd.Series]) -> dict[str, str]:
    """Return each column's unit: `date`, the one in its name, or the next that fits its values."""
    units: dict[str, str] = {}
    unit = ""
    for name, values in parts.items():
        if values.dtype.kind == "M":
            unit = "date"
        elif named := unit_named(name):
            unit = named
        else:
            numbers, options = part_numbers(values), _NEXT.get(unit, [""])
            fitting = (each for each in options if each and in_range(numbers, each).all())
            unit = next(fitting, options[0])
        units[name] = unit
    taken = list(units.values())
    beside_date = {"date", "hour", "minute", "second"}
    if (
        "" in taken
        or len(set(taken)) < len(taken)
        or ("date" in taken and not beside_date.issuperset(taken))
        or {"month", "week"} <= set(taken)
        or ("quarter" in taken and {"month", "week"} & set(taken))
    ):
        raise UserError(
            f"data.time is {list(parts)}, which do not make up one time. List each part once, the "
            "largest first, such as [year, month, day, hour], [year, week] or [date, hour].",
            settings=["data.time"],
        )
    return units


def join_parts(
    parts: Mapping[str, pd.Series] | pd.DataFrame, units: Mapping[str, str]
) -> np.ndarray:
    """Return each row's seconds since 1970, or NaN if a part is missing.

    Without a year the dates lie in 2000, which has a 29 February. A day past its month's end runs
    on into the next month.
    """
    rows = len(parts[next(iter(units))])
    months, rest = np.full(rows, (2000 - 1970) * 12.0), np.zeros(rows)
    for name, unit in units.items():
        if unit == "date":
            months[:] = 0
            rest += seconds(parts[name].to_numpy("datetime64[us]"))
            continue
        numbers = part_numbers(parts[name])
        if unit == "year":  # Two-digit years run from 1969 to 2068.
            months += 12 * np.where(numbers < 100, (numbers + 31) % 100 - 31, numbers - 2000)
        elif unit in _MONTHS_IN:
            months += _MONTHS_IN[unit] * (numbers - 1)
        else:
            rest += _SECONDS_IN[unit] * (numbers - (unit in ("week", "day")))
    known = np.abs(months) < 12 * 10_000
    starts = np.where(known, months, 0).astype(np.int64).astype("datetime64[M]")
    return np.where(known, seconds(starts) + rest, np.nan)
