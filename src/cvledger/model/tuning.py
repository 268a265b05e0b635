"""One search as the settings describe it: checked, run, and its winner picked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cvledger.config.schema import ComputeConfig, Config
from cvledger.core.errors import AllFailedError, UserError
from cvledger.core.predictions import OutOfFold, apply_threshold
from cvledger.data.splitting.folds import Folds, make_folds
from cvledger.data.table import Table
from cvledger.engine.cache import FitCache
from cvledger.engine.candidates import Candidate
from cvledger.engine.evaluator import Evaluator, SearchResult
from cvledger.engine.fitting import fit
from cvledger.inference.baseline import baseline_score
from cvledger.inference.correction import standard_error
from cvledger.inference.selection import select_best, select_one_std_err
from cvledger.metrics.metric import Metric, default_metric, get_metric
from cvledger.metrics.threshold import Rule
from cvledger.model.decision import at_thresholds, rule_for
from cvledger.model.plan import Plan, make_plan
from cvledger.model.rows import rows_of
from cvledger.model.simplicity import simplicity, simplicity_orders

MAX_FITS = 2_000_000
MAX_PREDICTIONS = 500_000_000


@dataclass(frozen=True)
class Tuning:
    config: Config
    train: Table
    plan: Plan
    folds: Folds
    metrics: list[Metric]  # the first ranks the candidates
    rule: Rule | None

    @classmethod
    def of(cls, config: Config, train: Table) -> Self:
        """Refuse all that can be refused before a fit."""
        n_classes = train.schema.n_classes
        named = {config.search.metric or default_metric(n_classes): "search.metric"}
        named |= {name: "search.also" for name in config.search.also if name not in named}
        metrics = []
        for name, setting in named.items():
            try:
                metrics.append(get_metric(name, n_classes=n_classes, trusted=named))
            except UserError as error:
                raise UserError(f"{setting}: {error}") from None
        rule = rule_for(config.decision, train, metrics[0])
        plan, folds = make_plan(config.model, config.search, train), make_folds(train, config.cv)
        if config.search.select == "one_std_err":
            simplicity_orders(plan)
        _check_size(len(plan.candidates), folds, max(1, n_classes - 1))
        return cls(config, train, plan, folds, metrics, rule)

    @property
    def metric(self) -> Metric:
        return self.metrics[0]

    def run(
        self,
        compute: ComputeConfig,
        cache: FitCache | None = None,
        progress: Callable[[int, int], None] | None = None,
        *,
        train_scores: bool = True,
    ) -> "Tuned":
        train, metric = self.train, self.metric
        result = Evaluator(
            train.X,
            train.y,
            self.folds.splits,
            self.metrics,
            n_classes=train.schema.n_classes,
            weight=train.weight,
            train_scores=train_scores,
            n_jobs=compute.n_jobs,
            scheduler=compute.scheduler,
            cache=cache,
        ).run(self.plan.candidates, progress)
        thresholds: list[float | None] = [None] * len(result.errors)
        if self.rule and not all(result.errors):
            insist = self.config.decision.threshold != "auto"
            result, thresholds = at_thresholds(
                result, self.rule, self.metrics, train, insist=insist
            )
        if all(result.errors):
            raise AllFailedError(result.errors)
        scores = result.scores[metric.name]
        winner = select_best(scores)
        if self.config.search.select == "one_std_err":
            order = simplicity(self.plan, self.plan.candidates[winner].family)
            by_fold, error = result.fold_scores[metric.name], None
            if metric.name in result.pooled or len(self.folds.splits) == 1:
                error = self._error_over_rows(result, winner, thresholds[winner])
            winner = select_one_std_err(scores, by_fold, order, error=error)
        return Tuned(self, result, thresholds, int(winner))

    def _error_over_rows(self, result: SearchResult, number: int, threshold: float | None) -> float:
        outputs = apply_threshold(result.predictions.of(number), threshold)
        values = next(outputs[kind] for kind in self.metric.reads if kind in outputs)
        tries = OutOfFold(result.predictions.row, result.predictions.fold, values[np.newaxis])
        return standard_error(self.metric, rows_of(self.train), tries)


@dataclass(frozen=True)
class Tuned:
    tuning: Tuning
    result: SearchResult
    thresholds: list[float | None]
    winner: int

    def baseline(self) -> float | None:
        rows, made = rows_of(self.tuning.train), self.result.predictions
        return baseline_score(self.tuning.metric, rows, made.row, made.fold)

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
        return notes


def fit_winner(candidate: Candidate, train: Table) -> Any:
    try:
        return fit(candidate, train.X, train.y, train.weight)
    except Exception as error:
        raise UserError(
            f"model.{candidate.family} was scored in the folds, but failed on all "
            f"{len(train):,} rows: {type(error).__name__}: {error}"
        ) from error


def _check_size(candidates: int, folds: Folds, width: int) -> None:
    fix = "Narrow the grids, set search.sample, or use fewer folds."
    if (fits := candidates * len(folds.splits)) > MAX_FITS:
        raise UserError(f"The search needs {fits:,} fits; the limit is {MAX_FITS:,}. {fix}")
    values = candidates * width * len(folds.splits) * len(folds.splits[0][1])
    if values > MAX_PREDICTIONS:
        raise UserError(
            f"The search would keep {values:,} predictions; the limit is {MAX_PREDICTIONS:,}. {fix}"
        )
