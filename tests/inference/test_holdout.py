from dataclasses import astuple

import numpy as np
import pytest
from scipy.stats import binomtest

from cvledger.core.predictions import Rows
from cvledger.inference.holdout import score_test
from cvledger.metrics.metric import get_metric

ACCURACY = get_metric("accuracy", n_classes=2)


@pytest.mark.parametrize(("right", "n"), [(80, 100), (950, 1000), (39_600, 49_500)])
def test_accuracy_gets_about_the_binomial_interval(right, n):
    y = np.arange(n) % 2
    score = score_test(ACCURACY, Rows(y, 2), np.where(np.arange(n) < right, y, 1 - y), looks=1)
    wilson = binomtest(right, n).proportion_ci(method="wilson")
    assert score.value == pytest.approx(right / n)
    assert (score.low, score.high) == pytest.approx(wilson, abs=0.12 * (wilson.high - wilson.low))


@pytest.mark.parametrize(
    ("name", "n_classes"),
    [
        ("accuracy", 2),
        ("roc_auc", 2),
        ("f1", 2),
        ("neg_log_loss", 2),
        ("r2", 0),
        ("neg_mean_absolute_error", 0),
        ("sklearn.metrics.cohen_kappa_score", 2),
    ],
)
def test_a_perfect_score_on_thirty_rows_leaves_room_for_doubt(name, n_classes):
    y = np.arange(30) % 2
    score = score_test(get_metric(name, n_classes=n_classes), Rows(y, n_classes), y * 1.0, looks=1)
    assert score.low < score.value - 0.03
    assert score.high == pytest.approx(score.value)
    assert score.error > 0


def test_looks_widen_the_interval_and_not_the_error():
    rows, labels = Rows(np.arange(400) % 2, 2), np.random.default_rng(0).integers(2, size=400)
    one, many = (score_test(ACCURACY, rows, labels, looks=looks) for looks in (1, 40))
    assert (many.value, many.error) == (one.value, one.error)
    assert (many.high - many.low) / (one.high - one.low) == pytest.approx(3.23 / 1.96, rel=0.02)


def test_rare_large_losses_stretch_the_interval_towards_worse():
    metric, rows = get_metric("neg_mean_absolute_error", n_classes=0), Rows(np.zeros(200), 0)
    even, skewed = np.linspace(0, 2, 200), np.r_[np.full(196, 0.9), np.full(4, 5.9)]
    even, skewed = (score_test(metric, rows, output, looks=1) for output in (even, skewed))
    assert (even.value - even.low) / even.error == pytest.approx(2, abs=0.15)
    assert (skewed.value - skewed.low) / skewed.error > 2.8


def test_groups_are_resampled_whole():
    unit, y = np.arange(40).repeat(25), np.ones(1000, dtype=int)
    grouped, plain = (score_test(ACCURACY, Rows(y, 2, u), unit % 2, looks=1) for u in (unit, None))
    assert grouped.error == pytest.approx(5 * plain.error, rel=0.1)


@pytest.mark.parametrize("n", [1, 2, 50])
def test_a_single_group_tells_next_to_nothing(n):
    y = np.ones(n, dtype=int)
    score = score_test(ACCURACY, Rows(y, 2, np.zeros(n, dtype=int)), y, looks=1)
    assert score.low < 0.3


def test_an_undefined_score_is_not_a_number():
    rows = Rows(np.zeros(9, dtype=int), 2)
    score = score_test(get_metric("roc_auc", n_classes=2), rows, np.arange(9.0), looks=1)
    assert np.isnan(astuple(score)).all()
