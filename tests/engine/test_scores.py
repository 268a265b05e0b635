from dataclasses import replace

import numpy as np
import pytest
from engine.plain import along, calls, evaluator, search, seeds, table
from hypothesis import given, settings
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score

from cvledger.core.predictions import Predictions
from cvledger.engine.candidates import Candidate
from cvledger.engine.scores import score_predictions
from cvledger.metrics.metric import get_metric

AUC, ACCURACY = (get_metric(name, n_classes=2) for name in ("roc_auc", "accuracy"))


def outside(kind, values, row, fold, scored):
    return Predictions(row, fold, {kind: values}, {kind: np.ones(len(values), bool)}, scored)


@settings(max_examples=20)
@given(seeds)
def test_predictions_in_any_order_on_any_folds(seed):
    random = np.random.default_rng(seed)
    y, weight, row = np.arange(60) % 2, random.random(60) + 0.1, random.permutation(60)
    values, fold = random.random((4, 60)), row // 20
    scored = (random.random((4, 3)) < 0.5) | (np.arange(3) == seed % 3)
    found = score_predictions(outside("score", values, row, fold, scored), [AUC], y, weight)
    expected = np.full(scored.shape, np.nan)
    for at, number in np.argwhere(scored):
        rows = row[fold == number]
        output = values[at, fold == number]
        expected[at, number] = roc_auc_score(y[rows], output, sample_weight=weight[rows])
    np.testing.assert_allclose(found.fold_scores["roc_auc"], expected)
    np.testing.assert_allclose(found.scores["roc_auc"], np.nanmean(expected, axis=1))


def test_pooling_takes_only_the_folds_that_a_candidate_was_scored_on():
    X, y = table(rows=10, classes=0)
    scored = np.arange(10) < np.array([[10], [6]])
    predictions = outside("label", X.T[:2], np.arange(10), np.arange(10), scored)
    found = score_predictions(predictions, [get_metric("r2", n_classes=0)], y)
    assert found.pooled == {"r2"}
    assert found.scores["r2"] == pytest.approx([r2_score(y, X[:, 0]), r2_score(y[:6], X[:6, 1])])


def test_a_failed_candidate_has_no_fold_score_when_labels_are_moved():
    result = search(LogisticRegression(), along("C", [-1, 1]))
    outputs = result.predictions.outputs
    labels = (outputs["proba"] >= 0.3).astype(np.int8)
    moved = replace(result.predictions, outputs=outputs | {"label": labels})
    y = table()[1]
    found = score_predictions(moved, [ACCURACY], y, errors=result.errors)
    assert np.isnan(found.fold_scores["accuracy"][0]).all()
    assert found.scores["accuracy"][1] == pytest.approx(np.mean(labels[1] == y))


def test_chosen_pairs_of_candidate_and_fold():
    candidates = [Candidate("", LogisticRegression(C=C), {}) for C in (0.01, 1)]
    wanted = np.array([[True, False, False], [False, True, True]])
    kept = evaluator(metrics=["neg_log_loss"])
    with calls(LogisticRegression) as seen:
        some = kept.run(candidates, wanted=wanted)
    expected = np.where(wanted, kept.run(candidates).fold_scores["neg_log_loss"], np.nan)
    assert (len(seen), some.fitted, some.errors) == (3, 3, [None, None])
    assert np.array_equal(some.predictions.scored, wanted)
    np.testing.assert_allclose(some.fold_scores["neg_log_loss"], expected)
    np.testing.assert_allclose(some.scores["neg_log_loss"], np.nanmean(expected, axis=1))
    with pytest.raises(ValueError, match="a fold in each row"):
        kept.run(candidates, wanted=wanted & [[True], [False]])
