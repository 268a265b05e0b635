"""Every try on these rows, in order of time, and those among them that the correction runs over."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from cvledger.core.digest import digest
from cvledger.core.evaluation import CandidateRecord
from cvledger.core.leaks import Leak
from cvledger.core.predictions import OutOfFold, Output, Predictions, Rows
from cvledger.inference.correction import TIE
from cvledger.inference.replay import Replay
from cvledger.ledger.files import Damaged
from cvledger.ledger.history import History, Overlap, Past
from cvledger.ledger.mlflow.runs import Entry
from cvledger.ledger.records import SearchRecord
from cvledger.metrics.metric import Metric
from cvledger.metrics.threshold import Rule

LEADING_COVERAGE = 0.9
"""A try leads only if it predicted this share of the rows: a score on fewer is not comparable."""

LOST = "their stored predictions are missing or damaged"
OTHER_RULES = "their folds did not obey these group and time rules"
OTHER_ROWS = "they predicted none of these rows with these labels"
NO_OUTPUT = "they lack the output that this metric needs"


@dataclass(eq=False)
class PoolTry:
    """A try, as the search that first made it has it. `record` is None where that is lost."""

    key: str
    search: Entry
    record: SearchRecord | None = None
    batch: int = 0
    index: int = 0  # among the batch's candidates
    left_out: str | None = LOST  # why it is outside the correction
    coverage: float = 0.0  # the share of the validation rows that it predicted
    leaks: list[Leak] = field(default_factory=list)
    discarded: str | None = None  # the reason given
    repeat: "PoolTry | None" = None  # a later one that can be rebuilt, where this one cannot

    @property
    def to_rebuild(self) -> "PoolTry":
        """The try as the search has it whose settings serve to fit it again."""
        return self.repeat or self

    @property
    def candidate(self) -> CandidateRecord:
        if self.record is None:
            return CandidateRecord(family="", name="(its record is lost)", key=self.key)
        return self.record.candidates[self.index]


@dataclass
class Pool:
    """`members` are the tries in the correction, numbered as a `Replay` of `blocks` has them."""

    metric: Metric
    rule: Rule | None  # set where the metric is scored at a chosen threshold
    rows: Rows
    searches: list[Entry] = field(default_factory=list)
    tries: dict[str, PoolTry] = field(default_factory=dict)  # all of them, by key
    blocks: list[OutOfFold] = field(default_factory=list)
    members: list[PoolTry] = field(default_factory=list)
    places: dict[str, tuple[int, int]] = field(default_factory=dict)  # block and try, by key
    _replays: dict[str, Replay] = field(default_factory=dict)

    @property
    def left_out(self) -> Counter[str]:
        """The number of tries outside the correction, by reason."""
        return Counter(tried.left_out for tried in self.tries.values() if tried.left_out)

    def replay(self, key: str) -> tuple[Replay, int]:
        """Return the pool's replay on one try's validation rows, and that try's number in it."""
        block = self.places[key][0]
        if (rows := digest(np.unique(self.blocks[block].row))) not in self._replays:
            self._replays[rows] = Replay(
                self.metric, self.rows, self.blocks, on=block, rule=self.rule
            )
        return self._replays[rows], self._replays[rows].number(self.places[key])

    def scores(self) -> np.ndarray:
        """Return each member's score, on the rows of the try that predicted the most."""
        if not self.members:
            return np.empty(0)
        return self.replay(max(self.members, key=lambda tried: tried.coverage).key)[0].scores

    def is_ranked(self, key: str) -> bool:
        """Tell whether a try has a score to compare. A stopped one counts only as a chance."""
        return key in self.places and not self.tries[key].candidate.stopped

    def contenders(self, *, with_leaks: bool = True) -> np.ndarray:
        """Return the numbers of the members that may lead."""
        free = [n for n, tried in enumerate(self.members) if tried.discarded is None]
        free = [n for n in free if not self.members[n].candidate.stopped]
        free = [n for n in free if with_leaks or not self.members[n].leaks]
        widest = max((self.members[n].coverage for n in free), default=0.0)
        enough = LEADING_COVERAGE * widest
        return np.array([n for n in free if self.members[n].coverage >= enough], dtype=int)

    def leader(self, *, with_leaks: bool = True) -> PoolTry | None:
        number = first_best(self.scores(), self.contenders(with_leaks=with_leaks))
        return None if number is None else self.members[number]

    def rank(self, key: str) -> int:
        """Return a member's place among the contenders, from 1."""
        replay, number = self.replay(key)
        lead = replay.scores[self.contenders()] - replay.scores[number]
        return 1 + int((lead > TIE * abs(replay.scores[number])).sum())


def first_best(scores: np.ndarray, among: np.ndarray) -> int | None:
    """Return the earliest try `among` these with the best score, if any has a score."""
    among = among[np.isfinite(scores[among])]
    return int(among[scores[among].argmax()]) if len(among) else None


