from dataclasses import astuple, replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from leaders import leaders
from scipy.signal import lfilter
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, make_scorer
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

from cvledger.core.errors import UserError
from cvledger.core.predictions import OutOfFold, Rows
from cvledger.inference.correction import correct, history, pool_scores
from cvledger.inference.replay import Replay
from cvledger.metrics.metric import get_metric

ACCURACY = get_metric("accuracy", n_classes=2)
METRICS = [
    get_metric(name, n_classes=k)
    for k, names in {
        2: ["accuracy", "f1", "precision", "roc_auc", "average_precision", "neg_log_loss"],
        3: ["balanced_accuracy", "matthews_corrcoef", "roc_auc_ovr", "neg_brier_score"],
        0: ["r2", "neg_root_mean_squared_error", "neg_mean_absolute_error"],
    }.items()
    for name in names
]
every_metric = pytest.mark.parametrize("metric", METRICS, ids=lambda metric: metric.name)


def five_folds(values):
    row = np.arange(values.shape[1])
    return OutOfFold(row, row % 5, values)


def outputs(random, metric, y, tries, skill=0.0):
    if not metric.n_classes:
        return skill * y + random.normal(size=(tries, len(y)))
    odds = random.normal(size=(tries, len(y), metric.n_classes))
    odds = np.exp(odds + skill * np.eye(metric.n_classes)[y])
    proba = odds / odds.sum(axis=2, keepdims=True)
    if metric.needs == "label":
        return proba.argmax(axis=2).astype(np.int8)
    return proba[..., 1] if metric.n_classes == 2 else proba


def rows_for(metric, n, **more):
    y = np.arange(n) % metric.n_classes if metric.n_classes else np.sin(np.arange(n))
    return Rows(y, metric.n_classes, **more)


def best_corrected(metric, rows, tries):
    [(_, best, estimate)] = leaders(Replay(metric, rows, [tries], on=0), 1)
    return best, estimate


@pytest.mark.parametrize("name", ["accuracy", "roc_auc", "f1", "average_precision"])
def test_one_try_gives_the_score_of_scikit_learn(name):
    X, y = make_classification(83, random_state=0)
    splits = list(RepeatedStratifiedKFold(n_splits=4, n_repeats=2, random_state=0).split(X, y))
    metric, model = get_metric(name, n_classes=2), LogisticRegression()
    method = model.predict if metric.needs == "label" else model.decision_function
    values = [model.fit(X[train], y[train]) and method(X[held]) for train, held in splits]
    tries = OutOfFold(
        np.concatenate([held for _, held in splits]),
        np.arange(8).repeat([len(held) for _, held in splits]),
        np.concatenate(values)[None],
    )
    estimate = correct(metric, Rows(y, 2), [tries], (0, 0))
    expected = cross_val_score(model, X, y, cv=splits, scoring=name).mean()
    assert estimate.value == pytest.approx(expected, abs=1e-12)
    assert estimate.low < estimate.value < estimate.high


@every_metric
@pytest.mark.parametrize("n", [60, 400])
def test_equally_good_tries_lose_their_luck(metric, n):
    random, rows = np.random.default_rng(0), rows_for(metric, n)
    luck, left = [], []
    for _ in range(8):
        tries = five_folds(outputs(random, metric, rows.y, 40, skill=0.7))
        truth = pool_scores(metric, rows, [tries], on=0)[0].mean()
        best, estimate = best_corrected(metric, rows, tries)
        luck.append(best - truth)
        left.append(estimate.value - truth)
    assert abs(np.mean(left)) < 0.4 * np.mean(luck)


@given(st.sampled_from(METRICS), st.permutations(range(4)), st.integers(0, 3))
def test_order_of_blocks_chosen_together_makes_no_difference(metric, order, home):
    random, rows = np.random.default_rng(0), rows_for(metric, 45)
    pool = [five_folds(outputs(random, metric, rows.y, 3, skill=1)) for _ in range(4)]
    pool = [replace(tries, with_previous=True) for tries in pool]
    moved = correct(metric, rows, [pool[at] for at in order], (order.index(home), 1))
    assert astuple(moved) == pytest.approx(astuple(correct(metric, rows, pool, (home, 1))))


