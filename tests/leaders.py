"""The best tries of a replay, as the tests of the correction read them."""

from cvledger.inference.correction import best_first, estimate


def leaders(replay, top):
    """Return the place, score and corrected score of the `top` tries, best first."""
    return [
        (replay.place(number), float(replay.scores[number]), estimate(replay, number))
        for number in best_first(replay)[:top]
    ]
