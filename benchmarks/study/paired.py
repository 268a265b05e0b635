"""The error rates of paired comparisons, with fitted candidates on 300 rows."""

import numpy as np

from benchmarks.study.figures import against_truth, generators, leader
from benchmarks.study.gaussian import Sample, subsets
from cvledger.inference import comparison
from cvledger.inference.replay import Replay
from cvledger.metrics.metric import get_metric

NOISE, EVEN, GRADED = np.zeros(100), np.full(100, 0.4), np.linspace(0, 1, 100) ** 3
WEAK, STRONG = range(50), range(50, 100)


def ties(draws):
    """How often a candidate as good as the winner is told from it, and how often a poor one is.

    Among equals it is a false alarm to tell any candidate apart; else, to tell the truly best.
    """

    def one(random, signal, size, name, weighted):
        metric = get_metric(name, n_classes=2)
        sample = Sample.draw(random, 300, signal, weighted=weighted)
        candidates = subsets(random, size)
        tries = sample.tries(metric, candidates)
        (_, winner), _ = leader(metric, sample.rows, [tries])
        apart = ~comparison.ties(Replay(metric, sample.rows, [tries], on=0), winner)
        if np.ptp(signal) == 0:
            return apart.any(), []
        truth = sample.truth(metric, candidates)
        return apart[truth.argmax()], apart[truth <= truth[winner] - 0.15]

    def figures(case):
        alarms, poor = zip(*(one(random, *case) for random in generators(6, draws)), strict=True)
        poor = np.concatenate(poor)
        return {"false alarms": np.mean(alarms)} | (
            {"0.15 worse": poor.mean()} if len(poor) else {}
        )

    cases = {
        "2 equals, noise": (NOISE, 2, "accuracy", False),
        "20 equals, noise": (NOISE, 20, "accuracy", False),
        "200 equals, noise": (NOISE, 200, "accuracy", False),
        "20 equals, noise, ROC AUC": (NOISE, 20, "roc_auc", False),
        "20 equals, signal": (EVEN, 20, "accuracy", False),
        "20 equals, signal, weights": (EVEN, 20, "accuracy", True),
        "20 of all qualities": (GRADED, 20, "accuracy", False),
    }
    return {name: figures(case) for name, case in cases.items()}


def against(draws):
    """Our search's winner minus theirs. We try 100 candidates and they 3, or each tries one."""

    def one(random, signal, ours, theirs, name, weighted, sizes=(100, 3)):
        metric = get_metric(name, n_classes=2)
        sample = Sample.draw(random, 300, signal, weighted=weighted)
        pool, winners, truth, best = [], [], [], []
        for block, (size, columns) in enumerate(zip(sizes, (ours, theirs), strict=True)):
            candidates = subsets(random, size, columns)
            pool.append(sample.tries(metric, candidates))
            (_, winner), score = leader(metric, sample.rows, pool[-1:])
            winners.append((block, winner))
            truth.extend(sample.truth(metric, candidates[winner]))
            best.append(score)
        gain = comparison.difference(metric, sample.rows, pool, *winners)
        return np.subtract(*truth), np.subtract(*best), gain

    def figures(case):
        results = [one(random, *case) for random in generators(7, draws)]
        return against_truth(results) | {
            "true gain": np.mean([truth for truth, _, _ in results]),
            "says better": np.mean([gain.low > 0 for _, _, gain in results]),
        }

    every = range(100)
    cases = {
        "equals, noise, one each": (NOISE, every, every, "accuracy", False, (1, 1)),
        "equals, noise": (NOISE, every, every, "accuracy", False),
        "equals, noise, ROC AUC": (NOISE, every, every, "roc_auc", False),
        "equals, signal": (EVEN, every, every, "accuracy", False),
        "equals, signal, weights": (EVEN, every, every, "accuracy", True),
        "more of the same, of all qualities": (GRADED, every, every, "accuracy", False),
        "better columns": (np.repeat([0.3, 0.55], 50), STRONG, WEAK, "accuracy", False),
    }
    return {name: figures(case) for name, case in cases.items()}
