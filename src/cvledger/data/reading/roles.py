"""What each column is for: target, id, group, time, weight, feature or nothing."""

from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd

from cvledger.config.schema import DataConfig, Kind
from cvledger.core.console import counted
from cvledger.core.errors import UserError
from cvledger.data.identity.hashing import multiplicity
from cvledger.data.identity.identify import combine
from cvledger.data.reading.columns import Column
from cvledger.data.reading.dates import packed_dates, seconds
from cvledger.data.reading.kinds import FEATURE_KINDS, guess_kind, value_kind
from cvledger.data.reading.limits import MAX_EMPTY_SHARE
from cvledger.data.reading.names import (
    Names,
    fold,
    in_order,
    is_id_name,
    is_index_name,
    is_numbering_name,
    listed,
)
from cvledger.data.reading.time_parts import RANGES, find_units, in_range, join_parts, part_numbers


@dataclass(frozen=True)
class Roles:
    """The settings' columns under the file's own names. `gone` are unknown to the file."""

    target: str
    id: list[str]
    group: str | None
    time: list[str]
    calendar: bool
    weight: str | None
    drop: list[str]
    kinds: dict[str, Kind]
    gone: list[str]


def find_roles(config: DataConfig, columns: list[str]) -> Roles:
    names = Names(columns)

    def one(setting: str) -> str | None:
        name = getattr(config, setting)
        return None if name is None else names.find(name, f"data.{setting}")

    def several(setting: str) -> list[str]:
        return [names.find(name, f"data.{setting}") for name in getattr(config, setting)]

    target = names.find(config.target, "data.target")
    entries = sorted(config.columns.items(), key=lambda entry: names.get(entry[0]) == entry[0])
    kinds = {found: kind for name, kind in entries if (found := names.get(name))}
    gone = [name for name in config.columns if names.get(name) is None]
    unlisted = {fold(name): name for name in columns if name not in kinds and name != target}
    for name in gone:
        near = get_close_matches(fold(name), unlisted, n=1, cutoff=0.8)
        # "sales_2023" giving way to "sales_2024" is a new column, not a slip.
        if near and [*filter(str.isdigit, near[0])] == [*filter(str.isdigit, name)]:
            raise UserError(
                f"data.columns has '{name}', but there is no such column. "
                f"Did you mean '{unlisted[near[0]]}'? Correct or remove the entry."
            )
    kinds |= dict.fromkeys(several("text"), "text")
    parts = [config.time] if isinstance(config.time, str) else config.time or []
    time = list(dict.fromkeys(names.find(name, "data.time") for name in parts))
    return Roles(
        target=target,
        id=several("id"),
        group=one("group"),
        time=time,
        calendar=config.calendar,
        weight=one("weight"),
        drop=several("drop"),
        kinds=kinds,
        gone=gone,
    )


def choose_kinds(
    columns: dict[str, Column], roles: Roles
) -> tuple[dict[str, Kind], dict[str, Kind], list[str]]:
    """Return the kinds of all columns and of the features, and notes on what is left out."""
    keyed = {*roles.id, roles.group, *roles.time, roles.weight}
    if roles.target in {*keyed, *roles.drop}:
        raise UserError(
            f"data.target is '{roles.target}', so it cannot stand in data.id, data.group, "
            "data.time, data.weight or data.drop too. Remove it there."
        )
    kinds = {name: roles.kinds.get(name) or guess_kind(name, c) for name, c in columns.items()}
    kinds |= {name: "identifier" for name in roles.id if name not in roles.kinds}
    kinds |= {name: _time_kind(name, columns[name], roles) for name in roles.time}
    unused = keyed | set(roles.drop)
    dated = len(roles.time) > 1 or any(kinds[name] == "date" for name in roles.time)
    if roles.calendar and dated and not set(roles.time) & set(roles.drop):
        unused -= set(roles.time)
    # In the order of their names, so that the file's order of columns changes no score.
    free = {name: kinds[name] for name in in_order(kinds) if name not in unused}
    features = {name: kind for name, kind in free.items() if kind in FEATURE_KINDS}
    if not features:  # What counts the rows may be the one thing that was varied.
        names_rows = (is_id_name, is_index_name, is_numbering_name)
        unnamed = (n for n in free if n not in roles.kinds and not any(f(n) for f in names_rows))
        counters = [n for n in unnamed if free[n] == "identifier" and columns[n].words is None]
        features = dict.fromkeys(counters, "number")
        kinds, free = kinds | features, free | features
    notes = []
    for kind, why in (("identifier", "identifiers"), ("constant", "constant")):
        if names := [name for name in free if free[name] == kind]:
            notes.append(f"Not used as features, being {why}: {listed(names)}.")
    if not features:
        raise UserError(
            f"No column is left as a feature beside '{roles.target}'. {' '.join(notes)} "
            "Check data.drop, or give a column's kind in data.columns."
        )
    fixed = (name for name in free if roles.kinds.get(name) == "constant")
    if varying := [name for name in fixed if guess_kind(name, columns[name]) != "constant"]:
        notes.append(f"data.columns calls {listed(varying)} constant, but the values differ.")
    if roles.gone:
        notes.append(f"data.columns has {listed(roles.gone)}, which the file lacks.")
    return kinds, features, notes


