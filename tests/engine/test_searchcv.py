import os
import pickle
import subprocess
import sys
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from engine.own import Model
from engine.plain import along, calls, same, table
from engine.plain import search as evaluate
from joblib.parallel import ThreadingBackend
from scipy import sparse
from sklearn import config_context, model_selection
from sklearn.cluster import KMeans
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning, NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import check_scoring, f1_score, get_scorer_names, make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from cvledger import SearchCV
from cvledger.api.searchcv import scorers
from cvledger.api.searchcv.target import read_target
from cvledger.core.errors import UserError

GRID = {"C": [0.1, 10]}
WEIGHT = 1.0 + np.arange(60) % 4


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_estimator_checks():
    check_estimator(SearchCV(LogisticRegression(), GRID, cv=2, error_score="raise"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_regressor_fails_only_the_checks_that_gridsearchcv_fails():
    def failed(kind):
        search = kind(Ridge(), {"alpha": [0.1, 1]}, cv=2, error_score="raise")
        results = check_estimator(search, on_fail=None)
        return {result["check_name"] for result in results if result["status"] == "failed"}

    assert failed(SearchCV) <= failed(GridSearchCV)


@pytest.mark.parametrize("classes", [0, 2, pytest.param(3, marks=pytest.mark.slow)])
def test_every_scorer(classes):
    X, y = table(classes=classes)
    model, grid = (LogisticRegression(), GRID) if classes else (Ridge(), {"alpha": [0.1, 10]})
    y = y if classes else np.exp(y / 4)
    for name in get_scorer_names():
        scorer = check_scoring(model, name)
        if read_target(y, classifier=bool(classes)).metric(scorer, [model]):
            same(model, grid, X, y, scoring=name, return_train_score=False)


@pytest.mark.parametrize("labels", [["yes", "no"], [2, 1], [-1, 1], [False, True], [0.0, 1.0]])
@pytest.mark.parametrize("scoring", ["f1", "average_precision", "neg_brier_score", "roc_auc"])
def test_the_positive_class_is_the_scorers(labels, scoring):
    X, y = table()
    same(LogisticRegression(), GRID, X, np.array(labels)[y], scoring=scoring)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.DataFrame, sparse.coo_matrix])
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_any_table_and_the_refitted_winner(form, n_jobs):
    X, y = table()
    X, y = form(X), pd.Series(y, index=np.arange(60)[::-1])
    ours = same(SVC(), GRID, X, y, refit=True, n_jobs=n_jobs)
    plain = GridSearchCV(SVC(), GRID, cv=2).fit(X, y)
    assert (ours.best_params_, ours.best_score_) == (plain.best_params_, plain.best_score_)
    assert ours.predict(X).tolist() == plain.predict(X).tolist()
    assert ours.score(X, y) == plain.score(X, y)


@pytest.mark.parametrize(
    ("cv", "params"),
    [
        (model_selection.GroupKFold(3), {"groups": np.arange(60) // 7}),
        (model_selection.TimeSeriesSplit(3), {}),
        (model_selection.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0), {}),
        (model_selection.ShuffleSplit(3, test_size=20, random_state=0), {}),
        ([(np.arange(60) < 35, np.arange(60) >= 35)], {}),
        (3, {"sample_weight": WEIGHT}),
        (3, {"sample_weight": pd.Series(WEIGHT, index=np.arange(60)[::-1])}),
    ],
)
def test_folds_groups_and_weights(cv, params):
    found = same(LogisticRegression(), GRID, *table(), params, cv=cv, scoring="roc_auc")
    low, high = found.corrected_interval_
    assert low < found.corrected_score_ < high


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "f1"])
def test_folds_too_small_for_the_metric_score_as_in_gridsearchcv(scoring):
    same(SVC(), GRID, *table(rows=12), cv=model_selection.LeaveOneOut(), scoring=scoring)


def test_a_scorer_that_falls_back_on_the_decision_function():
    scoring = make_scorer(roc_auc_score, response_method=("predict_proba", "decision_function"))
    model, grid = make_pipeline(SVC()), {"svc": [SVC(), LogisticRegression()]}
    found = same(model, grid, *table(), scoring=scoring, cv=3, refit=True)
    assert found._optimism.tries.all()
    by_name = SearchCV(model, grid, scoring="roc_auc", cv=3).fit(*table())
    assert found.corrected_score_ == pytest.approx(by_name.corrected_score_, abs=0.02)
    result = evaluate(model, along("svc", grid["svc"]), metrics=[scoring, "roc_auc"])
    assert result.errors == [None, None]
    for side in (result.fold_scores, result.train_scores):
        np.testing.assert_allclose(side["roc_auc_score"], side["roc_auc"])


