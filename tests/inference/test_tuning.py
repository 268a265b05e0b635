"""Noise looks like noise under tuning in steps and after the data changes, and signal stays."""

from dataclasses import astuple, replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from leaders import leaders

from benchmarks.study import strategies, tasks
from benchmarks.study.figures import generators
from benchmarks.study.tuning import CHANGES, Problem, hit_rate
from cvledger.core.predictions import OutOfFold, Rows
from cvledger.inference.comparison import gain
from cvledger.inference.correction import best_first, estimate, history, pool_scores
from cvledger.inference.inheritance import Ranking
from cvledger.inference.parents import mixing_weights
from cvledger.inference.replay import Replay
from cvledger.metrics.metric import get_metric

ACCURACY = get_metric("accuracy", n_classes=2)
NOISE = Problem(partial(tasks.normal, n=200, signal=0))
STEPS = partial(strategies.keep_if_better, steps=120)


@pytest.fixture(autouse=True)
def _few_draws_and_fresh_rows(monkeypatch):
    monkeypatch.setattr("cvledger.inference.replay.MOST_DRAWS", 250)
    monkeypatch.setattr(tasks, "FRESH", 1000)


def replays(problem, strategy, draws):
    for random in generators(0, draws):
        tuning = problem.tuned(random, strategy)
        rows, pool = tuning.pool()
        yield tuning, Replay(tuning.metric, rows, pool, on=len(pool) - 1)


def best_and_corrected(problem, strategy, draws=12):
    found = [
        (replay.scores[tuning.winner], estimate(replay, tuning.winner).value)
        for tuning, replay in replays(problem, strategy, draws)
    ]
    return np.mean(found, axis=0)


def guesses(random, y, tries, accuracy=0.5, row=None):
    row = np.arange(len(y)) if row is None else row
    right = random.random((tries, len(row))) < accuracy
    return OutOfFold(row, row % 5, np.where(right, y[row], 1 - y[row]))


@pytest.mark.parametrize(
    ("metric", "strategy"),
    [
        ("accuracy", STEPS),
        ("roc_auc", STEPS),
        (hit_rate, partial(strategies.keep_if_better, steps=80)),
        ("accuracy", strategies.greedy),
        ("accuracy", strategies.two_people),
    ],
    ids=["keep if better", "ROC AUC", "own scorer", "greedy", "two people"],
)
def test_tuning_in_steps_finds_nothing_in_noise(metric, strategy):
    best, corrected = best_and_corrected(replace(NOISE, metric=metric), strategy)
    assert best > 0.59
    assert corrected == pytest.approx(0.5, abs=0.035)


def test_the_chart_stays_flat_and_no_gain_is_claimed_on_noise():
    curves, gains = [], []
    for tuning, replay in replays(NOISE, STEPS, 12):
        curves.append(history(replay, [20, 40, 80, len(replay.scores)]))
        assert curves[-1][-1][2] == pytest.approx(estimate(replay, tuning.winner).value)
        gains.append(gain(replay, tuning.winner, 0))
    _, best, corrected = np.mean(curves, axis=0).T
    assert best[-1] - best[0] > 0.03
    assert corrected == pytest.approx(0.5, abs=0.035)
    assert np.mean([each.value for each in gains]) == pytest.approx(0, abs=0.035)
    assert sum(each.low > 0 for each in gains) <= 2


def test_a_real_gain_survives_tuning_in_steps():
    problem, misses = Problem(partial(tasks.normal, n=600, signal=0.5)), []
    for tuning, replay in replays(problem, STEPS, 6):
        assert gain(replay, tuning.winner, 0).low > 0.05
        misses.append(estimate(replay, tuning.winner).value - tuning.truth(tuning.winner))
    assert np.mean(misses) == pytest.approx(0, abs=0.035)  # 0.02, and the noise of six draws.


@pytest.mark.parametrize("at", [0, 60])
def test_a_leaky_try_among_the_steps_leaves_the_winner_alone(at):
    moves = []
    for tuning, replay in replays(NOISE, STEPS, 4):
        rows, pool = tuning.pool()
        pool.insert(at, replace(pool[0], values=rows.y[pool[0].row][None].astype(np.int8)))
        winner = tuning.winner + (tuning.winner >= at)
        leaked = estimate(Replay(ACCURACY, rows, pool, on=0), winner)
        moves.append(leaked.value - estimate(replay, tuning.winner).value)
    assert np.abs(moves).max() < 0.015


def test_unrelated_tries_count_the_same_one_by_one_as_in_a_grid():
    for tuning, replay in replays(NOISE, partial(strategies.unrelated, blocks=60), 4):
        rows, pool = tuning.pool()
        grid = replace(pool[0], values=np.vstack([tries.values for tries in pool]))
        together = estimate(Replay(ACCURACY, rows, [grid], on=0), tuning.winner)
        assert estimate(replay, tuning.winner).value == pytest.approx(together.value, abs=0.01)


