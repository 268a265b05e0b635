"""The correction under each kind of folds, metric and threshold."""

import numpy as np
from sklearn.model_selection import (
    LeaveOneOut,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
)

from benchmarks.study.figures import against_truth, generators, leader
from benchmarks.study.gaussian import Sample, subsets
from cvledger.inference.correction import correct
from cvledger.metrics.metric import get_metric
from cvledger.metrics.threshold import parse_rule

SIGNAL = np.linspace(0, 0.7, 100)


def _searches(draws, name, *, splitter=None, positives=0.5):
    metric = get_metric(name, n_classes=2)

    def one(random):
        sample = Sample.draw(random, 150, SIGNAL, positives=positives)
        candidates = subsets(random, 10 if "." in name else 30)
        pool = [sample.tries(metric, candidates, splitter)]
        place, best = leader(metric, sample.rows, pool)
        [truth] = sample.truth(metric, candidates[place[1]])
        return truth, best, correct(metric, sample.rows, pool, place)

    return against_truth(map(one, generators(4, draws)))


def folds(draws):
    """The accuracy of 30 fitted candidates on 150 rows."""
    splitters = {
        "holdout of 30%": StratifiedShuffleSplit(1, test_size=0.3, random_state=0),
        "2 folds": StratifiedKFold(2),
        "10 folds": StratifiedKFold(10),
        "5 folds, 3 times": RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0),
        "leave one out": LeaveOneOut(),
    }
    return {name: _searches(draws, "accuracy", splitter=each) for name, each in splitters.items()}


def metrics(draws):
    """30 fitted candidates (10 for a user's own scorer) on 150 rows with 20% positives."""
    names = ["roc_auc", "average_precision", "f1", "matthews_corrcoef", "neg_log_loss"]
    names.append("sklearn.metrics.cohen_kappa_score")
    return {name: _searches(draws, name, positives=0.2) for name in names}


def threshold(draws):
    """A threshold chosen on 600 rows with 5% positives, and scored as it ships."""

    def one(random, signal, setting, size, weighted):
        sample = Sample.draw(random, 600, signal, positives=0.05, weighted=weighted)
        rows, candidates, rule = sample.rows, subsets(random, size), parse_rule(setting)
        metric = rule.metric or get_metric("precision", n_classes=2)
        tries = sample.probabilities(candidates)
        place, best = leader(metric, rows, [tries], rule=rule)
        weight = rows.weight[tries.row] if weighted else None
        cut = rule.choose(rows.y[tries.row], tries.values[place[1]], weight)
        [truth] = sample.truth(metric, candidates[place[1]], cut)
        return truth, best, correct(metric, rows, [tries], place, rule=rule)

    noise = np.zeros(100)
    cases = {
        "noise, best F1, 1 candidate": (noise, "f1", 1, False),
        "noise, best F1, 10 candidates": (noise, "f1", 10, False),
        "noise, best F1, 10 candidates, weights": (noise, "f1", 10, True),
        "noise, best balanced accuracy, 10 candidates": (noise, "balanced_accuracy", 10, False),
        "noise, precision of the top 5%, 10 candidates": (noise, "top 5%", 10, False),
        "signal, best F1, 10 candidates": (SIGNAL, "f1", 10, False),
    }
    return {
        name: against_truth(one(random, *case) for random in generators(5, draws))
        for name, case in cases.items()
    }
