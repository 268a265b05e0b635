"""Separators, quotes, files without a header, and formats under any name."""

import csv
import gzip
import io
import pickle
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvledger.core.errors import UserError
from cvledger.data.reading.sources import read_cells

NAMES = ["length", "width", "colour", "y"]


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    numbers = random.normal(50, 30, (2, 60)).round(1)
    words = random.choice(["dark red", "blue"], 60), random.choice(["ham", "spam"], 60)
    return pd.DataFrame(dict(zip(NAMES, [*numbers, *words], strict=True)))


@pytest.fixture(scope="module")
def same(load, frame):
    def same(prepared):
        plain = load(frame)
        pd.testing.assert_frame_equal(prepared.table.X, plain.table.X)
        return prepared.table.y.tolist() == plain.table.y.tolist()

    return same


def messages(rows, opens, closes):
    texts = [f"message number {row} of many" for row in range(rows)]
    texts[opens] = '"Hello there'
    if closes:
        texts[closes] = 'my screen is 15"'
    return pd.DataFrame({"y": ["ham", "spam"] * (rows // 2), "text": texts, "size": range(rows)})


def unquoted(frame, separator):
    return frame.to_csv(sep=separator, index=False, quoting=csv.QUOTE_NONE, quotechar="\a")


@pytest.mark.parametrize("order", [["y", "text"], ["text", "y"], ["size", "text", "y"]])
@pytest.mark.parametrize("places", [(40, 5, 25), (40, 0, 39), (40, 5, None), (400, 300, 301)])
def test_stray_quotes_swallow_no_rows(load, order, places):
    frame = messages(*places)[order]
    assert load(unquoted(frame, "\t"), text="text").table.X.text.tolist() == frame.text.tolist()
    with pytest.raises(UserError, match=f"Row {places[1] + 1} .* opens a quote"):
        load(unquoted(frame, ","))


@pytest.mark.parametrize("separator", ",\t")
def test_texts_of_several_lines_are_not_taken_for_rows(load, separator):
    addresses = [f"{number} Main St\nSpringfield{separator}IL" for number in range(40)]
    frame = pd.DataFrame({"y": ["a", "b"] * 20, "text": addresses})
    assert load(frame.to_csv(sep=separator, index=False)).table.X.text.tolist() == addresses


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.text('ab1 ,;|\t"\n').map("w{}w".format), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_text_survives_any_separator(tmp_path_factory, texts, separator, quoting):
    path = tmp_path_factory.getbasetemp() / "texts.csv"
    frame = pd.DataFrame({"size, in m": "1,5", "text": texts, "y": "yes"})
    frame.to_csv(path, sep=separator, index=False, quoting=quoting)
    cells = read_cells(path, ["y"], encoding="utf-8", sheet=None)
    assert {name: part.to_pylist() for name, part in cells.columns.items()} == frame.to_dict("list")


def aligned(frame, header=True):
    rows = [NAMES] * header + frame.assign(colour='"' + frame.colour + '"').to_numpy().tolist()
    return "".join("{:>8} {:>8}\t{:<12} {:<6}\n".format(*row) for row in rows)


def test_columns_aligned_with_spaces(load, same, frame):
    assert same(load(aligned(frame)))
    assert same(load(aligned(frame).expandtabs()))


def test_between_single_spaces_a_cell_may_be_empty(load):
    rows = "1  u\n3  v\n5 6 u\n"
    for prepared in (load("a b y\n" + rows), load(rows, column_names=["a", "b", "y"])):
        assert prepared.table.X.b.isna().tolist() == [True, True, False]


HEADLESS = {
    "commas": lambda f: f.to_csv(index=False, header=False),
    "semicolons": lambda f: f.to_csv(index=False, header=False, sep=";", decimal=","),
    "closing separators": lambda f: f.assign(end="").to_csv(index=False, header=False),
    "title": lambda f: "Measured in May\n" + f.to_csv(index=False, header=False),
    "aligned": lambda f: aligned(f, header=False).expandtabs(),
}


@pytest.mark.parametrize("way", HEADLESS)
def test_a_file_without_a_header_needs_its_names(load, same, frame, way):
    content = HEADLESS[way](frame)
    for target in ("y", "spam"):
        with pytest.raises(UserError, match="no header") as refusal:
            load(content, target)
        assert refusal.value.settings == ("data.column_names",)
    assert same(load(content, column_names=NAMES))


def test_a_sheet_without_a_header_takes_the_names(load, same, frame, tmp_path):
    frame.to_excel(tmp_path / "book.xlsx", index=False, header=False)
    assert same(load(tmp_path / "book.xlsx", column_names=NAMES))


def test_names_that_do_not_fit_the_file_are_refused(load, same, frame):
    with pytest.raises(UserError, match=r"has 3 names, but .* has 4 columns"):
        load(HEADLESS["commas"](frame), column_names=NAMES[1:])
    with pytest.raises(UserError, match="seems to have one"):
        load(frame, column_names=["a", "b", "c", "y"])
    with pytest.raises(UserError, match="names its own columns"):
        load(frame.to_parquet(), column_names=["a", "b", "c", "y"])
    assert same(load(frame, column_names=NAMES))


@pytest.mark.parametrize(
    ("content", "target"),
    [
        ("0,1,2\n0,1,2.5\n1,0,0.5\n2,1,1\n", "2"),
        ("2021,2022,2023\n5,6,7.5\n8,9,1.5\n", "2023"),
        ("text,spam\nhello,spam\nbye,ham\n", "spam"),
        ("milk,tea,y\nmilk,,y\n,tea,n\nmilk,tea,n\n,,y\n", "y"),
    ],
)
def test_a_header_may_resemble_its_values(load, content, target):
    assert len(load(content, target).table) == content.count("\n") - 1


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("columns", [NAMES, NAMES[:-1]])
@pytest.mark.parametrize("rows", [1, 60])
def test_new_rows_may_lack_a_header_too(from_file, load, frame, tmp_path, header, columns, rows):
    table = load(HEADLESS["commas"](frame), column_names=NAMES).table
    frame[columns][:rows].to_csv(tmp_path / "new.csv", index=False, header=header)
    features = from_file(tmp_path / "new.csv", table.schema)
    pd.testing.assert_frame_equal(features, table.X[:rows])


def written(write):
    write(content := io.BytesIO())
    return content.getvalue()


def zipped(content):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("table", content)

    return written(write)


def arff(frame):
    head = """% A comment
@relation things
@attribute length numeric
@attribute width real
@attribute colour {'dark red',blue}
@attribute y {ham,spam}
@data
"""
    rows = frame.replace("dark red", "'dark red'").to_csv(index=False, header=False)
    return head + rows


def workbook(frame):
    return written(lambda file: frame.to_excel(file, index=False, engine="openpyxl"))


FILES = {
    ".dta": lambda f: written(f.astype({"y": "category"}).to_stata),
    ".arff": arff,
    ".feather": lambda f: written(f.astype({"y": "category"}).to_feather),
    ".json": lambda f: f.to_json(orient="records", indent=2),
    ".xlsx.csv": lambda f: f.to_csv(),
    ".json.csv.gz": lambda f: gzip.compress(f.to_csv().encode()),
    ".csv.zst": lambda f: pa.compress(f.to_csv().encode(), "zstd", asbytes=True),
    ".gzip-named.csv": lambda f: gzip.compress(f.to_csv().encode()),
    ".workbook-named.csv": workbook,
    ".workbook-named.xls": workbook,
    ".xlsx.zip": lambda f: zipped(workbook(f)),
    ".parquet.gz": lambda f: gzip.compress(f.to_parquet()),
    ".inside.parquet.gz": lambda f: f.to_parquet(compression="gzip"),
    ".no-known-suffix": lambda f: f.to_parquet(),
}


@pytest.mark.parametrize("suffix", FILES)
def test_a_file_is_read_as_what_it_is(load, same, frame, suffix):
    assert same(load(FILES[suffix](frame), suffix=suffix))


def tarred(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("table.csv"))


PACKED = gzip.compress(b"x,y\n" + b"".join(b"%d,a\n" % row for row in range(5000)), mtime=0)


@pytest.mark.parametrize(
    ("content", "suffix", "message"),
    [
        (PACKED[:20] + bytes(50) + PACKED[70:], ".csv.gz", "cannot be read: .* fetch it again"),
        (PACKED[:-50], ".csv.gz", "cannot be read: .* fetch it again"),
        (b"$FL2" + bytes(200), ".sav", "SPSS"),
        (b"\x72\x02\x01" + bytes(20), ".dta", "cannot be read as Stata"),
        (bytes(400), ".sas7bdat", "cannot be read as SAS"),
        ("@relation r\n@attribute y real\n@data\na\n", ".arff", "as ARFF .*at line 4"),
        ("x\ty\n1\t2\n", ".xls", r"as a workbook .* suffix \.csv"),
        ('{"x": {"0": 1, "1": 2}, "y": {"0": 3, "1": 4}}', ".json", "one object for each row"),
        ("<html><table></table></html>", ".xls", "HTML"),
        (pickle.dumps({"y": [1]}), ".pkl", "a Python pickle"),
        (written(tarred), ".tar.gz", "a tar archive"),
        (written(lambda file: np.save(file, np.eye(3))), ".npy", "a binary file"),
        ("version https://git-lfs.github.com/spec/v1\n", ".csv", "git lfs pull"),
    ],
    ids=lambda value: value if isinstance(value, str) and value[0] == "." else "",
)
def test_a_file_that_cannot_be_read_has_its_cause_named(load, content, suffix, message):
    with pytest.raises(UserError, match=message) as refusal:
        load(content, suffix=suffix)
    assert not refusal.value.settings


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary(), pa.binary(2)])
def test_bytes_are_text_or_else_identifiers(load, kind):
    columns = {
        "land": pa.array([b"DE", b"FR"] * 15, kind),
        "digest": pa.array([bytes([255, 100 + row]) for row in range(30)], kind),
        "y": pa.array([b"no", b"ok", b"ok"] * 10, kind),
    }
    table = load(written(lambda file: pq.write_table(pa.table(columns), file))).table
    assert table.X.to_dict("list") == {"land": ["DE", "FR"] * 15}
    assert table.schema.classes == ["ok", "no"]


def test_far_dates_in_sparks_parquet_keep_their_year(load):
    days = np.array(["9999-12-31", "1500-01-01", "2020-09-01"], "datetime64[us]")
    table = pa.table({"until": days, "y": ["a", "b", "a"]})
    content = written(lambda f: pq.write_table(table, f, use_deprecated_int96_timestamps=True))
    assert load(content, suffix=".parquet").table.X.until.dt.year.tolist() == [9999, 1500, 2020]


def test_wide_text_without_a_byte_order_mark_is_not_taken_for_binary(load):
    content = "город,y\nОмск,a\nУфа,b\n".encode("utf-16-le")  # noqa: RUF001
    with pytest.raises(UserError, match=r"data\.encoding"):
        load(content)
    assert len(load(content, encoding="utf-16-le").table) == 2


def test_a_zero_byte_in_a_cell_does_not_hide_the_separator(tmp_path):
    (path := tmp_path / "table.csv").write_text("id;word\n1;a\0b\n2;c\n3;d\n")
    cells = read_cells(path, [], encoding="utf-8", sheet=None)
    assert (list(cells.columns), len(cells.rows)) == (["id", "word"], 3)
