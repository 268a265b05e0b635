"""From many draws to figures."""

import numpy as np

from cvledger.inference.correction import pool_scores


def generators(seed, draws):
    """One generator a draw, so that fewer draws are the first of more."""
    return (np.random.default_rng([seed, draw]) for draw in range(draws))


def leader(metric, rows, pool, *, rule=None):
    """The place and the score of the best try."""
    scores = pool_scores(metric, rows, pool, on=0, rule=rule)
    block = int(np.argmax([each.max() for each in scores]))
    return (block, int(scores[block].argmax())), scores[block].max()


def covered(truth, estimates):
    low, high = np.array([(estimate.low, estimate.high) for estimate in estimates]).T
    return np.mean((low <= truth) & (truth <= high))


def against_truth(results):
    """Figures from each draw's true, uncorrected and corrected score. Bias is estimate - truth."""
    truth, best, corrected = zip(*results, strict=True)
    miss = np.subtract([estimate.value for estimate in corrected], truth)
    return {
        "uncorrected bias": np.mean(np.subtract(best, truth)),
        "bias": miss.mean(),
        "error of the bias": miss.std(ddof=1) / np.sqrt(len(miss)),
        "coverage": covered(truth, corrected),
        "width": np.mean([estimate.high - estimate.low for estimate in corrected]),
    }


def by_case(each_draw):
    """Apply `against_truth` to each case, where every draw gives a dictionary of cases."""
    draws = list(each_draw)
    return {case: against_truth(draw[case] for draw in draws) for case in draws[0]}
