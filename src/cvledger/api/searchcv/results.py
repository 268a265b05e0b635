"""Reports SearchCV's fits as GridSearchCV does: results, warnings and errors."""

import builtins
import warnings
from typing import Any

import numpy as np
from sklearn import exceptions
from sklearn.base import clone
from sklearn.model_selection._validation import _fit_and_score, _warn_or_raise_about_fit_failures

from cvledger.api.searchcv.scorers import SINGLE, SklearnScorer, by_name
from cvledger.core.predictions import Predictions
from cvledger.engine.collector import Fits
from cvledger.engine.job import FitResult, Job
from cvledger.engine.planning import StepChain
from cvledger.engine.scores import positions_by_fold, settle_ties


def as_results(fits: Fits, predictions: Predictions, scorer: SklearnScorer) -> list[dict[str, Any]]:
    """Return each fit's results in scikit-learn's form, and warn or raise as it would."""
    for notice, count in fits.warnings.items():
        _warn(notice, count)
    names = list(fits.scores or by_name(scorer.scorer))
    errors = {place: result.error for place, result in fits.faulty.items() if result.error}
    for place in errors:
        for name in names:
            fits.scores[name][place] = fits.train_scores[name][place] = float(scorer.error_score)
    _settle(fits, predictions, scorer)

    def at(place: tuple[int, ...], tables: dict[str, np.ndarray]) -> Any:
        scores = {name: tables[name][place] for name in names}
        return scores.get(SINGLE, scores)

    results = [
        {
            "test_scores": at(place, fits.scores),
            "train_scores": at(place, fits.train_scores),
            "fit_time": fits.fit_time[place],
            "score_time": fits.score_time[place],
            "fit_error": errors.get(place),
        }
        for place in np.ndindex(fits.fit_time.shape)
    ]
    _warn_or_raise_about_fit_failures(results, scorer.error_score)
    return results


def _settle(fits: Fits, predictions: Predictions, scorer: SklearnScorer) -> None:
    metric, name = scorer.ranking, scorer.ranked_by
    if not (metric and scorer.target and scorer.in_arrays):
        return
    tries, has = predictions.read(metric.reads)
    settled = np.where(has[:, None], fits.scores[name], np.nan)
    y = scorer.target.y[predictions.row]
    settle_ties(metric.name, settled, y, tries.values, None, positions_by_fold(predictions))
    fits.scores[name][has] = settled[has]


def raise_if_due(
    job: Job,
    scorer: SklearnScorer,
    chains: list[StepChain],
    candidate: int,
    fold: int,
    result: FitResult,
) -> None:
    """Repeat here a fit whose failure ends the search, so that it raises its own error."""
    if scorer.error_score != "raise" and not result.faults:
        return
    if not result.crashed:
        train, test = job.splits[fold]
        _fit_and_score(
            clone(chains[candidate].whole),
            job.X,
            job.y,
            scorer=scorer.scorer,
            train=train,
            test=test,
            verbose=0,
            parameters=None,
            fit_params=job.fit_params,
            score_params=scorer.params,
            return_train_score=scorer.train_scores,
            error_score=scorer.error_score,
        )
    raise RuntimeError(f"Candidate {candidate} failed on fold {fold}. {result.error}")


def _warn(notice: str, count: int) -> None:
    name, _, message = notice.partition(": ")
    category = getattr(exceptions, name, None) or getattr(builtins, name, None)
    if category is None:
        category, message = UserWarning, notice
    warnings.warn(message + (f" ({count} times)" if count > 1 else ""), category, stacklevel=5)