def gather_pool(
    history: History,
    metric: Metric,
    rule: Rule | None,
    validation_rows: np.ndarray,
    accepted: Collection[str] = (),
) -> Pool:
    """Collect each try once, in the batch that first made it. `accepted` names checked leaks."""
    pool = Pool(metric, rule, history.scope.rows)
    searches = [past for past in history.searches if not past.overlap or past.overlap.shared]
    pool.searches = [past.entry for past in searches]
    reader = _Reader(history, pool, validation_rows)
    batches = [(past, *batch) for past in searches for batch in history.batches(past)]
    # The workspace's copy of a repeated search stands where the ledger's first one does.
    batches.sort(key=lambda item: item[2].origin.time if item[1] else item[0].entry.time)
    for past, number, record in batches:
        new = {}
        for index, candidate in enumerate(record.candidates):
            if candidate.error:
                continue
            key = candidate.key
            first = PoolTry(key, past.entry, record, number, index)
            tried = pool.tries.setdefault(key, first)
            if tried.candidate.obstacle and not candidate.obstacle:
                tried.repeat = first
            # The latest evidence holds: a leaky column that a try never used may since have gone.
            tried.leaks = [leak for leak in record.leaks_of(candidate) if leak.name not in accepted]
            if tried.left_out and (key not in new or index == record.winner):
                new[key] = index
        reader.add(past, number, record, new)
    for entry in pool.searches:
        for key in filter(None, entry.tries):
            pool.tries.setdefault(key, PoolTry(key, entry))
    for key, reason in history.discarded.items():
        if key in pool.tries:
            pool.tries[key].discarded = reason
    return pool


class _Reader:
    """Brings each batch's predictions onto today's rows and classes."""

    def __init__(self, history: History, pool: Pool, validation_rows: np.ndarray) -> None:
        self._history, self._pool = history, pool
        self._validated = np.zeros(len(history.scope.position), dtype=bool)
        self._validated[validation_rows] = True
        self._reads = pool.rule.reads if pool.rule else pool.metric.reads
        own = history.own
        self._own = own.predictions(0, self._reads) if own else None
        self._own_index = {key: at for at, key in enumerate(own.search.tries)} if own else {}
        if own:
            self._own_index[own.search.best.key] = own.search.winner

    def add(self, past: Past, number: int, record: SearchRecord, new: dict[str, int]) -> None:
        """Add the `new` tries of a batch, given with their places in it."""
        blocks = None if record.one_by_one else len(self._pool.blocks)
        found: Predictions | str | None = None
        keys = (
            list(new) if record.one_by_one else sorted(new, key=lambda k: k not in self._own_index)
        )
        # A try that the workspace's search repeats needs no file, and covers all of today's rows.
        for is_ours, run in groupby(keys, self._own_index.__contains__):
            if is_ours:
                assert self._own is not None
                self._add(self._own, {key: self._own_index[key] for key in run}, blocks)
                continue
            found = found or self._on_todays_rows(past, number, record)
            if isinstance(found, str):
                self._leave_out(list(run), found)
            else:
                self._add(found, {key: new[key] for key in run}, blocks)

    def _leave_out(self, keys: Collection[str], reason: str) -> None:
        for key in keys:
            self._pool.tries[key].left_out = reason

    def _add(
        self, predictions: Predictions, tries: dict[str, int], first_block: int | None
    ) -> None:
        """The tries were chosen with those from `first_block` on, or else one by one."""
        pool = self._pool
        whole, has = predictions.read(self._reads)
        self._leave_out([key for key, index in tries.items() if not has[index]], NO_OUTPUT)
        usable = {key: index for key, index in tries.items() if has[index]}
        together = [{key: at} for key, at in usable.items()] if first_block is None else [usable]
        for group, kept in (found for part in together for found in _by_folds(predictions, part)):
            covered = self._validated[np.unique(whole.row[kept])].sum()
            if covered < 2:
                self._leave_out(group, OTHER_ROWS)
                continue
            chosen = list(group.values())
            values = whole.values if chosen == list(range(len(has))) else whole.values[chosen]
            values = values if kept.all() else values[:, kept]
            for at, key in enumerate(group):
                tried = pool.tries[key]
                tried.left_out, tried.coverage = None, covered / self._validated.sum()
                pool.places[key] = len(pool.blocks), at
                pool.members.append(tried)
            share = 1.0 if kept.all() else kept.sum() / np.isin(whole.row, whole.row[kept]).sum()
            joined = first_block is not None and len(pool.blocks) > first_block
            pool.blocks.append(OutOfFold(whole.row[kept], whole.fold[kept], values, joined, share))

    def _on_todays_rows(self, past: Past, number: int, record: SearchRecord) -> Predictions | str:
        if past.overlap is None:
            return LOST
        if record.rules != self._history.scope.rules:
            return OTHER_RULES
        if (past.overlap.index < 0).all():
            return OTHER_ROWS
        try:
            found = self._history.files(past).predictions(number, self._reads)
        except Damaged:
            return LOST
        return on_todays_rows(found, past.overlap)


def _by_folds(
    predictions: Predictions, tries: dict[str, int]
) -> Iterator[tuple[dict[str, int], np.ndarray]]:
    """Group the tries that ran on the same folds, each group with a mask of its slots."""
    groups: dict[bytes, dict[str, int]] = {}
    for key, index in tries.items():
        groups.setdefault(predictions.scored[index].tobytes(), {})[key] = index
    for folds, group in sorted(groups.items(), key=lambda item: -sum(item[0])):
        yield group, np.frombuffer(folds, bool)[predictions.fold]


def on_todays_rows(found: Predictions, overlap: Overlap) -> Predictions:
    """Keep the slots whose row is a training row today, with the same label."""
    row = overlap.index[found.row]
    kept = slice(None) if (row >= 0).all() else row >= 0
    outputs = {
        kind: _recode(kind, values[:, kept], overlap.classes)
        for kind, values in found.outputs.items()
    }
    return replace(found, row=row[kept], fold=found.fold[kept], outputs=outputs)


def _recode(kind: Output, values: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    if classes is None or (classes == np.arange(len(classes))).all():
        return values
    if kind == "label":
        return classes[values.astype(int)].astype(values.dtype)
    if values.ndim == 3:
        return values[..., np.argsort(classes)]
    return -values if kind == "score" else 1 - values
