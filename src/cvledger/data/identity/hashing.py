"""Digests of 64 bits for whole arrays at once. They are stored, so they may never change."""

import hashlib
from collections.abc import Iterable

import numpy as np


def mix(values: np.ndarray, other: np.ndarray | int = 0) -> np.ndarray:
    """Scramble `values` together with `other`, by the finaliser of SplitMix64."""
    salt = (np.atleast_1d(other).astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    state = values.astype(np.uint64) + salt
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    return state ^ (state >> np.uint64(31))


def hash_words(words: Iterable[str]) -> np.ndarray:
    heads = b"".join(hashlib.sha256(word.encode()).digest()[:8] for word in words)
    return np.frombuffer(heads, "<u8").copy()


def hash_numbers(values: np.ndarray) -> np.ndarray:
    """Digest the whole part and seven digits: programs differ in how many more they write."""
    with np.errstate(over="ignore", invalid="ignore"):
        digits = values.astype(np.float32) + np.float32(0)
        whole = np.where(np.abs(values) < 1e15, np.rint(values), 0).astype(np.int64)
    return np.where(np.isnan(values), np.uint64(0), mix(mix(digits.view(np.uint32)), whole))


def occurrence(keys: np.ndarray) -> np.ndarray:
    """Number each entry among those equal to it, from 0."""
    order = np.argsort(keys, kind="stable")
    ranked = keys[order]
    steps = np.arange(len(keys))
    starts = np.where(np.r_[True, ranked[1:] != ranked[:-1]][: len(keys)], steps, 0)
    numbers = np.empty(len(keys), np.int64)
    numbers[order] = steps - np.maximum.accumulate(starts)
    return numbers


def multiplicity(keys: np.ndarray) -> np.ndarray:
    """Count, for each entry, those equal to it."""
    _, codes, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[codes]
