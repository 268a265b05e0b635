"""From a user's file to a typed table with row identities."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cvledger.config.schema import DataConfig
from cvledger.core.console import counted
from cvledger.core.errors import UserError
from cvledger.data.identity.hashing import hash_numbers
from cvledger.data.identity.history import assign_units
from cvledger.data.identity.identify import carry_over, make_keys
from cvledger.data.identity.keys import RowKeys
from cvledger.data.reading.columns import Column, Style, read_column
from cvledger.data.reading.fragile import fragile_values
from cvledger.data.reading.kinds import feature_values, is_exported_index
from cvledger.data.reading.labels import Labels, label_digests, read_labels
from cvledger.data.reading.names import listed, name_key
from cvledger.data.reading.numbers import decimal_shown
from cvledger.data.reading.pair import stack
from cvledger.data.reading.roles import (
    Roles,
    choose_kinds,
    find_roles,
    read_aside,
    read_group,
    read_ids,
    read_time,
    read_weight,
    rows_without_time,
)
from cvledger.data.reading.sources import Cells, read_cells
from cvledger.data.reading.spelling import respell, usual_spellings
from cvledger.data.table import Schema, Table, as_written, index_of, whole_as_ints

_MOST_NOTES = 10


@dataclass(frozen=True)
class Prepared:
    table: Table
    keys: RowKeys
    notes: list[str]
    kept: np.ndarray  # marks the rows of the cells that are in the table: those not set aside


def prepare(config: DataConfig, *, memory: Path | None = None) -> Prepared:
    """Read the project's files. With a `memory` folder, rows keep the last run's identities."""
    cells, last = read_files(config)
    if config.test_path is None:
        return prepare_cells(cells, config, memory)
    try:
        prepared = prepare_cells(cells, config, memory)
    except UserError as error:
        name = Path(config.test_path).name
        raise UserError(
            f"{error} (Row {last + 1:,} is row 1 of {name}.)", settings=error.settings
        ) from None
    in_test_file = cells.rows[prepared.kept] > last
    return replace(prepared, table=replace(prepared.table, in_test_file=in_test_file))


def read_files(config: DataConfig) -> tuple[Cells, int]:
    """Return the cells of data.path and then of data.test_path, and the first one's last row."""
    cells = _read_file(config.path, config)
    last = int(cells.rows[-1])
    if config.test_path is not None:
        cells = stack(cells, _read_file(config.test_path, config), config)
    return cells, last


def _read_file(path: str, config: DataConfig) -> Cells:
    given = config.column_names
    cells = read_cells(
        Path(path),
        given or [config.target],
        encoding=config.encoding,
        sheet=config.sheet,
        layouts=[given] if given else [],
    )
    if given and set(map(name_key, cells.columns)) != set(map(name_key, given)):
        raise UserError(
            f"data.column_names is {listed(given)}, but {path} names its own columns: "
            f"{listed(cells.columns)}. Remove the setting."
        )
    return cells


def prepare_cells(cells: Cells, config: DataConfig, memory: Path | None = None) -> Prepared:
    """Type the cells and identify their rows. This empties `cells.columns`, to save memory."""
    roles = find_roles(config, list(cells.columns))
    decimal = config.decimal or decimal_shown(cells.columns.values())
    style = Style(decimal, config.day_first, config.missing, cells.separator, bool(config.decimal))
    labels = read_labels(roles.target, cells.columns.pop(roles.target), style, config, cells.rows)
    index = _row_names(cells, roles.id, labels.kept)
    columns, style = _read_columns(cells, roles, style)
    rows = cells.rows[labels.kept]
    _keep_rows(columns, labels.kept)
    kinds, features, left_out = choose_kinds(columns, roles)
    if roles.time and (gaps := rows_without_time(columns, {n: kinds[n] for n in roles.time})).any():
        left_out.append(
            f"Set aside {counted(gaps.sum(), 'row')} without a time in {listed(roles.time)} "
            f"(the first is row {rows[gaps][0]:,})."
        )
        _keep_rows(columns, ~gaps)
        rows, index, labels = rows[~gaps], index[~gaps], replace(labels, y=labels.y[~gaps])
    schema = Schema(
        target=roles.target,
        task="classification" if labels.classes else "regression",
        classes=labels.classes,
        features=features,
        kinds=kinds,
        id=roles.id,
        group=roles.group,
        time=", ".join(roles.time) or None,
        weight=roles.weight,
        decimal=style.decimal,
        day_first=style.day_first,
        missing=list(config.missing),
        column_names=list(config.column_names),
        notations={name: shown for name in features if (shown := columns[name].notation)},
    )
    keys = _identify(columns, roles, labels, rows, memory)
    table, unread = _assemble(schema, roles, columns, labels.y, rows, keys)
    table = assign_units(replace(table, index=index), keys, config.copies, memory)
    extra = len(table) - len(pd.unique(table.copies))
    copies = [f"Found copies of other rows: {counted(extra, 'row')}."] if extra else []
    notes = [*labels.notes, *cells.notes, *left_out, *unread, *copies]
    return Prepared(table, keys, notes, np.isin(cells.rows, rows))


