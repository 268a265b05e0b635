"""Which of the ledger's searches and looks concern this table and this target."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from cvledger.data.identity.keys import match_rows
from cvledger.ledger.mlflow.runs import Entry
from cvledger.ledger.mlflow.store import Store
from cvledger.ledger.mlflow.writing import tidy
from cvledger.ledger.outcome import usable_rows
from cvledger.ledger.records import Damaged, Files, SomeRows
from cvledger.ledger.targets import compare_labels

T = TypeVar("T")
_KINDS = ("search", "look")


@dataclass(frozen=True)
class Overlap:
    """How the rows of an earlier search or look relate to today's."""

    position: np.ndarray  # those of its rows that today's table has, as places in that table
    shared: int  # how many are training rows today
    index: np.ndarray  # for each of its rows, today's training row with the same label, or -1
    classes: np.ndarray | None  # today's code for each of its classes; None for regression
    same_labels: bool


@dataclass(frozen=True)
class Past:
    entry: Entry
    overlap: Overlap | None  # None where the stored rows are lost


class History:
    """The searches and looks, by anyone, on rows of the table that `files` describes."""

    def __init__(self, store: Store, files: Files, *, tidy_up: bool = False) -> None:
        self.store, self.files = store, files
        self.searches: list[Past] = []
        self.looks: list[Past] = []
        self.unmatched = 0  # searches of this project and target that share no row with the table
        self._training_row = np.full(len(files.keys), -1)
        self._training_row[files.position] = np.arange(len(files.position))
        record = files.search
        self._matches: dict[str, np.ndarray | None] = {record.table: np.arange(len(files.keys))}
        self._overlaps: dict[str, Overlap | None] = {
            record.rows: self._overlap(record.table, files)
        }
        self._listed: dict[str, list[Entry]] = {}
        self.refresh()
        if tidy_up:
            tidy(store, self._listed["search"] + self._listed["look"])

    @property
    def entry(self) -> Entry:
        """The entry of the search that `files` describes."""
        return next(past.entry for past in self.searches if past.entry.key == self.files.search.key)

    def refresh(self, only: str | None = None) -> None:
        """Read the ledger again: its searches and its looks, or `only` one of these kinds."""
        record = self.files.search
        self._listed |= {kind: self.store.entries(kind) for kind in ([only] if only else _KINDS)}
        self._entries = [entry for kind in _KINDS for entry in self._listed[kind] if entry.stored]
        self.searches, self.looks, self.unmatched = [], [], 0
        seen: set[str] = set()
        related: set[str] = set()
        for entry in self._entries:
            if entry.key in seen:
                continue
            seen.add(entry.key)
            overlap = self._overlap_of(entry)
            named = entry.tag("target").casefold() == record.target.casefold()
            is_search = entry.tag("kind") == "search"
            if overlap is None:
                # Without its rows it cannot be ruled out, so its project and target decide.
                concerned = named and (
                    entry.tag("project") == record.origin.project
                    or entry.tag("table") == record.table
                )
            elif len(overlap.position):
                concerned = named or overlap.same_labels or entry.tag("search") in related
            else:
                concerned = False
                ours = is_search and entry.tag("project") == record.origin.project
                same_file = entry.params.get("data.path") == record.config["data"]["path"]
                self.unmatched += ours and (named or same_file)
            if concerned:
                (self.searches if is_search else self.looks).append(Past(entry, overlap))
                related.add(entry.key)

    def tuned_on(self, before: float = np.inf) -> np.ndarray:
        """Return, for each row of the table, whether any search has trained or validated on it."""
        earlier = [past for past in self.searches if past.overlap and past.entry.time < before]
        return self._count(earlier) > 0

    def newly_tuned_on(self) -> int:
        """Count the rows that earlier searches held out, and that this one was first to use."""
        start, held_out = self.entry.time, np.zeros(len(self.files.keys), dtype=bool)
        for table in {past.entry.tag("table") for past in self.searches if past.entry.time < start}:
            if (match := self._matches[table]) is not None:
                held_out[match[match >= 0]] = True
        return int((held_out & ~self.tuned_on(start))[self.files.position].sum())

    def untuned(self, look: Files) -> Files | None:
        """Return a look without the rows that a search had tuned on, or None if too few are left.

        A look takes no such row, unless that search was then in another ledger.
        """
        past = next((past for past in self.looks if past.entry.key == look.look.key), None)
        if past is None or (match := self._matches.get(look.look.table)) is None:
            return look
        position = match[look.position]
        tuned = (position >= 0) & self.tuned_on(past.entry.time)[position]
        if not tuned.any():
            return look
        usable = usable_rows(tuned, np.zeros(len(tuned)), 1)
        return SomeRows(look.folder, look, usable) if usable.any() else None

    def looks_at(self) -> np.ndarray:
        """Return each row's number of looks. A look whose rows are lost counts against all."""
        return self._count(self.looks)

    def _count(self, pasts: list[Past]) -> np.ndarray:
        counts = np.zeros(len(self.files.keys), dtype=np.int64)
        for past in pasts:
            counts[past.overlap.position if past.overlap else slice(None)] += 1
        return counts

    def _overlap_of(self, entry: Entry) -> Overlap | None:
        if entry.key == self.files.search.key:
            return self._overlaps[self.files.search.rows]
        table, rows = entry.tag("table"), entry.tag("rows")
        if table not in self._matches:
            self._matches[table] = self._from_any(
                "table", table, lambda files: match_rows(files.keys, self.files.keys)
            )
        if rows not in self._overlaps:
            self._overlaps[rows] = self._from_any(
                "rows", rows, lambda files: self._overlap(table, files)
            )
        return self._overlaps[rows]

    def _from_any(self, tag: str, value: str, read: Callable[[Files], T]) -> T | None:
        """Read what several entries hold alike from the first whose copy is whole."""
        for entry in self._entries:
            if entry.tag(tag) == value:
                with suppress(Damaged):
                    return read(self.store.files(entry))
        return None

    def _overlap(self, table: str, files: Files) -> Overlap | None:
        if (match := self._matches[table]) is None:
            return None
        position = match[files.position]
        index = np.where(position >= 0, self._training_row[position], -1)
        shared = np.flatnonzero(index >= 0)
        agree, classes, same = compare_labels(files.rows, shared, self.files.rows, index[shared])
        index[shared[~agree]] = -1
        return Overlap(position[position >= 0], len(shared), index, classes, same)
