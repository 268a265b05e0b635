"""Every try's score on the rows inside and outside each draw, without a call per draw.

Metrics on labels are recomputed exactly from counts. The others are expanded to first order in
the rows' weights, which turns all draws into one product of matrices, and which spares them the
bias that R² or average precision have on a handful of left-out rows.
"""

from dataclasses import dataclass

import numpy as np

from cvledger.inference.block import Block
from cvledger.inference.units import Draws
from cvledger.metrics import confusion
from cvledger.metrics.kernels import Counted, Smooth


@dataclass(frozen=True)
class Rescored:
    """`scores` (tries,) as the search has them, and `inside` and `outside` (tries, draws).

    `bias` (tries,) is the part of `scores` and `outside` that is due to small folds.
    """

    scores: np.ndarray
    inside: np.ndarray
    outside: np.ndarray
    bias: np.ndarray

    @classmethod
    def undefined(cls, tries: int, draws: int) -> "Rescored":
        inside, outside = np.full((2, tries, draws), np.nan)
        return cls(np.full(tries, np.nan), inside, outside, np.zeros(tries))

    def __getitem__(self, tries: np.ndarray) -> "Rescored":
        return Rescored(*(part[tries] for part in vars(self).values()))

    def __setitem__(self, tries: np.ndarray | slice, other: "Rescored") -> None:
        for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            ours[tries] = theirs


def anchored(
    block: Block, scores: np.ndarray, pooled: np.ndarray, inside: np.ndarray, outside: np.ndarray
) -> Rescored:
    """Move draws of the `pooled` scores to the level of the mean over folds.

    In small folds the difference is mostly luck that no draw would vary, so it must not help to
    pick a try.
    """
    shift = scores - pooled
    inside, outside = inside + shift[:, None] * block.has_large_parts, outside + shift[:, None]
    return Rescored(scores, inside, outside, shift * block.has_biased_parts)


def rescore(block: Block, tries: slice, draws: Draws) -> Rescored:
    kernel, outputs = block.metric.kernel, block.outputs(tries)
    if isinstance(kernel, Counted):
        return _from_counts(kernel, block, outputs, draws)
    bundle = draws.bundle[block.row]
    mass = np.bincount(bundle, block.share / block.share.sum(), draws.size)
    if isinstance(kernel, Smooth):
        scores, pooled, influence = _influence(kernel, block, outputs)
        influence = confusion.sum_by(bundle, influence, draws.size)
    else:
        scores = block.score(outputs)
        pooled, influence = _jackknife(block, outputs, bundle, mass)
    inside, outside = (
        pooled[:, None] + influence @ weights / (mass @ weights)
        for weights in (draws.inside, draws.outside)
    )
    return anchored(block, scores, pooled, inside, outside)


def _from_counts(kernel: Counted, block: Block, labels: np.ndarray, draws: Draws) -> Rescored:
    scores = block.score(labels)
    labels = np.where(np.isnan(scores)[:, None], 0, labels)
    bundle = draws.bundle[block.row]
    counts = confusion.count(block.y, labels, block.share, kernel.n_classes, bundle, draws.size)
    pooled = kernel.formula(*(part.sum(axis=2) for part in counts))

    def under(weights: np.ndarray) -> np.ndarray:
        right, said, true = (part @ weights for part in counts)
        return np.where(defined(block, true), kernel.formula(right, said, true), np.nan)

    return anchored(block, scores, pooled, under(draws.inside), under(draws.outside))


def defined(block: Block, true: np.ndarray) -> np.ndarray:
    """Tell which draws hold the classes that the metric needs, from their weight by class."""
    if block.metric.basis == "positives":
        return true[1] > 0
    wanted = 2 if block.metric.basis == "classes" else 1
    return (true > 0).sum(axis=0) >= wanted


def _influence(
    kernel: Smooth, block: Block, outputs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the scores, the scores that the influences belong to, and each slot's influence."""
    scores, parts = None, block.parts
    if block.has_biased_parts:
        scores, parts, outputs = (
            block.score(outputs),
            [slice(0, len(block.y))],
            block.aligned(outputs),
        )
    shares = [block.share[part] / block.share[part].sum() for part in parts]
    influence = np.empty(outputs.shape[:2])
    each = np.empty((len(parts), len(outputs)))
    for index, (part, share) in enumerate(zip(parts, shares, strict=True)):
        each[index], influence[:, part] = kernel.formula(block.y[part], outputs[:, part], share)
    level = np.where(block.metric.valid(outputs), each.mean(axis=0), np.nan)
    if len(parts) > 1:
        # A fold's own distance from the mean is luck too. It lies with the rows that the
        # fold's score rests on most.
        for score, part, share in zip(each, parts, shares, strict=True):
            if block.metric.n_classes:
                share = share / np.bincount(block.y[part], share)[block.y[part]] ** 2
            influence[:, part] += np.outer(score - level, share / share.sum())
        influence /= len(parts)
    return np.clip(level if scores is None else scores, *block.metric.bounds), level, influence


def growth(block: Block, output: np.ndarray) -> int:
    """Return 1 for a scorer that is a total over rows, such as a profit, and else 0."""
    some = np.arange(len(block.y))
    once, twice = (block.score_on(slots, output[None])[0] for slots in (some, np.tile(some, 2)))
    return int(once != 0 and bool(np.isclose(twice, 2 * once, rtol=1e-6, atol=0)))


def _jackknife(
    block: Block, outputs: np.ndarray, bundle: np.ndarray, mass: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pooled scores, and each bundle's influence, found by leaving it out."""
    whole = block.score_on(slice(None), outputs)
    power = growth(block, outputs[np.nan_to_num(np.abs(whole)).argmax()])
    influence = np.zeros((len(outputs), len(mass)))
    for index in np.flatnonzero((mass > 0) & (mass < 1 - 1e-9)):
        rest = 1 - mass[index]
        without = block.score_on(np.flatnonzero(bundle != index), outputs) / rest**power
        influence[:, index] = rest * (whole - without)
    influence[~np.isfinite(influence)] = 0
    influence -= np.outer(influence.sum(axis=1), mass)
    scale = len(block.parts) ** -power
    return whole * scale, influence * scale
