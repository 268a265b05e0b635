"""Whole searches by the engine: the correction, the verdict, and nested cross-validation."""

from dataclasses import replace

import numpy as np

from benchmarks.study import problems
from benchmarks.study.figures import against_truth, covered, generators
from benchmarks.study.trial import run, subset, timed
from cvledger.inference.correction import correct
from cvledger.inference.holdout import score_test
from cvledger.inference.verdict import judge
from cvledger.metrics.metric import get_metric

SMALL_TEST = 300
NESTED_SHARE = 0.1
"""Nested cross-validation runs on this share of the draws."""


def gap_alarms(corrected, tests):
    """How often `unexplained_gap` is the verdict: as things are, and with a gap planted.

    The gap lowers each test score by three standard errors. That standard error is the spread of
    corrected minus test over the draws, so it owes nothing to the errors that the product states.
    """
    pairs = list(zip(corrected, tests, strict=True))

    def rate(gap):
        verdicts = [
            judge(
                cv_best=estimate.value,
                corrected=estimate,
                signal=True,
                leak=False,
                test=replace(test, value=test.value - gap),
            ).name
            for estimate, test in pairs
        ]
        return verdicts.count("unexplained_gap") / len(verdicts)

    return rate(0), rate(3 * np.std([ours.value - test.value for ours, test in pairs], ddof=1))


def _rms(values):
    return np.sqrt(np.mean(np.square(values)))


def figures(trials):
    metric = get_metric(trials[0].metric, n_classes=trials[0].rows.n_classes)

    def tests(rows):
        return [
            score_test(metric, subset(t.new_rows, rows), t.output[rows], looks=1) for t in trials
        ]

    corrected, seconds = zip(
        *(timed(correct, metric, t.rows, [t.tries], (0, t.winner)) for t in trials), strict=True
    )
    small, large = tests(slice(SMALL_TEST)), tests(slice(None))
    truth, best = np.array([test.value for test in large]), np.array([t.best for t in trials])
    by_folds = np.array([t.fold_scores.std(ddof=1) / np.sqrt(len(t.fold_scores)) for t in trials])
    found = against_truth(zip(truth, best, corrected, strict=True))
    found["uncorrected coverage"] = np.mean(np.abs(best - truth) <= 1.96 * by_folds)
    found["test coverage"] = covered(truth, small)
    for size, scored in (("small", small), ("large", large)):
        alarms = gap_alarms(corrected, scored)
        found[f"false gaps, {size} test"], found[f"gaps found, {size} test"] = alarms
    if both := [at for at, trial in enumerate(trials) if trial.nested is not None]:
        searching = np.mean([trial.search_time for trial in trials])
        ours = [corrected[at].value - truth[at] for at in both]
        theirs = [trials[at].nested - truth[at] for at in both]
        found |= {
            "bias, same draws": np.mean(ours),
            "nested bias": np.mean(theirs),
            "RMS error, same draws": _rms(ours),
            "nested RMS error": _rms(theirs),
            "cost / search": np.median(seconds) / searching,
            "nested cost / search": np.mean([trials[at].nested_time for at in both]) / searching,
        }
    return found


def _study(problem, seed, draws):
    return figures(
        [
            run(problem(random), with_nested=draw < int(NESTED_SHARE * draws))
            for draw, random in enumerate(generators(seed, draws))
        ]
    )


def imdb(draws):
    """500 reviews and 100 candidates; the other 49,500 reviews give the truth."""
    return {"IMDB": _study(problems.imdb, 1000, draws)} if problems.IMDB.exists() else {}


def tables(draws):
    """Ten candidates on small tables; thousands of further rows give the truth."""
    return {name: _study(problem, 9, draws) for name, problem in problems.TABLES.items()}
