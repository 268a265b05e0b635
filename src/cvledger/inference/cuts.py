"""Rescoring with each try's threshold chosen anew in each draw."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from cvledger.inference.block import Block
from cvledger.inference.rescoring import Rescored, anchored, defined, growth
from cvledger.inference.units import Draws
from cvledger.metrics.kernels import Counted
from cvledger.metrics.metric import Metric
from cvledger.metrics.threshold import first_best, thinned, two_classes

MOST_CUTS = 64
"""Cuts that a draw chooses from: evenly spaced among the positive rows."""

Merit = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""A metric as a function of the weights of hits, false alarms, positives and all rows."""


def merit_of(metric: Metric, block: Block) -> Merit:
    kernel = metric.kernel
    if isinstance(kernel, Counted):
        return lambda *counts: kernel.formula(*two_classes(*counts))
    return _tabulated(metric, block)


def _tabulated(metric: Metric, block: Block) -> Merit:
    """Call a scorer on a grid of recalls and false alarm rates, and interpolate between them."""
    from scipy.interpolate import RegularGridInterpolator

    axes, flags = [], []
    for code, shares in ((1, np.linspace(0, 1, 17)), (0, np.linspace(0, 1, 25) ** 3)):
        members = np.flatnonzero(block.y == code)
        sizes = np.unique(np.ceil(shares * len(members)).astype(int))
        running = np.append(0, block.mass[members].cumsum())
        axes.append(running[sizes] / running[-1])
        flags.append([members[:size] for size in sizes])
    scorer = block.with_metric(metric)
    table = np.empty((len(axes[0]), len(axes[1])))
    for hits, alarms in np.ndindex(table.shape):
        labels = np.zeros((1, len(block.y)), dtype=np.int8)
        labels[0, flags[0][hits]] = labels[0, flags[1][alarms]] = 1
        table[hits, alarms] = scorer.score_on(slice(None), labels)[0]
    table /= len(block.parts) ** growth(scorer, np.arange(len(block.y)) % 2)
    lookup = RegularGridInterpolator(axes, table, bounds_error=False, fill_value=None)
    return lambda hits, alarms, positives, total: lookup(
        (hits / positives, alarms / (total - positives))
    )


def _flagged(added: np.ndarray) -> np.ndarray:
    """From what each cut adds to what it flags: false alarms and hits, each (cuts, draws)."""
    flagged = added.reshape(-1, 2, added.shape[1])
    for before, cut in pairwise(flagged):  # Several times as quick as cumsum along this axis.
        cut += before
    return flagged.swapaxes(0, 1)


def rescore_cuts(block: Block, tries: slice, draws: Draws, judge: Merit, aim: Merit) -> Rescored:
    """Choose each threshold inside the draw by `aim`, and score it on both sides by `judge`."""
    from scipy.sparse import csr_array

    values, labels = block.values(tries), block.outputs(tries)
    bundle, positive = draws.bundle[block.row], block.y == 1
    true = np.stack([np.bincount(bundle, block.mass * (block.y == c), draws.size) for c in (0, 1)])
    true_in, true_out = true @ draws.inside, true @ draws.outside
    totals_in, totals_out = ((side[1], side.sum(axis=0)) for side in (true_in, true_out))
    inside, outside = np.full((2, len(values), draws.inside.shape[1]), np.nan)
    each = np.arange(draws.inside.shape[1])
    for index, scores in enumerate(values):
        if not np.isfinite(scores).all():
            continue
        levels = thinned(np.unique(scores[positive]), MOST_CUTS)
        step = len(levels) - np.searchsorted(levels, scores, side="right")
        # Row 2s + c of this matrix holds, by bundle, the weight of class c that cut s adds.
        shape = 2 * len(levels) + 2, draws.size
        added = csr_array((block.mass, (2 * step + block.y, bundle)), shape)[:-2]
        alarms, hits = _flagged(added @ draws.inside)
        # As in `Rule.choose`, a cut ends on a positive row that was drawn.
        allowed = np.diff(hits, axis=0, prepend=0) > 0
        cut = first_best(np.where(allowed, aim(hits, alarms, *totals_in), -np.inf))
        inside[index] = judge(hits[None, cut, each], alarms[None, cut, each], *totals_in)[0]
        alarms, hits = _flagged(added @ draws.outside)
        outside[index] = judge(hits[None, cut, each], alarms[None, cut, each], *totals_out)[0]
    inside[:, ~defined(block, true_in)] = outside[:, ~defined(block, true_out)] = np.nan
    hits, alarms = labels @ (block.mass * positive), labels @ (block.mass * ~positive)
    pooled = judge(hits, alarms, true[1].sum(), true.sum())
    return anchored(block, block.score(labels), pooled, inside, outside)
