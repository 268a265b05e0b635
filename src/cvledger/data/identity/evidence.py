"""Whether two tables share more rows than two samples from one source would."""

import zlib

import numpy as np

from cvledger.data.identity.hashing import mix

_SAMPLE = 20_000


def shared_share(left: np.ndarray, right: np.ndarray) -> float:
    """Estimate quickly what share of the shorter list's keys the longer one holds."""
    if (step := min(len(left), len(right)) // _SAMPLE) > 1:
        cut = np.uint64(2**64 // step - 1)  # Equal keys fall into the same sample.
        sample = left[left < cut], right[right < cut]
        if len(np.unique(sample[0])) > _SAMPLE / 20 and len(sample[1]):
            left, right = sample
    return float(np.minimum(*_counts(left, right)).sum() / min(len(left), len(right)))


def _counts(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keys, codes = np.unique(np.concatenate([left, right]), return_inverse=True)
    ours, theirs = (np.bincount(part, minlength=len(keys)) for part in np.split(codes, [len(left)]))
    return ours, theirs


def beyond_chance(left: np.ndarray, right: np.ndarray) -> bool:
    """Test against dealing all keys out again at random, which changes nothing for two samples.

    In two forms of one table each key has its twin on the other side, and dealing parts them less.
    """
    left, right = sorted((left, right), key=len)
    ours, theirs = _counts(left, right)
    side = len(left) / (len(left) + len(right))
    expected, variances = 0.0, np.zeros(2)
    for total, keys in zip(*np.unique(ours + theirs, return_counts=True), strict=True):
        here = np.arange(total + 1)
        ratios = (total - here[:-1]) / here[1:] * side / (1 - side)
        binomial = np.exp(np.r_[0, np.cumsum(np.log(ratios))] + total * np.log1p(-side))
        paired = np.minimum(here, total - here)
        expected += keys * (binomial @ paired)
        # The paired and the unpaired add up to len(left), so either's variance bounds the true one.
        outcomes = np.array([paired, here - paired])
        variances += keys * (outcomes**2 @ binomial - (outcomes @ binomial) ** 2)
    shared = np.minimum(ours, theirs).sum()
    deviations = (shared - expected) / np.sqrt(max(variances.min(), 0.25))
    nearly_all = len(left) - shared <= 0.25 * (len(left) - expected)
    return bool(deviations >= (2.5 if nearly_all else 5))


def collision_rate(keys: np.ndarray) -> float:
    """Return the chance that two of these keys are equal."""
    counts = np.unique(keys, return_counts=True)[1]
    return float((counts * (counts - 1)).sum() / max(len(keys) * (len(keys) - 1), 1))


def same_labels(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Say whether paired rows agree in labels that neither chance nor a pattern could repeat."""
    if len(ours) - np.bincount(ours, minlength=1).max() < 20:
        return False
    shuffled = ours[np.argsort(mix(np.arange(len(ours))))]
    # Labels that are sorted or alternate pack far smaller than their shuffle does.
    packed, at_random = (len(zlib.compress(labels.tobytes(), 1)) for labels in (ours, shuffled))
    agree = (ours != theirs).mean() <= 0.1 * (1 - collision_rate(ours))
    return bool(agree and packed > 0.8 * at_random)
