"""The steps before the last, fitted once a fold for all the candidates that begin with them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import _check_method_params

from cvledger.engine import traits
from cvledger.engine.fingerprint import Fingerprinter, data_key
from cvledger.engine.job import Job
from cvledger.engine.planning import Call, Step
from cvledger.engine.recording import Cost, recording
from cvledger.engine.responses import protect
from cvledger.engine.shortcuts import logistic

LARGE = 2_000_000
"""Cells above which a table is not worth holding twice, or reading only to find its equal."""
_KEPT_CELLS = 20_000_000
"""What each process keeps for later calls: 160 MB of floats."""
_CELLS_AN_ENTRY = 20_000
"""Charged for each kept table, so that their number is bounded too."""


class NotShareable(Exception):
    """Only fitting the candidate whole gives what scikit-learn would."""


@dataclass
class FoldData:
    """A fold's tables after some steps.

    `train` is the training rows as `transform` gives them. That is not `fit` after a sampler or
    a TargetEncoder, and it is None unless train scores are wanted. `stop` is the training rows that
    `fit` lacks, for a booster to stop on.
    """

    fit: Any
    y: Any
    validation: Any
    train: Any
    stop: Any = None
    cost: Cost = field(default_factory=Cost)
    repeatable: bool = True
    own_output: str | None = None
    """The digest after the latest step of the user's own code. Taken only for the cache."""

    @cached_property
    def digest(self) -> str:
        return data_key(self.fit, self.y, self.validation, self.train, self.stop)

    @cached_property
    def _fit_digest(self) -> str:
        return Fingerprinter()(self.fit, self.y).key

    @cached_property
    def converted(self) -> logistic.Converted:
        return logistic.convert(self.fit, self.y)

    @cached_property
    def size(self) -> int:
        tables = self.fit, self.y, self.validation, self.train, self.stop
        return sum(map(cells, {id(table): table for table in tables}.values()))

    def input_of(self, step: Step) -> tuple[Any, Any]:
        X, y = (protect(data, read_only=step.read_only) for data in (self.fit, self.y))
        return X, y

    def check_unchanged(self, step: Step, X: Any, y: Any) -> None:
        """scikit-learn takes train scores on the rows as a step has left them."""
        must_compare = not step.read_only and self.train is not None
        if must_compare and Fingerprinter()(X, y).key != self._fit_digest:
            raise NotShareable


def cells(data: Any) -> int:
    """Return the number of stored values."""
    size = getattr(data, "size", None)
    return size if isinstance(size, int) else len(data) if hasattr(data, "__len__") else 0


class Fold:
    """One fold's rows and fit parameters. With a `stopping_size`, not all training rows fit."""

    def __init__(
        self, job: Job, index: int, *, pairwise: bool, stopping_size: float | None
    ) -> None:
        self.job, self.pairwise, self.key = job, pairwise, (index, pairwise, stopping_size)
        self.train_rows, self.validation_rows = job.splits[index]
        self.fit_rows, self.stop_rows = self.train_rows, None
        if job.stopping and stopping_size:
            self.fit_rows, self.stop_rows = job.stopping.split(self.train_rows, stopping_size)
        self._fit_params = _check_method_params(job.X, job.fit_params, self.fit_rows)

    def take(self) -> FoldData:
        job, fit = self.job, self._take(self.fit_rows)
        y = None if job.y is None else _safe_indexing(job.y, self.fit_rows)
        data = FoldData(fit, y, self._take(self.validation_rows), None)
        if self.stop_rows is not None:
            data.stop = self._take(self.stop_rows)
        if job.scorer.train_scores:
            data.train = fit if self.stop_rows is None else self._take(self.train_rows)
        return data

    def _take(self, rows: np.ndarray) -> Any:
        X = self.job.X
        if not self.pairwise:
            return _safe_indexing(X, rows)
        if not hasattr(X, "shape") or X.shape[0] != X.shape[1]:
            raise ValueError("X should be a square kernel matrix")
        return X[np.ix_(rows, self.fit_rows)]

    def params_of(self, step: Step) -> dict[str, Any]:
        start = f"{step.name}__" if step.name else ""
        given = self._fit_params.items()
        return {name.removeprefix(start): value for name, value in given if name.startswith(start)}


