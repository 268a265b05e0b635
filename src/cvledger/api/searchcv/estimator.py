"""GridSearchCV on cvledger's engine."""

import time
from contextlib import nullcontext
from functools import partial
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn import get_config
from sklearn.base import _fit_context, is_classifier
from sklearn.model_selection import GridSearchCV, ParameterGrid, TimeSeriesSplit, check_cv
from sklearn.utils import indexable
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import _check_method_params, check_is_fitted

from cvledger.api.searchcv.optimism import Optimism
from cvledger.api.searchcv.results import as_results, raise_if_due
from cvledger.api.searchcv.scorers import (
    MAX_KEPT,
    SINGLE,
    by_name,
    reads_predictions_only,
    scorer_for,
)
from cvledger.core.console import progress
from cvledger.core.errors import UserError
from cvledger.core.predictions import Estimate
from cvledger.engine.cache import FitCache
from cvledger.engine.candidates import Candidate, configure
from cvledger.engine.collector import Collector
from cvledger.engine.executors.execution import Resources
from cvledger.engine.executors.worker import limit_libraries
from cvledger.engine.job import Job
from cvledger.engine.planning import make_chains
from cvledger.engine.preprocessing import cells

_SHORT = 100_000
"""Cells of a table on which a search may be over before BLAS's threads have settled."""
_LAZY = ("corrected_score_", "corrected_interval_")


