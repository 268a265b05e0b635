"""Every study answers, or says why it cannot, on every kind of project, and none of them leaks."""

import json
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import table

from cvledger.data.table import Schema, Table
from cvledger.model import tuning
from cvledger.report import svg
from cvledger.studies import finished_search as fitting
from cvledger.studies.catalog import STUDIES, Study
from cvledger.studies.finding import Skipped, read_results
from cvledger.studies.samples import draw, sample

LOGISTIC = "linear_model.LogisticRegression", {"C": [0.01, 1]}
RIDGE = "linear_model.Ridge", {"alpha": [1, 100]}
BAYES = "naive_bayes.GaussianNB", {"var_smoothing": [1e-9, 1]}
HELD = {"split": {"test_size": 0.25}}
BASE = table(320, signal=2)
NUMBERS = BASE.assign(y=BASE["x0"] + BASE["x1"] ** 2)
WORDS = [f"{'good' if a > 0 else 'bad'} film number{b:.0f} {b}" for a, b in BASE.iloc[:, :2].values]
slow = pytest.mark.slow


def case(name, frame, model, *marks, skipped=("shift",), **sections):
    return pytest.param(frame, model, sections, set(skipped), id=name, marks=marks)


CASES = [
    case(
        "groups",
        NUMBERS.assign(g=np.arange(320) // 4, w=np.resize([1, 2, 0.5], 320)),
        RIDGE,
        data={"group": "g", "weight": "w"},
        skipped=(),
        **HELD,
    ),
    case(
        "time",
        BASE.assign(t=np.arange(320) // 2),
        BAYES,
        data={"time": "t"},
        cv={"gap": "3"},
        skipped=(),
        **HELD,
    ),
    case("copies", BASE.iloc[np.r_[:200, :100]], BAYES, slow),
    case(
        "classes", BASE.assign(y=np.array([*"abc"])[np.digitize(BASE["x0"], [0, 1])]), BAYES, slow
    ),
    case("text", BASE.assign(note=WORDS), LOGISTIC, slow, data={"text": "note"}),
    case(
        "rare",
        BASE.assign(y=BASE["x0"] + BASE["x1"] / 2 > 1.7).drop(columns="x1"),
        LOGISTIC,
        slow,
        search={"metric": "f1", "select": "one_std_err"},
    ),
    case(
        "one of a class",
        BASE.assign(y=["odd", *BASE["y"][1:]]),
        LOGISTIC,
        slow,
        search={"metric": "neg_log_loss"},
    ),
    case(
        "four groups", NUMBERS.assign(g=np.arange(320) % 4), RIDGE, slow, data={"group": "g"}, cv={}
    ),
    case(
        "panel",
        NUMBERS.assign(g=np.arange(320) % 40, t=np.arange(320) // 40),
        RIDGE,
        slow,
        data={"group": "g", "time": "t"},
        cv={},
        skipped=(),
        **HELD,
    ),
    case(
        "three positives",
        BASE.assign(y=BASE["x0"] >= BASE["x0"].nlargest(3).min()),
        LOGISTIC,
        slow,
        skipped=("shift", "optimism"),
    ),
    case("failing", BASE, ("linear_model.LogisticRegression", {"C": [-1, 0.1, 1]}), slow),
    case("tiny", NUMBERS[:12], RIDGE, slow, cv={"scheme": "leave_one_out"}, skipped=["*"]),
    case("six rows", BASE[:6].assign(y=[*"ababab"]), LOGISTIC, slow, cv={}, skipped=["*"]),
    case(
        "two times",
        NUMBERS.assign(t=np.arange(320) % 2),
        RIDGE,
        slow,
        data={"time": "t"},
        cv={"scheme": "holdout"},
        skipped=["*"],
    ),
    case(
        "neighbours",
        BASE[:60],
        ("neighbors.KNeighborsClassifier", {"n_neighbors": [40, 45]}),
        slow,
        skipped=["*"],
    ),
]


@pytest.mark.parametrize(("frame", "model", "sections", "skipped"), CASES)
def test_every_study_answers_and_no_fit_leaks(
    searched, monkeypatch, frame, model, sections, skipped
):
    search = searched(frame, *model, **sections)
    train, real, leaks, checked = search.train, fitting.Evaluator, [], []
    place = {value: row for row, value in enumerate(train.X["x0"] + train.X["x2"] * 1e-5)}
    gap = float(sections.get("cv", {}).get("gap", 0))

    def check(X, splits, weight):
        rows = np.array([place[value] for value in X["x0"] + X["x2"] * 1e-5])
        if train.weight is not None and not np.array_equal(weight, train.weight[rows]):
            leaks.append("weights")
        for fit, held in splits:
            # The learning curve alone also predicts rows that it has fitted on.
            held = np.setdiff1d(held, fit) if study.title == "Learning curve" else held
            fit, held = rows[fit], rows[held]
            if train.time is None:
                sound = not np.isin(train.unit[held], train.unit[fit]).any()
            else:
                sound = train.time[fit].max() + gap < train.time[held].min()
            checked.append(sound)

    class Watched(real):
        def __init__(self, X, y, splits, metrics, **options):
            super().__init__(X, y, splits, metrics, **options)
            self.check = partial(check, X, splits, options["weight"])

        def run(self, candidates, progress=None):
            if candidates[0].family == "shift":
                self.check = lambda: None
            return super().run(candidates, progress)

        def fit(self, *arguments):
            self.check()
            return super().fit(*arguments)

    monkeypatch.setattr(fitting, "Evaluator", Watched)
    monkeypatch.setattr(tuning, "Evaluator", Watched)
    for study in STUDIES["full"]:
        found = json.loads(json.dumps(study.run(search).to_json(), allow_nan=False))
        conclusion = found["conclusion"]
        assert conclusion.endswith(".")
        assert not any(part in conclusion for part in ("study failed", "nan", "\n")), found
        assert "*" in skipped or (found["chart"] is None) == (found["name"] in skipped), found
        (read,) = read_results([found])
        assert not found["chart"] or "<svg" in svg.draw(read.chart).svg
        for series in found["chart"]["series"] if found["chart"] else ():
            assert len(series["x"]) == len(series["y"]) > 0
            assert np.all(np.less_equal(series["low"] or series["y"], series["y"]))
            assert np.all(np.less_equal(series["y"], series["high"] or series["y"]))
    assert checked
    assert all(checked)
    assert not leaks


def test_an_error_in_a_study_becomes_its_sentence():
    found = Study(lambda search: 1 / 0, "Title", "Question?").run(None).to_json()
    assert found["conclusion"] == "This study failed (ZeroDivisionError: division by zero)."
    assert found["chart"] is None


def test_a_chart_in_an_earlier_form_is_left_out_and_its_sentence_kept():
    series = [{"name": "training", "x": [1], "y": [0.5]}]
    chart = {"kind": "lines", "x_label": "x", "y_label": "y", "series": series, "log_x": False}
    stored = {"name": "s", "title": "T", "question": "Q?", "conclusion": "So.", "chart": chart}
    assert [(read.conclusion, read.chart) for read in read_results([stored])] == [("So.", None)]


def test_a_study_names_the_cause_when_every_candidate_fails(searched):
    search = searched(BASE, "neighbors.KNeighborsClassifier", {"n_neighbors": [100]})
    few = search.train.take(np.arange(50))
    with pytest.raises(Skipped, match=r"needs \(ValueError: Expected n_neighbors"):
        search.run_on([0], few, search.folds(few, 2))


def bare(y, unit):
    schema = Schema("y", "classification", ["a", "b"], {"x0": "number"}, {})
    return Table(schema, table(len(y))[["x0"]], np.asarray(y), np.arange(len(y)), unit)


@given(st.integers(1, 5), st.integers(150, 900), st.integers(0, 99))
def test_a_sample_takes_units_whole_and_keeps_the_shares(size, count, seed):
    unit = np.arange(1200) // size
    whole = bare((unit % 4 == 0) * 1, unit)
    rows = draw(whole, np.arange(1200), count, np.random.default_rng(seed))
    assert abs(len(rows) - count) <= size
    assert np.isin(unit, unit[rows]).sum() == len(rows)
    assert whole.y[rows].mean() == pytest.approx(0.25, abs=0.04)


def test_a_sample_of_a_few_large_groups_is_small_and_has_them_all():
    some = sample(bare(np.arange(6000) % 2, np.arange(6000) // 1000), 300, 0)
    assert (len(some), len(set(some.unit))) == (300, 6)


def test_a_sample_grows_to_hold_a_rare_class():
    assert sample(bare((np.arange(9000) < 180) * 1, np.arange(9000)), 1000, 0).y.sum() == 50
