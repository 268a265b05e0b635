"""Samples and fresh folds that keep units whole and never train on the future."""

import numpy as np

from cvledger.config.schema import CVConfig
from cvledger.core.errors import UserError
from cvledger.data.splitting.folds import Folds, make_folds
from cvledger.data.splitting.sampling import hold_out
from cvledger.data.table import Table
from cvledger.studies.finding import Skipped

TOO_FEW = "The training rows have too few rows, labels, groups or times for this study."
_FEWEST_RARE = 50
_NARROW = 100
"""Columns, or words a row, up to which a row counts as one against a limit."""
_FEWEST_ROWS = 500


def units(table: Table) -> np.ndarray:
    """Return what the project's own folds keep together."""
    return table.unit if table.whole_units else np.arange(len(table))


def strata(table: Table) -> np.ndarray:
    return table.y if table.schema.classes else np.zeros(len(table), np.int64)


def draw(
    table: Table,
    among: np.ndarray,
    count: int,
    random: np.random.Generator,
    *,
    fewest_units: int = 20,
) -> np.ndarray:
    """Return about `count` of the rows `among`, in order, with the classes in their shares.

    Units are drawn whole. Where that would leave too few to make folds of, more are drawn and
    their rows thinned.
    """
    unit, stratum = units(table)[among], strata(table)[among]
    enough = max(count, fewest_units * len(among) // len(np.unique(unit)))
    kept = np.arange(len(among))
    if enough < len(among):
        kept = kept[hold_out(unit, stratum, random.permutation(len(kept)), enough)]
    if len(kept) > 1.1 * count:
        kept = kept[hold_out(kept, stratum[kept], random.permutation(len(kept)), count)]
    return among[kept]


def affordable(table: Table, limit: int) -> int:
    """Return the rows to work on: fewer than `limit` if they are wide, more if a class is rare."""
    width = float(table.X.shape[1])
    for name, kind in table.schema.features.items():
        if kind == "text":
            width += table.X[name].str.len().fillna(0).mean() / 6
    rows = max(min(limit, _FEWEST_ROWS), int(limit * min(1, _NARROW / width)))
    if table.schema.n_classes == 2 and len(table.y):
        rare = max(1, np.bincount(table.y, minlength=2).min())
        rows = max(rows, min(5 * rows, int(_FEWEST_RARE * len(table) / rare)))
    return rows


def sample(table: Table, limit: int, seed: int) -> Table:
    """Return the table itself if it can be afforded, else a sample of it."""
    rows = affordable(table, limit)
    if len(table) <= 1.1 * rows:
        return table
    return table.take(draw(table, np.arange(len(table)), rows, np.random.default_rng(seed)))


def most_folds(table: Table) -> int:
    return len(np.unique(units(table))) if table.time is None else len(np.unique(table.time)) - 1


def folds_of(table: Table, config: CVConfig) -> Folds:
    try:
        return make_folds(table, config)
    except UserError:  # Its advice is about settings that the user did not make.
        raise Skipped(TOO_FEW) from None


def k_folds(table: Table, k: int, *, seed: int, gap: str | None) -> Folds:
    """Return up to `k` fresh folds, which run forward in time if the rows have one."""
    k = min(k, most_folds(table))
    if table.time is not None:
        if k < 2:
            return folds_of(table, CVConfig(scheme="holdout", gap=gap))
        return folds_of(table, CVConfig(scheme="time_series", n_splits=k, gap=gap))
    n_splits = max(2, k)
    if table.schema.classes:
        return folds_of(table, CVConfig(scheme="stratified_kfold", n_splits=n_splits, seed=seed))
    return folds_of(table, CVConfig(scheme="kfold", n_splits=n_splits, seed=seed))
