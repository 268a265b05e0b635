"""Cross-validation folds over the training rows."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from cvledger.config.schema import CVConfig
from cvledger.core.console import counted
from cvledger.core.digest import digest
from cvledger.core.errors import UserError
from cvledger.data.reading.limits import MAX_FOLDS
from cvledger.data.reading.names import listed
from cvledger.data.splitting.sampling import deal, hold_out, row_count
from cvledger.data.splitting.settings import check_folds
from cvledger.data.splitting.timeline import before, latest, show_time
from cvledger.data.table import Table

Pair = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Folds:
    """`splits` holds training and validation indices into the training table."""

    splits: Sequence[Pair]
    description: str
    digest: str
    notes: list[str]


class Complements(Sequence[Pair]):
    """Folds that train on all other rows, whose indices are made when they are asked for."""

    def __init__(self, rows: int, validation: list[np.ndarray]) -> None:
        self.rows, self.validation = rows, validation

    def __len__(self) -> int:
        return len(self.validation)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Complements(self.rows, self.validation[index])
        held = self.validation[index]
        return np.delete(np.arange(self.rows), held), held


def make_folds(train: Table, config: CVConfig) -> Folds:
    """Return the folds of a scheme. None of them parts a unit or trains on its future."""
    schema = train.schema
    check_folds(config, time=schema.time, group=schema.group)
    unit = train.unit if train.whole_units else np.arange(len(train))
    notes: list[str] = []
    splits: Sequence[Pair]
    if train.time is not None:
        splits, description = _forward(train, config, notes)
        name = digest(*(part for pair in splits for part in pair))
    else:
        schemes: dict[str, Callable[..., tuple[list[np.ndarray], str]]] = {
            "holdout": _holdout,
            "leave_one_out": _leave_out,
            "leave_p_out": _leave_out,
        }
        held, description = schemes.get(config.scheme, partial(_k_fold, notes=notes))(
            train, unit, config
        )
        splits, name = Complements(len(train), held), digest(len(train), *held)
        if schema.group is not None:
            description += f", each '{schema.group}' kept whole"
        elif len(pd.unique(unit)) < len(unit):
            description += ", copies kept together"
        _check_classes(train, held)
    if config.scheme == "auto":
        notes.insert(0, f"cv=auto chose {description}, for {len(train):,} training rows.")
    return Folds(splits, description, name, notes)


def _noun(train: Table, unit: np.ndarray) -> str:
    if train.schema.group is not None:
        return "group"
    return "row" if len(pd.unique(unit)) == len(unit) else "distinct row"


def _auto_shape(rows: int) -> tuple[int, int]:
    """Return folds and repeats: at most 15 fits, and fewer where each costs more."""
    return (5, 3) if rows <= 1_000 else (5, 2) if rows <= 3_000 else (5 if rows <= 10**5 else 3, 1)


def _k_fold(
    train: Table, unit: np.ndarray, config: CVConfig, *, notes: list[str]
) -> tuple[list[np.ndarray], str]:
    scheme, classes, units = config.scheme, train.schema.classes, len(pd.unique(unit))
    if scheme == "stratified_kfold" and not classes:
        raise UserError("cv is 'stratified_kfold', but a regression has no classes. Choose kfold.")
    stratified = bool(classes) and scheme != "kfold"
    folds, repeats = config.n_splits or 5, 1
    if scheme == "repeated_kfold":
        repeats = config.n_repeats or 3
    elif scheme == "auto":
        folds, repeats = _auto_shape(len(train))
        folds = config.n_splits or max(2, min(folds, units, _rarest(train, unit) or folds))
        repeats = 1 if units <= folds else max(1, min(repeats, 15 // folds))
    if folds > units:
        raise UserError(
            f"cv.n_splits is {folds}, but the training rows are only "
            f"{counted(units, _noun(train, unit))}. Lower it, or add rows."
        )
    _check_count(folds * repeats, f"cv.n_splits is {folds} with {counted(repeats, 'repeat')}")
    if classes:
        sizes = np.bincount(train.y, minlength=len(classes))
        if rare := [label for label, n in zip(classes, sizes, strict=True) if 0 < n < folds]:
            notes.append(f"Some folds lack the label {listed(rare)}: it has fewer rows than folds.")
    shuffle = config.shuffle is not False
    if units == len(train):
        held = _plain_folds(train.y, folds, repeats, stratified, config.seed if shuffle else None)
    else:
        random = np.random.default_rng(config.seed) if shuffle else None
        strata = train.y if stratified else np.zeros(len(train), np.int64)
        dealt = [deal(unit, strata, folds, random) for _ in range(repeats)]
        held = [np.flatnonzero(fold_of == fold) for fold_of in dealt for fold in range(folds)]
    words = [str(folds), "stratified" * stratified, "unshuffled" * (not shuffle), "folds"]
    return held, " ".join(filter(None, words)) + (f", {repeats} times" if repeats > 1 else "")


def _rarest(train: Table, unit: np.ndarray) -> int:
    """Return how many units have the rarer of two classes, and 0 for any other task."""
    if train.schema.n_classes != 2:
        return 0
    return min(len(np.unique(unit[train.y == code])) for code in (0, 1))


def _plain_folds(
    y: np.ndarray, folds: int, repeats: int, stratified: bool, seed: int | None
) -> list[np.ndarray]:
    """Return scikit-learn's own folds."""
    from sklearn.model_selection import KFold, StratifiedKFold

    random = None if seed is None else np.random.RandomState(seed)
    kind = StratifiedKFold if stratified and np.bincount(y).max() >= folds else KFold
    splitter = kind(folds, shuffle=seed is not None, random_state=random)
    with warnings.catch_warnings(action="ignore"):  # Of rare classes, which the notes name.
        return [held for _ in range(repeats) for _, held in splitter.split(y, y)]