class Preprocessor:
    """Gives a fold's tables after some steps, and keeps the most recently used.

    A first call keeps only the tables in use, since its tasks come in the order that shares most.
    `fitting(step)` is the context that each step is fitted in.
    """

    def __init__(self, fitting: Callable[[Step], Any]) -> None:
        self._fitting = fitting
        self._call = Call(0, {}, cached=False)
        self._kept: dict[tuple[Any, ...], FoldData | None] = {}
        """By fold and the steps' keys. None stands for a step that failed."""
        self._own: set[tuple[Any, ...]] = set()

    def begin(self, call: Call) -> None:
        """Forget what the user's own code gave, for it may now read something else."""
        self._kept = {
            place: data
            for place, data in self._kept.items()
            if data and place not in self._own and call.config == self._call.config
        }
        self._call, self._own = call, set()

    def after(self, fold: Fold, steps: tuple[Step, ...]) -> FoldData:
        keys = [step.key for step in steps]
        places = [(*fold.key, *keys[:depth]) for depth in range(len(steps) + 1)]
        depth = max((at for at, place in enumerate(places) if place in self._kept), default=-1)
        if depth < len(steps):
            self._make_room(places)
        if depth < 0:
            depth, self._kept[places[0]] = 0, fold.take()
        data = self._kept[places[depth]] = self._kept.pop(places[depth])
        if data is None:
            raise NotShareable
        for at in range(depth + 1, len(places)):
            try:
                data = self._advance(fold, data, steps[at - 1])
            except Exception as error:
                self._kept[places[at]] = None
                raise NotShareable from error
            if data.repeatable:
                self._kept[places[at]] = data
            if any(step.own_code for step in steps[:at]):
                self._own.add(places[at])
            if cells(fold.job.X) > LARGE:
                self._kept.pop(places[0], None)
        return data

    def _make_room(self, in_use: list[tuple[Any, ...]]) -> None:
        sizes = {
            at: _CELLS_AN_ENTRY + (data.size if data else 0) for at, data in self._kept.items()
        }
        excess = sum(sizes.values()) - (_KEPT_CELLS if self._call.number else 0)
        for place, size in sizes.items():
            if excess > 0 and place not in in_use:
                del self._kept[place]
                excess -= size

    def _advance(self, fold: Fold, data: FoldData, step: Step) -> FoldData:
        if fold.job.weight is not None and not hasattr(step.estimator, "transform"):
            raise NotShareable  # The weights would not follow a sampler's rows.
        X, y = data.input_of(step)
        params = fold.params_of(step)
        with self._fitting(step) as fitted:
            model = fitted.estimator
            if not hasattr(model, "transform"):
                fit, labels = model.fit_resample(X, y, **params)
            elif hasattr(model, "fit_transform"):
                fit, labels = model.fit_transform(X, y, **params), y
            else:
                fit, labels = model.fit(X, y, **params).transform(X), y
        data.check_unchanged(step, X, y)
        after = replace(data, fit=fit, y=labels, repeatable=data.repeatable and fitted.repeatable)
        with recording() as transforming:
            if hasattr(model, "transform"):
                safe = step.read_only
                after.validation = model.transform(protect(data.validation, read_only=safe))
                if data.stop is not None:
                    after.stop = model.transform(protect(data.stop, read_only=safe))
                if data.train is data.fit and safe and traits.transforms_as_it_fits(model):
                    after.train = fit
                elif data.train is not None:
                    after.train = model.transform(protect(data.train, read_only=safe))
        after.cost = data.cost + fitted.cost + Cost(0.0, transforming.warnings)
        if step.own_code and self._call.cached:
            after.own_output = after.digest
        return after