@every_metric
@pytest.mark.parametrize("skill", [0.5, 1e3, None], ids=["weak", "perfect", "constant"])
@pytest.mark.parametrize("held", [[range(s, 20, 5) for s in range(5)], 1, 2, [range(8)]])
def test_tiny_input_gives_a_finite_interval_in_range(metric, skill, held):
    y = np.r_[1, 1, 1, 2, 2, np.zeros(15, dtype=int)]
    y = y % metric.n_classes if metric.n_classes else np.sin(np.arange(20))
    values = outputs(np.random.default_rng(0), metric, y, 4, skill=min(skill or 0, 30))
    if skill is None:
        values = values[:, :1].repeat(20, axis=1)
    elif skill > 1 and not metric.n_classes:
        values = np.tile(y, (4, 1))
    folds = list(combinations(range(20), held)) if isinstance(held, int) else held
    row, fold = np.concatenate(folds), np.arange(len(folds)).repeat(len(folds[0]))
    _, estimate = best_corrected(
        metric, Rows(y, metric.n_classes), OutOfFold(row, fold, values[:, row])
    )
    assert np.isfinite(astuple(estimate)).all()
    assert metric.bounds[0] <= estimate.low <= estimate.value <= estimate.high <= metric.bounds[1]
    assert estimate.high - estimate.low > 0.02


@pytest.mark.parametrize("metric", METRICS[:6] + METRICS[-3:], ids=lambda metric: metric.name)
def test_equals_the_plain_bootstrap_with_weights(metric):
    random = np.random.default_rng(0)
    rows = rows_for(metric, 300, weight=random.uniform(0.5, 2, size=300))
    values = outputs(random, metric, rows.y, 12, skill=0.7)
    holdout = OutOfFold(np.arange(300), np.zeros(300, dtype=int), values)
    draws, left_out = Replay(metric, rows, [holdout], on=0).draws, []
    for counts in draws.inside[draws.bundle].T[:400]:
        picked = metric.many(rows.y, values, rows.weight * counts).argmax()
        left_out.append(metric(rows.y, values[picked], rows.weight * (counts == 0)))
    _, estimate = best_corrected(metric, rows, holdout)
    assert estimate.value == pytest.approx(np.mean(left_out), abs=0.25 * np.std(left_out))
    assert estimate.high - estimate.low == pytest.approx(3.92 * np.std(left_out), rel=0.15)


@pytest.mark.parametrize(("name", "n_classes"), [("r2", 0), ("average_precision", 2)])
def test_small_folds_do_not_bias_the_corrected_score(name, n_classes):
    metric, random = get_metric(name, n_classes=n_classes), np.random.default_rng(0)
    row, shifts = np.arange(100), []
    for _ in range(10):
        rows = Rows((row < 20) * 1 if n_classes else random.normal(size=100), n_classes)
        values = outputs(random, metric, rows.y, 60, skill=0.7)
        small, whole = (OutOfFold(row, row % folds, values) for folds in (5, 1))
        scores = pool_scores(metric, rows, [small, whole], on=0)
        corrected = [best_corrected(metric, rows, tries)[1].value for tries in (small, whole)]
        shifts.append([np.subtract(*scores).mean(), np.subtract(*corrected)])
    in_scores, in_corrected = np.abs(np.mean(shifts, axis=0))
    assert in_scores > 0.06
    assert in_corrected < 0.025


def test_a_leaky_try_neither_lifts_nor_sinks_the_winner():
    random, rows = np.random.default_rng(0), rows_for(ACCURACY, 200)
    tries = five_folds(outputs(random, ACCURACY, rows.y, 50))
    [(winner, _, alone)] = leaders(Replay(ACCURACY, rows, [tries], on=0), 1)
    assert correct(ACCURACY, rows, [tries, five_folds(rows.y[None])], winner) == alone