def share_right(y, output):
    """Takes labels as text, or a score of each class."""
    return np.mean(y == (output if output.ndim == 1 else np.unique(y)[output.argmax(axis=1)]))


@pytest.mark.parametrize(
    ("model", "first", "function", "classes"),
    [
        (SVC(), "predict_proba", share_right, 3),
        (SVC(), "predict_proba", share_right, 2),
        (KNeighborsClassifier(), "decision_function", roc_auc_score, 2),
    ],
)
def test_a_scorer_that_falls_back_on_labels_is_corrected_on_labels(model, first, function, classes):
    X, y = table(classes=classes)
    y = np.array(["a", "b", "c"])[y] if function is share_right else y
    scoring = make_scorer(function, response_method=(first, "predict"))
    found = same(model, {}, X, y, scoring=scoring, cv=3)
    assert found.corrected_score_ == pytest.approx(found.best_score_)


def test_labels_and_scores_in_one_search_have_no_correction():
    scoring = make_scorer(share_right, response_method=("predict_proba", "predict"))
    grid = {"svc": [SVC(), LogisticRegression()]}
    found = same(make_pipeline(SVC()), grid, *table(classes=3), scoring=scoring)
    assert not hasattr(found, "corrected_score_")


@pytest.mark.filterwarnings("ignore:The scoring")
@pytest.mark.parametrize("refit", ["weighted", "plain"])
def test_the_correction_takes_weights_only_if_the_ranking_scorer_did(refit):
    scoring = {"weighted": "accuracy", "plain": make_scorer(share_right)}
    search = SearchCV(SVC(), {}, scoring=scoring, refit=refit, cv=3)
    search.fit(*table(), sample_weight=WEIGHT)
    assert search.corrected_score_ == pytest.approx(search.best_score_)


@pytest.mark.parametrize("rows", [lambda y: y.index, lambda y: getattr(y, "index", range(len(y)))])
def test_a_scorer_that_reads_the_index_has_no_correction(rows):
    X, y = table()
    weight = np.arange(60.0)
    scoring = make_scorer(lambda y, labels: np.average(y == labels, weights=weight[rows(y)]))
    assert not hasattr(same(SVC(), GRID, X, pd.Series(y), scoring=scoring), "corrected_score_")


def test_a_sure_mistake_in_float32_costs_the_corrected_score_no_more_than_the_best():
    X, y = table()
    X = (X + 30 * y[:, None]).astype(np.float32)
    y[0] = 1 - y[0]
    search = same(GaussianNB(), {}, X, y, scoring="neg_log_loss")
    assert search.corrected_score_ == pytest.approx(search.best_score_, rel=1e-4)


def test_a_class_that_training_lacks():
    X, y = table(classes=3)
    order = np.argsort(y)
    for scoring in ("balanced_accuracy", "neg_log_loss"):
        same(
            LogisticRegression(),
            GRID,
            X[order],
            y[order],
            cv=model_selection.KFold(3),
            scoring=scoring,
        )


def test_metadata_routing():
    with config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=True)
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), model)
        scorer = make_scorer(f1_score).set_score_request(sample_weight=True)
        grid = {"logisticregression__C": [0.1, 10]}
        assert same(pipeline, grid, *table(), {"sample_weight": WEIGHT}, scoring=scorer)


def test_a_callable_sees_the_whole_pipeline():
    def scoring(model, X, y):
        return {"spread": model[0].scale_[0], "accuracy": model.score(X, y)}

    pipeline = make_pipeline(StandardScaler(), SVC())
    assert same(pipeline, {"svc__C": [0.1, 10]}, *table(), scoring=scoring, refit="accuracy")


def test_no_labels_a_kernel_and_a_refit_rule():
    X, y = table()
    assert same(KMeans(random_state=0), {"n_clusters": [2, 3]}, X, None, refit=True)
    assert same(SVC(kernel="precomputed"), GRID, X @ X.T, y)
    assert same(SVC(), GRID, X, y, refit=lambda results: 1).best_params_ == {"C": 10}


@pytest.mark.parametrize(
    "scoring", ["roc_auc", "balanced_accuracy", "f1_macro", "average_precision"]
)
def test_ties_go_to_the_same_candidate(scoring):
    grid = {"max_depth": [1, 2, 3], "min_samples_leaf": [1, 2, 3]}
    for seed in range(3):
        X, y = table(seed, rows=30)
        model = DecisionTreeClassifier(random_state=0)
        same(model, grid, np.rint(X), y, cv=3, scoring=scoring, return_train_score=False)


