"""From a file to named columns of cells."""

import csv
import io
import json
import lzma
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cvledger.core.console import counted
from cvledger.core.errors import UserError, suggest
from cvledger.data.reading.columns import Style, read_column
from cvledger.data.reading.delimited import HEAD_ROWS, find_header, open_bytes, read_delimited
from cvledger.data.reading.limits import check_file, check_shape
from cvledger.data.reading.names import fold, listed, tidy
from cvledger.data.reading.scalars import from_values

_SHEETS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
_JSON = {".jsonl", ".ndjson", ".json"}
_SUMMARIES: dict[str, Callable[[np.ndarray], Any]] = {
    **dict.fromkeys(["total", "totals", "grand total", "sum", "summe", "gesamt"], np.sum),
    **dict.fromkeys(["average", "averages", "avg", "mean", "mittelwert"], np.mean),
    **dict.fromkeys(["sd", "std", "stdev", "standard deviation"], partial(np.std, ddof=1)),
    **dict.fromkeys(["min", "minimum"], np.min),
    **dict.fromkeys(["max", "maximum"], np.max),
    **{"median": np.median, "count": len, "n": len},
}
_DAMAGE = (OSError, EOFError, csv.Error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


@dataclass(frozen=True)
class Cells:
    """A file's columns, as text unless the format has types. `rows` numbers them for messages."""

    columns: dict[str, pa.ChunkedArray]
    rows: np.ndarray
    separator: str | None
    notes: list[str]


def read_cells(path: Path, wanted: Sequence[str], *, encoding: str, sheet: str | None) -> Cells:
    """Read the table whose header holds the `wanted` names, without its empty rows."""
    check_file(path)
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if sheet is not None and not suffixes & _SHEETS:
        raise UserError(f"data.sheet is '{sheet}', but {path} is no workbook. Remove the setting.")
    separator, skipped = None, 0
    try:
        if suffixes & {".parquet", ".pq"}:
            names, columns = _read_parquet(path)
        elif suffixes & _SHEETS:
            names, columns, skipped = _read_sheet(path, wanted, sheet)
        elif suffixes & _JSON:
            names, columns = _read_json_lines(path, encoding)
        else:
            names, columns, skipped, separator = read_delimited(path, wanted, encoding)
    except (UnicodeError, LookupError) as error:
        raise UserError(
            f"{path} cannot be read with data.encoding '{encoding}' ({error}). Set data.encoding "
            "to the one it was saved in, such as cp1252, iso-8859-1 or utf-16.",
            settings=["data.encoding"],
        ) from None
    except _DAMAGE as error:
        raise UserError(f"{path} cannot be read: {error}. Save or fetch it again.") from None
    filled = _filled_rows(columns)
    headers = _header_rows(names, columns) if separator else np.zeros(len(filled), bool)
    filled &= ~headers
    if not filled.any():
        raise UserError(f"{path} has no rows. Give a table with a header and rows below it.")
    if not filled.all():
        for index, column in enumerate(columns):
            columns[index] = column.filter(filled)
    notes = [f"Skipped {counted(skipped, 'line')} above the header."] if skipped else []
    if headers.any():
        notes.append(f"Skipped {counted(headers.sum(), 'repeat')} of the header.")
    if closing := _closing_summaries(columns, separator):
        columns = [column[:-closing] for column in columns]
        filled[np.flatnonzero(filled)[-closing:]] = False
        notes.append(f"Skipped {counted(closing, 'closing row')} of totals or averages.")
    return Cells(_named(path, names, columns), np.flatnonzero(filled) + 1, separator, notes)


def _filled(column: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        blank = pc.or_(pc.equal(column, ""), pc.utf8_is_space(column)).fill_null(True)
    else:
        blank = column.is_null(nan_is_null=True)
    return ~blank.to_numpy()


def _filled_rows(columns: list[pa.ChunkedArray]) -> np.ndarray:
    filled = np.zeros(len(columns[0]) if columns else 0, bool)
    for column in columns:
        if filled.all():
            break
        filled |= _filled(column)
    return filled


def _header_rows(names: list[str], columns: list[pa.ChunkedArray]) -> np.ndarray:
    """Mark the rows that repeat the header, as files joined end to end have them."""
    same = np.full(len(columns[0]) if columns else 0, len(columns) > 1)
    for name, column in zip(names, columns, strict=True):
        if not same.any():
            break
        same &= pc.equal(pc.utf8_trim(column, "\ufeff "), name.strip()).to_numpy()
    return same


def _closing_summaries(columns: list[pa.ChunkedArray], separator: str | None) -> int:
    """Count the last rows that are headed Total, Mean or the like, and hold that of those above.

    The word must head no other row, so that a category named "average" is not taken for one.
    """
    rows, headed = len(columns[0]), []
    for row in range(rows - 1, max(2, rows - 8), -1):
        words = [(fold(column[row]).rstrip(":"), column) for column in columns[:3]]
        found = [
            _SUMMARIES[word]
            for word, column in words
            if word in _SUMMARIES and pc.sum(pc.equal(column, column[row])).as_py() == 1
        ]
        if not found:
            break
        headed.append(found[0])
    agrees = np.zeros(len(headed), bool)
    for cells in columns if headed else ():
        column = read_column("", cells, Style(separator=separator))
        above, below = np.split(column.by_row(column.numbers), [rows - len(headed)])
        if len(above := above[np.isfinite(above)]) > 1:
            expected = [summary(above) for summary in headed]
            agrees |= (below[::-1] != 0) & np.isclose(expected, below[::-1], rtol=5e-3)
    return len(headed) if agrees.all() else 0


def _named(path: Path, header: list[str], columns: list[Any]) -> dict[str, pa.ChunkedArray]:
    named = [
        (tidy(name) or f"Unnamed: {place}", column)
        for place, (name, column) in enumerate(zip(header, columns, strict=True))
        if tidy(name) or _filled(column).any()
    ]
    if repeated := [name for name, n in Counter(name for name, _ in named).items() if n > 1]:
        raise UserError(
            f"{path} has several columns named {listed(repeated)}. Rename or remove one."
        )
    return dict(named)


def _read_parquet(path: Path) -> tuple[list[str], list[pa.ChunkedArray]]:
    with pq.ParquetFile(path, pre_buffer=False) as file:
        check_shape(path, file.metadata.num_rows, len(file.schema_arrow))
        table = file.read(use_threads=False)
    return table.column_names, [*map(_decoded, table.schema, table.columns)]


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


def _read_sheet(
    path: Path, wanted: Sequence[str], sheet: str | None
) -> tuple[list[str], list[pa.ChunkedArray], int]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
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
                found[title] = (*find_header(head, wanted), head, content)
            most = max(hits for hits, *_ in found.values())
            best = [title for title, (hits, *_) in found.items() if hits == most]
            if most and len(best) > 1:
                raise UserError(
                    f"Sheets {listed(best)} of {path} all fit. Set data.sheet to one.",
                    settings=["data.sheet"],
                )
            _, start, head, content = found[best[0]]
            rows = content.to_python()[start + 1 :]
    except CalamineError as error:
        raise OSError(str(error)) from None
    columns = [pa.chunked_array([from_values(values)]) for values in zip(*rows, strict=True)]
    return (head[start] if rows else []), columns, start


def _heading(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _records(path: Path, encoding: str) -> Iterator[dict[str, Any]]:
    with io.TextIOWrapper(open_bytes(path), encoding) as lines:
        for number, line in enumerate(lines, 1):
            if not (line := line.lstrip("\ufeff").strip()):
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise UserError(
                    f"Line {number:,} of {path} is not a JSON object: {listed([line])}. "
                    "JSON Lines has one object on each line."
                )
            yield record


def _read_json_lines(path: Path, encoding: str) -> tuple[list[str], list[pa.ChunkedArray]]:
    records = _records(path, encoding)
    chunks: dict[str, list[pa.Array]] = {}
    count = 0
    while batch := list(islice(records, 10_000)):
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
