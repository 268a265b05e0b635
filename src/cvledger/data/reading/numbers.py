"""Numbers as people write them."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvledger.core.errors import UserError
from cvledger.data.reading.clocks import parse_clocks
from cvledger.data.reading.spelling import is_short, matches

_DECORATION = r"^(?:[$€£¥₹]|EUR|USD|GBP|CHF|R\$)\pZ?|\pZ?(?:[$€£¥₹%]|EUR|USD|GBP|CHF)$"
_UNIT = (
    r"(?i)^(?P<number>[-+\d., ]*\d) ?(?P<unit>[mk]?g|lbs?|oz|[mck]?m|mi|ft|m2|m²|sq ?ft|m?l|cc|mph"
    r"|km/h|b?hp|kwh?|°[cf]?|ms|sec|mins?|(?:hour|day|week|month|year)s?)$"
)
_GAP = r"\pZ'’"  # noqa: RUF001


def _pattern(decimal: str) -> str:
    thousands = "[" + ("," if decimal == "." else ".") + _GAP + "]"
    western = rf"[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+"
    indian = rf"[1-9]\d?(?:{thousands}\d\d)+{thousands}\d{{3}}"
    whole = rf"(?:\d+|{western}|{indian})"
    return rf"^[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?$"


def _bare(words: pa.Array) -> pa.Array:
    """Take off currency and percent signs, and write every minus in front."""
    words = pc.replace_substring(words, "\u2212", "-")
    words = pc.replace_substring_regex(words, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")
    words = pc.replace_substring_regex(words, r"^([+-])([$€£¥₹])", r"\2\1")
    return pc.replace_substring_regex(words, _DECORATION, "")


def without_unit(words: pa.Array) -> pa.Array:
    """Take off a unit such as `kg`, if no word has another."""
    measured = matches(words, _UNIT)
    if not measured.any():
        return words
    parts = pc.extract_regex(words, _UNIT)
    units = pc.unique(pc.utf8_rtrim(pc.utf8_lower(parts.field("unit").filter(measured)), "s"))
    # "5m" among plain numbers may be millions.
    alone = len(units) == 1 and matches(words, r"\d$").sum() < measured.sum()
    return pc.if_else(measured, parts.field("number"), words) if alone else words


def parse_numbers(words: pa.Array, decimal: str) -> np.ndarray:
    """Return each word's value under this decimal mark, or NaN."""
    values = np.full(len(words), np.nan)
    short = is_short(words)
    places, words = np.flatnonzero(short), words.filter(short)
    plain = matches(words, rf"^-?\d+(?:[{decimal}]\d+)?$")
    values[places[plain]] = _cast(words.filter(plain), decimal)
    rest = ~plain & matches(words, r"\d|(?i)^[+-]?inf(inity)?$")
    if rest.any():
        places, words = places[rest], words.filter(rest)
        bare = _bare(words)
        valid = matches(bare, _pattern(decimal) + r"|(?i)^[+-]?inf(inity)?$")
        noise = "[" + ("," if decimal == "." else ".") + _GAP + "]"
        digits = pc.replace_substring_regex(bare.filter(valid), noise, "")
        percent = matches(words.filter(valid), "%$") & ~matches(digits, "[a-zA-Z]")
        digits = pc.if_else(
            percent, pc.replace_substring_regex(digits, r"^(.+)$", r"\1e-2"), digits
        )
        values[places[valid]] = _cast(digits, decimal)
        values[places] = np.fmax(values[places], parse_clocks(words))
    return values


def _cast(words: pa.Array, decimal: str) -> np.ndarray:
    return pc.replace_substring(words, decimal, ".").cast(pa.float64()).to_numpy()


def decimal_shown(columns: Iterable[pa.ChunkedArray]) -> str | None:
    """Return the decimal mark that the first rows prove, as `1,5` does and `1,500` does not."""
    heads = [
        chunk
        for column in columns
        if pa.types.is_string(column.type)
        for chunk in column[:200].chunks
    ]
    words = pc.utf8_trim_whitespace(pa.chunked_array(heads, pa.string())[:100_000].combine_chunks())
    point, comma = (np.isnan(parse_numbers(words, mark)) for mark in ".,")
    for_point, for_comma = (comma & ~point).sum(), (point & ~comma).sum()
    return "." if for_point > 4 * for_comma else "," if for_comma > 4 * for_point else None


def read_numbers(
    name: str, words: pa.Array, decimal: str | None, separator: str | None
) -> tuple[np.ndarray, UserError | None]:
    """Read with the decimal mark that fits more words; the file's own mark breaks a tie.

    Beside the values, return the error for a column that either mark would fit.
    """
    point = parse_numbers(words, ".")
    if not matches(words, "^[^a-zA-Z]*[.,]").any():
        return point, None
    comma = parse_numbers(words, ",")
    lead = np.isnan(comma).sum() - np.isnan(point).sum()
    if lead or decimal:
        for_point = lead > 0 or (not lead and decimal == ".")
        first, second = (point, comma) if for_point else (comma, point)
        return np.where(np.isnan(first), second, first), None
    unclear = words.filter(np.abs(np.nan_to_num(point) - np.nan_to_num(comma)) > 0)
    if not len(unclear) or separator == ",":
        return point, None
    example = unclear[0].as_py()
    if "," not in example and separator != ";":
        return point, None
    return point, UserError(
        f"Column '{name}' has numbers such as '{example}', whose mark may set off decimals or "
        "thousands. Set data.decimal to '.' or ','.",
        settings=["data.decimal"],
    )
