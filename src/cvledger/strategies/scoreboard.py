"""A search under way: the fits that a strategy has asked for, and their results."""

import random
import time
from collections.abc import Iterator, Sequence
from math import inf

import numpy as np

from cvledger.core.predictions import OutOfFold, Output, Rows
from cvledger.engine.candidates import Candidate
from cvledger.engine.collector import Fits, Progress
from cvledger.engine.evaluator import Evaluator, SearchResult
from cvledger.engine.planning import StepChain, make_chains
from cvledger.inference.correction import pool_scores
from cvledger.metrics.metric import Metric
from cvledger.metrics.threshold import Rule

BEHIND, OUT_OF_TIME = "behind the leader", "at the time limit"


class Scoreboard:
    """Candidates and folds are numbered from 0, and passed as arrays of those numbers.

    `rule` chooses each candidate's threshold. With `insist`, one that has no output for it fails.
    `most` is how many candidates there may be, and `seconds` is the time limit, from now.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        metric: Metric,
        rows: Rows,
        *,
        most: int,
        rule: Rule | None = None,
        insist: bool = False,
        seconds: float | None = None,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> None:
        self.metric, self.rows, self.most = metric, rows, most
        self.rule = rule if metric.needs == "label" else None
        self.fold_sizes = np.array([len(held) for _, held in evaluator.splits])
        self.folds = np.arange(len(self.fold_sizes))
        self._reads: tuple[Output, ...] = (*self.rule.reads, "label") if self.rule else metric.reads
        self._needs = [metric.reads, *([rule.reads] if rule and insist else [])]
        self._evaluator, self._seed, self._total = evaluator, seed, most * len(self.folds)
        self._progress = progress or (lambda done, total: None)
        self._deadline = inf if seconds is None else time.monotonic() + seconds
        self._chains: list[StepChain] = []
        self._fits = Fits(evaluator.splits, 0)
        self._behind: set[int] = set()
        self._winner_found = False

    @property
    def candidates(self) -> np.ndarray:
        return np.arange(len(self._chains))

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    @property
    def has_winner(self) -> bool:
        """Whether some candidate has a score on all folds."""
        if not self._winner_found:
            whole = np.flatnonzero(self._fits.finished.all(axis=1))
            self._winner_found = any(np.isfinite(self.score(number)) for number in whole[::-1])
        return self._winner_found

    def add(self, candidates: Sequence[Candidate]) -> np.ndarray:
        """Enter candidates, and return their numbers."""
        start = len(self._chains)
        self._chains += make_chains(candidates)
        if len(self._chains) > len(self._fits):  # Doubling keeps the copying in proportion.
            grown = Fits(self._evaluator.splits, max(len(self._chains), 2 * start))
            grown.include(self._fits, np.arange(len(self._fits)))
            self._fits = grown
        return self.candidates[start:]

    def fit(self, numbers: np.ndarray, folds: np.ndarray, *, timed: bool = True) -> None:
        """Make those of these fits that are still missing. If `timed`, as many as time allows."""
        numbers = numbers[~self._fits.finished[np.ix_(numbers, folds)].all(axis=1)]
        timed = timed and self._deadline < inf
        before = 0

        def report(done: int, _: int) -> None:
            self._progress(before + done, self._total)

        for batch in self._batches(numbers) if timed else [numbers] * bool(len(numbers)):
            before = self._fits.done
            wanted = np.isin(self.folds, folds) & ~self._fits.finished[batch]
            chains = [self._chains[number] for number in batch]
            found = self._evaluator.fit(chains, wanted, report, self._deadline if timed else inf)
            if len(batch) == len(self._fits) and not before and not timed:
                self._fits = found
            else:
                self._fits.include(found, batch)

    def _batches(self, numbers: np.ndarray) -> Iterator[np.ndarray]:
        """Yield a few candidates at a time, so that the time limit leaves few unfinished.

        They come in random order, since the start of a grid is one corner of one family. Those
        that one fit serves stay together.
        """
        sharing: dict[object, list[int]] = {}
        for number in numbers.tolist():
            chain = self._chains[number]
            key = chain.keys[:-1], chain.steps[-1].size_group or number
            sharing.setdefault(key, []).append(number)
        groups, size = list(sharing.values()), 1
        random.Random(self._seed).shuffle(groups)
        while groups and not self.out_of_time:
            start, fitted = time.monotonic(), self._fits.done - self._fits.reused
            yield np.sort(np.concatenate(groups[:size]))
            groups, now = groups[size:], time.monotonic()
            if self._fits.done - self._fits.reused > fitted:  # The cache says nothing of the pace.
                affordable = (self._deadline - now) / 2 / max(now - start, 1e-6) * size
                size = max(1, min(2 * size, int(affordable)))

    def stop(self, numbers: np.ndarray) -> None:
        """Note that these candidates get no more folds because they are behind."""
        self._behind.update(numbers.tolist())

    def working(self, numbers: np.ndarray) -> np.ndarray:
        """Return those of these candidates that have begun, and have not failed."""
        has, fine = self._fits.predictions().has, np.ones(len(numbers), dtype=bool)
        for kinds in self._needs:
            fine &= np.any([has[kind][numbers] for kind in kinds if kind in has], axis=0)
        return numbers[fine]

    def predictions(self, numbers: np.ndarray, folds: np.ndarray) -> OutOfFold:
        """Return what these working candidates predicted on these folds."""
        tries, _ = self._fits.predictions().take(numbers).read(self._reads)
        slots = np.isin(tries.fold, folds)
        return OutOfFold(tries.row[slots], tries.fold[slots], tries.values[:, slots])

    def score(self, number: int) -> float:
        """Return a candidate's score on the folds that it has, or NaN if it has failed."""
        if not len(working := self.working(np.array([number]))):
            return np.nan
        tries = self.predictions(working, self.folds[self._fits.finished[number]])
        with np.errstate(all="ignore"):
            return float(pool_scores(self.metric, self.rows, [tries], on=0, rule=self.rule)[0][0])

    def finish(self) -> tuple[SearchResult, list[int], list[str | None]]:
        """Return the result, the candidates that it has, and for each why it was stopped, if so.

        If time ran out before any candidate had all its folds, the most promising gets them now.
        """
        finished = self._fits.finished[: len(self._chains)]
        if finished.all():
            numbers = self.candidates
        else:
            for number in [] if self.has_winner else self._by_promise():
                self.fit(np.array([number]), self.folds, timed=False)
                if self.has_winner:
                    break
            numbers = np.array([n for n in self.candidates if self._was_tried(n)], dtype=int)
        fits = self._fits if len(numbers) == len(self._fits) else self._fits.take(numbers)
        self._progress(fits.done, fits.done)
        result, total = self._evaluator.score(fits), len(self.folds)
        stopped = [
            f"after {done:,} of {total:,} folds, {BEHIND if n in self._behind else OUT_OF_TIME}"
            if done < total and not error
            else None
            for n, done, error in zip(numbers, fits.finished.sum(1), result.errors, strict=True)
        ]
        return result, numbers.tolist(), stopped

    def _by_promise(self) -> list[int]:
        """Order the candidates that may yet win: by their score on the folds that they share."""
        finished = self._fits.finished[: len(self._chains)]
        begun = self.working(self.candidates).tolist()
        leading = np.array([n for n in begun if n not in self._behind], dtype=int)
        if len(leading) and len(shared := self.folds[finished[leading].all(axis=0)]):
            tries = self.predictions(leading, shared)
            with np.errstate(all="ignore"):
                [scores] = pool_scores(self.metric, self.rows, [tries], on=0, rule=self.rule)
            leading = leading[np.argsort(-scores, kind="stable")]
        waiting = np.flatnonzero(~finished.any(axis=1)).tolist()
        return list(dict.fromkeys([*leading.tolist(), *begun, *waiting]))

    def _was_tried(self, number: int) -> bool:
        """One that time stopped before it had any score has had no chance to win."""
        finished = self._fits.finished[number]
        if finished.all() or number in self._behind or not finished.any():
            return bool(finished.any())
        return not len(self.working(np.array([number]))) or bool(np.isfinite(self.score(number)))
