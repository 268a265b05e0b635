"""Times of day and durations, written with colons."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvledger.data.reading.spelling import matches

_CLOCK = r"(?i)^(?P<h>\d\d?):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?$"
_TWO_PARTS = r"^(?P<first>\d{1,3}):(?P<second>[0-5]\d(?:\.\d+)?)$"
_THREE_PARTS = r"^\d\d?:[0-5]\d:[0-5]\d(?:\.\d+)?$"
# Durations gain a third part once they pass an hour, so those that have one are a few hours long.
# Times of day with seconds are spread over the day.
_FEW_HOURS = 5


def parse_clocks(words: pa.Array) -> np.ndarray:
    """Read `13:30`, `1:30 PM` and `13:30:00` in the unit of their first part; others are NaN."""
    values = np.full(len(words), np.nan)
    if (clock := matches(words, _CLOCK)).any():
        parts = pc.extract_regex(words.filter(clock), _CLOCK)
        hours, minutes, seconds = (
            pc.utf8_lpad(parts.field(part), 1, "0").cast(pa.float64()).to_numpy() for part in "hms"
        )
        half = parts.field("half")
        hours = np.where(matches(half, "."), hours % 12 + 12 * matches(half, "[pP]"), hours)
        values[clock] = hours + minutes / 60 + seconds / 3600
    return values


def parse_stopwatch(words: pa.Array) -> np.ndarray:
    """Read `49:30.5` and `119:30`, which no clock shows, in the unit of their first part."""
    parts = pc.extract_regex(words, _TWO_PARTS).flatten()
    first, second = (part.cast(pa.float64()).to_numpy(zero_copy_only=False) for part in parts)
    return first + second / 60


def minutes_shown(words: pa.Array, values: np.ndarray) -> tuple[bool, str | None]:
    """Return whether the words prove that `45:30` is minutes and seconds, or else a word in doubt.

    `values` are the words' numbers, each in the unit of its first part.
    """
    two = matches(words, _TWO_PARTS) & ~np.isnan(values)
    if not two.any():
        return False, None
    three = values[matches(words, _THREE_PARTS) & ~np.isnan(values)]
    if len(three) and np.median(three) >= _FEW_HOURS:
        return False, None
    if 24 < values[two].max() < 60 or matches(words.filter(two), r"\.").any():
        return True, None
    return False, words.filter(two)[0].as_py() if len(three) else None


def in_minutes(words: pa.Array, values: np.ndarray) -> np.ndarray:
    """Bring `1:00:30` to the unit of `45:30`."""
    return np.where(matches(words, _THREE_PARTS), np.round(values * 60, 10), values)
