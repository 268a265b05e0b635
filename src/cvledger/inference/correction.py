"""The winner's score with the luck of selection taken out.

This is bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou and Borboudakis 2018),
extended to a winner that ranks k-th in the pool: each draw takes the k-th best try on the rows
drawn, and scores it on the rows left out. `partial` and `inheritance` prepare the tries for that.
docs/statistics.md has the method and its limits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import hypot

import numpy as np

from cvledger.core.errors import UserError
from cvledger.core.predictions import Estimate, OutOfFold, Rows
from cvledger.inference.block import merge_blocks
from cvledger.inference.intervals import error_below, interval
from cvledger.inference.replay import Replay
from cvledger.inference.rescoring import Rescored
from cvledger.inference.units import defined_mean, deviation
from cvledger.metrics.metric import Metric
from cvledger.metrics.threshold import Rule

TIE = 1e-11
"""Scores this close, relative to their size, are equal but for rounding."""

DOUBT = 0.5
"""The luck that a try inherited is itself an estimate, with an error of this share of its size."""

MOST_WIDENING = 1.17
"""That error widens an interval by at most this factor; its usual surplus covers the rest."""


@dataclass(frozen=True)
class Picked:
    """In each draw, the left-out score of the try picked: the `mean` and `variance` over ties.

    These are free of the bias of small folds, and `pooled` is their level. `by_fold` is the level
    with that bias, as the search's own scores have it. `value` is the corrected score.
    """

    mean: np.ndarray
    variance: np.ndarray
    by_fold: float
    pooled: float
    value: float


def _slack(score: np.ndarray) -> np.ndarray:
    return TIE * np.abs(score)


def _rank(scores: np.ndarray, score: np.ndarray) -> int:
    return int((scores > score + _slack(score)).sum())


def _at_rank(inside: np.ndarray, rank: int) -> np.ndarray:
    """Each draw's score at this rank, from 0."""
    return -np.partition(-inside, rank, axis=0)[rank] if rank else np.fmax.reduce(inside, axis=0)


def pick(
    replay: Replay, tries: Rescored, number: int, among: np.ndarray | slice = slice(None)
) -> Picked:
    """Repeat in each draw the selection that gave try `number` its rank `among` the `tries`.

    These are `replay.rerun` for the corrected score, and `replay.completed` for its spread. The
    level is that try's own score, less what it gains on the tries picked, on the same left-out
    rows. So it is exact where there is nothing to choose from, and few draws suffice.
    """
    score = tries.scores[number]
    if np.isnan(score):
        raise UserError(
            f"The {replay.metric.title} of the winner is undefined on its validation rows. "
            "Use more validation rows, or another metric."
        )
    inside, outside = tries.inside[among], tries.outside[among]
    mark = _at_rank(inside, _rank(tries.scores[among], score))
    picked, draw = np.nonzero(np.abs(inside - mark) <= _slack(mark))
    biases = tries.bias[among][picked]
    left_out = outside[picked, draw] - biases
    with np.errstate(invalid="ignore"):
        ties = np.bincount(draw, minlength=len(mark))
        mean = np.bincount(draw, left_out, len(mark)) / ties
        variance = np.bincount(draw, np.square(left_out - mean[draw]), len(mark)) / ties
        bias = np.bincount(draw, biases, len(mark)) / ties
    own = replay.own(number)[1] if replay.coverage[number] == 1 else score
    luck = defined_mean(own - mean - bias)
    level = score if abs(luck) <= _slack(score) else score - luck
    by_fold, pooled = np.clip([level, level - defined_mean(bias)], *replay.metric.bounds).tolist()
    alone = np.isfinite(tries.scores[among]).sum() == 1
    return Picked(mean, variance, by_fold, pooled, min(float(score), by_fold if alone else pooled))


