"""Paired comparisons of tries on the same rows."""

from collections.abc import Sequence
from math import hypot, sqrt
from statistics import NormalDist

import numpy as np

from cvledger.core.errors import UserError
from cvledger.core.predictions import Estimate, OutOfFold, Rows
from cvledger.inference.correction import DOUBT, TIE, Picked, pick
from cvledger.inference.intervals import quantile
from cvledger.inference.replay import Replay
from cvledger.inference.rescoring import Rescored
from cvledger.inference.units import centred, deviation
from cvledger.metrics.metric import Metric
from cvledger.metrics.threshold import Rule


def _overlap(replay: Replay, *blocks: int) -> float:
    """Turn a spread over the rows drawn into the standard error of a difference.

    Where folds overlap, a row also acts through the fits that it trains. That about doubles the
    variance of a difference, as in the corrected t-test of Nadeau and Bengio (2003).
    """
    overlapping = any(replay.blocks[block].n_folds > 1 for block in blocks)
    return (sqrt(2) if overlapping else 1) / replay.draws.spread(replay.draws.inside)


def ties(replay: Replay, winner: int, among: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Mark those `among` the tries that cannot be told from the winner, which is one of them.

    The bar is the studentised range of the draws, as in Tukey's test: if all tries are equally
    good, all are marked 95% of the time, however many they are and however alike.
    """
    block = replay.place(winner)[0]
    scores, inside = replay.scores[among], replay.inside[among]
    winner = int((np.arange(len(replay.scores))[among] == winner).argmax())
    scored = np.isfinite(scores)
    luck = centred(inside)[:, np.isfinite(inside[winner])]
    gap = np.abs(scores - scores[winner])
    if not luck.size:
        return scored
    tail = max(NormalDist().cdf(-_widest_range(luck[scored])), 1e-12)
    error = np.sqrt(np.square(luck - luck[winner]).mean(axis=1)) * _overlap(replay, block)
    bar = quantile(replay.freedom, min(tail, 0.025))
    return gap <= bar * error + TIE * abs(scores[winner])


def _widest_range(luck: np.ndarray) -> float:
    """The 95th percentile of the largest standardised lead of each draw's luckiest try."""
    luck = luck - luck.mean(axis=0)
    draws = np.arange(luck.shape[1])
    variance = np.square(luck).mean(axis=1)
    leader = luck.argmax(axis=0)
    paired = variance[:, None] + variance[leader] - 2 * (luck @ luck[leader].T) / len(draws)
    paired[paired <= 1e-9 * variance[leader]] = np.inf
    leads = (luck[leader, draws] - luck) / np.sqrt(paired)
    return float(np.quantile(leads.max(axis=0), 0.95))


def _beaten(replay: Replay, number: int) -> int:
    """How many tries came before the first later search that beat this try, or all of them."""
    scores, known = replay.completed.scores, replay.known
    better = (known > number) & (scores > scores[number] + TIE * abs(scores[number]))
    return int(known[better.argmax()]) if better.any() else len(scores)


def gain(replay: Replay, ours: int, theirs: int) -> Estimate:
    """Return the corrected score of try `ours` minus that of try `theirs`, with its interval.

    They are compared on the rows that both cover, and each is corrected for the tries made until
    a later one beat it. The error is the larger of that of the two tries' own difference and that
    of the difference between the tries that take their ranks in the draws.
    """
    if ours == theirs:
        return Estimate(0.0, 0.0, 0.0, 0.0)
    replay = replay.on_rows_of(ours, theirs)

    def corrected(tries: Rescored) -> tuple[float, Picked, Picked]:
        one, other = (pick(replay, tries, at, slice(_beaten(replay, at))) for at in (ours, theirs))
        levels = np.minimum([one.by_fold, other.by_fold], replay.scores[[ours, theirs]])
        return float(levels[0] - levels[1]), one, other

    (value, _, _), (plain, first, second) = corrected(replay.rerun), corrected(replay.completed)
    direct = deviation(replay.inside[ours] - replay.inside[theirs])
    picked = deviation(first.mean - second.mean, first.variance + second.variance)
    error = max(
        direct * _overlap(replay, replay.place(ours)[0], replay.place(theirs)[0]),
        picked / replay.draws.spread(replay.draws.outside),
    )
    error = hypot(error, DOUBT * (plain - value))
    reach = quantile(replay.freedom, 0.025) * error
    span = replay.metric.bounds[1] - replay.metric.bounds[0]
    low, high = max(-span, value - reach), min(span, value + reach)
    return Estimate(value, float(low), float(high), error)


def difference(
    metric: Metric,
    rows: Rows,
    pool: Sequence[OutOfFold],
    ours: tuple[int, int],
    theirs: tuple[int, int],
    *,
    rule: Rule | None = None,
    seed: int = 0,
) -> Estimate:
    """Return `gain` for two (block, try) places, on the validation rows that both have."""
    shared = np.intersect1d(pool[ours[0]].row, pool[theirs[0]].row)
    if len(shared) < 2:
        raise UserError("The two searches share no validation rows, so they cannot be compared.")
    replay = Replay(metric, rows, pool, on=ours[0], rule=rule, seed=seed, index=shared)
    return gain(replay, replay.number(ours), replay.number(theirs))
