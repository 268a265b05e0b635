"""Which earlier tries a try was built on, as far as its predictions tell.

Tries that are right and wrong on the same rows rise and fall together over the bootstrap draws. So
each is described by its `noise` (tries, draws): how far each draw moves its score. `known` (tries,)
counts the tries whose scores were known when each try was chosen.
"""

import numpy as np

from cvledger.metrics.metric import batches

PERIODS = (1, 1 / 2, 1 / 4, 1 / 16)
"""A try has one parent among all earlier tries, and one in their first half, quarter and sixteenth.
The older ones explain what it shares with the whole line of work, not just with its end."""

NEARBY = 20
"""Tries before and after a search that help to tell whether it builds on the best tries."""

ODDS = 3
"""The odds, on that evidence, from which it is taken to do so."""


def find_parents(
    scores: np.ndarray, noise: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each try's parents, and whether its search follows the scores of earlier tries.

    The parents (tries, periods) are the tries with the nearest noise in each of `PERIODS`.
    """
    parents, evidence = np.zeros((len(scores), len(PERIODS)), dtype=int), np.zeros(len(scores))
    size = np.square(noise).sum(axis=1)
    # The average of the tries so far, which one try with huge errors must not dominate.
    weight = 1 / np.maximum(np.sqrt(size / (9 * np.median(size) or 1)), 1)
    average = np.cumsum(noise * weight[:, None], axis=0) / np.cumsum(weight)[:, None]
    later = np.flatnonzero(known)
    for batch in batches(len(later), len(scores)):
        new = later[batch]
        end = known[new[-1]]
        age = np.arange(end) / known[new, None]
        overlap = noise[new] @ noise[:end].T
        distance = size[:end] - 2 * overlap
        for column, period in enumerate(PERIODS):
            parents[new, column] = np.where(age < period, distance, np.inf).argmin(axis=1)
        # Good tries are near to everything, so evidence goes by direction from the average try.
        moments, which = np.unique(known[new], return_inverse=True)
        origin = average[moments - 1]
        to_origin, origin_size = origin @ noise[:end].T, np.square(origin).sum(axis=1)[:, None]
        length = np.sqrt(np.maximum(size[:end] - 2 * to_origin + origin_size, 1e-12 * origin_size))
        overlap -= (to_origin - origin_size)[which]
        overlap -= (noise[new] * origin[which]).sum(axis=1, keepdims=True)
        likeness = np.where(age < 1, overlap / np.where(length > 0, length, 1)[which], -np.inf)
        evidence[new] = _evidence(scores[:end], likeness, known, new)
    return parents, _follows_scores(evidence, known)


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


def mixing_weights(parents: np.ndarray, child: np.ndarray) -> np.ndarray:
    """Return the mix of the parents' noise (parents, draws) that is nearest to the child's.

    The weights are at least 0 and sum to at most 1, so that no error grows from step to step.
    """
    from scipy.optimize import nnls

    scale = np.linalg.norm(child) or 1.0
    parents, child = parents.T / scale, child / scale
    weights = nnls(parents, child, maxiter=100)[0]
    if weights.sum() > 1:
        # One more equation, which outweighs the others, holds the sum at 1.
        total = np.full(len(weights), 1e3)
        weights = nnls(np.vstack([parents, total]), np.append(child, 1e3), maxiter=100)[0]
    return weights / max(1.0, weights.sum())
