"""The rule of looks. Every door goes through it, and nothing else scores on the test rows.

A look is in the ledger before it is scored. Its score is shown for a model only if that model's
predictions on the look's rows are the stored ones.
"""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from cvledger.core.console import counted, warn
from cvledger.core.digest import digest
from cvledger.core.errors import UserError
from cvledger.core.predictions import Outputs, finest
from cvledger.data.identity.keys import RowKeys
from cvledger.data.table import Table, table_digest
from cvledger.ledger.files import Look, write_files
from cvledger.ledger.history import History
from cvledger.ledger.identity import rounded, same_output, scale_of, sketch
from cvledger.ledger.mlflow.runs import look_run
from cvledger.ledger.mlflow.store import Store
from cvledger.ledger.mlflow.writing import annotate, enter
from cvledger.ledger.origin import now
from cvledger.ledger.records import LookRecord, Origin
from cvledger.ledger.remote import Unreachable
from cvledger.metrics.metric import Metric

MIN_ROWS = 20


class Refused(UserError):
    """The rule allows no such look. Nothing was spent."""


@dataclass(frozen=True)
class Model:
    """A try, refitted on the training rows whose digest is `data`."""

    tried: str
    name: str
    search: str
    data: str
    threshold: float | None
    against: str = ""  # the digest of a champion that its look is to cover too


@dataclass(frozen=True)
class Match:
    """What the ledger has on one model. Without a `look`, `key` is the one that it would get."""

    key: str
    look: Look | None = None
    same_model: Look | None = None  # a look at it under another threshold
    lost: bool = False


@dataclass(frozen=True)
class Committed:
    """The looks that the repository knows of: approvals' keys, and metrics.json's count."""

    keys: set[str] = field(default_factory=set)
    count: int = 0
    last: str | None = None  # the look behind the committed test score

    def missing(self, on_record: set[str]) -> int:
        return max(len(self.keys - on_record), self.count - len(on_record), 0)


def enough(rows: np.ndarray) -> np.ndarray:
    """Return the mask of rows, or all False if they are too few for a score."""
    return rows & (rows.sum() >= min(MIN_ROWS, len(rows)))


def score_of(look: Look, metric: Metric) -> float | None:
    """Return a look's score, or None where its rows or its outputs cannot give one."""
    if (output := output_for(look, metric)) is None:
        return None
    score = metric(look.rows.y, output, look.rows.weight)
    return float(f"{score:.12g}") if np.isfinite(score) else None


def output_for(look: Look, metric: Metric) -> np.ndarray | None:
    return next((look.outputs[kind] for kind in metric.reads if kind in look.outputs), None)


