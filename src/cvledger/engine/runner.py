"""Runs tasks one after another, keeping what the next one can use."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils.validation import check_is_fitted

from cvledger.engine import traits
from cvledger.engine.boosters import Sample, limit_catboost, stopping_size
from cvledger.engine.equal_tables import EqualTables
from cvledger.engine.fitting import weight_params
from cvledger.engine.job import FitResult, Job, describe
from cvledger.engine.planning import Step, StepChain, Task
from cvledger.engine.preprocessing import Fold, FoldData, NotShareable, Preprocessor
from cvledger.engine.recording import Cost, recording
from cvledger.engine.responses import Responses, protect
from cvledger.engine.seeding import global_draws, seed_globally
from cvledger.engine.shortcuts import logistic
from cvledger.engine.shortcuts.sizes import Answers, size_shortcut
from cvledger.engine.shortcuts.words import Corpora, share_words
from cvledger.engine.stopping import final_booster, fit_to_booster


@dataclass
class _Fitted:
    estimator: Any
    cost: Cost = field(default_factory=Cost)
    repeatable: bool = True


class Runner:
    """Serves one thread at a time. Another process gets a copy that has kept nothing."""

    def __init__(self, job: Job) -> None:
        self._job, self._seed = job, job.seed
        self._call = -1
        self._fold: Fold | None = None
        # A cycle of references would hold the tables until Python's next full collection.
        runner: Any = weakref.proxy(self)
        self._preprocessor = Preprocessor(partial(Runner._fitting, runner))
        self._equal_tables = EqualTables()
        self._corpora = Corpora()
        self._ran_own_code = False
        self._validated: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, (self._job,)

    def __call__(self, task: Task, *, seeding: bool = True) -> list[FitResult]:
        """`seeding=False` leaves the global generators alone, for steps that do not use them."""
        self._seed = self._job.seed if seeding else None
        if task.call.number != self._call:
            self._preprocessor.begin(task.call)
            if self._ran_own_code:
                self._corpora = Corpora()  # Own steps may give new texts in every call.
            self._call, self._fold = task.call.number, None
            self._validated, self._ran_own_code = set(), False
        first, fold = task.chains[0], self._fold
        self._ran_own_code |= first.own_depth > 0
        size = self._stopping_size(task)
        if fold is None or fold.key != (task.fold, first.pairwise, size):
            try:
                fold = Fold(self._job, task.fold, pairwise=first.pairwise, stopping_size=size)
            except ValueError as error:
                if not size:
                    raise
                return [FitResult(error=describe(error)) for _ in task.chains]
            self._fold = fold
            self._equal_tables = EqualTables()
        with config_context(**task.call.config), self._corpora.in_use():
            with suppress(NotShareable):
                if task.own_output:
                    data = self._preprocessor.after(fold, first.steps[: first.own_depth])
                    if data.own_output == task.own_output:
                        return [FitResult(reused=True)] * len(task.chains)
            return self._run(fold, task.chains, task.recurs)

    def _stopping_size(self, task: Task) -> float | None:
        stopping, booster = self._job.stopping, final_booster(task.chains[0].steps[-1].estimator)
        if stopping is None or booster is None:
            return None
        return stopping_size(booster, len(self._job.splits[task.fold][0]), stopping.size)

    def _run(self, fold: Fold, chains: Sequence[StepChain], recurs: bool) -> list[FitResult]:
        with suppress(NotShareable):
            if chains[0].is_split or len(chains) > 1:
                return self._shared(fold, chains, recurs)
        if len(chains) > 1:
            return [self._run(fold, [chain], recurs)[0] for chain in chains]
        return [self._single(fold, self._preprocessor.after(fold, ()), chains[0].as_one_step())]

    def _shared(self, fold: Fold, chains: Sequence[StepChain], recurs: bool) -> list[FitResult]:
        data = self._preprocessor.after(fold, chains[0].steps[:-1])
        lasts = [chain.steps[-1] for chain in chains]
        keys = tuple(step.key for step in lasts)
        known = self._equal_tables.results_on(data) if recurs else {}
        if keys in known:
            results = known[keys]
        elif len(lasts) == 1:
            results = [self._single(fold, data, lasts[0])]
        elif data.repeatable:
            results = self._all_sizes(fold, data, lasts)
        else:
            raise NotShareable
        if all(result.repeatable for result in results):
            known[keys] = results
        return [
            _charged(result, data.cost, data.repeatable, own_output=data.own_output)
            for result in results
        ]

    @contextmanager
    def _fitting(self, step: Step) -> Iterator[_Fitted]:
        fitted = _Fitted(step.fresh())
        share_words(fitted.estimator)
        if any(module.startswith("catboost") for module in step.modules):
            limit_catboost(fitted.estimator)
        draws = None
        if self._seed is not None:
            seed_globally(self._seed)
        elif self._job.seed is None and not traits.ignores_seed(step.estimator):
            draws = global_draws()
        validated = {"skip_parameter_validation": True} if step.key in self._validated else {}
        with recording() as fitted.cost, config_context(**validated):
            yield fitted
        self._validated.add(step.key)
        # Without a seed, known code draws from the global generator. Other code may use anything.
        accountable = step.seeded or step.read_only
        fitted.repeatable = accountable and (draws is None or draws == global_draws())

    def _fit(self, fold: Fold, data: FoldData, step: Step, X: Any, y: Any) -> _Fitted:
        job, params, weight = self._job, fold.params_of(step), self._weight(fold.fit_rows)
        if weight is not None:
            params |= weight_params(step.estimator, weight)
        labels = () if y is None and not step.name else (y,)
        with self._fitting(step) as fitted:
            if job.stopping is None or final_booster(step.estimator) is None:
                fitted.estimator.fit(X, *labels, **protect(params, read_only=step.read_only))
            elif (rows := fold.stop_rows) is None:
                fit_to_booster(fitted.estimator, Sample(X, y, weight), None)
            else:
                watched = protect(data.stop, read_only=step.read_only)
                stop = Sample(watched, job.y[rows], self._weight(rows))
                fit_to_booster(fitted.estimator, Sample(X, y, weight), stop)
        return fitted

    def _weight(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self._job.weight is None else self._job.weight[rows]

    def _single(self, fold: Fold, data: FoldData, step: Step) -> FitResult:
        converted = data.converted if step.read_only and logistic.applies(step.estimator) else None
        X, y = (converted.X, converted.y) if converted else data.input_of(step)
        try:
            fitted = self._fit(fold, data, step, X, y)
        except Exception as error:
            return FitResult(error=describe(error))
        model = fitted.estimator
        if converted:
            converted.restore_labels(model)
        if step.name:
            data.check_unchanged(step, X, y)
            if not step.read_only and not _looks_fitted(model):
                raise NotShareable
        validation = Responses(model, data.validation, fold.validation_rows, step.read_only)
        as_fitted = not step.name and fold.stop_rows is None
        train = Responses(model, X if as_fitted else data.train, fold.train_rows, step.read_only)
        return _charged(self._score(validation, train), fitted.cost, fitted.repeatable)

    def _all_sizes(self, fold: Fold, data: FoldData, steps: list[Step]) -> list[FitResult]:
        shortcut = size_shortcut(steps[0].estimator)
        assert shortcut is not None
        sizes = [shortcut.size_of(step.estimator) for step in steps]
        largest = steps[sizes.index(max(sizes))]
        if set(fold.params_of(largest)) - {"sample_weight"}:
            raise NotShareable  # A callback may go by the number of rounds.
        try:
            fitted = self._fit(fold, data, largest, *data.input_of(largest))
            models = [shortcut.reduce(fitted.estimator, size) for size in sizes]
            sides = [(data.validation, fold.validation_rows), (data.train, fold.train_rows)]
            with recording() as answering:
                known: list[Answers] = [
                    [{}] * len(sizes)
                    if X is None
                    else shortcut.answer(fitted.estimator, sizes, protect(X, read_only=True))
                    for X, _ in sides
                ]
        except Exception as error:
            raise NotShareable from error
        if not fitted.repeatable:
            raise NotShareable
        results = []
        for at, model in enumerate(models):
            validation, train = (
                Responses(model, X, rows, largest.read_only, dict(answers[at]))
                for (X, rows), answers in zip(sides, known, strict=True)
            )
            share = sizes[at] / max(sizes) if shortcut.grows else 1.0
            cost = Cost(fitted.cost.seconds * share, fitted.cost.warnings + answering.warnings)
            results.append(_charged(self._score(validation, train), cost, True))
        return results

    def _score(self, validation: Responses, train: Responses) -> FitResult:
        scorer = self._job.scorer
        with recording() as cost:
            result = scorer(validation, train if scorer.train_scores else None)
        return replace(result, score_time=cost.seconds, warnings=cost.warnings)


def _looks_fitted(estimator: Any) -> bool:
    """A Pipeline refuses to predict unless its last step passes this check."""
    try:
        check_is_fitted(estimator)
    except Exception:
        return False
    return True


def _charged(result: FitResult, cost: Cost, repeatable: bool, **changes: Any) -> FitResult:
    """Add to a result the time and the warnings of work that it rests on."""
    warnings = cost.warnings.copy()
    warnings.update(result.warnings)
    return replace(
        result,
        fit_time=result.fit_time + cost.seconds,
        warnings=dict(warnings),
        repeatable=result.repeatable and repeatable,
        **changes,
    )
