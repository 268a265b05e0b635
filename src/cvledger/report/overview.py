"""The first screen: which model won, which score to quote, how sure, and how used the data is."""

import numpy as np

from cvledger.core.chart import CORRECTED, NEUTRAL, TEST, VALIDATION, Chart, Series
from cvledger.core.console import counted
from cvledger.ledger.outcome import NO_TEST_SET
from cvledger.ledger.standing import Standing
from cvledger.report.summary import (
    Line,
    headline,
    interval,
    quoted_score,
    score,
    usage,
    with_interval,
)

_VERDICTS = {
    "consistent": "The result holds on rows that played no part in tuning.",
    "unexplained_gap": "The model does worse on the test rows than it should.",
    "no_signal": "Cross-validation shows no clear signal.",
    "test_withheld": "This score comes from cross-validation alone.",
}


def verdict_in_words(standing: Standing) -> str:
    return _VERDICTS[standing.verdict.name]


def score_label(standing: Standing) -> str:
    metric = standing.metric
    return f"{metric.title} ({'lower' if metric.is_loss else 'higher'} is better)"


def answers(standing: Standing) -> list[Line]:
    record, metric = standing.record, standing.metric
    which, estimate = quoted_score(standing)
    validated = standing.pool.blocks[standing.pool.places[record.best.key][0]].row
    basis = counted(len(np.unique(validated)), "validation row")
    if standing.test and standing.look:
        basis = counted(len(standing.look.position), "test row")
    looks = counted(len(standing.history.looks), "look")
    tested = "" if standing.outcome.withheld == NO_TEST_SET else f"; {looks} at the test rows"
    tries, _, searches = usage(standing).partition(" in ")
    return [
        Line("Winner", record.best.name, headline(standing)[0].remark),
        Line("Score to quote", score(metric, estimate.value), f"{metric.title}, the {which}"),
        Line("How sure", interval(metric, estimate), f"95% interval, from {basis}"),
        Line("Use of the data", tries, f"in {searches}{tested}"),
    ]


def score_chart(standing: Standing) -> Chart:
    record, metric = standing.record, standing.metric
    series, values = [], {}
    for name, value, style in (
        ("Baseline", record.baseline, NEUTRAL),
        ("Best", record.cv_best, VALIDATION),
    ):
        if value is not None:
            values[name] = score(metric, value)
            tips = [f"{name}: {values[name]}"]
            series.append(Series("", [name], [metric.shown(value)], "points", style, tips=tips))
    for name, estimate, style in (
        ("Corrected", standing.corrected, CORRECTED),
        ("Test", standing.test, TEST),
    ):
        if estimate:
            values[name] = score(metric, estimate.value)
            y, low, high = (
                [metric.shown(v)] for v in (estimate.value, estimate.low, estimate.high)
            )
            tips = [f"{name}: {with_interval(metric, estimate)}"]
            series.append(Series("", [name], y, "points", style, low, high, tips))
    baseline = None if record.baseline is None else metric.shown(record.baseline)
    title = "The scores, with their 95% intervals"
    return Chart(title, "", score_label(standing), series, baseline=baseline, values=values)