def test_narrowing_the_grid_to_the_winner_keeps_its_luck_out():
    random, rows = np.random.default_rng(0), rows_for(ACCURACY, 200)
    tries = five_folds(outputs(random, ACCURACY, rows.y, 200))
    again = five_folds(tries.values[[(tries.values == rows.y).sum(axis=1).argmax()]])
    assert correct(ACCURACY, rows, [again], (0, 0)).value > 0.57
    assert correct(ACCURACY, rows, [tries, again], (1, 0)).value < 0.53


def test_other_blocks_are_judged_on_this_searchs_rows_with_their_own_folds():
    rows = rows_for(ACCURACY, 120)
    ours = five_folds(np.zeros((1, 100), dtype=np.int8))
    row = np.arange(119, 7, -1)
    theirs = OutOfFold(row, row % 3, np.where(row < 100, rows.y[row], 1 - rows.y[row])[None])
    assert np.concatenate(pool_scores(ACCURACY, rows, [ours, theirs], on=0)).tolist() == [0.5, 1]
    assert correct(ACCURACY, rows, [ours, theirs], (0, 0)).value == 0.5


def test_failed_tries_are_passed_over():
    metric = get_metric("roc_auc", n_classes=2)
    rows = rows_for(metric, 100)
    values = outputs(np.random.default_rng(0), metric, rows.y, 5)
    failed = five_folds(np.full((2, 100), np.nan))
    alone = correct(metric, rows, [five_folds(values)], (0, 2))
    assert correct(metric, rows, [failed, five_folds(values)], (1, 2)) == alone
    with pytest.raises(UserError, match="undefined"):
        correct(metric, rows, [failed], (0, 0))


def test_fits_on_different_scales_do_not_spoil_roc_auc():
    metric = get_metric("roc_auc", n_classes=2)
    rows = rows_for(metric, 100)
    tries = five_folds(outputs(np.random.default_rng(0), metric, rows.y, 9, skill=1))
    shifted = five_folds(tries.values + 10 * tries.fold)
    assert best_corrected(metric, rows, shifted) == best_corrected(metric, rows, tries)


def test_fits_on_different_scales_do_not_spoil_pooled_average_precision():
    metric = get_metric("average_precision", n_classes=2)
    rows = rows_for(metric, 100)
    tries = five_folds(outputs(np.random.default_rng(0), metric, rows.y, 9, skill=2))
    shifted = five_folds(tries.values + 10 * tries.fold)
    plain, moved = (best_corrected(metric, rows, each)[1].value for each in (tries, shifted))
    assert plain > 0.85
    assert moved == pytest.approx(plain, abs=0.02)


def test_repeats_and_copies_tell_no_more_than_their_rows():
    rows = rows_for(ACCURACY, 100)
    tries = five_folds(outputs(np.random.default_rng(0), ACCURACY, rows.y, 20, skill=1))
    row, values = np.tile(tries.row, 3), np.tile(tries.values, 3)
    repeats = OutOfFold(row, row % 5 + 5 * np.arange(3).repeat(100), values)
    expected = pytest.approx(astuple(correct(ACCURACY, rows, [tries], (0, 0))))
    assert astuple(correct(ACCURACY, rows, [repeats], (0, 0))) == expected
    copied = Rows(rows.y[row], 2, unit=row)
    assert astuple(correct(ACCURACY, copied, [five_folds(values)], (0, 0))) == expected


@pytest.mark.parametrize("with_a_copy", [False, True])
@pytest.mark.parametrize(("memory", "least", "most"), [(0, 0.8, 1.25), (0.95, 2.5, 7)])
def test_blocks_of_time_grow_with_the_memory_of_the_losses(memory, least, most, with_a_copy):
    metric = get_metric("neg_mean_squared_error", n_classes=0)
    y = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=3000))
    tries, time = five_folds(np.zeros((1, 3000))), np.arange(3000.0)
    unit = np.r_[0, np.arange(2999)] if with_a_copy else None
    in_time = correct(metric, Rows(y, 0, unit, time), [tries], (0, 0))
    assert least < in_time.error / correct(metric, Rows(y, 0), [tries], (0, 0)).error < most


