"""Fold by fold, stopping the candidates that are clearly behind the leader (Maron and Moore 1994).

The test is paired, over the rows predicted so far, so it can decide after one fold. It sees the
luck of the rows and not that of the fits: a candidate whose fits vary widely may be stopped early.
"""

from collections.abc import Collection, Iterator
from math import ceil
from statistics import NormalDist

import numpy as np

from cvledger.core.errors import UserError
from cvledger.inference.correction import TIE
from cvledger.inference.intervals import quantile
from cvledger.inference.replay import Replay
from cvledger.inference.units import deviation
from cvledger.strategies.scoreboard import Scoreboard

Z = 2.3
"""Standard errors behind the leader at which a candidate stops: about 1% for an equal one."""

_FEWEST_ROWS = 30
"""Validation rows in a round. Fewer give no standard error to trust."""
_GROWTH = 1.25
"""A round adds at least a quarter to the folds so far, so that many folds need few tests."""


def run(board: Scoreboard, barred: Collection[int] = ()) -> None:
    """The `barred` candidates cannot win, so they stop no others."""
    _check(board)
    cannot_lead = set(barred)
    while not board.out_of_time:
        leaders = _race(board, cannot_lead)
        failed = {n for n in leaders if np.isnan(board.score(n))}
        if not failed:
            return
        cannot_lead |= failed  # Those that it stopped run again. No fit is made twice.


def _check(board: Scoreboard) -> None:
    if len(board.candidates) < 2:
        lack, fix = "there is only one candidate", "Widen the grid"
    elif len(next(_rounds(board))) == len(board.folds):
        lack = f"it must see {_FEWEST_ROWS} validation rows before the last fold"
        fix = "Use more folds or rows"
    else:
        return
    raise UserError(
        f"search.strategy is race, which could stop nothing: {lack}. {fix}, or choose grid."
    )


def _race(board: Scoreboard, cannot_lead: set[int]) -> set[int]:
    """Return the candidates that led at some time."""
    running, leaders = board.candidates, set()
    for folds in _rounds(board):
        board.fit(running, folds)
        running = board.working(running)
        if board.out_of_time or len(folds) == len(board.folds):
            break
        if len(running) < 2:
            board.fit(running, board.folds)
            break
        tries = board.predictions(running, folds)
        replay = Replay(board.metric, board.rows, [tries], on=0, rule=board.rule)
        may_lead = np.isfinite(replay.scores) & ~np.isin(running, list(cannot_lead))
        if may_lead.any():
            leader = int(np.where(may_lead, replay.scores, -np.inf).argmax())
            leaders.add(int(running[leader]))
            behind = is_behind(replay, leader)
            board.stop(running[behind])
            running = running[~behind]
    return leaders


def _rounds(board: Scoreboard) -> Iterator[np.ndarray]:
    """Yield the folds that are done after each round."""
    # In time the latest fold goes first: it trains on the most rows, as the winner will.
    order = board.folds if board.rows.time is None else board.folds[::-1]
    rows, done = np.cumsum([0, *board.fold_sizes[order]]), 0
    while done < len(order):
        done = max(ceil(done * _GROWTH), int(np.searchsorted(rows, rows[done] + _FEWEST_ROWS)))
        yield order[:done]


def is_behind(replay: Replay, leader: int) -> np.ndarray:
    """Mark the tries that are clearly worse than the leader. One without a score is not.

    The standard errors come from the correction's draws, which respect groups, time and weights.
    """
    errors = np.array([deviation(gaps) for gaps in replay.inside[leader] - replay.inside])
    errors /= replay.draws.spread(replay.draws.inside)
    bar = quantile(replay.freedom, NormalDist().cdf(-Z))
    best = replay.scores[leader]
    return best - replay.scores > bar * errors + TIE * abs(best)