class TestRows:
    """Today's test rows, and how they have been used. `metric` ranks the candidates."""

    def __init__(
        self, history: History, test: Table, metric: Metric, budget: int, committed: Committed
    ) -> None:
        self.history, self.table, self.budget = history, test, budget
        self._ranked_by_labels = "label" in metric.reads
        self._committed, self._digest = committed, table_digest(test)
        self._scale = scale_of(history.scope.rows)
        self._test_row = np.full(len(history.scope.keys) + 1, -1)  # The last serves position -1.
        self._test_row[test.position] = np.arange(len(test))

    @property
    def missing(self) -> int:
        return self._committed.missing(self.history.every_look)

    @property
    def looked_at(self) -> bool:
        return bool(self._looks(decisions=True).any())

    def tuned(self) -> np.ndarray:
        return self._with_copies(self.history.tuned_on())

    def _looks(self, *, decisions: bool) -> np.ndarray:
        """Return each row's looks. Those at a new threshold count for any score of labels."""
        decisions = decisions or self._ranked_by_labels
        return self._with_copies(self.history.looks_at(decisions=decisions))

    def _with_copies(self, use: np.ndarray) -> np.ndarray:
        """Return each test row's use. A copy of a used row is no fresher than that row."""
        return (
            pd.Series(use[self.table.position])
            .groupby(self.table.copies)
            .transform("max")
            .to_numpy()
        )

    def key_of(self, model: Model) -> str:
        threshold = None if model.threshold is None else f"{model.threshold:.5g}"
        return digest(model.tried, model.data, threshold, self._digest)

    def match(self, model: Model, outputs: Outputs) -> Match:
        """Find the looks whose stored predictions are these. `outputs` has all test rows."""
        kind = finest(outputs)
        full = other = None
        for look, at in self.stored_looks():
            if kind in look.outputs and same_output(
                outputs[kind][at], look.outputs[kind], self._scale
            ):
                if same_output(outputs["label"][at], look.outputs["label"], self._scale):
                    full = look
                else:
                    other = other or look
        if full:
            return Match(full.record.key, full)
        key = self.key_of(model)
        if past := next((past for past in self.history.looks if past.entry.key == key), None):
            if not self.history.look_files(past):
                return Match(key, lost=True)
            key = digest(key, rounded(sketch(outputs, self._scale)))  # One try, but another fit.
        return Match(key, same_model=other)

    def stored_looks(self) -> Iterator[tuple[Look, np.ndarray]]:
        """Yield the looks whose rows are all test rows today, as they were, with their places."""
        test = self.table
        for past in self.history.looks:
            if not (files := self.history.look_files(past)):
                continue
            look = files.look
            at = self._test_row[self.history.position_of(look)]
            weight = None if test.weight is None else test.weight[at]
            same = np.array_equal(test.y[at], look.rows.y)
            if (at >= 0).all() and same and np.array_equal(weight, look.rows.weight):  # type: ignore[arg-type]
                yield look, at

    def rows_of(self, look: Look | None) -> np.ndarray:
        """Mark the test rows that one of the `stored_looks` used."""
        used = np.zeros(len(self.table), dtype=bool)
        if look:
            used[self._test_row[self.history.position_of(look)]] = True
        return used

    def compared_with(self, champion: str) -> np.ndarray:
        """Mark the test rows on which another model's look has covered this champion."""
        used = np.zeros(len(self.table), dtype=bool)
        for look, at in self.stored_looks():
            used[at] |= look.record.against == champion and not look.record.threshold_of
        return used

    def unchanged_since(self, look: Look) -> bool:
        """Tell whether no cell of the test set has changed. Format 1 did not say."""
        return look.record.test in ("", self._digest)

    def usable(self, match: Match) -> np.ndarray:
        """Return a mask of the rows for a new look, all False if it would tell nothing new."""
        free = ~self.tuned() & (self._looks(decisions=bool(match.same_model)) < self.budget)
        if seen := match.look or match.same_model:
            used = self.rows_of(seen)
            if match.same_model:
                return enough(free & used)
            if (free & ~used).sum() < MIN_ROWS:
                return np.zeros_like(free)
        return enough(free)

    def _is_repeat(self, match: Match) -> bool:
        return match.lost or bool(match.look and not self.usable(match).any())

    def check(self, match: Match) -> np.ndarray:
        """Return the rows for a new look, none if it is a repeat, or raise Refused."""
        usable = self.usable(match)
        if self._is_repeat(match):
            return np.zeros_like(usable)
        known = self.history.every_look
        restores = match.key in {*self._committed.keys, self._committed.last}
        if missing := self._committed.missing(known | {match.key} if restores else known):
            raise Refused(
                f"The repository's history has {counted(missing, 'look')} that the ledger at "
                f"{self.history.store.address} lacks, so the budget is unknown. Use the team's "
                "ledger, or bring it in with `cvledger sync` or `cvledger audit --import-from`. If "
                "it is lost for good, remove its approvals from looks.yaml, delete "
                "reports/metrics.json, and commit."
            )
        if not usable.any():
            raise Refused(self._why_refused(decisions=bool(match.same_model)))
        return usable

    def announce(self, match: Match, usable: np.ndarray) -> str:
        """Say which look of how many the next one is."""
        number = self._looks(decisions=bool(match.same_model))[usable].max() + 1
        text = f"This is look {number} of {self.budget} at {counted(usable.sum(), 'test row')}"
        return f"{text}, for the decision's metric alone." if match.same_model else f"{text}."

    def take(
        self,
        model: Model,
        outputs: Outputs,
        reason: str,
        *,
        origin: Origin,
        experiment: str,
        before: Callable[[str], None],
    ) -> Match:
        """Spend a look, unless it is a repeat.

        `before` is told which look of how many this is, and may raise to prevent it. A ledger that
        is shared through a DVC remote is synced before a new look and after it.
        """
        history = self.history
        with history.store.lock("looks"):
            history.refresh()
            match = self.match(model, outputs)
            if not self._is_repeat(match) and self._sync_before():
                history.refresh()
                match = self.match(model, outputs)
            if (usable := self.check(match)).any():
                before(self.announce(match, usable))
                key = match.key
                if match.look:  # The same model, and a test set that has grown.
                    key = digest(key, self._digest, usable)
                record = LookRecord(
                    **history.scope.header(),
                    **{
                        name: getattr(model, name)
                        for name in ("tried", "name", "search", "against")
                    },
                    key=key,
                    origin=origin.model_copy(update={"time": now()}),
                    reason=reason,
                    threshold=model.threshold,
                    test=self._digest,
                    threshold_of=match.same_model.record.key if match.same_model else "",
                )
                kept = {kind: values[usable] for kind, values in outputs.items()}
                rows = self.table.take(usable)
                enter_look(history.store, record, history.scope.keys, rows, kept, experiment)
                self._share()
                match = self.match(model, outputs)
        return match

    def publish(self, look: Look, metrics: list[Metric]) -> None:
        """Put a look's scores on its run. The first of `metrics` ranks the candidates."""
        entry = next(past.entry for past in self.history.looks if past.entry.key == look.record.key)
        figures = {f"test_{metric.name}": score_of(look, metric) for metric in metrics}
        figures |= {"test": figures[f"test_{metrics[0].name}"], "test_rows": len(look.position)}
        if annotate(self.history.store, entry, figures):
            self._share()

    def _sync_before(self) -> bool:
        try:
            return self.history.store.sync()
        except Unreachable as error:
            raise Refused(
                f"{error} The team's use of the test rows is unknown, so no look was spent. If "
                "nobody else works on these rows, set tracking.sync to false."
            ) from None

    def _share(self) -> None:
        """Send what has just been entered to the team, and read the ledger again."""
        received = True
        try:
            received = self.history.store.sync()
        except Unreachable as error:
            warn(f"{error} The look is in this ledger. Run `cvledger sync` to tell the team.")
        self.history.refresh(*([] if received else ["look"]))

    def _why_refused(self, *, decisions: bool) -> str:
        if any(past.overlap is None for past in self.history.searches):
            return (
                "The stored rows of an earlier search are missing or damaged, so it may have "
                "tuned on any test row. Restore its files in the ledger from a backup."
            )
        tuned = self.tuned()
        spent = ~tuned & (self._looks(decisions=decisions) >= self.budget)
        causes, ways = [], ["collect new rows, which bring a fresh budget"]
        if tuned.any():
            causes.append(f"{tuned.sum():,} were tuned on by earlier searches")
            ways.append("return to the earlier split, if no search has tuned on its test rows")
        if spent.any():
            causes.append(f"{spent.sum():,} have had their {counted(self.budget, 'look')}")
            ways.append("raise test.budget, which widens the interval")
        left = int((~tuned & ~spent).sum())
        rest = (
            f"The other {left} are fewer than the {MIN_ROWS} that a score needs. " if left else ""
        )
        return (
            f"Of the {len(tuned):,} test rows, {' and '.join(causes)}. {rest}"
            f"Ways forward: {'; or '.join(ways)}."
        )


def enter_look(
    store: Store, record: LookRecord, keys: RowKeys, rows: Table, outputs: Outputs, experiment: str
) -> None:
    record.rows = digest(keys.digest, rows.position, rows.y)
    with tempfile.TemporaryDirectory() as scratch:
        files = write_files(Path(scratch), record, keys, rows.position, rows.rows, outputs)
        enter(store, look_run(files), experiment)