def _time_kind(name: str, column: Column, roles: Roles) -> Kind:
    kind = roles.kinds.get(name)
    if kind == "number" and not column.strays("number").any():
        return "number"
    if kind == "date" or value_kind(column) == "date":
        return "date"
    if value_kind(column) != "number":  # Among several parts, words may be the names of months.
        return "category" if len(roles.time) > 1 else "date"
    return "number" if np.isnat(packed_dates(column.as_numbers())).any() else "date"


def _empty_rows(column: Column, claim: str, rows: np.ndarray, most: float = 0) -> np.ndarray:
    """Mark the rows without a value, and refuse more than a share of `most`. `NA` is a value."""
    empty = ~column.filled()
    if empty.any() and (empty := column.as_words().isna().to_numpy()).mean() > most:
        raise UserError(
            f"{claim}, but row {rows[empty][0]:,} has no value there ({empty.sum():,} in all). "
            "Fill in or remove such rows."
        )
    return empty


def read_group(
    column: Column, name: str, rows: np.ndarray, identity: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Return a digest of each row's group, and notes. A row without one is a group of its own."""
    empty = _empty_rows(column, f"data.group is '{name}'", rows, MAX_EMPTY_SHARE)
    note = f"Made a group of each row that has no '{name}': {counted(empty.sum(), 'row')}."
    return np.where(empty, identity, combine([column])), [note] if empty.any() else []


def read_ids(columns: dict[str, Column], names: list[str], rows: np.ndarray) -> np.ndarray | None:
    if not names:
        return None
    for name in in_order(names):
        _empty_rows(columns[name], f"data.id is '{name}'", rows)
    ids = combine(columns[name] for name in in_order(names))
    if (repeated := multiplicity(ids) > 1).any():
        first, second = np.flatnonzero(ids == ids[repeated][0])[:2]
        value = listed(columns[name].as_words()[first] for name in names)
        raise UserError(
            f"data.id is {listed(names)}, but rows {rows[first]:,} and {rows[second]:,} both have "
            f"{value}. Add a column that tells them apart, or name this one in data.group instead."
        )
    return ids


def _check(bad: np.ndarray, column: Column, rows: np.ndarray, claim: str, rule: str) -> None:
    if bad.any():
        value = listed(column.as_words()[bad][:1].fillna(""))
        raise UserError(f"{claim}, but row {rows[bad][0]:,} has {value} there. {rule}")


def typed_values(column: Column, kind: Kind) -> pd.Series:
    """Return dates or numbers for those kinds, and words for any other."""
    if kind == "date":
        return pd.Series(column.as_dates())
    return pd.Series(column.as_numbers()) if kind == "number" else column.as_words()


def rows_without_time(columns: dict[str, Column], kinds: dict[str, Kind]) -> np.ndarray:
    """Mark the rows that lack a part of the time, if they are few. `read_time` refuses more."""
    gaps = [typed_values(columns[name], kind).isna() for name, kind in kinds.items()]
    untimed = np.logical_or.reduce(gaps)
    return untimed & (untimed.mean() <= MAX_EMPTY_SHARE)


def read_time(
    columns: dict[str, Column], kinds: dict[str, Kind], rows: np.ndarray
) -> tuple[np.ndarray, dict[str, str] | None]:
    """Read the columns in `kinds` as one time. Dates give seconds, and each column's unit."""
    parts = {name: typed_values(columns[name], kind) for name, kind in kinds.items()}
    if len(parts) == 1:
        [(name, values)] = parts.items()
        dated = kinds[name] == "date"
        time = seconds(values.to_numpy()) if dated else values.to_numpy()
        rule = "Every row needs a date, such as 2024-03-31, or every row a number."
        _check(~np.isfinite(time), columns[name], rows, f"data.time is '{name}'", rule)
        return time, {name: "date"} if dated else None
    units = find_units(parts)
    for name, unit in units.items():
        if unit == "date":
            bad, rule = parts[name].isna().to_numpy(), "Every row needs a date."
        else:
            bad = ~in_range(part_numbers(parts[name]), unit)
            rule = "Every row needs a number from {} to {}.".format(*RANGES[unit])
        _check(bad, columns[name], rows, f"data.time has '{name}' as the {unit}", rule)
    return join_parts(parts, units), units


def read_aside(columns: dict[str, Column], kinds: dict[str, Kind]) -> dict[str, pd.Series]:
    """Of the columns in `kinds`, read those that could give a split, a group or a time."""
    aside = {}
    for name, kind in kinds.items():
        column = columns[name]
        held = kind if kind in ("date", "number") else value_kind(column)
        # Past 2**53 a float no longer tells whole numbers apart.
        exact = not column.doubt and not (np.abs(column.numbers) > 2**53).any()
        if held != "category" and exact and not column.strays(held).any():
            aside[name] = typed_values(column, held)
        elif len(pd.unique(column.digests())) <= max(20, 0.9 * len(column.filled())):
            aside[name] = column.as_words()
    return aside


def read_weight(column: Column, name: str, rows: np.ndarray) -> np.ndarray:
    weight = column.as_numbers()
    bad = ~np.isfinite(weight) | (weight < 0) | (not weight.any())
    rule = "Every row needs a number from 0 up, and some row a number above 0."
    _check(bad, column, rows, f"data.weight is '{name}'", rule)
    return weight
