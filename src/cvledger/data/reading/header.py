"""Where a table starts among a file's first rows, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from cvledger.core.errors import UserError
from cvledger.data.reading.columns import MARKS
from cvledger.data.reading.names import as_typed, listed, name_key

HEAD_ROWS = 50
_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_SETTING = "data.column_names"


@dataclass(frozen=True)
class Expected:
    """What the caller knows of a table.

    `wanted` are names that its header would hold. `layouts` are the lists of names that its
    columns may have if there is no header; the number of columns chooses among them.
    """

    wanted: Sequence[str]
    layouts: Sequence[Sequence[str]] = ()

    @property
    def widths(self) -> set[int]:
        return set(map(len, self.layouts))

    def hits(self, rows: list[list[str]]) -> list[int]:
        """Count the wanted names in each row."""
        keys = {name_key(word) for name in self.wanted for word in as_typed(name)}
        return [len(keys.intersection(map(name_key, row))) for row in rows]


@dataclass(frozen=True)
class Header:
    """The columns' names, the number of rows above the table, and the index of its first values."""

    names: list[str]
    above: int
    body: int


def usual_width(rows: list[list[str]]) -> int:
    """Return the commonest number of cells in a row, or 0 without rows."""
    return max(widths := Counter(map(len, filter(None, rows))), key=widths.__getitem__, default=0)


def find_header(path: Path, rows: list[list[str]], expected: Expected) -> Header:
    """Take the row with the most wanted names, or else the names that the caller has given."""
    hits = expected.hits(rows)
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    # A title may mention a wanted name, but it is narrower than the table.
    wide = [2 * count > max(filled) for count in filled]
    start = max(range(len(rows)), key=lambda row: (hits[row], wide[row]))
    if expected.layouts and 2 * hits[start] <= len(expected.wanted):
        return _given(path, rows, expected.layouts)
    if _holds_values(rows[start], rows, expected):
        raise UserError(
            f"{path} seems to have no header: it has values, {listed(rows[start])}, where "
            f"{listed(expected.wanted)} should be. Add a header, or name all its columns "
            f"in {_SETTING}.",
            settings=[_SETTING],
        )
    return Header(rows[start], start, start + 1)


def _given(path: Path, rows: list[list[str]], layouts: Sequence[Sequence[str]]) -> Header:
    width = usual_width(rows)
    start = next(index for index, row in enumerate(rows) if 2 * len(row) > width or not width)
    # A separator at the end of each line makes one more column, which is empty.
    spare = [""] * (not any(row[-1].strip() for row in rows if row and len(row) == width))
    fitting = [
        [*names, *end] for end in ([], spare) for names in layouts if len([*names, *end]) == width
    ]
    if not fitting:
        raise UserError(
            f"{_SETTING} has {len(layouts[0])} names, but {path} has {width} columns: "
            f"{listed(rows[start])}. Give one name for each column, in the file's order.",
            settings=[_SETTING],
        )
    numeric = [cell for cell, others in _columns(rows[start], rows) if _all_numbers(others)]
    if numeric and all(map(_is_word, numeric)):
        raise UserError(
            f"{_SETTING} is for a file without a header, but {path} seems to have one: "
            f"{listed(rows[start])}. Remove the setting or the header."
        )
    return Header(fitting[0], start, start)


def _columns(row: list[str], rows: list[list[str]]) -> list[tuple[str, list[str]]]:
    """Pair each cell of a row with the values that the other rows have in its column."""
    others = [other for other in rows if len(other) == len(row) and other != row]
    return [
        (cell.strip(), [value for value in map(str.strip, column) if not _is_blank(value)])
        for cell, *column in zip(row, *others, strict=True)
    ]


def _holds_values(row: list[str], rows: list[list[str]], expected: Expected) -> bool:
    """Say whether the cells of a supposed header are like the values in their columns.

    If it has no wanted name, one such cell is enough. If it has, most must be, and that name too.
    """
    columns = _columns(row, rows)
    if any(_is_word(cell) and _all_numbers(others) for cell, others in columns):
        return False
    alike = [_is_among(cell, others) for cell, others in columns]
    if not any(named := expected.hits([[cell] for cell in row])):
        return any(alike)
    # pandas and R number the columns that have no names.
    numbers = sorted(_value(cell) for cell, _ in columns if _NUMBER.fullmatch(cell))
    if numbers and numbers in ([*range(len(numbers))], [*range(1, len(numbers) + 1)]):
        return False
    sentences = [cell.count(" ") >= 3 for cell, _ in columns]
    return all(compress(alike, named)) and 2 * sum(map(max, alike, sentences)) > len(row)


def _is_among(cell: str, others: list[str]) -> bool:
    if _NUMBER.fullmatch(cell) and _all_numbers(others):
        low, high = min(map(_value, others)), max(map(_value, others))
        return 2 * low - high <= _value(cell) <= 2 * high - low
    # A survey's tick box has its own heading as its only value.
    return set(others) != {cell} and pattern(cell) in map(pattern, others)


def pattern(cell: str) -> str:
    """Return a cell with each number as 9, so that `row 12` equals `row 7.5`."""
    return _NUMBER.sub("9", cell)


def _is_blank(cell: str) -> bool:
    return not cell or cell.lower() in MARKS


def _is_word(cell: str) -> bool:
    return not _is_blank(cell) and not _NUMBER.fullmatch(cell)


def _all_numbers(cells: list[str]) -> bool:
    return bool(cells) and all(map(_NUMBER.fullmatch, cells))


def _value(cell: str) -> float:
    return float(cell.replace(",", "."))
