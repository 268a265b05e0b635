import numpy as np
import pytest
from engine.own import Model, Noise, Scale
from engine.plain import along, search, table
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from lightgbm import LGBMClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from cvledger.core.errors import UserError
from cvledger.engine.candidates import Candidate
from cvledger.engine.fitting import fit
from cvledger.engine.predicting import predict


def scaled(model):
    return Pipeline([("scale", StandardScaler()), ("clf", model)])


def assert_as_gridsearchcv(result, plain, metrics):
    for metric in metrics:
        for side, found in [("test", result.fold_scores), ("train", result.train_scores)]:
            expected = [plain.cv_results_[f"split{fold}_{side}_{metric}"] for fold in range(3)]
            np.testing.assert_allclose(found[metric].T, expected, rtol=0, atol=1e-9)
    assert result.scores[metrics[0]].argmax() == plain.best_index_


@pytest.mark.parametrize(
    ("model", "name", "classes", "metrics"),
    [
        (LogisticRegression(), "C", 2, ["roc_auc", "neg_log_loss", "f1"]),
        (SVC(), "C", 2, ["average_precision", "accuracy"]),
        (KNeighborsClassifier(), "n_neighbors", 3, ["balanced_accuracy", "roc_auc_ovo"]),
        (Ridge(), "alpha", 0, ["neg_root_mean_squared_error", "r2"]),
        (
            LGBMClassifier(min_child_samples=3, verbose=-1, n_jobs=1),
            "n_estimators",
            2,
            ["roc_auc", "f1"],
        ),
    ],
)
def test_scores_and_winner_equal_gridsearchcvs(model, name, classes, metrics):
    X, y = table(classes=classes)
    grid = {f"clf__{name}": [1, 3, 9]}
    plain = GridSearchCV(
        scaled(model), grid, scoring=metrics, refit=metrics[0], cv=KFold(3), return_train_score=True
    ).fit(X, y)
    result = search(scaled(model), plain.cv_results_["params"], X, y, metrics, classes, n_jobs=2)
    assert_as_gridsearchcv(result, plain, metrics)
    assert (result.fit_time > 0).all()


def test_weights_count_in_the_fit_and_in_the_score():
    X, y = table()
    weight, metrics = 1.0 + np.arange(60) % 5, ["roc_auc", "accuracy"]
    plain = GridSearchCV(
        SVC(), {"C": [1, 9]}, scoring=metrics, refit="roc_auc", cv=KFold(3), return_train_score=True
    ).fit(X, y, sample_weight=weight)
    result = search(
        Pipeline([("clf", SVC())]), along("clf__C", [1, 9]), X, y, metrics, weight=weight
    )
    assert_as_gridsearchcv(result, plain, metrics)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (KNeighborsClassifier(), "takes no sample weights"),
        (make_sampling_pipeline(SMOTE(random_state=0), SVC()), "through a sampler"),
    ],
)
def test_weights_that_cannot_be_used_are_never_dropped(model, cause):
    assert cause in search(model, [{}], weight=np.ones(60)).errors[0]
    with pytest.raises(UserError, match=cause):
        fit(Candidate("", model, {}), *table(), np.ones(60))


def test_out_of_fold_predictions_are_kept():
    X, y = table()
    model = make_sampling_pipeline(StandardScaler(), SMOTE(random_state=0), LogisticRegression())
    result = search(model, [{}], X, y)
    expected = cross_val_predict(model, X, y, cv=KFold(3), method="predict_proba")[
        result.predictions.row, 1
    ]
    np.testing.assert_allclose(result.predictions.outputs["proba"][0], expected, atol=1e-12)
    assert result.predictions.fold.tolist() == [0] * 20 + [1] * 20 + [2] * 20
    winner = fit(Candidate("", model, {}), X, y)
    assert predict(winner, X, 2)["label"].tolist() == model.fit(X, y).predict(X).tolist()


def test_a_failed_candidate_has_its_cause_and_no_score():
    result = search(LogisticRegression(), along("C", [-1, 1]))
    assert "'C' parameter" in result.errors[0]
    assert result.errors[1] is None
    assert np.isnan(result.scores["accuracy"]).tolist() == [True, False]
    assert result.predictions.has["label"].tolist() == [False, True]
    assert "no prediction" in search(Model(act="mute"), [{}]).errors[0]
    assert "needs predict_proba" in search(SVC(), [{}], metrics=["neg_log_loss"]).errors[0]


def test_a_further_metric_that_cannot_be_scored_fails_nobody():
    result = search(SVC(), [{}], metrics=["accuracy", "neg_log_loss"])
    assert result.errors == [None]
    assert np.isnan(result.scores["neg_log_loss"]).all()


def test_warnings_are_counted_and_not_printed(capfd):
    result = search(scaled(LogisticRegression(max_iter=1)), along("clf__C", range(1, 21)), n_jobs=2)
    [(text, count)] = result.warnings.items()
    assert (text.partition(":")[0], count) == ("ConvergenceWarning", 60)
    assert capfd.readouterr() == ("", "")


def test_code_that_takes_no_seed_gives_one_result_on_any_number_of_cores():
    model = Pipeline([("noise", Noise()), ("clf", LogisticRegression())])
    np.random.seed(5)
    results = [search(model, along("clf__C", [1, 2]), n_jobs=n_jobs) for n_jobs in (1, 2)]
    assert np.array_equal(
        results[0].predictions.outputs["proba"], results[1].predictions.outputs["proba"]
    )
    assert np.random.random() == np.random.RandomState(5).random()


def test_progress_rises_to_the_number_of_fits():
    seen = []
    search(SVC(), along("C", [1, 2]), progress=lambda *counts: seen.append(counts))
    assert (seen[0], seen[-1]) == ((0, 6), (6, 6))
    assert seen == sorted(seen)


def test_the_table_is_left_as_it_was():
    X, y = table()
    fit(Candidate("", make_pipeline(Scale(in_place=True), SVC()), {}), X, y)
    search(make_pipeline(StandardScaler(copy=False), LogisticRegression()), [{}], X, y)
    assert np.array_equal(X, table()[0])


def test_leave_one_out_pools_r2():
    y = np.arange(1.0, 21)
    result = search(Ridge(), along("alpha", [1000, 0.001]), y[:, None], y, ["r2"], 0, LeaveOneOut())
    assert result.pooled == {"r2"}
    assert result.scores["r2"][1] == pytest.approx(1, abs=1e-6)
    assert result.scores["r2"][0] < 0.7
    assert not result.warnings


def test_leave_one_out_pools_roc_auc():
    X, y = table(rows=20)
    result = search(SVC(), [{}], X, y, ["roc_auc", "accuracy"], cv=LeaveOneOut())
    margins = cross_val_predict(SVC(), X, y, cv=LeaveOneOut(), method="decision_function")
    assert result.pooled == {"roc_auc"}
    assert result.scores["roc_auc"][0] == pytest.approx(roc_auc_score(y, margins))


def test_selecting_features_from_noise_scores_as_chance():
    model, y = make_pipeline(SelectKBest(k=20), LogisticRegression()), np.arange(100) % 2
    tables = (np.random.default_rng(seed).standard_normal((100, 5000)) for seed in range(5))
    scores = [search(model, [{}], X, y).scores["accuracy"][0] for X in tables]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.07)
