"""Finding a column that names an entity, such as a patient, whose rows are alike.

The rows of any category with a real effect are alike too. So a column must also look like a list
of entities, of which new rows will bring new ones, and not like a fixed set of kinds.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cvledger.data.reading.names import is_id_name, is_numbering_name, name_words
from cvledger.data.splitting.likeness import (
    Likeness,
    all_columns,
    drawn,
    evenly_sized,
    level_codes,
    level_means,
    likeness,
    likeness_of_neighbours,
    ranks,
    sample,
)
from cvledger.data.table import Table

_ENTITIES = {"subject", "subj", "patient", "participant", "person", "individual", "respondent"}
_ENTITIES |= {"customer", "client", "user", "household", "account", "device", "session", "speaker"}
_NAMING = {"id", "no", "nr", "num", "number", "code", "name", "key"}
# With fewer levels than this, a column is a set of kinds unless its name says otherwise.
_MANY_LEVELS = 15
_FEW_ROWS = 8
_COMPARED_ROWS, _COMPARED_COLUMNS = 5_000, 40
_ONE_TARGET = 0.98


@dataclass(frozen=True)
class Group:
    """`levels` gives each row's entity; a row without a value is an entity of its own.

    `one_target` says that an entity's rows all but share their target, and `empty_share` how
    many of the rows have no value.
    """

    name: str
    levels: np.ndarray
    likeness: Likeness
    one_target: bool
    empty_share: float


def given_group(table: Table, scores: np.ndarray) -> Group | None:
    """Measure the table's data.group, if it has one."""
    if table.group_digest is None:
        return None
    levels = level_codes(table.group_digest)
    alike = likeness(levels, scores)
    return Group(str(table.schema.group), levels, alike, alike.share >= _ONE_TARGET, 0)


