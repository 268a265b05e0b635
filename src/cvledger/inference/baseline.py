"""The best model that ignores the features, and whether a try beats it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import hypot, isfinite, sqrt

import numpy as np

from cvledger.core.predictions import Estimate, OutOfFold, Rows
from cvledger.inference.correction import TIE, pool_scores
from cvledger.inference.intervals import quantile
from cvledger.inference.replay import Replay
from cvledger.inference.units import deviation
from cvledger.metrics.metric import Metric

FALSE_SIGNAL = 0.03
"""The level of the one-sided test. It is below the promised 5%, since the error is approximate."""

LUCK_ERROR = 1 / 3
"""The standard error of the estimated luck of selection, as a share of it. Both constants were set
by simulation: `python -m benchmarks.study signal`."""


def baseline(metric: Metric, rows: Rows, row: np.ndarray, fold: np.ndarray) -> OutOfFold:
    """Return, as one try on these slots, the predictions of the best of scikit-learn's dummies.

    Each fold's dummy learns from the rows outside the fold, or from the earlier rows where `rows`
    has times. The values are what the metric reads, so a threshold rule does not apply to them.
    """
    guesses = _class_guesses if rows.n_classes else _value_guesses
    dummies = (OutOfFold(row, fold, values[None]) for values in guesses(metric, rows, row, fold))
    return _best(metric, rows, dummies)


def baseline_score(metric: Metric, rows: Rows, row: np.ndarray, fold: np.ndarray) -> float | None:
    """Return the baseline's cross-validation score, or None where the metric is undefined."""
    score = _score(metric, rows, baseline(metric, rows, row, fold))
    return score if isfinite(score) else None


def has_signal(
    replay: Replay, number: int, corrected: Estimate, rows: Rows, dummy: OutOfFold
) -> bool:
    """Tell whether a try, less the luck of its selection, beats the baseline by more than chance.

    `dummy` is `baseline` on the slots of the try's block. Both are scored on the same bootstrap
    draws of rows, groups or blocks of time, so a row that is hard for both adds no doubt. Where
    the baseline has no score there is nothing to hold against the try, and the answer is True.
    """
    # A constant learnt outside each fold leans away from that fold, so a fixed constant can beat
    # it without any feature. The try must also beat the constant learnt without folds.
    fixed = baseline(replay.metric, rows, dummy.row, np.zeros_like(dummy.fold))
    dummy = _best(replay.metric, rows, [dummy, replace(fixed, fold=dummy.fold)])
    place, index = replay.place(number)
    block = replay.blocks[place]
    slots = np.flatnonzero(np.isin(dummy.row, block.row))
    slots = slots[np.argsort(dummy.fold[slots], kind="stable")]  # The order of a block's slots.
    values = np.concatenate([block.outputs(slice(index, index + 1)), dummy.values[:, slots]])
    both = OutOfFold(block.row, dummy.fold[slots], values)
    pair = Replay(replay.metric, rows, [both], on=0)
    if np.isnan(pair.scores[1]):
        return True
    # Small folds bias some scores, R² down and average precision up. The corrected score may be
    # free of that bias, and then what it is compared with must be too.
    to_beat = pair.scores[1] - min(0.0, pair.small_fold_bias[1])
    bias = pair.small_fold_bias[0]
    if bias > 0 and corrected.value <= pair.scores[0] - bias:
        both = replace(both, fold=np.zeros_like(both.fold))
    to_beat = float(np.fmax(to_beat, _shuffled_score(replay.metric, rows, both)))
    gain = corrected.value - to_beat
    if not gain > TIE * abs(to_beat):
        return False
    luck = replay.scores[number] - corrected.value
    error = hypot(_paired_error(pair, corrected.value, to_beat), LUCK_ERROR * luck)
    return bool(gain > quantile(pair.freedom, FALSE_SIGNAL) * error)


