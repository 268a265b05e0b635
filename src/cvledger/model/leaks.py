"""Whether a try's out-of-fold predictions are too good to be honest.

A try is compared with reference models that are fitted honestly. The loss is the squared error
that is left after the best monotone map from an output to the target (isotonic regression), where
the target is each class against the rest, or a regression's rank. So labels, scores and
probabilities compare alike, and the log of the target is as exact as the target.
`python -m benchmarks.leaks tries` counts catches and false alarms.
"""

import threading
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression
from scipy.stats import rankdata

from cvledger.core.predictions import Outputs, finest
from cvledger.data.table import Table
from cvledger.model.references import References, Split

# Shares of the best reference's loss. Under `_AHEAD` a try is suspect if its errors look like those
# of a fit. It is suspect outright under a share that rises with the references' own loss: a good
# feature often halves a small loss, but hardly ever one that is as large as the baseline's.
_AHEAD = 0.9
_FAR_AHEAD = {0.0: 0.2, 0.5: 0.55, 1.0: 0.7}  # By the reference's share of the baseline's loss.
_SKILLED = 0.95  # Of the baseline's loss. Above it, no reference is fitted.
_LEAST_GAIN = 0.03  # Of the baseline's loss. Below it, an easy problem was only solved better.


class LeakCheck:
    """Judges any number of tries, from any thread. References are fitted once, and on demand."""

    def __init__(self, train: Table, splits: Sequence[Split]) -> None:
        self._schema, self._references = train.schema, References(train, splits)
        self._lock = threading.Lock()

    def __call__(self, row: np.ndarray, outputs: Outputs) -> str | None:
        """Return the cause and the fix if the outputs for these training rows are suspect."""
        values = np.asarray(outputs[finest(outputs)], float).reshape(len(row), -1)
        with self._lock:
            share = self._suspect_share(self._references.place[row], values)
        if share is None:
            return None
        return (
            f"Its error is {share:.0%} of the least that plain models reach on the same rows, "
            f"which suggests that each row's '{self._schema.target}' went into its own "
            "prediction: fit the model, and any encoding that reads the target, on each fold's "
            "training rows alone, and remove features that were made from the target."
        )

    def _suspect_share(self, place: np.ndarray, values: np.ndarray) -> float | None:
        """Return the loss as a share of the best reference's, or None if it looks honest."""
        schema, references = self._schema, self._references
        usable = np.flatnonzero((place >= 0) & np.isfinite(values).all(axis=1))
        rows, first = np.unique(place[usable], return_index=True)  # One repeat shows a leak.
        if len(rows) < 20:
            return None
        values, target = values[usable[first]], references.target[rows]
        if values.shape[1] != target.shape[1]:  # Labels of more than two classes.
            values = (values == np.arange(schema.n_classes)) * 1.0
        errors = _errors(values, target)
        losses = (errors**2).sum(axis=1)
        loss, baseline, best = losses.mean(), target.var(axis=0).sum(), np.inf
        if loss >= _SKILLED * baseline:
            return None
        for reference in references:
            theirs = (_errors(_as_coarse(reference[rows], values), target) ** 2).sum(axis=1)
            best = min(best, theirs.mean())
            exact = not schema.classes and loss < 1e-3 * best
            if (
                loss >= _AHEAD * best
                or (best - loss < _LEAST_GAIN * baseline and not exact)
                or _z(theirs - losses, references.sample.unit[rows]) < 3
            ):
                return loss / best if loss < best and self._is_own_vote(rows, values) else None
        hardness = 0 if references.outmatched else best / baseline
        suspect = (
            loss / best <= np.interp(hardness, [*_FAR_AHEAD], [*_FAR_AHEAD.values()])
            or any(_errs_against(other[rows], values, errors) for other in references)
            or self._neighbours_err_apart(rows, errors)
            or self._is_own_vote(rows, values)
        )
        return loss / best if suspect else None

    def _is_own_vote(self, rows: np.ndarray, outputs: np.ndarray) -> bool:
        """Say whether the outputs are a vote of nearest neighbours that counts the row itself.

        Such a vote gains too little to stand out, but explains the outputs far better than the
        vote without the row does, or the row's label alone.
        """
        references = self._references
        y = references.target if self._schema.classes else references.sample.y[:, None]
        asked = np.flatnonzero(rows < len(references.nearest[0]))[:1_000]
        rows, outputs = rows[asked], rankdata(outputs[asked], axis=0)

        def left_by(voters: np.ndarray) -> float:
            votes = y[voters].sum(axis=1)
            if y.shape[1] > 1 and len(np.unique(outputs[:, 0])) <= 2:  # Labels of many classes.
                votes = np.eye(y.shape[1])[votes.argmax(axis=1)]
            return np.square(_errors(votes, outputs)).sum()

        least = 0.05 * len(rows) * outputs.var(axis=0).sum()
        by_label = left_by(rows[:, None])
        return any(
            3 * (with_row := left_by(near[rows, :k])) + least < by_label
            and 3 * with_row + least < left_by(near[rows, 1 : k + 1])
            for near in references.nearest
            for k in (3, 5, 7, 10)
        )

    def _neighbours_err_apart(self, rows: np.ndarray, errors: np.ndarray) -> bool:
        """Say whether neighbouring rows of one fold err in opposite directions, beyond chance.

        A model that saw neither row errs alike on both, or independently. One that saw both is
        pulled towards each one's label, and so away from the other's.
        """
        by_row = np.zeros(self._references.target.shape)
        by_row[rows] = errors
        left, right = self._references.neighbours.T
        return _z(-(by_row[left] * by_row[right]).sum(axis=1), left) > 2


def _errs_against(reference: np.ndarray, outputs: np.ndarray, errors: np.ndarray) -> bool:
    """Say whether, among rows with equal outputs, the target falls as the reference rises.

    An output fitted on its own row is a blend of an honest prediction and the label, so for a
    given output, the higher the one, the lower the other. Honest tries stayed above a partial
    correlation of -0.15 on the development tables.
    """
    rest = _errors(outputs, rankdata(reference, axis=0))
    products = -(errors * rest).sum(axis=1)
    strong = products.sum() > 0.2 * np.linalg.norm(errors) * np.linalg.norm(rest)
    return bool(strong) and _z(products, np.arange(len(products))) > 3


def _as_coarse(reference: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Deal out the outputs in the reference's order, so that labels are compared with labels."""
    ranks = rankdata(reference, axis=0).astype(int) - 1
    return np.take_along_axis(np.sort(outputs, axis=0), ranks, axis=0)


def _errors(outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the target less its best rising function of the output, column by column."""
    errors = np.empty(target.shape)
    for column, (output, wanted) in enumerate(zip(outputs.T, target.T, strict=True)):
        _, level, counts = np.unique(output, return_inverse=True, return_counts=True)
        fitted = isotonic_regression(np.bincount(level, wanted) / counts, weights=counts).x
        errors[:, column] = wanted - fitted[level]
    return errors


def _z(values: np.ndarray, unit: np.ndarray) -> float:
    """Return the mean in standard errors, where only units are independent."""
    if len(values) < 10:
        return 0
    deviations = np.bincount(pd.factorize(unit)[0], values - values.mean())
    return values.sum() / max(np.sqrt(deviations @ deviations), 1e-12)
