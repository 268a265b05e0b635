"""Whatever a search can produce gives an ordered, finite estimate or a plain refusal."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from leaders import leaders

from cvledger.core.errors import UserError
from cvledger.core.predictions import OutOfFold, Rows
from cvledger.inference.comparison import difference, gain, ties
from cvledger.inference.correction import correct, history, pool_scores, standard_error
from cvledger.inference.holdout import score_test
from cvledger.inference.replay import Replay
from cvledger.metrics.metric import get_metric
from cvledger.metrics.threshold import parse_rule

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def hits(y, labels, sample_weight=None):
    return np.average(y == labels, weights=sample_weight)


SCORERS = {
    0: [
        "r2",
        "neg_root_mean_squared_error",
        "neg_mean_absolute_error",
        "neg_median_absolute_error",
    ],
    2: [
        "accuracy",
        "f1",
        "matthews_corrcoef",
        "roc_auc",
        "average_precision",
        "neg_log_loss",
        hits,
    ],
    3: ["balanced_accuracy", "f1_macro", "roc_auc_ovr", "neg_log_loss"],
}


@st.composite
def searches(draw):
    k = draw(st.sampled_from([0, 2, 2, 3]))
    metric = get_metric(draw(st.sampled_from(SCORERS[k])), n_classes=k)
    n, random = draw(st.integers(2, 14)), np.random.default_rng(draw(st.integers(0, 99)))
    y = np.array(draw(st.lists(st.integers(0, max(k - 1, 1)), min_size=n, max_size=n)))
    rows = Rows(
        y if k else y * draw(st.sampled_from([1e-9, 1.0, 1e9])),
        k,
        unit=draw(st.sampled_from([None, np.arange(n) // 3, np.zeros(n, dtype=int)])),
        time=draw(st.sampled_from([None, np.arange(n) * 1.0])),
        weight=draw(st.sampled_from([None, np.arange(n) % 3 * 1.0, 10.0 ** np.arange(n)])),
    )
    rule = None
    if k == 2 and metric.needs == "label":
        rule = draw(st.sampled_from([None, *map(parse_rule, ["f1", "top 10%", 0.5])]))
    perfect = np.eye(max(k, 2))[y]
    proba = np.stack([perfect, random.dirichlet(np.ones(max(k, 2)), n), perfect[:1].repeat(n, 0)])
    if not k:
        values = proba[..., 1] * rows.y.max()
    elif metric.needs == "label" and not rule:
        values = proba.argmax(axis=2) * 1.0
    else:
        values = proba[..., 1] if k == 2 else proba
    values = np.concatenate([values, np.full_like(values[:1], np.nan)])
    chosen = draw(st.lists(st.integers(0, 3), min_size=1, max_size=4))
    fold = np.arange(n) % draw(st.sampled_from([1, 2, n]))
    return metric, rows, OutOfFold(np.arange(n), fold, values[chosen]), rule


def assert_sound(estimate, bounds=(-np.inf, np.inf)):
    assert np.isfinite(astuple(estimate)).all()
    assert bounds[0] <= estimate.low <= estimate.value <= estimate.high <= bounds[1]


@settings(max_examples=150)
@given(searches())
def test_every_statistic_of_a_tiny_search(search):
    metric, rows, tries, rule = search
    [scores] = pool_scores(metric, rows, [tries], on=0, rule=rule)
    scored = np.flatnonzero(np.isfinite(scores))
    if not len(scored):
        with pytest.raises(UserError, match="undefined"):
            correct(metric, rows, [tries], (0, 0), rule=rule)
        return
    first, last = scored[0], scored[-1]
    estimate = correct(metric, rows, [tries], (0, first), rule=rule)
    assert_sound(estimate, metric.bounds)
    assert estimate.value <= scores[first] + 1e-9 * abs(scores[first])
    if len(scored) == 1 and not (rule and rule.metric):
        assert estimate.value == pytest.approx(scores[first])
    marks = ties(Replay(metric, rows, [tries], on=0, rule=rule), first)
    assert marks[first]
    assert not marks[np.isnan(scores)].any()
    assert_sound(difference(metric, rows, [tries], (0, first), (0, last), rule=rule))
    assert rule or standard_error(metric, rows, replace(tries, values=tries.values[[first]])) >= 0
    assert np.isfinite(history(Replay(metric, rows, [tries], on=0, rule=rule))).all()
    look = None if rule else score_test(metric, rows, tries.values[first], looks=3)
    if look and not np.isnan(look.value):
        assert_sound(look, metric.bounds)


@settings(max_examples=60)
@given(searches(), st.data())
def test_every_statistic_of_a_tiny_pool_in_steps_and_on_parts_of_the_rows(search, data):
    metric, rows, tries, rule = search
    steps = st.tuples(st.integers(0, len(tries.values) - 1), st.integers(0, 20), st.booleans())
    pool = [
        OutOfFold(tries.row[:size], tries.fold[:size], tries.values[[at], :size], joined)
        for at, size, joined in data.draw(st.lists(steps, min_size=1, max_size=12))
    ]
    replay = Replay(metric, rows, [*pool, tries], on=len(pool), rule=rule)
    if not np.isfinite(replay.scores[-len(tries.values) :]).any():
        return
    ranked = leaders(replay, 20)
    for _, score, estimate in ranked:
        assert_sound(estimate, metric.bounds)
        assert estimate.value <= score + 1e-9 * abs(score)
    assert history(replay)[-1][1:] == pytest.approx((ranked[0][1], ranked[0][2].value))
    for place, _, _ in ranked[1:]:
        assert_sound(gain(replay, replay.number(ranked[0][0]), replay.number(place)))


def test_a_scorer_that_refuses_some_rows_is_corrected_on_the_rest():
    def fussy(y, labels):
        if not y.any():
            raise ValueError("no positive row")
        return labels[y == 1].mean()

    row = np.arange(40)
    tries = OutOfFold(row, 0 * row, np.random.default_rng(0).integers(2, size=(5, 40)))
    assert_sound(correct(get_metric(fussy, n_classes=2), Rows((row == 0) * 1, 2), [tries], (0, 0)))


def test_validation_rows_without_weight_are_refused():
    rows, row = Rows(np.arange(6) % 2, 2, weight=np.r_[0.0, 0, 0, 1, 1, 1]), np.arange(3)
    metric = get_metric("accuracy", n_classes=2)
    with pytest.raises(UserError, match="weight"):
        correct(metric, rows, [OutOfFold(row, 0 * row, np.zeros((1, 3)))], (0, 0))
    unweighted = Rows(rows.y, 2, weight=np.zeros(6))
    assert np.isnan(score_test(metric, unweighted, rows.y, looks=1).value)
