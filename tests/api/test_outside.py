"""Predictions that were made elsewhere."""

import numpy as np
import pandas as pd
import pytest
from projects import table
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_predict

from cvledger import UserError


def out_of_fold(project, method="predict_proba", model=None):
    model = model or LogisticRegression(tol=1e-10)
    return cross_val_predict(model, project.X, project.y, cv=project.folds, method=method)


@pytest.mark.parametrize("labels", [("no", "yes"), ("good", "bad"), (0, 1)], ids=str)
def test_every_form_of_the_same_predictions_is_one_try(project, opened, labels):
    project.save(table().replace({"y": dict(zip(("no", "yes"), labels, strict=True))}))
    project.set(data={"positive": labels[1]})
    python = opened()
    tried, both = python.evaluate(LogisticRegression(tol=1e-10)), out_of_fold(python)
    named = pd.DataFrame(both, python.X.index, sorted(labels))
    positive = named[labels[1]]
    forms = [
        both,
        named,
        positive.tolist(),
        positive.to_dict(),
        positive.sample(frac=1, random_state=0),
        positive.rename("prediction").rename_axis("id").reset_index(),
        named[[labels[0]]].add_prefix("probability_"),
        tried.predictions,
    ]
    for form in forms:
        again = python.record(form, name="outside")
        assert (again.key, again.score) == (tried.key, pytest.approx(tried.score))
    with pytest.raises(UserError, match=f"positive class, '{labels[1]}'"):
        python.record(1 - positive, name="upside down")


def test_classes_and_quantities_are_read_from_labels_probabilities_or_values(project, opened):
    frame = table(300)
    project.save(
        frame.assign(y=pd.cut(frame["x0"] + frame["x1"] ** 2, [-9, 0, 1, 99], labels=[10, 9, 1]))
    )
    python = opened()
    score = python.evaluate(LogisticRegression(tol=1e-10)).score
    for method in ("predict", "predict_proba", "decision_function"):
        assert python.record(out_of_fold(python, method), method).score == pytest.approx(score)
    with pytest.raises(UserError, match="7 is none of the labels"):
        python.record([7] * len(python.X), "wrong")

    project.save(table(seed=1).assign(y=table(seed=1)["x0"] + table(seed=2)["x0"]))
    project.set(cv="kfold")
    python = opened()
    tried = python.record(out_of_fold(python, "predict", Ridge()), "ridge")
    assert tried.key == python.evaluate(Ridge()).key


BAD = {
    "has 159 rows": lambda good, p: good.to_numpy()[1:],
    "lacks 1 row": lambda good, p: good.iloc[1:],
    "test row": lambda good, p: good.reset_index(drop=True),
    "no training row has": lambda good, p: good.set_axis(good.index + 1000),
    "unequal length": lambda good, p: [[1], [1, 2]],
    "has the columns 'y'": lambda good, p: good.to_frame("y"),
    "NaN": lambda good, p: good.mask(good.index == good.index[3]),
    "more than once": lambda good, p: pd.concat([good, good.iloc[:1]]),
    "needs decision_function or predict_proba": lambda good, p: p.y,
    "Name one `prediction`": lambda good, p: pd.DataFrame({"a": good, "b": good, "c": good}),
}


def test_bad_predictions_get_a_message_and_record_nothing(project, opened):
    python = opened()
    good = pd.Series(out_of_fold(python)[:, 1], python.X.index)
    for message, spoil in BAD.items():
        with pytest.raises(UserError, match=message):
            python.record(spoil(good, python), name="bad")
    for message, folds in {"Give the splits": KFold(), "beyond": KFold().split(table())}.items():
        with pytest.raises(UserError, match=message):
            python.record(good, name="bad", folds=folds)
    assert not project.runs("search")


def test_predictions_fitted_on_their_own_rows_are_suspected(opened):
    project = opened()
    honest = project.record(out_of_fold(project), name="honest")
    forest = RandomForestClassifier(50, random_state=0).fit(project.X, project.y)
    with pytest.warns(UserWarning, match="Suspected leak"):
        leaky = project.record(forest.predict_proba(project.X), name="forest")
    assert leaky.leaks and not honest.leaks
    assert project.audit()["verdict"] == "suspected_leak"
    project.discard(leaky, "Not out of fold")
    audit = project.audit()
    assert (audit["winner"], audit["verdict"]) == ("honest", "test_withheld")
    assert (audit["pool_tries"], honest.rank) == (2, 1)
    assert audit["cv_corrected"] == pytest.approx(honest.score, abs=0.01)


