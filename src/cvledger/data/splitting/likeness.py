"""How alike the rows that share a level are: the one measure behind the checks for leaks."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from cvledger.data.identity.hashing import mix
from cvledger.data.reading.names import name_words
from cvledger.data.table import Table

_MOST_CLASSES = 10
_COMPARED = 1_500
_FEW_ROWS, _DEALS = 100, 4_000


@dataclass(frozen=True, order=True)
class Likeness:
    """The intraclass correlation of a one-way analysis of variance, and its significance.

    `share` is the part of the variance that lies between levels: 0 by chance, and 1 if each level
    has one value. `z` is how far that exceeds chance, in standard deviations of a normal.
    """

    share: float = 0.0
    z: float = 0.0

    def reaches(self, bar: "Likeness") -> bool:
        return self.share >= bar.share and self.z >= bar.z


def likeness(levels: np.ndarray, scores: np.ndarray) -> Likeness:
    """Compare `scores` (columns, rows) within and between `levels` (rows; codes from 0)."""
    sizes = np.bincount(levels)
    rows, count = len(levels), np.count_nonzero(sizes)
    if count < 2 or rows - count < 5:
        return Likeness()
    centred = scores - scores.mean(axis=1, keepdims=True)
    total = np.square(centred).sum()
    if total < 1e-12:
        return Likeness()
    explained = sum((np.bincount(levels, c) ** 2 / np.maximum(sizes, 1)).sum() for c in centred)
    between, within = (
        explained / (count - 1),
        max(total - explained, 1e-12 * total) / (rows - count),
    )
    size = (rows - np.square(sizes, dtype=float).sum() / rows) / (count - 1)
    # The cube root of an F ratio is nearly normal (Paulson's approximation).
    root, a, b = np.cbrt(between / within), 2 / (9 * (count - 1)), 2 / (9 * (rows - count))
    z = ((1 - b) * root - (1 - a)) / np.sqrt(a + b * root**2)
    if z > 3:
        z = min(z, _z_of_rare_rows(levels, scores))
    return Likeness(float((between - within) / (between + (size - 1) * within)), float(z))


def _z_of_rare_rows(levels: np.ndarray, scores: np.ndarray) -> float:
    """Where a few rows hold most of the variance, deal them out at random to see what chance gives.

    The F test assumes many such rows. Of a few, two or three share a level quite often.
    """
    offsets = scores - np.median(scores, axis=1, keepdims=True)
    squares = np.square(offsets).sum(axis=0)
    most = min(_FEW_ROWS, len(levels) // 5)
    rare = np.argpartition(-squares, most)[:most]
    rare = rare[squares[rare] > 0]
    if squares[rare].sum() < 0.8 * squares.sum():
        return np.inf
    deals = np.random.default_rng(0).integers(len(levels), size=(_DEALS, len(rare)))
    dealt = levels[np.vstack([rare, deals])]
    cells, places = np.unique(
        dealt * len(dealt) + np.arange(len(dealt))[:, None], return_inverse=True
    )
    sums = [np.bincount(places.ravel(), np.tile(column[rare], len(dealt))) for column in offsets]
    level, deal = np.divmod(cells, len(dealt))
    explained = np.bincount(deal, np.square(sums).sum(axis=0) / np.bincount(levels)[level])
    chance = np.mean(explained[1:] >= explained[0] * (1 - 1e-9))
    return NormalDist().inv_cdf(1 - min(chance, 0.5)) if chance else np.inf


def likeness_of_neighbours(levels: np.ndarray, scores: np.ndarray, X: pd.DataFrame) -> Likeness:
    """Measure how much closer the nearest row's target is if that row may share the level.

    This shows levels that differ in how features relate to the target, though not in its mean:
    every subject walks, sits and stands, but each in their own way.
    """
    rows = np.flatnonzero(drawn(levels, max(_COMPARED / len(levels), 8 / (levels.max() + 1))))
    rows = rows[drawn(rows, _COMPARED / max(len(rows), 1))]
    numbers = X.select_dtypes("number").iloc[rows, :200]
    levels, scores = levels[rows], scores[:, rows]
    spread = 2 * scores.var(axis=1).sum() if len(rows) else 0
    if numbers.empty or not spread or np.ptp(levels) == 0:
        return Likeness()
    points = np.column_stack([ranks(values) for _, values in numbers.items()])
    distances = np.square(points).sum(axis=1) - 2 * points @ points.T  # Less a constant by row.
    np.fill_diagonal(distances, np.inf)
    nearest = distances.argmin(axis=1)
    stranger = np.where(levels[:, None] == levels, np.inf, distances).argmin(axis=1)
    errors = [np.square(scores - scores[:, other]).sum(axis=0) for other in (stranger, nearest)]
    gains = (errors[0] - errors[1]) / spread
    # Two rows are often each other's nearest, so a gain may count twice.
    return Likeness(gains.mean(), gains.sum() / np.sqrt(2 * np.square(gains).sum() + 1e-12))


def target_scores(table: Table) -> np.ndarray:
    """Return a quantity's ranks, which outliers cannot sway, or a flag for each common class."""
    if not table.schema.classes:
        return ranks(pd.Series(table.y))[None]
    counts = np.bincount(table.y)
    common = np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else _MOST_CLASSES]
    return (table.y == common[:, None]) * 1.0


def ranks(values: pd.Series) -> np.ndarray:
    """Return ranks between 0 and 1, and the middle one for a missing value."""
    return values.rank(pct=True).fillna(0.5).to_numpy()


def level_codes(values: pd.Series | np.ndarray) -> np.ndarray:
    """Number the values in their order. A missing value is one more level."""
    return pd.factorize(values, sort=True, use_na_sentinel=False)[0]


def level_means(levels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the mean scores, with shape (columns, levels)."""
    sizes = np.maximum(np.bincount(levels), 1)
    return np.array([np.bincount(levels, column) / sizes for column in scores])


def evenly_sized(sizes: np.ndarray) -> bool:
    """Say whether levels have more equal sizes than drawing each row's level would give.

    That marks a design, such as five visits for each patient or one row for each firm and year.
    Draws give a variance equal to the mean, and setting a fifth of a design's rows aside a fifth.
    """
    dispersion, spread = sizes.var(ddof=1) / sizes.mean(), 2 / (9 * (len(sizes) - 1))
    return bool(dispersion < 0.5 and np.cbrt(dispersion) < 1 - spread - 2.5 * np.sqrt(spread))


def all_columns(table: Table) -> dict[str, pd.Series]:
    """Return features and other columns alike: dropping a column does not part related rows.

    Text is left out, but for the names of people and things, which may have several words.
    """
    texts = [name for name, kind in table.schema.kinds.items() if kind == "text"]
    prose = {name for name in texts if "name" not in name_words(name)}
    columns = {**table.aside, **{str(name): values for name, values in table.X.items()}}
    return {name: columns[name] for name in sorted(columns) if name not in prose}


def sample(table: Table, most: int) -> np.ndarray:
    """Return the places of about `most` rows, the same ones each time."""
    return np.flatnonzero(drawn(table.position, most / max(len(table), 1)))


def drawn(codes: np.ndarray, share: float) -> np.ndarray:
    """Mark about this share of the distinct codes."""
    return mix(codes.astype(np.uint64), 1) % 2**20 < share * 2**20
