"""Columns as the search for copies compares them, and how much it tells that two cells agree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvledger.data.identity.hashing import multiplicity

LONG_TEXT = 30  # Characters. Nobody writes the same text of this length by chance.
_CLOSE = 0.05  # Of the rows: those that may lie as near to a number as one that agrees with it.


@dataclass(frozen=True)
class Coded:
    """A column as codes into its sorted values. Nothing in it depends on the order of the rows.

    `below[code]` counts the rows with a lower code. `numbers` holds the values of a column of
    numbers or dates, and `long` marks the values that are long texts.
    """

    codes: np.ndarray
    below: np.ndarray
    numbers: np.ndarray | None = None
    long: np.ndarray | None = None
    spacing: tuple[float, float] = (1, 1)  # The least and the median step between the numbers.

    @classmethod
    def of(cls, values: pd.Series, *, text: bool = False) -> "Coded":
        if values.dtype.kind == "M":  # In days, so that a date is a rounding of a time.
            values = (values - pd.Timestamp(0, unit="s")) / np.timedelta64(1, "D")
        if values.dtype.kind in "fiu":
            levels, codes = np.unique(values.to_numpy(float), return_inverse=True)
        else:
            words = _plain(values) if text else values
            codes, levels = pd.factorize(words, sort=True, use_na_sentinel=False)
        common = codes.astype(np.int32), np.r_[0, np.cumsum(np.bincount(codes))].astype(np.int32)
        if values.dtype.kind not in "fiu":
            return cls(
                *common, long=pd.Index(levels).str.len().to_numpy() >= LONG_TEXT if text else None
            )
        steps = np.diff(levels[~np.isnan(levels)])
        return cls(*common, levels, None, (steps.min(), np.median(steps)) if len(steps) else (1, 1))

    @property
    def levels(self) -> int:
        return len(self.below) - 1

    @property
    def collision_rate(self) -> float:
        """The chance that two rows have the same value."""
        return float(np.sum((np.diff(self.below) / len(self.codes)) ** 2))

    def information(
        self, left: np.ndarray, right: np.ndarray, *, close: bool = False
    ) -> np.ndarray:
        """Return, for pairs of rows, -log of the chance that an unrelated row agrees as well.

        Cells agree if they are equal, or one is a rounding of the other. With `close`, so do
        numbers that few others lie between, as after a little noise was added. Others get NaN.
        """
        a, b, rows = self.codes[left], self.codes[right], len(self.codes)
        as_near = np.where(a == b, self.below[a + 1] - self.below[a], np.nan)
        width = np.full(len(a), self.spacing[0])
        if self.numbers is not None:
            with np.errstate(all="ignore"):
                pairs, centre, step = _roundings(self.numbers[a], self.numbers[b])
            low, high = np.searchsorted(self.numbers, [centre - step / 2, centre + step / 2])
            count = self.below[high] - self.below[low]
            as_near[pairs], width[pairs] = np.where(2 * count <= rows, count, np.nan), step
            if close:  # The rows between them count twice: as many lie as near on the other side.
                nearby = 2 * (self.below[np.maximum(a, b) + 1] - self.below[np.minimum(a, b)])
                few = (nearby <= _CLOSE * rows) & ~np.isnan(self.numbers[a] - self.numbers[b])
                as_near = np.where(np.isnan(as_near) & few, nearby, as_near)
        # Where the pair is alone, a fine grid of possible values makes a third row less likely.
        others = np.maximum(as_near - 2, np.minimum(width / self.spacing[1], 1))
        if self.long is not None:
            others = np.where(self.long[a], others / rows**2, others)
        return np.log(rows / others)


def _roundings(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return where one number is the other with fewer digits, that number, and its last place."""
    gap = np.abs(a - b)
    step = 10 ** np.ceil(np.log10(gap) + 1e-6)
    round_a, round_b = (np.abs(x / step - np.rint(x / step)) < 1e-7 for x in (a, b))
    last_digits = gap < 1e-6 * np.abs(a)  # As single precision loses them.
    pairs = np.flatnonzero((gap > 0) & ((round_a != round_b) | last_digits))
    return pairs, np.where(round_a, a, b)[pairs], step[pairs]


def _plain(texts: pd.Series) -> pd.Series:
    """Remove case, white space and punctuation, where a text's start shows that it may matter."""

    def stripped(part: pd.Series) -> pd.Series:
        return part.str.lower().str.replace(r"[\s!-/:-@\[-`{-~]+", "", regex=True)

    alike = multiplicity(pd.factorize(stripped(texts.str[:150]).str[:50])[0]) > 1
    return texts.mask(alike, stripped(texts[alike]))


def sort_key(columns: list[tuple[np.ndarray, int]]) -> np.ndarray:
    """Pack codes, each given with its number of levels, into a key that sorts by the first ones."""
    key, room = np.zeros(len(columns[0][0]), np.int64), 2**63
    for codes, levels in columns:
        if (room := room // levels) < 1:
            break
        key *= levels
        key += codes
    return key
