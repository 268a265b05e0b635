"""The typed table that stages hand to each other."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cvledger.core.digest import digest
from cvledger.core.files import replacing
from cvledger.core.predictions import Rows
from cvledger.data.reading.names import tidy

if TYPE_CHECKING:
    from cvledger.config.schema import Kind

_ARRAYS = (
    *("y", "position", "unit", "copies", "time", "weight", "group_digest"),
    *("mark", "arrival", "in_test_file"),
)
_SCALARS = ("whole_units", "gap", "together", "copied_test_share")


@dataclass(frozen=True)
class Schema:
    """How a file was read: all that reading new rows in the same way needs.

    `time` names data.time, with commas between several columns. If that time is a date,
    `time_units` gives each of its columns' unit, such as `date` or `month`.
    """

    target: str
    task: Literal["classification", "regression"]
    classes: list[str]
    features: dict[str, Kind]
    kinds: dict[str, Kind]
    id: list[str] = field(default_factory=list)
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    missing: list[str] = field(default_factory=list)
    fragile: dict[str, list[str]] = field(default_factory=dict)  # see reading/fragile.py
    spellings: dict[str, list[str]] = field(default_factory=dict)
    time_units: dict[str, str] | None = None
    notations: dict[str, str] = field(default_factory=dict)
    column_names: list[str] = field(default_factory=list)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def labels(self) -> pd.Index:
        """The classes in the order of their codes, as numbers or booleans if all of them are."""
        return as_written(pd.Series(self.classes, dtype="str"))

    @property
    def layouts(self) -> list[list[str]]:
        """The names that a file of new rows without a header may have: with the target or not."""
        unlabelled = [name for name in self.column_names if tidy(name) != self.target]
        return [self.column_names, unlabelled] if self.column_names else []

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Schema:
        return cls(**content)


@dataclass(frozen=True)
class Table:
    """Features and labels, and what splitting them without a leak needs.

    `y` holds codes into `schema.classes`, or a regression's values. `position` is a row's place
    in the prepared table, and `index` the user's name for it: the values of data.id, or else its
    place in the file. `copies` is a number that a row shares with its copies alone. `unit`
    numbers what is independent: a group, else a set of copies, else the row. Folds keep a unit
    together if `whole_units`.
    `aside` holds the columns that are no features but may give the split, a group or a time.
    `together` is data.copies, and `copied_test_share` the share of test rows that a training row
    copies. Until it is split, a table has each unit's lasting `mark`, each row's `arrival` (the
    version of the file that brought it), and the mark, arrival and class of `removed` rows.
    With data.test_path it has `in_test_file` too.
    `gap` is the split's, which folds keep too unless they are given their own.
    """

    schema: Schema
    X: pd.DataFrame
    y: np.ndarray
    position: np.ndarray
    unit: np.ndarray
    time: np.ndarray | None = None
    weight: np.ndarray | None = None
    group_digest: np.ndarray | None = None
    whole_units: bool = True
    gap: str | None = None
    aside: dict[str, pd.Series] = field(default_factory=dict)
    index: pd.Index = field(default_factory=lambda: pd.RangeIndex(0, name="row"))
    copies: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    together: Literal["obvious", "all"] = "obvious"
    copied_test_share: float = 0.0
    mark: np.ndarray | None = None
    arrival: np.ndarray | None = None
    in_test_file: np.ndarray | None = None
    removed: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.uint64))

    def __post_init__(self) -> None:
        if len(self.index) != len(self):
            object.__setattr__(self, "index", pd.Index(self.position, name="row"))
        if len(self.copies) != len(self):
            alone = self.unit if self.schema.group is None else self.position
            object.__setattr__(self, "copies", alone)

    def __len__(self) -> int:
        return len(self.position)

    @property
    def labels(self) -> pd.Series:
        """The target under the user's name for it, and in the user's spelling."""
        return pd.Series(_label_values(self), index=self.index, name=self.schema.target)

    @property
    def rows(self) -> Rows:
        """The table as the statistics see it."""
        return Rows(self.y, self.schema.n_classes, self.unit, self.time, self.weight)

    def take(self, index: Any) -> Table:
        """Return the rows at these indices, or under this mask."""
        rows = np.arange(len(self))[index]
        arrays: dict[str, Any] = {name: part[rows] for name, part in _arrays(self).items()}
        aside = {name: part.iloc[rows].reset_index(drop=True) for name, part in self.aside.items()}
        X = self.X.iloc[rows].reset_index(drop=True)
        return replace(self, X=X, aside=aside, index=self.index[rows], **arrays)


def as_written(words: pd.Series) -> pd.Index:
    """Type these words as `pd.read_csv` would, unless that would make two of them one."""
    truths = words.str.lower().map({"true": True, "false": False})
    try:
        values = truths.astype(bool) if truths.notna().all() else pd.to_numeric(words)
    except ValueError:
        return pd.Index(words)
    distinct = values.notna().all() and values.nunique() == words.nunique()
    return whole_as_ints(values) if distinct and values.dtype != object else pd.Index(words)


def whole_as_ints(values: pd.Series) -> pd.Index:
    whole = values.dtype.kind == "f" and ((values % 1 == 0) & (values.abs() < 2**53)).all()
    return pd.Index(values.astype(np.int64) if whole else values)


def _label_values(table: Table) -> pd.Index:
    return table.schema.labels[table.y] if table.schema.classes else pd.Index(table.y)


def _arrays(table: Table) -> dict[str, np.ndarray]:
    parts = {name: getattr(table, name) for name in _ARRAYS}
    return {name: p for name, p in parts.items() if p is not None and len(p) == len(table)}


def write_table(path: Path, table: Table) -> None:
    """Write one Parquet file, in which the features and the target keep their names.

    The other columns start with a tab. pandas reads them as levels of the index, after those of
    `table.index`, so that nobody takes them for features.
    """
    schema, arrays = table.schema, _arrays(table)
    parts: dict[str, Any] = {str(name): values for name, values in table.X.items()}
    if arrays.pop("y", None) is not None:
        parts[schema.target] = _label_values(table)
    levels = {f"\tindex {level}": name for level, name in enumerate(table.index.names)}
    parts |= {name: table.index.get_level_values(level) for level, name in enumerate(levels)}
    parts |= {f"\t{name}": values for name, values in arrays.items()}
    parts |= {f"\t\t{name}": values for name, values in table.aside.items()}
    if len(table.removed):  # All in the first cell, since they are no rows of this table.
        parts["\tremoved"] = [table.removed.tobytes(), *[None] * (len(table) - 1)]
    about = {name: getattr(table, name) for name in _SCALARS}
    about |= {"schema": schema.to_json(), "index": levels}
    hidden = {name: levels.get(name, name) for name in parts if name.startswith("\t")}
    metadata = {"cvledger": json.dumps(about), "pandas": json.dumps(_index_metadata(hidden))}
    columns = [pa.array(values, from_pandas=True) for values in parts.values()]
    whole = [a.combine_chunks() if isinstance(a, pa.ChunkedArray) else a for a in columns]
    content = pa.table(whole, names=list(parts), metadata=metadata)
    repeating = [name for name, kind in schema.features.items() if kind == "category"]
    repeating += [schema.target] if schema.classes else []
    with replacing(Path(path)) as scratch:
        pq.write_table(content, scratch, use_dictionary=repeating, write_statistics=False)


def _index_metadata(names: dict[str, Any]) -> dict[str, Any]:
    """Tell pandas which columns are its index, and what to call each level."""
    untyped = {"pandas_type": "object", "numpy_type": "object", "metadata": None}
    columns = [{"field_name": stored, "name": name, **untyped} for stored, name in names.items()]
    return {"index_columns": list(names), "column_indexes": [], "columns": columns}


def read_table(path: Path, *, labels: bool = True) -> Table:
    """Read what `write_table` wrote. Without `labels` their column is not read and `y` is empty."""
    with pq.ParquetFile(path, pre_buffer=False) as file:
        about = json.loads(file.schema_arrow.metadata[b"cvledger"])
        schema = Schema.from_json(about["schema"])
        unread = () if labels else (schema.target, "\ty")  # Version 0.1.0 stored `y` itself.
        names = [name for name in file.schema_arrow.names if name not in unread]
        parts = {name: file.read([name], use_threads=False)[name].to_pandas() for name in names}
    stored = {name: parts[f"\t{name}"].to_numpy() for name in _ARRAYS if f"\t{name}" in parts}
    if (target := parts.get(schema.target)) is not None:
        stored["y"] = schema.labels.get_indexer(target) if schema.classes else target.to_numpy()
    stored.setdefault("y", np.empty(0, np.int64 if schema.classes else np.float64))
    if "\tremoved" in parts:
        stored["removed"] = np.frombuffer(parts["\tremoved"][0], np.uint64).reshape(-1, 3)
    if levels := about.get("index"):
        stored["index"] = index_of({name: pd.Index(parts[part]) for part, name in levels.items()})
    return Table(
        schema=schema,
        X=pd.DataFrame({name: parts[name] for name in schema.features}, copy=False),
        aside={name[2:]: part for name, part in parts.items() if name.startswith("\t\t")},
        **stored,
        **{name: about[name] for name in _SCALARS if name in about},
    )


def index_of(levels: dict[str, pd.Index]) -> pd.Index:
    """Return the one level under its name, or a MultiIndex of several."""
    named = [values.rename(name) for name, values in levels.items()]
    return named[0] if len(named) == 1 else pd.MultiIndex.from_arrays(named)


def table_digest(table: Table) -> str:
    """Digest the values of features, labels and weights, in row order."""
    parts = [digest(table.y, table.weight)]
    for _, values in table.X.items():
        if values.dtype.kind == "M":
            parts.append(digest(values.to_numpy("datetime64[us]")))
        elif values.dtype.kind == "f":
            parts.append(digest(np.where(values.isna(), np.nan, values.to_numpy() + 0.0)))
        else:
            codes, levels = pd.factorize(values)
            parts.append(digest(codes.astype(np.int64), "\0".join(levels.tolist()).encode()))
    return digest(*parts)
