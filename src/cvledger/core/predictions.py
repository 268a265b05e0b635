"""Predictions on identified rows: what the engine makes, the ledger stores and inference reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Output = Literal["label", "score", "proba"]
"""What a metric reads.

- `label`: `predict`, as class codes or regression values, shape (n,).
- `score`: `decision_function`, else `predict_proba`; (n,) for two classes, else (n, k).
- `proba`: `predict_proba`; (n,) for the positive of two classes, else (n, k).
"""


Outputs = dict[Output, np.ndarray]
"""What one fitted model gives for some rows."""


def finest(outputs: Mapping[Output, np.ndarray]) -> Output:
    """Name the output that tells the most: the probability, else the score, else the label."""
    return "proba" if "proba" in outputs else "score" if "score" in outputs else "label"


def preferred(outputs: Mapping[Any, np.ndarray], kinds: Sequence[Output]) -> np.ndarray:
    """Return the first of `kinds` that a model has, as a metric's or a rule's `reads` asks."""
    return outputs[next((kind for kind in kinds if kind in outputs), kinds[0])]


def apply_threshold(outputs: Mapping[Output, np.ndarray], threshold: float | None) -> Outputs:
    """Return the outputs with the labels that the threshold gives."""
    if threshold is None:
        return dict(outputs)
    return {**outputs, "label": (outputs[finest(outputs)] >= threshold).astype(np.int8)}


@dataclass(frozen=True)
class Rows:
    """The rows that predictions refer to. `n_classes` is 0 for regression.

    Intervals resample units where some unit has several rows, else blocks of time where `time`
    is given, else rows.
    """

    y: np.ndarray
    n_classes: int
    unit: np.ndarray | None = None
    time: np.ndarray | None = None
    weight: np.ndarray | None = None


@dataclass(frozen=True)
class OutOfFold:
    """One output of several tries that share their folds.

    A slot is one prediction: `row` indexes `Rows`, and a row recurs under repeated folds.
    `values` has the shape (tries, slots) or (tries, slots, classes).

    A pool lists these oldest first. The tries of one were chosen together, knowing the scores of
    all earlier ones. `with_previous` says that they were chosen together with the one before too,
    as the tries that a race stopped after one fold were with those that it stopped after two.

    `share` is below 1 for tries that were stopped under repeated folds: it is the share of the
    predictions for their rows that they made.
    """

    row: np.ndarray
    fold: np.ndarray
    values: np.ndarray
    with_previous: bool = False
    share: float = 1.0


@dataclass(frozen=True)
class Predictions:
    """All out-of-fold outputs of some candidates that share their folds.

    `row` and `fold` are (slots,), as in `OutOfFold`, and folds are numbered from 0. Each of
    `outputs` is (candidates, slots[, classes]). It means nothing for a candidate where `has`,
    (candidates,), is false, nor on a fold where `scored`, (candidates, folds), is false.
    """

    row: np.ndarray
    fold: np.ndarray
    outputs: dict[Output, np.ndarray]
    has: dict[Output, np.ndarray]
    scored: np.ndarray

    def of(self, number: int) -> Outputs:
        """Return the outputs that this candidate has."""
        return {
            kind: values[number] for kind, values in self.outputs.items() if self.has[kind][number]
        }

    def slots_of(self, number: int) -> tuple[np.ndarray | slice, Outputs]:
        """Return the slots of the folds that this candidate ran on, and its outputs there."""
        slots = slice(None) if self.scored[number].all() else self.scored[number][self.fold]
        return slots, {kind: values[slots] for kind, values in self.of(number).items()}

    def take(self, numbers: np.ndarray) -> "Predictions":
        outputs, has = ({k: v[numbers] for k, v in d.items()} for d in (self.outputs, self.has))
        return Predictions(self.row, self.fold, outputs, has, self.scored[numbers])

    def read(self, kinds: Sequence[Output]) -> tuple[OutOfFold, np.ndarray]:
        """Return each candidate's first output among `kinds`, and a mask of those that have one."""
        has = np.zeros(len(self.scored), dtype=bool)
        values = np.empty((len(has), 0))
        for kind in filter(self.outputs.__contains__, kinds):
            offered = self.has[kind] & ~has
            if not has.any():
                values = self.outputs[kind]
            elif offered.any():
                values = values.copy()
                values[offered] = self.outputs[kind][offered]
            has |= offered
        return OutOfFold(self.row, self.fold, values), has


@dataclass(frozen=True)
class Estimate:
    """A score with its 95% interval and its standard error."""

    value: float
    low: float
    high: float
    error: float
