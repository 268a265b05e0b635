"""What is independent among the rows, and bootstrap draws of it."""

from dataclasses import dataclass

import numpy as np

from cvledger.core.predictions import Rows

FEWEST_BLOCKS = 8
"""A series is cut into at least this many blocks; with fewer distinct times it is not a series."""


def _codes(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def given_units(rows: Rows, index: np.ndarray) -> np.ndarray:
    """Return a code from 0 for the unit of each row in `index`."""
    return np.arange(len(index)) if rows.unit is None else _codes(rows.unit[index])


def moments(rows: Rows, index: np.ndarray) -> np.ndarray | None:
    """Return each row's place in the series, or None if units are resampled instead.

    A few copies, or copies made at one time, do not stop a series from being one: each unit then
    stands at the time of its first row.
    """
    if rows.time is None:
        return None
    unit, time = given_units(rows, index), rows.time[index]
    first = np.full(unit.max() + 1, np.inf)
    np.minimum.at(first, unit, time)
    if np.mean(first[unit] != time) > 0.1:
        return None
    place = _codes(first[unit])
    return place if place.max() + 1 >= FEWEST_BLOCKS else None


def time_blocks(place: np.ndarray, losses: np.ndarray) -> np.ndarray:
    """Cut a series into blocks that are long beside the memory of its losses."""
    series = np.bincount(place, losses - losses.mean())
    length = max(1.0, 6 * (_correlation_time(series) - 1))
    blocks = max(FEWEST_BLOCKS, int(len(series) / length))
    return place * blocks // len(series)


def _correlation_time(series: np.ndarray) -> float:
    """Sum the autocorrelations while their pairs are positive (Geyer 1992)."""
    power = np.abs(np.fft.rfft(series, 2 * len(series))) ** 2
    covariance = np.fft.irfft(power)[: len(series) // 2 * 2]
    if not covariance[0] > 0:
        return 1.0
    pairs = covariance.reshape(-1, 2).sum(axis=1) / covariance[0]
    return float(2 * pairs[np.logical_and.accumulate(pairs > 0)].sum() - 1)


@dataclass(frozen=True)
class Draws:
    """Whether each bundle is drawn (`inside`) or left out (`outside`), as 1 and 0.

    Both have the shape (bundles, draws). A bundle is a unit, or several picked at random where
    there are many: bundles are independent too, and the cost stops growing with the rows.
    `bundle` is indexed like `Rows`.
    """

    bundle: np.ndarray
    inside: np.ndarray
    outside: np.ndarray

    @property
    def size(self) -> int:
        return len(self.inside)

    def spread(self, weights: np.ndarray) -> float:
        """The standard deviation of a mean under these weights, in standard errors."""
        gaps = weights / weights.sum(axis=0) - 1 / self.size
        return float(np.sqrt(self.size * np.square(gaps).sum(axis=0).mean()))


def draw(
    unit: np.ndarray, index: np.ndarray, n_rows: int, *, bundles: int, draws: int, seed: int
) -> Draws:
    """Draw up to `bundles` bundles with replacement. Each draw leaves at least one out.

    A bundle drawn twice counts once. Counting it twice would only add noise to the pick, which
    would fall on poorer tries than the real selection does, and so correct too much.
    """
    random = np.random.default_rng(seed)
    if unit.max() == 0:
        unit = np.arange(len(unit))
    units = int(unit.max()) + 1
    size = max(2, min(units, bundles))
    bundle = np.zeros(n_rows, dtype=np.intp)
    bundle[index] = random.permutation(units)[unit] % size
    drawn = np.zeros((size, draws), dtype=bool)
    drawn[random.integers(size, size=(draws, size)), np.arange(draws)[:, None]] = True
    drawn = drawn[:, ~drawn.all(axis=0)]
    return Draws(bundle, drawn.astype(float), (~drawn).astype(float))


def defined_mean(values: np.ndarray) -> float:
    """The mean over the draws in which `values` are defined, or 0 if there are none."""
    values = values[np.isfinite(values)]
    return float(values.mean()) if len(values) else 0.0


def centred(values: np.ndarray) -> np.ndarray:
    """Each row's distances from its mean over the draws, or 0 where it is undefined."""
    defined = np.isfinite(values)
    values = np.where(defined, values, 0)
    count = np.maximum(defined.sum(axis=1, keepdims=True), 1)
    return (values - values.sum(axis=1, keepdims=True) / count) * defined


def deviation(values: np.ndarray, variance: np.ndarray | float = 0.0) -> float:
    """The standard deviation over the draws, where each has this `variance` within it."""
    return float(np.sqrt(defined_mean(np.square(values - defined_mean(values)) + variance)))


def effective_count(unit: np.ndarray, weight: np.ndarray) -> float:
    """How many units of equal weight would tell as much as these do (Kish 1965)."""
    mass = np.bincount(unit, weight)
    return float(mass.sum() ** 2 / (mass @ mass)) if mass.any() else 0.0
