"""From a file to named columns of cells."""

import csv
import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvledger.core.console import counted
from cvledger.core.errors import UserError
from cvledger.data.reading.columns import Style, read_column
from cvledger.data.reading.delimited import read_delimited
from cvledger.data.reading.formats import read_sheet, read_typed
from cvledger.data.reading.header import Expected
from cvledger.data.reading.limits import check_file
from cvledger.data.reading.names import fold, listed, tidy
from cvledger.data.reading.packing import file_format, is_binary

_SUMMARIES: dict[str, Callable[[np.ndarray], Any]] = {
    **dict.fromkeys(["total", "totals", "grand total", "sum", "summe", "gesamt"], np.sum),
    **dict.fromkeys(["average", "averages", "avg", "mean", "mittelwert"], np.mean),
    **dict.fromkeys(["sd", "std", "stdev", "standard deviation"], partial(np.std, ddof=1)),
    **dict.fromkeys(["min", "minimum"], np.min),
    **dict.fromkeys(["max", "maximum"], np.max),
    **{"median": np.median, "count": len, "n": len},
}
_DAMAGE = (
    OSError,
    EOFError,
    csv.Error,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowException,
)


@dataclass(frozen=True)
class Cells:
    """A file's columns, as text unless the format has types. `rows` numbers them for messages."""

    columns: dict[str, pa.ChunkedArray]
    rows: np.ndarray
    separator: str | None
    notes: list[str]


def read_cells(
    path: Path,
    wanted: Sequence[str],
    *,
    encoding: str,
    sheet: str | None,
    layouts: Sequence[Sequence[str]] = (),
) -> Cells:
    """Read the table whose header holds the `wanted` names, without its empty rows.

    A file without a header takes its names from `layouts`: the list that has one for each column.
    """
    check_file(path)
    expected, separator, skipped = Expected(wanted, layouts), None, 0
    try:
        form = file_format(path)
        if form == "a workbook":
            names, columns, skipped = read_sheet(path, expected, sheet)
        elif sheet is not None:
            raise UserError(
                f"data.sheet is '{sheet}', but {path} is no workbook. Remove the setting."
            )
        elif form == "text":
            names, columns, skipped, separator = read_delimited(path, expected, encoding)
        else:
            names, columns = read_typed(path, form, encoding)
    except (UnicodeError, LookupError) as error:
        if form == "text" and is_binary(path):
            raise UserError(
                f"{path} is a binary file of an unknown format. Save the table as CSV or Parquet."
            ) from None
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
