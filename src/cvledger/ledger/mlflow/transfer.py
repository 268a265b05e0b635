"""Bringing one ledger's history into another."""

import tempfile
from collections import Counter
from pathlib import Path

from cvledger.ledger.mlflow.runs import Run
from cvledger.ledger.mlflow.store import Store
from cvledger.ledger.mlflow.writing import enter


def import_history(source: Store, target: Store, experiment: str) -> Counter[str]:
    """Copy the entries that the target lacks. Return how many of each kind."""
    copied: Counter[str] = Counter()
    for kind in ("search", "look", "note"):
        there = {entry.key: entry for entry in target.stored(kind)}
        for entry in source.stored(kind):
            ours = there.get(entry.key)
            if ours and not ours.running and ours.batches >= entry.batches:
                continue
            with tempfile.TemporaryDirectory() as scratch:
                repository = source.artifacts(entry)
                for found in repository.list_artifacts():
                    repository.download_artifacts(found.path, scratch)
                run = Run(entry.time, entry.tags, entry.params, entry.metrics, {"": Path(scratch)})
                copied[kind] += enter(target, run, experiment)[1]
    return copied