@pytest.mark.parametrize("change", CHANGES)
def test_the_luck_of_steps_stays_out_after_the_data_changes(change):
    strategy = partial(strategies.after_change, strategy=STEPS, **CHANGES[change])
    assert best_and_corrected(NOISE, strategy)[1] == pytest.approx(0.5, abs=0.035)


@pytest.mark.parametrize("old", [380, 348, 267, 200, 80])
@pytest.mark.parametrize("rerun_all", [False, True])
def test_luck_fades_with_the_share_of_new_rows(old, rerun_all):
    y, found = np.arange(400) % 2, []
    for random in generators(old, 20):
        now = guesses(random, y, 100)
        before = OutOfFold(now.row[:old], now.fold[:old], now.values[:, :old])
        if not rerun_all:
            now = replace(now, values=now.values[[(before.values == y[:old]).sum(1).argmax()]])
        [(_, best, corrected)] = leaders(Replay(ACCURACY, Rows(y, 2), [before, now], on=1), 1)
        found.append((best, corrected.value))
    best, corrected = np.mean(found, axis=0)
    assert best > 0.52
    assert corrected == pytest.approx(0.5, abs=0.015)


def test_tries_that_a_race_stopped_count():
    y, found = np.arange(300) % 2, []
    for random in generators(0, 20):
        tries = guesses(random, y, 200)
        first = tries.fold == 0
        order = np.argsort(-(tries.values == y)[:, first].sum(axis=1))
        stopped = OutOfFold(tries.row[first], tries.fold[first], tries.values[order[5:]][:, first])
        finished = replace(tries, values=tries.values[order[:5]], with_previous=True)
        for pool in ([finished], [stopped, finished]):
            found.append(leaders(Replay(ACCURACY, Rows(y, 2), pool, on=len(pool) - 1), 1)[0][2])
    alone, pooled = np.reshape([each.value for each in found], (-1, 2)).mean(axis=0)
    assert alone > 0.525
    assert pooled == pytest.approx(0.5, abs=0.015)


def test_a_partial_try_keeps_its_plain_score_and_is_compared_on_its_own_rows():
    random, y = np.random.default_rng(0), np.arange(2000) % 2
    pool = [guesses(random, y, 1, accuracy, np.arange(400)) for accuracy in (0.6, 0.99)]
    pool.append(guesses(random, y, 1, 0.8))
    replay = Replay(ACCURACY, Rows(y, 2), pool, on=2)
    assert replay.scores == pytest.approx([(each.values == y[each.row]).mean() for each in pool])
    assert replay.coverage.tolist() == [0.2, 0.2, 1]
    assert best_first(replay).tolist() == [2, 1, 0]
    expected = (pool[2].values[:, :400] == y[:400]).mean() - replay.scores[0]
    assert gain(replay, 2, 0).value == pytest.approx(expected, abs=0.002)


def test_merging_blocks_with_equal_folds_keeps_each_try_in_its_place():
    random, rows = np.random.default_rng(0), Rows(np.arange(60) % 2, 2)
    pool = [guesses(random, rows.y, size, row=np.arange(n)) for size, n in [(2, 60), (1, 45)] * 3]
    alone = [pool_scores(ACCURACY, rows, [tries], on=0)[0] for tries in pool]
    assert Replay(ACCURACY, rows, pool, on=0).scores == pytest.approx(np.concatenate(alone))
    assert np.hstack(pool_scores(ACCURACY, rows, pool, on=0)) == pytest.approx(np.hstack(alone))


def test_a_gain_changes_sign_with_the_order_of_the_tries():
    [(tuning, replay)] = replays(NOISE, STEPS, 1)
    value, low, high, error = astuple(gain(replay, tuning.winner, 3))
    assert astuple(gain(replay, 3, tuning.winner)) == pytest.approx((-value, -high, -low, error))


@given(arrays(float, (9, 4), elements=st.integers(-50, 50)), st.sets(st.integers(1, 8)))
def test_the_running_ranking_equals_a_sort(scores, cuts):
    ranking = Ranking(*scores.shape)
    for part in np.split(scores, sorted(cuts)):
        ranking.add(part)
    ranked = np.take_along_axis(scores, ranking.at(np.arange(9)), axis=0)
    assert (ranked == -np.sort(-scores, axis=0)).all()


def test_a_parent_that_hardly_varies_takes_no_weight_from_the_true_one():
    parent, change = np.random.default_rng(0).normal(size=(2, 500))
    weights = mixing_weights(np.stack([parent, 1e-3 * change]), 0.9 * parent + 0.1 * change)
    assert weights == pytest.approx([0.9, 0.1], abs=0.02)
