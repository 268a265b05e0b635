"""A training file and a test file, read as one table."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from cvledger.config.schema import DataConfig
from cvledger.core.errors import UserError
from cvledger.data.reading.columns import Style, read_column
from cvledger.data.reading.names import Names, is_index_name, listed
from cvledger.data.reading.numbers import decimal_shown
from cvledger.data.reading.scalars import as_scalars
from cvledger.data.reading.sources import Cells


def stack(train: Cells, test: Cells, config: DataConfig) -> Cells:
    """Put the test file's rows below the others. Their row numbers go on from there."""
    name = Path(str(config.test_path)).name
    if {_decimal(train), _decimal(test)} == {".", ","}:
        raise UserError(
            f"data.test_path is {name}, which has '{_decimal(test)}' as its decimal mark, and "
            f"{Path(config.path).name} has '{_decimal(train)}'. Save both in one way."
        )
    theirs, ours = Names(test.columns), Names(train.columns)
    found = {column: theirs.get(column) for column in train.columns}
    unneeded = {ours.get(column) for column in config.drop} | set(filter(is_index_name, found))
    if absent := [column for column in found if not found[column] and column not in unneeded]:
        raise UserError(
            f"data.test_path is {name}, which lacks {listed(absent)}. Give both files the same "
            "columns, or name a column that is no feature in data.drop.",
            settings=["data.drop"],
        )
    columns = {
        column: _joined(train.columns[column], test.columns.get(other or ""), len(test.rows))
        for column, other in found.items()
    }
    notes = [*train.notes, *(f"{name}: {note}" for note in test.notes)]
    if extra := [column for column in test.columns if column not in found.values()]:
        notes.append(f"Left out {listed(extra)}, which only {name} has.")
    rows = np.concatenate([train.rows, train.rows[-1] + test.rows])
    return Cells(columns, rows, train.separator or test.separator, notes)


def has_labels(cells: Cells, target: str, config: DataConfig) -> bool:
    """Tell whether the target has two values or more. One value, such as ?, holds its place."""
    if (name := Names(cells.columns).get(target)) is None:
        return False
    style = Style(missing=config.missing, separator=cells.separator)
    column = read_column(name, cells.columns[name], style, words=True)
    return column.as_words()[column.filled()].nunique() > 1


def _decimal(cells: Cells) -> str | None:
    typed = any(pa.types.is_floating(column.type) for column in cells.columns.values())
    return "." if typed else decimal_shown(cells.columns.values())


def _joined(first: pa.ChunkedArray, second: pa.ChunkedArray | None, count: int) -> pa.ChunkedArray:
    """Keep a type that both have. Otherwise write the cells as text, which is read by meaning."""
    second = pa.chunked_array([pa.nulls(count, first.type)]) if second is None else second
    if first.type != second.type:
        first, second = (as_scalars(part).cast(pa.large_string()) for part in (first, second))
    return pa.chunked_array([*first.chunks, *second.chunks], first.type)
