import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import fbeta_score, get_scorer, get_scorer_names, log_loss, make_scorer

from cvledger.core.errors import UserError
from cvledger.metrics import catalog
from cvledger.metrics.kernels import Smooth
from cvledger.metrics.metric import default_metric, get_metric

VECTORISED = [
    (n_classes, name)
    for n_classes in (0, 2, 4)
    for name, entry in (
        catalog.classification(n_classes) if n_classes else catalog.regression()
    ).items()
    if entry.kernel
]


def sample(random, metric, n, ties):
    k = metric.n_classes
    if not k:
        return random.gamma(3, size=n), random.gamma(3, size=(3, n))
    y = random.permutation(np.r_[np.arange(k), random.integers(k, size=n - k)])
    if metric.needs == "label":
        return y, random.integers(k - ties, size=(3, n))
    proba = random.integers(3, size=(3, n, k)) * 1.0 if ties else random.random((3, n, k))
    proba[proba.sum(axis=2) == 0] = 1
    proba /= proba.sum(axis=2, keepdims=True)
    return y, proba[..., 1] if k == 2 else proba


def reference(name, y, output, weight):
    scorer = get_scorer(name)
    options = {} if weight is None else {"sample_weight": weight}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return scorer._sign * scorer._score_func(y, output, **scorer._kwargs, **options)


@pytest.mark.parametrize(("n_classes", "name"), VECTORISED)
def test_equals_scikit_learn_with_weights_and_ties(n_classes, name):
    metric, random = get_metric(name, n_classes=n_classes), np.random.default_rng(0)
    for n, ties, weighted in [(5, True, False), (60, True, True), (60, False, True)]:
        y, outputs = sample(random, metric, n, ties)
        weight = random.gamma(1, size=n) if weighted and "ovo" not in name else None
        expected = [reference(name, y, output, weight) for output in outputs]
        assert metric.many(y, outputs, weight) == pytest.approx(expected, rel=1e-12, abs=1e-12)


@given(
    st.lists(st.tuples(st.integers(0, 1), st.integers(0, 3), st.integers(0, 3)), max_size=12),
    st.sampled_from(["roc_auc", "average_precision", "f1_macro", "matthews_corrcoef", "r2"]),
)
def test_equals_scikit_learn_on_few_rows_and_zero_weights(rows, name):
    y, output, weight = np.array([(0, 1, 1), (1, 1, 2), *rows]).T
    metric = get_metric(name, n_classes=0 if name == "r2" else 2)
    if metric.n_classes and metric.needs == "label":
        output = output % 2
    assert metric(y, output, weight) == pytest.approx(reference(name, y, output, weight), abs=1e-12)


@pytest.mark.parametrize(
    ("n_classes", "name"),
    [
        (k, name)
        for k, name in VECTORISED
        if isinstance(get_metric(name, n_classes=k).kernel, Smooth)
        and not (k > 2 and name.endswith("_weighted"))
    ],
)
def test_influence_is_the_derivative_by_a_rows_weight(n_classes, name):
    metric, random = get_metric(name, n_classes=n_classes), np.random.default_rng(1)
    y, outputs = sample(random, metric, 30, ties=True)
    share, direction = random.dirichlet(np.ones(30)), random.normal(size=30)
    influence = metric.kernel.formula(y, outputs, share)[1]
    up, down = (metric.many(y, outputs, share * (1 + step * direction)) for step in (1e-6, -1e-6))
    assert influence @ direction == pytest.approx((up - down) / 2e-6, abs=1e-6)


def test_every_scorer_for_one_target_suits_some_task():
    def works(name, n_classes):
        try:
            metric = get_metric(name, n_classes=n_classes)
        except UserError:
            return False
        y, outputs = sample(np.random.default_rng(0), metric, 40, ties=False)
        copy = pickle.loads(pickle.dumps(metric))
        assert copy(y, outputs[0]) == pytest.approx(reference(name, y, outputs[0], None))
        return True

    unfit = [name for name in get_scorer_names() if not any(works(name, k) for k in (0, 2, 3))]
    assert all(name.endswith("_samples") for name in unfit)


