"""The rows that a boosted model watches to stop early, taken out of the rows that it is given."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cvledger.config.schema import Config
from cvledger.data.splitting.sampling import hold_out, row_count
from cvledger.data.splitting.timeline import before, latest
from cvledger.data.table import Schema, Table


@dataclass(frozen=True)
class StoppingRows:
    """Splits some rows of a table as its folds are split. `size` is search.stopping_size."""

    schema: Schema
    y: np.ndarray
    unit: np.ndarray
    time: np.ndarray | None
    gap: str | None
    size: float | None
    seed: int

    @classmethod
    def of(cls, table: Table, config: Config) -> Self:
        unit = table.unit if table.whole_units else np.arange(len(table))
        gap = table.gap if config.cv.gap is None else config.cv.gap
        search = config.search
        return cls(table.schema, table.y, unit, table.time, gap, search.stopping_size, search.seed)

    def split(self, rows: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows to fit on and the rows to stop on: a share of `rows`, or a number.

        Every class among the stopping rows is also fitted on, as the libraries demand.
        """
        count, y = row_count(size, len(rows)), self.y[rows]
        if count > len(rows) - 2:
            raise ValueError(_too_few(len(rows), f"holding out {count:,} leaves none to fit on"))
        if self.time is None:
            stop = self._at_random(self.unit[rows], y, count)
            fit, why = ~stop, "they are too few groups, or too few of each class"
        else:
            fit, stop = self._latest(self.time[rows], count)
            why = "too few of them are earlier than the latest ones, by more than the gap"
        if self.schema.classes:
            stop &= np.isin(y, y[fit])
        enough = len(np.unique(y[fit])) if self.schema.classes else fit.sum()
        if enough < 2 or not stop.any():
            raise ValueError(_too_few(len(rows), why))
        return rows[fit], rows[stop]

    def _at_random(self, unit: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
        rank = np.random.default_rng(self.seed).permutation(len(y))
        if not self.schema.classes:
            return hold_out(unit, np.zeros(len(y), np.int64), rank, count)
        held = hold_out(unit, y, rank, count)
        unlearnt = ~np.isin(y, y[~held])
        return held & ~np.isin(unit, unit[unlearnt])

    def _latest(self, time: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        start = latest(time, count) if time.min() < time.max() else time[0]
        return before(time, start, self.gap, self.schema, "cv.gap"), time >= start


def _too_few(rows: int, why: str) -> str:
    return (
        f"Early stopping cannot split {rows:,} training rows: {why}. Lower search.stopping_size, "
        "or give a fixed number of rounds."
    )
