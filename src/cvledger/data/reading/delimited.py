"""CSV and its kin. The names that the caller wants settle the separator and the header's line."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv

from cvledger.core.errors import UserError
from cvledger.data.reading.limits import MAX_BYTES, check_shape, check_size
from cvledger.data.reading.names import as_typed, listed, name_key

HEAD_ROWS = 50
_SEPARATORS = ",;\t| "
_BLOCK = 2**23
_END = "\x04"


def open_bytes(path: Path) -> Any:
    """Open a file for reading, unpacked if its suffix says that it is packed."""
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            files = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
            if len(files) != 1:
                raise UserError(f"{path} holds {len(files)} files. Unpack the one with the table.")
            return archive.open(files[0])
    if suffix == ".zst":
        return pa.input_stream(path, compression="zstd")
    openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
    return openers.get(suffix, open)(path, "rb")


def find_header(rows: list[list[str]], wanted: Sequence[str]) -> tuple[int, int]:
    """Return how many wanted names the header holds, and its index among the first rows."""
    names = {name_key(word) for name in wanted for word in as_typed(name)}
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    wide = [index for index, width in enumerate(widths) if 2 * width > max(widths)]
    best = (0, wide[0] if wide else 0)
    for index, row in enumerate(rows):
        hits = len(names.intersection(map(name_key, row)))
        # A title may mention a wanted name, but it is narrower than the table.
        if hits > best[0] or (hits and hits == best[0] and best[1] not in wide and index in wide):
            best = (hits, index)
        if best[0] >= len(wanted) and best[1] in wide:
            break
    return best


def _parse(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the rows in these lines, and how many lines have been read after each."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    pairs = [(row, reader.line_num) for row in reader]
    return [row for row, _ in pairs], [end for _, end in pairs]


def _layout(lines: list[str], wanted: Sequence[str]) -> tuple[str, list[str], int, int]:
    """Return the separator, the header, and the number of lines above it and up to its end."""
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))
    choices: list[tuple[tuple[int, int, int], tuple[str, list[str], int, int]]] = []
    for separator in _SEPARATORS:
        rows, ends = _parse(lines, separator)
        hits, start = find_header(rows, wanted)
        header = rows[start]
        regular = sum(len(row) == len(header) for row in rows[start:]) if len(header) > 1 else 0
        if separator == " " and (not hits or any(rank[0] for rank, _ in choices)):
            continue
        above = ends[start - 1] if start else 0
        choices.append(((hits, regular, len(header)), (separator, header, above, ends[start])))
    return max(choices, key=lambda choice: choice[0])[1]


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


def read_delimited(
    path: Path, wanted: Sequence[str], encoding: str
) -> tuple[list[str], list[pa.ChunkedArray], int, str]:
    """Return the names, the columns as text, the lines above the header, and the separator."""
    with io.TextIOWrapper(open_bytes(path), encoding) as text:
        lines = list(islice(iter(lambda: text.readline(_BLOCK), ""), HEAD_ROWS))
        if not "".join(lines).strip():
            return [], [], 0, ","
        if "\0" in lines[0]:
            raise UnicodeError("its first line holds zero bytes")
        lines[0] = lines[0].lstrip("\ufeff")
        separator, header, above, end = _layout(lines, wanted)
        check_shape(path, 0, len(header))
        widths = {len(row) for row in _parse(lines[end:], separator)[0][:-1] if row}
        if widths == {len(header) + 1} and not lines[end].rstrip("\n").endswith(separator):
            header = ["", *header]  # R's write.table gives the row labels no heading.
        elif widths == {len(header) + 1}:
            header = [*header, ""]
        elif widths == {len(header) - 1} and not header[-1].strip():
            header = header[:-1]
        # A last row of our own shows whether a quote was left open, since that would swallow it.
        last = f"\n{separator * (len(header) - 1)}{_END}\n"
        body = _Utf8(path, chain(lines[end:], iter(lambda: text.read(2**20), ""), [last]))
        columns = _read_body(path, body, len(header), separator)
    return header, columns, above, separator


def _read_body(path: Path, body: _Utf8, width: int, separator: str) -> list[pa.ChunkedArray]:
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
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged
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
        raise UserError(
            f"Row {row.number:,} of {path} has {row.actual_columns} values, but the header has "
            f"{width}: {listed([row.text])}. Mend or remove the row; a value that holds "
            f"{separator!r} needs double quotes around it."
        ) from None
    table = pa.Table.from_batches(batches, reader.schema)
    if table[-1][-1].as_py() != _END:
        raise UserError(f"Row {count:,} of {path} opens a quote that never closes. Mend the row.")
    return table[:-1].columns
