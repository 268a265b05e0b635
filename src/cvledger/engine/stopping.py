"""Fitting a pipeline that ends in a booster, so that its stopping rows reach that booster.

The steps before it are fitted without those rows, and only transform them, as they would new rows.
"""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor

from cvledger.engine import traits
from cvledger.engine.boosters import Sample, fit_booster, library_of


def final_booster(estimator: Any) -> Any:
    """Return the booster that ends an estimator, also behind a transformed target, or None."""
    if traits.is_pipeline(estimator):
        return final_booster(estimator.steps[-1][1])
    if type(estimator) is TransformedTargetRegressor:
        return final_booster(estimator.regressor)
    return estimator if library_of(estimator) else None


def fit_to_booster(estimator: Any, fit: Sample, stop: Sample | None) -> None:
    """Fit an estimator that has a `final_booster`, in place."""
    if traits.is_pipeline(estimator):
        for _, step in estimator.steps[:-1]:
            if not traits.is_skipped(step):
                fit, stop = _through(step, fit, stop)
        fit_to_booster(estimator.steps[-1][1], fit, stop)
    elif type(estimator) is TransformedTargetRegressor:
        # Its own `fit` cannot transform the stopping rows' target, so it fits a stand-in.
        regressor = estimator.regressor
        estimator.set_params(regressor=DummyRegressor()).fit(fit.X, fit.y)
        estimator.regressor, estimator.regressor_ = regressor, clone(regressor)
        fit = _rescaled(estimator.transformer_, fit)
        stop = None if stop is None else _rescaled(estimator.transformer_, stop)
        fit_to_booster(estimator.regressor_, fit, stop)
    else:
        fit_booster(estimator, fit, stop)


def _through(step: Any, fit: Sample, stop: Sample | None) -> tuple[Sample, Sample | None]:
    if not hasattr(step, "transform"):
        return Sample(*step.fit_resample(fit.X, fit.y)), stop
    if hasattr(step, "fit_transform"):
        X = step.fit_transform(fit.X, fit.y)
    else:
        X = step.fit(fit.X, fit.y).transform(fit.X)
    return fit._replace(X=X), None if stop is None else stop._replace(X=step.transform(stop.X))


def _rescaled(transformer: Any, sample: Sample) -> Sample:
    return sample._replace(y=np.ravel(transformer.transform(np.reshape(sample.y, (-1, 1)))))
