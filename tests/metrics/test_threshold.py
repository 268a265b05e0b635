import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvledger.core.errors import UserError
from cvledger.core.predictions import OutOfFold, Rows
from cvledger.inference.correction import correct, pool_scores
from cvledger.metrics.metric import get_metric
from cvledger.metrics.threshold import Rule, auto_rule, parse_rule


def one_try(scores):
    row = np.arange(len(scores))
    return [OutOfFold(row, row * 5 // len(row), scores[None])]


@given(
    st.lists(st.tuples(st.integers(0, 1), st.integers(0, 6), st.integers(1, 4)), max_size=25),
    st.sampled_from(["f1", "balanced_accuracy", "jaccard", "sklearn.metrics.f1_score"]),
)
def test_no_cut_on_a_positive_row_beats_the_chosen_one(rows, name):
    y, scores, weight = np.array([(0, 2, 1), (1, 3, 1), *rows]).T
    rule, scores = parse_rule(name), scores / 7
    chosen = rule.metric(y, (scores >= rule.choose(y, scores, weight)) * 1, weight)
    best = max(rule.metric(y, (scores >= cut) * 1, weight) for cut in set(scores[y == 1]))
    assert chosen == pytest.approx(best)


def test_a_threshold_parts_neighbouring_scores_of_single_precision():
    scores = np.float32([0.3, np.nextafter(np.float32(0.3), np.float32(1))])
    assert (scores >= parse_rule("f1").choose(np.array([0, 1]), scores)).tolist() == [False, True]


def test_a_number_and_a_share():
    y, scores = np.arange(200) % 2, np.linspace(0, 1, 200)
    assert parse_rule(0.3).choose(y, scores) == parse_rule("0.3").choose(y, scores) == 0.3
    assert (scores >= parse_rule("top 5%").choose(y, scores)).sum() == 10
    assert (scores >= parse_rule("Top 0.01 %").choose(y, scores)).sum() == 1


@pytest.mark.parametrize("setting", [30, -0.1, "top 0%", "top 150%", "top five", "roc_auc", "f11"])
def test_bad_rules_name_the_setting(setting):
    with pytest.raises(UserError, match=r"decision\.threshold"):
        parse_rule(setting)


@pytest.mark.parametrize("name", ["roc_auc", "neg_log_loss", "accuracy", "precision", "recall"])
@pytest.mark.parametrize("rare", [0, 1])
def test_the_default_finds_a_rare_class(name, rare):
    random = np.random.default_rng(0)
    chance = 1 / (1 + np.exp(3.2 - 0.8 * random.normal(size=10_000)))
    y, scores = (random.random(10_000) < chance) * 1, chance
    if rare == 0:
        y, scores = 1 - y, 1 - scores
    assert ((scores >= 0.5) == rare).sum() < 10
    rule = auto_rule(y, get_metric(name, n_classes=2))
    assert 200 < ((scores >= rule.choose(y, scores)) == rare).sum() < 5000


def test_the_default_leaves_balanced_classes_alone_and_serves_the_metric_otherwise():
    metric, y = get_metric("matthews_corrcoef", n_classes=2), np.arange(100) % 2
    assert auto_rule(y, metric) is None
    assert auto_rule(y, metric, weight=np.where(y, 1.0, 9)).metric.name == metric.name


@pytest.mark.parametrize("own", [False, True])
def test_on_noise_the_choice_of_threshold_is_corrected(own):
    def informedness(y, labels):
        return (labels[y == 1].mean() + 1 - labels[y == 0].mean()) / 2

    metric = get_metric(informedness if own else "balanced_accuracy", n_classes=2)
    rule, random = Rule("best", metric=metric), np.random.default_rng(0)
    rows = Rows((np.arange(300) % 10 == 0) * 1, 2)
    pools = [one_try(random.random(300)) for _ in range(40)]
    tuned = [pool_scores(metric, rows, pool, on=0, rule=rule)[0][0] for pool in pools]
    quoted = [correct(metric, rows, pool, (0, 0), rule=rule).value for pool in pools]
    assert np.mean(tuned) > 0.545
    assert np.mean(quoted) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("setting", [0.6, "top 20%"])
def test_a_threshold_that_reads_no_label_costs_nothing(setting):
    metric, rule = get_metric("f1", n_classes=2), parse_rule(setting)
    rows, scores = Rows(np.arange(100) % 2, 2), np.random.default_rng(0).random(100)
    labels = (scores >= rule.choose(rows.y, scores)) * 1
    quoted = correct(metric, rows, one_try(scores), (0, 0), rule=rule)
    assert quoted == correct(metric, rows, one_try(labels), (0, 0))


@pytest.mark.parametrize("positives", [1, 3, 10])
@pytest.mark.parametrize("skill", [0, 1, 100])
def test_few_positives_give_an_honest_interval(positives, skill):
    y = np.random.default_rng(0).permutation(np.arange(40) < positives) * 1
    scores = skill * (y + np.random.default_rng(1).normal(size=40) / max(skill, 1))
    metric = get_metric("f1", n_classes=2)
    quoted = correct(metric, Rows(y, 2), one_try(scores), (0, 0), rule=parse_rule("f1"))
    assert 0 <= quoted.low <= quoted.value <= quoted.high <= 1
    assert quoted.high - quoted.low > 0.2
