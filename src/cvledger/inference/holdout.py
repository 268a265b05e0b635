"""Scores on held-out rows: their intervals, and their differences."""

from math import hypot, inf, isfinite

import numpy as np

from cvledger.core.predictions import Estimate, OutOfFold, Rows
from cvledger.inference.intervals import interval, quantile
from cvledger.inference.replay import Replay
from cvledger.inference.units import deviation
from cvledger.metrics.metric import Metric


def score_test(
    metric: Metric, rows: Rows, output: np.ndarray, *, looks: int, seed: int = 0
) -> Estimate:
    """Score one look. All four figures are NaN where the metric is undefined on these rows.

    The interval holds for all of `looks` looks at once (Bonferroni), and so for the best of them.
    The standard error is that of one look.
    """
    undefined = Estimate(np.nan, np.nan, np.nan, np.nan)
    if rows.weight is not None and not rows.weight.any():
        return undefined
    every = np.arange(len(rows.y))
    look = OutOfFold(every, np.zeros_like(every), np.asarray(output)[None])
    replay = Replay(metric, rows, [look], on=0, seed=seed)
    if np.isnan(replay.scores[0]):
        return undefined
    value, error, tail = float(replay.scores[0]), replay.error(0), 0.025 / max(1, looks)
    evidence = replay.evidence(0, error)
    wide = interval(value, error, evidence, tail=tail)
    low = wide.low
    if metric.bounds[0] == -inf and (influences := replay.influences(0)) is not None:
        stretch = _heavy_tailed_quantile(influences, tail) / quantile(replay.freedom, tail)
        low = value - (value - low) * max(1.0, stretch)
    return Estimate(value, low, wide.high, interval(value, error, evidence).error)


def compare_on_test(
    metric: Metric, rows: Rows, ours: np.ndarray, theirs: np.ndarray, *, looks: int
) -> Estimate:
    """Return the score of one fitted model minus another's, with a paired bootstrap interval.

    It holds for `looks` looks at once, and is NaN where the metric is undefined. The draws cannot
    show a disagreement that the rows happen to lack, so the error includes one more row's worth,
    as in Agresti and Min (2005).
    """
    every = np.arange(len(rows.y))
    both = OutOfFold(every, np.zeros_like(every), np.stack([ours, theirs]))
    replay = Replay(metric, rows, [both], on=0)
    if np.isnan(replay.scores).any():
        return Estimate(np.nan, np.nan, np.nan, np.nan)
    value, draws = float(replay.scores[0] - replay.scores[1]), replay.draws
    evidence, span = replay.evidence(0, replay.error(0)), metric.bounds[1] - metric.bounds[0]
    error = hypot(
        deviation(replay.inside[0] - replay.inside[1]) / draws.spread(draws.inside),
        (span if isfinite(span) else evidence.drop) / evidence.support,
    )
    reach = quantile(replay.freedom, 0.025 / max(1, looks)) * error
    return Estimate(value, max(-span, value - reach), min(span, value + reach), error)


def kept_promise(promised: Estimate, found: Estimate) -> str:
    """Say whether a score on other rows is `worse` or `better` than promised, or else `held`.

    The difference gets a 95% interval from the two intervals, each with its own skew (Zou and
    Donner 2008). So a model that is as good as ever is called worse about one time in forty.
    """
    gap = found.value - promised.value
    if -gap > hypot(found.high - found.value, promised.value - promised.low):
        return "worse"
    above = gap > hypot(found.value - found.low, promised.high - promised.value)
    return "better" if above else "held"


def _heavy_tailed_quantile(influences: np.ndarray, tail: float) -> float:
    """How many standard errors worse than its score an unbounded loss may be.

    Rows that miss the rare large losses understate the loss and its error at once. So the degrees
    of freedom are those of the variance (Satterthwaite 1946), and the skew adds its term of the
    Cornish-Fisher expansion (Johnson 1978).
    """
    if not influences.any():
        return 0.0
    scaled = influences / np.linalg.norm(influences)
    skew, wobble = np.sum(scaled**3), np.sum(scaled**4) - 1 / len(scaled)
    t = quantile(2 / wobble if wobble > 0 else inf, tail)
    return float(t + max(0, -skew) * (2 * quantile(inf, tail) ** 2 + 1) / 6)
