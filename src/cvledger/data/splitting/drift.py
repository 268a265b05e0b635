"""Finding a time in which close rows have more similar targets than chance allows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvledger.data.identity.hashing import mix
from cvledger.data.reading.dates import dates_from_numbers, seconds
from cvledger.data.reading.names import name_words
from cvledger.data.reading.time_parts import in_range, join_parts, part_numbers, unit_named
from cvledger.data.splitting.likeness import (
    Likeness,
    all_columns,
    drawn,
    evenly_sized,
    level_codes,
    level_means,
    likeness,
    sample,
)
from cvledger.data.table import Table

_BIRTH = {"birth", "birthday", "birthdate", "born", "dob"}
_CLOCKS = {"t", "time", "timestamp", "date", "period", "step", "tick", "epoch"}
# The values of a part whose name does not give its unit: the first one, and the possible last.
_FULL_RANGES = {"month": (1, [12]), "day": (1, [28, 29, 30, 31]), "hour": (0, [23])}
_FEWEST_MOMENTS = 5


@dataclass(frozen=True)
class Clock:
    """Columns that tell when a row happened, and each row's moment, NaN where it has none."""

    columns: list[str]
    moments: np.ndarray


@dataclass(frozen=True)
class Drift:
    clock: Clock
    likeness: Likeness

    @property
    def empty_share(self) -> float:
        return float(np.isnan(self.clock.moments).mean())


def find_clocks(table: Table) -> list[Clock]:
    """Return every way to read a time from the table, whether or not the target follows it."""
    columns = {n: v for n, v in all_columns(table).items() if _BIRTH.isdisjoint(name_words(n))}
    rows = sample(table, 5_000)
    some = {name: values.iloc[rows] for name, values in columns.items()}
    clocks = []
    for name, values in columns.items():
        if values.dtype.kind == "M":
            clocks.append(Clock([name], seconds(values.to_numpy("datetime64[us]"))))
    if units := _spread_date(some):
        clocks.append(Clock(list(units), join_parts(columns, units)))
    for name, values in columns.items():
        if (
            values.dtype.kind == "f"
            and name not in units
            and _counts_time(name, some[name], values)
        ):
            clocks.append(Clock([name], values.to_numpy()))
    return [clock for clock in clocks if np.isnan(clock.moments).mean() <= 0.25]


def find_drift(
    table: Table, scores: np.ndarray, bar: Likeness, clocks: list[Clock], group: np.ndarray | None
) -> Drift | None:
    """Return the clock along which the target is most alike, if that passes the bar.

    With a `group` for each row, only what rows of different groups share counts, since a split by
    group deals with the rest.
    """
    found = []
    series = series_of(table, scores) if clocks and group is None else None
    for clock in clocks:
        rows = np.flatnonzero(~np.isnan(clock.moments))
        if len(pd.unique(clock.moments[rows])) < _FEWEST_MOMENTS:
            continue
        # Ties stand in a random order, or a file that is sorted by its target would pass.
        rows = rows[np.argsort(mix(table.position[rows].astype(np.uint64), 2), kind="stable")]
        rows = rows[np.argsort(clock.moments[rows], kind="stable")]
        if group is None:
            measures = list(_in_blocks(scores[:, rows]))
        else:
            measures = list(_across_groups(scores[:, rows], level_codes(group[rows])))
        if series is not None:  # Several series in one table hide each other's drift.
            rows = rows[np.argsort(series[rows], kind="stable")]
            measures += _within_series(scores[:, rows], series[rows])
        if passing := [m for m in measures if m.reaches(bar)]:
            found.append(Drift(clock, max(passing)))
    best = max((drift.likeness.share for drift in found), default=0)
    # Of clocks that do about as well, take the one that most rows have; dates come first.
    close = [drift for drift in found if drift.likeness.share >= 0.7 * best]
    return min(close, key=lambda drift: drift.empty_share, default=None)


def series_of(table: Table, scores: np.ndarray) -> np.ndarray | None:
    """Return each row's level in the column of labels that best explains the target."""
    rows, shares = sample(table, 5_000), {}
    columns = all_columns(table)
    for name, values in columns.items():
        part = values.iloc[rows]
        if part.dtype.kind == "M" or (part.dtype.kind == "f" and (part % 1 != 0).any()):
            continue
        if unit_named(name) is None and part.nunique() <= len(part) / 4:
            shares[name] = likeness(level_codes(part), scores[:, rows]).share
    best = max(shares, key=shares.__getitem__, default=None)
    return None if best is None or shares[best] < 0.1 else level_codes(columns[best])


def _in_blocks(scores: np.ndarray, group: np.ndarray | None = None) -> Iterator[Likeness]:
    """Measure runs of 2, 6, 18 and more rows: short ones show a memory, and long ones a drift.

    Each run keeps one row of a `group`.
    """
    rows, length = scores.shape[1], 2
    while 4 * length <= rows:
        blocks = np.arange(rows) // length
        kept = np.flatnonzero(drawn(blocks, max(50_000, 100 * length) / rows))
        if group is not None:
            kept = kept[_one_of_each(group[kept] * rows + blocks[kept])]
        yield likeness(blocks[kept], scores[:, kept])
        length *= 3


