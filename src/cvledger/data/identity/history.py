"""What is remembered of every row that a table has had, so that its split stays in place."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from cvledger.core.files import replacing
from cvledger.data.identity.copies import all_copies, obvious_copies
from cvledger.data.identity.hashing import mix
from cvledger.data.identity.joining import connect, join_units
from cvledger.data.identity.keys import RowKeys
from cvledger.data.reading.labels import label_digests
from cvledger.data.table import Table

# A row's entry is written once, when it is first seen. `arrival` counts the versions of the table
# that brought new rows. `obvious` and `all` are the marks of its sets of copies. The rest digest
# its features, its class and its group.
_ENTRY = ("identity", "arrival", "obvious", "all", "features", "label", "group")


def assign_units(
    table: Table, keys: RowKeys, together: Literal["obvious", "all"], memory: Path | None
) -> Table:
    """Fill in the table's copies and units, and with a `memory` folder, its past."""
    path = memory and Path(memory) / f"{keys.origin[0]:016x}.rows"
    past, n = _read(path), len(table)
    place = pd.Index(past["identity"]).get_indexer(pd.Index(keys.identity))
    known = place >= 0
    labels = label_digests(table.schema.classes)
    features = pd.util.hash_pandas_object(table.X, index=False).to_numpy()
    now = {
        "identity": keys.identity,
        "arrival": np.full(n, past["arrival"].max(initial=0) + 1, np.uint64),
        "obvious": keys.identity,
        "all": keys.identity,
        "features": features if table.time is None else mix(features, table.time.view(np.uint64)),
        "label": labels[table.y] if len(labels) else np.zeros(n, np.uint64),
        "group": np.zeros(n, np.uint64) if table.group_digest is None else table.group_digest,
    }
    entry = {name: values.copy() for name, values in now.items()}
    for name, values in entry.items():
        values[known] = past[name][place[known]]
    settled, arrival = known & (entry["features"] == now["features"]), entry["arrival"]
    obvious = _with_old_copies(obvious_copies(table), keys, path)
    for name, found in (("obvious", obvious), ("all", all_copies(table, obvious))):
        sets = connect(_anchors(found, table.y, settled, entry[name]), entry[name])
        entry[name] = _oldest(entry[name], sets, arrival)
    mark = entry[together]
    if table.group_digest is not None:
        groups = np.unique(table.group_digest, return_inverse=True)[1]
        mark = _oldest(table.group_digest, join_units(groups, mark), arrival)
    if path and not known.all():
        rows = {name: np.r_[past[name], entry[name][~known]] for name in _ENTRY}
        with replacing(path) as scratch:
            pd.DataFrame(rows).to_parquet(scratch, use_dictionary=["arrival", "label", "group"])
    gone = {name: np.delete(values, place[known]) for name, values in past.items()}
    code = pd.Index(labels).get_indexer(pd.Index(gone["label"])) % (len(labels) + 1)
    gone_mark = gone[together if table.group_digest is None else "group"]
    return replace(
        table,
        unit=np.unique(mark, return_inverse=True)[1],
        copies=np.unique(entry["all"], return_inverse=True)[1],
        together=together,
        mark=mark,
        arrival=arrival,
        removed=np.column_stack([gone_mark, gone["arrival"], code.astype(np.uint64)]),
    )


def _read(path: Path | None) -> dict[str, np.ndarray]:
    try:
        if path is not None:
            return {str(name): part.to_numpy() for name, part in pd.read_parquet(path).items()}
    except (OSError, pa.ArrowInvalid):
        pass  # A table without a past, or with a damaged one, is split as a new one.
    return dict.fromkeys(_ENTRY, np.zeros(0, np.uint64))


def _with_old_copies(copies: np.ndarray, keys: RowKeys, path: Path | None) -> np.ndarray:
    """Add the copies that version 0.1.0 remembered, which a new column may since have parted."""
    try:
        identity, sets = np.load(path.with_suffix(".copies")) if path else ((), ())
    except (FileNotFoundError, ValueError, EOFError):
        return copies
    if not len(identity):
        return copies
    place = pd.Index(identity).get_indexer(pd.Index(keys.identity))
    earlier = np.asarray(sets, np.int64)[place]
    return connect(copies, np.where(place < 0, -1 - np.arange(len(place)), earlier))


def _anchors(found: np.ndarray, y: np.ndarray, settled: np.ndarray, mark: np.ndarray) -> np.ndarray:
    """Return the row that each row is tied to: a settled one of its set if there is one.

    Settled rows are known and unchanged. New evidence does not tie them to each other, since
    they may be on two sides. A row with the same label is the likelier original.
    """
    own = np.arange(len(found))
    if len(pd.unique(found)) == len(found):
        return own
    labelled = mix(found, pd.factorize(y)[0])
    anchor, alike = (_first(sets, np.lexsort((mark, ~settled))) for sets in (found, labelled))
    return np.where(settled, own, np.where(settled[alike], alike, anchor))


def _oldest(marks: np.ndarray, sets: np.ndarray, arrival: np.ndarray) -> np.ndarray:
    """Give each set the least mark among the rows that came first."""
    earliest = arrival == pd.Series(arrival).groupby(sets).transform("min").to_numpy()
    candidates = pd.Series(np.where(earliest, marks, np.iinfo(np.uint64).max))
    return candidates.groupby(sets).transform("min").to_numpy()


def _first(sets: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return, for each row, the row of its set that comes first in `order`."""
    _, first, codes = np.unique(sets[order], return_index=True, return_inverse=True)
    rows = np.empty_like(order)
    rows[order] = order[first][codes]
    return rows
