"""A pool of tries under one set of bootstrap draws. All estimates are read from this."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce
from math import inf, isfinite

import numpy as np

from cvledger.core.errors import UserError
from cvledger.core.predictions import OutOfFold, Rows
from cvledger.inference import partial, units
from cvledger.inference.block import Block, merge_blocks
from cvledger.inference.cuts import Merit, merit_of, rescore_cuts
from cvledger.inference.inheritance import rerun_tuning
from cvledger.inference.intervals import Evidence
from cvledger.inference.rescoring import Rescored, rescore
from cvledger.metrics.kernels import Counted, Smooth
from cvledger.metrics.metric import Metric, get_metric
from cvledger.metrics.threshold import Rule

MOST_BUNDLES, FINE_BUNDLES = 1000, 100
MOST_DRAWS, FEWEST_DRAWS = 1000, 250
CALLS = 2000
"""Calls of a scorer that is not vectorised: shared among the tries, from 10 to 30 each."""


class Replay:
    """Scores on the rows in `index`: `scores` (tries,), `inside` and `outside` (tries, draws).

    Tries are numbered through all blocks. The draws depend on block `on` and the seed alone. A
    score that is undefined, for a failed try or in a draw that lacks a class, is NaN. Each try is
    scored on the rows that it has, and `coverage` (tries,) is their share of all rows' weight,
    times its block's `share`.
    """

    def __init__(
        self,
        metric: Metric,
        rows: Rows,
        pool: Sequence[OutOfFold],
        *,
        on: int,
        rule: Rule | None = None,
        seed: int = 0,
        index: np.ndarray | None = None,
    ) -> None:
        self.metric, self._rows, self._pool, self._on, self._seed = metric, rows, pool, on, seed
        index = pool[on].row if index is None else index
        self.blocks, self._merged = merge_blocks(metric, rows, pool, index, rule)
        self.starts = np.cumsum([0, *map(len, self.blocks)])
        self._home = self.blocks[on]
        self._index = np.unique(self._home.row)
        if not len(self._index):
            raise UserError("data.weight is 0 on every row to be scored. Give some a weight.")
        tries = int(self.starts[-1])
        with np.errstate(all="ignore"):
            self._unit = self._units()
            self.draws = units.draw(
                self._unit,
                self._index,
                len(rows.y),
                bundles=MOST_BUNDLES if metric.vectorised else min(30, max(10, CALLS // tries)),
                draws=min(MOST_DRAWS, max(FEWEST_DRAWS, 500_000 // tries)),
                seed=seed,
            )
            self._plain = Rescored.undefined(tries, self.draws.inside.shape[1])
            self.coverage, whole = np.zeros(tries), self._mass(self._home).sum()
            for block, numbers in self._merged:
                self._rescore(block, self._plain, numbers)
                self.coverage[numbers] = self._mass(block).sum() / whole
        self._share = np.repeat([tries.share for tries in pool], np.diff(self.starts))
        self.coverage *= self._share
        self.scores, self.small_fold_bias = self._plain.scores, self._plain.bias
        self.inside, self.outside = self._plain.inside, self._plain.outside
        failed = ~np.isfinite(self.scores)
        self.scores[failed] = self.inside[failed] = self.outside[failed] = np.nan
        joined = [tries.with_previous for tries in pool]
        # How many tries had a known score when each try was chosen.
        known = np.maximum.accumulate(np.where(joined, 0, self.starts[:-1]))
        self.known = known.repeat(np.diff(self.starts))

    @cached_property
    def completed(self) -> Rescored:
        """The tries as if each covered all rows, so that they can be ranked together."""
        scored = np.isfinite(self.scores)
        whole = np.flatnonzero(scored & (self.coverage == 1))
        if len(whole) in (0, scored.sum()):
            return self._plain
        tries = self._plain[np.arange(len(scored))]
        for block, numbers in self._merged:
            numbers = numbers[scored[numbers] & (self.coverage[numbers] < 1)]
            if len(numbers):
                donors = partial.choose_donors(self._plain, numbers, whole, self.known)
                with np.errstate(all="ignore"):
                    there, shares = self._on_slots_of(block, donors), self._shares(block, numbers)
                tries[numbers] = partial.completed(tries[numbers], tries[donors], there, shares)
        return tries

    @cached_property
    def rerun(self) -> Rescored:
        """The `completed` tries, each built on the draw's own best where it built on the best."""
        if not self.known.any():
            return self.completed
        return rerun_tuning(self.completed, self.known, self._by_row().completed.inside)

    def _by_row(self) -> "Replay":
        """A replay that is fine enough to tell which tries are alike.

        A few groups or blocks of time are too coarse, and so are the few calls of an own scorer.
        Single rows are drawn instead, and a built-in metric stands in for that scorer.
        """
        if self.draws.size >= min(FINE_BUNDLES, len(self._index)):
            return self
        metric, rule = self.metric, self._home.rule
        if rule or not metric.vectorised:
            labels = metric.needs == "label" and not rule
            name = "balanced_accuracy" if labels else "roc_auc_ovr"
            name = name if metric.n_classes else "neg_mean_absolute_error"
            metric = get_metric(name, n_classes=metric.n_classes)
        rows = replace(self._rows, unit=None, time=None)
        return Replay(metric, rows, self._pool, on=self._on, seed=self._seed, index=self._index)

    def on_rows_of(self, *numbers: int) -> "Replay":
        """Return the replay on the rows that all of these tries cover."""
        if (self.coverage[list(numbers)] == 1).all():
            return self
        blocks = [self.place(number)[0] for number in numbers]
        index = reduce(np.intersect1d, [self.blocks[block].row for block in blocks])
        if not len(index):
            raise UserError("The tries share no validation rows, so they cannot be compared.")
        options = {"on": blocks[0], "rule": self._home.rule, "seed": self._seed, "index": index}
        return Replay(self.metric, self._rows, self._pool, **options)  # type: ignore[arg-type]

    def number(self, place: tuple[int, int]) -> int:
        return int(self.starts[place[0]] + place[1])

    def place(self, number: int) -> tuple[int, int]:
        block = int(np.searchsorted(self.starts, number, side="right")) - 1
        return block, int(number - self.starts[block])

    def own(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """A try's scores inside and outside the draws, at the threshold chosen on all rows."""
        if not (self._home.rule and self._home.rule.metric):
            return self.inside[number], self.outside[number]
        block, index = self.place(number)
        with np.errstate(all="ignore"):
            fixed = rescore(self.blocks[block], slice(index, index + 1), self.draws)
        return fixed.inside[0], fixed.outside[0]

    def error(self, number: int) -> float:
        """The standard error of a try's score, had it been the only one."""
        return units.deviation(self.own(number)[0]) / self.draws.spread(self.draws.inside)

    def influences(self, number: int) -> np.ndarray | None:
        """How far each independent unit moves a try's score, for metrics that can tell."""
        block, output = self._outputs(number)
        if not isinstance(self.metric.kernel, Smooth):
            return None
        influence = self.metric.kernel.formula(block.y, output, block.mass / block.mass.sum())[1]
        return np.bincount(self._unit[np.searchsorted(self._index, block.row)], influence[0])

    @cached_property
    def _merits(self) -> tuple[Merit, Merit] | None:
        """What judges a threshold and what chooses it, where each draw chooses its own."""
        home = self._home
        if not (home.rule and home.rule.metric and len(np.unique(home.y)) == 2):
            return None
        judge = merit_of(self.metric, home)
        return judge, judge if home.rule.metric == self.metric else merit_of(home.rule.metric, home)

    def _rescore(self, block: Block, into: Rescored, numbers: np.ndarray) -> None:
        counted = isinstance(self.metric.kernel, Counted)
        cells = max(self.draws.inside.shape) * (self.metric.n_classes if counted else 1)
        for batch in block.batches(cells) if len(block.y) else ():
            if self._merits and block.y.any():
                into[numbers[batch]] = rescore_cuts(block, batch, self.draws, *self._merits)
            else:
                into[numbers[batch]] = rescore(block, batch, self.draws)

    def _mass(self, block: Block) -> np.ndarray:
        """The weight of the rows that a block covers, by bundle."""
        row, first = np.unique(block.row, return_index=True)
        return np.bincount(self.draws.bundle[row], block.mass[first], self.draws.size)

    def _shares(self, block: Block, numbers: np.ndarray) -> list[np.ndarray]:
        """The share that these tries of a block cover: in all, inside and outside each draw."""
        covered, whole = self._mass(block), self._mass(self._home)
        sides = np.ones((self.draws.size, 1)), self.draws.inside, self.draws.outside
        overall, *drawn = (np.outer(self._share[numbers], covered @ s / (whole @ s)) for s in sides)
        return [overall[:, 0], *drawn]

    def _on_slots_of(self, block: Block, numbers: np.ndarray) -> Rescored:
        """Score tries that cover all rows on the rows of `block` alone, and under its folds."""
        distinct, which = np.unique(numbers, return_inverse=True)
        values, slot = [], np.zeros(len(self._rows.y), dtype=int)
        for home, index in map(self.place, distinct):
            own = self.blocks[home]
            slot[own.row] = np.arange(len(own.row))
            slots = slot[block.row]
            if len(own.row) > len(self._index):  # Of a row's repeats, take that in the same fold.
                places = (one.fold.astype(np.int64) * len(slot) + one.row for one in (block, own))
                _, ours, theirs = np.intersect1d(*places, return_indices=True)
                slots[ours] = theirs
            values.append(own.values(slice(index, index + 1))[0, slots])
        tries = OutOfFold(block.row, block.fold, np.stack(values))
        [there], _ = merge_blocks(self.metric, self._rows, [tries], block.row, block.rule)
        scored = Rescored.undefined(len(distinct), self.draws.inside.shape[1])
        self._rescore(there, scored, np.arange(len(distinct)))
        return scored[which]

    def _units(self) -> np.ndarray:
        place = units.moments(self._rows, self._index)
        if place is None:
            return units.given_units(self._rows, self._index)
        home = self._home
        best = int(np.nan_to_num(home.scores(), nan=-inf).argmax())
        losses = _losses(self.metric, home.y, home.outputs(slice(best, best + 1))[0])
        at = np.searchsorted(self._index, home.row)
        return units.time_blocks(place, np.bincount(at, losses * home.mass) / np.bincount(at))

    @cached_property
    def _counts(self) -> tuple[float, float]:
        """The effective number of rows that a score rests on, and its degrees of freedom."""
        rows, index = self._rows, self._index
        weight = np.ones(len(index)) if rows.weight is None else rows.weight[index]
        unit = units.given_units(rows, index)
        support = units.effective_count(unit, weight)
        if self.metric.basis in ("classes", "positives"):
            y = rows.y[index]
            each = [units.effective_count(unit, weight * (y == code)) for code in np.unique(y)]
            balanced = len(each) ** 2 / sum(1 / count for count in each)
            if self.metric.needs != "label":
                balanced /= 2  # A ranking is judged on pairs of rows.
            support = min(support, each[-1] if self.metric.basis == "positives" else balanced)
        independent = min(units.effective_count(self._unit, weight), self.draws.size)
        return max(support, 1), max(independent - 1, 1)

    @property
    def freedom(self) -> float:
        return self._counts[1]

    def evidence(self, number: int, error: float) -> Evidence:
        """Return what the score of a try, with this standard error, rests on."""
        worst, best = self.metric.bounds
        score, drop = self.scores[number], 0.0
        if not (isfinite(worst) and isfinite(best)):
            block, output = self._outputs(number)
            if not isfinite(best):
                perfect = block.score(_perfect(block.y, output))[0]
                best = perfect if perfect >= np.nanmax(self.scores) - 1e-12 else inf
            if self.metric.n_classes or error <= 1e-12 * abs(score):
                guesses = np.random.default_rng(0).permutation(output, axis=1)
                drop = abs(np.nan_to_num(score - block.score(guesses)[0], posinf=0, neginf=0))
        return Evidence((float(worst), float(max(best, score))), *self._counts, float(drop))

    def _outputs(self, number: int) -> tuple[Block, np.ndarray]:
        block, index = self.place(number)
        return self.blocks[block], self.blocks[block].outputs(slice(index, index + 1))


def _perfect(y: np.ndarray, like: np.ndarray) -> np.ndarray:
    """The output of a try that knows the labels."""
    return y[None] if like.ndim == 2 else np.eye(like.shape[2])[y][None]


def _losses(metric: Metric, y: np.ndarray, output: np.ndarray) -> np.ndarray:
    """A plain loss for each slot, which shows how long good and bad spells last."""
    if not metric.n_classes:
        return np.abs(y - output)
    if output.ndim == 2:
        return output.argmax(axis=1) != y
    if metric.needs == "label":
        return output != y
    return np.abs(y - np.searchsorted(np.sort(output), output) / len(y))
