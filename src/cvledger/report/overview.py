"""The first screen: which model won, which score to quote, how sure, and how used the data is."""

import numpy as np

from cvledger.core.chart import CORRECTED, NEUTRAL, TEST, VALIDATION, Chart, Series
from cvledger.core.console import counted
from cvledger.ledger.assessment import Assessment
from cvledger.report.summary import (
    Line,
    how_chosen,
    interval,
    quoted_score,
    score,
    searches_counted,
    tries_counted,
    with_interval,
)

_VERDICTS = {
    "suspected_leak": "The score is probably too good to be true.",
    "consistent": "The result holds on rows that played no part in tuning.",
    "unexplained_gap": "The model does worse on the test rows than it should.",
    "no_signal": "Cross-validation shows no clear signal.",
    "test_withheld": "This score comes from cross-validation alone.",
}


def verdict_in_words(assessment: Assessment) -> str:
    return _VERDICTS[assessment.verdict.name]


def score_label(assessment: Assessment) -> str:
    metric = assessment.metric
    return f"{metric.title} ({'lower' if metric.is_loss else 'higher'} is better)"


def answers(assessment: Assessment) -> list[Line]:
    record, metric = assessment.record, assessment.metric
    which, estimate = quoted_score(assessment)
    basis = counted(len(np.unique(assessment.row)), "validation row")
    if assessment.test and assessment.look:
        basis = counted(len(assessment.look.position), "test row")
    looks = counted(assessment.test_looks, "look")
    tested = "" if assessment.outcome.key is None else f"; {looks} at the test rows"
    quoted = [
        Line("Score to quote", score(metric, estimate.value), f"{metric.title}, the {which}"),
        Line("How sure", interval(metric, estimate), f"95% interval, from {basis}"),
    ]
    if assessment.leaks:
        quoted = [Line("Score to quote", "none", "a leak is suspected")]
    return [
        Line("Winner", record.best.name, how_chosen(assessment)),
        *quoted,
        Line(
            "Use of the data",
            tries_counted(assessment),
            f"in {searches_counted(assessment)}{tested}",
        ),
    ]


def score_chart(assessment: Assessment) -> Chart:
    record, metric = assessment.record, assessment.metric
    series, values = [], {}
    for name, value, style in (
        ("Baseline", assessment.baseline, NEUTRAL),
        ("Best", record.cv_best, VALIDATION),
    ):
        if value is not None:
            values[name] = score(metric, value)
            tips = [f"{name}: {values[name]}"]
            series.append(Series("", [name], [metric.shown(value)], "points", style, tips=tips))
    for name, estimate, style in (
        ("Corrected", assessment.corrected, CORRECTED),
        ("Test", assessment.test, TEST),
    ):
        if estimate:
            values[name] = score(metric, estimate.value)
            y, low, high = (
                [metric.shown(v)] for v in (estimate.value, estimate.low, estimate.high)
            )
            tips = [f"{name}: {with_interval(metric, estimate)}"]
            series.append(Series("", [name], y, "points", style, low, high, tips))
    baseline = None if assessment.baseline is None else metric.shown(assessment.baseline)
    title = "The scores, with their 95% intervals"
    return Chart(title, "", score_label(assessment), series, baseline=baseline, values=values)
