"""A saved model together with what the ledger knows of it: its search, and the rows it has seen."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from cvledger.core import layout
from cvledger.core.digest import digest
from cvledger.core.errors import UserError
from cvledger.core.predictions import Outputs, apply_threshold
from cvledger.data.identity.keys import RowKeys, match_rows
from cvledger.data.reading.labels import names_label
from cvledger.data.reading.names import listed, name_key
from cvledger.data.reading.sources import Cells
from cvledger.data.table import Schema
from cvledger.ledger.mlflow.registry import read_stored_model
from cvledger.ledger.mlflow.runs import Entry
from cvledger.ledger.mlflow.store import Store
from cvledger.model import cvledger_loader as loader
from cvledger.model.saved import load_model
from cvledger.model.winner import find_winner


class Shipped:
    """`key` digests the model's files. A `release` was fitted on the test rows too.

    `searches` has the one search that made it. Only a model of format 1 may fit several.
    """

    def __init__(self, store: Store, folder: Path) -> None:
        inner, about = find_winner(folder)
        parts = (loader.ABOUT, loader.ESTIMATOR, loader.CODE)
        self.key = digest(*((inner / name).read_bytes() for name in parts))
        # Format 1 marks a release only by the words on what it was trained on.
        self.release: bool = about.get("release", about["trained_on"].startswith("all "))
        if about.get("search"):
            self.searches = [e for e in store.stored("search") if e.key == about["search"]]
        else:
            self.searches = _searches_of_format_1(store, inner, about, release=self.release)
        if not self.searches:
            raise UserError(
                f"The ledger at {store.address} lacks the search that made {about['name']}, so "
                "the rows that this model has seen are unknown. Use the ledger that has it, or "
                "copy that with `cvledger audit --import-from`."
            )
        self.model = load_model(folder)
        self._store, self._own_keys = store, inner / layout.RELEASE_KEYS

    def rows_among(self, keys: RowKeys) -> tuple[np.ndarray, np.ndarray]:
        """Mark the rows of `keys` that it was trained on, and those that its table had at all."""
        trained, known = np.zeros((2, len(keys) + 1), bool)  # The last place serves index -1.
        for files in map(self._store.files, self.searches):
            found = match_rows(files.keys, keys)
            known[found] = trained[found[files.position]] = True
        if self._own_keys.exists():  # Test rows may have been added since the search.
            known[match_rows(RowKeys.from_bytes(self._own_keys.read_bytes()), keys)] = True
        return (known if self.release else trained)[:-1], known[:-1]

    def check_target(self, schema: Schema) -> None:
        own = self.model.schema
        if name_key(own.target) != name_key(schema.target) or own.task != schema.task:
            raise UserError(
                f"{self.model.name} is a {own.task} of '{own.target}', and this project is a "
                f"{schema.task} of '{schema.target}'. Name a model of this project's target."
            )

    def outputs(self, cells: Cells, rows: np.ndarray, classes: list[str]) -> Outputs:
        """Predict these rows of the cells, with the model's threshold, in codes of `classes`."""
        model = self.model
        code = class_codes(model.schema.classes, classes)
        if sorted(code) != list(range(len(classes))):
            raise UserError(
                f"{model.name} has the classes {listed(model.schema.classes)}, and the rows have "
                f"{listed(classes)}. Name a model with the same classes."
            )
        columns = {name: column.take(rows) for name, column in cells.columns.items()}
        X, _ = model.read_features(columns, cells.rows[rows], cells.separator)
        outputs = apply_threshold(model.outputs(X), model.threshold)
        if (code == np.arange(len(code))).all():
            return outputs
        for kind, values in outputs.items():
            if kind == "label":
                outputs[kind] = code[values]
            elif values.ndim == 2:
                outputs[kind] = values[:, np.argsort(code)]
            else:  # It is about the other of two classes.
                outputs[kind] = 1 - values if kind == "proba" else -values
        return outputs


def class_codes(labels: list[str], classes: list[str]) -> np.ndarray:
    """Return each label's place among `classes`, however it is spelt, or -1."""
    alike = ([label] if label in classes else names_label(label, classes) for label in labels)
    return np.array([classes.index(found[0]) if found else -1 for found in alike], np.int64)


def _searches_of_format_1(
    store: Store, inner: Path, about: dict[str, Any], *, release: bool
) -> list[Entry]:
    """Find the searches that stored this very winner, or for a release, one described alike."""

    def made_it(search: Entry) -> bool:
        with tempfile.TemporaryDirectory() as scratch:
            name = loader.ABOUT if release else loader.ESTIMATOR
            stored = read_stored_model(store, search, layout.IN_MODEL / name, Path(scratch))
        if release and stored:
            return bool(json.loads(stored) | {"trained_on": about["trained_on"]} == about)
        return stored == (inner / name).read_bytes()

    named = [search for search in store.stored("search") if search.tag("winner") == about["name"]]
    return list(filter(made_it, named))
