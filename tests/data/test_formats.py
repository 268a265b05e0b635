"""The same table, saved in any ordinary way, is read the same."""

import csv
import unicodedata

import numpy as np
import pandas as pd
import pytest

from cvledger.core.errors import UserError
from cvledger.data.reading import limits
from cvledger.data.table import table_digest


@pytest.fixture(scope="module")
def frame():
    random, n = np.random.default_rng(0), 80
    words = ["good", "bad, very", 'said "no"', "late;", "two\nlines"]
    return pd.DataFrame(
        {
            "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 400, n), "D"),
            "amount": np.where(np.arange(n) == 3, np.nan, random.normal(0, 3000, n).round(2)),
            "count": random.integers(0, 5000, n),
            "city": random.choice(["Zürich", "NA", "New York"], n),
            "active": random.choice([True, False], n),
            "note": [" ".join(random.choice(words, 8)) for _ in range(n)],
            "y": random.choice(["yes", "no"], n),
        }
    )


def text(frame, **options):
    return frame.to_csv(index=False, **options)


def spelt(frame, column, form):
    return text(frame.assign(**{column: frame[column].map(form, na_action="ignore")}))


TEXTS = {
    "semicolons and decimal commas": lambda f: text(f, sep=";", decimal=","),
    "decimal commas in quotes": lambda f: text(f, decimal=","),
    "tabs": lambda f: text(f, sep="\t"),
    "bars": lambda f: text(f, sep="|"),
    "byte-order mark": lambda f: "\ufeff" + text(f, quoting=csv.QUOTE_ALL),
    "windows line ends": lambda f: text(f).replace("\n", "\r\n"),
    "empty rows": lambda f: text(f[:9]) + "\n,,,,,,\n  \n" + text(f[9:], header=False) + "\n\n",
    "title": lambda f: "Sales, by y\n\nExported,today\n" + text(f),
    "title that is the target's name": lambda f: "y,,,,,,\n" + text(f),
    "files joined end to end": lambda f: text(f[:9]) + text(f[9:]),
    "units": lambda f: spelt(f, "count", "{} kg".format),
    "totals": lambda f: text(f) + f"Total,{f.amount.sum():.2f},,,,,yes\n",
    "names": lambda f: text(f.rename(columns=lambda name: f" {name.upper()} ")),
    "names with spaces": lambda f: text(f.rename(columns={"amount": "a mount", "day": "D_ay"})),
    "a category in another case": lambda f: text(f).replace("New York", "NEW YORK.", 2),
    "wide digits": lambda f: spelt(f, "count", lambda v: str(v).replace("1", "\uff11")),
    "packed dates": lambda f: text(f, date_format="%Y%m%d"),
    "short years": lambda f: text(f, date_format="%d-%b-%y"),
    "column order": lambda f: text(f[f.columns[::-1]]),
    "row order": lambda f: text(f.sample(frac=1, random_state=0)),
    "exported index": lambda f: f.to_csv(),
    "row labels without a heading": lambda f: f.to_csv(index_label=False),
    "day first": lambda f: text(f, date_format="%d.%m.%Y"),
    "month first": lambda f: text(f, date_format="%m/%d/%y"),
    "month names": lambda f: text(f, date_format="%d %b %Y"),
    "time zone": lambda f: text(f, date_format="%Y-%m-%dT02:00:00+02:00"),
    "marks for missing": lambda f: text(f, na_rep="n/a"),
    "thousands": lambda f: spelt(f, "amount", "{:,.2f}".format),
    "currency": lambda f: spelt(f, "amount", lambda v: f"${v:,.2f}" if v > 0 else f"(${-v})"),
    "whole numbers with decimals": lambda f: spelt(f, "count", "{:.6f}".format),
    "truth values": lambda f: spelt(f, "active", lambda v: str(v).upper()),
    "decomposed accents": lambda f: unicodedata.normalize("NFD", text(f)),
}
WRITERS = {
    ".parquet": lambda f, path: f.astype({"city": "category", "amount": "float32"}).to_parquet(
        path
    ),
    ".pq": lambda f, path: f.assign(day=f.day.dt.to_period("D")).to_parquet(path),
    ".xlsx": lambda f, path: f.to_excel(path, startrow=2, index=False),
    ".jsonl": lambda f, path: f.to_json(path, orient="records", lines=True, date_format="iso"),
    **dict.fromkeys([".csv.gz", ".csv.bz2", ".csv.xz", ".csv.zip"], pd.DataFrame.to_csv),
}


