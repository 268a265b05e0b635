"""The rows and the target that a question to the ledger is about."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from cvledger.core.digest import digest
from cvledger.core.predictions import Rows
from cvledger.data.identity.keys import RowKeys
from cvledger.data.reading.dates import shift_back
from cvledger.data.table import Table
from cvledger.ledger.files import Files


@dataclass(frozen=True)
class Scope:
    """Today's table, and its training rows: `position` places them among the `keys`."""

    keys: RowKeys
    position: np.ndarray
    rows: Rows
    target: str
    classes: list[str]
    rules: str  # the group and time rules that folds must obey
    project: str
    data_path: str

    @classmethod
    def of_table(
        cls, train: Table, keys: RowKeys, cv_gap: str | None, project: str, data_path: str
    ) -> Self:
        schema, gap = train.schema, _length(train.gap if cv_gap is None else cv_gap)
        rules = json.dumps([schema.group, schema.time, gap]).casefold()
        named = schema.target, schema.classes
        return cls(keys, train.position, train.rows, *named, rules, project, data_path)

    @classmethod
    def of_search(cls, files: Files) -> Self:
        record = files.search
        named = record.target, record.classes, record.rules, record.origin.project
        return cls(files.keys, files.position, files.rows, *named, record.config["data"]["path"])

    @cached_property
    def rows_key(self) -> str:
        return digest(self.keys.digest, self.position, self.rows.y)

    def header(self) -> dict[str, Any]:
        """Return the fields that every record on these rows has."""
        named = {"target": self.target, "classes": self.classes}
        return {**named, "table": self.keys.digest, "rows": self.rows_key}


def _length(gap: str | None) -> float:
    """Return the length of the gap before each fold, however it is spelt."""
    try:
        return float(gap or "0")
    except ValueError:
        return -shift_back(0.0, gap or "0")
