"""The correction over pools of tries whose true scores are known."""

import numpy as np

from benchmarks.study.figures import against_truth, by_case, generators, leader
from benchmarks.study.gaussian import Sample, subsets
from cvledger.core.predictions import OutOfFold, Rows
from cvledger.inference.correction import correct, estimate
from cvledger.inference.replay import Replay
from cvledger.metrics.metric import get_metric

ACCURACY = get_metric("accuracy", n_classes=2)


def _independent(random, accuracies, n):
    """Rows, and tries that are each right on a row with their own chance."""
    row = np.arange(n)
    right = random.random((len(accuracies), n)) < accuracies[:, None]
    return Rows(row % 2, 2), OutOfFold(row, row * 5 // n, np.where(right, row % 2, 1 - row % 2))


def beta(draws):
    """200 independent candidates with Beta(9, 6) accuracies; a fifth of the draws on 500 rows."""

    def one(random, n):
        truth = random.beta(9, 6, size=200)
        rows, tries = _independent(random, truth, n)
        place, best = leader(ACCURACY, rows, [tries])
        return truth[place[1]], best, correct(ACCURACY, rows, [tries], place)

    return {
        f"{n} rows": against_truth(one(random, n) for random in generators(n, count))
        for n, count in ((100, draws), (500, max(2, draws // 5)))
    }


def team(draws):
    """20 searches of 10 candidates on 200 rows of noise: every true accuracy is 0.5."""

    def cases(kind, rows, tries):
        pool = [OutOfFold(tries.row, tries.fold, part) for part in np.split(tries.values, 20)]
        leak = OutOfFold(tries.row, tries.fold, rows.y[tries.row][None])
        place, best = leader(ACCURACY, rows, pool)
        return {
            f"{kind}, {name}": (0.5, best, correct(ACCURACY, rows, blocks, winner))
            for name, blocks, winner in (
                ("within its own search", [pool[place[0]]], (0, place[1])),
                ("over the pool", pool, place),
                ("with a leaky try", [*pool, leak], place),
            )
        }

    def one(random):
        guesses = cases("guesses", *_independent(random, np.full(200, 0.5), 200))
        sample = Sample.draw(random, 200, np.zeros(100))
        return guesses | cases("fits", sample.rows, sample.tries(ACCURACY, subsets(random, 200)))

    return by_case(map(one, generators(1, draws)))


def ranks(draws):
    """The try that ranks k-th among 200, on 200 rows."""

    def cases(kind, rows, tries, truth):
        replay = Replay(ACCURACY, rows, [tries], on=0)
        order = np.argsort(-replay.scores, kind="stable")
        return {
            f"{kind}, rank {rank}": (truth[at], replay.scores[at], estimate(replay, at))
            for rank in (1, 2, 10, 50, 150)
            for at in [order[rank - 1]]
        }

    def one(random):
        truth = random.beta(9, 6, size=200)
        unlike = cases("Beta(9, 6)", *_independent(random, truth, 200), truth)
        sample, candidates = (
            Sample.draw(random, 200, np.linspace(0, 0.5, 100)),
            subsets(random, 200),
        )
        tries, truth = sample.tries(ACCURACY, candidates), sample.truth(ACCURACY, candidates)
        return unlike | cases("fits", sample.rows, tries, truth)

    return by_case(map(one, generators(2, draws)))
