"""A race keeps the full search's winner with fewer fits, and its losers still count."""

import numpy as np
import pandas as pd
import pytest
from projects import table
from sklearn.linear_model import LogisticRegression
from strategies.models import Column, folds_done, run

from cvledger.core.errors import UserError
from cvledger.core.predictions import OutOfFold, Rows
from cvledger.engine.cache import FitCache
from cvledger.inference.correction import best_first, correct
from cvledger.inference.replay import Replay
from cvledger.ledger.identity import sketches
from cvledger.metrics.metric import get_metric

FRAME = table(400, signal=2)
COLUMNS = {"column": [1, 0, 2, 3]}


def test_the_losers_stop_and_the_winner_scores_as_in_the_full_grid(tuning_of):
    tuning = tuning_of(FRAME, Column(), COLUMNS, strategy="race", also=["accuracy"])
    raced, full = run(tuning), run(tuning.as_one_grid())
    assert folds_done(raced) == [1, 5, 1, 1]
    assert (raced.result.fitted, full.result.fitted) == (8, 20)
    ours, theirs = raced.evaluation(), full.evaluation()
    assert ours.winner == theirs.winner == 1
    assert ours.candidates[1].model_dump(exclude={"fit_time"}) == theirs.candidates[1].model_dump(
        exclude={"fit_time"}
    )
    np.testing.assert_array_equal(ours.fold_scores[:, 0], theirs.fold_scores[:, 0])
    loser = ours.candidates[0]
    assert loser.stopped == "after 1 of 5 folds, behind the leader"
    assert (loser.scores, loser.std, loser.error) == (
        {"roc_auc": None, "accuracy": None},
        None,
        None,
    )
    assert loser.fit_time == raced.result.fit_time[0, 0]


def test_equal_candidates_all_finish(tuning_of):
    tuning = tuning_of(FRAME, Column(), {"trap": [None, 99.0, 98.0]}, strategy="race")
    assert folds_done(run(tuning)) == [5, 5, 5]


def test_a_stopped_candidate_cannot_win_on_an_easy_fold(tuning_of):
    tuning = tuning_of(FRAME, Column(), COLUMNS, strategy="race")
    result = run(tuning).result
    result.scores["roc_auc"][0] = 1.0
    assert tuning.choose(result, [None] * 4) == 1
    assert tuning.choose(result, [None] * 4, [False, True, False, False]) == 1


def test_those_behind_a_leader_that_fails_later_run_again(tuning_of):
    last_fold = tuning_of(FRAME, Column(), {}).folds.splits[-1][1]
    grid = [{"trap": [float(FRAME["x1"][last_fold[0]])]}, {"noise": [2.0]}, {"column": [2]}]
    # Without train scores, the trap is met only where its row is validated.
    raced = run(tuning_of(FRAME, Column(), grid, strategy="race"), train_scores=False)
    assert "trapped" in raced.result.errors[0]
    assert (raced.winner, folds_done(raced)[1], list(raced.stopped)) == (1, 5, [2])


def test_a_barred_candidate_stops_no_other(tuning_of):
    tuning = tuning_of(FRAME, Column(), {"noise": [0.0, 3.0]}, strategy="race")
    assert folds_done(run(tuning))[1] < 5
    assert folds_done(run(tuning, barred=[tuning.plan.records[0].name])) == [5, 5]


def test_a_threshold_is_chosen_on_the_folds_that_a_candidate_ran_on(tuning_of):
    tuning = tuning_of(
        FRAME, Column(), COLUMNS, strategy="race", metric="f1", decision={"threshold": "f1"}
    )
    raced = run(tuning)
    made = raced.result.predictions
    slots, outputs = made.slots_of(0)
    assert 0 in raced.stopped
    assert raced.thresholds[0] == tuning.rule.choose(
        tuning.train.y[made.row[slots]], outputs["proba"], None
    )
    assert raced.thresholds[1] == run(tuning.as_one_grid()).thresholds[1]


def test_folds_of_one_row_race_in_rounds(tuning_of):
    cv = {"scheme": "leave_one_out"}
    raced = run(tuning_of(FRAME[:90], Column(), {"column": [2, 0]}, strategy="race", cv=cv))
    assert raced.winner == 1
    assert folds_done(raced) in ([30, 90], [60, 90])


