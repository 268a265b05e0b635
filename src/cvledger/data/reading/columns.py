"""What the cells of one column hold, whatever use is made of it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cvledger.core.errors import UserError
from cvledger.data.identity.hashing import hash_numbers, hash_words
from cvledger.data.reading.clocks import in_minutes, minutes_shown, parse_stopwatch
from cvledger.data.reading.codes import clashing, has_leading_zeros
from cvledger.data.reading.dates import (
    dates_from_numbers,
    day_first_shown,
    look_like_dates,
    packed_dates,
    parse_dates,
    plain_stamps,
    seconds,
)
from cvledger.data.reading.names import as_typed
from cvledger.data.reading.numbers import parse_numbers, read_numbers, without_unit
from cvledger.data.reading.scalars import as_scalars
from cvledger.data.reading.spelling import is_short, loose, matches, regular

MARKS = (
    *("na", "n/a", "n.a.", "nan", "nat", "null", "none", "<na>", "missing", "\\n", "?", "."),
    *("-", "--", "\u2013", "\u2014", "#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!"),
    *("0000-00-00", "0000-00-00 00:00:00"),
)
# Under such a name, day numbers are digested as dates, whatever the column's kind. Row identities
# rest on this, so it may never change.
_DATE_NAME = re.compile(r"(?<!candi)(?<!man)(?<!to)(?<!to.)date(?![a-z])|^date|datum")
_BLANKS = pa.array(["", "NA", "N/A", "NaN", "NULL", "None", *MARKS])


@dataclass(frozen=True)
class Style:
    """How a file writes its values. `decimal` and `day_first` are None where nothing says.

    `notations` are those of the training rows (see `Column`). Without them, the cells decide.
    """

    decimal: str | None = None
    day_first: bool | None = None
    missing: Sequence[str] = ()
    separator: str | None = None
    decimal_is_set: bool = False
    notations: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Column:
    """Values, and if `codes` is given, the value that each row has.

    A value may be a word, a number and a date at once. `doubt` is the error for a column that
    can be read in two ways, which matters only if the column is used. `notation` is what only the
    whole column shows: "codes" if `0117` and `117` differ, "minutes" if `45:30` is under an hour.
    `rare` marks dates and times in a rare form. They are digested as words, so that learning to
    read another form changes no row's identity.
    """

    numbers: np.ndarray
    dates: np.ndarray | None = None
    words: pa.Array | None = None
    codes: np.ndarray | None = None
    blank: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    doubt: UserError | None = None
    day_first: bool | None = None
    notation: str | None = None
    rare: np.ndarray | bool = False

    def take(self, rows: np.ndarray) -> "Column":
        if self.codes is not None:
            return replace(self, codes=self.codes[rows])
        dates = None if self.dates is None else self.dates[rows]
        return replace(self, numbers=self.numbers[rows], dates=dates)

    def by_row(self, values: np.ndarray) -> np.ndarray:
        return values if self.codes is None else values[self.codes]

    def settled(self) -> "Column":
        if self.doubt:
            raise self.doubt
        return self

    def as_numbers(self) -> np.ndarray:
        numbers = self.settled().numbers
        return self.by_row(
            in_minutes(self.words, numbers) if self.notation == "minutes" else numbers
        )

    def as_dates(self) -> np.ndarray:
        dates = self.settled().dates
        return self.by_row(dates_from_numbers(self.numbers) if dates is None else dates)

    def as_words(self) -> pd.Series:
        """Return one spelling for each value: `1.0` is `1`, and `TRUE` is `true`."""
        codes, words = self.spelled()
        words = _lower_truths(words)
        empty = pc.equal(words, "").to_numpy(zero_copy_only=False)
        codes = pa.array(codes, mask=empty[codes])
        return pd.Series(words.cast(pa.large_string()).take(codes), dtype="str")

    def spelled(self) -> tuple[np.ndarray, pa.Array]:
        """Return codes and their words. A number takes its shortest form, unless it is a code."""
        if self.words is None or self.codes is None:
            values = self.numbers if self.dates is None else self.dates
            codes, levels = pd.factorize(values, use_na_sentinel=False)
            return codes, _shortest(levels)
        if self.notation == "codes" or np.isnan(self.numbers).all():
            return self.codes, self.words
        plain = ~np.isnan(self.numbers) & matches(self.words, r"^[-+\d.,eE]+$")
        return self.codes, pc.if_else(plain, _shortest(self.numbers), self.words)

    def strays(self, kind: str) -> np.ndarray:
        """Mark the rows that hold something which is not of this kind, number or date."""
        parsed = ~np.isnan(self.numbers if kind == "number" else self.as_dates())
        if kind == "number":
            parsed = self.by_row(parsed)
        return self.filled() & ~parsed

    def filled(self) -> np.ndarray:
        if self.codes is not None:
            return ~self.blank[self.codes]
        return ~np.isnan(self.numbers if self.dates is None else self.dates)

    def digests(self, *, exact: bool = False) -> np.ndarray:
        """Digest each cell by what it means, not by how it is spelt. An empty one gives 0.

        With `exact`, as ids need it, letter case counts, `NA` is a word, and codes differ.
        """
        values = self.numbers
        if self.dates is not None:
            values = np.where(np.isnat(self.dates), values, seconds(self.dates))
        values = np.where(self.rare, np.nan, values)
        if exact and self.notation == "codes":
            values = np.where(clashing(self.words, self.numbers), np.nan, values)
        digests = hash_numbers(values)
        if self.words is not None:
            other = np.isnan(values) & (exact | ~self.blank)
            words = self.words.filter(other).to_pylist()
            digests[other] = hash_words(words if exact else map(loose, words))
        return self.by_row(digests)


def _lower_truths(words: pa.Array) -> pa.Array:
    truth = matches(words, "(?i)^(true|false)$")
    return pc.if_else(truth, pc.ascii_lower(words), words) if truth.any() else words


def _shortest(values: np.ndarray) -> pa.Array:
    text = pa.array(values, from_pandas=True).cast(pa.string())
    if values.dtype.kind == "M":
        return pc.replace_substring_regex(text, r"( 00:00:00)?\.0+$", "").fill_null("")
    whole = (np.abs(values) < 1e15) & (values == np.rint(values))
    integers = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
    return pc.if_else(whole, integers, text).fill_null("")


def read_column(name: str, cells: pa.ChunkedArray, style: Style, *, words: bool = False) -> Column:
    """Read cells of any type. With `words`, numbers keep the spelling that they had."""
    kind = cells.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        moments = cells.cast(pa.timestamp("us"), safe=False).to_numpy()
        return Column(np.full(len(cells), np.nan), moments)
    cells = as_scalars(cells)
    if _is_typed(kind):
        style = replace(style, decimal=".", decimal_is_set=True)
    if not words and (numbers := _plain_numbers(cells, style)) is not None:
        return _of_numbers(name, numbers)
    column = _read_words(name, cells.cast(pa.large_string()), style)
    if words or column.doubt or column.dates is not None or column.strays("number").any():
        return column
    needs_words = column.notation == "minutes" or np.any(column.rare)
    if needs_words or np.isnan(column.numbers).all() or has_leading_zeros(column.words):
        return column
    return _of_numbers(name, column.as_numbers())


def _of_numbers(name: str, numbers: np.ndarray) -> Column:
    """Return the numbers, as dates too if all are like 20240331, or are a spreadsheet's dates."""
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    if low >= 20_000 and high < 60_000 and _DATE_NAME.search(name.lower()):
        return Column(numbers, dates_from_numbers(numbers))
    if low > 190_000 and high < 21e6 and len(pd.unique(numbers)) > 6:
        dates = packed_dates(numbers)
        if (np.isnat(dates) == np.isnan(numbers)).all():
            return Column(numbers, dates)
    return Column(numbers)


