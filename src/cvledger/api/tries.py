"""One try of the pool, as Python sees it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from cvledger.api.refitting import Source, rebuilt
from cvledger.api.tables import predictions_table
from cvledger.core.console import number
from cvledger.core.predictions import Estimate, Outputs, apply_threshold
from cvledger.inference.correction import estimate
from cvledger.ledger.gains import gain_over_leader_before
from cvledger.ledger.pool import Pool, PoolTry
from cvledger.ledger.winners import predictions_of, threshold_by
from cvledger.model.tuning import Tuning, fit_winner

if TYPE_CHECKING:
    from cvledger.api.project import Project


class Gain(NamedTuple):
    """A corrected difference between two scores, with its 95% interval. Above 0 is better."""

    value: float
    low: float
    high: float


@dataclass(eq=False, repr=False)
class Try:
    """A candidate scored on the project's rows. Scores have scikit-learn's sign: higher is better.

    `key`, `name` and `score` are known at once. The rest is read from the ledger when asked for,
    so it allows for every try made until then, by anyone. It is None for a try that is left out
    of the correction, or that its search stopped early.
    """

    key: str
    name: str
    score: float
    _project: Project
    _tuning: Tuning  # for its metric and threshold rule
    _source: Source | None = None

    @property
    def metric(self) -> str:
        return self._tuning.metric.name

    @property
    def corrected(self) -> float | None:
        """The score without the luck of selection."""
        return found.value if (found := self._estimate()) else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval of `corrected`."""
        return (found.low, found.high) if (found := self._estimate()) else None

    @property
    def rank(self) -> int | None:
        """Its place in the pool, from 1."""
        pool = self._pool()
        return pool.rank(self.key) if pool.is_ranked(self.key) else None

    @property
    def gain(self) -> Gain | None:
        """What it gains over the try that led the pool before it. The first try has none."""
        pool = self._pool()
        found = gain_over_leader_before(pool, self.key) if pool.is_ranked(self.key) else None
        return Gain(found.value, found.low, found.high) if found else None

    @property
    def leaks(self) -> list[str]:
        """Why its score is suspected of a leak. Empty for most tries."""
        return [leak.message for leak in self._in_pool().leaks]

    @property
    def predictions(self) -> pd.DataFrame:
        """Its out-of-fold predictions: id, fold, label, prediction, and any probabilities."""
        row, fold, outputs, threshold = self._out_of_fold()
        decided = apply_threshold(outputs, threshold)
        return predictions_table(
            self._project._session.rows.train, row, fold, decided, self._tuning.metric
        )

    @property
    def threshold(self) -> float | None:
        """Where its decisions cut the positive class's probability or score, if a rule chose it."""
        return self._out_of_fold()[3]

    @property
    def estimator(self) -> Any:
        """A new, unfitted scikit-learn pipeline, with any first step that cvledger added."""
        return self._found_source().candidate.build()

    @cached_property
    def model(self) -> Any:
        """`estimator`, fitted on all training rows. It predicts places in `Project.classes`.

        Its `predict` knows nothing of `threshold`.
        """
        source = self._found_source()
        return fit_winner(source.candidate, source.train, source.config)

    def _out_of_fold(self) -> tuple[np.ndarray, np.ndarray, Outputs, float | None]:
        """Return each prediction's row, fold and outputs, and the threshold by this try's rule."""
        session = self._project._session
        with session.ledger() as history:
            tried = session.pool(history, self._tuning).tries[self.key]
            made = predictions_of(history, tried)
        kept = made.scored[tried.index][made.fold]
        outputs = {kind: values[kept] for kind, values in made.of(tried.index).items()}
        row = made.row[kept]
        threshold = threshold_by(self._tuning.rule, session.rows.train.rows, row, outputs)
        return row, made.fold[kept], outputs, threshold

    def _found_source(self) -> Source:
        if self._source is None:
            self._source = rebuilt(self._in_pool(), self._project._session)
        return self._source

    def _pool(self) -> Pool:
        with self._project._session.ledger() as history:
            return self._project._session.pool(history, self._tuning)

    def _in_pool(self) -> PoolTry:
        return self._pool().tries[self.key]

    def _estimate(self) -> Estimate | None:
        pool = self._pool()
        return estimate(*pool.replay(self.key)) if pool.is_ranked(self.key) else None

    def __repr__(self) -> str:
        return f"<Try {self.key}: {self.name}, {self.metric} {number(self.score)}>"

    def _repr_html_(self) -> str:
        facts = {"Try": self.key, "Candidate": self.name, self.metric: number(self.score)}
        if found := self._estimate():
            value, low, high = map(number, (found.value, found.low, found.high))
            facts["Corrected"] = f"{value} (95%: {low} to {high})"
            facts["Rank"] = f"{self.rank:,} of {len(self._pool().tries):,}"
        if leaks := self.leaks:
            facts["Suspected leak"] = " ".join(leaks)
        return html_table(facts)


def html_table(facts: dict[str, str]) -> str:
    cell = '<{0} style="text-align:left">{1}</{0}>'.format
    rows = (f"<tr>{cell('th', escape(k))}{cell('td', escape(v))}</tr>" for k, v in facts.items())
    return f"<table>{''.join(rows)}</table>"
