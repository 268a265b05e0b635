"""Stored tables, rows to predict, and files for spreadsheets."""

import csv
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from cvledger.core.errors import UserError
from cvledger.data.export import write_csv
from cvledger.data.prepare import read_new_rows
from cvledger.data.reading.conform import conform
from cvledger.data.table import Schema, read_table, table_digest, write_table


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(
        {
            "id": ["007", "008", "009"],
            "size": [1.5, np.nan, 1200],
            "zone": [1, 2, 1],
            "land": ["NA", None, "DE"],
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


def test_new_rows_are_read_as_the_training_rows_were(table, tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("DAY;Flag;land;zone;size;ID;other\n01/02/2024;TRUE;NA;1,0;1,5;007;x\n")
    ids, features = read_new_rows(path, table.schema)
    assert ids.to_dict("list") == {"ID": ["007"]}
    pd.testing.assert_frame_equal(features, table.X[:1])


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
