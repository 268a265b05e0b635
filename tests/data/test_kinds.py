"""A column's kind follows from its values, and codes, times and stamps keep their meaning."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvledger.core.errors import UserError
from cvledger.data.reading.conform import conform

RANDOM = np.random.default_rng(0)
AMOUNTS = RANDOM.integers(0, 20_000, 200)
ACCOUNTS = RANDOM.choice(9 * 10**7, 200, replace=False) + 10**7
SALARIES = RANDOM.integers(25_000, 59_000, 200)
DAYS = RANDOM.integers(43_000, 45_400, 200)


@pytest.fixture
def kind_of(load, noise):
    def kind_of(name, values):
        frame = noise(len(values), 1).assign(**{name: values})
        return load(frame).table.schema.kinds[name]

    return kind_of


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *[(name, AMOUNTS) for name in ("financial_aid", "key_presses", "sales_madrid", "Madrid")],
        *[(name, ACCOUNTS) for name in ("financial_aid", "SALESMADRID", "number_of_views", "bid")],
        ("reynolds_number", np.geomspace(1e3, 1e7, 200).round()),
        ("floor_number", AMOUNTS % 40),
        ("yearID", 1950 + AMOUNTS % 60),
        ("height", np.arange(58, 73)),
        ("wealth_rank", [1, 2, 2, *range(4, 87)]),
        ("hour", np.arange(24)),
        ("salary_at_hire_date", SALARIES),
        ("salary_at_hire_date", DAYS),
        ("hire_date_salary", SALARIES),
        ("start_date_bonus", DAYS // 100 * 100),
    ],
)
def test_a_quantity_is_a_number_whatever_its_name_holds(kind_of, name, values):
    assert kind_of(name, values) == "number"


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *[(name, ACCOUNTS) for name in ("account_number", "Invoice No.", "Ticket #", "hhid")],
        ("account_number", ACCOUNTS - 10**7),
        *[(name, AMOUNTS % 50) for name in ("userid", "customer_key", "storeID", "id_shop")],
        *[(name, np.arange(1, 35)) for name in ("No", "Lfd", "candidate", "holiday_booking")],
        ("No", np.arange(17, 51)),
        ("Lfd", np.arange(1001, 1013)),
        ("Lfd", np.delete(np.arange(40), [3, 4, 20])),
        ("Lfd", [*range(1, 34), 33]),
        ("Lfd", [*range(1, 34), None]),
    ],
)
def test_a_numbering_is_an_identifier(kind_of, name, values):
    assert kind_of(name, values) == "identifier"


def test_the_row_number_of_a_small_sorted_table_is_no_feature(load, noise):
    frame = noise(34, 2).assign(No=range(1, 35), y=["a"] * 16 + ["b", "a"] + ["b"] * 16)
    assert list(load(frame).table.X) == ["x0", "x1"]
    with pytest.raises(UserError, match="No column is left"):
        load(frame[["No", "y"]])


@pytest.mark.parametrize("name", ["hire_date", "Date of sale", "as_of_date", "created_at_date"])
def test_day_numbers_under_a_dates_name_are_dates(kind_of, name):
    assert kind_of(name, DAYS) == "date"


def test_the_kind_of_day_numbers_leaves_identities_alone(load, noise):
    frame = noise().assign(salary_at_hire_date=SALARIES)
    guessed, listed = load(frame), load(frame, columns={"salary_at_hire_date": "date"})
    assert guessed.table.X.salary_at_hire_date.tolist() == SALARIES.tolist()
    assert listed.table.X.salary_at_hire_date.dtype.kind == "M"
    assert guessed.keys.to_bytes() == listed.keys.to_bytes()


@pytest.mark.parametrize(
    ("codes", "kinds"),
    [
        (["0117", "117", "V10", "250"], {}),
        (["0117", "117", "0389", "250"], {}),
        (["3.1", "3.10", "3.2", "4.0"], {"code": "category"}),
        (["3.1", "3.10", "beta", "rc"], {}),
    ],
)
def test_codes_that_are_equal_as_numbers_stay_distinct(load, noise, codes, kinds):
    frame = noise().assign(code=codes * 50)
    table = load(frame, columns=kinds).table
    assert table.X.code.tolist() == codes * 50
    for row, code in enumerate(codes):
        assert conform(frame.iloc[[row]], table.schema).code.tolist() == [code]


def test_lettered_codes_among_many_numeric_ones_are_not_missing(load, noise):
    codes = [*map(str, range(400, 438)), "V10", "E849"] * 5
    assert load(noise().assign(code=codes)).table.X.code.tolist() == codes


def test_one_number_in_several_programs_spellings_is_one_category(load, noise):
    frame = noise().assign(zone=["1", "1.0", "1.000000", "2"] * 50)
    assert set(load(frame, columns={"zone": "category"}).table.X.zone) == {"1", "2"}


@pytest.mark.parametrize("codes", [["0117", "117", "12"], ["3.1", "3.10", "3.2"]])
def test_codes_stay_distinct_as_ids_groups_and_labels(load, noise, codes):
    assert len(set(load(noise(3).assign(k=codes, y=[0, 1, 1]), id="k").keys.identity)) == 3
    assert len(set(load(noise(30).assign(k=codes * 10), group="k").table.unit)) == 3
    table = load(noise(30).assign(y=codes * 10), task="classification").table
    assert [table.schema.classes[code] for code in table.y] == codes * 10


def test_durations_that_pass_an_hour_keep_one_unit(load, noise):
    frame = noise(4, 1).assign(time=["45:30", "59:30", "1:00:30", "1:15:00"], y=[0, 1] * 2)
    table = load(frame).table
    assert table.X.time.tolist() == [45.5, 59.5, 60.5, 75]
    for schema in (table.schema, load(frame[:2]).table.schema):
        assert conform(frame[2:], schema).time.tolist() == [60.5, 75]
        assert conform(table.X, schema).time.tolist() == [45.5, 59.5, 60.5, 75]
    assert load(frame, "time").table.y.tolist() == [45.5, 59.5, 60.5, 75]


def test_a_stopwatchs_times_are_minutes(load):
    assert load("t,y\n9:07.5,a\n1:00:30,b\n").table.X.t.tolist() == [9.125, 60.5]
    assert load("t,y\n95:30,a\n119:15,b\n").table.X.t.tolist() == [95.5, 119.25]


def test_rows_keep_the_identities_of_the_first_release(load):
    content = """at,lap,code,salary_at_hire_date,y
