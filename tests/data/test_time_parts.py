"""A time that is spread over columns."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvledger.core.errors import UserError
from cvledger.data.reading.time_parts import find_units, join_parts


@given(st.lists(st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1)), min_size=1))
def test_the_parts_of_a_moment_join_to_that_moment(moments):
    moments = pd.Series(moments).dt.floor("s")
    units = ("year", "month", "day", "hour", "minute", "second")
    parts = {f"part {n}": getattr(moments.dt, unit) for n, unit in enumerate(units)}
    expected = (moments - pd.Timestamp(0)).dt.total_seconds()
    np.testing.assert_array_equal(join_parts(parts, find_units(parts)), expected)


@pytest.mark.parametrize(
    ("parts", "moment"),
    [
        ({"Yr": 98, "Mo": "Feb"}, "1998-02-01"),
        ({"day_of_month": 5, "month": 3, "year": 2024}, "2024-03-05"),
        ({"year": 2024, "quarter": 3}, "2024-07-01"),
        ({"Jahr": 2024, "Woche": 14}, "2024-04-01"),
        ({"Month": 2, "Day": 29}, "2000-02-29"),
        ({"date": "2024-03-05", "clock": "13:30"}, "2024-03-05 13:30"),
    ],
)
def test_other_ways_to_spread_a_time(load, noise, parts, moment):
    table = load(noise(20).assign(**parts), time=list(parts)).table
    assert set(table.time) == {pd.Timestamp(moment).timestamp()}


def test_a_spread_time_takes_a_date_as_cutoff(load, split, noise):
    day = pd.date_range("2023-12-01", periods=60)
    frame = noise(60).assign(year=day.year, month=day.month, day=day.day)
    sides = split(load(frame, time=["year", "month", "day"]), cutoff="2024-01-20", gap="9d")
    assert (len(sides.train), len(sides.test)) == (41, 10)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"year": 2024, "month": 13}, "'month' as the month, but row 1 has '13'"),
        ({"year": 2024, "month": None}, "'month' as the month"),
        ({"start": "2024-01-01", "end": "2024-02-01"}, "do not make up one time"),
    ],
)
def test_parts_that_make_no_time_are_refused(load, noise, parts, message):
    with pytest.raises(UserError, match=message):
        load(noise(20).assign(**parts), time=list(parts))
