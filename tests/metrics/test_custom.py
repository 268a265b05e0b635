"""The user's own metrics are read the right way up and from the right output, or refused."""

import sys
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp, spearmanr
from sklearn import metrics as sk
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.svm import SVC

from cvledger import SearchCV
from cvledger.core.errors import UserError
from cvledger.core.predictions import Rows
from cvledger.engine.candidates import Candidate
from cvledger.engine.evaluator import Evaluator
from cvledger.inference.holdout import score_test
from cvledger.metrics import catalog
from cvledger.metrics.metric import UntrustedMetricError, get_metric
from cvledger.metrics.threshold import parse_rule

COSTS = np.array([[0, 100], [500, 0]])


def rmse(y_true, y_pred):
    return np.sqrt(np.mean((y_true - y_pred) ** 2))


def cost(y, p):
    return COSTS[y, p].sum()


def cross_entropy(y, p):
    return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))


def soft_f1(y, p):
    return 2 * np.sum(y * p) / (y.sum() + p.sum())


def clipping(y, p):
    p[p < 0], y[y < 0] = 0, 0
    return np.abs(y - p).mean()


@pytest.fixture
def named(monkeypatch):
    """Return a function that gives an object the name mine.own, and returns that name."""
    monkeypatch.setitem(sys.modules, "mine", type(sys)("mine"))

    def name(scorer):
        sys.modules["mine"].own = scorer
        return "mine.own"

    return name


def search(models, X, y, metric):
    splits = list(KFold(3).split(X))
    evaluator = Evaluator(X, y, splits, [metric], n_classes=metric.n_classes, n_jobs=1)
    return evaluator.run([Candidate("model", model, {}) for model in models])


FUNCTIONS = {
    "rmse": (rmse, 0, "label", True),
    "negated rmse": (lambda y, p: -rmse(y, p), 0, "label", False),
    "rmsle": (lambda y, p: rmse(np.log1p(y), np.log1p(p)), 0, "label", True),
    "smape": (lambda y, p: np.mean(abs(y - p) / (abs(y) + abs(p))), 0, "label", True),
    "within 10%": (lambda y, p: np.mean(abs(p / y - 1) < 0.1), 0, "label", False),
    "within 5,000": (lambda y, p: np.mean(abs(p - y) < 5000), 0, "label", False),
    "same sign": (lambda y, p: np.mean(np.sign(y) == np.sign(p)), 0, "label", False),
    "correlation": (lambda y, p: spearmanr(y, p)[0], 0, "label", False),
    "absolute bias": (lambda y, p: abs(np.mean(y - p)), 0, "label", True),
    "signal to noise": (lambda y, p: float(y.var()) / float(rmse(y, p)), 0, "label", False),
    "changes its arguments": (clipping, 0, "label", True),
    "pinball": (partial(sk.mean_pinball_loss, alpha=0.9), 0, "label", True),
    "exact grades": (lambda y, p: np.mean(y == np.round(p)), 0, "label", False),
    "precision": (lambda y, p: np.sum(y * p) / np.sum(p), 2, "label", False),
    "error rate": (lambda y, p: np.mean(y != p), 2, "label", True),
    "cost table": (cost, 2, "label", True),
    "profit": (lambda y, p: np.sum(90 * y * p - 10 * (1 - y) * p), 2, "label", False),
    "f1 by arithmetic": (soft_f1, 2, "label", False),
    "g-mean": (lambda y, p: (p[y == 1].mean() * (1 - p[y == 0].mean())) ** 0.5, 2, "label", False),
    "f2": (partial(sk.fbeta_score, beta=2), 2, "label", False),
    "rounds": (lambda y, p: np.mean(y == np.round(p)), 2, "label", False),
    "missed positives": (lambda y, p: np.sum((y == 1) & (p == 0)), 2, "label", True),
    "cross-entropy": (cross_entropy, 2, "proba", True),
    "wraps log loss": (lambda y, p: sk.log_loss(y, p), 2, "proba", True),
    "brier": (lambda y, p: np.mean((y - p) ** 2), 2, "proba", True),
    "own threshold": (lambda y, p: sk.f1_score(y, p > 0.3), 2, "proba", False),
    "expected profit": (lambda y, proba: np.sum(proba * (10 * y - 1)), 2, "proba", False),
    "gini": (lambda y, p: 2 * sk.roc_auc_score(y, p) - 1, 2, "score", False),
    "partial auc": (partial(sk.roc_auc_score, max_fpr=0.1), 2, "score", False),
    "top 20": (lambda y, p: y[np.argsort(-p)[:20]].mean(), 2, "score", False),
    "ks": (lambda y, p: ks_2samp(p[y == 1], p[y == 0]).statistic, 2, "score", False),
    "hinge": (sk.hinge_loss, 2, "score", True),
    "kappa": (partial(sk.cohen_kappa_score, weights="quadratic"), 4, "label", False),
    "ordinal error": (lambda y, p: np.abs(y - p).mean(), 4, "label", True),
    "likelihood": (lambda y, p: np.log(p[np.arange(len(y)), y]).mean(), 3, "proba", False),
    "auc of many": (partial(sk.roc_auc_score, multi_class="ovo"), 3, "proba", False),
}


