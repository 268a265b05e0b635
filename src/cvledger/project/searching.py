"""From a search's results to its record: the steps that the pipeline and `Project` share."""

import platform
from functools import cached_property
from pathlib import Path

from cvledger.config.schema import Config
from cvledger.core import layout
from cvledger.core.evaluation import Evaluation
from cvledger.core.leaks import Leak
from cvledger.data.identity.keys import RowKeys
from cvledger.data.splitting.findings import find_leaks
from cvledger.data.table import Table, table_digest
from cvledger.engine.cache import FitCache
from cvledger.engine.traits import runs_own_code
from cvledger.ledger.history import History
from cvledger.ledger.mlflow.store import Store
from cvledger.ledger.origin import now
from cvledger.ledger.records import Origin, SearchRecord
from cvledger.ledger.scope import Scope
from cvledger.ledger.searches import SearchWriter, check_test_rows_are_spared
from cvledger.model.leaks import LeakCheck
from cvledger.model.tuning import Tuned, Tuning


def fit_cache(config: Config, root: Path = Path()) -> FitCache | None:
    gb = config.compute.cache_gb
    return FitCache(layout.home(root) / layout.LOCAL / "fits", gb=gb) if gb else None


def history_for(
    store: Store, config: Config, train: Table, keys: RowKeys, origin: Origin
) -> History:
    scope = Scope.of_table(train, keys, config.cv.gap, origin.project, config.data.path)
    return History(store, scope)


class Searching:
    """Searches on the training rows of `tuning`. Make it before the first fit."""

    def __init__(
        self, history: History, tuning: Tuning, origin: Origin, versions: dict[str, str]
    ) -> None:
        config = tuning.config
        if not config.search.tune_on_test_rows:
            check_test_rows_are_spared(history)
        self.writer = SearchWriter(history, config.tracking.experiment)
        self._history, self._train, self._origin = history, tuning.train, origin
        self._versions = {"python": platform.python_version(), **versions}
        self._leak_check = LeakCheck(tuning.train, tuning.folds.splits)

    @cached_property
    def data(self) -> str:
        return table_digest(self._train)

    @cached_property
    def leaks(self) -> list[Leak]:
        return find_leaks(self._train)

    def discarded_names(self) -> set[str]:
        """A try's key is known only once it is whole, so a race must go by its name."""
        history, discarded = self._history, self._history.discarded
        return {
            candidate.name
            for past in (history.searches if discarded else ())
            for _, record in history.batches(past)
            for candidate in record.candidates
            if candidate.key in discarded
        }

    def describe(
        self,
        tuned: Tuned,
        *,
        engineered: bool = False,
        source: str | None = None,
        obeys_rules: bool = True,
    ) -> tuple[SearchRecord, Evaluation]:
        """Identify the tries, check them for leaks, and pick a winner that is not discarded."""
        tuning = tuned.tuning
        evaluation = self.writer.identify(tuned.evaluation())
        evaluation.obeys_rules = obeys_rules
        if discarded := self._history.discarded:
            barred = [candidate.key in discarded for candidate in evaluation.candidates]
            evaluation.winner = tuning.choose(tuned.result, tuned.thresholds, barred)
        # A library's estimator learns from its fold alone, so only the features can leak to it.
        made = evaluation.predictions
        for number, candidate in enumerate(tuning.plan.candidates):
            outside = engineered or candidate.base is None
            unknown = outside or runs_own_code([candidate.base, candidate.params])
            if unknown and not (record := evaluation.candidates[number]).error:
                slots, outputs = made.slots_of(number)
                record.leak = self._leak_check(made.row[slots], outputs)
        columns = tuning.train.X.columns
        origin = self._origin.model_copy(update={"time": now()})
        origin.source = origin.source if source is None else source
        unsaid: dict = {"compute": True, "tracking": True, "data": {"source"}}
        if origin.source:  # Each call from Python stores this, so it must stay small.
            unsaid |= {"model": True, "data": {"source", "columns"}}
        record_of_batch = self.writer.describe(
            evaluation,
            origin=origin,
            data=self.data,
            leaks=[leak for leak in self.leaks if leak.kind != "feature" or leak.name in columns],
            config=tuning.config.model_dump(mode="json", exclude=unsaid),
            versions=self._versions,
        )
        return record_of_batch, evaluation
