"""Whether two searches predict one target, judged by its values and not by its name."""

import numpy as np
import pandas as pd

from cvledger.core.predictions import Rows

_ENOUGH_ROWS = 20


def compare_labels(
    old: Rows, old_index: np.ndarray, new: Rows, new_index: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None, bool]:
    """Return which rows agree, the map of classes, and whether this is one target.

    Classes are paired by their rows, so respelling them or renaming the column changes nothing.
    """
    before, now = old.y[old_index], new.y[new_index]
    none = np.zeros(len(now), dtype=bool)
    if not len(now):
        return none, None, False
    if old.n_classes != new.n_classes:
        finer, coarser = (
            (before, now) if 0 < new.n_classes < (old.n_classes or np.inf) else (now, before)
        )
        return none, None, _is_cut_from(coarser, finer)
    if not new.n_classes:
        agree = np.isclose(before, now, rtol=1e-9, atol=0)
        return agree, None, bool(agree.mean() >= 0.9) or _is_rescaled(before, now)
    table = np.zeros((new.n_classes, new.n_classes))
    np.add.at(table, (before, now), 1)
    classes = np.where(table.any(axis=1), table.argmax(axis=1), np.arange(new.n_classes))
    if len(set(classes)) < new.n_classes:
        return none, None, False
    return (
        classes[before] == now,
        classes,
        bool((table.max(axis=1) >= 0.9 * table.sum(axis=1)).all()),
    )


def _is_rescaled(before: np.ndarray, now: np.ndarray) -> bool:
    """Tell whether two quantities put the rows in one order, as a wage and its logarithm do."""
    ranks = pd.DataFrame({"before": before, "now": now}).rank()
    return len(now) >= _ENOUGH_ROWS and bool(abs(ranks.corr().iloc[0, 1]) >= 0.99)


def _is_cut_from(classes: np.ndarray, values: np.ndarray) -> bool:
    """Tell whether classes are stretches of a quantity, or mergers of finer classes."""
    counts = np.unique(classes, return_counts=True)[1]
    if len(classes) < _ENOUGH_ROWS or len(counts) < 2 or counts.min() < 5:
        return False
    ordered = classes[np.argsort(values, kind="stable")]
    levels = len(np.unique(values))
    by_level = len(np.unique(np.column_stack([values, classes]), axis=0)) == levels
    stretches = 1 + np.count_nonzero(np.diff(ordered))
    return by_level and (stretches == len(counts) or levels <= len(values) / 5)