def test_in_time_the_latest_fold_goes_first(tuning_of):
    frame = FRAME.assign(day=pd.date_range("2020-01-01", periods=len(FRAME)))
    tuning = tuning_of(
        frame,
        LogisticRegression(),
        {"C": [1e-6, 1.0]},
        strategy="race",
        metric="neg_log_loss",
        data={"time": "day"},
        cv={"scheme": "time_series"},
    )
    assert run(tuning).result.predictions.scored[0].tolist() == [False] * 4 + [True]


def test_a_rerun_comes_from_the_cache_and_a_full_grid_fits_only_the_rest(tuning_of, tmp_path):
    grid, cache = {"C": [1e-6, 1e-5, 1.0]}, FitCache(tmp_path, gb=1)
    tuning = tuning_of(FRAME, LogisticRegression(), grid, strategy="race", metric="neg_log_loss")
    first, again = run(tuning, cache), run(tuning, cache)
    assert (first.result.fitted, again.result.fitted, again.result.reused) == (7, 0, 7)
    assert again.evaluation().candidates == first.evaluation().candidates
    assert run(tuning.as_one_grid(), cache).result.fitted == 8


def test_equal_predictions_on_other_folds_are_another_try(tuning_of):
    made = run(tuning_of(FRAME, Column(), COLUMNS, strategy="race")).result.predictions
    made.outputs["proba"][:] = 0
    stopped, whole, *_ = sketches(made, 1.0)
    assert not np.allclose(stopped, whole)


def test_a_race_on_noise_is_corrected_to_about_chance(tuning_of):
    best, corrected, stopped = [], [], []
    for seed in range(12):
        frame = table(300, signal=0, columns=40, seed=seed)
        tuning = tuning_of(frame, Column(), {"column": range(40)}, strategy="race")
        raced = run(tuning, train_scores=False)
        made, done = raced.result.predictions, np.array(folds_done(raced))
        pool = []
        for folds in sorted(set(done), reverse=True):
            slots = made.fold < folds
            values = made.outputs["proba"][done == folds][:, slots]
            pool.append(OutOfFold(made.row[slots], made.fold[slots], values, bool(pool)))
        winner = 0, int((done[: raced.winner] == 5).sum())
        best.append(raced.result.scores["roc_auc"][raced.winner])
        corrected.append(correct(tuning.metric, tuning.train.rows, pool, winner).value)
        stopped.append(len(raced.stopped))
    assert np.mean(stopped) > 10
    assert np.mean(best) > 0.56
    assert np.mean(corrected) == pytest.approx(0.5, abs=0.025)


def test_a_try_stopped_after_a_lucky_repeat_is_not_taken_for_the_best():
    y, row = np.arange(200) % 2, np.tile(np.arange(200), 3)
    fold = np.arange(600) // 100
    whole = np.where((row < 60) & (fold > 1), 1 - y[row], y[row])  # Perfect in the first repeat.
    stopped = np.where(row < 6, 1 - y[row], y[row])[:200]
    pool = [
        OutOfFold(row, fold, whole[None]),
        OutOfFold(row[:200], fold[:200], stopped[None], with_previous=True, share=1 / 3),
    ]
    replay = Replay(get_metric("accuracy", n_classes=2), Rows(y, 2), pool, on=0)
    assert replay.scores == pytest.approx([0.8, 0.97])
    assert replay.completed.scores == pytest.approx([0.8, 0.79])
    assert best_first(replay).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("grid", "settings", "cause"),
    [
        ({}, {}, "only one candidate"),
        (COLUMNS, {"cv": {"scheme": "holdout"}}, "before the last fold"),
        (COLUMNS, {"select": "one_std_err"}, "search.select is one_std_err"),
        (COLUMNS, {"sampler": {}}, "search.sampler is set, which does nothing"),
    ],
)
def test_a_race_that_makes_no_sense_is_refused(tuning_of, grid, settings, cause):
    with pytest.raises(UserError, match=cause):
        run(tuning_of(FRAME, Column(), grid, strategy="race", **settings))
