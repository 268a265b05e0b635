"""Candidates on folds, with the scores that GridSearchCV would give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np
import pandas as pd

from cvledger.core.errors import UserError
from cvledger.core.predictions import Predictions
from cvledger.data.splitting.stopping import StoppingRows
from cvledger.engine.cache import FitCache
from cvledger.engine.candidates import Candidate
from cvledger.engine.collector import Collector, Fits, Progress
from cvledger.engine.executors.execution import Resources
from cvledger.engine.fitting import SEED
from cvledger.engine.job import Job, Splits
from cvledger.engine.outputs import OutputScorer
from cvledger.engine.planning import StepChain, make_chains
from cvledger.engine.scores import Scores, score_predictions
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
    """Fits and scores candidates on fixed rows and folds, which must not change meanwhile.

    Keep it to call `run` many times, from any thread. Later calls find the folds preprocessed,
    and workers waiting if the fits repay them. Those end with the Evaluator, on `close`, or after
    a minute without work.
    """

    def __init__(
        self,
        X: Any,
        y: np.ndarray,
        splits: Splits,
        metrics: Sequence[Metric],
        *,
        n_classes: int,
        weight: np.ndarray | None = None,
        stopping: StoppingRows | None = None,
        train_scores: bool = True,
        n_jobs: int = -1,
        scheduler: str | None = None,
        cache: FitCache | None = None,
        fit_seconds: float | None = None,
    ) -> None:
        if isinstance(X, pd.DataFrame):
            X = X.copy(deep=False)  # Under copy-on-write, the caller's edits then stay theirs.
        y, self._metrics = np.asarray(y), list(metrics)
        self._scorer = OutputScorer(
            self._metrics,
            y,
            weight,
            n_classes=n_classes,
            train_scores=train_scores,
            cached=cache is not None,
        )
        job = Job(
            X,
            y,
            splits,
            self._scorer,
            weight,
            seed=SEED,
            stopping=stopping,
            fit_seconds=fit_seconds,
        )
        self._collector = Collector(job, Resources(n_jobs, scheduler), cache)

    @property
    def splits(self) -> Splits:
        return self._collector.job.splits

    def run(
        self,
        candidates: Sequence[Candidate],
        progress: Progress | None = None,
        *,
        wanted: np.ndarray | None = None,
    ) -> SearchResult:
        """Fit and score. A candidate fails if a fold fails or the first metric cannot be scored.

        `wanted`, a mask of the shape (candidates, folds), chooses the fits: by default all.
        """
        job, metrics = self._collector.job, self._metrics
        if not (len(candidates) and len(job.splits) and metrics):
            raise UserError("A search needs at least one candidate, one fold and one metric.")
        if wanted is not None:
            wanted, shape = np.array(wanted, dtype=bool), (len(candidates), len(job.splits))
            if wanted.shape != shape or not wanted.any(axis=1).all():
                raise ValueError(f"wanted must have the shape {shape}, and a fold in each row")
        return self.score(self.fit(make_chains(candidates), wanted, progress))

    def fit(
        self,
        chains: list[StepChain],
        wanted: np.ndarray | None = None,
        progress: Progress | None = None,
        deadline: float = inf,
    ) -> Fits:
        """The first half of `run`, for a caller that gathers the fits of many calls."""
        return self._collector.collect(chains, wanted, progress, deadline=deadline)

    def score(self, fits: Fits) -> SearchResult:
        """The second half of `run`."""
        job, metrics = self._collector.job, self._metrics
        predictions = fits.predictions()
        _, readable = predictions.read(metrics[0].reads)
        errors: list[str | None] = [None] * len(fits)
        for (candidate, _), result in sorted(fits.faulty.items()):
            causes = [result.error, *map(result.faults.get, metrics[0].reads)]
            if not readable[candidate]:
                errors[candidate] = errors[candidate] or next(filter(None, causes), None)
        scores = score_predictions(predictions, metrics, job.y, job.weight, errors)
        failed = np.array([error is not None for error in scores.errors])
        for has in predictions.has.values():
            has[failed] = False
        fits.warnings.update(scores.warnings)
        return SearchResult(
            **vars(replace(scores, warnings=dict(sorted(fits.warnings.items())))),
            predictions=predictions,
            train_scores={
                metric.name: np.where(failed[:, None], np.nan, fits.train_scores[key])
                for metric, key in zip(metrics, self._scorer.keys, strict=True)
            },
            fit_time=fits.fit_time,
            fitted=fits.done - fits.reused,
            reused=fits.reused,
        )

    def close(self) -> None:
        """Stop the waiting workers. A later `run` starts new ones."""
        self._collector.close()
