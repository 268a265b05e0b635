"""What a file is, by its first bytes and its suffix, and its content once unpacked."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from cvledger.core.errors import UserError

_SUFFIXES = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], "text"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "JSON"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"], "a workbook"),
    **dict.fromkeys([".parquet", ".pq"], "Parquet"),
    **dict.fromkeys([".feather", ".arrow"], "Feather"),
    **dict.fromkeys([".sav", ".zsav"], "SPSS"),
    **{".dta": "Stata", ".sas7bdat": "SAS", ".arff": "ARFF"},
}
_STARTS = {
    rb"PAR1\x15": "Parquet",
    rb"ARROW1\0": "Feather",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook",
    rb"<stata_dta>": "Stata",
    rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"[^"]*"\s*:': "JSON",
}
_NO_TABLES = {
    rb"(?s).{257}ustar(\0|  \0)": "a tar archive",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7z or RAR archive",
    rb"SQLite format 3": "an SQLite database",
    rb"RD[AX][23]\n|X\n\0\0\0": "an R data file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"HEADER RECORD\*": "a SAS transport file",
    rb"%PDF-": "a PDF document",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "an HTML or XML document",
    rb"version https://git-lfs": "a Git LFS pointer (`git lfs pull` fetches the content)",
}


def _open_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        files = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if {"[Content_Types].xml", "mimetype"} & set(files):  # A workbook is a zip file too.
            return path.open("rb")
        if len(files) != 1:
            raise UserError(f"{path} holds {len(files)} files. Unpack the one with the table.")
        try:
            return archive.open(files[0])
        except RuntimeError:
            raise UserError(f"{path} has a password or a rare compression. Unpack it.") from None


_PACKINGS: dict[str, tuple[bytes, Callable[[Path], Any]]] = {
    ".gz": (rb"\x1f\x8b", gzip.open),
    ".bz2": (rb"BZh\d1AY", bz2.open),
    ".xz": (rb"\xfd7zXZ", lzma.open),
    ".zst": (rb"\x28\xb5\x2f\xfd", partial(pa.input_stream, compression="zstd")),
    ".zip": (rb"PK\x03\x04", _open_zip),
}


def _named_by(starts: dict[bytes, str], head: bytes) -> str | None:
    return next((name for start, name in starts.items() if re.match(start, head)), None)


def open_bytes(path: Path) -> Any:
    """Open a file for reading, unpacked if it is packed."""
    with path.open("rb") as file:
        head = file.read(8)
    packing = _named_by({start: suffix for suffix, (start, _) in _PACKINGS.items()}, head)
    # `table.parquet.gz` is often plain Parquet, compressed inside.
    if packing is None and not head.startswith(b"PAR1"):
        packing = path.suffix.lower()
    return _PACKINGS[packing][1](path) if packing in _PACKINGS else path.open("rb")


def file_format(path: Path) -> str:
    """Return the format that the content shows, else that of the last known suffix, else text."""
    with open_bytes(path) as file:
        head = file.read(512)
    known = [_SUFFIXES[suffix] for suffix in map(str.lower, path.suffixes) if suffix in _SUFFIXES]
    if other := _named_by(_NO_TABLES, head):
        raise UserError(f"{path} is {other}. Give the table itself, as CSV or Parquet.")
    return _named_by(_STARTS, head) or (known[-1] if known else "text")


def is_binary(path: Path) -> bool:
    """Say whether a file that could not be decoded is no text in any encoding."""
    with open_bytes(path) as file:
        head = file.read(4096)
    # Only UTF-16 has zero bytes, nearly all at even places or at odd ones, and UTF-32.
    fewer, more = sorted([head[::2].count(0), head[1::2].count(0)])
    return 4 * fewer > more and not head.startswith((b"\xff\xfe", b"\0\0\xfe\xff"))
