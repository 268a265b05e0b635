"""Entering tries: each gets its key, and a repeat is recognised."""

import tempfile
import uuid
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import isclose
from pathlib import Path
from typing import Any

from cvledger.core.console import counted
from cvledger.core.digest import digest
from cvledger.core.errors import UserError
from cvledger.core.evaluation import Evaluation
from cvledger.ledger.files import Damaged, Files, arrays_of, write_files
from cvledger.ledger.history import History
from cvledger.ledger.identity import TOLERANCE, KnownTries, folds_key, scale_of, sketches
from cvledger.ledger.mlflow.batches import GrowingSearch
from cvledger.ledger.mlflow.runs import search_run
from cvledger.ledger.mlflow.writing import enter
from cvledger.ledger.records import BROKEN_RULES, SearchRecord


def check_test_rows_are_spared(history: History) -> None:
    """Refuse to tune on rows that earlier searches held out, since that ends their use in looks.

    A few always cross when rows are added or removed, and a split by time moves on when new rows
    take their place.
    """
    held_out, new = history.held_out()
    lost = int(held_out[history.scope.position].sum())
    new[history.scope.position] = False
    if lost > new.sum() + max(5, held_out.sum() / 10):
        raise UserError(
            f"This search would tune on {lost:,} of the {counted(held_out.sum(), 'row')} that "
            "earlier searches held out for testing. No look could use them afterwards, by anyone. "
            "Nothing was fitted. Return to the earlier split, or go on by setting "
            "search.tune_on_test_rows to true."
        )


class SearchWriter:
    """Writes one search: a run of the pipeline, or all calls that one process makes."""

    def __init__(self, history: History, experiment: str) -> None:
        self._history, self._experiment = history, experiment
        self._known: dict[str, KnownTries] = {}
        self._rebuildable: set[str] = set()  # the known tries that are on record with settings
        self._growing: GrowingSearch | None = None
        self.key = digest(uuid.uuid4().hex)

    @cached_property
    def _entered(self) -> set[str]:
        return {key for past in self._history.searches for key in past.entry.tries}

    def continue_from(self, earlier: "SearchWriter") -> None:
        """Add to the search that another writer of this process began, if the ledger has it."""
        if earlier._growing and self._history.search(earlier.key):
            self.key, self._growing = earlier.key, earlier._growing

    def identify(self, evaluation: Evaluation) -> Evaluation:
        """Give each candidate the key of its try: an earlier one's if they predict alike."""
        rows = self._history.scope.rows
        folds = folds_key(evaluation.predictions, rows)
        if folds not in self._known:
            self._known[folds] = self._read_known(folds)
        candidates = []
        found = sketches(evaluation.predictions, scale_of(rows))
        for candidate, values in zip(evaluation.candidates, found, strict=True):
            candidates.append(candidate.model_copy())
            candidates[-1].sketch = [] if candidate.error else values
            candidates[-1].key = self._known[folds].key_for(candidates[-1])
        return replace(evaluation, candidates=candidates)

    def _read_known(self, folds: str) -> KnownTries:
        known, history = KnownTries(folds), self._history
        for past in history.searches:
            if not past.overlap or past.overlap.shared != len(past.overlap.index):
                continue
            for number, record in history.batches(past):
                with suppress(Damaged):
                    theirs, found = _sketches_of(history.files(past), number, record)
                    for candidate, values in zip(record.candidates, found, strict=True):
                        if theirs == folds and values and not candidate.error:
                            known.add(candidate.key, candidate.name, values)
                self._rebuildable |= _rebuildable(record)
        return known

    def describe(self, evaluation: Evaluation, **context: Any) -> SearchRecord:
        """Return an identified evaluation's record. `context` has the fields that it lacks."""
        scope = self._history.scope
        own = {k: v for k, v in vars(evaluation).items() if k in SearchRecord.model_fields}
        rules = scope.rules if evaluation.obeys_rules else BROKEN_RULES
        slots = folds_key(evaluation.predictions, scope.rows)
        return SearchRecord(
            key=self.key, rules=rules, slots=slots, **scope.header(), **own, **context
        )

    def write(self, folder: Path, record: SearchRecord, evaluation: Evaluation) -> Files:
        """Write a whole search to a folder, under the key of the one that it repeats, if any."""
        keyed = record.model_copy(update={"key": self.key_of(record)})
        return self._write(folder, keyed, evaluation)

    def key_of(self, record: SearchRecord) -> str:
        """Return the key that `write` gives a whole search."""
        outcomes = sorted(
            (candidate.key, [f"{name} {v or 0:.5g}" for name, v in candidate.scores.items()])
            for candidate in record.candidates
        )
        return self._repeated(record) or digest(outcomes, *_choices(record))

    def _repeated(self, record: SearchRecord) -> str | None:
        tries = sorted(record.tries)
        for past in self._history.searches:
            if not past.entry.tag("source") and sorted(past.entry.tries) == tries:
                for _, theirs in self._history.batches(past):
                    if _choices(theirs) == _choices(record) and _same_scores(theirs, record):
                        return past.entry.key
        return None

    def append(self, record: SearchRecord, evaluation: Evaluation) -> None:
        """Add a batch to this search in the ledger, if it has a new try or a way to rebuild one."""
        rebuildable = _rebuildable(record)
        if (
            self._entered.issuperset(filter(None, record.tries))
            and rebuildable <= self._rebuildable
        ):
            return
        store = self._history.store
        if not (self._growing and self._growing.append(record, arrays_of(evaluation))):
            if self._growing:  # Someone deleted its run in the UI, so a new search begins.
                self.key = digest(uuid.uuid4().hex)
            record = record.model_copy(update={"key": self.key})
            with tempfile.TemporaryDirectory() as scratch:
                files = self._write(Path(scratch), record, evaluation)
                entry, _ = enter(store, search_run(files), self._experiment)
            self._growing = GrowingSearch(store, entry, record)
        self._entered.update(record.tries)
        self._rebuildable |= rebuildable

    def _write(self, folder: Path, record: SearchRecord, evaluation: Evaluation) -> Files:
        scope, arrays = self._history.scope, arrays_of(evaluation)
        return write_files(folder, record, scope.keys, scope.position, scope.rows, arrays)


def _rebuildable(record: SearchRecord) -> set[str]:
    return {c.key for c in record.candidates if not (c.error or c.obstacle)}


def _sketches_of(files: Files, batch: int, record: SearchRecord) -> tuple[str, list[list[float]]]:
    """Return a batch's folds' key and its sketches. Format 1 stored neither."""
    if record.format > 1:
        return record.slots, [candidate.sketch for candidate in record.candidates]
    predictions, rows = files.predictions(batch), files.rows
    return folds_key(predictions, rows), sketches(predictions, scale_of(rows))


def _choices(record: SearchRecord) -> list[Any]:
    leaks = sorted({leak.name for c in record.candidates for leak in record.leaks_of(c)})
    return [record.metric, record.select, record.rule, record.rules, record.best.key, leaks]


def _same_scores(one: SearchRecord, other: SearchRecord) -> bool:
    """Equal predictions can still score differently: under other weights, or an edited scorer."""
    theirs = {candidate.key: candidate.scores for candidate in other.candidates}
    return all(
        candidate.scores.keys() == theirs[candidate.key].keys()
        and all(
            isclose(score or 0, theirs[candidate.key][name] or 0, rel_tol=100 * TOLERANCE)
            for name, score in candidate.scores.items()
        )
        for candidate in one.candidates
        if not candidate.error
    )
