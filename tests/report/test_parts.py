"""Curves, axes, wording and escapes."""

from html import unescape

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from sklearn.metrics import average_precision_score, roc_auc_score

from cvledger.core.console import number
from cvledger.core.predictions import Estimate
from cvledger.inference.verdict import judge
from cvledger.report import curves
from cvledger.report.axes import MOST_TICKS, axis_for
from cvledger.report.markdown import escaped, table
from cvledger.report.summary import gap_in_words
from cvledger.report.tested import calibration_in_words

rows = st.lists(st.tuples(st.booleans(), st.integers(0, 9), st.integers(0, 3)), min_size=1)


@given(rows)
def test_curves_have_scikit_learns_areas_with_ties_and_weights(rows):
    positive, scores, weight = map(np.array, zip(*rows, strict=True))
    found = curves.rates(positive, scores, weight.astype(float))
    if len(set(positive[weight > 0])) < 2:
        assert found is None
        return
    alarms, recall, precision = found
    area = roc_auc_score(positive, scores, sample_weight=weight)
    assert np.trapezoid(recall, alarms) == pytest.approx(area)
    average = average_precision_score(positive, scores, sample_weight=weight)
    assert np.diff(recall) @ precision[1:] == pytest.approx(average)


def test_calibration_shows_a_true_probability_and_an_overconfident_one():
    random = np.random.default_rng(0)
    chance = random.uniform(size=50_000)
    came, weight = random.uniform(size=50_000) < chance, np.ones(50_000)
    said, seen, rows = curves.calibration(chance, came, weight)
    assert seen == pytest.approx(said, abs=0.02)
    assert list(rows) == [5000] * 10
    said, seen, _ = curves.calibration(chance.round(), came, weight)
    assert (list(said), seen) == ([0, 1], pytest.approx([0.25, 0.75], abs=0.02))


@given(
    st.lists(st.integers(-(10**6), 10**6), min_size=1, max_size=12),
    st.integers(-20, 20),
    st.booleans(),
)
@example([1000, 1001, 1002, 1003, 1004, 1005, 1006], 0, True)
def test_an_axis_holds_its_values_and_tells_its_ticks_apart(digits, power, log):
    values = [digit * 10.0**power for digit in digits]
    axis = axis_for(values, log=log)
    assert all(0 < axis.place(value) < 100 for value in values)
    assert all(-1e-6 <= axis.place(tick) <= 100 + 1e-6 for tick in axis.ticks)
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= MOST_TICKS


@given(st.text("\\`*_[]()<>|~&$#!-+=:;/.1 aw", min_size=1).filter(str.strip))
@example("12. a")
@example("+ a")
@example("---")
@example("![a](b) &amp; <b>")
def test_any_text_comes_through_markdown_unchanged(text):
    render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
    for source, tag in ((f"- {escaped(text)}", "li"), (table([""], [[text]]), "td")):
        inner = render(source).partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]
        assert "<" not in inner
        assert unescape(inner).replace("\u2060", "") == " ".join(text.split())


def test_markdown_calls_nobody_and_links_nothing():
    written = escaped("@team #12 https://example.org www.example.org :smile:")
    assert not any(part in written for part in ("@team", "#12", "s://", "www.", " :smile"))


@pytest.mark.parametrize(
    ("test", "words"),
    [
        (0.9, "is better than the best, and by far; only a worse one is a fault"),
        (0.84, "is better than the best, which chance can explain"),
        (0.81, "is better than the best, which chance can explain"),
        (0.8, "equals the best"),
        (0.79, "is worse than the best, by no more than the luck of selection (0.020)"),
        (0.77, "is worse than the best: selection explains 0.020, 0.010 is within chance"),
        (0.7, "selection explains 0.020, chance allows 0.047, 0.033 is unexplained"),
    ],
)
def test_the_gap_in_words(test, words):
    corrected, tested = (Estimate(v, v - 0.04, v + 0.04, 0.02) for v in (0.78, test))
    verdict = judge(cv_best=0.8, corrected=corrected, test=tested, signal=True, leak=False)
    assert gap_in_words(verdict, 0.8).endswith(words)


def test_the_sentence_on_calibration_is_computed():
    predicted, rows = np.array([0.16, 0.8]), np.array([100, 100])
    off = calibration_in_words(predicted, np.array([0.53, 0.8]), rows)
    assert off.endswith("more than chance explains: where it predicts 16%, 53% is observed.")
    assert calibration_in_words(predicted, np.array([0.2, 0.78]), rows).startswith("No group")


def test_numbers():
    values = [0.8214, -0.0001, 0.0, 12.346, 54321.9, 3e-9, 2e15]
    written = ["0.821", "-0.000100", "0.000", "12.35", "54,322", "3e-09", "2e+15"]
    assert list(map(number, values)) == written
    assert [number(-0.00867, like=0.8), number(-0.0001, like=0.8)] == ["-0.009", "0.000"]
