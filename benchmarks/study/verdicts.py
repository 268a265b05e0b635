"""How often the verdict finds signal: on pure noise, and where there is some."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from sklearn.metrics import cohen_kappa_score, f1_score, make_scorer

from cvledger.core.predictions import OutOfFold, Rows
from cvledger.inference.baseline import baseline, baseline_score, has_signal
from cvledger.inference.correction import estimate
from cvledger.inference.replay import Replay
from cvledger.metrics.metric import get_metric
from cvledger.metrics.threshold import parse_rule

FIRST_SEED = 10_000
"""The constants of `has_signal` were set on seeds below this one."""
OWN = {
    "kappa": make_scorer(cohen_kappa_score),
    "own f1_macro": make_scorer(f1_score, average="macro"),
}


@dataclass(frozen=True)
class Case:
    """`design` is folds, holdout, groups (of 8 rows), time or weights."""

    metric: str
    n_classes: int
    rows: int
    tries: int = 50
    design: str = "folds"
    positives: float = 0.5
    threshold: bool = False

    def __str__(self):
        extras = ", threshold" * self.threshold + ", rare class" * (self.positives < 0.5)
        return f"{self.metric}, {self.rows} rows, best of {self.tries}, {self.design}{extras}"


CASES = [
    *(Case(name, 2, 30) for name in ("roc_auc", "accuracy", "neg_log_loss", "matthews_corrcoef")),
    *(Case(name, 2, 200, 1) for name in ("roc_auc", "accuracy")),
    *(Case(name, 3, 60) for name in ("balanced_accuracy", "f1_macro", "neg_log_loss")),
    *(Case(name, 0, 30) for name in ("r2", "neg_root_mean_squared_error")),
    Case("neg_mean_absolute_error", 0, 200),
    Case("neg_median_absolute_error", 0, 60, 5),
    Case("kappa", 2, 60, 3),
    Case("roc_auc", 2, 20, 500),
    Case("roc_auc_ovr", 3, 45, 200),
    Case("average_precision", 2, 100, 1, positives=0.15),
    Case("precision", 2, 60),
    Case("neg_mean_absolute_error", 0, 15, 300),
    Case("own f1_macro", 3, 90, 1),
    Case("average_precision", 2, 100, positives=0.15),
    Case("neg_brier_score", 2, 200, positives=0.15),
    Case("f1", 2, 100, 20, positives=0.15, threshold=True),
    Case("balanced_accuracy", 2, 60, 20, threshold=True),
    *(Case(name, 2, 80, design="holdout") for name in ("roc_auc", "accuracy")),
    Case("neg_root_mean_squared_error", 0, 80, design="holdout"),
    *(Case("roc_auc", 2, 160, design=design) for design in ("groups", "time", "weights")),
    *(Case("neg_root_mean_squared_error", 0, 160, design=design) for design in ("groups", "time")),
]


def _table(case, effect, random):
    """Twelve features, of which the first three have this `effect` on the target."""
    n, unit, time, weight = case.rows, None, None, None
    noise = random.normal(size=(n, 13))
    if case.design == "groups":
        unit = np.arange(n) // 8
        noise = 0.9 * random.normal(size=(n, 13))[unit] + 0.45 * noise
    if case.design == "time":
        time, noise = np.arange(n, dtype=float), lfilter([0.6], [1, -0.8], noise, axis=0)
    if case.design == "weights":
        weight = random.lognormal(size=n)
    X = noise[:, 1:]
    y = noise[:, 0] + effect * X[:, :3].sum(axis=1)
    if case.n_classes:
        shares = [1 - case.positives] if case.n_classes == 2 else [1 / 3, 2 / 3]
        y = np.digitize(y, np.quantile(y, shares))
    return X, Rows(y, case.n_classes, unit, time, weight)


def _folds(case, rows):
    """Each row's fold, or -1 for a row that only trains."""
    index = np.arange(case.rows)
    if case.design == "time":
        return index * 6 // case.rows - 1
    if case.design == "groups":
        return rows.unit % 5
    rank = np.argsort(np.argsort(rows.y, kind="stable")) if case.n_classes else index
    return np.where(rank % 4, -1, 0) if case.design == "holdout" else rank % 5


def _tries(case, X, rows, output, random):
    """Ridge fits to the target, or to each class, with random features and penalties."""
    target = np.eye(case.n_classes)[rows.y] if case.n_classes else rows.y[:, None]
    fold = _folds(case, rows)
    used = random.random((case.tries, 1, X.shape[1])) < 0.4
    penalty = 10 ** random.uniform(0, 2.5, (case.tries, 1, 1)) * np.eye(X.shape[1])
    values = np.zeros((case.tries, *target.shape))
    for number in range(fold.max() + 1):
        fit = fold < number if case.design == "time" else fold != number
        centred, mean = (X - X[fit].mean(axis=0)) * used, target[fit].mean(axis=0)
        across = centred[:, fit].swapaxes(1, 2)
        slopes = np.linalg.solve(across @ centred[:, fit] + penalty, across @ target[fit])
        values[:, fold == number] = mean + centred[:, fold == number] @ slopes
    if not case.n_classes:
        values = values[..., 0]
    elif output == "label":
        values = values.argmax(axis=2)
    else:
        values = values.clip(0.01, None)
        values /= values.sum(axis=2, keepdims=True)
        values = values[..., 1] if case.n_classes == 2 else values
    row = np.flatnonzero(fold >= 0)
    return OutOfFold(row, fold[row], values[:, row])


def _found(case, effect, seed):
    """Whether the best try has signal, and whether its corrected interval clears the baseline."""
    random = np.random.default_rng([FIRST_SEED + seed, *str(case).encode()])
    metric = get_metric(OWN.get(case.metric, case.metric), n_classes=case.n_classes)
    X, rows = _table(case, effect, random)
    tries = _tries(case, X, rows, "proba" if case.threshold else metric.reads[0], random)
    rule = parse_rule(case.metric) if case.threshold else None
    replay = Replay(metric, rows, [tries], on=0, rule=rule)
    best = int(np.nanargmax(replay.scores))
    corrected, slots = estimate(replay, best), (metric, rows, tries.row, tries.fold)
    paired = has_signal(replay, best, corrected, rows, baseline(*slots))
    return paired, corrected.low > baseline_score(*slots)


def signal(draws):
    """The share of searches that show signal, beside that whose interval clears the baseline."""
    results = {}
    for case in CASES:
        effect = 5 / case.rows**0.5 * (1 if case.design == "folds" else 2)
        false, found = (
            np.mean([_found(case, size, seed) for seed in range(count)], axis=0)
            for size, count in ((0, draws), (effect, max(1, draws // 3)))
        )
        results[str(case)] = {
            "on noise": false[0],
            "on noise, unpaired": false[1],
            "with signal": found[0],
            "with signal, unpaired": found[1],
        }
    return results
