"""CSV and its kin."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from operator import contains
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from cvledger.core.errors import UserError
from cvledger.data.reading.header import HEAD_ROWS, Expected, find_header, pattern, usual_width
from cvledger.data.reading.limits import MAX_BYTES, check_shape, check_size
from cvledger.data.reading.names import listed
from cvledger.data.reading.packing import open_bytes

_SEPARATORS = ",;\t| "
_BLOCK = 2**23
_END = "\x04"
_ALIGNED_CELL = re.compile(r'(?:"[^"]*")+|[^ \t\n]+')


class _BrokenRow(UserError):
    """The rows do not come out whole."""


def read_delimited(
    path: Path, expected: Expected, encoding: str
) -> tuple[list[str], list[pa.ChunkedArray], int, str]:
    """Return the names, the columns as text, the lines above the table, and the separator."""
    with io.TextIOWrapper(open_bytes(path), encoding) as text:
        lines = _head(text)
    if not "".join(lines).strip():
        return [], [], 0, ","
    if "\0" in lines[0]:
        raise UnicodeError("its first line holds zero bytes")
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))
    separator = _separator(lines, expected)
    try:
        return *_read(path, expected, encoding, separator), separator
    except _BrokenRow:
        # Programs that write tabs often quote nothing, and those that write spaces align columns.
        if separator == " ":
            return *_read(path, expected, encoding, separator, aligned=True), separator
        if separator == "\t" and not all(line.startswith('"') for line in lines[:2]):
            with suppress(_BrokenRow):
                return *_read(path, expected, encoding, separator, quotes=False), separator
        raise


def _head(text: io.TextIOWrapper) -> list[str]:
    lines = list(islice(iter(lambda: text.readline(_BLOCK), ""), HEAD_ROWS))
    return [*(line.lstrip("\ufeff") for line in lines[:1]), *lines[1:]]


def _single_spaced(line: str) -> str:
    return " ".join(_ALIGNED_CELL.findall(line)) + "\n"


def _parse(
    lines: list[str], separator: str, expected: Expected, quotes: bool = True
) -> tuple[list[list[str]], list[int]]:
    """Return the rows in these lines, and how many lines lie above each row and above the end."""
    is_space = separator == " "
    # Two spaces hold an empty cell between them only if the given names call for that.
    if is_space and usual_width([*csv.reader(lines, delimiter=" ")]) not in expected.widths:
        lines = [*map(_single_spaced, lines)]
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=not is_space, quoting=quoting)
    pairs = [(row, reader.line_num) for row in reader]
    return [row for row, _ in pairs], [0, *(end for _, end in pairs)]


def _separator(lines: list[str], expected: Expected) -> str:
    """Let CleverCSV choose among the separators that give the expected columns, or among all."""

    def fits(separator: str) -> bool:
        rows = _parse(lines, separator, expected)[0]
        return usual_width(rows) in expected.widths or any(
            hits and len(row) > 1 and abs(usual_width(rows[index:][1:] or [row]) - len(row)) <= 1
            for index, (row, hits) in enumerate(zip(rows, expected.hits(rows), strict=True))
        )

    # Spaces come last, since names and values hold them too.
    choices = [*filter(fits, _SEPARATORS[:-1])] or [*filter(fits, " ")]
    if not choices and any(expected.hits([[line.strip('"\n')] for line in lines])):
        choices = [","]  # There is one column.
    if len(choices) == 1:
        return choices[0]
    import clevercsv

    sample = "".join(lines)[:50_000].replace("\0", "")  # CleverCSV raises on a zero byte.
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=choices or _SEPARATORS)
    return (dialect and dialect.delimiter) or [*choices, ","][0]


def _read(
    path: Path,
    expected: Expected,
    encoding: str,
    separator: str,
    *,
    quotes: bool = True,
    aligned: bool = False,
) -> tuple[list[str], list[pa.ChunkedArray], int]:
    with io.TextIOWrapper(open_bytes(path), encoding) as text:
        lines = _head(text)
        rest: Iterator[str] = iter(lambda: text.read(2**20), "")
        if aligned:
            lines, rest = [*map(_single_spaced, lines)], map(_single_spaced, text)
        rows, starts = _parse(lines, separator, expected, quotes)
        header = find_header(path, rows, expected)
        names, lines = header.names, lines[starts[header.body] :]
        check_shape(path, 0, len(names))
        widths = {len(row) for row in rows[header.body : -1] if row}
        if widths == {len(names) + 1} and not lines[0].rstrip("\n").endswith(separator):
            names = ["", *names]  # R's write.table gives the row labels no heading.
        elif widths == {len(names) + 1}:
            names = [*names, ""]
        elif widths == {len(names) - 1} and not names[-1].strip():
            names = names[:-1]
        # A last row of our own shows whether a quote was left open, since that would swallow it.
        last = f"\n{separator * (len(names) - 1)}{_END}\n"
        columns = _read_body(
            path, _Utf8(path, chain(lines, rest, [last])), len(names), separator, quotes
        )
    _check_quotes(path, columns, separator)
    return names, columns, starts[header.above]


class _Utf8(io.RawIOBase):
    """Pieces of text, as the stream of bytes that Arrow reads."""

    def __init__(self, path: Path, pieces: Iterator[str]) -> None:
        self._path, self._pieces, self._waiting, self._size = path, pieces, bytearray(), 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = _BLOCK) -> bytes:
        while len(self._waiting) < size and (piece := next(self._pieces, None)) is not None:
            self._waiting += piece.encode()
        content = bytes(memoryview(self._waiting)[:size])
        del self._waiting[:size]
        self._size += len(content)
        check_size(self._path, self._size, MAX_BYTES, "bytes")
        return content


def _read_body(
    path: Path, body: _Utf8, width: int, separator: str, quotes: bool
) -> list[pa.ChunkedArray]:
    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(place) for place in range(width)]
    batches, count = [], 0
    try:
        reader = arrow_csv.open_csv(
            body,
            arrow_csv.ReadOptions(column_names=names, block_size=_BLOCK, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=separator,
                quote_char='"' if quotes else False,
                newlines_in_values=True,
                invalid_row_handler=on_ragged,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        for batch in reader:
            batches.append(batch)
            check_shape(path, count := count + len(batch), width)
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        quote = " opens a quote that spans lines, and" if "\n" in row.text else ""
        raise _BrokenRow(
            f"Row {row.number:,} of {path}{quote} has {row.actual_columns} values, but the table "
            f"has {width} columns: {listed([row.text])}. Mend or remove the row; a value that "
            f"holds {separator!r} needs double quotes around it."
        ) from None
    table = pa.Table.from_batches(batches, reader.schema)
    if table[-1][-1].as_py() != _END:
        raise _BrokenRow(f"Row {count:,} of {path} opens a quote that never closes. Mend the row.")
    return table[:-1].columns


def _check_quotes(path: Path, columns: list[pa.ChunkedArray], separator: str) -> None:
    """Refuse cells of several lines that are really rows, caught between two stray quotes.

    Such a file is valid CSV. What gives it away is that, around most line breaks in those cells,
    the text holds separators and the values of the neighbouring columns.
    """
    for place, column in enumerate(columns):
        broken = pc.match_substring(column, "\n")
        cells = column.filter(broken)[:1000].to_pylist()
        breaks = list(islice(chain.from_iterable(pairwise(c.split("\n")) for c in cells), 1000))
        if not breaks:
            continue
        known = [set(map(pattern, other[:1000].to_pylist())) - {""} for other in columns]
        between_rows = []
        for before, after in breaks:
            # One row would end with the later columns, and the next start with the earlier ones.
            ends = before.split(separator)[1:][::-1][: len(columns) - 1 - place][::-1]
            values = [*after.split(separator)[:-1][:place], "", *ends]
            if len(values) == len(columns):
                between_rows.append(any(map(contains, known, map(pattern, values))))
        # If one cell has swallowed most of the file, too few values are left to compare with.
        most = len(between_rows) == len(breaks) and cells[0].count("\n") > max(10, len(column))
        if most or 2 * sum(between_rows) > len(breaks):
            raise _BrokenRow(
                f"Row {pc.index(broken, True).as_py() + 1:,} of {path} opens a quote that only a "
                f"later row closes: {listed(cells[0].splitlines()[:1])}. Remove the stray quote, "
                'or put the whole value in quotes and write the quotes inside it as "".'
            )
