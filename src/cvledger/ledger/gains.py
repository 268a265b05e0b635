"""What tuning has bought: the leader now, against the leaders of earlier moments."""

from collections.abc import Collection
from dataclasses import dataclass
from math import isfinite

import numpy as np

from cvledger.core.predictions import Estimate
from cvledger.inference.comparison import gain
from cvledger.inference.correction import TIE
from cvledger.ledger.pool import Pool, PoolTry, first_best

FEWEST_IDLE = 10
"""Fewer tries than this without a gain say nothing about whether to stop."""


@dataclass(frozen=True)
class Bought:
    """The leader's gain over the first batch's, as it appears and corrected. Above 0 is better."""

    apparent: float
    corrected: Estimate
    idle: int  # how many of the latest tries have bought nothing; 0 if they have, or are few


def _moments(pool: Pool) -> np.ndarray:
    """Return the number of members after each batch."""
    ends = np.cumsum([len(block.values) for block in pool.blocks])
    return ends[[not block.with_previous for block in pool.blocks[1:]] + [True]]


def what_tuning_bought(pool: Pool, key: str) -> Bought | None:
    """Judge on the rows of the try `key`. There is no answer before a second batch."""
    replay, _ = pool.replay(key)
    contenders = pool.contenders(with_leaks=bool(pool.tries[key].leaks))
    if (leader := first_best(replay.scores, contenders)) is None:
        return None
    start = contenders[np.isfinite(replay.scores[contenders])][0]
    moments = [end for end in _moments(pool) if start < end < len(pool.members)]
    if not moments:
        return None

    def since(moment: int) -> tuple[float, Estimate]:
        then = first_best(replay.scores, contenders[contenders < moment])
        assert then is not None
        return float(replay.scores[leader] - replay.scores[then]), gain(replay, leader, then)

    apparent, corrected = since(moments[0])
    if not isfinite(corrected.value):
        return None
    total, idle = len(pool.members), 0
    # From the start, and over the latest half: a longer list would find some gain by chance.
    halfway = min(moments, key=lambda moment: abs(moment - total / 2))
    for moment in (halfway, moments[0]):
        later = corrected if moment == moments[0] else since(moment)[1]
        if total - moment < FEWEST_IDLE or later.value > later.error / 2:
            break
        idle = total - moment
    return Bought(apparent, corrected, int(idle))


def gain_over_leader_before(pool: Pool, key: str) -> Estimate | None:
    """Return a try's corrected gain over the leader when its batch began, if there was one."""
    replay, number = pool.replay(key)
    began = max((end for end in _moments(pool) if end <= number), default=0)
    contenders = pool.contenders(with_leaks=False)
    before = first_best(replay.scores, contenders[contenders < began])
    return None if before is None else gain(replay, number, before)


@dataclass(frozen=True)
class Ahead:
    """The pool's leader, its score on another try's rows, and its corrected gain over that try."""

    leader: PoolTry
    score: float
    gain: Estimate

    @property
    def clearly(self) -> bool:
        return self.gain.low > 0


def leader_ahead_of(pool: Pool, key: str, unless: Collection[str] = ()) -> Ahead | None:
    """Return the leader, if it scores higher than the try `key` and is none of `unless`."""
    replay, number = pool.replay(key)
    leader = first_best(replay.scores, pool.contenders(with_leaks=False))
    if leader is None or pool.members[leader].key in unless:
        return None
    if replay.scores[leader] - replay.scores[number] <= TIE * abs(replay.scores[number]):
        return None
    return Ahead(pool.members[leader], float(replay.scores[leader]), gain(replay, leader, number))
