"""A search that grows by one batch with each call from Python."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from mlflow.exceptions import MlflowException

from cvledger.ledger.files import BATCHES, write_batch
from cvledger.ledger.mlflow.runs import Entry, Run, candidate_runs, growth_tags
from cvledger.ledger.mlflow.store import Store
from cvledger.ledger.mlflow.writing import log_candidate, log_run
from cvledger.ledger.records import SearchRecord


class GrowingSearch:
    """Only the process that began a search adds to it, so no lock is needed.

    A batch counts once its file has arrived. Nothing is read back, so the cost of a batch does not
    grow with their number.
    """

    def __init__(self, store: Store, entry: Entry, first: SearchRecord) -> None:
        self._store, self._entry, self._artifacts = store, entry, store.artifacts(entry)
        self._tries, self._batches, self._best = first.tries, 1, first

    def append(self, record: SearchRecord, arrays: Mapping[str, np.ndarray]) -> bool:
        """Return False, having added nothing, if the search's run has been deleted."""
        store, run_id, start = self._store, self._entry.run_id, len(self._tries)
        with tempfile.TemporaryDirectory() as scratch:
            file = write_batch(Path(scratch), self._batches, record, arrays)
            self._artifacts.log_artifact(str(file), f"ledger/{BATCHES}")
        leads = record.metric == self._best.metric and record.standing > self._best.standing
        best, tries = record if leads else self._best, self._tries + record.tries
        tags = growth_tags(best, tries, start, self._batches + 1)
        metrics = {"cv_best": best.cv_best} if leads else {}
        try:
            log_run(store, run_id, Run(record.origin.time, tags, {}, metrics))
        except MlflowException:
            if store.get(run_id).deleted:
                return False
            raise
        self._tries, self._batches, self._best = tries, self._batches + 1, best
        for run in candidate_runs(record, start):
            log_candidate(store, self._entry, run)
        return True