def find_group(table: Table, scores: np.ndarray, bar: Likeness, skip: set[str]) -> Group | None:
    """Return the entity whose rows' targets are most alike, if that passes the bar.

    `skip` are columns that name no entity, such as those that tell when a row happened.
    """
    columns, rows = all_columns(table), sample(table, 5_000)
    names = [n for n in columns if n not in skip and _could_name_entities(n, columns[n].iloc[rows])]
    residuals = _residuals(columns, scores, rows, names) if names else scores
    found = []
    for name in names:
        values, named = columns[name], is_named(name)
        known = values.notna().to_numpy()
        levels, labels = pd.factorize(values[known], sort=True)
        if np.mean(np.bincount(levels)[levels] > 1) < (0.2 if named else 0.6):
            continue
        least = replace(bar, z=bar.z - 0.7 * named)  # Few are so named, so few pass by chance.
        measured = scores
        if not (alike := likeness(levels, scores[:, known])).reaches(least):
            measured = residuals
            alike = likeness(levels, residuals[:, known])
        if named and not alike.reaches(least):
            features = table.X.drop(columns=name, errors="ignore")[known]
            alike = likeness_of_neighbours(levels, scores[:, known], features)
        if not alike.reaches(least):
            continue
        one_target = likeness(levels, scores[:, known]).share >= _ONE_TARGET
        numeric = values.dtype.kind == "f"
        if numeric and not named and not _is_numbering(labels, levels, measured[:, known], alike):
            continue
        others = {other: v for other, v in columns.items() if other != name}
        if _is_entity(name, levels, one_target, others, np.flatnonzero(known)):
            everyone = len(labels) + np.cumsum(~known) - 1
            everyone[known] = levels
            # An entity's size or price parts the rows as its name does, but is better a feature.
            plain = not numeric or _counts_up(labels)
            rank = (named, round(alike.share, 1), plain, alike.share)
            found.append((rank, Group(name, everyone, alike, one_target, 1 - known.mean())))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _residuals(
    columns: dict[str, pd.Series], scores: np.ndarray, rows: np.ndarray, suspects: list[str]
) -> np.ndarray:
    """Take out the strongest column's effect: growth with age can hide how animals differ."""

    def bands(values: pd.Series) -> np.ndarray:
        return level_codes(np.ceil(10 * ranks(values)) if values.dtype.kind in "fM" else values)

    shares = {
        name: likeness(bands(values.iloc[rows]), scores[:, rows]).share
        for name, values in list(columns.items())[:: 1 + len(columns) // _COMPARED_COLUMNS]
        if values.dtype.kind in "fM" or (name not in suspects and values.iloc[rows].nunique() <= 20)
    }
    if max(shares.values(), default=0) < 0.3:
        return scores
    levels = bands(columns[max(shares, key=shares.__getitem__)])
    return scores - level_means(levels, scores)[:, levels]


def _names_an_entity(name: str) -> bool:
    """`patient` and `Patient No` do, and `patient_age` does not."""
    words = [word for word in name_words(name) if word not in _NAMING]
    return bool(words) and words[-1].removesuffix("id") in _ENTITIES and len(words) == 1


def is_named(name: str) -> bool:
    """Say whether a column's name is that of an entity or an id."""
    return _names_an_entity(name) or is_id_name(name) or is_numbering_name(name)


def _could_name_entities(name: str, values: pd.Series) -> bool:
    known = values.dropna()
    if values.dtype.kind == "M" or len(known) <= len(values) / 2:
        return False
    if values.dtype.kind == "f" and (known % 1 != 0).any():
        return False
    shares = known.value_counts(normalize=True)
    return len(shares) >= (5 if _names_an_entity(name) else 10) and shares.max() <= 1 / 3


def _counts_up(labels: pd.Index) -> bool:
    return bool(labels[-1] - labels[0] < 2 * len(labels))


def _is_numbering(
    labels: pd.Index, levels: np.ndarray, scores: np.ndarray, alike: Likeness
) -> bool:
    """Tell whole numbers that label from those that measure, such as an age or a price."""
    sizes = np.bincount(levels)
    # Labels count up. Scattered numbers may be labels too, if hardly any of them occurs once, or
    # if they are long and of about one length.
    scattered = np.mean(sizes == 1) < 0.1 or (labels[0] >= 10_000 and labels[-1] < 10 * labels[0])
    if labels[0] < 0 or not (_counts_up(labels) or scattered):
        return False
    # The values of a quantity thin out towards its ends.
    tenths = [part.mean() for part in np.array_split(sizes, 10) if len(part)]
    if min(tenths) < 0.3 * max(tenths):
        return False
    # Close values of a quantity have close targets; neighbouring labels do not.
    means = level_means(levels, scores)
    noise = np.square(scores - means[:, levels]).sum() / (len(levels) - len(sizes))
    steps = np.square(np.diff(means)).sum(axis=0) - noise * (1 / sizes[1:] + 1 / sizes[:-1])
    between_neighbours = np.average(steps, weights=np.minimum(sizes[1:], sizes[:-1])) / 2
    needed = 0.1 if evenly_sized(sizes) else 0.5
    return bool(between_neighbours > needed * alike.share * scores.var(axis=1).sum())


def _is_entity(
    name: str, levels: np.ndarray, one_target: bool, others: dict[str, pd.Series], rows: np.ndarray
) -> bool:
    """`levels` belong to the `rows` of the `others`."""
    sizes = np.bincount(levels)
    size = np.square(sizes, dtype=float).sum() / len(levels)  # Of a typical row's level.
    count = len(levels) / size  # A few large levels among many rare ones count as few.
    if _names_an_entity(name):
        return True
    even = evenly_sized(sizes)
    if count < (9 if even else _MANY_LEVELS):
        return False
    if is_named(name) or (count >= _MANY_LEVELS and one_target):
        return True
    if count >= 2 * _MANY_LEVELS and size <= _FEW_ROWS:
        return True
    if even and count >= max(size, _MANY_LEVELS):
        return True
    fixed, resembling, crossed = _signs_in_other_columns(levels, others, rows)
    if count < _MANY_LEVELS:
        return crossed and (resembling or fixed > 0)
    # Districts, too, resemble themselves and lie in one town, but they are few and uneven.
    return crossed or fixed >= 2 or ((even or count >= 3 * size) and (resembling or fixed > 0))


def _signs_in_other_columns(
    levels: np.ndarray, others: dict[str, pd.Series], rows: np.ndarray
) -> tuple[int, bool, bool]:
    """Return three signs of an entity.

    How many columns have one value for each level, as a patient's sex has. Whether most columns
    tell the levels apart. Whether each level meets a column's values once each, as in a panel.
    """
    kept = drawn(levels, max(_COMPARED_ROWS / len(levels), 50 / (levels.max() + 1)))
    levels, rows = level_codes(levels[kept]), rows[kept]
    shares, fixed, crossed = [], 0, False
    for values in list(others.values())[:: 1 + len(others) // _COMPARED_COLUMNS]:
        codes = level_codes(values.iloc[rows])
        counts = np.bincount(codes)
        if counts.max() > 0.9 * len(codes):
            continue
        pairs = np.unique(levels * len(counts) + codes, return_counts=True)[1]
        if len(pairs) <= 1.02 * (levels.max() + 1):
            # A second name for the same levels is no sign.
            fixed += len(counts) < len(pairs) or values.dtype.kind == "f"
            continue
        # Pairs of rows that share both values, against those that chance would give.
        by_chance = _pairs(np.bincount(levels)) * _pairs(counts) / _pairs(np.array([len(codes)]))
        crossed |= by_chance > 20 and _pairs(pairs) < 0.02 * by_chance
        if values.dtype.kind == "f":
            shares.append(likeness(levels, ranks(values.iloc[rows])[None]).share)
    return fixed, len(shares) >= 2 and bool(np.median(shares) >= 0.5), crossed


def _pairs(sizes: np.ndarray) -> float:
    return float((sizes * (sizes - 1.0)).sum() / 2)