@pytest.mark.parametrize(
    ("name", "n_classes", "advice"),
    [
        ("roc_auc", 3, "roc_auc_ovr, roc_auc_ovo"),
        ("f1", 3, "f1_macro, f1_micro, f1_weighted"),
        ("accuracy", 0, "does not suit regression"),
        ("r2", 2, "does not suit a target with 2 classes"),
        ("acuracy", 2, "Did you mean 'accuracy'"),
        ("log_loss", 2, "Did you mean 'neg_log_loss'"),
        ("no_such_module.score", 2, "cannot be imported"),
        ("math.pi", 2, "f\\(y_true, y_pred\\)"),
        (lambda estimator, X, y: 0.0, 2, "make_scorer"),
        (make_scorer(log_loss, response_method="predict_proba"), 0, "does not suit regression"),
    ],
)
def test_unfit_metrics_get_advice(name, n_classes, advice):
    with pytest.raises(UserError, match=advice):
        get_metric(name, n_classes=n_classes, trusted=["no_such_module.score", "math.pi"])


def test_own_scorers_keep_their_options_and_sign():
    y, labels = np.array([0, 1, 1, 1]), np.array([0, 1, 0, 0])
    f2 = get_metric(make_scorer(fbeta_score, beta=2), n_classes=2)
    assert f2(y, labels) == fbeta_score(y, labels, beta=2)
    loss = get_metric("sklearn.metrics.zero_one_loss", n_classes=2)
    assert (loss(y, labels), loss.shown(-0.5)) == (-0.5, 0.5)


def test_a_scorer_for_the_other_class_gets_that_class_scores():
    from sklearn.metrics import average_precision_score

    scorer = make_scorer(average_precision_score, response_method="predict_proba", pos_label=0)
    assert get_metric(scorer, n_classes=2)(np.array([0, 1]), np.array([0.1, 0.9])) == 1


def test_weights_are_never_dropped_in_silence():
    metric = get_metric(lambda y, labels: np.mean(y == labels), n_classes=2)
    with pytest.raises(UserError, match="takes no sample_weight"):
        metric(np.array([0, 1]), np.array([0, 1]), np.array([1.0, 2.0]), strict=True)
    assert np.isnan(metric(np.array([0, 1]), np.array([0, 1]), np.array([1.0, 2.0])))


@pytest.mark.parametrize("name", ["roc_auc", "accuracy", "neg_log_loss"])
def test_a_try_with_missing_predictions_has_no_score(name):
    scores = get_metric(name, n_classes=2).many(np.array([0, 1]), np.array([[0, 1], [0, np.nan]]))
    assert np.isnan(scores).tolist() == [False, True]


@pytest.mark.parametrize(
    ("name", "n_classes", "pooled"),
    [
        ("accuracy", 2, False),
        ("neg_log_loss", 2, False),
        ("neg_mean_squared_error", 0, False),
        ("roc_auc", 2, True),
        ("f1", 2, True),
        ("r2", 0, True),
        ("neg_root_mean_squared_error", 0, True),
    ],
)
def test_leave_one_out_pools_all_but_means(name, n_classes, pooled):
    metric = get_metric(name, n_classes=n_classes)
    assert metric.needs_pooling([np.array([0]), np.array([1])]) == pooled
    assert not metric.needs_pooling([np.array([0, 1, 1])] * 2)


def test_default_metrics_need_no_heavy_import():
    names = {k: default_metric(k) for k in (0, 2, 3)}
    code = (
        "import sys, cvledger.inference.comparison\n"
        "from cvledger.metrics.metric import get_metric\n"
        f"for k, name in {names}.items(): get_metric(name, n_classes=k)\n"
        "assert not {'sklearn', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
