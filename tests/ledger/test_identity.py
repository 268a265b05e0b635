"""A score belongs to a fitted model: tries and looks are told apart by what they predict."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import OWN_CODE, OWN_FAMILY, logistic, table

from cvledger.core.evaluation import CandidateRecord
from cvledger.ledger.identity import KnownTries, sketch

AUTO, SEALED = {"auto": True}, {"auto": False}
CLF = {"_target_": "sklearn.linear_model.LogisticRegression"}


def key_of(known, values, settings="a"):
    found = sketch({"proba": values}, 1.0)
    return known.key_for(
        CandidateRecord(family="f", name=settings, settings=settings, sketch=found)
    )


def after(values):
    """Return the tries as a later search finds them, and the one key among them."""
    known = KnownTries("folds")
    key = key_of(KnownTries("folds"), values)
    known.add(key, "a", sketch({"proba": values}, 1.0))
    return known, key


@given(st.integers(0, 10**6), st.integers(2, 20_000))
def test_rounding_errors_keep_a_try_and_one_changed_prediction_does_not(seed, size):
    random = np.random.default_rng(seed)
    values = random.random(size)
    known, key = after(values)
    assert key_of(known, values.astype(np.float32) + 1e-7 * random.normal(size=size)) == key
    known, key = after(values)
    values[random.integers(size)] += 0.05
    assert key_of(known, values) != key


def test_settings_that_predict_alike_stay_apart_within_a_search_and_repeat_across_searches():
    values, first = np.linspace(0, 1, 50), KnownTries("folds")
    keys = [key_of(first, values, settings) for settings in "aba"]
    assert keys[0] == keys[2] != keys[1]
    later = KnownTries("folds")
    for key, name in zip(keys, "ab", strict=False):
        later.add(key, name, sketch({"proba": values}, 1.0))
    assert [key_of(later, values, settings) for settings in "ba"] == keys[1:]


def counts(project):
    return [project.metrics[key] for key in ("pool_searches", "pool_tries", "test_looks")]


def assert_sealed_again(project):
    assert project.metrics["test"] is None
    assert project.audit()["test"] is None
    assert project.metrics["test_looks"] == 1


def test_a_selector_that_picks_other_columns_is_another_try(project):
    def picking(pattern):
        selector = {"_target_": "sklearn.compose.make_column_selector", "pattern": pattern}
        pick = {"_target_": "sklearn.compose.ColumnTransformer"}
        pick["transformers"] = [["some", "passthrough", selector]]
        return {"picky": {"steps": {"pick": pick, "clf": CLF}}}

    project.set(model=picking("^x0"), test=AUTO).run()
    assert project.metrics["test"] > 0.7
    project.set(model=picking("^x1"), test=SEALED).run()
    assert project.metrics["pool_tries"] == 2
    assert_sealed_again(project)


def test_callable_objects_on_one_axis_are_each_a_try(project):
    (project / "src/mine.py").write_text(
        "class Mix:\n"
        "    def __init__(self, share):\n        self.share = share\n"
        "    def __call__(self, X):\n        return X[['x0']] * self.share + X[['x1']].values\n"
    )
    steps = {"mix": {"_target_": "sklearn.preprocessing.FunctionTransformer"}, "clf": CLF}
    grid = {"mix__func": [{"_target_": "mine.Mix", "share": n / 2} for n in range(11)]}
    project.set(model={"mix": {"steps": steps, "grid": grid}}).run()
    assert project.metrics["pool_tries"] == 11
    assert project.metrics["cv_corrected"] == pytest.approx(project.metrics["cv_best"], abs=0.03)


@pytest.fixture
def own(project):
    """A project with a look at a model of its own code."""
    (project / "src/mine.py").write_text(OWN_CODE)
    (project / "conf/model/mine.yaml").write_text(OWN_FAMILY)
    project.edit("conf/config.yaml", "[plain]", "[mine]")
    project.run(until="compose")
    return project


def test_a_comment_or_a_rounding_error_in_own_code_is_an_exact_repeat_that_keeps_its_look(own):
    own.set(test=AUTO).run()
    before = own.metrics
    own.edit("src/mine.py", "to_numpy(float)", "to_numpy(float) * (1 + 1e-9)  # a remark")
    assert "An exact repeat" in own.set(test=SEALED).run()
    assert counts(own) == [1, 2, 1]
    assert own.metrics["test"] == pytest.approx(before["test"])
    assert [own.metrics[key] for key in ("try", "look")] == [before["try"], before["look"]]


def test_a_file_or_a_variable_that_changes_the_fit_seals_the_winner_again(own):
    reading = "int(open('data/raw/first.txt').read()) + int(__import__('os').environ['SKIP'])"
    own.edit("src/mine.py", "[FIRST:]", f"[{reading}:]")
    (own / "data/raw/first.txt").write_text("0")
    own.environment["SKIP"] = "0"
    own.set(test=AUTO).run()
    (own / "data/raw/first.txt").write_text("1")
    own.set(test=SEALED).run()
    assert own.metrics["cv_best"] < 0.65
    assert own.metrics["pool_tries"] == 4
    assert_sealed_again(own)
    own.environment["SKIP"] = "1"
    own.run()
    assert own.metrics["pool_tries"] == 6


def test_a_refit_that_changes_while_the_folds_do_not_is_sealed_again(own):
    own.set(test=AUTO).run()
    own.edit("src/mine.py", "[FIRST:]", "[int(len(X) == 160):]")
    own.set(test=SEALED).run()
    assert own.metrics["pool_tries"] == 2
    assert_sealed_again(own)


@pytest.mark.parametrize("column", ["x0", "y"])
def test_a_mended_test_row_seals_the_winner_in_mlflow_too(project, column):
    frame = table().assign(part=["train"] * 150 + ["test"] * 50, id=range(200))
    project.save(frame)
    project.set(split={"method": "column", "column": "part"}, data={"id": ["id"]}, test=AUTO)
    project.set(model=logistic(1.0)).run()
    frame.loc[199, column] = 3.5 if column == "x0" else {"yes": "no", "no": "yes"}[frame.y[199]]
    project.save(frame)
    project.set(test=SEALED).run()
    assert_sealed_again(project)
    (search,) = project.runs("search")
    assert search.data.tags["cvledger.verdict"] == "test_withheld"
    assert all(math.isnan(search.data.metrics[key]) for key in ("test", "test_low", "gap"))
    assert project.audit()["searches"][0]["test"] is None


def test_a_failed_fit_has_no_score_under_a_threshold_rule(project):
    project.set(model=logistic(-1.0, 1.0), decision={"threshold": "f1"})
    project.set(search={"metric": "balanced_accuracy"}).run()
    failed = project.candidates.iloc[0]
    assert failed.filter(regex="_score$").isna().all()
    assert json.loads((project / "data/search/record.json").read_text())["winner"] == 1