def _is_typed(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _plain_numbers(cells: pa.ChunkedArray, style: Style) -> np.ndarray | None:
    """The quick way, for a column of numbers as programs write them."""
    if not _is_typed(cells.type):
        if style.decimal == "," or (style.decimal is None and style.separator == ";"):
            return None
        if not pa.types.is_string(cells.type) and not pa.types.is_large_string(cells.type):
            return None
        cells = pc.if_else(pc.is_in(cells, _BLANKS), None, cells)
    elif pa.types.is_float32(cells.type) or pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.string())  # 0.1 stays 0.1.
    try:
        cells[:20].cast(pa.float64())  # A failing cast of all cells is slow.
        numbers = cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    if not pa.types.is_floating(cells.type) and _long(numbers).any():
        return None
    if not _is_typed(cells.type) and has_leading_zeros(cells):
        return None
    if style.missing:
        numbers = np.where(np.isin(numbers, _missing_numbers(style)), np.nan, numbers)
    return None if np.isnan(numbers).all() else numbers


def _long(numbers: np.ndarray) -> np.ndarray:
    return np.abs(numbers) >= 2.0**53


def _missing_numbers(style: Style) -> np.ndarray:
    return parse_numbers(pa.array(list(style.missing), pa.string()), ".")


def _read_words(name: str, cells: pa.ChunkedArray, style: Style) -> Column:
    encoded = cells.fill_null("").dictionary_encode().combine_chunks()
    codes = encoded.indices.to_numpy()
    words = regular(encoded.dictionary)
    if style.decimal and style.decimal_is_set:
        numbers, doubt = parse_numbers(without_unit(words), style.decimal), None
    else:
        numbers, doubt = read_numbers(name, without_unit(words), style.decimal, style.separator)
    numbers[_long(numbers) & matches(words, r"^\d+$")] = np.nan  # Floats would merge such ids.
    short = pc.utf8_lower(pc.if_else(is_short(words), words, "\0"))
    declared = _among(short, [w.strip().lower() for word in style.missing for w in as_typed(word)])
    if style.missing:
        declared |= np.isin(numbers, _missing_numbers(style))
        words, numbers = pc.if_else(declared, "", words), np.where(declared, np.nan, numbers)
    blank = declared | _among(short, ["", *MARKS])
    timed = parse_stopwatch(words)
    rare = np.isnan(numbers) & ~np.isnan(timed)
    column = Column(np.where(rare, timed, numbers), None, words, codes, blank, doubt, rare=rare)
    return _with_dates(name, _with_notation(name, column, style), style)


