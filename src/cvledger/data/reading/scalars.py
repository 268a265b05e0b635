"""Cells of any type, as numbers or text."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa


def from_values(values: Sequence[Any]) -> pa.Array:
    """Turn Python values into cells: numbers if all are, and otherwise text."""
    values = [None if value != value or value == "" else value for value in values]
    values = [
        int(v) if type(v) is float and v.is_integer() and abs(v) < 1e15 else v for v in values
    ]
    if set(map(type, values)) <= {int, float, type(None)}:
        with suppress(pa.ArrowInvalid, OverflowError):
            return pa.array(values)
    return pa.array([None if value is None else str(value) for value in values], pa.string())


def as_scalars(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decode bytes that hold UTF-8, and write other bytes, lists and records as Python does."""
    kind = cells.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_primitive(kind):
        return cells
    if not pa.types.is_nested(kind) and not isinstance(kind, pa.BaseExtensionType):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return cells.cast(pa.large_string())
    return pa.chunked_array([from_values(cells.to_pylist())])
