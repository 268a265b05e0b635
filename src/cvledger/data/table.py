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

if TYPE_CHECKING:
    from cvledger.config.schema import Kind

_ARRAYS = ("y", "position", "unit", "time", "weight", "group_digest")


@dataclass(frozen=True)
class Schema:
    """How a file was read: all that reading new rows in the same way needs."""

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
    spellings: dict[str, list[str]] = field(default_factory=dict)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Schema:
        return cls(**content)


@dataclass(frozen=True)
class Table:
    """Features and labels, and what splitting them without a leak needs.

    `position` is a row's index in the prepared table. `unit` numbers what is independent: a
    group, else a set of copies, else the row. Folds keep a unit together if `whole_units`.
    `aside` holds the columns of few values that are no features, since one may give the split.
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

    def __len__(self) -> int:
        return len(self.position)

    def take(self, index: Any) -> Table:
        """Return the rows at these indices, or under this mask."""
        rows = np.arange(len(self))[index]
        arrays: dict[str, Any] = {name: part[rows] for name, part in _arrays(self).items()}
        aside = {name: part.iloc[rows].reset_index(drop=True) for name, part in self.aside.items()}
        return replace(self, X=self.X.iloc[rows].reset_index(drop=True), aside=aside, **arrays)


def _arrays(table: Table) -> dict[str, np.ndarray]:
    parts = {name: getattr(table, name) for name in _ARRAYS}
    return {name: p for name, p in parts.items() if p is not None and len(p) == len(table)}


def write_table(path: Path, table: Table) -> None:
    """Write one Parquet file. Features keep their names; the other columns start with a tab."""
    parts: dict[str, Any] = {str(name): values for name, values in table.X.items()}
    parts |= {f"\t{name}": values for name, values in _arrays(table).items()}
    parts |= {f"\t\t{name}": values for name, values in table.aside.items()}
    about = json.dumps(
        {"schema": table.schema.to_json(), "whole_units": table.whole_units, "gap": table.gap}
    )
    arrays = [pa.array(values, from_pandas=True) for values in parts.values()]
    whole = [a.combine_chunks() if isinstance(a, pa.ChunkedArray) else a for a in arrays]
    content = pa.table(whole, names=list(parts), metadata={"cvledger": about})
    categories = [name for name, kind in table.schema.features.items() if kind == "category"]
    with replacing(Path(path)) as scratch:
        pq.write_table(content, scratch, use_dictionary=categories, write_statistics=False)


def read_table(path: Path, *, labels: bool = True) -> Table:
    """Read what `write_table` wrote. Without `labels` their column is not read and `y` is empty."""
    with pq.ParquetFile(path, pre_buffer=False) as file:
        about = json.loads(file.schema_arrow.metadata[b"cvledger"])
        names = [name for name in file.schema_arrow.names if labels or name != "\ty"]
        parts = {name: file.read([name], use_threads=False)[name].to_pandas() for name in names}
    schema = Schema.from_json(about["schema"])
    arrays = {name: parts[f"\t{name}"].to_numpy() for name in _ARRAYS if f"\t{name}" in parts}
    arrays.setdefault("y", np.empty(0, np.int64 if schema.classes else np.float64))
    return Table(
        schema=schema,
        X=pd.DataFrame({name: parts[name] for name in schema.features}, copy=False),
        whole_units=about["whole_units"],
        gap=about.get("gap"),
        aside={name[2:]: part for name, part in parts.items() if name.startswith("\t\t")},
        **arrays,
    )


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
