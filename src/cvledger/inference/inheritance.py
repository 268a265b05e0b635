"""Tuning that builds on earlier results, run again in each bootstrap draw.

A try that was made by changing the best try so far inherits that try's luck. A plain bootstrap
misses this, because every draw keeps the descendants of the real leader. So each try is split
into a mix of earlier tries, its parents, and a change of its own. In each draw the same change is
then applied to the tries that hold the parents' ranks in that draw.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from cvledger.inference.rescoring import Rescored
from cvledger.inference.units import centred
from cvledger.metrics.metric import batches

PARENTS = 3
"""More parents spread the weight over the leader's failed variants, and leave luck in."""

NEARBY = 20
"""Tries before and after a search that help to tell whether it builds on the best tries."""

ODDS = 3
"""The odds, on that evidence, from which it is taken to do so."""

NOISE_KEPT = 0.5
"""The share of a draw's noise that is kept in deciding whether a change is an improvement.

With all of it, a draw drops many real improvements, and unlike a person it never gets them back.
The noise on the left-out rows grows by the inverse, which keeps the two sides uncorrelated (data
fission: Leiner, Duan, Wasserman and Ramdas 2023).
"""


def rerun_tuning(tries: Rescored, known: np.ndarray) -> Rescored:
    """Return the tries as each draw would have made them.

    `known` (tries,) counts the tries whose scores were known when each try was chosen. A pool
    that shows no sign of building on its best tries comes back unchanged.
    """
    scored = np.flatnonzero(np.isfinite(tries.scores))
    known = np.searchsorted(scored, known[scored])
    if not known.any():
        return tries
    scores, noise = tries.scores[scored], centred(tries.inside[scored])
    parents, evidence = _find_parents(scores, noise, known)
    follows = _follows_scores(evidence, known)
    if not follows.any():
        return tries
    bias = tries.bias[scored, None]
    real = np.stack([tries.inside[scored], tries.outside[scored] - bias], axis=1)
    rerun = _rerun(scores, noise, real, known, parents, follows)
    inside, outside = tries.inside.copy(), tries.outside.copy()
    inside[scored], outside[scored] = rerun[:, 0], rerun[:, 1] + bias
    return replace(tries, inside=inside, outside=outside)


