"""Bringing one ledger's history into another, for `--import-from` and for `cvledger sync`.

Entries are named by their keys and only ever gain batches and results, so two ledgers merge as a
union. A copy that is repeated, interrupted or made twice at once ends in the same state.
"""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from cvledger.core.console import counted
from cvledger.ledger.mlflow.runs import KINDS, Run


class Name(NamedTuple):
    kind: str
    key: str


@dataclass(frozen=True)
class Holding:
    """How much a ledger has of one entry."""

    batches: int = 0
    results: frozenset[str] = frozenset()  # a digest for each report on it, or each of its scores
    unfinished: bool = False  # a killed process left it half entered
    deleted: bool = False  # it still counts, and takes nothing more


class Side(Protocol):
    """A place that holds entries: an MLflow store, or a folder on a DVC remote."""

    def holdings(self) -> dict[Name, Holding]: ...

    def read(self, name: Name, start: int, folder: Path) -> Run:
        """Describe an entry, and put its files from batch `start` on in `folder`."""

    def write(self, name: Name, start: int, run: Run) -> None: ...

    def read_results(self, name: Name, wanted: frozenset[str]) -> Run:
        """Return the tags and metrics that reports and scoring have added to an entry."""

    def write_results(self, name: Name, wanted: frozenset[str], results: Run) -> None: ...


def copy_missing(source: Side, target: Side) -> Counter[str]:
    """Copy what the target lacks. Return how many entries of each kind were new or had grown."""
    offered, held = source.holdings(), target.holdings()
    copied: Counter[str] = Counter()
    for name in sorted(offered, key=lambda name: KINDS.index(name.kind)):  # A look has a parent.
        theirs, ours = offered[name], held.get(name, Holding())
        grown = theirs.batches > ours.batches
        if grown or ours.unfinished:
            start = 0 if ours.deleted or ours.unfinished else ours.batches
            with tempfile.TemporaryDirectory() as scratch:
                target.write(name, start, source.read(name, start, Path(scratch)))
            copied[name.kind] += grown
        if (wanted := theirs.results - ours.results) and not ours.deleted:
            target.write_results(name, wanted, source.read_results(name, wanted))
    return copied


def in_words(copied: Counter[str]) -> str:
    searches = counted(copied["search"], "search", "searches")
    notes = f" (and {counted(copied['note'], 'note')})" if copied["note"] else ""
    return f"{searches} and {counted(copied['look'], 'look')}{notes}"
