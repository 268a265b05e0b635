"""Kinds of columns, labels, and the columns that settings name."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from cvledger.core.errors import UserError
from cvledger.data.reading.conform import conform
from cvledger.data.reading.numbers import parse_numbers


def said(prepared):
    return " ".join(prepared.notes)


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_survive_any_marks(cents, marks):
    word = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_numbers(pa.array([word]), marks[1])[0] == cents / 100


def test_none_and_na_are_labels_and_categories(load):
    table = load("country,y\nNA,None\nDE,Mild\nNA,Severe\n,None\n").table
    assert table.schema.classes == ["Mild", "None", "Severe"]
    assert table.X.country.fillna("missing").tolist() == ["NA", "DE", "NA", "missing"]


def test_marks_strays_and_infinity_among_numbers_are_missing(load, noise):
    frame = noise().astype({"x0": object})
    frame.loc[:5, "x0"] = ["NA", "?", "n/a", "", "see note", "inf"]
    prepared = load(frame)
    assert prepared.table.X.x0.isna().tolist() == [True] * 6 + [False] * 194
    assert "1 cell with 'see note' (first in row 5)" in said(prepared)
    assert "1 infinite value (first in row 6)" in said(prepared)


def test_numbers_become_categories_only_with_a_note(load, noise):
    frame = noise().assign(rooms=["1", "2", "3", "4+"] * 50)
    assert "'rooms' is read as categories, since it has '4+'" in said(load(frame))
    assert load(frame, missing=["4+", 3]).table.X.rooms.dropna().unique().tolist() == [1, 2]


def test_ambiguous_cells_name_the_setting(load):
    dates, numbers = "d,x,y\n01/02/2024,1,a\n03/04/2024,2,b\n", "x;y\n1.234;a\n5.678;b\n"
    with pytest.raises(UserError, match=r"'d' .*'01/02/2024'.*data\.day_first"):
        load(dates)
    assert load(dates, day_first=True).table.X.d[0] == pd.Timestamp("2024-02-01")
    assert list(load(dates, drop=["d"]).table.X) == ["x"]
    assert load(dates.replace(",1,", ",25/12/2023,").replace(",2,", ",,")).table.X.d[0].month == 2
    with pytest.raises(UserError, match=r"data\.decimal"):
        load(numbers)
    assert [load(numbers, decimal=mark).table.X.x[0] for mark in ".,"] == [1.234, 1234]


def test_dates_in_both_orders_and_mixed_units_are_not_guessed(load):
    with pytest.raises(UserError, match=r"data\.day_first"):
        load("d,y\n13/02/2020,a\n02/14/2020,b\n")
    assert load("w,y\n5 kg,a\n7 lb,b\n").table.schema.features == {"w": "category"}


def test_a_column_called_constant_that_varies_is_named(load, noise):
    assert "calls 'x0' constant" in said(load(noise(), columns={"x0": "constant"}))


def test_identifiers_and_constants_are_no_features(load, noise):
    frame = noise(columns=1).assign(
        customerID=np.arange(200) * 7,
        code=[f"K{i}" for i in range(200)],
        number=np.arange(1, 201),
        card=[str(10**18 + i) for i in range(200)],
        same="a",
        paid=[0, 1] * 100,
    )
    prepared = load(frame.to_csv())
    assert list(prepared.table.X) == ["paid", "x0"]
    assert "constant: 'same'" in said(prepared)
    assert len(load(frame, id="card").table) == 200


@pytest.mark.parametrize("rows", [20, 200])
def test_a_run_of_numbers_may_be_the_only_feature(load, rows):
    schema = load(pd.DataFrame({"x": range(1, rows + 1), "y": range(1, rows + 1)})).table.schema
    assert (schema.task, schema.features) == ("regression", {"x": "number"})


def test_kinds_can_be_set_and_leave_identities_alone(load, credit):
    plain = load(credit)
    changed = load(credit, columns={"TIME": "category", "gone": "number"}, text="job", drop="Age")
    assert changed.table.X.Time[0] == "60"
    assert changed.table.schema.features["Job"] == "text"
    assert "Age" not in changed.table.X
    assert changed.keys.to_bytes() == plain.keys.to_bytes()
    assert load(credit, columns=plain.table.schema.kinds).table.X.equals(plain.table.X)


def test_spellings_of_a_label_are_one_class(load):
    prepared = load("x,y\n1,Yes\n2,yes\n3,yes \n4,No\n5,\n")
    assert prepared.table.schema.classes == ["No", "yes"]
    assert prepared.table.y.tolist() == [1, 1, 1, 0]
    assert "positive class is 'yes'" in said(prepared)
    assert "1 row without a label (the first is row 5)" in said(prepared)


def test_numeric_labels_keep_their_spelling(load):
    content = "x,y\n1,1.000000\n2,0.000000\n3,1.000000\n4,1\n5,NA\n"
    assert load(content).table.schema.classes == ["0.000000", "1.000000"]
    assert load(content, positive=0).table.y.tolist() == [0, 1, 0, 0]


def test_the_rarer_class_is_positive_and_labels_can_be_chosen(load):
    table = load("x,y\n1,b\n2,b\n3,a\n4,c\n", keep_labels=["A", "b"]).table
    assert (table.schema.classes, table.y.tolist()) == (["b", "a"], [0, 0, 1])


@pytest.mark.parametrize("labels", [("no", "yes"), ("No", "Yes"), ("off", "on"), ("FALSE", "TRUE")])
def test_labels_and_names_that_yaml_reads_as_booleans(load, labels):
    typed = OmegaConf.to_container(
        OmegaConf.create("{positive: no, keep_labels: [no, yes], id: No}")
    )
    prepared = load("No,x,y\n7,1,{}\n8,2,{}\n9,3,maybe\n".format(*labels), **typed)
    assert prepared.table.schema.classes == [labels[1], labels[0]]
    assert prepared.table.schema.id == ["No"]


def test_a_label_that_may_be_a_slip_is_named(load, noise):
    frame = noise()
    frame.loc[6, "y"] = "yse"
    assert "the label 'yse' (first in row 7)" in said(load(frame))


def test_categories_take_their_usual_spelling_unless_case_has_a_meaning(load, noise):
    frame = noise().assign(
        home=["Rent", "Rent", "rent", "Own"] * 50,
        gene=["AA", "Aa", "aa", "aa"] * 50,
        genes=["AaBb", "AABB", "aabb", "aabb"] * 50,
    )
    prepared = load(frame)
    assert prepared.table.X[["home", "gene", "genes"]].nunique().tolist() == [2, 3, 3]
    assert "'rent', read as 'Rent'" in said(prepared)
    assert set(conform(frame.assign(home="OWN"), prepared.table.schema).home) == {"Own"}


def test_ids_keep_their_letter_case(load):
    assert len(set(load("k,x,y\naB,1,a\nAb,2,b\nNA,3,b\n", id="k").keys.identity)) == 3


@pytest.mark.parametrize(
    ("name", "kind"),
    [("USERID", "identifier"), ("user id", "identifier"), ("amountpaid", "number")],
)
def test_an_identifier_is_known_by_its_name_in_any_case(load, noise, name, kind):
    assert load(noise().assign(**{name: np.arange(200) * 97})).table.schema.kinds[name] == kind


def test_a_dense_numbering_is_an_identifier_but_years_are_not(load, noise):
    frame = noise().assign(serial=5000 + np.arange(200) * 2, year=np.arange(1800, 2000))
    kinds = load(frame).table.schema.kinds
    assert (kinds["serial"], kinds["year"]) == ("identifier", "number")


@pytest.mark.parametrize(
    "word",
    [
        *("2024-04", "2024/04", "2024M04", "202404", "20240401", "04/2024", "Apr 2024", "2024 Apr"),
        *("2024 Q2", "Q2 2024", "2024-W14", "1-Apr-24", "April 1, 2024", "45383", "1711929600"),
    ],
)
def test_spellings_of_a_date(load, word):
    table = load(f'x,d,y\n1,"{word}",a\n2,,b\n', columns={"d": "date"})
    assert table.table.X.d[0] == pd.Timestamp("2024-04-01")


def test_times_of_day_are_hours(load):
    assert load("t,y\n13:30,a\n1:45 PM,b\n12:00:36 am,b\n").table.X.t.tolist() == [
        13.5,
        13.75,
        0.01,
    ]


def test_keyed_columns_are_no_features(load, monthly):
    frame = monthly.assign(w=np.arange(480) % 3)
    table = load(frame, id=["customer", "month"], group="customer", time="month", weight="w").table
    assert list(table.X) == ["spend"]
    assert table.weight.tolist() == frame.w.tolist()
    assert table.time[1] - table.time[0] == 31 * 86_400
    assert len(set(table.unit)) == 40


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("x,y\n1,a\n2,a\n", {}, "one class only"),
        ("x,y\n1,\n2,\n", {}, "column is empty"),
        ("x,y\n1,a\n1,b\n", {}, "No column is left"),
        ("x,y\n1,0.5\n2,inf\n3,2.5\n", {}, "row 2 has 'inf'"),
        ("x,y\n1,a\n2,b\n", {"task": "regression"}, "row 1 has 'a'"),
        ("x,y\n1,a\n2,b\n", {"positive": "c"}, "data.positive has 'c'"),
        ("x,y\n1,a\n2,b\n3,c\n", {"positive": "c"}, "has 3 classes"),
        ("x,y\n1,a\n2,b\n", {"drop": "y"}, "data.target"),
        ("income,y\n1,a\n2,b\n", {"drop": "incme"}, "data.drop .*mean 'income'"),
        ("income,y\n1,a\n2,b\n", {"columns": {"incme": "text"}}, "mean 'income'"),
        ("x,y\nu,a\nv,b\n", {"columns": {"x": "number"}}, "should hold numbers"),
        ("k,x,y\n7,1,a\n7,2,b\n", {"id": "k"}, "rows 1 and 2 both have '7'"),
        ("k,x,y\n7,1,a\n,2,b\n", {"group": "k"}, "row 2 has no value"),
        ("k,x,y\n7,1,a\n-1,2,b\n", {"weight": "k"}, "row 2 has '-1'"),
        ("k,x,y\n2024-01-01,1,a\nsoon,2,b\n", {"time": "k"}, "row 2 has 'soon'"),
    ],
)
def test_refusals_name_the_cause(load, content, settings, message):
    with pytest.raises(UserError, match=message):
        load(content, **settings)