@pytest.mark.parametrize("case", FUNCTIONS)
def test_a_function_is_tried_for_its_output_and_its_direction(case):
    function, n_classes, output, is_loss = FUNCTIONS[case]
    metric = get_metric(function, n_classes=n_classes)
    assert (metric.reads, metric.is_loss) == ((output,), is_loss)


@given(
    st.sampled_from(["hit_error", "a_loss", "gain_score"]),
    st.floats(1e-6, 1e6),
    st.sampled_from([-1, 1]),
    st.floats(-10, 10),
)
def test_neither_name_nor_scale_decides_the_direction(name, scale, sign, offset):
    def function(y, p):
        return sign * scale * rmse(y, p) + offset

    function.__name__ = name
    assert get_metric(function, n_classes=0).is_loss == (sign > 0)


def test_the_best_model_wins_under_a_plain_rmse(named):
    X, y = make_regression(90, 4, noise=5, random_state=0)
    metric = get_metric(named(rmse), n_classes=0, trusted=["mine.own"])
    scores = search([Ridge(1e5), Ridge(0.1)], X, y, metric).scores["mine.own"]
    expected = cross_val_score(Ridge(0.1), X, y, cv=3, scoring="neg_root_mean_squared_error")
    assert scores.argmax() == 1
    assert metric.shown(scores[1]) == pytest.approx(-expected.mean())


@pytest.mark.parametrize(
    ("scorer", "n_classes", "advice"),
    [
        (lambda y, p: np.mean(p - y), 0, "direction is unknown"),
        (lambda y, p: 1.0, 2, "direction is unknown"),
        (lambda y, p: sk.log_loss(y, p[:, 1]), 2, "gets one column"),
        (sk.confusion_matrix, 3, "returns one number"),
        (sk.fbeta_score, 2, "beta"),
        (sk.roc_auc_score, 3, "roc_auc_ovr"),
        (sk.make_scorer(rmse), 0, "greater_is_better=False"),
        (sk.make_scorer(sk.f1_score, greater_is_better=False), 2, "greater_is_better=True"),
        (sk.make_scorer(sk.log_loss, response_method="predict_proba"), 3, "better=False"),
        (sk.make_scorer(sk.roc_auc_score), 2, "Add response_method=.*predict_proba"),
        (sk.make_scorer(sk.hinge_loss, greater_is_better=False), 2, "decision_function"),
        (lambda y, p: np.mean(p[y == "yes"] == "yes"), 2, "not by their names"),
        (sk.make_scorer(cross_entropy, greater_is_better=False), 2, "made for probabilities"),
    ],
)
def test_what_would_mislead_is_refused(named, scorer, n_classes, advice):
    with pytest.raises(UserError, match=advice):
        get_metric(named(scorer), n_classes=n_classes, trusted=["mine.own"])


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_none_of_scikit_learns_scorers_is_refused_or_misread(named, n_classes):
    names = catalog.classification(n_classes) if n_classes else catalog.regression()
    for name in names:
        scorer, known = sk.get_scorer(name), get_metric(name, n_classes=n_classes)
        declared = get_metric(named(scorer), n_classes=n_classes, trusted=["mine.own"])
        assert (declared.reads, declared.is_loss) == (known.reads, known.is_loss), name
        if (name, n_classes) != ("top_k_accuracy", 2):  # Always 1.
            tried = get_metric(partial(scorer._score_func, **scorer._kwargs), n_classes=n_classes)
            assert (tried.needs == "label", tried.is_loss) == (
                known.needs == "label",
                known.is_loss,
            ), name


def test_a_scorer_that_cannot_be_tried_is_taken_as_declared(named):
    scorer = sk.make_scorer(lambda y, p: np.mean(p - y), greater_is_better=False)
    assert get_metric(named(scorer), n_classes=0, trusted=["mine.own"]).is_loss


def test_searchcv_follows_a_wrong_direction_as_gridsearchcv_does():
    X, y = make_regression(60, 4, noise=5, random_state=0)
    ours, theirs = (
        kind(Ridge(), {"alpha": [0.1, 1e5]}, scoring=sk.make_scorer(rmse), n_jobs=1).fit(X, y)
        for kind in (SearchCV, GridSearchCV)
    )
    assert ours.best_params_ == theirs.best_params_ == {"alpha": 1e5}
    assert ours.corrected_score_ == pytest.approx(theirs.best_score_, rel=0.1)


