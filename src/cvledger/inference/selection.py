"""Rules that pick the winner."""

from collections.abc import Sequence

import numpy as np

from cvledger.core.errors import UserError


def select_best(scores: np.ndarray) -> int:
    """Return the first candidate with the highest score, as GridSearchCV does. NaN cannot win."""
    if np.isnan(scores).all():
        raise UserError("No candidate has a score, so there is no winner.")
    return int(np.flatnonzero(scores == np.nanmax(scores))[0])


def select_one_std_err(
    scores: np.ndarray,
    fold_scores: np.ndarray,
    simplicity: Sequence[tuple],
    *,
    error: float | None = None,
) -> int:
    """Return the simplest candidate within one standard error of the best (Breiman et al. 1984).

    A smaller tuple is simpler; among equally simple candidates the higher score wins. `error` is
    the best score's standard error, from `correction.standard_error`. Without it, the error comes
    from the folds, taken as one pass of k-fold and widened for their overlap (Nadeau and Bengio
    2003); a holdout or pooled folds give none, and only ties count.
    """
    scores = np.asarray(scores, dtype=float)
    best = select_best(scores)
    if error is None:
        folds = np.asarray(fold_scores[best], dtype=float)
        usable = len(folds) > 1 and np.isfinite(folds).all()
        error = folds.std(ddof=1) * np.sqrt(1 / len(folds) + 1 / (len(folds) - 1)) if usable else 0
    near = np.flatnonzero(scores >= scores[best] - error).tolist()
    return int(min(near, key=lambda index: (simplicity[index], -scores[index])))
