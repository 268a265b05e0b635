"""The formats whose cells have types. Each reader returns the columns' names and their cells."""

import io
import json
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cvledger.core.errors import UserError, suggest
from cvledger.data.reading.header import HEAD_ROWS, Expected, find_header
from cvledger.data.reading.limits import MAX_BYTES, check_shape, check_size
from cvledger.data.reading.names import fold, listed
from cvledger.data.reading.packing import open_bytes
from cvledger.data.reading.scalars import from_values

Columns = tuple[list[str], list[pa.ChunkedArray]]


def read_typed(path: Path, form: str, encoding: str) -> Columns:
    """Read a file that names its own columns. `form` is a result of `file_format`."""
    if form == "JSON":
        return _read_json(path, encoding)
    readers: dict[str, Any] = {
        "Parquet": partial(_read_parquet, path),
        "Feather": lambda file: pa.ipc.open_file(file).read_all(),
        "ARFF": lambda file: _read_arff(io.TextIOWrapper(file, encoding)),
        "Stata": pd.read_stata,
        "SAS": partial(pd.read_sas, format="sas7bdat", encoding=encoding),
        "SPSS": lambda _: pd.read_spss(path),
    }
    with _seekable(path) as file:
        try:
            table = readers[form](file)
        except (UserError, UnicodeDecodeError, MemoryError):
            raise
        except ImportError as error:
            raise UserError(
                f"{path} is in the format of {form}, which needs a package: {error} "
                "Or save the table as CSV or Parquet."
            ) from None
        except Exception as error:  # These libraries meet a damaged file with any kind of error.
            raise UserError(
                f"{path} cannot be read as {form} ({error}). Check its suffix, fetch it again, "
                "or save the table as CSV."
            ) from None
    check_shape(path, *table.shape)
    if isinstance(table, pd.DataFrame):
        return list(table.columns), [_from_series(values) for _, values in table.items()]
    return table.column_names, [*map(_decoded, table.schema, table.columns)]


def _seekable(path: Path) -> Any:
    """Open a file for a reader that jumps about in it. A packed one is unpacked into memory."""
    file = open_bytes(path)
    if isinstance(file, io.BufferedReader):
        return file
    content = io.BytesIO()
    with file:
        while block := file.read(2**23):
            check_size(path, content.tell() + content.write(block), MAX_BYTES, "bytes")
    content.seek(0)
    return content


def _from_series(values: pd.Series) -> pa.ChunkedArray:
    if values.dtype.kind in "biufM":
        return pa.chunked_array([pa.array(values)])
    return pa.chunked_array([from_values(values.tolist())])


def _read_arff(text: io.TextIOWrapper) -> pd.DataFrame:
    # scikit-learn's copy of liac-arff. SciPy's reader fails on text and on some quoted values.
    from sklearn.externals import _arff

    content = _arff.load(text)
    return pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])


def _read_parquet(path: Path, content: Any) -> pa.Table:
    # In nanoseconds, the default, Spark's and Impala's dates past 2262 would wrap around.
    with pq.ParquetFile(content, pre_buffer=False, coerce_int96_timestamp_unit="us") as file:
        check_shape(path, file.metadata.num_rows, len(file.schema_arrow))
        return file.read(use_threads=False)


def _decoded(field: pa.Field, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Undo the encodings of pandas' categories and periods."""
    if pa.types.is_dictionary(column.type):
        return column.cast(column.type.value_type)
    # Arrow knows the type of periods only once pandas has told it.
    about, freq = field.metadata or {}, getattr(column.type, "freq", None)
    if about.get(b"ARROW:extension:name") == b"pandas.period":
        freq = json.loads(about[b"ARROW:extension:metadata"])["freq"]
    if freq is None:
        return column
    ordinals = column.cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
    return pa.chunked_array([pd.PeriodIndex.from_ordinals(ordinals, freq=freq).to_timestamp()])


def read_sheet(
    path: Path, expected: Expected, sheet: str | None
) -> tuple[list[str], list[pa.ChunkedArray], int]:
    """Read the sheet with the most wanted names, and count the rows above its table too."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with _seekable(path) as file, CalamineWorkbook.from_filelike(file) as book:
            titles = [t for t in book.sheet_names if sheet is None or fold(t) == fold(sheet)]
            if not titles:
                hint = suggest(str(sheet), book.sheet_names)
                raise UserError(
                    f"data.sheet is '{sheet}', but {path} has no such sheet. {hint}",
                    settings=["data.sheet"],
                )
            found = {}
            for title in titles:
                content = book.get_sheet_by_name(title, load_merged_cells=False)
                check_shape(path, content.height, content.width)
                head = [list(map(_heading, row)) for row in content.to_python(nrows=HEAD_ROWS)]
                found[title] = (max(expected.hits(head), default=0), head, content)
            most = max(hits for hits, *_ in found.values())
            best = [title for title, (hits, *_) in found.items() if hits == most]
            if most and len(best) > 1:
                raise UserError(
                    f"Sheets {listed(best)} of {path} all fit. Set data.sheet to one.",
                    settings=["data.sheet"],
                )
            _, head, content = found[best[0]]
            if not head:
                return [], [], 0
            header = find_header(path, head, expected)
            rows = content.to_python()[header.body :]
    except CalamineError as error:
        raise UserError(
            f"{path} cannot be read as a workbook ({error}). If it is text, give it the suffix "
            ".csv. Otherwise save it again, without a password."
        ) from None
    columns = [pa.chunked_array([from_values(values)]) for values in zip(*rows, strict=True)]
    return (header.names if rows else []), columns, header.above


def _heading(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _records(path: Path, encoding: str) -> Iterator[dict[str, Any]]:
    with io.TextIOWrapper(open_bytes(path), encoding) as lines:
        for number, line in enumerate(lines, 1):
            if not (line := line.lstrip("\ufeff").strip()):
                continue
            try:
                if number == 1 and line.startswith("["):  # One list holds all the records.
                    records = json.loads(line + lines.read())
                    if all(isinstance(record, dict) for record in records):
                        yield from records
                        return
                record = json.loads(line)
            except UnicodeError:
                raise
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise UserError(
                    f"Line {number:,} of {path} is not a JSON object: {listed([line])}. "
                    "Give one object for each row: one on each line, or all in one list."
                )
            yield record


def _read_json(path: Path, encoding: str) -> Columns:
    records = _records(path, encoding)
    chunks: dict[str, list[pa.Array]] = {}
    count = 0
    while batch := list(islice(records, 10_000)):
        nested = [isinstance(value, dict | list) for value in batch[0].values()]
        if not count and len(batch) == 1 and nested and all(nested):
            raise UserError(
                f"{path} is one JSON object of lists or objects. Give one object for each row, as "
                'pandas\' to_json(orient="records") writes them.'
            )
        for name in {name: None for record in batch for name in record if name not in chunks}:
            chunks[name] = [pa.nulls(count)]
        count += len(batch)
        check_shape(path, count, len(chunks))
        for name, parts in chunks.items():
            parts.append(from_values([record.get(name) for record in batch]))
    return list(chunks), [_joined(parts) for parts in chunks.values()]


def _joined(parts: list[pa.Array]) -> pa.ChunkedArray:
    types = {part.type for part in parts if part.null_count < len(part)}
    common = types.pop() if len(types) == 1 else pa.string()
    return pa.chunked_array([part.cast(common) for part in parts])
