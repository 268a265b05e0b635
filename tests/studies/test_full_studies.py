"""The slow studies, on data whose answer is known."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import table
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from cvledger.studies.bias_variance import bias_variance, decompose
from cvledger.studies.choice_of_k import choice_of_k
from cvledger.studies.finding import Skipped
from cvledger.studies.fresh_splits import fresh_splits
from cvledger.studies.nested import nested
from cvledger.studies.optimism import luck_of_best, optimism
from cvledger.studies.reruns import reruns

LOGISTIC = "linear_model.LogisticRegression"
MSE = {"metric": "neg_mean_squared_error"}


def line(rows, columns=1):
    """The noise has a variance of 1."""
    frame = table(rows, columns=columns)
    return frame.assign(y=2 * frame["x0"] + np.random.default_rng(1).normal(size=rows))


@pytest.fixture(scope="module")
def guessers(searched):
    """Twenty candidates that are no better than a coin, each in its own way."""
    return searched(
        table(450, signal=0),
        "dummy.DummyClassifier",
        fixed={"strategy": "uniform"},
        grid={"random_state": range(20)},
        search={"metric": "accuracy"},
        cv={"scheme": "stratified_kfold"},
    )


@pytest.fixture(scope="module")
def clear(searched):
    return searched(line(300), "linear_model.Ridge", {"alpha": [0.1, 1e3, 1e5]})


def test_a_clear_winner_always_wins(clear, series):
    found = fresh_splits(clear)
    assert "does not change" in found.conclusion
    assert series(found)["searches won"]["y"] == [10]


def test_a_lucky_winner_seldom_wins_again(guessers, series):
    found = fresh_splits(guessers)
    wins = series(found)["searches won"]["y"]
    assert "can change" in found.conclusion
    assert wins[0] <= 3
    assert sum(wins) == 10


@pytest.mark.slow
def test_a_large_search_is_sampled_and_says_so(searched):
    search = searched(line(3000), "linear_model.Ridge", {"alpha": range(1, 46)})
    rows = "a sample of 2,000 of the 3,000 rows"
    assert f"{rows} and the best 40 of the 45 candidates" in fresh_splits(search).conclusion
    assert f"{rows} and a random 40 of the 45 candidates" in nested(search).conclusion


def test_nested_and_corrected_scores_of_guessers_are_chance(guessers, series):
    found = nested(guessers)
    best, corrected, slow = series(found)["accuracy"]["y"]
    assert best == pytest.approx(guessers.scores.max(), abs=1e-6)
    assert best - corrected == pytest.approx(1.87 * 0.5 / np.sqrt(450), abs=0.015)
    assert (corrected, slow) == pytest.approx((0.5, 0.5), abs=0.04)
    assert "agrees with" in found.conclusion


def test_the_nested_estimate_is_scikit_learns(searched, series):
    grid = {"C": [0.001, 0.1, 10]}
    search = searched(table(100), LOGISTIC, grid, search={"metric": "neg_log_loss"})
    rows, runs = reruns(search, [0, 1, 2])
    losses = []
    for repeat, (fit, held) in enumerate(run.split for run in runs):
        inner = list(search.folds(rows.take(fit), 5, repeat).splits)
        grid_search = GridSearchCV(LogisticRegression(), grid, cv=inner, scoring="neg_log_loss")
        grid_search.fit(rows.X.iloc[fit], rows.y[fit])
        losses.append(-grid_search.score(rows.X.iloc[held], rows.y[held]))
    assert series(nested(search))["log loss"]["y"][2] == pytest.approx(np.mean(losses), rel=1e-5)


def test_the_optimism_of_guessers_is_the_expected_maximum(guessers, series):
    curves = series(optimism(guessers))
    n = np.array(curves["20 candidates"]["x"])
    # The best of 20 independent normal scores lies 1.87 deviations above their mean.
    # Six searches, each judged on 150 other rows, measure that to within 0.017.
    assert curves["20 candidates"]["y"] == pytest.approx(1.87 * 0.5 / np.sqrt(n), abs=0.035)
    assert all(np.less(curves["2 candidates"]["y"], curves["20 candidates"]["y"]))


@given(st.integers(2, 7), st.integers(1, 7), st.integers(0, 99))
def test_the_luck_of_the_best_is_the_mean_over_subsets(total, count, seed):
    scores, true = np.random.default_rng(seed).normal(size=(2, total))
    subsets = combinations(range(total), min(count, total))
    picks = [max(subset, key=scores.__getitem__) for subset in subsets]
    luck = scores - true
    assert luck_of_best(scores, true, count) == pytest.approx(luck[picks].mean() - luck.mean())


@pytest.mark.parametrize("study", [fresh_splits, optimism])
def test_one_candidate_leaves_nothing_to_select(searched, study):
    with pytest.raises(Skipped, match="one candidate"):
        study(searched(table(), LOGISTIC))


def test_fewer_folds_are_pessimistic_and_a_holdout_is_noisy(searched, series):
    search = searched(line(100, 25), "linear_model.LinearRegression", search=MSE)
    (points,) = series(choice_of_k(search)).values()
    assert points["x"] == [
        "holdout (0.8)",
        "2 folds (1)",
        "5 folds (4)",
        "10 folds (9)",
        "20 folds (19)",
        "leave-one-out (99)",
    ]
    X, y = np.column_stack([np.ones(100), search.train.X]), search.train.y
    hat = X @ np.linalg.pinv(X)
    press = np.mean(((y - hat @ y) / (1 - np.diag(hat))) ** 2)
    assert points["y"][5] == pytest.approx(press, rel=1e-5)
    assert points["y"][1] > points["y"][2] > points["y"][4]
    spread = np.subtract(points["high"], points["y"])
    assert spread[0] > 3 * spread[4]


def test_leave_one_out_is_left_out_where_it_is_dear(clear):
    assert "leave-one-out is left out: it needs 300 fits" in choice_of_k(clear).conclusion


def test_the_variance_of_k_neighbours_is_the_noise_over_k(searched, series):
    grid = {"n_neighbors": [1, 4, 16, 300]}
    found = bias_variance(searched(line(1500), "neighbors.KNeighborsRegressor", grid))
    parts = series(found)
    assert parts["variance"]["x"] == [1, 4, 16, 300]
    assert parts["variance"]["y"][:3] == pytest.approx([1, 1 / 4, 1 / 16], rel=0.25)
    assert parts["bias² and noise"]["y"][:3] == pytest.approx([1, 1, 1], rel=0.12)
    assert parts["bias² and noise"]["y"][3] > 1.5
    assert "least at 16" in found.conclusion
    assert "cannot tell apart" in found.conclusion


def test_flipped_labels_give_the_known_parts_of_the_error_rate(searched, series):
    random = np.random.default_rng(0)
    x = random.normal(size=3000)
    frame = pd.DataFrame({"x": x, "y": (x > 0) ^ (random.random(3000) < 0.2)})
    search = searched(frame, "tree.DecisionTreeClassifier", {"max_depth": [None, 1]})
    parts = series(bias_variance(search))
    assert parts["variance"]["x"] == ["1", "None"]
    assert parts["variance"]["y"] == pytest.approx([0, 0.2 * 0.8], abs=0.02)
    assert parts["error rate"]["y"] == pytest.approx([0.2, 2 * 0.2 * 0.8], abs=0.025)


@given(st.integers(0, 99), st.booleans())
def test_a_weight_counts_as_copies_do(seed, classes):
    random = np.random.default_rng(seed)
    first, second, (y,) = random.integers(3, size=(3, 1, 20))
    weight = random.integers(1, 4, 20)
    rows = np.repeat(range(20), weight)
    copied = decompose(y[rows], first[:, rows], second[:, rows], None, classes=classes)
    assert np.allclose(decompose(y, first, second, weight, classes=classes), copied)
