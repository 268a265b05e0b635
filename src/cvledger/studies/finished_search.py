"""The search under study, and the ways in which studies fit its candidates again."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cvledger.config.schema import ComputeConfig
from cvledger.core.console import number
from cvledger.core.errors import AllFailedError, UserError
from cvledger.core.predictions import OutOfFold, Output, apply_threshold, preferred
from cvledger.data.splitting.folds import Folds, Pair
from cvledger.data.splitting.stopping import StoppingRows
from cvledger.data.table import Table
from cvledger.engine.candidates import Candidate
from cvledger.engine.evaluator import Evaluator, SearchResult
from cvledger.engine.executors.local import count_workers
from cvledger.inference.correction import pool_scores
from cvledger.metrics.metric import Metric, get_metric
from cvledger.metrics.threshold import Rule
from cvledger.model.tuning import Tuned, Tuning
from cvledger.studies.finding import Skipped, sentence
from cvledger.studies.samples import k_folds

MOST_CANDIDATES = 40
_UNSCORED = "Nothing could be scored on the smaller sets of rows that this study needs"


@dataclass(frozen=True)
class FinishedSearch:
    """`scores` and `names` have one item for each candidate. NaN is failed, and -inf stopped.

    `test` holds no labels, and `method` says how it was split off.
    """

    tuning: Tuning
    winner: int
    scores: np.ndarray
    names: list[str]
    test: Table
    method: str
    cache: dict[Any, Any] = field(default_factory=dict)  # work that two studies need

    @property
    def train(self) -> Table:
        return self.tuning.train

    @property
    def metric(self) -> Metric:
        return self.tuning.metric

    @property
    def rule(self) -> Rule | None:
        """How thresholds are chosen, if the metric depends on them."""
        return self.tuning.rule if self.metric.needs == "label" else None

    @property
    def reads(self) -> tuple[Output, ...]:
        """The outputs to correct a score from: under a rule, those that a threshold cuts."""
        return (*self.rule.reads, "label") if self.rule else self.metric.reads

    @property
    def seed(self) -> int:
        return self.tuning.config.diagnose.seed

    @property
    def scored(self) -> list[int]:
        return np.flatnonzero(~np.isnan(self.scores)).tolist()

    def some_candidates(self) -> list[int]:
        """Return as many candidates as can be afforded, drawn without regard to their scores."""
        drawn = np.random.default_rng(self.seed).permutation(self.scored)[:MOST_CANDIDATES]
        return sorted(drawn.tolist())

    def folds(self, table: Table, k: int, repeat: int = 0) -> Folds:
        """Return fresh folds, which are not the search's own even if the seeds are equal."""
        seed = int(np.random.default_rng([self.seed, repeat]).integers(2**32))
        return k_folds(table, k, seed=seed, gap=self.tuning.config.cv.gap)

    def run_on(self, numbers: Sequence[int], table: Table, folds: Folds) -> Tuned:
        """Run the project's search, with its rule of selection, on these candidates and rows."""
        plan, metrics = self.tuning.plan.take(numbers), [self.metric]
        tuning = replace(
            self.tuning, train=table, plan=plan, folds=folds, metrics=metrics, rule=self.rule
        )
        try:
            return tuning.run(self._compute(len(numbers) * len(folds.splits)), train_scores=False)
        except AllFailedError as error:
            raise Skipped(sentence(_UNSCORED, error.causes.most_common(1)[0][0])) from None
        except UserError as error:
            raise Skipped(sentence(_UNSCORED, str(error))) from None

    def fit(
        self,
        candidates: Sequence[Candidate],
        table: Table,
        splits: Sequence[Pair],
    ) -> SearchResult:
        """Fit for the predictions alone. At least one of the candidates succeeds."""
        n_classes = table.schema.n_classes
        always_defined = "accuracy" if n_classes else "neg_mean_absolute_error"
        compute = self._compute(len(candidates) * len(splits))
        result = Evaluator(
            table.X,
            table.y,
            splits,
            [get_metric(always_defined, n_classes=n_classes)],
            n_classes=n_classes,
            weight=table.weight,
            stopping=StoppingRows.of(table, self.tuning.config),
            train_scores=False,
            n_jobs=compute.n_jobs,
            scheduler=compute.scheduler,
        ).run(candidates)
        if all(result.errors):
            raise Skipped(sentence(_UNSCORED, str(result.errors[0])))
        return result

    def _compute(self, fits: int) -> ComputeConfig:
        """Spare workers would become threads, which cost fits this small more than they save."""
        compute = self.tuning.config.compute
        return compute.model_copy(update={"n_jobs": min(count_workers(compute.n_jobs), fits)})

    def fit_and_predict(
        self,
        numbers: Sequence[int],
        table: Table,
        splits: Sequence[Pair],
        others: Sequence[np.ndarray],
    ) -> tuple[OutOfFold, OutOfFold]:
        """Return what each fit predicts for its validation rows, and for its `others`.

        Thresholds are chosen on the validation rows. Candidates that fail are left out.
        """
        pairs = list(zip(splits, others, strict=True))
        joined = [(fit, np.concatenate([held, more])) for (fit, held), more in pairs]
        result = self.fit([self.tuning.plan.candidates[n] for n in numbers], table, joined)
        is_validation = np.concatenate(
            [np.arange(len(held) + len(more)) < len(held) for (_, held), more in pairs]
        )
        rows = result.predictions.row[is_validation]
        weight = None if table.weight is None else table.weight[rows]
        found = []
        for at in np.flatnonzero(result.predictions.read(self.metric.reads)[1]).tolist():
            outputs = result.predictions.of(at)
            if self.rule and outputs.keys() & self.rule.reads:
                scores = preferred(outputs, self.rule.reads)[is_validation]
                threshold = self.rule.choose(table.y[rows], scores, weight)
                outputs = apply_threshold(outputs, threshold)
            found.append(preferred(outputs, self.metric.reads))
        values = np.stack(found)
        on_validation, on_others = (
            OutOfFold(result.predictions.row[s], result.predictions.fold[s], values[:, s])
            for s in (is_validation, ~is_validation)
        )
        return on_validation, on_others

    def score(self, table: Table, tries: OutOfFold) -> np.ndarray:
        return pool_scores(self.metric, table.rows, [tries], on=0)[0]

    def format_score(self, score: float) -> str:
        return number(self.metric.shown(score))

    def sample_note(
        self, table: Table, numbers: Sequence[int] = (), which: str = "a random"
    ) -> str:
        """Say what a study left out, if anything."""
        parts = []
        if len(table) < len(self.train):
            parts.append(f"a sample of {len(table):,} of the {len(self.train):,} rows")
        if 0 < len(numbers) < len(self.scored):
            parts.append(f"{which} {len(numbers)} of the {len(self.scored):,} candidates")
        return f"on {' and '.join(parts)}" if parts else ""
