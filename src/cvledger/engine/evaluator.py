"""Every candidate on every fold, with the scores that GridSearchCV would give."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvledger.core.errors import UserError
from cvledger.core.predictions import Predictions
from cvledger.engine.cache import FitCache
from cvledger.engine.candidates import Candidate
from cvledger.engine.executors.execution import Resources, execute
from cvledger.engine.fingerprint import Fingerprinter
from cvledger.engine.fitting import SEED
from cvledger.engine.job import Job, Splits
from cvledger.engine.outputs import OutputScorer
from cvledger.engine.planning import Planner
from cvledger.engine.scores import Scores, lacks_output, score_predictions
from cvledger.engine.slots import Slots
from cvledger.metrics.metric import Metric


@dataclass(frozen=True)
class SearchResult(Scores):
    """A search's scores, with the predictions behind them. A failed candidate has no output.

    `train_scores` and `fit_time` are (candidates, folds). `fitted` and `reused` count fits.
    """

    predictions: Predictions
    train_scores: dict[str, np.ndarray]
    fit_time: np.ndarray
    fitted: int
    reused: int


class Evaluator:
    """Fits and scores candidates on fixed rows and folds. Keep it to call `run` many times."""

    def __init__(
        self,
        X: Any,
        y: np.ndarray,
        splits: Splits,
        metrics: Sequence[Metric],
        *,
        n_classes: int,
        weight: np.ndarray | None = None,
        train_scores: bool = True,
        n_jobs: int = -1,
        scheduler: str | None = None,
        cache: FitCache | None = None,
    ) -> None:
        self._X, self._splits = X, splits
        keys = [Fingerprinter()(metric).key if cache else metric.name for metric in metrics]
        self._judge = OutputScorer(
            metrics, keys, np.asarray(y), weight, n_classes, train_scores, cache is not None
        )
        self._means = Resources(n_jobs, scheduler, cache)

    def run(
        self, candidates: Sequence[Candidate], progress: Callable[[int, int], None] | None = None
    ) -> SearchResult:
        """Fit and score. A candidate fails if a fold fails or the first metric cannot be scored.

        `progress(done, total)` counts fits.
        """
        judge, splits, metrics = self._judge, self._splits, self._judge.metrics
        if not (len(candidates) and len(splits) and metrics):
            raise UserError("A search needs at least one candidate, one fold and one metric.")
        chains = Planner().chains(candidates)
        job = Job(chains, self._X, judge.y, splits, judge, judge.weight, seed=SEED)

        shape = len(candidates), len(splits)
        slots = Slots(splits, len(candidates))
        fit_time = np.zeros(shape)
        trained = {metric.name: np.full(shape, np.nan) for metric in metrics}
        causes: dict[int, tuple[int, str]] = {}
        warnings: Counter[str] = Counter()
        reused = 0
        first = metrics[0]
        with closing(execute(job, self._means, warnings, progress)) as outcomes:
            for candidate, fold, outcome in outcomes:
                slots.add(candidate, fold, outcome.outputs, judge.n_classes)
                fit_time[candidate, fold] = outcome.fit_time
                warnings.update(outcome.warnings)
                reused += outcome.reused
                for key, metric in zip(judge.keys, metrics, strict=True):
                    trained[metric.name][candidate, fold] = outcome.train_scores.get(key, np.nan)
                if not outcome.outputs.keys() & first.reads:
                    fault = outcome.faults.get(first.reads[-1], lacks_output(first))
                    cause = fold, outcome.error or fault
                    causes[candidate] = min(causes.get(candidate, cause), cause)

        errors = [causes[at][1] if at in causes else None for at in range(len(candidates))]
        outputs = {kind: slots.outputs[kind] for kind in sorted(slots.outputs)}
        has = {kind: slots.has(kind) for kind in outputs}
        predictions = Predictions(slots.row, slots.fold, outputs, has, np.ones(shape, dtype=bool))
        scores = score_predictions(predictions, metrics, judge.y, judge.weight, errors)
        failed = np.array([error is not None for error in scores.errors])
        for table in trained.values():
            table[failed | (not judge.train_scores)] = np.nan
        for mask in has.values():
            mask[failed] = False
        warnings.update(scores.warnings)
        return SearchResult(
            **vars(scores) | {"warnings": dict(sorted(warnings.items()))},
            predictions=predictions,
            train_scores=trained,
            fit_time=fit_time,
            fitted=fit_time.size - reused,
            reused=reused,
        )
