"""Looks at newly labelled rows, which are no test rows today and may become some."""

import numpy as np

from cvledger.core.console import warn
from cvledger.core.digest import digest
from cvledger.core.predictions import Outputs, finest
from cvledger.data.identity.keys import RowKeys, match_rows
from cvledger.data.table import Table
from cvledger.ledger.files import Damaged
from cvledger.ledger.looks import enter_look
from cvledger.ledger.mlflow.store import Store
from cvledger.ledger.records import LookRecord
from cvledger.ledger.remote import Unreachable


def record_scoring(
    store: Store, record: LookRecord, keys: RowKeys, rows: Table, outputs: Outputs, experiment: str
) -> int:
    """Enter a look at those rows on which this model has none yet, and return their number.

    So a file that grows each month costs each of its rows one look. The record's key is set here.
    """
    with store.lock("looks"):
        new = ~_on_record(store, record.tried, keys, rows, outputs)
        if new.any():
            rows, kept = rows.take(new), {kind: values[new] for kind, values in outputs.items()}
            key = digest(record.tried, keys.digest, rows.position, rows.y)
            enter_look(store, record.model_copy(update={"key": key}), keys, rows, kept, experiment)
            try:
                store.sync()
            except Unreachable as error:
                warn(f"{error} The look is in this ledger. Run `cvledger sync` to tell the team.")
    return int(new.sum())


def _on_record(
    store: Store, model: str, keys: RowKeys, rows: Table, outputs: Outputs
) -> np.ndarray:
    """Mark the rows for which a scoring of this model holds these same predictions."""
    place = np.full(len(keys) + 1, -1)  # The last serves position -1.
    place[rows.position] = np.arange(len(rows))
    known, kind = np.zeros(len(rows), bool), finest(outputs)
    for entry in store.stored("look"):
        if entry.tag("scored_model") != model:
            continue
        try:
            files = store.files(entry)
            look, found = files.look, match_rows(files.keys, keys)
        except Damaged:
            continue
        at = place[found[look.position]]
        at, stored = at[at >= 0], look.outputs[kind][at >= 0]
        same = np.isclose(outputs[kind][at], stored, rtol=1e-5)
        known[at[same.all(axis=1) if same.ndim == 2 else same]] = True
    return known