def _with_notation(name: str, column: Column, style: Style) -> Column:
    if style.notations is not None:
        return replace(column, notation=style.notations.get(name))
    if clashing(column.words, column.numbers).any():
        return replace(column, notation="codes")
    minutes, unclear = minutes_shown(column.words, column.numbers)
    if unclear:
        doubt = UserError(
            f"Column '{name}' has times with two parts and with three, so '{unclear}' may start "
            "with hours or with minutes. Write all as h:mm:ss, or name the column in data.drop."
        )
        return replace(column, doubt=doubt)
    return replace(column, notation="minutes" if minutes else None)


def _with_dates(name: str, column: Column, style: Style) -> Column:
    written: pa.Array = column.words
    first = written.take(np.flatnonzero(~column.blank & np.isnan(column.numbers))[:100])
    if not look_like_dates(plain_stamps(first)).any():
        return column
    words, doubt = plain_stamps(written), column.doubt
    day_first, unclear = day_first_shown(words)
    dates = parse_dates(words, style.day_first if day_first is None else day_first)
    if day_first is None and style.day_first is None and unclear:
        dates = np.where(np.isnat(dates), parse_dates(words, True), dates)
        doubt = UserError(
            f"Column '{name}' has dates such as '{unclear}', which may start with the day or "
            "with the month. Set data.day_first to true or false.",
            settings=["data.day_first"],
        )
    stamps = pc.not_equal(words, written).to_numpy(zero_copy_only=False)
    return replace(column, dates=dates, doubt=doubt, day_first=day_first, rare=column.rare | stamps)


def _among(words: pa.Array, choices: list[str]) -> np.ndarray:
    return pc.is_in(words, pa.array(choices, words.type)).to_numpy(zero_copy_only=False)
