"""Rows that people add below a table, and a slip in the target."""

import pandas as pd
from projects import table

from cvledger.config.schema import DataConfig
from cvledger.data.prepare import prepare
from cvledger.data.splitting.findings import find_warnings


def read(frame, folder):
    frame.to_csv(folder / "table.csv", index=False)
    return prepare(DataConfig(path=str(folder / "table.csv"), target="height")).table


def people():
    return table(60).assign(height=lambda rows: (175 + 8 * rows["x0"]).round(1)).drop(columns="y")


def test_closing_rows_of_means_and_spreads_are_skipped(tmp_path):
    frame = people()
    closing = frame.agg(["mean", "std"]).round(2).set_axis(["Average", "SD"])
    found = read(pd.concat([frame, closing]).reset_index(names="Participant"), tmp_path)
    assert len(found) == 60
    assert "Participant" not in found.schema.features


def test_a_last_row_in_the_category_average_stays(tmp_path):
    frame = people()
    frame.loc[59, "height"] = frame["height"][:59].mean().round(1)
    frame.insert(0, "grade", ["good", "average"] * 30)
    assert len(read(frame, tmp_path)) == 60


def test_a_height_in_metres_is_named(tmp_path):
    frame = people().drop(columns="x0")
    assert not find_warnings(read(frame, tmp_path))
    frame.loc[7, "height"] = 1.75
    assert "'height' is 1.75" in find_warnings(read(frame, tmp_path))[0]