@pytest.fixture(scope="module")
def essence(split):
    def essence(prepared):
        parts = split(prepared)
        return sorted(prepared.keys.identity), table_digest(parts.train), table_digest(parts.test)

    return essence


def test_values_are_read_as_written(load, frame):
    table = load(frame).table
    assert list(table.schema.kinds.values()) == [
        *("date", "number", "number", "category", "category", "text")
    ]
    for name in ("day", "amount", "count", "city", "note"):
        pd.testing.assert_series_equal(table.X[name], frame[name], check_dtype=False)


@pytest.mark.parametrize("way", TEXTS)
def test_spelling_changes_nothing(load, essence, frame, way):
    assert essence(load(TEXTS[way](frame))) == essence(load(frame))


@pytest.mark.parametrize("suffix", WRITERS)
def test_format_changes_nothing(load, essence, frame, tmp_path, suffix):
    path = tmp_path / f"table{suffix}"
    WRITERS[suffix](frame, path)
    content = path.read_bytes()
    assert essence(load(path)) == essence(load(frame))
    assert path.read_bytes() == content


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encoding_is_a_setting(load, essence, frame, encoding):
    content = text(frame).encode(encoding)
    with pytest.raises(UserError, match=r"data\.encoding"):
        load(content)
    assert essence(load(content, encoding=encoding)) == essence(load(frame))


def test_a_bad_byte_far_into_the_file_names_the_encoding(load):
    content = b"x,y\n" + b"1,a\n2,b\n" * 20_000 + b"\x96,a\n"
    with pytest.raises(UserError, match=r"data\.encoding"):
        load(content)
    assert len(load(content, encoding="iso-8859-1").table) == 40_001


def test_the_sheet_with_the_target_is_read(load, frame, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["this"]}).to_excel(book, sheet_name="Notes")
        frame.to_excel(book, sheet_name="Old")
        frame[:30].rename(columns={"y": "z"}).to_excel(book, sheet_name="New")
    assert len(load(path, "z").table) == 30
    with pytest.raises(UserError, match=r"data\.sheet"):
        load(path, "city")
    assert len(load(path, "city", sheet="old").table) == 80


@pytest.mark.parametrize(
    ("content", "suffix", "message"),
    [
        ("", ".csv", "has no rows"),
        ("x,y\n", ".csv", "has no rows"),
        ("x,x,y\n1,2,a\n3,4,b\n", ".csv", "several columns named 'x'"),
        ("x,y\n1,a\n2,b,c\n3,a\n", ".csv", "Row 2 .* has 3 values.*'2,b,c'"),
        ("x,z,y\n1,1,a\n2,2,b\n3,a\n", ".csv", "Row 3 .* has 2 values"),
        ('x,y\n1,a\n2,"b\n3,a\n', ".csv", "Row 2 .* quote"),
        ("x;why\n1;a\n", ".csv", "data.target is 'y'.*x, why"),
        ('{"x": 1, "y": 2}\n{"x": \n', ".jsonl", "Line 2"),
        *[("x,y\n1,2\n", suffix, "cannot be read") for suffix in (".csv.gz", ".parquet", ".xlsx")],
    ],
)
def test_a_broken_file_gets_a_message(load, content, suffix, message):
    with pytest.raises(UserError, match=message):
        load(content, suffix=suffix)


def test_an_absent_file_is_named(load, tmp_path):
    with pytest.raises(UserError, match=r"no file .*gone\.csv"):
        load(tmp_path / "gone.csv")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_input_past_a_limit_is_refused(load, frame, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(UserError, match="the limit is 5"):
        load(frame)
