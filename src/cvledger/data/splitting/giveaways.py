"""Finding features that give the target away on their own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvledger.data.identity.hashing import mix
from cvledger.data.splitting.drift import series_of
from cvledger.data.splitting.likeness import (
    level_codes,
    likeness,
    ranks,
    sample,
    target_scores,
)
from cvledger.data.table import Table

_CELLS = 2_000_000
_WORTH_A_NOTE = 0.95
# An easy problem's best feature still errs on a percent or so. The target in another form does not.
_CERTAIN = 0.99


@dataclass(frozen=True)
class Giveaway:
    """A feature that all but fixes the target. It is `certain` if no easy problem explains that."""

    name: str
    certain: bool


def find_giveaways(table: Table, group: np.ndarray | None) -> list[Giveaway]:
    """Judge each feature alone. Rows of one `group` with one target count as one row."""
    rows = table
    if group is not None:
        rows = table.take(~pd.DataFrame({"group": group, "y": table.y}).duplicated().to_numpy())
    if table.schema.classes:
        rows = rows.take(np.bincount(rows.y)[rows.y] >= 5)
    width = rows.X.shape[1]
    rows = rows.take(sample(rows, int(np.clip(_CELLS / width, 1_000, 20_000))))
    y = level_codes(rows.y)
    if len(y) < 20 or y.max() == 0:
        return []
    # Among many features and few rows, one will sort the classes by chance.
    if table.schema.classes and -np.log(np.bincount(y)[y] / len(y)).sum() < np.log(width) + 9:
        return []
    scores, found = target_scores(rows), []
    for name, kind in table.schema.features.items():
        if kind == "text" or name in (table.schema.time_units or ()):
            continue
        values = rows.X[name]
        if table.schema.classes:
            strength, bar = _for_classes(values, y)
        else:
            strength, bar = _for_quantity(values, scores[0]), _CERTAIN
        if strength >= _WORTH_A_NOTE:
            certain = strength >= bar and _changes_with_target(table, name, group)
            found.append(Giveaway(name, certain))
    return found


def find_row_numbers(table: Table) -> list[str]:
    """Return features that number the rows of a file that is sorted by its target."""
    found = []
    for name, values in table.X.items():
        if values.dtype.kind != "f" or not 0 <= values.min() <= 5:
            continue
        # A split leaves holes in the numbering.
        if values.max() <= 1.5 * len(values) and (values % 1 == 0).all() and values.is_unique:
            alike = likeness(level_codes(values) * 8 // len(values), target_scores(table))
            if alike.share >= 0.5 and alike.z >= 3:
                found.append(str(name))
    return found


def _for_classes(values: pd.Series, y: np.ndarray) -> tuple[float, float]:
    """Return the feature's strength, from 0 for chance to 1, and the strength that is certain."""
    levels, classes = level_codes(values), y.max() + 1
    counts = np.bincount(y)
    # A row is right if most other rows of its level have its class. Each class counts alike.
    cells = pd.factorize(levels * classes + y)[0]
    right = 2 * (np.bincount(cells)[cells] - 1) > np.maximum(np.bincount(levels)[levels] - 1, 1)
    strength = (np.mean(np.bincount(y, right) / counts) - 1 / classes) / (1 - 1 / classes)
    if levels.max() <= classes:  # One level for each class: the label again, perhaps with slips.
        return strength, _WORTH_A_NOTE
    if values.dtype.kind in "fM":
        # In the feature's order the class should change once between classes. Ties are shuffled.
        ordered = y[np.lexsort((mix(np.arange(len(y))), levels))]
        extra = np.count_nonzero(np.diff(ordered)) - (classes - 1)
        strength = max(strength, 1 - extra / (2 * (len(y) - counts.max())))
    return strength, _CERTAIN


def _for_quantity(values: pd.Series, y: np.ndarray) -> float:
    """Return the share of the variance of the target's ranks that the feature explains."""
    known = values.notna().to_numpy()
    if values.dtype.kind not in "fM":
        levels = level_codes(values)
        return likeness(levels, y[None]).share if levels.max() < len(y) / 2 else 0
    if known.sum() < max(20, len(y) / 5) or y[known].var() < 1e-12 or values.nunique() < 2:
        return 0
    x, y = ranks(values[known]), ranks(pd.Series(y[known]))
    # Neighbours in the feature's order show a relation that is not monotonic.
    steps = np.diff(y[np.lexsort((mix(np.arange(len(y))), x))])
    return max(np.corrcoef(x, y)[0, 1] ** 2, 1 - np.mean(steps**2) / (2 * y.var()))


def _changes_with_target(table: Table, name: str, group: np.ndarray | None) -> bool:
    """Tell the target in another form from its last value, or a series with the same trend.

    Those follow the target's level as closely, but not its change from one moment to the next.
    """
    values = table.X[name]
    if table.schema.classes or values.dtype.kind != "f" or (table.time is None and group is None):
        return True
    series = series_of(table, target_scores(table)) if group is None else group
    keys = [key for key in (table.time, series) if key is not None]
    order = np.lexsort(keys)[:50_000]
    steps = pd.DataFrame({"x": values.to_numpy()[order], "y": table.y[order]}).diff()
    if series is not None:
        steps = steps[np.diff(series[order], prepend=-1) == 0]
    steps = steps[steps.y != 0].dropna()
    return len(steps) < 10 or abs(np.mean(np.sign(steps.x) * np.sign(steps.y))) >= 0.8
