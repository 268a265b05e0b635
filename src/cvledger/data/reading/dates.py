"""Dates and durations as people write them."""

import re
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cvledger.data.reading.spelling import is_short, matches

_TIME = r"((?:[T ,]+\d{1,2}:\d\d.*)?)$"
_YEAR_FIRST = r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)" + _TIME
_YEAR_LAST = (
    r"^(?P<first>\d\d?)[-/.] ?(?P<second>\d\d?)[-/.] ?(?P<year>\d{4}|\d\d)(?P<time>" + _TIME[1:]
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_WEEK = r"^([12]\d{3})[- ]?W([0-5]\d)$"
_PERIODS = {
    r"(?i)^([12]\d{3})[- /]?Q([1-4])$": r"\1Q\2",
    r"(?i)^Q([1-4])[- /]?([12]\d{3})$": r"\2Q\1",
    r"^([12]\d{3})(?:[-/]|[- ]?M)(0[1-9]|1[0-2])$": r"\1-\2",
    rf"(?i)^([12]\d{{3}})[- ]({_MONTH})$": r"\2 \1",
}
_SHORT_YEARS = (
    r"^(\d\d?[-/.] ?\d\d?[-/.] ?)(YEAR)" + _TIME,
    rf"(?i)^([^:]*{_MONTH}(?:[^:]*[- /,])?)(YEAR)" + _TIME,
)
_OTHER = (
    rf"(?i)^(?:[a-z]{{3,9}},? )?(?:{_DAY}[- /]?{_MONTH}[- /,]*|{_MONTH}[- /]{_DAY}[- /,]+)"
    rf"(?:\d{{4}}|\d\d){_TIME}|^{_MONTH}[- ]\d{{4}}$"
    r"|^(?:0[1-9]|1[0-2])/[12]\d{3}$|^[12]\d{7}(?:T\d{4,6}Z?)?$"
)
_DATE = rf"(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[-/ ]?{_MONTH}[-/ ]?\d{{2,4}})"
# How logs, cameras and databases write a moment, and the same in a form above. Applied in order.
_STAMPS = {
    r"^(\d{4})[:_年년] ?(\d\d?)[:_月월] ?(\d\d?)[日일]?": r"\1-\2-\3",  # 2020:09:01, 2020年9月1日
    r"^(\d{4})(\d\d)(\d\d)([-_T ]\d\d?:)": r"\1-\2-\3\4",  # 20200901 10:00
    r"^([12]\d{3})(\d\d)(\d\d)[_ ](\d\d)(\d\d)(\d\d)$": r"\1-\2-\3 \4:\5:\6",  # 20200901_100000
    rf"(?i)^(\d{{4}})[- /]({_MONTH})[- /](\d\d?)\b": r"\3-\2-\1",  # 2020-Sep-01
    rf"(?i)^{_DATE}[-_:T ](\d\d?)[-_:.](\d\d)[-_:.](\d\d)": r"\1 \2:\3:\4",  # ...-10.00.00
    rf"(?i)^{_DATE}[-_:](\d\d?:\d\d)": r"\1 \2",  # 2020-09-01-10:00
    r"^(\d{4}-\d\d-\d\d)[T ](\d\d)$": r"\1 \2:00",  # 2020-09-01T10
    rf"(?i)^(?:[a-z]{{3}} )?({_MONTH}) +(\d\d?) (\d.*) (\d{{4}})$": r"\1 \2 \4 \3",  # C's ctime
    r" at (\d\d?:\d\d)": r" \1",
}


def look_like_dates(words: pa.Array) -> np.ndarray:
    """Mark the usual forms of a date. Row identities rest on this, so new ones go in `_STAMPS`."""
    return matches(words, "|".join([_YEAR_FIRST, _YEAR_LAST, _WEEK, _OTHER, *_PERIODS]))


def plain_stamps(words: pa.Array) -> pa.Array:
    """Rewrite time stamps such as `2020-09-01-10:00:00` in one of the usual forms."""
    other = ~look_like_dates(words) & is_short(words)
    stamps = words.filter(other)
    for form, plain in _STAMPS.items():
        stamps = pc.replace_substring_regex(stamps, form, plain)
    return pc.replace_with_mask(words, pa.array(other), stamps)


def day_first_shown(words: pa.Array) -> tuple[bool | None, str | None]:
    """Return whether the day comes first, if the words prove it, or else a word in doubt."""
    words = words.filter(matches(words, _YEAR_LAST))
    parts = pc.extract_regex(words, _YEAR_LAST)
    first, second = (parts.field(name).cast(pa.int64()).to_numpy() for name in ("first", "second"))
    days, months = (first > 12).any(), (second > 12).any()
    if days != months:
        return bool(days), None
    doubtful = words.filter(first != second)
    return None, doubtful[0].as_py() if len(doubtful) else None


def parse_dates(words: pa.Array, day_first: bool | None) -> np.ndarray:
    """Return each word's moment, in UTC if it names a zone, or NaT."""
    words = pc.if_else(look_like_dates(words), words, None)
    month_day = r"\2-\1" if day_first else r"\1-\2"
    if not matches(words.drop_null(), _YEAR_FIRST).all():
        for form, plain in _PERIODS.items():
            words = pc.replace_substring_regex(words, form, plain)
        for form, (years, century) in product(_SHORT_YEARS, ((r"69|[7-9]\d", 19), (r"\d\d", 20))):
            words = pc.replace_substring_regex(
                words, form.replace("YEAR", years), rf"\1{century}\2\3"
            )
        words = pc.replace_substring_regex(words, _YEAR_LAST, rf"\3-{month_day}\4")
    # One word with nanoseconds would narrow pandas' range to the years 1677 to 2262.
    words = pc.replace_substring_regex(words, r"(:\d\d\.\d{6})\d+", r"\1")
    with warnings.catch_warnings(action="ignore"):
        read = pd.to_datetime(words.to_pandas(), format="mixed", errors="coerce", utc=True)
    moments = read.dt.tz_localize(None).to_numpy("datetime64[us]", copy=True)
    if (weeks := matches(words, _WEEK)).any():
        mondays = pc.replace_substring_regex(words.filter(weeks), _WEEK, r"\1 \2 1").to_pandas()
        moments[weeks] = pd.to_datetime(mondays, format="%G %V %u", errors="coerce")
    return moments


def packed_dates(numbers: np.ndarray) -> np.ndarray:
    """Read numbers such as 20240331 and 202403 as dates, and give NaT for others."""
    packed = np.where(numbers < 1e6, numbers * 100 + 1, numbers)
    valid = (packed > 19e6) & (packed < 21e6) & (numbers == np.rint(numbers))
    codes, distinct = pd.factorize(np.where(valid, packed, 0).astype(np.int64))
    days = pd.to_datetime(distinct.astype(str), format="%Y%m%d", errors="coerce")
    return days.to_numpy("datetime64[us]")[codes]


def dates_from_numbers(numbers: np.ndarray) -> np.ndarray:
    """Read numbers known to be dates: packed, years, a spreadsheet's days, or Unix time."""
    dates = packed_dates(np.where((numbers >= 1900) & (numbers < 2100), numbers * 100 + 1, numbers))
    for low, high, zero, step in (
        (1e4, 1e5, 25_569, 86_400),
        (1e8, 1e10, 0, 1),
        (1e11, 1e13, 0, 1e-3),
    ):
        fits = (numbers >= low) & (numbers < high)
        dates[fits] = np.rint((numbers[fits] - zero) * step).astype("datetime64[s]")
    return dates


def seconds(moments: np.ndarray) -> np.ndarray:
    return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def shift_back(moment: float, gap: str) -> float:
    """Return the time, in seconds, that lies a duration such as `30d` or `2 months` earlier."""
    if match := re.fullmatch(r"(\d+) ?(mo|months?|y|years?)", gap.strip().lower()):
        step = pd.DateOffset(months=int(match[1]) * (12 if match[2][0] == "y" else 1))
        start = pd.Timestamp(moment, unit="s")
        earlier = start - step
        return (earlier + pd.offsets.MonthEnd(0) if start.is_month_end else earlier).timestamp()
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+)", gap.strip().lower())
    units = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
    for unit, length in units.items():
        if match and match[2] != "m" and f"{unit}s".startswith(match[2]):
            return moment - float(match[1]) * length
    raise ValueError(gap)
