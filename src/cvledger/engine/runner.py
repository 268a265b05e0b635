"""Runs tasks one after another, keeping what the next one can use."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn import config_context
from sklearn.utils.validation import check_is_fitted

from cvledger.engine import traits
from cvledger.engine.equal_tables import EqualTables
from cvledger.engine.fitting import weight_params
from cvledger.engine.job import FitResult, Job, describe
from cvledger.engine.planning import Step, StepChain, Task
from cvledger.engine.preprocessing import Fold, FoldData, NotShareable
from cvledger.engine.recording import Cost, global_draws, recording, seed_globally
from cvledger.engine.responses import Responses, protect
from cvledger.engine.shortcuts import logistic
from cvledger.engine.shortcuts.sizes import Answers, size_shortcut
from cvledger.engine.shortcuts.words import Corpora, share_words


@dataclass
class Attempt:
    estimator: Any
    cost: Cost = field(default_factory=Cost)
    repeatable: bool = True


class Runner:
    def __init__(self, job: Job) -> None:
        self.job = job
        self._fold: Fold | None = None
        self._corpora = Corpora()
        self._validated: set[str] = set()
        self._twins = EqualTables()
        self._prefixes: dict[str, set[tuple[str, ...]]] = {}
        for chain in job.chains:
            keys = tuple(step.key for step in chain.steps)
            self._prefixes.setdefault(keys[-1], set()).add(keys[:-1])

    def __call__(self, task: Task) -> list[FitResult]:
        chains = [self.job.chains[index] for index in task.candidates]
        place = task.fold, chains[0].pairwise
        if self._fold is None or (self._fold.index, self._fold.pairwise) != place:
            self._fold = Fold(self.job, task.fold, pairwise=chains[0].pairwise)
            self._twins = EqualTables()
        with config_context(**self.job.config), self._corpora.in_use():
            return self._run(self._fold, chains)

    def _run(self, fold: Fold, chains: list[StepChain]) -> list[FitResult]:
        with suppress(NotShareable):
            if chains[0].is_split or len(chains) > 1:
                return self._shared(fold, chains)
        if len(chains) > 1:
            return [self._run(fold, [chain])[0] for chain in chains]
        steps = chains[0].steps
        whole = replace(
            steps[-1],
            name="",
            estimator=chains[0].whole,
            key=" ".join(step.key for step in steps),
            seeded=chains[0].seeded,
            read_only=all(step.read_only for step in steps),
        )
        return [self._single(fold, fold.raw(), whole)]

    def _shared(self, fold: Fold, chains: list[StepChain]) -> list[FitResult]:
        stage = fold.after(chains[0].steps[:-1], self._fitting)
        lasts = [chain.steps[-1] for chain in chains]
        keys = tuple(step.key for step in lasts)
        known = self._twins.known_on(stage) if len(self._prefixes[keys[0]]) > 1 else {}
        if keys in known:
            outcomes = known[keys]
        elif len(lasts) == 1:
            outcomes = [self._single(fold, stage, lasts[0])]
        elif stage.repeatable:
            outcomes = self._series(fold, stage, lasts)
        else:
            raise NotShareable
        if all(outcome.repeatable for outcome in outcomes):
            known[keys] = outcomes
        return [_charged(outcome, stage.cost, stage.repeatable) for outcome in outcomes]

    @contextmanager
    def _fitting(self, step: Step) -> Iterator[Attempt]:
        attempt = Attempt(step.fresh())
        share_words(attempt.estimator)
        draws = None
        if self.job.seed is not None:
            seed_globally(self.job.seed)
        elif not traits.ignores_seed(step.estimator):
            draws = global_draws()
        validated = {"skip_parameter_validation": True} if step.key in self._validated else {}
        with recording() as attempt.cost, config_context(**validated):
            yield attempt
        self._validated.add(step.key)
        # Without a seed, known code draws from the global generator. Other code may use anything.
        accountable = step.seeded or step.read_only
        attempt.repeatable = accountable and (draws is None or draws == global_draws())

    def _fit(self, fold: Fold, step: Step, X: Any, y: Any) -> Attempt:
        params = fold.params_of(step)
        if self.job.weight is not None:
            params |= weight_params(step.estimator, self.job.weight[fold.train_rows])
        labels = () if y is None and not step.name else (y,)
        with self._fitting(step) as attempt:
            attempt.estimator.fit(X, *labels, **protect(params, read_only=step.read_only))
        return attempt

    def _single(self, fold: Fold, stage: FoldData, step: Step) -> FitResult:
        converted = stage.converted if step.read_only and logistic.applies(step.estimator) else None
        X, y = (converted.X, converted.y) if converted else stage.lend_to(step)
        try:
            attempt = self._fit(fold, step, X, y)
        except Exception as error:
            return FitResult(error=describe(error))
        if converted:
            converted.restore_labels(attempt.estimator)
        if step.name:
            stage.check_returned(step, X, y)
            if not step.read_only and not _looks_fitted(attempt.estimator):
                raise NotShareable
        model = attempt.estimator
        validation = Responses(model, stage.validation, fold.validation_rows, step.read_only)
        train = Responses(model, stage.train if step.name else X, fold.train_rows, step.read_only)
        return _charged(self._judge(validation, train), attempt.cost, attempt.repeatable)

    def _series(self, fold: Fold, stage: FoldData, steps: list[Step]) -> list[FitResult]:
        shortcut = size_shortcut(steps[0].estimator)
        assert shortcut is not None
        values = [getattr(step.estimator, shortcut.parameter) for step in steps]
        largest = steps[values.index(max(values))]
        if set(fold.params_of(largest)) - {"sample_weight"}:
            raise NotShareable  # A callback may go by the number of rounds.
        try:
            attempt = self._fit(fold, largest, *stage.lend_to(largest))
            models = [shortcut.reduce(attempt.estimator, value) for value in values]
            sides = [(stage.validation, fold.validation_rows), (stage.train, fold.train_rows)]
            with recording() as answering:
                known: list[Answers] = [
                    [{}] * len(values)
                    if X is None
                    else shortcut.answer(attempt.estimator, values, protect(X, read_only=True))
                    for X, _ in sides
                ]
        except Exception as error:
            raise NotShareable from error
        if not attempt.repeatable:
            raise NotShareable
        outcomes = []
        for at, model in enumerate(models):
            validation, train = (
                Responses(model, X, rows, True, dict(answers[at]))
                for (X, rows), answers in zip(sides, known, strict=True)
            )
            share = values[at] / max(values) if shortcut.grows else 1.0
            cost = Cost(attempt.cost.seconds * share, attempt.cost.warnings + answering.warnings)
            outcomes.append(_charged(self._judge(validation, train), cost, True))
        return outcomes

    def _judge(self, validation: Responses, train: Responses) -> FitResult:
        with recording() as cost:
            outcome = self.job.judge(validation, train if self.job.judge.train_scores else None)
        return replace(outcome, score_time=cost.seconds, warnings=cost.warnings)


def _looks_fitted(estimator: Any) -> bool:
    """A Pipeline refuses to predict unless its last step passes this check."""
    try:
        check_is_fitted(estimator)
    except Exception:
        return False
    return True


def _charged(outcome: FitResult, cost: Cost, repeatable: bool) -> FitResult:
    warnings = cost.warnings.copy()
    warnings.update(outcome.warnings)
    return replace(
        outcome,
        fit_time=outcome.fit_time + cost.seconds,
        warnings=dict(warnings),
        repeatable=outcome.repeatable and repeatable,
    )
