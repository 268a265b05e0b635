"""Tuning that builds on earlier results, run again in each bootstrap draw.

A try that was made by changing the best try so far inherits that try's luck. A plain bootstrap
misses this, because every draw keeps the descendants of the real leader. So each try is split
into a mix of earlier tries, its parents, and a change of its own. In each draw the same change is
then applied to the tries that hold the parents' ranks in that draw.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from cvledger.inference.parents import find_parents, mixing_weights
from cvledger.inference.rescoring import Rescored
from cvledger.inference.units import centred

LEAST_NOISE = 0.35
"""The least share of a draw's noise that is kept in deciding whether a change is an improvement.

With all of it, a draw would drop many real improvements over a long series of small changes, and
unlike a person it never gets them back. So the smaller a change is beside all the changes before
it, the less noise it keeps. Its noise on the left-out rows grows by the inverse, which keeps the
two sides uncorrelated (data fission: Leiner, Duan, Wasserman and Ramdas 2023).
"""


def rerun_tuning(tries: Rescored, known: np.ndarray, draws: np.ndarray) -> Rescored:
    """Return the tries as each draw would have made them.

    `known` (tries,) counts the tries whose scores were known when each try was chosen. `draws`
    (tries, draws) are bootstrap scores, which tell how alike two tries are. A pool that shows no
    sign of building on its best tries comes back unchanged.
    """
    scored = np.flatnonzero(np.isfinite(tries.scores))
    known = np.searchsorted(scored, known[scored])
    if not known.any():
        return tries
    scores, noise = tries.scores[scored], centred(draws[scored])
    parents, follows = find_parents(scores, noise, known)
    if not follows.any():
        return tries
    bias = tries.bias[scored, None]
    real = np.stack([tries.inside[scored], tries.outside[scored] - bias], axis=1)
    rerun = _rerun(scores, noise, real, known, parents, follows)
    inside, outside = tries.inside.copy(), tries.outside.copy()
    inside[scored], outside[scored] = rerun[:, 0], rerun[:, 1] + bias
    return replace(tries, inside=inside, outside=outside)


def _rerun(
    scores: np.ndarray,
    noise: np.ndarray,
    real: np.ndarray,
    known: np.ndarray,
    parents: np.ndarray,
    follows: np.ndarray,
) -> np.ndarray:
    """Rebuild the tries in order of time. `real` is (tries, inside and outside, draws).

    A try that does not follow the scores keeps its parents, and moves only as they have moved.
    """
    rerun, draws = real.copy(), np.arange(real.shape[2])
    place = np.argsort(np.argsort(-scores, kind="stable"))
    searches = [*np.unique(known), len(known)]
    # Where the work began: a median of several tries, since the very first may be broken or leaky.
    origin = np.median(noise[: max(5, searches[1])], axis=0)
    from_start = np.linalg.norm(noise - origin, axis=1)
    ranking, first = Ranking(len(real), len(draws)), follows.argmax()
    for start, end in pairwise(searches):
        for number in range(max(start, first), end):
            own = np.unique(parents[number])
            weights = mixing_weights(noise[own], noise[number])
            own, weights = own[weights > 0], weights[weights > 0]
            moved = change = real[number] - np.einsum("p,psd->sd", weights, real[own])
            stand_ins = rerun[own]
            if follows[number]:
                holders = ranking.at((place[:start] < place[own, None]).sum(axis=1))
                stand_ins = rerun[holders, :, draws].swapaxes(1, 2)
                size = np.linalg.norm(noise[number] - weights @ noise[own])
                if size < from_start[number]:
                    kept = max(LEAST_NOISE, size / from_start[number])
                    moved = change + np.array([[kept - 1], [1 / kept - 1]]) * centred(change)
            moved = moved + np.einsum("p,psd->sd", weights, stand_ins)
            np.copyto(rerun[number], moved, where=np.isfinite(moved))
        ranking.add(rerun[start:end, 0])
    return rerun


class Ranking:
    """The order of the tries so far in each draw, best first.

    A try's number replaces the last bits of its score. One sorted array then holds both, and
    adding a try takes two passes over it instead of a sort.
    """

    def __init__(self, tries: int, draws: int) -> None:
        self._keys, self._count = np.full((tries, draws), -np.inf), 0
        self._mask = (1 << tries.bit_length()) - 1

    def add(self, scores: np.ndarray) -> None:
        start, self._count = self._count, self._count + len(scores)
        bits = np.where(np.isfinite(scores), scores, -1e300).view(np.int64)
        new = (bits & ~self._mask | np.arange(start, self._count)[:, None]).view(float)
        keys = self._keys[: self._count]
        if len(new) == 1:
            np.maximum(keys[1:], np.minimum(keys[:-1], new), out=keys[1:])
            np.maximum(keys[0], new[0], out=keys[0])
        else:
            keys[start:] = new
            keys[::-1].sort(axis=0)

    def at(self, ranks: np.ndarray) -> np.ndarray:
        """The tries that hold these ranks, from 0, in each draw: (ranks, draws)."""
        return self._keys[ranks].view(np.int64) & self._mask
