"""A file of labelled rows from outside the project's table, and which of them are really new."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cvledger.config.schema import Config, DataConfig
from cvledger.core.console import counted
from cvledger.core.errors import UserError
from cvledger.data.identity.copies import all_copies, obvious_copies
from cvledger.data.identity.joining import connect
from cvledger.data.identity.keys import RowKeys, match_rows
from cvledger.data.prepare import Prepared, prepare_cells
from cvledger.data.reading.conform import find_features, read_features
from cvledger.data.reading.names import Names, listed
from cvledger.data.reading.numbers import decimal_shown
from cvledger.data.reading.sources import Cells, read_cells
from cvledger.data.splitting.split import split_table
from cvledger.data.table import Schema, Table
from cvledger.project.membership import has_split, mark_rows
from cvledger.project.rows import read_rows
from cvledger.project.shipped import Shipped, class_codes


@dataclass(frozen=True)
class NewRows:
    """`table` has the rows to score, in the model's classes. Its `position` is among `keys`."""

    table: Table
    keys: RowKeys
    cells: Cells
    in_cells: np.ndarray  # the place of each of the table's rows among the cells
    notes: list[str]


def read_new_rows(
    file: Path, shipped: Shipped, config: Config, encoding: str | None, sheet: str | None
) -> NewRows:
    """Read the file, without the rows that the model has seen and without any test row."""
    project = read_rows(config.data)
    schema, classes = project.table.schema, shipped.model.schema.classes
    shipped.check_target(schema)
    encoding = encoding or config.data.encoding
    cells = read_cells(
        file, [schema.target], encoding=encoding, sheet=sheet, layouts=schema.layouts
    )
    given = _prepare(file, cells, config.data, schema)
    table, in_cells = given.table, np.flatnonzero(given.kept)
    y = class_codes(table.schema.classes, classes)[table.y] if classes else table.y
    labelled = y >= 0 if classes else np.ones(len(y), bool)
    if not labelled.all() and not config.data.keep_labels:
        strange = listed(table.schema.classes[code] for code in np.unique(table.y[~labelled]))
        raise UserError(
            f"{file.name} has the label {strange}, and the model knows {listed(classes)}. "
            "Correct or remove those rows."
        )

    # Both masks are over the project's rows and then the file's, where copies can be followed.
    trained, held_out = zip(*(_uses(shipped, one.keys) for one in (project, given)), strict=True)
    held_out[0][split_table(project.table, project.keys, config.split).test.position] = True
    if has_split(Path()):  # The split of the last run, which also finds rows by features alone.
        held_out[1][mark_rows(Path(), cells)[in_cells] == "test"] = True
    sets = _sets_of_copies(project, given, cells)
    seen, sealed = (
        np.isin(sets[len(project.table) :], sets[np.concatenate(masks)])
        for masks in (trained, held_out)
    )
    sealed &= ~seen
    counts = {
        "without one of the model's labels": len(cells.rows) - labelled.sum(),
        "that the model was trained on, or copies of them": (seen & labelled).sum(),
        "of the test set, or copies of them. Only `cvledger test` scores those": (
            sealed & labelled
        ).sum(),
    }
    notes = [f"Left out {counted(n, 'row')} {why}." for why, n in counts.items() if n]
    keep = labelled & ~seen & ~sealed
    if table.group_digest is not None and project.table.group_digest is not None:
        known = np.isin(table.group_digest[keep], project.table.group_digest[trained[0]]).sum()
        if known and schema.time is None:
            notes.append(
                f"In {counted(known, 'row')}, the '{schema.group}' is one that the model was "
                "trained on. Its promise is for new ones, which may be harder."
            )
    table = replace(table, y=y, schema=replace(table.schema, classes=classes))
    return NewRows(table.take(keep), given.keys, cells, in_cells[keep], notes)


def _uses(shipped: Shipped, keys: RowKeys) -> tuple[np.ndarray, np.ndarray]:
    trained, known = shipped.rows_among(keys)
    return trained, known & ~trained


def _prepare(file: Path, cells: Cells, data: DataConfig, schema: Schema) -> Prepared:
    """Read the cells as the project reads its own, so that the rows are known if they join it."""
    names = Names(cells.columns)
    if names.get(schema.target) is None:
        raise UserError(
            f"{file.name} has no column '{schema.target}', so there is nothing to score against. "
            "For rows without labels, use `cvledger predict`."
        )
    find_features(list(cells.columns), schema)
    found = {name: names.get(name) for name in (*schema.kinds, schema.target)}
    columns = {name: cells.columns[theirs] for name, theirs in found.items() if theirs}
    has = Names(columns).get
    time = [data.time] if isinstance(data.time, str) else data.time or []
    settings = {
        "task": schema.task,
        "positive": None,
        "keep_labels": [],
        "columns": {name: kind for name, kind in schema.kinds.items() if name in columns},
        "decimal": decimal_shown(columns.values()) or schema.decimal,
        "day_first": schema.day_first,
        "id": data.id if all(map(has, data.id)) else [],
        "time": data.time if all(map(has, time)) else None,
        "group": data.group and has(data.group),
        **{key: list(filter(has, getattr(data, key))) for key in ("drop", "text")},
    }
    try:
        return prepare_cells(replace(cells, columns=columns), data.model_copy(update=settings))
    except UserError as error:
        raise UserError(f"{file.name} cannot be scored. {error}") from None


def _sets_of_copies(project: Prepared, given: Prepared, cells: Cells) -> np.ndarray:
    """Give the project's rows, and then the file's, a number that copies share."""
    ours, theirs, schema = project.table, given.table, project.table.schema
    same = match_rows(given.keys, project.keys)
    others = np.flatnonzero(same < 0)  # Known rows would make the table look copied as a whole.
    at = np.flatnonzero(given.kept)[others]
    sets = ours.copies
    if len(others):
        found = find_features(list(cells.columns), schema)
        columns = {name: cells.columns[column].take(at) for name, column in found.items()}
        X = read_features(columns, schema, cells.rows[at], cells.separator)[0]
        y = (
            class_codes(theirs.schema.classes, schema.classes)[theirs.y]
            if schema.classes
            else theirs.y
        )
        timed = ours.time is not None and theirs.time is not None
        time = np.r_[ours.time, theirs.time[others]] if timed else None  # type: ignore[index]
        every = np.arange(len(ours) + len(others))
        X = pd.concat([ours.X, X], ignore_index=True)
        both = Table(schema, X, np.r_[ours.y, y[others]], every, every, time)
        sets = all_copies(both, obvious_copies(both))
    same[others] = len(ours) + np.arange(len(others))
    together = np.r_[sets[: len(ours)], sets[same]]
    return connect(together, np.r_[ours.copies, ours.copies.max() + 1 + theirs.copies])
