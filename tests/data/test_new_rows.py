"""Stored tables, rows to predict, and files for spreadsheets."""

import csv
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvledger.core.errors import UserError
from cvledger.data.export import write_csv
from cvledger.data.reading.conform import conform
from cvledger.data.table import Schema, read_table, table_digest, write_table


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(
        {
            "id": ["007", "008", "009"],
            "size": [1.5, np.nan, 1200],
            "zone": [1, 2, 1],
            "land": ["AT", None, "DE"],
            "flag": [True, False, True],
            "day": pd.to_datetime(["2024-02-01", "2024-03-25", None]),
            "y": ["a", "b", "a"],
        }
    )


@pytest.fixture(scope="module")
def table(load, frame):
    content = frame.to_csv(index=False, date_format="%d/%m/%Y")
    return load(content, id="id", columns={"zone": "category"}).table


@pytest.mark.parametrize("rows", [[0, 1, 2], [1], []])
def test_a_table_survives_its_file(table, tmp_path, rows):
    part = table.take(rows)
    write_table(tmp_path / "a", part)
    read = read_table(tmp_path / "a")
    write_table(tmp_path / "b", read)
    pd.testing.assert_frame_equal(read.X, part.X)
    assert (read.schema, table_digest(read)) == (part.schema, table_digest(part))
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert len(read_table(tmp_path / "a", labels=False).y) == 0
    assert Schema.from_json(json.loads(json.dumps(part.schema.to_json()))) == part.schema


def test_one_changed_cell_or_label_changes_the_digest(load, noise):
    frame = noise(12_000, 2)
    cell, label = frame.copy(), frame.copy()
    cell.loc[11_000, "x1"] += 1e-9
    label.loc[11_000, "y"] = {"yes": "no", "no": "yes"}[frame.y[11_000]]
    assert len({table_digest(load(f).table) for f in (frame, cell, label)}) == 3


def test_new_rows_are_read_as_the_training_rows_were(table, from_file, tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("DAY;Flag;land;zone;size;ID;other\n01/02/2024;TRUE;AT;1,0;1,5;007;x\n")
    pd.testing.assert_frame_equal(from_file(path, table.schema), table.X[:1])


@pytest.mark.parametrize("form", ["as it is", "objects", "nullable", "json"])
@pytest.mark.parametrize("rows", [[0, 1, 2], [1], [2], []])
def test_a_frame_of_any_types_conforms(frame, table, form, rows):
    given = {
        "as it is": frame,
        "objects": frame.astype(object),
        "nullable": frame.convert_dtypes().astype({"land": "category", "zone": float}),
        "json": pd.DataFrame(json.loads(frame.to_json(orient="records", date_format="iso"))),
    }[form].iloc[rows, ::-1]
    result = conform(given.rename(columns=str.upper), table.schema)
    pd.testing.assert_frame_equal(result, table.X.iloc[rows])
    pd.testing.assert_frame_equal(conform(result, table.schema), result)


LEVELS = ["None", "NA", "null", "", "007", "7", "012", "3.1", "3.10", "V10", "TRUE", "False", "1e3"]


@settings(max_examples=60)
@given(st.data(), st.lists(st.sampled_from(LEVELS), min_size=2, max_size=4, unique=True))
def test_pandas_gives_the_features_of_the_file_or_a_refusal(
    load, from_file, tmp_path_factory, data, known
):
    def text(levels):
        return "x,code,y\n" + "".join(f"{n},{level},{n % 2}\n" for n, level in enumerate(levels))

    schema = load(text(known * 3), columns={"x": "number", "code": "category"}).table.schema
    new = data.draw(st.lists(st.sampled_from([*known, "N/A", ""]), min_size=1, max_size=3))
    (path := tmp_path_factory.mktemp("new") / "new.csv").write_text(text(new))
    expected = from_file(path, schema)
    as_text = pd.read_csv(path, dtype=str, keep_default_na=False)
    pd.testing.assert_frame_equal(conform(as_text, schema), expected)
    try:
        found = conform(pd.read_csv(path), schema)
    except UserError:
        alike = [{"None", "NA", "null", ""}, {"007", "7"}, {"3.1", "3.10"}]
        assert any(len(group & set(known)) > 1 for group in alike)
    else:
        pd.testing.assert_frame_equal(found, expected)


def test_values_that_pandas_has_merged_are_refused(load):
    rows = ["None;0117;12345678901234567;1.500;1,5", ";117;5;2.000;2,5", "Brick;V10;;900;3,5"]
    content = "wall;code;account;price;size;y\n" + "".join(f"{r};{y}\n" for r in rows for y in "ab")
    table = load(content, columns={"account": "category"}).table
    assert table.X["price"].max() == 2000
    for name, value, message in [
        ("wall", np.nan, "'None' and of empty cells"),
        ("code", 117, "'0117', '117'"),
        ("account", 12345678901234567.0, "lost its last digits"),
        ("price", 1.5, "1.000 is a thousand"),
    ]:
        with pytest.raises(UserError, match=message):
            conform(table.X.assign(**{name: value}), table.schema)
    pd.testing.assert_frame_equal(conform(table.X, table.schema), table.X)


def test_missing_and_wrong_columns_are_named(frame, table):
    with pytest.raises(UserError, match="needs 'land', 'size'"):
        conform(frame.drop(columns=["size", "land"]), table.schema)
    with pytest.raises(UserError, match="'size' should hold numbers"):
        conform(frame.assign(size="large"), table.schema)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    words = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =x", "\tx", "-3.5", "a,b", None]
    write_csv(tmp_path / "out.csv", pd.DataFrame({"=name": words, "number": -1.5}))
    with (tmp_path / "out.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "number"]
    assert [row[0] for row in rows] == [*(f"'{word}" for word in words[:6]), "-3.5", "a,b", ""]
    assert {row[1] for row in rows} == {"-1.5"}


def test_reading_and_splitting_import_nothing_heavy():
    code = """
import sys, cvledger.data.reading.conform
assert "pydantic" not in sys.modules
import cvledger.data.prepare, cvledger.data.splitting.split, cvledger.data.splitting.findings
assert not {"sklearn", "scipy", "mlflow"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
