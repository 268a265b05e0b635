"""Training rows and test rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from cvledger.config.schema import SplitConfig
from cvledger.core.console import counted
from cvledger.core.errors import UserError, suggest
from cvledger.data.identity.copies import all_copies, obvious_copies
from cvledger.data.identity.hashing import mix
from cvledger.data.identity.joining import connect
from cvledger.data.identity.keys import RowKeys
from cvledger.data.reading.columns import Style, read_column
from cvledger.data.reading.labels import label_key, names_label
from cvledger.data.reading.names import Names, listed
from cvledger.data.splitting.sampling import hold_out, hold_out_in_turn, row_count
from cvledger.data.splitting.settings import split_method
from cvledger.data.splitting.timeline import before, latest, read_cutoff, show_time
from cvledger.data.table import Table


@dataclass(frozen=True)
class Split:
    train: Table
    test: Table
    method: str
    notes: list[str]


def split_table(prepared_table: Table, keys: RowKeys, config: SplitConfig) -> Split:
    """Split the rows. Only under `random` does the result depend on their order in the file."""
    table, schema = prepared_table, prepared_table.schema
    method = split_method(config, time=schema.time, group=schema.group)
    method = method if table.in_test_file is None else "files"
    if config.stratify and not schema.classes:
        raise UserError("split.stratify is true, but a regression has no classes. Remove it.")
    identity = keys.identity[table.position]
    if method == "random":
        train, test = _random(table, config)
        table, notes = replace(table, whole_units=False), ["as train_test_split gives them"]
    else:
        if method == "column":
            table, is_test, notes = _by_column(table, config)
            is_train = ~is_test
        elif method == "files":
            is_test, notes = _by_file(table), ["as the two files give them"]
            is_train = ~is_test
        elif config.test_size == 0:
            is_train, is_test, notes = np.ones(len(table), bool), np.zeros(len(table), bool), [""]
        elif method == "time":
            is_train, is_test, notes = _by_time(table, config)
        else:
            is_test, notes = _stable(table, identity, config)
            is_train = ~is_test
        order = np.argsort(mix(identity, 2**32), kind="stable")
        if table.time is not None:
            order = order[np.argsort(table.time[order], kind="stable")]
        train, test = order[is_train[order]], order[is_test[order]]
    sizes = f"{counted(len(train), 'training row')} and {counted(len(test), 'test row')}"
    notes[0] = f"{sizes}, {notes[0]}." if len(test) else f"{sizes}."
    notes += _check_sides(table, train, test)
    copied = np.isin(table.copies[test], table.copies[train]).sum()
    share = float(copied / len(test)) if copied >= 5 else 0.0  # A few prove nothing.
    table = replace(table, gap=config.gap, copied_test_share=share)
    table = replace(table, mark=None, arrival=None, in_test_file=None, removed=table.removed[:0])
    return Split(table.take(train), replace(table, aside={}).take(test), method, notes)


def _test_count(rows: int, config: SplitConfig) -> int:
    count = row_count(config.test_size, rows)
    if count > rows - 2:
        raise UserError(
            f"split.test_size is {config.test_size}, which leaves fewer than 2 of the "
            f"{rows:,} rows to train on. Lower it, or add rows."
        )
    return count


def _random(table: Table, config: SplitConfig) -> tuple[np.ndarray, np.ndarray]:
    rows, count = np.arange(len(table)), _test_count(len(table), config)
    if not count:
        return rows, rows[:0]
    if not config.stratify:  # What train_test_split does, without the time to import it.
        shuffled = np.random.RandomState(config.seed).permutation(len(rows))
        return shuffled[count:], shuffled[:count]
    from sklearn.model_selection import train_test_split

    classes = table.schema.classes  # Its draws follow the order of the labels, not of our codes.
    numeric = not any(label_key(label)[0] for label in classes)
    labels = np.array([label_key(label)[1] for label in classes] if numeric else classes)[table.y]
    try:
        return train_test_split(rows, test_size=count, random_state=config.seed, stratify=labels)
    except ValueError as error:
        raise UserError(f"split.stratify is true, but: {error} Set it to false.") from None


def _stable(
    table: Table, identity: np.ndarray, config: SplitConfig
) -> tuple[np.ndarray, list[str]]:
    stratify = bool(table.schema.classes) and config.stratify is not False
    units = len(pd.unique(table.unit))
    if units < 2:
        raise UserError(f"data.group is '{table.schema.group}', which has one value. Remove it.")
    mark, arrival = table.mark, table.arrival
    if mark is None or arrival is None:  # The table was prepared by version 0.1.0.
        own = identity if table.group_digest is None else table.group_digest
        mark = pd.Series(own).groupby(table.unit).transform("min").to_numpy()
        arrival = np.zeros(len(table), np.uint64)
    count, size = _test_count(len(table), config), config.test_size
    rows = np.column_stack([mark, arrival, (table.y * stratify).astype(np.uint64)])
    # Removed rows keep their places in a share, so that no other row has to move. A number of
    # test rows is made up again.
    if not isinstance(size, int):
        rows = np.vstack([rows, table.removed])
    marks, arrivals, classes = rows.T
    rank, strata = mix(marks, config.seed), classes.astype(np.int64) * stratify
    held = hold_out_in_turn(marks, strata, rank, arrivals, size)[: len(table)]
    if held.sum() < count / 4 or (~held).sum() < (len(table) - count) / 4:  # Too few are left.
        held = hold_out(mark, strata[: len(table)], rank[: len(table)], count)
    how = "drawn by row identity" + (" within each class" if stratify else "")
    if table.schema.group is not None:
        how = f"with each '{table.schema.group}' on one side ({units:,} groups)"
    elif units < len(table):
        how += ", with copies on one side"
    return held, [how]


def _by_time(table: Table, config: SplitConfig) -> tuple[np.ndarray, np.ndarray, list[str]]:
    time, schema = np.asarray(table.time), table.schema
    if config.cutoff is None:
        counted_rows = np.ones(len(table), bool)
        if table.arrival is not None:  # Copies that came later do not shift the start.
            earliest = pd.Series(table.arrival).groupby(table.copies).transform("min")
            counted_rows = table.arrival == earliest.to_numpy()
        start = latest(time[counted_rows], _test_count(counted_rows.sum(), config))
    else:
        start = read_cutoff(config.cutoff, schema)
        if not time.min() < start <= time.max():
            raise UserError(
                f"split.cutoff is '{config.cutoff}', but '{schema.time}' runs from "
                f"{show_time(time.min(), schema)} to {show_time(time.max(), schema)}. "
                "Choose a time after the first and up to the last: test rows start there."
            )
    is_train, is_test = before(time, start, config.gap, schema, "split.gap"), time >= start
    if is_train.sum() < 2:
        raise UserError(
            f"Fewer than 2 rows are left to train on before {show_time(start, schema)}. "
            "Shorten split.gap, or test on fewer rows."
        )
    notes = [f"tested from {show_time(start, schema)} on"]
    if between := (~is_train & ~is_test).sum():
        notes.append(f"Left out {counted(between, 'row')} in the gap of {config.gap}.")
    return is_train, is_test, notes


def _by_column(table: Table, config: SplitConfig) -> tuple[Table, np.ndarray, list[str]]:
    schema = table.schema
    name = Names(schema.kinds).find(str(config.column), "split.column")
    if name not in schema.features and (
        name not in table.aside or table.aside[name].nunique() > 20
    ):
        raise UserError(f"split.column is '{name}', which has too many values to name two sides.")
    cells = table.aside[name] if name in table.aside else table.X[name]
    values = read_column(name, pa.table({name: cells})[0], Style(), words=True).as_words()
    if values.isna().any():
        raise UserError(
            f"split.column is '{name}', which is empty in {counted(values.isna().sum(), 'row')}. "
            "Give every row a side."
        )
    levels = values.unique().tolist()
    is_test = values.isin(names_label(config.test_value, levels)).to_numpy()
    if is_test.all() or not is_test.any():
        which = "every" if is_test.any() else "no"
        raise UserError(
            f"split.test_value is '{config.test_value}', which {which} row has in '{name}'. "
            + suggest(config.test_value, levels)
        )
    if name in schema.features:
        features = {other: kind for other, kind in schema.features.items() if other != name}
        if not features:
            raise UserError(f"split.column is '{name}', the only feature. Add one.")
        table = replace(table, schema=replace(schema, features=features), X=table.X[[*features]])
        if schema.group is None:
            obvious = obvious_copies(table)
            copies = connect(table.copies, all_copies(table, obvious))
            unit = copies if table.together == "all" else obvious
            table = replace(table, unit=unit, copies=copies)
    _check_given(table, is_test, f"split.column is '{name}'", "the column")
    return table, is_test, [f"as column '{name}' gives them"]


def _by_file(table: Table) -> np.ndarray:
    is_test, classes = np.asarray(table.in_test_file), table.schema.classes
    if is_test.all() or not is_test.any():
        setting = "data.path" if is_test.any() else "data.test_path"
        raise UserError(f"No row of {setting} has a label. Give a file that has them.")
    if classes and not np.isin(table.y[is_test], table.y[~is_test]).any():
        theirs = listed(classes[code] for code in np.unique(table.y[is_test]))
        raise UserError(
            f"The rows of data.test_path are labelled {theirs}, and no training row is. "
            "Spell the labels alike in both files."
        )
    _check_given(table, is_test, "data.test_path gives a split", "the files")
    return is_test


def _check_given(table: Table, is_test: np.ndarray, claim: str, source: str) -> None:
    """Refuse a given split that breaks the rule of data.time or data.group."""
    schema, fix = table.schema, f"Mend {source}, or remove one of the settings."
    if table.time is not None:
        if table.time[~is_test].max() > table.time[is_test].min():
            raise UserError(
                f"{claim}, which trains on rows later than some test rows "
                f"(data.time is '{schema.time}'). {fix}"
            )
    elif (groups := table.group_digest) is not None and (
        shared := len(np.intersect1d(groups[is_test], groups[~is_test]))
    ):
        raise UserError(
            f"{claim}, which puts {counted(shared, 'group')} of '{schema.group}' on both sides. "
            + fix
        )


def _check_sides(table: Table, train: np.ndarray, test: np.ndarray) -> list[str]:
    schema, notes = table.schema, []
    if schema.classes:
        present = np.bincount(table.y[train], minlength=schema.n_classes) > 0
        if present.sum() < 2:
            raise UserError(
                f"All {len(train):,} training rows have the label "
                f"'{schema.classes[present.argmax()]}'. Change the split, or add rows."
            )
        if absent := [label for label, p in zip(schema.classes, present, strict=True) if not p]:
            notes.append(f"No training row has the label {listed(absent)}.")
    if schema.group is None and (copied := np.isin(table.unit[test], table.unit[train]).sum()):
        notes.append(
            f"The training rows hold copies of {counted(copied, 'test row')}. "
            "The method 'stable' keeps copies on one side."
        )
    return notes
