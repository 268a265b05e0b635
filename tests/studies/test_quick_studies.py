"""The quick studies, on data whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from projects import table

from cvledger.studies import learning
from cvledger.studies.finding import Skipped
from cvledger.studies.learning import learning_curve
from cvledger.studies.shift import shift

LINE, LOGISTIC = "linear_model.LinearRegression", "linear_model.LogisticRegression"
MSE = {"metric": "neg_mean_squared_error"}
BY_COLUMN = {"column": "side"}


def linear(rows, columns):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    return frame.assign(y=frame.sum(axis=1) * 2 / columns**0.5 + random.normal(size=rows))


def test_least_squares_follows_its_known_curve(searched, series):
    found = learning_curve(searched(linear(1500, 50), LINE, search=MSE))
    curves = series(found)
    n = np.array(curves["training"]["x"])
    assert n.tolist() == [150, 300, 600, 1200]
    assert curves["training"]["y"] == pytest.approx(1 - 51 / n, rel=0.15)
    assert curves["validation"]["y"] == pytest.approx(1 + 51 / (n - 52), rel=0.15)
    assert "more rows should help" in found.conclusion


def test_a_line_through_a_parabola_underfits(searched):
    frame = linear(3000, 2)
    frame["y"] += frame["x0"] ** 2
    conclusion = learning_curve(searched(frame, LINE)).conclusion
    assert "little overfitting" in conclusion
    assert "more rows would add little" in conclusion


def test_a_deep_tree_overfits(searched, series):
    found = learning_curve(searched(table(600, signal=2), "tree.DecisionTreeClassifier"))
    assert series(found)["training"]["y"] == [1, 1, 1, 1]
    assert "it overfits" in found.conclusion


def test_a_label_that_only_its_group_tells_is_noise(searched):
    frame = table(60, signal=0).assign(g=range(60)).loc[np.repeat(range(60), 8)]
    frame["x0"] += np.random.default_rng(0).normal(0, 0.01, len(frame))
    search = searched(frame, "neighbors.KNeighborsClassifier", data={"group": "g"})
    assert "cannot be told from the baseline" in learning_curve(search).conclusion


def test_rows_of_no_weight_do_not_count(searched, series):
    frame = linear(600, 2).assign(w=[1, 1e-9] * 300)
    frame.loc[1::2, "y"] += 100
    found = learning_curve(searched(frame, LINE, data={"weight": "w"}))
    assert series(found)["validation"]["y"][-1] == pytest.approx(1, abs=0.15)


def test_both_curves_use_the_decision_threshold(searched, series):
    frame = table(2000)
    frame["y"] = np.where(frame["x0"] + frame.pop("x1") * 1.5 > 3, "yes", "no")
    found = learning_curve(searched(frame, LOGISTIC, search={"metric": "balanced_accuracy"}))
    assert all(curve["y"][-1] > 0.7 for curve in series(found).values())


def test_large_data_is_sampled_and_says_so(searched, series, monkeypatch):
    monkeypatch.setattr(learning, "_MOST_ROWS", 500)
    found = learning_curve(searched(linear(2000, 2), LINE))
    assert "a sample of 500 of the 2,000 rows" in found.conclusion
    assert series(found)["training"]["x"][-1] == 400


def sides(rows=600):
    return table(rows).assign(side=np.resize(["train", "train", "test"], rows))


def test_a_shifted_column_is_named(searched, series):
    frame = sides()
    frame.loc[frame["side"] == "test", "x2"] += 1.5
    found = shift(searched(frame, LOGISTIC, split=BY_COLUMN))
    assert found.conclusion.endswith("they differ most in 'x2'.")
    bars = series(found)["ROC AUC"]
    assert bars["x"][:2] == ["(all columns)", "x2"]
    assert bars["y"][0] == pytest.approx(0.856, abs=0.05)  # the normal CDF at 1.5 / √2


def test_shifted_words_are_named(searched):
    frame, random = sides(300), np.random.default_rng(0)
    words = [f"word{number}" for number in range(60)]
    starts = np.where(frame["side"] == "test", 15, 0)
    frame["note"] = [" ".join(random.choice(words[at : at + 45], 12)) for at in starts]
    search = searched(frame, LOGISTIC, split=BY_COLUMN, data={"text": "note"})
    assert "differ most in 'note'" in shift(search).conclusion


def test_sides_that_differ_in_labels_alone_look_alike(searched):
    frame = sides()
    frame.loc[frame["side"] == "test", "y"] = "yes"
    assert "cannot clearly tell" in shift(searched(frame, LOGISTIC, split=BY_COLUMN)).conclusion


def test_knowing_a_group_again_is_no_shift(searched):
    frame = table(60).assign(g=range(60)).loc[np.repeat(range(60), 10)]
    frame["x0"] += np.random.default_rng(0).normal(0, 0.01, len(frame))
    search = searched(frame, LOGISTIC, data={"group": "g"}, split={"test_size": 0.3})
    assert "cannot clearly tell" in shift(search).conclusion


@pytest.mark.parametrize("trend", [0, 6])
def test_in_time_a_trend_is_a_shift_and_short_spells_are_not(searched, trend):
    frame = table(90).loc[np.repeat(range(90), 10)].assign(t=range(900))
    frame["x1"] += np.linspace(0, trend, 900)
    search = searched(frame, LOGISTIC, data={"time": "t"}, split={"test_size": 0.3})
    assert ("most in 'x1'" if trend else "cannot clearly tell") in shift(search).conclusion


@pytest.mark.parametrize(("size", "reason"), [(0, "no test rows"), (0.3, "drawn at random")])
def test_shift_says_when_it_does_not_apply(searched, size, reason):
    with pytest.raises(Skipped, match=reason):
        shift(searched(table(), LOGISTIC, split={"test_size": size}))
