"""`cvledger predict` tells the training rows, the test rows and new rows apart."""

import numpy as np
import pandas as pd
import pytest
from projects import table

from cvledger.config.schema import DataConfig, SplitConfig
from cvledger.core import layout
from cvledger.data.prepare import prepare
from cvledger.data.reading.sources import read_cells
from cvledger.data.splitting.split import split_table
from cvledger.data.table import write_table
from cvledger.project.membership import mark_rows


@pytest.fixture
def split(tmp_path):
    """A function that splits a frame, and returns the side of each of its rows."""

    def split(frame, **settings):
        frame.to_csv(tmp_path / "table.csv", index=False)
        prepared = prepare(DataConfig(path=tmp_path / "table.csv", target="y", **settings))
        parts = split_table(prepared.table, prepared.keys, SplitConfig(method="random"))
        write_table(tmp_path / layout.TRAIN, parts.train)
        write_table(tmp_path / layout.TEST, parts.test)
        (tmp_path / layout.KEYS).parent.mkdir(exist_ok=True)
        (tmp_path / layout.KEYS).write_bytes(prepared.keys.to_bytes())
        return np.where(np.isin(np.arange(len(frame)), parts.test.position), "test", "training")

    return split


@pytest.fixture
def marks(tmp_path):
    def marks(frame, suffix=".csv"):
        file = tmp_path / f"new{suffix}"
        {
            ".csv": lambda: frame.to_csv(file, index=False),
            ".tsv": lambda: frame.to_csv(file, sep="\t", decimal=","),
            ".parquet": lambda: frame.to_parquet(file, index=False),
            ".xlsx": lambda: frame.to_excel(file, index=False),
            ".jsonl": lambda: frame.to_json(file, orient="records", lines=True, date_format="iso"),
        }[suffix]()
        cells = read_cells(file, list(frame)[:1], encoding="utf-8", sheet=None)
        return list(mark_rows(tmp_path, cells))

    return marks


def mixed(rows, seed=0):
    frame = table(rows, seed=seed, columns=2)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(rows) % 7, "D")
    return frame.assign(kind=np.resize(["a", "None", "c"], rows), day=days, source="crm")


def coarse(rows, seed=0):
    """Six different rows, so that every one of them is on both sides."""
    random = np.random.default_rng(seed)
    levels = {"sex": ["f", "m"], "deck": ["A", "B", "C"], "y": ["no", "yes"]}
    return pd.DataFrame({name: random.choice(some, rows) for name, some in levels.items()})


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".xlsx", ".jsonl"])
@pytest.mark.parametrize("left_out", [[], ["y"], ["y", "source"]])
def test_rows_are_found_in_any_order_and_format(split, marks, suffix, left_out):
    sides = split(frame := mixed(60))
    both = pd.concat([frame.assign(side=sides), mixed(20, seed=1).assign(side="new")])
    both = both.sample(50, random_state=0).drop(columns=left_out).iloc[:, ::-1]
    expected = list(both.pop("side"))
    assert marks(both.rename(columns=str.upper), suffix) == expected


def test_a_later_export_of_a_row_is_that_row(split, marks):
    sides = split(frame := mixed(60))
    assert marks(frame.assign(source="warehouse")) == list(sides)
    assert marks(frame[sides == "test"][:1]) == ["test"]


def test_an_id_finds_a_changed_row_and_not_a_renumbered_one(split, marks):
    keys = [f"k{n}" for n in range(60)]
    sides = split(frame := mixed(60).assign(key=keys), id="key")
    assert marks(frame.assign(x0=frame["x0"] + 1)) == list(sides)
    assert marks(frame.drop(columns="key")) == list(sides)
    assert marks(frame.assign(key=keys[::-1])) == list(sides)
    others = mixed(60, seed=1).sample(frac=1, random_state=0).assign(key=keys)
    assert marks(others) == ["new"] * 60


def test_equal_rows_are_told_apart_by_their_place_or_their_other_columns(split, marks):
    sides = split(frame := coarse(200))
    assert marks(frame.drop(columns="y")) == list(sides)
    assert marks(frame[sides == "test"]) == ["test"] * 40

    named = frame.assign(name=[f"p{n}" for n in range(200)])
    sides = split(named, drop="name")
    assert marks(named[::-3]) == list(sides[::-3])
    assert marks(coarse(30, seed=1).assign(name=[f"q{n}" for n in range(30)])) == ["new"] * 30
