"""What the correction costs: beside the fits, and on large pools. Times are CPU seconds."""

import tracemalloc

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.study.gaussian import Sample, output
from benchmarks.study.problems import folds, grid
from benchmarks.study.trial import search, timed
from cvledger.core.predictions import OutOfFold, Rows
from cvledger.inference.correction import correct
from cvledger.metrics.metric import get_metric
from cvledger.metrics.threshold import parse_rule

CASES = {"accuracy": ("accuracy", None), "ROC AUC": ("roc_auc", None), "best F1": ("f1", "f1")}


def _correcting(case, rows, probabilities):
    """Return a function that corrects the first try."""
    metric, rule = get_metric(case[0], n_classes=2), case[1] and parse_rule(case[1])
    pool = [
        tries if rule else OutOfFold(tries.row, tries.fold, output(metric, tries.values))
        for tries in probabilities
    ]
    return lambda: correct(metric, rows, pool, (0, 0), rule=rule)


def cost(draws):
    """200 logistic regressions on 5,000 rows by 20 columns, in five folds."""
    sample = Sample.draw(np.random.default_rng(0), 5000, np.full(20, 0.3), positives=0.2)
    candidates = grid(LogisticRegression(), C=np.geomspace(1e-4, 100, 200))
    rows, metric = sample.rows, get_metric("neg_log_loss", n_classes=2)
    (tries, _, _), fitting = timed(search, candidates, sample.X, rows, folds(rows), metric)
    figures = {}
    for name, case in CASES.items():
        seconds = np.median([timed(_correcting(case, rows, [tries]))[1] for _ in range(draws)])
        figures[name] = {"seconds": seconds, "cost / search": seconds / fitting}
    return figures


def scale(draws):
    """Random predictions. The memory is the peak of one correction, beyond the predictions."""
    random, figures = np.random.default_rng(0), {}
    for searches, size, n in ((1, 10_000, 500), (200, 50, 500), (1, 20, 800_000)):
        row = np.arange(n)
        rows = Rows((random.random(n) < 0.2).astype(int), 2)
        values = random.random((searches, size, n), dtype=np.float32)
        pool = [OutOfFold(row, row % 5, each) for each in values]
        for name, case in CASES.items():
            run = _correcting(case, rows, pool)
            seconds = np.median([timed(run)[1] for _ in range(draws)])
            tracemalloc.start()
            run()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            label = f"{searches} x {size:,} tries, {n:,} rows, {name}"
            figures[label] = {"seconds": seconds, "GB": peak / 1e9}
    return figures