def _keep_rows(columns: dict[str, Column], kept: np.ndarray) -> None:
    """Replace one column at a time, so that the table is never in memory twice."""
    for name in () if kept.all() else columns:
        columns[name] = columns[name].take(kept)


def _row_names(cells: Cells, ids: list[str], kept: np.ndarray) -> pd.Index:
    """Return what pandas, reading the same file, would call the rows that are kept."""
    if not ids:
        return pd.Index(cells.rows[kept] - 1, name="row")
    typed = whole_as_ints if cells.separator is None else as_written
    return index_of({name: typed(cells.columns[name].filter(kept).to_pandas()) for name in ids})


def _read_columns(cells: Cells, roles: Roles, style: Style) -> tuple[dict[str, Column], Style]:
    """Read all columns, letting go of each one's cells on the way."""
    columns, unclear = {}, {}
    for name in list(cells.columns):
        raw = cells.columns.pop(name)
        words = roles.kinds.get(name) in ("category", "text")
        columns[name] = read_column(name, raw, style, words=words)
        if name in (*roles.id, roles.group) and columns[name].words is None:
            written = read_column(name, raw, style, words=True)
            columns[name] = written if written.notation == "codes" else columns[name]
        if columns[name].doubt:
            unclear[name] = raw
        if len(raw) > 100_000:
            pa.default_memory_pool().release_unused()
    shown = {column.day_first for column in columns.values()} - {None}
    if style.day_first is None and len(shown) == 1:
        style = replace(style, day_first=shown.pop())
        columns |= {name: read_column(name, raw, style) for name, raw in unclear.items()}
    return columns, style


def _identify(
    columns: dict[str, Column], roles: Roles, labels: Labels, rows: np.ndarray, memory: Path | None
) -> RowKeys:
    content = {n: column for n, column in columns.items() if not is_exported_index(n, column)}
    outcome = label_digests(labels.classes)[labels.y] if labels.classes else hash_numbers(labels.y)
    keys = make_keys(content, outcome, read_ids(columns, roles.id, rows), roles.id)
    if memory is not None:
        keys = carry_over(keys, content, outcome, Path(memory))
    return keys.trimmed()


def _assemble(
    schema: Schema,
    roles: Roles,
    columns: dict[str, Column],
    y: np.ndarray,
    rows: np.ndarray,
    keys: RowKeys,
) -> tuple[Table, list[str]]:
    features, spellings, fragile, notes = {}, {}, {}, []
    for name, kind in schema.features.items():
        features[name], said = feature_values(name, columns[name], kind, rows)
        notes += said
        fragile[name] = fragile_values(features[name], kind, schema.decimal)
        if kind == "category" and (usual := usual_spellings(pd.Series(features[name]))):
            spellings[name] = usual
            features[name], changes = respell(pd.Series(features[name]), usual)
            if changes:
                notes.append(
                    f"Column '{name}' has {listed(changes)}, read as {listed(changes.values())}."
                )
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"{len(notes) - _MOST_NOTES:,} more columns have such cells."]
    group = time = time_units = weight = None
    if roles.time:
        time, time_units = read_time(columns, {n: schema.kinds[n] for n in roles.time}, rows)
    if schema.weight is not None:
        weight = read_weight(columns[schema.weight], schema.weight, rows)
    if schema.group is not None:
        group, said = read_group(columns[schema.group], schema.group, rows, keys.identity)
        notes += said
    table = Table(
        schema=replace(schema, spellings=spellings, fragile=fragile, time_units=time_units),
        X=pd.DataFrame(features, copy=False),
        y=y,
        position=np.arange(len(y)),
        unit=np.arange(len(y)),
        time=time,
        weight=weight,
        group_digest=group,
        aside=read_aside(columns, {n: k for n, k in schema.kinds.items() if n not in features}),
    )
    return table, notes