def test_failures():
    X, y = table()
    with pytest.warns(FitFailedWarning, match="'C' parameter"), pytest.warns(UserWarning):
        assert SearchCV(LogisticRegression(), {"C": [-1, 1]}).fit(X, y).best_params_ == {"C": 1}
    with pytest.raises(ValueError, match="All the 5 fits failed"):
        SearchCV(LogisticRegression(), {"C": [-1]}).fit(X, y)
    with pytest.raises(RuntimeError, match="no prediction"):
        SearchCV(Model(), {"act": ["mute"]}, error_score="raise", n_jobs=2).fit(X, y)
    with pytest.raises(ValueError, match="Invalid parameter 'D'"):
        SearchCV(make_pipeline(SVC()), {"svc__D": [1]}).fit(X, y)
    same(Model(), {"act": [None, "mute"], "C": [-1, 1]}, X, y, error_score=-1)


def test_a_repeated_warning_comes_once_with_its_count():
    with pytest.warns(ConvergenceWarning, match=r"\(10 times\)") as caught:
        SearchCV(LogisticRegression(max_iter=1), GRID, refit=False).fit(*table())
    assert len(caught) == 1


def test_verbose_shows_progress(capsys):
    SearchCV(SVC(), GRID, verbose=1).fit(*table())
    assert "10 of 10 fits" in capsys.readouterr().out


def test_it_refuses_what_it_cannot_honour():
    class Elsewhere(ThreadingBackend):
        pass

    with pytest.raises(UserError, match="pre_dispatch"):
        SearchCV(SVC(), GRID, pre_dispatch=1).fit(*table())
    with joblib.parallel_config(backend=Elsewhere()), pytest.raises(UserError, match="Elsewhere"):
        SearchCV(SVC(), GRID).fit(*table())


def test_the_correction_takes_the_luck_out_of_noise():
    found = []
    for seed in range(6):
        X, y = table(seed, rows=80)
        model = DummyClassifier(strategy="uniform")
        search = SearchCV(model, {"random_state": range(40)}, cv=2, scoring="accuracy")
        search.fit(X, y)
        found.append((search.best_score_, search.corrected_score_))
    best, corrected = np.mean(found, axis=0)
    assert best > 0.58
    assert corrected == pytest.approx(0.5, abs=0.04)


def test_the_correction_waits_for_its_first_use_and_needs_no_fit():
    search = SearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 5]})
    with pytest.raises(NotFittedError):
        _ = search.corrected_score_
    search.fit(*table())._repr_html_()
    assert "estimate" not in vars(search._optimism)
    with calls(KNeighborsClassifier) as seen:
        assert pickle.loads(pickle.dumps(search)).corrected_score_ == search.corrected_score_
    assert not seen


def test_a_scorer_that_needs_the_model_has_no_correction():
    search = SearchCV(SVC(), GRID, scoring=lambda model, X, y: model.C).fit(*table())
    with pytest.raises(AttributeError, match="no corrected score"):
        _ = search.corrected_score_


@pytest.mark.filterwarnings("ignore")
def test_a_best_score_of_nan_has_no_correction():
    X, y = table()
    order = np.argsort(y)  # Two of the three folds then hold one class.
    search = SearchCV(SVC(), GRID, scoring="roc_auc", cv=model_selection.KFold(3))
    assert np.isnan(search.fit(X[order], y[order]).best_score_)
    assert not hasattr(search, "corrected_score_")
    assert not hasattr(search, "corrected_interval_")


def test_too_many_predictions_are_not_kept(monkeypatch):
    monkeypatch.setattr(scorers, "MAX_KEPT", 119)
    search = same(SVC(), GRID, *table())
    with pytest.raises(AttributeError, match="out-of-fold predictions"):
        _ = search.corrected_score_


@pytest.mark.slow
def test_inside_the_workers_of_another_search():
    with warnings.catch_warnings(action="error", category=FitFailedWarning):
        ours = cross_val_score(SearchCV(SVC(), GRID, n_jobs=2), *table(), n_jobs=2)
    assert ours.tolist() == cross_val_score(GridSearchCV(SVC(), GRID), *table()).tolist()


def test_it_writes_nothing_and_loads_neither_mlflow_nor_dvc(tmp_path):
    script = """
import sys, cvledger
assert "sklearn" not in sys.modules
from sklearn.svm import SVC
search = cvledger.SearchCV(SVC(), {"C": [1, 2]}, n_jobs=2)
search.fit([[n] for n in range(40)], [0, 1] * 20).corrected_score_
assert not {"mlflow", "dvc", "hydra", "distributed"} & set(sys.modules)
"""
    environment = os.environ | {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert not list(tmp_path.iterdir())