@every_metric
def test_rows_without_weight_do_not_count(metric):
    rows = rows_for(metric, 90, weight=np.where(np.arange(90) < 60, 7.0, 0))
    values = outputs(np.random.default_rng(0), metric, rows.y, 6, skill=1)
    weighted = correct(metric, rows, [five_folds(values)], (0, 0))
    cut = correct(metric, rows_for(metric, 60), [five_folds(values[:, :60])], (0, 0))
    assert astuple(weighted) == pytest.approx(astuple(cut))


def test_a_few_heavy_rows_widen_the_interval():
    tries = five_folds(np.random.default_rng(0).integers(2, size=(1, 400)))
    heavy = rows_for(ACCURACY, 400, weight=np.where(np.arange(400) < 40, 100.0, 1))
    even = correct(ACCURACY, rows_for(ACCURACY, 400), [tries], (0, 0))
    assert correct(ACCURACY, heavy, [tries], (0, 0)).error > 2 * even.error


def test_own_scorer_is_corrected_at_a_few_calls_a_try():
    calls = []

    def agreement(y, labels):
        calls.append(1)
        return np.mean(y == labels)

    metric, rows = get_metric(agreement, n_classes=2), rows_for(ACCURACY, 200)
    guesses = np.random.default_rng(0).integers(2, size=(20, 300, 200))
    best, estimates = zip(
        *(best_corrected(metric, rows, five_folds(g)) for g in guesses), strict=True
    )
    assert np.mean(best) > 0.59
    assert np.mean([estimate.value for estimate in estimates]) == pytest.approx(0.5, abs=0.015)
    assert len(calls) < 17 * 20 * 300


def test_own_scorer_that_is_a_total_is_corrected_on_its_own_scale():
    tries = five_folds(np.random.default_rng(0).integers(2, size=(100, 200)))
    total, share, builtin = (
        best_corrected(get_metric(scorer, n_classes=2), rows_for(ACCURACY, 200), tries)[1]
        for scorer in (lambda y, p: np.sum(y == p), lambda y, p: np.mean(y == p), "accuracy")
    )
    assert np.divide(astuple(total), 40) == pytest.approx(astuple(share))
    assert share.value == pytest.approx(builtin.value, abs=0.02)


def test_own_scorer_stays_below_its_perfect_score():
    metric = get_metric(make_scorer(cohen_kappa_score), n_classes=2)
    rows = rows_for(metric, 30)
    estimate = correct(metric, rows, [five_folds(rows.y[None])], (0, 0))
    assert estimate.low < 0.95
    assert estimate.high == 1


def test_the_curve_gives_the_correction_of_each_earlier_pool():
    random, rows = np.random.default_rng(0), rows_for(ACCURACY, 150)
    pool = [five_folds(outputs(random, ACCURACY, rows.y, 8)) for _ in range(6)]
    curve = history(Replay(ACCURACY, rows, pool, on=5))
    for blocks, point in enumerate(curve, 1):
        [(_, best, estimate)] = leaders(Replay(ACCURACY, rows, pool[:blocks], on=0), 1)
        assert point == pytest.approx((8 * blocks, best, estimate.value))


def test_the_curve_passes_over_a_try_that_may_not_lead():
    random, rows = np.random.default_rng(0), rows_for(ACCURACY, 150)
    pool = [five_folds(outputs(random, ACCURACY, rows.y, 8)), five_folds(rows.y[None])]
    replay = Replay(ACCURACY, rows, pool, on=0)
    before, after = history(replay, among=np.arange(8))
    assert after[1] == before[1] < history(replay)[1][1] == 1


def test_leaders_are_corrected_as_if_each_had_won():
    random, rows = np.random.default_rng(0), rows_for(ACCURACY, 150)
    pool = [five_folds(outputs(random, ACCURACY, rows.y, 8, skill=s)) for s in (0.5, 0.6)]
    ranked = leaders(Replay(ACCURACY, rows, pool, on=0), 4)
    scores = np.sort(np.concatenate(pool_scores(ACCURACY, rows, pool, on=0)))[::-1]
    assert [score for _, score, _ in ranked] == pytest.approx(scores[:4])
    assert all(correct(ACCURACY, rows, pool, place) == estimate for place, _, estimate in ranked)