def _shuffled_score(metric: Metric, rows: Rows, tries: OutOfFold) -> float:
    """The mean score of try 0's predictions, shuffled among the rows.

    They too ignore the features, and under a metric such as macro F1 they beat every constant.
    """
    random = np.random.default_rng(0)
    shuffles = np.clip(1_000_000 // tries.values[0].size, 3, 16)
    values = np.stack([random.permutation(tries.values[0]) for _ in range(shuffles)])
    return float(pool_scores(metric, rows, [replace(tries, values=values)], on=0)[0].mean())


def _paired_error(pair: Replay, score: float, to_beat: float) -> float:
    """The standard error of the gain of try 0 over try 1, the baseline."""
    evidence = pair.evidence(0, pair.error(0))
    worst, best = evidence.bounds
    # The baseline's own spread would hide a large gain on few rows. The ratio of the two distances
    # to a perfect score is free of it, and has the same error as their difference on noise.
    ratio = (best - score) / (best - to_beat) if isfinite(best) and best > to_beat else 1.0
    spread = min(deviation(pair.inside[0] - share * pair.inside[1]) for share in (1.0, ratio))
    variance = (spread / pair.draws.spread(pair.draws.inside)) ** 2
    if isfinite(worst) and isfinite(best):
        # A lucky score near the top understates its variance. Add what a proportion's would gain
        # on the way down to the baseline (Wilson 1927).
        gained = (to_beat - worst) * (best - to_beat) - (score - worst) * (best - score)
        variance += max(0.0, gained) / evidence.support
    # Each row also trains the other folds' fits, which doubles it (Nadeau and Bengio 2003).
    return sqrt(variance * (2 if pair.blocks[0].n_folds > 1 else 1))


def _best(metric: Metric, rows: Rows, dummies: Iterable[OutOfFold]) -> OutOfFold:
    return max(dummies, key=lambda dummy: np.nan_to_num(_score(metric, rows, dummy), nan=-np.inf))


def _score(metric: Metric, rows: Rows, dummy: OutOfFold) -> float:
    return float(pool_scores(metric, rows, [dummy], on=0)[0][0])


def _folds(
    rows: Rows, row: np.ndarray, fold: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each fold's slots, and a mask of the rows that its dummy learns from."""
    order = np.argsort(fold, kind="stable")
    for slots in np.split(order, np.flatnonzero(np.diff(fold[order])) + 1):
        known = np.ones(len(rows.y), dtype=bool)
        known[row[slots]] = False
        if rows.time is not None and (earlier := rows.time < rows.time[row[slots]].min()).any():
            known = earlier
        if not (known if rows.weight is None else rows.weight[known]).any():
            known[:] = True  # One fold holds every row.
        yield slots, known


def _value_guesses(
    metric: Metric, rows: Rows, row: np.ndarray, fold: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the predictions of the mean and of the median."""
    mean, median = np.empty((2, len(row)))
    for slots, known in _folds(rows, row, fold):
        y, weight = rows.y[known], None if rows.weight is None else rows.weight[known]
        mean[slots] = np.average(y, weights=weight)
        method = "linear" if weight is None else "inverted_cdf"
        median[slots] = np.quantile(y, 0.5, weights=weight, method=method)  # type: ignore[call-overload]
    yield from (mean, median)


def _class_guesses(
    metric: Metric, rows: Rows, row: np.ndarray, fold: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the predictions of the commonest class, the last class, the prior and a random guess.

    The first two are the same in every fold: under leave-one-out, the commonest class among the
    other rows can be the wrong one every time.
    """
    labels, classes = metric.needs == "label", rows.n_classes
    # Guessing at random is left out where it can beat a constant only by luck.
    at_random = labels and metric.name.endswith(("_macro", "_weighted"))
    priors, guessed = [], np.zeros(len(row), dtype=int)
    fold_of = np.empty(len(row), dtype=int)
    for place, (slots, known) in enumerate(_folds(rows, row, fold)):
        weight = None if rows.weight is None else rows.weight[known]
        mass = np.bincount(rows.y[known], weight, classes)
        priors.append(mass / mass.sum())
        fold_of[slots] = place
        if at_random:
            seen = np.flatnonzero(mass)
            drawn = np.random.RandomState(0).multinomial(1, priors[-1][seen], len(slots))
            guessed[slots] = seen[drawn.argmax(axis=1)]

    def output(shares: np.ndarray) -> np.ndarray:
        return shares.argmax(axis=1) if labels else shares[:, 1] if classes == 2 else shares

    for code in dict.fromkeys([int(np.bincount(rows.y).argmax()), classes - 1]):
        yield output(np.eye(1, classes, code)).repeat(len(row), axis=0)
    yield output(np.array(priors))[fold_of]
    if at_random:
        yield guessed
