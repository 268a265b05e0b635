"""What a table tells the user about its rows, in memory and from its file."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cvledger.data.table import read_table, write_table


def stored(table, folder, **options):
    write_table(folder / "table.parquet", table)
    return read_table(folder / "table.parquet", **options)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("ids", [[], ["number"], ["padded"], ["word"], ["shop", "day"]])
def test_the_index_finds_the_rows_in_the_users_file(load, split, noise, tmp_path, ids, suffix):
    frame = noise(60, 2).assign(
        number=np.arange(60) + 2**60,
        padded=[f"{i:04}" for i in range(60)],
        word=[f"c{i}" for i in range(60)],
        shop=np.arange(60) % 3,
        day=[f"2024-01-{1 + i // 3:02}" for i in range(60)],
    )
    frame.loc[[0, 7], "y"] = None
    path = tmp_path / f"rows{suffix}"
    frame.to_csv(path, index=False) if suffix == ".csv" else frame.to_parquet(path)
    theirs = pd.read_csv(path) if suffix == ".csv" else pd.read_parquet(path)
    table = stored(split(load(path, id=ids)).train, tmp_path)
    found = (theirs.set_index(ids) if ids else theirs).loc[table.index]
    assert table.index.names == (ids or ["row"])
    assert (found.x0.tolist(), found.y.tolist()) == (table.X.x0.tolist(), table.labels.tolist())
    assert table.labels.index.equals(table.index)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["Good", "bad"], ["Good", "bad"]),
        (["1.0", "0.0"], [1, 0]),
        (["10", "2", "-1"], [10, 2, -1]),
        (["TRUE", "FALSE"], [True, False]),
        (["1", "many"], ["1", "many"]),
        (["0.5", "1.5", "4"], [0.5, 1.5, 4.0]),
    ],
)
def test_pandas_reads_the_features_and_the_target_alone(
    load, split, noise, tmp_path, written, read
):
    frame = noise(60, 2).drop(columns="y").assign(row=0.5, Kind=np.resize(written, 60))
    train = split(load(frame.assign(row=frame.x0 * 2), "Kind")).train
    table = stored(train, tmp_path)
    plain = pd.read_parquet(tmp_path / "table.parquet")
    expected = pd.Series(np.resize(read, 60)[table.index], table.index, name="Kind")
    assert list(plain) == ["row", "x0", "x1", "Kind"]
    assert plain.index.get_level_values("row").equals(table.index)
    pd.testing.assert_series_equal(table.labels, expected)
    pd.testing.assert_series_equal(plain.Kind, expected, check_index=False)
    assert (table.y.dtype, table.y.tolist()) == (train.y.dtype, train.y.tolist())
    assert len(stored(train, tmp_path, labels=False).y) == 0


def test_copies_are_numbered_apart_from_groups(load, noise, tmp_path):
    frame = noise(60).assign(shop=np.arange(60) % 12)
    table = stored(load(pd.concat([frame, frame[:5]]), group="shop").table, tmp_path)
    assert (len(set(table.unit)), len(set(table.copies))) == (12, 60)
    assert table.copies[60:].tolist() == table.copies[:5].tolist()


def test_a_table_of_the_first_release_is_read(load, noise, tmp_path):
    schema = load(noise(20, 1)).table.schema
    about = json.dumps({"schema": schema.to_json(), "whole_units": True, "gap": None})
    columns = {
        "x0": [0.1, 0.1, 0.3],
        "\ty": [1, 1, 0],
        "\tposition": [4, 2, 9],
        "\tunit": [0, 0, 1],
    }
    pq.write_table(pa.table(columns, metadata={"cvledger": about}), tmp_path / "old")
    table = read_table(tmp_path / "old")
    assert table.labels.to_dict() == {4: "yes", 2: "yes", 9: "no"}
    assert table.copies.tolist() == [0, 0, 1]
    assert len(read_table(tmp_path / "old", labels=False).y) == 0
