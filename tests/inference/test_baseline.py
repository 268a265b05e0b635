import numpy as np
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import KFold, LeaveOneOut, RepeatedKFold, TimeSeriesSplit

from cvledger.core.predictions import OutOfFold, Rows
from cvledger.engine.candidates import Candidate
from cvledger.engine.evaluator import Evaluator
from cvledger.inference.baseline import baseline, baseline_score, has_signal
from cvledger.inference.correction import estimate
from cvledger.inference.replay import Replay
from cvledger.metrics import catalog
from cvledger.metrics.metric import get_metric
from cvledger.metrics.threshold import parse_rule


def slots(splits):
    held = [validation for _, validation in splits]
    return np.concatenate(held), np.repeat(np.arange(len(held)), [len(part) for part in held])


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(
    ("cv", "weighted"),
    [(RepeatedKFold(n_splits=2, n_repeats=2, random_state=0), True), (TimeSeriesSplit(2), False)],
)
def test_the_baseline_scores_as_the_best_of_scikit_learns_dummies(n_classes, cv, weighted):
    random, n = np.random.default_rng(0), 120
    y = random.binomial(n_classes - 1, 0.35, n) if n_classes else random.lognormal(size=n)
    weight = random.uniform(0.2, 3, n) if weighted else None
    time = np.arange(n, dtype=float) if isinstance(cv, TimeSeriesSplit) else None
    splits, rows = list(cv.split(y)), Rows(y, n_classes, time=time, weight=weight)
    names = catalog.classification(n_classes) if n_classes else catalog.regression()
    names = [name for name in names if not (weighted and name.endswith(("max_error", "_ratio")))]
    metrics = [get_metric(name, n_classes=n_classes) for name in names]
    dummies = [DummyRegressor(strategy=strategy) for strategy in ("mean", "median")]
    if n_classes:
        constants = np.bincount(y).argmax(), n_classes - 1
        dummies = [DummyClassifier(strategy="constant", constant=code) for code in constants]
        dummies += [DummyClassifier(strategy=s, random_state=0) for s in ("prior", "stratified")]
    candidates = [Candidate("dummy", dummy, {}) for dummy in dummies]
    options = {"n_classes": n_classes, "weight": weight, "train_scores": False, "n_jobs": 1}
    scores = Evaluator(np.zeros((n, 1)), y, splits, metrics, **options).run(candidates).scores
    for metric in metrics:
        random_counts = metric.name.endswith(("_macro", "_weighted")) and metric.needs == "label"
        best = np.fmax.reduce(scores[metric.name][: None if random_counts else 3])
        expected = None if np.isnan(best) else pytest.approx(best)
        assert baseline_score(metric, rows, *slots(splits)) == expected, metric.name


def test_leaving_one_out_does_not_make_the_baseline_always_wrong():
    y = np.arange(20) % 2
    for name in ("accuracy", "roc_auc"):
        metric = get_metric(name, n_classes=2)
        assert baseline_score(metric, Rows(y, 2), *slots(LeaveOneOut().split(y))) == 0.5


def signal(name, rows, values, rule=None):
    """Whether the best of some tries, with one value for each row, beats the baseline."""
    metric = get_metric(name, n_classes=rows.n_classes)
    row = np.random.default_rng(0).permutation(len(rows.y))
    fold = row % 5 if rows.unit is None else rows.unit[row] % 5
    replay = Replay(metric, rows, [OutOfFold(row, fold, values[:, row])], on=0, rule=rule)
    best = int(np.nanargmax(replay.scores))
    return has_signal(replay, best, estimate(replay, best), rows, baseline(metric, rows, row, fold))


@pytest.mark.parametrize("stray", [3, 1], ids=["a class of its own", "another class"])
def test_one_stray_label_does_not_hide_the_signal_from_log_loss(stray):
    y = np.arange(200) % 3
    X = np.eye(3)[y] * 6 + np.random.default_rng(0).normal(size=(200, 3))
    y[0] = stray
    proba = np.zeros((200, y.max() + 1))
    for fit, held in KFold(5, shuffle=True, random_state=0).split(X):
        model = LogisticRegression(C=100).fit(X[fit], y[fit])
        proba[np.ix_(held, model.classes_)] = model.predict_proba(X[held])
    assert signal("neg_log_loss", Rows(y, y.max() + 1), proba[None])


@pytest.mark.parametrize("name", ["roc_auc", "neg_log_loss", "f1", "neg_mean_squared_error"])
def test_the_best_of_many_guesses_has_no_signal(name):
    found = 0
    for seed in range(40):
        random = np.random.default_rng(seed)
        y, guesses = random.permutation(40) % 2, 0.5 + 0.03 * random.normal(size=(30, 40))
        rows = Rows(y + 0.0, 0) if "squared" in name else Rows(y, 2)
        found += signal(name, rows, guesses, parse_rule("f1") if name == "f1" else None)
    assert found <= 2


def test_guessing_shows_no_signal_under_an_own_metric_that_punishes_constants():
    y, guesses = np.random.default_rng(0).integers(3, size=(2, 600))
    macro_f1 = make_scorer(f1_score, average="macro")
    assert not signal(macro_f1, Rows(y, 3), guesses[None])
    assert signal(macro_f1, Rows(y, 3), np.where(np.arange(600) % 4, guesses, y)[None])


def test_rows_of_one_group_count_once():
    random = np.random.default_rng(1)
    unit = np.arange(600) // 30
    y = np.arange(20) % 2
    guess = np.where(random.permutation(20) < 13, y, 1 - y)[unit][None]
    assert signal("accuracy", Rows(y[unit], 2), guess)
    assert not signal("accuracy", Rows(y[unit], 2, unit=unit), guess)


def test_a_small_steady_gain_shows_beside_a_wide_spread_of_losses():
    random = np.random.default_rng(0)
    effect = random.normal(size=1000)
    y = effect + 3 * random.standard_t(4, size=1000)
    assert signal("neg_mean_absolute_error", Rows(y, 0), effect[None] / 2)


def test_decisions_at_a_threshold_are_compared_with_flagging_every_row():
    random = np.random.default_rng(0)
    y = (random.random(400) < 0.1).astype(int)
    scores = 0.2 + 0.1 * y + 0.04 * random.normal(size=(1, 400))
    assert signal("f1", Rows(y, 2), scores, parse_rule("f1"))