class SearchCV(GridSearchCV):
    """`GridSearchCV`, with shared work done once and a score corrected for selection.

    Parameters and attributes are those of `GridSearchCV`, and these:

    Parameters
    ----------
    cache : str or path, default=None
        A folder in which to keep finished fits, so that a wider grid fits only what is new.
    cache_gb : float, default=2
        The folder's size limit.

    Attributes
    ----------
    corrected_score_ : float
        `best_score_` with the luck of selection taken out. Computed on first use.
    corrected_interval_ : tuple of float
        Its 95% interval.
    n_reused_ : int
        The number of fits that came from the cache.
    """

    _parameter_constraints: ClassVar[dict] = {
        **GridSearchCV._parameter_constraints,
        "cache": [str, PathLike, None],
        "cache_gb": [Interval(Real, 0, None, closed="neither")],
    }

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        cache: str | PathLike[str] | None = None,
        cache_gb: float = 2,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.cache = cache
        self.cache_gb = cache_gb

    @_fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search. `groups` goes to the splitter, and other keywords to the estimator."""
        resources = self._resources()
        # Lifting the workers' limit starts OpenBLAS's threads, which would starve a short refit.
        is_short = (
            resources.n_jobs != 1 and len(getattr(X, "shape", ())) == 2 and cells(X) <= _SHORT
        )
        with limit_libraries(1, ["blas"]) if is_short else nullcontext():
            return self._search(X, y, resources, params)

    def _search(self, X: Any, y: Any, resources: Resources, params: dict[str, Any]) -> Self:
        scorer, ranked_by = self._get_scorers()
        X, y = indexable(X, y)
        params = _check_method_params(X, params=params)
        routed = self._get_routed_params_for_fit(params)
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = [(_rows(a), _rows(b)) for a, b in cv.split(X, y, **routed.splitter.split)]
        grid = list(ParameterGrid(self.param_grid))
        if not (grid and splits):
            raise UserError("No fits were performed: cv gave no folds, or param_grid is empty.")
        if self.verbose:
            total = f"{len(grid)} candidates, totalling {len(grid) * len(splits)} fits"
            print(f"Fitting {len(splits)} folds for each of {total}")

        fit_params = dict(routed.estimator.fit)
        share = reads_predictions_only(scorer) and self._can_route(fit_params)
        chains = make_chains([Candidate("", self.estimator, point) for point in grid], share=share)
        n_predictions = sum(len(validation) for _, validation in splits)
        scoring = scorer_for(self, scorer, dict(routed.scorer.score), y, chains, n_predictions)
        job = Job(X, y, splits, scoring, fit_params=fit_params)
        cache = None
        if self.cache is not None:
            cache = FitCache(Path(self.cache).expanduser(), gb=self.cache_gb)
        # Inside a Dask task, the backend's context frees the worker's thread while it waits.
        waiting = get_active_backend()[0].retrieval_context()
        with waiting, progress("fits") if self.verbose else nullcontext() as show:
            fits = Collector(job, resources, cache).collect(
                chains, progress=show, on_error=partial(raise_if_due, job, scoring, chains)
            )
        predictions, self.n_reused_ = fits.predictions(), fits.reused
        results = as_results(fits, predictions, scoring)
        self.multimetric_ = isinstance(results[0]["test_scores"], dict)
        if callable(self.scoring) and self.multimetric_:
            self._check_refit_for_multimetric(results[0]["test_scores"])
            ranked_by = self.refit
        self.n_splits_ = len(splits)
        self.cv_results_ = self._format_results(grid, len(splits), results)
        self.scorer_ = by_name(scorer).get(SINGLE) or by_name(scorer)

        self._optimism = None
        if self.refit or not self.multimetric_:
            self.best_index_ = self._select_best_index(self.refit, ranked_by, self.cv_results_)
            self.best_params_ = grid[self.best_index_]
            if not callable(self.refit):
                self.best_score_ = self.cv_results_[f"mean_test_{ranked_by}"][self.best_index_]
            if scoring.ranking and scoring.target:
                is_scored = np.isfinite(fits.scores[scoring.ranked_by]).all(axis=1)
                self._optimism = Optimism(
                    scoring.ranking,
                    scoring.target,
                    predictions,
                    tries=predictions.read(scoring.ranking.reads)[1] & is_scored,
                    winner=self.best_index_,
                    fold_scores=fits.scores[scoring.ranked_by][self.best_index_],
                    groups=params.get("groups"),
                    weight=scoring.params.get("sample_weight"),
                    in_time_order=isinstance(cv, TimeSeriesSplit),
                )
        if self.refit:
            self._refit(X, y, fit_params)
        return self

    def _resources(self) -> Resources:
        if self.pre_dispatch != "2*n_jobs":
            raise UserError(
                f"pre_dispatch={self.pre_dispatch!r} would do nothing, since each worker holds one "
                "fold at a time. Leave it out, and lower n_jobs to use less memory."
            )
        if getattr(self, "_skl_callbacks", None):
            raise UserError("SearchCV runs no callbacks. Remove them, or use GridSearchCV.")
        if get_config()["array_api_dispatch"]:
            raise UserError("SearchCV needs array_api_dispatch=False. Or use GridSearchCV.")
        backend, _ = get_active_backend()
        name = type(backend).__name__
        if name == "DaskDistributedBackend" and self.n_jobs != 1:
            return Resources(scheduler=backend.client, like_joblib=True)
        if not type(backend).__module__.startswith("joblib.") and self.n_jobs != 1:
            raise UserError(
                f"SearchCV cannot run on joblib's {name}. Use the 'dask' backend, or none."
            )
        return Resources(effective_n_jobs(self.n_jobs), like_joblib=True)

    def _can_route(self, fit_params: dict[str, Any]) -> bool:
        """Whether each parameter names its step. Any other kind is the Pipeline's to deal with."""
        if fit_params and get_config()["enable_metadata_routing"]:
            return False
        starts = tuple(f"{name}__" for name, _ in getattr(self.estimator, "steps", ()))
        return not starts or all(name.startswith(starts) for name in fit_params)

    def _refit(self, X: Any, y: Any, fit_params: dict[str, Any]) -> None:
        self.best_estimator_ = configure(self.estimator, self.best_params_)
        start = time.perf_counter()
        self.best_estimator_.fit(X, *(() if y is None else (y,)), **fit_params)
        self.refit_time_ = time.perf_counter() - start
        if hasattr(self.best_estimator_, "feature_names_in_"):
            self.feature_names_in_ = self.best_estimator_.feature_names_in_

    def __dir__(self) -> list[str]:
        """A notebook reads every listed attribute to draw an estimator."""
        return [name for name in object.__dir__(self) if name not in _LAZY and hasattr(self, name)]

    def _corrected(self) -> Estimate:
        check_is_fitted(self)
        if self._optimism is None or self._optimism.estimate is None:
            raise AttributeError(
                "This search has no corrected score. That needs a winner with a score on each "
                "fold, one target column, scoring set to a scorer's name or a make_scorer object "
                "that reads only arrays of labels, predictions and sample_weight, "
                f"and at most {MAX_KEPT:,} out-of-fold predictions."
            )
        return self._optimism.estimate

    @property
    def corrected_score_(self) -> float:
        return self._corrected().value

    @property
    def corrected_interval_(self) -> tuple[float, float]:
        return self._corrected().low, self._corrected().high


def _rows(chosen: Any) -> np.ndarray:
    """A splitter may give masks or lists."""
    rows = np.asarray(chosen)
    return np.flatnonzero(rows) if rows.dtype == bool else rows
