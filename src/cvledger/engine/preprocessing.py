"""The steps before the last, fitted once for all the candidates that begin with them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import _check_method_params

from cvledger.engine import traits
from cvledger.engine.fingerprint import Fingerprinter
from cvledger.engine.job import Job
from cvledger.engine.planning import Step
from cvledger.engine.recording import Cost, recording
from cvledger.engine.responses import protect
from cvledger.engine.shortcuts import logistic

LARGE = 2_000_000
"""Cells above which a table is not worth holding twice, or reading for a digest."""


class NotShareable(Exception):
    """Only fitting the candidate whole gives what scikit-learn would."""


@dataclass
class FoldData:
    """A fold after some steps.

    `train` is the training rows as `transform` gives them. That is not `fit` after a sampler or
    a TargetEncoder, and it is None unless train scores are wanted.
    """

    fit: Any
    y: Any
    validation: Any
    train: Any
    cost: Cost = field(default_factory=Cost)
    repeatable: bool = True

    @cached_property
    def digest(self) -> str:
        return Fingerprinter()(self.fit, self.y, self.validation, self.train).key

    @cached_property
    def _fit_digest(self) -> str:
        return Fingerprinter()(self.fit, self.y).key

    @cached_property
    def converted(self) -> logistic.Converted:
        return logistic.convert(self.fit, self.y)

    def lend_to(self, step: Step) -> tuple[Any, Any]:
        return protect(self.fit, read_only=step.read_only), protect(
            self.y, read_only=step.read_only
        )

    def check_returned(self, step: Step, X: Any, y: Any) -> None:
        """scikit-learn takes train scores on the rows as a step has left them."""
        if (
            not step.read_only
            and self.train is not None
            and Fingerprinter()(X, y).key != self._fit_digest
        ):
            raise NotShareable


def cells(data: Any) -> int:
    """Return the number of stored values."""
    size = getattr(data, "size", None)
    return size if isinstance(size, int) else len(data) if hasattr(data, "__len__") else 0


class Fold:
    """One fold, and the latest chain of steps fitted on it."""

    def __init__(self, job: Job, index: int, *, pairwise: bool) -> None:
        self.job, self.index, self.pairwise = job, index, pairwise
        self.train_rows, self.validation_rows = job.splits[index]
        self.fit_params = _check_method_params(job.X, job.fit_params, self.train_rows)
        self._raw: FoldData | None = None
        self._chain: list[tuple[str, FoldData | None]] = []

    def raw(self) -> FoldData:
        if self._raw is None:
            job = self.job
            fit = self._take(self.train_rows)
            y = None if job.y is None else _safe_indexing(job.y, self.train_rows)
            train = fit if job.judge.train_scores else None
            self._raw = FoldData(fit, y, self._take(self.validation_rows), train)
        return self._raw

    def _take(self, rows: np.ndarray) -> Any:
        X = self.job.X
        if not self.pairwise:
            return _safe_indexing(X, rows)
        if not hasattr(X, "shape") or X.shape[0] != X.shape[1]:
            raise ValueError("X should be a square kernel matrix")
        return X[np.ix_(rows, self.train_rows)]

    def params_of(self, step: Step) -> dict[str, Any]:
        if not step.name:
            return dict(self.fit_params)
        start = f"{step.name}__"
        return {k.removeprefix(start): v for k, v in self.fit_params.items() if k.startswith(start)}

    def after(self, steps: tuple[Step, ...], fitting: Callable[[Step], Any]) -> FoldData:
        """Return the fold after `steps`. `fitting(step)` is the context that each is fitted in."""
        kept = 0
        for step, (key, stage) in zip(steps, self._chain, strict=False):
            if step.key != key:
                break
            if stage is None:
                raise NotShareable
            if not stage.repeatable:
                break
            kept += 1
        del self._chain[kept:]
        for step in steps[kept:]:
            try:
                self._chain.append((step.key, self._advance(self._latest(), step, fitting)))
            except Exception as error:
                self._chain.append((step.key, None))
                raise NotShareable from error
            if cells(self.job.X) > LARGE:
                self._raw = None
        return self._latest()

    def _latest(self) -> FoldData:
        return (self._chain[-1][1] if self._chain else None) or self.raw()

    def _advance(self, stage: FoldData, step: Step, fitting: Callable[[Step], Any]) -> FoldData:
        if self.job.weight is not None and not hasattr(step.estimator, "transform"):
            raise NotShareable  # The weights would not follow a sampler's rows.
        X, y = stage.lend_to(step)
        params = self.params_of(step)
        with fitting(step) as attempt:
            model = attempt.estimator
            if not hasattr(model, "transform"):
                fit, labels = model.fit_resample(X, y, **params)
            elif hasattr(model, "fit_transform"):
                fit, labels = model.fit_transform(X, y, **params), y
            else:
                fit, labels = model.fit(X, y, **params).transform(X), y
        stage.check_returned(step, X, y)
        after = replace(
            stage, fit=fit, y=labels, repeatable=stage.repeatable and attempt.repeatable
        )
        with recording() as transforming:
            if hasattr(model, "transform"):
                after.validation = model.transform(
                    protect(stage.validation, read_only=step.read_only)
                )
                if (
                    stage.train is stage.fit
                    and step.read_only
                    and traits.transforms_as_it_fits(model)
                ):
                    after.train = fit
                elif stage.train is not None:
                    after.train = model.transform(protect(stage.train, read_only=step.read_only))
        after.cost = stage.cost + attempt.cost + Cost(0.0, transforming.warnings)
        return after