def _within_series(scores: np.ndarray, series: np.ndarray) -> Iterator[Likeness]:
    """Measure rows that are sorted by series, then by time, around their series' mean."""
    within = scores - level_means(series, scores)[:, series]
    # If the target varies in a few series only, fewer rows bear on the result than the test counts.
    variance = level_means(series, np.square(within)).sum(axis=0)[series]
    counting = variance.mean() ** 2 / max(np.square(variance).mean(), 1e-24)
    for measure in _in_blocks(within):
        yield Likeness(measure.share, measure.z * np.sqrt(counting))


def _across_groups(scores: np.ndarray, group: np.ndarray) -> Iterator[Likeness]:
    """Measure a drift from early groups to late ones, and one that moves all groups together."""
    yield from _in_blocks(scores[:, _one_of_each(group)])
    within = scores - level_means(group, scores)[:, group]
    part = within.var(axis=1).sum() / scores.var(axis=1).sum()
    for measure in _in_blocks(within, group):
        yield Likeness(measure.share * part, measure.z)


def _one_of_each(codes: np.ndarray) -> np.ndarray:
    """Return the place of one row for each code, drawn at random, in ascending order."""
    shuffled = np.argsort(mix(np.arange(len(codes)), 3))
    return np.sort(shuffled[np.unique(codes[shuffled], return_index=True)[1]])


def _spread_date(columns: dict[str, pd.Series]) -> dict[str, str]:
    """Return the columns of a date that is spread over several, each with its unit."""
    parts = {}
    for unit in ("year", "quarter", "month", "week", "day", "hour", "minute"):
        fitting = [name for name, values in columns.items() if _is_part(name, values, unit)]
        if fitting:  # `year` is likelier than `year_built`, and `year_sold` beside `month_sold`.
            parts[unit] = fitting
    for chain in (
        ("year", "month", "day", "hour", "minute"),
        ("year", "week"),
        ("year", "day", "hour"),
        ("year", "quarter"),
        ("month", "day", "hour", "minute"),
        ("day", "hour", "minute"),
    ):
        for first in sorted(parts.get(chain[0], []), key=lambda name: len(name_words(name))):
            units = {first: chain[0]}
            for unit in chain[1:]:
                fitting = [name for name in parts.get(unit, []) if _belong_together(first, name)]
                if not fitting:
                    break
                units[fitting[0]] = unit
            # Values alone prove little: a rating may run from 1 to 12.
            named = all(map(unit_named, units))
            if len(units) >= (2 if named else 3) and (named or chain[0] == "year"):
                return units
    return {}


def _is_part(name: str, values: pd.Series, unit: str) -> bool:
    named = unit_named(name)
    if values.dtype.kind == "M" or named not in (unit, None):
        return False
    if named is None and unit not in ("year", *_FULL_RANGES):
        return False
    numbers = part_numbers(values)
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) < 0.9 * len(values) or (numbers % 1).any() or not in_range(numbers, unit).all():
        return False
    if unit == "year":
        return _are_years(numbers) or (named is not None and numbers.max() < 100)
    if named:
        return unit != "day" or numbers.max() > 7  # Or else it is a weekday.
    first, lasts = _FULL_RANGES[unit]
    return numbers.min() == first and numbers.max() in lasts


def _belong_together(name: str, other: str) -> bool:
    """`year_sold` goes with `month_sold`, and not with `month_built` or `hours_per_day`."""
    if not (unit_named(name) and unit_named(other)):
        return True
    rests = [{w for w in name_words(n) if not unit_named(w)} - {"of", "the"} for n in (name, other)]
    return rests[0] == rests[1]


def _are_years(numbers: np.ndarray) -> bool:
    return bool(numbers.min() >= 1600 and numbers.max() <= 2100)


def _counts_time(name: str, some: pd.Series, values: pd.Series) -> bool:
    """Say whether numbers are packed dates, Unix times, or the steps of a series or a panel.

    Steps come at equal distances, with equally many rows each. The year in which a house was
    built, or the time that a patient lived, does not.
    """
    numbers = some.dropna().to_numpy()
    if not len(numbers):
        return False
    words = name_words(name)
    if words in (["date"], ["datetime"], ["timestamp"]):  # In any coding, such as 800102.
        return True
    if 1.9e13 < numbers.min() < 2.1e13:  # 20240331103000
        numbers = numbers // 1e6
    if numbers.min() > 190_000:
        dates = dates_from_numbers(numbers)
        recent = (dates > np.datetime64("1990")) & (dates < np.datetime64("2040"))
        return bool(not np.isnat(dates).any() and (numbers.max() < 1e8 or recent.all()))
    named = any(word in _CLOCKS or unit_named(word.removesuffix("s")) for word in words)
    if not (_are_years(numbers) or named):
        return False
    moments, sizes = np.unique(values.dropna(), return_counts=True)
    if len(moments) < _FEWEST_MOMENTS:
        return False
    steps = np.diff(moments)
    unit = "year" if _are_years(numbers) else unit_named(name)
    if (unit != "year" and len(moments) <= 31) or (unit == "hour" and moments[-1] <= 24):
        return False  # The week of a treatment, or an hour of the day, comes round again.
    regular = np.isclose(steps, np.median(steps), rtol=0.15).mean() >= 0.6
    return bool(regular and evenly_sized(sizes))
