"""Which tries, and which models, are the same: judged by what they predict, not by settings.

Settings miss too much (a file that the code reads, a library's version) and see too much (a
comment, a step's name). Predictions are compared within a tolerance, since processors round
differently.
"""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from cvledger.core.digest import digest
from cvledger.core.evaluation import CandidateRecord
from cvledger.core.predictions import Output, Predictions, Rows, finest

TOLERANCE = 1e-5
"""Predictions agree within this share of their scale: some 100 times float32's rounding error."""

_PROJECTIONS = 6


def scale_of(rows: Rows) -> float:
    """Return the size against which predictions' differences are judged."""
    return 1.0 if rows.n_classes else float(np.std(rows.y)) or 1.0


def same_output(ours: np.ndarray, theirs: np.ndarray, scale: float) -> bool:
    """Tell whether two models predict alike on every row."""
    return ours.shape == theirs.shape and np.allclose(ours, theirs, 1e-7, TOLERANCE * scale)


def sketch(outputs: Mapping[Output, np.ndarray], scale: float) -> list[float]:
    """Return a few random projections of a model's predictions.

    Each differs between two models by about the root mean square of their difference, so
    sketches that all agree come from predictions that agree. Comparing them takes no time,
    however many rows there are.
    """
    values = np.clip(np.ravel(outputs[finest(outputs)]) / scale, -1e15, 1e15)
    return (_directions(len(values)) @ values).tolist()


@lru_cache(maxsize=1)
def _directions(size: int) -> np.ndarray:
    # RandomState's stream is frozen, so every version of NumPy gives these numbers.
    return np.random.RandomState(0).uniform(-1, 1, (_PROJECTIONS, size)) * np.sqrt(3 / size)


def sketches(predictions: Predictions, scale: float) -> list[list[float]]:
    """Return each candidate's sketch on the folds that it ran on. A failed one's is empty."""
    found: list[list[float]] = [[] for _ in predictions.scored]
    for number in np.lexsort(predictions.scored.T).tolist():  # Equal folds share directions.
        if outputs := predictions.slots_of(number)[1]:
            found[number] = sketch(outputs, scale)
        if outputs and not (scored := predictions.scored[number]).all():
            found[number][0] += 1 + int(digest(scored)[:4], 16)  # Other folds make another try.
    return found


def rounded(values: list[float]) -> list[int]:
    """Return a sketch in a form that rounding errors all but never change, for use in a key."""
    return [round(value / TOLERANCE) for value in values]


def folds_key(predictions: Predictions, rows: Rows) -> str:
    """Return a digest of what was predicted: each slot's row, fold and label."""
    parts = predictions.row.astype(np.int64), predictions.fold.astype(np.int64)
    return digest(*parts, rows.y[predictions.row].astype(float))


class KnownTries:
    """The ledger's tries on one set of folds, by which one search's candidates get their keys."""

    def __init__(self, folds: str) -> None:
        self._folds = folds
        self._names: dict[str, str] = {}  # by key
        self._keys: list[str] = []
        self._sketches = np.empty((64, _PROJECTIONS))
        self._taken: dict[str, str] = {}  # the settings that this search has given each key to

    def __contains__(self, key: str) -> bool:
        return key in self._names

    def add(self, key: str, name: str, values: list[float]) -> None:
        if key in self._names:
            return
        if len(self._keys) == len(self._sketches):
            self._sketches = np.concatenate([self._sketches, self._sketches])
        self._sketches[len(self._keys)] = values
        self._keys.append(key)
        self._names[key] = name

    def key_for(self, candidate: CandidateRecord) -> str:
        """Return the key of the try that a candidate repeats, or else a new one.

        Within one search, different settings stay different tries even if they predict alike.
        """
        if not candidate.sketch:
            return digest(self._folds, candidate.name)
        gaps = np.abs(self._sketches[: len(self._keys)] - candidate.sketch).max(axis=1)
        alike = [self._keys[at] for at in np.flatnonzero(gaps <= TOLERANCE)]
        if alike and not candidate.settings:
            return alike[0]
        ours = [key for key in alike if self._taken.get(key) == candidate.settings]
        free = [key for key in alike if not self._taken.get(key)]
        free.sort(key=lambda key: self._names[key] != candidate.name)
        key = [*ours, *free, digest(self._folds, rounded(candidate.sketch), len(alike))][0]
        self._taken[key] = candidate.settings
        self.add(key, candidate.name, candidate.sketch)
        return key
