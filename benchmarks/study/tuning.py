"""The correction under tuning in steps, after the data has changed, and for gains.

The method was developed on other seeds, sizes and tables (credit and wages) than these.
"""

from dataclasses import dataclass, replace
from functools import partial
from zlib import crc32

import numpy as np

from benchmarks.study import strategies, tasks
from benchmarks.study.figures import against_truth, by_case, generators
from benchmarks.study.strategies import FIXED, STEPWISE, Tuning, after_change, keep_if_better
from cvledger.inference.comparison import gain
from cvledger.inference.correction import best_first, estimate, history
from cvledger.inference.replay import Replay
from cvledger.metrics.metric import get_metric
from cvledger.metrics.threshold import parse_rule

SEED = 14


@dataclass(frozen=True)
class Problem:
    """A function from a generator to a task, with the metric and the threshold rule to tune."""

    task: partial
    metric: object = "accuracy"
    rule: str | None = None

    def tuned(self, random, strategy):
        task = self.task(random)
        metric = get_metric(self.metric, n_classes=task.rows.n_classes)
        tuning = Tuning(random, task, metric, self.rule and parse_rule(self.rule))
        strategy(tuning)
        return tuning


def hit_rate(y, labels):
    return np.mean(y == labels)


def _normal(signal, metric="accuracy", rule=None, **options):
    return Problem(partial(tasks.normal, n=250, signal=signal, **options), metric, rule)


def _real(name, metric):
    return Problem(partial(tasks.real, n=300, name=name), metric)


def _options(signal):
    return {
        "groups": Problem(partial(tasks.grouped, n=510, signal=signal)),
        "time, MSE": Problem(partial(tasks.series, n=600, explained=signal), MSE),
        "weights": Problem(partial(tasks.weighted, n=350, signal=signal)),
        "best F1": _normal(signal, "f1", "f1", positives=0.25),
        "own scorer": _normal(signal, hit_rate),
        "log loss": _normal(signal, "neg_log_loss", ridge=True),
        "average precision": _normal(signal, "average_precision", positives=0.3),
        "R²": Problem(partial(tasks.linear, n=500, explained=signal), "r2"),
    }


MSE = "neg_mean_squared_error"
NOISE = {"accuracy": _normal(0), "ROC AUC": _normal(0, "roc_auc")}
SIGNAL = {
    "simulated, accuracy": _normal(0.35),
    "cells, accuracy": _real("cells", "accuracy"),
    "churn, ROC AUC": _real("churn", "roc_auc"),
    "diamonds, MSE": _real("diamonds", MSE),
}
CHANGES = {
    "15% more rows": {"before": 1 / 1.15},
    "50% more rows": {"before": 1 / 1.5},
    "100% more rows": {"before": 1 / 2},
    "a third filtered out": {"before": 1, "after": 2 / 3},
    "holdout to k-fold": {"before": 1, "folds": 1},
}


def _replay(tuning, *, as_one_search=False):
    rows, pool = tuning.pool()
    if as_one_search:
        pool = [replace(tries, with_previous=True) for tries in pool]
    return Replay(tuning.metric, rows, pool, on=len(pool) - 1, rule=tuning.rule)


def _tunings(name, problem, strategy, draws):
    seed = crc32(f"{SEED} {name}".encode())
    return (problem.tuned(random, strategy) for random in generators(seed, draws))


def _case(name, problem, strategy, draws):
    """The winner's figures, beside those of a plain bootstrap that ignores the order of tries."""
    results = []
    for tuning in _tunings(name, problem, strategy, draws):
        winner = tuning.winner
        both = (estimate(_replay(tuning, as_one_search=plain), winner) for plain in (False, True))
        results.append((tuning.truth(winner), tuning.scores[winner], *both))
    ours, plain = (against_truth((*each[:2], each[at]) for each in results) for at in (2, 3))
    return ours | {
        "plain bias": plain["bias"],
        "moved by": ours["bias"] - plain["bias"],
        "width / plain": ours["width"] / plain["width"],
    }


def _cases(problems, ways, draws):
    return {
        name: _case(name, problem, strategy, draws)
        for way, strategy in ways.items()
        for kind, problem in problems.items()
        for name in [f"{way}: {kind}"]
    }


def steps_noise(draws):
    """Six ways to tune in steps, on 250 rows of noise."""
    return _cases(NOISE, STEPWISE, draws)


def steps_signal(draws):
    """The same with signal: 250 simulated rows, and 300 rows of three real tables."""
    return _cases(SIGNAL, STEPWISE, draws)


def options_noise(draws):
    """Keep if better on noise, under other metrics, a threshold, groups, time and weights."""
    return _cases(_options(0), {"on noise": keep_if_better}, draws)


def options_signal(draws):
    """The same with signal."""
    return _cases(_options(0.35), {"with signal": keep_if_better}, draws)


def mixed(draws):
    """Steps that are followed by other work, or that come after 50 leaky tries."""
    ways = {
        "steps, then another family": strategies.fresh_start,
        "steps, a detour, new folds": strategies.detour,
        "a leak, then steps": strategies.behind_a_leak,
    }
    return _cases({"noise": _normal(0), "signal": _normal(0.35)}, ways, draws)


def no_steps(draws):
    """Pools that are not built in steps, which should stay where a plain bootstrap has them."""
    return _cases({"noise": _normal(0), "wages, MSE": _real("wages", MSE)} | SIGNAL, FIXED, draws)


def changes(draws):
    """Tuning on noise, then a change of the data and a rerun; 250 rows at most. Also a race."""
    reruns = {
        "best of 100 again": {},
        "all 100 again": {"rerun_all": True},
        "best of 200 steps again": {"strategy": keep_if_better},
    }
    ways = {
        f"{change}, {rerun}": partial(after_change, **how, **what)
        for change, how in CHANGES.items()
        for rerun, what in reruns.items()
    }
    return _cases({"accuracy": _normal(0)}, ways | {"race of 100": strategies.raced}, draws)


def gains(draws):
    """Gains of the leader, tries that do not lead, and the history, under tuning in steps."""

    def cases(name, tuning):
        replay, half = _replay(tuning), len(tuning.scores) // 2
        order, scores = best_first(replay), replay.scores
        first, halfway = (best_first(replay, end)[0] for end in (replay.starts[1], half))
        before = best_first(replay, replay.known[order[0]] or None)[0]
        truth = {at: tuning.truth(at) for at in (order[0], order[19], first, halfway, before)}
        [(_, best, corrected), _] = history(replay, [half, len(scores)])
        found = {
            f"gain {since}": (
                truth[order[0]] - truth[at],
                scores[order[0]] - scores[at],
                gain(replay, order[0], at),
            )
            for since, at in (("in all", first), ("since halfway", halfway), ("last", before))
        }
        found["rank 20"] = truth[order[19]], scores[order[19]], estimate(replay, order[19])
        # The chart has no interval, so this takes the width of the leader's.
        now = estimate(replay, order[0])
        shift = corrected - now.value
        then = replace(now, value=corrected, low=now.low + shift, high=now.high + shift)
        found["history, halfway"] = truth[halfway], best, then
        return {f"{name}, {figure}": result for figure, result in found.items()}

    results = {}
    for way in ("keep if better", "greedy selection"):
        for kind, problem in {"noise": _normal(0), **SIGNAL}.items():
            name = f"{way}: {kind}"
            tunings = _tunings(f"gains {name}", problem, STEPWISE[way], draws)
            results |= by_case(cases(name, tuning) for tuning in tunings)
    return results
