"""Which of the ledger's entries concern this table and this target."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from cvledger.core.predictions import Rows
from cvledger.data.identity.keys import match_rows
from cvledger.ledger.files import Damaged, Files, Look
from cvledger.ledger.mlflow.runs import Entry
from cvledger.ledger.mlflow.store import Store
from cvledger.ledger.mlflow.writing import tidy
from cvledger.ledger.records import SearchRecord
from cvledger.ledger.scope import Scope
from cvledger.ledger.targets import compare_labels

T = TypeVar("T")
_KINDS = ("search", "look", "note")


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
    """The searches, looks and notes, by anyone, on rows of today's table.

    `own` is the workspace's copy of a search, and `own_looks` are those of looks. They are read
    in place of the ledger's, so they serve even where the ledger's files are lost.
    """

    def __init__(
        self, store: Store, scope: Scope, own: Files | None = None, own_looks: Sequence[Files] = ()
    ) -> None:
        self.store, self.scope, self.own = store, scope, own
        self.searches: list[Past] = []
        self.looks: list[Past] = []
        self.unmatched = 0  # searches of this project and target that share no row with the table
        self._own_looks = {files.folder.name: files for files in own_looks}
        self._training_row = np.full(len(scope.keys), -1)
        self._training_row[scope.position] = np.arange(len(scope.position))
        table = scope.keys.digest
        self._matches: dict[str, np.ndarray | None] = {table: np.arange(len(scope.keys))}
        self._overlaps = {scope.rows_key: self._overlap(table, scope.position, scope.rows)}
        self._listed: dict[str, list[Entry]] = {}
        self.refresh()

    def refresh(self, *kinds: str) -> None:
        """Read the ledger again: all of it, or only these kinds of entry."""
        self._listed |= {kind: self.store.entries(kind) for kind in kinds or _KINDS}
        self._entries = [entry for kind in _KINDS[:2] for entry in self._stored(kind)]
        self.searches, self.looks, self.unmatched = [], [], 0
        scope, related = self.scope, set()
        for entry in self._entries:
            if entry.key in related:
                continue
            overlap = self._overlap_of(entry)
            named = entry.tag("target").casefold() == scope.target.casefold()
            is_search = entry.tag("kind") == "search"
            if overlap is None:
                # Without its rows it cannot be ruled out, so its project and target decide.
                concerned = named and self._is_ours(entry)
            elif len(overlap.position):
                concerned = named or overlap.same_labels or entry.tag("search") in related
            else:
                concerned = False
                ours = is_search and entry.tag("project") == scope.project
                same_file = entry.params.get("data.path") == scope.data_path
                self.unmatched += ours and (named or same_file)
            if concerned:
                past = Past(self.store.recounted(entry), overlap)
                (self.searches if is_search else self.looks).append(past)
                related.add(entry.key)
        self.discarded = self._discarded()  # the reason for each discarded try, by its key

    def tidy(self) -> None:
        tidy(self.store, [entry for kind in _KINDS for entry in self._listed[kind]])

    def search(self, key: str) -> Past | None:
        return next((past for past in self.searches if past.entry.key == key), None)

    @property
    def every_look(self) -> set[str]:
        """The keys of all the ledger's looks, at any rows."""
        return {entry.key for entry in self._stored("look")}

    def notes(self, about: str) -> list[Entry]:
        """Return the notes of one kind on this project, this table or one of these tries."""
        notes = [entry for entry in self._stored("note") if entry.tag("about") == about]
        searches = [past.entry for past in self.searches] if notes else []
        keys = {key for entry in searches for key in (entry.key, *entry.tries) if key}
        return [note for note in notes if self._is_ours(note) or note.tag("of") in keys]

    def scorings(self) -> list[Entry]:
        """Return the looks at new rows by this project, or by models of these searches."""
        keys = {past.entry.key for past in self.searches}
        scorings = [look for look in self._stored("look") if look.tag("scoring")]
        return [look for look in scorings if self._is_ours(look) or look.tag("search") in keys]

    def _discarded(self) -> dict[str, str]:
        reasons: dict[str, str] = {}
        for note in self.notes("discard"):
            search = self.search(note.tag("of"))
            keys = search.entry.tries if search else [note.tag("of")]
            if search and search.entry.batches > 1:  # Its process may have gone on since.
                until_then = [r for _, r in self.batches(search) if r.origin.time <= note.time]
                keys = [key for record in until_then for key in record.tries]
            reasons |= dict.fromkeys(filter(None, keys), note.tag("reason"))
        return reasons

    def files(self, past: Past) -> Files:
        if self.own and self.own.search.key == past.entry.key:
            return self.own
        return self.store.files(past.entry)

    def batches(self, past: Past) -> Iterator[tuple[int, SearchRecord]]:
        """Yield the number and the record of those batches of a search that can be read."""
        for number in range(past.entry.batches):
            try:
                yield number, self.files(past).batch(number)
            except Damaged:
                continue

    def look_files(self, past: Past) -> Files | None:
        """Return a whole copy of a look, or None if it is lost."""
        for files in filter(
            None, (self._own_looks.get(past.entry.key), self.store.files(past.entry))
        ):
            with suppress(Damaged):
                _ = files.look, files.keys
                return files
        return None

    def position_of(self, look: Look) -> np.ndarray:
        """Return the place of each of a look's rows in today's table, or -1."""
        match = self._matches.get(look.record.table)
        return np.full(len(look.position), -1) if match is None else match[look.position]

    def tuned_on(self, before: float = np.inf) -> np.ndarray:
        """Return, for each row of the table, whether a search may have trained or validated on it.

        A search whose rows are lost counts against all.
        """
        return self._count([past for past in self.searches if past.entry.time < before]) > 0

    def held_out(self, before: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
        """Return masks of the rows that searches knew and kept clear of, and of the new rows."""
        known = np.zeros(len(self.scope.keys), dtype=bool)
        for table in {p.entry.tag("table") for p in self.searches if p.entry.time < before}:
            if (match := self._matches.get(table)) is not None:
                known[match[match >= 0]] = True
        return known & ~self.tuned_on(before), ~known

    def looks_for(self, *, decisions: bool) -> list[Past]:
        """Return the looks that count for a score. Those at a new threshold tell only of labels."""
        return [past for past in self.looks if decisions or not past.entry.tag("threshold_of")]

    def looks_at(self, *, decisions: bool) -> np.ndarray:
        """Return each row's number of looks. A look whose rows are lost counts against all."""
        return self._count(self.looks_for(decisions=decisions))

    def _stored(self, kind: str) -> list[Entry]:
        return [entry for entry in self._listed[kind] if entry.stored]

    def _is_ours(self, entry: Entry) -> bool:
        scope = self.scope
        return entry.tag("project") == scope.project or entry.tag("table") == scope.keys.digest

    def _count(self, pasts: list[Past]) -> np.ndarray:
        counts = np.zeros(len(self.scope.keys), dtype=np.int64)
        for past in pasts:
            counts[past.overlap.position if past.overlap else slice(None)] += 1
        return counts

    def _overlap_of(self, entry: Entry) -> Overlap | None:
        if self.own and entry.key == self.own.search.key:
            return self._overlaps[self.scope.rows_key]
        table, rows = entry.tag("table"), entry.tag("rows")
        if table not in self._matches:
            self._matches[table] = self._from_any(
                "table", table, lambda files: match_rows(files.keys, self.scope.keys)
            )
        if (match := self._matches[table]) is not None and not (match >= 0).any():
            # Its keys alone tell that it is unrelated, so no more is fetched from a server.
            return Overlap(match[:0], 0, match[:0], None, False)
        if rows not in self._overlaps:
            self._overlaps[rows] = self._from_any(
                "rows", rows, lambda files: self._overlap(table, files.position, files.rows)
            )
        return self._overlaps[rows]

    def _from_any(self, tag: str, value: str, read: Callable[[Files], T]) -> T | None:
        """Read what several entries hold alike from the first whose copy is whole."""
        for entry in self._entries:
            if entry.tag(tag) == value:
                for files in filter(
                    None, (self.store.files(entry), self._own_looks.get(entry.key))
                ):
                    with suppress(Damaged):
                        return read(files)
        return None

    def _overlap(self, table: str, position: np.ndarray, rows: Rows) -> Overlap | None:
        if (match := self._matches[table]) is None:
            return None
        position = match[position]
        index = np.where(position >= 0, self._training_row[position], -1)
        shared = np.flatnonzero(index >= 0)
        agree, classes, same = compare_labels(rows, shared, self.scope.rows, index[shared])
        index[shared[~agree]] = -1
        return Overlap(position[position >= 0], len(shared), index, classes, same)