2020-09-01-10:00:00,45:30,0117,25000,a
2020-09-02-11:00:00,1:00:30,117,59000,b
2020-09-03-12:00:00,49:30.5,V10,41000,a
"""
    assert load(content).keys.identity.tolist() == [
        18242338686253272653,
        15233786138657716674,
        17040012847319062355,
    ]


def test_times_that_may_be_hours_or_minutes_are_not_guessed(load):
    with pytest.raises(UserError, match="'12:30' may start with hours or with minutes"):
        load("t,y\n12:30,a\n1:02:10,b\n")
    assert load("t,y\n12:30,a\n14:45:00,b\n").table.X.t.tolist() == [12.5, 14.75]


@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 4 * 10**9), min_size=2, max_size=9, unique=True))
@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d-%H:%M:%S", "%Y-%m-%d-%H.%M.%S.%f", "%Y-%m-%d_%H-%M-%S", "%Y:%m:%d %H:%M:%S"),
        *("%d/%b/%Y:%H:%M:%S +0000", "%d%b%Y:%H:%M:%S", "%Y%m%d %H:%M:%S", "%Y-%b-%d %H:%M:%S"),
        *("%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S +0000 %Y", "%B %d, %Y at %I:%M:%S %p"),
        "%Y年%m月%d日 %H:%M:%S",
    ],
)
def test_time_stamps_of_logs_and_databases_are_dates(load, form, seconds):
    moments = pd.to_datetime(seconds, unit="s")
    frame = pd.DataFrame({"at": moments.strftime(form), "y": np.arange(len(seconds)) % 2})
    assert load(frame).table.X["at"].tolist() == moments.tolist()


def test_an_order_number_that_starts_with_a_date_is_no_date(kind_of):
    assert kind_of("order", [f"2020-09-01-{number:04}" for number in range(50)]) == "identifier"


def test_a_far_date_survives_beside_nanoseconds(load):
    table = load("d,y\n9999-12-31,a\n2020-01-01 10:00:00.123456789,b\n").table
    assert table.X.d.dt.year.tolist() == [9999, 2020]
