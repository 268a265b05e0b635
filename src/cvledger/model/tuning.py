"""One search as the settings describe it: checked, run, and its winner picked."""

import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from cvledger.config.schema import ComputeConfig, Config, seconds_in
from cvledger.config.strategy import AS_ONE_GRID, check_strategy
from cvledger.core.console import counted
from cvledger.core.errors import AllFailedError, UserError, failures
from cvledger.core.evaluation import Evaluation
from cvledger.core.predictions import OutOfFold, apply_threshold
from cvledger.data.splitting.folds import Folds, make_folds
from cvledger.data.splitting.stopping import StoppingRows
from cvledger.data.table import Table
from cvledger.engine.cache import FitCache
from cvledger.engine.candidates import Candidate
from cvledger.engine.evaluator import Evaluator, SearchResult
from cvledger.engine.fitting import fit
from cvledger.engine.job import describe
from cvledger.inference.correction import standard_error
from cvledger.inference.selection import select_best, select_one_std_err
from cvledger.metrics.metric import Metric
from cvledger.metrics.threshold import Rule
from cvledger.model.decision import at_thresholds, rule_for
from cvledger.model.plan import Plan, make_plan, plan_of
from cvledger.model.scoring import metrics_of
from cvledger.model.simplicity import simplicity, simplicity_orders
from cvledger.model.strategy import follow_strategy
from cvledger.strategies.scoreboard import Scoreboard

MAX_FITS = 2_000_000
MAX_PREDICTIONS = 500_000_000
MOST_PROPOSED = 1000
"""Where Optuna ends if only a time limit is given."""


