"""What each column is for: target, id, group, time, weight, feature or nothing."""

from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from cvledger.config.schema import DataConfig, Kind
from cvledger.core.errors import UserError
from cvledger.data.identity.hashing import multiplicity
from cvledger.data.identity.identify import combine
from cvledger.data.reading.columns import Column
from cvledger.data.reading.dates import packed_dates, seconds
from cvledger.data.reading.kinds import FEATURE_KINDS, guess_kind, value_kind
from cvledger.data.reading.names import Names, fold, in_order, is_id_name, is_index_name, listed


@dataclass(frozen=True)
class Roles:
    """The settings' columns under the file's own names. `gone` are unknown to the file."""

    target: str
    id: list[str]
    group: str | None
    time: str | None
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
    group, time, weight = one("group"), one("time"), one("weight")
    return Roles(target, several("id"), group, time, weight, several("drop"), kinds, gone)


def choose_kinds(
    columns: dict[str, Column], roles: Roles
) -> tuple[dict[str, Kind], dict[str, Kind], list[str]]:
    """Return the kinds of all columns and of the features, and notes on what is left out."""
    keyed = {*roles.id, roles.group, roles.time, roles.weight}
    if roles.target in {*keyed, *roles.drop}:
        raise UserError(
            f"data.target is '{roles.target}', so it cannot stand in data.id, data.group, "
            "data.time, data.weight or data.drop too. Remove it there."
        )
    kinds = {name: roles.kinds.get(name) or guess_kind(name, c) for name, c in columns.items()}
    kinds |= {name: "identifier" for name in roles.id if name not in roles.kinds}
    if roles.time is not None:
        kinds[roles.time] = "date" if _holds_dates(columns, roles) else "number"
    unused = keyed | set(roles.drop)
    # In the order of their names, so that the file's order of columns changes no score.
    free = {name: kinds[name] for name in in_order(kinds) if name not in unused}
    features = {name: kind for name, kind in free.items() if kind in FEATURE_KINDS}
    if not features:  # What counts the rows may be the one thing that was varied.
        unnamed = (n for n in free if not (is_id_name(n) or is_index_name(n) or n in roles.kinds))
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
    for name, kind in free.items():
        if kind == "identifier" and roles.group is None and is_id_name(name):
            repeats = multiplicity(columns[name].digests(exact=True)[columns[name].filled()])
            if len(repeats) and (repeats > 1).mean() > 0.2:
                notes.append(
                    f"Column '{name}' looks like a group: its values recur. If new rows will "
                    f"have new values there, set data.group to '{name}', or scores will flatter."
                )
    return kinds, features, notes


def _holds_dates(columns: dict[str, Column], roles: Roles) -> bool:
    name = str(roles.time)
    column = columns[name]
    kind = roles.kinds.get(name)
    if kind == "number" and not column.strays("number").any():
        return False
    if kind == "date" or value_kind(column) != "number":
        return True
    return not np.isnat(packed_dates(column.as_numbers())).any()


def require(columns: dict[str, Column], name: str, setting: str, rows: np.ndarray) -> Column:
    """Return a column that needs a value in every row."""
    column = columns[name]
    empty = ~column.filled()
    if empty.any() and (empty := column.as_words().isna().to_numpy()).any():
        raise UserError(
            f"{setting} is '{name}', but row {rows[empty][0]:,} has no value there "
            f"({empty.sum():,} in all). Fill in or remove such rows."
        )
    return column


def read_ids(columns: dict[str, Column], names: list[str], rows: np.ndarray) -> np.ndarray | None:
    if not names:
        return None
    ids = combine(require(columns, name, "data.id", rows) for name in in_order(names))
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


def read_time(column: Column, name: str, kind: Kind, rows: np.ndarray) -> np.ndarray:
    time = seconds(column.as_dates()) if kind == "date" else column.as_numbers()
    rule = "Every row needs a date, such as 2024-03-31, or every row a number."
    _check(~np.isfinite(time), column, rows, f"data.time is '{name}'", rule)
    return time


def read_weight(column: Column, name: str, rows: np.ndarray) -> np.ndarray:
    weight = column.as_numbers()
    bad = ~np.isfinite(weight) | (weight < 0) | (not weight.any())
    rule = "Every row needs a number from 0 up, and some row a number above 0."
    _check(bad, column, rows, f"data.weight is '{name}'", rule)
    return weight
