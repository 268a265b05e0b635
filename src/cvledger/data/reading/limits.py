"""The largest input that is accepted."""

from pathlib import Path

from cvledger.core.errors import UserError

MAX_BYTES = 20 * 10**9
MAX_ROWS = 50_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 1_000_000_000
MAX_CLASSES = 1_000
MAX_FOLDS = 20_000
MAX_EMPTY_SHARE = 0.1  # Of the rows, in data.time or data.group. More is a fault of the file.


def check_file(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"There is no file {path}. Put the table there, or correct data.path.")
    check_size(path, path.stat().st_size, MAX_BYTES, "bytes")


def check_shape(path: Path, rows: int, columns: int) -> None:
    check_size(path, rows, MAX_ROWS, "rows")
    check_size(path, columns, MAX_COLUMNS, "columns")
    check_size(path, rows * columns, MAX_CELLS, "cells")


def check_size(path: Path, size: int, limit: int, what: str) -> None:
    if size > limit:
        raise UserError(
            f"{path} has at least {size:,} {what}, and the limit is {limit:,}. Give a part of it."
        )