def _validation_count(train: Table, config: CVConfig) -> int:
    size = config.validation_size or 0.2
    if (count := row_count(size, len(train))) > len(train) - 2:
        raise UserError(
            f"cv.validation_size is {size}, which leaves fewer than 2 of the {len(train):,} "
            "training rows to fit on. Lower it."
        )
    return count


def _holdout(train: Table, unit: np.ndarray, config: CVConfig) -> tuple[list[np.ndarray], str]:
    n, shuffle = len(train), config.shuffle is not False
    rank = np.random.default_rng(config.seed).permutation(n) if shuffle else -np.arange(n)
    strata = train.y if train.schema.classes and shuffle else np.zeros(n, np.int64)
    held = np.flatnonzero(hold_out(unit, strata, rank, _validation_count(train, config)))
    if not len(held):
        raise UserError("cv is 'holdout', but the training rows are one group. Add groups.")
    return [held], f"a holdout of {counted(len(held), 'validation row')}"


def _leave_out(train: Table, unit: np.ndarray, config: CVConfig) -> tuple[list[np.ndarray], str]:
    p = 1 if config.scheme == "leave_one_out" else config.p or 2
    _, first, codes, sizes = np.unique(
        unit, return_index=True, return_inverse=True, return_counts=True
    )
    noun = _noun(train, unit)
    claim = f"cv is '{config.scheme}', leaving out {p} of {counted(len(sizes), noun)}"
    if p >= len(sizes):
        raise UserError(f"{claim}, so nothing is left to fit on. Lower cv.p, or add rows.")
    if min(p, len(sizes) - p) > 50:  # Too many digits to work out, or to read.
        raise UserError(f"{claim}: over 10^29 folds, and the limit is {MAX_FOLDS:,}. Lower cv.p.")
    _check_count(math.comb(len(sizes), p), claim)
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(sizes)[:-1])
    members = [members[index] for index in np.argsort(first)]
    held = [np.sort(np.concatenate(chosen)) for chosen in combinations(members, p)]
    return held, f"{len(held):,} folds that leave out {counted(p, noun)}"


def _check_count(folds: int, claim: str) -> None:
    if folds > MAX_FOLDS:
        raise UserError(
            f"{claim}: that is {folds:,} folds, and the limit is {MAX_FOLDS:,}. "
            "Choose cv=repeated_kfold with its defaults, or cv=auto."
        )


def _check_classes(train: Table, held: list[np.ndarray]) -> None:
    """Refuse folds that would fit on one class."""
    classes = train.schema.classes
    if not classes:
        return
    totals = np.bincount(train.y, minlength=len(classes))
    for rows in held:
        left = totals - np.bincount(train.y[rows], minlength=len(classes))
        if (left > 0).sum() < 2:
            lost = np.flatnonzero((left == 0) & (totals > 0))[0]
            raise UserError(
                f"The label '{classes[lost]}' has {counted(totals[lost], 'training row')}, all in "
                "one fold, which would be fitted without it. Add rows or groups with that label, "
                "lower split.test_size, or choose cv=auto."
            )


def _forward(train: Table, config: CVConfig, notes: list[str]) -> tuple[list[Pair], str]:
    """Validate on consecutive periods, each after all the rows that train for it."""
    time, schema, n = np.asarray(train.time), train.schema, len(train)
    if config.scheme == "holdout":
        starts = [latest(time, _validation_count(train, config))]
    else:
        folds = config.n_splits or _auto_shape(n)[0]
        moments = np.unique(time)
        if config.n_splits and folds >= len(moments):
            raise UserError(
                f"cv.n_splits is {folds}, but the training rows have only {len(moments):,} "
                f"different times in '{schema.time}', and the first can only train. Lower it."
            )
        _check_count(folds, f"cv.n_splits is {folds}")
        size = max(1, n // (folds + 1))
        starts = sorted({latest(time, size * periods) for periods in range(1, folds + 1)})
        if len(starts) < min(folds, len(moments) - 1):  # Crowded moments: count moments, not rows.
            parts = np.array_split(moments, min(folds + 1, len(moments)))
            starts = [float(part[0]) for part in parts[1:]]
    splits, gap = [], train.gap if config.gap is None else config.gap
    for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
        fit = np.flatnonzero(before(time, start, gap, schema, "cv.gap"))
        if len(fit) > 1 and (not schema.classes or len(np.unique(train.y[fit])) > 1):
            splits.append((fit, np.flatnonzero((time >= start) & (time < end))))
    if not splits:
        raise UserError(
            f"No period of '{schema.time}' has enough earlier rows, of two classes, to fit on. "
            "Shorten cv.gap (by default, split.gap), or add rows."
        )
    if lost := len(starts) - len(splits):
        notes.append(
            f"Left out {counted(lost, 'early fold')} with too few rows or labels to fit on."
        )
    after = f", after a gap of {gap}" if gap not in (None, "0") else ""
    since = show_time(time[splits[0][1]].min(), schema)
    return splits, f"{counted(len(splits), 'fold')} forward in time from {since}{after}"