def estimate(replay: Replay, number: int) -> Estimate:
    """Return the corrected score of one try of a replay.

    As in the published method, the interval has the spread of the left-out scores. For a mean
    that is 1.3 standard errors, since only 37% of the rows are left out. The surplus covers what
    no resampling of predictions can show: each row also trains the other folds' fits (Bates,
    Hastie and Tibshirani 2023). The standard error, which the verdict uses, has no such surplus.
    """
    if np.isfinite(replay.scores[number]):
        replay = replay.on_rows_of(number)
    picked, plain = (pick(replay, tries, number) for tries in (replay.rerun, replay.completed))
    spread = deviation(plain.mean, plain.variance)
    error = spread / _left_out_spread(replay, number)
    doubt = DOUBT * (plain.value - picked.value)
    spread = min(hypot(spread, doubt), MOST_WIDENING * spread)
    error = min(hypot(error, doubt), max(error, spread))
    evidence = replay.evidence(number, error)
    levels = np.clip([picked.value, picked.by_fold, picked.pooled], *evidence.bounds)
    low = interval(float(levels.min()), spread, evidence).low
    high = interval(float(levels.max()), spread, evidence).high
    return Estimate(picked.value, low, high, error_below(picked.value, error, evidence))


def _left_out_spread(replay: Replay, number: int) -> float:
    """How many standard errors a try's left-out score varies by: more where a class is small."""
    of_a_mean, error = replay.draws.spread(replay.draws.outside), replay.error(number)
    if error <= _slack(replay.scores[number]):
        return of_a_mean
    return max(of_a_mean, deviation(replay.own(number)[1]) / error)


def correct(
    metric: Metric,
    rows: Rows,
    pool: Sequence[OutOfFold],
    winner: tuple[int, int],
    *,
    rule: Rule | None = None,
    seed: int = 0,
) -> Estimate:
    """Return the corrected score of `winner`, a (block, try), on its block's validation rows.

    With `rule`, the values are scores of two classes, and the choice of threshold is corrected too.
    The result is never above the winner's own score.
    """
    replay = Replay(metric, rows, pool, on=winner[0], rule=rule, seed=seed)
    return estimate(replay, replay.number(winner))


def standard_error(metric: Metric, rows: Rows, one_try: OutOfFold) -> float:
    """Return the standard error of a try's score, under any folds, for `select_one_std_err`."""
    return Replay(metric, rows, [one_try], on=0).error(0)


def pool_scores(
    metric: Metric, rows: Rows, pool: Sequence[OutOfFold], *, on: int, rule: Rule | None = None
) -> list[np.ndarray]:
    """Return, block by block, each try's cross-validation score on the rows of block `on`."""
    blocks, merged = merge_blocks(metric, rows, pool, pool[on].row, rule)
    ends = np.cumsum([len(block) for block in blocks])
    scores = np.empty(ends[-1])
    for block, numbers in merged:
        scores[numbers] = block.scores()
    return np.split(scores, ends[:-1])


def best_first(replay: Replay, end: int | None = None) -> np.ndarray:
    """Return the numbers of the scored tries before `end`, from the best to the worst.

    Those that cover all rows come first, since a score on fewer rows is no match for theirs.
    """
    scored = np.flatnonzero(np.isfinite(replay.scores[:end]))
    return scored[np.lexsort((-replay.completed.scores[scored], replay.coverage[scored] < 1))]


def history(
    replay: Replay, ends: Sequence[int] = (), among: np.ndarray | None = None
) -> list[tuple[int, float, float]]:
    """Return the tries so far, the best score and its correction at `ends`, or block by block.

    Only the tries numbered in `among` may be the best. Until some try covers all rows, both figures
    are those of the `completed` tries.
    """
    tries, order = replay.rerun, best_first(replay)
    order = order if among is None else order[np.isin(order, among)]
    stops = [int(end) for end in ends or replay.starts[1:]]
    bests = [order[order < end][:1] for end in stops]
    ranks = [
        _rank(tries.scores[:end], tries.scores[best]) if len(best) else 0
        for end, best in zip(stops, bests, strict=True)
    ]
    points, rivals, deepest = [], np.array([], dtype=int), max(ranks)
    for (start, end), best in zip(pairwise([0, *stops]), bests, strict=True):
        rivals = np.append(rivals, start + np.flatnonzero(np.isfinite(tries.scores[start:end])))
        if not len(best):
            points.append((end, np.nan, np.nan))
            continue
        corrected = pick(replay, tries, best[0], rivals).value
        points.append((end, float(tries.scores[best[0]]), corrected))
        if len(rivals) > deepest + 1:
            # A try that ranks too low to be picked in any draw now always will.
            mark = _at_rank(tries.inside[rivals], deepest)
            high = (tries.inside[rivals] >= mark - _slack(mark)).any(axis=1)
            high[np.argsort(-tries.scores[rivals], kind="stable")[: deepest + 1]] = True
            rivals = rivals[high | (rivals == best[0])]
    return points