@dataclass(frozen=True)
class Tuning:
    config: Config
    train: Table
    plan: Plan
    folds: Folds
    metrics: list[Metric]  # the first ranks the candidates
    rule: Rule | None

    @classmethod
    def of(cls, config: Config, train: Table, plan: Plan | None = None) -> Self:
        """Refuse all that can be refused before a fit. The default plan is that of `config`."""
        check_strategy(config.search)
        metrics = metrics_of(config.search, train.schema.n_classes)
        rule = rule_for(config.decision, train, metrics[0])
        plan = make_plan(config.model, config.search, train) if plan is None else plan
        return cls(config, train, plan, make_folds(train, config.cv), metrics, rule)

    def __post_init__(self) -> None:
        search, plan = self.config.search, self.plan
        if search.select == "one_std_err":
            if search.strategy == "optuna" and plan.grids:  # A sample stands for its candidates.
                sampling = search.model_copy(update={**AS_ONE_GRID, "sample": 100})
                plan = plan_of(plan.grids, sampling, plan.simpler)
            simplicity_orders(plan)
        _check_size(self.most_candidates, self.folds, self._values_each)

    @property
    def _values_each(self) -> int:
        """The number of values that one candidate predicts."""
        splits = self.folds.splits
        return max(1, self.train.schema.n_classes - 1) * len(splits) * len(splits[0][1])

    @property
    def most_candidates(self) -> int:
        if self.config.search.strategy != "optuna":
            return len(self.plan.candidates)
        room = min(MAX_PREDICTIONS // self._values_each, MAX_FITS // len(self.folds.splits))
        return self.config.search.sample or max(1, min(MOST_PROPOSED, room))

    def as_one_grid(self) -> Self:
        """Return the tuning that fits all the plan's candidates on all folds."""
        search = self.config.search.model_copy(update=AS_ONE_GRID)
        return replace(self, config=self.config.model_copy(update={"search": search}))

    @property
    def metric(self) -> Metric:
        return self.metrics[0]

    @property
    def validated(self) -> np.ndarray:
        """The training rows that some fold validates."""
        return np.unique(np.concatenate([held for _, held in self.folds.splits]))

    def evaluator(
        self, compute: ComputeConfig, cache: FitCache | None = None, *, train_scores: bool = True
    ) -> Evaluator:
        train, limit = self.train, self.config.search.fit_time_limit
        return Evaluator(
            train.X,
            train.y,
            self.folds.splits,
            self.metrics,
            n_classes=train.schema.n_classes,
            weight=train.weight,
            stopping=StoppingRows.of(train, self.config),
            train_scores=train_scores,
            n_jobs=compute.n_jobs,
            scheduler=compute.scheduler,
            cache=cache,
            fit_seconds=seconds_in(limit) if limit else None,
        )

    def run(
        self,
        compute: ComputeConfig,
        cache: FitCache | None = None,
        progress: Callable[[int, int], None] | None = None,
        *,
        train_scores: bool = True,
        barred: Collection[str] = (),
    ) -> "Tuned":
        """Run search.strategy. `barred` names candidates that are known to be unable to win.

        The result's own `tuning.plan` holds the candidates that were tried.
        """
        search = self.config.search
        evaluator = self.evaluator(compute, cache, train_scores=train_scores)
        board = Scoreboard(
            evaluator,
            self.metric,
            self.train.rows,
            most=self.most_candidates,
            rule=self.rule,
            insist=self.config.decision.threshold != "auto",
            seconds=seconds_in(search.time_limit) if search.time_limit else None,
            seed=search.seed,
            progress=progress,
        )
        try:
            plan = follow_strategy(board, self.plan, search, barred)
            result, tried, stopped = board.finish()
        finally:
            evaluator.close()
        tuned = replace(self, plan=plan.take(tried)).finish(result, stopped)
        return replace(tuned, untried=len(plan.candidates) - len(tried))

    def finish(self, result: SearchResult, stopped: Sequence[str | None] = ()) -> "Tuned":
        """Give each candidate its decision threshold, and pick the winner."""
        thresholds: list[float | None] = [None] * len(result.errors)
        if self.rule and not all(result.errors):
            insist = self.config.decision.threshold != "auto"
            result, thresholds = at_thresholds(
                result, self.rule, self.metrics, self.train, insist=insist
            )
        if np.isnan(_whole_scores(result, self.metric.name)).all():
            raise AllFailedError([record.name for record in self.plan.records], result.errors)
        reasons = {n: why for n, why in enumerate(stopped) if why and not result.errors[n]}
        return Tuned(self, result, thresholds, self.choose(result, thresholds), reasons)

    def choose(
        self, result: SearchResult, thresholds: list[float | None], barred: Sequence[bool] = ()
    ) -> int:
        """Return the winner. One that is `barred` wins only if no other has a score."""
        name, scores = self.metric.name, _whole_scores(result, self.metric.name)
        if any(barred) and np.isfinite(others := np.where(barred, np.nan, scores)).any():
            scores = others
        winner = select_best(scores)
        if self.config.search.select != "one_std_err" or len(scores) == 1:
            return winner
        order, error = simplicity(self.plan, self.plan.candidates[winner].family), None
        if name in result.pooled or len(self.folds.splits) == 1:
            error = self._error_over_rows(result, winner, thresholds[winner])
        return select_one_std_err(scores, result.fold_scores[name], order, error=error)

    def _error_over_rows(self, result: SearchResult, number: int, threshold: float | None) -> float:
        outputs = apply_threshold(result.predictions.of(number), threshold)
        values = next(outputs[kind] for kind in self.metric.reads if kind in outputs)
        tries = OutOfFold(result.predictions.row, result.predictions.fold, values[np.newaxis])
        return standard_error(self.metric, self.train.rows, tries)


@dataclass(frozen=True)
class Tuned:
    tuning: Tuning
    result: SearchResult
    thresholds: list[float | None]
    winner: int
    stopped: dict[int, str] = field(default_factory=dict)  # when and why, by candidate
    untried: int = 0  # candidates that the time limit left out

    def evaluation(self) -> Evaluation:
        """Return the search in the form that the ledger takes."""
        tuning, result, name = self.tuning, self.result, self.tuning.metric.name
        unknown = np.full((len(result.errors), 1), np.nan)
        with warnings.catch_warnings(action="ignore"):
            spread = (unknown if name in result.pooled else result.fold_scores[name]).std(axis=1)
            train = result.train_scores.get(name, unknown).mean(axis=1)
        scores = {metric: _whole_scores(result, metric) for metric in result.scores}
        fit_time = result.fit_time.sum(axis=1) / result.predictions.scored.sum(axis=1)
        candidates = [
            record.model_copy(
                update={
                    "scores": {metric: _known(v[number]) for metric, v in scores.items()},
                    "std": _known(spread[number]),
                    "train_score": _known(train[number]),
                    "fit_time": _known(fit_time[number]),
                    "threshold": self.thresholds[number],
                    "error": result.errors[number],
                    "stopped": self.stopped.get(number),
                }
            )
            for number, record in enumerate(tuning.plan.records)
        ]
        return Evaluation(
            candidates=candidates,
            predictions=result.predictions,
            fold_scores=result.fold_scores[name],
            winner=self.winner,
            metric=name,
            select=tuning.config.search.select,
            rule=tuning.rule.text if tuning.rule else None,
            folds=tuning.folds.description,
            notes=[*tuning.folds.notes, *self.notes],
            warnings=result.warnings,
            one_by_one=tuning.config.search.strategy == "optuna",
        )

    @property
    def failures(self) -> list[str]:
        return failures([record.name for record in self.tuning.plan.records], self.result.errors)

    @property
    def notes(self) -> list[str]:
        metrics, rule = self.tuning.metrics, self.tuning.rule
        notes = [
            f"The folds are too small for {metric.title}, so the pooled predictions are scored."
            for metric in metrics
            if metric.name in self.result.pooled
        ]
        if rule and (moved := [metric.title for metric in metrics if metric.needs == "label"]):
            notes.append(
                f"{', '.join(moved)}: scored at each candidate's threshold (rule: {rule.text}). "
                "decision.threshold=null gives the estimators' own labels."
            )
        if self.untried:
            notes.append(
                f"search.time_limit ({self.tuning.config.search.time_limit}) left "
                f"{counted(self.untried, 'candidate')} untried."
            )
        return notes


def _whole_scores(result: SearchResult, metric: str) -> np.ndarray:
    """A score on some of the folds is no match for one on all, so it becomes NaN."""
    return np.where(result.predictions.scored.all(axis=1), result.scores[metric], np.nan)


def _known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def fit_winner(candidate: Candidate, train: Table, config: Config) -> Any:
    try:
        return fit(candidate, train.X, train.y, train.weight, StoppingRows.of(train, config))
    except Exception as error:
        chosen = ", ".join(f"{path}={value}" for path, value in candidate.params.items())
        raise UserError(
            f"model.{candidate.family}{f' ({chosen})' if chosen else ''} was scored in the folds, "
            f"but failed on all {len(train):,} rows: {describe(error)}"
        ) from error


def _check_size(candidates: int, folds: Folds, values_each: int) -> None:
    fix = "Narrow the grids, set search.sample, or use fewer folds."
    if (fits := candidates * len(folds.splits)) > MAX_FITS:
        raise UserError(f"The search needs {fits:,} fits; the limit is {MAX_FITS:,}. {fix}")
    values = candidates * values_each
    if values > MAX_PREDICTIONS:
        raise UserError(
            f"The search would keep {values:,} predictions; the limit is {MAX_PREDICTIONS:,}. {fix}"
        )