def _find_parents(
    scores: np.ndarray, noise: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each try's parents (tries, PARENTS), and its evidence of following the scores.

    Tries that are right and wrong on the same rows rise and fall together over the draws. So the
    parents are the earlier tries whose `noise` (tries, draws) is nearest. Missing ones are -1.
    """
    parents, evidence = np.full((len(scores), PARENTS), -1), np.zeros(len(scores))
    size = np.square(noise).sum(axis=1)
    # The average of the tries so far, which one try with huge errors must not dominate.
    weight = 1 / np.maximum(np.sqrt(size / (9 * np.median(size) or 1)), 1)
    average = np.cumsum(noise * weight[:, None], axis=0) / np.cumsum(weight)[:, None]
    later = np.flatnonzero(known)
    for batch in batches(len(later), len(scores)):
        new = later[batch]
        end = known[new[-1]]
        unknown = np.arange(end) >= known[new, None]
        overlap = noise[new] @ noise[:end].T
        distance = np.where(unknown, np.inf, size[:end] - 2 * overlap)
        nearest = np.argpartition(distance, min(PARENTS, end) - 1, axis=1)[:, :PARENTS]
        parents[new, : nearest.shape[1]] = np.where(nearest < known[new, None], nearest, -1)
        # Good tries are near to everything, so evidence goes by direction from the average try.
        moments, which = np.unique(known[new], return_inverse=True)
        origin = average[moments - 1]
        to_origin, origin_size = origin @ noise[:end].T, np.square(origin).sum(axis=1)[:, None]
        length = np.sqrt(np.maximum(size[:end] - 2 * to_origin + origin_size, 1e-12 * origin_size))
        overlap -= (to_origin - origin_size)[which]
        overlap -= (noise[new] * origin[which]).sum(axis=1, keepdims=True)
        likeness = np.where(unknown, -np.inf, overlap / np.where(length > 0, length, 1)[which])
        evidence[new] = _evidence(scores[:end], likeness, known, new)
    return parents, evidence


def _evidence(
    scores: np.ndarray, likeness: np.ndarray, known: np.ndarray, new: np.ndarray
) -> np.ndarray:
    """The log of the odds that each `new` try follows the scores, from the rank of its likest.

    If scores played no part, the earlier try that it is most like is as likely to rank anywhere.
    If they did, it is taken to lie in the top share p with chance sqrt(p). Only the range of scores
    of related tries counts, so that a leak or a far better family of models hides nothing.
    """
    likest = likeness.argmax(axis=1)
    related = likeness >= np.minimum(likeness.max(axis=1, keepdims=True), 0)
    worst = np.where(related, scores, np.inf).min(axis=1, keepdims=True)
    best = np.where(related, scores, -np.inf).max(axis=1, keepdims=True)
    rivals = np.isfinite(likeness) & (scores >= worst) & (scores <= best)
    above = (rivals & (scores > scores[likest, None])).sum(axis=1)
    down_to = (rivals & (scores >= scores[likest, None])).sum(axis=1)
    evidence = np.log(np.sqrt(rivals.sum(axis=1)) / (np.sqrt(above) + np.sqrt(down_to)))
    # A loop over a fixed grid also puts each try next to the one before, whatever its score.
    in_a_row = (likest == known[new] - 1) & (known[likest] == likest)
    return np.where(in_a_row, np.minimum(evidence, 0), evidence)


def _follows_scores(evidence: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Mark the tries of each search for which the evidence in and around it reaches `ODDS`."""
    total = np.append(0, evidence.cumsum())
    ends = np.searchsorted(known, known, side="right")
    around = total[np.minimum(ends + NEARBY, len(known))] - total[np.maximum(known - NEARBY, 0)]
    return (around > np.log(ODDS)) & (known > 0)


def _rerun(
    scores: np.ndarray,
    noise: np.ndarray,
    real: np.ndarray,
    known: np.ndarray,
    parents: np.ndarray,
    follows: np.ndarray,
) -> np.ndarray:
    """Rebuild the tries in order of time. `real` is (tries, inside and outside, draws)."""
    from scipy.optimize import nnls

    rerun, draws = real.copy(), np.arange(real.shape[2])
    place = np.argsort(np.argsort(-scores, kind="stable"))
    searches = [*np.unique(known), len(known)]
    # The first search owes nothing to any score. It explains what all tries have in common.
    common, common_noise = real[: searches[1]].mean(axis=0), noise[: searches[1]].mean(axis=0)
    ranking, stretch = _Ranking(*noise.shape), np.array([[NOISE_KEPT - 1], [1 / NOISE_KEPT - 1]])
    first = follows.argmax()
    for start, end in pairwise(searches):
        for number in range(max(start, first), end):
            own = parents[number][parents[number] >= 0]
            weights = nnls(np.vstack([noise[own], common_noise]).T, noise[number], maxiter=100)[0]
            weights /= max(1.0, weights[:-1].sum())  # Above 1, errors would grow with each step.
            moved, change = real[number].copy(), real[number] - weights[-1] * common
            for parent, weight in zip(own, weights, strict=False):
                if weight > 0:
                    stand_in = rerun[parent]
                    if follows[number]:
                        rank = np.count_nonzero(place[:start] < place[parent])
                        stand_in = rerun[ranking.at(rank), :, draws].T
                    moved += weight * (stand_in - real[parent])
                    change -= weight * real[parent]
            if follows[number]:
                moved += stretch * centred(change)
            np.copyto(rerun[number], moved, where=np.isfinite(moved))
        ranking.add(rerun[start:end, 0])
    return rerun


class _Ranking:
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

    def at(self, rank: int) -> np.ndarray:
        """The number of the try that holds this rank, from 0, in each draw."""
        return self._keys[rank].view(np.int64) & self._mask