@pytest.mark.parametrize(
    ("function", "n_classes", "name"),
    [
        ("roc_auc_score", 2, "roc_auc"),
        ("log_loss", 3, "neg_log_loss"),
        ("brier_score_loss", 2, "neg_brier_score"),
        ("average_precision_score", 2, "average_precision"),
        ("top_k_accuracy_score", 3, "top_k_accuracy"),
        ("f1_score", 2, "f1"),
        ("max_error", 0, "neg_max_error"),
    ],
)
def test_scikit_learns_functions_act_as_their_scorers(named, function, n_classes, name):
    expected = get_metric(name, n_classes=n_classes)
    assert get_metric(f"sklearn.metrics.{function}", n_classes=n_classes) == expected
    imported = named(getattr(sk, function))
    assert get_metric(imported, n_classes=n_classes, trusted=[imported]) == expected


@pytest.mark.parametrize(
    ("function", "methods", "options"),
    [
        (sk.roc_auc_score, ("predict_proba", "decision_function"), {}),
        (sk.average_precision_score, ("predict_proba", "decision_function"), {"pos_label": 0}),
        (sk.brier_score_loss, ("predict_proba", "predict"), {}),
        (lambda y, p, pos_label=0: np.mean(p * (1 - 2 * y)), ("decision_function",), {}),
    ],
)
def test_a_scorer_gets_the_output_that_scikit_learn_would_give_it(function, methods, options):
    X, y = make_classification(90, 5, random_state=0)
    scorer = sk.make_scorer(function, response_method=methods, **options)
    models, metric = [SVC(), LogisticRegression()], get_metric(scorer, n_classes=2)
    expected = [cross_val_score(m, X, y, cv=KFold(3), scoring=scorer).mean() for m in models]
    assert search(models, X, y, metric).scores[metric.name] == pytest.approx(expected)


def test_a_threshold_lowers_a_plain_cost(named):
    y, scores = np.array([0, 0, 0, 1, 0, 1, 1]), np.arange(7) / 7
    rule = parse_rule(named(cost), trusted=["mine.own"])
    assert (scores >= rule.choose(y, scores)).tolist() == [False] * 3 + [True] * 4


@pytest.mark.parametrize("scorer", [cross_entropy, sk.roc_auc_score, sk.make_scorer(cost)])
def test_a_threshold_refuses_a_metric_that_cannot_choose_one(named, scorer):
    with pytest.raises(UserError, match=r"decision\.threshold"):
        parse_rule(named(scorer), trusted=["mine.own"])


def test_a_name_that_is_not_trusted_imports_nothing(tmp_path, monkeypatch):
    (tmp_path / "theirs.py").write_text("def f(y, p): return (y == p).mean()")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UntrustedMetricError):
        get_metric("theirs.f", n_classes=2, trusted=["theirs.g"])
    with pytest.raises(UntrustedMetricError):
        parse_rule("theirs.f")
    assert "theirs" not in sys.modules


def test_rows_that_lack_a_class_get_the_right_value():
    y = np.array([0, 0, 2, 2, 3, 3])
    proba = np.random.default_rng(0).dirichlet(np.ones(4), 6)
    in_top_two = (np.argsort(proba)[:, 2:] == y[:, None]).any(axis=1)
    assert get_metric("top_k_accuracy", n_classes=4)(y, proba) == in_top_two.mean()
    log_loss = get_metric(sk.get_scorer("neg_log_loss"), n_classes=4)
    assert log_loss(y, proba) == pytest.approx(np.log(proba[np.arange(6), y]).mean())
    each = {"average_precision": sk.average_precision_score, "roc_auc_ovr": sk.roc_auc_score}
    for name, function in each.items():
        expected = np.mean([function(y == code, proba[:, code]) for code in (0, 2, 3)])
        assert get_metric(name, n_classes=4)(y, proba) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["f1", "recall", "average_precision", "matthews_corrcoef"])
def test_rows_without_a_positive_have_no_score_rather_than_zero(name):
    assert np.isnan(get_metric(name, n_classes=2)(np.zeros(5, int), np.array([0, 0, 0, 0, 1])))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_no_metric_raises_on_test_rows(n_classes):
    random = np.random.default_rng(0)
    names = [*(catalog.classification(n_classes) if n_classes else catalog.regression())]
    own = sk.make_scorer(lambda y, p: {1: 1.0}[y.max()])
    for scorer in [*names, own]:
        metric = get_metric(scorer, n_classes=n_classes)
        for y, weight in [([0], None), ([0, 0, 0], np.ones(3)), ([1, 1, 0], np.r_[1.0, 1, 0])]:
            y = np.array(y) if n_classes else np.array(y) - 2.0
            proba = random.dirichlet(np.ones(n_classes or 2), len(y))
            output = y if metric.needs == "label" else proba[:, 1] if n_classes == 2 else proba
            look = score_test(metric, Rows(y, n_classes, weight=weight), output, looks=1)
            assert np.isnan(look.value) or look.value == pytest.approx(metric(y, output, weight))
