import numpy as np
import pytest

from cvledger.core.errors import UserError
from cvledger.core.predictions import OutOfFold, Rows
from cvledger.inference.correction import standard_error
from cvledger.inference.selection import select_best, select_one_std_err
from cvledger.metrics.metric import get_metric

DEPTHS = [(1,), (2,), (3,), (4,)]
SCORES = np.array([0.70, 0.895, 0.885, 0.90])


def test_the_first_of_the_best_wins_and_a_failure_never_does():
    assert select_best(np.array([np.nan, -3, -1, -1])) == 2
    with pytest.raises(UserError, match="no winner"):
        select_best(np.array([np.nan]))


def test_one_std_err_takes_the_shallowest_tree_that_is_nearly_as_good():
    fold_scores = SCORES[:, None] + np.array([-2, -1, 0, 1, 2]) * 0.02 * np.sqrt(2)
    assert fold_scores[3].std(ddof=1) / np.sqrt(5) == pytest.approx(0.02)
    assert select_one_std_err(SCORES, fold_scores, DEPTHS) == 1


def test_equally_simple_candidates_go_by_score_and_failures_are_skipped():
    scores = np.array([np.nan, 0.885, 0.895, 0.90])
    assert select_one_std_err(scores, scores[:, None], [(0,), (1,), (1,), (2,)], error=0.02) == 2


def test_a_holdout_takes_its_error_from_the_rows():
    row = np.arange(225)
    tries = OutOfFold(row, 0 * row, (row < 225 * SCORES[3:, None]) * 1)
    error = standard_error(get_metric("accuracy", n_classes=2), Rows(0 * row + 1, 2), tries)
    assert error == pytest.approx(0.02, rel=0.1)
    assert select_one_std_err(SCORES, SCORES[:, None], DEPTHS, error=error) == 1
    assert select_one_std_err(SCORES, SCORES[:, None], DEPTHS) == 3
