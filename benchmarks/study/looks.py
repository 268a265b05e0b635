"""The test interval of the best of many looks. Independent equals are the hardest case."""

import numpy as np
from scipy.special import ndtr

from benchmarks.study.figures import covered, generators
from cvledger.core.predictions import Rows
from cvledger.inference.holdout import score_test
from cvledger.metrics.metric import get_metric


def _labels(random, looks, n, accuracy, *, weighted=False):
    y = np.arange(n) % 2
    rows = Rows(y, 2, weight=random.lognormal(size=n) if weighted else None)
    return "accuracy", rows, np.where(random.random((looks, n)) < accuracy, y, 1 - y), accuracy


def _ranking(random, looks):
    y = (np.arange(300) < 30).astype(int)
    return "roc_auc", Rows(y, 2), 1.5 * y + random.normal(size=(looks, 300)), ndtr(1.5 / 2**0.5)


def _heavy_tails(random, looks):
    y = random.normal(size=200)
    outputs = y + random.standard_t(5, size=(looks, 200))
    return "neg_root_mean_squared_error", Rows(y, 0), outputs, -np.sqrt(5 / 3)


CASES = {
    "accuracy 0.8, 1,000 rows": lambda random, looks: _labels(random, looks, 1000, 0.8),
    "accuracy 0.9, 50 rows": lambda random, looks: _labels(random, looks, 50, 0.9),
    "accuracy 0.8, 300 weighted rows": lambda *given: _labels(*given, 300, 0.8, weighted=True),
    "ROC AUC, 30 positives of 300": _ranking,
    "RMSE, 200 rows, heavy tails": _heavy_tails,
}


def looks(draws):
    """How often the interval of the best look holds its true score."""

    def coverage(case, taken, counted):
        estimates = []
        for random in generators(8, draws):
            name, rows, outputs, truth = case(random, taken)
            metric = get_metric(name, n_classes=rows.n_classes)
            best = outputs[metric.many(rows.y, outputs, rows.weight).argmax()]
            estimates.append(score_test(metric, rows, best, looks=counted))
        return covered(truth, estimates)

    return {
        name: {
            "1 look": coverage(case, 1, 1),
            "best of 3": coverage(case, 3, 3),
            "best of 40": coverage(case, 40, 40),
            "best of 40, counted as 1": coverage(case, 40, 1),
        }
        for name, case in CASES.items()
    }
