import numpy as np
import pytest

from cvledger.core.errors import UserError
from cvledger.core.predictions import OutOfFold, Rows
from cvledger.inference.comparison import difference, ties
from cvledger.inference.replay import Replay
from cvledger.metrics.metric import get_metric

ACCURACY = get_metric("accuracy", n_classes=2)
ROW = np.arange(600)
ROWS = Rows(ROW % 2, 2)


def tries_of(right, row=ROW):
    return OutOfFold(row, row % 5, np.where(right, ROWS.y[row], 1 - ROWS.y[row]))


def with_accuracies(accuracies, seed=0):
    chance = np.random.default_rng(seed).random((len(accuracies), len(ROW)))
    return tries_of(chance < np.array(accuracies)[:, None])


def tied(tries, winner):
    return ties(Replay(ACCURACY, ROWS, [tries], on=0), winner)


def best_of(tries):
    return int((tries.values == ROWS.y).sum(axis=1).argmax())


def test_hundreds_of_equals_all_tie_and_a_poor_try_does_not():
    tries = with_accuracies([0.8] * 300 + [0.55])
    marks = tied(tries, best_of(tries))
    assert marks.tolist() == [True] * 300 + [False]


def test_pairing_tells_apart_what_two_intervals_could_not():
    right = np.tile(ROW < 360, (4, 1)).astype(float)
    right[1, :2] = right[2, :24] = 0
    tries = tries_of(right)
    tries = OutOfFold(ROW, tries.fold, np.r_[tries.values, np.full((1, 600), np.nan)])
    assert tied(tries, 0).tolist() == [True, True, False, True, False]


def test_a_single_try_ties_with_itself():
    assert tied(with_accuracies([1.0]), 0).tolist() == [True]


def test_searching_harder_does_not_beat_an_equal_model():
    pool = [with_accuracies([0.7] * 500, seed=1), with_accuracies([0.7], seed=2)]
    ours = best_of(pool[0])
    assert (pool[0].values[ours] == ROWS.y).mean() - (pool[1].values == ROWS.y).mean() > 0.04
    gain = difference(ACCURACY, ROWS, pool, (0, ours), (1, 0))
    assert gain.value < 0.025
    assert gain.low < 0 < gain.high


def test_a_real_gain_shows_and_changes_sign_with_the_order():
    pool = [with_accuracies([0.85] * 20, seed=1), with_accuracies([0.7] * 20, seed=2)]
    ours, theirs = (0, best_of(pool[0])), (1, best_of(pool[1]))
    gain, loss = (
        difference(ACCURACY, ROWS, pool, *pair) for pair in [(ours, theirs), (theirs, ours)]
    )
    assert 0 < gain.low < 0.15 < gain.high
    assert (loss.low, loss.value) == pytest.approx((-gain.high, -gain.value))


def test_only_shared_rows_count():
    pool = [tries_of(ROW[None] < 550), tries_of(np.ones((1, 550)), ROW[:550])]
    assert difference(ACCURACY, ROWS, pool, (0, 0), (1, 0)).value == 0
    pool[0] = tries_of(np.ones((1, 50)), ROW[550:])
    with pytest.raises(UserError, match="share no validation rows"):
        difference(ACCURACY, ROWS, pool, (0, 0), (1, 0))
