"""One process's work on a project: its rows, and its connection to the ledger."""

import atexit
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from cvledger.config.schema import Config
from cvledger.core.code import libraries
from cvledger.core.evaluation import Evaluation
from cvledger.data.splitting.split import split_table
from cvledger.engine.evaluator import Evaluator
from cvledger.ledger.history import History
from cvledger.ledger.mlflow.faults import explaining_faults
from cvledger.ledger.origin import current_origin, running_file
from cvledger.ledger.pool import Pool, gather_pool
from cvledger.ledger.searches import SearchWriter
from cvledger.ledger.winners import rule_affecting
from cvledger.model.plan import Plan
from cvledger.model.tuning import Tuned, Tuning
from cvledger.project.rows import read_rows
from cvledger.project.searching import Searching, history_for
from cvledger.project.workspace import address_of, connect, enter_outputs

_LIBRARIES = ["cvledger", "numpy", "pandas", "scipy", "sklearn"]
_BROKE_RULES = (
    "was scored on folds that part a group or train on the future, so its score may be too good. "
    "It is counted, and cannot lead. Use project.folds."
)

# One lock and one search for a process, however many Project objects and threads it has.
_lock = threading.RLock()
_writers: dict[tuple[str, str], SearchWriter] = {}


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()
    _writers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class ProjectRows:
    """The project's file, read and split as the pipeline's stages would."""

    def __init__(self, root: Path, config: Config) -> None:
        prepared = read_rows(config.data, root)
        self.keys, self.notes = prepared.keys, prepared.notes
        self.split = split_table(prepared.table, prepared.keys, config.split)
        self.train, self.test = self.split.train, self.split.test
        self.tuning = Tuning.of(config, self.train, Plan([], [], {}))
        # An estimator sees the index that project.X has.
        self.indexed = replace(self.train, X=self.train.X.set_axis(self.train.index))


class Session:
    """Fits may run in many threads at once. All that touches the ledger runs within `ledger()`."""

    def __init__(self, root: Path, config: Config, rows: ProjectRows) -> None:
        self.root, self.config, self.rows, self.pid = root, config, rows, os.getpid()
        self.origin = current_origin(root, running_file(root))
        self._address = address_of(config, root)
        self._pool: tuple[object, Pool] | None = None

    @contextmanager
    def ledger(self, *, fresh: bool = True) -> Iterator[History]:
        """Yield the history, as it stands now if `fresh`."""
        with _lock, explaining_faults(self._address):
            if fresh and "_history" in vars(self):
                self._history.refresh()
            yield self._history

    @cached_property
    def _history(self) -> History:
        store = connect(self._address, self.root)
        atexit.register(store.settle)
        enter_outputs(store, self.config, self.root)
        return history_for(store, self.config, self.rows.train, self.rows.keys, self.origin)

    @cached_property
    def _searching(self) -> Searching:
        versions = {name: version for name, (version, _) in libraries(_LIBRARIES).items()}
        return Searching(self._history, self.rows.tuning, self.origin, versions)

    @cached_property
    def evaluator(self) -> Evaluator:
        """Serves single tries on the project's own features, and keeps the work that they share."""
        tuning = replace(self.rows.tuning, train=self.rows.indexed)
        return tuning.evaluator(self.config.compute, train_scores=False)

    def begin(self) -> Searching:
        """Open the ledger and check the split, so that a refusal comes before any fit."""
        with self.ledger(fresh=False):
            return self._searching

    def enter(self, tuned: Tuned, **about: object) -> Evaluation:
        """Put a call's tries in the ledger. `about` goes to `Searching.describe`."""
        with self.ledger(fresh=False) as history:
            writer, place = self._searching.writer, (self._address.uri, history.scope.rows_key)
            if (earlier := _writers.get(place, writer)) is not writer:
                history.refresh("search")
                writer.continue_from(earlier)
            _writers[place] = writer
            record, evaluation = self._searching.describe(tuned, **about)  # type: ignore[arg-type]
            writer.append(record, evaluation)
        accepted = self.config.search.accepted_leaks
        leaks = [leak for leak in record.leaks_of(record.best) if leak.name not in accepted]
        suspicions = [f"Suspected leak: {leak.message}" for leak in leaks]
        broken = [] if evaluation.obeys_rules else [f"{record.best.name} {_BROKE_RULES}"]
        for text in [*tuned.failures, *record.warnings, *suspicions, *broken]:
            warnings.warn(text, stacklevel=4)
        return evaluation

    def pool(self, history: History, tuning: Tuning | None = None) -> Pool:
        """Return the pool by the project's metric, or by that of `tuning`.

        It is gathered again only once it has grown.
        """
        tuning, accepted = tuning or self.rows.tuning, self.config.search.accepted_leaks
        sizes = [(past.entry.key, past.entry.batches) for past in history.searches]
        state = tuning.metric.name, sizes, history.discarded
        if self._pool is None or self._pool[0] != state:
            rule = rule_affecting(tuning.metric, tuning.rule)
            pool = gather_pool(history, tuning.metric, rule, tuning.validated, accepted)
            self._pool = state, pool
        return self._pool[1]