@pytest.mark.parametrize("rule", ["group", "time"])
def test_outside_folds_that_break_the_rules_are_counted_and_left_out(project, opened, rule):
    frame = table(300).assign(firm=np.arange(300) // 3)
    project.save(frame)
    project.set(data={rule: "firm"}, cv="auto")
    python = opened()
    firms, noise = frame.loc[python.X.index, "firm"], np.random.default_rng(0).normal(size=(3, 240))
    sound = GroupKFold(4).split(firms, groups=firms)
    if rule == "time":
        sound = TimeSeriesSplit(3).split(firms)
    kept = python.record(python.X["x0"] + noise[0], "sound", folds=sound)
    own = python.record(python.X["x0"] + noise[1], "on the project's folds")
    shuffled = KFold(5, shuffle=True, random_state=0).split(firms)
    with pytest.warns(UserWarning, match="cannot lead"):
        broken = python.record(python.X["x0"] + 0.1 * noise[2], "shuffled", folds=shuffled)
    assert None not in (kept.corrected, own.corrected)
    assert (broken.corrected, broken.rank) == (None, None)
    audit = python.audit()
    assert (audit["pool_tries"], audit["pool_left_out"]) == (3, 1)
    assert "shuffled" not in (audit["winner"], audit["searches"][0]["winner"])


def test_a_recorded_try_is_tested_by_its_predictions(opened):
    project = opened()
    project.record(out_of_fold(project), name="torch")
    with pytest.raises(UserError, match="Pass its predictions"):
        project.test("Final")
    made = LogisticRegression().fit(project.X, project.y).predict_proba(project.X_test)[:, 1]
    with pytest.raises(UserError, match="has 39 rows"):
        project.test("Final", predictions=made[1:])
    audit = project.test("Final", predictions=pd.Series(made, project.X_test.index).iloc[::-1])
    labels = table().loc[project.X_test.index, "y"] == "yes"
    assert (audit["test"], audit["test_looks"]) == (pytest.approx(roc_auc_score(labels, made)), 1)


def test_another_models_predictions_are_not_a_trys_test_score(project, opened):
    python = opened()
    python.evaluate(LogisticRegression())
    with pytest.raises(UserError, match="not the predictions of that try"):
        python.test("Final", predictions=python.X_test["x0"])
    assert not project.runs("look")


@pytest.mark.parametrize("saved", [{}, {"sep": ";", "decimal": ","}], ids=["plain", "european"])
def test_folds_go_out_as_a_file_and_predictions_come_back(project, saved):
    frame = table().assign(customer=[f"-00{n}" if n % 2 else f"c{n}" for n in range(200)])
    project.save(frame)
    project.set(data={"id": ["customer"]}, cv="repeated_kfold")
    project.cvledger("folds", "-o", "folds.csv")
    folds = pd.read_csv(project / "folds.csv")
    assert (len(folds), folds["fold"].nunique()) == (3 * 160, 15)
    folds["prediction"] = frame.set_index("customer")["x0"][folds["id"]].to_numpy()
    folds.sample(frac=1, random_state=0).to_csv(project / "from_r.csv", index=False, **saved)
    assert "Recorded glm" in project.cvledger("record", "from_r.csv", "--name", "glm")
    by_fold = [
        roc_auc_score(f["label"] == "yes", f["prediction"]) for _, f in folds.groupby("fold")
    ]
    audit = project.audit()
    assert audit["cv_best"] == pytest.approx(np.mean(by_fold))
    assert audit["searches"][0]["source"] == "from_r.csv"
    project.cvledger("record", "from_r.csv", "--name", "again")
    assert project.audit()["pool_searches"] == 1


def test_predictions_are_not_credited_to_a_try_by_guessing(project, opened):
    python = opened()
    python.record(python.X["x0"], name="strong")
    weak = python.record(python.X["x1"], name="weak")
    with pytest.raises(UserError, match="could be those of 2 tries"):
        python.test("Final", predictions=python.X_test["x1"])
    assert not project.runs("look")
    audit = python.test("Final", tried=weak, predictions=python.X_test["x1"], anyway=True)
    assert audit["winner"] == "weak"


def test_the_wrong_column_for_a_rare_class_makes_no_try_and_spends_no_look(project, opened):
    frame = table(1000)
    risk = frame["x0"] + table(1000, seed=1)["x0"]
    project.save(frame.assign(y=(risk > risk.quantile(0.97)).astype(int)))
    python = opened()
    both = out_of_fold(python)
    for wrong in (both[:, 0], -python.X["x0"]):
        with pytest.raises(UserError, match="positive class, '1'"):
            python.record(wrong, name="upside down")
    python.record(both, name="outside")
    model = LogisticRegression().fit(python.X, python.y)
    with pytest.raises(UserError, match=r"average 0\.9"):
        python.test("Final", predictions=model.predict_proba(python.X_test)[:, 0])
    with pytest.raises(UserError, match="all 0 or 1"):
        python.test("Final", predictions=model.predict(python.X_test))
    audit = python.test("Final", predictions=model.predict_proba(python.X_test))
    assert (audit["pool_tries"], audit["test_looks"]) == (1, 1)


def test_a_recorded_try_can_be_fitted_once_an_estimator_repeats_it(project, opened):
    python = opened()
    recorded = python.record(out_of_fold(python), name="outside")
    assert python.evaluate(LogisticRegression(tol=1e-10)).key == recorded.key
    opened().promote()
    audit = opened().test("Final")
    project.run()
    assert (project.metrics["pool_tries"], project.metrics["test"]) == (1, audit["test"])


@pytest.mark.filterwarnings("ignore:shuffled was scored")
def test_the_command_audits_under_the_projects_rules_whatever_came_last(project, opened):
    project.save(table(300).assign(firm=np.arange(300) // 3))
    project.set(data={"group": "firm"}, cv="auto")
    python = opened()
    shuffled = KFold(5, shuffle=True, random_state=0).split(python.X)
    python.record(python.X["x0"], "shuffled", folds=shuffled)
    sound = python.record(python.X["x1"], "sound")
    audit = project.audit()
    assert (audit["winner"], audit["cv_best"]) == ("sound", pytest.approx(sound.score))
